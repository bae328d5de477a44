"""Files as people save them give the clean file's table, or a message that names the cause."""

import functools
import gzip
import io
import math
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables import database
from gpuclassic.cli.tables.reading import open_table
from gpuclassic.cli.training import Roles, read_training

CLEAN = "a,b,c\n1.5,x,3\n-2.25,,4\n,y z,5\n"
TABLE = {"a": [1.5, -2.25, None], "b": ["x", None, "y z"], "c": [3, 4, 5]}
ROWS = "".join(f"{i % 9},x,{i % 7}\n" for i in range(3000))


@pytest.fixture
def read(write):
    def read(content, name="data.csv", categorical=None, **given):
        write(name, content)
        X = read_training(Path(name), Roles(None, None, categorical, []), Format(**given)).X
        return {k: [None if v != v else v for v in own] for k, own in X.to_pydict().items()}

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        '\ufeff"a","b","c"\n"1.5","x","3"\n"-2.25","","4"\n"","y z","5"',
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "Sales\n\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Sales, 2024\n" + CLEAN.replace(",", ";"),
        '"";"a";"b";"c"\n"1";1,5;"x";3\n"2";-2,25;NA;4\n"3";NA;"y z";5\n',
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Sales,,\n,,\n" + CLEAN,
        "Sales, 2024\n# by region\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("3\n", "3\n\n  \n,,\n") + ",,\n\n",
        "a,b,c\n15e-1,x,3.0\n−2.25,?,４\nn/a, y z ,+5\n",
        ",a,b,c\n0,1.5,x,3\n1,-2.25,NA,4\n2,-,y z,5\n",
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_one(read, content):
    assert read(content) == TABLE


def test_compression_encodings_and_parquet(read):
    assert read(gzip.compress(CLEAN.encode()), "DATA.CSV.GZ") == TABLE
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == TABLE
    assert read("a\né\n".encode("latin-1"), encoding="latin-1") == {"a": ["é"]}
    for encoding in ("cp1252", "utf-16-be"):
        packed = gzip.compress("a\r\n€ “x”\r\n".encode(encoding))
        assert read(packed, "data.csv.gz", encoding=encoding) == {"a": ["€ “x”"]}
    with pytest.raises(DataError, match="not ascii text"):
        read("a\né\n", encoding="ascii")
    pq.write_table(pa.table(TABLE), buffer := io.BytesIO())
    assert read(buffer.getvalue(), "data.parquet") == TABLE


def test_decimal_commas_in_every_column_are_not_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}
    assert read("a, kg;b, m\n1,5;2,5\n") == {"a, kg": [1.5], "b, m": [2.5]}


def test_a_separator_inside_cells_splits_nothing(read):
    assert read("a,b\n1,x;y\n2,u;v\n") == {"a": [1, 2], "b": ["x;y", "u;v"]}
    assert read("a\nx; y\nu\nv\n") == {"a": ["x; y", "u", "v"]}


def test_frames_as_pandas_saves_them(read):
    assert read(",b,c\nx,y,z\nu,v,w\n") == {"b": ["y", "v"], "c": ["z", "w"]}
    assert read('a\n1\n""\n3\n') == {"a": [1, None, 3]}
    pq.write_table(pa.table({"a": [1], "A": [2], "__index_level_0__": [7]}), buffer := io.BytesIO())
    assert read(buffer.getvalue(), "data.parquet") == {"a": [1], "A": [2]}


def test_sound_quotes_are_read_under_mixed_line_ends(read):
    plain = read('a,b\n1,x\n2,"y,""z"" w"\n')
    assert read('a,b\r\n"1" ,"x"\n2, "y,""z"" w"\r\n') == plain
    assert plain["b"] == ["x", 'y,"z" w']


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("blank", [0, 2])
def test_blank_lines_in_a_single_column_are_reported(read, capsys, end, blank):
    assert read(end.join(["x", "1", *[""] * blank, "2", ""])) == {"x": [1, 2]}
    assert re.findall(r"Skipped (\d) blank", capsys.readouterr().err) == ["2"][:blank]


def test_a_wrong_checksum_is_refused(read):
    with pytest.raises(DataError, match="not a sound gzip file"):
        read(gzip.compress(CLEAN.encode(), 0).replace(b"2.25", b"9.25"), "data.csv.gz")


def test_a_year_of_two_digits_is_not_of_the_first_century(read):
    with pytest.raises(DataError, match="'1/31/24' in data row 1"):
        read("a\n1/31/24\n", date_format="%m/%d/%Y")


