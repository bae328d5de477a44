"""The stored values of a sparse matrix that a node's search has to look at."""

from gpuclassic._backend.kernels.language import Array, lane_items
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr
from gpuclassic._ops.segments import Segments, indices_of, is_among, running


@op
def drawn_entries(rows: Array, nodes: Array, X: Csr, features: Array | None) -> tuple[Array, Array]:
    """The stored values of ``rows`` in their nodes' rows of ``features``, or in any feature.

    The results are each one's place in ``rows`` and its place in ``X.data``.
    """
    xp, width = X.held_by.xp, X.shape[1]
    stretches = Segments.sized(X.starts[rows + 1] - X.starts[rows])
    samples, entries = stretches.owners, stretches.counted_from(X.starts[rows])
    if features is None:
        return samples, entries
    cells = X.held_by.arange(features.shape[0])[:, None] * width + features
    wanted = nodes[samples] * width + X.columns[entries]
    kept = indices_of(is_among(wanted, xp.sort(xp.reshape(cells, (-1,)))))
    return samples[kept], entries[kept]


@kernel(lanes=128)
def _drawn_entries(
    counts: Array,
    samples: Array,
    entries: Array,
    rows: Array,
    nodes: Array,
    columns: Array,
    starts: Array,
    is_drawn: Array,
    *,
    is_counting: bool,
) -> None:
    """Count each sample's entries, or write them from the places in ``counts``."""
    for sample in lane_items():
        node, at, found = nodes[sample], starts[rows[sample]], 0
        if is_counting:
            for entry in range(at, starts[rows[sample] + 1]):
                found += is_drawn[node, columns[entry]]
            counts[sample] = found
        else:
            found = counts[sample]
            while found < counts[sample + 1]:
                samples[found], entries[found] = sample, at
                found += is_drawn[node, columns[at]]
                at += 1


@drawn_entries.fast
def _drawn_entries_fast(
    rows: Array, nodes: Array, X: Csr, features: Array | None
) -> tuple[Array, Array]:
    if features is None:
        return drawn_entries.portable(rows, nodes, X, features)
    device, count = X.held_by, rows.shape[0]
    is_drawn = device.zeros((features.shape[0], X.shape[1]), device.xp.uint8)
    is_drawn[device.arange(features.shape[0])[:, None], features] = 1
    inputs, counts = (rows, nodes, X.columns, X.starts, is_drawn), device.xp.empty_like(nodes)
    _drawn_entries.launch(count, counts, counts, counts, *inputs, is_counting=True)
    counts = running(counts)
    samples, entries = device.empty((2, int(counts[-1])), device.xp.int64)
    _drawn_entries.launch(count, counts, samples, entries, *inputs, is_counting=False)
    return samples, entries
