"""Each fault gets a message that names it."""

import io
import pickle
import re
import struct
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuclassic as gc
from gpuclassic.storage import _archive
from tests.storage import zoo
from tests.storage.editing import edited, pack, unpack
from tests.storage.zoo import CODES, COUNTS, NUMBERS


def refused(path, message):
    with pytest.raises(gc.ModelFileError, match=message) as caught:
        gc.load(path)
    assert path.name in str(caught.value)


class Mine(gc.GaussianNB):
    pass


def evenly(distances):
    return np.ones_like(distances)


def changed(model, **parameters):
    return model.fit(COUNTS, CODES).set_params(**parameters)


UNSTORABLE = {
    "Mine cannot be stored": lambda: Mine().fit(NUMBERS, CODES),
    "weights: .*evenly cannot": lambda: changed(gc.KNeighborsClassifier(weights=evenly)),
    "steps: .*StandardScaler cannot": lambda: changed(make_pipeline(StandardScaler(), gc.SVC())),
    "estimator: .*LogisticRegression cannot": lambda: changed(
        gc.BaggingClassifier(LogisticRegression(), 1)
    ),
    "builtins.dict cannot": dict,
    "PCA: it is not fitted": gc.PCA,
    "steps: SVC: it is not fitted": lambda: make_pipeline(gc.PCA().fit(NUMBERS), gc.SVC()),
    "n_clusters=2, but it was fitted with 3": lambda: changed(gc.KMeans(3), n_clusters=2),
    "metric='cosine', but": lambda: changed(gc.NearestNeighbors(), metric="cosine"),
    "MultinomialNB: its parameters have changed": lambda: changed(gc.MultinomialNB(), alpha=0),
    "BernoulliNB: its parameters have changed": lambda: changed(gc.BernoulliNB(), binarize=1.0),
    "GaussianNB: its parameters have changed": lambda: changed(gc.GaussianNB(), var_smoothing=1),
}


@pytest.mark.parametrize("message", UNSTORABLE)
def test_what_cannot_be_stored_is_named_and_the_old_file_stays(message, path):
    model = UNSTORABLE[message]()
    path.write_text("old")
    with pytest.raises(gc.ModelFileError, match=message):
        gc.save(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def nested(depth):
    return {"inner": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize("metadata", [{"a": np.nan}, {"a": {1}}, ["a"], nested(100)])
def test_metadata_must_be_a_json_object(metadata, path):
    with pytest.raises(gc.ModelFileError, match=r"metadata|nested too deeply"):
        gc.save(zoo.fitted("PCA"), path, metadata=metadata)


def test_swapped_arguments_are_explained(path):
    with pytest.raises(gc.ModelFileError, match="a model and then a path"):
        gc.save(path, zoo.fitted("PCA"))


def test_a_missing_file_is_the_usual_error(path):
    with pytest.raises(FileNotFoundError):
        gc.load(path)


def test_other_files_are_not_model_files(path):
    zipped = io.BytesIO()
    np.savez(zipped, a=1)
    for contents in (b"", b"a,b\n1,2\n", pickle.dumps(zoo.fitted("PCA")), zipped.getvalue()):
        path.write_bytes(contents)
        refused(path, "not a model file")


def test_a_truncated_file_is_refused(path):
    gc.save(zoo.fitted("GaussianNB"), path)
    whole = path.read_bytes()
    for length in [*range(2, len(whole), 41), len(whole) - 1]:
        path.write_bytes(whole[:length])
        refused(path, "truncated")


def test_a_flipped_bit_is_refused_or_changes_nothing(path, rng):
    gc.save(zoo.fitted("KNeighborsRegressor"), path)
    whole, faults = path.read_bytes(), 0
    for place in (places := range(0, len(whole), 3)):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        )
        try:
            model = gc.load(path)
        except gc.ModelFileError:
            faults += 1
        else:  # such as a date in the zip's directory
            gc.save(model, path)
            assert path.read_bytes() == whole
    assert faults > 0.8 * len(places)


def test_the_checksum_covers_the_end_of_a_long_array(path):
    X = np.zeros((40_000, 2))
    X[-1, -1] = 1.5
    gc.save(gc.NearestNeighbors(device="cpu").fit(X), path)
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 1.5), struct.pack("<d", 2.5)))
    refused(path, "damaged.*CRC")


