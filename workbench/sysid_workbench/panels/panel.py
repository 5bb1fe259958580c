"""What every panel shares: the study, a status line, a job, and errors shown as sentences."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, ClassVar, Protocol, TypeVar

import ipywidgets as w
from IPython.core.getipython import get_ipython

from sysid_workbench.data import Dataset
from sysid_workbench.model.committee import Committee
from sysid_workbench.panels.job import PAGE, Job, sentence
from sysid_workbench.panels.parts import offer, row, show, styled, warning
from sysid_workbench.registry.loading import registry
from sysid_workbench.rigs.rig import Rig
from sysid_workbench.study import Fit, Origin, Study, markup

T = TypeVar("T")
NO_DATA = "Open a file or an example under Data first."
NO_MODEL = "No model yet. Fit one under Model, or let the search find one."
_UNFOLDED = 6
"""More lines on a model than this would push its plot off the screen."""


def stylesheet() -> Any:
    css = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    return w.HTML(f"<style>{css}</style>", layout={"display": "none"})


def notebook_datasets() -> dict[str, Dataset]:
    """The Datasets among the notebook's variables, by name."""
    return notebook_variables(Dataset)


def notebook_variables(kind: type[T]) -> dict[str, T]:
    variables = getattr(get_ipython(), "user_ns", {})
    return {k: v for k, v in list(variables.items()) if type(v) is kind and k[0] != "_"}


def study_of(source: Study | Dataset | None, test: Dataset | None = None) -> Study:
    if not isinstance(source, Study):
        return Study(source, test=test, names=[_variable(source, "data"), _variable(test, "test")])
    if test is not None:
        source.use_test(test, Origin("notebook", _variable(test, "test")))
    return source


def _variable(data: Dataset | None, otherwise: str) -> str:
    return next((name for name, each in notebook_datasets().items() if each is data), otherwise)


class Host(Protocol):
    """What a panel needs of the workbench that it stands in."""

    @property
    def panels(self) -> Mapping[str, Any]: ...
    @property
    def navigation(self) -> Any: ...
    def tab(self, title: str) -> Any: ...
    def draw_steps(self) -> None: ...


