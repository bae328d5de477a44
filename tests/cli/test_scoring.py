import gzip
import json
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuclassic
from gpuclassic.cli.metadata import Metadata
from gpuclassic.cli.tables.source import Source

pytestmark = pytest.mark.usefixtures("small_batches")
PREDICT = "predict model.gcm new.csv -o -"


def test_columns_match_by_name_and_rows_keep_their_order(run, write, shop, model):
    rows = [line.split(",") for line in shop.read_text().splitlines()[1:]]
    lines = [f"{colour.upper()};x; {size.replace('.', ',')};{ref}" for ref, size, colour, _ in rows]
    write("new.csv", "\n".join([" COLOUR;extra;Size ;ref", *lines]))
    found = run(f"{PREDICT} --keep ref", "'RED' was read as 'red'").rows
    assert found == [["ref", "prediction"], *([row[0], row[3]] for row in rows)]


def test_probabilities_are_the_librarys(run, shop):
    run("fit naive-bayes shop.csv --target sold --drop ref -o m.gcm")
    header, *rows = run("predict m.gcm shop.csv -o - --proba --keep size --keep colour").rows
    X = pa.table({"size": [float(row[0]) for row in rows], "colour": [row[1] for row in rows]})
    assert header[2:] == ["prediction", "probability_no", "probability_yes"]
    wanted = gpuclassic.load("m.gcm").predict_proba(X)
    np.testing.assert_allclose(np.array([row[3:] for row in rows], float), wanted)


def test_an_identifier_that_the_model_ignores_is_not_reported_as_unseen(run, write):
    write("ids.csv", "id,x,y\n" + "".join(f"row {n},{n % 7},{n % 2}\n" for n in range(300)))
    run("fit knn ids.csv --target y -o ids.gcm")
    assert json.loads(run("predict ids.gcm ids.csv -o o.csv --json").stdout)["unseen"] == {}


def test_unseen_categories_and_gaps_are_reported(run, write, model):
    write("new.csv", "size,colour\n" + ",pink\n?,red\n" * 9 + "?,?\n")
    says = ["not seen in 9 rows, such as 'pink'", "only gaps in 'size'", "data row 19"]
    summary = json.loads(run("predict model.gcm new.csv -o o.csv --json", *says).stdout)
    assert (summary["rows"], summary["unseen"]) == (
        19,
        {"colour": {"rows": 9, "examples": ["pink"]}},
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ref,sold\n1,no\n", "lacks 2 columns of the model: 'size', 'colour'"),
        ("size,Colour,COLOUR\n1,a,b\n", "both named"),
        ("size,colour\n" + "1,red\n" * 30 + "big,red\n", "'big' in data row 31, column 'size'"),
        ("size\tcolour\n" + "1.234\tred\n" * 30 + "1,5\tred\n", "'1.234' in data row 1"),
        ("size;colour\n" + "1;red\n" * 30 + "1,234;red\n", "row 31, column 'size', is ambiguous"),
    ],
    ids=lambda text: text[:12],
)
def test_a_late_fault_leaves_the_old_output(run, write, model, content, message):
    write("new.csv", content)
    old, threads = write("out.csv", "old"), threading.active_count()
    before = set(Path().iterdir())
    run("predict model.gcm new.csv -o out.csv", message, code=3)
    assert (old.read_text(), set(Path().iterdir())) == ("old", before)
    assert threading.active_count() <= threads


def test_a_column_has_the_models_type_whatever_the_file_looks_like(run, write):
    rows = "007,2024-01-01,a\n1,2024-01-01,b\nX,2024-01-01,c\nX,2025-01-01,d\nY,none,e\n"
    write("t.csv", "code,day,y\n" + rows * 2)
    run("fit tree t.csv --target y --missing void -o model.gcm")
    write("new.csv", "code,day\n7,2024-01-01\n1.0,1 Jan 2024\n007,2024/1/1\nx,2025-01-01\nY,void\n")
    assert run(PREDICT).rows[1:] == [["a"], ["b"], ["a"], ["d"], ["e"]]
    days = np.array(["2024-01-01"] * 2, "datetime64[D]")
    pq.write_table(pa.table({"code": [1.0, 7.0], "day": days}), "new.parquet")
    assert run("predict model.gcm new.parquet -o -").rows[1:] == [["b"], ["a"]]


def test_a_model_saved_from_python(run, write):
    X = pa.table({"n": [10, 20, 30, 30], "flag": [True, True, True, False]})
    tree = gpuclassic.DecisionTreeClassifier(categorical_features=["n"]).fit(X, [0, 1, 2, 3])
    gpuclassic.save(tree, "model.gcm")
    write("new.csv", "flag,n\nTrue,010\n1,20.0\ntrue,30\nFALSE,30\n0,40\n")
    assert run(PREDICT, "not seen in 1 row").rows[1:5] == [["0"], ["1"], ["2"], ["3"]]
    gpuclassic.save(
        gpuclassic.DecisionTreeClassifier().fit([["a", 1], ["b", 1]], [5, 6]), "model.gcm"
    )
    write("new.csv", "id,p,q\nfirst,b,1\n")
    assert run(f"{PREDICT} --keep id").rows[1:] == [["first", "6"]]
    run(PREDICT, "The model needs 2, but new.csv has 3", code=3)


def test_a_row_of_numbers_does_not_pass_for_numbered_columns(run, write):
    write("new.csv", "2,1,0\n3,4,1\n")
    run("fit tree new.csv --no-header --target 3 -o model.gcm")
    run(PREDICT, "--no-header", code=3)
    assert run(f"{PREDICT} --no-header").rows[1:] == [["0"], ["1"]]


