"""Times QSIM on each reference model: python benchmarks/qsim.py

A time covers reading the model's text, compiling it and simulating it, with empty caches. The
script fails if any model is truncated, or takes a second or more.
"""

import sys
import time
from functools import partial
from statistics import median

from sympy.core.cache import clear_cache

from sysid_workbench.panels.qualitative import SUGGESTED
from sysid_workbench.qualitative import examples, from_text, propagation, text

LIMIT = 1.0
REPEATS = 5

FEEDS = {
    "a step": "constant u: 0 U inf\ninitial u = U",
    "a pulse": "variable u: 0 inf\ninput u: triangle",
    "any input": "variable u: 0 inf",
}


def typed_cascade(tanks, feed, rim):
    lines = [FEEDS[feed]]
    for n in range(1, tanks + 1):
        inflow = f"f{n - 1}(h{n - 1})" if n > 1 else "u"
        lines += [f"variable h{n}: 0 {rim}", f"increasing f{n}: (0, 0)", f"initial h{n} = 0"]
        lines.append(f"d(h{n}) = {inflow} - f{n}(h{n})")
    return from_text("\n".join(lines))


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
    "The panel's suggestion": partial(from_text, SUGGESTED),
    **{
        f"{tanks} tanks up to {rim}, under {feed}": partial(typed_cascade, tanks, feed, rim)
        for feed in FEEDS
        for rim in ("inf", "FULL")
        for tanks in (3, 4)
    },
}


def measure(build):
    """The number of behaviours, and the median processor time in seconds."""
    times = []
    for _ in range(REPEATS):
        clear_cache()
        text._scenario.cache_clear()
        propagation.allowed_rows.cache_clear()
        start = time.process_time()
        tree = build().simulate()
        times.append(time.process_time() - start)
    if tree.truncated:
        sys.exit(tree.notes[-1])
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
