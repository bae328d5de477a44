import contextlib
import errno
import os

import pytest

import gpuclassic
from gpuclassic.storage import atomic_output
from tests.storage import zoo

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, text="new"):
    with atomic_output(path) as temporary:
        temporary.write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def mode(path):
    return path.stat().st_mode & 0o777


def test_the_old_file_stays_until_the_block_ends(path):
    path.write_text("old")
    with atomic_output(path) as temporary:
        temporary.write_text("new")
        assert (temporary.parent, temporary.suffix) == (path.parent, path.suffix)
        assert path.read_text() == "old"
    assert contents(path.parent) == {path.name: "new"}


@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt, SystemExit])
def test_any_failure_leaves_nothing(fault, path):
    with contextlib.suppress(fault), atomic_output(path) as temporary:
        temporary.write_text("half")
        raise fault
    assert contents(path.parent) == {}


def test_a_disk_that_fills_up_keeps_the_old_model(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        gpuclassic.save(zoo.fitted("PCA"), path)
    assert contents(path.parent) == {path.name: "old"}


def test_the_longest_name_can_be_written(tmp_path):
    write(tmp_path / ("a." + "b" * 253))
    assert list(contents(tmp_path).values()) == ["new"]


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"scores\.csv"):
        write(tmp_path / "absent" / "scores.csv")
    with pytest.raises(IsADirectoryError):
        write(tmp_path)
    with pytest.raises(IsADirectoryError):
        write(f"{tmp_path}/folder/")
    assert contents(tmp_path) == {}


@posix
def test_a_new_file_follows_the_umask(path):
    before = os.umask(0o027)
    try:
        write(path)
    finally:
        os.umask(before)
    assert mode(path) == 0o640


@posix
def test_a_replaced_file_keeps_its_permissions_and_is_private_meanwhile(path):
    path.touch()
    path.chmod(0o660)
    with atomic_output(path) as temporary:
        assert mode(temporary) == 0o600
    assert mode(path) == 0o660


@posix
def test_another_group_does_not_get_the_old_groups_rights(path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    path.touch()
    path.chmod(0o664)
    monkeypatch.setattr(os, "chown", refuse)
    write(path)
    assert mode(path) == 0o644


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    path.write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any file
    with pytest.raises(PermissionError):
        write(path)
    assert contents(path.parent) == {path.name: "old"}


@posix
def test_a_link_is_written_through(path, tmp_path):
    (link := tmp_path / "latest").symlink_to(path.name)
    for text in ("while it dangles", "again"):
        write(link, text)
        assert link.is_symlink()
        assert path.read_text() == text


@posix
def test_a_pipe_is_not_replaced(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="Not a regular file"):
        write(path)
    assert path.is_fifo()
