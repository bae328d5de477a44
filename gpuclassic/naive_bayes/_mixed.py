"""Naive Bayes for tables of numbers, text and gaps."""

import itertools
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import Tags

from gpuclassic._algorithms.bayes.likelihoods import Categorical, Likelihood, Mixed
from gpuclassic._algorithms.bayes.posterior import Posterior
from gpuclassic._algorithms.bayes.summaries import Batch, Moments, Tallies
from gpuclassic._backend.devices import Array
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator.base import Job
from gpuclassic._estimator.categories import in_order
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import LARGEST, SMALLEST, check_magnitude
from gpuclassic._estimator.tables import CATEGORICAL_FEATURES, read_table
from gpuclassic.naive_bayes._base import SMOOTHING
from gpuclassic.naive_bayes._gaussian import NormalNB


def widths_of(categories: Categories) -> np.ndarray:
    return np.array([len(own or ()) for own in categories], np.int64)


def _spelled(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> list[Any]:
    """Our numbers that only they have as text, as when each chunk of a file is typed alone."""
    numbers = [value for value in ours if isinstance(value, int | float)]
    new = set(theirs).difference(ours) if numbers else set()
    return [number for number in numbers if {str(number), str(number).removesuffix(".0")} & new]


class TableSummary(NamedTuple):
    """Both summaries span all the columns, since one with only gaps may yet be of either kind."""

    moments: Moments
    tallies: Tallies
    categories: Categories
    names: tuple[Any, ...]

    @property
    def sizes(self) -> np.ndarray:
        return self.moments.sizes

    def _joined(self, other: "TableSummary", j: int) -> tuple[Any, ...] | None:
        ours, theirs = self.categories[j], other.categories[j]
        if ours is not None and theirs is not None:
            if twins := _spelled(ours, theirs) or _spelled(theirs, ours):
                raise ValueError(
                    f"Column {self.names[j]!r} has {twins[0]} as a number in one batch, and as "
                    "text in another. Read the column as text in every batch."
                )
            return in_order({*ours, *theirs})
        numeric, words = (self, theirs) if ours is None else (other, ours)
        if words and numeric.moments.weights[:, j].any():
            raise ValueError(
                f"Column {self.names[j]!r} holds numbers in one batch, but categories such as "
                f"{words[-1]!r} in another. Name it in categorical_features from the start."
            )
        return words or None

    def _tallies_for(self, categories: Categories) -> Tallies:
        codes: list[int] = []
        for own, every in zip(self.categories, categories, strict=True):
            codes += map(dict(zip(every or (), itertools.count())).__getitem__, own or ())
        return self.tallies.widened(widths_of(categories), np.array(codes, np.int64))

    def merged(self, other: "TableSummary") -> "TableSummary":
        categories = tuple(self._joined(other, j) for j in range(len(self.categories)))
        tallies = self._tallies_for(categories).merged(other._tallies_for(categories))
        return TableSummary(self.moments.merged(other.moments), tallies, categories, self.names)


class MixedNB(NormalNB):
    """Naive Bayes for a table: numbers are Gaussian, and text and categories are categorical.

    A missing value is left out of the product, and so is a category that the fit never saw.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of every category.
    priors : array of shape (n_classes,), optional
        They sum to one. The default is the classes' shares of the weight.
    var_smoothing : float, default=1e-9
        This share of the largest variance of a numeric column is added to every variance.
    categorical_features : array of names, positions or bools, or "from_dtype", optional
        The columns of numbers that stand for categories. The default is those of a categorical
        dtype. A column of words is always categorical.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    is_categorical_ : NumPy bool array of shape (n_features,), or None if no column is
    theta_, var_ : float64 arrays of shape (n_classes, n_numeric_features)
    epsilon_ : float
    categories_ : list of tuples
        The values of each categorical column.
    category_count_, feature_log_prob_ : lists of arrays of shape (n_classes, n_categories)
        One for each categorical column.
    classes_, class_count_, class_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import MixedNB
    >>> X = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [9.0, None]]
    >>> MixedNB().fit(X, [0, 0, 1, 1]).predict([[None, "blue"], [1.5, "green"]])
    array([1, 0])
    """

    _rules: ClassVar = {
        **NormalNB._rules,
        "alpha": SMOOTHING,
        "categorical_features": CATEGORICAL_FEATURES,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        priors: Array | None = None,
        var_smoothing: float = 1e-9,
        categorical_features: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.categorical_features = categorical_features
        self.device = device
        self.n_jobs = n_jobs

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        return read_table(given, owner, self.categorical_features, known, relearns=fitting)

    def _column_names(self) -> tuple[Any, ...]:
        return tuple(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _summarise(self, batch: Batch) -> TableSummary:
        categories = self._categories
        assert categories is not None
        names = self._column_names()
        if isinstance(batch.X, Csr):  # its exact sums are scaled by the largest value
            check_magnitude(batch.X.data, "X")
        with np.errstate(invalid="ignore"):
            moments = Moments.of(batch)
            sizes = np.maximum(np.abs(moments.means), np.sqrt(moments.variances)).max(axis=0)
        sizes[(widths := widths_of(categories)) > 0] = 0
        if not ((size := sizes.max()) == 0 or SMALLEST <= size <= LARGEST):
            raise ValueError(
                f"The magnitude of column {names[sizes.argmax()]!r}, the largest, must lie between "
                f"{SMALLEST:g} and {LARGEST:g} for its square to fit in float64. Rescale the data."
            )
        if widths.any():
            tallies = Tallies.of(batch, widths)
        else:
            tallies = Tallies(moments.sizes, np.zeros((batch.classes, 0)), widths)
        return TableSummary(moments, tallies, categories, names)

    def _estimate(self, job: Job) -> Posterior:
        moments, tallies, self._categories, _ = self._summary
        chosen = np.array([own is not None for own in self._categories])
        self.is_categorical_ = chosen if chosen.any() else None
        numbers = self._gaussian(job, moments, ~chosen)
        likelihood: Likelihood = numbers
        logs = tallies.totals
        if tallies.widths.any():
            logs, categorical = Categorical.of(tallies, float(self.alpha), skips_unseen=True)
            likelihood = Mixed(numbers, categorical)
        self.categories_ = list(itertools.compress(self._categories, chosen))
        self.category_count_, self.feature_log_prob_ = (
            tallies.by_column(job.back(cells), np.flatnonzero(chosen))
            for cells in (tallies.totals, logs)
        )
        return Posterior(self._log_priors(job), likelihood)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
