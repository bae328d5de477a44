"""Targets and weights for every criterion."""

import numpy as np
import pytest

from gpuclassic import DecisionTreeClassifier, DecisionTreeRegressor

#: The criterion and the number of classes of each kind of scoring.
TASKS = {
    "gini2": ("gini", 2),
    "gini5": ("gini", 5),
    "entropy2": ("entropy", 2),
    "entropy5": ("log_loss", 5),
    "regression": ("squared_error", 0),
}
WEIGHTS = {
    "unweighted": lambda rng, rows: None,
    "whole": lambda rng, rows: rng.integers(4, size=rows),
    "fractional": lambda rng, rows: rng.lognormal(size=rows) * (rng.random(rows) < 0.9),
}
each_task = pytest.mark.parametrize("task", TASKS)
each_weighting = pytest.mark.parametrize("weighting", WEIGHTS)


def tree_for(task, **parameters):
    criterion, classes = TASKS[task]
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def targets_for(task, X, rng, noise=1.0):
    """Noisy targets that depend on the first three columns and on their gaps, in any units."""
    ranks = [np.unique(column, return_inverse=True)[1] for column in X.T[:3]]
    signal = sum(np.sin(5 * own / max(own.max(), 1) + j) for j, own in enumerate(ranks))
    y, classes = signal + noise * rng.normal(size=len(X)), TASKS[task][1]
    return np.argsort(np.argsort(y)) * classes // len(y) if classes else y


def with_gaps(X, rng, share=0.2):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def chain(rows):
    """Alternating classes along a line, of which each split can only peel off one row."""
    return np.arange(rows, dtype=np.float64)[:, None], np.arange(rows) % 2
