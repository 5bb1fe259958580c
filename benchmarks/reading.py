"""Time `read` on a million rows in each format, after checking the numbers that it returns.

Run with ``python benchmarks/reading.py``, with the ``test`` extra; ``--xlsx`` adds a workbook,
which is slow to write.
"""

import argparse
import io
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.io import savemat

from sysid_workbench.data import read


def files(frame: pd.DataFrame, xlsx: bool) -> Iterator[tuple[str, bytes]]:
    """The same record, as each kind of file."""
    yield "CSV", frame.to_csv(index=False).encode()
    yield "CSV, decimal commas", frame.to_csv(index=False, sep=";", decimal=",").encode()
    yield "Spaces", frame.to_csv(index=False, sep=" ").encode()
    stamped = frame.assign(time=pd.to_datetime(frame["time"], unit="s", origin="2024-03-01"))
    yield "CSV, ISO timestamps", stamped.to_csv(index=False).encode()
    day_first = stamped.to_csv(index=False, date_format="%d.%m.%Y %H:%M:%S")
    yield "CSV, day-first timestamps", day_first.encode()
    arrays = {name: frame[name].to_numpy() for name in frame.columns}
    savemat(mat := io.BytesIO(), arrays, do_compression=True)
    yield ".mat", mat.getvalue()
    np.savez_compressed(npz := io.BytesIO(), **arrays)
    yield ".npz", npz.getvalue()
    yield "CSV, a footer", frame.to_csv(index=False).encode() + b"End of log\n"
    yield from vendors(frame)
    if xlsx:
        frame.to_excel(book := io.BytesIO(), index=False)
        yield ".xlsx", book.getvalue()


def vendors(frame: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    """The formats of the extras labview, hdf5 and parquet."""
    import h5py
    import nptdms

    yield ".parquet", frame.to_parquet()
    with h5py.File(hdf5 := io.BytesIO(), "w") as root:
        root.update({name: frame[name].to_numpy() for name in frame.columns})
    yield ".h5", hdf5.getvalue()
    with nptdms.TdmsWriter(tdms := io.BytesIO()) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", n, frame[n].to_numpy()) for n in frame])
    yield ".tdms", tdms.getvalue()
    rows = frame.rename(columns={"time": "X_Value"}).to_csv(index=False, sep="\t")
    yield ".lvm", f"LabVIEW Measurement\t\n\t\nChannels\t2\t\t\n{rows}".encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--xlsx", action="store_true")
    options = parser.parse_args()
    pump, level = np.random.default_rng(0).standard_normal((2, options.rows)).round(5)
    frame = pd.DataFrame({"time": 2 * np.arange(options.rows), "pump": pump, "level": level})
    read(b"1,2\n3,4\n", 0, 1)  # Imports are not part of the figure.
    for label, content in files(frame, options.xlsx):
        start = time.process_time()
        data = read(content, "pump", "level")
        seconds = time.process_time() - start
        np.testing.assert_array_equal(np.c_[data.time, data.u, data.y], frame)
        print(f"{label:28}{len(content) / 1e6:6.0f} MB{seconds:7.2f} s", flush=True)


if __name__ == "__main__":
    main()
