"""The base of every estimator: scikit-learn's contract, and the device rules."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuclassic._backend.devices import CPU, Array, Device, choose_device, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix, stored_bytes
from gpuclassic._estimator import parameters
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import in_range
from gpuclassic._estimator.parameters import Rule


class Job(NamedTuple):
    """One call: its checked input on the device that does the work, and where it came from."""

    X: Matrix
    device: Device
    home: Device
    source: Matrix  # the checked input before it was moved
    has_gaps: bool = False

    def back(self, array: Array, dtype: Any = None) -> Array:
        """A result, in the kind of array that went in."""
        if dtype is not None:
            array = self.device.xp.astype(self.device.put(array), dtype, copy=False)
        return self.home.put(array)


def on_host(value: Any) -> Any:
    """``value``, with any device array in it replaced by a NumPy array."""
    if type(value) is list and value and device_of(value[0]) is not CPU:
        return [on_host(item) for item in value]
    return value if device_of(value) is CPU or isinstance(value, Csr) else to_host(value)


class Estimator(BaseEstimator):
    device: str
    n_jobs: int | None
    n_features_in_: int

    _rules: ClassVar[Mapping[str, Rule]] = {}
    #: Whether small integers may be held as float32, because results would be the same.
    _narrows_input: ClassVar[bool] = False
    _categories: Categories | None = None

    def _work(self, X: Matrix, fitting: bool) -> float:
        """Roughly the multiply-adds of a call on ``X``, by which "auto" chooses a device."""
        return X.size

    def _check_parameters(self) -> None:
        shared = {"device": parameters.DEVICE, "n_jobs": parameters.N_JOBS}
        parameters.check_all(self, {**self._rules, **shared})

    def _check_ready(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # for its error, as it is slow beside predicting one row
        self._check_parameters()

    def _forget(self, *names: str) -> None:
        """Drop what an earlier fit found, and this one may not."""
        for name in set(names) & set(vars(self)):
            delattr(self, name)

    def _shares_input(self) -> bool:
        """Whether ``_read`` gives all that it needs of X, so that an ensemble can read for it."""
        return True

    def _continues(self) -> bool:
        """Whether a fit adds to the last one, and so needs the same columns."""
        return False

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        """Convert and check the input. ``known`` are the categories of an earlier fit."""
        floats = given.floats(owner, self._narrows_input)
        return given.once(
            (id(floats), fitting), lambda: Reading(in_range(floats, owner, fitting=fitting))
        )

    def _device_for(self, X: Matrix, asked: str, home: Device, fitting: bool) -> Device:
        return choose_device(asked, home, self._work(X, fitting), stored_bytes(X))

    def _check_columns(self, X: Any, width: int | None = None) -> None:
        if width != self.n_features_in_ or hasattr(self, "feature_names_in_"):  # or it says nothing
            validate_data(self, X, skip_check_array=True, reset=False)

    @contextlib.contextmanager
    def _placed(self, given: Given, reading: Reading, fitting: bool) -> Iterator[Job]:
        matrix, home = reading.matrix, given.home
        device = self._device_for(matrix, given.device, home, fitting)
        with contextlib.nullcontext() if device is home else device.active(given.n_jobs):
            yield Job(given.moved(matrix, device), device, home, matrix, reading.has_gaps)

    @contextlib.contextmanager
    def _refitting(self, X: Any) -> Iterator[Given]:
        """Check the parameters. If the fit fails, the estimator is as it was."""
        self._check_parameters()
        before = dict(vars(self))
        try:
            yield Given.of(X, self.device, self.n_jobs)
        except BaseException:
            self.__dict__ = before
            raise

    @contextlib.contextmanager
    def _fitting(self, X: Any, y: Any = None) -> Iterator[Job]:
        """Check and place the input of a fit."""
        with self._refitting(X) as given, given.home.active(given.n_jobs):
            is_fresh = not self._continues()
            known = None if is_fresh else self._categories
            reading = given.reading or self._read(given, type(self).__name__, True, known)
            validate_data(self, given.X, y, skip_check_array=True, reset=is_fresh)
            self._categories = reading.categories
            with self._placed(given, reading, fitting=True) as job:
                yield job
            self.device_ = job.device.name

    @contextlib.contextmanager
    def _applying(self, X: Any, same_columns: bool = True) -> Iterator[Job]:
        """Check and place the input of a fitted estimator's method."""
        self._check_ready()
        given = Given.of(X, self.device, self.n_jobs)
        with given.home.active(given.n_jobs):
            if (reading := given.reading) is None:
                is_frame = hasattr(given.X, "columns")
                if same_columns and is_frame:  # first, as a wrong name explains more than its NaNs
                    self._check_columns(given.X)
                reading = self._read(given, type(self).__name__, False, self._categories)
                if same_columns and not is_frame:
                    self._check_columns(given.X, reading.matrix.shape[1])
            with self._placed(given, reading, fitting=False) as job:
                yield job

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: on_host(value) for name, value in super().__getstate__().items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = True
        return tags


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean accuracy of ``predict(X)`` against ``y``, on any device."""
        predicted = on_host(self.predict(X))
        return float(accuracy_score(on_host(y), predicted, sample_weight=on_host(sample_weight)))


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination of ``predict(X)`` against ``y``, on any device."""
        predicted = on_host(self.predict(X))
        return float(r2_score(on_host(y), predicted, sample_weight=on_host(sample_weight)))
