"""The user's equations in a search, on a simulated tank whose law is known."""

import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")

NAMES = "variable pump, level: 0 inf\nconstant a, b: 0 inf\n"
RIGHT = NAMES + "d(level) = a*pump - b*sqrt(level)"
WRONG = NAMES + "d(level) = a*pump - b*level**2"


def tank(seed, n=400):
    rng = np.random.default_rng(seed)
    pump, level = np.repeat(rng.uniform(0.4, 2, n // 20), 20), np.full(n, 4.0)
    for k in range(1, n):
        level[k] = level[k - 1]
        for _ in range(20):
            level[k] += (0.8 * pump[k - 1] - 0.4 * np.sqrt(level[k])) / 20
    level += rng.normal(0, 0.05, n)
    return wb.Dataset(pump, level, 1.0, inputs=["pump"], outputs=["level"], held=True)


def quick(data, equations, **options):
    given = {"progress": False, "n_jobs": 1, "equations": equations} | options
    return wb.identify(data, "quick", **given)


def row(result):
    return result.table[result.table["model"].str.startswith("grey box")].iloc[0]


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("", "needs a QDE"),
        (RIGHT.replace("level", "depth"), r"No output of the data \(level\)"),
        (wb.ProcessModel(), "holds no equations"),
        (3, "QDE"),
    ],
)
def test_faulty_equations_are_refused_before_the_search(equations, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        quick(tank(0), equations)


@pytest.mark.slow
def test_equations_must_determine_every_output():
    data = tank(0)
    data = data.replace(y=np.column_stack([data.y, data.y**2]), outputs=["level", "mass"])
    with pytest.raises(wb.WorkbenchError, match='do not determine the output "mass"'):
        quick(data, RIGHT)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_right_equations_are_the_best_model(seed, tmp_path):
    result = quick(tank(seed), RIGHT)
    assert result.best is result.best_single is result.grey_box
    assert result.best.values() == pytest.approx({"a": 0.8, "b": 0.4}, rel=0.02)
    assert result.table["role"].tolist().count("best") == 1 and row(result)["role"] == "best"
    assert row(result)["held-back free-run RMSE of level"] == pytest.approx(0.05, rel=0.25)
    result.best.save(tmp_path / "model.json")
    assert str(wb.load(tmp_path / "model.json")) == str(result.best)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_wrong_equations_lose_with_a_note_and_are_still_returned(seed):
    with pytest.warns(wb.WorkbenchWarning, match="The equations leave"):
        result = quick(tank(seed), WRONG)
    own, best = (m.score(tank(99)).free_run.rmse[0] for m in (result.grey_box, result.best))
    assert best < own / 2 and row(result)["role"] == "equations"
    assert "grey box (equations)" in repr(result)
    labels = wb.plots.plot_search(result).axes[0].get_legend_handles_labels()[1]
    assert "your equations" in labels


@pytest.mark.slow
def test_a_recipe_keeps_its_settings_on_a_long_record_with_an_input_that_it_leaves_out():
    runs = [tank(seed, 3200) for seed in (0, 1)]
    spare = np.random.default_rng(0).standard_normal(3200)
    runs = [e.replace(u=np.column_stack([spare, e.u]), inputs=["spare", "pump"]) for e in runs]
    recipe = wb.GreyBoxModel(RIGHT, per_experiment="a", initial={"level": [4.0, 4.0]})
    result = quick(runs, recipe)
    assert result.best.recipe == recipe and result.best.inputs == ("pump",)
    assert row(result)["model"] == "grey box, fitted to all rows"


@pytest.mark.slow
def test_an_interrupt_while_the_equations_are_judged_keeps_their_model():
    def cancel(share, text):
        if share > 0.25:
            raise wb.Cancelled

    with pytest.warns(wb.WorkbenchWarning):
        result = quick(tank(0), RIGHT, progress=cancel)
    assert result.interrupted and "interrupted" in row(result)["rejected"]
    assert result.grey_box.values()["a"] == pytest.approx(0.8, rel=0.02)
