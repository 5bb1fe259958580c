"""The errors and warnings that the workbench raises on purpose."""

from sysid_workbench.remedies import Message, Remedy


class WorkbenchError(Exception):
    """Base of every error raised on purpose. Its message is meant for the user.

    Parameters
    ----------
    *parts : str, Remedy or Exception
        Sentences that name the cause, an error that led to this one, and what to do about it.
    """

    def __init__(self, *parts: object) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    def __str__(self) -> str:
        return self.message

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        """What the user can do, as data. Any one of them is enough."""
        return self.message.remedies


class DivergenceError(WorkbenchError):
    """A simulation grew without bound.

    Parameters
    ----------
    message : str
        What diverged.
    sample : int, optional
        The row, from 0, at which it did.
    """

    def __init__(self, message: str, sample: int | None = None) -> None:
        super().__init__(message)
        self.sample = sample


class PluginError(WorkbenchError):
    """A plugin failed or broke its protocol. The `parts` of the message name the plugin."""


class Cancelled(WorkbenchError):
    """Raised by a progress callback to stop a fit. Its `parts` are as for any error."""


class RigStopped(WorkbenchError):
    """A run on a rig ended early. The `parts` of the message say why, and what was written last.

    The rig's `log` has the rows up to then.
    """


class WorkbenchWarning(UserWarning):
    """The result stands, but the user should know something about it."""
