"""Processor time and peak memory of the public calls, through Python, the command and the panels.

Each runs on a simulated record of a usual size, and then with ten times its rows, inputs or
outputs, in a process of its own. The memory is what the call adds. The last column is the most
that the time grows; much past 10, it grows faster than the job. It needs Linux, for `fork`.
"""

import argparse
import io
import os
import re
import resource
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import sysid_workbench as wb
from sysid_workbench import cli

SIZES = {
    "1000 × 2 × 1": (1000, 2, 1),
    "10,000 rows": (10_000, 2, 1),
    "20 inputs": (1000, 20, 1),
    "10 outputs": (1000, 2, 10),
}
LAGS = {"na": 2, "nb": 2, "nk": 1}
Call = Callable[[], object]


def record(rows: int, inputs: int, outputs: int, seed: int) -> wb.Dataset:
    """Each output is a mixture of the inputs through two lags and a mild curve, with noise."""
    rng = np.random.default_rng(seed)
    u = np.column_stack([wb.signals.pulses(rows, -1, 1, seed=rng) for _ in range(inputs)])
    mixed = u @ rng.standard_normal((inputs, outputs)) / np.sqrt(inputs)
    poles = rng.uniform(0.4, 0.9, (outputs, 2))
    x = np.column_stack(
        [lfilter([0, np.prod(1 - p)], np.poly(p), v) for p, v in zip(poles, mixed.T, strict=True)]
    )
    y = x + 0.2 * x**2 + 0.02 * rng.standard_normal(x.shape)
    return wb.Dataset(u, y, 1.0, simulated=True)


def fits(data: wb.Dataset) -> dict[str, Call]:
    drive = " + ".join(f"b*{name}" for name in data.inputs)
    equations = f"variable {', '.join(data.inputs + data.outputs)}\nconstant a, b\n" + "\n".join(
        f"d({name}) = {drive} - a*{name}" for name in data.outputs
    )
    recipes = {
        "ARX": wb.MultiModel(n_models=1, structure="narx", **LAGS),
        "three local models": wb.MultiModel(n_models=3, **LAGS),
        "MultiModel()": wb.MultiModel(),
        "Elman network": wb.NeuralModel(restarts=1),
        "fuzzy": wb.FuzzyModel(**LAGS),
        "BlockModel()": wb.BlockModel(),
        "ProcessModel()": wb.ProcessModel(),
        "StateSpaceModel()": wb.StateSpaceModel(),
        "grey box": wb.GreyBoxModel(equations),
    }
    return {f"fit, {name}": partial(recipe.fit, data) for name, recipe in recipes.items()} | {
        "linear_baseline": lambda: wb.linear_baseline(data),
        "frequency_response": lambda: wb.frequency_response(data),
        "orders": lambda: wb.MultiModel(order_estimator="bic").orders(data),
        "regimes": lambda: wb.MultiModel(**LAGS).regimes(data),
    }


def of_data(data: wb.Dataset, file: Path) -> dict[str, Call]:
    channels = "--inputs", *data.inputs, "--outputs", *data.outputs
    return {
        "read": lambda: wb.read(file, data.inputs, data.outputs),
        "data.summary": data.summary,
        "data.resample": lambda: data.resample(2.5),
        "signals.uncorrelated": lambda: wb.signals.uncorrelated(
            len(data), [(0, 1)] * len(data.inputs)
        ),
        "command, fit": lambda: cli.main(["fit", str(file), *channels, "--na=2", "--n-models=1"]),
    }


def of_model(model: wb.Model, data: wb.Dataset, file: Path) -> dict[str, Call]:
    def stepped() -> object:
        stepper = model.stepper()
        return [stepper.step(u) for u in data.u]

    plain = (
        "parameters gains linearize steady_state steady_curve step_response process_summary "
        "local_models equations c_source fmu to_casadi to_control"
    )
    on_data = "score validate predict validities local_outputs update"
    return {
        **{name: getattr(model, name) for name in plain.split()},
        **{name: partial(getattr(model, name), data) for name in on_data.split()},
        "simulate": lambda: model.simulate(data.u),
        "interval": lambda: model.interval(data.u),
        "predict, 20 steps": lambda: model.predict(data, 20),
        "stepper, every row": stepped,
        "observer.run": lambda: model.observer().run(data),
        "model.frequency_response": lambda: model.frequency_response(np.linspace(0, 0.5, 300)),
        "save and load": lambda: (model.save(file), wb.load(file)),
        "next_experiment": lambda: wb.next_experiment(model, len(data)),
        "PID on ARX, closed_loop": lambda: wb.closed_loop(model, wb.PID().design(model.baseline)),
        "MPC on ARX, closed_loop": lambda: wb.closed_loop(model, wb.MPC().design(model.baseline)),
    }


