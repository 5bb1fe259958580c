"""Reviews of simulated loops, against their truth."""

import joblib
import numpy as np
import pandas as pd
import pytest

import sysid_workbench as wb
from sysid_workbench.cli import main
from sysid_workbench.history.oscillation import oscillation
from sysid_workbench.history.reviewing import _inferred
from sysid_workbench.history.trend import Trend
from sysid_workbench.history.tuning import Tuning, replayed
from sysid_workbench.history.unit import loop_tags
from sysid_workbench.history.valve import Stiction

TRUTH = [0.8, 10, 3]


def true_peak(tuning):
    z, keep = np.exp(1j * np.geomspace(1e-3, np.pi, 1000)), np.exp(-1 / 10)
    loop = tuning.Kc * (1 + 1 / tuning.Ti / (1 - 1 / z)) * 0.8 * (1 - keep) / (z - keep) / z**3
    return np.abs(1 / (1 + loop)).max()


def test_a_sluggish_loop_gets_its_plant_its_tuning_and_a_safe_better_one(closed_loop, seed):
    review = wb.review_loop(closed_loop(seed, kc=0.4, ti=12, weight=0.5))
    tuning, table = review.tuning, review.comparison
    assert (tuning.Kc, tuning.Ti, tuning.weight) == pytest.approx((0.4, 12, 0.5), rel=1e-3)
    assert review.process["value"].tolist() == pytest.approx(TRUTH, rel=0.25)
    assert table["Ms"].tolist() == pytest.approx([*map(true_peak, (tuning, review.proposed))], 0.1)
    assert true_peak(review.proposed) < 2 and review.finding == "sluggish" and not review.sticks
    # The present tuning, replayed on the upsets, is the log itself.
    assert review.outcomes["present"].y[100:] == pytest.approx(review.excerpt.y[100:, 0], abs=0.1)


@pytest.mark.parametrize(("jump", "moves"), [(1.5, False), (0.0, True)])
def test_a_valve_is_measured_and_does_not_bend_the_model(closed_loop, seed, jump, moves):
    review = wb.review_loop(closed_loop(seed, band=3.0, jump=jump, moves=moves))
    valve = review.stiction
    assert (
        review.sticks and valve.low < 3 < valve.high and valve.jump == pytest.approx(jump, abs=0.8)
    )
    value, low, high = review.process[:2].to_numpy().T
    assert value == pytest.approx(TRUTH[:2], rel=0.35 if moves else 0.5)
    assert (low < TRUTH[:2]).all() and (high > TRUTH[:2]).all()
    assert (review.proposed is not None) == moves


def test_a_tuning_is_given_in_per_cent_and_minutes():
    tuning = Tuning(2.0, 90.0, action="direct", channels=("OP", "PV"), units={"time": "s"})
    row = tuning.settings("ideal", {"OP": (0, 100), "PV": (0, 400)}, "min").iloc[0]
    assert row[["Kc", "Ti"]].tolist() == pytest.approx([8, 1.5])
    assert row[["action", "gain in"]].tolist() == ["direct", "% per %"]


def test_a_valve_follows_by_hand_worked_values():
    positions = Stiction(3.0, 1.0, 3.0, 3.0, 0.0).position([0, 1.5, 2.5, 3, 0, -1])
    assert positions.tolist() == [0, 0, 1.5, 1.5, 1.5, 0]


def compressed(data, deadband):
    """As a historian gives it back: straight between the values that left the deadband."""
    kept, rows = [0], np.arange(len(data))
    for k in rows:
        kept += [k] * int(abs(data.y[k, 0] - data.y[kept[-1], 0]) > deadband)
    return data.replace(y=np.interp(rows, kept, data.y[kept, 0]))


def test_neither_compression_nor_a_swinging_load_is_a_sticking_valve(closed_loop, seed):
    quiet = wb.review_loop(compressed(closed_loop(seed, n=2800, moves=False), 0.1))
    assert not quiet.sticks and quiet.proposed is None
    swinging = wb.review_loop(closed_loop(seed, n=2800, moves=False, swing=2.0))
    assert swinging.finding == "oscillates"


