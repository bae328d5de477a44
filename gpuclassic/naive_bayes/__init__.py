"""Classifiers that take the columns to be independent within each class."""

from gpuclassic.naive_bayes._categorical import CategoricalNB
from gpuclassic.naive_bayes._counts import BernoulliNB, ComplementNB, MultinomialNB
from gpuclassic.naive_bayes._gaussian import GaussianNB
from gpuclassic.naive_bayes._mixed import MixedNB

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MixedNB",
    "MultinomialNB",
]
