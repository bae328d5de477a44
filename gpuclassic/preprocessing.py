"""Turn a table of numbers, text and gaps into plain numbers."""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gpuclassic._algorithms.encoding import Encoding, Extent, Spread, category_counts, commonest
from gpuclassic._backend.devices import Array
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import LARGEST
from gpuclassic._estimator.tables import CATEGORICAL_FEATURES, read_table

__all__ = ["TableEncoder"]

#: Characters of rare categories that are remembered, so that free text cannot swell a model.
_MOST_RARE_TEXT = 1 << 20


def _numeric(categories: Sequence[Any]) -> np.ndarray:
    return np.array([j for j, own in enumerate(categories) if own is None], np.int64)


def _rare(found: Sequence[Any], kept: Sequence[Any]) -> list[tuple[Any, ...] | None]:
    """The columns with the fewest categories are listed first, while there is room."""
    rare: list[tuple[Any, ...] | None] = [None] * len(found)
    room = _MOST_RARE_TEXT
    for j in sorted((j for j, own in enumerate(kept) if own), key=lambda j: len(found[j])):
        if len(found[j]) - len(kept[j]) <= room:
            others = tuple(itertools.filterfalse(set(kept[j]).__contains__, found[j]))
            if (size := sum(map(len, map(str, others)))) <= room:
                rare[j], room = others, room - size
    return rare


