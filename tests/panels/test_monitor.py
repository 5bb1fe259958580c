import numpy as np
from scipy.signal import lfilter

import sysid_workbench as wb


def test_the_panel_lists_the_alarms_in_the_test_data(words):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 100), 10)
    y = lfilter([0, 0.2], [1, -0.8], u) + rng.normal(0, 0.02, 1000) + 0.5 * (np.arange(1000) >= 850)
    bench = wb.Workbench(wb.Dataset(u, y, 1.0, outputs=["<b>flow"]), panels=["monitor"])
    panel = bench.tab("Monitor")
    assert "No model yet" in words(panel.text)
    bench.study.fit(wb.MultiModel(n_models=1, na=1, nb=1, nk=1))
    panel.wait(120)
    assert "1 alarm in 300 samples" in words(panel.text)
    assert "offset (<b>flow)" in words(panel.text) and "<b>" not in panel.text.value
    assert "monitor.json" in words(panel.files) and "alarms.csv" in words(panel.files)
