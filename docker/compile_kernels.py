"""Compile the CPU kernels that jobs use, by running each method on each kind of table.

A kernel is compiled for the types of its arguments, which follow a table's size, gaps and classes.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from gpuclassic.cli import app

TREES = ("tree", "forest", "adaboost")
CLASSIFIERS = (*TREES, "centroid", "knn", "naive-bayes", "bagging", "svm")
OTHERS = {"kmeans": "predict", "density": "predict", "pca": "transform", "umap": "transform"}
FEW = {
    **{name: ["--set", "n_estimators=2"] for name in ("forest", "adaboost", "bagging")},
    "umap": ["--set", "n_epochs=3"],
}
#: Rows, columns of numbers, classes, whether it has text and gaps, and the methods to run.
TABLES = [
    (200, 3, 2, False, (*CLASSIFIERS, *OTHERS)),
    (200, 3, 3, True, (*CLASSIFIERS, *OTHERS)),
    (3_000, 3, 3, False, (*CLASSIFIERS, *OTHERS)),
    (9_000, 20, 2, True, (*CLASSIFIERS, *OTHERS)),
    (9_000, 20, 7, False, (*CLASSIFIERS, *OTHERS)),
    (70_000, 20, 2, True, (*TREES, "kmeans")),
    (70_000, 20, 7, False, (*TREES, "kmeans")),
]


def write_table(path: Path, rows: int, width: int, classes: int, is_mixed: bool) -> None:
    generator = np.random.default_rng(0)
    labels = generator.integers(classes, size=rows)
    numbers = generator.normal(generator.normal(size=(width, classes))[:, labels])
    columns = {f"x{place}": values for place, values in enumerate(numbers)}
    if is_mixed:
        columns["x0"] = pyarrow.array(numbers[0], mask=generator.random(rows) < 0.1)
        columns |= {
            f"{n} words": np.char.add("w", (generator.integers(n, size=rows)).astype(str))
            for n in (4, 40)
        }
    targets = {"label": np.char.add("class ", labels.astype(str)), "amount": numbers.sum(axis=0)}
    pyarrow.parquet.write_table(pyarrow.table(columns | targets), path)


def run(*arguments: object) -> None:
    if status := app(list(map(str, arguments)), standalone_mode=False):
        raise SystemExit(status)


def main(folder: Path) -> None:
    data, model, out = folder / "table.parquet", folder / "model", folder / "out.csv"
    for *shape, methods in TABLES:
        write_table(data, *shape)
        for method in methods:
            fit = ("fit", method, data, "-o", model, *FEW.get(method, ()))
            run(*fit, "--target", "label", "--drop", "amount")
            run(OTHERS.get(method, "predict"), model, data, "-o", out)
            if method in ("tree", "forest"):
                run(*fit, "--target", "amount", "--drop", "label")
                run("predict", model, data, "-o", out)
    run("compare")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
