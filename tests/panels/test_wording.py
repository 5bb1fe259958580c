"""Real refusals reach the page with the names of controls, and with no Python in them."""

import re

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.study.settings import Choice

PYTHON = re.compile(r"\w\(|\w=")
TIME = np.cumsum(np.tile([2, 2, 2, 0.7, 3.1], 20))
UNEVEN = wb.Dataset(np.sin(TIME), np.cos(TIME), time=TIME)
EVEN = UNEVEN.resample(2)


def read(text, **options):
    return lambda: wb.read(text.encode(), [-2], [-1], **options)


@pytest.mark.parametrize(
    ("fail", "control"),
    [
        (lambda: wb.MultiModel().fit(UNEVEN), "“Resample to” under Data"),
        (lambda: wb.FuzzyModel().fit(UNEVEN), "give the rules a step"),
        (lambda: wb.Study(EVEN, test=EVEN.resample(4)), "Set “Resample to” under Data to 2."),
        (lambda: wb.FuzzyModel(memberships=3), "level = [0, 5, 10], 3"),
        (lambda: wb.FuzzyModel(rule_builder="qsim").fit(EVEN), "under Qualitative"),
        (read("u\ty\n1,250\t2,500\n3,250\t4,500\n"), "set decimal under Reading options"),
        (read("t,u,y\n1,1,2\n2,2,3\n", timezone="Mars"), "Set timezone under Reading options"),
        (read("u:y\n1:2\n3:4\n"), "Set separator under Reading options"),
        (read("0,1\n0.5,1.5\n0.7,1.2\n"), "Set header under Reading options to 1"),
        (read("time,u,y\n01/02/2024,1,2\n01/03/2024,2,3\n"), "set dayfirst under Reading"),
        (read("time,u,y\n0,1,2\n1,2,3\n1.3,4,5\n2.9,1,1\n", sample_time=1), "time to “none”"),
    ],
)
def test_a_refusal_names_the_control(fail, control, words):
    panel = wb.panels.ModelPanel(active=False)
    panel.guarded(fail)()
    assert control in words(panel.message)
    assert not PYTHON.search(words(panel.message))


def test_warnings_name_the_control_too(words):
    assert "Set “Resample to” under Data" in words(wb.panels.DataPanel(UNEVEN).summary)


def test_a_model_worse_than_linear_arx_is_not_called_ready(bench, press):
    panel = bench.tab("Model")
    assert "is ready" in press(panel, panel.fit)
    bench.study.edit("multimodel", {"nk": 30, "n_models": 1, "structure": Choice("narx")})
    assert "worse than linear ARX" in press(panel, panel.fit)
    assert "sysid-warning" in panel.message.value
