"""Classical machine learning, written once for NumPy and CuPy."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gpuclassic import plot as plot
    from gpuclassic._backend.cuda import CudaUnavailableError
    from gpuclassic.cluster import KChoice, KMeans, choose_k
    from gpuclassic.decomposition import PCA
    from gpuclassic.diagnostics import diagnose
    from gpuclassic.ensemble import (
        AdaBoostClassifier,
        BaggingClassifier,
        RandomForestClassifier,
        RandomForestRegressor,
        VotingClassifier,
    )
    from gpuclassic.manifold import UMAP
    from gpuclassic.model_selection import compare, make_model
    from gpuclassic.naive_bayes import (
        BernoulliNB,
        CategoricalNB,
        ComplementNB,
        GaussianNB,
        MixedNB,
        MultinomialNB,
    )
    from gpuclassic.neighbors import (
        DensityNoveltyDetector,
        KernelDensity,
        KNeighborsClassifier,
        KNeighborsRegressor,
        NearestCentroid,
        NearestNeighbors,
    )
    from gpuclassic.preprocessing import TableEncoder
    from gpuclassic.storage import ModelFileError, load, save
    from gpuclassic.svm import SVC
    from gpuclassic.tree import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        export_graphviz,
        export_text,
        plot_tree,
    )

__all__ = [
    "PCA",
    "SVC",
    "UMAP",
    "AdaBoostClassifier",
    "BaggingClassifier",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "CudaUnavailableError",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DensityNoveltyDetector",
    "GaussianNB",
    "KChoice",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelDensity",
    "MixedNB",
    "ModelFileError",
    "MultinomialNB",
    "NearestCentroid",
    "NearestNeighbors",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "TableEncoder",
    "VotingClassifier",
    "choose_k",
    "compare",
    "diagnose",
    "export_graphviz",
    "export_text",
    "load",
    "make_model",
    "plot_tree",
    "save",
]

_HOMES = {
    "AdaBoostClassifier": "ensemble",
    "BaggingClassifier": "ensemble",
    "BernoulliNB": "naive_bayes",
    "CategoricalNB": "naive_bayes",
    "ComplementNB": "naive_bayes",
    "CudaUnavailableError": "_backend.cuda",
    "DecisionTreeClassifier": "tree",
    "DecisionTreeRegressor": "tree",
    "DensityNoveltyDetector": "neighbors",
    "GaussianNB": "naive_bayes",
    "KChoice": "cluster",
    "KMeans": "cluster",
    "KNeighborsClassifier": "neighbors",
    "KNeighborsRegressor": "neighbors",
    "KernelDensity": "neighbors",
    "MixedNB": "naive_bayes",
    "ModelFileError": "storage",
    "MultinomialNB": "naive_bayes",
    "NearestCentroid": "neighbors",
    "NearestNeighbors": "neighbors",
    "PCA": "decomposition",
    "RandomForestClassifier": "ensemble",
    "RandomForestRegressor": "ensemble",
    "SVC": "svm",
    "TableEncoder": "preprocessing",
    "UMAP": "manifold",
    "VotingClassifier": "ensemble",
    "choose_k": "cluster",
    "compare": "model_selection",
    "diagnose": "diagnostics",
    "export_graphviz": "tree",
    "export_text": "tree",
    "load": "storage",
    "save": "storage",
    "make_model": "model_selection",
    "plot_tree": "tree",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in (*_HOMES.values(), "plot"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
