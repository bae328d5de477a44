"""Every field of every class is spoiled, behind valid checksums, and must do no harm."""

import copy
import os
import random
import re
import warnings

import numpy as np
import pytest

import gpuclassic
from gpuclassic._backend.settings import using_kernels
from tests.storage import zoo
from tests.storage.editing import pack, unpack

#: Raise it for a longer search, in which GPUCLASSIC_TEST_KERNELS=1 runs the kernels too.
TRIES = int(os.environ.get("GPUCLASSIC_TEST_MUTANTS", "1"))
KERNELS = os.environ.get("GPUCLASSIC_TEST_KERNELS") == "1"
VALUES = [None, True, 0, -1, 1, 2, 7, 2**31, 2**70, 0.0, 0.5, -1e300, 1e300, 1e-300, "", "auto"]
VALUES += [[], [[]], {}, {"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}]
VALUES += ["precomputed", "linear", "manhattan", "GaussianNB", "SVC", "PCA", "Pipeline", "0.npy"]
#: What a sound model may say to queries that were made for another.
REFUSALS = re.compile(
    "feature names|features as input|Expected n_neighbors|'n_neighbors' parameter|values overflow"
    "|held no text|categories were|break_ties|Negative values|contains NaN|contains infinity"
    "|largest magnitude|sample lacked a class|Found array with 0"
)


def places(node):
    """Each container in the JSON, with each of its keys."""
    keys = node if type(node) is dict else range(len(node)) if type(node) is list else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def spoil_value(node, key, others, rng):
    old, choice = node[key], rng.random()
    if choice < 0.15:
        del node[key]
    elif choice < 0.3:
        owner, name = rng.choice(others)
        node[key] = copy.deepcopy(owner[name])
    elif choice < 0.7 and type(old) in (int, float, bool):
        node[key] = not old if type(old) is bool else rng.choice([old + 1, old - 1, -old, old * 9])
    elif choice < 0.7 and type(old) is list:
        node[key] = rng.choice([old[::-1], old[1:], old + old[-1:]])
    else:
        node[key] = copy.deepcopy(rng.choice(VALUES))


def spoiled_array(array, rng):
    array, choice = array.copy(), rng.random()
    if choice < 0.65 and array.size and array.dtype.kind in "biuf":
        if array.dtype.kind == "f":
            limits = np.finfo(array.dtype)
            values = [np.nan, np.inf, -np.inf, 0, -1, 1e15, limits.max, limits.smallest_subnormal]
        else:
            highest = int(array.max())
            values = [-1, 0, 1, highest, highest + 1, highest + 2, 2**30, 2**31 - 1, 2**62]
        cells = slice(None) if choice < 0.15 else rng.randrange(array.size)
        array.reshape(-1)[cells] = np.array(rng.choice(values)).astype(array.dtype)
        return array
    shapes = [
        array[1:],
        array[:0],
        array[..., 1:],
        array[::-1],
        array.T,
        array[None],
        array.ravel(),
    ]
    if choice < 0.88 or array.dtype.kind == "U":
        return rng.choice([*shapes, np.concatenate([array, array[-1:]])]).copy()
    return array.astype(rng.choice(["f2", "f4", "f8", "i1", "i4", "i8", "u8", "?", "U3", ">f8"]))


def mutants(document, arrays, rng):
    for name in list(arrays) * 3 * TRIES:
        yield name, document, arrays | {name: spoiled_array(arrays[name], rng)}
    everywhere = list(places(document))
    for node, key in rng.sample(everywhere * TRIES, min(len(everywhere), 50) * TRIES):
        whole = node.copy()
        spoil_value(node, key, everywhere, rng)
        yield f"{key} in {node}", document, arrays
        node.clear()
        node.update(whole) if type(node) is dict else node.extend(whole)


def use(model, X):
    try:
        zoo.answers(model, X)
    except ValueError as error:
        if not REFUSALS.search(str(error)):
            raise
    if hasattr(model, "get_depth"):
        gpuclassic.export_text(model)
    getattr(model, "feature_importances_", None)


@pytest.mark.parametrize("case", zoo.CASES)
def test_a_mutant_is_refused_or_predicts(case, path):
    gpuclassic.save(zoo.fitted(case), path)
    refused = used = 0
    with warnings.catch_warnings(action="ignore"), using_kernels(KERNELS):
        for change, *parts in mutants(*unpack(path), random.Random(case)):
            pack(path, *parts)
            try:
                try:
                    model = gpuclassic.storage.read(path).model
                except gpuclassic.ModelFileError:
                    refused += 1
                else:
                    use(model, zoo.queries(case))
                    used += 1
            except Exception as error:
                error.add_note(f"after spoiling {change}")
                raise
    assert refused > used > 0
