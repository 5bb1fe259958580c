"""Projection, grouping and rule extraction."""

from dataclasses import replace

import pytest

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples

# (Th, ThPP) -> next ThPP, with 0 zero, 1 below the threshold, 2 at it and 3 above.
THIAMINE_RULES = {
    (0, 0): {0, 1}, (0, 1): {0, 1}, (0, 2): {1}, (0, 3): {2, 3},
    (1, 1): {0, 1, 2}, (1, 2): {1, 3}, (1, 3): {2, 3},
    (2, 1): {1}, (2, 2): {3}, (2, 3): {3},
    (3, 1): {1, 2}, (3, 2): {3}, (3, 3): {3},
}  # fmt: skip


def groups_of(scenario, inputs=("Th",), outputs=("ThPP",)):
    return q.group_behaviours(scenario.simulate().behaviours, inputs, outputs)


def test_thiamine_rules():
    table = {}
    rules = q.extract_rules(groups_of(examples.thiamine()))
    for rule in rules:
        antecedent = tuple(term.index for term in rule.antecedent)
        table.setdefault(antecedent, set()).add(rule.consequent.index)
    assert table == THIAMINE_RULES
    assert len(rules) == 21
    assert len(q.extract_rules(groups_of(examples.thiamine(hypothesis=False)))) == 24


def test_rules_read_as_sentences():
    groups = groups_of(examples.bathtub(), ["inflow"], ["amount"])
    (overflowing,) = [group for group in groups if group.outcome == "exit"]
    assert list(map(str, q.extract_rules([overflowing]))) == [
        "IF inflow is at IF AND amount is zero THEN next amount is between 0 and FULL",
        "IF inflow is at IF AND amount is between 0 and FULL THEN next amount is at FULL",
    ]
    worded = q.extract_rules([overflowing], labels={"amount": ["empty", "part full", "full"]})
    assert str(worded[0]) == "IF inflow is at IF AND amount is empty THEN next amount is part full"


def test_behaviours_that_differ_elsewhere_form_one_group():
    (group,) = groups_of(examples.cascade(3), ["inflow"], ["level3"])
    assert group.members == (0, 1, 2, 3)
    assert [str(step[1]) for step in group.steps] == ["0 std", "0..inf inc", "0..inf std"]


def test_discovered_landmarks_do_not_reach_the_rules():
    tub = examples.bathtub()
    on, off = (
        q.extract_rules(groups_of(replace(tub, new_landmarks=mode), ["inflow"], ["amount"]))
        for mode in (True, False)
    )
    assert on == off


def test_each_output_has_its_own_rules():
    rules = q.extract_rules(groups_of(examples.cascade(), [], ["level1", "level2"]))
    assert [(*(t.index for t in r.antecedent), str(r.consequent)) for r in rules] == [
        (0, 0, "level1 is positive"),
        (1, 1, "level1 is positive"),
        (0, 0, "level2 is positive"),
        (1, 1, "level2 is positive"),
    ]


def test_infinite_values_give_no_rule():
    growth = q.from_text("variable x: 0 inf\nd(x) = x\ninitial x = 0..inf")
    rules = q.extract_rules(groups_of(growth, [], ["x"]))
    assert list(map(str, rules)) == ["IF x is positive THEN next x is positive"]


def test_errors():
    thiamine = examples.thiamine()
    with pytest.raises(WorkbenchError, match='no "dose"'):
        groups_of(thiamine, ["dose"])
    with pytest.raises(WorkbenchError, match="each variable once"):
        groups_of(thiamine, ["ThPP"])
    with pytest.raises(WorkbenchError, match='"Th" needs 4 labels'):
        q.extract_rules(groups_of(thiamine), labels={"Th": ["low", "high"]})
    with pytest.warns(WorkbenchWarning):
        cut = thiamine.simulate(max_length=5).behaviours
    with pytest.raises(WorkbenchError, match="truncated"):
        q.extract_rules(q.group_behaviours(cut, ["Th"], ["ThPP"]))


def test_rules_with_one_antecedent_print_as_alternatives():
    behaviours = examples.thiamine().simulate().behaviours
    lines = repr(q.extract_rules(q.group_behaviours(behaviours, "Th", "ThPP"))).splitlines()
    assert len(lines) == 13
    assert lines[0].endswith("ThPP is zero THEN next ThPP is zero OR between 0 and ThPP*")
