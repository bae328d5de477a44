"""Where compiled CPU kernels are kept. Every use of Numba's private caching names is here.

Numba reads only a cache that it could also write to. A container image holds its kernels in a
folder that no job can write to, so those beside the sources are read in any case.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from numba.core import caching, config


class _BesideSource(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """It is only read."""


class _InstalledKernels(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_BesideSource,)


class _Caches(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._writable = self._installed = caching.NullCache()
        with contextlib.suppress(RuntimeError):  # no folder is writable
            self._writable = caching.FunctionCache(function)
        if not config.CACHE_DIR:  # a folder that the user names is the only one
            with contextlib.suppress(RuntimeError):  # the source is in no folder
                self._installed = _InstalledKernels(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = self._writable.load_overload(signature, context)
        with contextlib.suppress(OSError):
            return found or self._installed.load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next process a compilation
            self._writable.save_overload(signature, compiled)


def keep_on_disk(dispatcher: Any) -> None:
    """As ``cache=True``, but with nowhere to write a process compiles what it lacks for itself."""
    dispatcher._cache = _Caches(dispatcher.py_func)
