"""What users wait for in small calls, and after installing: python benchmarks/waits.py

Calls get other inputs each time. Times are those of the processor, on one thread, but for the first
start, which is by the clock and uses every core.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import sysid_workbench as wb
from sysid_workbench.engine import recurrence

README = Path(__file__).parents[1] / "README.md"


def record(n: int, seed: int) -> wb.Dataset:
    return wb.examples.tanks.drive(n=n, noise_db=35, width=(10, 50), seed=seed)


def seconds(work: Callable[[Any], Any], inputs: list[Any]) -> float:
    """The mean over the inputs, in the best of five rounds."""
    rounds = []
    for _ in range(5):
        started = time.process_time()
        for each in inputs:
            work(each)
        rounds.append((time.process_time() - started) / len(inputs))
    return min(rounds)


def small_calls() -> Iterator[tuple[str, float]]:
    model = wb.MultiModel(na=2, nb=2, nk=1, n_models=3).fit(record(1000, 0))
    short, long = ([record(n, seed) for seed in range(1, 21)] for n in (100, 1000))
    yield "`simulate`, 100 rows from rest", seconds(lambda d: model.simulate(d.u), short)
    yield "The same from 10 measured rows", seconds(lambda d: model.simulate(d.u, d.y[:10]), short)
    yield "`stepper.step`", seconds(model.stepper().step, long[0].u[:, 0].tolist())
    arx = wb.MultiModel(na=2, nb=2, nk=1, n_models=1, structure="narx")
    yield "A given linear ARX, 1000 rows", seconds(arx.fit, long)


def quick_search() -> Iterator[tuple[str, float]]:
    """The compiled loops are timed by wrapping them."""
    train, inside = wb.examples.tanks.experiment()[0], [0.0]

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            inside[0] += time.process_time() - started
            return result

        return call

    wb.identify(train, "quick", 1, progress=False, n_jobs=1)
    for name in ("run", "look_ahead", "linearise", "differentiate", "adjoint"):
        setattr(recurrence, name, timed(getattr(recurrence, name)))
    started = time.process_time()
    wb.identify(train, "quick", 2, progress=False, n_jobs=1)
    yield "Quick search on the simulated tanks", time.process_time() - started
    yield "Of that, in the compiled loops", inside[0]


def first_start() -> Iterator[tuple[str, float]]:
    example = re.findall(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL)[0]
    code = example.replace("wb.Workbench(data)", "")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("after installing", "once compiled"):
            started, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-c", code], env=environment, check=True, capture_output=True
            )
            yield f"The README's example, {state}", time.perf_counter() - started


def main() -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for title, value in itertools.chain(small_calls(), quick_search(), first_start()):
            print(f"| {title} | {float(f'{1000 * value:.3g}'):g} ms |")


if __name__ == "__main__":
    main()
