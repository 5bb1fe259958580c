"""An observer as one file of C99. Its filter is translated from the kernels that Python runs."""

from collections.abc import Sequence

import numpy as np

from sysid_workbench.export.c_code import channel_lines
from sysid_workbench.export.c_kernels import KernelTranslator
from sysid_workbench.export.c_slopes import sample_with_slopes
from sysid_workbench.export.c_text import (
    FRAMES,
    c_block,
    c_body,
    c_comment,
    c_name,
    c_numbers,
    from_template,
    in_precision,
    real_bytes,
)
from sysid_workbench.model import kalman_kernels as kernels
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.kalman import Filter

_WORKING_SPACE = ("transition", "half", "vectors")
_SAMPLE = """\
static void {0}_sample(double x[], const double u[], const double fed[],
    double y[], double c[], double s[])
{{
{1}
    (void)x, (void)u, (void)fed, (void)c, (void)s;
}}
"""


def c_source(
    view: Dynamics, running: Sequence[Filter], started: bool, name: str, precision: str
) -> str:
    """The file's text. Unless the `running` filters have `started`, it starts at its first step."""
    name, size, n_y = c_name(name), real_bytes(precision), len(view.outputs)
    filters = [_for_export(each, started) for each in running]
    reported = [_reported(each, alone=not filters[1:]) for each in filters]
    stored = [np.concatenate([part.ravel() for part in each.belief]) for each in filters]
    firsts = np.cumsum([0, *map(len, stored)]).tolist()
    equations, members = zip(
        *(
            _member(f"{name}_m{i}", each, reported[i], firsts[i], started)
            for i, each in enumerate(filters)
        ),
        strict=True,
    )
    names = [*map(view.channels.label, view.outputs), *reported[0]]
    lines = channel_lines(view.channels) + [f"estimates[{j}]: {n}" for j, n in enumerate(names)]
    longest = min(each.member.system.longest_interval or np.inf for each in filters)
    if view.timed:
        lines.append(f"dt is the time since the last sample: above 0, and at most {longest:.9g}.")
    n = max(1, *(len(each.setup.uncertain) for each in filters))
    n_states = max(1, *(len(each.member.system.delays) for each in filters))
    state = size * (firsts[-1] + 1)
    arrays = 3 * n * n + (3 + n_y) * n + n_states + len(names) * len(filters)
    arrays += 3 * (len(view.inputs) + n_y + 2) + max(e.count("const double v") for e in equations)
    memory = (
        f"Memory: the state takes {state} bytes. With optimisation, a step takes at most "
        f"{state + size * arrays + 4 * FRAMES} bytes of stack. There is no heap."
    )
    translator = KernelTranslator(name, kernels.Setup, kernels.Belief)
    fields = {
        "name": name,
        "NAME": name.upper(),
        "description": "a committee" if filters[1:] else c_comment(filters[0].model.description),
        "channels": c_block(*lines),
        "memory": c_block(memory),
        "begins": "Go on from where the observer was when it was exported."
        if started
        else "Start afresh. The first step then guesses the state from its own sample.",
        "n_inputs": len(view.inputs),
        "n_outputs": n_y,
        "n_estimates": len(names),
        "n_stored": firsts[-1],
        "n_members": len(filters),
        "n_states": n_states,
        "n_uncertain": n,
        "dt_parameter": ", double dt" * view.timed,
        "dt": "dt" if view.timed else "0.0",
        "in_time": f"dt > 0.0 && dt <= {c_numbers([longest * (1 + 1e-6)])}" if view.timed else 1,
        "types": translator.types(),
        "equations": "\n".join(equations),
        "in_order": c_numbers(range(n)),
        "members": c_body(members),
        "kernels": translator.kernels(kernels.load, kernels.correct, kernels.advance),
        "exported": c_body([c_numbers(np.concatenate(stored)).replace("nan", "NAN")]),
        "started": int(started),
    }
    source = from_template(__package__, "observer.c.in", {"guesses": not started}, fields)
    return in_precision(source, precision)


def _for_export(running: Filter, started: bool) -> Filter:
    """The same filter, which does not follow the doubt about the parameters."""
    own, channels = Filter(running.model, running.tuning, running.step), running.model.channels
    if started:
        own.restore(list(running.belief._replace(bias=own.belief.bias)))
    else:  # For its covariance, which is the same after any first sample.
        own.begin(channels.u.across(0.5), channels.y.across(0.5))
    return own


def _reported(own: Filter, alone: bool) -> dict[str, tuple[int, float, float]]:
    """The entry, offset and scale of each disturbance and, of a model `alone`, physical state."""
    member, model, found = own.member, own.model, {}
    for i in own.entries:
        if alone and (name := member.names[i].removesuffix("[k-1]")) in member.physical:
            found[name] = i, member.offset[i], member.std[i]
    disturbed = [model.inputs[j] for j in own.tuning.inputs]
    disturbed += [model.outputs[j] for j in own.tuning.outputs]
    for i, (name, scale) in enumerate(zip(disturbed, own.scale, strict=True), len(member.names)):
        found[f"{name} disturbance"] = i, 0.0, scale
    return {name: each for name, each in found.items() if name not in model.outputs}


def _member(
    stem: str, own: Filter, reported: dict[str, tuple[int, float, float]], first: int, started: bool
) -> tuple[str, str]:
    """Its function and its constants, and its initialiser."""
    system, setup, fields = own.member.system, own.setup, []
    moves = setup.to_state[: len(system.delays)], setup.to_u, setup.to_y
    text = _SAMPLE.format(stem, c_body(sample_with_slopes(system, own.entries, *moves)))
    tables = {"guess": [] if started else own.guess, "reported": list(reported.values())}
    for key, value in setup._asdict().items():
        if isinstance(value, float):
            fields.append(c_numbers([value]))
            continue
        address = "0" if key in _WORKING_SPACE else f"(double *){stem}_{key}"
        fields.append(f"{{{address}, {len(value)}, {(*value.shape, 1)[1]}}}")
        tables |= {} if key in _WORKING_SPACE else {key: value}
    for key, values in tables.items():
        numbers = c_body([c_numbers(np.ravel(values)) or "0"])
        text += f"static const double {stem}_{key}[] = {{\n{numbers}\n}};\n"
    return text, (
        f"{{{stem}_sample, {{{', '.join(fields)}}}, {stem}_guess, {stem}_reported, {first}, "
        f"{len(system.delays)}, {c_numbers([own.model.channels.limit])}}},"
    )
