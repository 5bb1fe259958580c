"""The plants' recurrences, compiled. Imported on first use, because numba is slow to load.

Each starts from a `state`, or from its own start if that is NaN, and leaves that of its last row.
"""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.native import cached

F = TypeVar("F", bound=Callable[..., object])


def _compiled(function: F) -> F:
    return cast(F, cached(function))


@_compiled
def elfelly_1(u: Array, state: Array) -> Array:
    """y[k] = -a1·y[k-1] - a2·y[k-2] + b1·u[k-1] + b2·u[k-2], with drifting coefficients."""
    y = np.zeros(len(u))
    if math.isnan(state[0]):
        state[:] = 0.0
    y1, y2, u1, u2, first = state
    for k in range(len(u)):
        state[0], state[1], state[2], state[3], state[4] = y1, y2, u1, u2, first + k
        fast, slow = math.sin(0.035 * (first + k)), math.sin(0.03 * (first + k))
        a1, a2 = 0.04 * fast - 0.8, 0.005 * slow + 0.1
        b1, b2 = 0.02 * slow + 0.5, 0.01 * fast + 0.2
        y[k] = -a1 * y1 - a2 * y2 + b1 * u1 + b2 * u2
        y1, y2, u1, u2 = y[k], y1, u[k, 0], u1
    return y


@_compiled
def _sat_integral(u: float) -> float:
    return u * u / 2 if abs(u) <= 2 else 2 * abs(u) - 2


@_compiled
def _elfelly_2_slopes(y: float, x: float, u: float) -> tuple[float, float]:
    dy = x + _sat_integral(u)
    a0 = 0.3 + 1 / (1 + math.exp(2 - y))
    return dy, u - a0 * y - min(y * y, 2.0) * dy


@_compiled
def elfelly_2(u: Array, state: Array, sample_time: float) -> Array:
    """y' = x + B(u), x' = u - a0·y - a1·y', with B the integral of sat; Runge-Kutta steps."""
    steps = 5
    h = sample_time / steps
    path = np.empty(len(u))
    y, x = (0.0, -_sat_integral(u[0, 0])) if math.isnan(state[0]) else (state[0], state[1])
    for k in range(len(u)):
        path[k], state[0], state[1] = y, y, x
        for _ in range(steps):
            y1, x1 = _elfelly_2_slopes(y, x, u[k, 0])
            y2, x2 = _elfelly_2_slopes(y + h / 2 * y1, x + h / 2 * x1, u[k, 0])
            y3, x3 = _elfelly_2_slopes(y + h / 2 * y2, x + h / 2 * x2, u[k, 0])
            y4, x4 = _elfelly_2_slopes(y + h * y3, x + h * x3, u[k, 0])
            y += h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
            x += h / 6 * (x1 + 2 * x2 + 2 * x3 + x4)
    return path


@_compiled
def thiaw_1(u: Array, state: Array) -> Array:
    """y[k+1] = y·(0.5·u1 - 0.3·u2) / (1 + y²) + 0.3·u1² - 0.5·u2², all at k."""
    y = np.full(len(u), 0.0 if math.isnan(state[0]) else state[0])
    for k in range(len(u) - 1):
        u1, u2 = u[k, 0], u[k, 1]
        y[k + 1] = y[k] * (0.5 * u1 - 0.3 * u2) / (1 + y[k] ** 2) + 0.3 * u1**2 - 0.5 * u2**2
    state[0] = y[-1]
    return y


@_compiled
def _transport(z: float) -> float:
    return z * (2 - z) if z < 1 else 1.0


@_compiled
def thiamine(u: Array, state: Array, sample_time: float) -> Array:
    """dy/dt = 12·g(u/60) - 10·g(y/160), with u linear between samples; midpoint steps."""
    steps = 400
    h = sample_time / steps
    y = 0.0 if math.isnan(state[0]) else state[0]
    path = np.full(len(u), y)
    for k in range(len(u) - 1):
        for step in range(steps):
            level = u[k, 0] + (u[k + 1, 0] - u[k, 0]) * (step + 0.5) / steps
            inflow = 12 * _transport(max(level, 0.0) / 60)
            halfway = y + h / 2 * (inflow - 10 * _transport(y / 160))
            y += h * (inflow - 10 * _transport(halfway / 160))
        path[k + 1] = state[0] = y
    return path


