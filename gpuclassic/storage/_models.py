"""A model as a record of its class, its parameters and its fields; and back."""

import reprlib
from typing import Any

from sklearn.pipeline import Pipeline

from gpuclassic._backend.devices import is_device_name
from gpuclassic.storage._archive import Arrays
from gpuclassic.storage._errors import ModelFileError, require, within
from gpuclassic.storage._fields import Field, Part, checked_values, stored_values
from gpuclassic.storage._kinds import Sizes
from gpuclassic.storage._layouts import LAYOUTS
from gpuclassic.storage._layouts.bayes import check_unchanged
from gpuclassic.storage._layouts.pipelines import check_steps
from gpuclassic.storage._layouts.trees import runs_of_siblings
from gpuclassic.storage._nesting import Fitted, Members, is_fitted
from gpuclassic.storage._values import Decoder, Encoder, named

_CLASSES = {kind.__name__: kind for kind in LAYOUTS}
#: Its ``memory`` is a folder of pickles on one machine, which no file should point at.
_PIPELINE_PARAMETERS = ("steps", "transform_input", "verbose")
_OUTPUTS = ("default", "pandas", "polars")


def _layout(model: Any) -> tuple[Part, ...]:
    if type(model) not in LAYOUTS:
        raise ModelFileError(
            f"{named(model)} cannot be stored. A model file holds gpuclassic's own estimators, "
            "Pipelines of them and plain values, but no function, subclass or other estimator"
        )
    return LAYOUTS[type(model)]


class Writer:
    def __init__(self) -> None:
        self._encode = Encoder(self._nested)
        self.arrays = self._encode.arrays

    def _nested(self, value: Any) -> Any:
        if type(value) is Fitted:
            return {"model": self.fitted([value.model])}
        if type(value) is Members:
            return {"members": [self.fitted(run) for run in runs_of_siblings(value.models)]}
        _layout(value)
        with within(type(value).__name__):
            return {"template": self._outline(value)}

    def _encoded(self, values: dict[str, Any]) -> dict[str, Any]:
        encoded = {}
        for name, value in values.items():
            with within(name):
                encoded[name] = self._encode(value)
        return encoded

    def _outline(self, model: Any, has_fields: bool = False) -> dict[str, Any]:
        parameters = model.get_params(deep=False)
        if type(model) is Pipeline:
            parameters = {name: parameters[name] for name in _PIPELINE_PARAMETERS}
            parameters["steps"] = [] if has_fields else parameters["steps"]
        record = {"class": type(model).__name__, "parameters": self._encoded(parameters)}
        # scikit-learn has no public way to ask what set_output chose.
        output = getattr(model, "_sklearn_output_config", {}).get("transform")
        return record | ({"output": output} if output else {})

    def fitted(self, models: list[Any]) -> dict[str, Any]:
        """One record for a model, or for a run of siblings."""
        model, values = models[0], dict[str, Any]()
        layout = _layout(model)

        def of_all(field: Field) -> list[Any]:
            return list(map(field.value_in, models))

        with within(type(model).__name__):
            require(type(model) is Pipeline or is_fitted(model), "it is not fitted")
            record = self._outline(model, has_fields=True)
            check_unchanged(model)
            for part in layout:
                value_of = of_all if part.is_plural else lambda field: field.value_in(model)
                values |= stored_values(part.fields, value_of)
            return record | {"fields": self._encoded(values)}


def _decoded(decode: Decoder, nodes: Any) -> dict[str, Any]:
    require(type(nodes) is dict, "its parameters or fields are missing")
    values = {}
    for name, node in nodes.items():
        with within(name):
            values[name] = decode(node)
    return values


def _class_of(record: Any, *keys: str) -> type:
    is_record = type(record) is dict and set(record) - {"output"} == {"class", "parameters", *keys}
    require(is_record, "a model's record lacks a key, or has an unknown one")
    name = record["class"]
    require(type(name) is str and name in _CLASSES, f"the class {reprlib.repr(name)} is unknown")
    return _CLASSES[name]


class Reader:
    def __init__(self, arrays: Arrays) -> None:
        self._parameter = Decoder(arrays, {"template": self._template})
        nested = {"template": self._template, "model": self.fitted, "members": self._members}
        self._field = Decoder(arrays, nested)

    def _unfitted(self, kind: type, record: dict[str, Any]) -> Any:
        parameters = _decoded(self._parameter, record["parameters"])
        if kind is Pipeline:
            require(set(parameters) <= set(_PIPELINE_PARAMETERS), "it has an unknown parameter")
        if is_device_name(device := parameters.get("device")) and device != "cpu":
            parameters["device"] = "auto"  # the machine that loads it may have no such card
        model = kind(**parameters)
        if kind is not Pipeline:
            model._check_parameters()
        if "output" in record:
            is_known = record["output"] in _OUTPUTS and hasattr(model, "set_output")
            require(is_known, f"it has no output {reprlib.repr(record['output'])}")
            model.set_output(transform=record["output"])
        return model

    def _template(self, record: Any) -> Any:
        kind = _class_of(record)
        with within(kind.__name__):
            model = self._unfitted(kind, record)
            if kind is Pipeline:
                check_steps(model)
            return model

    def _siblings(self, record: Any) -> list[Any]:
        kind = _class_of(record, "fields")
        with within(kind.__name__):
            model = self._unfitted(kind, record)
            fields = [field for part in LAYOUTS[kind] for field in part.fields]
            state = checked_values(fields, _decoded(self._field, record["fields"]), Sizes())
            for field in fields:
                if field.attribute and state[field.name] is not None:
                    setattr(model, field.attribute, state[field.name])
            models = [model]
            for part in LAYOUTS[kind]:
                models = part.restore(model, state) or models
            return models

    def _members(self, records: Any) -> list[Any]:
        require(type(records) is list, "members are not a list")
        return [model for record in records for model in self._siblings(record)]

    def fitted(self, record: Any) -> Any:
        models = self._siblings(record)
        require(len(models) == 1, f"{len(models)} trees stand where one model should")
        return models[0]
