"""Intervals against a known truth, on simulated records."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

GIVEN = wb.MultiModel(na=1, nb=1, nk=1, n_models=1)


def record(u, seed, pole=0.0, curve=lambda u: u):
    noise = np.random.default_rng(seed).standard_normal(len(u))
    return wb.Dataset(
        u, 5 + lfilter([0, 0.6], [1, -0.8], curve(u)) + lfilter([0.1], [1, -pole], noise)
    )


@pytest.mark.slow
@pytest.mark.parametrize("pole", [0.0, 0.9])
def test_intervals_cover_at_their_level(pulses, pole):
    gains, poles, samples = [], [], []
    for seed in range(60):
        model, test = (
            GIVEN.fit(record(pulses(seed, 500), seed, pole)),
            record(pulses(99), 99 + seed, pole),
        )
        gain, a = (
            model.gains(level=0.8).iloc[0],
            model.parameters(0.8).filter(like="y[k-1]", axis=0),
        )
        low, high = model.interval(test.u, test.y[:20], level=0.8)
        gains.append(gain.low < 3 < gain.high)
        poles.append(a.low.item() < 0.8 < a.high.item())
        samples.append(((low < test.y) & (test.y < high))[20:].mean())
    assert 0.7 < np.mean(gains) < 0.95 and 0.7 < np.mean(poles) < 0.95
    assert 0.8 < np.mean(samples) < 0.88  # The band also allows for a plant that wanders.


def test_a_static_line_has_the_interval_of_the_textbook(pulses):
    u = np.random.default_rng(0).standard_normal(2000)
    y = 2 * u + np.random.default_rng(1).standard_normal(2000)
    (slope, _), covariance = np.polyfit(u, y, 1, cov=True)
    gain = wb.MultiModel(na=0, nb=1, nk=0, n_models=1).fit(wb.Dataset(u, y)).gains().iloc[0]
    assert gain.value == pytest.approx(slope, rel=1e-3)
    assert 0.99 < (gain.high - gain.value) / (1.96 * covariance[0, 0] ** 0.5) < 1.4


def test_a_slightly_wrong_structure_widens_the_interval(pulses):
    covered = []
    for seed in range(10):
        gain = (
            GIVEN.fit(record(pulses(seed), seed, curve=lambda u: u - 0.15 * u**3))
            .gains(0.0)
            .iloc[0]
        )
        covered.append(gain.low < 3 < gain.high < 3.6)
    assert sum(covered) >= 8


@pytest.mark.parametrize(
    "recipe",
    [
        wb.MultiModel(n_models=2, na=1, nb=1),
        wb.MultiModel(n_models=1, structure="state_space", na=1, nb=1),
        wb.NeuralModel(layers=(3,), restarts=2),
        wb.FuzzyModel(na=1, nb=1),
        "committee",
    ],
    ids=["multimodel", "state space", "neural", "fuzzy", "committee"],
)
def test_every_family_has_intervals(recipe, pulses, tmp_path):
    train, test = (record(pulses(seed), seed) for seed in (0, 1))
    if recipe == "committee":
        members = tuple(GIVEN.fit(train[start : start + 600]) for start in (0, 200, 400))
        model = wb.Committee(members, GIVEN.fit(train))
    else:
        model = recipe.fit(train)
    gain, (low, high) = model.gains(level=0.999).iloc[0], model.interval(test.u, test.y[:20])
    assert 2.3 < gain.low < 3 < gain.high < 3.7
    assert 0.92 < ((low < test.y) & (test.y < high))[20:].mean() < 0.99
    assert list(model.parameters()) == ["value", "low", "high"]
    model.save(tmp_path / "model.json")
    assert wb.load(tmp_path / "model.json").gains().equals(model.gains())


def test_an_input_that_never_moves_has_an_undetermined_gain(pulses):
    data = record(pulses(0), 0)
    model = GIVEN.fit(wb.Dataset(np.c_[data.u, np.ones(1000)], data.y))
    assert np.isfinite(model.gains().high).tolist() == [True, False]
    assert "Gain u2 -> y: undetermined" in str(model)


def test_the_scale_of_a_hidden_state_is_undetermined(pulses):
    qde = """
        variable u: -inf 0 inf
        variable x: -inf 0 inf
        variable y: -inf 0 inf
        constant k1: 0 inf
        constant k2: 0 inf
        constant k3: 0 inf
        constant k4: 0 inf
        d(x) = k1 * u - k2 * x
        d(y) = k3 * x - k4 * y
    """
    u = pulses(0, 400)
    y = lfilter([0, 0.02, 0.018], np.poly([0.9, 0.7]), u)
    data = wb.Dataset(u, y + 0.005 * np.random.default_rng(0).standard_normal(400), 1.0)
    table = wb.GreyBoxModel(qde, restarts=2).fit(data).parameters()
    assert np.isfinite(table.high[["k1", "k2", "k3", "k4"]]).tolist() == [False, True, False, True]


def test_several_experiments_are_scored_together(pulses):
    first, second, third = (record(pulses(seed, 300), seed) for seed in range(3))
    model = GIVEN.fit(first)
    apart = [model.score(each, 20).free_run.rmse for each in (second, third)]
    assert model.score([second, third], 20).free_run.rmse == pytest.approx(
        np.sqrt(np.mean(np.square(apart)))
    )
    assert not model.validate([second, third]).residuals.findings
    assert f"{len(second) + len(third)} samples in 2 records" in str(
        model.validate([second, third])
    )


def test_given_coefficients_are_exact_and_a_bad_level_is_named():
    model = replace(GIVEN).from_coefficients([[0.0, 0.5, 1.0]])
    assert model.gains(0.0).iloc[0].tolist() == pytest.approx([2, 2, 2])
    with pytest.raises(wb.WorkbenchError, match="level must lie between 0 and 1"):
        model.gains(0.0, level=95)
