"""What the search must not be misled by, on simulated plants."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.engine.record import Record
from sysid_workbench.estimation.feedback import answers_at_once

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


def quick(data, **options):
    return wb.identify(data, "quick", **{"progress": False, "n_jobs": 1} | options)


def rmse(model, test):
    return model.score(test, 20).free_run.rmse.mean()


def valve(seed):
    rng = np.random.default_rng(seed)
    u = wb.signals.pulses(800, -1, 1, width=(5, 40), seed=rng)
    y = lfilter(
        [0, 0, 0, 0.03, 0.02], [1, -1.55, 0.6], np.clip(u - np.clip(u, -0.3, 0.2), -0.5, 0.6)
    )
    rng.standard_normal(800)
    return wb.Dataset(u[200:], (y + 0.05 * y.std() * rng.standard_normal(800))[200:])


@pytest.mark.slow
def test_what_a_linear_model_misses_of_a_curve_is_not_taken_for_drift():
    for best in (quick(valve(0)).best, wb.MultiModel().fit(valve(0))):
        assert not best.findings.drifting
        assert rmse(best, valve(1)) < rmse(best.baseline, valve(1)) / 2


@pytest.mark.slow
def test_a_tachometer_is_found_and_not_called_unexplained():
    rng = np.random.default_rng(0)
    u = np.sign(lfilter([1], np.poly([0.6] * 2), rng.standard_normal(1400)))
    y = np.abs(lfilter([0, 0.06, 0.04], [1, -1.6, 0.7], u))
    train, test = wb.Dataset(u, y + 0.01 * rng.standard_normal(1400)).split(800)
    result = quick(train)
    assert rmse(result.best, test) < 0.015 and not result.notes


@pytest.mark.slow
def test_an_output_that_no_input_moves_is_named():
    data, noise = valve(2), np.random.default_rng(0).standard_normal(600)
    (note,) = quick(wb.Dataset(data.u, np.column_stack([data.y, noise]))).notes
    assert 'under a tenth of the variance of "y2"' in note


@pytest.mark.slow
@pytest.mark.parametrize("known", [{}, {"plant": "integrating"}])
def test_a_long_log_of_a_servo_gives_an_integrator_with_friction(known):
    def servo(seed):
        rng, speed, position, u, y = np.random.default_rng(seed), 0.0, 0.0, [], []
        for push in lfilter([0.02], np.poly([0.95, 0.9]), rng.standard_normal(8000)) * 3:
            y.append(position)
            u.append(push)
            speed += 0.02 * (push - 0.5 * speed - 0.3 * np.tanh(30 * speed))
            position += 0.02 * speed
        return wb.Dataset(u, y + 1e-4 * rng.standard_normal(8000))

    result, test = quick(servo(0), **known), servo(1)
    assert "integrator" in result.best_single.description
    assert rmse(result.best, test) < rmse(result.best.baseline, test) / 3


@pytest.mark.slow
def test_a_short_log_with_many_channels_stays_near_arx():
    ratios = []
    for rng in map(np.random.default_rng, range(5)):
        u = lfilter([0.3], [1, -0.9], rng.standard_normal((750, 5)), axis=0)
        y = lfilter([0, 0.4], [1, -0.6], u @ rng.standard_normal((5, 3)), axis=0)
        y += lfilter([0.1], [1, -0.9], rng.standard_normal(y.shape), axis=0)
        train, test = wb.Dataset(u, y).split(150)
        best = quick(train).best
        ratios.append(rmse(best, test) / rmse(best.baseline, test))
    assert np.median(ratios) < 1.15 and max(ratios) < 1.5


@pytest.mark.slow
def test_every_family_takes_part_and_one_model_stands_for_the_committee():
    rng = np.random.default_rng(0)
    u, load = (lfilter([0.04], np.poly([0.92] * 2), rng.standard_normal(2000)) for _ in range(2))
    level = wb.examples.tanks.simulate(np.clip(5 + 2 * u + 0.2 * load, 0, None)).y
    train, test = wb.Dataset(u, level).split(1000)
    result = wb.identify(train, progress=False, n_jobs=1)
    tried = " ".join(result.table["model"])
    for word in ("noe", "elman", "fuzzy", "process", "Hammerstein", "friction", "state space"):
        assert word in tried
    assert isinstance(result.best, wb.Committee)
    assert rmse(result.best_single, test) < 1.1 * rmse(result.best, test)
    ours, arx = (m.score(test).one_step.rmse for m in (result.best, result.best.baseline))
    assert ours < 1.1 * arx
    assert np.isfinite(result.best_single.gains().to_numpy()).all()


@pytest.mark.slow
def test_a_long_record_grows_a_model_down_to_its_noise():
    u, e = np.random.default_rng(0).standard_normal((2, 10_000))
    y = lfilter([0.3], [1, -1.2, 0.6], np.minimum(lfilter([0, 0.6], [1, -0.85], u), 0.4))
    result = wb.identify(wb.Dataset(u, y + 0.005 * e)[:8000], progress=False, n_jobs=1)
    assert rmse(result.best, wb.Dataset(u, y)[8000:]) < 0.002


@pytest.mark.slow
def test_a_search_can_start_at_once_after_one_on_processes_was_cancelled():
    train = wb.examples.tanks.experiment()[0][:500]
    for last in (2, 5):  # The first report opens the stage; at these, workers are busy.
        texts = []

        def stop(share, text, texts=texts, last=last):
            texts.append(text)
            if texts.count("Trying each family") >= last:
                raise wb.Cancelled

        assert quick(train, n_jobs=2, progress=stop).interrupted
    assert not quick(train, n_jobs=2).interrupted


def coupled(seed, at_once):
    """The input follows the last output. The output answers it within the row, or else a
    controller answers the output there."""
    rng = np.random.default_rng(seed)
    (u, y), (push, noise) = np.zeros((2, 1200)), rng.standard_normal((2, 1200))
    for k in range(1, 1200):
        u[k] = 0.5 * u[k - 1] - 0.4 * y[k - 1] + push[k]
        y[k] = 0.6 * y[k - 1] + 0.3 * u[k - 1] + at_once * u[k] + 0.3 * noise[k]
        u[k] -= 0.8 * y[k] * (not at_once)
    return wb.Dataset(u, y)


@pytest.mark.parametrize("seed", range(10))
def test_a_plant_s_answer_within_the_row_is_told_from_a_controller_s(seed):
    for at_once in (0.0, 0.5):
        data = coupled(seed, at_once)
        assert answers_at_once(Record(data.u, data.y), [0], np.ones((1, 1))) == bool(at_once)
