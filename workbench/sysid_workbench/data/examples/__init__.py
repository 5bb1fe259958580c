"""Example data: simulated plants, and the real gas furnace."""

from importlib.resources import files

import numpy as np

from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.examples.historian import history
from sysid_workbench.data.examples.papers import Elfelly1, Elfelly2, Sine, Thiamine, Thiaw1
from sysid_workbench.data.examples.plant import Plant
from sysid_workbench.data.examples.processes import Greenhouse, Tanks
from sysid_workbench.errors import WorkbenchError

__all__ = [
    "Plant",
    "elfelly_1",
    "elfelly_2",
    "gas_furnace",
    "greenhouse",
    "history",
    "load",
    "names",
    "plants",
    "sine",
    "tanks",
    "thiamine",
    "thiaw_1",
    "titles",
]

tanks = Tanks()
elfelly_1 = Elfelly1()
elfelly_2 = Elfelly2()
thiaw_1 = Thiaw1()
sine = Sine()
greenhouse = Greenhouse()
thiamine = Thiamine()


def gas_furnace() -> Dataset:
    """Returns series J of Box & Jenkins: 296 real samples, of which the first 192 usually train."""
    with files(__name__).joinpath("gas_furnace.csv").open(encoding="utf-8") as file:
        gas, co2 = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
    return Dataset(
        gas,
        co2,
        9.0,
        inputs=["gas"],
        outputs=["CO2"],
        units={"CO2": "%", "time": "s"},
        name="Gas furnace",
        notes=[
            "Real measurements of the coded gas feed to a furnace and the CO2 in its outlet: "
            "series J of Box & Jenkins, from the MIT-licensed timeseries-toolbox by Jafari, "
            "Hagan & De Rivera."
        ],
    )


def plants() -> dict[str, Plant]:
    """Returns the simulated plants, by name."""
    every = (tanks, elfelly_1, elfelly_2, thiaw_1, sine, greenhouse, thiamine)
    return {plant.name: plant for plant in every}


def titles() -> dict[str, str]:
    """Returns a title for each name that `load` takes, which says whether the data are real."""
    simulated = {name: f"{plant.title} (simulated)" for name, plant in plants().items()}
    return {"gas_furnace": "Gas furnace (real)"} | simulated


def names() -> list[str]:
    """Returns the names that `load` takes."""
    return list(titles())


def load(name: str, seed: int = 0) -> Dataset:
    """Returns one unbroken record of the example `name`; a simulated one is drawn from the
    `seed`."""
    if name not in names():
        raise WorkbenchError(f'No example is named "{name}". Known: {", ".join(names())}.')
    return gas_furnace() if name == "gas_furnace" else plants()[name].record(seed)
