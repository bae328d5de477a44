"""Support vector classification."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuclassic._algorithms.centring import Centred
from gpuclassic._algorithms.svm.decisions import Decider
from gpuclassic._algorithms.svm.decomposition import Settings
from gpuclassic._algorithms.svm.kernels import Form, kernel_of
from gpuclassic._algorithms.svm.pairs import Machine, fit_pairs
from gpuclassic._backend.devices import CPU, Array, Device, namespace, to_host
from gpuclassic._backend.progress import progress_bar
from gpuclassic._backend.sparse import Csr, Matrix, take_rows
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Estimator, Job
from gpuclassic._estimator.inputs import LARGEST, as_weights
from gpuclassic._estimator.targets import as_target, class_weights, decode, encode

__all__ = ["SVC"]

_NO_PROBABILITY = rules.Alternative(
    "False (for probabilities, use CalibratedClassifierCV(SVC(), ensemble=False))",
    lambda value: value is False or (isinstance(value, str) and value == "deprecated"),
)


class _Deciders(dict[Device, Decider]):
    """The fitted machine on each device that has used it. It pickles empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Deciders, ()


class SVC(Classifier, Estimator):
    """A support vector classifier, with one machine for each pair of classes.

    It minimises ½|w|² + C Σ weight · slack. For probabilities, wrap it in scikit-learn's
    ``CalibratedClassifierCV``.

    Parameters
    ----------
    C : float, default=1.0
        The price of slack.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}, default="rbf"
        exp(−γ|x − y|²), x·y, (γ x·y + coef0)^degree, tanh(γ x·y + coef0), or X itself.
    degree : int, default=3
    gamma : "scale", "auto" or float, default="scale"
        The first two are 1 / (n_features · X.var()) and 1 / n_features.
    coef0 : float, default=0.0
    shrinking : bool, default=True
        A hint, with no effect.
    probability : False or "deprecated"
    tol : float, default=0.001
        By how much the conditions of optimality may be broken, as in libsvm.
    cache_size : float, default=200
        The most MiB of kernel values that are held for a pair. Up to eight pairs' worth are held
        at once, for each CPU thread.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C.
    verbose : bool, default=False
        Draws a progress bar.
    max_iter : int, default=-1
        The most steps for a pair, or -1 for as many as it takes.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair.
    break_ties : bool, default=False
        Whether classes with equal wins are told apart by their decisions, rather than their order.
    random_state : int, RandomState or None, default=None
        Nothing is random, so it has no effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    support_, n_support_ : int32 arrays of shape (n_SV,) and (n_classes,)
        The support vectors' rows, class by class, and their number in each class.
    support_vectors_ : array of shape (n_SV, n_features)
    dual_coef_ : array of shape (n_classes - 1, n_SV)
    intercept_, n_iter_ : arrays of shape (n_pairs,)
    coef_ : array of shape (n_pairs, n_features)
        Only with the linear kernel.
    classes_, class_weight_ : arrays of shape (n_classes,)
    fit_status_ : int
        0 if every pair reached ``tol``, and otherwise 1.
    shape_fit_ : tuple
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import SVC
    >>> model = SVC(kernel="linear").fit([[-3], [-1], [1], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5]]), model.coef_, model.support_
    (array(['yes'], dtype='<U3'), array([[1.]]), array([1, 2], dtype=int32))
    """

    _rules: ClassVar = {
        "C": rules.POSITIVE,
        "kernel": rules.one_of("rbf", "linear", "poly", "sigmoid", "precomputed"),
        "degree": rules.integer(0),
        "gamma": rules.one_of("scale", "auto") + rules.TOLERANCE,
        "coef0": rules.real("a finite number", np.isfinite),
        "shrinking": rules.BOOLEAN,
        "probability": (_NO_PROBABILITY,),
        "tol": rules.real("a finite number above 0", lambda value: 0 < value < np.inf),
        "cache_size": rules.POSITIVE,
        "class_weight": rules.CLASS_WEIGHT,
        "verbose": rules.VERBOSE,
        "max_iter": rules.integer(-1),
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "break_ties": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _work(self, X: Matrix, fitting: bool) -> float:
        terms = 32 + (self.kernel != "precomputed") * X.size / X.shape[0]
        if not fitting and self._form.name == "linear":
            return X.size * len(self._machine.intercepts)
        return X.shape[0] * terms * (X.shape[0] if fitting else len(self._machine.support))

    def _chosen_form(self, X: Matrix) -> Form:
        if self.kernel in ("linear", "precomputed"):
            return Form(self.kernel, 1.0, 1, 0.0)
        gamma = 1 / X.shape[1] if self.gamma == "auto" else self.gamma
        if isinstance(gamma, str):
            xp = namespace(X)
            columns = Centred.about_its_mean(X, xp.float64)
            between = float(xp.sum((columns.mean - xp.mean(columns.mean)) ** 2))
            spread = columns.sum_of_squares() / X.shape[0] + between
            gamma = 1 / spread if spread > 1e-28 * float(xp.sum(columns.mean**2)) else 1.0
        coef0 = 0.0 if self.kernel == "rbf" else float(self.coef0)
        return Form(self.kernel, float(gamma), int(self.degree), coef0)

    def _costs(self, labels: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's C, and each class's weight."""
        by_class = class_weights(self.class_weight, self.classes_, labels)
        weights = as_weights(1.0 if sample_weight is None else sample_weight, len(labels), CPU)
        costs = np.minimum(min(float(self.C), LARGEST) * (by_class[labels] * weights), LARGEST)
        if (count := np.count_nonzero(np.bincount(labels, costs))) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {count} class with weight"
            )
        return costs, by_class

    def _adopt(self, job: Job, machine: Machine, vectors: Matrix, shape: tuple[int, ...]) -> None:
        """With two classes, scikit-learn's signs favour the second."""
        self._machine, self._deciders = machine, _Deciders()
        sign, is_sparse = -1 if len(machine.counts) == 2 else 1, isinstance(vectors, Csr)

        def matrix(values: Any) -> Any:
            if is_sparse:
                return job.home.put_sparse(scipy.sparse.csr_matrix(values, dtype=np.float64))
            return job.back(values, job.device.xp.float64)

        if vectors is None:
            self._vectors, self.support_vectors_ = (
                job.back(machine.support),
                job.back(np.empty((0, 0))),
            )
        else:
            self._vectors = vectors
            self.support_vectors_ = matrix(self._vectors.host if is_sparse else self._vectors)
        self.dual_coef_, self.intercept_ = (
            matrix(sign * machine.betas),
            job.back(sign * machine.intercepts),
        )
        self._coef = None if machine.normals is None else matrix(sign * machine.normals)
        self.support_, self.n_support_, self.n_iter_ = (
            job.back(np.minimum(own, 2**31 - 1).astype(np.int32))
            for own in (machine.support, machine.counts, machine.steps)
        )
        self.fit_status_, self.shape_fit_ = int(not machine.is_optimal), shape

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve every pair of classes. A row's weight multiplies its C."""
        with self._fitting(X, y) as job:
            rows, columns = job.X.shape
            if self.kernel == "precomputed" and isinstance(job.X, Csr):
                raise ValueError("Sparse precomputed kernels are not supported.")
            if self.kernel == "precomputed" and rows != columns:
                raise ValueError(
                    f"Precomputed matrix must be a square matrix. Input is {rows}x{columns}."
                )
            self.classes_, labels = encode(as_target(y, rows, multi_output=False))
            labels = to_host(labels)
            costs, by_class = self._costs(labels, sample_weight)
            self.class_weight_, self._form = job.back(by_class), self._chosen_form(job.X)
            most_steps = None if self.max_iter == -1 else max(int(self.max_iter), 1)
            settings = Settings(float(self.tol), most_steps, float(self.cache_size) * 2**20)
            with progress_bar("SVC", bool(self.verbose)) as report, np.errstate(invalid="ignore"):
                kernel = kernel_of(job.X, self._form)
                machine = fit_pairs(kernel, labels, len(by_class), costs, settings, report)
            support = job.device.put(machine.support)
            vectors = None if self.kernel == "precomputed" else take_rows(job.X, support)
            self._adopt(job, machine, vectors, (rows, columns))
            if self.fit_status_:
                is_cut = most_steps is not None and self._machine.steps.max() >= most_steps
                cause = f"max_iter={self.max_iter}" if is_cut else f"tol={self.tol} is out of reach"
                message = (
                    f"Solver terminated early ({cause}). Consider scaling the data, or a lower C."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def coef_(self) -> Any:
        """The normal of each pair's plane."""
        check_is_fitted(self)
        if self._coef is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._coef

    def _decider(self, job: Job) -> Decider:
        if self._form.name == "precomputed" and isinstance(job.X, Csr):
            raise ValueError("Sparse precomputed kernels are not supported.")
        if job.device not in self._deciders:
            self._deciders[job.device] = Decider(
                self._machine, self._vectors, self._form, job.device
            )
        return self._deciders[job.device]

    def decision_function(self, X: Any) -> Array:
        """Each pair's signed margin or, for "ovr", each class's wins and a fraction for its ties.

        With two classes it is one column, positive for the second.
        """
        with self._applying(X) as job:
            decider = self._decider(job)
            if self.classes_.shape[0] == 2:
                return job.back(decider.reduced(job.X, lambda decisions: -decisions[:, 0]))
            by_class = self.decision_function_shape == "ovr"
            return job.back(
                decider.reduced(job.X, decider.against_rest if by_class else lambda own: own)
            )

    def predict(self, X: Any) -> Array:
        """The class that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        with self._applying(X) as job:
            decider = self._decider(job)
            finish = decider.clear_winners if self.break_ties else decider.winners
            return decode(self.classes_, decider.reduced(job.X, finish), job.home)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags
