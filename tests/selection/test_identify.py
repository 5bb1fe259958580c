import itertools
from dataclasses import dataclass
from typing import ClassVar

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

ERROR = "held-back free-run error"


def quick(data, **options):
    return wb.identify(data, "quick", **{"progress": False, "n_jobs": 1} | options)


def white(n, channels=1, seed=0):
    return np.random.default_rng(seed).standard_normal((n, channels))


@pytest.fixture(scope="module")
def tanks():
    train, test = wb.examples.tanks.experiment()
    return train[:500], test, quick(train[:500])


def test_a_nonlinear_plant_gets_a_far_better_model_than_linear_arx(tanks):
    _, test, result = tanks
    linear = result.best.baseline.score(test).free_run.rmse
    assert result.best.score(test).free_run.rmse < linear / 2
    assert result.best_single.score(test).free_run.rmse < linear / 2
    assert len(result.best_single.equations()) > 0


def test_the_table_lists_linear_arx_and_every_candidate(tanks):
    table = tanks[2].table
    assert table["model"].tolist().count("linear ARX") == 1
    assert table["role"].tolist().count("best") == 1
    assert table.loc[table["rejected"] == "", ERROR].is_monotonic_increasing
    assert table.loc[table["role"].str.startswith("best"), "rejected"].eq("").all()
    shown = sum(len(c.get_offsets()) for c in wb.plots.plot_search(tanks[2]).axes[0].collections)
    assert shown == (table["rejected"] == "").sum()


@pytest.mark.slow
def test_workers_do_not_change_the_result(tanks):
    train, test, result = tanks
    other = quick(train, n_jobs=2)
    pd.testing.assert_frame_equal(other.table, result.table, check_exact=True)
    np.testing.assert_array_equal(other.best.free_run(test), result.best.free_run(test))


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_result(tanks):
    from distributed import Client

    with (
        Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as client,
        joblib.parallel_config(backend="dask"),
    ):
        other = quick(tanks[0], n_jobs=-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) >= len(other.table) - 2
    pd.testing.assert_frame_equal(other.table, tanks[2].table, check_exact=True)


@pytest.mark.parametrize(("noise", "colour"), [(0.0, 0.0), (0.2, 0.0), (0.2, 0.9)])
def test_a_linear_plant_gets_a_linear_model(noise, colour):
    u = white(600)[:, 0]
    y = lfilter([0, 0, 1, 0.5], [1, -1.5, 0.7], u) + lfilter(
        [noise], [1, -colour], white(600, seed=1)[:, 0]
    )
    best = quick(wb.Dataset(u, y)).best
    assert best.family.name == "process" and best.gains().iloc[0].value == pytest.approx(
        7.5, rel=0.05
    )


def test_pure_noise_is_called_so():
    with pytest.warns(wb.WorkbenchWarning, match="explains under a tenth"):
        result = quick(wb.Dataset(white(500), white(500, seed=1)))
    gain = result.best.gains().iloc[0]
    assert gain.low < 0 < gain.high


@pytest.mark.slow
def test_an_output_that_reacts_at_once_gets_no_delay():
    train, test = wb.examples.sine.experiment()
    result = quick(train[:300])
    assert result.best_single.recipe.nk in (0, (0,))
    assert result.best.score(test).free_run.fit > 99


@pytest.mark.slow
def test_the_delays_of_four_inputs_are_found_without_trying_every_combination():
    u, delays = white(1000, 4), (1, 7, 3, 12)
    y = sum(
        lfilter([0] * d + [1], [1, -0.6], column) for d, column in zip(delays, u.T, strict=True)
    )
    result = quick(wb.Dataset(u, y + 0.1 * white(1000, seed=1)[:, 0]))
    response = result.best.step_response(samples=20)
    assert tuple(np.argmax(np.abs(response.y[:, 0] - response.rest) > 0.1, axis=0)) == delays
    assert len(result.table) < 200


