"""A whole qualitative model as text, one statement a line. The text is data and is never run."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import sympy

from sysid_workbench.qualitative.errors import QualitativeError, blaming
from sysid_workbench.qualitative.from_sympy import declared
from sysid_workbench.qualitative.notation import BUILT_IN, Reader, quoted, write, write_equation
from sysid_workbench.qualitative.qde import QDE, Scenario
from sysid_workbench.qualitative.scenario import MAIN, Transition
from sysid_workbench.qualitative.spaces import PartialValue
from sysid_workbench.qualitative.spellings import QUOTED, advice_on_statement
from sysid_workbench.qualitative.symbols import (
    REAL_LINE,
    Expression,
    UnknownFunction,
    Variable,
    decreasing,
    increasing,
    saturating,
)

MAX_CHARACTERS = 50_000
MAX_LINE = 1000

Key = TypeVar("Key")

_PAIR = re.compile(r"\(\s*([^\s,()]+)\s*,\s*([^\s,()]+)\s*\)")
# "input = 2*x" is an equation in a variable named input, not a statement.
_STATEMENT = re.compile(r"([a-z]+)\s+([^\s=*/+].*)")
_DECLARATIONS = ("variable", "constant", "increasing", "decreasing", "saturating")
_SWITCHES = {"new": "landmarks", "abstract": "chatter"}
_KEYWORDS = (*_DECLARATIONS, "initial", "input", "hide", "reject", *_SWITCHES, "region", "enter")


def to_text(model: Scenario | QDE) -> str:
    """Returns the text that `from_text` reads back as an equal `model`."""
    scenario = Scenario(model) if isinstance(model, QDE) else model
    qde = scenario.qde

    def region(name: str, equations: tuple[Expression, ...]) -> list[str]:
        heading = [] if name == MAIN else [f"region {quoted(name)}"]
        exits = [_transition_line(each) for each in qde.transitions if each.source == name]
        return [*heading, *map(_equation_line, equations), *exits]

    paragraphs = [
        [
            f"{'constant' if each.constant else 'variable'} {quoted(each.name)}: {each.space}"
            for each in qde.variables
        ],
        [_function_line(function) for function in qde.functions],
        *(region(name, each) for name, each in ((MAIN, qde.equations), *qde.regions)),
        [
            *(f"input {write(variable)}: {shape}" for variable, shape in scenario.shapes),
            *(f"initial {write(key)} = {value}" for key, value in scenario.initial),
            *(f"hide {write(key)}" for key in scenario.hide),
            *(f"reject {write(condition)}" for condition in scenario.reject),
            *([] if scenario.new_landmarks else ["new landmarks: off"]),
            *([] if scenario.abstract_chatter else ["abstract chatter: off"]),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _equation_line(equation: Expression) -> str:
    line = write_equation(equation)
    keyword, _ = _statement(line)
    return f"({write(equation.lhs)}) = {write(equation.rhs)}" if keyword else line


def _function_line(function: UnknownFunction) -> str:
    name = repr(function.name) if function.name in BUILT_IN else quoted(function.name)
    points = " ".join(f"({p}, {q})" for p, q in function.corners + function.through)
    return f"{function.kind} {name}: {points}".removesuffix(": ")


def _transition_line(transition: Transition) -> str:
    values = "".join(f"; {write(variable)} = {value}" for variable, value in transition.values)
    return f"enter {quoted(transition.to)}: {write(transition.when)}{values}"


def as_scenario(model: Any) -> Scenario:
    """Returns a `model` as a scenario: as it is, from text, or from a `QDE` or SymPy equations,
    without new landmarks."""
    if isinstance(model, str):
        return from_text(model)
    equations = model if isinstance(model, list | tuple) else [model]
    if equations and all(isinstance(each, sympy.Eq) for each in equations):
        model = QDE(declared(equations))
    if isinstance(model, QDE):
        return Scenario(model, new_landmarks=False)
    if not isinstance(model, Scenario):
        raise QualitativeError(
            f"A qualitative model is a QDE, a Scenario or the text of one, not {model!r}."
        )
    return model


def from_text(text: str) -> Scenario:
    """Returns the model that a `text` describes. An error names the line at fault."""
    return _scenario(text)


def line_numbers(text: str) -> dict[Expression, int]:
    """Returns the line of a `text` on which each equation and each transition stands."""
    return _read(text).lines


@lru_cache(16)
def _scenario(text: str) -> Scenario:
    return _read(text).finish()


def _read(text: str) -> "_Draft":
    if len(text) > MAX_CHARACTERS:
        raise QualitativeError(f"The text has more than {MAX_CHARACTERS} characters.")
    statements = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if len(line) > MAX_LINE:
            raise QualitativeError(f"Line {number} has more than {MAX_LINE} characters.")
        if content := _split(line, "#")[0]:
            statements.append((number, *_statement(content)))
    draft = _Draft()
    # Declarations first, so that they may stand anywhere.
    for number, keyword, rest in sorted(statements, key=lambda each: each[1] not in _DECLARATIONS):
        with _on_line(number):
            draft.read(number, keyword, rest)
    return draft


def _statement(line: str) -> tuple[str, str]:
    """A line's keyword, which is empty for an equation, and the rest."""
    match = _STATEMENT.fullmatch(line)
    return (match[1], match[2]) if match and match[1] in _KEYWORDS else ("", line)


def _split(text: str, separator: str) -> list[str]:
    """Split at each ``separator`` that is not in quotes."""
    matches = re.finditer(f"{QUOTED}|({separator})", text)
    cuts = [-1, *(match.start() for match in matches if match[1]), len(text)]
    return [text[cuts[i] + 1 : cuts[i + 1]].strip() for i in range(len(cuts) - 1)]


