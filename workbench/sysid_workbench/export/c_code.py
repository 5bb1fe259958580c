"""A model's dynamics as one file of C99, written from the symbolic form of its blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy
from sympy.printing.c import C99CodePrinter

from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.engine.tracing import one_sample
from sysid_workbench.errors import WorkbenchError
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
from sysid_workbench.export.symbolic import Definitions
from sysid_workbench.export.view import ChannelsView, DynamicsView, MemberView

PATIENCE = 100_000
"""Without the searches, a model is given so many samples to come to rest."""
_TOLERANCES: dict[str, dict[str, Any]] = {
    "double": {"still": "1e-13", "nudge": "1e-6", "flat": "1e-9", "shift": "1e-5"},
    "single": {"still": "2e-6", "nudge": "3e-3", "flat": "1e-6", "shift": "1e-2"},
}
_MEMBER = """\
static void {name}_sample{i}(double x[], const double u[], const double measured[], double y[])
{{
{sample}
    (void)x, (void)u, (void)measured;
}}
static const {name}_entry {name}_entries{i}[] = {{
{entries}
}};
static const int {name}_estimated{i}[] = {{{estimated}}};
static const double {name}_prior{i}[] = {{
{prior}
}};
"""


def c_source(
    view: DynamicsView,
    name: str,
    description: str,
    state: Array | None = None,
    static: bool = False,
    precision: str = "double",
    searches: bool = True,
) -> str:
    """The file's text. Its public names start with `name`; with a `state`, it can resume there.

    If its functions are `static`, only the file that holds this text can call them. Without
    `searches`, it reaches a rest by running, and starts after rows only if nothing is to be fitted.
    """
    channels, systems = view.channels, [member.system for member in view.members]
    name = c_name(name)
    lines = channel_lines(channels)
    if longest := min(filter(None, (system.longest_interval for system in systems)), default=0):
        lines.append(f"dt is the time since the last sample: above 0, and at most {longest:.9g}.")
    if not view.can_simulate:
        lines.append("This model needs the measured outputs at every step.")
    prior = view.members[0].prior
    n_moves = prior.PAST_MOVES * len(view.inputs)
    n_unknowns = max(1, *(len(m.estimated) + n_moves * bool(m.system.hidden) for m in view.members))
    size, text = (
        real_bytes(precision),
        [_equations(name, *each, searches) for each in enumerate(view.members)],
    )
    widest = max(n_unknowns * searches, 1, *(len(system.delays) for system in systems))
    order = max(n_unknowns, *(len(s.delays) - len(s.entries("u", "dt")) for s in systems))
    n_states, per_row = max(len(view.states), 1), len(view.inputs) + 1 + 3 * len(view.outputs)
    sample = per_row + max(each.count("const double v") for each in text)
    step = n_states + len(view.outputs) * len(systems) + sample
    start = 2 * widest + per_row + sample
    start += searches * (4 * order**2 + (2 * n_unknowns + 10) * (widest + per_row))
    memory = (
        f"Memory: the state takes {size * n_states} bytes. With optimisation, a step takes at most "
        f"{size * step + FRAMES} bytes of stack, and a start "
        f"{size * start + FRAMES * (1 + 3 * searches)}. There is no heap."
    )
    fields = _TOLERANCES[precision] | {
        "memory": c_block(memory),
        "patience": PATIENCE,
        "name": name,
        "NAME": name.upper(),
        "linkage": "static " if static else "",
        "description": c_comment(description),
        "channels": c_block(*lines),
        "n_inputs": len(view.inputs),
        "input_room": max(len(view.inputs), 1),
        "n_outputs": len(view.outputs),
        "n_states": n_states,  # C has no empty arrays.
        "n_members": len(systems),
        "widest": widest,
        "order": order,
        "n_estimated": n_unknowns,
        "fitted_rows": prior.FITTED_ROWS,
        "past_moves": prior.PAST_MOVES,
        "past_move": prior.PAST_MOVE,
        "dt_parameter": ", double dt" if view.timed else "",
        "dt_array": ", const double dt[]" if view.timed else "",
        "dt": "&dt" if view.timed else "0",
        "dts": "dt" if view.timed else "0",
        "longest": repr(float(longest) * (1 + 1e-9)),
        "resumed": "" if state is None else c_numbers(state if len(state) else [0.0]),
        "equations": "\n".join(text),
        "members": c_body(_members(view, name)),
    }
    sections = {"resume": state is not None, "limited": bool(longest)}
    filled = not (searches or any(member.estimated for member in view.members))
    sections |= {
        "searches": searches,
        "plain": not searches,
        "filled": filled,
        "start": searches or filled,
    }
    return in_precision(from_template(__package__, "model.c.in", sections, fields), precision)


def channel_lines(channels: ChannelsView) -> list[str]:
    """What a file's head says of its arrays and its clock."""
    lines = [
        f"{letter}[{j}]: {channels.label(channel)}"
        for letter, scale in (("u", channels.u), ("y", channels.y))
        for j, channel in enumerate(scale.names)
    ]
    if channels.sample_time is not None:
        lines.append(f"Sample time: {channels.sample_time:g} {channels.units.get('time', '')}")
    return lines


