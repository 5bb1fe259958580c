"""A tuned PID as one file of C99. Its guard and its law are translated from those in Python."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

from sysid_workbench.control import guard
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.pid.law import Schedule, Terms, pid
from sysid_workbench.control.supervision import guard_of, new_state, paired
from sysid_workbench.export.c_text import c_comment, c_name
from sysid_workbench.export.c_translation import Translator

FAULTS = "OK", "MISSING", "WILD", "FROZEN", "CYCLING", "AT_LIMIT", "CLIPPED"


def c_source(loop: Loop, schedules: Sequence[Schedule], name: str) -> str:
    channels, name = loop.channels, c_name(name)
    pairs, c = [(each.input, each.output) for each in schedules], Translator(name)
    lines = [
        f"u[{n}]: {channels.label(channels.u.names[j])}; "
        f"y[{n}] and setpoint[{n}]: {channels.label(channels.y.names[i])}"
        for n, (j, i) in enumerate(pairs)
    ]
    if loop.view.sample_time:
        lines.append(f"Sample time: {loop.step:g} {channels.units.get('time', '')}")
    lines += loop.limits.sentences(channels, [j for j, _ in pairs], outputs=False)
    own, tables = paired(guard_of(loop, pairs), pairs), [each.columns for each in schedules]
    return Template(files(__package__).joinpath("pid.c.in").read_text(encoding="utf-8")).substitute(
        name=name,
        NAME=name.upper(),
        channels="\n".join(f" * {c_comment(line)}".rstrip() for line in lines),
        n_loops=len(schedules),
        faults=", ".join(f"{name.upper()}_{each} = {getattr(guard, each)}" for each in FAULTS),
        state_types=f"{c.structures([new_state(own)])}\n{c.structures([Terms()])}",
        constant_types=f"{c.structures([own])}\n{c.structures(tables)}",
        guard=c.value(own),
        tables=c.value(tables),
        new_guard=c.value(new_state(own)),
        new_terms=c.value(Terms()),
        functions=c.functions(guard.take_over, guard.screen, pid, guard.actuate),
    )
