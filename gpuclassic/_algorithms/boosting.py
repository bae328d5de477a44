"""AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009).

Each round fits a learner h to the row weights D, and then

    ε = Σ D[h ≠ y]                                 its weighted error
    α = rate · (ln((1 − ε) / ε) + ln(K − 1))       its vote
    D ← D · exp(α [h ≠ y]) / Z                     so that its mistakes count for more

The answer is the class with the most votes over all the rounds.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import widen

_LIGHTEST = 2.0**-52  # a row that vanished could never count again
_ROUNDING = 1e-12  # of an error, or as a share of the votes


class Round(NamedTuple):
    learner: Any
    error: float
    vote: float


def normalised(weights: Array, counted: Array) -> Array:
    """Weights that sum to 1. ``counted`` is 1 for a row that had any weight at first, or else 0."""
    xp = namespace(weights)
    return xp.maximum(weights / xp.sum(weights), counted * _LIGHTEST)


def reweighted(weights: Array, wrong: Array, vote: float, counted: Array) -> Array:
    """The rows that were right lose weight instead, which is the same and cannot overflow."""
    return normalised(weights * (wrong + (1 - wrong) * math.exp(-vote)), counted)


def boost(
    learn: Callable[[Array], tuple[Any, Array]], weights: Array, classes: int, rate: float
) -> Iterator[Round]:
    """``learn`` fits a learner to some weights, and returns it and whether it gets each row wrong.

    The rounds end before a learner that is no better than chance, or with a perfect one.
    """
    xp = namespace(weights)
    counted = widen(weights > 0)
    weights, deficits, total = normalised(weights, counted), xp.zeros_like(weights), 0.0
    while True:
        learner, wrong = learn(weights)
        wrong = widen(wrong)
        error = float(xp.sum(weights * wrong))
        if error == 0:
            # Its vote would be infinite. It gets enough to put every row right, despite rounding.
            margin = max(1, _ROUNDING * total)
            yield Round(learner, error, margin + max(float(xp.max(deficits * counted)), 0))
            return
        if error >= 1 - 1 / classes - _ROUNDING:
            return
        vote = rate * (math.log((1 - error) / error) + math.log(classes - 1))
        yield Round(learner, error, vote)
        deficits, total = deficits + (wrong * (2 * vote) - vote), total + vote
        weights = reweighted(weights, wrong, vote, counted)


def decision(votes: Array, total: float) -> Array:
    """A vote counts 1 for its class and -1 / (K - 1) for each other. Two give one column."""
    classes = votes.shape[1]
    if classes == 2:
        return 2 * (votes[:, 1] - votes[:, 0]) / total
    return (votes / total * classes - 1) / max(classes - 1, 1)


def probabilities(votes: Array, total: float) -> Array:
    """The softmax of each class's decision over K - 1."""
    xp, classes = namespace(votes), votes.shape[1]
    powers = xp.exp(votes / total * (classes / max(classes - 1, 1) ** 2))
    return powers / xp.sum(powers, axis=1, keepdims=True)