def _equations(name: str, i: int, member: MemberView, searches: bool) -> str:
    prior = [*member.prior.guide.ravel(), *member.prior.spread.ravel()] * searches + [0.0]
    return _MEMBER.format(
        name=name,
        i=i,
        sample=c_body(_statements(member.system)),
        entries=c_body(_entries(member.system)),
        estimated=", ".join(map(str, [*member.estimated, -1])),
        prior=c_body([c_numbers(prior)]),
    )


def _statements(system: System) -> Iterator[str]:
    """One sample: the blocks in order, the outputs, and the next state from its last entry on."""
    x, u, fed = (
        [sympy.Symbol(form.format(i)) for i in range(count)]
        for form, count in (
            ("x[{}]", len(system.delays)),
            ("u[{}]", system.n_inputs + 1),
            ("(measured && !isnan(measured[{0}]) ? measured[{0}] : y[{0}])", len(system.outputs)),
        )
    )
    definitions = Definitions()
    following, outputs = one_sample(system, x, u, lambda j, _: fed[j], {}, definitions.define)
    for symbol, expression in definitions.needed(following + outputs):
        for stray in expression.free_symbols - {*x, *u, *definitions}:
            raise WorkbenchError(f'The model cannot be written as C: "{stray}" has no value.')
        yield f"const double {symbol} = {_code(expression)};"
    yield from (f"y[{j}] = {output};" for j, output in enumerate(outputs))
    yield from (f"{x[i]} = {_code(following[i])};" for i in reversed(range(len(x))))


def _entries(system: System) -> Iterator[str]:
    for delay, origin in zip(system.delays, system.origins, strict=True):
        if isinstance(origin, Lagged):
            yield f"{{'{origin.source}', {origin.channel}, {origin.lag}, 0.0}},"
        else:
            yield f"{{'{system.kind_of(delay)[0]}', 0, 0, {origin!r}}},"
    yield "{0, 0, 0, 0.0}"


def _members(view: DynamicsView, name: str) -> Iterator[str]:
    first = 0
    for i, member in enumerate(view.members):
        system, channels = member.system, member.channels
        u, y = channels.u, channels.y
        scales = (
            u.offset,
            u.std,
            y.offset,
            y.std,
            channels.typical_output,
            np.fmin(channels.farthest_rest, 1e300),
        )
        yield (
            f"{{{name}_sample{i}, {name}_entries{i}, {name}_estimated{i}, {name}_prior{i}, "
            f"{first}, {len(system.delays)}, {len(member.estimated)}, {system.lag}, "
            f"{system.output_lag}, {int(member.feeds_start)}, "
            f"{c_numbers([member.variance, channels.limit])}, "
            + ", ".join(f"{{{c_numbers(values) or 0}}}" for values in scales)
            + "},"
        )
        first += len(system.delays)


def _code(expression: Any) -> str:
    try:
        return str(_Printer({"math_macros": {}, "strict": True}).doprint(expression))
    except (NotImplementedError, ValueError) as error:
        raise WorkbenchError(
            "The model cannot be written as C: its equations use something that math.h lacks. "
            f"{str(error).splitlines()[0]}"
        ) from error


class _Printer(C99CodePrinter):  # type: ignore[misc]
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    # As a double, an integer neither overflows nor divides with truncation.
    _print_Integer = _print_Zero = _print_NumberSymbol = _print_Float
    _print_Pi = _print_Exp1 = _print_Float

    def _print_BooleanTrue(self, truth: Any) -> str:
        return str(int(bool(truth)))

    _print_BooleanFalse = _print_BooleanTrue
