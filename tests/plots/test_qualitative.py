"""The qualitative plots draw what the simulation found."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.patches import FancyArrowPatch

from sysid_workbench import Dataset, WorkbenchError, WorkbenchWarning
from sysid_workbench import qualitative as q
from sysid_workbench.plots.qualitative import (
    plot_behaviour,
    plot_envisionment,
    plot_log_check,
    plot_tree,
)
from sysid_workbench.qualitative import check_log, examples, from_text


def marks(figure):
    groups = figure.axes[0].collections
    return {g.get_label(): len(g.get_offsets()) for g in groups if g.get_label()[0] != "_"}


def test_behaviour_shows_landmarks_and_arrows():
    (axes,) = plot_behaviour(examples.ball().simulate().behaviours[0], ["y"]).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "y#1", "inf"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["t0", "t1", "t2"]
    assert [(text.get_text(), text.get_position()[1]) for text in axes.texts] == [
        ("↑", 0),
        ("↑", 0.5),
        ("∘", 1),
        ("↓", 0.5),
        ("↓", 0),
    ]


@pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
def test_a_rising_variable_is_never_drawn_falling():
    tree = examples.spring(conserve_energy=False).simulate(max_length=13)
    for behaviour in tree.behaviours:
        texts = plot_behaviour(behaviour, ["x"]).axes[0].texts
        heights = [text.get_position()[1] for text in texts]
        for step in range(1, len(behaviour), 2):
            rising = behaviour[step]["x"].direction == "inc"
            assert heights[step - 1 : step + 2] == sorted(
                heights[step - 1 : step + 2], reverse=not rising
            )


def test_tree_shares_common_beginnings():
    figure = plot_tree(examples.bathtub().simulate())
    assert marks(figure) == {"point": 1, "interval": 1, "quiescent": 2, "exit": 1}


def test_a_truncated_tree_says_so():
    with pytest.warns(WorkbenchWarning):
        tree = replace(examples.cascade(), abstract_chatter=False).simulate(max_length=7)
    assert "truncated at max_length=7; chattering: net2" in plot_tree(tree).axes[0].get_title()


def test_envisionment_has_every_state_and_edge():
    figure = plot_envisionment(examples.thiamine().envision())
    arrows = [each for each in figure.axes[0].get_children() if isinstance(each, FancyArrowPatch)]
    assert (sum(marks(figure).values()), len(arrows)) == (43, 62)


def test_unknown_variables_are_named():
    ball = examples.ball()
    with pytest.raises(WorkbenchError, match='no "height"'):
        plot_behaviour(ball.simulate().behaviours[0], ["height"])
    with pytest.raises(WorkbenchError, match='no "height"'):
        plot_envisionment(ball.envision(), ["height"])


def test_names_are_not_typeset_and_figures_show_in_a_notebook():
    name = r"$\nonsense{$"  # Matplotlib cannot draw this as mathematics.
    scenario = q.from_text(f"variable {name!r}: 0 $^$\nd({name!r}) = 1\ninitial {name!r} = 0")
    behaviour = scenario.simulate().behaviours[0]
    for figure in (plot_behaviour(behaviour), plot_envisionment(scenario.envision())):
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_checked_log_is_shaded_where_it_is_forbidden():
    time = np.arange(40.0)
    log = Dataset(np.ones(40), np.sin(time / 20) ** 2, inputs=["inflow"], outputs=["amount"])
    check = check_log(examples.bathtub(), log)
    figure = plot_log_check(check)
    (violation,), (span,) = check.violations, figure.axes[0].patches
    assert (span.get_x(), span.get_x() + span.get_width()) == (violation.start, violation.end)
    assert "rises faster" in figure.legends[0].get_texts()[0].get_text()


def test_an_abstract_behaviour_shows_its_ranges():
    free = from_text("variable u: 0 inf\nvariable x: 0 LOW FULL\nd(x) = u - x\ninitial x = 0")
    band = plot_behaviour(free.simulate().behaviours[0], ["x"]).axes[0].collections[0]
    assert set(band.get_paths()[0].vertices[:, 1]) == {0, 2}
