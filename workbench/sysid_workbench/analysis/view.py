"""What analysis needs of a model's dynamics."""

from typing import Protocol

from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.export.view import ChannelsView


class StateSpaceView(Protocol):
    can_simulate: bool
    states: tuple[str, ...]
    state_std: Array
    sample_time: float | None

    @property
    def channels(self) -> ChannelsView: ...

    def operating_input(self, u: ArrayLike | None) -> Array: ...
    def equilibrium(
        self, u: Array, y: ArrayLike | None = None, *, stable: bool = False
    ) -> Array: ...
    def typical_state(self, u: Array) -> Array: ...
    def after(self, x: Array, u: Array) -> Array: ...
    def output(self, x: Array, u: Array) -> Array: ...
    def run(self, x: Array, u: Array) -> Array: ...
    def jacobians(self, x: Array, u: Array) -> tuple[Array, Array, Array, Array]: ...
