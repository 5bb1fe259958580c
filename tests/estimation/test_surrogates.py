"""New inputs like the training ones, and the instability that they bring out."""

import numpy as np

import sysid_workbench as wb
from sysid_workbench.estimation import stability
from sysid_workbench.estimation.surrogates import surrogates


def test_surrogates_keep_the_values_and_change_their_order():
    u = wb.signals.pulses(500, -1, 1, width=(5, 20), seed=0)[:, None]
    spliced, shuffled = surrogates(u, 2, np.random.default_rng(0))
    for other in (spliced, shuffled):
        assert (np.sort(other, axis=0) == np.sort(u, axis=0)).all() and (other != u).mean() > 0.8
    assert np.count_nonzero(np.diff(spliced, axis=0)) == np.count_nonzero(np.diff(u, axis=0))


def test_a_model_that_only_larger_steps_upset_escapes():
    def plant(u, upset):
        y = np.zeros(len(u))
        for k in range(1, len(u)):
            error = y[k - 1] - u[k - 1]
            y[k] = u[k - 1] + 0.5 * error + upset * error**3
        return y

    stairs = np.repeat(np.tile(np.r_[0:8, 8:0:-1] / 4 - 1, 3), 10)
    cubic = wb.MultiModel(
        na=1, nb=1, nk=1, n_models=1, local_model=wb.plugin("local_model", "polynomial", degree=3)
    )
    for upset, diverges in ((0.5, True), (0.0, False)):
        data = wb.Dataset(stairs, plant(stairs, upset))[10:]
        model = cubic.fit(data)
        record = model.channels.record([data])
        assert stability.overshoot(model.system, record, 1.2) < 1
        assert stability.diverges(model.system, record) == diverges
