"""The Qualitative panel: from what is known of a plant to its behaviours, rules and a fit."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.fuzzy import FuzzyModel
from sysid_workbench.families.greybox import GreyBoxModel
from sysid_workbench.panels.form import Form, some_settings
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import (
    columns,
    empty,
    folded,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.plots.qualitative import plot_behaviour, plot_log_check, plot_tree
from sysid_workbench.qualitative import LogCheck, check_log, to_text
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.equations import superseding
from sysid_workbench.study.qualitative import EXAMPLES, Reasoning, channels_of, starter
from sysid_workbench.study.recordings import TRAIN
from sysid_workbench.study.settings import Choice, build
from sysid_workbench.study.views import outputs_of

_GREY = ["landmarks", "constants", "guesses", "initial", "per_experiment", "pieces"]
_MAX_TREE = 40
_MAX_SENTENCES = 8
_OWN = "Your data's channels"
SUGGESTED = """variable pump, level
constant k: 0 inf
increasing f: (0, 0)

d(level) = k*pump - f(level)"""
_SYNTAX = [
    ["line", "meaning"],
    ["variable x: 0 TOP inf", "landmarks, in rising order"],
    ["constant k: 0 K inf", "never changes"],
    ["increasing f: (0, 0)", "also decreasing, saturating"],
    ["d(x) = k*u - f(x)", "an equation; k is the input's gain"],
    ["initial x = 0", "where it starts"],
    ["input u: triangle", "also ramp, decay"],
    ["reject x > TOP", "states that cannot occur"],
]


class QualitativePanel(Panel):
    title = "Qualitative"
    intro = "Optional: write down what you know, such as “outflow rises with level”, and fit that."

    def build(self) -> list[Any]:
        self.reasoning: Reasoning | None = None
        self._fitted: dict[str, Fit] = {}
        """The last fit of each text."""
        self._checked: tuple[object, LogCheck] | None = None
        """The last check of the log, with what it was made from."""
        self._followed: object = None
        self._drawn: object = None
        self._templates = {""}
        self.example = self.on(styled(w.Dropdown(), "example"), self._start_from)
        self.equations = w.Textarea(rows=17, placeholder=SUGGESTED)
        self.on(styled(self.equations, "equations"), self.study.write_equations)
        self.simulate = self.button("Show the behaviours", "simulate", self._simulate, main=True)
        self.check = self.button("Hold against the log", "check-log", self._check)
        self.fit_rules = self.button("Fit the rules", "fit-rules", self._fit_rules)
        self.fit_grey = self.button("Fit as a grey box", "fit-grey", self._fit_grey)
        self.forms = {
            family: Form(
                some_settings(recipe, names),
                self.guarded(
                    lambda draft, family=family: self.study.edit(family, draft, turn=False)
                ),
            )
            for family, recipe, names in (
                ("fuzzy", FuzzyModel, ["memberships", "step", "tuning", "loops"]),
                ("greybox", GreyBoxModel, _GREY),
            )
        }
        side = [
            self.example,
            self.equations,
            self.simulate,
            self.check,
            row(styled(self.fit_rules, "grow"), styled(self.fit_grey, "grow")),
            hint("To check or fit, name a variable after each channel. Model uses this same text."),
            folded("How to write equations", w.HTML(markup.table(_SYNTAX))),
            folded("Settings of the rules", self.forms["fuzzy"]),
            folded("Settings of the grey box", self.forms["greybox"]),
        ]
        self.view = self.on(styled(w.ToggleButtons(), "view"))
        self.behaviour = self.on(styled(w.Dropdown(), "behaviour"))
        self.groups = self.on(styled(w.SelectMultiple(rows=5), "groups"))
        self._choosing = w.VBox(
            [
                self.groups,
                hint("Behaviours that look alike form a group. Hold Ctrl to choose several."),
            ]
        )
        self.text, self.picture = styled(w.HTML(), "result"), Picture()
        self.details = styled(w.HTML(), "details")
        main = [self.text, self.view, self.behaviour, self._choosing, self.details, self.picture]
        return [columns(side, main, wide=True)]

    def draw(self) -> None:
        study, found = self.study, self.reasoning
        own = [_OWN] if study.experiment else []
        offer(self.example, [("Start from an example…", ""), *own, *EXAMPLES], "")
        self.equations.value = study.equations
        for family, form in self.forms.items():
            form.show(study.settings[family])
        fitted = self._fitted.get(study.equations)
        fitted = fitted if fitted in study.fits else None
        if found:
            self._follow_groups(found)
        offer(
            self.view,
            (["Behaviours", "Tree", "Rules"] if found else [])
            + (["Log"] if self.log_check else [])
            + (["Fit"] if fitted else []),
        )
        view = self.view.value
        show(self.behaviour, view == "Behaviours")
        show(self._choosing, view == "Rules")
        self.text.value = (
            self._summary(found)
            if found
            else (not fitted)
            * empty(
                "Type equations or start from an example. You will see every behaviour that they "
                "allow, without giving a single number."
            )
        )
        self.details.value = self.account(fitted) if fitted and view == "Fit" else ""
        if found and view == "Rules":
            rules = found.rules(self.groups.value)
            self.details.value = markup.tag("h4", f"{len(rules)} rules")
            self.details.value += markup.tag("pre", repr(rules))
        elif found and view == "Behaviours":
            sentences = found.sentences
            self.details.value = markup.paragraphs(sentences[:_MAX_SENTENCES])
            if rest := sentences[_MAX_SENTENCES:]:
                self.details.value += markup.folded(f"{len(rest)} more", markup.paragraphs(rest))
        elif self.log_check and view == "Log":
            verdict, *grounds = self.log_check.sentences
            opening = markup.tag("h4", verdict) if self.log_check.agrees else warning(verdict)
            self.details.value = opening + markup.paragraphs(grounds)
        elif found and view == "Tree" and len(found.tree.behaviours) > _MAX_TREE:
            self.details.value = empty(f"A tree of over {_MAX_TREE} behaviours is not drawn.")
        if self._drawn != (
            state := (
                found,
                fitted and fitted.comparison,
                fitted,
                self.log_check,
                view,
                self.behaviour.value,
            )
        ):
            self.picture.draw(self._figure(found, fitted, view))
            self._drawn = state

    @property
    def log_check(self) -> LogCheck | None:
        """What the training data say of the equations, unless either has changed since."""
        return self._checked[1] if self._checked and self._checked[0] == self._question else None

    @property
    def _question(self) -> tuple[str, object, Any]:
        study = self.study
        return study.equations, study.experiment, study.settings["greybox"].get("landmarks")

    def _follow_groups(self, found: Reasoning) -> None:
        """Choose the groups that the rule builder under Model has, whenever those change."""
        builder = self.study.settings["fuzzy"].get("rule_builder")
        given = builder.settings.get("groups") if isinstance(builder, Choice) else None
        if self._followed != (found, given):
            self._followed = found, given
            wanted = given if isinstance(given, list | tuple) else [given]
            self.groups.value = tuple(i for i in found.complete if i in wanted) or found.complete

    def _figure(self, found: Reasoning | None, fitted: Fit | None, view: str) -> Any:
        if fitted and view == "Fit":
            return outputs_of(fitted)
        if self.log_check and view == "Log":
            return plot_log_check(self.log_check)
        if found and view == "Tree" and 0 < len(found.tree.behaviours) <= _MAX_TREE:
            return plot_tree(found.tree)
        if found and view == "Behaviours" and self.behaviour.value is not None:
            return plot_behaviour(found.tree.behaviours[self.behaviour.value], found.variables)
        return None

    def _summary(self, found: Reasoning) -> str:
        stale = warning("The equations or the data have changed since. Show the behaviours again.")
        tree = found.tree
        notes = (
            warning(*tree.notes) if tree.truncated else markup.paragraphs(tree.notes, "sysid-help")
        )
        outdated = stale if self._is_stale(found) else ""
        return outdated + found.equations + markup.tag("h4", tree.headline) + notes

    def _is_stale(self, found: Reasoning) -> bool:
        return (found.text, found.channels) != (self.study.equations, channels_of(self._data))

    @property
    def _data(self) -> Dataset | None:
        return self.study.data if self.study.experiment else None

    def _start_from(self, name: str) -> None:
        text = starter(self.study.data) if name == _OWN else to_text(EXAMPLES[name]())
        self._templates.add(text)
        if self.study.equations not in self._templates:
            text = superseding(text, self.study.equations)
        self.study.write_equations(text)
        self._simulate()

    def _simulate(self, then: Callable[[], None] | None = None) -> None:
        text, data = self.study.equations, self._data

        def done(found: Reasoning) -> None:
            with self.quietly():
                self.reasoning = found
                offer(self.behaviour, [(b, i) for i, b in enumerate(found.behaviour_labels)], 0)
                self.groups.options = [(label, i) for i, label in enumerate(found.labels)]
                offer(self.view, ["Behaviours"])
            self.refresh()
            if then:
                then()

        self.start("Simulating", lambda: Reasoning.of(text, data), done)

    def _check(self) -> None:
        data, found = self.study.require_data().joined(TRAIN), self.reasoning
        if found is None or self._is_stale(found):
            self._simulate(self._check)
            return
        text, _, landmarks = question = self._question

        def done(check: LogCheck) -> None:
            with self.quietly():
                self._checked = question, check
                offer(self.view, ["Log"])
            self.refresh()

        self.start("Checking the log", lambda: check_log(text, data, landmarks=landmarks), done)

    def _fit_rules(self) -> None:
        data, found = self.study.data, self.reasoning
        if found is None or self._is_stale(found):
            self._simulate(self._fit_rules)
        elif not found.matches:
            names = ", ".join(f'"{name}"' for name in channels_of(data))
            raise WorkbenchError(f"To fit rules, the equations need the variables {names}.")
        else:
            present = self.study.settings["fuzzy"].get("rule_builder")
            self._fit("fuzzy", rule_builder=found.rule_builder(self.groups.value, present))

    def _fit_grey(self) -> None:
        self.study.require_data()
        self._fit("greybox")

    def _fit(self, family: str, **changes: Any) -> None:
        """The `changes` are for this fit alone: the settings under Model stay as they are."""
        text, recipe = self.study.equations, build(family, self.study.draft(family, **changes))

        def done(fit: Fit) -> None:
            with self.quietly():
                self._fitted[text] = fit
                offer(self.view, ["Fit"])
            self.refresh()
            self.announce(fit, "Next, see it under Check.")

        self.start("Fitting", lambda: self.study.fit(recipe), done)
