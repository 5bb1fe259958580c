"""The transfer function from one input to one output."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sysid_workbench.storable import storable


class Form(NamedTuple):
    """So many `poles` beside any `integrator`. If `oscillating`, the first two are a complex
    pair."""

    poles: int
    oscillating: bool = False
    zero: bool = False
    integrator: bool = False

    @property
    def order(self) -> int:
        return self.poles + self.integrator


@storable("workbench.Path")
@dataclass(frozen=True)
class Path:
    """``gain·(1 + zero·s)·exp(-delay·s) / (s·(1 + 2·damping·τ·s + τ²·s²)·(1 + τ·s)…)``.

    Signals are scaled, and time counts samples. A part that is None is left out, and a series has
    no `input`. `balance` is the input at which an integrator stands still. If the log
    shows an answer in the `same_row` as its input, the dead time counts from the row before.
    """

    input: int | None
    taus: tuple[Any, ...]
    gain: Any = 1.0
    damping: Any = None
    zero: Any = None
    delay: Any = None
    balance: Any = None
    same_row: bool = False

    @property
    def form(self) -> Form:
        pair = self.damping is not None
        return Form(len(self.taus) + pair, pair, self.zero is not None, self.balance is not None)

    def factors(self) -> list[list[Any]]:
        """Of the denominator, without the integrator; each has its constant first."""
        found = [[1.0, tau] for tau in self.taus]
        if self.damping is not None:
            found[0] = [1.0, 2 * self.damping * self.taus[0], self.taus[0] * self.taus[0]]
        return found

    def lead(self, held: bool) -> float:
        """How many samples sooner the output answers than that of a held input would."""
        return self.same_row + (0.0 if held else 0.5)

    def in_units(self, per_gain: float, step: float) -> dict[str, float]:
        """Its numbers by their usual names, for this scale of the gain and this sample time."""
        rate = per_gain / step if self.form.integrator else per_gain
        numbers = {} if self.input is None else {"K": self.gain * rate}
        numbers |= {f"tau{i}": tau * step for i, tau in enumerate(self.taus, 1)}
        optional = {
            "zeta": (self.damping, 1.0),
            "tau_zero": (self.zero, step),
            "theta": (self.delay, step),
        }
        return numbers | {n: v * unit for n, (v, unit) in optional.items() if v is not None}

    def text(self, numbers: dict[str, float]) -> str:
        """The transfer function, with the numbers of `in_units`."""
        taus = [numbers[f"tau{i + 1}"] for i in range(len(self.taus))]
        below = ["s"] if self.form.integrator else []
        below += [f"(1 + {tau:.4g} s)" for tau in taus]
        if self.form.oscillating:
            below[-len(taus)] = (
                f"(1 + {2 * numbers['zeta'] * taus[0]:.4g} s + {taus[0] ** 2:.4g} s²)"
            )
        above = [f"{numbers.get('K', 1):.4g}"]
        if (zero := numbers.get("tau_zero")) is not None:
            above.append(f"(1 {'-' if zero < 0 else '+'} {abs(zero):.4g} s)")
        above += [f"exp(-{numbers['theta']:.4g} s)"] if numbers.get("theta") else []
        return f"{' '.join(above)} / " + (f"({' '.join(below)})" if below[1:] else below[0])
