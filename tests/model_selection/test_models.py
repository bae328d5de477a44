import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from gpuclassic import SVC, GaussianNB, KNeighborsClassifier, compare, make_model
from gpuclassic.model_selection._models import CLASSIFIERS
from tests.scenarios import build, public_estimators

ROWS = np.arange(60)
Y = ROWS % 2
FRAME = pd.DataFrame(
    {
        "salary": np.where(ROWS % 9 == 0, np.nan, 1000.0 * (ROWS // 2 % 7)),
        "wood": np.array(["oak", "elm"])[Y],
        "code": 10 * Y + 20 * (ROWS % 4 == 0),
    }
)
ENCODED = {"centroid", "knn", "svm", "kmeans", "pca", "umap", "density"}


def test_every_classifier_has_a_method():
    classifiers = {kind.__name__ for kind in public_estimators() if is_classifier(build(kind))}
    classifiers = {name for name in classifiers if not name.endswith("NB")} | {"MixedNB"}
    assert {type(make()).__name__ for make in CLASSIFIERS.values()} == classifiers


@pytest.mark.parametrize("method", sorted({*CLASSIFIERS, *ENCODED}))
def test_only_methods_that_need_plain_numbers_get_an_encoder(method):
    model = make_model(method, FRAME, random_state=7, device="cpu", n_jobs=1)
    assert isinstance(model, Pipeline) == (method in ENCODED)
    for step in model if method in ENCODED else [model]:
        assert (step.device, step.n_jobs, getattr(step, "random_state", 7)) == ("cpu", 1, 7)
    assert not isinstance(make_model(method, scipy.sparse.eye_array(3)), Pipeline)


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_every_classifier_learns_from_text_beside_large_numbers_and_gaps(method):
    assert make_model(method, FRAME, random_state=0).fit(FRAME, Y).score(FRAME, Y) == 1


@pytest.mark.parametrize("method", ["knn", "tree", "forest"])
def test_regression(method):
    model = make_model(method, FRAME, task="regression", random_state=0)
    assert is_regressor(model)
    assert model.fit(FRAME, 2.5 * Y).score(FRAME, 2.5 * Y) > 0.95


@pytest.mark.parametrize("method", ["knn", "tree", "naive-bayes", "adaboost", "bagging"])
def test_declared_categories_reach_whatever_reads_the_table(method):
    model = make_model(method, FRAME, categorical_features=["code"]).fit(FRAME, Y)
    found = model[0].categories_ if method == "knn" else model._categories
    assert found[2] == (0, 10, 20)


def test_in_a_vote_only_the_neighbours_get_an_encoder():
    settings = {"categorical_features": ["code"], "knn__model__n_neighbors": 3}
    knn, tree, forest = make_model("voting", FRAME, **settings).fit(FRAME, Y).estimators_
    assert (knn["encoder"].categories_[2], knn["model"].n_neighbors) == ((0, 10, 20), 3)
    assert tree._categories == forest._categories == (None, ("elm", "oak"), (0, 10, 20))
    sparse = scipy.sparse.csr_array(np.eye(2)[Y])
    assert make_model("voting", sparse).fit(sparse, Y).score(sparse, Y) == 1


@pytest.mark.parametrize("method", ["tree", "forest", "adaboost", "bagging", "voting", None])
def test_an_identifier_that_trees_would_learn_by_heart_is_named_once(method, recwarn):
    X = FRAME.assign(ticket=[f"t{row}" for row in ROWS])
    for declared in (None, ["ticket"]):
        if method:
            make_model(method, X, categorical_features=declared).fit(X, Y).predict(X)
        else:
            compare(X, Y, methods=["tree"], categorical_features=declared)
        assert sum("'ticket' has different text" in str(own.message) for own in recwarn) == 1


def test_parameters_reach_the_estimator_and_the_encoder_and_decide_the_encoding():
    model = make_model("knn", FRAME, n_neighbors=3, encoder__scale=None)
    assert (model["model"].n_neighbors, model["encoder"].scale) == (3, None)
    assert make_model("adaboost", FRAME, estimator__max_depth=2).estimator.max_depth == 2
    assert isinstance(make_model("svm", np.eye(3), kernel="precomputed"), SVC)
    for member in (KNeighborsClassifier(), GaussianNB()):
        assert isinstance(make_model("bagging", FRAME, estimator=member), Pipeline)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("xgboost", {}, "must be one of 'centroid', .*'xgboost'"),
        ("svm", {"task": "regression"}, "for regression, must be one of 'knn', 'tree', 'forest'"),
        ("svm", {"task": "ranking"}, "'task' parameter"),
        ("knn", {"k": 3}, "Invalid parameter 'k'"),
        ("knn", {"n_neighbors": 0}, "'n_neighbors' parameter"),
        ("knn", {"encoder__scale": "log"}, "'scale' parameter"),
        ("tree", {"encoder__scale": None}, "'tree' has no encoder"),
        ("svm", {"kernel": "precomputed", "categorical_features": [0]}, "does not apply"),
    ],
)
def test_a_mistake_is_named_before_any_fit(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        make_model(method, FRAME, **arguments)
