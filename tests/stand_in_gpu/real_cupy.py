"""Hold the stand-in to the names and signatures of the real CuPy, where that is installed."""

import functools
import inspect
import operator

from gpuclassic._backend import cuda

try:  # now, before the stand-in takes its name
    CUPY = cuda.cupy()
except ImportError:
    CUPY = None


@functools.cache
def check_call(path, positional=None, keywords=()):
    """Raise unless CuPy has the name, and takes that many arguments and those keywords."""
    if CUPY is None:
        return
    real = operator.attrgetter(path)(CUPY)
    if positional is None or not callable(real):
        return
    try:
        signature = inspect.signature(real)
    except ValueError:  # a compiled method has its parameters at the top of its docstring
        header = (real.__doc__ or "").partition("\n")[0]
        if unknown := [keyword for keyword in keywords if f" {keyword}" not in header]:
            raise TypeError(f"cupy.{path} got an unexpected keyword among {unknown}") from None
    else:
        signature.bind(*[None] * positional, **dict.fromkeys(keywords))
