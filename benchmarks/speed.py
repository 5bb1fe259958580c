"""Speed beside the peers, on one thread, after checking that both sides compute the same thing.

Run with ``python benchmarks/speed.py [START OF A TITLE]``; it needs the ``bench`` extra.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import sysid_workbench as wb
from sysid_workbench.arrays import Array
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import objective_for

RNG = np.random.default_rng(0)
Pair = tuple[Callable[[], Any], Callable[[], Any], int]
"""Our work, the peer's, and the number of samples that each goes through."""


def polynomial_run(fitted: bool = False) -> Pair:
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.simulation import SimulateNARMAX

    vars(np).setdefault("in1d", np.isin)  # SysIdentPy 0.9 calls it, and NumPy 2.4 dropped it.
    terms = [(0,), (1,), (2,), (3,), (0, 0), (0, 2), (1, 3), (2, 2), (2, 3), (0, 1)]
    theta = np.array([0.5, -0.2, 0.4, 0.2, -0.05, 0.1, -0.1, 0.05, 0.1, 0.03])
    codes = np.array([([[1001, 1002, 2001, 2002][i] for i in t[::-1]] + [0])[:2] for t in terms])
    u, y = RNG.uniform(-1, 1, (100_000, 1)), np.zeros((100_000, 1))
    local = wb.plugin("local_model", "polynomial", terms=terms)
    model = wb.MultiModel(local_model=local).from_coefficients([theta])
    peer = SimulateNARMAX(basis_function=Polynomial(degree=2), estimate_parameter=False)

    def theirs() -> Any:
        return peer.simulate(X_test=u, y_test=y, model_code=codes, theta=theta[:, None])

    # SysIdentPy sorts the terms, and expects the coefficients in its own order.
    peer.simulate(X_test=u[:9], y_test=y[:9], model_code=codes, theta=theta[:, None])
    theta = theta[[codes.tolist().index(code) for code in peer.final_model.tolist()]]
    if fitted:  # The same plant, learned from its own run: scaled, and with a range to check.
        exact = wb.trainer("least_squares", ridge=0.0)
        recipe = wb.MultiModel(n_models=1, structure="narx", local_model=local, trainer=exact)
        model = recipe.fit(wb.Dataset(u, model.simulate(u, y0=y[:2])))
    return lambda: model.simulate(u, y0=y[:2]), theirs, len(u)


def linear_run() -> Pair:
    from scipy.signal import lfilter

    u = np.r_[0.0, RNG.standard_normal(99_999)]
    local = wb.plugin("local_model", "linear", constant=False)
    model = wb.MultiModel(local_model=local).from_coefficients([[1.5, -0.7, 1.0, 0.5]])
    return (
        lambda: model.simulate(u, y0=[0.0, 0.0])[:, 0],
        lambda: lfilter([0, 1, 0.5], [1, -1.5, 0.7], u),
        len(u),
    )


def three_local_models() -> Pair:
    """The peer is a loop for this one model, written by hand."""
    import numba

    data = wb.examples.tanks.drive(n=1500, noise_db=35, width=(10, 50))
    index = ["y[k-1]", "y[k-2]", "u[k-1]", "u[k-2]"]
    model = wb.MultiModel(na=2, nb=2, nk=1, n_models=3, index_on=index, noise="none").fit(data)
    u, scale = wb.signals.pulses(100_000, 2, 8, width=(10, 50)), model.channels
    y0, system = model.simulate(u[:2]), model.system
    local = np.array([system.parameters[f"local model {i}"].values for i in (1, 2, 3)])
    validity = next(node for node in system.nodes if node.role == "validity")

    @numba.njit(fastmath=True)
    def loop(u: Array, y: Array, local: Array, centres: Array) -> Array:
        for k in range(2, len(u)):
            phi, total, weights = (y[k - 1], y[k - 2], u[k - 1], u[k - 2]), 0.0, 0.0
            for i in range(3):
                distance, own = 1e-30, local[i, 0]
                for j in range(4):
                    distance += (phi[j] - centres[i, j]) ** 2
                    own += local[i, 1 + j] * phi[j]
                total, weights = total + own / distance, weights + 1 / distance
            y[k] = total / weights
        return y

    def theirs() -> Array:
        y = np.empty(len(u))
        y[:2] = scale.y.apply(y0)[:, 0]
        return scale.y.undo(loop(scale.u.apply(u), y, local, validity.block.partition.centres))

    return lambda: model.simulate(u, y0)[:, 0], theirs, len(u)


def rls() -> Pair:
    from sysidentpy.parameter_estimation import RecursiveLeastSquares

    data = wb.examples.elfelly_1.drive("pulses", 100_000, noise_db=20, width=(1, 2))
    local = wb.plugin("local_model", "linear", constant=False)
    recipe = wb.MultiModel(na=12, nb=12, n_models=1, local_model=local, structure="narx")
    model, trainer = recipe.fit(data), wb.trainer("rls")
    record = model.channels.record([data])
    # SysIdentPy skips its first two rows, and starts from random coefficients.
    rows = np.arange(10, len(data))
    psi = np.nan_to_num(record.columns(model.system.taps, rows))
    peer = RecursiveLeastSquares(lam=1.0, delta=0.01)
    objective = objective_for(trainer, model.system, record, True)

    def ours() -> Array:
        return objective.learn(np.zeros(24), trainer.rule(100 * np.eye(24), True)[0])

    return ours, lambda: peer.optimize(psi, record.y[rows])[:, 0], len(data)


