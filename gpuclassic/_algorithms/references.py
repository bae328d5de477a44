"""The rows that a search looks through, and the choice of how to look.

Trees and screens are built at the first query that needs them, and kept.
"""

import copy
import functools
import math
from typing import Any

from gpuclassic._algorithms.embedding import Embedding
from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.screens import (
    DirectScreen,
    GivenScreen,
    IntegerScreen,
    ProductScreen,
    Screen,
    SparseScreen,
)
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import Formula
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops import folds
from gpuclassic._ops.box_tree import build_tree
from gpuclassic._ops.pairs import NARROW
from gpuclassic._ops.tree_search import BoxTree, nearest_in_tree

ALWAYS_TREE_COLUMNS = 4
_LEAST_TREE_ROWS = 1024
_OPENED_LEAF_COST = 12  # against screening the same points
_LEAST_PROJECTED = (8192, 96)  # rows and columns
_QUERIES_TO_REPAY_PROJECTION = 512


class References:
    """``rows`` on one device, under ``metric``. For "precomputed", only their number matters."""

    def __init__(self, rows: Matrix, metric: Metric) -> None:
        self.device, self.metric = device_of(rows), metric
        self.count, self.columns = rows.shape
        self.points = metric.points(rows)
        self.is_sparse = isinstance(rows, Csr)
        terms = 8 * rows.size / self.count if self.is_sparse else self.columns
        #: The cost of one canonical score, counted in a matrix product's multiply-adds.
        self.pair_cost = self.device.recheck_cost * (64 + terms * (metric.name != "precomputed"))
        self._screens: dict[tuple[Any, ...], Screen] = {}
        self._queries_seen = 0

    def among(self, members: Array) -> "References":
        """Only these rows, which keep their indices, for a search by panels in this order."""
        part = copy.copy(self)
        part.count, part.order = members.shape[0], members
        part._screens, part._queries_seen, part._tree_that_prunes = {}, 0, None
        vars(part).pop("precise_screen", None)
        return part

    def is_graph(self, queries: Matrix) -> bool:
        """Whether the queries list their only candidates, with their distances."""
        return self.metric.name == "precomputed" and isinstance(queries, Csr)

    def comparable(self, queries: Matrix) -> Matrix:
        """A block of queries, sparse if the references are and dense if they are not."""
        if self.metric.name == "precomputed" or isinstance(queries, Csr) == self.is_sparse:
            return queries
        return Csr.from_dense(queries) if self.is_sparse else dense(queries)

    @functools.cached_property
    def order(self) -> Array:
        """Golden-ratio strides. Every prefix is then a fair sample, even of sorted data."""
        stride = 1 if self.metric.name == "precomputed" else round(self.count * 0.6180339887)
        while math.gcd(stride, self.count) != 1:
            stride += 1
        return self.device.arange(self.count) * stride % self.count

    @property
    def tree_fold(self) -> Formula:
        """The metric of the tree. No Minkowski distance is below the largest difference."""
        return folds.largest if self.metric.name == "minkowski" else self.metric.fold

    @property
    def tree(self) -> BoxTree | None:
        """A tree of boxes, if that is the quickest way."""
        suits = (
            self.device.runs_kernels
            and self.metric.name not in ("cosine", "precomputed")
            and not self.is_sparse
            and self.columns < NARROW
            and self.count >= _LEAST_TREE_ROWS
        )
        return self._tree_that_prunes if suits else None

    @functools.cached_property
    def _tree_that_prunes(self) -> BoxTree | None:
        tree = build_tree(self.points.rows)
        if self.columns <= ALWAYS_TREE_COLUMNS:
            return tree
        probes = take_rows(self.points.rows, self.order[:32])
        k = 8 << self.columns // 2 if self.metric.name == "minkowski" else 8
        opened = to_host(nearest_in_tree(probes, tree, min(k, self.count), self.tree_fold)[1])
        return tree if opened.mean() * _OPENED_LEAF_COST < tree.names.shape[0] else None

    def screen(self, queries: Matrix) -> Screen:
        """The quickest screen for these queries."""
        self._queries_seen += queries.shape[0]
        dtype = self.device.xp.result_type(queries.dtype, self.points.rows.dtype)
        projects = (
            self._queries_seen >= _QUERIES_TO_REPAY_PROJECTION
            and self.count >= _LEAST_PROJECTED[0]
            and self.columns >= _LEAST_PROJECTED[1]
            and self.is_embedded
        )
        key = (
            None if self.is_embedded or self.is_sparse else dtype,
            projects,
            self.device.runs_kernels,
        )
        screen = self._screens.get(key)
        if screen is None:
            self._screens = {}  # one at a time, to bound the memory
            screen = self._screens[key] = self._build_screen(dtype, projects)
        return screen

    @property
    def is_embedded(self) -> bool:
        """Whether the screen works on rounded Euclidean coordinates."""
        if self.is_sparse or self.metric.name == "precomputed":
            return False
        few_columns = self.device.runs_kernels and self.columns <= self.device.direct_columns
        is_euclidean = self.metric.fold is folds.squares
        return self.metric.name == "cosine" or (is_euclidean and not few_columns)

    @functools.cached_property
    def precise_screen(self) -> Screen:
        """A float64 screen, for neighbours too close together for an embedded one to tell apart."""
        embedding = Embedding.around(self.points, self.order, self.device.xp.float64)
        return ProductScreen(self.points, self.order, embedding, kept=False)

    def _build_screen(self, dtype: Any, projects: bool) -> Screen:
        device, points, order = self.device, self.points, self.order
        if self.metric.name == "precomputed":
            return GivenScreen(order)
        if self.is_sparse:
            return SparseScreen(points, order, self.metric)
        if not self.is_embedded:
            return DirectScreen(points, order, self.metric, dtype)
        uses_integers = device.runs_kernels and device.has_quick_int16 and self.columns <= 1 << 16
        embedding = Embedding.around(points, order, device.product_dtype)
        if projects:
            cost = device.recheck_cost * (2 if uses_integers else 1)
            embedding = embedding.projected(points, order, cost)
        if uses_integers:
            return IntegerScreen(points, order, embedding)
        return ProductScreen(points, order, embedding, kept=True)
