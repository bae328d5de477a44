"""The classes that a file may hold, and the parts of each.

This is the format. A field that has been released keeps its name and its meaning: if an estimator's
insides change, only the field's ``source`` and its part's ``restore`` do.
"""

from sklearn.pipeline import Pipeline

from gpuclassic import (
    cluster,
    decomposition,
    ensemble,
    manifold,
    naive_bayes,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from gpuclassic.storage._fields import Part
from gpuclassic.storage._layouts import (
    bayes,
    centres,
    encoders,
    ensembles,
    machines,
    pipelines,
    rows,
    trees,
)
from gpuclassic.storage._layouts.common import CATEGORIES, CLASSES, INPUT

_TABLE = (INPUT, CATEGORIES)
_COUNTING = (INPUT, CLASSES, bayes.SIZES, bayes.COUNTS)
_OVER_ANY = (INPUT, CLASSES, ensembles.READING, ensembles.MEMBERS)

LAYOUTS: dict[type, tuple[Part, ...]] = {
    ensemble.AdaBoostClassifier: (*_OVER_ANY, ensembles.BOOSTING),
    ensemble.BaggingClassifier: (*_OVER_ANY, ensembles.SAMPLES, ensembles.VOTES, ensembles.BAGGING),
    ensemble.RandomForestClassifier: (*_TABLE, CLASSES, *ensembles.FOREST, ensembles.VOTES),
    ensemble.RandomForestRegressor: (*_TABLE, *ensembles.FOREST, ensembles.MEANS),
    ensemble.VotingClassifier: (INPUT, CLASSES, ensembles.VOTING),
    tree.DecisionTreeClassifier: (*_TABLE, CLASSES, trees.GAPS, trees.TREES),
    tree.DecisionTreeRegressor: (*_TABLE, trees.GAPS, trees.TREES),
    naive_bayes.BernoulliNB: _COUNTING,
    naive_bayes.ComplementNB: _COUNTING,
    naive_bayes.MultinomialNB: _COUNTING,
    naive_bayes.CategoricalNB: (INPUT, CLASSES, bayes.SIZES, bayes.TALLIES),
    naive_bayes.GaussianNB: (INPUT, CLASSES, bayes.SIZES, bayes.MOMENTS),
    naive_bayes.MixedNB: (*_TABLE, CLASSES, bayes.SIZES, bayes.MIXED),
    neighbors.NearestNeighbors: (INPUT, rows.SEARCH),
    neighbors.KNeighborsClassifier: (INPUT, rows.SEARCH, rows.LABELS),
    neighbors.KNeighborsRegressor: (INPUT, rows.SEARCH, rows.TARGETS),
    neighbors.KernelDensity: (INPUT, rows.DENSITY),
    neighbors.DensityNoveltyDetector: (INPUT, rows.DENSITY, rows.NOVELTY),
    neighbors.NearestCentroid: (INPUT, CLASSES, centres.CENTROIDS),
    cluster.KMeans: (INPUT, centres.CLUSTERS),
    decomposition.PCA: (INPUT, centres.COMPONENTS),
    manifold.UMAP: (INPUT, rows.MAP),
    preprocessing.TableEncoder: (INPUT, encoders.ENCODING),
    svm.SVC: (INPUT, CLASSES, machines.MACHINES),
    Pipeline: (pipelines.STEPS,),
}
