"""Local models that run side by side."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

from sysid_workbench.plugin_api import EQUATION_ERROR, LOCAL_MODELS, Network, System, Task


@dataclass(frozen=True)
class Parallel:
    """Each local model runs on its own past outputs, and only their outputs are blended."""

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "parallel"
    title: ClassVar[str] = "Separate states"
    separate: ClassVar[bool] = True
    needs: ClassVar[frozenset[str]] = frozenset({LOCAL_MODELS})
    offers: ClassVar[frozenset[str]] = frozenset({EQUATION_ERROR})

    def build(self, task: Task) -> System:
        circuit, lags = task.circuit(), task.lags
        network = cast(Network, task.map(lags.regressors()))
        models = []
        for i in range(network.n_models):
            own = [circuit.state(f"own{i + 1}_{j + 1}", "estimate", j) for j in range(len(lags.na))]
            swap = {y: replace(own[y.channel], lag=y.lag) for y in lags.outputs()}
            models.append(network.local(circuit, i, swap))
            circuit.store(own, models[-1])
        return circuit.finish(network.blend(circuit, models))
