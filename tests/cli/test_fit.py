import json
from pathlib import Path

import numpy as np
import pytest

import gpuclassic

FIT = "fit tree shop.csv --target sold -o m.gcm"


def numbers(write, targets):
    write("n.csv", "x,y\n" + "".join(f"{i / 2},{y}\n" for i, y in enumerate(targets)))


@pytest.mark.parametrize(
    "method", ["centroid", "knn", "naive-bayes", "tree", "forest", "adaboost", "bagging", "svm"]
)
def test_every_classifier_learns_from_text_and_numbers(run, model, method):
    run(f"fit {method} shop.csv --target SOLD --drop ref -o m.gcm")
    header, *rows = run("predict m.gcm shop.csv -o -").rows
    assert header == ["prediction"]
    assert np.mean(np.equal(rows, model)) > 0.75


@pytest.mark.parametrize(
    ("method", "command", "names"),
    [
        ("kmeans --set n_clusters=2", "predict", ["prediction"]),
        ("kmeans --set n_clusters=2", "transform", ["kmeans0", "kmeans1"]),
        ("pca --set n_components=2", "transform", ["pca0", "pca1"]),
        ("umap --set n_epochs=5", "transform", ["umap0", "umap1"]),
        ("density", "predict --score", ["prediction", "log_density"]),
    ],
)
def test_methods_without_a_target_leave_it_out(run, shop, method, command, names):
    run(f"fit {method} shop.csv --target sold --drop ref -o m.gcm", "2 features")
    header, *rows = run(f"{command} m.gcm shop.csv -o -").rows
    assert (header, np.array(rows, float).shape) == (names, (40, len(names)))


def test_settings_and_the_seed_reach_the_model(run, shop):
    summary = run(f"{FIT} --set max-depth=2 --set criterion=entropy --seed 5 --json").stdout
    about = json.loads(run("inspect m.gcm --json").stdout)
    assert json.loads(summary)["rows"] == about["rows"] == 40
    assert about["parameters"].items() >= {("max_depth", 2), ("criterion", "entropy")}
    assert about["parameters"]["random_state"] == 5
    colour = {"name": "colour", "type": "category", "categories": ["blue", "green", "red"]}
    assert (about["columns"][2], about["classes"]) == (colour, ["no", "yes"])
    assert "'blue', 'green', 'red'" in run("inspect m.gcm").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --set max_dept=2", "Did you mean max_depth?"),
        (f"{FIT} --set max_depth=-1", "'max_depth'"),
        (f"{FIT} --set max_depth", "name=value"),
        (f"{FIT} --set device=cpu", "--device"),
        (f"{FIT} --drop price", "no such column. It has 'ref', 'size'"),
        (f"{FIT} --drop sold", "cannot also"),
        ("fit tree shop.csv -o m.gcm", "needs --target"),
        ("fit tree absent.csv --target sold -o m.gcm", "Cannot read absent.csv"),
        ("fit svm shop.csv --target size --task regression -o m.gcm", "only classifies"),
        ("fit pca shop.csv -o absent/m.gcm", "no folder"),
        ("fit pca shop.csv -o -", "must be a file"),
        ("compare shop.csv", "needs --target"),
        ("compare --target sold", "need DATA"),
    ],
)
def test_a_usage_error_writes_nothing(run, shop, command, message):
    run(command, message, code=2)
    assert list(Path().iterdir()) == [Path("shop.csv")]


@pytest.mark.parametrize(
    ("targets", "options", "message", "first"),
    [
        (["1.0", "2", "1", "2"], "", "2 whole numbers, taken as classes", "1"),
        ([1, 2, 1, 2], "--task regression", "Regressor", "1"),
        ([0.5, 2, 1, 2], "", "so this is regression", "0.5"),
        (range(30), "", "so this is regression", "0"),
        ([0.5, 2, 0.5, 2], "--task classification", "Classifier", "0.5"),
        (["007", "7"] * 2, "", "Classifier", "007"),
        (["True", "False"] * 2, "", "Classifier", "True"),
        (
            ["None", "a", "?", "", "a"],
            "",
            "2 rows whose target is a gap: '?' in data row 3",
            "None",
        ),
    ],
)
def test_a_target_is_read_as_classes_or_a_quantity(run, write, targets, options, message, first):
    numbers(write, targets)
    run(f"fit tree n.csv --target y -o m.gcm {options}", message)
    assert run("predict m.gcm n.csv -o -").rows[1] == [first]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([0.5, 1.5], "is a quantity"),
        (["a", "a"], "only one class"),
        (["", "?"], "no values"),
        ([f"id{i}" for i in range(30)], "classes that repeat"),
        ([0, 1, "l", 1], "'l' in data row 3, column 'y'"),
    ],
)
def test_a_target_that_holds_no_classes_is_refused(run, write, targets, message):
    numbers(write, targets)
    run("fit svm n.csv --target y -o m.gcm", message, code=3)


