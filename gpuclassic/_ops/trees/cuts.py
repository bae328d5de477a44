"""The best place to cut each run in two."""

from typing import NamedTuple

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    Array,
    Formula,
    formula,
    lane_items,
    prefetch,
    where,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.segments import Segments, first_best, order_by
from gpuclassic._ops.trees.impurity import Criterion, split_score
from gpuclassic._ops.trees.runs import Runs

NO_SPLIT = float("-inf")
_AHEAD, _IN_CACHE = 16, 4096  # samples


class Contents(NamedTuple):
    """What a level's nodes hold, as far as scoring needs it."""

    terms: Array  # of each sample
    table: Array  # of the criterion's term
    # The rest are by node.
    begins: Array  # the first of its terms
    sizes: Array
    totals: Array
    weight: Array
    purity: Array  # the sum of its classes' terms
    scale: Array
    lightest: Array  # the least weight that a child may have, at least 1

    def width(self, criterion: Criterion) -> int:
        """How many of the totals a scan keeps: each class's weight, or a weight and a sum."""
        return self.totals.shape[1] if criterion.labelled else 2


class Passed(NamedTuple):
    """The samples of each run's node that are on the left before the run begins.

    Runs that come with this are taken to be long, and are scanned in the way that suits those.
    """

    counts: Array
    totals: Array

    @classmethod
    def nothing(cls, nodes: Array, contents: Contents, criterion: Criterion) -> "Passed":
        device = device_of(nodes)
        totals = device.zeros((nodes.shape[0], contents.width(criterion)), device.xp.int64)
        return cls(device.xp.zeros_like(nodes), totals)


def _class_sums(
    runs: Segments, nodes: Array, terms: Array, before: Array, contents: Contents, term: Formula
) -> tuple[Array, Array]:
    """Each side's sum of terms after each sample, from the change in its own class's term."""
    xp, weights, labels, owners = runs.held_by.xp, terms[:, 0], terms[:, 1], runs.owners
    totals, scales, table = (
        xp.take(contents.totals, nodes, axis=0),
        contents.scale[nodes],
        contents.table,
    )
    cells = owners * totals.shape[1] + labels
    order = order_by(cells)
    after = Segments.of_equals(cells[order]).sums_so_far(weights[order])[xp.argsort(order)]
    after += before[owners, labels]
    rest, given = totals[owners, labels] - after, (scales[owners], table)
    left = term(after, *given) - term(after - weights, *given)
    right = term(rest, *given) - term(rest + weights, *given)
    firsts = [
        xp.sum(term(side, scales[:, None], table), axis=1) for side in (before, totals - before)
    ]
    return firsts[0][owners] + runs.sums_so_far(left), firsts[1][owners] + runs.sums_so_far(right)


@op
def best_cuts(
    nodes: Array,
    runs: Runs,
    contents: Contents,
    criterion: Criterion,
    fewest: int,
    late: bool,
    passed: Passed | None = None,
) -> tuple[Array, Array]:
    """The best score of a run's first samples against the rest of its node, and their number.

    ``nodes`` has the node of each run. A run need not list its whole node, and a sample of negative
    weight goes back to the rest. Each side needs ``fewest`` samples. Equal scores go to the first
    cut, or to the last if ``late``. With no allowed cut, the results are ``NO_SPLIT`` and 0.
    """
    device, (keys, segments, shift) = device_of(nodes), runs
    xp, (term, labelled, by_class, is_entropy) = device.xp, criterion
    if segments.total == 0:
        return device.full(nodes.shape, NO_SPLIT, xp.float64), xp.zeros_like(nodes)
    (counts, before), owners = passed or Passed.nothing(nodes, contents, criterion), segments.owners
    of_runs, nodes, cuts = nodes, nodes[owners], segments.counted_from(xp.ones_like(nodes))
    places = keys[: segments.total] & (1 << shift) - 1
    terms = xp.take(contents.terms, contents.begins[nodes] + places, axis=0)
    n_left = (xp.sum(before, axis=1) if labelled else before[:, 0])[owners]
    n_left += segments.sums_so_far(terms[:, 0])
    n_right, on_left = contents.weight[nodes] - n_left, counts[owners] + cuts
    if by_class:
        left, right = _class_sums(segments, of_runs, terms, before, contents, term)
    else:
        left = segments.sums_so_far(terms[:, 0] * terms[:, 1] if labelled else terms[:, 1])
        left += before[:, 1][owners]
        right = contents.totals[:, 1][nodes] - left
    ranks = xp.concat([keys >> shift, xp.full_like(keys[:1], -1)])[: segments.total + 1]
    lightest = contents.lightest[nodes]
    allowed = (ranks[:-1] != ranks[1:]) & (n_left >= lightest) & (n_right >= lightest)
    allowed &= (on_left >= fewest) & (on_left <= contents.sizes[nodes] - fewest)
    n_left, n_right = xp.where(allowed, n_left, 1), xp.where(allowed, n_right, 1)
    given = (left, right, n_left, n_right, contents.scale[nodes], contents.table)
    scores = split_score(*given, term=term, by_class=by_class, is_entropy=is_entropy)
    scores = xp.where(allowed, scores, NO_SPLIT)
    order = order_by(segments.owners, -scores, -cuts if late else cuts)
    best = order[xp.where(segments.sizes > 0, segments.begins, 0)]
    found = (segments.sizes > 0) & allowed[best]
    return xp.where(found, scores[best], NO_SPLIT), xp.where(found, cuts[best], 0)


