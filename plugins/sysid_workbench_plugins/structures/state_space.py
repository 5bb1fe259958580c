"""Local models in a state update."""

from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import LOCAL_MODELS, Lagged, System, Task, stage
from sysid_workbench_plugins.structures.realisation import linear_states


@dataclass(frozen=True)
class StateSpace:
    """Hidden states, started from a linear fit: ``(x[k], y[k]) = map(x[k-1], u[k-nk])``.

    The linear output-error model with the lags na and nb supplies the first states, and so their
    number: max(na, nb - 1) for one output.
    """

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "state_space"
    title: ClassVar[str] = "Hidden states"
    needs: ClassVar[frozenset[str]] = frozenset({LOCAL_MODELS})

    def build(self, task: Task) -> System:
        circuit, lags = task.circuit(), task.lags
        with stage(0.0, 0.0):
            path = linear_states(task.record, lags, task.centred)
        states = [circuit.state(f"x{i + 1}") for i in range(path.shape[1])]
        inputs = [Lagged("u", j, delay) for j, delay in enumerate(lags.nk) if lags.nb[j]]
        signals = task.map([*states, *inputs], path).connect(circuit)
        circuit.store(states, signals[: len(states)])
        return circuit.finish(signals[len(states) :])
