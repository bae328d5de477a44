"""A model that was fitted on a card, from that card's arrays, loads and answers on the host."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.utils import get_tags

import gpuclassic
from gpuclassic._backend.settings import using_kernels
from tests.scenarios import build, public_estimators
from tests.storage import zoo

SMALL = {"n_estimators": 2, "n_epochs": 3, "n_clusters": 3, "max_depth": 2}
CASES = [
    pytest.param(kind, is_sparse, id=f"{kind.__name__}-{'sparse' if is_sparse else 'dense'}")
    for kind in public_estimators()
    for is_sparse in sorted({False, get_tags(build(kind)).input_tags.sparse})
]


@pytest.mark.parametrize(("kind", "is_sparse"), CASES)
def test_a_file_from_a_card_needs_no_card(kind, is_sparse, card, tmp_path):
    model, X = build(kind, device="cuda:1"), zoo.COUNTS
    model.set_params(**{name: own for name, own in SMALL.items() if name in model.get_params()})
    rows = card.put_sparse(scipy.sparse.csr_matrix(X)) if is_sparse else card.put(X)
    with using_kernels(False):
        gpuclassic.save(model.fit(rows, card.put(zoo.CODES)), tmp_path / "model")
        loaded = gpuclassic.load(tmp_path / "model")
        assert (loaded.device, loaded.device_) == ("auto", "cuda:1")
        expected = zoo.answers(model, X)
        for name, found in zoo.answers(loaded, X).items():
            np.testing.assert_allclose(found, expected[name], 1e-6, 1e-6, err_msg=name)
