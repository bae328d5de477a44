"""Choosing the number of clusters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gpuclassic._algorithms.choosing.criteria import survey
from gpuclassic._backend.devices import choose_device
from gpuclassic._backend.progress import progress_bar
from gpuclassic._backend.sparse import Matrix, stored_bytes
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.given import Given
from gpuclassic._estimator.inputs import as_weights, in_range

DEFAULT_KS = range(1, 11)
DEFAULT_CRITERION = "prediction_strength"

_RULES = {
    "criterion": rules.one_of(DEFAULT_CRITERION, "silhouette", "elbow"),
    "random_state": rules.RANDOM_STATE,
    "verbose": rules.VERBOSE,
    "device": rules.DEVICE,
    "n_jobs": rules.N_JOBS,
}
_MOST_CLUSTERS = 2048  # Ward's method holds every pair of centres, and its time is cubic
_FORMATS = {"k": "d", "inertia": ".6g"}


def _cell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if np.isnan(value) else format(value, _FORMATS.get(name, ".3f"))


@dataclass(frozen=True, eq=False, repr=False)
class KChoice:
    """What ``choose_k`` found. It prints as a table.

    Attributes
    ----------
    k : int
        The number of clusters that ``criterion`` picks.
    criterion : str
    table : dict of str to NumPy array
        An entry for each number of clusters, in ascending order, under the keys "k", "inertia",
        "silhouette" (NaN for one cluster), "prediction_strength", "gap" and "passes" (whether it
        is stable and beats structureless data). ``pandas.DataFrame(table)`` makes it a frame.
    choices : dict of str to int
        The number that each of "prediction_strength", "silhouette" and "elbow" picks.

    Examples
    --------
    >>> from gpuclassic import choose_k
    >>> choice = choose_k([[0], [1]] * 10 + [[20], [21]] * 10, ks=[1, 2, 3], random_state=0)
    >>> choice.k, choice.choices["elbow"]
    (2, 2)
    >>> choice.table["inertia"]
    array([4010.,   10.,    5.])
    """

    k: int
    criterion: str
    table: dict[str, np.ndarray]
    choices: dict[str, int]

    def __repr__(self) -> str:
        columns = []
        for name, values in self.table.items():
            cells = [name, *(_cell(name, value) for value in values.tolist())]
            columns.append([cell.rjust(max(map(len, cells))) for cell in cells])
        picks = [
            ", ".join(name for name, chosen in self.choices.items() if chosen == k)
            for k in self.table["k"]
        ]
        lines = (
            "  ".join(row).rstrip() for row in zip(*columns, ["chosen by", *picks], strict=True)
        )
        return "\n".join([f"k = {self.k}, by {self.criterion}", *lines])


def survey_work(X: Matrix, ks: Sequence[int]) -> float:
    """Roughly the multiply-adds of the passes over X. The fits of a sample would not fill a GPU."""
    return X.size * sum(k + 8 for k in ks)


def _checked_ks(ks: Any) -> list[int]:
    """Reading stops at the first bad value, so that an endless range is refused at once."""
    (count,) = rules.integer(1)
    try:
        each = iter(on_host(ks))
    except TypeError:
        each = iter(())
    tried: set[int] = set()
    got = ks
    for k in each:
        if not (count.holds(k) and k <= _MOST_CLUSTERS):
            tried, got = set(), k if isinstance(ks, Iterator) else ks
            break
        tried.add(int(k))
    wanted = f"an iterable of one or more ints from 1 to {_MOST_CLUSTERS}, like range(1, 11)"
    rules.check("choose_k", "ks", got, (rules.Alternative(wanted, lambda _: bool(tried)),))
    return sorted(tried)


def choose_k(
    X: Any,
    ks: Iterable[int] = DEFAULT_KS,
    criterion: str = DEFAULT_CRITERION,
    random_state: int | np.random.RandomState | None = None,
    *,
    sample_weight: Any = None,
    verbose: int = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> KChoice:
    """Compare numbers of k-means clusters by three criteria, and pick one.

    Large data is clustered on a weighted sample of about 4,096 rows, or 64 for each cluster if that
    is more. The inertia is always that of all the rows.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
    ks : iterable of int, default=range(1, 11)
        The numbers to try, up to 2,048. Those above the number of distinct rows are left out.
    criterion : {"prediction_strength", "silhouette", "elbow"}, default="prediction_strength"
        Which criterion sets ``k``. All three are measured in any case.

        - "prediction_strength" takes the largest k on which random halves of the rows agree, with
          a strength above 0.8, and whose clusters are tighter than those of structureless data. It
          alone can tell that there is one cluster. If ``ks`` lacks 1 and no k passes, it takes the
          strongest.
        - "silhouette" takes the highest mean silhouette.
        - "elbow" takes the k after which the logarithm of the inertia flattens most.
    random_state : int, RandomState or None, default=None
    sample_weight : array of shape (n_samples,), default=None
        Only the ratios of the weights affect the choice: a heavy row is still one observation.
    verbose : int, default=0
        Whether to draw a progress bar on standard error.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Returns
    -------
    KChoice

    Examples
    --------
    >>> import numpy as np
    >>> from gpuclassic import choose_k
    >>> noise = np.random.RandomState(0).uniform(size=(300, 2))
    >>> choose_k(noise, random_state=0).k
    1
    >>> choose_k(noise + np.repeat([[0, 0], [3, 0], [0, 3]], 100, axis=0), random_state=0).k
    3
    """
    values = (criterion, random_state, verbose, device, n_jobs)
    for (name, rule), value in zip(_RULES.items(), values, strict=True):
        rules.check("choose_k", name, value, rule)
    tried, given = _checked_ks(ks), Given.of(X, device, n_jobs)
    with given.home.active(n_jobs):
        matrix = in_range(given.floats("choose_k", narrow=False), "choose_k", fitting=True)
        place = choose_device(device, given.home, survey_work(matrix, tried), stored_bytes(matrix))
        with place.active(n_jobs), progress_bar("choose_k", bool(verbose)) as report:
            weights = as_weights(sample_weight, matrix.shape[0], place)
            generator = check_random_state(random_state)
            found = survey(given.moved(matrix, place), weights, tried, generator, report)
    return KChoice(found.choices[criterion], criterion, found.table, found.choices)
