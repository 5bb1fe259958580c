"""Processor seconds to build and render each plot of a million simulated samples."""

import time
from statistics import median

import numpy as np

import sysid_workbench as wb
from sysid_workbench import plots

N = 1_000_000


def main() -> None:
    data = wb.examples.tanks.drive(n=N, noise_db=35)
    recipe = wb.MultiModel(structure="narx")
    model = recipe.fit(data[:5000])
    started = time.process_time()
    validation = model.validate(data)
    print(f"{'validate':24}{time.process_time() - started:.2f}")
    outputs, weights, regimes = validation.estimates(), model.validities(data), recipe.regimes(data)
    band = outputs["model"] - 0.2, outputs["model"] + 0.2
    wide = wb.Dataset(np.tile(data.u, 8), np.tile(data.y, 2))
    cases = {
        "data": lambda: plots.plot_data(data),
        "data, ten channels": lambda: plots.plot_data(wide),
        "outputs with a band": lambda: plots.plot_outputs(data, outputs, band=band),
        "outputs, zoomed": lambda: plots.plot_outputs(data, outputs, span=(0, 4000)),
        "errors": lambda: plots.plot_errors(data, outputs),
        "residuals": lambda: plots.plot_residuals(validation),
        "validities": lambda: plots.plot_validities(data, weights),
        "clusters": lambda: plots.plot_clusters(data, regimes),
        "clusters along time": lambda: plots.plot_regimes(data, regimes),
    }
    for name, draw in cases.items():
        times = []
        for _ in range(3):
            started = time.process_time()
            plots.png(draw())
            times.append(time.process_time() - started)
        print(f"{name:24}{median(times):.2f}")


if __name__ == "__main__":
    main()
