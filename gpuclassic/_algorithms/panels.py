"""Take a block of queries through the references, a panel at a time.

A screen rules out the pairs that cannot beat what a query already has, and canonical scores
settle the rest. In a search for the k nearest, each panel is as long as all before it. The
references being shuffled, a panel then leaves about k pairs a query to settle, however long it is.
"""

from collections.abc import Callable, Iterator

from gpuclassic._algorithms.references import References
from gpuclassic._algorithms.screens import Screen
from gpuclassic._backend.blocks import row_blocks
from gpuclassic._backend.devices import Array
from gpuclassic._backend.kernels.language import PACK
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.pairs import Pairs

#: The working memory of a pair that passes a screen, with its score and what that is made from.
LISTED_PAIR_BYTES = 64
_CACHED_QUERIES = 1024
# One lane keeps a query's best, so a GPU must not be handed more than this for it at a time.
_MOST_PAIRS_A_QUERY = 2048


def _whole_packs(count: float) -> int:
    return -(-max(int(count), 1) // PACK) * PACK


def query_blocks(references: References, queries: Matrix, row_bytes: float) -> list[slice]:
    """Blocks of queries that each need ``row_bytes``, besides a few copies of their values."""
    device = references.device
    stays_sparse = references.is_sparse and isinstance(queries, Csr)
    if not stays_sparse and references.metric.name != "precomputed":
        row_bytes += 24 * queries.shape[1]
    if device.is_threaded and references.tree is None:
        # Every panel passes over the block, which should stay in the cache.
        most_rows = max(_CACHED_QUERIES, 2**20 // references.count)
        row_bytes = max(row_bytes, device.budget() / most_rows)
    cost = queries.shape[0] * (references.count + 2048) * references.pair_cost / 128
    return row_blocks(device, queries.shape[0], row_bytes, cost)


def unscreened_count(references: References, queries: int, k: int) -> int:
    """How many references to score outright: at least k, and all if a screen would not repay."""
    device = references.device
    pairs = min(device.call_cost / references.pair_cost, device.budget() / LISTED_PAIR_BYTES)
    if references.count <= min(8 * pairs / queries, _MOST_PAIRS_A_QUERY):
        return references.count
    affordable = min(pairs / queries, _MOST_PAIRS_A_QUERY)
    return min(_whole_packs(max(k, affordable)), references.count)


class Scan:
    """One block of queries on its way through the references."""

    def __init__(self, references: References, queries: Matrix) -> None:
        self.references, self.device = references, references.device
        self.points = references.metric.points(references.comparable(queries))
        self.count = queries.shape[0]

    def _scored(self, pairs: Pairs) -> tuple[Array, Pairs]:
        metric, others = self.references.metric, self.references.points
        return metric.scores(self.points, others, pairs.queries, pairs.references), pairs

    def unscreened(self, stop: int) -> tuple[Array, Pairs]:
        """The scores and pairs of every query with the first references of the order."""
        starts = self.device.arange(self.count + 1) * stop
        everyone = self.device.xp.tile(self.references.order[:stop], (self.count,))
        return self._scored(Pairs(starts, self.device.arange(self.count * stop) // stop, everyone))

    def _width(self, screen: Screen, start: int, k: int) -> int:
        references, room = self.references, self.device.panel_bytes()
        width = room / (self.count * screen.pair_bytes)
        if references.is_embedded and self.count >= 16:  # the panel's own rows are read again
            width = min(width, room / (4 * references.columns))
        if k:  # where calls cost more than settling, panels grow faster
            affordable = self.device.call_cost / (self.count * references.pair_cost)
            width = min(width, start * max(min(affordable, _MOST_PAIRS_A_QUERY) / k, 1))
        return _whole_packs(min(width, references.count - start))

    def _needs_more_digits(self, share: float, start: int, k: int) -> bool:
        """Whether so large a share of the pairs passed that float64 products would be quicker."""
        references = self.references
        can_judge = references.is_embedded and self.count >= 16 and start >= 32 * k
        excess = share - k / max(start, 1)
        return can_judge and excess * references.pair_cost > 4 * (references.columns + 16)

    def screened(
        self, screen: Screen, worst: Callable[[], Array], start: int = 0, k: int = 0
    ) -> Iterator[tuple[Array, Pairs]]:
        """The scores and pairs that may beat ``worst()``, from position ``start`` of the order.

        ``k`` is 0 if ``worst()`` never changes, which leaves no reason to start with short panels.
        """
        references, passing = self.references, screen.open(self.points)
        most = max(self.device.budget() // LISTED_PAIR_BYTES, self.count * PACK)
        width = self._width(screen, start, k)
        while start < references.count:
            stop = min(start + width, references.count)
            pairs = passing(slice(start, stop), references.metric.unrounded(worst()), most)
            if pairs is None:
                width = _whole_packs(width // 2)
                continue
            yield self._scored(pairs)
            share = pairs.queries.shape[0] / (self.count * (stop - start))
            if self._needs_more_digits(share, start, k) and screen is not references.precise_screen:
                screen = references.precise_screen
                passing = screen.open(self.points)
            start, width = stop, min(self._width(screen, stop, k), self._fitting(most, share))

    def _fitting(self, most: int, share: float) -> int:
        """A width at which, if the same share passes again, the pairs can be listed."""
        return _whole_packs(most / (2 * self.count * share) if share else self.references.count)
