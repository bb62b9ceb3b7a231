"""`size` and `map` have explicit keywords, which may be spelled as in a specification file."""

import pytest

import analogbss
from analogbss import InputError
from analogbss.api.arguments import normalize_keywords


@normalize_keywords
def collect_keywords(*, q=None, wanted_yield=None, min_capacitor=None):
    return q, wanted_yield, min_capacitor


def test_keywords_accept_specification_spelling():
    assert collect_keywords(**{"Q": 5, "yield": 0.9, "Min-Capacitor": "1p"}) == (5, 0.9, "1p")


def test_duplicate_keyword_is_rejected():
    with pytest.raises(InputError, match="'q' twice"):
        collect_keywords(q=1, Q=2)


@pytest.mark.parametrize("function", [analogbss.size, analogbss.map])
def test_unknown_keyword_suggests_nearest_name(function):
    with pytest.raises(InputError, match="'amplitud'; did you mean 'amplitude'"):
        function("unused.toml", amplitud=0.01)
