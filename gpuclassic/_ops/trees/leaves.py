"""Add up what the leaves say, tree after tree, so that the sums are the same on every device."""

from typing import NamedTuple

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import Array, across, prefetch, team_items, truncate
from gpuclassic._backend.kernels.launch import kernel, op

_ROWS = 256


class Answers(NamedTuple):
    """Each leaf adds *shares* to some columns: its classes' proportions, or its mean target.

    A leaf with one share has the link ``-1 - 2 * column``, and that share as its threshold. Any
    other has the link ``-2 - 2 * start``, and as its threshold the number of its shares, which are
    here from ``start`` on.
    """

    links: Array
    thresholds: Array
    columns: Array
    shares: Array


@op
def add_leaves(leaves: Array, roots: Array, answers: Answers, width: int) -> Array:
    """The float64 sums for each row. ``leaves`` is (trees, rows), and -1 there adds nothing."""
    device = device_of(leaves)
    xp, every = device.xp, device.arange(width)
    totals = device.zeros((leaves.shape[1], width), xp.float64)
    for tree in range(leaves.shape[0]):
        counted = leaves[tree, :] >= 0
        nodes = roots[tree] + xp.where(counted, leaves[tree, :], 0)
        codes, numbers = -1 - answers.links[nodes], answers.thresholds[nodes]
        is_single = (counted & (codes & 1 == 0))[:, None]
        totals += xp.where(is_single & (codes[:, None] >> 1 == every), numbers[:, None], 0.0)
        counts = truncate(xp.where(counted & (codes & 1 == 1), numbers, 0.0))
        for step in range(int(xp.max(counts)) if answers.shares.shape[0] else 0):
            at = xp.where(step < counts, (codes >> 1) + step, 0)
            is_own = (step < counts)[:, None] & (answers.columns[at][:, None] == every)
            totals += xp.where(is_own, answers.shares[at][:, None], 0.0)
    return totals


@kernel(lanes=_ROWS)
def _add_leaves(
    totals: Array,
    leaves: Array,
    roots: Array,
    links: Array,
    thresholds: Array,
    columns: Array,
    shares: Array,
) -> None:
    for block in team_items():
        for tree in range(leaves.shape[0]):
            root, stop = roots[tree], min(block * _ROWS + _ROWS, leaves.shape[1])
            for row in across(block * _ROWS, stop):
                prefetch(links, root + leaves[tree, row])
                prefetch(thresholds, root + leaves[tree, row])
            for row in across(block * _ROWS, stop):
                if leaves[tree, row] >= 0:
                    node = root + leaves[tree, row]
                    code = -1 - links[node]
                    if code & 1:
                        for at in range(code >> 1, (code >> 1) + truncate(thresholds[node])):
                            totals[row, columns[at]] += shares[at]
                    else:
                        totals[row, code >> 1] += thresholds[node]


@add_leaves.fast
def _add_leaves_fast(leaves: Array, roots: Array, answers: Answers, width: int) -> Array:
    device = device_of(leaves)
    totals = device.zeros((leaves.shape[1], width), device.xp.float64)
    _add_leaves.launch(-(-leaves.shape[1] // _ROWS), totals, leaves, roots, *answers)
    return totals
