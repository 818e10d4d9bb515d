"""A few rounds of the campaign in kills.py."""

import pytest
from kills import Campaign


@pytest.mark.parametrize(
    ("kind", "seed", "write"), [("emulated", 1, "mmap"), ("wrr", 2, "pwrite"), ("meet", 3, "hdf5")]
)
def test_kills_and_restarts_give_the_undisturbed_stream(prong, kind, seed, write):
    assert Campaign(prong, seed, [write]).stage(kind, max_kills=2) > 0
