"""What every family does around its own method: check its settings, and tame its data."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from sysid_workbench import progress as reporting
from sysid_workbench.engine.system import MAX_LAG
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.completion import guide_of, with_guide
from sysid_workbench.model.contradiction import contradiction
from sysid_workbench.model.fitting import with_data_notes, with_notes
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, informed, prepare, without_wild
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.loading import blame, check_needs, resolve
from sysid_workbench.registry.problems import Lags
from sysid_workbench.registry.settings import check_settings, setting, settings_of
from sysid_workbench.selection.automatic import choose


@dataclass(frozen=True, kw_only=True, repr=False)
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
    robust: bool = setting(
        True, advanced=True, label="Drop wild samples", help="Leave out wild samples and dropouts."
    )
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

    def __init_subclass__(cls) -> None:
        # A dataclass keeps a __repr__ that its class already has.
        cls.__repr__ = Family.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        """As a dataclass prints. A bare recipe that chooses its own form says so instead."""
        chooses = self.bare and self.chooses_form
        shown = (
            f.name for f in fields(self) if f.repr and (not chooses or f.name in self._leave_bare)
        )
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({'<form chosen from the data>, ' * chooses}{settings})"

    @property
    def chooses_form(self) -> bool:
        """Whether the data choose the model's form, if the recipe is `bare`."""
        return False

    @property
    def takes_sparse(self) -> bool:
        """Whether `estimate` itself copes with outputs that are measured only now and then."""
        return self.bare and self.chooses_form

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

    def fit(self, data: Data, progress: reporting.Callback | None = None, **known: Any) -> Model:
        """Returns the model of these training data, and warns of its notes.

        Parameters
        ----------
        data : Dataset, or a list of them
        progress : callable, optional
            Receives the share done and a text. It stops the fit by raising `Cancelled`.
        **known : at_rest, delay, linear, gain_sign, plant and loop, as for `identify`
            They guide what the data are left to choose. A model that contradicts them is an error.
        """
        if unknown := known.keys() - settings_of(Knowledge).keys():
            names = ", ".join(settings_of(Knowledge))
            raise WorkbenchError(f'fit takes no "{min(unknown)}". What may be known: {names}.')
        experiments, knowledge = experiments_of(data, regular=False), Knowledge(**known)
        with reporting.watch(progress), one_thread():
            tamed, wild = without_wild(data) if self.robust else (data, ())
            with blame(self):
                model = self._estimate_any(informed(tamed, knowledge) if known else tamed)
                model = with_data_notes(model, experiments, wild)
            if knowledge.given and (conflict := contradiction(model, knowledge)):
                raise WorkbenchError(
                    f"The fitted model {conflict}, against what is given as known. Check that, or "
                    "try other settings."
                )
            reporting.report(1.0)
        for note in model.notes:
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        if model.training and knowledge.given:
            model = replace(model, training=replace(model.training, known=knowledge.given))
        return model

    @abstractmethod
    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`. Users call `fit`, which calls this."""

    def _estimate_any(self, data: Data) -> Model:
        """As `estimate`, but sparse outputs are first completed for a recipe that needs that."""
        if self.takes_sparse:
            return self.estimate(data)
        return with_guide(self, self.estimate, data, guide_of(data))

    def automatic(self, data: Data, rivals: Callable[[Lags], Iterable[Any]] | None = None) -> Model:
        """Returns the best linear model of the `data`, unless a rival scores better.

        `rivals` is given the linear model's lags, and returns recipes of growing size.
        """
        model = choose(prepare(data), self.noise, rivals)
        if model.training and model.family.name != self.name:
            note = (
                f"The data show nothing that a {self.name} model captures better, so this one is "
                "linear. To have one all the same, give any of its settings."
            )
            model = with_notes(model, [note])
        return replace(model, recipe=self, chosen=model.family)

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
