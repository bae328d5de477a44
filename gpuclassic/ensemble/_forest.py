"""Random forests."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from gpuclassic._algorithms.trees.forest import Task, grow_forest
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.sampling import DrawnRows, EveryRow, Subsample
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._backend.progress import progress_bar
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job
from gpuclassic.ensemble import _samples
from gpuclassic.ensemble._base import Ensemble, PackedMembers, unfitted_member
from gpuclassic.ensemble._samples import Sample
from gpuclassic.tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuclassic.tree._base import (
    CLASS_CRITERIA,
    GROWTH_RULES,
    REGRESSION_CRITERIA,
    TreeClassifier,
    TreeModel,
    TreeRegressor,
)
from gpuclassic.tree._classes import DecisionTree

_RULES = {
    **GROWTH_RULES,
    "n_estimators": rules.integer(1),
    "bootstrap": rules.BOOLEAN,
    "oob_score": rules.BOOLEAN + rules.CALLABLE,
    "verbose": rules.VERBOSE,
    "warm_start": rules.BOOLEAN,
    "max_samples": rules.integer(1) + rules.FINITE_FLOAT + rules.NONE,
    "feature_sampling": rules.one_of("node", "tree"),
}


class Forest(Ensemble, TreeModel):
    bootstrap: bool
    oob_score: bool | Callable[[Any, Any], float]
    verbose: int
    max_samples: float | None
    feature_sampling: str

    estimator_params = ("criterion", *GROWTH_RULES)
    _member: ClassVar[type[DecisionTree]]
    _balances_weights = True

    @property
    def estimator(self) -> DecisionTree:
        """The kind of member."""
        return self._member()

    def _tree_count(self) -> int:
        return int(self.n_estimators)

    def _packed(self) -> Packed:
        return self._packed_members.of(self.estimators_, self._categories)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples can only be set if bootstrap=True.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation is only available if bootstrap=True.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. With ``bootstrap``, weights are the rows' chances of being drawn."""
        with self._fitting(X, y) as job:
            before = getattr(self, "classes_", None)
            kept, seeds = self._kept_and_seeds()
            rebalances = self.bootstrap and self.class_weight == "balanced_subsample"
            task, weights = self._training(job, y, sample_weight, weighs_classes=not rebalances)
            self._check_same_classes(before)
            by_tree, rows = self.feature_sampling == "tree", job.X.shape[0]
            task = task._replace(
                limits=replace(task.limits, draws_by_tree=by_tree, shuffles_ties=True)
            )
            sampler: EveryRow | DrawnRows
            if self.bootstrap:
                draw = _samples.plan_draw(rows, self.max_samples, weights, replace=True)
                labels = task.targets if rebalances else None
                sampler = DrawnRows(job.device, draw, labels=labels, classes=task.classes)
            else:
                draw, sampler = Subsample(rows, rows, None), EveryRow(job.device, rows, weights)
            with progress_bar(type(self).__name__, bool(self.verbose)) as report:
                trees = grow_forest(task, sampler, seeds, report) if seeds else []
            self.estimator_ = self._member(**{p: getattr(self, p) for p in self.estimator_params})
            codes = np.arange(task.classes, dtype=np.float64) if task.classes else None
            parent = unfitted_member(self.estimator_, self, job, codes)
            parent._gappy = self._gappy
            self.estimators_ = kept + list(map(parent._sibling, trees, seeds))
            for member, seed in zip(self.estimators_[len(kept) :], seeds, strict=True):
                member._sample = Sample(draw, seed)
            self._packed_members = PackedMembers()
            self._packed()
            self._score_out_of_bag(job, task)
        return self

    def _score_out_of_bag(self, job: Job, task: Task) -> None:
        name = "oob_decision_function_" if task.classes else "oob_prediction_"
        self._forget(name, "oob_score_")
        if self.oob_score:
            samples = [member._sample for member in self.estimators_]
            _samples.check_out_of_bag(samples, job.X.shape[0])
            usual = accuracy_score if task.classes else r2_score
            estimates, self.oob_score_ = _samples.out_of_bag_estimates(
                *_samples.out_of_bag_sums(self._packed(), samples, job),
                task.targets,
                self.oob_score if callable(self.oob_score) else usual,
                labelled=task.classes > 0,
            )
            setattr(self, name, job.back(estimates))

    def apply(self, X: Any) -> Array:
        """The number of each row's leaf in each member's ``tree_``, as (rows, trees)."""
        with self._applying(X) as job:
            numbers = [member.tree_.grown.preorder for member in self.estimators_]
            roots = job.device.put(np.cumsum([0, *map(len, numbers[:-1])]))
            leaves = self._packed().leaves(job.X, job.has_gaps)
            return job.back(job.device.put(np.concatenate(numbers))[leaves + roots])

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """The members' decision paths side by side, and the column at which each one's starts."""
        with self._applying(X) as job:
            leaves = to_host(self._packed().leaves(job.X, job.has_gaps))
            paths = [m.tree_.grown.paths(own) for m, own in zip(self, leaves.T, strict=True)]
            starts = np.cumsum([0, *(path.shape[1] for path in paths)])
            return job.home.put_sparse(scipy.sparse.hstack(paths, "csr")), starts

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the importances of the trees that have any."""
        check_is_fitted(self)
        totals = np.sum([member.tree_.compute_feature_importances() for member in self], axis=0)
        return totals / (np.sum(totals) or 1)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats."""
        check_is_fitted(self)
        return [member._sample.rows for member in self.estimators_]


