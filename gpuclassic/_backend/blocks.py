"""Row blocks: the one source of bounded memory, CPU threads and summaries that merge."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gpuclassic._backend import threads
from gpuclassic._backend.devices import Array, Device

_Block = TypeVar("_Block")
_Summary = TypeVar("_Summary")


def fixed_blocks(rows: int, size: int) -> list[slice]:
    """Blocks of ``size`` rows, whatever the device, its memory and its threads."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def row_blocks(device: Device, rows: int, row_bytes: float, cost: float = 0) -> list[slice]:
    """Blocks within the memory budget, and enough of them to share ``cost`` among the threads.

    Use these only where the result does not depend on the cuts.
    """
    parts = -(-rows // max(int(device.budget() // max(row_bytes, 1)), 1))
    if device.is_threaded:
        # Each block repeats many array calls, which hold the interpreter, so it must be larger.
        parts = max(parts, threads.worthwhile_parts(cost / 4))
        if parts > 1:
            parts += -parts % threads.count()
    return threads.evenly(rows, parts)


def tiles(device: Device, rows: int, row_bytes: float) -> list[slice]:
    """Blocks for several passes in quick succession: on the CPU, they stay in its cache."""
    return threads.evenly(rows, -(-rows // max(int(device.tile_bytes() // max(row_bytes, 1)), 1)))


def map_blocks(
    device: Device, function: Callable[[_Block], _Summary], blocks: Sequence[_Block]
) -> list[_Summary]:
    if device.is_threaded:
        return threads.run(function, blocks)
    return [function(block) for block in blocks]


def sum_blocks(
    device: Device, function: Callable[[slice], Array], blocks: Sequence[slice]
) -> Array:
    """Add up the blocks' summaries in order, holding only a few of them at a time.

    The first is overwritten.
    """
    total: Array = None
    workers = wave = threads.count() if device.is_threaded else 1
    while blocks:
        for summary in map_blocks(device, function, blocks[:wave]):
            if total is None:
                total = summary
            else:
                total += summary
        blocks = blocks[wave:]
        wave = workers * max(device.budget() // (32 * total.size + 4096), 1)
    return total


def fill_rows(
    device: Device,
    function: Callable[[slice], Array],
    blocks: Sequence[slice],
    row_shape: tuple[int, ...],
    dtype: object,
) -> Array:
    """One array whose rows come from ``function``, a block at a time."""
    if len(blocks) == 1:
        return device.put(function(blocks[0]), dtype)
    result = device.empty((blocks[-1].stop, *row_shape), dtype)

    def fill(block: slice) -> None:
        result[block, ...] = device.xp.astype(function(block), dtype, copy=False)

    map_blocks(device, fill, blocks)
    return result
