"""A system as one file of C99, written from the symbolic form of its blocks."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files
from string import Template
from typing import Any

import sympy
from sympy.printing.c import C99CodePrinter

from sysid_workbench.analysis.linear import longest_interval
from sysid_workbench.analysis.overview import label
from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.errors import WorkbenchError


def c_source(runner: Any, name: str, description: str, state: Array | None = None) -> str:
    """The file's text. Its public names start with `name`; with a `state`, it can resume there."""
    system, channels = runner.system, runner.channels
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    name = name if name[:1].isalpha() else f"model_{name}"
    lines = [
        f" * {letter}[{j}]: {_comment(label(channels, channel))}"
        for letter, scale in (("u", channels.u), ("y", channels.y))
        for j, channel in enumerate(scale.names)
    ]
    if channels.sample_time is not None:
        unit = _comment(channels.units.get("time", ""))
        lines.append(f" * Sample time: {channels.sample_time:g} {unit}".rstrip())
    if longest := longest_interval(system):
        lines.append(
            f" * dt is the time since the last sample: above 0, and at most {longest:.9g}."
        )
    if not system.can_simulate:
        lines.append(" * This model needs the measured outputs at every step.")
    fields = {
        "name": name,
        "NAME": name.upper(),
        "description": _comment(description),
        "channels": "\n".join(lines),
        "n_inputs": system.n_inputs,
        "n_outputs": len(system.outputs),
        "n_states": max(len(system.delays), 1),  # C has no empty arrays.
        "lag": system.lag,
        "limit": repr(float(runner.machine.limit)),
        "dt_parameter": ", double dt" * system.timed,
        "dt_array": ", const double dt[]" * system.timed,
        "dt": "dt" if system.timed else "0.0",
        "dt_of_row": "dt[k]" if system.timed else "0.0",
        "longest": repr(float(longest or 0) * (1 + 1e-9)),
        "u_offset": _numbers(channels.u.offset),
        "u_unit": _numbers(channels.u.unit),
        "y_offset": _numbers(channels.y.offset),
        "y_unit": _numbers(channels.y.unit),
        "y_typical": _numbers(runner.typical_output()),
        "resumed": "" if state is None else _numbers(state if len(state) else [0.0]),
        "sample": _body(_Sample(system).statements()),
        "fill": _body(_filling(system)),
        "shift": textwrap.indent(_body(_shifting(system)), " " * 8),
    }
    sections = {"start": not system.hidden, "resume": state is not None, "limited": bool(longest)}
    text = files(__package__).joinpath("model.c.in").read_text(encoding="utf-8")
    text = re.sub(r"@if (\w+)\n(.*?)@end\n", lambda m: m[2] * sections[m[1]], text, flags=re.DOTALL)
    return Template(text).substitute(fields)


class _Sample:
    """The statements of one sample: the blocks in order, the outputs, and the next state."""

    def __init__(self, system: System) -> None:
        self.system, self.printer = system, _Printer({"math_macros": {}, "strict": True})
        self.slots = {delay: i for i, delay in enumerate(system.delays)}
        self.definitions: dict[Any, Any] = {}

    def statements(self) -> Iterator[str]:
        system = self.system
        signals = [sympy.Symbol(self.place(tap)) for tap in system.taps]
        for node in system.nodes:
            x = [signals[i] for i in node.inputs]
            results = node.block.symbolic(x, system.values(node), self.define)
            signals += [self.define(node.label or "s", result) for result in results]
        kept = [signals[i] for i in (*system.outputs, *(state.signal for state in system.states))]
        for symbol, expression in self.needed(kept):
            yield f"const double {symbol} = {self.code(expression)};"
        for j, signal in enumerate(system.outputs):
            yield f"y[{j}] = {self.code(signals[signal])};"
        for i, delay in reversed(list(enumerate(system.delays))):
            yield f"x[{i}] = {self.source(delay, signals)};"

    def define(self, stem: str, expression: Any) -> Any:
        if not isinstance(expression, sympy.Basic):
            expression = sympy.Float(float(expression))
        symbol = sympy.Symbol(f"v{len(self.definitions)}_{re.sub('[^A-Za-z0-9]', '', stem)[:20]}")
        self.definitions[symbol] = expression
        return symbol

    def needed(self, results: Iterable[Any]) -> list[tuple[Any, Any]]:
        """The definitions that the results depend on; a compiler warns of any other."""
        wanted, kept = set(results), []
        for symbol, expression in reversed(self.definitions.items()):
            if symbol in wanted:
                wanted |= expression.free_symbols
                kept.append((symbol, expression))
        known = {self.place(tap) for tap in self.system.taps} | set(map(str, self.definitions))
        if stray := sorted(set(map(str, wanted)) - known):
            raise WorkbenchError(f'The model cannot be written as C: "{stray[0]}" has no value.')
        return kept[::-1]

    def place(self, tap: Lagged) -> str:
        if tap.lag:
            return f"x[{self.slots[tap]}]"
        return f"u[{self.system.n_inputs if tap.source == 'dt' else tap.channel}]"

    def source(self, delay: Lagged, signals: list[Any]) -> str:
        """What an entry of the state takes next."""
        source, j = delay.source, delay.channel
        if delay.lag > 1 or source in ("u", "dt"):
            return self.place(Lagged(source, j, delay.lag - 1))
        if source != "x":
            return f"FED({j})" if source == "y" else f"FED({j}) - y[{j}]"
        state = self.system.states[j]
        return f"FED({state.channel}) - " * (state.kind == "residual") + str(signals[state.signal])

    def code(self, expression: Any) -> str:
        try:
            return str(self.printer.doprint(expression))
        except (NotImplementedError, ValueError) as error:
            raise WorkbenchError(
                "The model cannot be written as C: its equations use something that math.h lacks. "
                f"{str(error).splitlines()[0]}"
            ) from error


class _Printer(C99CodePrinter):  # type: ignore[misc]
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    # As a double, an integer neither overflows nor divides with truncation.
    _print_Integer = _print_Zero = _print_NumberSymbol = _print_Float
    _print_Pi = _print_Exp1 = _print_Float


def _filling(system: System) -> Iterator[str]:
    """Statements that set the state as if the scaled u and y had always held."""
    for i, delay in enumerate(system.delays):
        kind, j = system.kind_of(delay), delay.channel
        if kind == "hidden":
            yield f"x[{i}] = {system.states[j].initial!r};"
        elif kind in ("u", "dt"):
            yield f"x[{i}] = u[{j if kind == 'u' else system.n_inputs}];"
        elif kind in ("y", "estimate"):
            yield f"x[{i}] = y[{j if kind == 'y' else system.states[j].channel}];"
        else:
            yield f"x[{i}] = 0.0;"
    if not system.delays:
        yield "x[0] = 0.0;"


def _shifting(system: System) -> Iterator[str]:
    """Statements that move each delay on by a sample, taking in the `newest` values."""
    for i, delay in reversed(list(enumerate(system.delays))):
        yield f"state->x[{i}] = " + (f"state->x[{i - 1}];" if delay.lag > 1 else f"newest[{i}];")


def _body(statements: Iterable[str]) -> str:
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    wrapper = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return "\n".join(wrapper.fill(" ".join(statement.split())) for statement in statements)


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(repr(float(value)) for value in values)


def _comment(text: str) -> str:
    """Text that cannot end a comment, open one, join lines or form a trigraph."""
    printable = "".join(c if c.isprintable() and c != "\\" else " " for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)
