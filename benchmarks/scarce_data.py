"""Error against the number of samples: python benchmarks/scarce_data.py [options]

Simulated data. Each figure is the RMS error of free runs on unseen inputs. The tanks are trained on
pulses that are 5 to 15 samples wide, and tested on the example's test record. Thiamine is trained
on one dose, sampled evenly over 240 h with 5 % noise, and tested on two smaller doses. The rules
from behaviours and the grids get the same memberships, and the grey box gets the landmarks that
those are centred on.
"""

import argparse
import warnings

import numpy as np

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.data.examples import kernels
from sysid_workbench.plots import style
from sysid_workbench.reproduce.guglielmann import MEMBERSHIPS, THRESHOLDS
from sysid_workbench.study.qualitative import EXAMPLES

OURS, PAPER, GREY = "rules from behaviours", "the paper's rules", "grey box"
WITHOUT_KNOWLEDGE = (
    "rules from data",
    "grid",
    "grid, linear consequents",
    "linear ARX",
    "identify",
)


def tanks(n, seed):
    plant = wb.examples.tanks
    train = plant.drive(n=n, noise_db=35, seed=10_000 + seed, width=(5, 15))
    return train, [plant.experiment(seed)[1]]


def thiamine(n, seed):
    step, parts = 240 / n, -(-1000 // n)

    def dose(peak):
        u = np.interp(np.arange(n * parts) * step / parts, [0, 8, 120], [0, peak, 0])[:, None]
        y = kernels.thiamine(u, step / parts)
        names = {"inputs": ["Th"], "outputs": ["ThPP"]}
        return wb.Dataset(u[::parts], y[::parts], step, **names, held=False, simulated=True)

    train, error = dose(90), 0.05 * np.random.default_rng(seed).standard_normal((n, 1))
    return train.replace(y=train.y * (1 + error)), [dose(40), dose(65)]


#: The records, the equations, the memberships and what the grey box is told.
PLANTS = {
    "tanks": (
        tanks,
        EXAMPLES["Cascaded tanks"](),
        {"pump": ([0, 9], 5.4), "level": ([0, 5, 10], 3)},
        {"landmarks": {"FULL": 10}},
    ),
    "thiamine": (thiamine, q.examples.thiamine(), MEMBERSHIPS, {"guesses": THRESHOLDS}),
}


def methods(qde, memberships, known):
    def rules(**settings):
        builder = wb.plugin("rule_builder", "qsim", qde=qde)
        return wb.FuzzyModel(rule_builder=builder, memberships=memberships, **settings).fit

    return {
        OURS: rules(),
        PAPER: rules(tuning="backprop"),
        "rules from data": wb.FuzzyModel(rule_builder="data").fit,
        "grid": wb.FuzzyModel(rule_builder="grid", memberships=memberships).fit,
        "grid, linear consequents": wb.FuzzyModel(
            rule_builder="grid", memberships=memberships, tuning="constrained"
        ).fit,
        "linear ARX": wb.linear_baseline,
        "identify": lambda data: wb.identify(data, progress=False, n_jobs=1).best,
        GREY: wb.GreyBoxModel(qde, **known).fit,
    }


def error(fit, train, tests):
    """The pooled RMS error. It is infinite for a fit that is refused, or a run that diverges."""
    try:
        model = fit(train)
        runs = [model.score(test, window=4).free_run for test in tests]
    except wb.WorkbenchError:
        return np.inf
    errors = np.array([run.rmse[0] if run else np.inf for run in runs])
    return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf, posinf=np.inf))


def plot(errors, sizes, path):
    figure = style.new_figure(10.0, 4.6)
    for axes, (plant, table) in zip(figure.subplots(1, len(errors)), errors.items(), strict=True):
        entries = []
        for number, (method, rows) in enumerate(table.items()):
            dashes = "--" if method in WITHOUT_KNOWLEDGE else "-"
            medians, colour = np.median(rows, axis=1), style.colour(number)
            (line,) = axes.loglog(sizes, medians, dashes, marker="o", color=colour)
            entries.append((line, method))
        axes.set_xticks(sizes, map(str, sizes), minor=False)
        axes.set_title(style.title(plant, simulated=True))
        style.dress(axes, "training samples", "median free-run RMS error")
    style.legend(figure, entries)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 30, 50, 100, 300, 1000])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--plot", default="scarce_data.png")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    seeds, sizes = range(options.first_seed, options.first_seed + options.seeds), options.sizes
    errors = {}
    for plant, (record, *knowledge) in PLANTS.items():
        print(f"\n| {plant}: median; worst | {' | '.join(map(str, sizes))} |")
        print("|---" * (len(sizes) + 1) + "|")
        table = errors[plant] = {}
        for method, fit in methods(*knowledge).items():
            table[method] = [[error(fit, *record(n, seed)) for seed in seeds] for n in sizes]
            cells = (f"{np.median(row):.3g}; {max(row):.3g}" for row in table[method])
            print(f"| {method} | {' | '.join(cells)} |", flush=True)
        best = np.min([np.median(table[method], axis=1) for method in WITHOUT_KNOWLEDGE], axis=0)
        ratios = (f"{ratio:.2f}" for ratio in np.median(table[OURS], axis=1) / best)
        print(f"| {OURS} over the best without knowledge | {' | '.join(ratios)} |")
    plot(errors, sizes, options.plot)


if __name__ == "__main__":
    main()
