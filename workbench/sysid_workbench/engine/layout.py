"""Where each value of a system lives in the recurrence's memory.

The order is: state vector, inputs, fed-back outputs, a zero, the nodes' outputs, copies of inputs
that a node does not find side by side, free parameters, fixed parameters, kernels' constants.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.fingerprint import is_lasting
from sysid_workbench.engine.interpreter import Interpreter
from sysid_workbench.engine.kernel import address
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.engine.tracing import kernel_address, traced

Places = NDArray[np.uint32]  # Unsigned, so that numba adds no test for negative indices.


class Program(NamedTuple):
    """A system as the tables that the recurrence reads."""

    forward: Indices  # A call for each node.
    backward: Indices
    originals: Places  # Before node n, entries copied_by[n] to copied_by[n + 1] are copied.
    copies: Places
    copied_by: Places
    outputs: Places
    fed: Places
    plus: Places  # Entry i of the next state is m[plus[i]] - m[minus[i]].
    minus: Places
    shifted: Places  # In a free run it is m[shifted[i]]; empty if differences are needed there too.
    zero: int
    n_signals: int
    n_free: int
    active: Places  # The nodes that derivatives pass through, last first.
    live: Places  # The state entries that derivatives pass through, last first.
    tracked: Places  # The signals whose derivatives are needed.
    upstream: Places  # The active nodes that signal n depends on, last first, are the entries
    upstream_by: Places  # from upstream_by[n] to upstream_by[n + 1].


class Layout:
    """The program of a wiring whose groups `free` are to be differentiated. `load` gives it memory.

    With `through_time`, derivatives follow the feedback; without, the state counts as given.
    With `by_input`, they reach the inputs too.
    """

    def __init__(
        self, system: System, free: Sequence[str], through_time: bool, by_input: bool
    ) -> None:
        self.system = system
        n_inputs, n_outputs = system.n_inputs + system.timed, len(system.outputs)
        self._fed = len(system.delays) + n_inputs
        self._zero = self._fed + n_outputs
        self._slots = {delay: i for i, delay in enumerate(system.delays)}
        n_computed = system.spans[-1].stop - len(system.taps)
        self.place = [self._tap(tap) for tap in system.taps]
        self.place += range(self._zero + 1, self._zero + 1 + n_computed)

        reads = [[self.place[i] for i in node.inputs] for node in system.nodes]
        copied = [
            [] if read and read == list(range(read[0], read[0] + len(read))) else read
            for read in reads
        ]
        self._pieces = [np.zeros(self._zero + 1 + n_computed)]
        self._size = len(self._pieces[0])
        starts = [
            self._append(np.zeros(len(copy))) if copy or not read else read[0]
            for read, copy in zip(reads, copied, strict=True)
        ]
        n_signals = self._size
        names = dict.fromkeys([*free, *system.parameters])
        self.groups = {
            name: self._append(np.zeros(system.parameters[name].values.size)) for name in names
        }

        kernels = [node.block.kernel(len(node.inputs)) for node in system.nodes]
        tapes = [
            None if k else traced(system, n) for n, k in zip(system.nodes, kernels, strict=True)
        ]
        spans = []
        for n, (node, kernel, tape) in enumerate(zip(system.nodes, kernels, tapes, strict=True)):
            constants = np.ravel(kernel.constants if kernel else tape.numbers if tape else ())
            x = starts[n], len(node.inputs)
            p = self.groups.get(node.parameters, 0), system.values(node).size
            c = self._append(constants), constants.size
            out = self.place[system.spans[n].start], len(system.spans[n])
            spans.append([x, p, c, out, out, x, p])
        self._memory = np.concatenate(self._pieces, dtype=float)
        self._spans, self._free = np.array(spans), free
        self._spans[:, 4:, 0] += len(self._memory)  # The last three are in the mirror.

        sources = [
            (
                self._tap(plus) if isinstance(plus, Lagged) else self.place[plus],
                self._zero if minus is None else self.place[minus],
            )
            for plus, minus in system.updates
        ]
        followed = ("xyeu" if by_input else "xye") if through_time else ""
        live = [i for i, delay in enumerate(system.delays) if delay.source in followed]
        active = self._active(free, reads, range(self._fed) if by_input else live)
        outputs = [self.place[i] for i in system.outputs]
        remembered = [place for i in live for place in sources[i] if place > self._zero]
        self._code = np.zeros((2, len(spans)), dtype=np.int64)
        self._interpreted: list[tuple[int, int]] = []
        for n, (kernel, tape) in enumerate(zip(kernels, tapes, strict=True)):
            for back in range(1 + (n in active)):
                if function := kernel and (kernel.backward if back else kernel.forward):
                    self._code[back, n] = address(function)
                elif tape:
                    self._code[back, n] = kernel_address(tape, len(reads[n]), bool(back))
                else:
                    self._interpreted.append((back, n))
        self.lasting = all(is_lasting(f) for k in kernels if k for f in (k.forward, k.backward))
        tracked = list(dict.fromkeys(outputs + remembered))
        upstream = self._upstream(tracked, active, reads)
        own = dict(enumerate(outputs, self._fed))
        plain = all(minus == self._zero for _, minus in sources)
        self._program = Program(
            forward=self._code,
            backward=self._code,
            originals=_places(place for copy in copied for place in copy),
            copies=_places(
                at + i for at, copy in zip(starts, copied, strict=True) for i in range(len(copy))
            ),
            copied_by=_places(accumulate(map(len, copied), initial=0)),
            outputs=_places(outputs),
            fed=_places(range(self._fed, self._zero)),
            plus=_places(plus for plus, _ in sources),
            minus=_places(minus for _, minus in sources),
            shifted=_places(own.get(plus, plus) for plus, _ in sources if plain),
            zero=self._zero,
            n_signals=n_signals,
            n_free=sum(system.parameters[name].values.size for name in free),
            active=_places(reversed(active)),
            live=_places(reversed(live)),
            tracked=_places(tracked),
            upstream=_places(n for nodes in upstream for n in nodes),
            upstream_by=_places(accumulate(map(len, upstream), initial=0)),
        )

    def load(self, system: System) -> tuple[Program, Array, Array, Interpreter]:
        """The program for a `system` of this wiring, its memory and mirror, and its interpreter."""
        both, interpreter = np.zeros(2 * len(self._memory)), Interpreter()
        both[: len(self._memory)] = self._memory
        for name, first in self.groups.items():
            values = system.parameters[name].values
            both[first : first + len(values)] = values
        calls = np.empty((2, len(self._spans), 15), dtype=np.int64)
        calls[:, :, 0], calls[:, :, 2::2] = self._code, self._spans[:, :, 1]
        calls[:, :, 1::2] = both.ctypes.data + both.itemsize * self._spans[:, :, 0]
        for back, n in self._interpreted:
            node, arrays = system.nodes[n], [both[at : at + size] for at, size in self._spans[n]]
            calls[back, n, 0] = (
                interpreter.backward(node.block, arrays, node.parameters in self._free)
                if back
                else interpreter.forward(node.block, arrays)
            )
        program = self._program._replace(forward=calls[0], backward=calls[1])
        return program, both[: len(self._memory)], both[len(self._memory) :], interpreter

    def _append(self, values: Array) -> int:
        self._pieces.append(values)
        self._size += len(values)
        return self._size - len(values)

    def _tap(self, tap: Lagged) -> int:
        if tap.lag:
            return self._slots[tap]
        if tap.source == "y":
            return self._fed + tap.channel
        return len(self._slots) + (self.system.n_inputs if tap.source == "dt" else tap.channel)

    def _upstream(
        self, signals: list[int], active: list[int], reads: list[list[int]]
    ) -> list[list[int]]:
        nodes: dict[int, set[int]] = {}
        for n in active:
            own = {n}.union(*(nodes[place] for place in reads[n] if place in nodes))
            nodes |= {self.place[i]: own for i in self.system.spans[n]}
        return [sorted(nodes.get(signal, ()), reverse=True) for signal in signals]

    def _active(
        self, free: Sequence[str], reads: list[list[int]], live: Iterable[int]
    ) -> list[int]:
        varying, active = set(live), []
        for n, node in enumerate(self.system.nodes):
            if node.parameters in free or not varying.isdisjoint(reads[n]):
                active.append(n)
                varying.update(self.place[i] for i in self.system.spans[n])
        return active


def layout_of(system: System, free: tuple[str, ...], through_time: bool, by_input: bool) -> Layout:
    """Kept with the wiring, unless a notebook may change what a kernel reads."""
    layout: Layout | None = system.compiled.get(key := (free, through_time, by_input))
    if not (layout and layout.lasting):
        layout = system.compiled[key] = Layout(system, *key)
    return layout


def n_interpreted(system: System) -> int:
    """How many nodes call back into Python at every sample."""
    return sum(not (n.block.kernel(len(n.inputs)) or traced(system, n)) for n in system.nodes)


def _places(values: Iterable[int]) -> Places:
    return np.fromiter(values, dtype=np.uint32)
