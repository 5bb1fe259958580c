"""The trainers. Each sees only errors and their derivatives, and so serves every family."""

from typing import Any

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.loading import configure
from sysid_workbench.registry.settings import check_settings
from sysid_workbench.training.gradient import Adam, AdaptiveStep
from sysid_workbench.training.least_squares import LeastSquares, LevenbergMarquardt
from sysid_workbench.training.loop import Trainer
from sysid_workbench.training.online import Backpropagation, RecursiveLeastSquares

TRAINERS: dict[str, type[Trainer]] = {
    "least_squares": LeastSquares,
    "lm": LevenbergMarquardt,
    "rls": RecursiveLeastSquares,
    "adam": Adam,
    "adaptive_step": AdaptiveStep,
    "backprop": Backpropagation,
}


def trainer(name: str, /, **settings: Any) -> Any:
    """The named trainer, configured with these settings."""
    if name not in TRAINERS:
        raise WorkbenchError(f'No trainer is named "{name}". Trainers: {", ".join(TRAINERS)}.')
    return configure(TRAINERS[name], settings)


def resolve_trainer(given: Any) -> Trainer:
    """A trainer, from its name or as it is."""
    chosen = given if isinstance(given, Trainer) else trainer(str(given))
    return check_settings(chosen)
