"""The libraries that take part, and how each is set up."""

import importlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    #: Keyword arguments for its estimators, beyond those that define the task.
    options: dict[str, Any] = field(default_factory=dict)
    #: The kind of array that its inputs become before the clock starts.
    arrays: Literal["numpy", "cupy", "torch"] = "numpy"
    #: Whether it compiles kernels as it meets them, so that only the full job warms it up.
    compiles: bool = False
    #: The share of the work that it is given. Its time is scaled up to all of it.
    share: float = 1.0
    #: Why it does not take part, where a reader would expect it to.
    excuse: str = ""

    def using(self, **options: Any) -> Self:
        settings = ", ".join(f"{name}={value}" for name, value in options.items())
        return replace(self, name=f"{self.name} ({settings})", options=self.options | options)

    def on_share(self, share: float) -> Self:
        return replace(self, share=share)

    def left_out(self, excuse: str) -> Self:
        return replace(self, excuse=excuse)

    def estimator(self, path: str, **parameters: Any) -> Any:
        """A fresh estimator from where scikit-learn keeps it, such as ``cluster.KMeans``."""
        home, _, name = f"{self.module}.{path}".rpartition(".")
        return getattr(importlib.import_module(home), name)(**parameters | self.options)


OURS = Contender("gpuclassic", "gpuclassic", {"device": "cpu"}, compiles=True)
SKLEARN = Contender("scikit-learn", "sklearn")
INTELEX = Contender("intelex", "sklearnex")
FAISS = Contender("faiss", "faiss")
SCIPY = Contender("SciPy", "scipy")
STATSMODELS = Contender("statsmodels", "statsmodels")
UMAP_LEARN = Contender("umap-learn", "umap", compiles=True)

OURS_ON_GPU = replace(OURS, options={"device": "cuda"}, arrays="cupy")
CUML = Contender("cuML", "cuml", {"output_type": "cupy"}, arrays="cupy", compiles=True)
FLASHLIB = Contender("flashlib", "flashlib", arrays="torch", compiles=True)
