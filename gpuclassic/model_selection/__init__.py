"""Build the model that suits a table, and compare classifiers on the same folds."""

from gpuclassic.model_selection._compare import compare
from gpuclassic.model_selection._models import make_model
from gpuclassic.model_selection._results import Comparison, Result

__all__ = ["Comparison", "Result", "compare", "make_model"]
