"""Asks a structure plugin for its system, and checks the answer."""

from typing import Any

from sysid_workbench.engine.kernel_check import check_kernel
from sysid_workbench.engine.system import Node, System, WiringError
from sysid_workbench.errors import PluginError
from sysid_workbench.registry.loading import blame, describe


def build_structure(structure: Any, task: Any) -> System:
    """Returns the system that a `structure` builds for a `task`, or an error with its name."""
    with blame(structure):
        try:
            system = structure.build(task)
        except WiringError as error:
            raise PluginError(f"The {describe(structure)} failed. {error}") from error
        if not isinstance(system, System) or len(system.outputs) != len(task.lags.na):
            raise PluginError(
                f"The {describe(structure)} must return circuit.finish(outputs), with one signal "
                "for each output of the data."
            )
        for node in foreign_nodes(system):
            if kernel := node.block.kernel(len(node.inputs)):
                check_kernel(kernel, node.block, len(node.inputs), system.values(node))
    return system


def foreign_nodes(system: System) -> list[Node]:
    """The nodes whose blocks came with the structure, and not from the core."""
    return [n for n in system.nodes if not type(n.block).__module__.startswith("sysid_workbench.")]
