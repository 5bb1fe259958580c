"""The output-error structure."""

from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import System, Task


@dataclass(frozen=True)
class OutputError:
    """Past inputs and the model's own past outputs, trained on the free run."""

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "noe"
    title: ClassVar[str] = "Output error"

    def build(self, task: Task) -> System:
        circuit = task.circuit()
        return circuit.finish(task.map(task.lags.regressors()).connect(circuit))
