"""Completion, filters, shaped inputs, regions and limits."""

from dataclasses import replace

import pytest
from sympy import Eq, Xor

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples

OVERFLOW = (
    examples.BATHTUB
    + """
variable spill: 0 inf
enter overflow: amount == FULL and net > 0

region overflow
d(amount) = 0
out = drain(amount)
spill = inflow - out
"""
)


def course(behaviour, name):
    return [str(state.get(name)) for state in behaviour]


def test_a_partial_state_is_completed_in_every_way():
    tub = replace(examples.bathtub(), initial={"amount": "0..FULL", "inflow": "IF"})
    graph = tub.envision()
    assert {str(graph.states[root]["amount"]) for root in graph.roots} == {
        "0..FULL inc",
        "0..FULL std",
        "0..FULL dec",
    }


def test_a_contradictory_start_names_its_constraint():
    tub = replace(examples.bathtub(), initial={"amount": "0", "out": "0..inf"})
    with pytest.raises(WorkbenchError, match=r"M\+\(amount, out\), from \"out = drain\(amount\)"):
        tub.simulate()


def test_a_start_that_filters_reject_is_an_error():
    with pytest.raises(WorkbenchError, match="rejected by: net > 0"):
        q.from_text(examples.BATHTUB + "reject net > 0").simulate()


def test_overflow_region():
    tree = q.from_text(OVERFLOW).simulate()
    assert tree.outcomes == {"quiescent": 3}
    (spilling,) = [b for b in tree.behaviours if b[-1].region == "overflow"]
    assert spilling.times == ("t0", "t0..t1", "t1", "t1")
    assert course(spilling, "amount") == ["0 inc", "0..FULL inc", "FULL inc", "FULL std"]
    assert course(spilling, "inflow") == ["IF std"] * 4
    assert spilling[-1]["out"].declared == spilling[-2]["out"].declared
    assert str(spilling[-1]["spill"].declared) == "0..inf"
    assert "overflow" in repr(spilling)


def test_a_bounce_sets_the_speed_and_closes_a_cycle():
    y, v = q.Variable("y", "0 inf"), q.Variable("v", "-inf 0 V0 inf")
    a = q.Variable("a", "-inf G 0", constant=True)
    bounce = q.Transition(Eq(y, 0) & (v < 0), "main", values={v: "V0"})
    ball = q.QDE([Eq(q.d(y), v), Eq(q.d(v), a)], transitions=[bounce])
    (flight,) = ball.simulate({y: 0, v: "V0", a: "G"}).behaviours
    assert flight.outcome == "cycle"
    assert course(flight, v) == [
        "V0 dec",
        "0..V0 dec",
        "0 dec",
        "-inf..0 dec",
        "-inf..0 dec",
        "V0 dec",
    ]


THERMOSTAT = """
variable heat: 0 LOW HIGH inf
constant gain: 0 G inf
d(heat) = gain
enter off: heat == HIGH
initial heat = 0
initial gain = G
region off
d(heat) = -gain
enter main: heat == LOW
"""


def test_a_thermostat_switches_back_and_forth():
    (behaviour,) = q.from_text(THERMOSTAT).simulate().behaviours
    assert behaviour.outcome == "cycle"
    assert [(s.region, str(s["heat"])) for s in behaviour if s.is_point] == [
        ("main", "0 inc"),
        ("main", "LOW inc"),
        ("main", "HIGH inc"),
        ("off", "HIGH dec"),
        ("off", "LOW dec"),
        ("main", "LOW inc"),
    ]


def test_transitions_that_go_round_in_a_circle_end():
    text = THERMOSTAT.replace("enter main: heat == LOW", "enter main: heat == HIGH")
    assert q.from_text(text).simulate().outcomes == {"cycle": 1}


def test_a_transition_into_a_contradiction_is_named_and_can_be_freed():
    text = OVERFLOW.replace("d(amount) = 0", "d(amount) = net\nnet = 0")
    with pytest.raises(WorkbenchError, match=r'enters region "overflow".*contradicts'):
        q.from_text(text).simulate()
    freed = q.from_text(text.replace("net > 0", "net > 0; net = ?"))
    assert freed.simulate().outcomes == {"quiescent": 3}


def test_growth_diverges():
    text = "variable x: 0 inf\nd(x) = x**2\ninitial x = 0..inf"
    assert set(q.from_text(text).simulate().outcomes) == {"divergent"}


@pytest.mark.parametrize(
    "equation", ["d(x) = -1/x", "decreasing pull: (0, inf) (inf, 0)\nd(x) = -pull(x)"]
)
def test_a_pole_is_reached_in_finite_time(equation):
    # x = sqrt(1 - 2t) solves both, and meets zero with an infinite slope.
    tree = q.from_text(f"variable x: 0 inf\n{equation}\ninitial x = 0..inf").simulate()
    assert {(b.outcome, *course(b, "x")) for b in tree.behaviours} == {
        ("divergent", "0..inf dec", "0..inf dec", "0 dec")
    }


