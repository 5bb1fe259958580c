"""False alarms, delays and named causes of `model.monitor`, on simulated plants of known truth.

python benchmarks/monitor.py [--seeds FIRST STOP] [--kinds NAME ...] [--list]

Each plant has its own time constant, noise and units. A model is fitted to one record, the limits
are learned on a second, and everything is judged on further ones.
"""

import argparse
import time
import warnings
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import sysid_workbench as wb

KINDS = {
    "fast": wb.ProcessModel(poles=1),
    "slow": wb.ProcessModel(poles=1),
    "dead time": wb.ProcessModel(poles=1),
    "order too low": wb.ProcessModel(poles=1),
    "oscillating": wb.ProcessModel(poles=2, oscillating=True),
    "integrator": wb.ProcessModel(poles=0, integrator=True),
    "closed loop": wb.ProcessModel(poles=1),
    "two by two": wb.ProcessModel(poles=1),
    "gaps, wild": wb.ProcessModel(poles=1),
    "curved, linear model": wb.ProcessModel(poles=1),
    "curved, multimodel": wb.MultiModel(n_models=3, na=1, nb=1, nk=1, structure="noe"),
}
FAULTS = {"gain": "gain", "offset": "offset", "load": "offset", "lag": "dynamics", "noise": "noise"}
HEALTHY = 20_000


@numba.njit
def respond(drive, gain, tau, load, added, second, damping, delay, bend, leak, kp, ki):
    """The inputs and the first output. Under control, the `drive` is the setpoint."""
    u, y = drive.copy(), np.zeros(len(drive))
    x = v = summed = 0.0
    for k in range(len(y)):
        y[k] = x + added[k]
        if kp:
            summed += drive[k] - y[k]
            u[k] = kp * (drive[k] - y[k]) + ki * summed
        late = u[k - delay] if k >= delay else 0.0
        push = gain[k] * (late + bend * late**2) + load[k]
        if damping:
            for _ in range(10):
                v += (push - x - 2 * damping * v) / (10 * damping * tau[k])
                x += v / (10 * damping * tau[k])
            continue
        v += (1 - np.exp(-1 / second)) * (push - v)
        x += (1 - np.exp(-1 / tau[k])) * (v - leak * x)
    return u, y


@dataclass
class Plant:
    kind: str
    seed: int

    def __post_init__(self):
        rng, kind = np.random.default_rng([self.seed, list(KINDS).index(self.kind)]), self.kind
        low, high = {"fast": (2, 4), "slow": (40, 80), "oscillating": (8, 20)}.get(kind, (5, 20))
        self.tau, self.hold = rng.uniform(low, high), rng.uniform(1, 4)
        share = {"dead time": rng.uniform(1, 3), "curved, multimodel": 0}.get(kind, 0.2)
        self.delay = int(share * self.tau)
        self.sigma, pole = np.exp(rng.uniform(np.log(0.02), np.log(0.1))), rng.uniform(0.5, 0.95)
        self.colour = [([1], [1, -pole]), ([1, 0.5], [1, -pole]), ([1, -0.4], [1, -pole])][
            rng.integers(3)
        ]
        self.mean, self.scale = rng.choice([0, 5]), 10 ** rng.uniform(-2, 2)

    def record(self, n, rng, fault=None, start=0, stop=None):
        """A gain changes about an input of zero, so a mean of 5 brings an offset with it.

        Afterwards, `oracle` is the fault's score within 20 time constants, in deviations, for one
        who knew the plant, the noise and the whole fault beforehand.
        """
        kind, on = self.kind, np.zeros(n)
        on[start:stop] = rng.choice([-1, 1]) if fault in ("gain", "offset", "load") else 1
        acts = {name: on * (name == fault) for name in FAULTS}
        gain = 1 + 0.2 * acts["gain"]
        load = 0.2 * acts["gain"] * self.mean + 5 * self.sigma * acts["load"]
        noise = self._noise(n, rng)
        added = noise * (1 + 2 * acts["noise"]) + 3 * self.sigma * acts["offset"]
        controlled = kind in ("closed loop", "integrator")
        kp = controlled * self.tau / (self.tau + self.delay)
        shape = (
            self.tau / 4 if kind == "order too low" else 1e-3,
            0.4 * (kind == "oscillating"),
            self.delay,
            0.1 * (kind == "curved, linear model") + 0.3 * (kind == "curved, multimodel"),
            1.0 * (kind != "integrator"),
        )
        faulty, ki = (gain, self.tau * (1 + acts["lag"]), load), kp / self.tau
        ki /= 5 if kind == "integrator" else 1
        u, y = respond(self._levels(n, rng), *faulty, added, *shape, kp, ki)
        sound = respond(u, np.ones(n), np.full(n, self.tau), 0 * on, 0 * on, *shape, 0.0, 0.0)[1]
        effect = (y - sound - noise)[start : start + int(20 * self.tau)]
        self.oracle = np.linalg.norm(lfilter(*self.colour[::-1], effect)) / self._innovation()
        if kind == "two by two":
            other = self._levels(n, rng)
            lag = [0, 1 / self.tau], [1, 1 / self.tau - 1]
            second = lfilter(*lag, other - 0.5 * u) + self._noise(n, rng)
            u, y = np.c_[u, other], np.c_[y + 0.6 * lfilter(*lag, other), second]
        if kind == "gaps, wild":
            y += 10 * self.sigma * rng.standard_normal(n) * (rng.random(n) < 0.002)
            outage = np.convolve(rng.random(n) < 0.001, np.ones(20))[:n] > 0
            y[outage | (rng.random(n) < 0.05)], u[outage | (rng.random(n) < 0.005)] = np.nan, np.nan
        return wb.Dataset(u + self.mean, self.scale * (y + self.mean), 2.0, simulated=True)

    def _levels(self, n, rng):
        moves = np.cumsum(rng.random(n) < 1 / (self.hold * self.tau))
        return rng.uniform(-1, 1, n + 1)[moves]

    def _innovation(self):
        return self.sigma / np.linalg.norm(lfilter(*self.colour, np.eye(1, 500)[0]))

    def _noise(self, n, rng):
        return self._innovation() * lfilter(*self.colour, rng.standard_normal(n + 200))[200:]

    def fitted(self):
        record = self.record(int(max(1000, 50 * self.tau)), np.random.default_rng([self.seed, 100]))
        return KINDS[self.kind].fit(record)


