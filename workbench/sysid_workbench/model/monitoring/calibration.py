"""How much evidence of a fault a healthy record holds, as it does where the model is poor."""

from dataclasses import replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.monitoring import diagnosis
from sysid_workbench.model.monitoring.baseline import Baseline, filtered, scored

TRIED = 8
"""So many of the most suspect stretches are judged."""
USUAL = 0.6
"""The most evidence in health is scaled down to this share of what an alarm needs."""


def calibrated(baseline: Baseline, rows: Array, fed: bool) -> Baseline:
    """The baseline, with an inflation that keeps these healthy `rows` well short of an alarm."""
    steps = filtered(rows, baseline.laws, baseline.belief.copy())
    scores = scored(rows, steps, baseline.laws, baseline.limits)
    peaks = np.abs(scores[:, :-1]).max(axis=(1, 2))
    changes, most, patience = list(diagnosis.faults(baseline, fed)), 0.0, baseline.patience
    for _ in range(TRIED):
        row = int(peaks.argmax())
        peaks[max(row - patience, 0) : row + patience] = 0.0
        stop = min(row + 1 + patience // 6, len(steps))
        at = slice(max(stop - baseline.window, 0), stop)
        onsets = diagnosis.likely_onsets(rows[at], steps[at], baseline)
        found = diagnosis.statistics(rows[at], steps[at], baseline, onsets)
        verdict = diagnosis.judge(changes, found, baseline)
        if verdict.change.cause != diagnosis.PASSING:
            most = max(most, verdict.evidence)
    excess = max(most / (USUAL * diagnosis.EVIDENCE), 1.0)
    return replace(baseline, inflation=baseline.inflation * float(excess))
