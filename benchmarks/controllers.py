"""Controllers from identified models, on the true simulated plants, and the speed of MPC.

    python benchmarks/controllers.py [loops] [speed] [observer] [--seeds N] [--effort quick]

Each seed draws a noisy log of 1500 samples, `identify` finds a model, and controllers with default
settings run on the true plant. The error is the integrated absolute one, without the noise. The PI
is the fixed one with anti-windup that has the least error in this very run.
"""

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np
import records
from control_plants import PLANTS
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import sysid_workbench as wb

FIRST_SEED = 300
SIGNS = {"tanks": [1], "titration": [1], "column": [1, -1]}


def best_pi(plant, seed):
    setpoints, load = plant.scenario()
    noise = plant.noise * np.random.default_rng(seed).standard_normal(setpoints.shape)
    (low, high), (x0, u0) = np.transpose(list(plant.limits.values())), plant.rest()
    loads, signs = np.outer(load, np.eye(len(u0))[0]), np.array(SIGNS[plant.name])

    def error(logs):
        (p, i), x, integral, total = np.exp(logs).reshape(2, -1) * signs, x0, u0.copy(), 0.0
        y = plant.step(x, u0)[1]
        for wanted, added, v in zip(setpoints, loads, noise, strict=True):
            total, e = total + np.abs(wanted - y).sum(), wanted - y - v
            asked = p * e + integral + i * e
            u = np.minimum(np.maximum(asked, low), high)
            integral = integral + i * e * ((asked - u) * i * e <= 0)
            x = plant.step(x, u + added)[0]
            y = plant.step(x, u)[1]
        return total * plant.sample_time

    starts = [
        np.log(np.repeat([p, p / ti], len(u0))) for p in (0.03, 0.1, 0.3, 1, 3) for ti in (5, 20)
    ]
    options = {"xatol": 0.02, "fatol": 0.1}
    return min(
        minimize(error, s, method="Nelder-Mead", options=options).fun
        for s in sorted(starts, key=error)[:2]
    )


def run(plant, recipe, model, seed):
    (setpoints, load), (x0, u0) = plant.scenario(), plant.rest()
    loads = {next(iter(plant.limits)): load}
    given = {"loads": loads, "noise": plant.noise, "x0": x0, "u0": u0, "seed": seed}
    return wb.closed_loop(plant.step, recipe(limits=plant.limits).design(model), setpoints, **given)


def loops(seeds, effort):
    print("IAE of the best PI; MPC / PI, MPC / true MPC, PID / PI; offsets under the load of MPC")
    print("and PID, in deviations of the noise; samples beyond a limit")
    for plant in PLANTS.values():
        rows, truth = [], plant.true_model()
        for seed in seeds:
            model = wb.identify(plant.log(seed), effort, seed, progress=False).best
            runs = [
                run(plant, *pair, seed)
                for pair in ((wb.MPC, model), (wb.MPC, truth), (wb.PID, model))
            ]
            (mpc, ideal, pid), pi = (each.iae.sum() for each in runs), best_pi(plant, seed)
            end = len(runs[0].time) - plant.hold
            low, high = np.transpose(list(plant.limits.values()))
            offsets = [
                abs(r.errors[end - 15 : end].mean(axis=0)).max() / plant.noise for r in runs[::2]
            ]
            beyond = sum(((r.u < low) | (r.u > high)).sum() for r in runs)
            rows.append([pi, mpc / pi, mpc / ideal, pid / pi, *offsets, beyond, ideal / pi])
        print(
            f"{plant.name}, with true MPC / PI last\n  median "
            f"{records.figures(np.median(rows, axis=0))}"
        )
        print(f"  worst  {records.figures(np.max(rows, axis=0))}", flush=True)


def ipopt(model, tuned, plant, multiple):
    """A solver of MPC's own problem with a free move at each sample, by either way of shooting."""
    import casadi

    step, n, m = model.to_casadi(), len(model.dynamics().states), len(model.inputs)
    by_output, by_input = (
        np.array([tuned.weights[k] for k in s]) for s in (model.outputs, model.inputs)
    )
    x0, last, wanted = (casadi.SX.sym("p", size) for size in (n, m, len(model.outputs)))
    u = casadi.SX.sym("u", m, tuned.horizon)
    states = casadi.SX.sym("x", n, tuned.horizon * multiple)
    x, cost, gaps = x0, 0, []
    for k in range(tuned.horizon):
        x = step(x, u[:, k])[0]
        if multiple:
            gaps, x = [*gaps, x - states[:, k]], states[:, k]
        error = step(x, u[:, min(k + 1, tuned.horizon - 1)])[1] - wanted
        cost += casadi.sumsqr(by_output * error)
        cost += casadi.sumsqr(by_input * (u[:, k] - (u[:, k - 1] if k else last)))
    problem = {
        "x": casadi.veccat(u, states),
        "p": casadi.vertcat(x0, last, wanted),
        "f": cost,
        "g": casadi.vertcat(*gaps),
    }
    quiet = {
        "print_level": 0,
        "sb": "yes",
        "tol": 1e-4,
        "warm_start_init_point": "yes",
        "mu_init": 1e-3,
    }
    solver = casadi.nlpsol("mpc", "ipopt", problem, {"ipopt": quiet, "print_time": False})
    low, high = (
        np.append(np.tile(end, tuned.horizon), np.full(states.numel(), far))
        for end, far in zip(
            np.transpose(list(plant.limits.values())), (-np.inf, np.inf), strict=True
        )
    )
    warm = {}

    def law(x, y, setpoint, u):
        warm.setdefault(
            "x0", np.append(np.tile(u, tuned.horizon), np.tile(x, tuned.horizon * multiple))
        )
        found = solver(**warm, p=np.concatenate([x, u, setpoint]), lbx=low, ubx=high, lbg=0, ubg=0)
        warm.update(x0=found["x"], lam_x0=found["lam_x"], lam_g0=found["lam_g"])
        return found["x"].full()[:m, 0]

    return law


