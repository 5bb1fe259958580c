import ctypes
import shutil
import subprocess
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import sympy
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import qualitative as q

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed"),
    pytest.mark.filterwarnings("ignore:Extrapolation"),
]

STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


class Compiled:
    """A model's exported code, as a shared library."""

    def __init__(self, model, folder, start=None):
        model.export_c(folder / "plant.c", start, searches=True)
        command = [*STRICT, "-O1", "-shared", "-fPIC", "plant.c", "-o", "plant.so", "-lm"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.timed, self.library = model.dynamics().timed, ctypes.CDLL(str(folder / "plant.so"))
        self.state = np.full(max(len(model.dynamics().states), 1), np.nan)

    def call(self, name, *arguments):
        passed = [a.ctypes if isinstance(a, np.ndarray) else a for a in (self.state, *arguments)]
        return getattr(self.library, f"plant_{name}")(*passed)

    def dt(self, data, k):
        step = data.time[max(k, 1)] - data.time[max(k, 1) - 1]
        return [ctypes.c_double(step)] if self.timed else []

    def start(self, data, rows):
        steps = [np.diff(data.time)[[0, *range(rows)]]] if self.timed else []
        self.call("start", data.u, data.y, *steps, rows)

    def run(self, data, first=0, measured=False):
        y = np.full(data.y.shape, np.nan)
        for k in range(first, len(data)):
            self.call("step", data.u[k], data.y[k] if measured else None, *self.dt(data, k), y[k])
        return y[first:]


def assert_equal(a, b):
    np.testing.assert_allclose(a, b, rtol=0, atol=1e-9, equal_nan=False)


def test_c_matches_simulate_from_rest_and_from_y0(family, tmp_path):
    model, data = family
    code = Compiled(model, tmp_path, model.stepper(data, data.y[:10]))
    code.call("init", data.u[0], *code.dt(data, 0))
    assert_equal(code.run(data), model.simulate(data))
    code.call("resume")
    assert_equal(code.run(data, 10), model.simulate(data, data.y[:10])[10:])
    for rows in (1, 3, 10):
        code.start(data, rows)
        expected = model.simulate(data, data.y[:rows])[rows:]
        np.testing.assert_allclose(code.run(data, rows), expected, rtol=0, atol=1e-6)


def test_c_does_what_the_stepper_does_with_measurements(family, tmp_path):
    model, data = family
    y = data.y.copy()
    y[20, 0] = np.nan
    code, stepper = Compiled(model, tmp_path), model.stepper(data, y[:10])
    code.start(data, 10)
    expected = [stepper.step(*row) for row in zip(data.u[10:], y[10:], strict=True)]
    np.testing.assert_allclose(code.run(data.replace(y=y), 10, True), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(code.state[: len(stepper.state)], stepper.state, atol=1e-6)


def test_c_forecasts_a_hidden_state_models_error(tmp_path):
    data = wb.examples.gas_furnace()
    model = wb.MultiModel(structure="state_space", n_models=1, nk=3).fit(data)
    code = Compiled(model, tmp_path)
    code.start(data, 50)
    predicted = code.run(data, 50, measured=True)
    np.testing.assert_allclose(predicted, model.predict(data)[50:], rtol=0, atol=1e-6)
    assert np.std(predicted - data.y[50:]) < 0.5 * model.score(data).free_run.rmse[0]


def test_a_diverging_member_loses_its_vote_in_c_too(first_order, tmp_path):
    members = tuple(first_order(pole) for pole in (0.2, 0.5, 0.7, 9.0))
    committee, data = wb.Committee(members, members[0]), wb.Dataset(np.ones(40), np.ones(40))
    code = Compiled(committee, tmp_path)
    code.start(data, 1)
    assert_equal(code.run(data, 1), committee.simulate(data, [1.0])[1:])


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler is installed")
@pytest.mark.parametrize("apart", [False, True])
def test_cpp_links_and_keeps_its_own_macros(first_order, tmp_path, apart):
    first_order(0.5).export_c(tmp_path / "tank.c")
    (tmp_path / "main.cpp").write_text(
        "#define NX 10\n#define NU 20\n#define NY 30\n#define FED 0\n"
        + ("#define TANK_HEADER\n" if apart else "")
        + '#include "tank.c"\nint main() { tank_state s; double u = 1, y; tank_init(&s, &u);\n'
        "tank_step(&s, &u, 0, &y); return NX + NU + NY + FED + int(y + 0.5); }\n"
    )
    subprocess.run([*STRICT, "-c", "tank.c"], cwd=tmp_path, check=True)
    command = ["c++", "-Wall", "-Wextra", "-Werror", "main.cpp", *(["tank.o"] if apart else [])]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 62


def test_a_grey_box_on_an_irregular_clock(tmp_path):
    level, pump = (q.Variable(name, "0 inf") for name in ("level", "pump"))
    drain = q.increasing("drain", through=[("0", "0")])
    qde = q.QDE([sympy.Eq(q.d(level), pump - drain(level))])
    time = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.6, 80))
    u, y = 2 + np.sin(time), 2 + (np.sin(time) - np.cos(time)) / 2
    data = wb.Dataset(u, y, time=time, inputs=["pump"], outputs=["level"], held=False)
    model = wb.GreyBoxModel(qde, pieces=1, restarts=1).fit(data)
    code = Compiled(model, tmp_path)
    code.call("init", data.u[0], *code.dt(data, 0))
    assert_equal(code.run(data), model.simulate(data))
    code.call("start", data.u, data.y, np.diff(time, prepend=0), 3)
    refused = np.zeros(1)
    code.call("step", data.u[3], None, ctypes.c_double(50.0), refused)
    assert np.isnan(refused).all()
    assert_equal(code.run(data, 3), model.simulate(data, y[:3])[3:])
    assert model.steady_state(2.0) == pytest.approx(2, rel=0.01)
    assert list(model.validate(data).estimates()) == ["model", "linear ARX"]


