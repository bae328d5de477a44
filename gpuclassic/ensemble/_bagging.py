"""Bagging."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from gpuclassic._algorithms.trees.forest import grow_forest
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.sampling import Draw, DrawnRows
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import Report, progress_bar
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job
from gpuclassic._estimator.given import Given
from gpuclassic._estimator.inputs import as_weights, check_magnitude
from gpuclassic._estimator.seeds import seeded
from gpuclassic._estimator.targets import as_target, decode, encode
from gpuclassic.ensemble import _samples
from gpuclassic.ensemble._base import PackedMembers, unfitted_member
from gpuclassic.ensemble._members import OverAnyClassifier, fitted
from gpuclassic.ensemble._samples import Sample
from gpuclassic.tree import DecisionTreeClassifier


def _members_decide(ensemble: "BaggingClassifier") -> bool:
    members = getattr(ensemble, "estimators_", [ensemble._template()])
    return hasattr(members[0], "decision_function")


class BaggingClassifier(OverAnyClassifier):
    """The mean answer of classifiers that are each fitted to a random sample.

    Parameters
    ----------
    estimator : classifier, optional
        The default is a full tree, which takes text and missing values. gpuclassic's trees are
        grown together if they get every feature.
    n_estimators : int, default=10
    max_samples : int, float or None, default=None
        The rows that a member draws. A float is a share of the total weight, and None is all.
    max_features : int or float, default=1.0
        The features that a member draws.
    bootstrap, bootstrap_features : bool, default=True and False
        Whether rows, and features, are drawn with replacement.
    oob_score : bool, default=False
        Whether to score each row with the members that did not draw it.
    warm_start : bool, default=False
        Whether a fit keeps the members so far.
    n_jobs : int or None, default=None
        For gpuclassic's members, the most CPU threads, where None is all. For others, the number
        of members that joblib fits at once, as in scikit-learn.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Draws a progress bar.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        For gpuclassic's members. Others get NumPy data.

    Attributes
    ----------
    estimators_ : list of classifiers
        Their classes are positions in ``classes_``.
    estimators_samples_, estimators_features_ : lists of NumPy arrays
    classes_ : array of shape (n_classes,)
    oob_score_ : float
    oob_decision_function_ : array of shape (n_samples, n_classes)
        NaN for a row that every member drew.
    n_classes_, n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import BaggingClassifier, KNeighborsClassifier
    >>> X, y = [[x] for x in range(20)], ["low"] * 10 + ["high"] * 10
    >>> BaggingClassifier(KNeighborsClassifier(3), random_state=0).fit(X, y).predict([[2], [17]])
    array(['low', 'high'], dtype='<U4')
    """

    estimators_features_: list[np.ndarray]

    _rules: ClassVar = {
        "estimator": rules.CLASSIFIER + rules.NONE,
        "n_estimators": rules.integer(1),
        "max_samples": rules.integer(1) + rules.SHARE + rules.NONE,
        "max_features": rules.integer(1) + rules.SHARE,
        "bootstrap": rules.BOOLEAN,
        "bootstrap_features": rules.BOOLEAN,
        "oob_score": rules.BOOLEAN,
        "warm_start": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: str = "auto",
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.bootstrap_features = bootstrap_features
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def _draw_features(self, seed: int) -> np.ndarray:
        count, width = self.max_features, self.n_features_in_
        count = int(count) if rules.is_count(count) else max(int(count * width), 1)
        if count > width:
            raise ValueError(f"max_features={count} must be <= n_features={width}")
        generator = np.random.default_rng([seed, 2])
        return np.sort(generator.choice(width, count, replace=bool(self.bootstrap_features)))

    def _some(self, features: np.ndarray) -> np.ndarray | None:
        """None, if these are all the features."""
        return None if np.array_equal(features, np.arange(self.n_features_in_)) else features

    def _grows_as_forest(self, features: list[np.ndarray]) -> bool:
        is_tree = type(self.estimator_) is DecisionTreeClassifier
        return is_tree and all(self._some(own) is None for own in features)

    def _grow_trees(
        self, job: Job, codes: Array, draw: Draw, seeds: list[int], report: Report
    ) -> list[Any]:
        parent = unfitted_member(self.estimator_, self, job, None)
        task, class_weights = parent._training(job, codes, None)
        task = task._replace(limits=replace(task.limits, shuffles_ties=True))
        trees = grow_forest(task, DrawnRows(job.device, draw, class_weights), seeds, report)
        return list(map(parent._sibling, trees, seeds))

    def _fitted_members(self, given: Given, calls: Iterable[Any]) -> Iterable[Any]:
        """Our own members take turns, since each uses every thread."""
        if self._shares_input(fitting=False) or given.n_jobs in (None, 1):
            return itertools.starmap(fitted, calls)
        return Parallel(given.n_jobs, return_as="generator")(
            itertools.starmap(delayed(fitted), calls)
        )

    def _fit_arguments(
        self, job: Job, given: Given, codes: Array, sample: Sample, features: np.ndarray
    ) -> Any:
        member, some = seeded(self.estimator_, sample.seed), self._some(features)
        if has_fit_parameter(member, "sample_weight"):
            weights = {"sample_weight": sample.draw.counts(job.device, [sample.seed])[0, :]}
            return (member, self._part(job, given, None, some), codes, weights)
        rows = sample.rows
        return (member, self._part(job, given, rows, some), codes[job.device.put(rows)], {})

    def _check_same_kind(self) -> None:
        """The old and the new members of a warm start are handed one X, read in one way."""
        old, new = ((type(self._template(now)), self._shares_input(now)) for now in (False, True))
        if old != new:
            raise ValueError(
                f"A warm start needs the same kind of estimator as the last fit, {self.estimator_}."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the members. Weights are the rows' chances of being drawn."""
        self._check_parameters()
        if self._continues():
            self._check_same_kind()
        with self._working(X, y, fitting=True) as (job, given):
            if self.oob_score and not self.bootstrap:
                raise ValueError("Out of bag estimation is only available if bootstrap=True.")
            rows, (kept, seeds) = job.X.shape[0], self._kept_and_seeds()
            before = getattr(self, "classes_", None)
            self.classes_, codes = encode(as_target(y, rows, multi_output=False))
            self._check_same_classes(before)
            self.n_classes_, codes = self.classes_.shape[0], job.device.put(codes)
            self.estimator_ = clone(self._template())
            weights = as_weights(sample_weight, rows, job.device)
            if weights is not None:
                check_magnitude(weights, "sample_weight")
            draw = _samples.plan_draw(rows, self.max_samples, weights, bool(self.bootstrap))
            samples = [Sample(draw, seed) for seed in seeds]
            features = list(map(self._draw_features, seeds))
            is_forest = self._grows_as_forest(features)
            with progress_bar(type(self).__name__, bool(self.verbose)) as report:
                if is_forest:
                    members = self._grow_trees(job, codes, draw, seeds, report) if seeds else []
                else:
                    pairs, members = zip(samples, features, strict=True), []
                    for member in self._fitted_members(
                        given, (self._fit_arguments(job, given, codes, *p) for p in pairs)
                    ):
                        members.append(member)
                        report("members", len(members), len(seeds))
            self.estimators_ = kept + members
            self.estimators_features_ = (self.estimators_features_ if kept else []) + features
            self._samples: list[Sample] = (self._samples if kept else []) + samples
            self._is_forest: bool = is_forest and (self._is_forest if kept else True)
            self._packed_members = PackedMembers()
            self._score_out_of_bag(job, given, codes)
        return self

    def _packed(self) -> Packed:
        return self._packed_members.of(self.estimators_, self._categories)

    def _shares(self, job: Job, member: Any, X: Any) -> Array:
        """A member's probabilities, or its one vote, for all of ``classes_``."""
        device, every = job.device, np.arange(self.n_classes_)
        xp = device.xp
        if not hasattr(member, "predict_proba"):
            return widen(device.put(member.predict(X))[:, None] == device.put(every))
        shares, own = widen(device.put(member.predict_proba(X))), to_host(member.classes_)
        if len(own) == len(every):
            return shares
        places = np.where(np.isin(every, own), np.searchsorted(own, every), len(own))
        padded = xp.concat([shares, xp.zeros_like(shares[:, :1])], axis=1)
        return xp.take(padded, device.put(places), axis=1)

    def _out_of_bag_sums(self, job: Job, given: Given) -> tuple[np.ndarray, np.ndarray]:
        rows = job.X.shape[0]
        sums, voters = np.zeros((rows, self.n_classes_)), np.zeros(rows, np.int64)
        for member, sample, features in zip(
            self, self._samples, self.estimators_features_, strict=True
        ):
            if len(left_out := np.flatnonzero(np.bincount(sample.rows, minlength=rows) == 0)):
                part = self._part(job, given, left_out, self._some(features))
                sums[left_out] += to_host(self._shares(job, member, part))
                voters[left_out] += 1
        return sums, voters

    def _score_out_of_bag(self, job: Job, given: Given, codes: Array) -> None:
        self._forget("oob_decision_function_", "oob_score_")
        if self.oob_score:
            _samples.check_out_of_bag(self._samples, job.X.shape[0])
            if self._is_forest:
                sums = _samples.out_of_bag_sums(self._packed(), self._samples, job)
            else:
                sums = self._out_of_bag_sums(job, given)
            estimates, self.oob_score_ = _samples.out_of_bag_estimates(
                *sums, codes, accuracy_score, labelled=True
            )
            self.oob_decision_function_ = job.back(estimates)

    def _mean(self, job: Job, given: Given, answer: Callable[[Any, Any], Array]) -> Array:
        pairs = zip(self.estimators_, map(self._some, self.estimators_features_), strict=False)
        return sum(
            answer(member, self._part(job, given, None, some)) for member, some in pairs
        ) / len(self)

    def _probabilities(self, job: Job, given: Given) -> Array:
        if self._is_forest:
            return self._packed().means(job.X, job.has_gaps)
        return self._mean(job, given, lambda member, X: self._shares(job, member, X))

    def predict(self, X: Any) -> Array:
        """The most probable class of each row, and the first of them in a tie."""
        with self._working(X, None, fitting=False) as (job, given):
            if self._is_forest:
                codes = self._packed().winners(job.X, job.has_gaps)
            else:
                codes = job.device.xp.argmax(self._probabilities(job, given), axis=1)
            return decode(self.classes_, codes, job.home)

    def predict_proba(self, X: Any) -> Array:
        """The mean of the members' probabilities or, if they have none, of their votes."""
        with self._working(X, None, fitting=False) as (job, given):
            return job.back(self._probabilities(job, given))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        with self._working(X, None, fitting=False) as (job, given), np.errstate(divide="ignore"):
            return job.back(job.device.xp.log(self._probabilities(job, given)))

    @available_if(_members_decide)
    def decision_function(self, X: Any) -> Array:
        """The mean of the members' ``decision_function``."""
        with self._working(X, None, fitting=False) as (job, given):
            if any(member.classes_.shape[0] < self.n_classes_ for member in self):
                raise ValueError(
                    "A member's sample lacked a class, so its decision_function cannot be averaged "
                    "with the others'. Use predict_proba."
                )
            return job.back(
                self._mean(job, given, lambda m, X: job.device.put(m.decision_function(X)))
            )

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats."""
        check_is_fitted(self)
        return [sample.rows for sample in self._samples]
