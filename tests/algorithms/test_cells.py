import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic._algorithms import cells
from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.neighbors import nearest
from gpuclassic._algorithms.references import References
from gpuclassic._backend.devices import CPU, to_host


def sheet(rows, rng):
    return np.sin(rng.normal(size=(rows, 4)) @ rng.normal(size=(4, 20)) / 2).astype(np.float32)


def search(X, metric="euclidean", k=10, device=CPU):
    with device.active():
        references = References(device.put(X), Metric(metric))
        found = cells.nearest_others(references, k, np.random.RandomState(0), at_any_size=True)
        return [to_host(part) for part in found]


def exact(X, metric="euclidean", k=10):
    with CPU.active():
        return nearest(References(X, Metric(metric)), None, k)


def recall(found, true):
    return (found[:, :, None] == true[:, None, :]).sum() / true.size


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_nearly_all_neighbours_are_found_at_their_true_distances(metric, rng):
    X = sheet(6000, rng)
    X = X[np.argsort(X[:, 0])]
    (distances, indices), true = search(X, metric), exact(X, metric)
    assert 0.95 <= recall(indices, true.indices) < 1
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(np.c_[indices, np.arange(len(X))])) > 0).all()
    assert_allclose(distances[indices == true.indices], true.distances[indices == true.indices])


def test_data_without_structure_is_searched_exactly(rng):
    X = rng.normal(size=(3000, 40))
    assert_array_equal(search(X)[1], exact(X).indices)


def test_rows_whose_cells_are_too_small_still_get_all_their_neighbours(rng, monkeypatch):
    monkeypatch.setattr(cells, "_probes_needed", lambda *_: 1)
    X = sheet(400, rng)
    assert_array_equal(search(X, k=150)[1], exact(X, k=150).indices)


def test_every_device_misses_the_same_neighbours(device, rng, monkeypatch):
    X = sheet(2500, rng)[:, :8].round(1)
    wanted = search(X, k=4)
    assert recall(wanted[1], exact(X, k=4).indices) < 1
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.3")
    assert_array_equal(search(X, k=4, device=device), wanted)
