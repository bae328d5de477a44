"""What ensembles of one kind of member share."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone

from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._estimator.base import Estimator, Job
from gpuclassic._estimator.given import Categories
from gpuclassic._estimator.seeds import draw_seeds
from gpuclassic.tree._arrays import TreeArrays


class PackedMembers:
    """The members' trees, packed again whenever users have edited the list. It pickles empty."""

    def __init__(self) -> None:
        self._last: tuple[Any, Packed] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedMembers, ()

    def of(
        self, members: Sequence[Any], categories: Categories | None, votes: Sequence[float] = ()
    ) -> Packed:
        """With ``votes``, each tree gives its own to one class."""
        trees = [member.tree_ for member in members]
        if (last := self._last) is None or last[0] != (trees, votes):
            if not trees or not all(isinstance(tree, TreeArrays) for tree in trees):
                raise TypeError("estimators_ must hold one or more of gpuclassic's own trees.")
            if any(
                t.categories != categories or t.max_n_classes != trees[0].max_n_classes
                for t in trees
            ):
                raise ValueError("estimators_ has trees of other columns, categories or classes.")
            grown = [tree.grown for tree in trees]
            if votes:
                grown = [tree.voting(vote) for tree, vote in zip(grown, votes, strict=True)]
            last = self._last = (trees, votes), Packed(grown)
        return last[1]


def unfitted_member(template: Any, ensemble: Estimator, job: Job, classes: Array | None) -> Any:
    """A tree estimator that knows the ensemble's columns, and needs only a tree to be fitted.

    As in scikit-learn, members do not know the columns' names, unless there are categories.
    """
    member, categories = clone(template), ensemble._categories or ()
    member._categories, member.device_ = categories, job.device.name
    member.n_features_in_, member.n_outputs_, member.is_categorical_ = len(categories), 1, None
    if categories.count(None) < len(categories):
        member.is_categorical_ = np.array([own is not None for own in categories])
        if hasattr(ensemble, "feature_names_in_"):
            member.feature_names_in_ = ensemble.feature_names_in_
    if classes is not None:
        member.classes_, member.n_classes_ = classes, classes.shape[0]
    return member


class Ensemble(MetaEstimatorMixin, Estimator):
    """It is also a sequence of its members."""

    n_estimators: int
    random_state: Any
    estimators_: list[Any]
    estimator_params: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True  # also before a fit, when it has no length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _continues(self) -> bool:
        return bool(getattr(self, "warm_start", False)) and self.__sklearn_is_fitted__()

    def _check_same_classes(self, before: Array | None) -> None:
        """``before`` are the classes of the last fit, if there was one."""
        if before is not None and self._continues():
            old, new = to_host(before).tolist(), to_host(self.classes_).tolist()
            if old != new:
                raise ValueError(
                    f"A warm start needs the classes of the last fit, {old}, not {new}."
                )

    def _kept_and_seeds(self) -> tuple[list[Any], list[int]]:
        """The members that a warm start keeps, and a seed for each that is still to be fitted."""
        kept, wanted = self.estimators_ if self._continues() else [], int(self.n_estimators)
        if wanted < len(kept):
            raise ValueError(
                f"n_estimators={wanted} must be larger or equal to len(estimators_)={len(kept)} "
                "when warm_start==True"
            )
        if wanted == len(kept):
            message = "Warm-start fitting without increasing n_estimators does not fit new members."
            warnings.warn(message, UserWarning, stacklevel=3)
        return kept, draw_seeds(self.random_state, wanted)[len(kept) :]
