"""The settings that every controller has, and what is done around its own tuning."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.control.controller import Controller
from sysid_workbench.control.limits import (
    Ranges,
    Rates,
    checked_names,
    checked_ranges,
    checked_rates,
)
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.notes import design_notes, unreachable
from sysid_workbench.control.takeover import Law
from sysid_workbench.control.trial import instability
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.matching import one_sample
from sysid_workbench.registry.loading import blame
from sysid_workbench.registry.settings import check_settings, setting


@dataclass(frozen=True, kw_only=True)
class ControllerRecipe(ABC):
    """The base of a controller plugin: a frozen dataclass of settings, whose `law` runs a loop."""

    kind: ClassVar[str] = "controller"
    name: ClassVar[str]
    speed: float = setting(0.5, at_least=0.0, at_most=1.0, help="From gentle, 0, to fast, 1.")
    limits: Ranges = setting(
        None,
        help="The least and the most of channels, by name; by default the inputs' training range.",
    )
    rates: Rates = setting(None, help="The most that inputs may change in a unit of time, by name.")
    disturbances: Any = setting(None, help="The inputs that are measured, but cannot be moved.")
    outputs: Any = setting(None, help="The outputs that have setpoints; by default all.")
    sample_time: float | None = setting(
        None, advanced=True, help="The controller's step, for a model that takes any."
    )

    def __post_init__(self) -> None:
        check_settings(self)
        if not (self.sample_time is None or isinstance(self.sample_time, Real)):
            raise WorkbenchError(f"sample_time must be a number, not {self.sample_time!r}.")
        vars(self).update(
            limits=checked_ranges(self.limits),
            rates=checked_rates(self.rates),
            disturbances=checked_names(self.disturbances, "disturbances"),
            outputs=checked_names(self.outputs, "outputs"),
        )

    def design(self, model: DynamicModel, setpoint: ArrayLike | None = None) -> Controller:
        """Returns the controller for a `model` or a committee, and warns of its notes.

        With a `setpoint`, shape (outputs,), a note also says if that cannot be reached.
        """
        with one_thread():
            loop = self.loop(model)
            notes = list(design_notes(loop))
            if setpoint is not None:
                names = tuple(np.array(model.outputs)[loop.controlled].tolist())
                notes += unreachable(loop, one_sample(setpoint, names, "setpoint"))
            with blame(self):
                tuned = self.tune(loop)
                if fault := instability(loop, tuned.law):
                    raise WorkbenchError(fault)
                notes += tuned.doubts(loop)
        controller = Controller(self, tuned, model, tuple(notes))
        vars(controller)["loop"] = loop  # With all that it has worked out.
        for note in notes:
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return controller

    def loop(self, model: DynamicModel) -> Loop:
        """Returns a `model` as these settings see it."""
        return Loop(
            model, self.limits, self.rates, self.disturbances, self.outputs, self.sample_time
        )

    def tune(self, loop: Loop) -> Self:
        """Returns a copy whose fields hold what was worked out for this `loop`. They are saved."""
        return self

    def doubts(self, loop: Loop) -> list[str]:
        """Returns what the user must be warned of, once it is tuned for this `loop`."""
        return []

    @abstractmethod
    def law(self, loop: Loop) -> Law:
        """Returns a new running law for this `loop`, once it is tuned."""
