"""The observer as C, single precision, and the memory that the files state."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = [
    pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed"),
    pytest.mark.filterwarnings("ignore:Extrapolation"),
]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
NO_DOUBLES = ["-Wdouble-promotion", "-Wfloat-conversion"]
CORTEX = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Os -c"
CELL = """
    variable current, volts, v
    variable soc: 0 1
    constant capacity, R, Rp, tau: 0 inf
    d(soc) = -current/capacity
    d(v) = (Rp*current - v)/tau
    volts = 3 + 1.6*soc - 1.2*soc**2 + 0.8*soc**3 - v - R*current
"""


class Compiled:
    def __init__(self, source, folder, precision, timed):
        (folder / "own.c").write_text(source + "int own_size = sizeof(own_state);\n")
        command = [
            "cc",
            *STRICT,
            *NO_DOUBLES * (precision == "single"),
            "-O1",
            "-shared",
            "-fPIC",
            "own.c",
            "-o",
            "own.so",
            "-lm",
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]
        self.library, single = ctypes.CDLL(str(folder / "own.so")), precision == "single"
        self.real, self.number = (
            (np.float32, ctypes.c_float) if single else (float, ctypes.c_double)
        )
        self.state = np.zeros(ctypes.c_int.in_dll(self.library, "own_size").value, np.uint8)
        self.names, self.timed = re.findall(r"estimates\[\d+\]: (.*?)(?: \(.*)?\n", source), timed
        assert f"the state takes {len(self.state)} bytes" in source

    def call(self, name, *arguments):
        passed = [a.ctypes if isinstance(a, np.ndarray) else a for a in (self.state, *arguments)]
        return getattr(self.library, f"own_{name}")(*passed)

    def dt(self, data):
        return [self.number(data.sample_time)] * self.timed

    def run(self, data, measured=True):
        u, y = data.u.astype(self.real), data.y.astype(self.real)
        found = np.zeros((len(u), len(self.names) or y.shape[1]), self.real)
        for k in range(len(u)):
            self.call("step", u[k], y[k] if measured else None, *self.dt(data), found[k])
        return found


def observing(observer, folder, precision="double"):
    source = observer.c_source("own", precision=precision)
    (code := Compiled(source, folder, precision, observer.view.timed)).call("init")
    return code


def check_observer(model, data, folder):
    y = data.y.copy()
    y[20, 0], y[25, 0], y[35:] = np.nan, y[25, 0] + 50, y[35:] + 1  # A gap, a wild sample, a load.
    observer, later = model.observer(data.u[:10], y[:10]), data.replace(y=y)[10:]
    code = observing(observer, folder)
    assert code.run(later) == pytest.approx(observer.run(later)[code.names].to_numpy(), abs=1e-6)
    (folder := folder / "afresh").mkdir()
    code = observing(observer := model.observer(), folder)
    assert code.run(data) == pytest.approx(observer.run(data)[code.names].to_numpy(), abs=1e-6)


def test_the_observer_in_c_is_that_in_python(fitted, tmp_path):
    check_observer(*fitted("noe"), tmp_path)


@pytest.mark.slow
def test_it_is_so_for_every_family(family, tmp_path):
    check_observer(*family, tmp_path)


def test_a_bad_input_leaves_the_observer_as_it_was(fitted, tmp_path):
    model, data = fitted("noe")
    code = observing(model.observer(), tmp_path, "single")
    expected = model.observer().run(data)[code.names].to_numpy()
    assert code.run(data[:30]) == pytest.approx(expected[:30], abs=1e-3)
    before = code.state.copy()
    assert np.isnan(code.run(data[30:32].replace(u=np.full((2, 2), np.nan)))).all()
    assert np.array_equal(code.state, before)


@pytest.mark.slow
@pytest.mark.parametrize("searches", [False, True])
def test_every_family_runs_in_single_precision(family, tmp_path, searches):
    model, data = family
    source = model.c_source("own", precision="single", searches=searches)
    code, near = Compiled(source, tmp_path, "single", model.dynamics().timed), 2e-3 * data.y.std()
    code.call("init", data.u[0].astype("f"), *code.dt(data))
    assert code.run(data, False) == pytest.approx(model.simulate(data), abs=near)
    if searches:
        steps = [np.full(10, data.sample_time, "f")] * code.timed
        code.call("start", data.u.astype("f"), data.y.astype("f"), *steps, 10)
        expected = model.simulate(data, data.y[:10])[10:]
        assert code.run(data[10:], False) == pytest.approx(expected, abs=10 * near)


def test_without_the_searches_it_still_starts_at_rest(fitted, tmp_path):
    model, data = fitted("elman")
    source = model.c_source("own")
    code = Compiled(source, tmp_path, "double", False)
    assert code.call("init", data.u[0]) and "own_start" not in source and "matrix" not in source
    assert code.run(data, False) == pytest.approx(model.simulate(data), abs=1e-9)
    with pytest.raises(wb.WorkbenchError, match='"double" or "single"'):
        model.c_source(precision="float")


def cell(n, seed, noise=0.002):
    """A simulated cell of 2 Ah, which is charged and discharged between 20 and 90 %."""
    rng, current, soc = np.random.default_rng(seed), np.zeros(n), np.full(n + 1, 0.8)
    sign = 1.0
    for k in range(n):
        sign = 1.0 if soc[k] > 0.9 else -1.0 if soc[k] < 0.2 else sign
        current[k] = current[k - 1] if k % 30 else sign * rng.uniform(-1, 5)
        soc[k + 1] = soc[k] - current[k] / 7200
    keep, soc = np.exp(-1 / 40), soc[:-1]
    volts = 3 + 1.6 * soc - 1.2 * soc**2 + 0.8 * soc**3 - 0.03 * current
    volts += rng.normal(0, noise, n) - lfilter([0, 0.02 * (1 - keep)], [1, -keep], current)
    return wb.Dataset(current, volts, 1.0, inputs=["current"], outputs=["volts"]), soc


@pytest.fixture(scope="module")
def cell_model():
    return wb.GreyBoxModel(CELL, guesses={"capacity": 5000, "tau": 20}).fit(cell(5000, 0)[0])


@pytest.mark.slow
def test_a_cells_observer_in_single_precision_stays_with_python(cell_model, tmp_path):
    (data, soc), observer = cell(100_000, 1), cell_model.observer()
    code = observing(observer, tmp_path, "single")
    found, expected = code.run(data), observer.run(data)
    assert np.abs(found[:, 0] - expected["volts"]).max() < 0.0002
    assert np.abs(found[1000:, code.names.index("soc")] - soc[1000:]).max() < 0.01


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="no ARM compiler is installed")
@pytest.mark.parametrize("what", ["observer", "model", "searches", "pid"])
def test_a_cortex_m4_needs_no_double_no_heap_and_no_more_stack(cell_model, fitted, tmp_path, what):
    if what == "pid":
        source = wb.PID().design(fitted("grey box")[0]).c_source(precision="single")
    elif what == "observer":
        source = cell_model.observer().c_source(precision="single")
    else:
        source = cell_model.c_source(precision="single", searches=what == "searches")
    (tmp_path / "own.c").write_text(source)
    subprocess.run([*CORTEX.split(), *STRICT, "-fstack-usage", "own.c"], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-uj", tmp_path / "own.o"], text=True)
    assert all(re.fullmatch("mem(cpy|set)|[a-z]+f", name) for name in needed.split()), needed
    frames = [int(line.split("\t")[1]) for line in (tmp_path / "own.su").read_text().splitlines()]
    stated = re.search(
        r"at most (\d+) bytes of stack(?:, and a start (\d+))?", source.replace("\n *", "")
    )
    assert sum(frames) <= sum(map(int, stated.groups(0)))
