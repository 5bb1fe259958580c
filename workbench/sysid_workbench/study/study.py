"""One piece of work: the data, the settings being edited, and every model fitted so far."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from sysid_workbench import progress as reporting
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.experiments import Plan, next_experiment
from sysid_workbench.model import saving
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.model import Model
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.selection.equations import family_of_equations
from sysid_workbench.selection.identification import identify
from sysid_workbench.study import storage
from sysid_workbench.study.comparison import Comparison
from sysid_workbench.study.control import for_model
from sysid_workbench.study.control_state import ControlState
from sysid_workbench.study.equations import superseding, with_equations, without_equations
from sysid_workbench.study.experiment import USUAL_SHARE, Experiment
from sysid_workbench.study.fits import Fit, SearchAccount
from sysid_workbench.study.recordings import TEST, Origin, Recording
from sysid_workbench.study.report import report
from sysid_workbench.study.script import script
from sysid_workbench.study.settings import (
    DEFAULT_FAMILY,
    Choice,
    Draft,
    build,
    families,
    with_one_source_of_orders,
)
from sysid_workbench.study.state import MODELS

# A study keeps each note with its result. As warnings, they would land under some other cell.
warnings.filterwarnings("ignore", category=WorkbenchWarning, module=r"sysid_workbench\.study")


class Study(ControlState):
    """What the panels share. A change that fails, or is cancelled, leaves it as it was.

    It starts with any `data`, of which the share `split` trains, unless there is a `test` record.
    `names` are the variables by which a script knows those two.

    Attributes
    ----------
    experiment : the records and their division; None until there are data
    family : the family of model being edited
    settings : for each family, the settings that differ from its defaults
    equations : the one text of equations, for the qualitative model, the grey box and the rules
    fits : every model fitted so far, with its `controllers`
    chosen : the fit to validate and export
    revision : a number that grows with every change
    file, file_digest : any path that was last saved or opened, and the SHA-256 of what it held
    """

    def __init__(
        self,
        data: Dataset | None = None,
        split: float = USUAL_SHARE,
        test: Dataset | None = None,
        names: Sequence[str] = ("data", "test"),
    ) -> None:
        super().__init__()
        self.search_result: Any = None
        self.file: Path | None = None
        self.file_digest, self._saved_revision = "", 0
        self._numbers = count(1)
        self._comparisons: dict[tuple[Fit, ...], Comparison] = {}
        if data is not None or test is not None:
            recordings = [Recording(data, Origin("notebook", names[0]))]  # type: ignore[arg-type]
            if test is not None:
                recordings.append(Recording(test, Origin("notebook", names[1]), TEST))
            self.experiment = Experiment(tuple(recordings), split)
            if test is None and split != USUAL_SHARE:
                self.experiment.check_sizes()

    def __repr__(self) -> str:
        data = repr(self.experiment.data) if self.experiment else "no data"
        return f"<Study of {data}, with {len(self.fits)} fitted>"

    @property
    def model(self) -> Model | Committee:
        """The chosen model."""
        return self.require_fit().model

    @property
    def unsaved(self) -> bool:
        """Whether anything has changed since the study was made, saved or opened."""
        return self.revision != self._saved_revision

    def records(self, model: int) -> list[Dataset]:
        """Returns the records, as they were loaded, of the `model` with this number."""
        for fit in self.fits:
            if fit.number == model:
                return [each.data for each in fit.experiment.recordings]
        raise WorkbenchError(f"This study has no Model {model}.")

    def edit(self, family: str, draft: Draft | None = None, *, turn: bool = True) -> None:
        """Replace any `draft` of a `family`'s settings and, with `turn`, make it the present one.

        Equations in it replace the study's.
        """
        self.family = family if turn else self.family
        if draft is not None:
            draft, texts = without_equations(draft)
            self.settings[family] = with_one_source_of_orders(self.settings[family], draft)
            self.equations = next((t for t in texts if t != self.equations), self.equations)
        self._changed()

    def draft(self, family: str, **changes: Any) -> Draft:
        """Returns the settings of a `family` with any `changes`, and the equations in place."""
        choice = Choice(family, {**self.settings[family], **changes})
        return with_equations("family", choice, self.equations)

    def write_equations(self, text: str) -> None:
        """Set the `text` of the equations."""
        self.equations = text
        self._changed()

    def recipe(self) -> ModelRecipe:
        """Returns the recipe that the present settings describe."""
        return build(self.family, self.draft(self.family))

    def fit(
        self, recipe: ModelRecipe | None = None, progress: reporting.Callback | None = None
    ) -> Fit:
        """Returns and chooses the fit of a `recipe`, by default the present one, with any
        `progress`."""
        experiment, recipe = self.require_data(), recipe or self.recipe()
        known = Knowledge(**self.knowledge).given
        with reporting.watch(progress):
            with reporting.stage(0.0, 0.9, "Fitting"):
                fit = Fit(0, recipe.fit(experiment.train, **known), experiment)
            with reporting.stage(0.9, 1.0, "Scoring on the test data"):
                self._score([fit])
            reporting.report(1.0)
        return self._keep(fit)

    def search(
        self,
        effort: str = "normal",
        seed: int = 0,
        progress: reporting.Callback | None = None,
        equations: bool = False,
    ) -> Fit:
        """Run `identify` with its `effort`, `seed` and `progress`. Returns the best fit.

        With `equations`, those of the study take part, with the grey box's present settings.
        """
        experiment, known = self.require_data(), Knowledge(**self.knowledge).given
        own = build(family := family_of_equations(), self.draft(family)) if equations else None
        with reporting.watch(progress):
            receiver = reporting.relay()
            result = identify(
                experiment.train, effort, seed, progress=receiver, equations=own, **known
            )
        table = storage.as_rows(result.table)
        picks = (["best_single"] if result.best_single is not result.best else []) + ["best"]
        picks = (["grey_box"] if own and result.grey_box is not result.best else []) + picks
        fits = []
        with reporting.watch(lambda share, text: None):  # A cancelled search keeps its best so far.
            for pick in picks:
                account = SearchAccount(
                    effort, seed, pick, result.interrupted, table, result.notes, known, own
                )
                fits.append(Fit(0, getattr(result, pick), experiment, account))
            self._score(fits)
        self.search_result = result
        return self._keep(*fits)

    def choose_linear(self) -> Fit:
        """Returns and chooses linear ARX, which joins the fits if it is not yet among them."""
        experiment = self.require_data()
        for fit in self.fits:
            if self.is_current(fit.experiment) and fit.is_baseline:
                self.choose(fit)
                return fit
        if experiment.baseline is None:
            raise WorkbenchError("The training data admit no linear ARX model.")
        self._score([fit := Fit(0, experiment.baseline, experiment)])
        return self._keep(fit)

    def plan(self, samples: int | None = None) -> Plan:
        """Returns the next experiment, of so many `samples`, within the controller's limits."""
        given = for_model(self.control.settings, self.model)
        del given["outputs"]
        known, step = self.require_fit().known, self.control.settings.get("sample_time")
        plan = known["plan"] = next_experiment(self.model, samples, **given, sample_time=step)
        return plan

    @property
    def planned(self) -> Plan | None:
        """The last experiment that was planned on the chosen model."""
        return self.chosen.known.get("plan") if self.chosen else None

    def choose(self, fit: Fit) -> None:
        """Make this `fit` the one to validate and export."""
        self.chosen = fit
        self._changed()

    def single(self) -> Fit:
        """Returns the chosen fit or, for a committee, the best single model of its search."""
        chosen = self.require_fit()
        table = isinstance(chosen.model, Committee) and chosen.search and chosen.search.table
        singles = (f for f in self.fits if f.search and f.search.pick == "best_single")
        return next((f for f in singles if f.search and f.search.table == table), chosen)

    def remove(self, fit: Fit) -> None:
        """Drop this `fit`."""
        if fit not in self.fits:
            return

        def restore() -> None:
            self._hold(sorted({*self.fits, fit}, key=lambda each: each.number))
            self.chosen = fit

        self._undo[MODELS].append((f"removing {fit.name}", restore))
        self._hold(each for each in self.fits if each is not fit)
        if self.chosen is fit:
            self.chosen = self.fits[-1] if self.fits else None
        self._changed()

    def comparisons(self) -> list[Comparison]:
        """Returns each experiment's models beside linear ARX, those of the present data first."""
        found = self._comparisons.values()
        return sorted(found, key=lambda each: not self.is_current(each.experiment))

    def script(self) -> str:
        """Returns a short Python script that reproduces the chosen model."""
        return script(self.require_fit(), self.tour)

    def report(self) -> str:
        """Returns one HTML page on the chosen model, with its figures inside."""
        return report(self.require_fit(), self.tour)

    def contents(self) -> dict[str, Any]:
        """Returns what a saved study holds, which no later change alters."""
        fits = list(self.fits)
        chosen = fits.index(self.chosen) if self.chosen in fits else None
        state = self.experiment, self.family, dict(self.settings), self.equations, fits, chosen
        by_data = self._knowledge, self._control, self._variables
        return storage.pack(storage.Saved(*state, self._controller, self._shelved, *by_data))

    def dumps(self) -> str:
        """Returns the text of the file that `save` writes."""
        return saving.dumps("study", self.contents())

    def save(self, path: Location) -> None:
        """Write the data, the settings, and every model and controller as one JSON file at `path`.

        It refuses the study's own `file` if something else has written that in the meantime.
        """
        check_suffix(path, ".json")
        revision, text, target = self.revision, self.dumps(), Path(path).resolve()
        reporting.report(0.9)
        if target == self.file and _digest_of(target) not in ("", self.file_digest):
            raise WorkbenchError(
                f'"{path}" has been saved from elsewhere since, and that work would be lost. Open '
                "it first, which adds its models to these, or choose another name."
            )
        write_atomically(path, text)
        self.file, self.file_digest = target, hashlib.sha256(text.encode()).hexdigest()
        self._saved_revision = revision
        self._tell()

    def open(self, source: Location | bytes) -> "Study":
        """Take in a saved study, from its path or bytes as `source`. Returns this one.

        This one's models and controllers stay, its data stay among the `earlier` ones, and its
        equations as comments.
        """
        fresh = self.experiment is None and not self.unsaved
        if isinstance(source, bytes):
            self.take_in(saving.loads(source, "study"))
        else:
            digest = _digest_of(Path(source))
            self.take_in(saving.read(source, "study"))
            self.file, self.file_digest = Path(source).resolve(), digest
        if fresh:
            self._saved_revision = self.revision
        self._tell()
        return self

    def take_in(self, contents: Any) -> None:
        """Add the `contents` of another study, as `open` does."""
        saved = storage.unpack(contents)
        twins = _twins(saved.fits, self.fits)
        self._score([fit for fit, twin in zip(saved.fits, twins, strict=True) if not twin])
        reporting.report(1.0)
        used = range(1, next(self._numbers))  # By a removed model too, which `undo` may bring back.
        self._numbers = count(max([len(used), *(fit.number for fit in saved.fits)]) + 1)
        opened = [
            twin or (replace(fit, number=next(self._numbers)) if fit.number in used else fit)
            for fit, twin in zip(saved.fits, twins, strict=True)
        ]
        for fit, own in zip(opened, saved.fits, strict=True):
            for controller in list(own.controllers.values()):
                fit.add_controller(replace(controller, model=fit.model))
        experiment = saved.experiment or self.experiment
        if experiment and self.is_current(experiment):  # They may differ in records left out.
            experiment = max(experiment, self.require_data(), key=lambda each: len(each.recordings))
        self._set(
            "opening the study's data and settings",
            experiment,
            # The settings of a family that is not installed here are kept, for when it is.
            settings=defaultdict(dict, saved.settings),
            family=saved.family if saved.family in families() else DEFAULT_FAMILY,
            _controller=saved.controller,
            _knowledge=self._knowledge.joined(saved.knowledge),
            _control=self._control.joined(saved.control),
            _shelved=self._shelving(experiment, *saved.shelved) if experiment else (),
        )
        self._variables = self._variables.joined(saved.variables)
        self.equations = superseding(saved.equations, self.equations)
        self._hold(dict.fromkeys([*self.fits, *opened]))
        self.chosen = self.chosen if saved.chosen is None else opened[saved.chosen]
        self._changed()

    def _score(self, fits: Sequence[Fit]) -> None:
        """Run the models as their comparisons will, while that can still be cancelled."""
        for group in _by_experiment([*self.fits, *fits]):
            if not set(group).isdisjoint(fits):
                models = {str(i): fit.model for i, fit in enumerate(group)}
                _ = Comparison(group[0].experiment, models).standings
        for fit in fits:
            _ = fit.steps, fit.model.headline

    def _keep(self, *fits: Fit) -> Fit:
        self._hold([*self.fits, *(replace(fit, number=next(self._numbers)) for fit in fits)])
        self.chosen = chosen = self.fits[-1]
        self._changed()
        return chosen

    def _hold(self, fits: Iterable[Fit]) -> None:
        """Make these the fits, and let those of each experiment share one comparison."""
        self.fits, known = tuple(fits), self._comparisons
        self._comparisons = {
            group: known.get(group)
            or Comparison(group[0].experiment, {fit.name: fit.model for fit in group})
            for group in _by_experiment(self.fits)
        }
        for group, comparison in self._comparisons.items():
            for fit in group:
                fit.comparison = comparison


def _by_experiment(fits: Iterable[Fit]) -> list[tuple[Fit, ...]]:
    groups = defaultdict(list)
    for fit in fits:
        groups[fit.experiment.fingerprint].append(fit)
    return [tuple(group) for group in groups.values()]


def _twins(opened: Sequence[Fit], held: Sequence[Fit]) -> list[Fit | None]:
    """For each opened fit, any held one that is the same. Equal fits are paired in their order."""
    alike = defaultdict(list)
    for fit in held:
        alike[_identity(fit)].append(fit)
    return [same.pop(0) if (same := alike[_identity(fit)]) else None for fit in opened]


def _identity(fit: Fit) -> tuple[str, str]:
    """Equal for a fit and its saved copy, so that opening a study twice adds nothing."""
    return fit.experiment.fingerprint, saving.dumps("model", fit.model)


def _digest_of(path: Path) -> str:
    """Empty if the file cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