@pytest.mark.slow
def test_a_long_record_is_screened_and_refined():
    u = white(9000)[:, 0]
    y = lfilter([0, 0.3], [1, -0.7], np.tanh(lfilter([0.6], [1, -0.8], u)))
    train, test = wb.Dataset(u, y).split(7000)
    result = quick([train[:3000], train[3000:]])
    assert result.best_single.score(test).free_run.fit > 95
    assert result.best_single.channels.y.high == train.y.max()


@pytest.mark.usefixtures("own_registry")
@pytest.mark.slow
def test_registered_plugins_take_part_and_their_failures_are_listed():
    @wb.register
    @dataclass(frozen=True)
    class Waves:
        kind: ClassVar[str] = "local_model"
        name: ClassVar[str] = "waves"

        def features(self, phi):
            return np.c_[np.ones(len(phi)), phi, np.sin(9 * phi), np.cos(9 * phi)]

    @wb.register
    @dataclass(frozen=True)
    class Broken:
        kind: ClassVar[str] = "clusterer"
        name: ClassVar[str] = "broken"

        def partition(self, problem, n_clusters, rng):
            raise RuntimeError("out of order")

    u = white(300)[:, 0]
    result = quick(wb.Dataset(u, lfilter([0, 1], [1, -0.5], u + np.sin(9 * u / u.std()))), n_jobs=2)
    assert result.best_single.recipe.local_model.name == "waves"
    reasons = result.table.loc[result.table["clusterer"] == "broken", "rejected"]
    assert reasons.str.contains('clusterer "broken" failed. RuntimeError: out of order').all()
    assert len(reasons) > 0


@pytest.mark.usefixtures("own_registry")
def test_a_model_that_explodes_in_free_run_is_never_chosen():
    @wb.register
    @dataclass(frozen=True)
    class Explosive:
        """Exact within the training range, and wild a little outside it."""

        kind: ClassVar[str] = "local_model"
        name: ClassVar[str] = "explosive"

        def features(self, phi):
            return np.c_[np.ones(len(phi)), phi, np.abs(phi) + 1e4 * (np.abs(phi) > 1.95) * phi**2]

    u = np.random.default_rng(0).uniform(-1, 1, 300)
    result = quick(wb.Dataset(u, np.abs(u)))
    tried = result.table[result.table["model"].str.contains("explosive")]
    assert tried["rejected"].str.contains("Unstable|Diverged").any()
    assert np.abs(result.best.simulate(1.2 * u)).max() < 2
    assert result.best.score(wb.Dataset(u[::-1], np.abs(u[::-1]))).free_run.fit[0] > 90


@pytest.mark.parametrize("signal", [KeyboardInterrupt, wb.Cancelled])
def test_an_interrupt_keeps_the_best_so_far(tanks, signal):
    train, test, whole = tanks

    def stop(share, text):
        if share > 0.3:
            raise signal

    with pytest.warns(wb.WorkbenchWarning, match="interrupted"):
        result = quick(train, progress=stop)
    assert result.interrupted
    assert 1 < len(result.table) < len(whole.table)
    assert result.best.score(test).free_run.fit > 70


def test_an_empty_channel_is_named():
    with pytest.raises(wb.WorkbenchError, match='"u" has no value in 100 rows'):
        wb.identify(wb.Dataset(np.full(100, np.nan), white(100)))


@pytest.mark.parametrize("at", range(20))
def test_a_cancel_that_comes_only_once_is_never_lost(at):
    calls = itertools.count()

    def stop(share, text):
        if next(calls) == at:
            raise wb.Cancelled

    with pytest.raises(wb.Cancelled):
        wb.ProcessModel().fit(wb.examples.gas_furnace(), progress=stop)


@pytest.mark.parametrize(
    ("options", "n", "message"),
    [
        ({"effort": "hard"}, 100, "quick, normal"),
        ({"seed": -1}, 100, "seed"),
        ({}, 20, "Too few"),
        ({"delay": 190}, 200, "delay of 190 samples"),
    ],
)
def test_mistakes_are_named(options, n, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.identify(wb.Dataset(white(n), white(n, seed=1)), **options)
