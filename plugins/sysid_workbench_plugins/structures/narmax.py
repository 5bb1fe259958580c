"""The structure with a noise model."""

from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import System, Task


@dataclass(frozen=True)
class Narmax:
    """Past inputs, measured outputs and prediction errors, trained to predict one step ahead."""

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "narmax"
    title: ClassVar[str] = "Equation and noise"
    free_run: ClassVar[bool] = False

    def build(self, task: Task) -> System:
        circuit, regressors = task.circuit(), task.lags.regressors() + task.lags.errors()
        return circuit.finish(task.map(regressors).connect(circuit))
