"""The Model panel: the automatic search, and models assembled from the registry."""

from functools import partial
from typing import Any

import ipywidgets as w

from sysid_workbench import plots
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.panels.form import Form
from sysid_workbench.panels.panel import NO_DATA, Panel
from sysid_workbench.panels.parts import (
    columns,
    empty,
    folded,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import registry
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.selection.identification import EFFORTS
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.settings import families
from sysid_workbench.study.views import outputs_of

KNOWN = "What you know of the plant"

CHOICE = (
    "The lowest error need not win. Among many candidates one always leads by luck, so the simpler "
    "model that all the rows support stands, unless it is clearly beaten."
)


class ModelPanel(Panel):
    title = "Model"
    intro = "Models learn from the training data alone. The test data only judge them."

    @property
    def is_done(self) -> bool:
        return any(self.study.is_current(fit.experiment) for fit in self.study.fits)

    def build(self) -> list[Any]:
        self._forms: dict[type, Form] = {}
        self._drawn: object = None
        self.search = self.button("Find a model for me", "search", self._search, main=True)
        self.effort = styled(w.ToggleButtons(options=list(EFFORTS), value="quick"), "effort")
        pitch = w.HTML("Tries delays, orders, noise models and families, and keeps the best.")
        self.equations = w.Checkbox(description="Try my equations too", indent=False)
        offers = self.search, self.effort, styled(self.equations, "with-equations")
        hero = styled(row(*offers, styled(pitch, "grow"), wrap=True), "hero")
        self.knowledge = Form(settings_of(Knowledge), self.guarded(self.study.know))
        self._known = styled(folded(KNOWN, self.knowledge), "knowledge")

        self.family = self.on(styled(w.ToggleButtons(), "family"), self.study.edit)
        self.fit = self.button("Fit", "fit", self._fit, main=True)
        self._settings, self._problem = w.VBox(), styled(w.HTML(), "problem")
        bare = hint(
            "With no setting changed, some families let the data choose even a linear form."
        )
        side = [
            heading("Or build your own"),
            self.family,
            self.fit,
            bare,
            self._problem,
            self._settings,
        ]

        self.text, self.picture = styled(w.HTML(), "result"), Picture()
        self.notes, self.search_picture = w.HTML(), Picture()
        self.search_table = styled(w.HTML(), "scroll", "candidates")
        main = [self.text, self.picture, self.notes, self.search_picture, self.search_table]
        return [hero, self._known, columns(side, main)]

    @property
    def form(self) -> Form:
        """The controls of the present family."""
        family = self.study.family
        if (cls := families()[family]) not in self._forms:
            edit = self.guarded(lambda draft: self.study.edit(family, draft))
            self._forms[cls] = Form(settings_of(cls), edit, family)
        return self._forms[cls]

    def draw(self) -> None:
        study, fit = self.study, self.study.chosen
        titles = [(option(cls, "title") or name, name) for name, cls in families().items()]
        offer(self.family, titles, study.family)
        self.form.show(study.draft(study.family), study.experiment)
        self._settings.children = [self.form]
        self.knowledge.show(study.knowledge)
        show(self.equations, study.equations.strip())
        told = [
            declared.label.lower()
            for name, declared in settings_of(Knowledge).items()
            if study.knowledge.get(name, declared.default) != declared.default
        ]
        self._known.titles = [f"{KNOWN}: {'; '.join(told)}" if told else KNOWN]
        problems = [f'The plugin "{n}" failed to load. {r}' for n, r in registry().failures.items()]
        try:
            recipe = study.recipe()
        except WorkbenchError as error:
            recipe, problems = None, [str(error), *problems]
        self._problem.value = warning(*problems)
        if estimator := getattr(recipe, "order_estimator", None):
            text = f"{estimator.name} sets the orders, until you type na or nb."
            self._problem.value += markup.tag("p", text, "sysid-verdict")
        if fit is None:
            advice = "Press “Find a model for me”, or choose the settings and press Fit."
            self.text.value = empty(advice if study.experiment else NO_DATA)
        else:
            changed = warning("The present settings are not this model's. Fit to try them.")
            self.text.value = changed if not fit.search and fit.model.recipe != recipe else ""
            self.text.value += self.account(fit)
        if self._drawn != (state := (fit, fit and fit.comparison)):
            self._draw_result(fit)
            self._drawn = state

    def _draw_result(self, fit: Fit | None) -> None:
        account, result = fit and fit.search, self.study.search_result
        self.notes.value = ""
        show(self.search_table, account)
        self.search_picture.draw(None)
        if fit and account:
            self.notes.value += markup.tag("h4", f"The {account.effort} search")
            notes = [n for n in account.notes if n not in fit.model.notes]
            self.notes.value += markup.paragraphs([*notes, CHOICE])
            self.search_table.value = markup.candidates(account.table)
            if result is not None and getattr(result, account.pick) is fit.model:
                self.search_picture.draw(plots.plot_search(result))
        self.picture.draw(outputs_of(fit))

    def _fit(self) -> None:
        self.study.require_data()
        recipe = self.study.recipe()
        self.start("Fitting", lambda: self.study.fit(recipe), self._announce)

    def _search(self) -> None:
        self.study.require_data()
        own = self.equations.value and bool(self.study.equations.strip())
        search = partial(self.study.search, self.effort.value, equations=own)
        self.start("Searching", search, self._announce, keeps_partial=True)

    def _announce(self, fit: Fit) -> None:
        if fit.search and fit.search.interrupted:
            self.say(f"Cancelled. {fit.name} is the best that the search had found.", "warning")
        else:
            self.announce(fit, "Next, see it under Check.")
