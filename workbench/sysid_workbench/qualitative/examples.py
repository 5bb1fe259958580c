"""Reference models, each a `Scenario`. `to_text` gives any of them as text to edit."""

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.qde import Scenario
from sysid_workbench.qualitative.text import from_text

MAX_TANKS = 20

BALL = """\
# A ball thrown upwards.
variable y: 0 inf
variable v: -inf 0 V0 inf
constant a: -inf G 0

d(y) = v
d(v) = a

initial y = 0
initial v = V0
initial a = G
"""

BATHTUB = """\
# A tub fills at a steady rate, and drains the faster the fuller it is.
variable amount: 0 FULL
variable out: 0 inf
variable net: -inf 0 inf
constant inflow: 0 IF inf
increasing drain: (0, 0)

d(amount) = net
net = inflow - out
out = drain(amount)

initial amount = 0
initial inflow = IF
"""

U_TUBE = """\
# Two tanks joined at the bottom, one full and one empty.
variable a: 0 AMAX inf
variable b: 0 BMAX
variable pa: 0 inf
variable pb: 0 inf
variable dp: -inf 0 inf
variable q: -inf 0 inf
variable nq: -inf 0 inf
constant total: 0 inf
increasing pressure_a: (0, 0) (inf, inf)
increasing pressure_b: (0, 0)
increasing flow: (-inf, -inf) (0, 0) (inf, inf)

d(a) = nq
d(b) = q
nq = -q
q = flow(dp)
dp = pa - pb
pa = pressure_a(a)
pb = pressure_b(b)
total = a + b

initial a = AMAX
initial b = 0
"""

SPRING = """\
# A mass on a spring, without friction.
variable x: -inf 0 inf
variable v: -inf 0 V0 inf
variable a: -inf 0 inf

d(x) = v
d(v) = a
a = -x

initial x = 0
initial v = V0
"""

_ENERGY = """\
# Energy is conserved: moving forwards, the mass passes x = 0 at exactly v = V0.
reject v > 0 and x == 0 and v != V0
reject v == V0 and x != 0
"""

THIAMINE = """\
# A dose of thiamine (Th) turns into its pyrophosphate (ThPP). Both flows saturate.
variable Th: 0 Th* inf
variable ThPP: 0 ThPP* inf
variable f1: 0 F1
variable f2: 0 F2
variable net: -inf 0 inf
saturating formation: (0, 0) (Th*, F1)
saturating loss: (0, 0) (ThPP*, F2)

d(ThPP) = net
net = f1 - f2
f1 = formation(Th)
f2 = loss(ThPP)

input Th: triangle
initial ThPP = 0
hide net
new landmarks: off
"""

_HYPOTHESIS = """\
# F1 > F2: at its greatest, formation outruns any loss.
reject f1 == F1 and net <= 0
"""

CASCADED_TANKS = """\
# A pump fills the upper tank, which drains into the lower one. Either can run over.
variable volts: 0 inf
variable upper: 0 FULL
variable lower: 0 FULL
increasing pump: (0, 0)
increasing leave: (0, 0)
increasing enter: (0, 0)
increasing drain: (0, 0)

d(upper) = pump(volts) - leave(upper)
d(lower) = enter(upper) - drain(lower)

input volts: triangle
initial upper = 0
initial lower = 0
new landmarks: off
"""


def ball() -> Scenario:
    """A ball thrown upwards. It has one behaviour."""
    return from_text(BALL)


def bathtub() -> Scenario:
    """A filling tub. It settles below the rim, settles at the rim, or runs over."""
    return from_text(BATHTUB)


def u_tube() -> Scenario:
    """Two connected tanks. The second settles below its rim, settles at it, or runs over."""
    return from_text(U_TUBE)


def cascade(tanks: int = 2) -> Scenario:
    """Empty tanks in series under a steady inflow. They settle in ``2**(tanks - 1)`` orders."""
    if not isinstance(tanks, int) or not 1 <= tanks <= MAX_TANKS:
        raise QualitativeError(f"A cascade has from 1 to {MAX_TANKS} tanks, not {tanks!r}.")
    lines = ["constant inflow: 0 IF inf", "initial inflow = IF"]
    for n in range(1, tanks + 1):
        lines += [
            f"variable level{n}: 0 inf",
            f"variable out{n}: 0 inf",
            f"variable net{n}: -inf 0 inf",
            f"increasing drain{n}: (0, 0) (inf, inf)",
            f"d(level{n}) = net{n}",
            f"net{n} = {f'out{n - 1}' if n > 1 else 'inflow'} - out{n}",
            f"out{n} = drain{n}(level{n})",
            f"initial level{n} = 0",
        ]
    return from_text("\n".join(lines))


def spring(*, conserve_energy: bool = True) -> Scenario:
    """A frictionless spring. Without the energy filter it has spurious behaviours without end."""
    return from_text(SPRING + _ENERGY * conserve_energy)


def thiamine(*, hypothesis: bool = True) -> Scenario:
    """Thiamine kinetics, with or without the hypothesis that formation can outrun loss."""
    return from_text(THIAMINE + _HYPOTHESIS * hypothesis)


def cascaded_tanks() -> Scenario:
    """The two tanks of the cascaded-tanks benchmark, under one pulse of the pump."""
    return from_text(CASCADED_TANKS)
