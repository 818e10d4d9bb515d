"""The ranks of a node hold one copy of a dataset's names between them."""

from pathlib import Path

import pytest
from sources import build_faulty_reads

RANKS = 3
WAYS = {
    "memfd": "/memfd:prong-catalog",
    "pack": "/memfd:prong-catalog",
    "containers": "/dev/shm/prong-",
}


@pytest.fixture(scope="module")
def faulty_reads(module_prong):
    return build_faulty_reads(module_prong.folder)


@pytest.mark.parametrize("way", WAYS)
def test_ranks_map_the_same_memory(prong, small, faulty_reads, way):
    """Ranks in containers of their own cannot open one another's descriptors."""
    env = faulty_reads("/fd/", "open", 10**6) if way == "containers" else {}
    dataset = prong.pack(small) if way == "pack" else small
    job = prong.job(dataset, epochs=9, threads=1, window=2, consumers=["train"])
    process = prong.start("run", job, ranks=RANKS, env=env)
    process.wait_for(job.output.segments, "the first segment")
    maps = [Path(f"/proc/{process.rank_pid(rank)}/maps").read_text() for rank in range(RANKS)]
    found = [line.split() for text in maps for line in text.splitlines() if WAYS[way] in line]
    assert len(found) == RANKS
    assert {(rights, inode, *rest) for _, rights, _, _, inode, _, *rest in found} == {
        ("r--s", found[0][4], "(deleted)")
    }


def test_ranks_that_can_share_nothing_hold_copies(prong, small, faulty_reads):
    env = faulty_reads("/fd/ /dev/shm/prong-", "open", 10**6)
    output = prong.stage(prong.job(small), ranks=RANKS, env=env)
    assert len((prong.folder / "faults").read_text()) >= 2 * (RANKS - 1)
    assert output.digests() == prong.stage(prong.job(small)).digests()