class Panel(w.VBox):  # type: ignore[misc]
    """A view of a study. A subclass makes its widgets in `build`, and updates them in `draw`.

    A panel that is not `active`, as behind another tab, puts off both until it is. It has a `title`
    and an `intro` that says what it is for. One that `undoes` a topic has a button for the study's
    `undo`.
    """

    title: ClassVar[str]
    intro: ClassVar[str] = ""
    undoes: ClassVar[str] = ""
    children: Any

    def __init__(self, study: Study | Dataset | None = None, active: bool = True) -> None:
        super().__init__()
        self.study, self.active = study_of(study), active
        self.workbench: Host | None = None
        self._actions: list[Any] = []
        self._links: list[tuple[Any, str]] = []
        self._drawing = False
        self._surroundings = _surroundings()
        self.message = styled(w.HTML(), "message")
        self.job = Job(self._busy, self.say)
        self.undo = self.button("", "undo", lambda: self.study.undo(self.undoes))
        self.again = self.button("Draw again", "again", self.refresh)
        self._presented: object = ()
        self._presenting = False
        self._said_at = self.study.revision
        self.say()
        styled(self, "-".join(self.title.lower().split())).add_class("sysid").add_class(
            "mathjax_ignore"
        )
        self.study.observe(self.refresh)
        if shell := get_ipython():
            shell.events.register("post_run_cell", self._after_cell)
        self.refresh()

    def __repr__(self) -> str:
        return f"<{self.title} panel: {self.study!r}>"

    @property
    def is_done(self) -> bool:
        """Whether its step gets a tick. It is asked often, and also before `build`."""
        return False

    def build(self) -> list[Any]:
        """Returns the panel's widgets, from the top down. It is called once."""
        raise NotImplementedError

    def draw(self) -> None:
        """Make the widgets show the study as it is now."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring the page up to date with the study and the registry."""
        with PAGE:
            if not self.active or self._drawing:
                return
            try:
                with self.quietly():
                    if self._said_at != self.study.revision:  # It may no longer be so.
                        self.say()
                    if not self.children:
                        status = styled(w.VBox([self.message, self.job]), "grow")
                        status = styled(row(status, self.again, self.undo, wrap=True), "status")
                        self.children = [stylesheet(), status, *self.build()]
                    last = self.undoes and self.study.undoable(self.undoes)
                    self.undo.description = self.undo.tooltip = f"Undo {last}"
                    show(self.undo, last)
                    show(self.again, False)
                    for button, title in self._links:
                        show(button, self.workbench and title in self.workbench.panels)
                    self.draw()
            except Exception as error:
                self.say(sentence(error), "error")
            self._tick()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Change controls without setting off their handlers."""
        before, self._drawing = self._drawing, True
        try:
            yield
        finally:
            self._drawing = before

    def wait(self, timeout: float | None = None) -> None:
        """Return when the panel's work is done, for scripts and tests."""
        self.job.wait(timeout)

    def say(self, text: str = "", look: str = "done") -> None:
        """Put a sentence in the status line; with none, what the panel is for.

        It stands until the study changes.
        """
        self._said_at = self.study.revision
        text, look = (text, look) if text else (self.intro, "intro")
        self.message.value = markup.paragraphs([text], f"sysid-{look}")

    def guarded(self, handler: Callable[..., object]) -> Callable[..., None]:
        """The handler of a user's action: its errors are shown, and `draw` does not set it off."""

        def run(*arguments: Any) -> None:
            with PAGE:
                if not self._drawing:
                    self.say()
                    try:
                        handler(*arguments)
                    except Exception as error:
                        self.say(sentence(error), "error")
                    self._tick()

        return run

    def start(
        self,
        text: str,
        work: Callable[[], Any],
        done: Callable[[Any], object] | None = None,
        keeps_partial: bool = False,
    ) -> None:
        """Do `work` in another thread, and then hand its result to `done`."""
        self.job.start(text, work, done and self.guarded(done), keeps_partial)

    def present(
        self, state: object, text: str, work: Callable[[], Any], put: Callable[[Any], None]
    ) -> None:
        """For `draw`: `put` the result of slow `work` on the page, once for each `state`.

        The earlier result is dimmed meanwhile. If none comes, `put` is given None to clear it.
        """
        if state == self._presented or (self.job.running and not self._presenting):
            return

        def end(result: Any = None) -> None:
            self._presenting = False
            self.remove_class("sysid-waiting")
            if result is None:
                self._presented = ()
            show(self.again, result is None)
            with self.quietly():
                put(result)

        self.job.start(text, work, self.guarded(end), stopped=end)
        self._presented, self._presenting = state, True
        show(self.again, False)
        self.add_class("sysid-waiting")

    def present_nothing(self) -> None:
        """For `draw`: drop what `present` is working on, and forget what it has shown."""
        if self._presenting:
            self.job.abandon()
        self._presented = ()
        show(self.again, False)

    def button(self, text: str, name: str, action: Callable[[], object], main: bool = False) -> Any:
        """A button that is out of use while the panel works."""
        button = styled(w.Button(description=text, button_style=("primary" if main else "")), name)
        button.on_click(self.guarded(lambda _: action()))
        self._actions.append(button)
        return button

    def link(
        self,
        text: str,
        title: str,
        then: Callable[[Any], object] = lambda panel: None,
        main: bool = False,
    ) -> Any:
        """A button that turns to the panel of this `title`, and `then` acts on it.

        It is hidden where there is no such panel.
        """

        def turn() -> None:
            if self.workbench:
                panel = self.workbench.tab(title)
                self.workbench.navigation.scroll_into_view()
                panel.guarded(then)(panel)

        button = self.button(text, f"to-{title.lower()}", turn, main)
        self._actions.remove(button)  # Leaving does not disturb the work here.
        self._links.append((button, title))
        return button

    def on(self, control: Any, handler: Callable[[Any], object] | None = None) -> Any:
        """Give a control's new values to `handler`; without one, redraw. Returns the control."""
        react = handler or (lambda _: self.refresh())
        control.observe(self.guarded(lambda change: react(change.new)), "value")
        return control

    def model_menu(self) -> Any:
        """A list of the fitted models, which `list_models` keeps up to date."""
        return self.on(styled(w.Dropdown(), "models"), self.study.choose)

    def list_models(self, menu: Any) -> None:
        offer(menu, self.titled_models(), self.study.chosen)
        menu.disabled = not self.study.fits

    def titled_models(self) -> list[tuple[str, Fit]]:
        marks = {True: "", False: " (earlier data)"}
        return [(f.title + marks[self.study.is_current(f.experiment)], f) for f in self.study.fits]

    def single_button(self) -> Any:
        """Turns from a committee to its best single model; `offer_single` keeps it up to date."""
        return self.button("", "single", lambda: self.study.choose(self.study.single()))

    def offer_single(self, button: Any) -> None:
        single = self.study.chosen and self.study.single()
        show(button, single is not self.study.chosen)
        button.description = f"Best single model: {single.name}" if single else ""

    def passes(self, fit: Fit | None) -> bool:
        """Whether this is the chosen fit, of the present data, and nothing speaks against it."""
        if fit is None or fit is not self.study.chosen:
            return False
        return self.study.is_current(fit.experiment) and not fit.doubt()

    def outdated(self, fit: Fit) -> str:
        """HTML with a warning if the data have changed since the fit."""
        stale = (
            "The data or the split have changed since this model was fitted. It is shown with its "
            "own, earlier data; fit again to use the present ones."
        )
        return "" if self.study.is_current(fit.experiment) else warning(stale)

    def failure(self, fit: Fit) -> str:
        """HTML with a warning if the fit failed its test, for a panel that builds on it."""
        doubt = fit.doubt()
        return warning(f"{fit.name} {doubt} What is built on it is no better.") if doubt else ""

    def account(self, fit: Fit) -> str:
        """HTML with a fit's title and verdict, and a warning if the data have changed since."""
        committee = "A committee runs each of its members, and answers with their median."
        facts = [line for line in fit.model.headline if line not in fit.model.notes]
        headline = f'<div class="sysid-headline">{markup.paragraphs(facts)}</div>'
        if len(facts) > _UNFOLDED:
            headline = markup.folded("Gains, delays and time constants", headline)
        return (
            self.outdated(fit)
            + markup.tag("h4", fit.title)
            + (markup.tag("p", committee, "sysid-help") if isinstance(fit.model, Committee) else "")
            + headline
            + warning(*fit.model.notes, *filter(None, [fit.experiment.scant_test]))
            + f'<div class="sysid-verdict">{markup.paragraphs(fit.verdict())}</div>'
        )

    def announce(self, fit: Fit, onward: str) -> None:
        """Say that a fit is done, and where to go on; or else why it is of no use."""
        if doubt := fit.doubt():
            self.say(f"{fit.name} {doubt} {fit.advice}", "warning")
        else:
            self.say(f"{fit.name} is ready. {onward}")

    def _tick(self) -> None:
        if self.workbench:
            self.workbench.draw_steps()

    def _busy(self, working: bool) -> None:
        show(self.message, not working)
        for button in self._actions:
            button.disabled = working

    def _after_cell(self, _: object) -> None:
        before, self._surroundings = self._surroundings, _surroundings()
        if before != self._surroundings:
            self.refresh()


def _surroundings() -> object:
    """What a cell can change that the panels list: plugins, and the notebook's data and rigs."""
    plugins = [dict(named) for named in registry().classes.values()]
    return plugins, list(notebook_datasets()), notebook_variables(Rig)
