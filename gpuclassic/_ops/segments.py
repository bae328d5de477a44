"""Ragged arrays: one long array cut into consecutive segments, such as the nodes of a level."""

import functools
from typing import NamedTuple

import numpy as np

from gpuclassic._backend.devices import Device, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import (
    Array,
    Value,
    across,
    formula,
    lane,
    maximum,
    team_argmin,
    team_items,
)
from gpuclassic._backend.kernels.launch import kernel, op

_INFINITY = float("inf")


def running(values: Array) -> Array:
    """The int64 sums of the first 0, 1, ... n values. Their differences survive an overflow."""
    device = device_of(values)
    xp = device.xp
    zero = device.zeros((1, *values.shape[1:]), xp.int64)
    return xp.cumulative_sum(xp.concat([zero, xp.astype(values, xp.int64, copy=False)]), axis=0)


def indices_of(condition: Array) -> Array:
    """Where a vector is true. On a GPU this makes the host wait."""
    return namespace(condition).nonzero(condition)[0]


def order_by(*keys: Array) -> Array:
    """The stable order by the first key, then by the second, and so on."""
    xp = namespace(keys[0])
    order = xp.argsort(keys[-1], stable=True)
    for key in keys[-2::-1]:
        order = order[xp.argsort(key[order], stable=True)]
    return order


class Pieces(NamedTuple):
    """Segments cut short, so that a long one is many work items. A piece may be empty."""

    edges: Array
    owners: Array  # the segment of each piece
    firsts: Array  # the first piece of each segment, and then the number of pieces

    @property
    def size(self) -> int:
        return self.owners.shape[0]

    @property
    def are_whole(self) -> bool:
        return self.size == self.firsts.shape[0] - 1

    def sums(self, partials: Array) -> Array:
        """Each segment's sum of its pieces' rows of whole numbers."""
        if self.are_whole:
            return partials
        return Segments(self.firsts, self.size, self.size).sums(partials)

    def sums_before(self, partials: Array) -> Array:
        """Each piece's sum of the rows of the earlier pieces in its segment."""
        device, sums = device_of(partials), running(partials)
        return device.put(sums[:-1, :] - device.xp.take(sums, self.firsts[self.owners], axis=0))

    def largest(self, partials: Array) -> Array:
        """Each segment's maximum of its pieces' rows of float64, with a kernel."""
        if self.are_whole:
            return partials
        shape = (self.firsts.shape[0] - 1, partials.shape[1])
        found = device_of(partials).empty(shape, partials.dtype)
        _largest_of_pieces.launch(shape[0], found, partials, self.firsts)
        return found


@kernel()
def _largest_of_pieces(found: Array, partials: Array, firsts: Array) -> None:
    for segment in team_items():
        for column in range(found.shape[1]):
            most = -_INFINITY
            for piece in across(firsts[segment], firsts[segment + 1]):
                most = maximum(most, partials[piece, column])
            most = -team_argmin(-most, 0)[0]
            if lane() == 0:
                found[segment, column] = most


