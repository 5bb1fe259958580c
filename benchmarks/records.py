"""The public records, with their usual splits, read from a folder of the official files."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sysid_workbench as wb


@dataclass(frozen=True)
class Split:
    """Free runs on the `tests` start from their first `window` outputs, which are not scored."""

    train: wb.Dataset
    tests: tuple[wb.Dataset, ...]
    window: int = 50
    scale: float = 1.0  # 1000 reports millivolts.
    settles: bool = True  # A plant that does not is judged by its predictions too.

    def rmse(self, model: wb.Model | wb.Committee) -> np.ndarray:
        scores = [model.score(test, self.window).free_run.rmse for test in self.tests]
        return self.scale * np.concatenate(scores)


def silverbox(folder: Path) -> Split:
    data = wb.read(folder / "SNLS80mV.mat", "V1", "V2")
    tests = data[105712:127400], data[100:40575], data[100:32100]
    return Split(data[40650:105712], tests, scale=1000)


def wiener_hammerstein(folder: Path) -> Split:
    data = wb.read(folder / "WienerHammerBenchMark.mat", "uBenchMark", "yBenchMark")
    return Split(data[5200:105200], (data[105200:184000],), scale=1000)


def tanks(folder: Path) -> Split:
    train, test = (wb.read(folder / "dataBenchmark.csv", f"u{s}", f"y{s}") for s in ("Est", "Val"))
    return Split(train, (test,))


def drive(number: int) -> Callable[[Path], Split]:
    def read(folder: Path) -> Split:
        train, test = wb.read(folder / "DATAUNIF.csv", f"u1{number}", f"z1{number}").split(400)
        return Split(train, (test,), window=10)

    return read


def greenhouse(folder: Path) -> Split:
    """1 to 10 October train, and 11 to 14 October test."""
    data = wb.read(folder / "greenhouse_2018.csv", range(1, 12), ["Tair", "RHair"])
    days = np.array(["2018-10-01", "2018-10-11", "2018-10-15"], dtype="datetime64[s]")
    seconds = (days - np.datetime64("2018-08-14T00:10")).astype(float)
    first, middle, last = np.searchsorted(data.time - data.time[0], seconds - 1)
    return Split(data[first:middle], (data[middle:last],), window=20)


def winding(folder: Path) -> Split:
    train, test = wb.read(folder / "winding.dat", range(5), [5, 6]).split(0.7)
    return Split(train, (test,))


def daisy(
    name: str, inputs: Any, outputs: Any, share: float = 0.7, settles: bool = True
) -> Callable[[Path], Split]:
    def read(folder: Path) -> Split:
        table = np.loadtxt(folder / name)
        train, test = wb.Dataset(table[:, inputs], table[:, outputs]).split(share)
        return Split(train, (test,), window=20, settles=settles)

    return read


def furnace(folder: Path) -> Split:
    train, test = wb.examples.gas_furnace().split(192)
    return Split(train, (test,), window=20)


def heaters(folder: Path) -> Split:
    table = np.loadtxt(folder / "tclab_two_heaters.txt", delimiter=",", skiprows=1)
    train, test = wb.Dataset(table[:, 1:3], table[:, 3:5], 1.0).split(0.7)
    return Split(train, (test,), window=20)


def emps(folder: Path) -> Split:
    train, test = (wb.read(folder / f"DATA_EMPS{s}.mat", "vir", "qm") for s in ("", "_PULSES"))
    return Split(train, (test,), window=20, scale=1000, settles=False)


def bouc_wen(folder: Path) -> Split:
    import h5py

    def read(part: str) -> wb.Dataset:
        with h5py.File(folder / f"bouc_wen_{part}.h5") as file:
            u, y = (np.ravel(file[f"multisine/{name}"]) for name in "uy")
            return wb.Dataset(u, y, 1 / 750, simulated=True)

    return Split(read("train"), (read("test"),), window=20, scale=1000)


def office(folder: Path) -> Split:
    table = np.loadtxt(folder / "office_building.csv", delimiter=",", skiprows=1, usecols=range(5))
    train, test = wb.Dataset(table[:, [3, 1, 2]], table[:, 4]).split(0.7)
    return Split(train, (test,), window=20)


def rig(name: str, settles: bool = True) -> Callable[[Path], Split]:
    def read(folder: Path) -> Split:
        files = (folder / "rigs" / f"{name}_{part}.csv" for part in ("train", "test"))
        train, test = (wb.read(file, "u", "y") for file in files)
        return Split(train, (test,), window=20, settles=settles)

    return read


RECORDS = {
    "Silverbox": silverbox,
    "Wiener-Hammerstein": wiener_hammerstein,
    "Cascaded tanks": tanks,
    "Drive 1": drive(1),
    "Drive 2": drive(2),
    "Greenhouse": greenhouse,
    "Winding": winding,
    "Gas furnace": furnace,
    "Two heaters": heaters,
    "EMPS": emps,
    "Bouc-Wen": bouc_wen,
    "Wing flutter": daisy("flutter.dat", [0], [1], 0.5),
    "Ball and beam": daisy("ballbeam.dat", [0], [1], settles=False),
    "Heating": daisy("heating_system.dat", [1], [2]),
    "Power plant": daisy("powerplant.dat", range(1, 6), range(6, 9)),
    "Dryer": daisy("dryer2.dat", range(1, 4), range(4, 7)),
    "Evaporator": daisy("evaporator.dat", range(3), range(3, 6)),
    "CD player arm": daisy("CD_player_arm.dat", [0, 1], [2, 3]),
    "Wall": daisy("thermic_res_wall.dat", [0, 1], [2]),
    "Heat exchanger": daisy("exchanger.dat", [1], [2]),
    "Office building": office,
    "Heater": rig("heater"),
    "Pumped tank": rig("tank"),
    "Cell": rig("cell", settles=False),
}


def quieten() -> None:
    warnings.simplefilter("ignore", wb.WorkbenchWarning)


def parser(description: str | None) -> argparse.ArgumentParser:
    quieten()
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="the folder that holds the files")
    return arguments


def figures(values: np.ndarray) -> str:
    return " / ".join(f"{value:#.3g}" for value in values)
