import csv
import importlib.util
import io

import pytest

if not all(map(importlib.util.find_spec, ("duckdb", "pyarrow", "typer"))):
    collect_ignore_glob = ["*.py"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Run a command in this process, and check its exit code and parts of its messages."""
    from typer.testing import CliRunner

    from gpuclassic.cli import app

    def run(command, *says, code=0):
        arguments = command.split() if isinstance(command, str) else command
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        for text in says:
            assert text in result.stderr
        result.rows = list(csv.reader(io.StringIO(result.stdout)))
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("gpuclassic.cli.tables.source.Source.batch_rows", 7)


@pytest.fixture
def shop(write):
    """A table in which the size and the colour each change the answer."""
    lines = ["ref,size,colour,sold"]
    for i in range(40):
        size, colour = i * 7 % 40 - 9.5, ("red", "blue", "green")[i % 3]
        lines.append(f"{i:03},{size},{colour},{'yes' if size > 5 and colour != 'red' else 'no'}")
    return write("shop.csv", "\n".join(lines) + "\n")


@pytest.fixture
def model(run, shop):
    """Fits ``model.gcm``, and gives the answers that it has learned by heart."""
    run("fit tree shop.csv --target sold --drop ref -o model.gcm")
    return [[line.rpartition(",")[2]] for line in shop.read_text().splitlines()[1:]]
