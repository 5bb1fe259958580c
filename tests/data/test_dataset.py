import numpy as np
import pandas as pd
import pytest

from sysid_workbench import Dataset, WorkbenchError

VALUES = [3, 1, 4, 1, 5]


@pytest.mark.parametrize(
    "u",
    [
        VALUES,
        np.array(VALUES, dtype=np.uint8),
        np.array(VALUES, dtype=np.float32)[:, None],
        np.repeat(VALUES, 2)[::2],
        np.broadcast_to(np.array(VALUES, dtype=float), 5),
        pd.Series(VALUES, index=[9, 7, 5, 3, 1]),
        pd.DataFrame({0: VALUES}, dtype="Int64"),
    ],
)
def test_every_kind_of_array_gives_float_columns(u):
    data = Dataset(u, VALUES)
    assert data.u.dtype == float and data.u.flags.c_contiguous
    assert data.u.tolist() == [[3], [1], [4], [1], [5]]


def test_the_callers_array_is_neither_shared_nor_frozen():
    u = np.array(VALUES, dtype=float)
    data = Dataset(u, u)
    u[0] = 99
    assert data.u[0, 0] == 3 and not data.u.flags.writeable


def test_frames_bring_names_gaps_and_timestamps():
    frame = pd.DataFrame({"a": [1, None, 3], "b": [4, 5, 6]}, dtype="Int64")
    stamps = pd.date_range("2024-03-01", periods=3, freq="5min", tz="UTC")
    data = Dataset(frame, np.ma.masked_equal([1, 2, -1], -1), time=stamps)
    assert (data.inputs, data.outputs) == (("a", "b"), ("y",))
    assert data.gaps.tolist() == [False, True, True]
    assert (data.sample_time, data.label("time")) == (300, "time (s)")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"u": [1, 2]}, "lengths"),
        ({"u": [1, np.inf, 3]}, "infinite in row 1"),
        ({"u": ["a", "b", "c"]}, "real numbers"),
        ({"u": [1j, 2, 3]}, "real numbers"),
        ({"u": pd.date_range("2024-01-01", periods=3).to_numpy()}, "real numbers"),
        ({"u": []}, "shape"),
        ({"inputs": ["y"]}, "Two channels"),
        ({"inputs": ["a", "b"]}, "2 names"),
        ({"sample_time": 0}, "above 0"),
        ({"sample_time": "4"}, "above 0"),
        ({"time": [0, 1, 1]}, "repeats in row 2"),
        ({"time": [0, 2, 1]}, "backwards in row 2"),
        ({"time": [0, 1, 5], "sample_time": 1}, "Row 2"),
    ],
)
def test_bad_data_are_named(changes, cause):
    with pytest.raises(WorkbenchError, match=cause):
        Dataset(**{"u": [1, 2, 3], "y": [4, 5, 6]} | changes)


def test_split_keeps_order_times_and_names():
    train, test = Dataset(range(10), range(10), 0.5, inputs=["pump"]).split(0.7)
    assert (len(train), test.time.tolist(), test.sample_time) == (7, [3.5, 4, 4.5], 0.5)
    assert test.inputs == ("pump",)
    with pytest.raises(WorkbenchError, match="Cannot split"):
        train.split(1.0)


def test_new_times_replace_the_old_sample_time():
    assert Dataset(VALUES, VALUES, 1.0).replace(time=[0, 3, 6, 9, 12]).sample_time == 3


def test_irregular_times_name_their_row_and_the_remedy():
    with pytest.raises(WorkbenchError, match=r"row 3 .*resample"):
        Dataset(VALUES, VALUES, time=[0, 1, 2, 7, 8]).require_regular()


def test_an_index_of_timestamps_is_the_clock():
    frame = pd.DataFrame(
        {"a": VALUES, "b": VALUES}, pd.date_range("2024-03-01", periods=5, freq="5min")
    )
    data = Dataset(frame["a"], frame[["b"]])
    assert (data.sample_time, data.units) == (300, {"time": "s"})
    assert data.in_time_unit("min").time.tolist() == [0, 5, 10, 15, 20]
    assert Dataset(frame["a"], frame["b"], 5).sample_time == 5
    with pytest.raises(WorkbenchError, match="different timestamps"):
        Dataset(frame["a"][1:], frame["b"][:-1])
    holed = frame.drop(frame.index[1])
    with pytest.raises(WorkbenchError, match="irregular"):
        Dataset(holed["a"], holed["b"], 5)


def test_a_row_vector_is_one_channel_and_a_wide_matrix_is_refused():
    row = np.arange(50_000.0)[None]
    assert Dataset(row, row).u.shape == Dataset(row[0], row, outputs=["z"]).y.shape == (50_000, 1)
    assert Dataset([[1, 2]], [[3]]).inputs == ("u1", "u2")
    with pytest.raises(WorkbenchError, match="transpose"):
        Dataset(np.ones((2, 500)), np.ones((2, 500)))
