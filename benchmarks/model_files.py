"""Time model files beside pickle and joblib: ``python -m benchmarks.model_files``."""

import os
import pickle
import tempfile
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import gpuclassic


def _synced(dump):
    """``gpuclassic.save`` waits for the disk, so the others do too."""

    def save(model, path):
        with path.open("wb") as file:
            dump(model, file)
            file.flush()
            os.fsync(file.fileno())

    return save


def _unpickled(path):
    with path.open("rb") as file:
        return pickle.load(file)


FORMATS = {
    "gpuclassic": (gpuclassic.save, gpuclassic.load),
    "pickle": (_synced(partial(pickle.dump, protocol=5)), _unpickled),
    "joblib": (_synced(joblib.dump), joblib.load),
}


def _models():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((1_000_000, 64), np.float32), rng.integers(2, size=1_000_000)
    yield "k-NN", gpuclassic.KNeighborsClassifier().fit(X, y)
    forest = gpuclassic.RandomForestClassifier(random_state=0)
    yield "Forest", forest.fit(X[:100_000, :8], y[:100_000])
    forest = gpuclassic.RandomForestClassifier(1000, max_depth=2, random_state=0)
    yield "Small trees", forest.fit(X[:1000, :8], y[:1000])


def _measured(call):
    """The best of three times, and the most memory that the call allocates."""
    seconds = min(timeit.repeat(call, number=1, repeat=3))
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.3f} s, {peak / 1e6:.0f} MB"


def main():
    print("| Model | Format | File | Save | Load |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        for name, model in _models():
            for title, (save, load) in FORMATS.items():
                saving = _measured(partial(save, model, path))
                loading, size = _measured(partial(load, path)), path.stat().st_size / 1e6
                print(f"| {name} | {title} | {size:.1f} MB | {saving} | {loading} |", flush=True)


if __name__ == "__main__":
    main()
