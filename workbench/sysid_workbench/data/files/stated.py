"""The sample time that a file states among its settings."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from sysid_workbench.data.files.cells import Column, Step, is_value
from sysid_workbench.data.names import split_path
from sysid_workbench.data.units import seconds_in

_SAMPLE = r"(?:sampl(?:e|ing)|scan|log(?:ging)?|record(?:ing)?|acquisition|abtast)[ _]?"
_SETTING = re.compile(
    rf"(?:^|[,;#%|/] ?)(?:(?P<rate>{_SAMPLE}(?:rate|freq(?:uency|uenz)?)|fs|srate)"
    rf"|(?P<span>(?:{_SAMPLE}|time[ _]?)?intervall?|{_SAMPLE}period)"
    r"|sampl(?:e|ing)[ _]?time|abtastzeit|time[ _]?step|delta[ _]?[xt]|dt|ts|t_?inc"
    r"|(?:x|time|wf)?[ _]?incr(?:ement)?)"
    r" ?(?:[(\[](?P<before>[^)\]]*)[)\]])?[ :=]+"
    r"(?:(?P<clock>\d+:\d\d:\d\d(?:\.\d+)?)|(?P<inverse>1/)?"
    r"(?P<number>[1-9]\d{0,2}(?:[ ',]000)++(?:\.\d+)?+(?!\d)|\d*[.,]?\d++(?:e[+-]?\d+)?+)"
    r"(?![:/.'-]|,\d{3}\b[,.]| \d{3} ?hz))"
    r" ?[(\[]?(?P<after>[^\W\d]+(?:/s(?:ec)?)?)?(?P<rest>(?: ?\d+ ?(?:min|sec|ms|s)[a-z]*\b)*)",
    re.IGNORECASE,
)
_MENTION = re.compile(
    rf"{_SAMPLE}(?:rate|freq|interval|period)|\b(?:interval|time[ _]?step|[hx] ?resolution)",
    re.IGNORECASE,
)
_RATE = re.compile(r"(?P<prefix>[kKMGm]?)(?i:hz|sps|(?:sa?|samples?)/s(?:ec)?)")
_PREFIXES = {"": 1.0, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}


def stated_step(settings: Iterable[str], decimal: str = ".") -> Step | None:
    """The first step or rate in texts such as "Sample rate: 2 kHz"; in seconds if it has a unit."""
    matches = (match for text in settings for match in _SETTING.finditer(text))
    return next(filter(None, (_step(match, decimal) for match in matches)), None)


def settings_in(rows: Sequence[Sequence[str]]) -> list[str]:
    """Each setting as one text, whether its value stands beside its name or under it."""
    texts = [" ".join(filter(None, row)) for row in rows]
    for names, values in pairwise(rows):
        if not any(map(is_value, names)):
            texts += [f"{name} {value}" for name, value in zip(names, values, strict=False)]
    return texts


def mention_of_step(settings: Iterable[str]) -> str:
    """The first setting that speaks of a step and has a number, whether or not it can be read."""
    return next((text for text in settings if _MENTION.search(text) and re.search(r"\d", text)), "")


def with_lone_steps(columns: list[Column]) -> list[Column]:
    """The columns, each with the step of the nearest lone value such as Ts, run.dt or run/fs."""
    steps: dict[str, Step] = {}
    for column in columns:
        if column.cells.count() == 1 and column.first_texts:
            group, name = split_path(column.name)
            text = f"{name} {column.first_texts[0]} {column.unit}"
            if step := stated_step([text], column.usual_decimal):
                steps.setdefault(group, step._replace(source=column.name))

    def nearest(column: Column) -> Step | None:
        paths = [f"{path}/" for path in (column.heading, *column.aliases)]
        groups = [group for group in steps if any(path.startswith(group) for path in paths)]
        return steps[max(groups, key=len)] if groups else None

    return [replace(c, step=c.step or nearest(c)) for c in columns] if steps else columns


def _step(match: re.Match[str], decimal: str) -> Step | None:
    source = match[0].strip(",;#%|/ ([")
    if match["clock"]:
        hours, minutes, seconds = map(float, match["clock"].split(":"))
        total = 3600 * hours + 60 * minutes + seconds
        return Step(total, "s", source) if total and (match["span"] or match["rate"]) else None
    grouped = decimal == "." and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", match["number"])
    digits = re.sub("[ ']", "", match["number"]).replace(",", "" if grouped else ".")
    value = float(digits) if digits.count(".") < 2 else 0.0
    unit = match["before"] or match["after"] or ""
    if not 0 < value < float("inf"):
        return None
    value = 1 / value if match["inverse"] else value
    if length := seconds_in(unit):
        parts = re.findall(r"(\d+) ?([^\d ]+)", match["rest"])  # As in "1 min 30 s".
        total = value * length + sum(int(n) * (seconds_in(word) or 0) for n, word in parts)
        return Step(float(f"{total:.12g}"), "s", source)
    if rate := _RATE.fullmatch(unit):
        return Step(1 / (value * _PREFIXES[rate["prefix"]]), "s", source)
    return None if unit else Step(1 / value if match["rate"] else value, "", source)
