"""One number, as people type it."""

import re

from sysid_workbench.errors import WorkbenchError

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|[-+]?inf)\s*(.*)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
SHARE = "share"
"""The unit of a number from 0 to 1, which may be typed in per cent."""


def read_number(text: str, label: str, unit: str = "") -> int | float | None:
    """The number in the field with this `label`; None if it is empty.

    It may have a decimal comma, and end in the field's own `unit`.
    """
    if not (text := text.strip().replace("−", "-")):
        return None
    found = _NUMBER.fullmatch(text)
    digits, rest = found.groups() if found else ("", "")
    if _THOUSANDS.fullmatch(digits):
        whole, decimal = digits.replace(",", ""), digits.replace(",", ".")
        raise WorkbenchError(
            f"{label}: “{digits}” could be {whole} or {decimal}. Type one of them."
        )
    per_cent = (rest, unit) == ("%", SHARE)
    if not (digits and (per_cent or rest in ("", unit))):
        own = f" in {unit}" if unit not in ("", SHARE) else ", with no unit" * bool(digits)
        raise WorkbenchError(f"{label} takes one number{own}, and not “{text}”.")
    number = float(digits.replace(",", ".")) / (100 if per_cent else 1)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def read_numbers(text: str, label: str, unit: str = "") -> tuple[int | float, ...]:
    """Several, parted by semicolons or by commas with a space."""
    numbers = (read_number(part, label, unit) for part in re.split(r";|,\s|,$", text))
    return tuple(number for number in numbers if number is not None)


def check_commas(text: str, label: str) -> None:
    """Refuse ``1,5`` in a field that takes one number or several, since it could be either."""
    for part in text.split(";"):
        if found := re.fullmatch(r"[-+]?\d+,\d+", part.rpartition("=")[2].strip()):
            one, two = (found[0].replace(",", mark) for mark in (".", ", "))
            raise WorkbenchError(f"{label}: type {one} for one number, or {two} for two.")
