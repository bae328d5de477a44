import pytest
import scipy.sparse
import sklearn.neighbors
from sklearn.base import is_classifier
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from gpuclassic import compare, model_selection
from tests.scenarios import public_estimators

FRAME, CODES = load_wine(return_X_y=True, as_frame=True)


def test_every_classifier_takes_part():
    classifiers = {kind for kind in public_estimators() if is_classifier(kind())}
    assert set(model_selection._CLASSIFIERS.values()) == classifiers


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
    for result in comparison:
        twin = getattr(sklearn.neighbors, model_selection._CLASSIFIERS[result.method].__name__)
        scores = cross_val_score(twin(), FRAME, y, cv=splitter)
        assert (result.accuracy, result.accuracy_std) == pytest.approx(
            (scores.mean(), scores.std())
        )
    assert comparison.results[0].accuracy >= comparison.results[1].accuracy
    assert f"178 rows, 13 columns, 3 classes, {splitter.n_splits} folds" in str(comparison)


def test_device_arrays_stay_where_they_are(device):
    comparison = compare(device.put(FRAME.to_numpy()), device.put(CODES.to_numpy()))
    assert {result.device for result in comparison} == {device.name}


def test_text_columns_are_refused():
    with pytest.raises(ValueError, match="could not convert string"):
        compare(FRAME.assign(colour="red"), CODES)
