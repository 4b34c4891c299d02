"""Mangled input gives each parser a result or a clear error."""

import random

import pytest

from parsers import PARSERS, is_taken, mangled


@pytest.mark.parametrize("name", PARSERS)
def test_any_text_gives_a_result_or_a_clear_error(name, tmp_path):
    chooser = random.Random(0)
    taken = {is_taken(name, mangled(PARSERS[name][1], chooser), tmp_path) for _ in range(300)}
    assert taken == {True, False}
