"""Build a tree of boxes by median splits, all the nodes of a level together."""

import array_api_extra as xpx

from gpuclassic._backend.blocks import map_blocks, row_blocks
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import PACK, Formula, widen
from gpuclassic._ops.selection import NOBODY
from gpuclassic._ops.tree_search import BoxTree


def _halve(X: Array, members: Array, widths: Array) -> tuple[Array, Array, Array, Array]:
    """Split each node, a row of ``members``, across its widest axis.

    Returns the children's members and widths, and each node's axis and median. A width is
    measured only when its axis is split, and is an overestimate otherwise.
    """
    device = device_of(X)
    xp, (nodes, size), columns = device.xp, members.shape, X.shape[1]
    axes = xp.argmax(widths, axis=1)
    cells = xp.reshape(members * columns + axes[:, None], (-1,))
    keys = xp.reshape(xp.take(xp.reshape(X, (-1,)), cells), (nodes, size))
    order = xpx.argpartition(keys, size // 2, axis=1) + device.arange(nodes)[:, None] * size
    members = xp.take(xp.reshape(members, (-1,)), xp.reshape(order, (-1,)))
    medians = xp.take(xp.reshape(keys, (-1,)), order[:, size // 2])
    measured = xp.stack([medians - xp.min(keys, axis=1), xp.max(keys, axis=1) - medians], axis=1)
    is_axis = (device.arange(columns) == axes[:, None])[:, None, :]
    widths = xp.where(is_axis, measured[:, :, None], widths[:, None, :])
    return xp.reshape(members, (2 * nodes, -1)), xp.reshape(widths, (2 * nodes, -1)), axes, medians


def _halve_level(X: Array, members: Array, widths: Array) -> list[Array]:
    device, (nodes, size) = device_of(X), members.shape
    blocks = row_blocks(device, nodes, 48 * size, cost=32 * X.shape[0])
    halves = map_blocks(device, lambda b: _halve(X, members[b, :], widths[b, :]), blocks)
    return [device.xp.concat(parts) for parts in zip(*halves, strict=True)]


def _upwards(leaves: Array, combine: Formula) -> Array:
    """A value for every node, in node order, from those of the leaves."""
    levels = [leaves]
    while levels[-1].shape[0] > 1:
        levels.append(combine(levels[-1][0::2, ...], levels[-1][1::2, ...]))
    return namespace(leaves).concat([levels[-1], *reversed(levels)])


def build_tree(X: Array) -> BoxTree:
    device = device_of(X)
    xp, (count, columns) = device.xp, X.shape
    depth = ((count - 1) // PACK).bit_length()
    leaves = 1 << depth
    size = -(-count // leaves)
    # Repeating a few rows gives every leaf the same size. The repeats become gaps at the end.
    padded = xp.concat([X, X[: leaves * size - count, :]])
    members = device.arange(leaves * size)[None, :]
    sample = X[:: -(-count // 1024), :]
    widths = (xp.max(sample, axis=0) - xp.min(sample, axis=0))[None, :]
    axes, splits = [device.zeros(1, xp.int64)], [device.zeros(1, X.dtype)]
    for _ in range(depth):
        members, widths, level_axes, medians = _halve_level(padded, members, widths)
        axes.append(level_axes)
        splits.append(medians)

    points = xp.take(padded, xp.reshape(members, (-1,)), axis=0)
    points = xp.reshape(points, (leaves, size, columns))
    packs = device.full((leaves, columns, PACK), xp.inf, xp.float64)
    packs[:, :, :size] = widen(points).mT
    lowest, highest = xp.min(packs, axis=2), xp.max(packs[:, :, :size], axis=2)
    names = device.full((leaves, PACK), NOBODY, xp.int64)
    names[:, :size] = xp.where(members < count, members, NOBODY)
    packs = xp.where((names == NOBODY)[:, None, :], xp.inf, packs)
    return BoxTree(
        packs=xp.reshape(packs, (-1, PACK)),
        names=names,
        boxes=xp.concat([_upwards(lowest, xp.minimum), _upwards(highest, xp.maximum)], axis=1),
        first_names=_upwards(xp.min(names, axis=1), xp.minimum),
        axes=xp.concat(axes),
        splits=widen(xp.concat(splits)),
    )
