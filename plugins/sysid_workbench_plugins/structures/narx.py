"""The series-parallel structure."""

from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import EQUATION_ERROR, System, Task


@dataclass(frozen=True)
class Narx:
    """Past inputs and measured outputs, trained to predict one step ahead."""

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "narx"
    title: ClassVar[str] = "Equation error"
    free_run: ClassVar[bool] = False
    trainer: ClassVar[str] = "least_squares"
    offers: ClassVar[frozenset[str]] = frozenset({EQUATION_ERROR})

    def build(self, task: Task) -> System:
        circuit = task.circuit()
        return circuit.finish(task.map(task.lags.regressors()).connect(circuit))
