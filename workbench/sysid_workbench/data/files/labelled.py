"""Text in which each value follows its name, as in "Duty: 20%, Lift: 1.5mm"."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mode

import pandas as pd

from sysid_workbench.data.files.cells import Parsed, is_value
from sysid_workbench.data.files.grid import name_columns
from sysid_workbench.data.files.layout import HEAD, Layout, first_lines
from sysid_workbench.data.files.strays import CUT, TEXT
from sysid_workbench.data.limits import check_shape
from sysid_workbench.remedies import Caution, Message

_LABEL = re.compile(
    # After a separator a name may have several words; after a mere space, one.
    r"""(?:(?:^|[,;\t|>{\]])\s*+"?([^\W\d][^:=,;\t|"]{0,60}?)|\s([^\W\d][^\s:=,;|]{0,60}+))"""
    # The colon in "Mar 5 22:00" ends no name.
    r'(?!(?:(?<= \d)|(?<= \d\d)):\d\d)"? ?[:=]\s*'
)


def read_labelled(text: str, decimal: str | None, cut: bool) -> Parsed | None:
    """The columns of such a text, with a sample on each line or on several; None for a table.

    A text that was `cut` may begin in the middle of a sample.
    """
    head = [pairs for line in first_lines(text) if (pairs := _pairs(line[:5000]))]
    counts = Counter(name for pairs in head for name in pairs)
    names = [name for name in counts if counts[name] >= max(3, max(counts.values()) / 2)]
    if sum(name != "time" for name in names) < 2:
        return None
    one_a_line = mode(len(pairs.keys() - {"time"}) for pairs in head) > 1
    lines = text.split("\n")
    if not one_a_line and 2 * len(head) < sum(bool(line.strip()) for line in lines[:HEAD]):
        return None  # These are the settings of a table's several channels.
    check_shape(len(lines), len(names), "The table")
    lead = "" if one_a_line else _lead(lines[:HEAD], names)
    samples, strays = _samples(lines, names, one_a_line, lead)
    body = pd.DataFrame(samples.values(), list(samples), names, dtype=object)
    body = body.set_axis(range(len(names)), axis=1).reindex(sorted({*samples, *strays}))
    preamble = [[line.strip()] for line in lines[: min(samples, default=1) - 1]]
    parsed = name_columns(body, Layout(0, names, preamble=preamble), strays, decimal)
    if not (one_a_line or lead):
        first = next(name for name in samples[min(samples)] if name != "time")
        doubt = f'Each sample was taken to begin with "{first}".'
        kind = Caution if cut or CUT in strays.values() else Message
        parsed.notes.append(
            kind(doubt, "If it does not, delete the lines before the first whole one.")
        )
    return replace(parsed, empty_row=None)


def _lead(lines: Sequence[str], names: list[str]) -> str:
    """The name with which a sample of several lines begins, if other lines part the samples."""
    named = [(_pairs(line[:5000]).keys() & names) - {"time"} for line in lines]
    leads = Counter(name for before, own in pairwise(named) if not before for name in own)
    regular = [name for name in leads if leads[name] >= 3]
    return regular[0] if len(regular) == 1 else ""


def _pairs(line: str) -> dict[str, str]:
    """The values in a line by name, with any timestamp that a terminal put in front."""
    before, *parts = _LABEL.split(line)
    names = (long or short for long, short in zip(parts[::3], parts[1::3], strict=True))
    pairs = {name: value.strip(' \t,;|}"') for name, value in zip(names, parts[2::3], strict=True)}
    if pairs and (stamp := before.strip(" \t,;|[]->")):
        return {"time": stamp} | pairs if is_value(stamp) else {}
    return pairs


def _samples(
    lines: Sequence[str], names: list[str], one_a_line: bool, lead: str
) -> tuple[dict[int, dict[str, str]], dict[int, str]]:
    """Each sample by the row in which it begins, and the rows that hold none."""
    samples: dict[int, dict[str, str]] = {}
    strays, sample = {}, dict.fromkeys(names, "")
    known = set(names)
    for row, line in enumerate(lines, start=1):
        pairs = _pairs(line)
        if not (own := (pairs.keys() & known) - {"time"}):
            if line.strip():
                strays[row] = TEXT
        elif one_a_line or lead in own or own & sample.keys():
            sample = samples[row] = pairs
        else:
            sample |= pairs | sample
    for row in {min(samples), max(samples)}:
        if not known <= samples[row].keys():
            strays[row] = CUT
    return samples, strays
