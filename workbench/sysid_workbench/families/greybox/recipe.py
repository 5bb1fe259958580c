"""The grey-box recipe. It holds its equations as text, so SymPy is imported only when needed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from textwrap import dedent
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.analysis.curves import LearnedCurve, curve_chart
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.greybox import pooling
from sysid_workbench.families.greybox.curves import (
    constants_of,
    curves_of,
)
from sysid_workbench.families.greybox.flow import Flow
from sysid_workbench.families.greybox.limits import MAX_STEPS
from sysid_workbench.model.headline import with_intervals
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data
from sysid_workbench.model.restriction import as_names
from sysid_workbench.registry.settings import setting
from sysid_workbench.registry.views import View
from sysid_workbench.remedies import Remedy
from sysid_workbench.selection.family import Family

Numbers = Mapping[Any, float] | None
Names = str | Sequence[Any] | None


@dataclass(frozen=True)
class GreyBoxModel(Family):
    """Differential equations with fitted constants, and a monotone curve for each unknown function.

    `qde` is their text, a list of SymPy equations, a ``QDE`` or a ``Scenario``. Its variables match
    channels by name. A landmark or constant that is not given is fitted.
    """

    name: ClassVar[str] = "greybox"
    title: ClassVar[str] = "Grey box"
    qde: Any = setting(None, label="Equations", help="The equations.")
    _: KW_ONLY
    landmarks: Numbers = setting(
        None, label="Known landmarks", help="The landmarks whose values are known."
    )
    constants: Numbers = setting(
        None, label="Known constants", help="The constants whose values are known."
    )
    guesses: Numbers = setting(
        None, label="First guesses", help="Starting values for fitted landmarks and constants."
    )
    bounds: Mapping[Any, tuple[float, float]] | None = setting(
        None, help="The least and the most that fitted constants may be."
    )
    initial: Mapping[Any, Any] | None = setting(
        None,
        label="Known starts",
        help="The states' known values at the start of every experiment, or of each.",
    )
    per_experiment: Names = setting(
        None,
        label="Differ from run to run",
        help="The constants that have a value of their own in each experiment.",
    )
    updated: Names = setting(
        None,
        advanced=True,
        label="An update may move",
        help="The constants, landmarks and functions that update may move; by default all.",
    )
    pieces: int = setting(
        5, at_least=1, at_most=50, label="Pieces per curve", help="Straight pieces in each curve."
    )
    smoothness: float = setting(1.0, above=0.0, help="The weight of the penalty on bends.")
    restarts: int = setting(
        8,
        at_least=1,
        at_most=1000,
        label="Starts",
        help="Starts from different time constants and values; the best is kept.",
    )
    iterations: int = setting(
        100, at_least=1, advanced=True, label="Most steps", help="The most LM steps in one fit."
    )
    tolerance: float = setting(
        1e-3,
        above=0.0,
        advanced=True,
        help="Halving the step may change the run by this share of the outputs' deviation.",
    )
    seed: int = setting(
        0,
        at_least=0,
        advanced=True,
        label="Random seed",
        help="The same seed gives the same model.",
    )

    def __post_init__(self) -> None:
        from sysid_workbench import qualitative as q
        from sysid_workbench.families.greybox.task import knowledge_of

        super().__post_init__()
        if self.qde is None or (isinstance(self.qde, str) and not self.qde.strip()):
            raise WorkbenchError(
                "A grey box needs a QDE, a Scenario or the text of one.", Remedy("qde")
            )
        numbers = {n: _numbers(getattr(self, n), n) for n in ("landmarks", "constants", "guesses")}
        text = self.qde if isinstance(self.qde, str) else q.to_text(q.as_scenario(self.qde))
        vars(self).update(numbers, bounds=_bounds(self.bounds), qde=text)
        names = {n: as_names(getattr(self, n), n) or None for n in ("per_experiment", "updated")}
        vars(self).update(names, initial=_initial(self.initial))
        knowledge_of(self)  # Report a faulty name or value now, not at the fit.

    @property
    def takes_sparse(self) -> bool:
        """Whether `estimate` itself copes with outputs that are measured only now and then."""
        return True

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        from sysid_workbench.families.greybox.task import GreyBoxTask

        return GreyBoxTask(self, data).fit()

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        return {"model": "grey box"}

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        flow = _flow(model)
        counts = {"state": len(flow.names) - bool(flow.events), "curve": len(self.curves(model))}
        parts = (f"{n} {word}{'' if n == 1 else 's'}" for word, n in counts.items() if n)
        return ", ".join(["grey box", *parts])

    def sentences(self, model: Model) -> list[str]:
        """Returns the fitted constants of the `model` with their intervals, and how it
        integrates."""
        flow, table = _flow(model), model.parameters()
        shape = "follow cubics" if flow.degree == 3 else "follow straight lines"
        between = f"Inputs {'are held' if model.channels.held else shape} between samples."
        return [
            *with_intervals(table[table.index.isin(list(self.values(model)))]),
            *([between] if model.inputs else []),
            *(["The equations are stiff, and are integrated implicitly."] if flow.stiff else []),
        ]

    def curves(self, model: Model) -> dict[str, LearnedCurve]:
        """Returns the functions that the `model` has learned, by name."""
        return curves_of(model.system)

    def values(self, model: Model) -> dict[str, float]:
        """Returns the landmarks and constants of the `model`, by name."""
        return constants_of(model.system)

    def ranges(self, names: list[str]) -> list[tuple[float, float]]:
        """Returns the least and the most that the values of these `names` can be."""
        from sysid_workbench.families.greybox.task import knowledge_of

        known = knowledge_of(self)
        own = {constant.name: known.range_of(constant) for constant in known.form.constants}
        return [own.get(name.partition("(")[0], (-np.inf, np.inf)) for name in names]

    def for_experiment(self, model: Model, number: int) -> Model:
        """Returns the `model` with the constants of the experiment of this `number`."""
        return pooling.for_experiment(model, number)

    def views(self, model: Model) -> list[View]:
        """Returns what the panels show of the `model` beyond that of any other."""
        about = "The learned functions. Where they are dashed, the training data say nothing."
        shapes = [View("Shapes", about, lambda: curve_chart(model))] if model.curves() else []
        numbers = [f"{name} = {value:.15g}" for name, value in model.values().items()]
        text = "\n".join([dedent(self.qde).strip(), "", *numbers])
        return [*shapes, View("Equations", "", lambda: text)]

    def clocked(self, model: Model, data: Dataset) -> Dataset:
        """Returns the `data`, on the `model`'s clock if they have none, if they can be run."""
        if not data.timed:
            if model.sample_time is None:
                raise WorkbenchError("This model has no sample time: give the data their times.")
            data = data.replace(sample_time=model.sample_time)
        from sysid_workbench.families.greybox.task import check_inputs

        check_inputs(self, data)
        intervals, step = np.diff(data.time), _flow(model).step
        if intervals.max(initial=0.0) > MAX_STEPS * step:
            raise WorkbenchError(
                f"Row {intervals.argmax() + 1} comes {intervals.max():g} after the one before, "
                f"which is over {MAX_STEPS:,} integration steps of {step:g}. Check the unit of "
                "time, or split the record there."
            )
        return data


