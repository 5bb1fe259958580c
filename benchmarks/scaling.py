"""Start-up time, and how time and memory grow with the record. Each runs in a new process."""

import os
import subprocess
import sys
import tempfile
import time

FIRST_FIT = "import sysid_workbench as wb; wb.MultiModel().fit(wb.examples.gas_furnace())"
GROWTH = """
import resource, time, sysid_workbench as wb
data = wb.examples.tanks.drive(n={n}, noise_db=35, width=(10, 50))
recipe = wb.MultiModel(trainer=wb.trainer("lm", iterations=20, tolerance=0))
recipe.fit(data[:1000])
started = time.process_time()
recipe.fit(data)
seconds = time.process_time() - started
print(f"{{seconds:.2f}} s, {{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}} MB")
"""


def run(code: str, cache: str) -> tuple[float, str]:
    started = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    return time.perf_counter() - started, printed.strip()


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        print(f"Import: {run('import sysid_workbench', cache)[0]:.2f} s")
        for state in ("empty", "warm"):
            print(f"Import and first fit, {state} cache: {run(FIRST_FIT, cache)[0]:.1f} s")
        for n in (100_000, 1_000_000):
            print(
                f"Default multimodel, 20 steps, {n:,} samples: {run(GROWTH.format(n=n), cache)[1]}"
            )


if __name__ == "__main__":
    main()
