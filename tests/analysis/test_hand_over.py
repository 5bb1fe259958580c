"""Models in CasADi."""

import sys

import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


def assert_casadi_agrees(model, test):
    step, x, y = model.to_casadi(), model.dynamics().initial_state(test.u, test.y[:10]), []
    for u in test.u[10:]:
        x, outputs = step(x, u)
        y.append(outputs.full().ravel())
    np.testing.assert_allclose(y, model.simulate(test.u, test.y[:10])[10:], rtol=0, atol=1e-9)


def test_casadi_agrees(family):
    assert_casadi_agrees(*family)


def test_casadi_agrees_on_physical_models(physical):
    assert_casadi_agrees(*physical)


def test_casadi_takes_measurements_where_the_model_needs_them(residual):
    model, test = residual
    view = model.dynamics()
    given = view.initial_state(test.u, test.y[:5]), test.u[5], test.y[5]
    np.testing.assert_allclose(
        model.to_casadi()(*given)[0].full().ravel(), view.advance(*given), atol=1e-9
    )


def test_a_missing_casadi_is_named(second_order, monkeypatch):
    monkeypatch.setitem(sys.modules, "casadi", None)
    with pytest.raises(wb.WorkbenchError, match='pip install "casadi"'):
        second_order.to_casadi()
