"""What is asked of any recipe, by layers that lie below `Family` and so cannot name it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from sysid_workbench.data import Dataset
from sysid_workbench.registry.protocols import Plugin

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model
    from sysid_workbench.model.preparation import Data


class ModelRecipe(Plugin, Protocol):
    """The settings of one family of models. Its further methods are found with `option`."""

    def fit(self, data: Dataset | Sequence[Dataset], **known: Any) -> "Model":
        """Returns the model of these training `data`, given what is `known` of the plant."""

    def estimate(self, data: "Data") -> "Model":
        """Returns the model of the `data` as they are, and warns of nothing."""

    def describe(self, model: "Model") -> str:
        """Returns the `model` in a few words."""
