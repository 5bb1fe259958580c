"""From a tape to machine code, through the LLVM that numba brings.

numba itself would need Python source, which a typed equation must never become, and takes about
0.4 s for a formula that takes LLVM a few milliseconds.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock

from sysid_workbench.engine import tape as operations
from sysid_workbench.engine.algebra import FUNCTIONS
from sysid_workbench.engine.tape import Tape

OPTIMISED = 1500
"""Past so many instructions, a good allocation of registers takes longer than it saves."""
_NAMES = (f"sysid_tape_{i}" for i in count())
_DECLARATIONS = [
    *(f"declare double @{name}(double) nounwind" for name in ("exp", *FUNCTIONS)),
    *(f"declare double @llvm.{name}.f64(double)" for name in ("sqrt", "fabs")),
    "declare double @pow(double, double) nounwind",
]


@cache
def compiled_tape(tape: Tape) -> int:
    """The address of ``void f(double *inputs, double *outputs)``, for a tape that a writer has run:
    it has no curves and no parameters."""
    lines = [line for i in range(tape.n_inputs) for line in _load(f"%r{i}", "%x", i)]
    lines += _computed(tape, tape.outputs, set())
    lines += [line for i, own in enumerate(tape.outputs) for line in _store(f"%r{own}", "%y", i)]
    return _function("void", "double* noalias %x, double* noalias %y", [*lines, "ret void"], False)


@cache
def compiled_kernel(
    tape: Tape, reads: tuple[tuple[int, int], ...], writes: tuple[tuple[int, int], ...], adds: bool
) -> int:
    """The address of a `Kernel`'s function, for the recurrence to call with its argument table.

    The tape `reads` arrays and `writes` others, or `adds` to them. Each is given by its place among
    the arguments, and its length.
    """
    lines = []
    for n, _ in (*reads, *writes):
        lines += [
            f"%t{n} = getelementptr i64, i64* %t, i64 {2 * n}",
            f"%i{n} = load i64, i64* %t{n}",
        ]
        lines.append(f"%a{n} = inttoptr i64 %i{n} to double*")
    sources, targets = (
        [(n, i) for n, size in each for i in range(size)] for each in (reads, writes)
    )
    needed, done = tape.needed(tape.outputs), set[int]()
    lines += [
        t for r, (n, i) in enumerate(sources) if r in needed for t in _load(f"%r{r}", f"%a{n}", i)
    ]
    lines += _computed(tape, tape.outputs, done)
    for own, (n, i) in zip(tape.outputs, targets, strict=True):
        value = f"%r{own}"
        if adds:
            lines += _load(f"%old{n}.{i}", f"%a{n}", i)
            lines.append(f"{(value := f'%new{n}.{i}')} = fadd double %old{n}.{i}, %r{own}")
        lines += _store(value, f"%a{n}", i)
    return _function("void", "i64* %t", [*lines, "ret void"], len(lines) < OPTIMISED)


@cache
def compiled_run(tape: Tape, n_carried: int, taps: tuple[int, ...], n_u: int, n_y: int) -> int:
    """The address of ``long f(state, u, y, fixed, out, long n, double limit)``: n samples.

    The tape reads the `n_carried` entries of the state; u at the places `taps` from the present row
    of `n_u`; a row of `n_y` in y; and the fixed numbers. It gives the next state, and then a row of
    out. The result is the number of samples before an output reached the limit.
    """
    first_fixed, done = n_carried + len(taps) + n_y, set[int]()
    following, outputs = tape.outputs[:n_carried], tape.outputs[n_carried:]
    lines = ["entry:", *(t for i in range(n_carried) for t in _load(f"%s{i}", "%state", i))]
    for r in range(first_fixed, tape.n_inputs):
        lines += _load(f"%r{r}", "%fixed", r - first_fixed)
    lines += _computed(tape, tape.needed(tape.outputs) - tape.reached(range(first_fixed)), done)
    lines += ["br label %sample", "sample:", "%k = phi i64 [0, %entry], [%next, %bounded]"]
    lines += [
        f"%r{i} = phi double [%s{i}, %entry], [%r{r}, %bounded]" for i, r in enumerate(following)
    ]
    for name, width in ("u", n_u), ("y", n_y), ("out", len(outputs)):
        lines.append(f"%{name}.first = mul i64 %k, {width}")
        lines.append(f"%{name}.row = getelementptr double, double* %{name}, i64 %{name}.first")
    places = [*(("%u.row", at) for at in taps), *(("%y.row", j) for j in range(n_y))]
    lines += [t for r, place in enumerate(places, n_carried) for t in _load(f"%r{r}", *place)]
    lines += [*_computed(tape, tape.outputs, done), "%within0 = and i1 true, true"]
    for j, r in enumerate(outputs):
        lines += [
            *_store(f"%r{r}", "%out.row", j),
            f"%size{j} = call double @llvm.fabs.f64(double %r{r})",
        ]
        lines.append(f"%small{j} = fcmp olt double %size{j}, %limit")
        lines.append(f"%within{j + 1} = and i1 %within{j}, %small{j}")
    lines += [
        f"br i1 %within{len(outputs)}, label %bounded, label %diverged",
        "diverged:",
        "ret i64 %k",
    ]
    lines += ["bounded:", "%next = add i64 %k, 1", "%more = icmp slt i64 %next, %n"]
    lines += ["br i1 %more, label %sample, label %end", "end:"]
    lines += [t for i, r in enumerate(following) for t in _store(f"%r{r}", "%state", i)]
    arrays = "".join(f"double* %{name}, " for name in ("state", "u", "y", "fixed", "out"))
    return _function("i64", f"{arrays}i64 %n, double %limit", [*lines, "ret i64 %n"], True)


def _function(result: str, arguments: str, lines: Sequence[str], optimised: bool) -> int:
    with global_compiler_lock:
        name, engine = next(_NAMES), _engine(optimised)
        head = f"define {result} @{name}({arguments}) nounwind {{"
        engine.add_module(binding.parse_assembly("\n".join([*_DECLARATIONS, head, *lines, "}"])))
        engine.finalize_object()
        return int(engine.get_function_address(name))


@cache
def _engine(optimised: bool) -> Any:
    from numba.core.registry import cpu_target

    _ = cpu_target.target_context  # This starts LLVM, and tells it where C's functions are.
    features = binding.get_host_cpu_features().flatten() if optimised else ""
    target = binding.Target.from_default_triple()
    machine = target.create_target_machine(features=features, opt=int(optimised), jit=True)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def _load(own: str, array: str, i: int) -> list[str]:
    return [
        f"{own}.from = getelementptr double, double* {array}, i64 {i}",
        f"{own} = load double, double* {own}.from",
    ]


def _store(value: str, array: str, i: int) -> list[str]:
    return [
        f"{array}.to{i} = getelementptr double, double* {array}, i64 {i}",
        f"store double {value}, double* {array}.to{i}",
    ]


def _computed(tape: Tape, results: Iterable[int], done: set[int]) -> Iterator[str]:
    """The instructions that these registers need, and that are not yet `done`."""
    rows = tape.code.tolist()
    for r in sorted(tape.needed(results) - done):
        if r >= tape.n_inputs:
            done.add(r)
            yield from _operation(f"%r{r}", *rows[r - tape.n_inputs])


def _operation(own: str, operation: float, a: float, b: float, c: float) -> Iterator[str]:
    x, y, z = (f"%r{each:.0f}" for each in (a, b, c))
    match operation:
        case operations.NUMBER:
            yield f"{own} = bitcast double {_number(a)} to double"
        case operations.ADD | operations.MULTIPLY:
            name = "fadd" if operation == operations.ADD else "fmul"
            yield f"{own} = {name} contract double {x}, {y}"
        case operations.CHAIN:
            yield f"{own}.product = fmul double {x}, {y}"
            yield from _select(own, "oeq", x, "0.0", f"{own}.product")
        case operations.SELECT:
            yield from _select(own, "ogt", x, y, z)
        case operations.POWER:
            if b != int(b):
                yield from _select(f"{own}.base", "olt", x, "0.0", x)
                x = f"{own}.base"
            if b == -2.0:  # The slope of a quotient.
                yield from _operation(f"{own}.square", operation, a, 2.0, c)
                x, b = f"{own}.square", -1.0
            yield f"{own} = " + {
                -1.0: f"fdiv double 1.0, {x}",
                2.0: f"fmul contract double {x}, {x}",
                0.5: f"call double @llvm.sqrt.f64(double {x})",
            }.get(b, f"call double @pow(double {x}, double {_number(b)})")
        case _:
            name = "exp" if operation == operations.EXP else FUNCTIONS[int(b)]
            yield f"{own} = call double @{name}(double {x})"


def _select(own: str, relation: str, x: str, yes: str, no: str) -> Iterator[str]:
    yield f"{own}.test = fcmp {relation} double {x}, 0.0"
    yield f"{own} = select i1 {own}.test, double {yes}, double {no}"


def _number(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()
