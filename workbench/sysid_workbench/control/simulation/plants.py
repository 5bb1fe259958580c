"""Whatever may stand for the plant, behind one pair of methods."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.trim import at_rest, trim
from sysid_workbench.data.examples.plant import Plant
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.matching import one_sample, positions

AnyPlant = DynamicModel | Dynamics | Plant | Callable[..., Any]
"""A function is called as ``plant(u)`` or, with a starting state, as ``plant(x, u)``."""


class Running(Protocol):
    def start(self, u: Array) -> Array:
        """The outputs at the start, under these inputs."""

    def step(self, u: Array) -> Array:
        """The outputs after these inputs have been held for a sample."""


def running(plant: AnyPlant, loop: Loop, x0: Any) -> Running:
    if isinstance(plant, DynamicModel):
        plant = plant.dynamics(loop.view.sample_time if plant.dynamics().timed else None)
    if isinstance(plant, Dynamics):
        return _Matched(RunningModel(plant, x0), plant, loop)
    if isinstance(plant, Plant):
        if x0 is not None:
            raise WorkbenchError("An example plant takes no x0.")
        return _Matched(_Function(plant.stepper(), plant.outputs), plant, loop)
    if not callable(plant):
        raise WorkbenchError(
            "The plant must be a model, an example plant or a function, not a "
            f"{type(plant).__name__}."
        )
    return (
        _Function(plant, loop.model.outputs)
        if x0 is None
        else _StateSpace(plant, x0, loop.model.outputs)
    )


class _Function:
    def __init__(self, function: Callable[[Array], Any], outputs: tuple[str, ...]) -> None:
        self.function, self.outputs = function, outputs

    def step(self, u: Array) -> Array:
        return one_sample(self.function(u), self.outputs, "The plant's result", any_value=True)

    start = step


class _StateSpace:
    def __init__(
        self, function: Callable[[Any, Array], Any], x: Any, outputs: tuple[str, ...]
    ) -> None:
        self.function, self.x, self.outputs = function, x, outputs

    def start(self, u: Array) -> Array:
        return one_sample(self._call(u)[1], self.outputs, "The plant's output", any_value=True)

    def step(self, u: Array) -> Array:
        self.x = self._call(u)[0]
        return _StateSpace.start(self, u)

    def _call(self, u: Array) -> Any:
        if not (isinstance(result := self.function(self.x, u), tuple | list) and len(result) == 2):
            raise WorkbenchError(
                "With x0, the plant is called as plant(x, u), and returns (next x, y)."
            )
        return result


class RunningModel(_StateSpace):
    def __init__(self, view: Dynamics, x0: Any) -> None:
        super().__init__(view.step, x0, view.outputs)
        self.view = view

    def start(self, u: Array) -> Array:
        """At rest. An integrator rests anywhere, so it takes the middle of its range."""
        if self.x is None:
            view, rest = self.view, at_rest(self.view, u)
            scale = view.channels.y
            if (
                not np.all((scale.across(-0.1) <= rest.y) & (rest.y <= scale.across(1.1)))
                and not view.members[1:]
            ):
                slack = 1e-3 * view.channels.u.std
                rest = (
                    trim(rest, scale.across(0.5), np.arange(len(u)), u - slack, u + slack) or rest
                )
            self.x = rest.x
        return super().start(u)


class _Matched:
    """A plant with names and a clock of its own, in the order of the controller's model."""

    def __init__(self, inner: Running, plant: Dynamics | Plant, loop: Loop) -> None:
        model, own = loop.model, loop.view.sample_time
        if (len(plant.inputs), len(plant.outputs)) != (len(model.inputs), len(model.outputs)):
            raise WorkbenchError(
                f"The plant has the channels {', '.join(plant.inputs + plant.outputs)}, and the "
                f"controller's model {', '.join(model.inputs + model.outputs)}."
            )
        if plant.sample_time and own and abs(plant.sample_time / own - 1) > 0.02:
            raise WorkbenchError(
                f"The plant has a sample time of {plant.sample_time:g}, and the controller {own:g}."
            )
        self.inner = inner
        self.inputs = positions(model.inputs, plant.inputs)
        self.outputs = positions(plant.outputs, model.outputs)

    def start(self, u: Array) -> Array:
        return np.asarray(self.inner.start(u[self.inputs])[self.outputs])

    def step(self, u: Array) -> Array:
        return np.asarray(self.inner.step(u[self.inputs])[self.outputs])
