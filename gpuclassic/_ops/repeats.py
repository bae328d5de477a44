"""Find repeated entries of a sparse matrix without sorting its rows."""

from gpuclassic._backend import threads
from gpuclassic._backend.kernels.language import Array, lane_items
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr


@op
def repeats(A: Csr) -> Array:
    """How many entries have the row and the column of an earlier one."""
    xp = A.held_by.xp
    cells = xp.sort(A.rows * A.shape[1] + A.columns)
    return xp.sum(xp.astype(cells[1:] == cells[:-1], xp.int64)) if A.size else xp.sum(cells)


@kernel()
def _repeats(found: Array, columns: Array, starts: Array, marks: Array, length: int) -> None:
    """A piece of the rows marks each column with the last row that had it, counted from 1."""
    for piece in lane_items():
        for i in range(piece * length, min(piece * length + length, starts.shape[0] - 1)):
            for at in range(starts[i], starts[i + 1]):
                if marks[piece, columns[at]] == i + 1:
                    found[piece] += 1
                marks[piece, columns[at]] = i + 1


@repeats.fast
def _repeats_fast(A: Csr) -> Array:
    device, (rows, columns) = A.held_by, A.shape
    most = threads.count() if device.is_threaded else device.budget() // (8 * columns)
    pieces = max(min(2 * A.size // columns, most, rows), 1)
    found, marks = (device.zeros(shape, device.xp.int64) for shape in (pieces, (pieces, columns)))
    _repeats.launch(pieces, found, A.indices, A.starts, marks, -(-rows // pieces), cost=4 * A.size)
    return found.sum()