@kernel()
def _piece_totals(
    before: Array,
    keys: Array,
    edges: Array,
    owners: Array,
    nodes: Array,
    mask: int,
    terms: Array,
    begins: Array,
    *,
    labelled: bool,
) -> None:
    for piece in lane_items():
        begin = begins[nodes[owners[piece]]]
        for at in range(edges[piece], edges[piece + 1]):
            sample = begin + (keys[at] & mask)
            if labelled:
                before[piece, terms[sample, 1]] += terms[sample, 0]
            else:
                before[piece, 0] += terms[sample, 0]
                before[piece, 1] += terms[sample, 1]


@formula
def _may_cut(keys: Array, at: int, mask: int, cut: int, least: int, most: int) -> bool:
    rises = at + 1 == keys.shape[0] or keys[at + 1] > keys[at] | mask
    return rises and cut >= least and cut <= most


@kernel()
def _best_cuts(
    scores: Array,
    cuts: Array,
    before: Array,
    keys: Array,
    starts: Array,
    edges: Array,
    owners: Array,
    nodes: Array,
    mask: int,
    terms: Array,
    table: Array,
    begins: Array,
    sizes: Array,
    totals: Array,
    weights: Array,
    purities: Array,
    scales: Array,
    lightests: Array,
    fewest: int,
    passed_counts: Array,
    passed: Array,
    *,
    term: Formula,
    labelled: bool,
    by_class: bool,
    is_entropy: bool,
    late: bool,
    is_long: bool,
) -> None:
    """A piece's row of ``before`` has the totals of its run's earlier pieces, and is scratch."""
    for piece in lane_items():
        start, node = starts[owners[piece]], nodes[owners[piece]]
        begin, weight, scale, lightest = begins[node], weights[node], scales[node], lightests[node]
        own, total = min(piece, before.shape[0] - 1), totals[node, 1]
        least, most = fewest, sizes[node] - fewest
        n_left, left, right = 0, 0, purities[node]
        if edges[piece] == start and (by_class or is_long):
            for c in range(before.shape[1]):
                before[own, c] = 0
        if is_long:
            least, most = least - passed_counts[owners[piece]], most - passed_counts[owners[piece]]
            for c in range(before.shape[1]):
                before[own, c] += passed[owners[piece], c]
        has_begun = is_long or edges[piece] > start
        if has_begun and by_class:
            right = 0
            for c in range(before.shape[1]):
                n_left += before[own, c]
                left += term(before[own, c], scale, table)
                right += term(totals[node, c] - before[own, c], scale, table)
        elif has_begun:
            left = before[own, 1]
            n_left = before[own, 0] + left if labelled else before[own, 0]
        if is_long and edges[piece] == start:
            for at in range(begin, begin + min(edges[piece + 1] - start, _IN_CACHE), 4):
                prefetch(terms, 2 * at)
        best, best_cut, last = NO_SPLIT, 0, keys.shape[0] - 1
        for at in range(edges[piece], edges[piece + 1]):
            key, cut = keys[at], at + 1 - start
            moved, second = terms[begin + (key & mask), 0], terms[begin + (key & mask), 1]
            if is_long:  # its terms are not in the cache
                prefetch(terms, 2 * (begin + (keys[min(at + _AHEAD, last)] & mask)))
            else:
                prefetch(terms, 2 * (begin + edges[piece + 1] - start + cut))  # the next node's
            n_left += moved
            if by_class:
                had = before[own, second]
                rest = totals[node, second] - had
                before[own, second] = had + moved
                left += term(had + moved, scale, table) - term(had, scale, table)
                right += term(rest - moved, scale, table) - term(rest, scale, table)
            else:
                left += moved * second if labelled else second
                right = total - left
            n_right = weight - n_left
            lighter = min(n_left, n_right)
            if is_long or (lighter >= lightest and _may_cut(keys, at, mask, cut, least, most)):
                score = split_score(
                    left,
                    right,
                    n_left,
                    n_right,
                    scale,
                    table,
                    term=term,
                    by_class=by_class,
                    is_entropy=is_entropy,
                )
                wins = score >= best if late else score > best
                if not is_long:  # a win is hard to foresee in a short run, and rare in a long one
                    best, best_cut = where(wins, score, best), where(wins, cut, best_cut)
                elif wins and lighter >= lightest and _may_cut(keys, at, mask, cut, least, most):
                    best, best_cut = score, cut
        scores[piece], cuts[piece] = best, best_cut


@best_cuts.fast
def _best_cuts_fast(
    nodes: Array,
    runs: Runs,
    contents: Contents,
    criterion: Criterion,
    fewest: int,
    late: bool,
    passed: Passed | None = None,
) -> tuple[Array, Array]:
    device, pieces = device_of(nodes), runs.segments.pieces
    xp, mask = device.xp, (1 << runs.shift) - 1
    needs_rows = device.piece_length and (criterion.by_class or passed or not pieces.are_whole)
    before = device.zeros((pieces.size if needs_rows else 1, contents.width(criterion)), xp.int64)
    where_from = (*pieces[:2], nodes, mask)
    if not pieces.are_whole:
        inputs = (runs.keys, *where_from, contents.terms, contents.begins)
        _piece_totals.launch(pieces.size, before, *inputs, labelled=criterion.labelled)
        before = pieces.sums_before(before)
    scores, cuts = device.empty(pieces.size, xp.float64), device.empty(pieces.size, xp.int64)
    _best_cuts.launch(
        pieces.size,
        *(scores, cuts, before, runs.keys, runs.segments.starts, *where_from, *contents, fewest),
        *(passed or (nodes, before)),
        **criterion._asdict(),
        late=late,
        is_long=passed is not None,
    )
    if pieces.are_whole:
        return scores, cuts
    priorities = (1 << 31) - 1 - cuts if late else cuts
    best = first_best(scores, priorities, Segments(pieces.firsts, pieces.size, pieces.size))
    return scores[best], cuts[best]
