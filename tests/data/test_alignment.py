"""Channels are paired by their times, and not by their rows."""

import io

import numpy as np
import pytest
from scipy.io import savemat

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench.data import read

h5py = pytest.importorskip("h5py")
nptdms = pytest.importorskip("nptdms")

# Each channel holds its own true time, so that a right pairing has u equal to y.
Y = 0.5 * np.arange(10)
U = Y + 1.5
NOON = np.datetime64("2024-03-01T12:00:00", "us")
LATER = NOON + np.timedelta64(1500, "ms")


def tdms(of_u, of_y, u=U, y=Y):
    with nptdms.TdmsWriter(file := io.BytesIO()) as writer:
        channels = {"u": (u, of_u), "y": (y, of_y)}
        writer.write_segment(
            [
                nptdms.ChannelObject("rig", name, values, {"wf_increment": 0.5} | about)
                for name, (values, about) in channels.items()
            ]
        )
    return file.getvalue()


def converted(content):
    nptdms.TdmsFile.read(io.BytesIO(content)).as_hdf(file := io.BytesIO()).close()
    return file.getvalue()


def lvm(setting, x="No", step=0.5):
    text = f"LabVIEW Measurement\t\nDecimal_Separator\t.\nX_Columns\t{x}\n***End_of_Header***\t\n"
    text += f"\t\nChannels\t2\t\t\n{setting}\t\nDelta_X\t{step}\t{step}\t\n"
    text += "***End_of_Header***\t\t\t\nX_Value\ty\tu\tComment\n"
    rows = (f"{y if x == 'One' else ''}\t{y}\t{u}\n" for u, y in zip(U, Y, strict=True))
    return (text + "".join(rows)).encode()


def hdf5(fill):
    with h5py.File(file := io.BytesIO(), "w") as root:
        fill(root)
    return file.getvalue()


def stated_starts(root):
    root["u"], root["y"], root.attrs["dt"] = U, Y, 0.5
    root["u"].attrs["t0"], root["y"].attrs["t0"] = 101.5, 100


def groups(root):
    root.update({"drive/time": U, "drive/u": U, "sensor/time": Y, "sensor/y": Y})


def dimension_scales(root):
    for name, scale, values in (("u", "slow", U), ("y", "fast", Y)):
        root[name], root[scale] = values, values
        root[scale].make_scale()
        root[scale].attrs["units"] = "seconds since 2024-03-01"
        root[name].dims[0].attach_scale(root[scale])


def structures():
    savemat(file := io.BytesIO(), {"a": {"t": U, "u": U}, "b": {"t": Y, "y": Y}})
    return file.getvalue()


MS = {"wf_increment": 500.0, "wf_xunit_string": "ms"}
DATED = tdms({"wf_start_time": LATER}, {"wf_start_time": NOON})
TIMES = "Date\t2024/03/01\t2024/03/01\t\nTime\t09:59:59.2271890640258789063\t10:00:00.727189"
FILES = {
    "tdms offset": tdms({"wf_start_offset": 1.5}, {"wf_start_offset": 0.0}),
    "tdms date": DATED,
    "tdms date and offset": tdms(
        {"wf_start_time": NOON, "wf_start_offset": 1.0},
        {"wf_start_time": LATER, "wf_start_offset": -2.0},
    ),
    "tdms in milliseconds": tdms(MS | {"wf_start_offset": 1500.0}, MS | {"wf_start_offset": 0.0}),
    "tdms between samples": tdms({"wf_start_offset": 1.7}, {"wf_start_offset": 0.0}),
    "tdms as hdf5": converted(DATED),
    "lvm offset": lvm("X0\t0\t1.5"),
    "lvm date": lvm(TIMES),
    "lvm with the first channel's times": lvm("X0\t0\t1.5", "One"),
    "hdf5 starts": hdf5(stated_starts),
    "hdf5 groups": hdf5(groups),
    "hdf5 dimension scales": hdf5(dimension_scales),
    "matlab structures": structures(),
}


@pytest.mark.parametrize("name", FILES)
def test_channels_that_start_apart_are_paired_by_time(name):
    with pytest.warns(WorkbenchWarning, match="time that they share|not all logged at the same"):
        data = read(FILES[name], "u", "y")
    assert data.u[~data.gaps, 0].tolist() == data.y[~data.gaps, 0].tolist() == Y[3:].tolist()
    assert data.sample_time == 0.5
    assert any("0.2 s apart" in note for note in data.notes) == ("between" in name)


def test_channels_of_different_rates_share_a_clock():
    content = tdms({"wf_start_offset": 1.5, "wf_increment": 1.0}, {"wf_start_offset": 0.0}, U[::2])
    with pytest.warns(WorkbenchWarning, match="resample"):
        data = read(content, "u", "y")
    assert data.y[:, 0].tolist() == Y[3:].tolist()
    assert data.u[~data.gaps, 0].tolist() == data.y[~data.gaps, 0].tolist() == Y[3::2].tolist()


def test_channels_that_never_overlap_are_refused():
    with pytest.raises(WorkbenchError, match=r'not recorded together: "u" from 60 to 64\.5 s'):
        read(tdms({"wf_start_offset": 60.0}, {"wf_start_offset": 0.0}), "u", "y")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        tdms({"wf_start_time": np.datetime64("1904-01-01", "us")}, {"wf_start_time": NOON}),
        tdms({"wf_start_offset": 1e-3}, {"wf_start_offset": 0.0}),
        lvm(TIMES, "One", step=0.001),
    ],
    ids=["a computed waveform", "a multiplexer's skew", "single points in a loop"],
)
def test_starts_that_say_nothing_leave_the_rows_alone(content):
    data = read(content, "u", "y")
    assert (data.u[:, 0].tolist(), data.sample_time) == (U.tolist(), 0.5)


def test_a_spectrums_axis_is_no_clock():
    assert not read(tdms(*[{"wf_xunit_string": "Hz"}] * 2), "u", "y").timed