class RandomForestClassifier(Forest, TreeClassifier):
    """A forest of exact classification trees, grown together.

    Parameters
    ----------
    n_estimators : int, default=100
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        The number of features drawn.
    feature_sampling : {"node", "tree"}, default="node"
        Whether they are drawn for each node, or once for each tree, which is less accurate.
    bootstrap : bool, default=True
        Whether each tree is grown on rows drawn with replacement, in proportion to their sample
        and class weights.
    max_samples : int, float or None, default=None
        The number of draws. A float is a share of the total weight, and None is one for each row.
    oob_score : bool or callable, default=False
        Whether to score each row with the trees that did not draw it. A callable takes the true
        and the predicted positions in ``classes_``.
    class_weight : dict, "balanced", "balanced_subsample" or None, default=None
        "balanced_subsample" evens out the classes within each tree's sample.
    warm_start : bool, default=False
        Whether a fit keeps the trees so far, and the categories that they know.
    random_state : int, RandomState or None, default=None
        An int gives the same forest on any device and with any number of threads.
    verbose : int, default=0
        Draws a progress bar.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    The other parameters are those of :class:`DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        Their classes are positions in ``classes_``.
    estimators_samples_ : list of NumPy arrays
    classes_ : array of shape (n_classes,)
    feature_importances_ : NumPy array of shape (n_features,)
    oob_score_ : float
    oob_decision_function_ : array of shape (n_samples, n_classes)
        NaN for a row that every tree drew.
    is_categorical_ : NumPy array of shape (n_features,), or None if no column is
    n_classes_, n_features_in_, n_outputs_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuclassic import RandomForestClassifier
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0)
    >>> forest.fit(*load_iris(return_X_y=True)).oob_score_ > 0.93
    True
    """

    _member = DecisionTreeClassifier
    _rules: ClassVar = {
        **_RULES,
        "criterion": CLASS_CRITERIA,
        "class_weight": rules.CLASS_WEIGHT + rules.one_of("balanced_subsample"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        feature_sampling: str = "node",
        device: str = "auto",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.feature_sampling = feature_sampling
        self.device = device


class RandomForestRegressor(Forest, TreeRegressor):
    """A forest of exact regression trees, grown together.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse"}, default="squared_error"
        They choose the same splits.
    max_features : int, float, "sqrt", "log2" or None, default=1.0

    The other parameters and the attributes are those of :class:`RandomForestClassifier`, without
    the ones for classes. The out-of-bag estimates are ``oob_prediction_``, scored by R².

    Examples
    --------
    >>> from gpuclassic import RandomForestRegressor
    >>> X = [[x] for x in range(100)]
    >>> forest = RandomForestRegressor(random_state=0).fit(X, [2 * x for x in range(100)])
    >>> forest.predict([[50]]).round(-1)
    array([100.])
    """

    _member = DecisionTreeRegressor
    _rules: ClassVar = {**_RULES, "criterion": REGRESSION_CRITERIA}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        feature_sampling: str = "node",
        device: str = "auto",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.feature_sampling = feature_sampling
        self.device = device
