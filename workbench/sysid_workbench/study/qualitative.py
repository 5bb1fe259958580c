"""From typed qualitative equations to behaviours, rules, and the settings of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sysid_workbench import qualitative as q
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.qualitative.notation import quoted
from sysid_workbench.qualitative.sentences import listed
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.study.equations import SETTING
from sysid_workbench.study.settings import Choice
from sysid_workbench.study.typesetting import typeset


def _tanks() -> q.Scenario:
    """The cascaded tanks in the names of the example data's channels, ready to be fitted."""
    text = q.to_text(q.examples.cascaded_tanks())
    for theirs, ours in (("pump", "feed"), ("volts", "pump"), ("lower", "level")):
        text = text.replace(theirs, ours)
    return q.from_text(text)


EXAMPLES = {
    "Bathtub": q.examples.bathtub,
    "U-tube": q.examples.u_tube,
    "Spring": q.examples.spring,
    "Thiamine": q.examples.thiamine,
    "Cascaded tanks": _tanks,
}


def starter(data: Dataset) -> str:
    """Equations to edit, in which the first input fills the first output, and that leaks."""
    y = quoted(data.outputs[0])
    if not data.inputs:
        return f"variable {y}\nconstant rest\nconstant rate: 0 inf\n\nd({y}) = rate*(rest - {y})\n"
    u, rises = quoted(data.inputs[0]), _raises_output(data)
    u_space = ": 0 inf" if np.nanmin(data.u[:, 0]) >= 0 else ""
    y_space = ": 0 inf" if np.nanmin(data.y[:, 0]) >= 0 and rises and u_space else ""
    return (
        f"variable {u}{u_space}\nvariable {y}{y_space}\n"
        f"{'increasing' if rises else 'decreasing'} filling: (0, 0)\nincreasing leaking: (0, 0)\n\n"
        f"d({y}) = filling({u}) - leaking({y})\n\n"
        f"input {u}: triangle\ninitial {y} = 0\nnew landmarks: off\n"
    )


def _raises_output(data: Dataset) -> bool:
    """Whether the first output is higher, other things equal, after the first input was."""
    rows = np.column_stack([data.u[:-1, 0], data.y[:-1, 0], np.ones(len(data) - 1), data.y[1:, 0]])
    rows = rows[~np.isnan(rows).any(axis=1)]
    return bool(np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0][0] >= 0)


@dataclass(frozen=True, eq=False)
class Reasoning:
    """The behaviours that a `text` allows, in `groups` that look alike on the channels.

    If the data's `channels` are not all variables, the groups are by the shaped inputs and the
    first other variable, and `matches` is false.
    """

    text: str
    channels: tuple[str, ...]
    tree: q.BehaviourTree
    groups: list[q.BehaviourGroup]
    matches: bool
    variables: list[str]
    equations: str
    """Those of the first region, typeset."""

    @classmethod
    def of(cls, text: str, data: Dataset | None) -> "Reasoning":
        if not text.strip():
            raise WorkbenchError("There are no equations yet. Type some, or start from an example.")
        scenario, channels = q.from_text(text), channels_of(data)
        tree, names = scenario.simulate(), [variable.name for variable in scenario.qde.variables]
        matches = set(channels) <= set(names)
        if data is not None and matches:
            inputs, outputs = data.inputs, data.outputs
        else:
            inputs = tuple(variable.name for variable, _ in scenario.shapes)
            outputs = tuple(name for name in names if name not in inputs)[:1]
        groups = q.group_behaviours(tree.behaviours, inputs, outputs)
        equations = typeset(scenario.qde.equations)
        return cls(text, channels, tree, groups, matches and data is not None, names, equations)

    @property
    def labels(self) -> list[str]:
        """A line for each group, with the numbers of its behaviours."""
        return [
            f"Group {i}, {group.outcome}: behaviour{'s' if len(group.members) > 1 else ''} "
            + ", ".join(map(str, group.members[:12]))
            + (", …" if len(group.members) > 12 else "")
            for i, group in enumerate(self.groups)
        ]

    @property
    def behaviour_labels(self) -> list[str]:
        places = sorted((n, i, g.outcome) for i, g in enumerate(self.groups) for n in g.members)
        return [f"Behaviour {n}: {outcome}, in group {i}" for n, i, outcome in places]

    @property
    def sentences(self) -> list[str]:
        """What the behaviours say, with their numbers."""
        return [f"{text} {listed(numbers)}" for text, numbers in self.tree.summary().items()]

    @property
    def complete(self) -> tuple[int, ...]:
        """The groups that no limit cut short, and from which rules can be drawn."""
        return tuple(i for i, group in enumerate(self.groups) if group.outcome != "truncated")

    def rules(self, chosen: Sequence[int]) -> list[q.Rule]:
        return q.extract_rules([self.groups[i] for i in chosen])

    def rule_builder(self, chosen: Sequence[int], present: object) -> Choice:
        """The `present` rule builder, or else the first that takes equations, with these groups."""
        if not chosen:
            raise WorkbenchError("Choose at least one group of behaviours to draw rules from.")
        groups = None if len(chosen) == len(self.groups) else tuple(chosen)
        classes = plugins("rule_builder")
        for each in [*([present] if isinstance(present, Choice) else []), *map(Choice, classes)]:
            if (
                each.name in classes
                and {SETTING, "groups"} <= settings_of(classes[each.name]).keys()
            ):
                return Choice(each.name, {**each.settings, "groups": groups})
        raise WorkbenchError("No installed rule builder draws rules from behaviours.")


def channels_of(data: Dataset | None) -> tuple[str, ...]:
    return () if data is None else data.inputs + data.outputs
