"""A multimodel that can be read: its regimes, its local models and their number."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.families.multimodel.regime_map import regime_map

LOCAL = wb.MultiModel(na=1, nb=1, nk=3, n_models=3, index_on=["y[k-1]"], fitting="local")


def tank(seed, noise=0.05, n=1500):
    """h' = (u - √h) / 4 behind a dead time of two samples, which last 2 s each."""
    u = wb.signals.pulses(n, 1.0, 3.0, width=(15, 60), seed=seed).ravel()
    h = np.full(n, u[0] ** 2)
    for k in range(3, n):
        h[k] = h[k - 1] + (u[k - 3] - np.sqrt(h[k - 1])) / 4
    e = np.random.default_rng(seed).standard_normal(n)
    return wb.Dataset(u, h + noise * h.std() * e, time=2.0 * np.arange(n))


def against_the_tank(table):
    """Value, low and high of each regime's gain and time constant, over the plant's own."""
    root = np.sqrt(table.ranges["mean"].to_numpy())
    truth = np.c_[2 * root, -2 / np.log(1 - 1 / (8 * root))]
    ends = ("", " low", " high")
    return np.array([table.dynamics[["K" + end, "tau" + end]].to_numpy() / truth for end in ends])


@pytest.fixture(scope="module")
def local():
    return LOCAL.fit(tank(0))


@pytest.mark.slow
def test_local_models_are_the_plants_linearisations_and_joint_ones_are_not():
    recipe, records = replace(LOCAL, validity="softmax"), [tank(seed) for seed in range(8)]
    tables = [recipe.fit(data).regime_table() for data in records]
    value, low, high = np.stack([against_the_tank(table) for table in tables], axis=1)
    assert np.median(np.abs(value - 1)) < 0.04
    assert np.abs(value - 1).max() < 0.2
    assert np.mean((low < 1) & (high > 1)) > 0.85
    assert np.median(high - low) < 0.4
    for table in tables:
        assert table.dynamics["theta"].to_numpy() == pytest.approx(4.0, abs=0.01)
    joint = replace(recipe, fitting="joint").fit(records[0]).regime_table()
    assert np.nanmax(np.abs(against_the_tank(joint)[0] - 1)) > 0.4
    assert 'fitting="local"' in " ".join(joint.notes)


def test_ranges_and_shares_are_those_of_the_samples_nearest_each_centre(local):
    y, table = tank(0).y[2:-1, 0], local.regime_table()
    centres = np.array([each.centre["y[k-1]"] for each in local.local_models()])
    labels = np.abs(y[:, None] - centres).argmin(axis=1)
    assert table.shares == pytest.approx(np.bincount(labels) / len(y), abs=0.003)
    for i, found in enumerate(table.ranges.to_numpy()):
        low, high = np.quantile(y[labels == i], [0.025, 0.975])
        assert found == pytest.approx([low, y[labels == i].mean(), high], rel=0.01)


def test_the_table_survives_saving_and_can_be_taken_from_other_data(local, tmp_path):
    local.save(tmp_path / "model.json")
    loaded = wb.load(tmp_path / "model.json")
    assert repr(loaded.regime_table()) == repr(local.regime_table())
    assert loaded.recipe.fitting == "local"
    low = wb.Dataset(np.full(50, 1.2), np.full(50, 1.44), time=2.0 * np.arange(50))
    other = loaded.regime_table(low)
    assert sorted(other.shares) == [0, 0, 1]
    assert "never counts most in these data" in other.notes[0]


def test_given_local_models_read_as_they_were_written():
    recipe = wb.MultiModel(na=1, nb=1, index_on=["u[k-1]"])
    model = recipe.from_coefficients([[0, 0.8, 0.5], [0, 1.1, 1.0]], centres=[0.0, 1.0])
    with pytest.raises(wb.WorkbenchError, match="Give regime_table the data"):
        model.regime_table()
    table = model.regime_table(wb.Dataset(np.repeat([0.1, 0.9], [31, 11]), np.zeros(42)))
    assert table.shares == pytest.approx([31 / 41, 10 / 41])
    first = table.dynamics.iloc[0]
    assert [first["K"], first["tau"]] == pytest.approx([2.5, -1 / np.log(0.8)], rel=1e-3)
    assert table.notes == ["In regime 2, the local model alone does not settle after a step."]
    assert [line.label for line in regime_map(table).graphs[0].lines] == [
        "regime 1: 76 %",
        "regime 2: 24 %, no steady gain",
    ]