def plots(model: wb.Model, data: wb.Dataset) -> dict[str, Call]:
    def drawn(name: str, *arguments: Any) -> bytes:
        return wb.plots.png(getattr(wb.plots, name)(*arguments))

    arguments = {
        "plot_data": (data,),
        "plot_bode": (model, data),
        **dict.fromkeys(["plot_outputs", "plot_errors", "plot_validities"], (data, model)),
        **dict.fromkeys(["plot_step_response", "plot_steady_curve", "plot_poles"], (model,)),
        "plot_process_summary": (model,),
    }
    return {name: partial(drawn, name, *given) for name, given in arguments.items()} | {
        "plot_residuals": lambda: drawn("plot_residuals", model.validate(data))
    }


def panels(study: wb.Study) -> dict[str, Call]:
    def opened(title: str) -> None:
        wb.Workbench(study).tab(title).wait()

    def clicked(title: str, button: str) -> None:
        panel = wb.Workbench(study).tab(title)
        getattr(panel, button).click()
        panel.wait()

    titles = "Data", "Frequency", "Model", "Validate", "Compare", "Control", "Export"
    return {
        **{f"panel, {title}": partial(opened, title) for title in titles},
        "panel, find the regimes": partial(clicked, "Regimes", "find"),
        "panel, estimate the orders": partial(clicked, "Orders", "estimate"),
        "study.report": study.report,
        "study.script": study.script,
        "study, save and open": lambda: wb.Study().open(study.dumps().encode()),
    }


def calls(size: tuple[int, int, int], seed: int, folder: Path) -> dict[str, Call]:
    data, file = record(*size, seed), folder / f"{size}.csv"
    pd.DataFrame(np.hstack([data.u, data.y]), columns=data.inputs + data.outputs).to_csv(file)
    study = wb.Study(data)
    quick = wb.trainer("lm", iterations=10)
    model = study.fit(wb.MultiModel(n_models=2, trainer=quick, **LAGS)).model
    return {
        **of_data(data, file),
        **fits(data),
        **of_model(model, data, folder / "model.json"),
        **plots(model, data),
        **panels(study),
    }


def quietly(call: Call) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        call()


def measure(call: Call, limit: float) -> tuple[float, str]:
    """The seconds, and a cell of the table. The call is stopped at the `limit`."""

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, limit)
        before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        try:
            quietly(call)
        except wb.WorkbenchError:
            results.put((np.nan, "refused"))
            return
        seconds = time.process_time() - started + sum(os.times()[2:4])  # With any compiler's.
        added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        results.put((seconds, f"{seconds:.3f} s, {added / 1024:.0f} MB"))

    context = get_context("fork")
    results, process = context.SimpleQueue(), context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode == -signal.SIGPROF:
        return limit, f"over {limit:g} s"
    return (np.nan, "failed") if process.exitcode else results.get()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the names of the calls")
    parser.add_argument("--limit", type=float, default=5.0, help="seconds for each call")
    parser.add_argument("--seed", type=int, default=0, help="of the records")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"| Call | {' | '.join(SIZES)} | Growth |\n{'|---' * (len(SIZES) + 2)}|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        tables = [calls(size, options.seed, Path(folder)) for size in SIZES.values()]
        small = calls((300, 2, 1), options.seed, Path(folder))
        for name in filter(re.compile(options.only).search, small):
            with suppress(wb.WorkbenchError):
                quietly(small[name])  # Imports and compiles, outside the timing.
            seconds, cells = zip(*(measure(t[name], options.limit) for t in tables), strict=True)
            growth = np.nanmax(seconds) / max(seconds[0], 0.001)
            print(f"| {name} | {' | '.join(cells)} | {growth:.0f} × |", flush=True)


if __name__ == "__main__":
    main()
