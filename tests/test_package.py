import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gpuclassic

ROOT = Path(__file__).parent.parent


def test_importing_loads_no_heavy_library():
    program = (
        "import sys, gpuclassic; early = 'sklearn' in sys.modules; from gpuclassic import *;"
        "print(early, 'cupy' in sys.modules, 'numba' in sys.modules, 'matplotlib' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT)
    assert output.split() == ["False"] * 4


def test_every_public_name_is_exported_with_an_example():
    assert set(gpuclassic.__all__) == set(gpuclassic._HOMES)
    for name in gpuclassic.__all__:
        assert ">>>" in getattr(gpuclassic, name).__doc__, name


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="DBSCAN"):
        _ = gpuclassic.DBSCAN


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_examples_and_links_in_the_docs_work(page):
    text = page.read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_doctest(
        text.replace("```", "\n"), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner().run(examples).failed == 0
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