class TableEncoder(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Impute, scale and encode a table, for the methods that need plain numbers.

    The output has the numeric columns first, centred and scaled, with the mean in place of a gap.
    Then comes a column of 0 and 1 for each category. A gap, a category that the fit never saw, and
    one too rare to be kept have 0 in all of these. A column of gaps alone is left out.

    Parameters
    ----------
    scale : {"auto", "standard", "shared"} or None, default="auto"
        "standard" divides each numeric column by its standard deviation. "shared" divides them all
        by one number, their root mean square deviation, which keeps the geometry of columns in one
        unit. "auto" is "shared" where 16 or more columns mostly span one range, as pixels do.
        Otherwise it is "standard", except for flags. None neither scales nor centres.
    scale_flags : bool, default=False
        Whether "auto" standardises a column of two values. If not, it puts them 1 apart, like a
        category, so that a rare flag does not outweigh all else in its row.
    max_categories : int, default=64
        The most categories that one column keeps, commonest first. A column that has more keeps
        none that occurs only once, so an identifier is left out.
    max_total_categories : int, default=512
        The most categories that all columns keep together, commonest first.
    categorical_features : array of names, positions or bools, or "from_dtype", optional
        The columns of numbers that stand for categories. The default is those of a categorical
        dtype. A column of words is always categorical.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    categories_ : list of length n_features
        For each column, the tuple of the categories that it keeps, or None if it holds numbers. A
        column that is left out has the empty tuple.
    rare_categories_ : list of length n_features
        For each column that keeps categories, the tuple of the others that the fit saw. It is None
        for any other column, and where these would pass about a million characters in all.
    mean_, scale_ : float64 arrays of shape (n_numeric_features,)
        ``scale_`` is None if ``scale`` was.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import TableEncoder
    >>> encoder = TableEncoder(scale="standard").fit([[10, "red"], [30, "blue"], [None, "red"]])
    >>> encoder.get_feature_names_out(["age", "colour"]).tolist()
    ['age', 'colour=blue', 'colour=red']
    >>> encoder.transform([[40, "blue"], [None, "green"]])
    array([[2., 1., 0.],
           [0., 0., 0.]])
    """

    _rules: ClassVar = {
        "scale": rules.one_of("auto", "standard", "shared") + rules.NONE,
        "scale_flags": rules.BOOLEAN,
        "max_categories": rules.integer(1),
        "max_total_categories": rules.integer(1),
        "categorical_features": CATEGORICAL_FEATURES,
    }

    def __init__(
        self,
        *,
        scale: str | None = "auto",
        scale_flags: bool = False,
        max_categories: int = 64,
        max_total_categories: int = 512,
        categorical_features: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.scale = scale
        self.scale_flags = scale_flags
        self.max_categories = max_categories
        self.max_total_categories = max_total_categories
        self.categorical_features = categorical_features
        self.device = device
        self.n_jobs = n_jobs

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        known = None if fitting else tuple(self.categories_)
        reading = read_table(given, owner, self.categorical_features, known)
        if isinstance(reading.matrix, Csr):
            raise ValueError(
                "TableEncoder does not take sparse input, which centring would make dense. Pass "
                "X.toarray(), or give the sparse matrix straight to the estimator."
            )
        return reading

    def _fit_numbers(self, job: Job, columns: np.ndarray) -> np.ndarray:
        """Find ``mean_`` and ``scale_``. Returns those of the columns that hold only gaps."""
        if len(columns):
            extent = Extent.of(job.X, columns, job.has_gaps)
            if (sizes := np.maximum(-extent.lows, extent.highs)).max() > LARGEST:
                names = getattr(self, "feature_names_in_", range(job.X.shape[1]))
                raise ValueError(
                    f"Column {names[columns[sizes.argmax()]]!r} reaches {sizes.max():.3g}, beyond "
                    f"the limit of {LARGEST:g}. Rescale the data."
                )
            is_used = extent.counts > 0
            spread = Spread.of(job.X, columns, extent, job.has_gaps)
            spread = Spread(*(part[is_used] for part in spread))
        else:
            is_used, spread = np.zeros(0, bool), Spread(*np.zeros((4, 0)))
        self.mean_ = job.back(spread.means)
        self.scale_ = self.scale and job.back(spread.scales(self.scale, self.scale_flags))
        return columns[~is_used]

    def _fit(self, job: Job) -> list[np.ndarray]:
        """Returns the codes in ``job.X`` of the categories that each column keeps."""
        found = list(self._categories or ())
        self._forget("_categories")  # these may be millions, of which few are kept
        for j in self._fit_numbers(job, _numeric(found)):
            found[j] = ()
        counts = [
            category_counts(job.X[:, j], len(own)) if own else np.zeros(0, np.int64)
            for j, own in enumerate(found)
        ]
        kept = commonest(counts, int(self.max_categories), int(self.max_total_categories))
        self.categories_ = [
            own and tuple(own[code] for code in codes)
            for own, codes in zip(found, kept, strict=True)
        ]
        if all(own == () for own in self.categories_):
            raise ValueError(
                "X has no column to encode: each holds only gaps, or categories that never repeat."
            )
        self.rare_categories_ = _rare(found, self.categories_)
        return kept

    def _transform(self, job: Job, kept: list[np.ndarray]) -> Array:
        sources = np.repeat(np.arange(len(kept), dtype=np.int64), list(map(len, kept)))
        codes = np.concatenate(kept)
        encoding = Encoding(_numeric(self.categories_), self.mean_, self.scale_, sources, codes)
        return job.back(encoding.apply(job.X, job.has_gaps))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the means, scales and categories. ``y`` is ignored."""
        with self._fitting(X) as job:
            self._fit(job)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and encode the same rows."""
        with self._fitting(X) as job:
            return self._transform(job, self._fit(job))

    def transform(self, X: Any) -> Array:
        """The rows as float64, or as float32 if that holds every numeric column of X."""
        with self._applying(X) as job:
            return self._transform(job, [np.arange(len(own or ())) for own in self.categories_])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A numeric column keeps its name, and a category's is ``column=category``."""
        names = super().get_feature_names_out(input_features)
        numbers = [str(names[j]) for j in _numeric(self.categories_)]
        pairs = zip(names, self.categories_, strict=True)
        indicators = [f"{name}={category}" for name, own in pairs for category in own or ()]
        return np.array(numbers + indicators, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
