import collections
import dataclasses
import decimal
import enum
import os
import pickle
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline, make_pipeline

import gpuclassic as gc
from gpuclassic._backend.sparse import Csr
from gpuclassic.storage import Column, read
from gpuclassic.tree._arrays import TreeArrays
from tests.scenarios import build, public_estimators
from tests.storage import zoo
from tests.storage.zoo import CODES, COUNTS, NUMBERS, TABLE, WORDS

#: Caches, and what only a running fit reads.
PASSING = {"_references", "_mixtures", "_catalogues", "_deciders", "_packed_members", "_gappy"}


def state_of(model):
    state = {name: value for name, value in vars(model).items() if name not in PASSING}
    return {"_categories": None} | state


def assert_same(ours, theirs, place="model"):
    """To the bit and the type, through every attribute, private or not."""
    assert type(ours) is type(theirs), place
    if isinstance(ours, BaseEstimator):
        assert_same(state_of(ours), state_of(theirs), place)
    elif isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), place
        for key in ours:
            assert_same(ours[key], theirs[key], f"{place}.{key}")
    elif isinstance(ours, list | tuple):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif dataclasses.is_dataclass(ours):
        assert_same(dataclasses.asdict(ours), dataclasses.asdict(theirs), place)
    elif isinstance(ours, TreeArrays):
        assert_same(ours.__reduce__()[1], theirs.__reduce__()[1], place)
    elif isinstance(ours, np.random.RandomState):
        assert_same(ours.get_state(), theirs.get_state(), place)
    elif isinstance(ours, Csr):
        assert_same(ours.host, theirs.host, place)
    elif scipy.sparse.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray(), place)
    elif isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    else:
        np.testing.assert_array_equal(ours, theirs, err_msg=place, strict=True)


def reloaded(model, path):
    gc.save(model, path)
    return gc.load(path)


@pytest.mark.parametrize("kind", [*public_estimators(), Pipeline], ids=lambda kind: kind.__name__)
def test_every_public_estimator_has_a_case(kind):
    assert type(zoo.CASES[kind.__name__][0]) is kind


@pytest.mark.parametrize("case", zoo.CASES)
def test_a_loaded_model_has_the_same_state_and_answers_and_saves_to_the_same_bytes(case, path):
    model, X = zoo.fitted(case), zoo.queries(case)
    loaded, first = reloaded(model, path), path.read_bytes()
    assert_same(model, loaded)
    assert_same(zoo.answers(model, X), zoo.answers(loaded, X))
    for again in (model, loaded, pickle.loads(pickle.dumps(loaded))):
        gc.save(again, path)
        assert path.read_bytes() == first


CLASSIFIERS = [case for case, own in zoo.CASES.items() if is_classifier(own[0]) and "-" not in case]


