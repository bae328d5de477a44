"""Saving and loading."""

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

import gpuclassic
from gpuclassic._backend.devices import CPU
from gpuclassic.storage import _archive
from gpuclassic.storage._atomic import atomic_output
from gpuclassic.storage._columns import Column, columns_of
from gpuclassic.storage._errors import require, within
from gpuclassic.storage._models import Reader, Writer

_KEYS = {"format", "format_version", "library_version", "metadata", "model"}


@dataclass(frozen=True)
class ModelFile:
    """A model, and what else its file says.

    Attributes
    ----------
    model : estimator or Pipeline
    metadata : dict
        What was given to ``save``, or an empty dict.
    format_version : int
    library_version : str
        The release of gpuclassic that wrote the file.
    columns : tuple of Column
        The input of the model, or of its first step.
    n_features : int

    Examples
    --------
    >>> import dataclasses
    >>> from gpuclassic.storage import ModelFile
    >>> [field.name for field in dataclasses.fields(ModelFile)][:2]
    ['model', 'metadata']
    """

    model: Any
    metadata: dict[str, Any]
    format_version: int
    library_version: str
    columns: tuple[Column, ...]
    n_features: int


def _model_in(document: dict[str, Any], arrays: _archive.Arrays) -> Any:
    require(set(document) == _KEYS, f"{_archive.MANIFEST} needs just the keys {sorted(_KEYS)}")
    require(type(document["metadata"]) is dict, "metadata must be a dict")
    version = document["library_version"]
    require(type(version) is str and version.isprintable(), "library_version must be text")
    with CPU.active(), np.errstate(all="ignore"):
        model = Reader(arrays).fitted(document["model"])
    require(not arrays, f"nothing uses the entry {next(iter(arrays), '')!r}")
    return model


def _opened(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    with open(os.fspath(path), "rb") as file, within(f"Cannot load {os.fspath(path)!r}"):
        document, arrays = _archive.read(file)
        return _model_in(document, arrays), document


def save(
    model: Any, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None
) -> None:
    """Write a fitted model to a file that this and every later release can load on any machine.

    The model first passes every check that ``load`` will make. The write is atomic: after any
    failure, ``path`` is as it was.

    Parameters
    ----------
    model : estimator or Pipeline
        One of gpuclassic's estimators, or a scikit-learn Pipeline of them.
    path : str or path
    metadata : dict, default=None
        Anything that ``json.dumps`` takes, but for NaN and infinity. ``gpuclassic.storage.read``
        gives it back.

    Raises
    ------
    ModelFileError
        If the model is not fitted, or holds a function, a subclass or another library's estimator.
    OSError
        If the file cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> import gpuclassic
    >>> model = gpuclassic.GaussianNB().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpuclassic.save(model, f"{folder}/model.gcm")
    ...     gpuclassic.load(f"{folder}/model.gcm").predict([[7]])
    array(['high'], dtype='<U4')
    """
    require(
        isinstance(path, str | os.PathLike),
        f"save takes a model and then a path, but the path is a {type(path).__name__}.",
    )
    with within(f"Cannot save {os.fspath(path)!r}"):
        with within("metadata"):
            json.dumps(metadata, allow_nan=False)
        writer = Writer()
        document = {
            "format": _archive.FORMAT,
            "format_version": _archive.VERSION,
            "library_version": gpuclassic.__version__,
            "metadata": {} if metadata is None else metadata,
            "model": writer.fitted([model]),
        }
        manifest = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
        _model_in(_archive.parse(manifest), dict(writer.arrays))  # on views, so it copies nothing
    with atomic_output(path) as temporary, temporary.open("wb") as file:
        _archive.write(file, manifest, writer.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the model that ``save`` wrote. No code from the file is run.

    Its arrays are NumPy's, and a ``device`` of "cuda" becomes "auto".

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or Pipeline

    Raises
    ------
    ModelFileError
        If the file is truncated, altered, inconsistent, oversized, newer, or no model file.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> import tempfile
    >>> import gpuclassic
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpuclassic.save(gpuclassic.PCA(1).fit([[0, 0], [2, 2]]), f"{folder}/model.gcm")
    ...     gpuclassic.load(f"{folder}/model.gcm").mean_
    array([1., 1.])
    """
    return _opened(path)[0]


def read(path: str | os.PathLike[str]) -> ModelFile:
    """As ``load``, with the file's metadata and versions, and the columns that the model takes.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    ModelFile

    Examples
    --------
    >>> import tempfile
    >>> import gpuclassic
    >>> model = gpuclassic.DecisionTreeClassifier().fit([["red", 1], ["blue", 2]], [0, 1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpuclassic.save(model, f"{folder}/model.gcm", metadata={"target": "sold"})
    ...     found = gpuclassic.storage.read(f"{folder}/model.gcm")
    >>> found.metadata, found.columns[0].categories
    ({'target': 'sold'}, ('blue', 'red'))
    """
    model, document = _opened(path)
    versions, columns = (document["format_version"], document["library_version"]), columns_of(model)
    return ModelFile(model, document["metadata"], *versions, columns, len(columns))
