"""Work, counted from sizes and steps and never from a clock, so that a search repeats.

The unit is about one second of one core, as measured when the constants were set.
"""

from dataclasses import dataclass

from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.objective import Objective

FIXED = 0.02
"""Building, checking and judging one small fit."""
MAX_STEPS = 120
MAX_PARAMETERS = 1500


@dataclass(frozen=True)
class Allowance:
    """The `work` that a search grants one fit of one candidate."""

    work: float

    def steps(self, objective: Objective, most: int = MAX_STEPS) -> int:
        """Returns the number of LM steps on the `objective` that it buys, up to `most`."""
        rows, system = sum(map(len, objective.segments)), objective.simulator.system
        return int(min(self.work / per_step(system, rows, len(objective.segments)), most))

    def check_size(self, n_parameters: int, n_values: int) -> None:
        """Refuse `n_parameters` that are too many to search, or for `n_values` of the outputs."""
        if n_parameters > min(MAX_PARAMETERS, max(n_values / 3, 6)):
            raise WorkbenchError(f"Too large for these data: {n_parameters} parameters.")


def per_step(system: System, n_rows: int, n_segments: int = 1) -> float:
    """One step of LM."""
    p, n_y = system.n_parameters, len(system.outputs)
    fed_back = sum(delay.source != "u" for delay in system.delays)
    tracked = len({*system.outputs, *(state.signal for state in system.states)})
    slow = sum(node.block.kernel(len(node.inputs)) is None for node in system.nodes)
    blocks = 40 + 14 * len(system.nodes) + 1.5 * len(system.spans[-1]) + 40_000 * slow
    nanoseconds = (tracked + 1.5) * (blocks + 1.2 * p) + 0.15 * tracked * fed_back * p
    return 1e-9 * (n_rows * (nanoseconds + 0.03 * n_y * p**2) + 0.1 * p**3) + 2e-4 * n_segments


def total(effort: float, n_values: int) -> float:
    """The work of a whole search. It grows with the data, but only so far."""
    return effort * min(40 * max(n_values / 2000, 1.0) ** 0.5, 160.0)
