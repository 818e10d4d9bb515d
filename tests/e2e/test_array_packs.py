"""Arrays give the same output in place, from a pack that two ranks made, and on the emulated GPU
and CSD."""

import numpy as np
import pytest

RECIPE = [{"random_crop": {"size": 24}}, "random_horizontal_flip"]
KEYS = {"threads": 1, "segment_samples": 16}
DRIVE = {"partition": "drive", "strategy": "csd_only", "threads": 1}


@pytest.mark.parametrize("kind", ["steps", pytest.param("masks", marks=pytest.mark.slow)])
def test_every_way_gives_the_same_bytes(prong, tmp_path, kind):
    values = np.random.default_rng(0).integers(0, 256, (40, 32, 32, 3))
    dataset = {"path": tmp_path / "x.npy"}
    np.save(dataset["path"], values.astype("i2" if kind == "steps" else "u1"))
    np.save(tmp_path / "y.npy", values[..., 0])
    packed = ["--set", "dataset.masks=y.npy"] if kind == "masks" else []
    dataset |= {"masks": "y.npy"} if packed else {"steps_ahead": 3}
    expected = prong.stage(prong.job(dataset, RECIPE, **KEYS)).digests()

    pack = {**dataset, "path": prong.pack(dataset["path"], *packed, ranks=2)}
    on_gpu = prong.job(pack, RECIPE, accelerator="emulated", **KEYS)
    assert prong.stage(on_gpu, env={"PRONG_TEST_SLOWDOWN": "200"}).digests() == expected
    on_drive = prong.stage(prong.job(dataset, RECIPE, csd=DRIVE, **KEYS))
    assert on_drive.report["samples_by_device"]["csd"] > 0
    assert on_drive.digests() == expected
