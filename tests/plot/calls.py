"""A call of each picture, for any kind of array."""

from numpy.testing import assert_allclose

from gpuclassic import (
    SVC,
    AdaBoostClassifier,
    DecisionTreeClassifier,
    DensityNoveltyDetector,
    GaussianNB,
    KernelDensity,
    KMeans,
    KNeighborsClassifier,
    NearestCentroid,
    plot,
)
from tests.plot.drawn import axes, blobs, markers, notes, places

X, y = blobs(rows=30)
QUERY = [-5.0, -2.0]
COARSE = {"resolution": 6}


def boosted(X, y):
    return AdaBoostClassifier(n_estimators=2).fit(X, y)


#: Each picture, from some rows and their classes to its arguments and options.
CALLS = {
    "decision_regions": lambda X, y: ((GaussianNB().fit(X, y), X, y), COARSE),
    "svm": lambda X, y: ((SVC().fit(X, y), X, y), COARSE),
    "centroids": lambda X, y: ((NearestCentroid().fit(X, y), X, y, QUERY), COARSE),
    "neighbors": lambda X, y: ((KNeighborsClassifier().fit(X, y), QUERY), {"limits": "all"}),
    "boosting_weights": lambda X, y: ((boosted(X, y), X, y), COARSE),
    "boosting_errors": lambda X, y: ((boosted(X, y), X, y), {}),
    "density": lambda X, y: ((DensityNoveltyDetector(0.1).fit(X), X), COARSE),
    "mise_cost": lambda X, y: ((KernelDensity(bandwidth="mise").fit(X),), {}),
    "clusters": lambda X, y: ((KMeans(3, random_state=0).fit(X), X), COARSE),
    "embedding": lambda X, y: ((X, y), {}),
    "tree": lambda X, y: ((DecisionTreeClassifier(max_depth=2).fit(X, y),), {}),
}
PLANES = [name for name in CALLS if name not in ("boosting_errors", "mise_cost", "tree")]


def draw(name, X, y, **more):
    arguments, options = CALLS[name](X, y)
    return getattr(plot, name)(*arguments, **options, **more, ax=axes())


def assert_same(ax, expected):
    lines, dots = (lambda ax: [own.get_xydata() for own in ax.lines]), markers
    for ours, theirs in zip(lines(ax), lines(expected), strict=True):
        assert_allclose(ours, theirs, rtol=1e-6)
    for ours, theirs in zip(dots(ax), dots(expected), strict=True):
        assert_allclose(places(ours), places(theirs))
    assert notes(ax) == notes(expected)