def test_names_that_differ_only_in_case_stay_as_they_are(run, write):
    write("new.csv", "id,ID,y\n1,2,a\n3,4,A\n")
    run("fit tree new.csv --target y -o model.gcm")
    options = "--proba --keep id --keep ID"
    run(f"predict model.gcm new.csv -o o.parquet {options}")
    wanted = ["id", "ID", "prediction", "probability_A", "probability_a"]
    assert run(f"{PREDICT} {options}").rows[0] == pq.read_schema("o.parquet").names == wanted


def test_arrays(run, rng):
    np.save("x.npy", X := np.asfortranarray(rng.normal(size=(30, 3)).astype(">f4")))
    run("fit pca x.npy --set n_components=2 -o m.gcm")
    run("transform m.gcm x.npy -o out.parquet")
    found = np.array(list(pq.read_table("out.parquet").to_pydict().values())).T
    np.testing.assert_allclose(found, gpuclassic.load("m.gcm").transform(X.astype("f4")), atol=1e-5)
    np.save("labelled.npy", np.c_[X[:, 0] > 0, X])
    run("fit tree labelled.npy --target 1 -o m.gcm")
    assert run("predict m.gcm x.npy -o -").rows[1:] == [[str(int(x > 0))] for x in X[:, 0]]


def test_kept_columns_come_out_as_they_went_in(run, write, model):
    cells = ["007", "1.50", "n/a", "", " a ", "12345678901234567890", "-1,5", 'a"b', "c\nd", "-"]
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    write("new.csv", '"x"" --;",size,colour\n' + "".join(f"{cell},1,red\n" for cell in quoted))
    found = run([*PREDICT.split(), "--keep", 'x" --;']).rows
    assert [row[0] for row in found] == ['x" --;', *cells]
    table = pa.table({"id": [2**62 + 1], "tags": [["a"]], "size": [1], "colour": ["red"]})
    pq.write_table(table, "new.parquet")
    run("predict model.gcm new.parquet -o out.parquet --keep id --keep tags")
    assert pq.read_table("out.parquet").to_pylist() == [
        {"id": 2**62 + 1, "tags": ["a"], "prediction": "no"}
    ]
    run("predict model.gcm new.parquet -o out.csv --keep tags", "cannot hold 'tags'", code=2)


def test_formulas_are_text_in_csv_and_untouched_in_parquet(run, write):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-1.5e3", "+7"]
    write(
        "new.csv", "=k,x,y\n" + "".join(f"{cell},{i},=y{i % 2}\n" for i, cell in enumerate(cells))
    )
    run("fit tree new.csv --target y --drop =k -o model.gcm")
    kept, labels = zip(*run(f"{PREDICT} --keep =k").rows, strict=True)
    assert kept == ("'=k", *(f"'{cell}" for cell in cells[:5]), *cells[5:])
    assert labels[1:3] == ("'=y0", "'=y1")
    run("predict model.gcm new.csv --keep =k -o out.parquet")
    assert pq.read_table("out.parquet")["=k"].to_pylist() == cells


def test_control_codes_do_not_reach_the_terminal(run, write):
    write("t.csv", "\x1b[2Jname,y\n\x1b]0;a\x07,\x9b1\nb,c\n")
    run("fit tree t.csv --target y -o m.gcm")
    write("new.csv", "\x1b[2Jname\n\x1b[31m\n")
    results = [run("inspect m.gcm"), run("inspect m.gcm --json")]
    results += [run("predict m.gcm new.csv -o \x1b.csv", r"\x1b[31m", r"\x1b.csv")]
    assert not set("".join(result.output for result in results)) & set("\x1b\x07\x9b")


def test_other_outputs_and_a_table_of_no_rows(run, write, model):
    write("new.csv", "size,colour\n")
    run("predict model.gcm new.csv --keep size -o o[*].tsv.gz")
    assert gzip.decompress(Path("o[*].tsv.gz").read_bytes()) == b"size\tprediction\n"
    run("predict model.gcm new.csv -o o.parquet")
    assert pq.read_schema("o.parquet").types == [pa.string()]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("transform model.gcm shop.csv -o o.csv", "Use gpuclassic predict"),
        ("predict model.gcm shop.csv -o o.csv --score", "no novelty scores"),
        ("predict model.gcm shop.csv -o o.xlsx", "must end in"),
        ("predict model.gcm shop.csv -o - --json", "standard output"),
        ("predict model.gcm shop.csv -o o.csv --keep price", "no such column"),
    ],
)
def test_usage(run, model, command, message):
    run(command, message, code=2)


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"version": None}, {"dates": ["b"]}, {"missing": [1]}, {"rows": "3"}]
)
def test_metadata_is_checked(run, change):
    (key, own), *_ = Metadata("tree", "y", 2).stored().items()
    tree = gpuclassic.DecisionTreeClassifier().fit(pa.table({"a": [1, 2]}), [0, 1])
    gpuclassic.save(tree, "m.gcm", metadata={key: own})
    run("inspect m.gcm")
    gpuclassic.save(tree, "m.gcm", metadata={key: own | change})
    run("inspect m.gcm", "newer" if change.get("version") else repr(*change), code=3)


def test_reading_stays_a_few_batches_ahead_of_writing(run, write, model, monkeypatch):
    from gpuclassic.cli.columns.matching import Features
    from gpuclassic.cli.scoring import _Progress

    write("new.csv", "size,colour\n" + "1,red\n" * 200)
    read, leads, of = [], [], Features.of
    monkeypatch.setattr(Features, "of", lambda self, batch: read.append(1) or of(self, batch))
    monkeypatch.setattr(_Progress, "advance", lambda *_: leads.append(len(read) - len(leads)))
    run(PREDICT)
    assert len(read) > 200 // Source.batch_rows
    assert max(leads) <= 2
