"""Single decision trees."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from gpuclassic._algorithms.trees.forest import grow_forest
from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.pruning import pruning_path
from gpuclassic._algorithms.trees.sampling import EveryRow
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.seeds import draw_seeds
from gpuclassic.tree._arrays import TreeArrays
from gpuclassic.tree._base import (
    CLASS_CRITERIA,
    GROWTH_RULES,
    REGRESSION_CRITERIA,
    TreeClassifier,
    TreeModel,
    TreeRegressor,
)

_RULES = {**GROWTH_RULES, "splitter": rules.one_of("best")}


class DecisionTree(TreeModel):
    """``check_input`` is accepted wherever scikit-learn has it. Input is always checked."""

    random_state: Any

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def _packed(self) -> Packed:
        return self.tree_.packed

    def _adopt(self, tree: Tree) -> None:
        assert self._categories is not None
        self.tree_ = TreeArrays(tree, self._categories, self._gappy)
        self.max_features_ = self._features_drawn(self.n_features_in_)

    def _sibling(self, tree: Tree, seed: int) -> Self:
        """A member of an ensemble: a copy of this estimator, which saw the data, with ``tree``."""
        member = object.__new__(type(self))
        member.__dict__ = copy.copy(self.__dict__)
        member.random_state = seed
        member._adopt(tree)
        return member

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. Rows that weigh nothing are left out."""
        with self._fitting(X, y) as job:
            task, weights = self._training(job, y, sample_weight)
            draws = task.limits.features < job.X.shape[1]
            seeds = draw_seeds(self.random_state, 1) if draws else [0]
            self._adopt(grow_forest(task, EveryRow(job.device, job.X.shape[0], weights), seeds)[0])
        return self

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The number of each row's leaf in ``tree_``."""
        with self._applying(X) as job:
            leaves = self._packed().leaves(job.X, job.has_gaps)[:, 0]
            return job.back(job.device.put(self.tree_.grown.preorder)[leaves])

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A CSR matrix with a 1 for each node that a row passes."""
        with self._applying(X) as job:
            leaves = to_host(self._packed().leaves(job.X, job.has_gaps))[:, 0]
            return job.home.put_sparse(self.tree_.grown.paths(leaves))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The ``ccp_alphas`` at which the tree loses a branch, and its ``impurities`` then."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(whole.tree_.grown)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity."""
        check_is_fitted(self)
        return self.tree_.compute_feature_importances()


class DecisionTreeClassifier(DecisionTree, TreeClassifier):
    """A classification tree with exact splits, for numbers, categories and missing values.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The last two are the same.
    splitter : {"best"}, default="best"
    max_depth : int, optional
    min_samples_split : int or float, default=2
        The fewest rows in a node that may split. A float is a share of all the rows.
    min_samples_leaf : int or float, default=1
    min_weight_fraction_leaf : float, default=0.0
        The least share of the whole weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default=None
        The features drawn for each node. A node that none of them can split draws more.
    random_state : int, RandomState or None, default=None
        Seeds those draws. With every feature in play, nothing is random: of equally good splits,
        that of the lowest feature and threshold is taken.
    max_leaf_nodes : int, optional
        The splits that lower the impurity most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, that earns a split.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : None
    categorical_features : array of bool, int or str, "from_dtype" or None, default=None
        The columns to split by subset. None and "from_dtype" take a frame's categorical columns.
        A column of words is always categorical, and an unseen category counts as missing.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    tree_ : object
        scikit-learn's arrays by node, in NumPy, and ``left_categories(node)``.
    classes_ : array of shape (n_classes,)
    feature_importances_ : NumPy array of shape (n_features,)
    is_categorical_ : NumPy array of shape (n_features,), or None if no column is
    max_features_, n_classes_, n_features_in_, n_outputs_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import DecisionTreeClassifier
    >>> X = [["rain", 12], ["sun", 25], ["snow", None], ["sun", 3], ["cloud", 20]]
    >>> tree = DecisionTreeClassifier().fit(X, ["in", "out", "in", "in", "out"])
    >>> tree.predict([["sun", 30], ["hail", 1]])
    array(['out', 'in'], dtype='<U3')
    """

    _rules: ClassVar = {**_RULES, "criterion": CLASS_CRITERIA, "class_weight": rules.CLASS_WEIGHT}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.device = device
        self.n_jobs = n_jobs

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The heaviest class in each row's leaf, and the first of them in a tie."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Array:
        """Each class's share of the weight in a row's leaf."""
        return super().predict_proba(X)


class DecisionTreeRegressor(DecisionTree, TreeRegressor):
    """A regression tree with exact splits, for numbers, categories and missing values.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse"}, default="squared_error"
        They choose the same splits.

    The other parameters and the attributes are those of :class:`DecisionTreeClassifier`, without
    the ones for classes.

    Examples
    --------
    >>> from gpuclassic import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 12, 50, 54])
    >>> tree.predict([[0], [6]])
    array([11., 52.])
    """

    _rules: ClassVar = {**_RULES, "criterion": REGRESSION_CRITERIA}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.device = device
        self.n_jobs = n_jobs

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The mean target in each row's leaf."""
        return super().predict(X)