class Segments:
    """``range(total)`` cut at ``starts``. No segment is longer than ``longest``."""

    def __init__(self, starts: Array, total: int, longest: int) -> None:
        self.starts, self.total, self.longest = starts, total, longest
        self.held_by = device_of(starts)
        self.count: int = starts.shape[0] - 1

    @classmethod
    def sized(cls, sizes: Array) -> "Segments":
        """One segment or more, of these sizes. On a GPU this makes the host wait."""
        xp, starts = namespace(sizes), running(sizes)
        longest = xp.astype(xp.max(sizes, keepdims=True), xp.int64, copy=False)
        return cls(starts, *to_host(xp.concat([starts[-1:], longest])).tolist())

    @classmethod
    def from_host(cls, device: Device, sizes: np.ndarray) -> "Segments":
        """As ``sized``, with no wait."""
        starts = running(sizes)
        return cls(device.put(starts), int(starts[-1]), int(sizes.max()))

    @classmethod
    def even(cls, like: Array, count: int, size: int) -> "Segments":
        return cls(device_of(like).arange(count + 1) * size, count * size, size)

    @classmethod
    def of_equals(cls, values: Array) -> "Segments":
        """The stretches of equal values in a vector that is not empty."""
        device = device_of(values)
        edge = device.full(1, True, device.xp.bool)
        starts = indices_of(device.xp.concat([edge, values[1:] != values[:-1], edge]))
        return cls(starts, values.shape[0], int(device.xp.max(starts[1:] - starts[:-1])))

    @property
    def begins(self) -> Array:
        return self.starts[:-1]

    @functools.cached_property
    def sizes(self) -> Array:
        return self.starts[1:] - self.begins

    @functools.cached_property
    def owners(self) -> Array:
        """The segment of each element."""
        return segment_owners(self)

    def counted_from(self, firsts: Array) -> Array:
        """``firsts[s]``, ``firsts[s] + 1``, ... along each segment ``s``."""
        return self.held_by.arange(self.total) + (firsts - self.begins)[self.owners]

    def sums(self, values: Array) -> Array:
        """The int64 sum of each segment of whole numbers."""
        edges = self.held_by.xp.take(running(values), self.starts, axis=0)
        return edges[1:, ...] - edges[:-1, ...]

    def sums_so_far(self, values: Array) -> Array:
        """The int64 sum of each element and those before it in its segment."""
        sums = running(values)
        return sums[1:] - sums[self.begins][self.owners]

    @functools.cached_property
    def pieces(self) -> Pieces:
        device, length = self.held_by, self.held_by.piece_length
        xp, each = device.xp, device.arange(self.count + 1)
        if not 0 < length < self.longest:
            return Pieces(self.starts, each[:-1], each)
        # Segments are cut at the multiples of the length, so the host knows the pieces' number.
        firsts, every = each + self.starts // length, self.count + self.total // length
        pieces = device.arange(every + 1)
        owners = xp.searchsorted(firsts, pieces, side="right") - 1
        edges = xp.maximum(self.starts[owners], (pieces - owners) * length)
        return Pieces(edges, owners[:-1], firsts)


@op
def segment_owners(segments: Segments) -> Array:
    device = segments.held_by
    return device.xp.searchsorted(segments.starts, device.arange(segments.total), side="right") - 1


@kernel()
def _segment_owners(found: Array, edges: Array, owners: Array) -> None:
    for piece in team_items():
        for at in across(edges[piece], edges[piece + 1]):
            found[at] = owners[piece]


@segment_owners.fast
def _segment_owners_fast(segments: Segments) -> Array:
    device, pieces = segments.held_by, segments.pieces
    found = device.empty(segments.total, device.xp.int64)
    _segment_owners.launch(pieces.size, found, pieces.edges, pieces.owners)
    return found


@op
def first_best(scores: Array, priorities: Array, segments: Segments) -> Array:
    """The place of each segment's highest score. No segment is empty.

    Among equals it is that of the lowest priority, which lies in ``range(2**31)``, and then the
    first.
    """
    return order_by(segments.owners, -scores, priorities)[segments.begins]


@kernel()
def _first_best(found: Array, scores: Array, priorities: Array, starts: Array) -> None:
    for segment in team_items():
        start, least, holder = starts[segment], _INFINITY, 0x7FFFFFFFFFFFFFFF
        for at in across(start, starts[segment + 1]):
            rank = priorities[at] << 32 | at - start
            if -scores[at] < least or (-scores[at] == least and rank < holder):
                least, holder = -scores[at], rank
        winner = team_argmin(least, holder)[1]
        if lane() == 0:
            found[segment] = start + (winner & 0xFFFFFFFF)


@first_best.fast
def _first_best_fast(scores: Array, priorities: Array, segments: Segments) -> Array:
    device = segments.held_by
    found = device.empty(segments.count, device.xp.int64)
    _first_best.launch(segments.count, found, scores, priorities, segments.starts)
    return found


@formula
def lower_bound(values: Array, start: int, stop: int, wanted: Value) -> int:
    """In a kernel, the first place in sorted ``values[start:stop]`` not below ``wanted``."""
    while start < stop:
        middle = start + stop >> 1
        if values[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start


def is_among(wanted: Array, values: Array) -> Array:
    """Whether each of ``wanted`` is in the sorted vector ``values``."""
    xp = namespace(wanted)
    return xp.searchsorted(values, wanted, side="right") > xp.searchsorted(values, wanted)
