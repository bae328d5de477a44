"""What trees and forests share: their parameters, their input and their predictions."""

import math
import numbers
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags

from gpuclassic._algorithms.trees.forest import Task
from gpuclassic._algorithms.trees.growing import Limits
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.pruning import Pruning
from gpuclassic._algorithms.trees.ranking import rank_columns
from gpuclassic._backend.devices import Array
from gpuclassic._backend.sparse import Matrix
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Estimator, Job, Regressor
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import as_weights, check_magnitude
from gpuclassic._estimator.tables import CATEGORICAL_FEATURES, point_out_identifiers, read_table
from gpuclassic._estimator.targets import as_numbers, as_target, class_weights, decode, encode
from gpuclassic._ops.trees.routing import MOST_FEATURES

_MOST_ROWS = 1 << 30  # a tree's nodes are counted in int32

GROWTH_RULES = {
    "max_depth": rules.integer(1) + rules.NONE,
    "min_samples_split": rules.integer(2) + rules.SHARE,
    "min_samples_leaf": rules.integer(1) + rules.FRACTION,
    "min_weight_fraction_leaf": rules.real("a number from 0 to 0.5", lambda v: 0 <= v <= 0.5),
    "max_features": rules.integer(1) + rules.SHARE + rules.one_of("sqrt", "log2") + rules.NONE,
    "max_leaf_nodes": rules.integer(2) + rules.NONE,
    "min_impurity_decrease": rules.TOLERANCE,
    "ccp_alpha": rules.TOLERANCE,
    "monotonic_cst": rules.NONE,
    "categorical_features": CATEGORICAL_FEATURES,
    "random_state": rules.RANDOM_STATE,
}
CLASS_CRITERIA = rules.one_of("gini", "entropy", "log_loss")
REGRESSION_CRITERIA = rules.one_of("squared_error", "friedman_mse")


class Training(NamedTuple):
    task: Task
    #: Of each row: its sample weight times its class's weight. None if there are neither.
    weights: Array | None


def _count(value: float, rows: int) -> int:
    return int(value) if rules.is_count(value) else math.ceil(value * rows)


class TreeModel(Estimator):
    """An estimator made of trees, with the parameters that shape them."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    categorical_features: Any
    classes_: Array
    class_weight: Any = None
    #: Whether "balanced" evens out the classes' sample weights, rather than their numbers of rows.
    _balances_weights: ClassVar[bool] = False

    def _packed(self) -> Packed:
        raise NotImplementedError

    def _tree_count(self) -> int:
        return 1

    def _work(self, X: Matrix, fitting: bool) -> float:
        rows, columns = X.shape
        steps = self._tree_count() * rows * min(self.max_depth or rows, math.log2(rows + 1))
        # A fit is rated low, since each of its levels costs a GPU hundreds of calls.
        return steps * (10 * self._features_drawn(columns) if fitting else 100)

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        reading = read_table(given, owner, self.categorical_features, known)
        if fitting:
            point_out_identifiers(given, self.categorical_features, reading)
        return reading

    def _features_drawn(self, columns: int) -> int:
        asked = self.max_features
        if isinstance(asked, str):
            asked = math.isqrt(columns) if asked == "sqrt" else columns.bit_length() - 1
        elif not isinstance(asked, numbers.Integral):
            asked = columns if asked is None else asked * columns
        return min(max(int(asked), 1), columns)

    def _limits(self, rows: int, columns: int) -> Limits:
        most_leaves = self.max_leaf_nodes and int(self.max_leaf_nodes)
        return Limits(
            features=self._features_drawn(columns),
            depth=self.max_depth and int(self.max_depth),
            fewest_to_split=_count(self.min_samples_split, rows),
            fewest_in_leaf=min(_count(self.min_samples_leaf, rows), rows),
            lightest_leaf=float(self.min_weight_fraction_leaf),
            pruning=Pruning(float(self.min_impurity_decrease), most_leaves, float(self.ccp_alpha)),
        )

    def _describe_input(self) -> np.ndarray:
        """Set what follows from the classes and categories, and say which columns have those."""
        assert self._categories is not None
        is_categorical = np.array([own is not None for own in self._categories])
        self.is_categorical_ = is_categorical if is_categorical.any() else None
        self.n_outputs_ = 1
        if is_classifier(self):
            self.n_classes_ = self.classes_.shape[0]
        return is_categorical

    def _training(
        self, job: Job, y: Any, sample_weight: Any, weighs_classes: bool = True
    ) -> Training:
        """Check the targets and weights, note what they say, and rank the columns."""
        device, (rows, columns) = job.device, job.X.shape
        if rows > _MOST_ROWS or columns > MOST_FEATURES:
            raise ValueError(
                f"Trees take at most {_MOST_ROWS:,} rows and {MOST_FEATURES:,} columns."
            )
        xp, y = device.xp, as_target(y, rows, multi_output=False)
        weights, classes = as_weights(sample_weight, rows, device), 0
        if weights is not None:
            check_magnitude(weights, "sample_weight")
        if is_classifier(self):
            self.classes_, codes = encode(y)
            classes = self.classes_.shape[0]
            codes = device.put(codes)
            if self.class_weight is not None and weighs_classes:
                counted = weights if self._balances_weights else None
                factors = class_weights(self.class_weight, self.classes_, codes, counted)
                factors = device.put(factors)[codes]
                weights = factors if weights is None else factors * weights
                if not xp.any(weights > 0):
                    raise ValueError("class_weight leaves no row with any weight.")
                check_magnitude(weights, "the weights that class_weight gives")
            targets = xp.astype(codes, xp.int32)
        else:
            targets = xp.astype(device.put(as_numbers(y)), xp.float64, copy=False)
            check_magnitude(targets, "y")
        data = rank_columns(job.X, job.has_gaps, self._describe_input())
        self._gappy = data.gappy
        is_entropy = self.criterion in ("entropy", "log_loss")
        return Training(
            Task(data, targets, classes, is_entropy, self._limits(rows, columns)), weights
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(Classifier, TreeModel):
    def predict(self, X: Any) -> Array:
        """The most probable class of each row, and the first of them in a tie."""
        with self._applying(X) as job:
            return decode(self.classes_, self._packed().winners(job.X, job.has_gaps), job.home)

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the weight in a row's leaf, averaged over the trees."""
        with self._applying(X) as job:
            return job.back(self._packed().means(job.X, job.has_gaps))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        with self._applying(X) as job, np.errstate(divide="ignore"):
            return job.back(job.device.xp.log(self._packed().means(job.X, job.has_gaps)))


class TreeRegressor(Regressor, TreeModel):
    def predict(self, X: Any) -> Array:
        """The mean target in a row's leaf, averaged over the trees."""
        with self._applying(X) as job:
            return job.back(self._packed().means(job.X, job.has_gaps)[:, 0])
