"""Simulated records of known truth, each standing for a kind that misleads a plain fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.arrays import Array

N = 1000
A = [0, 0, 0.2], [1, -0.9]
B = [0, 0.06, 0.04], [1, -1.4, 0.5]
RESONANT = [0, 0, 0, -0.3, -0.15], [1, -1.5, 0.8]
Rng = np.random.Generator


@dataclass(frozen=True)
class Kind:
    """`record(rng)` gives u, y and the rows that are faulty.

    `response(θ, u)` is the true structure, at the true `theta`, and `gains(θ)` its gains at u = 0.
    `noise` is the true noise model, as the start of D and of C; a pole at exactly 1 is known.
    """

    record: Callable[[Rng], tuple[Array, Array]]
    response: Callable[[Array, Array], Array]
    theta: list[float]
    gains: Callable[[Array], Array]
    noise: tuple[list[float], list[float]] = ([], [])
    spoil: Callable[[Array, Rng], Array] = lambda y, rng: y


def pulses(rng: Rng) -> Array:
    return wb.signals.pulses(N, -1, 1, width=(5, 30), seed=rng)


def linear(plant, disturbance, noise=([], []), **more) -> Kind:
    b, a = plant
    delay = np.flatnonzero(b)[0]

    def parts(theta):
        return [0] * delay + list(theta[: len(b) - delay]), [1, *theta[len(b) - delay :]]

    def record(rng):
        u = more.get("signal", pulses)(rng)
        y = lfilter(b, a, u)
        return u, y + disturbance(rng, y.std())

    return Kind(
        more.get("record", record),
        lambda theta, u: lfilter(*parts(theta), u),
        [*b[delay:], *a[1:]],
        lambda theta: np.array([sum(parts(theta)[0]) / sum(parts(theta)[1])]),
        noise,
        more.get("spoil", Kind.spoil),
    )


def white(share):
    return lambda rng, size: share * size * rng.standard_normal(N)


def coloured(rng, size):
    return lfilter([0.1 * size], [1, -0.95], rng.standard_normal(N))


def ramp(rng, size):
    return size * np.linspace(0, 1, N) + white(0.02)(rng, size)


def walk(rng, size):
    return np.cumsum(white(0.03)(rng, size)) + white(0.02)(rng, size)


def wild(y, rng):
    return y + 5 * y.std() * rng.standard_normal(N) * (rng.random(N) < 0.03)


def dropout(y, rng):
    y, first = y + 20, rng.integers(100, 900)
    y[first : first + 12] = 0.0
    return y


def controlled(size):
    def record(rng):
        setpoint = size * np.where(np.arange(N) % 100 < 50, 1.0, -1.0)
        load, (u, x, y), total = (
            lfilter([0.1], [1, -0.95], rng.standard_normal(N)),
            np.zeros((3, N)),
            0.0,
        )
        for k in range(2, N):
            x[k] = 0.9 * x[k - 1] + 0.2 * u[k - 2]
            y[k] = x[k] + load[k]
            total += setpoint[k] - y[k]
            u[k] = 1.5 * (setpoint[k] - y[k]) + 0.15 * total
        return u, y

    return linear(A, None, ([0.95], []), record=record)


def nonlinear(response, theta, gains, disturbance, noise=([], []), n_inputs=1) -> Kind:
    def record(rng):
        u = np.squeeze(np.column_stack([pulses(rng) for _ in range(n_inputs)]))
        y = response(np.array(theta), u)
        return u, y + np.transpose(
            [disturbance(rng, c.std()) for c in np.atleast_2d(y.T)]
        ).squeeze()

    return Kind(record, response, theta, gains, noise)


def hammerstein(theta, u):
    return lfilter([0, theta[0]], [1, -theta[1]], u + theta[2] * u**2)


def wiener(theta, u):
    x = lfilter([0, theta[0]], [1, -theta[1]], u)
    return x + theta[2] * x**2


def coupled(theta, u):
    paths = [lfilter([0, b], [1, -a], u[:, i % 2]) for i, (b, a) in enumerate(theta.reshape(4, 2))]
    return np.column_stack([paths[0] + paths[1], paths[2] + paths[3]])


def first_order_gains(theta):
    return np.array([theta[0] / (1 - theta[1])])


KINDS = {
    "white noise": linear(B, white(0.1)),
    "noise as large as the signal": linear(B, white(1.0)),
    "coloured noise": linear(B, coloured, ([0.95], [])),
    "sensor ramp": linear(B, ramp, ([1.0], [-0.9])),
    "random walk": linear(B, walk, ([1.0], [-0.3])),
    "wild samples": linear(A, white(0.03), spoil=wild),
    "dropout": linear(B, white(0.03), spoil=dropout),
    "resonant, delayed, reversed": linear(RESONANT, coloured, ([0.95], [])),
    "binary input": linear(
        B, white(0.2), signal=lambda rng: wb.signals.prbs(N, -1, 1, hold=8, seed=rng)
    ),
    "closed loop": controlled(1.0),
    "closed loop, small setpoint": controlled(0.3),
    "two by two": nonlinear(
        coupled,
        [0.2, 0.9, 0.15, 0.8, -0.1, 0.85, 0.45, 0.7],
        lambda theta: theta[::2] / (1 - theta[1::2]),
        white(0.1),
        n_inputs=2,
    ),
    "Hammerstein": nonlinear(hammerstein, [0.3, 0.85, 0.4], first_order_gains, white(0.05)),
    "Wiener": nonlinear(wiener, [0.2, 0.8, 0.3], first_order_gains, white(0.05)),
    "Hammerstein with drift": nonlinear(
        hammerstein, [0.3, 0.85, 0.4], first_order_gains, walk, ([1.0], [-0.3])
    ),
}
