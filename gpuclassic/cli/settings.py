"""From METHOD and ``--set name=value`` to an unfitted model."""

import ast
import difflib
from typing import Any

import gpuclassic
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.messages import quoted
from gpuclassic.cli.models import last_step
from gpuclassic.cli.options import Task

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_OPTIONS = {"device": "--device", "random_state": "--seed", "categorical_features": "--categorical"}


def _value(text: str) -> Any:
    """A Python literal, or else the text itself."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text


def _parsed(settings: list[str]) -> dict[str, Any]:
    parameters = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes name=value, not {quoted(setting)}.")
        parameters[name.strip().replace("-", "_")] = _value(text.strip())
    return parameters


def _check_names(method: str, model: Any, parameters: dict[str, Any]) -> None:
    known = {*last_step(model).get_params()}
    known |= {name for name in model.get_params() if name.startswith("encoder__")}
    offered = sorted(name for name in known if name.rpartition("__")[2] not in _OPTIONS)
    for name in parameters:
        if option := _OPTIONS.get(name.rpartition("__")[2]):
            raise UsageError(f"Use {option} instead of --set {name}.")
        if name not in offered:
            close = difflib.get_close_matches(name, offered, 1)
            advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(offered)}."
            raise UsageError(f"--set: {method} has no parameter {quoted(name)}. {advice}")


def build_model(method: str, task: Task, settings: list[str], seed: int, device: str) -> Any:
    """Every table is dense, which is all that the choice of a model depends on."""
    parameters = _parsed(settings)
    common: dict[str, Any] = {"random_state": seed, "device": device, "task": task.value}
    _check_names(method, gpuclassic.make_model(method, [[0.0]], **common), parameters)
    try:
        return gpuclassic.make_model(method, [[0.0]], **common, **parameters)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"--set: {error}") from error
