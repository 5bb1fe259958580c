"""The grey box on the real cascaded tanks, from qualitative knowledge alone.

    python benchmarks/greybox.py FOLDER

FOLDER holds dataBenchmark.csv, the cascaded-tanks benchmark of Schoukens, Mattsson, Wigren and
Noël. The model is fitted to the estimation record with default settings, and scored in free run on
the validation record, after its first 50 samples. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

import sysid_workbench as wb
from sysid_workbench import qualitative as q

WINDOW = 50
TARGET_VOLTS, TARGET_SECONDS = 0.30, 30.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds dataBenchmark.csv")
    path = parser.parse_args().folder / "dataBenchmark.csv"
    if not path.is_file():
        parser.error(f"there is no file {path}")
    table = pd.read_csv(path)
    train, test = (
        wb.Dataset(table[f"u{part}"], table[f"y{part}"], 4.0, inputs=["volts"], outputs=["lower"])
        for part in ("Est", "Val")
    )
    started = time.process_time()
    model = wb.GreyBoxModel(q.examples.cascaded_tanks(), landmarks={"FULL": 10.0}).fit(train)
    seconds = time.process_time() - started
    fitted, tested = (model.score(data, window=WINDOW).free_run for data in (train, test))
    assert fitted and tested
    print(model)
    print(f"Training, free run: {fitted.rmse[0]:.3f} V")
    print(f"Test, free run:     {tested.rmse[0]:.3f} V (target {TARGET_VOLTS:.2f})")
    print(f"Fit:                {seconds:.1f} s of processor time (target {TARGET_SECONDS:.0f})")
    return int(tested.rmse[0] > TARGET_VOLTS or seconds > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
