"""Compare classifiers on the same folds."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gpuclassic._backend import clock
from gpuclassic._backend.devices import CPU, choose_device, device_of
from gpuclassic._backend.sparse import Csr, Matrix, take_rows
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.given import Given
from gpuclassic._estimator.seeds import draw_seeds
from gpuclassic._estimator.tables import CATEGORICAL_FEATURES, point_out_identifiers, read_table
from gpuclassic.model_selection._folds import Fold, make_folds, read_labels
from gpuclassic.model_selection._models import CLASSIFIERS, make_model
from gpuclassic.model_selection._results import BASELINE, Comparison, Result, trouble

#: Learns from a fold's training rows. Gives its test rows' classes, and the device that it used.
_Predictor: TypeAlias = Callable[[Fold], tuple[np.ndarray, str]]


def _as_input(matrix: Matrix) -> Any:
    return matrix.host if isinstance(matrix, Csr) else matrix


def _by_majority(codes: np.ndarray, fold: Fold) -> tuple[np.ndarray, str]:
    return np.full(len(fold.test), np.bincount(codes[fold.train]).argmax()), CPU.name


def _by_model(model: Any, X: Matrix, codes: np.ndarray, fold: Fold) -> tuple[np.ndarray, str]:
    def part(rows: np.ndarray) -> Any:
        return _as_input(take_rows(X, device_of(X).put(rows)))

    fitted = clone(model).fit(part(fold.train), codes[fold.train])
    last = fitted[-1] if isinstance(fitted, Pipeline) else fitted
    return on_host(fitted.predict(part(fold.test))), last.device_


def _cross_validate(
    method: str, predictor: _Predictor, codes: np.ndarray, folds: list[Fold], limit: float
) -> Result:
    hits, devices, status, message = [], set(), "ok", ""
    with clock.timed(limit) as watch:
        try:
            for fold in folds:
                clock.check()
                predicted, device = predictor(fold)
                hits.append(predicted == codes[fold.test])
                devices.add(device)
        except clock.OutOfTime:
            status, message = "timed out", f"{len(hits)} of {len(folds)} folds done in {limit:g} s"
        except Exception as error:  # such as running out of memory, which the next may not
            status, message = "failed", f"{type(error).__name__}: {error}".removesuffix(": ")
        seconds, places = watch.seconds(), ", ".join(sorted(devices))
    if status != "ok":
        return Result(method, math.nan, math.nan, seconds, places, math.nan, status, message)
    accuracies = np.array([own.mean() for own in hits])
    tested = np.concatenate([codes[fold.test] for fold in folds])
    sizes, recalled = np.bincount(tested), np.bincount(tested, np.concatenate(hits))
    balanced = float(np.mean(recalled[sizes > 0] / sizes[sizes > 0]))
    mean, spread = float(accuracies.mean()), float(accuracies.std())
    return Result(method, mean, spread, seconds, places, balanced)


def _chosen(methods: Iterable[str] | None) -> list[str]:
    if methods is None:
        return list(CLASSIFIERS)
    methods = [methods] if isinstance(methods, str) else list(methods)
    if not methods:
        raise ValueError("methods is empty. Name some, or pass None for them all.")
    for method in methods:
        rules.check("compare", "methods", method, rules.one_of(*CLASSIFIERS, BASELINE))
    return [method for method in CLASSIFIERS if method in methods]


def compare(
    X: Any,
    y: Any,
    *,
    methods: Iterable[str] | None = None,
    cv: Any = 5,
    time_limit: float | None = 60.0,
    categorical_features: Any = None,
    random_state: int | np.random.RandomState | None = 0,
    device: str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate every classifier, with its default parameters, on the same folds.

    Each is the model of :func:`make_model`, so its encoding is fitted inside each fold. Beside
    them stands "majority", which always answers the commonest class. A method that fails or runs
    out of time is reported as such, and the others go on.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (n_samples, n_features)
        It may hold text and gaps.
    y : array of shape (n_samples,)
        Two or more classes, with no gaps.
    methods : list of str, optional
        Some of "centroid", "naive-bayes", "knn", "tree", "forest", "svm", "adaboost", "bagging" and
        "voting". A method's scores do not depend on which others run.
    cv : int, splitter or iterable of (train, test), default=5
        A number means that many shuffled, stratified folds.
    time_limit : float or None, default=60.0
        The seconds that each method has for all its folds. Compiling kernels does not count.
    categorical_features : array of names, positions or bools, optional
        The columns of numbers that stand for categories.
    random_state : int, RandomState or None, default=0
        Seeds the shuffle and the classifiers. With an int, each is ``make_model``'s for that seed.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use.
    verbose : bool, default=False
        Whether to write a line for each method to standard error as it runs.

    Returns
    -------
    Comparison
        Its ``results`` come most accurate first, and ``best`` is the first real method's.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from gpuclassic import compare
    >>> found = compare(*load_wine(return_X_y=True), methods=["tree", "svm"])
    >>> [result.method for result in found], round(found.best.accuracy, 2)
    (['svm', 'tree', 'majority'], 0.98)
    """
    for name, value, rule in (
        ("time_limit", time_limit, rules.POSITIVE + rules.NONE),
        ("categorical_features", categorical_features, CATEGORICAL_FEATURES),
        ("random_state", random_state, rules.RANDOM_STATE),
        ("device", device, rules.DEVICE),
        ("n_jobs", n_jobs, rules.N_JOBS),
        ("verbose", verbose, rules.VERBOSE),
    ):
        rules.check("compare", name, value, rule)
    chosen, given = _chosen(methods), Given.of(X, device, n_jobs)
    choose_device(device, given.home)  # a missing GPU is reported before any work is done
    seed = random_state if rules.is_count(random_state) else draw_seeds(random_state, 1)[0]
    with given.home.active(n_jobs):
        # Text is read once. Its codes only name the categories, which each fold learns afresh.
        matrix, _, categories = reading = read_table(given, "compare", categorical_features, None)
        point_out_identifiers(given, categorical_features, reading)
        declared = [j for j, own in enumerate(categories or ()) if own is not None] or None
        classes, codes = read_labels(y, matrix.shape[0])
        folds = make_folds(cv, classes, codes, seed)
        majority = functools.partial(_by_majority, codes)
        results = [_cross_validate(BASELINE, majority, codes, folds, math.inf)]
        for place, method in enumerate(chosen, 1):
            if verbose:
                print(f"[{place}/{len(chosen)}] {method}: ", end="", file=sys.stderr, flush=True)
            model = make_model(
                method,
                _as_input(matrix),
                random_state=seed,
                device=device,
                n_jobs=n_jobs,
                categorical_features=declared,
            )
            predictor = functools.partial(_by_model, model, matrix, codes)
            result = _cross_validate(method, predictor, codes, folds, time_limit or math.inf)
            results.append(result)
            if verbose:
                outcome = f"accuracy {result.accuracy:.4f} in {result.seconds:.1f} s"
                print(outcome if result.status == "ok" else trouble(result), file=sys.stderr)
    results.sort(key=lambda result: -result.accuracy if result.status == "ok" else math.inf)
    return Comparison(results, matrix.shape[0], matrix.shape[1], len(classes), len(folds))
