"""The account that a model keeps of its fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.baseline import Baseline
from sysid_workbench.model.extents import Extents
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel
    from sysid_workbench.model.model import Model

FREE_RUN, ONE_STEP = "free run", "1-step prediction"


@storable("workbench.Findings")
@dataclass(frozen=True)
class Findings:
    """What a fit found in its data, by the names of the channels.

    Attributes
    ----------
    controlled : the inputs that answer to the outputs, as under feedback
    unexcited : those of them that nothing but the controller moves
    drifting, integrating : the outputs whose noise drifts, and those that never settle
    wild : the rows that were left out as wild, counting on through the experiments
    at_rest : whether a start at rest counted as an equilibrium
    undetermined : the hidden states whose offset or scale the data cannot tell, and the constants
        and curves that move with them
    idle : the inputs that do nothing, and were dropped
    varied : the constants that have a value in each experiment, and stand at the mean of those
    """

    controlled: tuple[str, ...] = ()
    unexcited: tuple[str, ...] = ()
    drifting: tuple[str, ...] = ()
    integrating: tuple[str, ...] = ()
    wild: tuple[int, ...] = ()
    at_rest: bool = False
    undetermined: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()
    varied: tuple[str, ...] = ()

    def notes(self) -> Iterator[str]:
        """Yields what the user must be warned of."""
        if self.unexcited:
            yield (
                f"These data were logged under feedback, and only the controller moves "
                f"{_listed(self.unexcited)}. They show the controller, and cannot determine the "
                "plant. Log again while you move the setpoint."
            )
        if self.wild:
            rows = ", ".join(map(str, self.wild[:12])) + (", ..." if self.wild[12:] else "")
            count = (
                "1 wild sample was"
                if len(self.wild) == 1
                else f"{len(self.wild)} wild samples were"
            )
            yield f"{count} left out, in row{'s' if self.wild[1:] else ''} {rows}."

    def sentences(self) -> Iterator[str]:
        """Yields everything that was found."""
        if self.controlled and not self.unexcited:
            yield f"Feedback: a controller moves {_listed(self.controlled)}. The fit allows for it."
        if self.drifting:
            yield f"Drift in {_listed(self.drifting)} was taken as noise, and not as the plant."
        if self.idle:
            yield f"No effect of {_listed(self.idle)} shows in the data, so the model has none."
        if self.at_rest:
            yield "The record starts at rest, which counted as an equilibrium."
        if self.varied:
            yield (
                f"Each experiment has its own {_listed(self.varied)}. The model runs with the "
                "mean, and its intervals are those of a new experiment."
            )
        if self.undetermined:
            names = _listed(self.undetermined)
            yield f"The data fit as well with another offset or scale of {names}."
        yield from self.notes()


@storable("workbench.Training")
@dataclass(frozen=True, eq=False)
class Training:
    """How a fit went.

    `rmse` is that of each output on the training data, under the `criterion`: in free run, unless
    the plant was fitted to measured outputs. `one_step` is that of the prediction with a noise
    model, and `free_run` that of the free run. `curve` is the learning curve, as RMSE in scaled
    units after each step, and `held_back` the same on the rows that early stopping kept out.
    `unseen` is the RMSE of each output in free run on the rows that a search held back, and `known`
    what the user told `fit` of the plant. `extents` says where any local models count most.
    """

    criterion: str
    rmse: Array
    n_samples: int
    curve: Array
    held_back: Array
    notes: tuple[str, ...] = ()
    simulated: bool = False
    baseline: Baseline | None = None
    one_step: Array | None = None
    free_run: Array | None = None
    findings: Findings = Findings()
    unseen: Array | None = None
    known: Mapping[str, Any] = field(default_factory=dict)
    extents: Extents | None = None


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def innovations(model: "Model") -> Array:
    """The deviation of what one model could not predict in training, in each output's units."""
    if not (account := model.training):
        return np.zeros(len(model.outputs))
    return np.asarray(account.rmse if account.one_step is None else account.one_step)


def fitted_to_simulation(model: "DynamicModel") -> bool:
    """Whether a model or a committee was trained on simulated data."""
    account = model.best_single.training
    return bool(account and account.simulated)
