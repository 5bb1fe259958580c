"""The names of columns and channels, as files and people spell them."""

import re
from collections.abc import Sequence

from sysid_workbench.data.units import UNIT, seconds_in

_BRACKETED = re.compile(r"(?P<name>.*\S)(?P<space>\s*)[(\[](?P<unit>[^()\[\]]*)[)\]]")
_APPENDED = re.compile(r"(?P<name>.*\S)(?:, | / )(?P<unit>.+)")


def folded(name: str) -> str:
    """A name without what does not tell names apart: letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name).casefold()


def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in "Level (cm)", "level[cm]" or "Level, cm"; "u(t)" is just a name."""
    name, unit = heading, ""
    match = _BRACKETED.fullmatch(heading)
    if match and not match["unit"].isdigit():
        inner = match["unit"].strip()
        if match["space"] or UNIT.fullmatch(inner) or seconds_in(inner):
            name, unit = match["name"], inner
    match = _APPENDED.fullmatch(name)
    # Brackets after a unit hold a remark, such as a serial number.
    if match and UNIT.fullmatch(match["unit"]) and not UNIT.fullmatch(unit):
        return match["name"], match["unit"]
    return name, "" if ": " in unit else unit


def split_path(name: str) -> tuple[str, str]:
    """The structure or group, and the field, in "run.t" or "run/t". "t/s" is a name and a unit."""
    group, field = re.fullmatch(r"(?s)(.*[./](?=.))?(.*)", name).groups("")  # type: ignore[union-attr]
    return (
        ("", name) if group.endswith("/") and field in ("s", "ms", "min", "h") else (group, field)
    )


def as_cell(name: str) -> str:
    """A name for a CSV file. A spreadsheet would run one that starts as a formula does."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name


def arrow(inputs: Sequence[str], outputs: Sequence[str]) -> str:
    """Inputs and outputs in a few words."""
    return f"{', '.join(inputs) or 'no input'} -> {', '.join(outputs)}"
