"""The promise that a file opens, whole, in every later release."""

import numpy as np
import pytest

from gpuclassic.storage import read
from gpuclassic.storage._archive import VERSION
from gpuclassic.storage._layouts import LAYOUTS
from tests.storage import make_fixtures, reference, zoo
from tests.storage.editing import unpack

FIXTURES = sorted(make_fixtures.FOLDER.glob("*/*.gcm"))


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_file_of_an_earlier_release_has_its_attributes_and_gives_its_answers(file):
    found = read(file)
    model, metadata = found.model, found.metadata
    assert type(model).__name__ == file.stem.partition("-")[0]
    assert set(metadata["attributes"]) <= set(make_fixtures.attributes(model))
    answers = make_fixtures.answers(model, make_fixtures.queries(metadata))
    for name, expected in metadata["answers"].items():
        if np.asarray(expected).dtype.kind == "f":  # another processor rounds otherwise
            np.testing.assert_allclose(answers[name], expected, 1e-4, 1e-4, err_msg=name)
        else:
            assert answers[name] == expected, name


def words_in(node):
    if type(node) is dict:
        return set(node).union(*map(words_in, node.values()))
    return set().union(*map(words_in, node)) if type(node) is list else {node}


def names_in(fields):
    return {name for own in fields for name in (own.name, *names_in(reference.inner_fields(own)))}


def test_the_fixtures_hold_every_case_and_every_field():
    current = [file for file in FIXTURES if file.parent.name == str(VERSION)]
    assert {file.stem for file in current} >= set(zoo.CASES), "run tests.storage.make_fixtures"
    words = words_in([unpack(file)[0]["model"] for file in current])
    assert names_in(f for layout in LAYOUTS.values() for p in layout for f in p.fields) <= words


def test_the_page_describes_the_format_as_it_is():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run tests.storage.reference"
