"""Write the files that later releases must open: ``python -m tests.storage.make_fixtures``.

Each holds its own queries, answers and fitted attributes as metadata. A file that exists is never
written again, since its worth is that an earlier release wrote it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import gpuclassic
from gpuclassic.storage._archive import VERSION
from tests.storage import zoo

FOLDER = Path(__file__).parent / "fixtures"


def _listed(values):
    """JSON has no NaN or infinity."""
    array = np.asarray(values)
    return (np.nan_to_num(array) if array.dtype.kind == "f" else array).tolist()


def answers(model, X):
    found = zoo.answers(model, X)
    return {
        f"{name} {place}": _listed(own)
        for name, whole in found.items()
        for place, own in enumerate(whole if isinstance(whole, list | tuple) else [whole])
    }


def _described(X):
    if isinstance(X, pd.DataFrame):
        return {"columns": X.astype(object).where(X.notna(), None).to_dict("list")}
    return {"rows": (X.toarray() if scipy.sparse.issparse(X) else X).tolist()}


def queries(metadata):
    return (
        pd.DataFrame(metadata["columns"]) if "columns" in metadata else np.array(metadata["rows"])
    )


def attributes(model):
    names = (name for name in dir(model) if name.endswith("_") and not name.startswith("_"))
    return [name for name in names if hasattr(model, name)]


def main():
    (folder := FOLDER / str(VERSION)).mkdir(parents=True, exist_ok=True)
    for case in zoo.CASES:
        if not (path := folder / f"{case}.gcm").exists():
            model, metadata = zoo.fitted(case), _described(zoo.queries(case))
            metadata |= {"answers": answers(model, queries(metadata))}
            gpuclassic.save(model, path, metadata=metadata | {"attributes": attributes(model)})
            print(path)


if __name__ == "__main__":
    main()
