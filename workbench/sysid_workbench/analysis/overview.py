"""The short summary that a model shows in a notebook."""

from collections.abc import Sequence
from typing import Protocol

from sysid_workbench.arrays import Array
from sysid_workbench.data.summary import as_html, plain
from sysid_workbench.export.view import ChannelsView


class TrainingView(Protocol):
    """What the summary needs of a `Training`."""

    @property
    def criterion(self) -> str: ...
    @property
    def rmse(self) -> Array: ...
    @property
    def n_samples(self) -> int: ...
    @property
    def simulated(self) -> bool: ...


class Summarised(Protocol):
    """What the summary needs of a model."""

    @property
    def channels(self) -> ChannelsView: ...
    @property
    def training(self) -> TrainingView | None: ...
    @property
    def description(self) -> str: ...
    @property
    def n_parameters(self) -> int: ...
    @property
    def headline(self) -> Sequence[str]: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def can_simulate(self) -> bool: ...


def lead(headline: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(plain, headline))}</p>" if headline else ""


def overview(model: Summarised) -> str:
    """HTML with a model's headline, kind, channels, training errors and notes."""
    channels, training = model.channels, model.training
    title = f"{model.description}; {model.n_parameters} parameters"
    if channels.sample_time is not None:
        title += f"; sample time {channels.sample_time:g} {channels.units.get('time', '')}".rstrip()
    rows = [["channel", "role", "training range"]]
    for role, scale in (("input", channels.u), ("output", channels.y)):
        for name, low, high in zip(scale.names, scale.low, scale.high, strict=True):
            known = high - low < float("inf")
            rows.append([channels.label(name), role, f"{low:.4g} to {high:.4g}" if known else ""])
    remarks = [note for note in model.notes if note not in model.headline]
    if training:
        errors = [""] * len(channels.u.names) + [f"{rmse:.4g}" for rmse in training.rmse]
        for row, cell in zip(rows, [f"training RMSE, {training.criterion}", *errors], strict=True):
            row.append(cell)
        remarks.insert(
            0,
            f"Fitted to {training.n_samples}{' simulated' if training.simulated else ''} samples.",
        )
    if not model.can_simulate:
        remarks.append("It needs measured outputs, so it predicts but cannot run freely.")
    return lead(model.headline) + as_html(title, rows, remarks)
