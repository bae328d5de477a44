"""Classification and regression by the nearest training rows."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from gpuclassic._algorithms.neighbors import Neighbours
from gpuclassic._algorithms.voting import inverse_distance_weights, winners
from gpuclassic._backend.blocks import fill_rows, tiles
from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.random import draw_seed
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Job, Regressor
from gpuclassic._estimator.targets import as_numbers, as_target, decode, encode
from gpuclassic._ops.votes import tally
from gpuclassic.neighbors._base import NeighborsBase


class _WeightedNeighbors(NeighborsBase):
    _rules: ClassVar = NeighborsBase._rules | {
        "weights": rules.one_of("uniform", "distance") + rules.CALLABLE + rules.NONE
    }

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: str | Callable[[Array], Array] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def _weighted(self, job: Job) -> Neighbours:
        """The neighbours of each query, with their weights in place of their distances."""
        xp, (distances, indices) = job.device.xp, self._nearest(job, None)
        if self.weights == "distance":
            return Neighbours(inverse_distance_weights(distances), indices)
        if not callable(self.weights):
            return Neighbours(xp.ones_like(distances), indices)
        weights = widen(job.device.put(self.weights(job.back(distances))))
        if weights.shape != distances.shape:
            raise ValueError(
                f"The weights function must return the shape that it is given, {distances.shape}, "
                f"not {weights.shape}."
            )
        if not xp.all(xp.isfinite(weights)) or xp.any(xp.sum(weights, axis=1) == 0):
            raise ValueError(
                "The weights function gave a NaN, an infinity, or zero to all the neighbors of a "
                "row. weights='distance' copes with distances of zero."
            )
        return Neighbours(weights, indices)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KNeighborsClassifier(Classifier, _WeightedNeighbors):
    """Classification by a vote among the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
        "distance" weights a neighbour by the inverse of its distance; exact matches, if there are
        any, share the whole vote. A callable maps an array of distances to one of weights.
    tie_break : {"first", "nearest", "random"}, default="first"
        Among classes with equal votes: the lowest, the one with the nearest neighbour, or a
        seeded choice that is the same for a row in any batch.
    random_state : int, RandomState or None, default=None
        Seeds ``tie_break="random"``.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, device
        As in :class:`NearestNeighbors`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        A list of such arrays if y has several columns.
    outputs_2d_ : bool
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, device_
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from gpuclassic import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [8], [9]], list("aabbb"))
    >>> model.predict([[0.5], [7]])
    array(['a', 'b'], dtype='<U1')
    """

    _rules: ClassVar = _WeightedNeighbors._rules | {
        "tie_break": rules.one_of("first", "nearest", "random"),
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: str | Callable[[Array], Array] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_break: str = "first",
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
            device=device,
        )
        self.tie_break = tie_break
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows, without a copy where possible, and their labels."""
        with self._fitting(X, y) as job:
            y = as_target(y, job.X.shape[0], multi_output=True)
            self.outputs_2d_ = y.ndim == 2
            outputs = [y[:, c] for c in range(y.shape[1])] if self.outputs_2d_ else [y]
            classes, codes = zip(*map(encode, outputs), strict=True)
            self.classes_ = list(classes) if self.outputs_2d_ else classes[0]
            self._codes = [job.back(column) for column in codes]
            self._seed = 0  # a fit that needs none must not draw from NumPy's global generator
            if self.tie_break == "random":
                self._seed = draw_seed(check_random_state(self.random_state))
            self._keep(job)
        return self

    def _votes(
        self, job: Job, outcome: Callable[[Array, Array, Array], Array], per_class: bool
    ) -> list[Array]:
        """For each output, ``outcome(totals, choices, indices)``, a tile of queries at a time."""
        device, xp = job.device, job.device.xp
        weights, indices = self._weighted(job)

        def vote(codes: Array, classes: int) -> Array:
            def of_tile(tile: slice) -> Array:
                near = indices[tile, :]
                choices = xp.reshape(xp.take(codes, xp.reshape(near, (-1,))), near.shape)
                return outcome(tally(choices, weights[tile, :], classes), choices, near)

            blocks = tiles(device, indices.shape[0], 16 * (classes + 2 * indices.shape[1]))
            shape, dtype = ((classes,), xp.float64) if per_class else ((), xp.int64)
            return fill_rows(device, of_tile, blocks, shape, dtype)

        return [
            vote(device.put(codes), classes.shape[0])
            for codes, classes in zip(self._codes, self._all_classes(), strict=True)
        ]

    def _all_classes(self) -> list[Array]:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def predict(self, X: Any) -> Array:
        """The winning class of each row. With ``X=None``, of each training row without itself."""
        with self._querying(X) as job:
            given = self.random_state
            seed = int(given) if isinstance(given, int | np.integer) else self._seed
            choose = functools.partial(winners, tie_break=self.tie_break, seed=seed)
            outputs = zip(
                self._all_classes(), self._votes(job, choose, per_class=False), strict=True
            )
            labels = [decode(classes, codes, job.home) for classes, codes in outputs]
            if not self.outputs_2d_:
                return labels[0]
            with job.home.selected():
                return device_of(labels[0]).xp.stack(labels, axis=1)

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the vote: a list of arrays if y had several columns."""

        def shares(totals: Array, *_: Array) -> Array:
            return totals / device_of(totals).xp.sum(totals, axis=1, keepdims=True)

        with self._querying(X) as job:
            outputs = [job.back(output) for output in self._votes(job, shares, per_class=True)]
            return outputs if self.outputs_2d_ else outputs[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsRegressor(Regressor, _WeightedNeighbors):
    """Regression by the weighted mean target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in :class:`KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, device
        As in :class:`NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, device_
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from gpuclassic import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).predict([[0.2]])
    array([15.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows, without a copy where possible, and their targets."""
        with self._fitting(X, y) as job:
            y = as_target(y, job.X.shape[0], multi_output=True, keeps_column=True)
            self._y = job.back(as_numbers(y))
            self._keep(job)
        return self

    def predict(self, X: Any) -> Array:
        """The prediction for each row. With ``X=None``, for each training row without itself."""
        with self._querying(X) as job:
            device, xp = job.device, job.device.xp
            (weights, indices), y = self._weighted(job), device.put(self._y)
            outputs, k = xp.reshape(y, (y.shape[0], -1)), indices.shape[1]

            def means(tile: slice) -> Array:
                near = widen(xp.take(outputs, xp.reshape(indices[tile, :], (-1,)), axis=0))
                shares = weights[tile, :][:, :, None]
                totals = xp.sum(xp.reshape(near, (-1, k, outputs.shape[1])) * shares, axis=1)
                return xp.reshape(totals / xp.sum(shares, axis=1), (-1, *y.shape[1:]))

            blocks = tiles(device, indices.shape[0], 24 * k * outputs.shape[1])
            return job.back(fill_rows(device, means, blocks, y.shape[1:], y.dtype))
