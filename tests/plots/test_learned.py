import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.plots import plot_curves, plot_memberships, png

DATA = wb.examples.thiamine.dose(90)


def test_memberships_peak_at_their_centres_under_the_users_words():
    words = ["_none", "$\\low$", "mid", "high"]
    rules = wb.plugin("rule_builder", "qsim", qde=q.examples.thiamine(), labels={"Th": words})
    model = wb.FuzzyModel(rule_builder=rules, step=4.0, tuning="none").fit(DATA)
    figure = plot_memberships(model)
    axes = figure.axes[0]
    peaks = {round(line.get_xdata()[line.get_ydata().argmax()]) for line in axes.lines}
    assert peaks == {0, 30, 60, 90}
    assert [text.get_text().replace("\\$", "$") for text in axes.get_legend().texts] == words
    assert "simulated" in figure.get_suptitle() and png(figure)
    with pytest.raises(wb.WorkbenchError, match="has no curves"):
        plot_curves(model)


def test_each_curve_is_solid_where_training_used_it():
    model = wb.GreyBoxModel(q.examples.thiamine(), restarts=1).fit(DATA)
    figure = plot_curves(model)
    assert [axes.get_ylabel() for axes in figure.axes] == ["formation", "loss"]
    x, y = figure.axes[0].lines[1].get_data()
    assert (x[0], x[-1]) == pytest.approx((0, 90))
    np.testing.assert_allclose(y, model.curves()["formation"](x))
    assert "simulated" in figure.get_suptitle() and png(figure)
