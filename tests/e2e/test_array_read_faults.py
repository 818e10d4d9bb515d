"""The readers of arrays on storage that fails for a moment, or for good."""

import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import tifffile
from array_probe import run
from PIL import Image
from sources import build_faulty_reads

DATA = np.random.default_rng(0).integers(-1000, 1000, (150, 160), "i2")


def write_hdf5(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", data=DATA, chunks=(75, 160), compression=1)


WRITERS = {
    "a.h5": write_hdf5,
    "a.npy": lambda path: np.save(path, DATA),
    "a.png": lambda path: Image.fromarray(DATA.view("u2")).save(path),
    "plain.tif": lambda path: tifffile.imwrite(path, DATA),
    "strips.tif": lambda path: tifffile.imwrite(path, DATA, rowsperstrip=50, compression="zlib"),
}


@pytest.fixture(scope="module")
def faulty_reads(tmp_path_factory):
    return build_faulty_reads(tmp_path_factory.mktemp("faults"))


@pytest.mark.parametrize(("kind", "count"), [("read", 1), ("stale", 1), ("read", 4)])
def test_a_failure_at_any_read_is_retried_or_reported(tmp_path, faulty_reads, kind, count):
    def read(name, count, skip):
        log = tmp_path / f"{name}-{count}-{skip}.log"
        env = {**os.environ, **faulty_reads(name, kind, count, skip), "FAULT_LOG": str(log)}
        env["ASAN_OPTIONS"] = env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        box = [0, 0, 0, 0, 0, 1, 1, *DATA.shape, "-"]
        return run(tmp_path / name, "boxes", "x", "hw", *box, env=env), log.exists()

    for name, write in WRITERS.items():
        write(tmp_path / name)
    cases = [(name, count, skip) for name in WRITERS for skip in range(24)]
    with ThreadPoolExecutor(48) as pool:  # they mostly sleep
        results = list(pool.map(read, *zip(*cases, strict=True)))
    for (name, _, skip), (result, has_failed) in zip(cases, results, strict=True):
        assert has_failed or skip > 1
        assert not has_failed or skip < 23
        if has_failed and count > 3:
            assert result.returncode == 1, (name, skip)
            assert f"{name}: Input/output error (tried 4 times)" in result.stderr.decode()
        else:
            expected = DATA.astype(">i2" if name == "a.png" else "<i2").tobytes()
            is_same = result.stdout == expected
            assert is_same, (name, skip, result.stderr)
