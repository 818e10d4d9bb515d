"""Writes a new folder of released/, with the runtime and the reader of a release.

    unshare --uts
    hostname node0
    PYTHONPATH=tests/e2e python tests/e2e/released/write.py TREE NAME

TREE is the release's source, built in TREE/build. Outputs record their host and their paths, which
is the reason for the host name, and for working in /tmp/prong.
"""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import releases
from harness import NORMALIZE, SMALL_RECIPE, TIMEOUT, Prong
from images import cjpeg, encode, picture, write_files
from PIL import ExifTags, Image
from releases import CORRUPT_SIZE, NON_UTF8_CLASS, RELEASED, WRITTEN_IN
from shipped import IMAGE_JOBS

ERASING = [{"random_erasing": {"p": 0.7, "value": "random"}}, {"cutout": {"size": 5}}]
VIEWS = [
    {"recipe": [{"random_resized_crop": {"size": 16}}, NORMALIZE, *ERASING]},
    {"recipe": [{"random_resized_crop": {"size": [8, 12]}}, "grayscale"]},
]
JOBS = {
    "job.yaml": {"recipe": [{"views": VIEWS}], "output": {"path": "out", "dtype": "uint8"}},
    "window.yaml": {
        "epochs": 4,
        "recipe": [{"random_resized_crop": {"size": 8}}, *SMALL_RECIPE[1:], NORMALIZE],
        "output": {"path": "window", "dtype": "uint8", "segment_samples": 4, "window": 2},
    },
}

# Each of two ranks takes 3 rows in each of 3 global steps: one epoch and a half.
TRAINER = """
import itertools, json, pickle, sys, prong.torch
rank = int(sys.argv[1])
loader = (prong.Loader, prong.torch.Loader)[rank]("window", 3, rank=rank, world_size=2, raw=True)
for batch in itertools.islice(itertools.chain(loader, loader), 3):
    pass
loader.close()
with open(f"rank-{rank}.pickle", "wb") as file:
    pickle.dump(loader, file)
print(json.dumps(loader.state_dict()))
"""
ROWS_BEFORE_CHECKPOINT = 18

READ = """
import json, prong, releases
whole, out = prong.Loader("whole", 4, raw=True), prong.Loader("out", 4)
rows = [row for _ in range(whole.epochs) for batch in whole for row in releases.batch_rows(batch)]
print(json.dumps({"stream": rows, "classes": out.classes, "paths": out.paths}))
"""

DECODE_WITH_PILLOW = """
import contextlib, json, pathlib, numpy as np, PIL.Image, releases
digests = {}
for path in pathlib.Path("candidates").glob("*/*"):
    with contextlib.suppress(OSError):
        pixels = np.array(PIL.Image.open(path).convert("RGB")).transpose(2, 0, 1)
        digests[f"{path.parent.name}/{path.name}"] = releases.array_digest(pixels)
print(json.dumps(digests))
"""


def dataset_files():
    def image(*size):
        return picture(size, noise=3)

    rotated = Image.Exif()
    rotated[ExifTags.Base.Orientation] = 6
    return {
        "ant/420.jpg": encode(image(500, 375), quality=25),
        "ant/422.jpg": encode(image(97, 65), subsampling=1),
        "ant/444.jpg": encode(image(130, 161), subsampling=0),
        "ant/grey.jpg": encode(image(64, 48).convert("L")),
        "caf\xe9/cmyk.jpg": encode(image(41, 33).convert("CMYK")),
        "caf\xe9/lossless.webp": encode(image(27, 25), "WEBP", lossless=True),
        "caf\xe9/palette.png": encode(image(37, 26).quantize(16), "PNG"),
        "caf\xe9/progressive.jpg": encode(image(90, 120), progressive=True),
        f"{NON_UTF8_CLASS}/411.jpg": cjpeg(image(72, 56), "-sample", "4x1"),
        f"{NON_UTF8_CLASS}/rotated.jpg": encode(image(80, 50), exif=rotated),
        os.fsdecode(b"\xe9lan/na\xefve.jpg"): encode(image(56, 72)),
        os.fsdecode(b"\xe9lan/b\xe4d.jpg"): b"not an image",
    }


def corrupt_candidates():
    """Images that libjpeg-turbo decodes, with a few bytes of their scans changed."""
    image = picture(CORRUPT_SIZE, noise=60)
    codings = {
        "progressive.jpg": ["-progressive"],
        "progressive-444.jpg": ["-progressive", "-sample", "1x1"],
        "arithmetic.jpg": ["-arithmetic"],
        "arithmetic-progressive.jpg": ["-arithmetic", "-progressive"],
        "411.jpg": ["-sample", "4x1"],
        "unequal-chroma.jpg": ["-sample", "2x2,2x1,1x2"],
    }
    sound = {name: cjpeg(image, "-quality", 10, "-baseline", *f) for name, f in codings.items()}
    sound["cmyk.jpg"] = encode(image.convert("CMYK"), quality=10)
    for mode in ("RGB", "YCbCr"):
        sound[f"{mode}.tif"] = encode(image.convert(mode), "TIFF", compression="jpeg", quality=10)
    files = {}
    for name, data in sound.items():
        scans = re.finditer(rb"\xff\xda.{14}(.*?)(?=\xff[^\x00])", data, re.DOTALL)
        offsets = [at for scan in scans for at in range(*scan.span(1))]
        for seed in range(300):
            rng, damaged = np.random.default_rng(seed), bytearray(data)
            for at in rng.choice(offsets, 6):
                if 0xFF not in data[at - 1 : at + 1]:
                    damaged[at] = rng.integers(0xFF)
            files[f"{seed:03}/{name}"] = bytes(damaged)
    return files


