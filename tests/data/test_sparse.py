"""Which outputs count as sparse, and what the summary says of them."""

import numpy as np
import pytest

from sysid_workbench import Dataset
from sysid_workbench.data.sparse import is_sparse

ROWS = np.arange(2000)
CHANCE = np.random.default_rng(0).random(2000)


@pytest.mark.parametrize(
    ("known", "sparse"),
    [
        (ROWS % 2 == 0, True),
        (ROWS % 50 == 7, True),
        (CHANCE < 0.1, True),
        (CHANCE < 0.5, False),
        (ROWS % 400 < 20, False),
        (ROWS < 0, False),
        (ROWS >= 0, False),
    ],
)
def test_lone_values_are_sparse_and_gaps_are_not(known, sparse):
    assert is_sparse(np.where(known, 1.0, np.nan)) == sparse


def test_the_summary_counts_lab_values_and_warns_only_of_true_gaps():
    u, y = np.random.default_rng(1).uniform(0, 6, (2, 2000))
    data = Dataset(u, np.where(ROWS % 50, np.nan, y))
    assert data.summary().warnings == ()
    assert '"y" has 40 values, one in 50 samples' in data.summary().notes[0]
    (warning,) = data.replace(u=np.where(ROWS == 9, np.nan, u)).summary().warnings
    assert "gaps in 1 of 2,000 samples" in warning
