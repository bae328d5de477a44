import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from gpuclassic import PCA, DecisionTreeClassifier, KNeighborsClassifier, VotingClassifier

X, y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(size=X.shape)
TREE, BAYES = ("tree", DecisionTreeClassifier(max_depth=3)), ("bayes", GaussianNB())
MEMBERS = [TREE, ("gone", "drop"), BAYES, ("knn", KNeighborsClassifier(1))]


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("weights", [None, [1, 9, 2, 1], np.array([0.3, 0, 0, 0.45])])
def test_answers_are_those_of_scikit_learn_over_the_same_members(voting, weights):
    labels = np.array(["z", "b", "m"])[y]
    ours, theirs = (
        kind(MEMBERS, voting=voting, weights=weights).fit(X[::2], labels[::2])
        for kind in (VotingClassifier, sklearn.ensemble.VotingClassifier)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.transform(X), theirs.transform(X))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.named_estimators_.gone == "drop"
    assert hasattr(ours, "predict_proba") == (voting == "soft")
    if voting == "soft":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
        assert ours.set_params(flatten_transform=False).transform(X).shape == (3, 150, 3)


def test_sample_weights_reach_every_member():
    model = VotingClassifier([TREE, BAYES]).fit(X, y, sample_weight=y + 1)
    assert_allclose(model.named_estimators_.tree.tree_.value[0, 0], [1 / 6, 2 / 6, 3 / 6])
    assert_allclose(model.named_estimators_.bayes.class_prior_, [1 / 6, 2 / 6, 3 / 6])
    with pytest.raises(TypeError, match="KNeighborsClassifier does not support sample weights"):
        VotingClassifier(MEMBERS).fit(X, y, sample_weight=y + 1)


def test_members_and_their_parameters_can_be_searched():
    grid = {"tree__max_depth": [1, 2], "bayes": ["drop"]}
    search = GridSearchCV(VotingClassifier([TREE, BAYES]), grid, error_score="raise").fit(X, y)
    assert [member.get_depth() for member in search.best_estimator_.estimators_] == [2]
    assert TREE[1].max_depth == 3


def test_each_member_reads_a_frame_in_its_own_way():
    frame = pd.DataFrame({"wood": ["ash", "elm", "oak"] * 4, "age": [1, None] * 6})
    encoder = make_column_transformer((OneHotEncoder(), ["wood"]))
    model = VotingClassifier([TREE, ("bayes", make_pipeline(encoder, MultinomialNB()))])
    assert_array_equal(model.fit(frame, [0, 1, 0] * 4).transform(frame[:2]), [[0, 0], [1, 1]])


def test_a_pipeline_of_our_steps_follows_the_vote_to_its_device(strict):
    member = make_pipeline(PCA(2), KNeighborsClassifier())
    model = VotingClassifier([("near", member)], voting="soft").fit(strict.put(X), y)
    assert [step.device_ for step in model.estimators_[0]] == [strict.name] * 2
    assert_allclose(model.predict_proba(X), member.fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="does not accept the sample_weight"):
        model.fit(X, y, sample_weight=np.ones(len(y)))


def test_documents_pass_through_to_pipelines():
    members = [
        (name, make_pipeline(CountVectorizer(), own))
        for name, own in (TREE, ("bayes", MultinomialNB()))
    ]
    model = VotingClassifier(members)
    model.fit(["red apple", "green pear"], ["apple", "pear"])
    assert_array_equal(model.predict(["a green pear", "an apple"]), ["pear", "apple"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimators": []}, "'estimators'"),
        ({"estimators": [GaussianNB()]}, "'estimators'"),
        ({"estimators": [TREE, TREE]}, "must be unique"),
        ({"estimators": [("a__b", GaussianNB())]}, "must be unique"),
        ({"estimators": [("weights", GaussianNB())]}, "must be unique"),
        ({"estimators": [("a", "drop")]}, "All estimators are dropped"),
        ({"estimators": [("a", Ridge())]}, "'a' should be a classifier"),
        ({"estimators": [("a", None)]}, "'a' should be a classifier"),
        ({"estimators": [("a", GaussianNB)]}, "'a' should be a classifier"),
        ({"estimators": [("a", RidgeClassifier())]}, "needs predict_proba"),
        ({"estimators": [TREE, ("knn", KNeighborsClassifier(0))]}, "'n_neighbors'"),
        ({"weights": [1]}, "must be equal"),
        ({"weights": [1, -1]}, "not negative"),
        ({"weights": [0, 0]}, "not all zero"),
        ({"weights": [1, np.nan]}, "must be finite"),
    ],
)
def test_a_bad_fit_is_named_and_keeps_the_last_model(parameters, message):
    model = VotingClassifier([TREE, BAYES], voting="soft").fit(X, y)
    before, own = model.predict_proba(X), model.get_params(deep=False)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X[:, :2], y > 0)
    assert_array_equal(model.set_params(**own).predict_proba(X), before)
