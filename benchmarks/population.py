"""Simulated plants under random logging conditions, with their truth.

Every axis is drawn at once, so that no method can be fitted to a list of cases. A seed fixes a
record. `simple` records have a stable linear plant with one input and one output. Each of the
others is nonlinear, or integrates, or is unstable, or has several channels.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.signal import cont2discrete, lfilter, tf2ss

Array = NDArray[np.float64]
Rng = np.random.Generator
SHAPES = ("lags", "lags", "lags", "ringing", "lead", "inverse", "gain")
CURVES = ("input curve", "dead zone", "backlash", "output curve", "varying gain", "varying lag")
OPEN = ("one step", "steps", "binary", "pulses", "pulses", "hits", "wander")
CLOSED = ("PI, frequent", "PI, rare", "PI, none", "on/off", "by hand")


def pick(rng: Rng, options):
    return options[rng.integers(len(options))]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


@dataclass(frozen=True)
class Path:
    """A sampled state-space model behind a dead time, which need not be whole samples."""

    a: Array
    b: Array
    c: Array
    d: float
    delay: float
    gain: float


def draw_path(rng: Rng, shape: str, tau: float, gain: float, misfit: str) -> Path:
    lags = [tau * r for r in [1, *rng.uniform(0.05, 0.7, pick(rng, (0, 0, 1, 1, 2, 3, 4)))]]
    above, below = np.ones(1), np.ones(1)
    if shape == "ringing":
        below, lags = np.array([(tau / 2) ** 2, rng.uniform(0.12, 0.7) * tau, 1]), lags[1:2]
    elif shape in ("lead", "inverse"):
        lags = [tau, tau * rng.uniform(0.1, 0.6), *lags[2:3]]
        above = np.array([tau * rng.uniform(0.3, 1.8) * (1 if shape == "lead" else -0.5), 1])
    elif shape == "gain":
        lags = [0.05]
    elif shape in ("integrating", "unstable"):
        below, lags = np.array([tau, -1.0 * (shape == "unstable")]), [tau / 12] * (len(lags) > 1)
    if misfit == "distributed lag" and shape == "lags":
        lags = [tau / (2 * i + 1) ** 2 for i in range(6)]
    for lag in lags:
        below = np.polymul(below, [lag, 1])
    if misfit == "slow mode" and shape in SHAPES:
        slow, share = tau * rng.uniform(4, 12), rng.uniform(0.04, 0.12)
        above, below = np.polymul(above, [slow * (1 - share), 1]), np.polymul(below, [slow, 1])
    a, b, c, d, _ = cont2discrete(tf2ss(above, below), 1.0)
    most = 0.15 if shape == "unstable" else pick(rng, (0, 0.3, 0.3, 1, 2.5))
    return Path(a, b[:, 0], c[0], float(d[0, 0]), most * tau * rng.random(), gain)


@dataclass(frozen=True)
class Plant:
    """`paths[output][input]`, or None. A `curve` of this `strength` bends the first path."""

    paths: list[list[Path | None]]
    tau: float
    shape: str
    curve: str
    strength: float

    def run(
        self,
        u: Array,
        load: Array | None = None,
        creep: float = 0.0,
        law: Callable[[int, float], float] | None = None,
    ) -> Array:
        """From rest at zero. A `law` sets the first input, in place, from the first output."""
        n, y = len(u), np.zeros((len(u), len(self.paths)))
        load, rows = np.zeros(n) if load is None else load, np.arange(n)
        for i, j in np.ndindex(len(self.paths), u.shape[1]):
            if (path := self.paths[i][j]) and (i or j) and j:
                y[:, i] += _respond(path, u[:, j])
        path, s = self.paths[0][0], self.strength
        x, pushed, play = np.zeros(len(path.a)), np.zeros(n), 0.0
        whole, part = int(path.delay), path.delay % 1
        for k in rows:
            level = float(path.c @ x)
            bent = level + 0.4 * s * level * np.tanh(level) + 0.2 * s * np.tanh(level) ** 2
            bent = np.tanh(s * level) / s if self.strength > 1 else bent - 0.2 * level
            y[k, 0] += path.gain * (bent if self.curve == "output curve" else level)
            u[k, 0] = v = law(k, y[k, 0]) if law else u[k, 0]
            if self.curve == "input curve":
                v = np.tanh(s * v) / s if s > 1 else np.expm1(s * v) / s
            elif self.curve == "dead zone":
                v = v - np.clip(v, -0.2 * s, 0.2 * s)
            elif self.curve == "backlash":
                v = play = np.clip(play, v - 0.12 * s, v + 0.12 * s)
            pushed[k] = v * (1 + creep * (k / n - 0.5)) + load[k]
            late = (1 - part) * pushed[k - whole] if k >= whole else 0.0
            late += part * pushed[k - whole - 1] if k > whole else 0.0
            late *= 1 + 0.3 * s * np.tanh(level) * (self.curve == "varying gain")
            pace = 1 / (1 + 0.4 * s * (1 + np.tanh(level))) if self.curve == "varying lag" else 1
            x = x + pace * (path.a @ x + path.b * late - x)
        for i, own in enumerate(self.paths[1:], 1):
            y[:, i] += _respond(own[0], u[:, 0] + load) if own[0] else 0.0
        return y

    def step(self, u0: Array, size: Array, n: int) -> Array:
        """The change after each input steps from rest at u0; shape (n, outputs, inputs)."""
        lead = 0 if self.shape in ("integrating", "unstable") else int(100 * self.tau)
        held = np.tile(u0, (lead + n, 1))
        rest, steps = self.run(held.copy()), []
        for j in range(len(u0)):
            moved = held.copy()
            moved[lead:, j] += size[j]
            steps.append((self.run(moved) - rest)[lead:])
        return np.stack(steps, axis=-1)


def _respond(path: Path, u: Array) -> Array:
    pulse, x = np.zeros(len(u)), path.b
    for k in range(1, len(u)):
        pulse[k], x = path.c @ x, path.a @ x
    rows = np.arange(len(u))
    late = np.interp(rows - path.delay, np.arange(-1, len(u)), np.append(0.0, u), left=0.0)
    return path.gain * np.convolve(pulse, late)[: len(u)]


def signal(rng: Rng, kind: str, n: int, tau: float, lead: int) -> Array:
    """Between about -1 and 1, after `lead` rows that are not logged."""

    def held(width: float, level: Callable[[int], Array]) -> Array:
        widths = np.ceil(width * rng.uniform(0.3, 1.7, n + lead)).astype(int)
        count = np.searchsorted(np.cumsum(widths), n + lead) + 1
        return np.repeat(level(count), widths[:count])[: n + lead]

    def levels(count: int) -> Array:
        return rng.uniform(-1, 1, count)

    if kind == "one step":
        return 1.0 * (np.arange(n + lead) >= lead + max(3, int(n * rng.uniform(0.03, 0.2))))
    if kind == "steps":
        return held(n / rng.integers(3, 7), levels)
    if kind == "binary":
        return held(min(tau * log_uniform(rng, 0.3, 2), n / 8), lambda m: (-1.0) ** np.arange(m))
    if kind == "hits":
        hits = np.zeros(n + lead)
        for at in lead + rng.integers(2, n - 2, rng.integers(4, 10)):
            hits[at : at + int(np.ceil(tau / 5))] = pick(rng, (-1, 1)) * rng.uniform(0.5, 1)
        return hits
    if kind == "wander":
        pole = np.exp(-1 / min(tau * rng.uniform(0.5, 2), n / 15))
        slow = lfilter([1], np.poly([pole, pole**3]), rng.normal(size=n + lead))
        return np.asarray(slow / (2 * slow.std()))
    return held(min(tau * log_uniform(rng, 0.5, 4), n / 8), levels)


def controller(rng: Rng, kind: str, plant: Plant, n: int, noise: Array) -> Callable:
    """A law that reads the first output through this `noise`."""
    path, tau, total = plant.paths[0][0], plant.tau, len(noise)
    moves = {"PI, rare": "steps", "PI, frequent": "pulses", "by hand": "steps"}.get(kind)
    target = signal(rng, moves, n, 3 * tau, total - n) if moves else np.zeros(total)
    late = path.delay + (0.25 if plant.shape in ("integrating", "unstable") else 0.8) * tau + 1
    gain, reset = rng.uniform(0.25, 0.6) * tau / late, 1.3 * tau
    gain *= 0.25 if plant.shape in ("ringing", "gain", "inverse") else 1.0
    if plant.shape in ("integrating", "unstable"):
        gain, reset = gain + 1.3 * (plant.shape == "unstable"), 10 * late
    state, every = {"sum": 0.0, "u": 1.0 * (kind == "on/off")}, int(tau + path.delay) + 1

    def law(k: int, y: float) -> float:
        error = 0.7 * target[k] - (y + noise[k]) / path.gain
        if kind == "on/off":
            state["u"] = np.sign(error) if abs(error) > 0.15 else state["u"]
        elif kind == "by hand":
            state["u"] += round(5 * error) / 10 if rng.random() < 1 / every else 0.0
        else:
            state["sum"] = np.clip(state["sum"] + gain * error / reset, -3, 3)
            state["u"] = gain * error + state["sum"]
        return float(np.clip(state["u"], -4, 4))

    return law


def disturbance(rng: Rng, kind: str, n: int, tau: float) -> Array:
    """Of unit deviation."""
    white = rng.normal(size=n)
    if kind == "ramp":
        values = np.arange(n, dtype=float) * pick(rng, (-1, 1))
    elif kind == "walk":
        values = np.cumsum(white)
    elif kind == "upsets":
        values = np.cumsum(white * np.isin(np.arange(n), rng.integers(n // 4, n, 3)))
        values = lfilter([1], [1, -np.exp(-2 / tau)], values)
    else:
        values = lfilter([1], [1, -np.exp(-1 / (tau * log_uniform(rng, 0.2, 5)))], white)
    return np.asarray((values - values[0]) / (values.std() + 1e-12) * (kind != "none"))


def sensed(rng: Rng, kind: str, y: Array) -> Array:
    y, spread = y.copy(), y.std()
    if kind == "quantised":
        return np.round(y / (step := spread * rng.uniform(0.03, 0.3))) * step
    if kind == "clipped":
        return np.minimum(y, np.quantile(y, rng.uniform(0.8, 0.95)))
    if kind == "spikes":
        at = rng.integers(len(y), size=len(y) // 100 + 1)
        y[at] += spread * rng.uniform(2, 10, len(at)) * rng.choice([-1, 1], len(at))
    if kind == "dropouts":
        for at in rng.integers(5, len(y), size=3):
            y[at : at + rng.integers(1, len(y) // 40 + 2)] = pick(rng, (np.nan, -5 * spread))
    if kind == "deadband":
        band = spread * rng.uniform(0.03, 0.2)
        for k in range(1, len(y)):
            y[k] = y[k] if abs(y[k] - y[k - 1]) > band else y[k - 1]
    return y


@dataclass(frozen=True)
class Case:
    """A record to learn from, a fresh one under the same conditions, and the truth."""

    plant: Plant
    u: Array
    y: Array
    fresh_u: Array
    fresh_y: Array
    axes: dict[str, object] = field(default_factory=dict)

    @property
    def horizon(self) -> int:
        """The samples over which a step response is judged."""
        first = self.plant.paths[0][0]
        return (
            int(first.delay + self.plant.tau * (1.5 if self.plant.shape == "unstable" else 6)) + 2
        )


def draw_plant(rng: Rng, simple: bool, misfit: str) -> Plant:
    tau, shape, curve, n_u, n_y = log_uniform(rng, 2, 100), pick(rng, SHAPES), "none", 1, 1
    twist = "none" if simple else pick(rng, 4 * ("curve",) + 2 * ("channels", "pole"))
    if twist == "pole":
        shape = pick(rng, ("integrating", "integrating", "unstable"))
    if twist == "curve" or (twist == "channels" and rng.random() < 0.25):
        curve = pick(rng, CURVES)
    if twist == "channels":
        n_u, n_y = pick(rng, (2, 2, 3, 4, 8)), pick(rng, (1, 1, 2, 2, 4))
    paths: list[list[Path | None]] = [[None] * n_u for _ in range(n_y)]
    for i, j in np.ndindex(n_y, n_u):
        gain = pick(rng, (-1, 1)) * log_uniform(rng, 0.4, 2.5)
        if not (i or j):
            paths[i][j] = draw_path(rng, shape, tau, gain, misfit)
        elif j == i % n_u or rng.random() < 0.55:
            own = tau * log_uniform(rng, 0.3, 1.3)
            paths[i][j] = draw_path(rng, pick(rng, SHAPES[:5]), max(own, 1), gain, "none")
    return Plant(paths, tau, shape, curve, rng.uniform(0.5, 1.8))


def draw(seed: int, simple: bool) -> Case:
    rng = np.random.default_rng([seed, simple])
    misfit = pick(rng, 6 * ("none",) + ("distributed lag", "slow mode", "creep"))
    plant = draw_plant(rng, simple, misfit)
    tau, n_y, n_u = plant.tau, len(plant.paths), len(plant.paths[0])
    n = int(tau * log_uniform(rng, 3, 150) * n_u**0.5 + 2 * plant.paths[0][0].delay)
    n, rests = int(np.clip(n, 60 * n_u, 4000)), rng.random() < 0.5
    drive = pick(rng, 2 * OPEN + CLOSED)
    if plant.shape == "unstable" or (plant.shape == "integrating" and rng.random() < 0.5):
        drive = pick(rng, CLOSED[:2])
    elif not simple and drive in ("one step", "hits", "PI, none"):
        drive = "pulses"  # Nothing could show a curve, or tell several inputs apart.
    upset = pick(rng, ("none", "none", "coloured", "ramp", "walk", "load", "upsets"))
    upset = "load" if drive == "PI, none" else upset
    share, noise = rng.uniform(0.05, 0.4), log_uniform(rng, 5e-4, 0.15)
    sensor = pick(rng, 5 * ("plain",) + ("quantised", "clipped", "spikes", "dropouts", "deadband"))
    flaw = pick(rng, 4 * ("none",) + ("noisy", "collinear" if n_u > 1 else "none"))
    lead = 0 if rests or drive == "one step" else int(8 * tau)
    creep = rng.uniform(-0.15, 0.15) * (misfit == "creep")

    def record(kind: str, lead: int) -> tuple[Array, Array]:
        kinds = [
            kind if kind in OPEN else "pulses",
            *(pick(rng, OPEN[2:5]) for _ in range(n_u - 1)),
        ]
        u = np.column_stack([signal(rng, each, n, tau, lead) for each in kinds])
        u[: 0 if lead else min(int(tau) + 3, n // 10)] *= kind == "one step"
        if flaw == "collinear":
            u[:, 1] = u[:, 0] + 0.15 * u[:, 1]
        steady = replace(plant, shape="lags") if plant.shape in SHAPES else None
        size = steady.run(u.copy()).std(axis=0) if steady else abs(plant.paths[0][0].gain) * 0.4
        size = np.broadcast_to(size, n_y)
        extra = np.column_stack([disturbance(rng, upset, n + lead, tau) for _ in range(n_y)])
        load = share * extra[:, 0] * u[:, 0].std() * (upset == "load")
        load *= 0.3 if plant.shape == "integrating" else 1.0
        extra = size * (share * extra * (upset != "load") + noise * rng.normal(size=extra.shape))
        law = controller(rng, kind, plant, n, extra[:, 0]) if kind in CLOSED else None
        y = (plant.run(u, load, creep, law) + extra)[lead:]
        u = u[lead:] + (flaw == "noisy") * 0.02 * u.std(axis=0) * rng.normal(size=(n, n_u))
        return u, y

    (u, y), fresh = record(drive, lead), record(drive, lead)
    y = np.column_stack([sensed(rng, sensor, column) for column in y.T])
    axes = {"shape": plant.shape, "curve": plant.curve, "misfit": misfit, "input": drive}
    axes |= {"disturbance": upset, "sensor": sensor, "flaw": flaw, "rows": n, "tau": round(tau, 1)}
    axes |= {"channels": f"{n_u}x{n_y}", "noise": round(noise, 4), "rests": not lead}
    return Case(plant, u, y, *fresh, axes)
