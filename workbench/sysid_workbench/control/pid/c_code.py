"""A tuned PID as one file of C99. Its guard and its law are translated from those in Python."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sysid_workbench.control import guard
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.pid.law import (
    Compensator,
    Feedforward,
    Schedule,
    Terms,
    feedforward,
    pid,
)
from sysid_workbench.control.supervision import guard_of, new_state, paired
from sysid_workbench.export.c_text import (
    FRAMES,
    c_block,
    c_name,
    from_template,
    in_precision,
    real_bytes,
)
from sysid_workbench.export.c_translation import Translator, layout

FAULTS = "OK", "MISSING", "WILD", "FROZEN", "CYCLING", "AT_LIMIT", "CLIPPED"


def c_source(
    loop: Loop,
    schedules: Sequence[Schedule],
    paths: Sequence[Feedforward],
    name: str,
    precision: str,
) -> str:
    channels, name = loop.channels, c_name(name)
    pairs, c = [(each.input, each.output) for each in schedules], Translator(name)
    lines = [
        f"u[{n}]: {channels.label(channels.u.names[j])}; "
        f"y[{n}] and setpoint[{n}]: {channels.label(channels.y.names[i])}"
        for n, (j, i) in enumerate(pairs)
    ]
    measured = loop.measured.tolist() if paths else []
    lines += [f"d[{n}]: {channels.label(channels.u.names[j])}" for n, j in enumerate(measured)]
    if loop.view.sample_time:
        lines.append(f"Sample time: {loop.step:g} {channels.units.get('time', '')}")
    lines += loop.limits.sentences(channels, [j for j, _ in pairs], outputs=False)
    sensors = [len(channels.y.names) + n for n in range(len(measured))]
    own, tables = paired(guard_of(loop, pairs), pairs, sensors), [s.columns for s in schedules]
    paths = [replace(path, source=len(pairs) + measured.index(path.source)) for path in paths]
    kept = [Compensator([0.0] * (1 + max(path.delay for path in paths))) for _ in paths]
    state = [new_state(own), [Terms() for _ in pairs], kept, [0.0] * len(measured)]
    size, n_sensors = real_bytes(precision), len(own.sensors)
    memory = (
        f"Memory: the state takes {layout(state, size).itemsize} bytes. With optimisation, a step "
        f"takes at most {3 * size * n_sensors + FRAMES} bytes of stack. There is no heap."
    )
    changing: list[Any] = [state[:1], [Terms()], kept]
    constant: list[Any] = [[own], tables, paths]
    fields = {
        "name": name,
        "NAME": name.upper(),
        "channels": c_block(*lines),
        "memory": c_block(memory),
        "n_loops": len(schedules),
        "n_paths": len(paths),
        "n_disturbances": len(measured),
        "n_sensors": n_sensors,
        "faults": ", ".join(f"{name.upper()}_{each} = {getattr(guard, each)}" for each in FAULTS),
        "state_types": "\n".join(map(c.structures, filter(None, changing))),
        "constant_types": "\n".join(map(c.structures, filter(None, constant))),
        "guard": c.value(own),
        "tables": c.value(tables),
        "paths": c.value(paths),
        "new_guard": c.value(new_state(own)),
        "new_terms": c.value(Terms()),
        "functions": c.functions(
            guard.take_over, guard.screen, pid, guard.actuate, *[feedforward] * bool(paths)
        ),
    }
    source = from_template(__package__, "pid.c.in", {"feedforward": bool(paths)}, fields)
    return in_precision(source, precision)
