"""Models that keep their training rows: neighbours, densities and UMAP."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuclassic._algorithms.density.kernels import Kernel
from gpuclassic._backend.devices import to_host
from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, State, agree, host_job
from gpuclassic.storage._kinds import (
    ANY_FLOAT,
    NOT_NEGATIVE,
    Array,
    Each,
    Labels,
    Range,
    Scalar,
    Text,
    index_of,
)

#: ``transform`` takes time in proportion to each of these, whatever the size of the file.
MOST_UMAP_WORK = {"n_epochs": 100_000, "negative_sample_rate": 1000}

_EITHER = ("dense", "sparse")
_NORMS = ("euclidean", "manhattan", "chebyshev")
_METRICS = (*_NORMS, "minkowski", "cosine", "sqeuclidean", "precomputed")


def _exponent(model: Any) -> float | None:
    return model._metric.p if model._metric.name == "minkowski" else None


_EXPONENT = Field("p", Scalar(float), "The exponent of a Minkowski metric", _exponent, True)


def _restore_search(model: Any, state: State) -> None:
    model._keep(host_job(state["rows"]))
    agree("metric", model._metric.name, state["metric"])
    agree("p", _exponent(model), state["p"])


SEARCH = Part(
    "Search",
    (
        Field(
            "rows",
            Array("data", "rows features", layouts=_EITHER),
            "The training rows, or their precomputed distances",
            "_fit_X",
        ),
        Field("metric", Text(_METRICS), "The metric of the fit", "_metric.name"),
        _EXPONENT,
    ),
    _restore_search,
)


def _restore_labels(model: Any, state: State) -> None:
    require(model.outputs_2d_ or len(state["classes"]) == 1, "a 1-D y has several outputs")
    model.classes_ = state["classes"] if model.outputs_2d_ else state["classes"][0]


LABELS = Part(
    "Labels",
    (
        Field("outputs_2d_", Scalar(bool), "Whether y had columns"),
        Field("classes", Each("outputs", Labels()), "Their labels", lambda m: m._all_classes()),
        Field(
            "labels",
            Each("outputs", Array("int64", "rows", index_of("classes"))),
            "Each row's class",
            "_codes",
        ),
        Field(
            "tie_seed",
            Scalar(int, Range(0, 2**63)),
            "What breaks ties at random, unless `random_state` is an int",
            "_seed",
        ),
    ),
    _restore_labels,
)
TARGETS = Part(
    "Targets", (Field("targets", Array("float", "rows outputs?"), "Each row's y", "_y"),)
)


def _restore_density(model: Any, state: State) -> None:
    agree("kernel", model.kernel, state["kernel"])
    agree("metric", model._norm(), state["metric"])
    if not isinstance(model.bandwidth, str):
        agree("bandwidth", float(model.bandwidth), model.bandwidth_)
    require(model.bandwidth_ > 0, "bandwidth_ is zero")
    require(state["weights"] is None or state["weights"].any(), "no row has any weight")
    model._kernel = Kernel(state["kernel"], state["metric"], model.bandwidth_)
    model._fit_weights, model._mixtures = state["weights"], {}


DENSITY = Part(
    "Density",
    (
        Field("rows", Array("data", "rows features"), "The training rows", "_fit_X"),
        Field(
            "weights", Array("float64", "rows", NOT_NEGATIVE), "Their weights", "_fit_weights", True
        ),
        Field("kernel", Text(), "The kernel of the fit", "_kernel.shape"),
        Field("metric", Text(_NORMS), "The metric of the fit", "_kernel.norm"),
        Field("bandwidth_", Scalar(float, NOT_NEGATIVE), "The bandwidth in use"),
        Field(
            "mise_bandwidths_",
            Array("float64", "tried", NOT_NEGATIVE),
            "The bandwidths that a search tried",
            optional=True,
        ),
        Field("mise_costs_", Array("float64", "tried", ANY_FLOAT), "Their costs", optional=True),
    ),
    _restore_density,
)
NOVELTY = Part(
    "Novelty",
    (
        Field(
            "training_scores_",
            Array("float64", "rows", Range(infinite=True)),
            "Each row's log density without itself",
        ),
        Field("offset_", Scalar(float), "The log density below which a row is novel"),
    ),
)


def _map_metric(model: Any) -> str:
    return "correlation" if model._centres_rows else model._metric.name


def _restore_map(model: Any, state: State) -> None:
    model._keep(host_job(state["rows"]))
    agree("metric", _map_metric(model), state["metric"])
    agree("p", _exponent(model), state["p"])
    agree("n_components", model.n_components, model.embedding_.shape[1])
    for name, most in MOST_UMAP_WORK.items():
        require((getattr(model, name) or 0) <= most, f"{name} is over the limit of {most:,}")
    require(model.a_ > 0 and model.b_ > 0, "a_ or b_ is zero")
    model._positions = np.ascontiguousarray(state["positions"].T)
    model.graph_ = scipy.sparse.csr_matrix(model.graph_)


MAP = Part(
    "Map",
    (
        Field(
            "rows",
            Array("data", "distinct features", layouts=_EITHER),
            "The distinct training rows, each less its own mean under correlation; or the "
            "precomputed distances",
            "_fit_X",
        ),
        Field("metric", Text((*_METRICS, "correlation")), "The metric of the fit", _map_metric),
        _EXPONENT,
        Field(
            "positions",
            Array("float32", "distinct dimensions"),
            "Where those rows lie in the map",
            lambda model: to_host(model._positions).T,
        ),
        Field("embedding_", Array("float", "rows dimensions"), "Where every training row lies"),
        Field(
            "graph_",
            Array("float", "rows rows", NOT_NEGATIVE, ("sparse",)),
            "The strengths of the edges between them",
        ),
        Field(
            "rhos_", Array("float", "rows", NOT_NEGATIVE), "Where a row's strengths start to fall"
        ),
        Field("sigmas_", Array("float", "rows", NOT_NEGATIVE), "The scale on which they fall"),
        Field("a_", Scalar(float, NOT_NEGATIVE), "In the map's curve, `1 / (1 + a d^(2b))`"),
        Field("b_", Scalar(float, NOT_NEGATIVE), "Likewise"),
    ),
    _restore_map,
)
