"""AdaBoost."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from gpuclassic._algorithms import boosting
from gpuclassic._algorithms.trees.forest import grow_forest
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.sampling import EveryRow
from gpuclassic._backend.devices import Array, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import progress_bar
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job, on_host
from gpuclassic._estimator.given import Given
from gpuclassic._estimator.inputs import as_weights, check_magnitude
from gpuclassic._estimator.seeds import draw_seeds, seeded
from gpuclassic._estimator.targets import as_target, decode, encode, positions
from gpuclassic.ensemble._base import PackedMembers, unfitted_member
from gpuclassic.ensemble._members import OverAnyClassifier
from gpuclassic.tree import DecisionTreeClassifier

_Learn = Callable[[Array], tuple[Any, Array]]
_Finish = Callable[[Array, float], Array]

#: Times any row's weight in any round, this is still above zero.
_LEAST_FACTOR = 2.0**-900


def _winners(votes: Array, total: float) -> Array:
    return namespace(votes).argmax(votes, axis=1)


class AdaBoostClassifier(OverAnyClassifier):
    """AdaBoost (SAMME): a weighted vote of learners that each dwell on the last ones' mistakes.

    Parameters
    ----------
    estimator : classifier, optional
        Any whose ``fit`` takes ``sample_weight``. The default is a tree with one exact split, which
        takes text and missing values. For gpuclassic's trees the data is sorted only once.
    n_estimators : int, default=50
        The most rounds. They end early at a learner that is perfect, or no better than chance.
    learning_rate : float, default=1.0
        Multiplies each learner's vote.
    random_state : int, RandomState or None, default=None
        Seeds the learners.
    verbose : int, default=0
        Draws a progress bar.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    estimators_ : list of classifiers
    estimator_errors_, estimator_weights_ : arrays of shape (n_estimators,)
        Each round's weighted error and its vote, which is twice the α of two-class AdaBoost.
        Rounds that did not take place have 1 and 0. ``staged_sample_weight`` has the row weights.
    classes_ : array of shape (n_classes,)
    feature_importances_ : NumPy array of shape (n_features,)
    n_classes_, n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import AdaBoostClassifier
    >>> X, y = [[1], [2], [3], [4], [5]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> model.predict(X), model.estimator_errors_.round(3)
    (array([0, 0, 1, 1, 0]), array([0.2  , 0.25 , 0.167]))
    >>> list(model.staged_sample_weight(X, y))[1]
    array([0.125, 0.125, 0.125, 0.125, 0.5  ])
    """

    _rules: ClassVar = {
        "estimator": rules.CLASSIFIER + rules.NONE,
        "n_estimators": rules.integer(1),
        "learning_rate": rules.real(
            "a number from 1e-100 to 1e100", lambda v: 1e-100 <= v <= 1e100
        ),
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.n_jobs = n_jobs

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    @property
    def _has_own_trees(self) -> bool:
        return type(self.estimator_) is DecisionTreeClassifier

    def _tree_learner(self, job: Job, y: Array, weights: Array, seeds: Iterator[int]) -> _Learn:
        parent = unfitted_member(self.estimator_, self, job, self.classes_)
        task, factors = parent._training(job, y, widen(weights > 0))
        # The root is sorted once, so no row may drop out of a later round.
        factors = job.device.xp.maximum(factors, widen(factors > 0) * _LEAST_FACTOR)
        task = task._replace(sorted_roots={})

        def learn(weights: Array) -> tuple[Any, Array]:
            seed, sampler = next(seeds), EveryRow(job.device, job.X.shape[0], weights * factors)
            [tree] = grow_forest(task, sampler, [seed])
            said = Packed([tree.voting(1)]).winners(job.X, job.has_gaps)
            return parent._sibling(tree, seed), said != task.targets

        return learn

    def _any_learner(
        self, job: Job, given: Given, y: Array, codes: Array, seeds: Iterator[int]
    ) -> _Learn:
        if not has_fit_parameter(self.estimator_, "sample_weight"):
            raise ValueError(f"{type(self.estimator_).__name__} doesn't support sample_weight.")
        X, y = self._part(job, given), y if self._shares_input(fitting=False) else on_host(y)

        def learn(weights: Array) -> tuple[Any, Array]:
            member = seeded(self.estimator_, next(seeds))
            member.fit(X, y, sample_weight=job.device.xp.astype(weights, weights.dtype, copy=True))
            return member, positions(self.classes_, member.predict(X), job.device) != codes

        return learn

    def _first_weights(self, job: Job, sample_weight: Any) -> Array:
        weights = as_weights(
            1.0 if sample_weight is None else sample_weight, job.X.shape[0], job.device
        )
        check_magnitude(weights, "sample_weight")
        return weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost for up to ``n_estimators`` rounds."""
        with self._working(X, y, fitting=True) as (job, given):
            y, most = as_target(y, job.X.shape[0], multi_output=False), int(self.n_estimators)
            self.classes_, codes = encode(y)
            self.n_classes_, self.estimator_ = self.classes_.shape[0], clone(self._template())
            weights = self._first_weights(job, sample_weight)
            seeds = iter(draw_seeds(self.random_state, most))
            if self._has_own_trees:
                learn = self._tree_learner(job, y, weights, seeds)
            else:
                learn = self._any_learner(job, given, y, job.device.put(codes), seeds)
            self.estimators_ = []
            errors, votes = np.ones(most), np.zeros(most)
            rounds = boosting.boost(learn, weights, self.n_classes_, float(self.learning_rate))
            with progress_bar(type(self).__name__, bool(self.verbose)) as report:
                for done, (learner, error, vote) in enumerate(itertools.islice(rounds, most)):
                    self.estimators_.append(learner)
                    errors[done], votes[done] = error, vote
                    report("rounds", done + 1, most)
            if not self.estimators_:
                raise ValueError(
                    f"The first {type(self.estimator_).__name__} is no better than, or worse than "
                    "random, so it cannot be boosted. Use a stronger one, such as a deeper tree."
                )
            self.estimator_errors_, self.estimator_weights_ = job.back(errors), job.back(votes)
            self._packed_members = PackedMembers()
        return self

    def _vote_weights(self) -> list[float]:
        return to_host(self.estimator_weights_)[: len(self.estimators_)].tolist()

    def _packed(self, votes: list[float]) -> Packed:
        return self._packed_members.of(self.estimators_, self._categories, votes)

    def _stages(self, X: Any) -> Iterator[tuple[Job, Array, float]]:
        """The position of the class that each member gives to each row, and the member's vote.

        The device is active only while they are being worked out.
        """
        with self._working(X, None, fitting=False) as (job, given):
            votes = self._vote_weights()
            packed = self._packed(votes) if self._has_own_trees else None
        for done, vote in enumerate(votes):
            with self._resumed(job, given):
                if packed is None:
                    labels = self[done].predict(self._part(job, given))
                    choices = positions(self.classes_, labels, job.device)
                else:
                    choices = packed.winners(job.X, job.has_gaps, slice(done, done + 1))
            yield job, choices, vote

    def _running_votes(self, X: Any) -> Iterator[tuple[Job, Array, float]]:
        votes, total = 0.0, 0.0
        for job, choices, vote in self._stages(X):
            with job.device.active():
                votes += vote * widen(choices[:, None] == job.device.arange(self.n_classes_))
            total += vote
            yield job, votes, total

    def _finished(self, job: Job, result: Array, finish: _Finish) -> Array:
        return decode(self.classes_, result, job.home) if finish is _winners else job.back(result)

    def _staged(self, X: Any, finish: _Finish) -> Iterator[Array]:
        for job, votes, total in self._running_votes(X):
            with job.device.active():
                result = self._finished(job, finish(votes, total), finish)
            yield result

    def _final(self, X: Any, finish: _Finish) -> Array:
        if not (self.__sklearn_is_fitted__() and self._has_own_trees):
            job, votes, total = collections.deque(self._running_votes(X), maxlen=1).pop()
            with job.device.active():
                return self._finished(job, finish(votes, total), finish)
        with self._applying(X) as job:
            own = self._vote_weights()
            packed, total = self._packed(own), sum(own)
            result = packed.reduced(job.X, job.has_gaps, lambda votes: finish(votes, total))
            return self._finished(job, result, finish)

    def predict(self, X: Any) -> Array:
        """The class with the most votes, and the first of them in a tie."""
        return self._final(X, _winners)

    def decision_function(self, X: Any) -> Array:
        """Each class's share of the votes, less the other classes' mean share.

        With two classes, it is the second class's value less the first's.
        """
        return self._final(X, boosting.decision)

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the classes' decisions, each divided by ``n_classes_ - 1``."""
        return self._final(X, boosting.probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        return self._final(
            X, lambda *votes: namespace(votes[0]).log(boosting.probabilities(*votes))
        )

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """``predict`` after each round."""
        return self._staged(X, _winners)

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """``decision_function`` after each round."""
        return self._staged(X, boosting.decision)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """``predict_proba`` after each round."""
        return self._staged(X, boosting.probabilities)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """``score`` after each round."""
        y, weights = on_host(y), on_host(sample_weight)
        for labels in self.staged_predict(X):
            yield float(accuracy_score(y, to_host(labels), sample_weight=weights))

    def staged_sample_weight(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[Array]:
        """The row weights that each round was fitted to, given the arguments of ``fit``.

        They are worked out again, because keeping them would take a float for each row and round.
        """
        for done, (job, choices, vote) in enumerate(self._stages(X)):
            with job.device.active():
                if done == 0:
                    y = as_target(y, job.X.shape[0], multi_output=False)
                    codes = positions(self.classes_, y, job.device)
                    weights = self._first_weights(job, sample_weight)
                    counted = widen(weights > 0)
                    weights = boosting.normalised(weights, counted)
                result = job.back(weights)
                weights = boosting.reweighted(weights, widen(choices != codes), vote, counted)
            yield result

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the members' importances, weighted by their votes."""
        check_is_fitted(self)
        own = [on_host(member.feature_importances_) for member in self.estimators_]
        return np.average(own, axis=0, weights=self._vote_weights())
