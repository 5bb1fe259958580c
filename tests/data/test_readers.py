"""The reader plugins, on files that each vendor's library or layout makes."""

import io
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from sysid_workbench import WorkbenchError, WorkbenchWarning, check_plugin, plugin
from sysid_workbench.data import limits, read, read_table

h5py = pytest.importorskip("h5py")
nptdms = pytest.importorskip("nptdms")

T = 0.5 * np.arange(8)
U, Y = np.array([0, 4, 4, 1, 1, 3, 3, 2.0]), np.array([1.5, 1, 2.5, 3, 2, 1.75, 2.25, 2.5])


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def mat(variables, **options):
    return saved(lambda file: savemat(file, variables, **options))


def structures(*items):
    keys = list(items[0])
    return np.array([tuple(item[k] for k in keys) for item in items], [(k, object) for k in keys])


def lvm(x="One", mark=".", segments=1):
    text = f"LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t{mark}\nX_Columns\t{x}\n"
    text += "***End_of_Header***\t\n"
    wide = "\t" if x == "Multi" else ""
    for rows in np.split(np.arange(8), segments):
        part = f"\t\nChannels\t2\t\t{wide}\nY_Unit_Label\tV\t{wide}cm\t\n"
        part += f"X0\t{T[rows[0]]}\t{wide}{T[rows[0]]}\t\nDelta_X\t0.5\t{wide}0.5\t\n"
        part += (
            f"***End_of_Header***\t\t\t\nX_Value\tu\t{'X_Value' if wide else ''}{wide}y\tComment\n"
        )
        for k in rows:
            part += f"{'' if x == 'No' else T[k]}\t{U[k]}\t{T[k] if wide else ''}{wide}{Y[k]}\n"
        text += part.replace(".", mark)
    return text.replace("\n", "\r\n").encode()


def tdms(file, y_step=0.5):
    with nptdms.TdmsWriter(file) as writer:
        for rows in (slice(0, 3), slice(3, 8)):
            u = nptdms.ChannelObject("rig", "u", U[rows], {"wf_increment": 0.5})
            about = {"wf_increment": y_step, "unit_string": "cm"}
            writer.write_segment([u, nptdms.ChannelObject("rig", "y", Y[rows], about)])


def hdf5(fill, **options):
    def save(file):
        with h5py.File(file, "w", **options) as root:
            fill(root)

    return saved(save)


def groups(root):
    root["run/u"], root["run/y"], root["other/fs"] = U[:, None], Y, [50.0]
    root["run"].attrs["fs"], root["run/y"].attrs["units"] = 2, "cm"


def records(root):
    root["log"] = np.rec.fromarrays([T, U, Y], names="time,u,y")


def packed(root):
    root["time"], root["u"], root["y"] = T, U, np.int16((Y - 2) * 4)
    root["y"].attrs.update(scale_factor=[0.25], add_offset=2, units=np.bytes_("cm"))
    root["operator"], root["u"].attrs["units"] = np.bytes_("Größe".encode()), h5py.Empty("S1")


def mat73(fill):
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    return header + hdf5(fill, userblock_size=512)[128:]


def put(group, name, values, kind="double"):
    group[name] = np.atleast_2d(values)
    group[name].attrs["MATLAB_class"] = np.bytes_(kind)
    return group[name].ref


def scope_in_hdf5(root):
    refs, scope = root.create_group("#refs#"), root.create_group("scope")
    signals = scope.create_group("signals")
    scope.attrs["MATLAB_class"] = signals.attrs["MATLAB_class"] = np.bytes_("struct")
    put(scope, "time", T)
    values = [[put(refs, "a", U)], [put(refs, "b", Y)]]
    labels = [[put(refs, name, np.uint16([ord(name)]), "char")] for name in "uy"]
    signals["values"], signals["label"] = (np.array(x, h5py.ref_dtype) for x in (values, labels))


