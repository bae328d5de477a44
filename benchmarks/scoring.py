"""Time ``gpuclassic predict`` on a CSV file beside pandas with scikit-learn, process for process.

The table is shaped like a census: 6 columns of numbers and 8 of text, with gaps. Both sides fit the
same method to its first rows. This module stays small in memory, because a child's peak starts at
its parent's. It needs pandas and a Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import machine

_TABLE = """
import sys, numpy as np, pandas as pd
rows, training = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
table, signal = {}, rng.normal(size=rows)
for j, spread in enumerate((13, 100_000, 3, 7_000, 400, 12)):
    values = rng.normal(size=rows)
    table[f"number_{j}"] = np.round(values * spread, 2) if j % 3 == 2 else (values * spread) // 1
    signal += values * (j % 2)
for j, count in enumerate((8, 16, 7, 14, 6, 5, 2, 41)):
    codes = (count * rng.random(rows) ** 2).astype(int)
    words = np.array([f"kind-{code}-{j}" for code in range(count)], object)[codes]
    table[f"text_{j}"] = np.where(rng.random(rows) < 0.03 * (j % 3 == 0), None, words)
    signal += rng.normal(size=count)[codes]
table = pd.DataFrame({**table, "label": np.where(signal > np.median(signal), "high", "low")})
table.to_csv("rows.csv", index=False, float_format="%.9g")
table[:training].to_csv("training.csv", index=False, float_format="%.9g")
"""
_PEER_FIT = """
import sys, pickle, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
X = pd.read_csv("training.csv")
y = X.pop("label")
codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
encoder = make_column_transformer((codes, list(X.filter(like="text"))), remainder="passthrough")
forest = RandomForestClassifier(n_jobs=-1, random_state=0)
model = forest if sys.argv[1] == "forest" else DecisionTreeClassifier(random_state=0)
pickle.dump(make_pipeline(encoder, model).fit(X, y), open(f"{sys.argv[1]}.pickle", "wb"))
"""
_PEER_PREDICT = """
import sys, pickle, pandas as pd
model = pickle.load(open(f"{sys.argv[1]}.pickle", "rb"))
pd.DataFrame({"prediction": model.predict(pd.read_csv("rows.csv"))}).to_csv("out.csv", index=False)
"""
_OURS = ("-m", "gpuclassic")


def _run(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process."""
    environment = machine.environment_for("gpuclassic") | {"PYTHONPATH": str(machine.ROOT)}
    # Without bytecode, which not every installer writes, both sides mostly compile their imports.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stderr=log
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode:
            log.seek(0)
            raise SystemExit(log.read())
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _accuracy(folder: Path, training: int) -> float:
    """On the rows that the fit did not see."""
    with (folder / "rows.csv").open() as rows, (folder / "out.csv").open() as answers:
        hits = bytes(row.endswith(f",{answer}") for row, answer in zip(rows, answers, strict=True))
    return sum(hits[training + 1 :]) / len(hits[training + 1 :])


def _prepare(folder: Path, method: str, rows: int, training: int) -> None:
    if not (folder / "rows.csv").exists():
        _run(folder, "-c", _TABLE, str(rows), str(training))
    if not (folder / f"{method}.gcm").exists():
        _run(folder, "-c", _PEER_FIT, method)
        _run(folder, *_OURS, "fit", method, "training.csv", "--target=label", "-o", f"{method}.gcm")
        _run(
            folder, *_OURS, "predict", f"{method}.gcm", "training.csv", "-o", "out.csv"
        )  # compiles


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--training-rows", type=int, default=30_000)
    parser.add_argument("--method", action="append", choices=["tree", "forest"])
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts")
    parser.add_argument("--folder", type=Path, help="keeps the table and the models for reuse")
    options = parser.parse_args(arguments)
    print("| Method | Library | Seconds | Peak MB | Accuracy |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        for method in options.method or ["tree", "forest"]:
            _prepare(folder, method, options.rows, options.training_rows)
            commands = {
                "gpuclassic": (*_OURS, "predict", f"{method}.gcm", "rows.csv", "-o", "out.csv"),
                "pandas, scikit-learn": ("-c", _PEER_PREDICT, method),
            }
            for name, command in commands.items():
                if runs := [_run(folder, *command) for _ in range(options.repeats)]:
                    (seconds, peak), accuracy = min(runs), _accuracy(folder, options.training_rows)
                    row = f"| {method} | {name} | {seconds:.2f} | {peak:.0f} | {accuracy:.3f} |"
                    print(row, flush=True)


if __name__ == "__main__":
    main()
