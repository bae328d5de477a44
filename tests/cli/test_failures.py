"""Exit codes, and what is left on disk when a command does not finish."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import gpuclassic
from gpuclassic._backend import cuda
from gpuclassic.cli.tables import writing

ROOT = Path(gpuclassic.__file__).parent.parent
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "source", "name"),
    [
        ("predict model.gcm shop.csv -o", "shop.csv", "o.csv"),
        ("predict model.gcm shop.csv -o", "model.gcm", "o.csv"),
        ("fit pca shop.csv -o", "shop.csv", "o.gcm"),
        ("fit pca shop.csv -o m.gcm --plot", "shop.csv", "o.png"),
        ("transform model.gcm shop.csv -o t.csv --plot", "shop.csv", "o.png"),
        ("compare shop.csv --target sold --plot", "shop.csv", "o.png"),
        ("compare shop.csv --target sold --save", "shop.csv", "o.gcm"),
    ],
)
def test_an_output_never_replaces_an_input(run, write, shop, command, source, name, link):
    write("model.gcm", "a model")
    link(source, name)
    before = files()
    run(f"{command} {name}", "would replace the input", code=2)
    run(f"{command} ./{source}", "would replace the input", code=2)
    assert files() == before


def test_two_outputs_cannot_share_a_file(run, shop):
    run("fit pca shop.csv -o p.png --plot ./p.png", "the same file", code=2)


def test_a_bad_model_and_a_missing_gpu(run, model, monkeypatch):
    run("predict shop.csv model.gcm -o o.csv", "Cannot load 'shop.csv'", code=3)
    monkeypatch.setattr(cuda, "problem", lambda index: "no card")
    run("predict model.gcm shop.csv -o o.csv --device cuda", "no card", code=4)
    monkeypatch.setenv("GPUCLASSIC_DEVICE", "cuda")
    run("fit pca shop.csv -o m.gcm", "no card", code=4)
    monkeypatch.setenv("GPUCLASSIC_DEVICE", "gpu")
    run("fit pca shop.csv -o m.gcm", "GPUCLASSIC_DEVICE", code=2)


def run_out_of_memory():
    raise MemoryError


@posix
@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("output", ["o.csv", "o.parquet"])
@pytest.mark.parametrize(
    ("mishap", "code", "message"),
    [
        (lambda: signal.raise_signal(signal.SIGTERM), 143, "Stopped by SIGTERM"),
        (lambda: signal.default_int_handler(signal.SIGINT, None), 130, "Stopped by SIGINT"),
        (run_out_of_memory, 5, "Out of memory"),
    ],
)
def test_a_mishap_midway_keeps_the_old_file(
    run, write, model, monkeypatch, output, mishap, code, message
):
    write(output, "old")
    before, calls, predict = files(), [], gpuclassic.DecisionTreeClassifier.predict

    def interrupted(self, X):
        calls.append(len(files()))
        return predict(self, X) if len(calls) < 4 else mishap()

    monkeypatch.setattr(gpuclassic.DecisionTreeClassifier, "predict", interrupted)
    run(f"predict model.gcm shop.csv -o {output}", message, code=code)
    assert (calls[-1], files()) == (len(before) + 1, before)


@posix
@pytest.mark.parametrize(
    "command",
    [
        "predict model.gcm shop.csv -o o.csv",
        "predict model.gcm shop.csv -o o.parquet",
        "fit tree shop.csv --target sold --drop ref -o model.gcm",
    ],
)
def test_a_disk_without_room_keeps_the_old_file(run, write, model, command):
    import resource

    write("o.csv", "old")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        run(command, f"Cannot write {command.split()[-1]}: {os.strerror(errno.EFBIG)}", code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files() == before


@posix
def test_a_device_is_written_to_and_not_replaced(run, model):
    run("predict model.gcm shop.csv -o /dev/full", os.strerror(errno.ENOSPC), code=1)
    run("predict model.gcm shop.csv -o /dev/null", "Wrote 40 rows")


@posix
def test_a_terminal_gets_no_control_codes():
    screen, terminal = os.openpty()
    with open(terminal, "wb"), open(screen, "rb", 0) as shown:
        batch = pa.record_batch({"a\x1b[2J\x9bé": [1]})
        writing.write_table(Path(os.ttyname(terminal)), iter([batch]))
        assert shown.readline().decode().strip() == "a?[2J?é"


def start(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *arguments], env=environment, check=False, **streams)


@posix
def test_a_closed_pipe_ends_the_command_quietly(write, model):
    write("new.csv", "size,colour\n" + "1,red\n" * 100_000)
    source, sink = os.pipe()
    os.close(source)
    with open(sink, "wb") as pipe:
        command = ["-m", "gpuclassic", "predict", "model.gcm", "new.csv", "-o", "-"]
        result = start(*command, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_help_imports_nothing_slow():
    log = start("-X", "importtime", "-m", "gpuclassic", "fit", "--help", capture_output=True)
    imported = {line.split()[-1] for line in log.stderr.decode().splitlines()}
    assert b"--target" in log.stdout
    assert not imported & {"numpy", "duckdb", "pyarrow", "rich", "sklearn"}