def trial(plant, model):
    """A row for the healthy run, and one for each fault, which ends after 40 time constants."""
    rng, tau = np.random.default_rng([plant.seed, 200, len(plant.kind)]), plant.tau
    monitor = model.monitor(plant.record(int(max(3000, 100 * tau)), rng))
    case = {"kind": plant.kind, "seed": plant.seed}
    false = monitor.run(plant.record(HEALTHY, rng))
    yield case | {"fault": "none", "alarms": len(false), "named": ", ".join(false.cause)}
    for fault, cause in FAULTS.items():
        start, lasts = int(20 * tau) + 100, max(int(40 * tau), 300)
        alarms = monitor.run(plant.record(start + 2 * lasts, rng, fault, start, start + lasts))
        alarms = alarms[(alarms.cause != "range") & (alarms.detail != "range")]
        during = alarms[alarms.row.between(start, start + lasts)]
        after = alarms[alarms.row > start + lasts]
        cause = (
            "gain" if (plant.kind, fault) == ("integrator", "lag") else cause
        )  # Its rate halves.
        delay = (during.row.iloc[0] - start) / tau if len(during) else np.inf
        yield case | {
            "fault": fault,
            "oracle": plant.oracle,
            "delay": delay,
            "found": delay <= 20,
            "right": delay <= 20 and during.cause.iloc[0] == cause,
            "alone": len(during) == 1,
            "recovery": list(after.cause[:1]) == ["recovery"],
            "named": ", ".join(
                f"{a.cause} {(a.row - start) / tau:.0f}" for a in alarms.itertuples()
            ),
        }


def report(rows, listed):
    table = pd.DataFrame(rows)
    healthy, faulty = table[table.fault == "none"], table[table.fault != "none"]
    faulty = faulty.astype(dict.fromkeys(["found", "right", "alone", "recovery"], bool))
    print(
        f"False alarms in each {HEALTHY:,} samples, and the share found in time and named rightly"
    )
    by_kind = healthy.groupby("kind", sort=False).alarms.agg(["count", "mean", "median", "max"])
    right = faulty.pivot_table("right", "kind", "fault", sort=False)
    print(by_kind.join(right).round(2).to_string())
    print(f"{healthy.alarms.sum():.0f} false alarms in {len(healthy)} runs\n")
    for title, part in (
        ("All", faulty),
        ("With an oracle's score over 8", faulty.query("oracle > 8")),
    ):
        groups = part.groupby("fault", sort=False)
        shares = groups[["found", "right", "alone", "recovery"]].mean()
        delays = groups.delay.agg(["count", "median", "max"])
        print(f"{title}; delays in time constants\n{shares.join(delays).round(2).to_string()}\n")
    if listed:
        missed = faulty[~(faulty.right & faulty.alone & faulty.recovery)]
        both = pd.concat([healthy[healthy.alarms > 0], missed])
        print(both[["kind", "seed", "fault", "oracle", "named"]].round(1).to_string(index=False))


def speed():
    plant, rng = Plant("dead time", 0), np.random.default_rng(0)
    model, healthy, data = plant.fitted(), plant.record(3000, rng), plant.record(200_000, rng)
    model.monitor(healthy).run(data[:100])
    times = [time.process_time()]
    monitor = model.monitor(healthy)
    times.append(time.process_time())
    monitor.run(data)
    times.append(time.process_time())
    monitor.reset()
    for u, y in zip(data.u[:5000, 0].tolist(), data.y[:5000, 0].tolist(), strict=True):
        monitor.step(u, y)
    learning, run, step = np.diff([*times, time.process_time()]) / [1, 0.2, 0.005]
    print(f"Learning {learning:.2f} s; a sample takes {run:.1f} µs in run, {step:.0f} µs in step")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1010))
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    parser.add_argument("--list", action="store_true", help="list every run that was not perfect")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    plants = [Plant(kind, seed) for kind in options.kinds for seed in range(*options.seeds)]
    report([row for plant in plants for row in trial(plant, plant.fitted())], options.list)
    speed()
