"""Captures of a serial port, which begin and end wherever the line happened to be."""

import warnings

import numpy as np
import pytest

from sysid_workbench import WorkbenchWarning
from sysid_workbench.data import read

N = 12
U = [200, 200, 204, 204, 204, 201, 201, 203, 203, 203, 202, 202]
Y = [121.25, 121.1, 120.87, 122.3, 123.62, 124.12, 123.3, 122.87, 123.12, 123.37, 123.6, 123.12]
PUTTY = "=~=~=~=~= PuTTY log 2024.03.14 09:00:00 =~=~=~=~=\r\n"
FORMS = {
    "{t},{u},{y:.2f}": (1, 2),
    "{u} {y:.2f}": (0, 1),
    "{y:.2f}\t{u}": (1, 0),
    "{t} ms,{u}%,{y:.2f} rpm": (1, 2),
    "{t},{u},{y:.2f},RUN": (1, 2),
    "2024-05-06 10:00:{k:02},{u},{y:.2f}": (1, 2),
    "u: {u}%, y: {y:.2f}mm": ("u", "y"),
}


def lines(form):
    return [form.format(k=k, t=10500 + 20 * k, u=U[k], y=Y[k]) for k in range(N)]


def samples(text, u=0, y=1):
    with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
        data = read(text.encode(), u, y)
    return list(zip(data.u[~data.gaps, 0], data.y[~data.gaps, 0], strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_no_cut_of_the_first_or_the_last_line_gives_a_wrong_number(form):
    first, *middle, last = lines(form)
    true = list(zip(U, Y, strict=True))
    for cut in range(1, len(first)):
        text = PUTTY * (cut % 2) + "\r\n".join([first[cut:], *middle, last[:cut]])
        found = samples(text, *FORMS[form])
        assert found in (true[1:-1], true[1:], true[:-1]), text


def test_both_cuts_are_reported_and_the_clock_stays_regular():
    text = "\n".join(lines("{t},{u},{y:.2f}"))[2:-1]
    with pytest.warns(WorkbenchWarning, match="cut short in 2 rows, the first being row 1"):
        data = read(text.encode(), 1, 2, time=0)
    assert (data.sample_time, data.y[:, 0].tolist()) == (20, Y[1:-1])


@pytest.mark.parametrize("start", ["ÿþ", "10:00:00.100 -> "])
def test_noise_or_a_time_of_arrival_may_precede_the_cut(start):
    stamp = "10:00:{k:02}.100 -> " * (">" in start)
    text = "\n".join([f"{start}0,121.25", *lines(stamp + "{u},{y:.2f}")[1:]])
    assert samples(text, -2, -1) == list(zip(U, Y, strict=True))[1:]


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 1.5), *[(100, 2.5)] * 9],
        [(10 * k, 1.5) for k in range(10)],
        [*[(1, 100)] * 9, (1, 1)],
        [*[(k, 1.21 + k) for k in range(9)], (9, 1.5)],
        [(5, 1), (80, 1), (95, 1), (99, 1), *[(98, 1)] * 5],
    ],
    ids=["first step", "clock from 0", "last step", "shortest digits", "fast rise"],
)
def test_whole_lines_that_are_merely_short_are_kept(rows):
    text = "\n".join(f"{u:g},{y:g}" for u, y in rows)
    np.testing.assert_allclose(samples(text), rows)


def test_empty_lines_may_precede_a_table_without_names():
    assert samples("\n\n1,2\n3,4\n") == [(1, 2), (3, 4)]


def test_a_sample_of_several_lines_begins_after_the_line_that_parts_them():
    text = "\n".join(lines("u: {u}\ny: {y}\n"))[4:]
    assert samples(text, "u", "y") == list(zip(U, Y, strict=True))[1:]


def test_without_such_a_line_the_pairing_is_called_doubtful():
    text = "\n".join(lines("u: {u}\ny: {y}"))[4:]
    with pytest.warns(WorkbenchWarning, match='taken to begin with "y"'):
        read(text.encode(), "u", "y")
