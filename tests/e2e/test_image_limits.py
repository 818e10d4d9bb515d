"""Images past the limits cost next to nothing, and a very large one within them works."""

import io
import os
import re
import struct
import zlib

import image_forms
import images
import numpy as np
import xxhash
from PIL import Image

NO_BUDGET = ("--set", "dataset.bad_budget=1")


def claiming(width, height):
    """Files of a few hundred bytes that claim a size, and hold hardly any of it."""
    size, image = (width, height), images.picture((16, 16))
    canvas = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    first, second = (images.picture((1, 16), seed) for seed in range(2))
    webp = bytearray(
        images.encode(first, "WEBP", lossless=True, save_all=True, append_images=[second])
    )
    frame = webp.index(b"VP8L") + 13
    webp[24:30], webp[frame : frame + 8] = canvas, b"\xff" * 8
    sides = {256: [width], 257: [height], 278: [height]}
    files = {
        "png.png": image_forms.png(size, 16, 6, zlib.compress(bytes(99))),
        "interlaced.png": image_forms.png(size, 8, 2, zlib.compress(bytes(99)), interlaced=True),
        "rows.bmp": image_forms.bmp(24, bytes(99), size=size),
        "runs.bmp": image_forms.bmp(8, b"\0\2\0\xff" * 40, 40, 1, palette=bytes(12), size=size),
        "raw.ppm": b"P6 %d %d 1000 " % size + bytes(99),
        "plain.ppm": b"P3 %d %d 255 1 2 3" % size,
        "raw.tif": image_forms.tiff(2, 3, 16, sides),
        "deflate.tif": image_forms.tiff(2, 3, 16, sides, deflate=True),
        "zstd.tif": image_forms.tiff(2, 3, 16, sides | {259: [50000]}, deflate=True),
        "ycbcr.tif": image_forms.tiff(6, 3, 8, sides, deflate=True),
        "webp.webp": bytes(webp),
    }
    for name in ("baseline", "progressive") if max(size) <= 65500 else ():
        jpeg = images.encode(image, progressive=name == "progressive")
        at = re.search(rb"\xff[\xc0\xc2]", jpeg).start() + 5
        files[f"{name}.jpg"] = jpeg[:at] + struct.pack(">HH", height, width) + jpeg[at + 4 : -2]
    return {f"{width}x{height}/{name}": data for name, data in files.items()}


def with_scans(count, side):
    jpeg = images.encode(images.picture((16, 16)), progressive=True)
    at, last = jpeg.index(b"\xff\xc2") + 5, jpeg.rindex(b"\xff\xda")
    extra = jpeg[last:-2] * (count - jpeg.count(b"\xff\xda"))
    return jpeg[:at] + struct.pack(">HH", side, side) + jpeg[at + 4 : -2] + extra + jpeg[-2:]


def test_refusals_take_little_memory(prong, tmp_path):
    text = image_forms.png_chunk(b"zTXt", b"key\0\0" + zlib.compress(bytes(50 << 20)))
    past = claiming(65000, 65000) | claiming(1, 2_000_000)
    past["other/scans.jpg"] = with_scans(501, 13000)
    past["other/text.png"] = image_forms.png((1, 1), 8, 0, zlib.compress(b"\0\0"), before=text)
    past["other/tiles.tif"] = image_forms.tiff(2, 3, 8, {322: [60000], 323: [60000]}, True, True)
    within = claiming(13000, 13000)
    good = images.plain_files(2) | {"good/scans.jpg": with_scans(500, 16)}

    usual = prong.stage(prong.job(images.write_files(tmp_path / "good", good), threads=1)).report
    dataset = images.write_files(tmp_path / "data", good | past | within)
    report = prong.stage(prong.job(dataset, threads=1), *NO_BUDGET).report
    reasons = {entry["path"]: entry["reason"] for entry in report["bad_files"]}
    assert reasons.keys() == {str(dataset / name) for name in past | within}
    assert not [name for name in past if "the limit of" not in reasons[str(dataset / name)]]
    assert report["peak_rss_bytes_by_rank"][0] - usual["peak_rss_bytes_by_rank"][0] < 16 << 20


def test_a_hundred_megapixels(prong, tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    jpeg = images.encode(images.picture((1156, 867)).resize((11560, 8670), Image.NEAREST))
    dataset = images.write_files(tmp_path / "data", {"a/large.jpg": jpeg})
    expected = np.asarray(Image.open(io.BytesIO(jpeg)).resize((200, 150), Image.BILINEAR))
    for source in (dataset, prong.pack(dataset)):
        output = prong.stage(prong.job(source, [{"resize": {"size": [150, 200]}}], on_error="fail"))
        assert np.array_equal(output.epoch().images[0].transpose(1, 2, 0), expected)


def test_a_huge_file_that_is_no_image_is_not_loaded(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", images.plain_files(2) | {"x/film.jpg": b"qoif"})
    os.truncate(dataset / "x/film.jpg", 1_500_000_000)
    limit = {"wrapper": ("prlimit", f"--data={700 << 20}")}
    for source in (dataset, prong.pack(dataset, *NO_BUDGET, "--threads=1", **limit)):
        report = prong.stage(prong.job(source, threads=1), *NO_BUDGET, **limit).report
        assert [entry["reason"][:11] for entry in report["bad_files"]] == ["it is a QOI"]
        assert report["host"]["bytes_read"] < 1 << 20


def test_the_content_stamp_covers_all_of_a_large_file(prong, tmp_path):
    """Outputs of earlier versions hold it, so it must stay as it is."""
    content = np.random.default_rng(0).bytes(2_500_000)
    files = {"a/0.jpg": images.encode(images.picture((9, 9))), "a/1.jpg": content}
    output = prong.stage(prong.job(images.write_files(tmp_path / "data", files)), *NO_BUDGET)
    stamp = 0
    for data in files.values():
        stamp = xxhash.xxh3_64_intdigest(struct.pack("<q", len(data)), stamp)
    hashes = struct.pack("<64Q", *map(xxhash.xxh3_64_intdigest, files.values()), *[0] * 62)
    assert int(output.manifest["dataset"]["content"], 16) == xxhash.xxh3_64_intdigest(hashes, stamp)