def _halves(text: str, separator: str, example: str, advice: str | None = None) -> tuple[str, str]:
    parts = _split(text, separator)
    if len(parts) != 2 or not all(parts):
        expected = f'Cannot read "{text}". Expected a line such as "{example}".'
        raise QualitativeError(f"{expected} {advice}" if advice else expected)
    return parts[0], parts[1]


@contextmanager
def _on_line(number: int | None) -> Iterator[None]:
    try:
        yield
    except QualitativeError as error:
        raise QualitativeError(f"Line {number}: {error}" if number else str(error)) from None


class _Draft:
    """The statements read so far, and the line that each part came from."""

    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.functions: dict[str, UnknownFunction] = {}
        self.regions: dict[str, list[Expression]] = {MAIN: []}
        self.region = MAIN
        self.transitions: list[Transition] = []
        self.initial: dict[Expression, PartialValue] = {}
        self.shapes: dict[Expression, str] = {}
        self.hide: list[Expression] = []
        self.reject: list[Expression] = []
        self.switches: dict[str, bool] = {}
        self.lines: dict[object, int] = {}

    def read(self, number: int, keyword: str, rest: str) -> None:
        part: object
        match keyword:
            case "variable" | "constant":
                names, *space = _split(rest, ":")
                for name in _split(names, ","):
                    part = self._variable(name, ":".join(space), keyword == "constant")
                    self.lines.setdefault(part, number)
                return
            case "increasing" | "decreasing" | "saturating":
                part = self._function(keyword, rest)
            case "initial":
                key, value = _halves(rest, "=", "initial level = 0")
                part = keyword, self._once(self.initial, self._expression(key), key)
                self.initial[self._expression(key)] = PartialValue.read(value)
            case "input":
                key, shape = _halves(rest, ":", "input dose: triangle")
                part = keyword, self._once(self.shapes, self._expression(key), key)
                self.shapes[self._expression(key)] = shape
            case "hide":
                self.hide += map(self._expression, _split(rest, ","))
                for each in self.hide:
                    self.lines.setdefault((keyword, each), number)
                return
            case "reject":
                self.reject.append(self._reader(rest).condition())
                part = keyword, self.reject[-1]
            case "new" | "abstract":
                noun = _SWITCHES[keyword]
                match = re.fullmatch(rf"{noun}\s*:\s*(on|off)", rest)
                if not match:
                    raise QualitativeError(
                        f'Expected "{keyword} {noun}: on" or "{keyword} {noun}: off".'
                    )
                self.switches[f"{keyword}_{noun}"] = match[1] == "on"
                return
            case "region":
                self.region = self._reader(rest.removesuffix(":")).name()
                self.regions.setdefault(self.region, [])
                part = keyword, self.region
            case "enter":
                part = self._transition(rest)
            case _:
                advice = advice_on_statement(rest, _KEYWORDS)
                sides = _halves(rest, "=", "d(level) = inflow - outflow", advice)
                part = sympy.Eq(*map(self._expression, sides), evaluate=False)
                self.regions[self.region].append(part)
        self.lines.setdefault(part, number)

    def finish(self) -> Scenario:
        try:
            others = {name: each for name, each in self.regions.items() if name != MAIN}
            qde = QDE(self.regions[MAIN], regions=others, transitions=self.transitions)
            used = {*qde.variables, *qde.functions}
            for name, each in (*self.variables.items(), *self.functions.items()):
                if each not in used:
                    with blaming(each):
                        raise QualitativeError(f'"{name}" appears in no equation.')
            return Scenario(
                qde,
                self.initial,
                hide=self.hide,
                reject=self.reject,
                shapes=self.shapes,
                **self.switches,
            )
        except QualitativeError as error:
            with _on_line(self.lines.get(error.part)):
                raise

    def _reader(self, text: str) -> Reader:
        return Reader(text, self.variables, self.functions)

    def _expression(self, text: str) -> Expression:
        return self._reader(text).expression()

    @staticmethod
    def _once(table: Container[Key], key: Key, shown: str) -> Key:
        if key in table:
            raise QualitativeError(f'"{shown}" is given twice.')
        return key

    def _variable(self, text: str, space: str, constant: bool) -> Variable:
        name = self._reader(text).name()
        self._once(self.variables, name, name)
        self.variables[name] = Variable(name, space or REAL_LINE, constant)
        return self.variables[name]

    def _function(self, kind: str, text: str) -> UnknownFunction:
        head, *details = _split(text, ":")
        name, points = self._reader(head).name(), ":".join(details)
        self._once(self.functions, name, name)
        if _PAIR.sub("", points).strip(", \t"):
            raise QualitativeError(
                f'Cannot read the points "{points}". Write pairs of landmarks: (0, 0) (FULL, MAX).'
            )
        pairs = _PAIR.findall(points)
        if kind == "saturating":
            self.functions[name] = saturating(name, pairs[:2], pairs[2:])
        else:
            self.functions[name] = (increasing if kind == "increasing" else decreasing)(name, pairs)
        return self.functions[name]

    def _transition(self, text: str) -> Transition:
        head, *settings = _split(text, ";")
        target, condition = _halves(head, ":", "enter full: level == FULL")
        values: dict[Variable, str] = {}
        for setting in settings:
            key, value = _halves(setting, "=", "enter main: y == 0 and v < 0; v = 0..inf")
            values[self._once(values, self._expression(key), key)] = value
        when, to = self._reader(condition).condition(), self._reader(target).name()
        self.transitions.append(Transition(when, to, source=self.region, values=values))
        return self.transitions[-1]
