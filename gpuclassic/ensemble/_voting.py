"""A vote among different classifiers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuclassic._backend.devices import CPU, Array, choose_device, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import progress_bar
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Estimator, on_host
from gpuclassic._estimator.given import Given
from gpuclassic._estimator.targets import as_target, decode, encode
from gpuclassic._ops.votes import tally
from gpuclassic.ensemble._members import fitted, host_data, is_ours


def _is_pairs(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(
            isinstance(p, list | tuple) and len(p) == 2 and isinstance(p[0], str) for p in value
        )
    )


def _is_estimator(member: Any) -> bool:
    return hasattr(member, "__sklearn_tags__") and not isinstance(member, type)


def _is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def _our_steps(member: Any) -> list[Any]:
    """One of our estimators, or the steps of a plain Pipeline of them. Any other has none."""
    is_plain = type(member) is Pipeline and member.memory is None and not member.verbose
    steps = [step for _, step in member.steps] if is_plain else [member]
    return steps if all(map(is_ours, steps)) else []


def _last_input(steps: list[Any], given: Given, y: Array | None = None) -> Given:
    """X after all but the last of the steps, which are fitted if there is a ``y``."""
    for step in steps[:-1]:
        X = step.transform(given) if y is None else step.fit_transform(given, y)
        given = Given.of(X, given.device, given.n_jobs)
    return given


def _answer(member: Any, method: str, given: Given) -> Array:
    if steps := _our_steps(member):
        return getattr(steps[-1], method)(_last_input(steps, given))
    return getattr(member, method)(host_data(given))


def _is_soft(ensemble: "VotingClassifier") -> bool:
    return ensemble.voting == "soft"


class VotingClassifier(Classifier, TransformerMixin, MetaEstimatorMixin, Estimator):
    """A weighted vote among classifiers, gpuclassic's or anyone's.

    Parameters
    ----------
    estimators : list of (name, classifier)
        "drop" in place of a classifier leaves it out. Each reads X in its own way, and
        gpuclassic's, alone or in a Pipeline, share one copy of it on the device.
    voting : {"hard", "soft"}, default="hard"
        Whether to count the predicted classes, or to average the probabilities.
    weights : array of shape (n_classifiers,), optional
    n_jobs : int or None, default=None
        For gpuclassic's members, the most CPU threads, where None is all. For others, the number
        of members that joblib fits at once, as in scikit-learn.
    flatten_transform : bool, default=True
        Whether a soft ``transform`` gives (rows, members × classes) or (members, rows, classes).
    verbose : bool, default=False
        Draws a progress bar.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        For those of gpuclassic's members whose own is "auto". Others get host data.

    Attributes
    ----------
    estimators_ : list of classifiers
        Their classes are positions in ``classes_``.
    named_estimators_ : Bunch
    classes_ : array of shape (n_classes,)
    le_ : LabelEncoder
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        The GPU, if any member's fit ran on one.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from gpuclassic import DecisionTreeClassifier, NearestCentroid, VotingClassifier
    >>> members = [
    ...     ("tree", DecisionTreeClassifier()),
    ...     ("centroid", NearestCentroid()),
    ...     ("logistic", LogisticRegression()),
    ... ]
    >>> VotingClassifier(members).fit([[0], [1], [8], [9]], list("aabb")).predict([[2], [7]])
    array(['a', 'b'], dtype='<U1')
    """

    _rules: ClassVar = {
        "estimators": (rules.Alternative("a list of (name, estimator) pairs", _is_pairs),),
        "voting": rules.one_of("hard", "soft"),
        "weights": rules.ARRAY + rules.NONE,
        "flatten_transform": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        voting: str = "hard",
        weights: Any = None,
        n_jobs: int | None = None,
        flatten_transform: bool = True,
        verbose: bool = False,
        device: str = "auto",
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.weights = weights
        self.n_jobs = n_jobs
        self.flatten_transform = flatten_transform
        self.verbose = verbose
        self.device = device

    @property
    def named_estimators(self) -> Bunch:
        return Bunch(**dict(self.estimators))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """If ``deep``, also each member by its name, and its parameters as ``name__parameter``."""
        found = super().get_params(deep=False)
        for name, member in self.estimators if deep and _is_pairs(self.estimators) else ():
            own = member.get_params() if _is_estimator(member) else {}
            found |= {name: member} | {f"{name}__{key}": value for key, value in own.items()}
        return found

    def set_params(self, **params: Any) -> Self:
        """A member's name replaces that member."""
        self.estimators = params.pop("estimators", self.estimators)
        if _is_pairs(self.estimators) and any(name in params for name, _ in self.estimators):
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        return super().set_params(**params)

    def _shares_input(self) -> bool:
        return False  # its members may each read X differently

    def _checked_members(self) -> dict[str, Any]:
        names, own = [name for name, _ in self.estimators], self.get_params(deep=False)
        if bad := [name for name in names if names.count(name) > 1 or name in own or "__" in name]:
            raise ValueError(
                f"Members' names must be unique, have no __, and differ from the parameters': {bad}"
            )
        members = {name: member for name, member in self.estimators if not _is_dropped(member)}
        if not members:
            raise ValueError("All estimators are dropped. At least one is required.")
        for name, member in members.items():
            if not (_is_estimator(member) and is_classifier(member)):
                raise ValueError(f"The estimator {name!r} should be a classifier, not {member!r}.")
            if _is_soft(self) and not hasattr(member, "predict_proba"):
                raise ValueError(
                    f"voting='soft' needs predict_proba, which {name!r} does not have."
                )
        return members

    def _weights(self, members: list[Any]) -> np.ndarray:
        if self.weights is None:
            return np.ones(sum(not _is_dropped(member) for member in members))
        weights = np.asarray(on_host(self.weights), dtype=np.float64)
        if weights.shape != (len(members),):
            raise ValueError(
                f"Number of `estimators` and weights must be equal; got {weights.size} weights, "
                f"{len(members)} estimators"
            )
        weights = weights[[not _is_dropped(member) for member in members]]
        if weights.min() < 0 or not 0 < weights.sum() < np.inf:
            raise ValueError("weights must be finite, not negative, and not all zero.")
        return weights

    def _adopt(self, named: dict[str, Any]) -> None:
        self.le_ = LabelEncoder().fit(to_host(self.classes_))
        self.estimators_ = [member for member in named.values() if not _is_dropped(member)]
        self.named_estimators_ = Bunch(**named)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a clone of each member."""
        with self._refitting(X) as given:
            members = {name: clone(member) for name, member in self._checked_members().items()}
            self._weights([member for _, member in self.estimators])
            choose_device(given.device, given.home)  # a missing GPU is reported before any work
            self._forget("n_features_in_")  # a list of documents has none
            validate_data(self, given.X, y, skip_check_array=True)
            self.classes_, codes = encode(as_target(y, None, multi_output=False))
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            ours = {
                name: steps
                for name, member in members.items()
                # Only a Pipeline itself knows which of its steps are to get weights.
                if (steps := _our_steps(member)) and (is_ours(member) or not weights)
            }
            with progress_bar(type(self).__name__, bool(self.verbose)) as report:
                for done, (name, steps) in enumerate(ours.items()):
                    report(name, done, len(members))
                    fitted(steps[-1], _last_input(steps, given, codes), codes, weights)
                if others := [name for name in members if name not in ours]:
                    report(", ".join(others), len(ours), len(members))
                    data = (
                        host_data(given),
                        to_host(codes),
                        {k: on_host(v) for k, v in weights.items()},
                    )
                    calls = (delayed(fitted)(members[name], *data) for name in others)
                    members.update(zip(others, Parallel(given.n_jobs)(calls), strict=True))
                report("members", len(members), len(members))
            self._adopt(dict(self.estimators) | members)
            used = (steps[-1].device_ for steps in ours.values())
            self.device_ = next((name for name in used if name != CPU.name), CPU.name)
        return self

    def _given(self, X: Any) -> Given:
        self._check_ready()
        return Given.of(X, self.device, self.n_jobs)

    def _answers(self, given: Given, method: str) -> list[Array]:
        return [given.home.put(_answer(member, method, given)) for member in self.estimators_]

    def _totals(self, given: Given) -> Array:
        """Each class's share of the weighted votes."""
        weights, home = self._weights(list(self.named_estimators_.values())), given.home
        answers = self._answers(given, "predict_proba" if _is_soft(self) else "predict")
        with home.active(given.n_jobs):
            if _is_soft(self):
                pairs = zip(weights.tolist(), answers, strict=True)
                return sum(weight * widen(shares) for weight, shares in pairs) / float(
                    weights.sum()
                )
            choices = home.xp.stack([home.xp.astype(own, home.xp.int64) for own in answers], axis=1)
            spread = home.put(weights) + home.zeros(choices.shape, home.xp.float64)
            return tally(choices, spread, self.classes_.shape[0])

    def predict(self, X: Any) -> Array:
        """The class with the most weight, and the first of them in a tie."""
        given = self._given(X)
        totals = self._totals(given)
        with given.home.active():
            return decode(self.classes_, given.home.xp.argmax(totals, axis=1), given.home)

    @available_if(_is_soft)
    def predict_proba(self, X: Any) -> Array:
        """The weighted mean of the members' probabilities."""
        return self._totals(self._given(X))

    def transform(self, X: Any) -> Array:
        """Each member's probabilities or, in a hard vote, the position of its class."""
        given = self._given(X)
        xp, answers = (
            given.home.xp,
            self._answers(given, "predict_proba" if _is_soft(self) else "predict"),
        )
        with given.home.active():
            if not _is_soft(self):
                return xp.stack(answers, axis=1)
            return xp.concat(answers, axis=1) if self.flatten_transform else xp.stack(answers)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of ``transform``. ``input_features`` is only checked."""
        check_is_fitted(self)
        if _is_soft(self) and not self.flatten_transform:
            raise ValueError("A soft transform has no columns when flatten_transform=False.")
        if input_features is not None:
            if not np.array_equal(
                input_features, getattr(self, "feature_names_in_", input_features)
            ):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != getattr(self, "n_features_in_", len(input_features)):
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
        endings = range(self.classes_.shape[0]) if _is_soft(self) else [""]
        names = [name for name, member in self.named_estimators_.items() if not _is_dropped(member)]
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}_{name}{end}" for name in names for end in endings], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        if _is_pairs(self.estimators):
            own = [get_tags(m).input_tags for _, m in self.estimators if _is_estimator(m)]
            tags.input_tags.sparse = all(member.sparse for member in own)
            tags.input_tags.allow_nan = all(member.allow_nan for member in own)
        return tags
