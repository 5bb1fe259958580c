"""Neural models: Elman networks and perceptrons."""

from sysid_workbench.families.neural.recipe import NeuralModel

__all__ = ["NeuralModel"]
