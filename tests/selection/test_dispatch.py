"""Jobs on joblib's real processes."""

import time

import pytest

from sysid_workbench.selection.dispatch import results


def test_jobs_can_follow_at_once_on_others_that_were_abandoned():
    def echo(seconds):
        time.sleep(seconds)
        return seconds

    abandoned = results(echo, [(0.0,), (0.5,), (0.5,), (30.0,)], n_jobs=2)
    assert next(abandoned) == 0.0
    abandoned.close()
    assert list(results(echo, 10 * [(0.2,)], n_jobs=2)) == 10 * [0.2]


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ValueError, match="tank"):
        list(results(float, [("1",), ("tank",)], n_jobs=2))