def corrupt_files(prong):
    """One of each kind, which Pillow decodes as the release does only with its SIMD off.

    Pillow has a libjpeg-turbo of its own, so these pixels are not a quirk of one version.
    """
    candidates = corrupt_candidates()
    write_files(prong.folder / "candidates", candidates)
    released = releases.decoded_digests(prong, "candidates", bad_budget=1)
    plain, simd = (result_of(python(DECODE_WITH_PILLOW, JSIMD_FORCENONE=value)) for value in "10")
    chosen = {
        f"scan/{Path(name).name}": candidates[name]
        for name, digest in released.items()
        if plain.get(name) == digest != simd[name]
    }
    missing = {Path(name).name for name in candidates} - {Path(name).name for name in chosen}
    assert not missing, f"SIMD changes no candidate for {missing}"
    return chosen


def write_tar(name, files):
    """Git and some file systems cannot hold every name, and git keeps no file times."""
    archive = WRITTEN_IN / f"{name}.tar"
    with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT) as tar:
        for path, data in sorted(files.items()):
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    releases.unpack(archive, WRITTEN_IN)


def python(script, *args, **variables):
    """Starts a script that has the release's reader."""
    (wheel,) = WRITTEN_IN.glob("*.whl")
    env = os.environ | variables | {"PYTHONPATH": f"{wheel}:{RELEASED.parent}"}
    command = [sys.executable, "-c", script, *args]
    return subprocess.Popen(command, cwd=WRITTEN_IN, env=env, stdout=subprocess.PIPE)


def result_of(process):
    return json.loads(process.communicate(timeout=TIMEOUT)[0])


def build_wheel(tree):
    # A copy, since a build leaves files behind.
    ignored = shutil.ignore_patterns("build*", ".git")
    source = shutil.copytree(tree, WRITTEN_IN / "source", ignore=ignored)
    options = ["-q", "--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", WRITTEN_IN]
    subprocess.run([sys.executable, "-m", "pip", "wheel", source, *options], check=True)


def stop_part_way(prong):
    """Leaves a windowed output unfinished, and returns its trainer's checkpoint."""
    running = prong.start("run", "window.yaml")
    from_numpy, from_torch = map(result_of, [python(TRAINER, rank) for rank in "01"])
    assert from_numpy == from_torch, "the two loaders now need a checkpoint each"
    heartbeat, seen = WRITTEN_IN / "window/runtime.json", set()

    def has_settled():
        tree = json.loads(heartbeat.read_bytes())
        seen.add(tree["beat"])
        return len(seen) > 2 and tree["state"] == "waiting"

    running.wait_for(has_settled, "the runtime to catch up with the cursors")
    running.signal(signal.SIGUSR1)
    assert running.wait().status == 75
    return from_numpy


def main(tree, name):
    WRITTEN_IN.mkdir()
    prong = Prong(Path(tree, "build/prong").resolve(), WRITTEN_IN)
    build_wheel(tree)
    jobs = [Path(tree, "jobs", job.name) for job in IMAGE_JOBS]
    write_files(WRITTEN_IN, {f"jobs/{job.name}": job.read_bytes() for job in jobs})
    for file, keys in JOBS.items():
        job = {"dataset": {"path": "images"}, "seed": 1, "batch_size": 4, **keys}
        (WRITTEN_IN / file).write_text(json.dumps(job) + "\n")
    write_tar("images", dataset_files())
    write_tar("corrupt", corrupt_files(prong))

    prong.succeed("pack", "images", "pack")
    prong.succeed("run", "job.yaml")
    (WRITTEN_IN / "checkpoint.json").write_text(json.dumps(stop_part_way(prong)) + "\n")
    whole = {key: value for key, value in JOBS["window.yaml"].items() if key != "output"}
    prong.stage(prong.job("images", out="whole", seed=1, batch_size=4, dtype="uint8", **whole))
    expected = {
        **result_of(python(READ)),
        "rows_before_checkpoint": ROWS_BEFORE_CHECKPOINT,
        "corrupt": releases.decoded_digests(prong, "corrupt"),
        "jobs": {
            job.name: releases.shipped_job_digests(prong, f"jobs/{job.name}", "images")
            for job in jobs
        },
    }
    (WRITTEN_IN / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")

    (RELEASED / name).mkdir()
    for pattern in (
        "*.tar",
        "*.whl",
        "*.yaml",
        "*.json",
        "*.pickle",
        "jobs",
        "pack",
        "out",
        "window",
    ):
        for path in list(WRITTEN_IN.glob(pattern)):
            shutil.move(path, RELEASED / name)
    shutil.rmtree(WRITTEN_IN)


if __name__ == "__main__":
    main(*sys.argv[1:])