def test_doubtful_columns_are_pointed_out(run, write):
    rows = (
        f"{i},u{i * 7 % 30},{i * 7 % 30 * 3},0{i % 3},{'aA'[i % 2]},,{i % 2}" for i in range(30)
    )
    write("t.csv", "\n".join(["n,user,age,zip,kind,void,y", *rows]))
    says = ["'n' looks like an id", "'user' looks like an id", "leading zero", "'A', 'a'", "'void'"]
    assert "'age'" not in run("fit tree t.csv --target y -o m.gcm", *says).stderr


def test_compare_saves_its_best_method(run, model):
    command = "compare shop.csv --target sold --drop ref --method tree --method centroid"
    found = json.loads(run(f"{command} --json --save best.gcm").stdout)
    assert [result["method"] for result in found["results"]] == ["tree", "centroid", "majority"]
    assert run("predict best.gcm shop.csv -o -").rows[1:] == model
    run(f"{command} --time-limit 1e-9 --save none.gcm", "No method finished", code=3)
    assert not Path("none.gcm").exists()


@pytest.mark.parametrize("method", ["tree", "adaboost", "kmeans", "pca", "svm", "knn", "density"])
def test_plot(run, shop, method):
    pytest.importorskip("matplotlib")
    run(f"fit {method} shop.csv --target sold --drop colour -o m.gcm --plot p.svg")
    assert "<svg" in Path("p.svg").read_text()
    assert gpuclassic.load("m.gcm").n_features_in_ == 2


@pytest.fixture
def drawn(monkeypatch):
    """The arguments of each call of ``plot.embedding``."""
    pytest.importorskip("matplotlib")
    calls, embedding = [], gpuclassic.plot.embedding
    monkeypatch.setattr(gpuclassic.plot, "embedding", lambda *a: calls.append(a) or embedding(*a))
    return calls


@pytest.mark.usefixtures("small_batches")
def test_transform_draws_a_sample_of_all_its_rows(run, write, shop, drawn, monkeypatch):
    monkeypatch.setattr("gpuclassic.cli.sample._MOST_ROWS", 15)
    run("fit pca shop.csv --target sold --drop ref --set n_components=2 -o m.gcm")
    command = "transform m.gcm shop.csv -o - --keep sold"
    header, *rows = run(f"{command} --plot p.svg", "a sample of 15 rows").rows
    assert [header, *rows] == run(command).rows
    ((points, labels),) = drawn
    places = [[float(row[1]) for row in rows].index(x) for x in points["pca0"].to_pylist()]
    assert (len(set(places)), min(places) < 10, max(places) > 30) == (15, True, True)
    assert list(labels) == [rows[i][0] for i in places]
    assert "<svg" in Path("p.svg").read_text()

    write("new.csv", "size,colour\n")
    run("transform m.gcm new.csv -o no.csv --plot no.svg", "no rows to draw", code=3)
    assert not list(Path().glob("*no*"))


def test_compare_draws_its_scores(run, shop):
    pytest.importorskip("matplotlib")
    run("compare shop.csv --target sold --method centroid --plot p.svg")
    assert all(name in Path("p.svg").read_text() for name in ("centroid (", "majority ("))


def test_a_picture_that_cannot_be_drawn_is_refused_before_the_fit(run, shop):
    pytest.importorskip("matplotlib")
    result = run("fit svm shop.csv --target sold -o m.gcm --plot p.png", "two features", code=2)
    assert "Fitting" not in result.stderr
