"""The weight, impurity and answer of every node in a level.

Each node has a fixed-point scale of its own, so a huge weight or target blurs only the nodes that
hold it.
"""

from typing import NamedTuple

from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.kernels.language import truncate, widen
from gpuclassic._ops.segments import Segments, indices_of
from gpuclassic._ops.trees import impurity
from gpuclassic._ops.trees.cuts import Contents
from gpuclassic._ops.trees.impurity import Criterion, power_below
from gpuclassic._ops.trees.summaries import (
    Samples,
    class_mixtures,
    node_extremes,
    quantise,
    scale_of,
    term_totals,
)

_TINIEST = 2.0**-900  # gains stay finite


class Summary(NamedTuple):
    contents: Contents
    gains: Array  # the whole numbers in a unit of weight
    weights: Array
    impurities: Array
    is_mixed: Array
    means: Array | None  # of a regression target

    def with_lightest(self, lightest: Array) -> Contents:
        """The contents, for a search in which a child must weigh ``lightest``."""
        xp = device_of(lightest).xp
        whole = xp.ceil(xp.minimum(lightest, self.weights) * self.gains)
        return self.contents._replace(lightest=xp.maximum(truncate(whole), self.contents.lightest))

    def answers(self, leaves: Array) -> tuple[Array, Array, Array]:
        """What some nodes predict, as (node, column, share) triples without the zero shares."""
        xp = device_of(leaves).xp
        if self.means is not None:
            return leaves, xp.zeros_like(leaves), self.means[leaves]
        classes = self.contents.totals.shape[1]
        totals = xp.reshape(xp.take(self.contents.totals, leaves, axis=0), (-1,))
        cells = indices_of(totals > 0)
        nodes = leaves[cells // classes]
        return nodes, cells % classes, widen(totals[cells]) / widen(self.contents.weight[nodes])


class Scorer:
    """Scores ``targets``: int32 labels of ``classes`` classes, or float64 if there are 0 classes.

    ``whole_total`` is the weight of a tree if all its weights are whole numbers.
    """

    def __init__(self, targets: Array, classes: int, is_entropy: bool, whole_total: int | None):
        self.device = device = device_of(targets)
        self.targets, self.width = targets, max(classes, 1)
        self.classes = classes and max(classes, 2)  # one class is scored as two
        self.table, self.table_scale = device.zeros(1, device.xp.int64), None
        most = max(8 * targets.shape[0], 1 << 16) if is_entropy else (1 << 31) - 1
        self.is_whole = bool(classes and whole_total and whole_total <= most)
        term = impurity.scaled_x_log_x if is_entropy else impurity.scaled_square
        if whole_total and self.is_whole:
            term = impurity.listed_x_log_x if is_entropy else impurity.whole_square
            if is_entropy:
                weights = device.arange(whole_total + 1)
                self.table_scale = scale_of(weights[-1:])
                self.table = impurity.scaled_x_log_x(weights, self.table_scale, self.table)
        self.term, by_class = term, is_entropy or classes > 2
        scanned = term if by_class else impurity.whole_square  # unused, so one build serves all
        self.criterion = Criterion(scanned, classes > 0, by_class, is_entropy)

    def prepared(self, samples: Samples) -> Samples:
        """Whole weights need no scale, so their terms are made once and move with the samples."""
        if not self.is_whole:
            return samples
        xp, (rows, weights) = self.device.xp, samples
        terms = xp.stack([xp.astype(weights, xp.int32), xp.take(self.targets, rows)], axis=1)
        return Samples(rows, terms)

    def _frames(self, nodes: Segments, samples: Samples) -> tuple[Array, Array]:
        """The scales for ``quantise``, and whether each node's targets differ."""
        xp = self.device.xp
        found = node_extremes(nodes, samples, self.targets)
        heaviest, high, low = found[:, 0], found[:, 1], -found[:, 2]
        bound = power_below(heaviest * widen(nodes.sizes) + _TINIEST)
        centre = xp.where(low > 0, low, xp.where(high < 0, high, 0.0))
        reach = power_below(xp.maximum(high - centre, centre - low) + _TINIEST)
        return xp.stack([2.0**60 / bound, centre, 0.5 / reach], axis=1), high > low

    def surely_allowed(
        self, nodes: Segments, samples: Samples, gains: Array, contents: Contents, fewest: int
    ) -> Array:
        """A weight with which a side has ``fewest`` samples and is heavy enough; or 0 if any is."""
        xp = self.device.xp
        least = widen(xp.where(contents.lightest > 1, contents.lightest, 0))
        if fewest > 1:
            if self.is_whole:
                samples = Samples(samples.rows, widen(samples.weights[:, 0]))
            rounding = 0 if self.is_whole else 1
            heaviest = node_extremes(nodes, samples, self.targets)[:, 0] * gains + rounding
            least = xp.maximum(least, (fewest - 1) * heaviest + 0.5)
        return xp.where(least > 0, least + 2.0**-40 * widen(contents.weight), least)

    def summarise(self, nodes: Segments, samples: Samples) -> Summary:
        device, labelled = self.device, self.classes > 0
        xp, means = device.xp, None
        if self.is_whole:
            frames = device.full((nodes.count, 3), 1.0, xp.float64)
            terms = samples.weights
        else:
            frames, is_mixed = self._frames(nodes, samples)
            terms = quantise(nodes, samples, self.targets, frames, labelled)
        totals = term_totals(terms, nodes, self.classes)
        if labelled:
            found = class_mixtures(totals, self.table, self.term)
            weight, purity, if_pure, present = (found[row, :] for row in range(4))
            scale, is_mixed, unit = scale_of(weight), present > 1, widen(if_pure)
            if self.criterion.is_entropy:
                used = scale if self.table_scale is None else self.table_scale
                unit = widen(weight) * used * 2.0**25
            impurities = widen(if_pure - purity) / unit
        else:
            purity = weight = device.put(totals[:, 0])
            scale = widen(weight)
            mean, square = widen(totals[:, 1]) / scale, widen(totals[:, 2]) / scale
            impurities = (square - mean * mean) / frames[:, 2] / frames[:, 2]
            means = frames[:, 1] + mean / frames[:, 2]
        by_node = (nodes.begins, nodes.sizes, totals, weight, purity, scale, xp.ones_like(weight))
        contents, gains = Contents(terms, self.table, *by_node), frames[:, 0]
        impurities = xp.where(impurities > 0, impurities, 0.0)
        return Summary(contents, gains, widen(weight) / gains, impurities, is_mixed, means)
