"""Find the loops in PTX, and the floating-point arithmetic that each one does."""

import re
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

_STATEMENT = re.compile(r"(?m)^\s*(?:(\$\w+):|(@!?%\w+\s+)?([a-z][\w.]*)\s*([^;]*);)")
_MOVES = {"ld", "st", "mov", "selp", "shfl"}  # these cost the same for any 64 bits


class Loop(NamedTuple):
    """``operations`` are the loop's own, without those of the loops inside it."""

    operations: frozenset[str]
    is_innermost: bool

    def _in(self, kind):
        words = {name: name.split(".") for name in self.operations}
        return {name for name, parts in words.items() if kind in parts and parts[0] not in _MOVES}

    @property
    def float64(self):
        return self._in("f64")

    @property
    def float32(self):
        """Conversions count as float64, whose units carry them out."""
        return self._in("f32") - self.float64


def _control_flow(ptx):
    """The operation of each instruction, and a matrix of which can follow which."""
    labels, instructions = {}, []
    for label, guard, operation, operands in _STATEMENT.findall(ptx):
        if label:
            labels[label] = len(instructions)
        else:
            instructions.append((guard, operation, operands.strip()))
    follows = scipy.sparse.lil_array((len(instructions) + 1,) * 2, dtype=bool)
    for at, (guard, operation, operands) in enumerate(instructions):
        kind = operation.partition(".")[0]
        assert kind != "brx", "a jump table hides its targets"
        if kind == "bra":
            follows[at, labels[operands]] = True
        if guard or kind not in ("bra", "ret", "exit"):
            follows[at, at + 1] = True
    return [operation for _, operation, _ in instructions], follows.tocsr()


def _cycles(follows, members):
    _, component = connected_components(follows[members][:, members], connection="strong")
    return [members[component == c] for c in np.flatnonzero(np.bincount(component) > 1)]


def loops(ptx):
    """Every loop. Cutting a cycle at its entries leaves the cycles that it encloses."""
    operations, follows = _control_flow(ptx)
    everything = np.arange(follows.shape[0])
    found, pending = [], _cycles(follows, everything)
    while pending:
        members = pending.pop()
        entered = follows[np.setdiff1d(everything, members)].indices
        inner = _cycles(follows, np.setdiff1d(members, [0, *entered]))
        own = set(members).difference(*inner)
        found.append(Loop(frozenset(operations[at] for at in own), not inner))
        pending += inner
    return found
