"""The part of a study that designs and keeps controllers."""

from sysid_workbench.control.controller import Controller
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.study.control import TOUR, control_recipe, with_settings_of
from sysid_workbench.study.data_state import DataState
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit, same_design
from sysid_workbench.study.settings import Choice, Draft
from sysid_workbench.study.state import CONTROLLERS


class ControlState(DataState):
    """A controller that is replaced or removed can be had back."""

    @property
    def control(self) -> Choice:
        """The controller being edited, with the settings for the chosen model's data."""
        return Choice(self._controller, self._control.of(self._controlled))

    @property
    def tour(self) -> Draft:
        """Any setpoints that the user gave for the controllers' trials, by output."""
        return dict(self.control.settings.get(TOUR) or {})

    def edit_control(self, name: str | None = None, draft: Draft | None = None) -> None:
        """Turn to the controller of any `name`, and replace any `draft` of the settings."""
        self._controller = name or self._controller
        if draft is not None:
            self._control = self._control.edited(self._controlled, draft)
        self._changed()

    def control_recipe(self) -> ControllerRecipe:
        """Returns the recipe that the controller's settings describe, for the chosen model."""
        return control_recipe(self.control, self.require_fit().model)

    def recall(self, controller: Controller) -> None:
        """Go on from the settings with which a `controller` of the chosen model was designed."""
        draft = with_settings_of(controller, self.control.settings)
        self.edit_control(controller.recipe.name, draft)

    def design(self, recipe: ControllerRecipe | None = None) -> Controller:
        """Returns and keeps the controller of a `recipe`, by default the present one, for the
        chosen model."""
        fit = self.require_fit()
        controller: Controller = fit.design(recipe or self.control_recipe())
        self.keep_controller(fit, controller)
        return controller

    def keep_controller(self, fit: Fit, controller: Controller, name: str | None = None) -> None:
        """Keep a `controller` with its `fit`, in place of any that has this `name` there.

        The name is by default that of its plugin.
        """
        name = name or controller.recipe.name
        earlier = fit.controllers.get(name)

        def restore(earlier: Controller) -> None:
            for key, each in fit.controllers.items():  # An undone removal may have renamed it.
                if same_design(each, controller):
                    fit.controllers[key] = earlier
                    break
            else:
                fit.add_controller(earlier)
            self._show(fit, earlier)

        if earlier and not same_design(earlier, controller):
            self._undo[CONTROLLERS].append((f"the design on {fit.name}", lambda: restore(earlier)))
        fit.controllers[name] = controller
        self.edit_control(controller.recipe.name)

    def remove_controller(self, name: str) -> None:
        """Drop the chosen model's controller of this `name`."""
        fit = self.require_fit()

        def restore(removed: Controller) -> None:
            fit.add_controller(removed)
            self._show(fit, removed)

        if removed := fit.controllers.pop(name, None):
            self._undo[CONTROLLERS].append(("removing the controller", lambda: restore(removed)))
            self._changed()

    @property
    def _controlled(self) -> Experiment | None:
        return self.chosen.experiment if self.chosen else self.experiment

    def _show(self, fit: Fit, controller: Controller) -> None:
        if fit in self.fits:
            self.chosen = fit
            self.recall(controller)