def do_mpc_law(model, tuned, plant):
    """The same problem in do-mpc, with its default settings."""
    import casadi
    import do_mpc

    step, own = model.to_casadi(), do_mpc.model.Model("discrete")
    x = own.set_variable("_x", "x", len(model.dynamics().states))
    u = own.set_variable("_u", "u", len(model.inputs))
    own.set_variable("_p", "wanted", len(model.outputs))
    own.set_rhs("x", step(x, u)[0])
    own.setup()
    mpc = do_mpc.controller.MPC(own)
    mpc.settings.n_horizon, mpc.settings.t_step = tuned.horizon, plant.sample_time
    mpc.settings.supress_ipopt_output()
    by_output, by_input = (
        np.array([tuned.weights[k] for k in s]) for s in (model.outputs, model.inputs)
    )
    cost = casadi.sumsqr(by_output * (step(own.x["x"], 0 * by_input)[1] - own.p["wanted"]))
    mpc.set_objective(lterm=cost, mterm=cost)
    mpc.set_rterm(u=by_input**2)
    mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = np.transpose(
        list(plant.limits.values())
    )
    template = mpc.get_p_template(1)
    mpc.set_p_fun(lambda _: template)
    mpc.setup()
    mpc.x0, mpc.u0 = model.dynamics().equilibrium(plant.rest()[1]), plant.rest()[1]
    mpc.set_initial_guess()

    def law(x, y, setpoint, u):
        template["_p", 0, "wanted"] = setpoint
        return mpc.make_step(x[:, None])[:, 0]

    return law


def race(model, plant, tuned, law):
    """The mean processor time of a step, and the closed loop's cost, on the model itself."""
    view, u, seconds, cost = model.dynamics(), plant.rest()[1], 0.0, 0.0
    x, setpoints = view.equilibrium(u), np.repeat(plant.levels[:6], 30, axis=0).reshape(180, -1)
    weights = np.array([tuned.weights[name] for name in model.outputs + model.inputs])
    for setpoint in setpoints:
        y, started = view.output(x, u), time.process_time()
        before, u = u, law(x, y, setpoint, u)
        seconds += time.process_time() - started
        x = view.advance(x, u)
        cost = cost + np.sum((weights * np.append(y - setpoint, u - before)) ** 2)
    return seconds / len(setpoints), cost


def speed():
    print("ms a step: ours with its observer / do-mpc / a tuned IPOPT by multiple and by single")
    print(
        "shooting; the ratios to do-mpc and to the faster IPOPT; our cost over the least of theirs"
    )
    recipes = {
        "tanks": wb.MultiModel(n_models=4, na=2, nb=2, nk=1, validity="softmax"),
        "titration": wb.NeuralModel(structure="noe", layers=(6,), na=2, nb=2, nk=1),
        "column": wb.ProcessModel(poles=1),
    }
    for name, recipe in recipes.items():
        plant = PLANTS[name]
        model = replace(recipe, noise="none").fit(plant.log(FIRST_SEED))
        controller, u = wb.MPC(limits=plant.limits).design(model), plant.rest()[1]
        controller.start(u[None], model.steady_state(u)[None])
        laws = [lambda x, y, setpoint, u, own=controller: own.step(y, setpoint)]
        laws += [do_mpc_law(model, controller.tuned, plant)]
        laws += [ipopt(model, controller.tuned, plant, multiple) for multiple in (True, False)]
        with threadpool_limits(1):
            times, costs = np.transpose([race(model, plant, controller.tuned, law) for law in laws])
        figures = records.figures([*1000 * times, times[1] / times[0], times[2:].min() / times[0]])
        print(
            f"{name}, horizon {controller.tuned.horizon}: {figures} / "
            f"{costs[0] / costs[1:].min():.4f}",
            flush=True,
        )


def observer(seeds):
    """The true tanks' equations, with an inflow of 1.3 V that begins unannounced."""
    plant, rows = PLANTS["tanks"], []
    model = plant.true_model()
    for seed in seeds:
        u = wb.signals.pulses(400, 2, 5.5, width=(10, 50), seed=seed)[:, None]
        x, _ = plant.rest()
        upper = []
        true = u + 1.3 * (np.arange(400) >= 150)[:, None]
        for row in true:
            upper, x = [*upper, x[0]], plant.step(x, row)[0]
        data = plant.run(true, plant.noise, seed).replace(u=u)
        table = model.observer().run(data)
        errors = table["upper"].to_numpy() - upper
        inside = np.abs(errors) < 1.96 * table["upper std"].to_numpy()
        rows.append(
            [
                100 * inside.mean(),
                100 * inside[150:160].mean(),
                -np.sqrt(np.mean(errors[180:] ** 2)),
            ]
        )
    print(
        "The upper tank: bands that cover, in %, overall / in the ten samples after the onset; "
        "RMSE later"
    )
    print(f"  median {records.figures(np.abs(np.median(rows, axis=0)))}")
    print(f"  worst  {records.figures(np.abs(np.min(rows, axis=0)))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["loops", "speed", "observer"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--effort", default="normal")
    given = parser.parse_args()
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    if "loops" in given.parts:
        loops(range(FIRST_SEED, FIRST_SEED + given.seeds), given.effort)
    if "speed" in given.parts:
        speed()
    if "observer" in given.parts:
        observer(range(FIRST_SEED, FIRST_SEED + 10))


if __name__ == "__main__":
    main()