def test_the_map_draws_the_numbers_of_the_table(local):
    boxes, gains = wb.plots.plot_regime_map(local).axes[:2]
    table = local.regime_table()
    spans = [(line.get_xdata().min(), line.get_xdata().max()) for line in boxes.lines]
    np.testing.assert_allclose(spans, table.ranges[["low", "high"]])
    bars = [line.get_ydata() for line in gains.lines[1::3]]
    np.testing.assert_allclose(bars, table.dynamics[["K low", "K high"]])
    with pytest.raises(wb.WorkbenchError, match='No input is named "valve"'):
        wb.plots.plot_regime_map(local, "valve")


def test_a_dead_time_shows_no_numerical_dust():
    u, y = (x[:, 0] for x in (tank(0).u, tank(0).y))
    table = replace(LOCAL, nk=1).fit(wb.Dataset(u[:-2], y[2:])).regime_table()
    assert (table.dynamics[["theta", "theta low", "theta high"]] == 0).all(axis=None)


def test_parallel_local_models_are_not_passed_off_as_linearisations():
    with pytest.warns(wb.WorkbenchWarning, match="not the plant's in its own"):
        replace(LOCAL, structure="parallel").fit(tank(0, n=400))


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore:In the structure "parallel"')
@pytest.mark.parametrize("structure", ["noe", "narx", "narmax", "parallel", "state_space"])
def test_each_structure_is_fitted_locally_across_gaps_and_channels(structure, coupled):
    data = coupled()
    y = data.y.copy()
    y[100:130] = np.nan
    recipe = wb.MultiModel(na=1, nb=1, n_models=2, structure=structure, fitting="local")
    model = recipe.fit(data.replace(y=y))
    assert (model.score(data).free_run.fit > 60).all()
    assert model.regime_table().dynamics["K"].notna().sum() == 8


@pytest.mark.slow
def test_the_held_back_count_is_one_for_linear_plants_and_more_for_the_tank():
    recipe = wb.MultiModel(n_models="auto")
    for seed in range(5):
        u = wb.signals.pulses(800, 0.0, 1.0, width=(5, 30), seed=seed).ravel()
        e = lfilter([0.02], [1, -0.9], np.random.default_rng(seed).standard_normal(800))
        data = wb.Dataset(u, lfilter([0, 0.1, 0.1], [1, -1.5, 0.7], u) + e)
        assert recipe.fit(data).n_models == 1
    model = replace(recipe, na=1, nb=1, nk=3).fit(data := tank(0, noise=0.01))
    assert model.n_models > 1
    assert model.recipe.n_models == "auto"
    assert model.recipe.regimes(data).n_clusters == model.n_models


def test_the_held_back_count_needs_a_free_run():
    with pytest.raises(wb.WorkbenchError, match='validity "simple" has none'):
        wb.MultiModel(n_models="auto", validity="simple", structure="narx").fit(tank(0, n=200))


def test_a_bank_of_models_names_the_known_fault_and_admits_an_unknown_one():
    rng = np.random.default_rng(0)
    u, y, gain = rng.choice([-1.0, 1.0], 300), np.zeros(300), np.repeat([1.0, 0.5, -1.0], 100)
    for k in range(1, 300):
        y[k] = 0.8 * y[k - 1] + gain[k] * u[k - 1] + 0.1 * rng.standard_normal()
    y[50] = np.nan
    recipe = wb.MultiModel(na=1, nb=1, validity="reinforced", structure="narx")
    bank, data = recipe.from_coefficients([[0, 0.8, 1.0], [0, 0.8, 0.5]]), wb.Dataset(u, y)
    table = bank.regime_now(data, noise=0.1)
    regime = table["regime"].to_numpy()
    assert [set(regime[start : start + 35]) for start in (10, 60, 110, 210)] == [{1}, {1}, {2}, {0}]
    assert np.isnan(regime[50])
    errors = y[21:31] - 0.8 * y[20:30] - u[20:30]
    assert table["error 1"][30] == pytest.approx(np.sqrt(np.mean(errors**2)) / 0.1)
    assert set(bank.regime_now(data)["regime"][210:]) == {2}
    for given, unknown in (({"noise": 0.1}, True), ({}, False)):
        figure = wb.plots.plot_regime_now(data, bank, **given)
        assert any((line.get_ydata() == 0).any() for line in figure.axes[1].lines) == unknown
    for bad, cause in (({"noise": 0}, "noise needs"), ({"memory": 0}, "memory")):
        with pytest.raises(wb.WorkbenchError, match=cause):
            bank.regime_now(data, **bad)


def test_only_residual_validities_tell_the_regime_now(local):
    with pytest.raises(wb.WorkbenchError, match="residual validities"):
        local.regime_now(tank(1, n=50))