@pytest.mark.parametrize("case", CLASSIFIERS)
def test_any_classifier_may_be_a_member(case, path):
    member = zoo.CASES[case][0]
    if case in ("DecisionTreeClassifier", "VotingClassifier"):  # these would refuse a bag's input
        member = build(type(member))
    X = TABLE if zoo.CASES[case][1] == "table" else COUNTS
    bagging = gc.BaggingClassifier(member, 2, max_features=2, random_state=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = gc.VotingClassifier([("one", member), ("bag", bagging)]).fit(X, WORDS)
    loaded = reloaded(model, path)
    assert_same(model, loaded)
    assert_same(model.transform(X), loaded.transform(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["", "né\n", "🐈"], "U9"),
        np.array(["a", "b\0", "\udc80"], object),
        np.array([False, True, True]),
        np.array([-3, 0, 7], np.int8),
        np.array([0, 1, 2**64 - 1], np.uint64),
        np.array([1, 2, 3], np.float32),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    model = gc.KNeighborsClassifier(1).fit(NUMBERS, labels[CODES])
    assert_same(reloaded(model, path).predict(NUMBERS), labels[CODES])


def test_categories_keep_their_types(path):
    cells = np.array([[True], [2], [2.5], [2**70], [np.inf], ["2"], ["x"]], object)
    model = gc.DecisionTreeClassifier(categorical_features=[0]).fit(cells, np.arange(7) % 2)
    gc.save(model, path)
    assert_same(read(path).columns[0].categories, tuple(cells[:, 0]))


ODD_CATEGORIES = {
    ("(0, 1]", "(1, 2]"): pd.cut([1, 2], [0, 1, 2]),
    ("[0.5, 2)", "[2, inf)"): pd.cut([1, 2], [0.5, 2, np.inf], right=False),
    ("2020-01", "2020-02"): pd.period_range("2020-01", periods=2, freq="M"),
    (1, 2.5): pd.Categorical([decimal.Decimal("1.0"), decimal.Decimal("2.5")]),
    ("a", "b"): np.array(list(enum.Enum("Letter", {"A": "a", "B": "b"}, type=str)), object),
    ("b'a'", "b'b'"): np.array([b"a", b"b"], object),
}


@pytest.mark.parametrize("rows", [9, 3000])
@pytest.mark.parametrize("expected", ODD_CATEGORIES)
def test_any_other_category_is_kept_as_a_number_or_its_text(expected, rows, path):
    codes = np.arange(rows) % 3
    X = pd.DataFrame({"a": pd.Series(ODD_CATEGORIES[expected]).reindex(codes)})  # 2 is a gap
    loaded = reloaded(gc.TableEncoder().fit(X), path)
    assert_same(loaded.categories_, [expected])
    assert_same(loaded.transform(X), np.eye(3, 2, dtype=np.float32)[codes])
    assert loaded.transform(pd.DataFrame({"a": ODD_CATEGORIES[expected]})).trace() == 2


def test_labels_that_are_enums_of_text_are_kept_as_their_values(path):
    labels = np.array(list(enum.StrEnum("Animal", "ant bee cat")), object)[CODES]
    model = gc.KNeighborsClassifier(1).fit(NUMBERS, labels)
    assert_same(reloaded(model, path).predict(NUMBERS), WORDS.astype(object))


def test_class_weights_may_be_any_dict(path):
    model = gc.DecisionTreeClassifier(class_weight=collections.Counter(WORDS.tolist()))
    assert reloaded(model.fit(NUMBERS, WORDS), path).class_weight == {"ant": 8, "bee": 7, "cat": 7}


@pytest.mark.parametrize("case", [case for case in zoo.CASES if case.endswith("NB")])
def test_partial_fit_continues(case, path):
    model, kind, target = zoo.CASES[case][:3]
    model = zoo.fit(model, kind, target)
    loaded, batch = reloaded(model, path), (zoo.queries(case), zoo.TARGETS[target][zoo.ROWS :])
    assert_same(model.partial_fit(*batch), loaded.partial_fit(*batch))


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("kind", [gc.RandomForestClassifier, gc.BaggingClassifier])
def test_a_warm_start_continues(kind, path):
    model = kind(n_estimators=2, warm_start=True, oob_score=True, random_state=0).fit(TABLE, WORDS)
    loaded = reloaded(model.set_params(n_estimators=4, max_samples=9), path)
    assert_same(model.fit(TABLE, WORDS), loaded.fit(TABLE, WORDS))
    assert_same(model.estimators_samples_, reloaded(loaded, path).estimators_samples_)


def test_a_forest_that_was_put_together_by_hand_is_stored_as_it_is(path):
    forest = gc.RandomForestClassifier(2, random_state=0).fit(NUMBERS, CODES)
    forest.estimators_ += gc.RandomForestClassifier(2, max_depth=1).fit(NUMBERS, CODES).estimators_
    assert_same(forest, reloaded(forest, path))
    forest.estimators_.append(gc.DecisionTreeClassifier().fit(NUMBERS, CODES))
    assert_same(forest.predict_proba(NUMBERS), reloaded(forest, path).predict_proba(NUMBERS))


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (gc.PCA(0), NUMBERS),
        (gc.PCA(), np.ones((22, 2))),
        (gc.KMeans(1), NUMBERS * 1e99),
        (gc.UMAP(n_epochs=3), np.ones((22, 2))),
        (gc.DecisionTreeClassifier(), np.ones((22, 2))),
        (gc.DecisionTreeClassifier(ccp_alpha=0.1), TABLE),
        (gc.MixedNB(), TABLE[["colour"]]),
        (gc.MixedNB(), TABLE.assign(size=np.nan)),
        (gc.TableEncoder(scale=None), TABLE.assign(size=np.nan)),
        (gc.NearestNeighbors(), scipy.sparse.csr_array((22, 2))),
        (gc.NearestCentroid(), np.stack([CODES, 0 * CODES], axis=1)),
        (gc.KernelDensity(bandwidth="scott"), NUMBERS * 1e-99),
        (gc.GaussianNB(), NUMBERS * 1e99),
        (gc.SVC(tol=10), NUMBERS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_degenerate_fits_are_stored(model, X, path):
    assert_same(model.fit(X, CODES), reloaded(model, path))


def test_parameters_that_are_frames_or_numpy_scalars_keep_their_values(path):
    model = gc.KMeans(
        np.int64(3), init=pd.DataFrame(NUMBERS[:3], dtype="Float64"), tol=np.float32(0.5)
    )
    loaded = reloaded(model.fit(NUMBERS), path)
    assert_same((loaded.n_clusters, loaded.init, loaded.tol), (3, NUMBERS[:3], 0.5))
    model = gc.MixedNB(categorical_features=TABLE.columns[1:]).fit(TABLE, CODES)
    assert reloaded(model, path).categorical_features.tolist() == ["colour", "grade"]


def test_a_pipeline_forgets_its_cache_folder(path):
    model = make_pipeline(gc.PCA()).fit(NUMBERS).set_params(memory=str(path.parent))
    assert reloaded(model, path).memory is None


ON_DEVICE = ["KMeans", "KernelDensity", "SVC", "UMAP", "RandomForestRegressor", "NearestCentroid"]


@pytest.mark.parametrize("case", [*ON_DEVICE, "AdaBoostClassifier-bayes", "KNeighborsClassifier"])
def test_a_model_of_device_arrays_loads_on_the_host(case, strict, path):
    model = pickle.loads(pickle.dumps(zoo.CASES[case][0]))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(strict.put(NUMBERS), strict.put(CODES))
    assert_same(zoo.answers(model, NUMBERS), zoo.answers(reloaded(model, path), NUMBERS))


def test_a_cuda_model_loads_and_predicts_with_neither_cupy_nor_pickle(path):
    model = gc.BaggingClassifier(gc.GaussianNB(), 2, random_state=0).fit(NUMBERS, CODES)
    expected = model.predict([[0, 2, 0]])
    for own in (model, model.estimator, model.estimator_, *model):
        own.device = "cuda:3"
    model.device_ = "cuda:3"
    gc.save(model, path)
    program = (
        "import sys, gpuclassic.storage;"
        "sys.addaudithook(lambda event, _: event.startswith('pickle.') and sys.exit(event));"
        "m = gpuclassic.load(sys.argv[1]); print(m.device, m.device_, *m.predict([[0, 2, 0]]));"
        "assert 'cupy' not in sys.modules"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, path],
        text=True,
        cwd=Path(gc.__file__).parent.parent,
        env=os.environ | {"GPUCLASSIC_KERNELS": "0"},
    )
    assert output.split() == ["auto", "cuda:3", str(expected[0])]


COLUMNS = (
    Column("size", None),
    Column("colour", ("blå", "green", "red")),
    Column("grade", tuple(sorted(set(TABLE["grade"][: zoo.ROWS])))),
)


@pytest.mark.parametrize("case", [case for case, own in zoo.CASES.items() if own[1] == "table"])
def test_the_file_gives_the_columns_of_a_table(case, path):
    gc.save(zoo.fitted(case), path)
    assert read(path).columns == COLUMNS


def test_the_columns_of_members_that_each_read_some_are_put_together(path):
    member = make_pipeline(gc.TableEncoder(), gc.GaussianNB())
    model = gc.BaggingClassifier(member, 6, max_features=2, random_state=0)
    gc.save(zoo.fit(model, "table", "words"), path)
    assert read(path).columns == COLUMNS


def test_rare_categories_count_as_seen_and_a_column_says_if_some_are_not_listed(path):
    X = pd.DataFrame(
        {
            "wood": ["oak"] * 20 + ["elm", "yew"],
            "essay": ["none"] * 20 + ["a" * 2**20, "b"],
            "serial": list("abcdefghijklmnopqrstuv"),
            "empty": np.nan,
        }
    )
    encoder = gc.TableEncoder(max_categories=2)
    gc.save(encoder.fit(X), path)
    wood = Column("wood", ("elm", "oak", "yew"))
    ignored = Column("serial", (), False), Column("empty", (), False)
    assert read(path).columns == (wood, Column("essay", ("none",), False), *ignored)
    voters = [("nb", make_pipeline(encoder, gc.BernoulliNB())), ("mixed", gc.MixedNB())]
    gc.save(gc.VotingClassifier(voters).fit(X, CODES), path)
    found = read(path).columns
    assert found[2:] == (Column("serial", tuple(X["serial"])), Column("empty", None))


def test_the_file_gives_its_metadata_and_versions(path):
    metadata = {"target": "größe", "array": "0.npy", "scores": [0.1, None, {"float": 2**200}]}
    gc.save(zoo.fitted("SVC"), str(path), metadata=metadata)
    found = read(str(path))
    assert (found.metadata, found.format_version) == (metadata, 1)
    assert found.library_version == gc.__version__
    assert (found.columns, found.n_features) == ((Column(None, None),) * 3, 3)


def test_saving_copies_no_rows_and_loading_holds_them_once(path):
    X = np.ones((40_000, 50))
    model = gc.NearestNeighbors().fit(X)
    tracemalloc.start()
    try:
        gc.save(model, path)
        saving = tracemalloc.get_traced_memory()[1]
        gc.load(path)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * X.nbytes
    assert X.nbytes < loading < 1.1 * X.nbytes
