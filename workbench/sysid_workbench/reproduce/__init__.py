"""The figures of the four papers beside ours, computed through the public API."""

import warnings
from importlib import import_module

from sysid_workbench.errors import WorkbenchWarning
from sysid_workbench.reproduce.table import Table

PAPERS = ("elfelly", "thiaw", "belhaj_salah", "guglielmann")


def tables(paper: str, seeds: int = 20) -> list[Table]:
    """The tables of one of the `PAPERS`, with medians over `seeds` records."""
    with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
        return list(import_module(f"{__name__}.{paper}").tables(seeds))
