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

Place = tuple[str, int]
"""An array, and an index into it."""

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
    lines = _one_pass(tape, _places("%x", tape.n_inputs), _places("%y", len(tape.outputs)), False)
    return _function("void", "double* noalias %x, double* noalias %y", lines, False)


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
        lines.append(f"%t{n} = getelementptr i64, i64* %t, i64 {2 * n}")
        lines.append(f"%i{n} = load i64, i64* %t{n}")
        lines.append(f"%a{n} = inttoptr i64 %i{n} to double*")
    sources = [place for n, size in reads for place in _places(f"%a{n}", size)]
    targets = [place for n, size in writes for place in _places(f"%a{n}", size)]
    lines += _one_pass(tape, sources, targets, adds)
    return _function("void", "i64* %t", lines, len(lines) <= OPTIMISED)


@cache
def compiled_run(tape: Tape, n_carried: int, taps: tuple[int, ...], n_u: int, n_y: int) -> int:
    """The address of ``long f(state, u, y, fixed, out, long n, double limit)``: n samples.

    The tape reads the `n_carried` entries of the state; u at the places `taps` from the present row
    of `n_u`; a row of `n_y` in y; and the fixed numbers. It gives the next state, and then a row of
    out. The result is the number of samples before an output reached the limit.
    """
    first_fixed, done = n_carried + len(taps) + n_y, set[int]()
    following, outputs = tape.outputs[:n_carried], tape.outputs[n_carried:]
    state, fixed = _places("%state", n_carried), _places("%fixed", tape.n_inputs - first_fixed)
    lines = ["entry:", *_load("%s", enumerate(state)), *_load("%r", enumerate(fixed, first_fixed))]
    lines += _computed(tape, tape.needed(tape.outputs) - tape.reached(range(first_fixed)), done)
    lines += ["br label %sample", "sample:", "%k = phi i64 [0, %entry], [%next, %bounded]"]
    lines += [
        f"%r{i} = phi double [%s{i}, %entry], [%r{r}, %bounded]" for i, r in enumerate(following)
    ]
    for name, width in ("u", n_u), ("y", n_y), ("out", len(outputs)):
        lines.append(f"%{name}.first = mul i64 %k, {width}")
        lines.append(f"%{name}.row = getelementptr double, double* %{name}, i64 %{name}.first")
    places = [*(("%u.row", at) for at in taps), *_places("%y.row", n_y)]
    lines += _load("%r", enumerate(places, n_carried))
    lines += _computed(tape, tape.outputs, done)
    lines += _store("%r", outputs, _places("%out.row", len(outputs)))
    lines.append("%within0 = and i1 true, true")
    for j, r in enumerate(outputs):
        lines.append(f"%size{j} = call double @llvm.fabs.f64(double %r{r})")
        lines.append(f"%small{j} = fcmp olt double %size{j}, %limit")
        lines.append(f"%within{j + 1} = and i1 %within{j}, %small{j}")
    lines.append(f"br i1 %within{len(outputs)}, label %bounded, label %diverged")
    lines += ["diverged:", "ret i64 %k"]
    lines += ["bounded:", "%next = add i64 %k, 1", "%more = icmp slt i64 %next, %n"]
    lines += ["br i1 %more, label %sample, label %end", "end:"]
    lines += _store("%r", following, state)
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


def _one_pass(tape: Tape, sources: list[Place], targets: list[Place], adds: bool) -> list[str]:
    """A whole body: it reads the tape's inputs, and writes its outputs or `adds` them."""
    needed = tape.needed(tape.outputs)
    lines = [*_load("%r", ((r, place) for r, place in enumerate(sources) if r in needed))]
    lines += _computed(tape, tape.outputs, set())
    for j, (r, target) in enumerate(zip(tape.outputs, targets, strict=True)):
        if adds:
            lines += [*_load("%old", [(j, target)]), f"%new{j} = fadd double %old{j}, %r{r}"]
        lines += _store("%new" if adds else "%r", [j if adds else r], [target])
    return [*lines, "ret void"]


def _places(array: str, length: int) -> list[Place]:
    return [(array, i) for i in range(length)]


def _load(stem: str, numbered: Iterable[tuple[int, Place]]) -> Iterator[str]:
    for n, (array, i) in numbered:
        yield f"{stem}{n}.from = getelementptr double, double* {array}, i64 {i}"
        yield f"{stem}{n} = load double, double* {stem}{n}.from"


def _store(stem: str, numbers: Iterable[int], places: Iterable[Place]) -> Iterator[str]:
    for n, (array, i) in zip(numbers, places, strict=True):
        yield f"{array}.to{i} = getelementptr double, double* {array}, i64 {i}"
        yield f"store double {stem}{n}, double* {array}.to{i}"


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
