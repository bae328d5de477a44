"""Replace a file all at once, or not at all."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path


def _replaced(path: str) -> os.stat_result | None:
    """The file that is there now. A rename would replace even what ``open`` refuses to write."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        if os.path.basename(path):
            return None
        old = None
    if old is None or stat.S_ISDIR(old.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return old


def _inherit(temporary: Path, old: os.stat_result) -> None:
    mode = old.st_mode & 0o777
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(temporary, old.st_uid, -1)
        try:
            os.chown(temporary, -1, old.st_gid)
        except OSError:  # the writer's own group gets no more than everyone had
            mode &= ~0o070 | (mode & 0o007) << 3
    with contextlib.suppress(OSError):  # some mounts have no permissions
        temporary.chmod(mode)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file that becomes ``path`` if the block ends without an error.

    It lies beside ``path`` and has the same suffix. On any exception it is removed, and ``path`` is
    as it was. A symbolic link is written through. A file that is replaced keeps its permissions
    and, where the process may set them, its owner and group; a new one follows the umask.

    Parameters
    ----------
    path : str or path

    Raises
    ------
    OSError
        At once, if ``path`` is a folder, a device, a pipe or read-only, or if its folder cannot be
        written to.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from gpuclassic.storage import atomic_output
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scores.csv")
    ...     with atomic_output(path) as temporary:
    ...         _ = temporary.write_text("1")
    ...         print(path.exists())
    ...     print(path.read_text())
    False
    1
    """
    path = os.fspath(path)
    old, target = _replaced(path), Path(os.path.realpath(path))
    temporary = target.with_name(f".gpuclassic-{secrets.token_hex(8)}{target.suffix[:32]}")
    try:
        # What replaces a private file must not be readable while it is being written.
        temporary.touch(0o666 if old is None else 0o600, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    try:
        yield temporary
        _sync(temporary, os.O_RDWR)
        if old is not None:
            _inherit(temporary, old)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # not every system can sync a folder
        _sync(target.parent, os.O_RDONLY)
