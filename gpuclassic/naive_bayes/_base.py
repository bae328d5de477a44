"""What every naive Bayes model does: summarise a batch, merge it, and apply Bayes' rule."""

import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from gpuclassic._algorithms.bayes.posterior import Posterior
from gpuclassic._algorithms.bayes.summaries import Batch
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.sparse import Matrix, stored
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Estimator, Job, on_host
from gpuclassic._estimator.inputs import LARGEST, as_weights, check_magnitude, extremes
from gpuclassic._estimator.targets import as_target, decode, encode

_LEAST_ALPHA = 1e-10  # unless it is forced

SMOOTHING = rules.real(f"a number from 0 to {LARGEST:g}", lambda x: 0 <= float(x) <= LARGEST)
PRIORS = rules.ARRAY + rules.NONE


def as_vector(value: Any, name: str, length: int, each: str) -> np.ndarray:
    """A parameter that has a number of 0 or more for each class or column."""
    try:
        vector = np.array(on_host(value), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, but is {value!r}.") from error
    if vector.shape != (length,):
        raise ValueError(
            f"Number of {name} values must match number of {each}, which is {length}; got shape "
            f"{vector.shape}."
        )
    if not ((vector >= 0) & (vector <= LARGEST)).all():
        raise ValueError(f"{name} must be non-negative and finite (at most {LARGEST:g}).")
    return vector


def logarithm(values: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):  # a class with no prior weight is never predicted
        return np.log(values)


class NaiveBayes(Classifier, Estimator):
    """A model is a function of its summary and its parameters, however the rows arrived."""

    classes_: Array
    _summary: Any = None
    _posterior: Posterior
    _narrows_input: ClassVar = True

    def _summarise(self, batch: Batch) -> Any:
        """A summary with ``sizes``, the classes' weights, and a ``merged`` method."""
        raise NotImplementedError

    def _estimate(self, job: Job) -> Posterior:
        """Set the fitted attributes from ``_summary``."""
        raise NotImplementedError

    def _work(self, X: Matrix, fitting: bool) -> float:
        return X.size * (4 if fitting else self.classes_.shape[0])

    def _continues(self) -> bool:
        return self._summary is not None

    def _codes(self, y: Array, classes: Any) -> Array:
        """Each label's position in ``classes_``, which a first batch sets."""
        if classes is not None:
            classes = classes if hasattr(classes, "shape") else list(classes)
            declared = encode(as_target(classes, None, multi_output=False))[0]
            if not self._continues():
                self.classes_ = declared
            elif to_host(declared).tolist() != to_host(self.classes_).tolist():
                raise ValueError(
                    f"classes={to_host(declared).tolist()} is not the same as on the last call to "
                    f"partial_fit, which had {to_host(self.classes_).tolist()}."
                )
        present, codes = encode(y)
        if classes is None and not self._continues():
            self.classes_ = present
            return codes
        places = {label: place for place, label in enumerate(to_host(self.classes_).tolist())}
        labels = to_host(present).tolist()
        if unknown := [label for label in labels if label not in places]:
            raise ValueError(f"The labels {unknown} in y are not among the classes {list(places)}.")
        return decode(np.array([places[label] for label in labels]), codes, device_of(codes))

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        with self._fitting(X, y) as job:
            device, rows, earlier = job.device, job.X.shape[0], self._summary
            codes = device.put(self._codes(as_target(y, rows, multi_output=False), classes))
            weights = as_weights(sample_weight, rows, device, may_be_zero=self._continues())
            if weights is not None:
                check_magnitude(weights, "sample_weight")
            batch = Batch.of(job.X, codes, self.classes_.shape[0], weights, job.has_gaps)
            summary = self._summarise(batch)
            self._adopt(job, summary if earlier is None else earlier.merged(summary))

    def _adopt(self, job: Job, summary: Any) -> None:
        self._summary = summary
        self.class_count_ = job.back(summary.sizes)
        self._posterior = self._estimate(job)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A weight acts as that many copies of its row."""
        with self._refitting(X):
            self._summary = None
            self._learn(X, y, None, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The model is then that of one fit to all the batches so far.

        The first call needs ``classes``, every label that will ever appear.
        """
        if classes is None and not self._continues():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        self._learn(X, y, classes, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """The most probable class of each row, and the first of them in a tie."""
        with self._applying(X) as job:
            return decode(self.classes_, self._posterior.winners(job.X, job.has_gaps), job.home)

    def predict_proba(self, X: Any) -> Array:
        """``P(class | x)`` for each row and class. It is never NaN."""
        with self._applying(X) as job:
            return job.back(self._posterior.probabilities(job.X, job.has_gaps))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``, which keeps its digits where that is zero."""
        with self._applying(X) as job:
            return job.back(self._posterior.log_probabilities(job.X, job.has_gaps))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """``log P(class) + log P(x | class)`` for each row and class."""
        with self._applying(X) as job:
            return job.back(self._posterior.joint_logs(job.X, job.has_gaps))


class DiscreteNB(NaiveBayes):
    """A model of smoothed counts."""

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    _rules: ClassVar = {
        "alpha": SMOOTHING + rules.ARRAY,
        "force_alpha": rules.BOOLEAN,
        "fit_prior": rules.BOOLEAN,
        "class_prior": PRIORS,
    }

    def _check_not_negative(self, X: Matrix) -> None:
        if extremes(stored(X))[0] < 0:
            raise ValueError(f"Negative values in data passed to {type(self).__name__} (input X).")

    def _alpha(self) -> Any:
        if isinstance(self.alpha, numbers.Real):
            alpha: Any = np.float64(self.alpha)
        else:
            alpha = as_vector(self.alpha, "alpha", self.n_features_in_, "features")
        if self.force_alpha or alpha.min() >= _LEAST_ALPHA:
            return alpha
        message = f"alpha too small, so {_LEAST_ALPHA:g} is used. force_alpha=True would keep it."
        warnings.warn(message, UserWarning, stacklevel=2)
        return np.maximum(alpha, _LEAST_ALPHA)

    def _log_priors(self, job: Job) -> np.ndarray:
        """Set ``class_log_prior_``."""
        sizes = self._summary.sizes
        if self.class_prior is None:
            priors = sizes / sizes.sum() if self.fit_prior else np.full(len(sizes), 1 / len(sizes))
        elif not (
            priors := as_vector(self.class_prior, "class_prior", len(sizes), "classes")
        ).any():
            raise ValueError("class_prior must not be all zero.")
        logs = logarithm(priors)
        self.class_log_prior_ = job.back(logs)
        return logs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
