"""Every format gives Pillow's pixels and Pillow's refusals, loose or packed and on every device."""

import os
import random
import shlex
from pathlib import Path

import image_forms
import images
import mutations
import numpy as np
import pytest
from harness import ROOT
from libprong import Engine
from PIL import Image
from pillow_oracle import disagreements, pixels_of

WHOLE_IMAGE = [{"center_crop": {"size": 96}}]
CROPS = [{"random_resized_crop": {"size": 20, "scale": [0.01, 1]}}]
UPRIGHT = ("--set", "dataset.exif_orientation=true")
NO_BUDGET = ("--set", "dataset.bad_budget=1")
# For each format. docs/images.md has the results of far more.
MUTANTS = int(os.environ.get("PRONG_TEST_MUTANTS", "300"))


def stage_whole(prong, dataset, *args):
    return prong.stage(prong.job(dataset, WHOLE_IMAGE, shuffle=False, batch_size=64), *args)


def paths_of(dataset):
    return sorted(dataset.glob("*/*"))


@pytest.mark.parametrize("name", image_forms.FORMATS)
def test_every_form(prong, tmp_path, name):
    dataset = images.write_files(tmp_path / "data", image_forms.FORMATS[name]())
    output = stage_whole(prong, dataset)
    assert not output.report["bad_files"]
    assert not disagreements(output, paths_of(dataset))


@pytest.mark.parametrize("name", mutations.FORMATS)
def test_damaged_files_are_bad_if_pillow_refuses_them(prong, tmp_path, name):
    dataset = images.write_files(tmp_path / "data", mutations.mutated_files(name, MUTANTS))
    output = stage_whole(prong, dataset, *NO_BUDGET)
    assert MUTANTS / 20 < len(output.report["bad_files"]) < MUTANTS * 19 / 20
    found = disagreements(output, paths_of(dataset))
    # Corrupt JPEG or TIFF data has no single correct decode.
    allowed = "pixels" if name in ("jpeg", "tiff") else None
    wrong = {path.name: kind for path, kind in found.items() if kind != allowed}
    print(name, "bad:", len(output.report["bad_files"]), "differ:", len(wrong))
    # Versions of libtiff disagree on a few, as giflib and Pillow do, and only Prong limits the side
    # of a WebP's canvas.
    assert len(wrong) <= MUTANTS * {"tiff": 0.005, "webp": 0.001, "gif": 0.001}.get(name, 0), wrong


