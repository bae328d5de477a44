"""Support vector machines."""

from typing import Any

import scipy.sparse

from gpuclassic._algorithms.svm.kernels import Form
from gpuclassic._algorithms.svm.pairs import Machine
from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, State, agree, host_job
from gpuclassic.storage._kinds import NOT_NEGATIVE, Array, Range, Scalar, Text, index_of

_EITHER = ("dense", "sparse")


def _restore(model: Any, state: State) -> None:
    classes, kernel, vectors = len(model.classes_), state["kernel"], state["vectors"]
    counts, support, normals = state["support_counts"], state["support"], state["normals"]
    agree("kernel", model.kernel, kernel)
    require(
        len(state["coefficients"]) == classes - 1
        and len(state["intercepts"]) == classes * (classes - 1) // 2,
        f"its coefficients and intercepts are not those of {classes} classes",
    )
    require(sum(counts.tolist()) == len(support), "support_counts do not add up to the support")
    require((vectors is None) == (kernel == "precomputed"), "vectors contradict the kernel")
    require((normals is None) == (kernel != "linear"), "normals contradict the kernel")
    if vectors is None:
        require(state["n_rows"] == model.n_features_in_, "a precomputed kernel is not square")
    if normals is not None:
        is_alike = scipy.sparse.issparse(normals) == scipy.sparse.issparse(vectors)
        require(is_alike, "just one of normals and vectors is sparse")
    model._form = Form(kernel, state["gamma"], state["degree"], state["coef0"])
    solution = state["coefficients"], state["intercepts"], normals, state["steps"]
    machine = Machine(support, counts, *solution, state["is_optimal"])
    job = host_job(vectors)
    model._adopt(job, machine, job.X, (state["n_rows"], model.n_features_in_))


MACHINES = Part(
    "Machines",
    (
        Field("kernel", Text(), "The kernel of the fit", "_form.name"),
        Field("gamma", Scalar(float, NOT_NEGATIVE), "Its γ, as a number", "_form.gamma"),
        Field("degree", Scalar(int, NOT_NEGATIVE), "Its degree", "_form.degree"),
        Field("coef0", Scalar(float), "Its constant", "_form.coef0"),
        Field(
            "n_rows",
            Scalar(int, Range(2), "rows"),
            "The number of training rows",
            lambda model: model.shape_fit_[0],
        ),
        Field(
            "support",
            Array("int64", "support", index_of("rows")),
            "The rows that are support vectors, class by class",
            "_machine.support",
        ),
        Field(
            "support_counts",
            Array("int64", "classes", NOT_NEGATIVE),
            "How many each class has",
            "_machine.counts",
        ),
        Field(
            "vectors",
            Array("data", "support features", layouts=_EITHER),
            "Those rows, unless the kernel is precomputed",
            lambda model: None if model._form.name == "precomputed" else model._vectors,
            optional=True,
        ),
        Field(
            "coefficients",
            Array("float64", "others support"),
            "A vector's α against each other class in turn, positive if its own class comes first",
            "_machine.betas",
        ),
        Field(
            "intercepts",
            Array("float64", "pairs"),
            "Pairs come as (0, 1), (0, 2) … (1, 2) …, and a positive decision favours the first",
            "_machine.intercepts",
        ),
        Field(
            "normals",
            Array("float", "pairs features", layouts=_EITHER),
            "The planes of a linear kernel, which then give the decisions",
            "_machine.normals",
            optional=True,
        ),
        Field(
            "steps", Array("int64", "pairs", NOT_NEGATIVE), "The solver's steps", "_machine.steps"
        ),
        Field(
            "is_optimal", Scalar(bool), "Whether every pair reached `tol`", "_machine.is_optimal"
        ),
        Field("class_weight_", Array("float64", "classes", NOT_NEGATIVE), "The factors of C"),
    ),
    _restore,
)
