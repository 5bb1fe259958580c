"""What the registered families offer to a search."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame
from sysid_workbench.registry.problems import Candidate, Lags, SearchProblem


class Offers:
    """Asks the `families` about a `problem`. `notes` name those that failed."""

    def __init__(self, problem: SearchProblem, families: Sequence[ModelRecipe]) -> None:
        self.problem, self.families = problem, families
        self.notes: dict[str, None] = {}

    def candidates(self, lags: Lags) -> list[Candidate]:
        found = []
        for family in self._with("candidates"):
            try:
                with blame(family):
                    own = list(option(family, "candidates")(replace(self.problem, lags=lags)))
                found += [c if isinstance(c, Candidate) else Candidate(c) for c in own]
            except PluginError as error:  # One faulty family must not stop every search.
                self.notes[str(error)] = None
        return found

    def guesses(self, lags: Lags, count: int) -> list[Candidate]:
        """Up to so many from each family, by turns."""
        problem = replace(self.problem, lags=lags)
        return valid(
            count * [partial(option(family, "guess"), problem) for family in self._with("guess")]
        )

    def _with(self, method: str) -> list[ModelRecipe]:
        return [family for family in self.families if option(family, method)]


def valid(makers: Iterable[Callable[[], Candidate] | None]) -> list[Candidate]:
    """A random change may give settings that the family refuses."""
    found = []
    for make in filter(None, makers):
        with suppress(WorkbenchError):
            found.append(make())
    return found
