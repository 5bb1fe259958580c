"""Plots of a qualitative simulation: a behaviour, the tree, the envisionment, and a checked log."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from statistics import fmean

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.plots import style
from sysid_workbench.qualitative import (
    Behaviour,
    BehaviourTree,
    Envisionment,
    LogCheck,
    State,
    Variable,
)
from sysid_workbench.qualitative.spaces import ARROWS
from sysid_workbench.qualitative.states import name_of

MAX_GRAPH_STATES = 400

_NAMED_LEAVES = 60
_NAMED_STATES = 100
_MARKS = {
    "point": ("o", style.BLACK),
    "interval": ("o", "white"),
    "quiescent": ("s", style.BLUE),
    "exit": (">", style.VERMILION),
    "cycle": ("D", style.GREEN),
    "divergent": ("^", style.PURPLE),
    "wandering": ("P", style.GREY),
    "truncated": ("X", style.ORANGE),
}

Place = tuple[float, float]


def plot_behaviour(
    behaviour: Behaviour, variables: Sequence[Variable | str] | None = None
) -> Figure:
    """A panel for each variable, with its landmarks against time and an arrow for each direction.

    Only the order of the landmarks and of the time points has meaning, not their spacing. In an
    abstract behaviour, a band covers the values that a variable can take.
    """
    names = [name_of(each) for each in variables or behaviour.names]
    columns = 1 if len(names) < 4 else 2
    rows = -(-len(names) // columns)
    heights = [len(behaviour.space(name).landmarks) for name in names]
    width = min(1.8 + 0.4 * len(behaviour), 9.0)
    figure = style.new_figure(columns * max(width, 4.0), 0.4 + rows * (0.9 + 0.25 * max(heights)))
    for number, name in enumerate(names, 1):
        _draw_course(figure.add_subplot(rows, columns, number), behaviour, name)
    figure.suptitle(f"{behaviour.outcome.capitalize()} behaviour")
    return figure


def _draw_course(axes: Axes, behaviour: Behaviour, name: str) -> None:
    landmarks = behaviour.space(name).landmarks
    course = []
    for step, state in enumerate(behaviour):
        if value := state.get(name):
            height = _height(behaviour.states[step:], name, landmarks)
            if behaviour.is_abstract and not value.magnitude.is_landmark:
                low, high = map(landmarks.index, (value.magnitude.low, value.magnitude.high))
                height, half = (low + high) / 2, 0.12 if state.is_point else 0.8
                axes.fill_between(
                    [step - half, step + half], low, high, color=style.BLUE, alpha=0.15
                )
            course.append((step, height))
            axes.text(
                step,
                height,
                ARROWS[value.direction],
                color=style.BLUE,
                fontsize=15,
                fontweight="bold",
                ha="center",
                va="center",
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            )
    axes.plot(*zip(*course, strict=True), ":", color=style.GREY, linewidth=1)
    points = [step for step, state in enumerate(behaviour) if state.is_point]
    axes.set_xticks(points, [behaviour.times[step] for step in points])
    axes.set_yticks(range(len(landmarks)), [style.plain(each) for each in landmarks])
    axes.set(xlim=(-0.5, len(behaviour) - 0.5), ylim=(-0.4, len(landmarks) - 0.6))
    axes.set_title(style.plain(style.wrapped(name, 40)), loc="left", fontsize="medium")
    axes.grid(color=style.LIGHT_GREY, linewidth=0.5)


def _height(onward: Sequence[State], name: str, landmarks: Sequence[str]) -> float:
    """Where to draw the first of the states ``onward``, with landmark ``n`` at height ``n``."""
    value = onward[0][name]
    low, high = landmarks.index(value.magnitude.low), landmarks.index(value.magnitude.high)
    if high - low < 2:
        return (low + high) / 2
    # Landmarks were discovered in this interval later. Stay just short of the next one reached.
    later = (each.magnitude for state in onward if (each := state.get(name)))
    goal = next((landmarks.index(each.low) for each in later if each.is_landmark), high)
    return min(max(goal + (0.5 if value.direction == "dec" else -0.5), low + 0.5), high - 0.5)


def plot_tree(tree: BehaviourTree) -> Figure:
    """The behaviours as a tree, with time to the right. Row ``n`` ends ``tree.behaviours[n]``."""
    marks: dict[Place, str] = {}
    branches: list[list[Place]] = []
    path: list[tuple[State, Place]] = []
    for row, behaviour in enumerate(tree.behaviours):
        # The order is depth first, so a behaviour shares the most with the one before it.
        shared = 0
        while shared < min(len(path), len(behaviour) - 1) and path[shared][0] == behaviour[shared]:
            shared += 1
        del path[shared:]
        for step, state in enumerate(behaviour.states[shared:], shared):
            if path:
                x, y = path[-1][1]
                branches.append([(x, y), (x + 0.5, y), (x + 0.5, row), (step, row)])
            path.append((state, (step, row)))
            marks[step, row] = _kind(state)
        marks[path[-1][1]] = behaviour.outcome

    count = len(tree.behaviours)
    length = max(map(len, tree.behaviours), default=1)
    named = count <= _NAMED_LEAVES
    figure = style.new_figure(min(max(0.45 * length, 6.0), 14.0), min(1.7 + 0.22 * count, 12.0))
    axes = figure.add_subplot()
    axes.add_collection(LineCollection(branches, colors=style.GREY, linewidths=0.8))
    _draw_marks(axes, marks, size=36 if named else max(2.0, 2000 / count))
    if named:
        axes.set_yticks(range(count))
    axes.set_xticks(range(0, length, 2))
    axes.set(xlim=(-0.5, length - 0.5), ylim=(max(count, 1) - 0.4, -0.6))
    axes.set(xlabel="state", ylabel="behaviour")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(_title(f"{count} behaviour{'s' if count != 1 else ''}", tree))
    return figure


def plot_log_check(check: LogCheck) -> Figure:
    """Each channel of a log against time, shaded where it does what the equations forbid."""
    data = check.data
    names = data.outputs + data.inputs
    figure = style.new_figure(8.0, 1.2 + 1.5 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    entries: dict[str, Artist] = {}
    kinds = list(dict.fromkeys(violation.what for violation in check.violations))
    for axes, name, values in zip(panels, names, [*data.y.T, *data.u.T], strict=True):
        held = data.held and name in data.inputs
        drawstyle = "steps-post" if held else "default"
        axes.plot(data.time, values, color=style.BLACK, linewidth=0.9, drawstyle=drawstyle)
        for each in check.violations:
            colour = style.colour(1 + kinds.index(each.what))
            entries[each.what] = axes.axvspan(each.start, each.end, color=colour, alpha=0.45)
        style.dress(axes, data.label("time") if axes is panels[-1] else "", data.label(name))
    if entries:
        style.legend(figure, [(handle, what) for what, handle in entries.items()])
    verdict = "Nothing here is" if check.agrees else "The shaded stretches are"
    figure.suptitle(style.title(f"{verdict} forbidden by the equations", data.simulated))
    return figure


def plot_envisionment(
    envisionment: Envisionment, variables: Sequence[Variable | str] | None = None
) -> Figure:
    """The graph of states, with time to the right and returns to earlier states curved.

    In a small graph, each state shows its number and the values of ``variables``: by default the
    shaped inputs and the first variable.
    """
    states = envisionment.states
    if len(states) > MAX_GRAPH_STATES:
        raise WorkbenchError(
            f"The envisionment has {len(states)} states, and at most {MAX_GRAPH_STATES} can be "
            "drawn. Hide directions, add a filter, or lower max_states."
        )
    usual = dict.fromkeys(name for name, _ in (*states[0].phases, states[0].values[0]))
    names = [name_of(each) for each in variables or usual]
    for name in names:
        if not any(state.get(name) for state in states):
            raise WorkbenchError(f'The envisionment has no "{name}".')

    places = _layered(len(states), envisionment.edges)
    xs, ys = zip(*places, strict=True)
    named = len(states) <= _NAMED_STATES
    column, row = (1.25, 0.4 + 0.13 * len(names)) if named else (0.6, 0.2)
    figure = style.new_figure(
        min(max(column * (max(xs) + 1), 6.0), 24.0), min(1.4 + row * (2 * max(ys) + 1), 24.0)
    )
    axes = figure.add_subplot()
    for source, target in envisionment.edges:
        span = places[target][0] - places[source][0]
        bend = 0.0 if span == 1 else min(0.2, 0.6 / max(abs(span), 1))
        axes.add_artist(
            FancyArrowPatch(
                places[source],
                places[target],
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={bend}",
                mutation_scale=9,
                shrinkA=4,
                shrinkB=4,
                linewidth=0.7,
                color=style.GREY,
            )
        )
    kinds = (envisionment.outcomes.get(number, _kind(state)) for number, state in enumerate(states))
    _draw_marks(axes, dict(zip(places, kinds, strict=True)), size=45)
    for number, state in enumerate(states if named else ()):
        values = [
            f"{name}={value.magnitude} {ARROWS[value.direction]}"
            for name in names
            if (value := state.get(name))
        ]
        axes.annotate(
            style.plain(f"{number}: " + "\n".join(values)),
            places[number],
            xytext=(0, -6),
            textcoords="offset points",
            fontsize=7,
            ha="center",
            va="top",
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
        )
    axes.set(xlim=(-0.5, max(xs) + 0.5), ylim=(max(ys) + 0.8, min(ys) - 0.6))
    axes.set_axis_off()
    axes.set_title(_title(f"{len(states)} states, {len(envisionment.edges)} edges", envisionment))
    return figure


def _layered(count: int, edges: Iterable[tuple[int, int]]) -> list[Place]:
    """A place for each state, right of the states that lead to it and near their rows."""
    children: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        children[source].append(target)
    parents: list[list[int]] = [[] for _ in range(count)]
    finished: dict[int, bool] = {}

    def visit(source: int) -> None:
        finished[source] = False
        for target in children[source]:
            if target not in finished:
                visit(target)
            if finished[target]:  # Else the edge closes a cycle, and has to point left.
                parents[target].append(source)
        finished[source] = True

    for number in range(count):
        if number not in finished:
            visit(number)
    depths = [0] * count
    for number in TopologicalSorter(dict(enumerate(parents))).static_order():
        depths[number] = max((depths[source] + 1 for source in parents[number]), default=0)
    rows = [0.0] * count
    for depth in range(max(depths) + 1):
        layer = [number for number in range(count) if depths[number] == depth]
        layer.sort(key=lambda number: fmean([rows[each] for each in parents[number]] or [0]))
        for row, number in enumerate(layer):
            rows[number] = row - (len(layer) - 1) / 2
    return list(zip(depths, rows, strict=True))


def _kind(state: State) -> str:
    return "point" if state.is_point else "interval"


def _draw_marks(axes: Axes, marks: Mapping[Place, str], size: float) -> None:
    for kind, (marker, colour) in _MARKS.items():
        if places := [place for place, each in marks.items() if each == kind]:
            xs, ys = zip(*places, strict=True)
            edge = style.BLACK if kind == "interval" else colour
            axes.scatter(
                xs, ys, size, colour, marker=marker, edgecolors=edge, linewidths=0.7, label=kind
            ).set_zorder(3)
    if marks:
        scale = (36 / size) ** 0.5
        axes.figure.legend(loc="outside lower center", ncols=8, frameon=False, markerscale=scale)


def _title(size: str, result: BehaviourTree | Envisionment) -> str:
    if not result.truncated:
        return size
    chatter = f"; chattering: {', '.join(result.chattering)}" if result.chattering else ""
    return style.plain(f"{size}, truncated at {result.limit}{chatter}")
