"""Code that is compiled from symbolic forms, against NumPy and against the general recurrence."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.engine.layout import n_interpreted
from sysid_workbench.engine.simulator import LONG, Simulator
from sysid_workbench.engine.tracing import can_unroll

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
BRIEF = wb.trainer("lm", iterations=3)
RECIPES = {
    "dead time": wb.MultiModel(na=2, nb=2, nk=30, n_models=3, trainer=BRIEF),
    "direct": wb.MultiModel(nb=2, nk=0, n_models=2, validity="softmax", trainer=BRIEF),
    "narmax": wb.MultiModel(n_models=1, local_model="polynomial", structure="narmax"),
    "elman": wb.NeuralModel(layers=(3,), restarts=1, trainer=BRIEF),
    "process": wb.ProcessModel(poles=2),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_long_run_is_the_same_as_short_ones(name):
    data = wb.examples.greenhouse.experiment()[0][:300]
    system = (
        RECIPES[name].fit(wb.Dataset(data.u[:, :2], data.y[:, : 1 + (name != "process")])).predictor
    )
    rng = np.random.default_rng(0)
    u, y = rng.normal(0, 0.3, (LONG + 5, 2)), rng.normal(0, 0.1, (LONG + 5, len(system.outputs)))
    y[rng.random(y.shape) < 0.1] = np.nan
    assert can_unroll(system)
    for fed in (None, y[:50], y):
        whole, parts = Simulator(system), Simulator(system)
        pieces = [
            parts.run(u[k : k + 999], None if fed is None else fed[k : k + 999], strict=False)
            for k in range(0, len(u), 999)
        ]
        np.testing.assert_allclose(whole.run(u, fed, strict=False), np.vstack(pieces), atol=1e-9)
        np.testing.assert_allclose(whole.state, parts.state, atol=1e-9)


def test_a_long_run_is_lfilters_and_names_the_sample_at_which_it_diverges():
    u = np.r_[0, 0, np.random.default_rng(0).standard_normal(3 * LONG)]
    stable, unstable = (
        wb.MultiModel(n_models=1).from_coefficients([[0, *a, 1, 0.5]])
        for a in ([1.5, -0.7], [1.003, 0])
    )
    expected = lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)
    np.testing.assert_allclose(stable.simulate(u, y0=[0, 0])[:, 0], expected, atol=1e-9)
    with pytest.raises(wb.DivergenceError) as error:
        Simulator(unstable.system).run(u[:, None])
    assert error.value.sample == np.argmax(abs(lfilter([0, 1, 0.5], [1, -1.003], u)) >= 1e6)


@dataclass(frozen=True)
class Cubes:
    kind = "local_model"
    name = "cubes"
    power: int = 3

    def features(self, phi):
        return np.c_[np.ones(len(phi)), phi, phi**3]

    def symbolic(self, phi):
        return [1, *phi, *(x**self.power for x in phi)]


def test_only_a_symbolic_form_that_agrees_with_numpy_is_compiled():
    data = wb.examples.gas_furnace()[:60]
    right, wrong = (
        wb.MultiModel(n_models=1, local_model=Cubes(power), structure="narx").fit(data)
        for power in (3, 2)
    )
    assert (n_interpreted(right.system), n_interpreted(wrong.system)) == (0, 1)
    np.testing.assert_allclose(right.predict(data), wrong.predict(data), rtol=1e-9)


@dataclass(frozen=True)
class ClippedCubes(Cubes):
    def features(self, phi):
        return np.c_[np.ones(len(phi)), phi, np.clip(phi, -6, 6) ** 3]


def test_a_guard_that_only_the_numpy_form_has_still_holds():
    data = wb.examples.gas_furnace()[:60]
    guarded, in_numpy = (
        wb.MultiModel(n_models=1, local_model=ClippedCubes(power), structure="narx").fit(data)
        for power in (3, 2)
    )
    far = data.replace(u=30 * data.u)
    np.testing.assert_allclose(guarded.predict(far), in_numpy.predict(far), rtol=1e-9)


def test_copies_hold_no_address_of_this_process():
    model = wb.MultiModel(n_models=2, trainer=BRIEF).fit(wb.examples.gas_furnace())
    stepper = model.stepper()
    stepper.step(0.1)
    assert model.predictor.compiled and not copy.deepcopy(model.predictor).compiled
    twin = pickle.loads(pickle.dumps(stepper))  # noqa: S301
    assert [twin.step(0.5), twin.step(0.2)] == [stepper.step(0.5), stepper.step(0.2)]
