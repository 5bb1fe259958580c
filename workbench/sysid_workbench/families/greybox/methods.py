"""One step of integration, in any algebra: the same code is compiled, printed and exported.

``rates(state, share)`` gives the derivatives at that share of the step.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sysid_workbench.engine.system import Define

Vector = list[Any]
Rates = Callable[[Vector, float], Vector]

GAMMA = 0.5
_RODAS3 = (
    # The stage's place in the step, its a, its c, and the weight of the rates' drift in time.
    (0.0, (), (), 0.5),
    (0.0, (0.0,), (4.0,), 1.5),
    (1.0, (2.0, 0.0), (1.0, -1.0), 0.0),
    (1.0, (2.0, 0.0, 1.0), (1.0, -1.0, -8 / 3), 0.0),
)


def runge_kutta(rates: Rates, x: Vector, h: Any) -> Vector:
    """The classical method, of order 4."""
    k = [rates(x, 0.0)]
    for share in (0.5, 0.5, 1.0):
        k.append(rates(_plus(x, [share * h], k[-1:]), share))
    return [x_i + h * (a + 2 * b + 2 * c + d) / 6 for x_i, a, b, c, d in zip(x, *k, strict=True)]


def rosenbrock(
    rates: Rates, x: Vector, h: Any, jacobian: Sequence[Vector], drift: Vector, define: Define
) -> Vector:
    """RODAS3 (Sandu and others, 1997): of order 3, and stable however fast a state settles.

    Each stage solves ``(I - γhJ)·k = γ·(h·f(x + Σ a·k) + Σ c·k + γ_i·h²·∂f/∂t)``, where `drift`
    is ∂f/∂t.
    """
    matrix = [
        [float(i == j) - GAMMA * h * slope for j, slope in enumerate(row)]
        for i, row in enumerate(jacobian)
    ]
    solve, k, f = _solver(matrix, define), list[Vector](), rates(x, 0.0)
    for share, a, c, weight in _RODAS3:
        f = rates(_plus(x, a, k), share) if share else f
        right = _plus([h * each for each in f], [*c, weight * h * h], [*k, drift])
        k.append(solve([GAMMA * each for each in right]))
    return _plus(x, (2.0, 0.0, 1.0, 1.0), k)


def _plus(x: Vector, weights: Sequence[Any], vectors: Sequence[Vector]) -> Vector:
    for weight, vector in zip(weights, vectors, strict=True):
        x = [a + weight * b for a, b in zip(x, vector, strict=True)]
    return x


def _solver(a: list[Vector], define: Define) -> Callable[[Vector], Vector]:
    """By elimination without pivots, which a short enough step makes safe."""
    n = len(a)
    for j in range(n):
        a[j][j:] = [define("lu", each) for each in (1 / a[j][j], *a[j][j + 1 :])]
        for row in a[j + 1 :]:
            row[j] = define("lu", row[j] * a[j][j])
            row[j + 1 :] = _plus(row[j + 1 :], [-row[j]], [a[j][j + 1 :]])

    def solve(b: Vector) -> Vector:
        for i in range(n):
            b[i] = define("k", b[i] - sum(a[i][j] * b[j] for j in range(i)))
        for i in reversed(range(n)):
            b[i] = define("k", (b[i] - sum(a[i][j] * b[j] for j in range(i + 1, n))) * a[i][i])
        return b

    return solve