def kohonen() -> Pair:
    from minisom import MiniSom

    x = RNG.standard_normal((50_000, 3))
    som = wb.plugin("clusterer", "som", epochs=1)

    def ours() -> Array:
        units = x[:10].copy()
        som.present(x, units, 0)
        return units

    def theirs() -> Any:
        peer = MiniSom(1, 10, 3, sigma=3, learning_rate=0.5)
        peer._weights = x[None, :10].copy()
        peer._learning_rate_decay_function = lambda _, t, n: 0.5 * (0.01 / 0.5) ** (t / n)
        peer._sigma_decay_function = lambda _, t, n: 5 * (0.05 / 5) ** (t / n)
        peer.train(x, len(x))
        return peer.get_weights()[0]

    return ours, theirs, len(x)


def fuzzy_c_means() -> Pair:
    from skfuzzy import cmeans

    x = RNG.standard_normal((100_000, 4)) + 3 * RNG.standard_normal((8, 4)).repeat(12_500, axis=0)
    start = x[::12_500] + 0.1
    closeness = 1 / ((x - start[:, None]) ** 2).sum(axis=2)
    fcm = wb.plugin("clusterer", "fcm", iterations=20, tolerance=0.0)
    memberships = closeness / closeness.sum(axis=0)
    return (
        lambda: fcm.settle(x, start)[0],
        lambda: cmeans(x.T, 8, 2.0, error=0.0, maxiter=20, init=memberships)[0],
        20 * len(x),
    )


def elman_epoch() -> Pair:
    """Both sides give the outputs and the gradient of the squared error."""
    import torch

    torch.set_num_threads(1)
    train = wb.examples.greenhouse.experiment()[0]
    model = wb.NeuralModel(restarts=1, trainer=wb.trainer("lm", iterations=5)).fit(train)
    record, groups = model.channels.record([train]), model.system.parameters
    objective = Objective(model.system, record, measured=False)
    rnn, head = torch.nn.RNN(8, 4, num_layers=2).double(), torch.nn.Linear(4, 2).double()
    names = [[f"{kind}_l{i}" for kind in ("weight_ih", "weight_hh", "bias_ih")] for i in (0, 1)]
    layers = [[getattr(rnn, name) for name in layer] for layer in names] + [
        [head.weight, head.bias]
    ]
    for tensors, group in zip(layers, groups.values(), strict=True):
        widths = np.cumsum([tensor[0].numel() for tensor in tensors])
        parts = np.split(group.values.reshape(len(tensors[0]), -1), widths[:-1], axis=1)
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.data = torch.tensor(part).reshape(tensor.shape)
    rnn.bias_hh_l0.data[:] = rnn.bias_hh_l1.data[:] = 0.0
    u, y = torch.tensor(record.u), torch.tensor(record.y)
    forward = model.runner.simulator.run(record.u)
    np.testing.assert_allclose(forward, head(rnn(u)[0]).detach().numpy(), atol=1e-12)

    def theirs() -> Array:
        rnn.zero_grad()
        head.zero_grad()
        ((head(rnn(u)[0]) - y) ** 2).sum().backward()
        return np.concatenate([np.column_stack([t.grad for t in ts]).ravel() for ts in layers])

    return lambda: objective.gradient(objective.start)[1][: model.n_parameters], theirs, len(train)


CASES = (
    ("Free run, 10-term polynomial", "SysIdentPy", 500, polynomial_run),
    ("Free run, the same fitted", "SysIdentPy", 500, lambda: polynomial_run(fitted=True)),
    ("Free run, linear of order 2", "scipy.signal.lfilter", 1 / 2, linear_run),
    ("Free run, three local models", "A numba loop", 1 / 2, three_local_models),
    ("RLS, 24 parameters", "SysIdentPy", 100, rls),
    ("Kohonen map, 10 units, 3 features", "MiniSom", 120, kohonen),
    ("Fuzzy c-means, 100,000 × 4, 8 clusters", "scikit-fuzzy", 15, fuzzy_c_means),
    ("Elman gradient, 2 layers of 4, 720 steps", "PyTorch", 200, elman_epoch),
)


def seconds(work: Callable[[], Any]) -> float:
    """The least processor time of at least three runs, and of as many as fill a second."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    print(
        "| Work | Ours, ns a sample | Peer | Theirs, ns | Times faster | Aim |\n" + "|---" * 6 + "|"
    )
    for title, peer, aim, case in CASES:
        if sys.argv[1:] and not title.startswith(sys.argv[1]):
            continue
        ours, theirs, n = case()
        with threadpool_limits(1):
            np.testing.assert_allclose(ours(), theirs(), atol=1e-4 if case is rls else 1e-8)
            own, other = (1e9 * seconds(work) / n for work in (ours, theirs))
        verdict = f"{aim:g}" if other / own >= aim else f"{aim:g}, missed"
        print(f"| {title} | {own:.0f} | {peer} | {other:,.0f} | {other / own:.3g} | {verdict} |")


if __name__ == "__main__":
    main()
