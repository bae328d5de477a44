"""Models on their way to and from a file."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

import gpuclassic
from gpuclassic import storage
from gpuclassic.cli.messages import note
from gpuclassic.cli.metadata import Metadata
from gpuclassic.cli.options import Format
from gpuclassic.cli.paths import naming
from gpuclassic.cli.training import Training


class Saved(NamedTuple):
    file: storage.ModelFile
    metadata: Metadata


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def fit_model(model: Any, training: Training, *, is_supervised: bool) -> float:
    """The seconds that it took."""
    note(f"Fitting {type(last_step(model)).__name__}. A first run also compiles kernels.")
    start = time.perf_counter()
    model.fit(training.X, training.target.values if training.target and is_supervised else None)
    return time.perf_counter() - start


def save_model(model: Any, path: Path, method: str, training: Training, given: Format) -> None:
    target = training.target.name if training.target else None
    metadata = Metadata(method, target, len(training.X), training.dates, given.missing or [])
    with naming(path):
        gpuclassic.save(model, path, metadata=metadata.stored())


def read_model(path: Path) -> Saved:
    file = storage.read(path)
    numeric = {column.name for column in file.columns if column.categories is None}
    return Saved(file, Metadata.of(file.metadata, numeric))


def placed(model: Any, device: str) -> Any:
    """The device and the threads of the fit say nothing of this machine."""
    settings = {"device": device, "n_jobs": None}
    names = {name: name.rpartition("__")[2] for name in model.get_params()}
    return model.set_params(
        **{name: settings[own] for name, own in names.items() if own in settings}
    )
