"""Times QSIM on each reference model: python benchmarks/qsim.py

A time covers reading the model's text, compiling it and simulating it, with empty caches. The
script fails if any model takes a second or more.
"""

import sys
import time
from functools import partial
from statistics import median

from sympy.core.cache import clear_cache

from sysid_workbench.qualitative import examples, propagation

LIMIT = 1.0
REPEATS = 5

MODELS = {
    "Ball": examples.ball,
    "Bathtub": examples.bathtub,
    "U-tube": examples.u_tube,
    "Cascade of two tanks": examples.cascade,
    "Cascade of three tanks": partial(examples.cascade, 3),
    "Cascade of four tanks": partial(examples.cascade, 4),
    "Spring with the energy filter": examples.spring,
    "Thiamine": partial(examples.thiamine, hypothesis=False),
    "Thiamine with the hypothesis": examples.thiamine,
    "Cascaded tanks": examples.cascaded_tanks,
}


def measure(build):
    """The number of behaviours, and the median processor time in seconds."""
    times = []
    for _ in range(REPEATS):
        clear_cache()
        propagation.allowed_rows.cache_clear()
        start = time.process_time()
        tree = build().simulate()
        times.append(time.process_time() - start)
    return len(tree.behaviours), median(times)


def main():
    print("| Model | Behaviours | Time, ms |\n|---|---|---|")
    slowest = 0.0
    for name, build in MODELS.items():
        count, seconds = measure(build)
        slowest = max(slowest, seconds)
        print(f"| {name} | {count} | {1000 * seconds:.0f} |")
    return int(slowest >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
