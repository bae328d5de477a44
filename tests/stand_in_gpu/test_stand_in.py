"""The stand-in refuses what CuPy refuses, and counts what would make the host wait."""

import pickle

import numpy as np
import pytest

from gpuclassic._ops import folds
from gpuclassic._ops.pairs import fold_pairs
from tests.stand_in_gpu import real_cupy
from tests.stand_in_gpu.arrays import counting


@pytest.fixture
def x(card):
    with card.active():
        yield card.put(np.arange(6).reshape(3, 2))


def on_the_first_card(cupy, function):
    with cupy.cuda.Device(0):
        return function()


REFUSED = {
    "conversion": (lambda cupy, x: np.asarray(x), "Implicit conversion"),
    "host operand": (lambda cupy, x: x + np.ones(2), "Unsupported type"),
    "host operand first": (lambda cupy, x: np.ones(2) + x, "Unsupported type"),
    "host part": (lambda cupy, x: cupy.concatenate([x, np.ones((1, 2))]), "Unsupported type"),
    "index": (lambda cupy, x: range(x.max()), "cannot be interpreted as an integer"),
    "text": (lambda cupy, x: cupy.asarray(["a"]), "Unsupported dtype"),
    "out of range": (lambda cupy, x: cupy.take(x[0], x[2]), "out of bounds"),
    "two cards": (lambda cupy, x: x + on_the_first_card(cupy, lambda: cupy.ones(2)), "card 0"),
    "card not current": (lambda cupy, x: on_the_first_card(cupy, lambda: x + 1), "card 1"),
    "pickle": (lambda cupy, x: pickle.dumps(x), "without a GPU"),
    "strided launch": (lambda cupy, x: fold_pairs(x, x, x[:, 0], x[0], folds.squares), "contig"),
    "host launch": (lambda cupy, x: fold_pairs(x, x.get(), x[0], x[0], folds.squares), "numpy"),
}


@pytest.mark.parametrize(("misuse", "message"), REFUSED.values(), ids=REFUSED)
def test_misuse_is_refused(misuse, message, cupy, x):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        misuse(cupy, x)


def test_a_solver_whose_failure_would_be_ignored_is_refused(cupy):
    with pytest.raises(RuntimeError, match="errstate"):
        cupy.linalg.eigh(cupy.eye(2))


@pytest.mark.skipif(real_cupy.CUPY is None, reason="CuPy is not installed")
def test_what_only_numpy_has_is_refused(cupy, x):
    with pytest.raises(TypeError, match="initial"):
        cupy.max(x, initial=0)
    with pytest.raises(TypeError, match="mode"):
        x.take(x[0], mode="clip")
    with pytest.raises(AttributeError):
        real_cupy.check_call("ndarray.setflags")


def test_elements_and_reductions_stay_on_the_card(cupy, x):
    for result in (x[1, 1], x.sum(), cupy.count_nonzero(x), next(iter(x[0]))):
        assert (type(result), result.shape, result.device.id) == (cupy.ndarray, (), 1)


def test_new_arrays_are_laid_out_as_in_cupy(cupy, x):
    assert (x.T + 1).flags.c_contiguous
    assert not x.T.astype(float).flags.c_contiguous
    assert not cupy.nonzero(x)[0].flags.c_contiguous
    assert not cupy.linalg.qr(x)[0].flags.c_contiguous


WAITS = {
    "float": lambda xp, x: float(x[0, 0]),
    "int": lambda xp, x: int(x.max()),
    "bool": lambda xp, x: bool(xp.any(x > 0)),
    "get": lambda xp, x: x.get(),
    "nonzero": lambda xp, x: xp.nonzero(x),
    "unique": lambda xp, x: xp.unique_values(x),
    "bincount": lambda xp, x: xp.bincount(x[0]),
    "mask": lambda xp, x: x[x > 2],
    "masked assignment": lambda xp, x: x.__setitem__(x > 2, 0),
    "solver": lambda xp, x: xp.linalg.qr(x),
}


@pytest.mark.parametrize("action", WAITS.values(), ids=WAITS)
def test_each_kind_of_wait_is_counted(action, card, x):
    with counting() as counts:
        action(card.xp, x)
    assert counts.waits.total() == 1


def test_calls_launches_and_copies_are_counted_and_views_are_not(card, x):
    with counting() as counts:
        rows = card.put(np.ones((3, 2)))[1:, :].T.T
        rows += 1
        fold_pairs(rows, rows, x[0], x[0], folds.squares).get()
    assert counts.calls == {"__iadd__": 1, "empty": 1}
    assert counts.totals() == {"calls": 2, "launches": 1, "uploads": 1, "downloads": 1, "waits": 1}
