"""The UMAP estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from gpuclassic._algorithms.cells import nearest_others
from gpuclassic._algorithms.copies import Catalogue, distinct_rows, projected
from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.neighbors import Neighbours, nearest
from gpuclassic._algorithms.panels import query_blocks
from gpuclassic._algorithms.references import References
from gpuclassic._algorithms.umap import fuzzy, layout, start
from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._backend.blocks import fill_rows, row_blocks
from gpuclassic._backend.devices import Array, Device, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import Report, progress_bar
from gpuclassic._backend.random import draw_seed
from gpuclassic._backend.sparse import Csr, Matrix, moved, take_rows
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job, on_host
from gpuclassic._ops.forces import Forces
from gpuclassic._ops.segments import indices_of
from gpuclassic.manifold import _supplied
from gpuclassic.neighbors._stored import ALIASES, METRICS, StoredRows

_SMALL = 10_000  # rows, up to which the default is more epochs
_TRANSFORM_EPOCHS = 30
_UNIT = rules.real("a number from 0 to 1", lambda value: 0 <= value <= 1)
_MODERATE = rules.real("a number from 1e-6 to 1e6", lambda value: 1e-6 <= value <= 1e6)
_OPTIONS = rules.instance("a dict", dict) + rules.NONE
_NOT_BUILT = (
    rules.Alternative("False, as densMAP is not built", lambda v: v is False or v is np.False_),
)
_KNN = rules.Alternative(
    "a tuple of indices and distances, with or without a search index",
    lambda v: isinstance(v, tuple | list) and len(v) in (2, 3) and (v[0] is None) == (v[1] is None),
)


def _centred(X: Matrix) -> Array:
    """Each row less its own mean. Correlation is the cosine of these."""
    if isinstance(X, Csr):
        raise ValueError("Metric 'correlation' is not valid for sparse input. Use 'cosine'.")
    device, ones = device_of(X), np.ones(X.shape[1])

    def centred(block: slice) -> Array:
        rows = widen(X[block, :]) - widen(X[block, :1])  # a constant row becomes exactly zero
        return rows - (projected(rows, ones) / X.shape[1])[:, None]

    blocks = row_blocks(device, X.shape[0], 24 * X.shape[1])
    return fill_rows(device, centred, blocks, X.shape[1:], X.dtype)


class UMAP(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredRows):
    """Uniform manifold approximation and projection: a map in which neighbours stay together.

    Each row is joined to its nearest neighbours in a fuzzy graph, and points are moved until their
    similarities ``1 / (1 + a·d²ᵇ)`` have the least cross-entropy with that graph. Equal rows are
    one point.

    Parameters
    ----------
    n_neighbors : int, default=15
        The size of a neighbourhood, which includes the row itself. More shows less detail.
    n_components : int, default=2
    metric : str, default="euclidean"
        Or "manhattan", "chebyshev", "minkowski", "sqeuclidean", "cosine", "correlation" or
        "precomputed".
    metric_kwds : dict, optional
        ``{"p": ...}`` for "minkowski".
    n_epochs : int, optional
        By default 500 for up to 10,000 rows, and 200 for more.
    learning_rate : float, default=1.0
    init : "spectral", "pca", "random" or array of shape (n_samples, n_components)
    min_dist, spread : float, default=0.1 and 1.0
        How close together neighbours may lie, and the scale on which similarity then falls.
    a, b : float, optional
        The curve itself, in place of ``min_dist`` and ``spread``.
    set_op_mix_ratio : float, default=1.0
        From 1, where one row's regard for another joins them, to 0, where it must be mutual.
    local_connectivity : float, default=1.0
        How many neighbours each row reaches at full strength.
    repulsion_strength : float, default=1.0
    negative_sample_rate : int, default=5
        The rows that push a point away each time that a neighbour pulls it.
    precomputed_knn : (indices, distances), optional
        Each row's neighbours, with or without the row itself. They replace the search in ``fit``.
    target_metric : str, default="categorical"
        How ``y`` is compared: as labels, of which -1 is unknown, or by "euclidean" or "manhattan".
    target_weight : float, default=0.5
        From 0 to 1: how much ``y`` counts against X.
    target_n_neighbors : int, default=-1
        ``n_neighbors`` for a numeric ``y``, if it differs.
    force_approximation_algorithm : bool, default=False
        Allow the approximate search at any size. Otherwise it starts above 16,000 rows.
    random_state : int or RandomState, optional
        A seed costs no speed, and gives the same map for any ``n_jobs``.
    transform_seed : int, default=42
    verbose : bool, default=False
    output_metric, transform_mode, densmap, output_dens
        Only umap-learn's defaults are built.
    low_memory, angular_rp_forest, transform_queue_size, unique
        Accepted for umap-learn's sake. None changes the result.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int, optional
        The most CPU threads. By default, every core.

    Attributes
    ----------
    embedding_ : array of shape (n_samples, n_components)
    graph_ : sparse matrix of shape (n_samples, n_samples)
        The symmetric strengths. A repeated row is joined to its first copy alone, with strength 1.
    rhos_, sigmas_ : arrays of shape (n_samples,)
        The distance within which a row reaches others fully, and the scale of the fall beyond it.
    a_, b_ : float
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from gpuclassic import UMAP, KNeighborsClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = UMAP(random_state=0).fit(X[::2])
    >>> model.embedding_.shape
    (899, 2)
    >>> voter = KNeighborsClassifier().fit(model.embedding_, y[::2])
    >>> voter.score(model.transform(X[1::2]), y[1::2]) > 0.95
    True
    """

    _rules: ClassVar = {
        "n_neighbors": rules.integer(2),
        "n_components": rules.integer(1),
        "metric": rules.one_of(*METRICS, "correlation", *ALIASES),
        "metric_kwds": _OPTIONS,
        "output_metric": rules.one_of("euclidean"),
        "n_epochs": rules.integer(0) + rules.NONE,
        "learning_rate": rules.real("a number from 0 to 1e6", lambda value: 0 <= value <= 1e6),
        "init": rules.one_of("spectral", "pca", "random", "auto") + rules.ARRAY,
        "min_dist": rules.TOLERANCE,
        "spread": rules.real("a number from 0.001 to 1000", lambda value: 1e-3 <= value <= 1e3),
        "low_memory": rules.BOOLEAN,
        "set_op_mix_ratio": _UNIT,
        "local_connectivity": rules.TOLERANCE,
        "repulsion_strength": rules.real("a number from 0 to 1e6", lambda value: 0 <= value <= 1e6),
        "negative_sample_rate": rules.integer(0),
        "transform_queue_size": rules.POSITIVE,
        "a": _MODERATE + rules.NONE,
        "b": _MODERATE + rules.NONE,
        "random_state": rules.RANDOM_STATE,
        "angular_rp_forest": rules.BOOLEAN,
        "target_n_neighbors": rules.integer(2) + rules.real("-1", lambda value: value == -1),
        "target_metric": rules.one_of("categorical", "euclidean", "l2", "manhattan", "l1"),
        "target_weight": _UNIT,
        "transform_seed": rules.integer(0),
        "transform_mode": rules.one_of("embedding"),
        "force_approximation_algorithm": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
        "unique": rules.BOOLEAN,
        "densmap": _NOT_BUILT,
        "output_dens": _NOT_BUILT,
        "precomputed_knn": (_KNN, *rules.NONE),
    }

    def __init__(
        self,
        n_neighbors: int = 15,
        n_components: int = 2,
        metric: str = "euclidean",
        metric_kwds: dict[str, Any] | None = None,
        *,
        output_metric: str = "euclidean",
        n_epochs: int | None = None,
        learning_rate: float = 1.0,
        init: Any = "spectral",
        min_dist: float = 0.1,
        spread: float = 1.0,
        low_memory: bool = True,
        set_op_mix_ratio: float = 1.0,
        local_connectivity: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        transform_queue_size: float = 4.0,
        a: float | None = None,
        b: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        angular_rp_forest: bool = False,
        target_n_neighbors: int = -1,
        target_metric: str = "categorical",
        target_weight: float = 0.5,
        transform_seed: int = 42,
        transform_mode: str = "embedding",
        force_approximation_algorithm: bool = False,
        verbose: bool = False,
        unique: bool = False,
        densmap: bool = False,
        output_dens: bool = False,
        precomputed_knn: Any = (None, None, None),
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.metric_kwds = metric_kwds
        self.output_metric = output_metric
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.init = init
        self.min_dist = min_dist
        self.spread = spread
        self.low_memory = low_memory
        self.set_op_mix_ratio = set_op_mix_ratio
        self.local_connectivity = local_connectivity
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.transform_queue_size = transform_queue_size
        self.a = a
        self.b = b
        self.random_state = random_state
        self.angular_rp_forest = angular_rp_forest
        self.target_n_neighbors = target_n_neighbors
        self.target_metric = target_metric
        self.target_weight = target_weight
        self.transform_seed = transform_seed
        self.transform_mode = transform_mode
        self.force_approximation_algorithm = force_approximation_algorithm
        self.verbose = verbose
        self.unique = unique
        self.densmap = densmap
        self.output_dens = output_dens
        self.precomputed_knn = precomputed_knn
        self.device = device
        self.n_jobs = n_jobs

    def _work(self, X: Matrix, fitting: bool) -> float:
        return super()._work(X, fitting) + X.shape[0] * (2e5 if fitting else 3e4)

    def _curve(self) -> tuple[float, float]:
        if self.a is not None and self.b is not None:
            return float(self.a), float(self.b)
        if self.a is not None or self.b is not None:
            raise ValueError("Give both a and b, or neither.")
        if self.min_dist > self.spread:
            raise ValueError(f"min_dist={self.min_dist} must not exceed spread={self.spread}.")
        return layout.curve_through(float(self.min_dist), float(self.spread))

    def _descent(self, epochs: int, seed: int) -> layout.Descent:
        repulsion, draws = float(self.repulsion_strength), int(self.negative_sample_rate)
        unit = float(self.spread) if self.a is None else 1.0
        forces = Forces(self.a_, self.b_, repulsion, draws)
        return layout.Descent(forces, epochs, self.learning_rate, seed, unit)

    def _target(self, y: Any, job: Job) -> tuple[Array | None, Array | None]:
        """The checked ``y``, and a number for each row that is equal where ``y`` is."""
        if y is None:
            return None, None
        if self.target_metric == "categorical":
            return (codes := _supplied.class_codes(y, job.X.shape[0], job.device)), codes
        values = _supplied.numeric_target(y, job.X.shape[0], job.device)
        return values, distinct_rows(values, None)[1]

    def _lists_neighbours(self) -> bool:
        return self.precomputed_knn is not None and self.precomputed_knn[0] is not None

    def _keep(self, job: Job) -> None:
        """Store rows that are as the metric sees them."""
        self._centres_rows = self.metric == "correlation"
        name = "cosine" if self._centres_rows else self.metric
        self._store(job, self._metric_named(name, 2, "metric_kwds"))
        self._catalogues: dict[Device, Catalogue] = {}

    def _keep_distinct(self, job: Job, tags: Array | None) -> tuple[Array, Array]:
        """Keep one of each set of equal rows. Returns which, and each row's place among them."""
        X = _centred(job.X) if self.metric == "correlation" else job.X
        kept = places = job.device.arange(X.shape[0])
        if self.metric != "precomputed" and not self._lists_neighbours():
            kept, places = distinct_rows(X, tags)
            X = X if kept.shape == places.shape else take_rows(X, kept)
        self._keep(job if X is job.X else job._replace(X=X, source=moved(X, job.home)))
        return kept, places

    def _neighbours(self, references: References, generator: np.random.RandomState) -> Neighbours:
        X, k = references.points.rows, min(int(self.n_neighbors), references.count) - 1
        if self._lists_neighbours():
            return _supplied.listed_neighbours(
                self.precomputed_knn, X.shape[0], k, references.device
            )
        if references.is_graph(X):
            return _supplied.stored_neighbours(references, X, k, is_own=True)
        return nearest_others(references, k, generator, self.force_approximation_algorithm)

    def _supervised(
        self, graph: Graph, target: Array, tags: Array, generator: np.random.RandomState
    ) -> Graph:
        if self.target_metric == "categorical":
            return fuzzy.with_classes(graph, target, float(self.target_weight))
        size = self.n_neighbors if self.target_n_neighbors == -1 else self.target_n_neighbors
        references = References(target, Metric(ALIASES.get(self.target_metric, self.target_metric)))
        found = nearest_others(references, min(int(size), graph.count) - 1, generator)
        return fuzzy.with_target(graph, found, tags, float(self.target_weight))

    def _start(self, graph: Graph, X: Matrix, generator: np.random.RandomState) -> Array:
        dimensions = int(self.n_components)
        if self.init == "random":
            return start.random_start(X, graph.count, dimensions, generator)
        if self.init == "pca":
            return start.principal_start(X, dimensions, generator)
        return start.spectral_start(graph, X, dimensions, generator)

    def _fit(self, job: Job, y: Any, report: Report) -> None:
        device, count, dimensions = job.device, job.X.shape[0], int(self.n_components)
        xp, generator = device.xp, check_random_state(self.random_state)
        self.a_, self.b_ = self._curve()
        is_named = isinstance(self.init, str)
        begin = None if is_named else _supplied.given_start(self.init, count, dimensions, device)
        target, tags = self._target(y, job)
        kept, places = self._keep_distinct(job, tags)
        references = self._references_on(device)
        if references.count == 1:
            graph, rhos = Graph.without_edges(device, 1), device.zeros(1, xp.float64)
            positions, sigmas = device.zeros((1, dimensions), xp.float32), rhos
        else:
            report("neighbours", 0, 1)
            found = self._neighbours(references, generator)
            report("graph", 0, 1)
            graph, rhos, sigmas = fuzzy.fuzzy_graph(
                found, float(self.local_connectivity), float(self.set_op_mix_ratio)
            )
            twins = fuzzy.lowest_twins(found) if y is None else device.arange(graph.count)
            del found
            if tags is not None:
                target = xp.take(target, kept, axis=0)
                graph = self._supervised(graph, target, tags[kept], generator)
            report("start", 0, 1)
            X = references.points.rows
            begin = self._start(graph, X, generator) if is_named else xp.take(begin, kept, axis=0)
            usual = 500 if graph.count <= _SMALL else 200
            epochs = usual if self.n_epochs is None else int(self.n_epochs)
            descent = self._descent(epochs, draw_seed(generator))
            positions = layout.laid_out(
                graph, start.standardised(begin, generator), descent, report
            )
            positions = xp.take(positions, twins, axis=0)
        self._positions = job.back(positions.T)
        self.embedding_ = job.back(xp.take(positions, places, axis=0), job.X.dtype)
        self.rhos_, self.sigmas_ = job.back(rhos[places]), job.back(sigmas[places])
        self.graph_ = job.home.put_sparse(graph.with_copies(to_host(kept), to_host(places)))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Map the rows. With ``y``, rows whose targets differ are kept apart."""
        with self._fitting(X) as job, progress_bar("UMAP", bool(self.verbose)) as report:
            self._fit(job, y, report)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return a copy of ``embedding_``."""
        embedding = self.fit(X, y).embedding_
        with (device := device_of(embedding)).selected():
            return device.xp.astype(embedding, embedding.dtype, copy=True)

    def _placed_among(self, references: References, queries: Matrix, fixed: Array) -> Array:
        device, k = references.device, max(min(int(self.n_neighbors), references.count) - 1, 1)
        if references.is_graph(queries):
            found = _supplied.stored_neighbours(references, queries, k, is_own=False)
        else:
            found = nearest(references, queries, k)
        epochs = _TRANSFORM_EPOCHS if self.n_epochs is None else int(self.n_epochs) // 3
        descent = self._descent(epochs, int(self.transform_seed) % 2**64)
        connectivity = max(float(self.local_connectivity) - 1, 0.0)

        def place(block: slice) -> Array:
            own = Neighbours(*(part[block, :] for part in found))
            strengths = fuzzy.memberships(own.distances, connectivity).strengths
            return layout.placed(own, strengths, fixed, descent)

        count = queries.shape[0]
        blocks = row_blocks(device, count, 64 * k + 32 * fixed.shape[0], count * k * epochs * 8)
        return fill_rows(device, place, blocks, fixed.shape[:1], device.xp.float32)

    def _equal_rows(self, references: References, queries: Matrix) -> Array:
        """The stored row that is equal to each query, or -1. It saves those queries a search."""
        device, count = references.device, queries.shape[0]
        if references.metric.name == "precomputed":
            return device.full(count, -1, device.xp.int64)
        if device not in self._catalogues:
            self._catalogues[device] = Catalogue(references.points.rows)
        catalogue, blocks = self._catalogues[device], query_blocks(references, queries, 64)

        def equals(block: slice) -> Array:
            return catalogue.first_equal(references.comparable(queries[block, :]))

        return fill_rows(device, equals, blocks, (), device.xp.int64)

    def transform(self, X: Any) -> Array:
        """Place rows in the fitted map, each without regard to the others.

        A row that is equal to a training row gets its position, and one that is nearly so lies
        beside it.
        """
        with self._applying(X) as job:
            self._check_distances(job.X)
            xp, references = job.device.xp, self._references_on(job.device)
            queries = _centred(job.X) if self._centres_rows else job.X
            fixed = job.device.put(self._positions)
            equals = self._equal_rows(references, queries)
            is_new = equals < 0
            positions = xp.take(fixed.T, xp.where(is_new, 0, equals), axis=0)
            if (new := indices_of(is_new)).shape[0]:
                queries = queries if new.shape == equals.shape else take_rows(queries, new)
                positions[is_new] = self._placed_among(references, queries, fixed)
            return job.back(positions, job.X.dtype)

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self._lists_neighbours():
            state["precomputed_knn"] = tuple(map(on_host, self.precomputed_knn))
        return state | {"_catalogues": {}} if "_catalogues" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = self.metric != "correlation"
        return tags
