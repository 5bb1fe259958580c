import numpy as np
import pytest

from sysid_workbench.data import examples
from sysid_workbench.data.clock import regular_step, sample_numbers


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("n", [200, 20_000])
def test_a_jittering_logger_that_loses_samples_is_regular(n, seed):
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(rng.random(n) > 0.05)
    times = 0.1 * (kept + rng.uniform(-0.1, 0.1, len(kept)))
    assert np.array_equal(sample_numbers(times), kept - kept[0])


@pytest.mark.parametrize("step", [0.001, 0.1, 0.25, 1.0, 60.0])
def test_jitter_does_not_enter_the_sample_time(step):
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, (100, 300))
    assert {regular_step(step * (np.arange(300) + each)) for each in jitter} == {step}


def test_a_step_that_is_not_round_is_kept():
    assert regular_step(np.arange(300) / 128) == 1 / 128
    slow = 1.003 * np.arange(1000) + np.random.default_rng(0).uniform(-0.1, 0.1, 1000)
    assert regular_step(slow) == 1.003


def test_a_logger_may_resume_at_any_phase_after_an_outage():
    times = np.r_[np.arange(50), 149.4 + np.arange(50)]
    assert sample_numbers(times)[49:51].tolist() == [49, 149]


@pytest.mark.parametrize(
    "times",
    [
        examples.thiamine.times,
        examples.thiamine.times[:4],
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12],
        [*range(100), *range(100, 150, 5)],
        np.cumsum([0.85] * 100 + [1.15] * 100),
        np.cumsum(np.random.default_rng(0).exponential(size=500)),
        np.geomspace(1, 1000, 300),
        [*range(30), 10**9, 10**9 + 1],
    ],
)
def test_irregular_times_never_pass_as_regular(times):
    times = np.array(times, dtype=float)
    assert regular_step(times) is None
    assert sample_numbers(times) is None
