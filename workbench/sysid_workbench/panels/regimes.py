"""The Regimes panel: how the training data fall into clusters."""

from math import inf
from typing import Any

import ipywidgets as w

from sysid_workbench import plots
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.families.multimodel.held_back import Contest
from sysid_workbench.panels.form import Form, some_settings
from sysid_workbench.panels.panel import NO_DATA, Panel
from sysid_workbench.panels.parts import columns, empty, field, offer, row, show, styled, warning
from sysid_workbench.panels.picture import Picture
from sysid_workbench.plots.regimes import regimes_timeline
from sysid_workbench.study import markup
from sysid_workbench.study.recordings import TRAIN
from sysid_workbench.study.structure_analysis import RegimeFinding, with_validity


class RegimesPanel(Panel):
    title = "Regimes"
    intro = (
        "Optional: see where the plant operates. A multimodel fits a local model to each cluster."
    )
    finding: RegimeFinding | None = None

    @property
    def is_done(self) -> bool:
        return self.finding is not None and self.study.is_current(self.finding.experiment)

    def build(self) -> list[Any]:
        self._drawn: object = None
        settings = some_settings(MultiModel, ["clusterer", "n_models", "index_on", "cluster_on"])
        edit = self.guarded(lambda draft: self.study.edit("multimodel", draft))
        self.form = Form(settings, edit, "multimodel", fold=False)
        self.find = self.button("Find the regimes", "find", self._find, main=True)
        self.use_count = self.button("", "use-count", self._use_count)
        self.use_validity = self.button("", "use-validity", self._use_validity)
        self.text, self._count, self._validity = w.HTML(), w.HTML(), w.HTML()
        self._overlap = w.HTML()
        self.view = self.on(styled(w.ToggleButtons(options=["Scatter", "Along time"]), "view"))
        self.across, self.up = self.on(w.Dropdown()), self.on(w.Dropdown())
        self._axes = w.VBox([field("Across", self.across), field("Up", self.up)])
        self.picture = Picture()
        self._result = w.VBox(
            [
                row(styled(self._count, "grow"), self.use_count),
                row(styled(self._validity, "grow"), self.use_validity),
                self._overlap,
                self.view,
                self._axes,
                self.picture,
            ]
        )
        return [columns([self.find, self.form], [self.text, self._result])]

    def draw(self) -> None:
        self.form.show(self.study.settings["multimodel"], self.study.experiment)
        show(self._result, finding := self.finding)
        if finding is None:
            advice = "Choose a clusterer and its variables, and find the regimes."
            self.text.value = empty(advice if self.study.experiment else NO_DATA)
            return
        stale = warning("The data or the settings have changed since. Find the regimes again.")
        found = f"{finding.regimes.n_clusters} clusters of {', '.join(finding.variables)}"
        self.text.value = (stale if self._is_stale(finding) else "") + markup.tag("h4", found)
        self._suggest(finding)
        names = [(name, place) for place, name in enumerate(finding.variables)]
        offer(self.across, names)
        offer(self.up, names, 1 if self.up.value in (None, self.across.value) else None)
        scatter = self.view.value == "Scatter"
        show(self._axes, scatter and len(names) > 2)
        pair = (self.across.value, self.up.value) if len(names) > 2 else (0, 1)
        if self._drawn != (finding, scatter, pair):
            arguments = finding.experiment.joined(TRAIN), finding.regimes
            figure = (
                plots.plot_clusters(*arguments, pair) if scatter else regimes_timeline(*arguments)
            )
            self.picture.draw(figure)
            self._drawn = finding, scatter, pair

    def _suggest(self, finding: RegimeFinding) -> None:
        counts, validities = finding.counts, finding.validities
        self._count.value = ""
        self._validity.value = warning(finding.refused) if finding.refused else ""
        if counts:
            noun = "local models are" if counts.winner > 1 else "local model is"
            self._count.value = (
                f"<p><b>{counts.winner}</b> {noun} recommended: no larger count is clearly better. "
                f"{_errors(counts)}</p>"
            )
            self.use_count.description = f"Use {counts.winner}"
        if validities:
            self._validity.value = (
                f"<p>For these clusters, <b>{markup.text(validities.winner)}</b> validities are "
                f"recommended: no others are clearly better. {_errors(validities)}</p>"
            )
            self.use_validity.description = f"Use {validities.winner}"
        text = (
            f"{100 * finding.overlap:.0f} % of the samples lie between two centres, so the "
            f"clusters {'overlap' if finding.overlapping else 'are well separated'}."
        )
        if finding.detector:
            text += (
                " To tell which regime the plant is in now, choose the validity "
                f"“{finding.detector}” under Model. Such a model cannot run free."
            )
        self._overlap.value = markup.tag("p", text) if finding.regimes.n_clusters > 1 else ""
        show(self.use_count, counts)
        show(self.use_validity, validities)

    def _is_stale(self, finding: RegimeFinding) -> bool:
        try:
            same = finding.holds_for(self.study.settings["multimodel"])
        except WorkbenchError:
            same = False
        return not (same and self.study.is_current(finding.experiment))

    def _find(self) -> None:
        experiment, draft = self.study.require_data(), self.study.settings["multimodel"]

        def done(finding: RegimeFinding) -> None:
            self.finding = finding
            self.refresh()

        self.start("Clustering", lambda: RegimeFinding.of(experiment, draft), done)

    def _use_count(self) -> None:
        if self.finding and (counts := self.finding.counts):
            draft = self.study.settings["multimodel"]
            self.study.edit("multimodel", {**draft, "n_models": counts.winner})
            self._find()

    def _use_validity(self) -> None:
        if self.finding and (validities := self.finding.validities):
            draft = with_validity(self.study.settings["multimodel"], name := validities.winner)
            self.study.edit("multimodel", draft)
            structure = (
                f", in the structure {draft['structure'].name}" if "structure" in draft else ""
            )
            self.say(f"The multimodel under Model now has {name} validities{structure}.")


def _errors(contest: Contest) -> str:
    """HTML with the error of each that was tried."""
    errors = contest.errors.items()
    listed = "; ".join(f"{key}: {f'{100 * e:.1f} %' if e < inf else 'failed'}" for key, e in errors)
    return markup.text(f"Held-back error in free run, against the output's deviation: {listed}.")
