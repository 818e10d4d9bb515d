"""Generates images, and lays them out as class folders. Sizes are (width, height)."""

import io
import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

SAMPLINGS = {
    "444": "1x1",
    "422": "2x1",
    "420": "2x2",
    "440": "1x2",
    "411": "4x1",
    "410": "4x2",
    "3x1": "3x1",
    "1x4": "1x4",
    "3x2": "3x2",
    "unequal-chroma": "2x2,2x1,1x2",
    "coarse-luma": "1x1,2x2,2x2",
    "all-2x1": "2x1,2x1,2x1",
}
# On both sides of the edges of blocks, MCUs and tiles.
SIZES = [(1, 1), (2, 2), (3, 5), (5, 3), (8, 8), (17, 15), (33, 31), (64, 48), (97, 65), (130, 161)]
# A scan's header, then its data up to the next marker that is not a restart.
SCAN_DATA = rb"\xff\xda.{12}(.*?)(?=\xff[^\x00\xd0-\xd7])"


def picture(size, seed=0, noise=12):
    """Smooth colour with sharp, saturated shapes and grain: each shows other faults."""
    width, height = size
    rng = np.random.default_rng([seed, width, height])
    coarse = rng.integers(0, 256, (height // 24 + 2, width // 24 + 2, 3), dtype=np.uint8)
    pixels = np.array(Image.fromarray(coarse).resize(size, Image.BICUBIC), dtype=np.int16)
    for _ in range(6):
        top, left = rng.integers(height), rng.integers(width)
        pixels[top : top + height // 5, left : left + width // 5] = 255 * rng.integers(0, 2, 3)
    pixels += rng.integers(-noise, noise + 1, pixels.shape, dtype=np.int16)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def encode(image, kind="JPEG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def cjpeg(image, *flags):
    command = ["cjpeg", *map(str, flags)]
    return subprocess.run(
        command, input=encode(image, "PPM"), capture_output=True, check=True
    ).stdout


def write_files(root, files):
    """`files` maps relative paths to bytes."""
    for name, data in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return Path(root)


def plain_files(count, size=(72, 56), classes=3, seed=0):
    """Ordinary JPEGs, each a little different in size."""
    return {
        f"class{i % classes}/{i:04}.jpg": encode(
            picture((size[0] + i % 7, size[1] + i % 5), seed * 10_000 + i), subsampling=i % 3
        )
        for i in range(count)
    }


def assorted_files():
    files = {}
    for size in [(1, 1), (2, 7), (37, 21), (131, 170), (260, 97)]:
        image, name = picture(size), "{}x{}".format(*size)
        for subsampling in range(3):
            files[f"colour/{name}-{subsampling}.jpg"] = encode(image, subsampling=subsampling)
        files[f"grey/{name}.jpg"] = encode(image.convert("L"))
        files[f"png/{name}.png"] = encode(image, "PNG")
    return files


def repeat_files(root, paths, count):
    """A large dataset that takes no room: links to `paths`, over and over."""
    for i, path in zip(range(count), itertools.cycle(paths)):
        folder = Path(root, f"class{i % 10}")
        folder.mkdir(parents=True, exist_ok=True)
        os.symlink(path, folder / f"{i:06}{path.suffix}")
    return Path(root)


def sampling_files():
    files = {}
    for seed, size in enumerate(SIZES):
        image, name = picture(size, seed), "{}x{}.jpg".format(*size)
        for sampling, factors in SAMPLINGS.items():
            files[f"{sampling}/{name}"] = cjpeg(image, "-quality", 90, "-sample", factors)
        files[f"grey/{name}"] = cjpeg(image, "-grayscale")
        files[f"grey-2x2/{name}"] = cjpeg(image, "-grayscale", "-sample", "2x2")
        files[f"rgb/{name}"] = cjpeg(image, "-rgb")
        black = picture(size, seed + 100).getchannel(0)
        files[f"cmyk/{name}"] = encode(Image.merge("CMYK", (*image.split(), black)))
    return files


def coding_files():
    codings = {
        "progressive": ["-progressive"],
        "arithmetic": ["-arithmetic"],
        "arithmetic-progressive": ["-arithmetic", "-progressive"],
        "optimised": ["-optimize"],
        "restart-rows": ["-restart", 1],
        "restart-blocks": ["-restart", "3B", "-optimize"],
        "restart-progressive": ["-restart", "5B", "-progressive"],
        "baseline-quality-1": ["-quality", 1, "-baseline"],
        **{f"quality-{quality}": ["-quality", quality] for quality in (1, 5, 25, 50, 98, 100)},
    }
    files = {}
    for seed, (coding, flags) in enumerate(codings.items()):
        image = picture((150 + seed, 115 - seed), seed, noise=200 if seed % 2 else 12)
        for sampling in ("444", "422", "420", "440"):
            files[f"{coding}/{sampling}.jpg"] = cjpeg(image, *flags, "-sample", SAMPLINGS[sampling])
        files[f"{coding}/grey.jpg"] = cjpeg(image, *flags, "-grayscale")
    return files


def structure_files():
    """Valid JPEGs whose markers are not what an encoder writes by default."""
    image = picture((133, 101))
    jpeg, rgb = encode(image), cjpeg(image, "-rgb")
    cmyk = encode(Image.merge("CMYK", (*image.split(), image.getchannel(1))))
    restarts = encode(image, restart_marker_blocks=3)
    transform = cmyk.index(b"Adobe") + 11
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    files = {
        "no-huffman-tables": jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :],
        "no-jfif": jpeg[:2] + jpeg[jpeg.index(b"\xff\xdb") :],
        "rgb-by-component-ids": rgb[:2] + rgb[rgb.index(b"\xff\xdb") :],
        "ycck": cmyk[:transform] + b"\2" + cmyk[transform + 1 :],
        "cmyk-without-adobe": cmyk.replace(b"Adobe", b"Other"),
        "fill-bytes": re.sub(rb"(?=\xff[\xd0-\xd7\xd9\xda])", b"\xff\xff", restarts),
        "comment-at-the-end": jpeg[:-2] + b"\xff\xfe\0\4hi" + jpeg[-2:],
        "thumbnail": encode(image, comment=encode(picture((9, 9)))),
        "orientation": encode(image, exif=exif),
        "three-tables": encode(image, qtables=[[3] * 64, [9] * 64, list(range(1, 65))]),
    }
    scripts = {"scan-each": "0; 1; 2;", "chroma-first": "1 2; 0;"}
    for name, script in scripts.items():
        with tempfile.NamedTemporaryFile("w") as scans:
            scans.write(script)
            scans.flush()
            files[name] = cjpeg(image, "-scans", scans.name)
    return {f"structure/{name}.jpg": data for name, data in files.items()}


def png_files():
    files = {}
    for size in [(1, 1), (31, 33), (140, 90)]:
        image, name = picture(size), "{}x{}.png".format(*size)
        for mode in ("1", "L", "P", "RGB"):
            files[f"png/{mode}-{name}"] = encode(image.convert(mode), "PNG")
        for mode in ("L", "RGB"):
            clear = image.convert(mode)
            clear.putalpha(image.getchannel(1))
            files[f"png/{mode}A-{name}"] = encode(clear, "PNG")
        files[f"png/P4-{name}"] = encode(image.quantize(16), "PNG", bits=4, transparency=3)
    files["png/really-a-png.jpg"] = encode(picture((40, 30)), "PNG")
    files["png/really-a-jpeg.png"] = encode(picture((40, 30)))
    return files


def shape_files():
    """Strips, and images far larger than any sample."""
    sizes = [(1, 700), (700, 1), (3, 2000), (2000, 3), (20, 2100), (2100, 20), (1500, 1100)]
    return {
        "shapes/{}x{}-{}.jpg".format(*size, sampling): encode(picture(size), subsampling=sampling)
        for size in sizes
        for sampling in (0, 2)
    }


def corrupt_scan_files(count=34):
    """JPEGs that still decode, though their scan data is damaged."""
    files = {}
    for seed in range(count):
        rng = np.random.default_rng(seed)
        image = picture((120, 90), seed, noise=60)
        options = [{}, {"restart_marker_blocks": 4}, {}, {"progressive": True}, {}][seed % 5]
        data = bytearray(encode(image, quality=(30, 95)[seed % 2], subsampling=seed % 3, **options))
        scans = [m.span(1) for m in re.finditer(SCAN_DATA, data, re.DOTALL)]
        for at in rng.choice([at for span in scans for at in range(*span)], 6):
            if 0xFF not in data[at - 1 : at + 1]:
                data[at] = rng.integers(0xFF)
        files[f"corrupt/{seed:02}.jpg"] = bytes(data)
    progressive = encode(picture((133, 101)), progressive=True)
    for scans in (1, 3):
        end = list(re.finditer(SCAN_DATA, progressive, re.DOTALL))[scans - 1].end()
        files[f"corrupt/only-{scans}-scans.jpg"] = progressive[:end] + b"\xff\xd9"
    return files | overflowing_files()


def overflowing_files():
    """Their coefficients are far out of range, as a corrupt scan's can be."""
    codings = {
        "baseline": [],
        "progressive": ["-progressive"],
        "arithmetic": ["-arithmetic"],
        "411": ["-sample", "4x1"],
    }
    files = {}
    for name, flags in codings.items():
        data = cjpeg(picture((120, 90), noise=60), "-quality", 100, *flags)
        steps_of_one = rb"\x01{64}(?=\xff)"
        files[f"corrupt/overflowing-{name}.jpg"] = re.sub(steps_of_one, b"\xc8" * 64, data)
    return files


def bad_files():
    """Files that Pillow refuses."""
    jpeg, png = encode(picture((160, 200))), encode(picture((60, 50)), "PNG")
    progressive = encode(picture((160, 200)), progressive=True)
    return {
        "bad/empty.jpg": b"",
        "bad/text.jpg": b"<html>404 Not Found</html>\n",
        "bad/header-only.jpg": jpeg[:100],
        "bad/half.jpg": jpeg[: len(jpeg) // 2],
        "bad/nearly-whole.jpg": jpeg[:-60],
        "bad/half-progressive.jpg": progressive[: len(progressive) // 2],
        "bad/stray-marker.jpg": jpeg[:-200] + b"\xff\xc0" + jpeg[-198:],
        "bad/half.png": png[: len(png) // 2],
    }
