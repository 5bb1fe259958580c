"""The checks of a panel, which is drawn through the life of a study."""

import re
from html import unescape
from typing import Any

from sysid_workbench.authoring.trial import Trial, require
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.panels import Panel
from sysid_workbench.panels.navigation import page_of
from sysid_workbench.study import Study

_MARKUP = "<i>level</i>"


def check_panel(trial: Trial) -> None:
    study, data = Study(), trial.data
    with trial.check("no data"):
        panel = page_of(trial.plugin, study)
        panel.active = True
        _draw(panel)
    with trial.check("data"):
        study.use(data.replace(outputs=[_MARKUP, *data.outputs[1:]]))
        _draw(panel)
    with trial.check("a model"):
        study.fit(MultiModel(n_models=1))
        _draw(panel)
    with trial.check("study unchanged"):
        before = study.revision
        _draw(panel)
        require(study.revision == before, "draw() changes the study. Do that only on a click.")
    with trial.check("text stays text"):
        require(
            not _shows_markup(panel),
            "A channel's name reaches the page as HTML. Write it with table() or paragraphs().",
        )


def _draw(panel: Panel) -> None:
    panel.refresh()
    panel.wait()
    said = panel.message.value
    require("sysid-error" not in said, unescape(re.sub("<[^>]*>", "", said)))


def _shows_markup(widget: Any) -> bool:
    is_html = getattr(widget, "_view_name", "") in ("HTMLView", "HTMLMathView")
    return (is_html and _MARKUP in widget.value) or any(
        map(_shows_markup, getattr(widget, "children", ()))
    )
