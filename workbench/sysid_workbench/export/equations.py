"""A system as SymPy equations in the user's names and units."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
import sympy
from sympy.printing.str import StrPrinter

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Blend
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.export.view import ChannelsView
from sysid_workbench.registry.views import Transfer


class Equations(list[Any]):
    """A list of `sympy.Eq`, each using only lagged signals and the equations before it."""

    def __repr__(self) -> str:
        return "\n".join(f"{eq.lhs} = {_Printer().doprint(eq.rhs)}" for eq in self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        # Jupyter typesets what stands between dollar signs, but not across elements.
        text = escape(repr(self)).replace("$", "<span>$</span>")
        return f'<pre class="mathjax_ignore" style="white-space: pre-wrap">{text}</pre>'


class Text(sympy.Symbol):  # type: ignore[misc]
    """A symbol whose name would otherwise be read as LaTeX or HTML."""

    def _latex(self, printer: Any) -> str:
        letters = (c if c.isalnum() else rf"\unicode{{{ord(c)}}}" for c in self.name)
        return rf"\mathrm{{{''.join(letters)}}}"


def symbol(name: str) -> Any:
    return sympy.Symbol(name) if re.fullmatch(r"[\w .()/°'\[\]-]+", name) else Text(name)


@dataclass(frozen=True)
class Quantity:
    """A named signal, with ``value = offset + std·scaled``."""

    name: str
    offset: float = 0.0
    std: float = 1.0

    def at(self, lag: int) -> Any:
        return symbol(f"{self.name}[k-{lag}]" if lag else f"{self.name}[k]")

    def scaled(self, value: Any) -> Any:
        return value if (self.offset, self.std) == (0, 1) else (value - self.offset) / self.std

    def value(self, scaled: Any) -> Any:
        return scaled if (self.offset, self.std) == (0, 1) else self.offset + self.std * scaled


def equations(members: Sequence[tuple[System, ChannelsView, Sequence[Transfer]]]) -> Equations:
    """The labelled signals and hidden states in order, and then the outputs. A member that gives
    its transfer functions is written as those.

    Several members each get their own names, and the outputs are their medians.
    """
    prefixes = [f"member{i + 1}_" if members[1:] else "" for i in range(len(members))]
    writers = [_Writer(*member[:2], p) for member, p in zip(members, prefixes, strict=True)]
    found = Equations()
    for writer, (_, _, transfers) in zip(writers, members, strict=True):
        found += writer.write_transfers(transfers) if transfers else writer.write()
    for j, name in enumerate(members[0][1].y.names if members[1:] else ()):
        median = sympy.Function("median")(*(writer.y[j].at(0) for writer in writers))
        found.append(sympy.Eq(Quantity(name).at(0), median, evaluate=False))
    return found


def local_terms(system: System, channels: ChannelsView) -> list[dict[str, dict[str, float]]]:
    """For each local model and each signal that it computes, the coefficient of each term."""
    return _Writer(system, channels).local_terms()


def local_coefficients(system: System, channels: ChannelsView) -> dict[str, tuple[float, Array]]:
    """Each of those coefficients by one name, with its gradient by the trainable parameters."""
    theta = np.concatenate([system.parameters[name].values for name in system.trainable])
    symbols = np.array(sympy.symbols(f"theta:{len(theta)}"))
    places, found = {each: i for i, each in enumerate(symbols)}, {}
    models = _Writer(system.with_theta(system.trainable, symbols), channels).local_terms(
        set(symbols)
    )
    for i, model in enumerate(models, 1):
        for signal, terms in model.items():
            for term, linear in terms.items():
                gradient, constant = np.zeros(len(theta)), 0.0
                for part, factor in linear.as_coefficients_dict().items():
                    if part == 1:
                        constant = float(factor)
                    else:
                        gradient[places[part]] = factor
                prefix = f"model {i}: " if models[1:] else ""
                found[f"{prefix}{signal} <- {term}"] = float(constant + gradient @ theta), gradient
    return found


class _Writer:
    def __init__(self, system: System, channels: ChannelsView, prefix: str = "") -> None:
        self.system, self.found, self.prefix = system, Equations(), prefix
        self.u, self.y = (
            [Quantity(*q) for q in zip(s.names, s.offset.tolist(), s.std.tolist(), strict=True)]
            for s in (channels.u, channels.y)
        )
        self.taken = {q.name for q in self.u + self.y}
        if prefix:
            self.y = [replace(q, name=self.unique(q.name)) for q in self.y]
        self.errors = [Quantity(self.unique(f"e_{q.name}"), 0.0, q.std) for q in self.y]
        self.defined: Counter[str] = Counter()
        self.quantities: dict[int, Quantity] = {}  # Nameless where a signal gets no equation.
        names = {state.signal: state.name for state in system.states if state.kind == "hidden"}
        remembered = {state.signal: state.name for state in system.states}
        for node, span in zip(system.nodes, system.spans, strict=True):
            for j, signal in enumerate(span):
                channel = node.channels[j] if node.channels else -1
                like = self.y[channel] if channel >= 0 else Quantity("")
                label = f"{like.name}_{node.label}" if like.name else f"{node.label}_{j + 1}"
                name = names.get(signal) or (label if node.label else remembered.get(signal))
                self.quantities[signal] = replace(like, name=self.unique(name) if name else "")

    def write(self) -> Equations:
        system = self.system
        values = dict(enumerate(map(self.tap, system.taps)))  # Each in its quantity's units.

        def scaled(signal: int) -> Any:
            return self.quantities.get(signal, Quantity("")).scaled(values[signal])

        for node, span in zip(system.nodes, system.spans, strict=True):
            # Weights sum to one, so a blend can be taken in the user's units, and reads better so.
            direct = isinstance(node.block, Blend) and bool(node.channels)
            x = [values[i] if direct else scaled(i) for i in node.inputs]
            results = node.block.symbolic(x, system.values(node), self.define)
            for signal, result in zip(span, results, strict=True):
                quantity = self.quantities[signal]
                value = result if direct else quantity.value(result)
                if node.role == "local":
                    value = self.expanded(value, quantity)
                values[signal] = self.equate(quantity.at(0), value) if quantity.name else value
        for output, signal in zip(self.y, system.outputs, strict=True):
            same = replace(self.quantities[signal], name=output.name) == output
            self.equate(output.at(0), values[signal] if same else output.value(scaled(signal)))
        return self.found

    def write_transfers(self, transfers: Sequence[Transfer]) -> Equations:
        for j, output in enumerate(self.y):
            own, parts = [each for each in transfers if each.output == j], []
            for _, place, below, above, constant in own:
                source = Quantity("") if place is None else self.u[place]
                part = Quantity(self.unique(f"{output.name}_{source.name}")) if own[1:] else output
                terms = [-a * part.at(lag) for lag, a in enumerate(below.tolist()) if lag and a]
                terms += [b * source.at(lag) for lag, b in enumerate(above.tolist()) if b]
                parts.append(self.equate(part.at(0), sympy.Add(*terms, constant)))
            if own[1:]:
                self.equate(output.at(0), sympy.Add(*parts))
        return self.found

    def local_terms(self, unknowns: Collection[Any] = ()) -> list[dict[str, dict[str, Any]]]:
        system = self.system
        nodes = list(zip(system.nodes, system.spans, strict=True))
        for state in system.states:  # A local model's own past outputs read best as the outputs.
            if state.kind == "estimate":
                self.quantities[state.signal] = self.y[state.channel]
        needed = set(system.signals("local"))
        for node, span in reversed(nodes):
            needed.update(() if needed.isdisjoint(span) else node.inputs)
        values = dict(enumerate(map(self.tap, system.taps)))
        order = self.reading_order()
        found = []
        for node, span in nodes:
            if not needed.isdisjoint(span):
                x = [values[i] for i in node.inputs]
                results = node.block.symbolic(x, system.values(node), lambda _, value: value)
                values.update(zip(span, results, strict=True))
            if node.role == "local":
                channels = node.channels or (-1,) * len(span)
                own = [self.y[j] if j >= 0 else self.state(i) for i, j in enumerate(channels)]
                pairs = zip(own, span, strict=True)
                found.append(
                    {q.name: _terms(q.value(values[i]), order, unknowns) for q, i in pairs}
                )
        return found

    def reading_order(self) -> list[Any]:
        """States and outputs, then inputs, then errors; each channel's newest lag first."""

        def place(tap: Lagged) -> tuple[int, int, int]:
            kind = self.system.kind_of(tap)
            if kind == "estimate":
                kind, tap = "y", replace(tap, channel=self.system.states[tap.channel].channel)
            return ("hidden", "y", "u", "e", "dt").index(kind), tap.channel, tap.lag

        taps = [tap for tap in self.system.taps if self.system.kind_of(tap) != "residual"]
        taps.sort(key=place)
        return list(dict.fromkeys(name for tap in taps for name in self.tap(tap).free_symbols))

    def state(self, i: int) -> Quantity:
        """State i under the name that it has as a term, which is never a channel's."""
        states = self.system.states
        name = self.quantities[states[i].signal].name if i < len(states) else f"x{i + 1}"
        return Quantity(name)

    def tap(self, tap: Lagged) -> Any:
        if tap.source == "dt":
            return Quantity("dt").at(tap.lag)
        if tap.source != "x":
            quantity = {"u": self.u, "y": self.y, "e": self.errors}[tap.source][tap.channel]
            return quantity.scaled(quantity.at(tap.lag))
        state = self.system.states[tap.channel]
        quantity, output = self.quantities[state.signal], self.y[state.channel]
        remembered = quantity.scaled(quantity.at(tap.lag))
        if state.kind == "residual":
            return sympy.factor_terms(output.scaled(output.at(tap.lag)) - remembered)
        return remembered

    def define(self, stem: str, expression: Any) -> Any:
        self.defined[stem] += 1
        name = self.unique(f"{stem}_{self.defined[stem]}")
        return self.equate(Quantity(name).at(0), expression)

    def equate(self, name: Any, expression: Any) -> Any:
        self.found.append(sympy.Eq(name, expression, evaluate=False))
        return name

    def expanded(self, value: Any, like: Quantity) -> Any:
        """Multiplied out, unless large offsets would then make its terms cancel to rounding."""
        terms = sympy.expand(value, power_exp=False, log=False)
        sizes = {
            q.name: abs(q.offset) + q.std for q in (*self.u, *self.y, *self.quantities.values())
        }
        at = {s: sizes.get(s.name.rpartition("[")[0], 1.0) for s in terms.free_symbols}
        total = sum(abs(complex(term.xreplace(at))) for term in sympy.Add.make_args(terms))
        linear = all(len(t.free_symbols) < 2 and not t.has(sympy.Pow) for t in terms.args)
        return terms if linear or total < 1e5 * like.std else value

    def unique(self, name: str) -> str:
        name = self.prefix + name.removeprefix(self.prefix)
        while name in self.taken:
            name += "'"
        self.taken.add(name)
        return name


def _terms(expression: Any, order: list[Any], unknowns: Collection[Any]) -> dict[str, Any]:
    """The coefficient of each term, by rising degree and then in the order of these symbols."""

    def rank(term: Any) -> tuple[Any, ...]:
        powers = term.as_powers_dict()
        exponents = [float(p) if (p := sympy.S.One * powers[s]).is_number else 0 for s in order]
        return term != 1, sum(exponents), [-exponent for exponent in exponents]

    terms: dict[Any, Any] = defaultdict(int)
    for part in sympy.Add.make_args(sympy.expand(expression, power_exp=False, log=False)):
        factor, term = part.as_independent(*part.free_symbols.difference(unknowns), as_Add=False)
        terms[term] += factor if unknowns else float(factor)
    return {_Printer().doprint(term): terms[term] for term in sorted(terms, key=rank)}


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Float(self, number: Any) -> str:
        return f"{float(number):.15g}"  # Slow poles and large offsets need every digit.
