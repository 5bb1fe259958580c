"""A model's dynamics, or a linearisation of them, as a python-control system."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.view import DynamicsView
from sysid_workbench.registry.loading import import_extra


@dataclass(frozen=True, eq=False)
class _Shifted:
    """The dynamics with states counted from an origin. Unlike a closure, it can be pickled."""

    view: DynamicsView
    origin: Array

    def advance(self, t: float, x: Array, u: Array, params: Any) -> Any:
        return self.view.advance(self.origin + x, u) - self.origin

    def output(self, t: float, x: Array, u: Array, params: Any) -> Any:
        return self.view.output(self.origin + x, u)


def nonlinear_system(view: DynamicsView, u: ArrayLike | None, y: ArrayLike | None) -> Any:
    control, inputs = _control(), view.operating_input(u)
    try:
        origin = view.equilibrium(inputs, y)
    except WorkbenchError:  # An integrator has no steady state, and starts as in `simulate`.
        if not view.can_simulate:
            raise
        times = [0.0, view.sample_time or 1.0] if view.timed else None
        origin = view.initial_state([inputs, inputs], y, times)
    shifted, names = _Shifted(view, origin), _labels(view.inputs, view.outputs, view.states)
    return control.nlsys(shifted.advance, shifted.output, dt=view.sample_time or True, **names)


def linear_system(linear: Any) -> Any:
    names = _labels(linear.input_names, linear.output_names, linear.states)
    return _control().ss(linear.A, linear.B, linear.C, linear.D, linear.dt, **names)


def _labels(*groups: Iterable[str]) -> dict[str, list[str]]:
    """python-control keeps the full stop for "system.signal"."""
    pairs = zip(("inputs", "outputs", "states"), groups, strict=True)
    return {role: [name.replace(".", "_") for name in names] for role, names in pairs}


def _control() -> Any:
    return import_extra("control", "control")