def test_c_predicts_from_measured_outputs(residual, fitted, tmp_path_factory):
    for model, data in (residual, fitted("narmax")):
        code = Compiled(model, tmp_path_factory.mktemp("c"))
        code.call("start", data.u, data.y, 2)
        assert_equal(code.run(data, 2, measured=True), model.predict(data)[2:])


@pytest.mark.parametrize(("pole", "settles"), [(0.99999, 1), (1.0, 0), (1.01, 0), (-1.01, 0)])
def test_c_finds_a_slow_rest_and_reports_none(first_order, pole, settles, tmp_path):
    model, data = first_order(pole), wb.Dataset(np.linspace(1e-4, 1, 30), np.zeros(30))
    code = Compiled(model, tmp_path)
    assert code.call("init", data.u[0]) == settles
    assert_equal(code.run(data), model.simulate(data))


def test_two_models_link_into_one_program_through_their_headers(first_order, tmp_path):
    first_order(0.5).export_c(tmp_path / "2 tanks.c")
    first_order(0.75).export_c(tmp_path / "oven.c")
    (tmp_path / "main.c").write_text(
        '#define MODEL_2_TANKS_HEADER\n#include "2 tanks.c"\n#include "oven.c"\n'
        "int main(void) { model_2_tanks_state a; oven_state b; double u = 1, y, z;\n"
        "model_2_tanks_init(&a, &u); oven_init(&b, &u);\n"
        "model_2_tanks_step(&a, &u, 0, &y); oven_step(&b, &u, 0, &z);\n"
        "return (int)(10 * y + z + 0.5); }\n"
    )
    subprocess.run([*STRICT, "-O2", "main.c", "2 tanks.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 24


@dataclass(frozen=True)
class Numeric:
    kind: ClassVar[str] = "local_model"
    name: ClassVar[str] = "numeric"

    def features(self, phi):
        return np.c_[np.ones(len(phi)), np.maximum(phi, 0)]


@dataclass(frozen=True)
class Hinges(Numeric):
    def symbolic(self, phi):
        return [1, *(sympy.Piecewise((x * sympy.pi, x > 0), (0, True)) / sympy.pi for x in phi)]


@dataclass(frozen=True)
class Exotic(Numeric):
    def symbolic(self, phi):
        return [1, *(sympy.besselj(2, x) for x in phi)]


def given(local_model):
    recipe = wb.MultiModel(na=1, nb=1, n_models=1, local_model=local_model)
    return recipe.from_coefficients([[0.1, 0.5, 1.0]])


def test_a_plugin_with_a_symbolic_form_is_exported(tmp_path):
    model, data = given(Hinges()), wb.Dataset(np.sin(np.arange(1, 30)), np.zeros(29))
    code = Compiled(model, tmp_path)
    code.call("init", data.u[0])
    assert_equal(code.run(data), model.simulate(data))


@pytest.mark.parametrize(
    ("plugin", "reason"), [(Numeric, '"numeric" has no symbolic form'), (Exotic, "besselj")]
)
def test_a_model_that_cannot_be_exported_says_why(plugin, reason, tmp_path):
    path = tmp_path / "kept.c"
    path.write_text("earlier")
    with pytest.raises(wb.WorkbenchError, match=reason):
        given(plugin()).export_c(path)
    assert path.read_text() == "earlier"


def test_the_stepper_of_another_model_is_refused(first_order):
    with pytest.raises(wb.WorkbenchError, match="stepper of this model"):
        first_order(0.5).c_source(start=first_order(0.6).stepper([1.0]))


def test_c_starts_within_a_dead_time_as_python_does(tmp_path):
    u = wb.signals.pulses(700, -1, 1, width=(5, 30), seed=0)
    y = lfilter([0] * 41 + [0.1], [1, -0.95], u) + 0.02 * np.random.default_rng(0).normal(size=700)
    train, data = wb.Dataset(u, y).split(0.8)
    model = wb.ProcessModel(poles=1).fit(train)
    code = Compiled(model, tmp_path)
    for rows in (1, 30, model.lag, model.lag + 5):
        code.start(data, rows)
        run = code.run(data, rows)
        np.testing.assert_allclose(run, model.simulate(data, data.y[:rows])[rows:], atol=1e-5)
        assert run[0] == pytest.approx(data.y[rows], abs=0.15)
