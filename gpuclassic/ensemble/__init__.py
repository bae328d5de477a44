"""Forests, boosting, bagging and voting."""

from gpuclassic.ensemble._bagging import BaggingClassifier
from gpuclassic.ensemble._boosting import AdaBoostClassifier
from gpuclassic.ensemble._forest import RandomForestClassifier, RandomForestRegressor
from gpuclassic.ensemble._voting import VotingClassifier

__all__ = [
    "AdaBoostClassifier",
    "BaggingClassifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "VotingClassifier",
]
