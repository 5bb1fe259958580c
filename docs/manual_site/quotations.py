"""Whether a page quotes an example's output rightly, on whichever processor it ran."""

import re
from decimal import Decimal

TOLERANCE = Decimal("0.05")
"""Rounding differs between processors, and moves a sampled interval or margin by up to 3 %."""
_TOKEN = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?)|(\w+|\S)")


def is_quoted(quotation: str, printed: str) -> bool:
    """Whether the `printed` text holds the `quotation`, with the same words and close numbers."""
    wanted, found = _tokens(quotation), _tokens(printed)
    return any(
        all(map(_agree, wanted, found[start : start + len(wanted)]))
        for start in range(len(found) - len(wanted) + 1)
    )


def _tokens(text: str) -> list[Decimal | str]:
    return [Decimal(number) if number else word for number, word in _TOKEN.findall(text)]


def _agree(quoted: Decimal | str, printed: Decimal | str) -> bool:
    if isinstance(quoted, str) or isinstance(printed, str):
        return quoted == printed
    last_digit = Decimal(1).scaleb(int(quoted.as_tuple().exponent))
    return abs(quoted - printed) <= max(TOLERANCE * abs(quoted), last_digit)
