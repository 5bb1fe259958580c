"""Numbers as people type them, and forms that can be reset."""

import pytest

import sysid_workbench as wb
from sysid_workbench.study.numbers import SHARE, read_number, read_numbers


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("1,5", "", 1.5),
        ("0,125", "", 0.125),
        ("−2.5e3", "", -2500),
        ("80 %", "%", 80),
        ("80 %", SHARE, 0.8),
        ("55degC", "degC", 55),
        (" ", "", None),
    ],
)
def test_a_number_is_read(text, unit, number):
    assert read_number(text, "The most", unit) == number


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("1,500", "", "could be 1500 or 1.500"),
        ("80 %", "V", "one number in V"),
        ("80 %", "", "with no unit"),
        ("1 500", "", "one number"),
        ("1,2,3", "", "one number"),
        ("nan", "", "one number"),
    ],
)
def test_a_doubtful_number_is_refused_in_words_about_its_field(text, unit, message):
    with pytest.raises(wb.WorkbenchError, match=f"^The most.*{message}"):
        read_number(text, "The most", unit)


def test_several_numbers():
    assert read_numbers("1,5; 2, 3.5 cm", "Levels", "cm") == (1.5, 2, 3.5)


def test_a_form_reads_refuses_and_resets(bench, press, words):
    bench.study.edit("neural")
    panel = bench.tab("Model")
    controls = panel.form.controls
    controls["hold_back"].box.value, controls["spread"].box.value = "30 %", "1,5"
    assert bench.study.recipe() == wb.NeuralModel(hold_back=0.3, spread=1.5)
    controls["layers"].box.value = "4,4"
    assert words(controls["layers"].problem) == (
        "Units per layer: type 4.4 for one number, or 4, 4 for two."
    )
    assert "layers" in press(panel, panel.fit) and not bench.study.fits
    panel.form.reset.click()
    assert bench.study.recipe() == wb.NeuralModel()
    assert not controls["layers"].box.value and not controls["layers"].problem.value


def test_a_reset_keeps_the_equations(bench):
    bench.study.edit("greybox", {"qde": "variable pump, level", "pieces": 3})
    bench.tab("Model").form.reset.click()
    assert bench.study.draft("greybox") == {"qde": "variable pump, level"}
