"""Refusals, which gather the place of a fault on their way out."""

import contextlib
from collections.abc import Iterator

_LONGEST = 1000  # characters of a message, which may quote a value of any size


class ModelFileError(ValueError):
    """A file is not a sound model file, or a model cannot be stored in one.

    Examples
    --------
    >>> import gpuclassic
    >>> try:
    ...     gpuclassic.save(gpuclassic.KMeans(), "unfitted.gcm")
    ... except gpuclassic.ModelFileError as error:
    ...     print(error)
    Cannot save 'unfitted.gcm': KMeans: it is not fitted
    """


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ModelFileError(fault)


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Name the place of any fault, be it found by these checks or by an estimator's own."""
    try:
        yield
    except RecursionError:
        raise ModelFileError(f"{place}: it is nested too deeply") from None
    except (ValueError, TypeError, OverflowError) as error:
        cause = error.__cause__ if isinstance(error, ModelFileError) else error
        message = f"{place}: {error}"[:_LONGEST]
        # It may quote the file, and is bound for a terminal.
        raise ModelFileError("".join(c if c.isprintable() else " " for c in message)) from cause
