"""Units as people spell them: which are the same, and how long those of time are."""

import re

_SECONDS = {
    1e-9: "ns nsec nanos nanosecond",
    1e-6: "us µs μs usec µsec micros microsecond",
    1e-3: "ms msec millis millisec millisecond",
    1.0: "s sec second sek sekunde sekunden seconde segundo",
    60.0: "min minute minuten",
    3600.0: "h hr hour std stunde stunden",
    86400.0: "d day tage",
}
_TIME = {word: seconds for seconds, words in _SECONDS.items() for word in words.split()}
_SYNONYMS = {
    r"(?:°|º|deg(?:rees?)?)?c(?:elsius)?|℃": "°c",
    r"(?:°|º|deg(?:rees?)?)?f(?:ahrenheit)?": "°f",
    r"°|deg(?:rees?)?": "°",
    r"percent|pct": "%",
    r"volts?": "v",
    r"amp(?:ere)?s?": "a",
    r"watts?": "w",
    r"kelvin": "k",
    r"ohms?": "ω",
    r"met(?:er|re)s?": "m",
    r"(?:1|u|rev)/min": "rpm",
}
_SYMBOL = (
    r"(?:[kMGhcmµμun]?(?:s|m|g|[lL]|A|V|W|Wh|J|N|Nm|Pa|Hz|bar|mol|Ω|[oO]hm|rad)|sec|seconds?|min|h"
    r"|hr|hours?|d|days?|K|°[CF]?|℃|[dD]eg ?[CF]?|C|%(?:RH)?|rpm|ppm|psi|ft|in|gal|gpm|pH"
    r"|(?i:volts?|amps?|amperes?|watts?|degrees?|kelvin|celsius|percent|met(?:er|re)s?))"
    r"\^?-?[23²³]?"
)
UNIT = re.compile(rf"{_SYMBOL}(?:[/·*. ]{_SYMBOL})*|-|\[.*\]|\(.*\)")
"""A common unit, or anything in brackets."""


def seconds_in(unit: str) -> float | None:
    """Returns the length of a `unit` of time, such as "ms"; None for any other text."""
    word = unit.strip(" .").lower()
    return _TIME.get(word) or (_TIME.get(word.removesuffix("s")) if len(word) > 2 else None)


def same_unit(one: str, other: str) -> bool:
    """Whether two spellings mean one unit. A unit that is not declared agrees with any."""
    return not one or not other or _standard(one) == _standard(other)


def _standard(unit: str) -> str:
    if seconds := seconds_in(unit):
        return f"{seconds} s"
    # Letter case matters only between milli and mega.
    unit = re.sub(r"^M(?=[A-ZΩ][a-z]?\b)", "mega", unit.strip())
    unit = re.sub(r"[\s^·*]", "", unit).lower().translate(str.maketrans("²³µμ", "23uu"))
    return next((to for spelt, to in _SYNONYMS.items() if re.fullmatch(spelt, unit)), unit)
