import numpy as np
import pytest
from hypothesis import settings

import sysid_workbench as wb
from sysid_workbench.registry.loading import registry

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("repeatable")


@pytest.fixture
def own_registry(monkeypatch):
    """Forget, after the test, whatever it registers."""
    classes = {kind: dict(named) for kind, named in registry().classes.items()}
    monkeypatch.setattr(registry(), "classes", classes)


@pytest.fixture(scope="session")
def coupled():
    """Makes records of a simulated nonlinear plant with two inputs and two coupled outputs."""

    def make(n=400, seed=0, noise=0.01):
        rng = np.random.default_rng(seed)
        u, y = np.repeat(rng.uniform(-1, 1, (n, 2)), 3, axis=0)[:n], np.zeros((n, 2))
        for k in range(1, n):
            y[k, 0] = 0.7 * y[k - 1, 0] + 0.2 * y[k - 1, 1] + np.tanh(u[k - 1, 0])
            y[k, 1] = 0.5 * y[k - 1, 1] - 0.1 * y[k - 1, 0] + 0.3 * u[k - 1, 1] ** 2 + u[k - 1, 1]
        return wb.Dataset(u, y + noise * rng.standard_normal(y.shape))

    return make
