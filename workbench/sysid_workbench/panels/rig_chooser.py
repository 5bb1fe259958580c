"""The fields from which the Lab panel connects to a rig."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.form import Form
from sysid_workbench.panels.panel import notebook_variables
from sysid_workbench.panels.parts import field, offer, show, styled
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.settings import settings_of, summary_of
from sysid_workbench.rigs.rig import Rig, connect
from sysid_workbench.rigs.simulation import Simulation
from sysid_workbench.study import Fit, markup

SPEED = 20.0


class RigChooser(w.VBox):  # type: ignore[misc]
    """Offers each rig plugin, the chosen model and the notebook's rigs. Its settings stay out of
    the study. `changed` is called when it needs drawing again."""

    def __init__(self, changed: Callable[[Any], None]) -> None:
        self.menu = styled(w.Dropdown(), "rigs")
        self.simulated = styled(
            w.Checkbox(True, description="Use its simulator", indent=False), "simulated"
        )
        self.speed = styled(Entry("Speed", placeholder=f"{SPEED:g}"), "pace")
        self._about, self._settings, self._forms = w.HTML(), w.VBox(), dict[type, Form]()
        self._speed = field("Speed", self.speed, "Times faster than the clock.")
        for control in (self.menu, self.simulated):
            control.observe(changed, "value")
        super().__init__([self.menu, self._about, self.simulated, self._settings, self._speed])

    @property
    def form(self) -> Form | None:
        """That of the chosen plugin."""
        return self._forms.get(self.menu.value) if isinstance(self.menu.value, type) else None

    @property
    def pace(self) -> float | None:
        """The speed of a simulated rig."""
        speed = SPEED if self.speed.value is None else self.speed.value
        if self._simulates and (isinstance(speed, str) or not 0 < speed <= 1000):
            raise WorkbenchError(f"Speed must be above 0, and at most 1000, not {speed}.")
        return speed if self._simulates else None

    def show(self, fit: Fit | None) -> None:
        own = notebook_variables(Rig).items()
        classes = sorted(plugins("rig").values(), key=lambda cls: cls is not Simulation)
        options: list[tuple[str, Any]] = [(f"{n}, of the notebook", r) for n, r in own if r.is_open]
        options += [(option(cls, "title") or cls.name, cls) for cls in classes]
        offer(self.menu, options + ([(f"{fit.name}, simulated", fit)] if fit else []))
        is_plugin = isinstance(chosen := self.menu.value, type)
        if is_plugin and chosen not in self._forms:
            self._forms[chosen] = Form(settings_of(chosen))
        self._about.value = markup.tag("p", summary_of(chosen) if is_plugin else "", "sysid-help")
        has_both = is_plugin and chosen is not Simulation and option(chosen, "simulator")
        self._settings.children = [self.form] if self.form else []
        show(self.simulated, has_both)
        show(self._speed, self._simulates)

    def opener(self) -> Callable[[], Rig]:
        """Returns the work of connecting. Any secret leaves the page, which a notebook may save."""
        chosen = self.menu.value
        if isinstance(chosen, Rig):
            return lambda: chosen
        settings = dict(self.form.draft) if self.form else {}
        if self.form:
            declared = settings_of(chosen)
            self.form.show({n: v for n, v in settings.items() if not declared[n].secret})
        if self._simulates:
            settings |= {"simulated": True}
        return partial(connect, chosen.model if isinstance(chosen, Fit) else chosen, **settings)

    @property
    def _simulates(self) -> bool:
        chosen = self.menu.value
        if isinstance(chosen, type) and chosen is not Simulation:
            return bool(option(chosen, "simulator") and self.simulated.value)
        return not isinstance(chosen, Rig) or chosen.simulated
