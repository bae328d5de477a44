"""Compare classifiers on the same folds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import check_random_state

from gpuclassic._backend.devices import choose_device, device_of
from gpuclassic._backend.sparse import Csr, Matrix, take_rows
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.inputs import as_floats, in_range
from gpuclassic._estimator.seeds import draw_seeds, seeded
from gpuclassic._estimator.targets import as_target, encode
from gpuclassic.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from gpuclassic.naive_bayes import GaussianNB
from gpuclassic.neighbors import KNeighborsClassifier, NearestCentroid
from gpuclassic.svm import SVC
from gpuclassic.tree import DecisionTreeClassifier

__all__ = ["Comparison", "Result", "compare"]


def _classifiers() -> dict[str, Any]:
    voters = [
        ("knn", KNeighborsClassifier()),
        ("tree", DecisionTreeClassifier()),
        ("forest", RandomForestClassifier()),
    ]
    return {
        "centroid": NearestCentroid(),
        "naive-bayes": GaussianNB(),
        **dict(voters),
        "svm": SVC(),
        "adaboost": AdaBoostClassifier(),
        "bagging": BaggingClassifier(),
        "voting": VotingClassifier(voters, voting="soft"),
    }


class Result(NamedTuple):
    """One classifier's cross-validation."""

    method: str
    accuracy: float  # the mean over the folds
    accuracy_std: float
    seconds: float  # to fit and predict all the folds
    device: str


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found, best first. ``str()`` gives it as a table."""

    results: list[Result]
    rows: int
    columns: int
    classes: int
    folds: int

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __str__(self) -> str:
        lines = [
            f"{self.rows:,} rows, {self.columns:,} columns, {self.classes} classes, {self.folds} "
            "folds",
            f"{'method':<12} {'accuracy':>8} {'std':>7} {'seconds':>8}  device",
        ]
        lines += ["{:<12} {:8.4f} {:7.4f} {:8.3f}  {}".format(*result) for result in self]
        return "\n".join(lines)


def _cross_validate(
    method: str, model: Any, X: Matrix, codes: np.ndarray, folds: list[Any]
) -> Result:
    def part(rows: np.ndarray) -> Any:
        taken = take_rows(X, device_of(X).put(rows))
        return taken.host if isinstance(taken, Csr) else taken

    def run(train: np.ndarray, test: np.ndarray) -> tuple[float, float, str]:
        known, unknown = part(train), part(test)
        start = time.perf_counter()
        fitted = clone(model).fit(known, codes[train])
        predicted = on_host(fitted.predict(unknown))
        return float(np.mean(predicted == codes[test])), time.perf_counter() - start, fitted.device_

    runs = [run(*fold) for fold in folds]
    if runs[0][1] > 2 * runs[-1][1]:  # the first fold paid for compiling kernels
        runs[0] = run(*folds[0])
    accuracies, seconds, devices = zip(*runs, strict=True)
    mean, spread = float(np.mean(accuracies)), float(np.std(accuracies))
    return Result(method, mean, spread, sum(seconds), ", ".join(sorted(set(devices))))


def compare(
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    random_state: int | np.random.RandomState | None = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate every classifier, with its default parameters, on the same folds.

    "naive-bayes" is Gaussian, and "voting" is a soft vote among "knn", "tree" and "forest".

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Numbers only. They are used as they are, so scale columns that have different units.
    y : array of shape (n_samples,)
    cv : int, splitter or iterable of (train, test), default=5
        A number means that many shuffled, stratified folds.
    random_state : int, RandomState or None, default=0
        Seeds the shuffle and the classifiers.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuclassic import compare
    >>> best = compare(*load_iris(return_X_y=True)).results[0]
    >>> best.method, round(best.accuracy, 2)
    ('naive-bayes', 0.96)
    """
    rules.check("compare", "device", device, rules.DEVICE)
    rules.check("compare", "n_jobs", n_jobs, rules.N_JOBS)
    home = device_of(X)
    choose_device(device, home)  # a missing GPU is reported before any work is done
    with home.active(n_jobs):
        matrix = in_range(as_floats(X, "compare"), "compare", fitting=True)
        classes, codes = map(on_host, encode(as_target(y, matrix.shape[0], multi_output=False)))
        if isinstance(cv, int | np.integer):
            cv = StratifiedKFold(cv, shuffle=True, random_state=random_state)
        folds = list(check_cv(cv).split(np.empty((len(codes), 0)), codes))
        generator, results = check_random_state(random_state), []
        for method, model in _classifiers().items():
            model = seeded(model, draw_seeds(generator, 1)[0])
            model.set_params(device=device, n_jobs=n_jobs)
            results.append(_cross_validate(method, model, matrix, codes, folds))
    results.sort(key=lambda result: -result.accuracy)
    return Comparison(results, matrix.shape[0], matrix.shape[1], len(classes), len(folds))
