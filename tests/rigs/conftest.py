"""A simulated plant that passes for a real one."""

import time
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.plugin_api import Device


class Bench(Device):
    """y follows 2·valve + load with a pole at 0.8 for each reading. `on_read` may spoil one."""

    inputs, outputs, sample_time = ("valve", "load"), ("level",), 0.01

    def __init__(self):
        self.values = {"valve": 2.0, "load": 0.0, "level": 4.0}
        self.units, self.ranges = {"level": "cm"}, {"valve": (0.0, 10.0)}
        self.written, self.times, self.beats = [], [], 0
        self.on_read, self.rng = lambda count, values: None, np.random.default_rng(0)

    def read(self):
        own = self.values
        own["level"] = 0.8 * own["level"] + 0.2 * (2 * own["valve"] + own["load"])
        values = own | {"level": own["level"] + 0.01 * self.rng.standard_normal()}
        self.times.append(time.monotonic())
        self.on_read(len(self.times), values)
        return values

    def write(self, name, value):
        self.written.append((name, value))
        self.values[name] = value

    def beat(self):
        self.beats += 1


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def plugin(bench):
    @dataclass(frozen=True)
    class Real:
        kind: ClassVar[str] = "rig"
        name: ClassVar[str] = "bench"

        def open(self):
            return bench

    return Real


@pytest.fixture
def rig(plugin):
    limits = {"limits": {"valve": (1, 6)}, "safe": 1.5, "trips": {"level": (None, 11)}}
    with wb.connect(plugin, **limits, write=True) as made:
        yield made


@pytest.fixture(scope="session")
def bench_model():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform([0, -1], [10, 1], (30, 2)), 10, axis=0)
    y = lfilter([0, 0.2], [1, -0.8], u @ [2, 1]) + 0.01 * rng.standard_normal(300)
    data = wb.Dataset(u, y, 0.01, inputs=["valve", "load"], outputs=["level"])
    return wb.MultiModel(n_models=1, na=1, nb=1, nk=1).fit(data)
