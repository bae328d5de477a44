"""The methods by name, and the encoding that each needs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gpuclassic._backend.devices import is_cuda_sparse
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.seeds import draw_seeds, seeded
from gpuclassic.cluster import KMeans
from gpuclassic.decomposition import PCA
from gpuclassic.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from gpuclassic.manifold import UMAP
from gpuclassic.naive_bayes import MixedNB
from gpuclassic.neighbors import (
    DensityNoveltyDetector,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestCentroid,
)
from gpuclassic.preprocessing import TableEncoder
from gpuclassic.svm import SVC
from gpuclassic.tree import DecisionTreeClassifier, DecisionTreeRegressor

_ENCODER = "encoder"
_VOTERS = ("knn", "tree", "forest")

CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "centroid": NearestCentroid,
    "naive-bayes": MixedNB,
    "knn": KNeighborsClassifier,
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "svm": SVC,
    # Their default members are spelled out, so that these can be given parameters.
    "adaboost": lambda: AdaBoostClassifier(DecisionTreeClassifier(max_depth=1)),
    "bagging": lambda: BaggingClassifier(DecisionTreeClassifier()),
    "voting": lambda: VotingClassifier([], voting="soft"),
}
_UNSUPERVISED = {"kmeans": KMeans, "pca": PCA, "umap": UMAP, "density": DensityNoveltyDetector}
_BY_TASK: dict[str, dict[str, Callable[[], Any]]] = {
    "classification": CLASSIFIERS | _UNSUPERVISED,
    "regression": {
        "knn": KNeighborsRegressor,
        "tree": DecisionTreeRegressor,
        "forest": RandomForestRegressor,
    },
}


def _needs_encoder(estimator: Any, X: Any) -> bool:
    """The estimators that take gaps also take text, and ignore the units of columns."""
    takes = get_tags(estimator).input_tags
    return not (takes.allow_nan or takes.pairwise or scipy.sparse.issparse(X) or is_cuda_sparse(X))


def _declare_categories(model: Any, categorical_features: Any) -> None:
    """Tell the parts that read the table."""
    names = [name for name in model.get_params() if name.endswith("categorical_features")]
    if not names:
        raise ValueError(
            f"categorical_features does not apply, as {type(model).__name__} takes this X as it is."
        )
    model.set_params(**dict.fromkeys(names, categorical_features))


def make_model(
    method: str,
    X: Any,
    *,
    random_state: int | np.random.RandomState | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    task: str = "classification",
    categorical_features: Any = None,
    **parameters: Any,
) -> Any:
    """The unfitted model of a method, with the encoding that it needs for a table like X.

    Trees, their ensembles and naive Bayes take text and gaps themselves, and so does a vote. The
    other methods follow a :class:`~gpuclassic.TableEncoder` in a Pipeline, whose steps are
    "encoder" and "model". A sparse or precomputed X is used as it is.

    Parameters
    ----------
    method : str
        The classifiers are "centroid", "naive-bayes", "knn", "tree", "forest", "svm", "adaboost",
        "bagging" and "voting", a soft vote among the models of "knn", "tree" and "forest". The
        rest are "kmeans", "pca", "umap" and "density", which detects novel rows.
    X : frame, array or sparse matrix
        Only its kind matters. Nothing is learned from it.
    random_state : int, RandomState or None, default=None
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use.
    task : {"classification", "regression"}, default="classification"
        "regression" is for "knn", "tree" and "forest".
    categorical_features : array of names, positions or bools, optional
        The columns of numbers that stand for categories.
    **parameters
        For the estimator, except that those like ``encoder__scale`` are for the encoder.

    Examples
    --------
    >>> from gpuclassic import make_model
    >>> X = [[150, "red"], [160, None], [9000, "blue"], [None, "blue"]]
    >>> make_model("tree", X, max_depth=3)
    DecisionTreeClassifier(max_depth=3)
    >>> model = make_model("knn", X, n_neighbors=1).fit(X, ["low", "low", "high", "high"])
    >>> list(model.named_steps), model.predict([[8000, "green"]]).tolist()
    (['encoder', 'model'], ['high'])
    """
    rules.check("make_model", "task", task, rules.one_of(*_BY_TASK))
    owner = "make_model" if task == "classification" else f"make_model, for {task},"
    rules.check(owner, "method", method, rules.one_of(*_BY_TASK[task]))
    rules.check("make_model", "random_state", random_state, rules.RANDOM_STATE)
    estimator = _BY_TASK[task][method]()
    if is_vote := isinstance(estimator, VotingClassifier):  # each member gets its own encoding
        estimator.estimators = [(name, make_model(name, X)) for name in _VOTERS]
    if isinstance(random_state, np.random.RandomState):
        random_state = draw_seeds(random_state, 1)[0]
    if random_state is not None:
        estimator = seeded(estimator, random_state)
    placement: dict[str, Any] = {"device": device, "n_jobs": n_jobs}
    prefix = f"{_ENCODER}__"
    encoding = {
        name.removeprefix(prefix): parameters.pop(name)
        for name in list(parameters)
        if name.startswith(prefix)
    }
    estimator.set_params(**placement, **parameters)._check_parameters()
    if not is_vote and _needs_encoder(estimator, X):
        encoder = TableEncoder(categorical_features=categorical_features, **placement)
        # A class's mean of a rare flag is a small share, which counts only if it is scaled up.
        encoder.set_params(scale_flags=method == "centroid")
        encoder.set_params(**encoding)._check_parameters()
        return Pipeline([(_ENCODER, encoder), ("model", estimator)])
    if encoding:
        raise ValueError(f"{prefix}{min(encoding)} does not apply: {method!r} has no encoder here.")
    if categorical_features is not None:
        _declare_categories(estimator, categorical_features)
    return estimator
