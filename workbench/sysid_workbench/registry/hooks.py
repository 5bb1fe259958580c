"""The pluggy hooks, one for each kind. Each returns plugin classes."""

import pluggy

GROUP = "sysid_workbench"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def sysid_clusterer() -> list[type] | None:
    """Classes that divide data into regimes."""


@hookspec
def sysid_order_estimator() -> list[type] | None:
    """Classes that choose a number of lags."""


@hookspec
def sysid_local_model() -> list[type] | None:
    """Classes that turn regressors into terms."""


@hookspec
def sysid_validity() -> list[type] | None:
    """Classes that weight local models."""


@hookspec
def sysid_structure() -> list[type] | None:
    """Classes that say what is fed back."""


@hookspec
def sysid_rule_builder() -> list[type] | None:
    """Classes that propose fuzzy rules."""


@hookspec
def sysid_trainer() -> list[type] | None:
    """Classes that minimise an objective."""


@hookspec
def sysid_family() -> list[type] | None:
    """Recipes, each of which fits one family of models."""


@hookspec
def sysid_reader() -> list[type] | None:
    """Classes that read a format of file."""


@hookspec
def sysid_controller() -> list[type] | None:
    """Recipes, each of which designs one kind of controller."""


@hookspec
def sysid_panel() -> list[type] | None:
    """Classes that each add a panel to the workbench."""


@hookspec
def sysid_rig() -> list[type] | None:
    """Classes that connect to a plant."""
