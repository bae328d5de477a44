import pytest

from tests.plot.calls import CALLS, X, assert_same, draw, y


@pytest.mark.parametrize("name", CALLS)
def test_a_model_on_another_card_gives_the_host_s_picture(name, card):
    assert_same(draw(name, card.put(X), card.put(y)), draw(name, X, y))
