"""Settings that describe a plant, and so belong to the data for which they were typed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sysid_workbench.study.experiment import Experiment, Source
from sysid_workbench.study.settings import Draft

_NO_DATA = Source((), (), "")


@dataclass(frozen=True)
class ByData:
    """A draft for each data set, in the order of their last edits.

    Data that have none share the latest one of the same channels, as two logs of one plant would.
    """

    drafts: Mapping[Source, Draft] = field(default_factory=dict)

    def of(self, experiment: Experiment | None) -> Draft:
        own = _source(experiment)
        alike = (d for s, d in reversed([*self.drafts.items()]) if s.channels == own.channels)
        return self.drafts.get(own, next(alike, {}))

    def edited(self, experiment: Experiment | None, draft: Draft) -> "ByData":
        own = _source(experiment)
        return ByData({s: d for s, d in self.drafts.items() if s != own} | {own: dict(draft)})

    def for_first(self, experiment: Experiment) -> "ByData":
        """What was typed before there were any data is meant for the first."""
        return ByData(
            {experiment.source if s == _NO_DATA else s: d for s, d in self.drafts.items()}
        )

    def joined(self, other: "ByData") -> "ByData":
        """The settings of both. Where both give one, that of the `other` holds."""
        own = self.drafts
        return ByData({**own, **{s: _merged(own.get(s, {}), d) for s, d in other.drafts.items()}})


def _source(experiment: Experiment | None) -> Source:
    return experiment.source if experiment else _NO_DATA


def _merged(first: Draft, second: Draft) -> Draft:
    merged = dict(first)
    for name, value in second.items():
        if isinstance(value, Mapping) and isinstance(first.get(name), Mapping):
            merged[name] = {**first[name], **value}
        elif value is not None or name not in first:
            merged[name] = value
    return merged
