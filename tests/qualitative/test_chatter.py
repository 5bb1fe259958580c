"""Chatter is abstracted without being named, and what is left reads as sentences."""

from dataclasses import replace

import pytest

from sysid_workbench import WorkbenchError
from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples

TANK = """
    variable pump: 0 inf
    variable level: 0 FULL
    increasing drain: (0, 0)
    d(level) = pump - drain(level)
    initial level = 0
"""


def cascade(tanks, feed):
    lines = [feed]
    for n in range(1, tanks + 1):
        inflow = f"f{n - 1}(h{n - 1})" if n > 1 else "u"
        lines += [f"variable h{n}: 0 FULL", f"increasing f{n}: (0, 0)", f"initial h{n} = 0"]
        lines.append(f"d(h{n}) = {inflow} - f{n}(h{n})")
    return "\n".join(lines)


STEP, PULSE = "constant u: 0 U inf\ninitial u = U", "variable u: 0 inf\ninput u: triangle"


def courses(behaviours, names):
    return {(q.project(each, names), each.outcome) for each in behaviours}


def test_the_abstraction_finds_what_hiding_by_hand_finds():
    text, names = cascade(3, STEP), ["h1", "h2", "h3"]
    tree = q.from_text(text).simulate()
    by_hand = q.from_text(f"{text}\nhide d(h2), d(h3)\nabstract chatter: off").simulate()
    assert tree.abstracted == ("d(h2)", "d(h3)")
    assert len(tree.behaviours) == len(by_hand.behaviours) == 67
    assert courses(tree.behaviours, names) == courses(by_hand.behaviours, names)


@pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
@pytest.mark.parametrize("text", [cascade(2, STEP), cascade(1, PULSE), examples.U_TUBE])
def test_no_behaviour_of_plain_qsim_is_lost(text):
    scenario = q.from_text(text)
    names = [variable.name for variable in scenario.qde.explicit().states]
    plain = replace(scenario, abstract_chatter=False).simulate(max_states=400).behaviours
    whole = courses((each for each in plain if each.outcome != "truncated"), names)
    assert len(whole) >= 3
    assert whole <= courses(scenario.simulate().behaviours, names)


def test_a_direction_is_given_wherever_the_equations_determine_it():
    states = q.from_text(TANK + "input pump: triangle").envision().states
    ways = {(s["pump"].direction, s["level"].direction): s["d(level)"].direction for s in states}
    assert ways["inc", "inc"] is None
    assert ways["dec", "std"] == "dec"


def test_a_direction_that_a_condition_reads_is_tracked():
    text = "variable x, y, z\nconstant k: 0 K\nd(x) = k\nd(y) = k\nz = x - y\nreject d(z) <= 0"
    graph = q.from_text(f"{text}\ninitial k = K").envision()
    assert {state["z"].direction for state in graph.states} == {"inc"}


def test_a_free_input_leaves_one_interval_and_the_ways_out():
    tree = q.from_text(TANK).simulate()
    assert tree.free_inputs == ("pump",) and not tree.truncated
    assert {"quiescent", "exit", "wandering"} <= tree.outcomes.keys()
    assert {str(each[1]["level"]) for each in tree.behaviours} == {"0..FULL"}
    assert "level may rise and fall, and runs over at FULL." in tree.summary()
    assert "Nothing is said of the course of pump" in repr(tree)


def test_what_a_free_input_cannot_reach_stays_out():
    tree = q.from_text(TANK.replace("0 FULL", "-inf 0 inf")).simulate()
    assert {each[1]["level"].magnitude.low for each in tree.behaviours} == {"0"}


def test_a_rest_under_a_free_input_can_end():
    graph = q.from_text(TANK + "initial pump = 0").envision()
    assert graph.outcomes[graph.roots[0]] == "quiescent"
    assert any(str(state["level"]) == "0..FULL dec" for state in graph.states)


def test_an_abstract_interval_gives_the_rules_of_its_paths():
    scenario = q.from_text(cascade(2, PULSE))
    listed, merged = scenario.simulate(), scenario.simulate(max_states=150)
    assert "too many orders" in repr(merged) and not merged.truncated
    assert merged.outcomes.keys() == listed.outcomes.keys()
    first, second = (
        q.extract_rules(q.group_behaviours(tree.behaviours, "u", "h2")) for tree in (listed, merged)
    )
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize("feed", [STEP, PULSE, "variable u: 0 inf"])
def test_four_tanks_are_not_truncated(feed):
    tree = q.from_text(cascade(4, feed)).simulate()
    assert not tree.truncated and tree.outcomes["exit"] >= 4


@pytest.mark.parametrize(
    ("scenario", "sentences"),
    [
        (
            examples.bathtub,
            [
                "amount rises, and settles below FULL.",
                "amount rises, and settles at FULL.",
                "amount rises, and runs over at FULL.",
            ],
        ),
        (
            examples.ball,
            [
                "y rises, then falls, and runs out at 0.",
                "v falls, until another quantity leaves its range.",
            ],
        ),
        (examples.thiamine, ["ThPP rises, then falls, and settles at 0."]),
    ],
)
def test_behaviours_in_sentences(scenario, sentences):
    tree = scenario().simulate()
    summary = tree.summary()
    assert list(summary) == sentences
    assert set().union(*summary.values()) == set(range(len(tree.behaviours)))


def test_sentences_on_any_variable():
    tree = examples.bathtub().simulate()
    assert tree.summary(["inflow"])["inflow stays at IF."] == (0, 1)
    with pytest.raises(WorkbenchError, match='no "depth"'):
        tree.summary(["depth"])


def test_the_switch_is_kept_in_text():
    plain = replace(examples.bathtub(), abstract_chatter=False)
    assert q.from_text(q.to_text(plain)) == plain != examples.bathtub()
    with pytest.raises(WorkbenchError, match='Expected "abstract chatter: on"'):
        q.from_text(examples.BATHTUB + "abstract chatter: no")


def test_a_sentence_keeps_the_sign_of_a_variable_that_can_be_negative():
    tree = q.from_text("""
        variable x: -inf 0 TOP inf
        constant k: 0 inf
        increasing f: (0, 0)
        d(x) = k - f(x)
        initial x = -inf..0
        initial k = 0..inf
    """).simulate()
    assert "x rises, and settles between 0 and TOP." in repr(tree)