def test_steps_in_the_setpoint_give_the_tuning_through_compression(closed_loop, seed):
    tuning = _inferred(Trend.of(compressed(closed_loop(seed, n=6000, kc=0.4), 0.15), None, None))
    assert (tuning.Kc, tuning.Ti) == pytest.approx((0.4, 8), rel=0.35)


def test_a_log_too_coarse_for_its_loop_gives_no_tuning(closed_loop):
    data = closed_loop(0, n=16000)
    rows = slice(39, None, 60)
    review = wb.review_loop(wb.Dataset(data.u[rows], data.y[rows], setpoints=data.setpoints[rows]))
    assert (review.tuning, review.proposed, review.sticks) == (None, None, False)
    assert "shorter step" in str(review)


def test_an_output_far_from_its_setpoint_is_a_shutdown(closed_loop):
    data = closed_loop(0, manual=[(500, 600, 20.0)]).replace(mode=None)
    usable = Trend.of(data.replace(u=data.u + 0.01 * np.sin(data.time)[:, None]), None, None).usable
    assert not usable[520:600].any() and usable[:490].all()


def test_upsets_alone_give_the_tuning_but_no_model(closed_loop, seed):
    data = closed_loop(seed, moves=False)
    review = wb.review_loop(data.replace(u=100 - data.u))
    assert review.tuning.action == "direct" and review.tuning.Kc == pytest.approx(1.5, rel=1e-3)
    assert (review.model, review.proposed, review.finding) == (None, None, "needs a test")
    assert "To settle it" in str(review)


def test_a_tight_loop_oscillates_and_does_not_stick(closed_loop, seed):
    review = wb.review_loop(closed_loop(seed, moves=False, kc=4.5))
    assert review.finding == "oscillates" and 12 < review.oscillation.period < 18


def test_noise_is_no_oscillation_and_a_sine_in_it_is_one(seed):
    noise, rows = np.random.default_rng(seed).standard_normal(2000), np.ones(2000, dtype=bool)
    assert oscillation(noise, rows, 1.0) is None is oscillation(np.cumsum(noise), rows, 1.0)
    found = oscillation(noise + 2 * np.sin(np.arange(2000) * np.pi / 40), rows, 2.0)
    assert found == pytest.approx((160, 2), rel=0.1)