def modelica(layout):
    def text(*rows):
        return np.array([list(row.ljust(20)) for row in rows])

    # The plant's y is an alias of -x, and an event writes its time twice.
    table = np.insert(np.c_[T, U, -Y], 3, [T[3], 4, -Y[3]], axis=0)
    matrices = {
        "name": text("Time", "k", "u", "x", "y"),
        "description": text("Time [s]", "Gain", "Pump [V]", "", "Level [cm|m]"),
        "dataInfo": np.int32([[0, 1], [1, 2], [2, 2], [2, 3], [2, -3]]),
        "data_1": np.array([[0, 7], [3.5, 7]]),
        "data_2": table,
    }
    turned = {
        k: np.ascontiguousarray(m.T) if layout == "binTrans" else m for k, m in matrices.items()
    }
    return mat({"Aclass": text("Atrajectory", "1.1", "", layout)} | turned, format="4")


FRAME = pd.DataFrame(
    {"u": U, "y": Y}, pd.Timestamp("2024-05-06", tz="CET") + pd.to_timedelta(T, "s")
)
SIGNALS = structures({"values": U, "label": "u"}, {"values": Y, "label": "y"})
CHANNELS = structures({"Name": "u", "Data": U, "Unit": ""}, {"Name": "y", "Data": Y, "Unit": "cm"})
FILES = {
    "lvm": lvm(),
    "lvm without times": lvm("No", ","),
    "lvm with times for each": lvm("Multi"),
    "lvm in segments": lvm(segments=2),
    "lvm in segments without times": lvm("No", segments=2),
    "tdms": saved(tdms),
    "hdf5": hdf5(groups),
    "hdf5 records": hdf5(records),
    "hdf5 after a user block": b"Rig 4".ljust(2048) + hdf5(groups, userblock_size=2048)[2048:],
    "hdf5 packed": hdf5(packed),
    "parquet": saved(FRAME.to_parquet),
    "parquet long": saved(FRAME.rename_axis("time").melt(ignore_index=False).to_parquet),
    "modelica": modelica("binTrans"),
    "modelica not transposed": modelica("binNormal"),
    "npz": saved(lambda file: np.savez(file, t=T, u=U, y=Y)),
    "matlab structure": mat({"a": {"t": 3 * T}, "run": {"t": T, "u": U, "y": Y}}),
    "matlab structure for each sample": mat(
        {"log": structures(*({"t": t, "u": u, "y": y} for t, u, y in zip(T, U, Y, strict=True)))}
    ),
    "matlab named structure": mat({"u": U, "run": {"Name": "first", "Data": U, "t": T, "y": Y}}),
    "matlab scope": mat({"scope": {"time": T, "signals": SIGNALS, "blockName": "rig/Scope"}}),
    "matlab dspace": mat({"run": {"X": {"Data": T}, "Y": CHANNELS, "Capture": {"dt": 0.25}}}),
    "matlab 7.3": mat73(
        lambda root: [put(root, *each) for each in zip("tuy", (T, U, Y), strict=True)]
    ),
    "matlab 7.3 scope": mat73(scope_in_hdf5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_record_from_its_bytes_alone(name):
    data = read(FILES[name], "u", "y")
    assert (data.u[:, 0].tolist(), data.y[:, 0].tolist()) == (U.tolist(), Y.tolist())
    assert data.sample_time == 0.5
    assert "table" in check_plugin(plugin("reader", name.split()[0]), FILES[name]).passed


@pytest.mark.parametrize("name", [*list(FILES)[:7], "modelica", "matlab dspace"])
def test_units_are_kept(name):
    assert read(FILES[name], "u", "y").units["y"] == "cm"


@pytest.mark.parametrize("name", [name for name in FILES if not name.startswith(("lvm", "tdms"))])
def test_a_file_that_was_cut_short_is_refused(name):
    with pytest.raises(WorkbenchError):
        read(FILES[name][: len(FILES[name]) // 2], "u", "y")


@pytest.mark.parametrize("name", FILES)
def test_the_limit_on_values_holds(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 12)
    with pytest.raises(WorkbenchError, match="The limit is"):
        read_table(FILES[name])


@pytest.mark.parametrize("make", [hdf5, mat73])
def test_a_vast_dataset_is_refused_before_it_is_unpacked(make):
    content = make(lambda root: root.create_dataset("u", (10**12,), "f8", compression="gzip"))
    with pytest.raises(WorkbenchError, match="larger than the limit"):
        read_table(content)


def test_no_other_file_is_opened(tmp_path):
    U.tofile(tmp_path / "u.bin")
    outside = [(str(tmp_path / "u.bin"), 0, 64)]
    with pytest.raises(WorkbenchError, match="in another file"):
        read_table(hdf5(lambda root: root.create_dataset("u", (8,), "f8", external=outside)))


@pytest.mark.parametrize(
    ("name", "module", "library"),
    [
        ("lvm", "lvm_read", "lvm_read"),
        ("tdms", "nptdms", "npTDMS"),
        ("hdf5", "h5py", "h5py"),
        ("matlab 7.3", "h5py", "h5py"),
        ("parquet", "pyarrow.parquet", "pyarrow"),
    ],
)
def test_a_missing_library_gives_the_install_command(name, module, library, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(WorkbenchError, match=f'pip install "{library}"'):
        read_table(FILES[name])


def test_signals_in_a_structure_array_also_go_by_their_path():
    data = read(FILES["matlab dspace"], "run.Y1.Data", "run.Y2.Data", time="run.X.Data")
    assert (data.y[:, 0].tolist(), data.sample_time) == (Y.tolist(), 0.5)


def test_a_session_that_was_appended_to_an_lvm_file_is_read():
    assert read(2 * lvm(), "u", "y", time=False).y[:, 0].tolist() == 2 * Y.tolist()


def test_channels_of_different_rates_are_not_paired():
    with pytest.raises(WorkbenchError, match=r'"u" has 0.5, "y" has 0.1'):
        read(saved(lambda file: tdms(file, 0.1)), "u", "y")


def test_a_complex_variable_is_called_complex():
    with pytest.raises(WorkbenchError, match='"y" holds complex numbers'):
        read(mat({"u": U, "y": 1j * Y}), "u", "y")


def opaque(name, kind):
    """A version 5 file with an instance of a class, which SciPy cannot write."""

    def element(code, body):
        return struct.pack("<II", code, len(body)) + body + bytes(-len(body) % 8)

    empty = mat({"x": np.uint32([[1]])})
    texts = b"".join(element(1, text) for text in (name, b"MCOS", kind))
    return empty[:128] + element(14, element(6, struct.pack("<II", 17, 0)) + texts + empty[128:])


def table_in_hdf5(root):
    put(root, "log", np.uint32([1]), "timetable")
    root["log"].attrs["MATLAB_object_decode"] = 3


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (opaque(b"log", b"table"), r"writetable\(log, 'data.csv'\)"),
        (opaque(b"log", b"timeseries"), r"t = log.Time"),
        (mat73(table_in_hdf5), r"writetimetable\(log, "),
        (mat({"t": T}) + opaque(b"log", b"iddata")[128:], r"u = log.u"),
    ],
    ids=["table", "timeseries", "timetable", "iddata"],
)
def test_an_object_gives_the_matlab_line_that_exports_it(content, line):
    with pytest.raises(WorkbenchError, match=line):
        read(content, "log.u", "log.y")


def counts(values, about, **options):
    def fill(root):
        root.create_dataset("y", data=values, **options).attrs.update(about | {"units": "degC"})

    return hdf5(fill)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (counts(np.int16([2, -99, 4]), {"_FillValue": -99, "scale_factor": 0.5}), [1, np.nan, 2]),
        (counts(np.float32([2, -9.9, 4]), {"missing_value": [-9.9, 7]}), [2, np.nan, 4]),
        (counts(np.int16([2, -1, 400]), {"valid_range": np.int16([0, 99])}), [2, np.nan, np.nan]),
        (counts(np.int16([2, 400]), {"valid_max": 5.0, "scale_factor": 0.01}), [0.02, 4]),
        (counts(np.int8([2, -2, -1]), {"_Unsigned": "true", "_FillValue": -1}), [2, 254, np.nan]),
        (counts(np.uint8([2, 241]), {"missing_value": -9999}), [2, 241]),
        (counts(np.int16([[2, 2], [4, 4], [6, 6]]), {"scale_factor": [0.5, 3]}), [1, 2, 3]),
        (counts([0.0, 2, -9999], {}, fillvalue=-9999), [0, 2, np.nan]),
        (counts(np.array([2, 4], ">i2"), {"add_offset": 0.5, "_FillValue": np.nan}), [2.5, 4.5]),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore:The file has empty cells")
def test_packed_counts_are_decoded(content, expected):
    np.testing.assert_array_equal(read(content, None, "y").y[:, 0], expected)


def test_counts_with_a_scale_that_is_not_applied_lose_their_unit():
    about = {"unit_string": "degC", "NI_Scaling_Status": "unscaled", "NI_Number_Of_Scales": 1}
    about["NI_Scale[0]_Scale_Type"] = "Reciprocal"
    with nptdms.TdmsWriter(file := io.BytesIO()) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", "y", np.int16([1, 2, 3]), about)])
    for content in (file.getvalue(), counts(np.int16([1, 2, 3]), {"gain": 0.01})):
        with pytest.warns(WorkbenchWarning, match="raw counts"):
            assert read(content, None, "y").units == {"y": "counts"}


def test_timestamps_in_records_are_the_clock():
    stamps = np.array([f"2024-03-01 10:00:0{k}" for k in range(8)], "S")
    content = hdf5(lambda root: root.update(log=np.rec.fromarrays([stamps, U, Y], names="at,u,y")))
    assert read(content, "u", "y").units == {"time": "s"}


def test_an_evenly_spaced_index_is_read_and_row_numbers_are_not():
    frame = FRAME.reset_index(drop=True)
    assert read_table(frame.to_parquet()).columns == ("u", "y")
    data = read(frame.set_axis(pd.RangeIndex(5, 85, 10, name="time")).to_parquet(), "u", "y")
    assert (data.time[0], data.sample_time) == (5, 10)


def test_lists_and_structures_in_cells_become_columns():
    cells = {
        "u": [None, *np.c_[U, -U][1:].tolist()],
        "pose": [{"at": {"y": y}, "name": "arm"} for y in Y],
        "ragged": [[1.0] * (k % 3 + 1) for k in range(8)],
        "spectrum": [[1.0] * 20] * 8,
    }
    table = read_table(pd.DataFrame(cells).to_parquet())
    assert table.columns == ("u1", "u2", "pose.at.y", "pose.name")
    data = table.dataset("u", "y")
    np.testing.assert_array_equal(data.u, [[np.nan] * 2, *np.c_[U, -U][1:]])
    assert data.y[:, 0].tolist() == Y.tolist()
    with pytest.raises(WorkbenchError, match='"ragged" holds lists'):
        table.values("ragged")


@pytest.mark.parametrize("scale", ["n/a", [1.0, 2.0]])
def test_a_scale_that_cannot_be_applied_does_not_cost_the_file(scale, tmp_path):
    with h5py.File(tmp_path / "log.h5", "w") as file:
        file["u"], file["y"] = np.arange(5.0), np.arange(5) ** 2
        file["y"].attrs["scale_factor"] = scale
    data = read(tmp_path / "log.h5", inputs="u", outputs="y")
    assert list(data.y[:, 0]) == [0, 1, 4, 9, 16]
    assert any('"scale_factor" was not applied' in note for note in data.notes)
