"""The installed panels, grouped into the steps of the job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ipywidgets as w

from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import offer, row, show, styled
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, describe, plugins, resolve
from sysid_workbench.study import Study

STEPS = {
    "Data": "Bring a log",
    "Explore": "Optional: look at the data before any fit",
    "Model": "Find a model, or build one",
    "Check": "See how far it can be trusted",
    "Use": "Design a controller, plan an experiment, or export",
}


def chosen_plugins(given: Iterable[Any] | None) -> list[Any]:
    """The panels `given` by name or as plugins, or else all, in the order of the job."""
    installed = {name.casefold(): name for name in plugins("panel")}
    wanted = [given] if isinstance(given, str) else installed.values() if given is None else given
    found = [
        resolve("panel", installed.get(each.casefold(), each) if isinstance(each, str) else each)
        for each in wanted
    ]
    if not found:
        raise WorkbenchError(f"Name at least one panel. Installed: {', '.join(installed)}.")
    return sorted(dict.fromkeys(found), key=lambda each: option(each, "place"))


def page_of(plugin: Any, study: Study) -> Panel:
    """The plugin's widget, which builds nothing until it is made active."""
    if (step := option(plugin, "step")) not in STEPS:
        raise PluginError(
            f"The step of the {describe(plugin)} must be one of {', '.join(STEPS)}, not {step!r}."
        )
    with blame(plugin):
        cls = plugin.widget()
        if not (isinstance(cls, type) and issubclass(cls, Panel) and hasattr(cls, "title")):
            raise PluginError(
                f"widget() of the {describe(plugin)} must return a subclass of Panel with a title."
            )
        return cls(study, active=False)


class Navigation(w.VBox):  # type: ignore[misc]
    """A button for each step, above `tabs` for its panels. `footer` leads to the next step.

    `turn` is given the title of the panel that the user asks for.
    """

    def __init__(self, turn: Callable[[str], object]) -> None:
        self._turn, self._drawing = turn, False
        self._opens: dict[str, str] = {}
        """The panel that each step shows: its first, and later the one that was last open."""
        self._step = self._next = ""
        self.steps = {step: self._button(step, about) for step, about in STEPS.items()}
        # JupyterLab may restore a widget before its cell is on the page, and a Tab is then deaf.
        self.tabs = styled(w.ToggleButtons(), "tabs")
        self.tabs.observe(lambda change: self._drawing or turn(change.new), "value")
        self.next = styled(w.Button(), "next")
        self.next.on_click(lambda _: self._go_on())
        self.footer = styled(row(self.next), "footer")
        super().__init__([styled(row(*self.steps.values()), "steps"), self.tabs])

    def draw(self, groups: Mapping[str, Sequence[Panel]], present: Panel) -> None:
        """`groups` holds the panels of each step that has any."""
        for number, (step, panels) in enumerate(groups.items(), 1):
            if present in panels:
                self._step, self._opens[step] = step, present.title
            elif self._opens.get(step) not in [panel.title for panel in panels]:
                self._opens[step] = panels[0].title
            done, button = any(panel.is_done for panel in panels), self.steps[step]
            button.description = f"{'✓' if done else number}  {step}"
            for look, on in (("sysid-ticked", done), ("sysid-present", present in panels)):
                (button.add_class if on else button.remove_class)(look)
        for step, button in self.steps.items():
            show(button, step in groups)
        self._drawing = True
        try:
            offer(self.tabs, [panel.title for panel in groups[self._step]], present.title)
        finally:
            self._drawing = False
        show(self.tabs, len(groups[self._step]) > 1)
        self._next = next(iter(list(groups)[list(groups).index(self._step) + 1 :]), "")
        self.next.description = f"Next: {self._next} →"
        self.next.tooltip = STEPS.get(self._next)
        show(self.footer, self._next)

    def scroll_into_view(self) -> None:
        self.steps[self._step].focus()

    def _button(self, step: str, about: str) -> Any:
        button = styled(w.Button(tooltip=about), "step", f"step-{step.lower()}")
        button.on_click(lambda _: self._turn(self._opens[step]))
        return button

    def _go_on(self) -> None:
        if self._next:
            self._turn(self._opens[self._next])
            self.scroll_into_view()
