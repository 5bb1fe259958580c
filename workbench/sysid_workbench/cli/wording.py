"""Remedies as the command words them: by its options."""

from sysid_workbench.remedies import Remedy

_WITHOUT_OPTION = {"baseline", "curves", "equations", "free_run", "memberships", "predict"}


def on_command_line(remedy: Remedy) -> str:
    if remedy.option in _WITHOUT_OPTION:
        return ""
    if remedy.option in ("order_estimator", "qde", "step"):
        return f"give --set {remedy.option}={remedy.value or '...'}"
    flag, value = remedy.option.replace("_", "-"), remedy.value
    if value is None or isinstance(value, bool):
        return f"give --no-{flag}" if value is False else f"give --{flag}"
    return f'give --{flag} "{value}"' if isinstance(value, str) else f"give --{flag} {value:g}"
