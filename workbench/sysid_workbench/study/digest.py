"""A model on one screen: what the plant does, how sure that is, and what to do now."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sysid_workbench import progress
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model.headline import advice
from sysid_workbench.study import markup
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.views import ranged, strongest_inputs

MAX_INPUTS = 6


@dataclass(frozen=True)
class Digest:
    """Each part as HTML. `needs_data` says whether another experiment should come first."""

    plant: str
    certainty: str
    findings: str
    next_step: str
    needs_data: bool

    @classmethod
    def of(cls, fit: Fit) -> "Digest":
        model, experiment, doubt = fit.model, fit.experiment, fit.doubt()
        vague = advice(model)
        found = [*model.findings.sentences(), *model.notes]
        found += [each for i in range(len(experiment.records)) for each in experiment.warnings(i)]
        cut_short = fit.search and fit.search.interrupted
        sure = ["The search was cancelled, and this is its best so far."] if cut_short else []
        if doubt:
            steps = [f"Do not rely on this model. {fit.advice}", *vague]
        elif model.findings.unexcited:
            steps = ["Do not rely on this model. Log again while you move the setpoint."]
        elif not (model.inputs and model.can_simulate):
            steps = ["Export it for predictions. Control needs inputs, and a free run."]
        else:
            steps = vague or ["Design a controller on it, or export it."]
        return cls(
            _plant(fit),
            markup.paragraphs([*sure, *fit.verdict()]),
            markup.paragraphs(dict.fromkeys(found) or ["Nothing that troubles a fit."]),
            markup.paragraphs(steps),
            bool(doubt or vague or model.findings.unexcited),
        )


def _plant(fit: Fit) -> str:
    model, channels = fit.model, fit.model.channels
    inputs = strongest_inputs(model, MAX_INPUTS)
    rows = [row for name in inputs for row in _paths(fit, name)]
    if not rows:  # It has no step response to sum up.
        return markup.paragraphs(
            line for line in model.headline if line not in [*model.findings.sentences()]
        )
    unit = channels.units.get("time", "") if model.sample_time else "samples"
    times = (f"{name}, {unit}".rstrip(", ") for name in ("time constant", "dead time"))
    about = (
        "Each path as one lag and a dead time, in the middle of the inputs' range, with 95 % "
        "intervals. Validate has the whole model, and other operating points."
    )
    if len(inputs) < len(model.inputs):
        about += f" These are the {len(inputs)} strongest of {len(model.inputs)} inputs."
    return markup.table([["path", "gain", *times], *rows]) + markup.tag("p", about, "sysid-help")


def _paths(fit: Fit, name: str) -> Iterator[list[str]]:
    model, units = fit.model, fit.model.channels.units
    try:
        with progress.stage(0.0, 0.0):
            table = model.process_summary(name, points=1).set_index("output")
    except Cancelled:
        raise
    except WorkbenchError:
        return
    for output in model.outputs:
        path = f"{name} → {output}"
        if output not in table.index:
            yield [path, _unsummarised(fit, output, name), "", ""]
            continue
        row: Any = table.loc[output]
        gain, tau, theta = (
            ranged(*(row[key + end] for end in ("", " low", " high")))
            for key in ("K", "tau", "theta")
        )
        if row["K low"] < 0 < row["K high"]:  # The timing of an effect that may not exist.
            tau = theta = "undetermined"
        if output in units and name in units:
            gain += f" {units[output]} per {units[name]}"
        if row.get("integrating"):
            gain = f"ramps: {gain} in a unit of time"
        if row.get("zeta", 1) < 1:
            tau += f", ringing with a damping of {row['zeta']:.2g}"
        yield [path, gain, tau, theta]


def _unsummarised(fit: Fit, output: str, name: str) -> str:
    with suppress(WorkbenchError):
        if fit.model.gains().loc[(output, name), "value"] == 0:
            return "no lasting effect was found"
    return "neither settles nor ramps"
