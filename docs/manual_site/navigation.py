"""Takes the navigation from the tables of index.md, whose links also work on a code host."""

import re

from sphinx.application import Sphinx

_SECTION = re.compile(r"^## (.+)\n((?:(?!## ).*\n?)*)", re.MULTILINE)
_ROW = re.compile(r"^\| \[([^]]+)\]\(([\w/-]+)\.md\) \|", re.MULTILINE)


def add_toctrees(app: Sphinx, name: str, source: list[str]) -> None:
    """On the front page and on any folder's index, list each page that begins a row of a table.

    The front page's sections become the groups of the sidebar.
    """
    if name == app.config.root_doc:
        for caption, text in _SECTION.findall(source[0]):
            # Sphinx nests a toctree in the section that holds it, so all go before the first.
            source[0] = source[0].replace("\n## ", f"\n{_toctree(text, caption)}\n## ", 1)
    elif name.endswith("/index") and not name.startswith("api/"):
        source[0] += _toctree(source[0])


def _toctree(text: str, caption: str = "") -> str:
    entries = [f"{title} <{page}>" for title, page in _ROW.findall(text)]
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""]) if entries else ""