def test_no_row_is_lost_to_a_comment_sign_an_apostrophe_or_a_line_break(read):
    found = read("a,b\n#x,1\n'y,2\nz',3\n\"p,\nq\",4\n")
    assert found == {"a": ["#x", "'y", "z'", "p,\nq"], "b": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1,x,3\n" + ROWS, "--no-header"),
        ("a,a\n1,2\n", "both named 'a'"),
        ("a,b\n1,2\n" + ROWS, "row 2 .* more fields"),
        ("a,b,c\n" + ROWS + "1,x,3,4\n", "row 3001 .* more fields"),
        ("a,b,c\n1,5,2,\n" + ROWS, "row 1 .* more fields"),
        ("a,b,c\n" + ROWS + "1,x,3,,4\n", "row 3001 .* more fields"),
        ("a,b,c\n" + ROWS + "1,x", "row 3001 .* fewer fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 .* quote"),
        ('a,b\n1,x\n"1"25,y\n', "line 3 .* text follows its closing quote"),
        ('a\tb\n5" nail\t"Yes," she said\n', "line 2 .* text follows its closing quote"),
        ('a|b\n"x"|"say "hi" now"\n', "line 2 .* text follows its closing quote"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "line 2 .* quote"),
        ("a,b\n1,é\n".encode("latin-1"), "line 2 .* not UTF-8"),
        (("a,b,c\n" + ROWS * 20 + "1,é,1\n").encode("latin-1"), "line 60002 .* not UTF-8"),
        ("a,b,c\n" + ROWS + "1O,x,1\n", "'1O' in data row 3001, column 'a', is not a number"),
        ('a\n1.5\n2.5\n"3,5"\n', "'3,5' in data row 3, column 'a', .* decimal mark"),
        ('a,b\n"1,234",x\n7,y\n', "'1,234' in data row 1, column 'a', is ambiguous"),
        ("a;b\n1.234;x\n7;y\n", "'1.234' .* is ambiguous"),
        ("a\n$1.50\n$2\n", r"'\$1.50' in data row 1, .* not a number"),
        ("a\n5%\n6%\n", "'5%' .* not a number"),
        ("a\n" + "".join(f"{i} kg\n" for i in range(30)), "'0 kg' .* not a number"),
        ("a\n" + "unknown\n" * 90 + "\n".join(map(str, range(30))), "'unknown' .* not a number"),
        ("a\n1\n5\ntrue\n", "'true' in data row 3"),
        ("a\n1\n1e999\n", "row 2, column 'a', is infinite"),
        ("a\n01/02/2024\n", "'01/02/2024' .* --date-format"),
        ("a\n2024-01-31\n2024-02-31\n", "row 2, column 'a', is not a date"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.npy", "a.xlsx", "a.zip"])
def test_a_damaged_or_foreign_file_is_refused_by_its_name(read, name):
    with pytest.raises(DataError, match=re.escape(name)):
        read(gzip.compress(("a,b,c\n" + ROWS).encode())[:-40], name)


def test_an_array_of_objects_is_never_unpickled(read):
    np.save(buffer := io.BytesIO(), np.array([[{}]]))
    with pytest.raises(DataError, match="numbers"):
        read(buffer.getvalue(), "a.npy")


@pytest.mark.parametrize(
    ("cells", "given", "wanted"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1.234", "1.234,5", "1\u00a0000"], {}, [1234, 1234.5, 1000]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234"], {}, [1.234]),
        (["TRUE", "false", "?"], {}, [1, 0, None]),
        (["1", "-999.0", "unknown", "2"], {"missing": ["-999", "unknown"]}, [1, None, None, 2]),
        (["1970-01-03", "1970/01/02 12:00", "1970-01-02T06:00:00+06:00"], {}, [2, 1.5, 1]),
        (["03.01.1970", "4 Jan 1970", "n/a"], {}, [2, 3, None]),
        (["03.01.1970 12:00", "03.01.1970 06:00:00"], {}, [2.5, 2.25]),
        (["02/01/1970"], {"date_format": "%m/%d/%Y"}, [31]),
        (["None", "Na", "-", "e\u0301"], {}, ["None", "Na", "-", "é"]),
        (["007", "7", "3+"], {"categorical": ["A"]}, ["007", "7", "3+"]),
    ],
)
def test_cells(read, cells, given, wanted):
    assert read("a,b\n" + "".join(f'"{cell}",x\n' for cell in cells), **given)["a"] == wanted


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_any_number_survives_its_notation(read, rng, marks):
    numbers = np.round(rng.normal(size=300) * 10.0 ** rng.integers(0, 9, 300), 2)
    text = "\n".join(f"{x:,.2f};x".translate(str.maketrans(",.", marks)) for x in numbers)
    assert all(map(math.isclose, read("a;b\n" + text)["a"], numbers))


def test_options_settle_the_layout(read):
    assert read("7:x\n8:y\n", separator=":", header=False) == {"1": [7, 8], "2": ["x", "y"]}
    assert read("2023,2024\n1,2\n", header=True) == {"2023": [1], "2024": [2]}
    assert read("a,b\nc,d\n1,2\n", skip=1) == {"c": [1], "d": [2]}


def test_a_wide_table(read):
    names = [f"p{j}" for j in range(140)]
    assert list(read(",".join(names) + "\n" + ",".join("2" * 140))) == names


@pytest.mark.parametrize("has_descriptors", [True, False])
@pytest.mark.parametrize(
    "name", ["d*.csv", "d[a].csv", "d?.csv", "it's \".csv", "~d.csv", "s3:/k=v/d"]
)
def test_a_name_is_only_ever_a_local_file(read, write, monkeypatch, name, has_descriptors):
    if not has_descriptors:
        monkeypatch.setattr(database, "_DESCRIPTORS", Path("absent"))
    write("da.csv", "other\n1\n")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    assert read(CLEAN, name) == TABLE


def test_duckdb_fetches_no_extensions():
    with database.connected() as connection:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert connection.sql(query).fetchall() == [("false",)] * 2


def test_a_late_line_break_inside_quotes_neither_loses_nor_repeats_a_row(read, monkeypatch):
    monkeypatch.setattr("gpuclassic.cli.tables.source.Source.batch_rows", 1000)
    cells = ['"p\nq"' if i == 7000 else "x" for i in range(9000)]
    found = read("Title\na,b\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))
    assert (found["a"], found["b"][7000]) == (list(range(9000)), "p\nq")


def test_duckdb_keeps_no_more_of_a_long_file_than_a_few_buffers(write, monkeypatch):
    monkeypatch.setitem(database._SETTINGS, "memory_limit", "32MB")
    monkeypatch.setattr(database, "_shared", functools.cache(database._shared.__wrapped__))
    content = gzip.compress(b"a,b\n" + (b"1," + b"x" * 997 + b"\n") * 48_000, 1)
    source = open_table(write("long.csv.gz", content), Format())
    assert sum(batch.rows for batch in source.batches([0])) == 48_000
