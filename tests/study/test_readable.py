"""Figures and plots that used to mislead a reader."""

from datetime import datetime

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.plots.series import outputs_timeline
from sysid_workbench.study import markup
from sysid_workbench.study.views import FitView


def test_a_wide_band_is_cut_and_a_narrow_one_is_not():
    y = np.sin(np.arange(50.0))
    data = wb.Dataset(y, y)
    narrow, wide, none = (
        outputs_timeline(data, y, None, (y - reach, y + reach)).strips[0]
        for reach in (0.2, 100, np.inf)
    )
    assert narrow.limits == (None, None) and not narrow.series[-1].remark
    assert np.ptp(wide.limits) < 5 and "-101 to 101" in wide.series[-1].remark
    assert "unbounded" in none.series[-1].remark


def test_gaps_are_not_counted_as_samples():
    y = np.sin(np.arange(200.0))
    y[[5, 6, 180]] = np.nan
    bench = wb.Workbench(wb.Dataset(np.cos(np.arange(200.0)), y))
    assert "138 samples to train and 59 to test" in bench.header.facts.value
    assert "3 are gaps" in bench.study.experiment.division


def test_a_dated_log_has_dates_in_its_notes():
    time = 60.0 * np.r_[0:100, 400:500]
    data = wb.Dataset(time, time, time=time, units={"time": "s"}, start=datetime(2026, 3, 2))
    note = data.resample(120).notes[-1]
    assert "step of 2 min" in note and "5.017 h are gaps, the first from 2026-03-02 01:39" in note


def test_one_stray_point_does_not_widen_the_coherent_band():
    measured = wb.frequency_response(wb.examples.tanks.drive(n=600))
    measured.coherence[:] = 0.1
    measured.coherence[[0, 1, 2, -1]] = 0.9
    assert f"and {measured.frequency[2]:.3g} cycles" in measured.sentences[1]


def test_weights_that_mean_nothing_alone_are_summed_up():
    recipe = wb.NeuralModel(layers=(6,), restarts=1, trainer=wb.trainer("lm", iterations=3))
    html = FitView(wb.Study(wb.examples.tanks.drive(n=120)).fit(recipe)).parameters()
    assert "inner parameters are not listed" in html
    assert not any("]</td>" in row and "undetermined" in row for row in html.split("<tr"))


def test_candidates_are_told_apart_and_show_no_tuples():
    html = markup.candidates([["model", "na"], ["linear", "(2,)"], ["linear", "(2, 3)"]])
    for cell in ("past outputs (na)", "No. 1: linear", "No. 2: linear", "2", "2, 3"):
        assert f">{cell}<" in html


@pytest.mark.parametrize("seed", range(5))
def test_clusters_keep_their_numbers_under_other_lags(seed):
    data = wb.examples.tanks.drive(n=400, seed=seed)
    first, *others = (
        wb.MultiModel(n_models=2, na=na).regimes(data).partition.centres for na in (1, 2, 4)
    )
    for centres in others:
        distances = np.linalg.norm(first[:, None] - centres, axis=2)
        assert distances.argmin(axis=1).tolist() == [0, 1]


def test_export_shows_the_path_of_a_study_that_has_one(tmp_path):
    study = wb.Study(wb.examples.gas_furnace())
    study.save(tmp_path / "mine.json")
    assert wb.panels.ExportPanel(study).path.value == str(tmp_path / "mine.json")
