"""The base of every estimator: scikit-learn's contract, and the device rules."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuclassic._backend.devices import CPU, Array, Device, choose_device, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix, moved
from gpuclassic._estimator import parameters
from gpuclassic._estimator.inputs import as_matrix
from gpuclassic._estimator.parameters import Rule


class Job(NamedTuple):
    """One call: its checked input on the device that does the work, and where it came from."""

    X: Matrix
    device: Device
    home: Device
    source: Matrix  # the checked input before it was moved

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

    def _device_for(self, X: Matrix, home: Device, fitting: bool) -> Device:
        size = X.size * device_of(X).xp.finfo(X.dtype).bits // 8
        return choose_device(self.device, home, self._work(X, fitting), size)

    @contextlib.contextmanager
    def _placed(self, X: Matrix, home: Device, fitting: bool) -> Iterator[Job]:
        device = self._device_for(X, home, fitting)
        with contextlib.nullcontext() if device is home else device.active(self.n_jobs):
            yield Job(moved(X, device), device, home, X)

    @contextlib.contextmanager
    def _fitting(self, X: Any, y: Any = None) -> Iterator[Job]:
        """Check and place the input of a fit. If the fit fails, the estimator is as it was."""
        self._check_parameters()
        before, home = dict(vars(self)), device_of(X)
        try:
            with home.active(self.n_jobs):
                matrix = as_matrix(X, type(self).__name__, fitting=True, narrow=self._narrows_input)
                validate_data(self, X, y, skip_check_array=True)
                with self._placed(matrix, home, fitting=True) as job:
                    yield job
            self.device_ = job.device.name
        except BaseException:
            self.__dict__ = before
            raise

    @contextlib.contextmanager
    def _applying(self, X: Any, same_columns: bool = True) -> Iterator[Job]:
        """Check and place the input of a fitted estimator's method."""
        self._check_ready()
        home = device_of(X)
        with home.active(self.n_jobs):
            is_frame = hasattr(X, "columns")
            if same_columns and is_frame:  # first, as a wrong name explains more than its NaNs
                validate_data(self, X, skip_check_array=True, reset=False)
            matrix = as_matrix(X, type(self).__name__, fitting=False, narrow=self._narrows_input)
            differs = matrix.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_")
            if same_columns and not is_frame and differs:  # otherwise it has nothing to say
                validate_data(self, X, skip_check_array=True, reset=False)
            with self._placed(matrix, home, fitting=False) as job:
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
