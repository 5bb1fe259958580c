"""Puts what each example prints and plots below its code."""

import os
from fnmatch import fnmatch
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

from manual_site.quotations import is_quoted
from manual_site.runner import ExampleError, Result, examples_in, run_page

logger = logging.getLogger(__name__)


def add_results(app: Sphinx, doctree: nodes.document) -> None:
    """Run a page's examples, and add their results. A failure is a warning, so that one build
    reports every page that fails."""
    name = app.env.docname
    page = Path(app.env.doc2path(name))
    if page.suffix != ".md" or not examples_in(page):
        return
    try:
        folder, results = run_page(page, Path(app.config.examples_cache))
    except ExampleError as error:
        logger.warning("An example failed.\n%s", error, location=name)
        return
    blocks = list(doctree.findall(nodes.literal_block))
    if any(fnmatch(name, pattern) for pattern in app.config.examples_quoted):
        _check_quotations(blocks, results)
    _remove_stored_plots(doctree, app.config.examples_stored_plots)
    examples = [block for block in blocks if block.get("language") == "python"]
    plots = Path(os.path.relpath(folder, page.parent))
    for block, result in zip(examples, results, strict=True):
        _remove_quotation(block, result)
        block.parent.insert(block.parent.index(block) + 1, _shown(result, plots))


def run_readme(app: Sphinx, environment: BuildEnvironment) -> None:
    """The README is no page of the site, but its examples must run too."""
    readme = Path(app.srcdir).parent / "README.md"
    try:
        if readme.is_file():
            run_page(readme, Path(app.config.examples_cache))
    except ExampleError as error:
        logger.warning("An example in the README failed.\n%s", error)


def _check_quotations(blocks: list[nodes.literal_block], results: list[Result]) -> None:
    printed = "".join(result.printed for result in results)
    for block in blocks:
        if block.get("language") == "text" and not is_quoted(block.astext(), printed):
            logger.warning(
                "No example prints this text. The page prints:\n%s", printed, location=block
            )


def _remove_quotation(example: nodes.literal_block, result: Result) -> None:
    """Markdown quotes output for readers of the repository. The site would show it twice."""
    after = example.next_node(nodes.Element, descend=False, siblings=True)
    if after and after.get("language") == "text" and is_quoted(after.astext(), result.printed):
        example.parent.remove(after)


def _remove_stored_plots(doctree: nodes.document, patterns: list[str]) -> None:
    for image in list(doctree.findall(nodes.image)):
        if any(fnmatch(image["uri"], pattern) for pattern in patterns):
            image.parent.remove(image)


def _shown(result: Result, plots: Path) -> list[nodes.Element]:
    texts = {"printed": result.printed.rstrip(), "notes": "\n".join(result.notes)}
    shown: list[nodes.Element] = [
        nodes.literal_block(text, text, language="none", classes=["result", kind])
        for kind, text in texts.items()
        if text
    ]
    for file, title in result.plots.items():
        uri, alt = (plots / file).as_posix(), title or "The example's plot"
        shown.append(nodes.image(uri=uri, alt=alt, classes=["plot"]))
    return shown
