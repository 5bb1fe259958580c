"""False alarms and detections of `check_log`: python benchmarks/log_check.py [first seed] [seeds]

Every log is simulated: 1000 samples of random tanks, under a pump that is held for 30 to 80 samples
at a time. The true equations should raise no alarm, and those of a single tank should raise one
wherever the plant is something else.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import qualitative as q

SNRS = (40, 30, 20)


def equations(tanks):
    names = [f"h{n}" for n in range(1, tanks)] + ["level"]
    lines, inflow = ["variable pump: 0 inf", "increasing feed: (0, 0)"], "feed(pump)"
    for n, name in enumerate(names):
        lines += [f"variable {name}: 0 FULL", f"increasing out{n}: (0, 0)"]
        lines.append(f"d({name}) = {inflow} - out{n}({name})")
        inflow = f"out{n}({name})"
    return "\n".join(lines)


def cascade(rng, tanks, delay=0, n=1000):
    """The pump and the last level, for tanks with random outlets that run over at 1."""
    pump = np.repeat(rng.uniform(0.2, 1.0, n), rng.integers(30, 81, n))[:n]
    lags, powers = rng.uniform(5, 15, tanks), rng.uniform(0.5, 1.5, tanks)
    sizes, levels = rng.uniform(0.9, 1.5, tanks), rng.uniform(0.2, 0.8, tanks)
    level = np.empty(n)
    for k in range(n):
        level[k] = levels[-1]
        for _ in range(4):
            flows = np.r_[pump[max(k - delay, 0)], sizes * levels**powers]
            levels = np.clip(levels - 0.25 * np.diff(flows) / lags, 0.0, 1.0)
    return pump, level


def measured(rng, level, snr, kind):
    deviation, white = level.std() * 10 ** (-snr / 20), rng.standard_normal(len(level))
    if kind == "heavy tails":
        return level + deviation * rng.standard_t(3, len(level)) / np.sqrt(3)
    if kind == "quantised":
        return np.round((level + 0.3 * deviation * white) / (3 * deviation)) * 3 * deviation
    if kind == "proportional":
        return level + deviation * white * level / level.mean()
    pole = float(kind.removeprefix("pole ")) if kind.startswith("pole") else 0.0
    return level + deviation * lfilter([np.sqrt(1 - pole**2)], [1, -pole], white)


#: The plant's tanks and dead time, the equations' tanks, and the noise.
CASES = [
    (1, 0, 1, "white"),
    (2, 0, 2, "white"),
    (1, 0, 1, "heavy tails"),
    (1, 0, 1, "quantised"),
    (1, 0, 1, "proportional"),
    (1, 0, 1, "pole 0.5"),
    (1, 0, 1, "pole 0.9"),
    (2, 0, 1, "white"),
    (3, 0, 1, "white"),
    (1, 5, 1, "white"),
    (3, 0, 2, "white"),
]


def main(first=1000, seeds=100):
    print(f"Logs with a violation, of {seeds}\n")
    print("| Plant | Equations | Noise | " + " | ".join(f"{snr} dB" for snr in SNRS) + " |")
    print("|---" * (3 + len(SNRS)) + "|")
    for tanks, delay, assumed, kind in CASES:
        alarms = np.zeros(len(SNRS), int)
        for seed in range(first, first + seeds):
            rng = np.random.default_rng(seed)
            pump, level = cascade(rng, tanks, delay)
            for i, snr in enumerate(SNRS):
                y = measured(rng, level, snr, kind)
                log = wb.Dataset(pump, y, inputs=["pump"], outputs=["level"], simulated=True)
                alarms[i] += not q.check_log(equations(assumed), log).agrees
        plant = f"{tanks}, dead time {delay}" if delay else tanks
        print(f"| {plant} | {assumed} | {kind} | {' | '.join(map(str, alarms))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
