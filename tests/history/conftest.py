import numpy as np
import pytest

import sysid_workbench as wb


@pytest.fixture(params=[0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def seed(request):
    return request.param


@pytest.fixture(scope="session")
def closed_loop():
    """Returns the log of a simulated PI on 0.8·exp(-3s)/(1 + 10s), by a plain loop."""

    def run(
        seed,
        n=1200,
        moves=True,
        kc=1.5,
        ti=8.0,
        band=0.0,
        jump=0.0,
        weight=1.0,
        manual=(),
        swing=0.0,
    ):
        rng, keep = np.random.default_rng(seed), np.exp(-1 / 10)
        r = 40 + moves * np.repeat([0, 3, -2, 1], n // 4)
        u, y, valve, mode = np.zeros(n), np.zeros(n), np.full(n, 50.0), np.ones(n)
        x, load, integral = 40.0, 0.0, 50 + kc * (1 - weight) * 40
        for k in range(n):
            y[k] = x + 0.05 * rng.standard_normal()
            integral += kc / ti * (r[k] - y[k])
            u[k] = kc * (weight * r[k] - y[k]) + integral
            for first, stop, value in manual:
                if first <= k < stop:
                    integral, u[k], mode[k] = integral + value - u[k], value, 0
            force = u[k] - valve[k - 1]
            slips = abs(force) > (band + jump) / 2
            valve[k] = u[k] - np.sign(force) * (band - jump) / 2 if slips else valve[k - 1]
            load = 0.995 * load + 0.03 * rng.standard_normal()
            x = keep * x + (1 - keep) * 0.8 * (valve[k - 3] + load + swing * np.sin(k / 15))
        names = {"inputs": ["OP"], "outputs": ["PV"], "simulated": True}
        return wb.Dataset(u, y, 1.0, setpoints=r, mode=mode, **names)

    return run
