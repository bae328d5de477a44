import pytest
import scipy.sparse
import sklearn.naive_bayes
import sklearn.neighbors
from sklearn.base import is_classifier
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from gpuclassic import (
    AdaBoostClassifier,
    DecisionTreeClassifier,
    GaussianNB,
    compare,
    model_selection,
)
from tests.scenarios import build, public_estimators

FRAME, CODES = load_wine(return_X_y=True, as_frame=True)
UNSEEDED = {
    "knn": sklearn.neighbors.KNeighborsClassifier(),
    "centroid": sklearn.neighbors.NearestCentroid(),
    "naive-bayes": sklearn.naive_bayes.GaussianNB(),
    "tree": DecisionTreeClassifier(),
    "adaboost": AdaBoostClassifier(),
}


def test_every_classifier_takes_part():
    classifiers = {kind for kind in public_estimators() if is_classifier(build(kind))}
    # GaussianNB stands for naive Bayes: the others need counts, categories or a table.
    classifiers -= {k for k in classifiers if k.__name__.endswith("NB")} - {GaussianNB}
    assert set(map(type, model_selection._classifiers().values())) == classifiers


@pytest.mark.parametrize(
    "X", [FRAME, FRAME.to_numpy().tolist(), scipy.sparse.csr_array(FRAME)], ids=type
)
@pytest.mark.parametrize(
    ("cv", "splitter"),
    [(4, StratifiedKFold(4, shuffle=True, random_state=0)), (KFold(7), KFold(7))],
)
def test_accuracies_are_those_of_cross_validation_and_the_best_comes_first(X, cv, splitter):
    y = CODES.map(dict(enumerate("abc")))
    comparison = compare(X, y, cv=cv)
    found = {result.method: (result.accuracy, result.accuracy_std) for result in comparison}
    for method, twin in UNSEEDED.items():
        scores = cross_val_score(twin, FRAME, y, cv=splitter)
        assert found[method] == pytest.approx((scores.mean(), scores.std()))
    assert found["forest"][0] > 0.93
    accuracies = [result.accuracy for result in comparison]
    assert accuracies == sorted(accuracies, reverse=True)
    assert f"178 rows, 13 columns, 3 classes, {splitter.n_splits} folds" in str(comparison)


def test_the_seed_reaches_the_classifiers_and_their_members(rng):
    def accuracies(seed):
        comparison = compare(X, y, cv=KFold(2), random_state=seed)
        return {result.method: result.accuracy for result in comparison}

    X, y = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    first, other = accuracies(0), accuracies(1)
    assert accuracies(0) == first
    assert {name for name in first if first[name] != other[name]} == {"forest", "bagging", "voting"}


def test_device_arrays_stay_where_they_are(device):
    X, y = FRAME.to_numpy()[::6], CODES.to_numpy()[::6]
    comparison = compare(device.put(X), device.put(y), cv=2)
    assert {result.device for result in comparison} == {device.name}


def test_text_columns_are_refused():
    with pytest.raises(ValueError, match="could not convert string"):
        compare(FRAME.assign(colour="red"), CODES)
