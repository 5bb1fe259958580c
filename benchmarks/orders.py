"""How often each order estimator finds the order of random simulated plants.

python benchmarks/orders.py [FIRST_SEED] [SEEDS] [PLANTS_OF_EACH_ORDER] [CASE ...]
"""

import sys

import numpy as np
from scipy.linalg import hankel, svdvals
from scipy.signal import lfilter

import sysid_workbench as wb

ORDERS = (1, 2, 3, 4)
ESTIMATORS = ("bic", "rdi", "aic", "recommended")
CASES = {
    "sensor": {},
    "held": {"hold": 5},
    "equation": {"noise": "equation"},
    "coloured": {"noise": "coloured"},
    "clusters": {"order_for": "cluster"},
    "unscreened": {"weakest": 0.0},
}


def plant(order, rng, weakest):
    """Random poles and numerator. The least Hankel singular value is at least the `weakest` share
    of the largest, since a pole that a zero all but cancels leaves no trace in noisy data."""
    while True:
        pairs = rng.integers(order // 2 + 1)
        ringing = rng.uniform(0.5, 0.95, pairs) * np.exp(1j * rng.uniform(0.1, 2.0, pairs))
        poles = [*ringing, *ringing.conj(), *rng.uniform(-0.5, 0.95, order - 2 * pairs)]
        b, a = np.r_[0, rng.standard_normal(order)], np.poly(poles).real
        pulse = lfilter(b, a, np.eye(1, 120)[0])
        sizes = svdvals(hankel(pulse[1:61], pulse[60:]))
        if sizes[order - 1] >= weakest * sizes[0]:
            return b, a


def record(order, rng, hold=1, noise="sensor", weakest=0.05):
    """1000 samples, with noise at 20 dB."""
    b, a = plant(order, rng, weakest)
    u = np.repeat(rng.uniform(-1, 1, 1000 // hold), hold)
    y = lfilter(b, a, u)
    below = {"sensor": [1], "equation": a, "coloured": [1, -0.8]}[noise]
    e = lfilter([1], below, rng.standard_normal(len(u)))
    return wb.Dataset(u, y + 0.1 * y.std() * e / e.std())


def shares(seed, count, order_for="record", **case):
    """The percentage of right answers, shape (orders, estimators)."""
    rng, right = np.random.default_rng(seed), np.zeros((len(ORDERS), len(ESTIMATORS)))
    for i, order in enumerate(ORDERS):
        for _ in range(count):
            data = record(order, rng, **case)
            advice = wb.MultiModel(nk=1, order_for=order_for).recommend_order(data)
            found = {name: [c.order for c in curves] for name, curves in advice.curves.items()}
            found["recommended"] = [advice.order]
            right[i] += [np.mean(np.equal(found[name], order)) for name in ESTIMATORS]
    return 100 * right / count


if __name__ == "__main__":
    given = [int(text) for text in sys.argv[1:4]]
    first, n_seeds, count = given + [1000, 10, 10][len(given) :]
    for name in sys.argv[4:] or CASES:
        found = np.array([shares(first + i, count, **CASES[name]) for i in range(n_seeds)])
        for j, estimator in enumerate(ESTIMATORS):
            each, by_order = found[:, :, j].mean(axis=1), found[:, :, j].mean(axis=0).round()
            print(
                f"{name:10} {estimator}: median {np.median(each):.0f} %, worst {each.min():.0f} %,"
                f" by order {by_order}",
                flush=True,
            )