@_compiled
def tanks(u: Array, state: Array, sample_time: float) -> Array:
    """Torricelli's law for two tanks 10 cm high, from rest at the first input; Euler steps."""
    pump, outlet, drain, full = 0.09, 0.2, 0.22, 10.0
    steps = 200
    h = sample_time / steps
    path = np.empty(len(u))
    inflow = pump * max(u[0, 0], 0.0)
    upper = min((inflow / outlet) ** 2, full)
    passed = min(inflow, outlet * math.sqrt(full))
    lower = min(((passed + (inflow - passed) / 2) / drain) ** 2, full)
    if not math.isnan(state[0]):
        upper, lower = state[0], state[1]
    for k in range(len(u)):
        path[k], state[0], state[1] = lower, upper, lower
        for _ in range(steps):
            passed = outlet * math.sqrt(upper)
            upper += h * (pump * max(u[k, 0], 0.0) - passed)
            # Half of what spills from the upper tank lands in the lower one.
            lower += h * (passed - drain * math.sqrt(lower)) + max(upper - full, 0.0) / 2
            upper, lower = min(max(upper, 0.0), full), min(max(lower, 0.0), full)
    return path


@_compiled
def _saturated(celsius: float) -> float:
    """Water vapour in saturated air, in g/m³, by the Magnus formula."""
    return 1324.7 * math.exp(17.62 * celsius / (243.12 + celsius)) / (273.15 + celsius)


@_compiled
def greenhouse(u: Array, state: Array, sample_time: float) -> Array:
    """Heat (W) and vapour (g/s) balances for a square metre of floor; Euler steps in seconds."""
    height, air_heat, soil_heat, latent_heat = 4.0, 30e3, 250e3, 2450.0
    steps = 30
    h = sample_time / steps
    path = np.empty((len(u), 2))
    air, soil = u[0, 4] + 3, u[0, 4] + 5
    vapour = 0.75 * _saturated(air)
    if not math.isnan(state[0]):
        air, soil, vapour = state[0], state[1], state[2]
    for k in range(len(u)):
        state[0], state[1], state[2] = air, soil, vapour
        path[k, 0], path[k, 1] = air, min(100 * vapour / _saturated(air), 100.0)
        shutter, heater, sprayer, curtain, outside, humidity, radiation, wind = u[k]
        drawn = min(max(curtain / 3, 0.0), 1.0)
        sun = 0.7 * max(radiation, 0.0) * (1 - 0.5 * drawn)
        cover = (5.5 + 0.4 * abs(wind)) * (1 - 0.3 * drawn)
        exchange = 0.001 + abs(math.sin(math.radians(shutter))) * (0.012 + 0.005 * abs(wind))
        outside_vapour = humidity / 100 * _saturated(outside)
        for _ in range(steps):
            deficit = max(_saturated(air) - vapour, 0.0)
            evaporation = (0.002 + 1.2e-5 * sun + 0.008 * sprayer) * deficit
            # The cover is nearer the outside temperature than the air is, so vapour condenses.
            condensation = 0.003 * max(vapour - _saturated((air + 2 * outside) / 3), 0.0)
            to_soil = 8 * (air - soil)
            lost = (cover + 1200 * exchange) * (air - outside) + latent_heat * evaporation
            vented = exchange * (vapour - outside_vapour)
            air += h * (0.75 * sun + 120 * heater - lost - to_soil) / air_heat
            soil += h * (0.25 * sun + to_soil) / soil_heat
            vapour += h * (evaporation - condensation - vented) / height
            vapour = min(vapour, _saturated(air))
    return path
