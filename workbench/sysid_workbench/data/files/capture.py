"""The part of a line with which a capture of a serial port begins or ends."""

import re

import numpy as np

from sysid_workbench.data.files.layout import first_lines

ARRIVAL = re.compile(
    r"(?m)^\[?((?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(?:\.\d+)?)(?: ->|\]) (?=([^\W\d])?)"
)
"""The time that a serial monitor puts in front of each line, and any letter that follows it."""

_BANNER = re.compile(r"(?:=~=~.*)?\s*")
"""PuTTY's first line, and any empty ones."""

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)")
_WITNESSES = 5
"""The fewest whole lines by which to know a cut one."""


def without_cut_ends(text: str, has_header: bool) -> tuple[str, list[int]]:
    """The text with a cut first or last line left blank, and the rows of those lines."""
    rows = []
    start = _BANNER.match(text).end()  # type: ignore[union-attr]
    above = text.count("\n", 0, start)
    start = text.rfind("\n", 0, start) + 1
    first, *later = first_lines(text[start : start + 20_000])
    if not has_header and _lacks_head(_bare(first), [*filter(None, map(_bare, later[:-1]))]):
        rows.append(above + 1)
        start += len(first)
    text = "\n" * above + text[start:] if start else text
    # A program ends every line that it has finished.
    *earlier, last = text[-5_000:].split("\n")
    if last.strip() and _lacks_tail(last, [*filter(None, earlier[1:])]):
        rows.append(text.count("\n") + 1)
        text = text.removesuffix(last)
    return text, rows


def _bare(line: str) -> str:
    """A line without its time of arrival, and without the noise of a port that opens mid-byte."""
    return re.sub(r"^[^\t!-~]+", "", ARRIVAL.sub("", line))


def _shape(line: str) -> str:
    return re.sub(" +", " ", _NUMBER.sub("0", line)).strip(" ")


def _lacks_head(line: str, later: list[str]) -> bool:
    """Whether a line has the form of the end of later ones, or the end of their first number."""
    shape, shapes = _shape(line), [_shape(each) for each in later]
    if not shape or len(later) < _WITNESSES:
        return False
    if shape not in shapes:
        # A line that lacks only its first cell has a gap there, or heads an index.
        whole = [each for each in shapes if each.endswith(shape)]
        gap = re.match(r",[^;\t]*$|[;\t|]", shape) and f"0{shape}" in whole
        return 3 * len(whole) > len(shapes) and not gap
    own, *others = (_NUMBER.match(each) for each in [line, *later])
    numbers = [match[0] for match in others if match]
    if not own or len(numbers) < _WITNESSES:
        return False
    dated = line[own.end() :].startswith(("-", ":", "/", "."))
    return _is_part(own[0], numbers[0][: -len(own[0])] + own[0], numbers, dated)


def _lacks_tail(line: str, earlier: list[str]) -> bool:
    """Whether a line stops within its last number, or within the unit that follows it."""
    mark = "[.,]" if re.search(r"[;\t]", line) else r"\."
    last = re.compile(rf"(?<!\d)([-+]?\d++)((?:{mark}\d*+)?(?:[eE][-+]?\d*+)?\D*+)$")
    if not (own := last.search(line)):
        return False
    head, found = _shape(line[: own.start()]), filter(None, map(last.search, reversed(earlier)))
    ends = [match for match in found if _shape(match.string[: match.start()]) == head]
    if len(ends) < _WITNESSES:
        return False
    form, *forms = (re.sub(r"\d", "0", match[2]) for match in [own, *ends])
    # A fixed format shows in a unit or in a padding zero. Other numbers vary in length by chance.
    fixed = len(set(forms)) == 1 and any(re.search(r"[^1-9]$", match[2]) for match in ends)
    if fixed and forms[0].rstrip() != form.rstrip() and forms[0].startswith(form):
        return True
    numbers = [match[1] for match in ends]
    return not form and _is_part(own[1], own[1] + numbers[0][len(own[1]) :], numbers, False)


def _is_part(part: str, restored: str, others: list[str], may_rest: bool) -> bool:
    """Whether a short number leaps from the others, and joins them with the nearest one's digits.

    Beside numbers that never change it is a step's edge, unless they `may_rest` as a year does.
    """
    if len(part) >= min(map(len, others)) or not _NUMBER.fullmatch(restored):
        return False
    values = np.array(others, dtype=float)
    step = np.abs(np.diff(values)).max()
    leaps = abs(float(part) - values[0]) > 10 * step and (step > 0 or may_rest)
    return bool(leaps and abs(float(restored) - values[0]) <= 2 * step)
