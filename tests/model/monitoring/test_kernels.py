"""The compiled filter and smoother, against dense linear algebra."""

import numpy as np
import pytest

from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.baseline import noise_laws
from sysid_workbench.model.monitoring.reference import Timing


@pytest.mark.parametrize("ringing", [0j, 0.8 + 0.3j])
def test_the_statistics_of_a_jump_are_those_of_generalised_least_squares(ringing):
    rng, n, length, onset = np.random.default_rng(0), k.COEFFICIENTS + 2, 30, 12
    timing = Timing(4.0, 1.0, False, np.ones(1), np.ones(1), ringing)
    laws = noise_laws(np.array([1, -1.2, 0.4]), np.array([1, 0.5]), timing, np.inf)
    rows = np.zeros((length + 1, k.SIGNATURES + 2))
    rows[:, [k.RESIDUAL, -2, -1]] = rng.standard_normal((length + 1, 3))
    rows[[5, 20], k.RESIDUAL] = np.nan
    belief, steps = np.eye(n + 2, n), np.zeros((length, k.GAIN + n))
    belief[-1, [k.VARIANCE, k.COUNT]] = 0.7, k.RELEARNED
    k.innovate(rows, laws, belief, steps)
    scores, information = np.empty((length - onset, 2, n)), np.empty((n, n))
    k.look_back(rows[onset:], steps[onset:], laws, np.zeros((n + 2, n)), scores, information)

    move, noise = np.eye(n), slice(k.NOISE, k.COEFFICIENTS)
    move[k.LEVEL, k.SLOPE] = 1.0
    move[2:5, 2:5] = np.diag(laws[k.DECAY, :3])
    move[3, 4], move[4, 3] = ringing.imag, -ringing.imag
    move[noise, noise] = np.column_stack([laws[k.AR], np.eye(k.ORDER, k.ORDER - 1)])
    seen = np.column_stack([np.tile([1, 0, 1, 1, 1, 1, 0, 0, 0, 0], (length, 1)), rows[:-1, -2:]])
    known = np.flatnonzero(~np.isnan(rows[:-1, k.RESIDUAL]))

    def effect(first):
        powers = (np.linalg.matrix_power(move, max(t - first, 0)) * (t >= first) for t in known)
        return np.array([seen[t] @ power for t, power in zip(known, powers, strict=True)])

    pulses = np.array([effect(t)[:, noise] @ laws[k.MA] for t in range(length)])
    inverse = np.linalg.inv(effect(0) @ effect(0).T + 0.7 * pulses.T @ pulses)
    y, z = rows[known, k.RESIDUAL], effect(onset)
    assert np.sum(steps[:, k.INNOVATION] ** 2) == pytest.approx(y @ inverse @ y)
    np.testing.assert_allclose(scores[0, 0], z.T @ inverse @ y, atol=1e-8)
    np.testing.assert_allclose(information, z.T @ inverse @ z, atol=1e-8)
