"""A fit as one HTML page that needs no other file, and its figures as an archive."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from zipfile import ZIP_DEFLATED, ZipFile

from matplotlib.figure import Figure

from sysid_workbench.control.controller import Controller
from sysid_workbench.plots import png
from sysid_workbench.plots.style import html_image
from sysid_workbench.study import markup
from sysid_workbench.study.control import control_view
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.markup import paragraphs, shown, tag
from sysid_workbench.study.script import script
from sysid_workbench.study.settings import Draft
from sysid_workbench.study.views import FitView, record_figures, strongest_inputs

MAX_INPUTS = 3
"""The page draws the responses to at most so many inputs, with four or more figures for each."""

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 54em; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em }
img { max-width: 100%; display: block; margin: 1em 0 }
table { border-collapse: collapse; margin: 0.5em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2em 0.8em; border-bottom: 1px solid #ddd; text-align: left }
pre { background: #f5f5f5; padding: 0.8em; white-space: pre-wrap; overflow-wrap: anywhere }
.sysid-equation { padding-left: 2em; text-indent: -2em; margin: 0.6em 0; line-height: 2 }
.sysid-equation math { text-indent: 0 }
.sysid-equations { overflow-x: auto }
.sysid-best { font-weight: 600 }
.sysid-help { color: #555; font-size: 0.9em }
"""


def report(fit: Fit, tour: Draft) -> str:
    """`tour` holds any setpoints for the controllers' trials."""
    view, experiment = FitView(fit), fit.experiment
    records = zip(experiment.summaries, record_figures(experiment), strict=True)
    outputs = range(len(experiment.data.outputs))
    sections = {
        "Data": [
            tag("p", experiment.division),
            *(shown(summary) + _image(*figure) for summary, figure in records),
        ],
        "Validation": [_scores(fit), *_figures(view)],
        "Comparison": [markup.standings(fit.comparison, j) for j in outputs],
        "Model": [shown(fit.model), *view.sections()],
        **{_heading(n, each): _control(fit, each, tour) for n, each in fit.controllers.items()},
        "Code": [tag("pre", script(fit, tour))],
    }
    body = "\n".join(tag("h2", title) + "\n".join(parts) for title, parts in sections.items())
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{tag("title", fit.name)}'
        f"<style>{_STYLE}</style></head>\n<body>{tag('h1', fit.title)}"
        f"{paragraphs([*fit.model.headline, *fit.verdict()])}\n{body}</body></html>\n"
    )


def _figures(view: FitView) -> Iterator[str]:
    inputs = view.fit.model.inputs
    if drawn := strongest_inputs(view.fit.model, MAX_INPUTS) if len(inputs) > MAX_INPUTS else None:
        yield tag(
            "p",
            f"Responses are drawn for {', '.join(drawn)}, of {len(inputs)} inputs. The tables "
            "below and the exported figures cover them all.",
        )
    yield from (_image(*figure) for figure in view.figures(drawn))


def _image(name: str, figure: Figure) -> str:
    return f'<img alt="{name}" src="{markup.data_address(png(figure), "image/png")}">'


def _scores(fit: Fit) -> str:
    """Empty for a model that cannot be scored, as the verdict above says."""
    return "" if fit.name in fit.comparison.problems else shown(fit.scores())


def _heading(name: str, controller: Controller) -> str:
    heading = f"Control: {repr(controller)[1:-1]}"
    return heading if name == controller.recipe.name else f"{heading} ({name})"


def _control(fit: Fit, controller: Controller, tour: Draft) -> list[str]:
    view = control_view(fit, controller, tour)
    return [view.cautions(), html_image(view.run.plot()), view.summary(), view.tables()]


def figures(fit: Fit, tour: Draft) -> bytes:
    """A zip archive with each figure as PNG and as SVG."""
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        loops = (
            (f"closed-loop-{i}", control_view(fit, each, tour).run.plot())
            for i, each in enumerate(fit.controllers.values(), 1)
        )
        for name, figure in chain(record_figures(fit.experiment), FitView(fit).figures(), loops):
            for kind in ("png", "svg"):
                image = BytesIO()
                figure.savefig(image, format=kind, dpi=200)
                archive.writestr(f"{name}.{kind}", image.getvalue())
    return buffer.getvalue()
