"""Ensembles over any classifier: ours share one X on the device, and others get host data."""

import contextlib
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import Tags, _safe_indexing, check_array, get_tags
from sklearn.utils.validation import validate_data

from gpuclassic._backend.devices import CPU, Array, choose_device, is_cuda_sparse
from gpuclassic._backend.sparse import Csr, Matrix, take_rows
from gpuclassic._estimator.base import Classifier, Estimator, Job, on_host
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic.ensemble._base import Ensemble
from gpuclassic.tree import DecisionTreeClassifier


def is_ours(member: Any) -> bool:
    """Whether it can be handed a ``Given``. A user's subclass may look at X, and so cannot."""
    return isinstance(member, Estimator) and type(member).__module__.startswith("gpuclassic.")


def host_data(given: Given) -> Any:
    """X for another library's estimator."""
    return given.once(
        "host", lambda: given.X.get() if is_cuda_sparse(given.X) else on_host(given.X)
    )


def fitted(member: Any, X: Any, y: Array, weights: dict[str, Array]) -> Any:
    try:
        member.fit(X, y, **weights)
    except TypeError as error:
        if "unexpected keyword argument 'sample_weight'" in str(error):
            raise TypeError(f"{type(member).__name__} does not support sample weights.") from error
        raise
    return member


def _indexable(X: Any) -> Any:
    """An array, as scikit-learn's ensembles pass on. Only a frame with text stays a frame."""
    if nw.dependencies.is_into_dataframe(X):
        kinds = nw.from_native(X, eager_only=True).schema.dtypes()
        if any(kind in (nw.String, nw.Categorical, nw.Enum) for kind in kinds):
            return X
    return check_array(X, ["csr", "csc"], dtype=None, ensure_all_finite=False, allow_nd=True)


def _some_columns(X: Any, features: np.ndarray) -> Any:
    """A frame cannot repeat a name, so with repeated features each name ends in its position."""
    if not nw.dependencies.is_into_dataframe(X) or len(set(features)) == len(features):
        return _safe_indexing(X, features, axis=1)
    frame = nw.from_native(X, eager_only=True)
    chosen = (nw.nth(j).alias(f"{frame.columns[j]}_{at}") for at, j in enumerate(features.tolist()))
    return frame.select(*chosen).to_native()


class OverAnyClassifier(Classifier, Ensemble):
    """An ensemble of clones of ``estimator``."""

    estimator: Any

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    def _template(self, fitting: bool = True) -> Any:
        if not fitting:
            return self.estimator_
        return self._default_member() if self.estimator is None else self.estimator

    def _shares_input(self, fitting: bool = True) -> bool:
        template = self._template(fitting)
        return is_ours(template) and template._shares_input()

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        template = self._template(fitting or not self.__sklearn_is_fitted__())
        template._check_parameters()
        return template._read(given, owner, fitting, known)

    def _work(self, X: Matrix, fitting: bool) -> float:
        member = self._template() if fitting else self.estimators_[0]
        return int(self.n_estimators) * member._work(X, fitting)

    @contextlib.contextmanager
    def _working(self, X: Any, y: Any, fitting: bool) -> Iterator[tuple[Job, Given]]:
        """As ``_fitting`` or ``_applying``. With others' members, the job is on the host."""
        self._check_parameters() if fitting else self._check_ready()
        given = Given.of(X, self.device, self.n_jobs)
        if self._shares_input(fitting):
            with self._fitting(given, y) if fitting else self._applying(given) as job:
                yield job, given
            return
        choose_device(given.device, given.home)  # a missing GPU is an error all the same
        with self._refitting(given) if fitting else contextlib.nullcontext():
            reset = fitting and not self._continues()
            table = _indexable(host_data(given))
            validate_data(
                self, given.X, **({"y": y} if fitting else {}), skip_check_array=True, reset=reset
            )
            yield Job(table, CPU, given.home, table), given
            if fitting:
                self.device_ = CPU.name

    def _part(
        self,
        job: Job,
        given: Given,
        rows: np.ndarray | None = None,
        features: np.ndarray | None = None,
    ) -> Any:
        """Some rows and features of the job's X, as the X of a member."""
        X, categories = job.X, self._categories
        if not self._shares_input(fitting=False):
            X = X if rows is None else _safe_indexing(X, rows)
            return X if features is None else _some_columns(X, features)
        if rows is not None:
            X = take_rows(X, job.device.put(rows))
        if features is not None:
            categories = categories and tuple(categories[j] for j in features)
            if isinstance(X, Csr):
                X = Csr(X.host[:, features].sorted_indices(), job.device)
            else:
                X = job.device.put(job.device.xp.take(X, job.device.put(features), axis=1))
        reading = Reading(X, job.has_gaps, categories)
        return Given(X, given.device, given.n_jobs, {}, reading)

    def _resumed(self, job: Job, given: Given) -> contextlib.AbstractContextManager[None]:
        """The context for more work on a job. Other libraries' members keep their BLAS threads."""
        is_shared = self._shares_input(fitting=False)
        return job.device.active(given.n_jobs) if is_shared else contextlib.nullcontext()

    def __sklearn_tags__(self) -> Tags:
        tags, own = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
        return tags