def test_a_square_root_can_leave_zero():
    text = "variable h: 0 inf\nd(h) = 2 - sqrt(h)\ninitial h = 0"
    (filling,) = q.from_text(text).simulate().behaviours
    assert (filling.outcome, course(filling, "h")) == (
        "quiescent",
        ["0 inc", "0..inf inc", "h#1 std"],
    )


def test_a_hidden_variable_can_still_exit():
    text = examples.BATHTUB.replace("out: 0 inf", "out: 0 MOST").replace("0 FULL", "0 inf")
    tracked = q.from_text(text).simulate()
    assert tracked.outcomes["exit"] == 1
    assert q.from_text(text + "hide out").simulate().outcomes["exit"] == 1


def test_filters_take_any_sympy_logic_and_directions():
    spring = examples.spring(conserve_energy=False)
    x, v = spring.qde.variable("x"), spring.qde.variable("v")
    energy = (q.d(x) > 0) & Xor(Eq(x, 0), Eq(q.landmark("V0"), v))
    filtered = replace(spring, reject=energy)
    assert filtered.simulate().behaviours == examples.spring().simulate().behaviours
    assert q.from_text(q.to_text(filtered)) == filtered


@pytest.mark.parametrize("condition", ["out >= inflow", "inflow <= out", "d(amount) <= 0"])
def test_two_quantities_compare_through_their_difference(condition):
    assert q.from_text(f"{examples.BATHTUB}reject {condition}").simulate().outcomes == {"exit": 1}


def test_a_triangle_rises_peaks_once_and_ends_at_zero():
    for behaviour in examples.thiamine().simulate().behaviours:
        steps = "".join(state["Th"].direction[0] for state in behaviour)
        assert steps.lstrip("i").removeprefix("s").lstrip("d").strip("s") == ""
        assert str(behaviour[-1]["Th"]) == "0 std"
        assert behaviour[-1].phases == (("Th", "finished"),)


def test_a_free_input_is_named_as_chattering():
    start = {"Th": "0 inc", "ThPP": "0"}
    free = replace(examples.thiamine(), shapes={}, initial=start, abstract_chatter=False)
    with pytest.warns(WorkbenchWarning, match="max_states=300"):
        assert set(free.simulate(max_states=300).chattering) == {"Th", "f1"}
    assert set(free.envision().chattering) == {"Th", "f1"}


@pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
@pytest.mark.parametrize("limit", [1, 10, 30])
def test_limits_hold_and_cut_paths_stay_listed(limit):
    thiamine = examples.thiamine()
    tree = thiamine.simulate(max_states=limit)
    assert tree.truncated
    assert len({b.states[:n] for b in tree.behaviours for n in range(1, len(b) + 1)}) <= limit
    for whole in thiamine.simulate().behaviours:
        assert any(whole.states[: len(cut)] == cut.states for cut in tree.behaviours)
    graph = thiamine.envision(max_states=limit)
    assert graph.truncated
    assert len(graph.states) <= limit


def free_pairs(count, start):
    return "abstract chatter: off\n" + "\n".join(
        f"variable x{n}\nvariable y{n}\ny{n} = -x{n}\n{start.format(n)}" for n in range(count)
    )


def test_too_many_completions_are_refused():
    with pytest.raises(WorkbenchError, match=r"too many ways.*x0"):
        q.from_text(free_pairs(9, "")).simulate()


def test_too_many_successors_truncate():
    with pytest.warns(WorkbenchWarning, match="choices for one step"):
        tree = q.from_text(free_pairs(9, "initial x{} = 0..inf inc")).simulate()
    assert tree.outcomes == {"truncated": 1}
    assert "x0" in tree.chattering


def test_a_large_model_is_not_blamed_on_chatter():
    with pytest.warns(WorkbenchWarning, match="No chatter"):
        assert examples.cascade(14).simulate(max_states=10).chattering == ()


def test_limits_are_checked():
    with pytest.raises(WorkbenchError, match="max_length must be"):
        examples.ball().simulate(max_length=0)


def test_a_behaviour_prints_as_a_table():
    (flight,) = examples.ball().simulate().behaviours
    rows = [" ".join(line.split()) for line in repr(flight).splitlines()]
    assert rows[0] == "time y v a"
    assert rows[3] == "t1 y#1 std 0 dec G std"
    assert rows[-1] == "(exit)"


def test_names_stay_text_in_html():
    text = 'variable "<b>$x$</b>": 0 inf\nd("<b>$x$</b>") = 1\ninitial "<b>$x$</b>" = 0'
    html = q.from_text(text).simulate().behaviours[0]._repr_html_()
    assert "<code>&lt;b&gt;$x$&lt;/b&gt;</code>" in html
    assert "<b>" not in html