def _flow(model: Model) -> Flow:
    return next(node.block for node in model.system.nodes if isinstance(node.block, Flow))


def _numbers(given: Any, name: str) -> dict[str, float] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping) or not all(
        isinstance(value, Real) and math.isfinite(value) for value in given.values()
    ):
        raise WorkbenchError(
            f'{name} must map names to finite numbers, as in {{"FULL": 10.0}}, not {given!r}.'
        )
    return {str(key): float(value) for key, value in given.items()}


def _initial(given: Any) -> dict[str, Any] | None:
    def number(value: Any) -> float | None:
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise TypeError
        return None if value is None else float(value)

    if given is None:
        return None
    try:
        return {
            str(name): tuple(map(number, value)) if np.ndim(value) and len(value) else number(value)
            for name, value in given.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise WorkbenchError(
            "initial must map states to a finite number, or to one for each experiment, as in "
            f'{{"soc": [0.95, 0.6]}}, not {given!r}.'
        ) from None


def _bounds(given: Any) -> dict[str, tuple[float, float]] | None:
    if given is None:
        return None
    try:
        pairs = {str(key): (float(low), float(high)) for key, (low, high) in given.items()}
        if all(low < high for low, high in pairs.values()):
            return pairs
    except (AttributeError, TypeError, ValueError):
        pass
    raise WorkbenchError(
        f'bounds must map names to a rising pair of numbers, as in {{"mass": (50, 200)}}, '
        f"not {given!r}."
    )
