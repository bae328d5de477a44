"""Where work is done and where results go, on a machine with two cards."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.utils import get_tags

import gpuclassic
from gpuclassic import (
    CudaUnavailableError,
    KMeans,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    RandomForestRegressor,
)
from gpuclassic._backend.devices import CPU, choose_device, device_of, is_cuda_sparse, to_host
from gpuclassic._ops.examples import EXAMPLES
from tests.scenarios import METHODS, build, public_estimators
from tests.stand_in_gpu.arrays import counting
from tests.test_parity import arrays, assert_parity

X, y = np.random.default_rng(0).normal(1, size=(60, 5)).clip(0), np.arange(60) % 3
PLACES = ["cpu", "cuda:0", "cuda:1"]
CLASSIFIERS = [kind for kind in public_estimators() if is_classifier(build(kind))]

pytestmark = pytest.mark.usefixtures("cupy")
every_estimator = pytest.mark.parametrize("kind", public_estimators())


def at(place, array):
    return choose_device(place, CPU).put(array)


def seeded(kind, **parameters):
    model = build(kind, **parameters)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def fitted_arrays(model):
    fitted = {name: value for name, value in vars(model).items() if name.endswith("_")}
    return {name: value for name, value in fitted.items() if hasattr(value, "shape")}


def outputs(model, rows):
    return tuple(getattr(model, name)(rows) for name in METHODS if hasattr(model, name))


def places(value):
    if isinstance(value, tuple):
        return set().union(*map(places, value))
    return {device_of(value).name}


def assert_same(got, wanted):
    for one, other in zip(arrays(got), arrays(wanted), strict=True):
        assert_allclose(one, other, atol=1e-9, strict=True)


@every_estimator
@pytest.mark.parametrize("home", PLACES)
@pytest.mark.parametrize("asked", ["auto", *PLACES])
def test_results_follow_the_input_wherever_the_work_is_done(kind, home, asked):
    with counting() as counts:
        model = seeded(kind, device=asked).fit(at(home, X), at(home, y))
        results = outputs(model, at(home, X))
    assert model.device_ == (home if asked == "auto" else asked)
    assert bool(counts.calls) == (model.device_ != "cpu" or home != "cpu")
    assert places((*fitted_arrays(model).values(), *results)) == {home}
    assert_same(results, outputs(seeded(kind, device="cpu").fit(X, y), X))


@every_estimator
@pytest.mark.parametrize("fitted_on", PLACES)
def test_a_model_fitted_on_one_device_predicts_on_the_others(kind, fitted_on):
    model = seeded(kind).fit(at(fitted_on, X), at(fitted_on, y))
    wanted = outputs(model, at(fitted_on, X))
    for place in set(PLACES) - {fitted_on}:
        results = outputs(model, at(place, X))
        assert places(results) == {place}
        assert_same(results, wanted)


@pytest.mark.parametrize("kind", [*CLASSIFIERS, KNeighborsRegressor, RandomForestRegressor])
@pytest.mark.parametrize(
    ("X_at", "y_at"), [("cpu", "cuda:1"), ("cuda:1", "cpu"), ("cuda:1", "cuda:0")]
)
def test_classes_follow_y_and_predictions_follow_X(kind, X_at, y_at):
    model = seeded(kind).fit(at(X_at, X), at(y_at, y))
    predicted = model.predict(at(X_at, X))
    assert places(predicted) == {X_at}
    assert not hasattr(model, "classes_") or places(model.classes_) == {y_at}
    assert_same(predicted, seeded(kind).fit(X, y).predict(X))


def test_several_outputs_come_back_together_from_another_device():
    labels = np.stack([y, y == 1], axis=1)
    model = KNeighborsClassifier(1, device="cuda:0").fit(at("cuda:1", X), at("cuda:1", labels))
    predicted = model.predict(at("cuda:1", X))
    assert places(predicted) == {"cuda:1"}
    assert_array_equal(to_host(predicted), labels)


def test_starts_and_weights_may_live_on_another_card():
    model = KMeans(3, init=at("cuda:1", X[:3])).fit(X, sample_weight=at("cuda:1", y))
    wanted = KMeans(3, init=X[:3]).fit(X, sample_weight=y)
    assert_array_equal(model.cluster_centers_, wanted.cluster_centers_)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_text_labels_stay_in_numpy(kind, card):
    text = np.array(["ant", "bee", "cat"])[y]
    model = seeded(kind).fit(card.put(X), text)
    assert_array_equal(
        model.predict(card.put(X)), seeded(kind).fit(X, text).predict(X), strict=True
    )
    assert model.score(card.put(X), text) == seeded(kind).fit(X, y).score(X, y)


@every_estimator
def test_pickles_hold_host_arrays_only(kind, card):
    model = seeded(kind).fit(card.put(X), card.put(y))
    wanted = outputs(model, card.put(X))
    data = pickle.dumps(model)
    assert b"cupy" not in data
    assert_same(outputs(pickle.loads(data), X), wanted)


@pytest.mark.parametrize(
    "kind", [kind for kind in public_estimators() if get_tags(build(kind)).input_tags.sparse]
)
def test_sparse_input_is_worked_on_where_it_lives(kind, card):
    host = scipy.sparse.csr_matrix(np.maximum(X - 1, 0))
    model = seeded(kind).fit(card.put_sparse(host), y)
    results = outputs(model, card.put_sparse(host))
    assert {model.device_, *places(results)} == {"cuda:1"}
    assert_same(results, outputs(seeded(kind).fit(host, y), host))
    assert b"cupy" not in pickle.dumps(model)


def test_neighbours_of_the_training_rows_come_back_to_where_those_live(card):
    search, twin = NearestNeighbors().fit(card.put(X)), NearestNeighbors().fit(X)
    graph, lists = search.kneighbors_graph(mode="distance"), search.radius_neighbors()[1]
    assert is_cuda_sparse(graph)
    assert places((graph, *lists)) == {"cuda:1"}
    assert_same(graph, twin.kneighbors_graph(mode="distance"))
    assert_same(tuple(lists), tuple(twin.radius_neighbors()[1]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_on_a_card_are_refused(bad, card):
    with pytest.raises(ValueError, match=r"contains (NaN|infinity)"):
        KMeans().fit(card.put(np.where(X > 2, bad, X)))


def test_auto_sends_a_large_fit_to_the_card_and_keeps_a_small_one():
    rows = np.random.default_rng(0).normal(size=(20_000, 50))
    model = KMeans(50, init=rows[:50], max_iter=1)
    assert model.fit(rows).device_ == "cuda:0"
    assert type(model.labels_) is np.ndarray
    assert model.fit(rows[:2000]).device_ == "cpu"


@pytest.mark.parametrize(
    ("work", "size", "place"),
    [(1e12, 1e9, "cuda:0"), (2e9, 1e9, "cpu"), (1e15, 5e10, "cpu")],
    ids=["repays", "little work for each byte", "too large for the card"],
)
def test_auto_sends_only_what_repays_the_copy_and_fits(work, size, place):
    assert choose_device("auto", CPU, work, size).name == place


def test_the_budget_keeps_within_the_limit_of_the_pool(cupy, card, monkeypatch):
    monkeypatch.setattr(cupy.get_default_memory_pool(), "get_limit", lambda: 9 << 20)
    monkeypatch.setattr(cupy.get_default_memory_pool(), "used_bytes", lambda: 1 << 20)
    with card.active():
        assert card.budget() == 2 << 20


def test_cuda_means_the_card_of_the_input_or_else_the_current_one(cupy, card):
    assert KMeans(device="cuda").fit(X).device_ == "cuda:0"
    assert KMeans(device="cuda").fit(card.put(X)).device_ == "cuda:1"
    with cupy.cuda.Device(1):
        assert KMeans(device="cuda").fit(X).device_ == "cuda:1"


def test_a_card_that_is_not_there_is_named():
    with pytest.raises(CudaUnavailableError, match="no cuda:2: 2 GPU"):
        KMeans(device="cuda:2").fit(X)


@pytest.mark.parametrize(("setting", "home"), [("cuda:1", "cpu"), ("cpu", "cuda:1")])
def test_the_environment_decides_what_auto_means(setting, home, monkeypatch):
    rows = at(home, X)
    monkeypatch.setenv("GPUCLASSIC_DEVICE", setting)
    assert KMeans().fit(rows).device_ == setting


@pytest.mark.parametrize(
    "name",
    ["kmeans-KMeans-defaults", "neighbors-NearestNeighbors-far_apart", "pca-PCA-float32_products"],
)
def test_no_float32_product_is_trusted_where_cupy_may_round_it(name, cupy, monkeypatch):
    def product(a, b):
        return exact(spoiled(a), spoiled(b))

    def spoiled(factor):
        """Cut to fewer bits than TF32 has, so that a small scenario shows the harm."""
        is_single = factor.dtype == np.float32
        return (factor.view(np.int32) & -(1 << 16)).view(np.float32) if is_single else factor

    exact = cupy.ndarray.__matmul__
    monkeypatch.setattr(cupy.ndarray, "__matmul__", product)
    monkeypatch.setenv("CUPY_TF32", "1")
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.5")
    assert_parity(name, np.float32, choose_device("cuda", CPU))


def test_diagnose_checks_every_op_on_every_card():
    found = gpuclassic.diagnose()
    assert list(found.devices) == PLACES
    assert found.devices["cuda:1"] == "Stand-in, 80 GiB, sm_90, driver for CUDA 13.0"
    assert set(found.kernels) == {(name, place, None) for name in EXAMPLES for place in PLACES}


@pytest.mark.parametrize(("home", "asked"), [("cuda:1", "auto"), ("cpu", "cuda:1")])
def test_compare_gives_the_accuracies_of_the_cpu(home, asked):
    found = gpuclassic.compare(at(home, X), at(home, y), device=asked)
    assert [result[:3] for result in found] == [result[:3] for result in gpuclassic.compare(X, y)]
    assert {result.device for result in found if result.method != "majority"} == {"cuda:1"}
