"""scikit-learn's Pipeline."""

from itertools import pairwise
from typing import Any

from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, State
from gpuclassic.storage._nesting import is_model, named_models, steps_of


def check_steps(pipeline: Any) -> None:
    """Fitted or not."""
    steps = pipeline.steps
    require(
        isinstance(steps, list | tuple)
        and all(isinstance(step, list | tuple) and len(step) == 2 for step in steps)
        and all(type(name) is str for name, _ in steps)
        and all(is_model(own) or own is None or str(own) == "passthrough" for _, own in steps)
        and steps_of(pipeline),
        "its steps must be pairs of a name and an estimator",
    )
    for name, step in steps[:-1]:
        require(not is_model(step) or hasattr(step, "transform"), f"{name!r} cannot transform")


def _restore(pipeline: Any, state: State) -> None:
    check_steps(pipeline)
    for before, after in pairwise(steps_of(pipeline)):
        given, taken = len(before.get_feature_names_out()), after.n_features_in_
        require(given == taken, f"a step gives {given} columns, but the next takes {taken}")


STEPS = Part(
    "Steps", (Field("steps", named_models("passthrough", None), "The steps, in order"),), _restore
)
