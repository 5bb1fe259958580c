"""The reference models give the counts that independent implementations of QSIM give."""

from dataclasses import replace

import pytest
from sympy import Eq

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples

both_modes = pytest.mark.parametrize("new_landmarks", [True, False])


def behaviours(scenario, **changes):
    tree = replace(scenario, **changes).simulate()
    assert not tree.truncated
    assert len({behaviour[0] for behaviour in tree.behaviours}) == 1
    return tree.behaviours


def endings(found, name):
    return sorted((b.outcome, str(b[-1][name].declared), len(b)) for b in found)


@both_modes
def test_ball(new_landmarks):
    (flight,) = behaviours(examples.ball(), new_landmarks=new_landmarks)
    assert flight.outcome == "exit"
    assert [state["y"].direction for state in flight] == ["inc", "inc", "std", "dec", "dec"]
    assert str(flight[-1]["y"]) == "0 dec"


@both_modes
@pytest.mark.parametrize(
    ("model", "name", "rim"), [(examples.bathtub, "amount", "FULL"), (examples.u_tube, "b", "BMAX")]
)
def test_vessels_settle_below_the_rim_settle_at_it_or_run_over(model, name, rim, new_landmarks):
    assert endings(behaviours(model(), new_landmarks=new_landmarks), name) == [
        ("exit", rim, 3),
        ("quiescent", f"0..{rim}", 3),
        ("quiescent", rim, 3),
    ]


def test_bathtub_in_one_sympy_equation():
    amount = q.Variable("amount", "0 FULL")
    inflow = q.Variable("inflow", "0 IF inf", constant=True)
    drain = q.increasing("drain", through=[("0", "0")])
    tub = q.QDE([Eq(q.d(amount), inflow - drain(amount))])
    found = tub.simulate({amount: "0", inflow: "IF"}).behaviours
    assert endings(found, amount) == endings(behaviours(examples.bathtub()), "amount")
    assert found[0][0][inflow - drain(amount)] == found[0][0][q.d(amount)]


@both_modes
def test_two_tanks_settle_together_or_in_turn(new_landmarks):
    found = behaviours(examples.cascade(), new_landmarks=new_landmarks)
    assert sorted((b.outcome, len(b)) for b in found) == [("quiescent", 3), ("quiescent", 5)]


@pytest.mark.parametrize(("tanks", "count"), [(1, 1), (3, 4), (4, 8)])
def test_longer_cascades(tanks, count):
    found = behaviours(examples.cascade(tanks), new_landmarks=False)
    assert [b.outcome for b in found] == ["quiescent"] * count


def test_cascade_size_is_limited():
    with pytest.raises(WorkbenchError, match="from 1 to 20 tanks"):
        examples.cascade(21)


def test_cascade_with_bounded_outflows_may_diverge():
    bounded = q.from_text(q.to_text(examples.cascade()).replace(" (inf, inf)", ""))
    assert replace(bounded, new_landmarks=False).simulate().outcomes == {
        "quiescent": 2,
        "divergent": 4,
    }


def test_cascade_with_every_direction_tracked_is_truncated():
    with pytest.warns(WorkbenchWarning, match="max_states=400.*hide their directions: net2"):
        tree = replace(examples.cascade(), abstract_chatter=False).simulate(max_states=400)
    assert tree.truncated
    assert tree.chattering == ("net2",)
    assert "net2" in repr(tree).splitlines()[-1]


def test_spring_without_landmarks():
    spring = examples.spring(conserve_energy=False)
    found = behaviours(spring, new_landmarks=False)
    assert sorted((b.outcome, len(b)) for b in found) == [
        ("cycle", 9),
        ("cycle", 11),
        ("cycle", 15),
    ]

    text = examples.SPRING.replace("0 V0 inf", "0 inf").replace("v = V0", "v = 0..inf")
    found = behaviours(q.from_text(text), new_landmarks=False)
    assert [(b.outcome, len(b)) for b in found] == [("cycle", 9)]


def test_spring_with_landmarks_has_two_spurious_behaviours_at_first():
    with pytest.warns(WorkbenchWarning, match="max_length=9.*No chatter"):
        tree = examples.spring(conserve_energy=False).simulate(max_length=9)
    ends = {
        (b.outcome, str(b[-1]["x"].declared), str(b[-1]["v"].declared)) for b in tree.behaviours
    }
    assert len(tree.behaviours) == 3
    assert ends == {
        ("cycle", "0", "V0"),
        ("truncated", "0", "0..V0"),
        ("truncated", "-inf..0", "V0"),
    }


def test_energy_filter_leaves_the_true_cycle():
    assert [(b.outcome, len(b)) for b in behaviours(examples.spring())] == [("cycle", 9)]


@pytest.mark.parametrize(
    ("hypothesis", "states", "edges", "count"), [(False, 67, 104, 168), (True, 43, 62, 72)]
)
def test_thiamine(hypothesis, states, edges, count):
    scenario = examples.thiamine(hypothesis=hypothesis)
    graph = scenario.envision()
    assert (len(graph.states), len(graph.edges), len(graph.roots)) == (states, edges, 1)
    assert [b.outcome for b in graph.behaviours] == ["quiescent"] * count
    assert graph.behaviours == behaviours(scenario)
