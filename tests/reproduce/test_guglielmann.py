import pytest

from sysid_workbench.reproduce import guglielmann


def test_the_counts_stand_beside_the_papers():
    counts, errors, _, _ = guglielmann.tables(seeds=1)
    assert [list(row[1:]) for row in counts.rows[:4]] == [[168, 36], [72, 20], [72, 4], [21, 15]]
    assert not counts.claims[0].holds
    assert len(errors.rows) == 12 and "Simulated" in errors.method


@pytest.mark.slow
def test_the_ratios_and_the_grey_box_over_twenty_seeds():
    _, errors, ratios, grey = guglielmann.tables(seeds=20)
    assert errors.cell("FS-QM, 500 loops", "Pooled forecast") == pytest.approx(25.0, abs=0.1)
    for row, limit in zip(ratios.rows, [0.8, 0.8, 0.8, 0.9, 1.15], strict=True):
        assert max(row[1:3]) <= limit, row
    assert grey.cell("Grey box", "Pooled forecast") <= 8
