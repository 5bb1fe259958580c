"""What a study holds, who is told when it changes, and how a change is taken back."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from sysid_workbench import progress
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.study.by_data import ByData
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.settings import DEFAULT_CONTROLLER, DEFAULT_FAMILY, Draft

TOPICS = DATA, MODELS, CONTROLLERS = "data", "models", "controllers"
UNDOABLE = 20
"""So many changes of each topic can be taken back."""
_VARIABLES = ("index_on", "cluster_on")
"""The settings of a family that mean nothing with other channels."""


class State:
    """The attributes are those that `Study` documents."""

    def __init__(self) -> None:
        self.experiment: Experiment | None = None
        self.family = DEFAULT_FAMILY
        self.settings: dict[str, Draft] = defaultdict(dict)
        self.equations = ""
        self.fits: tuple[Fit, ...] = ()
        self.chosen: Fit | None = None
        self.revision = 0
        self._controller = DEFAULT_CONTROLLER
        self._knowledge = self._control = self._variables = ByData()
        self._shelved: tuple[Experiment, ...] = ()
        self._undo: dict[str, deque[tuple[str, Callable[[], object]]]] = {
            topic: deque(maxlen=UNDOABLE) for topic in TOPICS
        }
        self._listeners: list[Callable[[], None]] = []

    def observe(self, listener: Callable[[], None]) -> None:
        """Call `listener` after every change, and after saving."""
        self._listeners.append(listener)

    def undoable(self, topic: str) -> str:
        """Returns what `undo` would take back of this `topic`, in a few words; empty if nothing."""
        if topic not in TOPICS:
            raise WorkbenchError(f'A topic is "data", "models" or "controllers", not {topic!r}.')
        return self._undo[topic][-1][0] if self._undo[topic] else ""

    def undo(self, topic: str) -> None:
        """Take back the last change of a `topic`: of the "data", a removal among the "models", or
        a removal or a new design among the "controllers"."""
        if not self.undoable(topic):
            raise WorkbenchError("There is nothing to undo.")
        self._undo[topic].pop()[1]()
        self._changed()

    def _set(self, what: str, experiment: Experiment | None, **values: Any) -> None:
        """Turn to an experiment and give attributes new values, so that `undo` restores both."""
        earlier, before = self.experiment, {name: getattr(self, name) for name in values}
        if earlier is not None:  # No one wants to go back to no data.
            self._undo[DATA].append((what, lambda: self._turn_to(earlier, before)))
        self._turn_to(experiment, values)

    def _turn_to(self, experiment: Experiment | None, values: dict[str, Any]) -> None:
        earlier, self.experiment = self.experiment, experiment
        if earlier and experiment and earlier.source.channels != experiment.source.channels:
            self._exchange_variables(earlier, experiment)
        vars(self).update(values)
        if experiment and not earlier:
            self._knowledge = self._knowledge.for_first(experiment)
            self._control = self._control.for_first(experiment)

    def _exchange_variables(self, earlier: Experiment, coming: Experiment) -> None:
        aside, settings = {}, defaultdict[str, Draft](dict, self._variables.of(coming))
        for family, draft in self.settings.items():
            aside[family] = {name: draft[name] for name in _VARIABLES if name in draft}
            rest = {name: value for name, value in draft.items() if name not in _VARIABLES}
            settings[family] = {**rest, **settings[family]}
        self.settings, self._variables = settings, self._variables.edited(earlier, aside)

    def _changed(self) -> None:
        self.revision += 1
        self._tell()

    def _tell(self) -> None:
        with progress.watch(lambda share, text: None):  # The change is made, and past cancelling.
            for listener in self._listeners:
                listener()
