import warnings
from functools import cache

import numpy as np
import pytest
from sympy import Eq

import sysid_workbench as wb
from sysid_workbench import qualitative as q


def multi(**settings):
    return wb.MultiModel(**{"n_models": 2} | settings)


RECIPES = {
    "noe": lambda: multi(na=1, nb=1),
    "narmax": lambda: multi(structure="narmax", validity="gaussian", nk=0),
    "parallel": lambda: multi(structure="parallel", validity="softmax", na=1, nb=3),
    "polynomial": lambda: multi(structure="narx", local_model="polynomial", na=1, nb=1),
    "static": lambda: multi(structure="narx", na=0, nb=1, nk=0),
    "elman": lambda: wb.NeuralModel(layers=(3,), restarts=1),
    "perceptron": lambda: wb.NeuralModel(
        structure="noe", layers=(3,), activation="sigmoid", restarts=1
    ),
    "state_space": lambda: multi(structure="state_space", na=1, nb=2),
    "elman with lags": lambda: wb.NeuralModel(layers=(2,), na=1, restarts=1),
    "fuzzy": lambda: wb.FuzzyModel(na=1, nb=1),
    "blocks": lambda: wb.BlockModel(form="wiener_hammerstein", na=2, nb=1, nk=1, bends=2),
    "statespace": lambda: wb.StateSpaceModel(
        order=2, units=2, nk=1, trainer=wb.trainer("lm", iterations=15)
    ),
}


def grey_box():
    """Two tanks in a row, of which the upper is not measured."""
    upper, level, pump = (q.Variable(name, "0 inf") for name in ("upper", "level", "pump"))
    f, g = (q.increasing(name, through=[("0", "0")]) for name in "fg")
    qde = q.QDE([Eq(q.d(upper), pump - f(upper)), Eq(q.d(level), f(upper) - g(level))])
    train, test = wb.examples.tanks.experiment()
    with warnings.catch_warnings(action="ignore"):
        recipe = wb.GreyBoxModel(qde, pieces=2, restarts=1, iterations=10)
        return recipe.fit(train[:300]), test[:60]


@pytest.fixture(scope="session")
def fitted(coupled):
    """Fits a family by its name, once, and gives the model with fresh data."""

    @cache
    def fit(name):
        if name == "grey box":
            return grey_box()
        with warnings.catch_warnings(action="ignore"):
            train, test = (coupled(n, seed) for n, seed in ((300, 0), (60, 1)))
            train, test = (d.replace(u=3 * d.u + 10, y=2 * d.y - 50) for d in (train, test))
            if name == "committee":
                parts = {
                    "noe": train[50:],
                    "state_space": train,
                    "elman": train[:250],
                    "fuzzy": train,
                }
                members = tuple(RECIPES[each]().fit(part) for each, part in parts.items())
                return wb.Committee(members, members[1]), test
            return RECIPES[name]().fit(train), test

    return fit


@pytest.fixture(params=[*RECIPES, "grey box", "committee"])
def family(request, fitted):
    """A model of each family, and test data for it."""
    return fitted(request.param)


@pytest.fixture(scope="session")
def residual(coupled):
    """A model that needs measured outputs, and test data for it."""
    return multi(structure="narx", validity="reinforced").fit(coupled()), coupled(60, 1)


@pytest.fixture(scope="session")
def second_order():
    """y[k] = 0.4 + 1.5·y[k-1] - 0.7·y[k-2] + u[k-1] + 0.5·u[k-2], every 2 s."""
    recipe = wb.MultiModel(n_models=1, structure="narx")
    return recipe.from_coefficients([[0.4, 1.5, -0.7, 1.0, 0.5]], sample_time=2.0)


@pytest.fixture(scope="session")
def first_order():
    """Makes y[k] = a·y[k-1] + u[k-1]."""

    def make(a):
        return wb.MultiModel(na=1, nb=1, n_models=1).from_coefficients([np.array([0, a, 1.0])])

    return make


OVERFLOW = """
    variable pump, spill: 0 inf
    variable upper, level: 0 FULL
    constant k: 0 inf
    d(upper) = 0.09*pump - 0.2*sqrt(upper)
    d(level) = 0.2*sqrt(upper) - k*abs(level)**0.5
    enter overflow: upper == FULL and d(upper) > 0
    region overflow
    spill = 0.09*pump - 0.2*sqrt(upper)
    d(level) = 0.2*sqrt(upper) - k*abs(level)**0.5 + spill/2
    enter main: spill <= 0
"""


@pytest.fixture(scope="session", params=["process", "regions"])
def physical(request):
    """A process model, or a grey box with regions, and test data for it."""
    train, test = wb.examples.tanks.experiment()
    regions = wb.GreyBoxModel(OVERFLOW, landmarks={"FULL": 10.0}, restarts=1)
    recipe, known = (
        (wb.ProcessModel(poles=2), {"delay": (1, 10)})
        if request.param == "process"
        else (regions, {})
    )
    with warnings.catch_warnings(action="ignore"):
        return recipe.fit(train[:300].replace(held=True), **known), test[:150]
