"""What every family does around its own method: check its settings, and tame its data."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from sysid_workbench import progress as reporting
from sysid_workbench.engine.system import MAX_LAG
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.fitting import with_data_notes, with_notes
from sysid_workbench.model.linear import best_linear, best_of
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, prepare, without_wild
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.loading import blame, check_needs, resolve
from sysid_workbench.registry.problems import Lags
from sysid_workbench.registry.settings import check_settings, setting, settings_of


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """The base of a recipe: a frozen dataclass of settings, whose `estimate` makes a model.

    A setting that is named after a kind of plugin takes such a plugin or its name. One named na,
    nb, nk or ne takes a number of lags, or a list with one for each channel.

    A recipe is `bare` if it was given no setting of the model's form, not even at its default
    value. A family may then let the data choose that form, with `automatic`.
    """

    kind: ClassVar[str] = "family"
    name: ClassVar[str]
    _leave_bare: ClassVar[frozenset[str]] = frozenset({"noise", "robust", "seed"})
    noise: str = setting(
        "auto",
        choices=("auto", "none", "coloured", "drifting"),
        advanced=True,
        help="The noise model of a plant that is trained in free run; by default the data choose.",
    )
    robust: bool = setting(True, advanced=True, help="Leave out wild samples and dropouts.")
    bare: bool = field(
        default=True,
        repr=False,
        metadata={"help": "False once a setting of the form is given, even at its default value."},
    )

    def __new__(cls, *args: Any, **given: Any) -> Self:
        recipe = super().__new__(cls)
        # A copy by `replace` is given every setting, and so says itself whether it is bare.
        if "bare" not in given and given.keys() - cls._leave_bare:
            vars(recipe)["_told"] = True
        return recipe

    def __post_init__(self) -> None:
        parts, bare = [check_settings(self)], self.bare and not vars(self).pop("_told", False)
        for name, declared in settings_of(self).items():
            if (value := getattr(self, name)) is not None or declared.default is not None:
                usual = declared.default
                if name in KINDS:
                    parts.append(value := resolve(name, value))
                    usual = usual and resolve(name, usual)
                bare = bare and (name in self._leave_bare or np.array_equal(value, usual))
                vars(self)[name] = _lag(value, name) if name in ("na", "nb", "nk", "ne") else value
        vars(self)["bare"] = bare
        check_needs(parts)

    def fit(self, data: Data, progress: reporting.Callback | None = None) -> Model:
        """Returns the model of these training data, and warns of its notes.

        Parameters
        ----------
        data : Dataset, or a list of them
        progress : callable, optional
            Receives the share done and a text. It stops the fit by raising `Cancelled`.
        """
        experiments = experiments_of(data, regular=False)
        with reporting.watch(progress), one_thread():
            tamed, wild = without_wild(data) if self.robust else (data, ())
            with blame(self):
                model = with_data_notes(self.estimate(tamed), experiments, wild)
            reporting.report(1.0)
        for note in model.notes:
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return model

    @abstractmethod
    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`. Users call `fit`, which calls this."""

    def automatic(self, data: Data, rivals: Callable[[Lags], Iterable[Any]] | None = None) -> Model:
        """Returns the best linear model of the `data`, unless a rival is clearly better.

        `rivals` is given the linear model's lags, and returns recipes of growing size.
        """
        prepared = prepare(data)
        model = (
            best_of(prepared, self.noise, rivals)
            if rivals
            else best_linear(prepared, noise=self.noise).model
        )
        if model.training and model.recipe.name != self.name:
            note = (
                f"The data show nothing that a {self.name} model captures better, so this one is "
                "linear. To have one all the same, give any of its settings."
            )
            model = with_notes(model, [note])
        return replace(model, recipe=self, chosen=model.recipe)

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        return self.name


def _lag(value: Any, name: str) -> int | tuple[int, ...]:
    """A lag setting as one whole number, or a tuple with one for each channel."""
    several = isinstance(value, list | tuple | np.ndarray)
    for n in value if several else [value]:
        if not isinstance(n, Integral) or isinstance(n, bool) or not 0 <= int(n) <= MAX_LAG // 2:
            raise WorkbenchError(
                f"{name} must be a whole number from 0 to {MAX_LAG // 2}, or a list with one for "
                f"each channel, not {value!r}."
            )
    return tuple(map(int, value)) if several else int(value)
