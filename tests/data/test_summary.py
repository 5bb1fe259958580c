from xml.etree import ElementTree

import numpy as np
import pytest

from sysid_workbench import Dataset
from sysid_workbench.data import examples, read_table, signals

A, B = np.random.default_rng(0).standard_normal((2, 1000))
K = np.arange(1000)


@pytest.mark.parametrize(
    ("u", "y", "warning"),
    [
        (np.full(1000, 0.1), B, '"u" is constant'),
        (A, np.full(1000, np.nan), '"y" has no values'),
        (np.c_[A, 273 - 2 * A], B, '"u2" duplicates "u1"'),
        (A, np.where(K == 5, np.nan, A), '"y" duplicates "u"'),
        (A, np.minimum(B, 1.5), '"y" sits at its maximum of 1.5'),
        (np.sin(0.123 * K) + 0.01 * A, B, "single sine"),
        (K > 100, B, "changes only once"),
        (A, np.where(K == 7, np.nan, B), "1 of 1,000 samples, the first in sample 7"),
    ],
)
def test_faults_are_found(u, y, warning):
    assert any(warning in text for text in Dataset(u, y).summary().warnings)


@pytest.mark.parametrize("signal", signals.GENERATORS)
def test_sound_experiments_raise_no_warning(signal):
    assert examples.elfelly_1.drive(signal, noise_db=30).summary().warnings == ()


def test_figures_leave_out_gaps():
    y = Dataset([1, 2, 4], [1, np.nan, 3]).summary().channels[1]
    assert (y.role, y.minimum, y.maximum, y.mean, y.deviation, y.missing) == (
        "output",
        1,
        3,
        2,
        1,
        1,
    )


def test_names_stay_text_in_a_notebook():
    name = "<b>$x$</b> */ =1+1"
    table = read_table(f"{name},y\n1,2\n1,3\n1,5".encode(), name="<i>")
    for shown in (table, table.dataset(name, "y")):
        page = ElementTree.fromstring(shown._repr_html_())
        assert name in "".join(page.itertext())
        assert not {"b", "i"} & {element.tag for element in page.iter()}
        assert not any("$x$" in text for text in page.itertext())


def test_spikes_are_found_and_steps_pulses_and_heavy_tails_are_not():
    def spikes(y):
        return [w for w in Dataset(A, y).summary().warnings if "spike" in w]

    y = np.sin(0.03 * K) + 0.01 * B
    faulty = y.copy()
    faulty[[5, 70, 71, 999]] = np.nan, -999, -999, 8
    assert '"y" has 2 spikes, the first of -999 in sample 70' in spikes(faulty)[0]
    pulse = np.where(K >= 500, 0.7 ** np.abs(K - 500), 0) + 0.001 * B
    assert not any(map(spikes, [y, pulse, (K > 980) + 0.001 * B, B**3, (K == 9) * 1.0]))