def test_jpeg_in_tiff_strips_tiles_and_planes(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", image_forms.jpeg_tiff_files())
    output = stage_whole(prong, dataset)
    assert not output.report["bad_files"]
    assert not disagreements(output, paths_of(dataset))


def test_corrupt_jpeg_in_tiff_does_not_depend_on_simd(prong, libprong, tmp_path):
    """libtiff's own decompressor uses libjpeg-turbo's SIMD IDCT, which overflows differently."""
    rng = random.Random(1)
    files = {
        name.replace("/", f"/{number}-"): mutations.corrupt_scans(data, rng)
        for name, data in image_forms.jpeg_tiff_files().items()
        for number in range(20)
    }
    dataset = images.write_files(tmp_path / "data", files)
    job = prong.job(dataset, WHOLE_IMAGE, shuffle=False, on_error="fail")
    assert "JPEGLib" not in prong.succeed("run", job).stderr, "libtiff printed a warning"
    without_simd = job.output.epoch().images
    with Engine(libprong, job) as engine:
        with_simd = engine.epoch().samples.reshape(without_simd.shape)
    pairs = zip(sorted(files), with_simd, without_simd, strict=True)
    assert [name for name, a, b in pairs if (a != b).any()] == []


def test_truncated_files_and_stray_markers(prong, tmp_path):
    image = images.picture((40, 30))
    jpeg, restarts = images.encode(image), images.encode(image, restart_marker_blocks=1)
    png, files = images.encode(image, "PNG"), {}
    for cut in range(1, 30):
        files[f"cut/{cut:02}.png"] = png[:-cut]
        files[f"cut/{cut:02}.jpg"] = jpeg[:-cut]
        files[f"no-end/{cut:02}.jpg"] = jpeg[:-2] + bytes(cut)
    for marker in (1, 2, 0xBF, *range(0xC0, 0xE1), 0xF0, 0xFE):
        for name, data in {"stray": jpeg, "stray-restarts": restarts}.items():
            for at in (-200, -4):
                files[f"{name}/{marker}{at}.jpg"] = data[:at] + bytes([0xFF, marker]) + data[at:]
    dataset = images.write_files(tmp_path / "data", files)
    found = disagreements(stage_whole(prong, dataset, *NO_BUDGET), paths_of(dataset))
    assert not {path: kind for path, kind in found.items() if kind != "pixels"}


def test_valid_files_that_pillow_cannot_read(prong, tmp_path):
    image = images.picture((400, 300), noise=120)
    ycbcr = (6, 3, 8, {530: [1, 1]})
    odd = {
        "a/long-arithmetic.jpg": images.cjpeg(image, "-quality", 98, "-arithmetic"),
        "a/uncompressed-ycbcr.tif": image_forms.tiff(*ycbcr),
        "a/big-endian-big.tif": image_forms.tiff(2, 3, 8, order=">", big=True),
        "a/deep-planes.tif": image_forms.tiff(2, 3, 16, planar=True),
    }
    same = [
        images.cjpeg(image, "-quality", 98),
        image_forms.tiff(*ycbcr, deflate=True),
        image_forms.tiff(2, 3, 8),
        image_forms.tiff(2, 3, 16),
    ]
    output = stage_whole(prong, images.write_files(tmp_path / "odd", odd))
    equivalents = images.write_files(tmp_path / "equivalents", dict(zip(odd, same, strict=True)))
    assert not disagreements(output, paths_of(equivalents))


def test_formats_that_only_pillow_reads_are_named(prong, tmp_path):
    image = images.picture((32, 32))
    kinds = ["JPEG2000", "QOI", "DDS", "EPS", "ICO", "PCX", "SGI", "TGA", "IM"]
    named = {kind.replace("2", " 2"): images.encode(image, kind) for kind in kinds}
    named["AVIF"] = b"\0\0\0\x20ftypavif" + bytes(20)
    named["HEIF"] = b"\0\0\0\x18ftypheic" + bytes(20)
    named["L*a*b*"] = images.encode(Image.new("LAB", (4, 4)), "TIFF")
    named["lossless JPEG"] = images.encode(image).replace(b"\xff\xc0", b"\xff\xc3", 1)
    files = {f"a/{number:02}.jpg": data for number, data in enumerate(named.values())}
    dataset = images.write_files(tmp_path / "data", files | images.plain_files(1))
    listed = stage_whole(prong, dataset, *NO_BUDGET).report["bad_files"]
    for name, entry in zip(named, listed, strict=True):
        assert name in entry["reason"]
        assert "Prong does not read; convert it" in entry["reason"]


def test_twelve_bit_jpeg(prong, tmp_path):
    jpeg = images.encode(images.picture((9, 9))).replace(
        b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"
    )
    job = prong.job(images.write_files(tmp_path / "data", {"a/1.jpg": jpeg}), on_error="fail")
    prong.fail("run", job, match="1.jpg: bad image: it is a JPEG of 12 bits a sample")


@pytest.fixture(scope="module")
def oriented(tmp_path_factory):
    return images.write_files(tmp_path_factory.mktemp("oriented"), image_forms.oriented_files())


@pytest.mark.parametrize("upright", [False, True])
def test_orientation(prong, oriented, upright):
    job = prong.job(oriented, WHOLE_IMAGE, shuffle=False, epochs=2, batch_size=4)
    log = prong.succeed("run", job, *UPRIGHT * upright, ranks=2).stderr
    assert job.output.epoch().valid.all()
    assert not disagreements(job.output, paths_of(oriented), upright)
    count = len(list(oriented.glob("turned/*")))
    assert job.output.report["files_with_orientation"] == count
    assert f"EXIF orientation: {count} " in log


def test_orientation_of_the_conformance_files(prong, formats, tmp_path):
    files = {f"a/{path.name}": path.read_bytes() for path in formats.glob("exif/*.jpg")}
    dataset = images.write_files(tmp_path / "data", files)
    assert not disagreements(stage_whole(prong, dataset, *UPRIGHT), paths_of(dataset), True)


def test_an_output_keeps_its_orientation(prong, oriented):
    job = prong.job(oriented)
    prong.stage(job)
    prong.fail("run", job, *UPRIGHT, match="exif_orientation")


def test_a_pack_of_format_one_has_no_orientations(prong):
    job = prong.job(ROOT / "tests/e2e/released/0.1/pack")
    prong.fail("run", job, *UPRIGHT, match="records no orientations; make a new one")


@pytest.fixture(scope="module")
def everything(module_prong, tmp_path_factory):
    files = image_forms.oriented_files()
    for name, make in mutations.FORMATS.items():
        files |= make() | mutations.mutated_files(name, 40)
    dataset = images.write_files(tmp_path_factory.mktemp("everything"), files)
    return dataset, module_prong.pack(dataset, *NO_BUDGET)


def test_crops_are_part_of_pillows_image(prong, tmp_path):
    files = image_forms.oriented_files()
    for make in image_forms.FORMATS.values():
        files |= make()
    dataset = images.write_files(tmp_path / "data", files)
    large = [path for path in paths_of(dataset) if min(pixels_of(path).shape[1:]) >= 11]
    for path in set(paths_of(dataset)) - set(large):
        path.unlink()
    job = prong.job(dataset, [{"random_crop": {"size": 11}}], batch_size=64)
    staged = prong.stage(job, *UPRIGHT).epoch().images
    for image, sample in zip(staged, prong.explain(job, *UPRIGHT), strict=True):
        top, left = (sample["steps"][-1]["args"][key] for key in ("top", "left"))
        expected = pixels_of(sample["path"], True)[:, top : top + 11, left : left + 11]
        assert np.array_equal(image, expected), sample


@pytest.mark.parametrize("upright", [False, True])
def test_one_pack_gives_the_same_bytes_on_every_device(prong, everything, tmp_path, upright):
    loose, pack = everything
    args = (*NO_BUDGET, *UPRIGHT * upright)
    csd = {"partition": tmp_path / "drive", "strategy": "csd_only"}
    csd["partition"].mkdir()
    runs = [
        ("cpu", pack, {}),
        ("gpu", loose, {"accelerator": "emulated"}),
        ("gpu", pack, {"accelerator": "emulated"}),
        ("csd", pack, {"csd": csd}),
    ]
    if agent := os.environ.get("PRONG_CSD_AARCH64"):
        launch = f"qemu-aarch64 {shlex.quote(str(Path(agent).resolve()))}"
        runs.append(("csd", pack, {"csd": csd | {"launch": launch}}))
    expected = prong.stage(prong.job(loose, CROPS, batch_size=64, accelerator="none"), *args)
    for device, dataset, keys in runs:
        job = prong.job(dataset, CROPS, batch_size=64, **{"accelerator": "none", **keys})
        output = prong.stage(job, *args)
        assert output.report["samples_by_device"][device] > 0
        assert output.digests() == expected.digests(), keys
        for key in ("bad_files", "files_with_orientation"):
            assert output.report[key] == expected.report[key], keys
