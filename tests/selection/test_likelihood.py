"""The description's likelihood, against a normal density that SciPy evaluates in full."""

import numpy as np
import pytest
from scipy import linalg, signal, stats

from sysid_workbench.estimation.paths import Paths
from sysid_workbench.selection import likelihood
from sysid_workbench.selection.hypotheses import Hypotheses
from sysid_workbench.selection.likelihood import Disturbance, Series
from sysid_workbench.selection.priors import N_COORDINATES, Priors

N = 90
FORMS = {
    "lag": ({"tau1": 7.0}, [7, 1]),
    "three lags": ({"tau1": 9.0, "tau2": 3.0, "tau3": 0.5}, np.poly([-1 / 9, -1 / 3, -2]) * 13.5),
    "ringing": ({"tau1": 4.0, "damping": 0.2, "tau3": 2.0}, np.polymul([16, 1.6, 1], [2, 1])),
    "integrator": ({"tau1": 3.0, "integrates": 1.0}, [3, 1, 0]),
    "unstable": ({"tau1": -20.0, "tau2": 2.0}, np.polymul([-20, 1], [2, 1])),
}


def paths(shape, **given):
    numbers = dict.fromkeys(Paths.__dataclass_fields__, 0.0) | {"gain": 1.0} | given
    return Paths(**{name: np.full(shape, value) for name, value in numbers.items()})


def response(above, below, delay, u):
    """On a clock four times as fine, read just before each sample's input acts."""
    fine = np.concatenate([np.zeros(round(4 * delay)), np.repeat(u - u[0], 4)])
    b, a, _ = signal.cont2discrete((above, below), 1 / 4)
    return signal.lfilter(b[0], a, fine)[: 4 * len(u) : 4]


@pytest.mark.parametrize(("numbers", "below"), FORMS.values(), ids=FORMS)
def test_paths_are_sampled_exactly(numbers, below):
    u = np.random.default_rng(0).normal(size=N)
    own = paths(1, gain=2.0, lead=-3.0, delay=2.25, **numbers)
    expected = response([-3, 2], below, 2.25, u)
    np.testing.assert_allclose(own.respond(u - u[0])[0], expected, atol=2e-5 * expected.std())
    step = response([-3, 2], below, 2.25, np.append(0, np.ones(N)))[1:]
    np.testing.assert_allclose(own.step_responses(np.arange(N))[0], step, atol=2e-5 * step.std())


@pytest.mark.parametrize("form", ["three lags", "ringing", "unstable"])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("lag", [0.0, 4.0])
def test_the_likelihood_is_that_of_the_full_covariance(form, gaps, lag):
    (numbers, below), rng, rows = FORMS[form], np.random.default_rng(1), np.arange(N)
    u, y = rng.normal(size=(2, N)), rng.normal(size=N)
    y[[5, 40, 41] if gaps else []] = np.nan
    first = paths((1, 1), lead=1.0, delay=1.5, **numbers)
    both = Paths.joined([first, paths((1, 1), tau1=7.0)], axis=1)
    drift = 0.0 if lag else 0.05
    noise = Disturbance(*np.array([[0.3], [0.8], [12.0], [0.0], [lag], [drift], [0.0], [0.0]]))
    priors, series = np.array([5.0, 0.7, 2.0, 1.5, 1.0, 0.0]), Series(u, y, np.array([0, N]))
    found = likelihood.products(series, noise, both, np.arange(2), np.array([[0, 0.6]]))
    own, factor = likelihood.integrated(*found, priors[None])

    main = response([1], below, 1.5, u[0]) + u[0, 0], response([1, 0], below, 1.5, u[0])
    other = response([1], [7, 1], 0, np.append(u[1, 0] + 0.6, u[1]))[1:] + u[1, 0] + 0.6
    table = np.column_stack([np.ones(N), rows / N, *main, other, 0 * rows])
    stay, long = np.exp(-1 / lag) if lag else 0.0, np.arange(3 * N)
    smoothing = linalg.toeplitz((1 - stay) * stay**long, 0 * long)[-N:]
    coloured = 0.64 * smoothing @ linalg.toeplitz(np.exp(-long / 12)) @ smoothing.T
    covariance = 0.09 * np.eye(N) + coloured
    covariance += drift**2 * np.minimum.outer(rows, rows) + table * priors**2 @ table.T
    known = ~np.isnan(y)
    covariance = covariance[np.ix_(known, known)]
    expected = stats.multivariate_normal(cov=covariance).logpdf(y[known])
    assert own[0] - known.sum() * np.log(2 * np.pi) / 2 == pytest.approx(expected, abs=2e-3)
    mean = priors**2 * (table[known].T @ np.linalg.solve(covariance, y[known]))
    assert likelihood.coefficients(factor, priors[None], 0.0)[0] == pytest.approx(mean, abs=1e-3)


def test_a_load_is_whitened_as_noise_through_the_plant():
    rng, (pole, rho), n = np.random.default_rng(2), np.exp([-1 / 7, -1 / 12]), 4000
    white = rng.normal(size=n)
    y = signal.lfilter([(1 - pole) * 0.8 * np.sqrt(1 - rho**2)], np.poly([pole, rho]), white)
    noise = Disturbance(*np.array([[1e-5], [0.8], [12.0], [1.0], [0.0], [0.0], [0.0], [0.0]]))
    series = Series(np.zeros((1, n)), y, np.array([0, n]))
    found, _ = likelihood.products(
        series, noise, paths((1, 1), tau1=7.0), np.arange(1), np.zeros((1, 1))
    )
    assert found[0, 0, 0] == pytest.approx(white @ white, abs=3)


def test_draws_that_share_a_pass_do_not_touch_each_other():
    rng = np.random.default_rng(3)
    series = Series(rng.normal(size=(3, N)), rng.normal(size=N), np.array([0, 30, N]))
    hypotheses = Hypotheses(series, Priors(N, (0, 20), {1.0: 1.0, 10.0: 0.5}), np.zeros(3))
    z = rng.random((19, 4, N_COORDINATES))
    alone = [hypotheses.scores(each[None])[0] for each in z]
    np.testing.assert_allclose(hypotheses.scores(z), alone, rtol=1e-9)


@pytest.mark.parametrize(
    ("numbers", "below"),
    [
        FORMS["lag"],
        ({"tau1": 9, "tau2": 3}, [27, 12, 1]),
        ({"tau1": 4, "damping": 0.1}, [16, 0.8, 1]),
    ],
)
def test_a_load_swings_the_output_by_its_steady_deviation(numbers, below):
    noise = Disturbance(*np.array([[0.0], [0.8], [12.0], [1.0], [0.0], [0.0], [0.0], [0.0]]))
    a, b, c, _ = signal.tf2ss([0.8 * np.sqrt(2 * 12)], np.polymul(below, [12, 1]))
    variance = c @ linalg.solve_continuous_lyapunov(a, -b @ b.T) @ c.T
    assert noise.load_swings(paths(1, **numbers)) ** 2 == pytest.approx(variance[0])
