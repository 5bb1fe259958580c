"""Every loop of an export, reviewed and ranked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from sysid_workbench import progress as reporting
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.data import Dataset, read_table
from sysid_workbench.data.names import as_cell
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.history.review import FINDINGS, Review
from sysid_workbench.history.reviewing import review_loop
from sysid_workbench.selection.dispatch import results
from sysid_workbench.selection.progress_bar import receiver

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.data.files.table import Table

ENDINGS = {
    "inputs": "op|mv|co|out",
    "outputs": "pv|meas",
    "setpoints": "sp|sv|spt|setpoint",
    "mode": "mode|md",
}
"""How the tags of a loop end, by the argument of `read` that takes each."""
_TAG = re.compile(
    r"(?:(?P<loop>.*?)(?:[._:/ -]|(?<=\d)))?(?:{})".format(
        "|".join(f"(?P<{role}>{endings})" for role, endings in ENDINGS.items())
    ),
    re.IGNORECASE,
)
_TUNINGS = "Kc", "Ti", "Td", "new Kc", "new Ti", "new Td"
"""A page has no room for these columns. Each loop's own review shows them."""
Tags = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, eq=False, repr=False)
class Reviews(Mapping[str, Review]):
    """The `reviews` of several loops by name, the worst first. `failures` says why any has none."""

    reviews: dict[str, Review]
    failures: dict[str, str]

    def __getitem__(self, name: str) -> Review:
        return self.reviews[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.reviews)

    def __len__(self) -> int:
        return len(self.reviews)

    def __repr__(self) -> str:
        table = self.table.to_string(na_rep="", float_format=_short)
        return "\n".join([table, *(f"{name}: {why}" for name, why in self.failures.items())])

    def _repr_html_(self) -> str:
        table = self.table.drop(columns=list(_TUNINGS), errors="ignore")
        cells = table.map(lambda cell: cell if isinstance(cell, str) else _short(cell))
        rows = [[str(name), *row] for name, row in cells.iterrows()]
        return as_html("Loops, the worst first", [["loop", *table.columns], *rows], ())

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each loop. Columns that say nothing of any loop are left out."""
        import pandas as pd

        rows: dict[str, Any] = {name: review.row for name, review in self.reviews.items()}
        rows |= {name: {"finding": FINDINGS[0]} for name in self.failures}
        frame = pd.DataFrame.from_dict(rows, orient="index").loc[[*self.failures, *self.reviews]]
        numbers = frame.drop(columns="finding").astype(float)
        numbers = numbers.loc[:, numbers.fillna(0).any()]
        return pd.concat([frame["finding"], numbers], axis=1).rename_axis("loop")

    def to_csv(self, path: Location | None = None) -> str:
        """Returns the `table` as text, and writes it at any `path`."""
        text = self.table.rename(index=as_cell).to_csv(float_format="%.4g", lineterminator="\n")
        if path is not None:
            check_suffix(path, ".csv")
            write_atomically(path, text)
        return text


def review_loops(
    source: Any,
    tags: Tags | None = None,
    *,
    n_jobs: int = -1,
    progress: bool | reporting.Callback = True,
    **options: Any,
) -> Reviews:
    """Returns the review of every loop in a history, the worst first.

    Parameters
    ----------
    source : a path, a DataFrame, a table from `read_table`, or a mapping of Datasets by name
    tags : mapping, optional
        For each loop's name, its columns as the arguments inputs, outputs, setpoints and mode of
        `read`. By default, tags belong together if they differ only in an ending such as ".PV".
    n_jobs : int
        The number of workers; by default all cores.
    progress : bool or callable
        Whether to show a bar, or a function that receives the share done and a text.
    options
        Those of `read` that concern the clock, such as timezone.
    """
    jobs: Sequence[tuple[Any, ...]]
    if isinstance(source, Mapping):
        names, jobs = list(source), [(data,) for data in source.values()]
    else:
        table = source if hasattr(source, "dataset") else read_table(source)
        tags = tags or loop_tags(table.columns)
        names, jobs = list(tags), _Loops(table, list(tags.values()), options)
    found: dict[str, Any] = {}
    with receiver(progress) as callback, reporting.watch(callback):
        reporting.report(0.0, "Reviewing loops")
        for name, result in zip(
            names, results(_attempt, jobs, n_jobs if names[1:] else 1), strict=True
        ):
            found[name] = result
            reporting.report(
                len(found) / len(names), f"Reviewed {len(found)} of {len(names)} loops"
            )
    reviews = {name: each for name, each in found.items() if isinstance(each, Review)}
    failures = {name: each for name, each in found.items() if name not in reviews}
    return Reviews(dict(sorted(reviews.items(), key=lambda item: _rank(item[1]))), failures)


def loop_tags(columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """The columns of each loop that has an output, a measurement and a setpoint, by their roles."""
    loops: dict[str, dict[str, str]] = {}
    for column in columns:
        if match := _TAG.fullmatch(column):
            role = next(role for role in ENDINGS if match[role])
            loops.setdefault(match["loop"] or "loop", {}).setdefault(role, column)
    if whole := {name: own for name, own in loops.items() if len(own.keys() - {"mode"}) == 3}:
        return whole
    raise WorkbenchError(
        "No loop was found. Each needs three tags with one name, which end in OP or MV, in PV, and "
        f"in SP or SV, as FIC101.OP does. The columns are: {', '.join(columns[:20])}."
    )


class _Loops(Sequence[tuple[Any, ...]]):
    """The job for each loop, whose Dataset is made only when a worker is ready for it."""

    def __init__(
        self, table: "Table", tags: Sequence[Mapping[str, Any]], options: Mapping[str, Any]
    ) -> None:
        self._table, self._tags, self._options = table, tags, options

    def __len__(self) -> int:
        return len(self._tags)

    @overload
    def __getitem__(self, place: int) -> tuple[Any, ...]: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[tuple[Any, ...]]: ...
    def __getitem__(self, place: Any) -> Any:
        try:
            return (self._table.dataset(**self._tags[place], **self._options),)
        except WorkbenchError as error:
            return (str(error),)


def _attempt(data: Dataset | str) -> Review | str:
    """One bad loop must not cost the others."""
    relay = reporting.relay()
    try:
        with reporting.watch(lambda *_: relay(0.0, "")):  # It can cancel, but the bar counts loops.
            return data if isinstance(data, str) else review_loop(data)
    except Cancelled:
        raise
    except WorkbenchError as error:
        return str(error)


def _rank(review: Review) -> tuple[int, float]:
    """Within one finding, the loop that a new tuning would help most comes first."""
    share = review.row["new error %"]
    return FINDINGS.index(review.finding), share if share == share else 100.0


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}" if value == value else ""
