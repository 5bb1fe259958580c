"""Remedies as the panels and the report word them: by the controls that carry them out."""

from sysid_workbench.remedies import Remedy, worded, wording

_CONTROLS = {
    "predict": "see its prediction",
    "equations": "see Equations under Validate",
    "curves": "see Shapes under Validate",
    "memberships": "type them as in level = [0, 5, 10], 3",
    "qde": "type them as Equations, or under Qualitative",
    "step": "give the rules a step",
    "order_estimator": "choose an order estimator",
    "at_rest": "give the inputs at rest under “What you know of the plant”",
    "on_change": "set “Only changes” under Reading options",
    "baseline": "",
    "free_run": "",
}


def on_page(remedy: Remedy) -> str:
    option, value = remedy.option, remedy.value
    if option == "resample":
        return "set “Resample to” under Data" + ("" if value is None else f" to {value:g}")
    if option == "time":
        return f"set time to “{value or 'none'}”" if value is not None else "choose a time column"
    to = "" if value is None else f" to “{value}”" if isinstance(value, str) else f" to {value}"
    return _CONTROLS.get(option, f"set {option} under Reading options{to}")


def for_page(message: object) -> str:
    with wording(on_page):
        return worded(message)