def test_a_newer_file_asks_for_an_upgrade_before_anything_else_is_judged(path):
    with edited("PCA", path) as parts:
        parts.document.update(format_version=2, library_version="9.0", model=None, more=1)
        parts.arrays["new.bin"] = b"?"
    refused(path, "format version 2, from gpuclassic '9.0'.*Upgrade")


def header(dtype, shape):
    stream = io.BytesIO()
    npy.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (header("<f8", (2**40, 3)) + bytes(24), "declares float64 of shape"),
        (header("<f8", (2**40, 0)), "declares float64 of shape"),
        (header("<f8", (-1, -3)) + bytes(24), "declares float64 of shape"),
        (header("<U0", (2**40,)), "dtype <U0 is not allowed"),
        (header("<U1", (1,)) + b"\xff" * 4, "not valid <U1"),
        (header("|b1", (1,)) + b"\x02", "not valid bool"),
        (header("<f8", (3,)).replace(b"}", b" "), "header"),
        (np.array([{}], object), "dtype object is not allowed"),
        (np.zeros((2, 3), order="F"), "not in C order"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_an_array_is_checked_before_it_is_allocated(entry, message, path):
    with edited("PCA", path) as parts:
        parts["mean_"] = entry
    refused(path, message)


def test_a_big_endian_file_loads(path):
    with edited("SVC", path) as parts:
        parts.arrays.update({k: v.astype(v.dtype.newbyteorder()) for k, v in parts.arrays.items()})
    expected = zoo.fitted("SVC").decision_function(NUMBERS)
    np.testing.assert_array_equal(gc.load(path).decision_function(NUMBERS), expected)


def test_no_file_unpacks_to_more_than_its_size(path):
    gc.save(zoo.fitted("PCA"), path)
    document, arrays = unpack(path)
    pack(path, document, arrays, zipfile.ZIP_DEFLATED)
    refused(path, "compressed")
    for change in ({"header_offset": 0}, {"file_size": 2**40, "compress_size": 2**40}):
        pack(path, document, arrays)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("last.npy", b"")
            for name, value in change.items():
                setattr(archive.getinfo("last.npy"), name, value)
        refused(path, "does not fit in its place")


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_refused(depth, path):
    start = b'{"format": "gpuclassic-model", "format_version": 1, "model": '
    pack(path, start + b"[" * depth + b"]" * depth + b"}", {})
    refused(path, "nested too deeply")


def test_the_size_of_the_json_is_limited_both_ways(path, monkeypatch):
    gc.save(zoo.fitted("PCA"), path)
    monkeypatch.setattr(_archive, "MOST_MANIFEST_BYTES", 100)
    refused(path, "exceed")
    with pytest.raises(gc.ModelFileError, match="exceed"):
        gc.save(zoo.fitted("PCA"), path)


def put(array, place, value):
    array[place] = value


def generator(parts):
    return parts.parameters["random_state"]["random_state"]


TREE, FOREST = "DecisionTreeClassifier", "RandomForestClassifier"
FAULTS = [
    ("PCA", lambda p: p.record.update({"class": "os.system"}), "class 'os.system' is unknown"),
    ("PCA", lambda p: p.fields.update(__class__=1), "unknown fields, {'__class__'}"),
    ("PCA", lambda p: p.fields.pop("n_samples_"), "n_samples_: it is missing"),
    ("PCA", lambda p: p.parameters.update(colour=1), "unexpected keyword argument 'colour'"),
    ("PCA", lambda p: p.parameters.update(whiten="yes"), "'whiten' parameter"),
    ("PCA", lambda p: p.parameters.update(n_components=1), "n_components=1, but it was fitted"),
    ("PCA", lambda p: p.fields.update(n_features_in_=4), "3 features, but other fields have 4"),
    ("PCA", lambda p: p.fields.update(n_features_in_=2**40), "n_features_in_: .* out of the range"),
    ("PCA", lambda p: p.fields.update(mean_remainder=p.fields["mean_"]), "used twice"),
    ("PCA", lambda p: p.arrays.update(spare=np.zeros(1)), "nothing uses the entry 'spare'"),
    ("PCA", lambda p: put(p["mean_"], 1, np.nan), "mean_: it holds NaN"),
    ("PCA", lambda p: put(p, "mean_", p["mean_"].astype(int)), "mean_: expected .* found int64"),
    ("KMeans", lambda p: put(p["cluster_centers_"], 0, np.inf), "holds infinity"),
    ("KMeans", lambda p: put(p["cluster_centers_"], 0, 1e30), "1e.30 is out of the range"),
    ("KMeans", lambda p: put(generator(p), 1, 10**6), "no state of a RandomState"),
    (TREE, lambda p: put(p["split_nodes"], 1, 0), "cycle"),
    (TREE, lambda p: put(p["split_nodes"], -1, len(p["node_rows"]) - 1), "cycle"),
    (TREE, lambda p: put(p["split_features"], 0, 3), "split_features: 3 is out of the range"),
    (TREE, lambda p: put(p["split_thresholds"], ..., 0.0), "NaN just where"),
    (TREE, lambda p: put(p["listed_codes"], -1, 60), "listed category is unknown"),
    (TREE, lambda p: put(p["answer_nodes"], 0, 0), "not those of just the leaves"),
    (TREE, lambda p: put(p["answer_classes"], -1, 3), "class is out of range"),
    (TREE, lambda p: put(p["classes_"], 0, "zebra"), "not sorted and distinct"),
    (TREE, lambda p: p.fields["categories"][1].reverse(), "not sorted and distinct"),
    (FOREST, lambda p: put(p.member["classes_"], -1, 5), "other classes than its ensemble"),
    (FOREST, lambda p: p.fields["categories"][1].append("ü"), "other categories"),
    ("KNeighborsClassifier", lambda p: put(p["labels"], 0, 3), "labels: 3 is out of the range"),
    ("NearestNeighbors", lambda p: put(p.sparse("rows")[0], 1, 999), "row starts"),
    ("NearestNeighbors", lambda p: put(p.sparse("rows")[1], 0, -1), "index is out of range"),
    ("NearestNeighbors", lambda p: put(p.sparse("rows")[1], ..., 0), "out of order"),
    ("NearestCentroid", lambda p: put(p["centroid_classes_"], ..., 0), "each have centroids"),
    ("SVC", lambda p: p.parameters.update(kernel="poly"), "kernel='poly', but it was fitted"),
    ("SVC", lambda p: put(p["support_counts"], 0, 0), "do not add up"),
    ("SVC-precomputed", lambda p: put(p["support"], 0, 18), "support: 18 is out of the range"),
    ("CategoricalNB", lambda p: put(p["widths"], 0, 2**40), "do not match the categories"),
    ("UMAP", lambda p: p.parameters.update(n_epochs=10**12), "n_epochs is over the limit"),
    ("Pipeline", lambda p: p.parameters.update(memory="cache"), "unknown parameter"),
    ("Pipeline", lambda p: p.fields["steps"].pop(2), "columns, but the next takes 2"),
    ("Pipeline", lambda p: p.fields["steps"].reverse(), "'knn' cannot transform"),
    (
        "AdaBoostClassifier-bayes",
        lambda p: p.fields["estimator_"]["template"].update({"class": "MixedNB"}),
        "another kind than estimator_",
    ),
    (
        "BaggingClassifier-neighbors",
        lambda p: put(p["estimators_features_"], 0, 3),
        "estimators_features_: 3 is out of the range",
    ),
]


@pytest.mark.parametrize(("case", "spoil", "message"), FAULTS, ids=[own[2] for own in FAULTS])
def test_an_inconsistent_file_is_refused(case, spoil, message, path):
    with edited(case, path) as parts:
        spoil(parts)
    refused(path, message)


@pytest.mark.parametrize("place", ["fields", "parameters", "record", "document"])
def test_a_message_is_short_and_holds_no_control_character(place, path):
    with edited("PCA", path) as parts:
        getattr(parts, place)["\x1b[2J" * 10_000] = 1
    with pytest.raises(gc.ModelFileError) as caught:
        gc.load(path)
    assert re.fullmatch(r"[^\x00-\x1f]{1,1000}", str(caught.value))
