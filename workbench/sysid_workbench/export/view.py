"""What exporters need of a model's channels and dynamics, which a higher layer defines."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import Lagged, System


class ScaleView(Protocol):
    """A `Scale`."""

    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def offset(self) -> Array: ...
    @property
    def std(self) -> Array: ...
    @property
    def low(self) -> Array: ...
    @property
    def high(self) -> Array: ...

    def apply(self, values: Array) -> Array: ...
    def across(self, share: float) -> Array: ...
    def excursions(self, values: Array) -> list[str]: ...


class ChannelsView(Protocol):
    """A `Channels`."""

    @property
    def u(self) -> ScaleView: ...
    @property
    def y(self) -> ScaleView: ...
    @property
    def sample_time(self) -> float | None: ...
    @property
    def units(self) -> Mapping[str, str]: ...
    @property
    def limit(self) -> float: ...
    @property
    def typical_output(self) -> Array: ...
    @property
    def farthest_rest(self) -> Array: ...

    def label(self, name: str) -> str: ...
    def text(self, variable: Lagged) -> str: ...


class PriorView(Protocol):
    """A `StartPrior`."""

    FITTED_ROWS: ClassVar[int]
    PAST_MOVES: ClassVar[int]
    PAST_MOVE: ClassVar[float]

    @property
    def guide(self) -> Array: ...
    @property
    def spread(self) -> Array: ...


class MemberView(Protocol):
    """A `Member`."""

    system: System
    offset: Array
    std: Array
    estimated: list[int]
    feeds_start: bool
    variance: float

    @property
    def channels(self) -> ChannelsView: ...
    @property
    def prior(self) -> PriorView: ...


class DynamicsView(Protocol):
    """A `Dynamics`."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    states: tuple[str, ...]
    parameters: tuple[str, ...]
    theta: Array
    sample_time: float | None
    timed: bool
    can_simulate: bool

    @property
    def channels(self) -> ChannelsView: ...
    @property
    def members(self) -> Sequence[MemberView]: ...

    def operating_input(self, u: ArrayLike | None = None) -> Array: ...
    def equilibrium(self, u: Array, y: ArrayLike | None = None) -> Array: ...
    def initial_state(
        self, u: ArrayLike, y0: ArrayLike | None, time: ArrayLike | None
    ) -> Array: ...
    def advance(self, x: Array, u: Array) -> Array: ...
    def output(self, x: Array, u: Array) -> Array: ...
