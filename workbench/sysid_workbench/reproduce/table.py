"""The form of a reproduction: a table of figures, and the paper's claims with a verdict on each."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | float | None
"""Text, a figure, or None where there is nothing to give."""


@dataclass(frozen=True)
class Claim:
    """A statement of the paper, whether our figures bear it out, and the evidence."""

    text: str
    holds: bool
    evidence: str = ""


@dataclass(frozen=True)
class Table:
    """`method` says what is scored, as free run or prediction, and whether data are simulated."""

    title: str
    method: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    claims: Sequence[Claim] = ()

    def cell(self, row: str, column: str) -> Cell:
        """The entry in a column, in the row that starts with this text."""
        return next(r for r in self.rows if r[0] == row)[self.columns.index(column)]

    def __str__(self) -> str:
        """The table as Markdown, aligned so that it reads in a terminal too."""
        cells = [list(self.columns), *([_text(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        verdicts = [
            textwrap.fill(
                f"- {'Holds' if c.holds else 'Does not hold'}: {c.text} {c.evidence}".strip(),
                width=100,
                subsequent_indent="  ",
            )
            for c in self.claims
        ]
        parts = f"## {self.title}", textwrap.fill(self.method, 100), "\n".join(lines)
        return "\n\n".join(filter(None, (*parts, "\n".join(verdicts))))


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