def test_with_a_known_tuning_the_setpoint_and_the_measurement_are_enough(closed_loop):
    data = closed_loop(0)
    review = wb.review_loop(data.replace(u=None, inputs=None), {"Kc": 1.5, "Ti": 8})
    assert review.process["value"].tolist() == pytest.approx(TRUTH, rel=0.25)
    other = closed_loop(0, kc=0.7, ti=20)
    y, _ = replayed(Tuning(0.7, 20), review.model, data.setpoints[:, 0], data.u[:, 0], data.y[:, 0])
    assert y == pytest.approx(other.y[:, 0], abs=0.3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: wb.review_loop(d.replace(setpoints=None)), "needs the setpoint"),
        (lambda d: wb.review_loop(d.replace(u=None, inputs=None)), "the setpoint and the tuning"),
        (lambda d: wb.review_loop(d, {"Kc": -1}), 'action="direct"'),
        (lambda d: wb.review_loop(d, {"gain": 1}), "Give a tuning as in"),
        (lambda d: wb.review_loop(d, output="level"), 'No output is named "level"'),
        (lambda d: wb.review_loop([d]), "one Dataset"),
        (lambda d: wb.review_loop(d[:10]), "Too few samples"),
        (lambda d: wb.review_loops(pd.DataFrame({"a": [1, 2], "b": [3, 4]})), "No loop was found"),
    ],
)
def test_mistakes_are_named(closed_loop, call, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        call(closed_loop(0, n=200))


def test_tags_are_grouped_by_their_endings():
    columns = ["time", "FIC1.OP", "FIC1.PV", "FIC1.SP", "T2MV", "T2PV", "T2_SV", "T2/Mode", "TOP"]
    assert loop_tags([*columns, "X.PV"]) == {
        "FIC1": {"inputs": "FIC1.OP", "outputs": "FIC1.PV", "setpoints": "FIC1.SP"},
        "T2": {"inputs": "T2MV", "outputs": "T2PV", "setpoints": "T2_SV", "mode": "T2/Mode"},
    }


@pytest.fixture
def export(closed_loop, tmp_path):
    table = {"time": np.arange(1200.0)}
    for name, kc in (("=<b>calm", 1.5), ("tight", 4.5)):
        data = closed_loop(0, moves=False, kc=kc)
        table |= {f"{name}.OP": data.u[:, 0], f"{name}.PV": data.y[:, 0], f"{name}.SP": 40.0}
    table |= {"dead.OP": 1.0, "dead.PV": "offline", "dead.SP": 1.0}
    pd.DataFrame(table).to_csv(tmp_path / "unit.csv", index=False)
    return tmp_path / "unit.csv"


def test_a_file_is_reviewed_worst_first_and_a_bad_loop_costs_no_other(export, capsys):
    shares = []
    reviews = wb.review_loops(export, n_jobs=1, progress=lambda share, _: shares.append(share))
    assert reviews.table["finding"].to_dict() == {
        "dead": "not reviewed",
        "tight": "oscillates",
        "=<b>calm": "needs a test",
    }
    assert list(reviews) == ["tight", "=<b>calm"] and "dead.PV" in reviews.failures["dead"]
    assert (
        shares[-1] == 1 and "<b>" not in reviews._repr_html_() + reviews["=<b>calm"]._repr_html_()
    )
    saved = export.with_name("loops.csv")
    assert not main(["review", str(export), "--jobs", "1", "--save", str(saved)])
    assert "oscillates" in capsys.readouterr().out and "\n'=<b>calm" in saved.read_text()
    assert main(["review", str(export), "--save", str(export)]) and "dead" in export.read_text()


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_reviews(export):
    from distributed import Client

    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(threads_per_worker=1, **local) as client, joblib.parallel_config(backend="dask"):
        table = wb.review_loops(export, progress=False).table
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) >= len(table)
    pd.testing.assert_frame_equal(table, wb.review_loops(export, n_jobs=1, progress=False).table)


@pytest.mark.slow
def test_the_panel_leads_from_a_simulated_unit_to_a_study_of_one_loop(tmp_path):
    bench = wb.Workbench()
    panel = bench.tab("History")
    panel.example.click()
    panel.wait()
    assert panel.loops.value == "C104" and "The valve sticks" in panel.text.value
    panel.loops.value = "C101"
    panel.use.click()
    panel.wait()
    gain = bench.study.fit(wb.ProcessModel()).model.gains()["value"].item()
    assert gain == pytest.approx(wb.examples.history().attrs["truth"]["C101"]["K"], rel=0.15)
    bench.study.save(tmp_path / "study.json")
    assert wb.Study().open(tmp_path / "study.json").data.setpoints is not None


def test_the_panel_says_why_the_loaded_record_holds_no_experiment(closed_loop):
    panel = wb.panels.HistoryPanel(closed_loop(0, moves=False))
    panel.keep.click()
    panel.wait()
    assert "cannot determine" in panel.message.value and len(panel.study.data) == 1200
    panel.own.click()
    panel.wait()
    assert "needs a test" in panel.table.value and panel.picture.value


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(50, 53))
def test_compressed_exports_give_their_plants(seed):
    export = wb.examples.history(loops=3, seed=seed)
    reviews, truth = wb.review_loops(export, progress=False), pd.DataFrame(export.attrs["truth"]).T
    errors = (reviews.table[["K", "tau", "theta"]] / truth[["K", "tau", "theta"]] - 1).abs()
    assert (errors.median(skipna=False) < 0.2).all()
    assert not any(review.sticks for review in reviews.values())
