"""A controller as the Control panel and the report show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sysid_workbench.control.controller import Controller
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.simulation import ClosedLoop, closed_loop
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.study import markup
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.settings import Choice, Draft, configured

BY_CHANNEL = ("limits", "rates", "disturbances", "outputs")
PLC = "plc"
"""Under this key, a draft holds the arguments of `Controller.settings`."""


def for_model(draft: Mapping[str, Any], model: DynamicModel) -> dict[str, Any]:
    """The settings that name channels, without the channels that this model lacks."""
    names, kept = model.inputs + model.outputs, dict[str, Any]()
    for key in BY_CHANNEL:
        given = draft.get(key) or ()
        own = [name for name in given if name in names]
        kept[key] = (
            {name: given[name] for name in own} if isinstance(given, Mapping) else tuple(own)
        ) or None
    return kept


def with_channels(draft: Draft, model: DynamicModel, settings: Draft) -> Draft:
    """The draft with these `settings` for the model's channels, and its own for any others.

    A grey box may have only some of the channels of its data.
    """
    names, edited = model.inputs + model.outputs, dict(draft)
    for key, value in settings.items():
        given = draft.get(key) or ()
        others = [name for name in given if name not in names]
        if isinstance(given, Mapping):
            value = {name: given[name] for name in others} | dict(value or {})
        elif others:
            value = (*others, *(value or (model.outputs if key == "outputs" else ())))
        edited[key] = value or None
    return edited


def with_settings_of(controller: Controller, draft: Draft) -> Draft:
    """The draft, changed so that it describes this controller."""
    recipe, declared = controller.recipe, settings_of(type(controller.recipe))
    own = {name: getattr(recipe, name) for name in declared}
    kept = {name: value for name, value in draft.items() if name not in own or name in BY_CHANNEL}
    by_channel = {name: own.pop(name) for name in BY_CHANNEL}
    given = {
        name: value
        for name, value in own.items()
        if saving.encode(value) != saving.encode(declared[name].default)
    }
    return with_channels(kept | given, controller.model, by_channel)


def control_recipe(choice: Choice, model: DynamicModel) -> ControllerRecipe:
    settings = {**choice.settings, **for_model(choice.settings, model)}
    recipe: ControllerRecipe = configured("controller", Choice(choice.name, settings))
    return recipe


@dataclass(frozen=True, eq=False)
class ControlView:
    controller: Controller
    uncertainty: bool = True

    @cached_property
    def run(self) -> ClosedLoop:
        """Steps and a load on the design model, with its noise, and across any `uncertainty`."""
        own = self.controller
        return closed_loop(own.model, own, noise=own.loop.noise, uncertainty=self.uncertainty)

    @property
    def preview(self) -> "ControlView":
        """What can be shown soon: without the other models, unless they have run already."""
        whole = "run" in vars(self) or not self.controller.loop.plausible
        return self if whole else self._nominal

    @cached_property
    def _nominal(self) -> "ControlView":
        return ControlView(self.controller, uncertainty=False)

    def summary(self) -> str:
        """HTML with the design, its warnings, and the figures of the run."""
        own = self.controller
        return (
            f'<div class="sysid-headline">{markup.paragraphs(own.sentences)}</div>'
            + markup.paragraphs([*own.notes, *self.run.notes], "sysid-warning")
            + f'<div class="sysid-verdict">{markup.paragraphs(self.run.sentences)}</div>'
        )

    def tables(self, plc: Draft | None = None) -> str:
        """HTML with the figures of each step, any settings for a `plc`, and any margins."""
        own, tables, given = self.controller, {"Each step": self.run.steps}, dict(plc or {})
        refusal, form = [], given.pop("form", "ideal")
        if option(own.tuned, "settings"):
            names = own.model.inputs + own.model.outputs
            given["spans"] = {n: e for n, e in given.get("spans", {}).items() if n in names} or None
            try:
                tables[f"Settings, in the {form} form"] = own.settings(form, **given)
            except WorkbenchError as error:  # The spans are typed one end at a time.
                refusal = [str(error)]
        if option(own.tuned, "margins"):
            tables["Margins, and the worst over the model's uncertainty"] = own.margins()
        return markup.paragraphs(refusal, "sysid-warning") + "".join(
            markup.tag("h4", title) + markup.table(_rows(frame)) for title, frame in tables.items()
        )


def control_view(fit: Fit, controller: Controller) -> ControlView:
    """The fit remembers the last of each plugin, with its run."""
    key = "control", controller.recipe.name
    if key not in fit.known or fit.known[key].controller is not controller:
        fit.known[key] = ControlView(controller)
    view: ControlView = fit.known[key]
    return view


def _rows(frame: Any) -> list[list[str]]:
    def text(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if value != value else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"

    return [list(frame.columns), *([*map(text, row)] for row in frame.itertuples(index=False))]
