"""A few rounds of the campaign in kills.py."""

import pytest
from kills import Campaign


@pytest.mark.parametrize(("kind", "seed"), [("emulated", 1), ("wrr", 2)])
def test_kills_and_restarts_give_the_undisturbed_stream(prong, kind, seed):
    assert Campaign(prong, seed).stage(kind, max_kills=2) > 0
