"""Names, numbers and users' text as they may stand in C."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from importlib.resources import files
from string import Template
from typing import Any

from sysid_workbench.errors import WorkbenchError

FRAMES = 384
"""Bytes of stack for the registers and return addresses of a few calls."""
_BYTES = {"double": 8, "single": 4}
_MATH = (
    "a?(?:sin|cos|tan)h?|atan2|exp2?|expm1|log(?:2|10|1p)?|pow|sqrt|cbrt|hypot|fabs|fmax|fmin|fmod"
    "|floor|ceil|erfc?|[lt]gamma|copysign"
)
_TOKENS = re.compile(
    rf"(?s)/\*.*?\*/|\bdouble\b|\b(?P<call>{_MATH})(?=\()"
    r"|(?<![\w.])(?P<number>\d+(?:\.\d*(?:e[-+]?\d+)?|e[-+]?\d+))"
)


def c_name(name: str) -> str:
    """Returns a `name` as the start of C identifiers."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if name[:1].isalpha() else f"model_{name}"


def c_numbers(values: Iterable[float]) -> str:
    """Returns `values` for an initialiser, with every digit. The largest double stands for
    infinity."""
    return ", ".join(repr(min(max(float(value), -1.7e308), 1.7e308)) for value in values)


def real_bytes(precision: str) -> int:
    """Returns the size of a number in this `precision`."""
    if precision not in _BYTES:
        raise WorkbenchError(f'precision must be "double" or "single", not {precision!r}.')
    return _BYTES[precision]


def in_precision(source: str, precision: str) -> str:
    """Returns a `source` in doubles, with every type, number and call in this `precision`."""

    def single(token: re.Match[str]) -> str:
        if token["number"]:
            size = float(token["number"])
            return f"{float(f'{size and min(max(size, 1.2e-38), 3.4e38):.9g}')!r}f"
        return f"{token[0]}f" if token["call"] else "float" if token[0] == "double" else token[0]

    return source if real_bytes(precision) == 8 else _TOKENS.sub(single, source)


def c_comment(text: str) -> str:
    """Returns a `text` that cannot end a comment, open one, join lines or form a trigraph."""
    printable = "".join(c if c.isprintable() and c != "\\" else " " for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)


def c_block(*lines: str) -> str:
    """Returns these `lines` for the inside of a comment."""
    wrapped = (part for line in lines for part in textwrap.wrap(c_comment(line), 97))
    return "\n".join(f" * {part}" for part in wrapped)


def c_body(statements: Iterable[str]) -> str:
    """Returns these `statements`, indented and wrapped."""
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    wrapper = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return "\n".join(wrapper.fill(" ".join(statement.split())) for statement in statements)


def from_template(
    package: str, file: str, sections: Mapping[str, bool], fields: Mapping[str, Any]
) -> str:
    """Returns a `package`'s `file` with these `fields`, and only the `sections` that hold."""
    text = files(package).joinpath(file).read_text(encoding="utf-8")
    text = re.sub(r"(?s)@if (\w+)\n(.*?)@end\n", lambda m: m[2] if sections[m[1]] else "", text)
    return Template(text).substitute(fields)
