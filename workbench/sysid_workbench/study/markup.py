"""Pieces of HTML for the panels and the report, in which users' text stays text."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from sysid_workbench.remedies import Message, wording
from sysid_workbench.study.comparison import Comparison, Standing
from sysid_workbench.study.recordings import TEST
from sysid_workbench.study.wording import for_page, on_page

_HEADINGS = {
    "na": "past outputs",
    "nb": "past inputs",
    "nk": "delay in samples",
    "index_on": "weights depend on",
    "ridge": "regularisation",
}
ORDERS = ("free run", "1 step", "parameters", "number")
"""What a comparison can be sorted by."""


def text(content: object) -> str:
    # Jupyter typesets what stands between dollar signs, but not across elements.
    return escape(str(content)).replace("$", "<span>$</span>")


def tag(name: str, content: object, look: str = "") -> str:
    """An element that holds plain text, with the CSS classes in `look`."""
    classes = f' class="{look}"' if look else ""
    return f"<{name}{classes}>{text(content)}</{name}>"


def paragraphs(sentences: Iterable[str], look: str = "") -> str:
    """Returns HTML with a paragraph for each of the `sentences`, in the CSS classes of `look`."""
    return "".join(tag("p", for_page(sentence), look) for sentence in sentences)


def table(rows: Sequence[Sequence[object]], looks: Sequence[str] = ()) -> str:
    """Returns HTML with `rows`, the first as a header. `looks` gives the others CSS classes."""
    head = "".join(tag("th", cell) for cell in rows[0])
    body = "".join(
        f'<tr class="{look}">{"".join(tag("td", cell) for cell in row)}</tr>'
        for row, look in zip(rows[1:], looks or [""] * len(rows), strict=False)
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def folded(title: str, html: str) -> str:
    """HTML that a click on its title unfolds."""
    return f"<details>{tag('summary', title)}{html}</details>"


def shown(result: object) -> str:
    """A result as it shows itself in a notebook."""
    html = getattr(result, "_repr_html_", None)
    with wording(on_page):
        return html() if html else tag("pre", result if isinstance(result, str) else repr(result))


def data_address(content: bytes, media: str = "application/octet-stream") -> str:
    return f"data:{media};base64,{b64encode(content).decode()}"


def standings(comparison: Comparison, output: int, order: str = ORDERS[0]) -> str:
    """The models' errors on one output, with the least of the free run in bold."""
    test, names = comparison.experiment.joined(TEST), list(comparison.models)
    keys = {
        "free run": lambda s: (s.rmse(None, output), s.rmse(1, output)),
        "1 step": lambda s: s.rmse(1, output),
        "parameters": lambda s: s.model.n_parameters,
        "number": lambda s: names.index(s.name) if s.name in names else -1,
    }
    ranked = sorted(comparison.standings, key=keys[order])
    least = min(each.rmse(None, output) for each in ranked)
    header = ["", "model", "parameters", "free-run RMSE", "free-run fit %", "1-step RMSE"]
    looks = [
        ("sysid-best" if each.rmse(None, output) == least < float("inf") else "") for each in ranked
    ]
    count = comparison.experiment.measured(TEST)
    kind = "simulated test" if test.simulated else "test"
    caption = (
        f"{test.label(test.outputs[output])}, on {count:,} {kind} samples of "
        f"{test.name or 'the data'}. All models are scored on the same samples, after "
        f"the first {comparison.window}."
    )
    problems = (Message(f"{s.name} is not scored.", s.problem) for s in ranked if s.problem)
    rows = [header, *(_row(each, output) for each in ranked)]
    return table(rows, looks) + tag("p", caption, "sysid-help") + paragraphs(problems, "sysid-help")


def candidates(rows: Sequence[Sequence[str]]) -> str:
    """A search's table with plain headings. Its models are numbered, since many share a name."""
    head = [f"{_HEADINGS[name]} ({name})" if name in _HEADINGS else name for name in rows[0]]
    body = [
        [f"No. {place}: {name}", *(re.sub(r"^\(([\d, ]*?),?\)$", r"\1", cell) for cell in cells)]
        for place, (name, *cells) in enumerate(rows[1:], 1)
    ]
    return table([head, *body])


def _row(standing: Standing, output: int) -> list[str]:
    free, ahead = standing.errors(None, output), standing.errors(1, output)
    return [
        standing.name,
        standing.model.description,
        str(standing.model.n_parameters),
        *(free.texts(output)[:2] if free else ["no free run" if ahead else "not scored", ""]),
        ahead.texts(output)[0] if ahead else "",
    ]
