"""A study as the numbers, text and known classes that a saved file may hold."""

from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Any

from sysid_workbench.control.controller import Controller
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.study.by_data import ByData
from sysid_workbench.study.equations import superseding, without_equations
from sysid_workbench.study.experiment import Experiment, Source
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.recordings import TEST, Recording
from sysid_workbench.study.settings import DEFAULT_CONTROLLER, Choice, Draft

if TYPE_CHECKING:
    import pandas as pd

_KEPT = ("u", "y", "setpoints", "mode", "inputs", "outputs", "units", "name", "simulated", "notes")


@dataclass(frozen=True)
class Saved:
    """What a file holds. `chosen` is a place in `fits`, and `shelved` data belong to none."""

    experiment: Experiment | None
    family: str
    settings: dict[str, Draft]
    equations: str
    fits: list[Fit]
    chosen: int | None
    controller: str
    shelved: tuple[Experiment, ...]
    knowledge: ByData
    control: ByData
    variables: ByData


def pack(study: Saved) -> dict[str, Any]:
    """Each record and each experiment is stored once, and referred to by its place."""
    fits, present = study.fits, study.experiment
    used = [present, *(fit.experiment for fit in fits), *study.shelved]
    experiments = list(dict.fromkeys(filter(None, used)))
    records = list(dict.fromkeys(r.data for each in experiments for r in each.recordings))
    return {
        "records": [_arguments(record) for record in records],
        "experiments": [
            (
                [(records.index(r.data), r.origin, r.role, r.stretches) for r in each.recordings],
                each.share,
                each.step,
            )
            for each in experiments
        ],
        "family": study.family,
        "settings": study.settings,
        "equations": study.equations,
        "fits": [(f.number, f.model, experiments.index(f.experiment), f.search) for f in fits],
        "chosen": study.chosen,
        "controller": study.controller,
        "by data": [
            list(each.drafts.items()) for each in (study.knowledge, study.control, study.variables)
        ],
        "controllers": [
            (i, each.recipe, each.tuned, each.notes)
            for i, fit in enumerate(fits)
            for each in fit.controllers.values()
        ],
    }


def unpack(content: Any) -> Saved:
    try:
        records = [_dataset(**arguments) for arguments in content["records"]]
        experiments = [_experiment(records, *each) for each in content["experiments"]]
        fits = [Fit(int(n), m, experiments[i], search) for n, m, i, search in content["fits"]]
        for i, recipe, tuned, notes in content.get("controllers", ()):
            fits[i].add_controller(Controller(recipe, tuned, fits[i].model, notes))
        control = content.get("control", Choice(DEFAULT_CONTROLLER))
        chosen = None if content["chosen"] is None else range(len(fits))[content["chosen"]]
        family, settings = str(content["family"]), dict[str, Draft]()
        texts = [str(content["equations"])]
        for name, draft in content["settings"].items():  # Some files hold equations here as well.
            settings[name], own = without_equations(draft)
            texts = own + texts if name == family else texts + own
        present = experiments[0] if experiments else None
        shelved = tuple(e for e in experiments[1:] if all(f.experiment is not e for f in fits))
        if "by data" in content:
            by_data = [ByData({Source(*s): d for s, d in each}) for each in content["by data"]]
        else:  # Format 2 has what is known of the present data, and one draft for all controllers.
            shared = ByData()
            for each in (*experiments[1:], present):
                shared = shared.edited(each, control.settings)
            by_data = [ByData().edited(present, content.get("knowledge", {})), shared, ByData()]
        controller, equations = content.get("controller", control.name), reduce(superseding, texts)
        return Saved(
            present, family, settings, equations, fits, chosen, controller, shelved, *by_data
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise WorkbenchError(f"The file is damaged, or is no saved study: {error}.") from error


def as_rows(frame: "pd.DataFrame") -> list[list[str]]:
    """A table as text, with its header first."""

    def text(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows: list[Any] = [frame.columns, *cells]
    return [list(map(text, row)) for row in rows]


def _experiment(records: list[Dataset], *entry: Any) -> Experiment:
    if len(entry) == 6:  # One record and any test record, as format 1 has them.
        first, origin, share, step, test, source = entry
        listed = [(first, origin), *([] if test is None else [(test, source, TEST)])]
    else:
        listed, share, step = entry
    return Experiment(tuple(Recording(records[i], *rest) for i, *rest in listed), share, step)


def _arguments(record: Dataset) -> dict[str, Any]:
    kept = {key: getattr(record, key) for key in (*_KEPT, "time", "sample_time", "timed")}
    return kept | {"held": record.held_as_given, "start": record.start and record.start.isoformat()}


def _dataset(timed: bool, start: str | None = None, **arguments: Any) -> Dataset:
    record = Dataset(**arguments, start=datetime.fromisoformat(start) if start else None)
    record.timed = bool(timed)
    return record
