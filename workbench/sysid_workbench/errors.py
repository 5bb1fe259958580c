"""The errors and warnings that the workbench raises on purpose."""


class WorkbenchError(Exception):
    """Base of every error raised on purpose. Its message is a sentence meant for the user."""


class DivergenceError(WorkbenchError):
    """A simulation grew without bound. ``sample`` is the row, from 0, at which it did."""

    def __init__(self, message: str, sample: int | None = None) -> None:
        super().__init__(message)
        self.sample = sample


class PluginError(WorkbenchError):
    """A plugin failed or broke its protocol. The message names the plugin."""


class Cancelled(WorkbenchError):
    """Raised by a progress callback to stop a fit."""


class WorkbenchWarning(UserWarning):
    """The result stands, but the user should know something about it."""
