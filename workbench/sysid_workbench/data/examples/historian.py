"""A simulated unit, as its historian exports it: a row for each tag, time and new value."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.errors import WorkbenchError

if TYPE_CHECKING:
    import pandas as pd

STEP, DAY = 10, 8640
"""Seconds in a scan, and scans in a day."""


def history(loops: int = 4, days: float = 7, seed: int = 0) -> "pd.DataFrame":
    """Returns the compressed history of so many simulated `loops` and `days`, from a `seed`.

    The columns are time, tag and value. A loop such as C101 has the tags OP, PV, SP and MODE, and
    DOWN, a measurement downstream. FEED is a load on all of them. Setpoints move about once a day,
    operators bump an output now and then, and the unit shuts down once. The valve of every fourth
    loop sticks. ``attrs["truth"]`` has each loop's K, tau, theta, Kc, Ti and band, in seconds.
    """
    import pandas as pd

    if not (1 <= loops <= 200 and 1 <= days <= 60):
        raise WorkbenchError(f"Give 1 to 200 loops and 1 to 60 days, not {loops!r} and {days!r}.")
    rng, n = np.random.default_rng(seed), int(days * DAY)
    feed, down = _wandering(rng, n, 1500), rng.integers(n // 5, 4 * n // 5)
    running = (np.arange(n) < down) | (np.arange(n) > down + min(DAY // 3, n // 12))
    tags, truth = {"FEED": (100 + 5 * feed, 0.2)}, {}
    for k in range(loops):
        own, truth[f"C{101 + k}"] = _loop(rng, feed, running, sticks=k % 4 == 3)
        tags |= {f"C{101 + k}.{name}": each for name, each in own.items()}
    parts, start = [], pd.Timestamp("2026-03-02")
    for name, (values, deadband) in tags.items():
        _recorded(values, deadband, kept := np.zeros(n, dtype=bool))
        cells: Any = values[kept].round(3)
        cells = np.where(cells > 0, "AUTO", "MAN") if name.endswith("MODE") else cells
        time = start + pd.to_timedelta(STEP * np.flatnonzero(kept), "s")
        parts.append(pd.DataFrame({"time": time, "tag": name, "value": cells.astype(object)}))
    frame = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    frame.attrs = {"truth": truth, "simulated": True}
    return frame


def _loop(
    rng: np.random.Generator, feed: Array, running: Mask, sticks: bool
) -> tuple[dict[str, tuple[Array, float]], dict[str, float]]:
    """Each tag's values and deadband, and the truth."""
    from scipy.signal import lfilter

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    n, gain, tau = len(feed), between(0.4, 2.5) * rng.choice([1, 1, -1]), between(5, 120)
    delay, noise = max(round(tau * between(0.1, 0.6)), 2), abs(gain) * between(0.02, 0.12)
    closed = delay * between(1.5, 12)
    kc, ti = tau / (gain * closed), min(tau, 4 * closed) * between(0.6, 1.6)
    level, band = 60 * abs(gain), rng.uniform(1.5, 5) * sticks
    moves = np.sort(rng.integers(0, n, max(round(n / DAY), 2)))
    heights = rng.uniform(1, 3, len(moves) + 1) * (-1.0) ** np.arange(len(moves) + 1)
    setpoint = (level + abs(gain) * heights[np.searchsorted(moves, np.arange(n))]).round(2)
    by_hand = np.full(n, np.nan)
    for first in rng.integers(0, n - 14 * int(tau), rng.integers(0, 3)):
        bump = np.repeat([0, rng.choice([-1, 1]) * rng.uniform(3, 6), 0], [2, 6, 6])
        by_hand[first : first + 14 * int(tau)] = np.repeat(bump, int(tau))
    load = between(0.3, 1.5) * _wandering(rng, n, 30 * tau) + rng.uniform(-1, 1) * feed
    u, y = np.zeros(n), noise * rng.standard_normal(n)
    jump = band * rng.uniform(0, 1)
    numbers = np.array([gain, np.exp(-1 / tau), delay, level, kc, ti, band, jump])
    _run(numbers, setpoint, by_hand, running, load, np.zeros(n), u, y)
    downstream = lfilter([0, 0.1], [1, -0.9], y - y[0]) + y[0] + noise * rng.standard_normal(n)
    tags = {
        "OP": (u, between(0.02, 0.15)),
        "PV": (y, noise * rng.uniform(1, 3)),
        "SP": (setpoint, 0.0),
        "MODE": (1.0 * (np.isnan(by_hand) & running), 0.0),
        "DOWN": (downstream, 3 * noise),
    }
    truth = {"K": gain, "tau": tau * STEP, "theta": delay * STEP, "Kc": abs(kc), "Ti": ti * STEP}
    return tags, {name: float(value) for name, value in (truth | {"band": band}).items()}


def _wandering(rng: np.random.Generator, n: int, memory: float) -> Array:
    """Slow noise of unit deviation."""
    from scipy.signal import lfilter

    keep = np.exp(-1 / memory)
    return np.asarray(lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(n)))


@compiled
def _run(
    numbers: Array,
    setpoint: Array,
    by_hand: Array,
    running: Mask,
    load: Array,
    valve: Array,
    u: Array,
    y: Array,
) -> None:
    """A PI on a lag with a dead time. y comes with the sensor's noise in it."""
    gain, keep, delay, level = numbers[0], numbers[1], int(numbers[2]), numbers[3]
    kc, ti, band, jump = numbers[4], numbers[5], numbers[6], numbers[7]
    x, error = setpoint[0], 0.0
    out = held = position = rest = 50 + (x - level) / gain
    for k in range(len(y)):
        y[k] += x
        before, error = error, setpoint[k] - y[k]
        if not running[k]:
            out = 0.0
        elif by_hand[k] == by_hand[k]:
            out = held + by_hand[k]
        else:
            out = held = held if not running[max(k - 1, 0)] else out
            out = held = min(max(out + kc * (error - before + error / ti), 0.0), 100.0)
        if abs(out - position) > (band + jump) / 2:
            position = out - np.sign(out - position) * (band - jump) / 2
        u[k], valve[k] = out, position
        late = valve[k - delay] if k >= delay else rest
        target = level + gain * (late - 50 + load[k]) if running[max(k - delay, 0)] else 0.0
        x = keep * x + (1 - keep) * target


@compiled
def _recorded(values: Array, deadband: float, kept: Mask) -> None:
    last = np.inf
    for k in range(len(values)):
        if abs(values[k] - last) > deadband:
            kept[k], last = True, values[k]
