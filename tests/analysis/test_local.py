from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb


def test_terms_poles_and_gains_are_in_the_users_units():
    u = np.random.default_rng(0).normal(size=2000)
    y = signal.lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)
    data = wb.Dataset(1000 * u, y + 273.15, inputs=["pump"], outputs=["T"])
    (local,) = wb.MultiModel(n_models=1, structure="narx").fit(data).local_models()
    expected = {"1": 54.63, "T[k-1]": 1.5, "T[k-2]": -0.7, "pump[k-1]": 1e-3, "pump[k-2]": 5e-4}
    assert list(local.terms["T"]) == list(expected)
    assert local.terms["T"] == pytest.approx(expected, rel=1e-3)
    np.testing.assert_allclose(np.poly(local.poles), [1, -1.5, 0.7], rtol=1e-3)
    assert local.gains[0, 0] == pytest.approx(7.5e-3, rel=1e-3)


@pytest.mark.parametrize("structure", ["narx", "parallel"])
def test_each_local_model_has_its_own_poles(structure):
    recipe = wb.MultiModel(structure=structure, index_on=["u[k-1]"])
    coefficients = [[0, 0.5, 2], [1, 1.7, -0.6, 1, 1], [0, 1, 1]]
    found = recipe.from_coefficients(coefficients, orders=[1, 2, 1], centres=[-1, 1, 3])
    stable, unstable, integrator = models = found.local_models()
    assert stable.poles == pytest.approx([0.5]) and stable.gains[0, 0] == pytest.approx(4)
    assert unstable.poles == pytest.approx([1.2, 0.5]) and not unstable.stable
    assert np.isnan(integrator.gains).all()
    assert stable.terms == {"y": {"y[k-1]": 0.5, "u[k-1]": 2.0}}
    assert unstable.centre == {"u[k-1]": 1.0}
    assert "1.2, 0.5 (unstable)" in repr(models)
    assert len(models.to_frame()) == 9


def test_a_polynomial_is_linearised_at_its_centre():
    recipe = wb.MultiModel(na=1, nb=1, local_model="polynomial")
    same = [0, 0.2, 1, 0.1, 0, 0.5]  # 0.2·y + u + 0.1·y² + 0.5·u²
    low, high = recipe.from_coefficients([same, same], centres=[[1, 0], [3, 2]]).local_models()
    assert [*low.poles, *high.poles] == pytest.approx([0.4, 0.8])
    assert high.gains[0, 0] == pytest.approx(3 / 0.2)
    assert high.terms["y"]["u[k-1]**2"] == 0.5


def test_residual_validities_and_several_outputs(residual):
    for local in residual[0].local_models():
        rows = [local.terms[name] for name in ("y1", "y2")]
        a, b = (
            np.array([[sum(r[f"{s}{j}[k-{lag}]"] for lag in (1, 2)) for j in (1, 2)] for r in rows])
            for s in "yu"
        )
        np.testing.assert_allclose(local.gains, np.linalg.solve(np.eye(2) - a, b), atol=1e-6)
        assert not local.centre


def test_a_plugin_without_a_symbolic_form_still_has_poles():
    @dataclass(frozen=True)
    class Bare:
        kind: ClassVar[str] = "local_model"
        name: ClassVar[str] = "bare"

        def features(self, phi):
            return phi

    model = wb.MultiModel(na=1, nb=1, local_model=Bare()).from_coefficients([[0.3, 1]])
    assert model.local_models()[0].poles == pytest.approx([0.3])
    assert '"bare" has no symbolic form' in repr(model.local_models())


def test_a_network_has_none(fitted):
    with pytest.raises(wb.WorkbenchError, match="no local models"):
        fitted("elman")[0].local_models()


def test_local_models_in_a_state_update(coupled):
    @dataclass(frozen=True)
    class Remembering:
        kind: ClassVar[str] = "structure"
        name: ClassVar[str] = "remembering"

        def build(self, task):
            circuit = task.circuit()
            state = circuit.state("x1")
            signals = task.map([state, *task.lags.inputs()], task.record.y[:, :1]).connect(circuit)
            circuit.store([state], signals[:1])
            return circuit.finish(signals[1:])

    model = wb.MultiModel(structure=Remembering(), nb=1, n_models=2).fit(coupled())
    for local in model.local_models():
        assert list(local.terms) == ["x1", "y1", "y2"]
        assert local.poles == pytest.approx([local.terms["x1"]["x1[k-1]"]])


@pytest.mark.parametrize(
    "settings", [{}, {"structure": "parallel"}, {"structure": "narx", "validity": "simple"}]
)
def test_terms_come_in_reading_order(settings, coupled):
    model = wb.MultiModel(index_on=["u2[k-2]", "y1[k-2]"], **settings).fit(coupled())
    expected = [f"{name}[k-{lag}]" for name in ("y1", "y2", "u1", "u2") for lag in (1, 2)]
    assert list(model.local_models()[0].terms["y1"]) == ["1", *expected]


def test_a_state_is_not_lost_to_an_output_of_its_name(coupled):
    data = coupled().replace(outputs=["x1", "x2"])
    (local,) = wb.MultiModel(structure="state_space", n_models=1, na=1).fit(data).local_models()
    states = [term.removesuffix("[k-1]") for term in local.terms["x1"] if term.startswith("x")]
    assert states[:2] == ["x1'", "x2'"] and list(local.terms) == [*states, "x1", "x2"]
