"""Seeded damage to image files."""

import random
import re

import image_forms
import images


def jpeg_files():
    small, large = images.picture((53, 41)), images.picture((330, 250), noise=90)
    files = {
        "420": images.encode(small),
        "444-exif": images.encode(small, subsampling=0, exif=image_forms.exif_of(6)),
        "grey": images.encode(small.convert("L"), optimize=True),
        "cmyk": images.encode(small.convert("CMYK")),
        "restarts": images.encode(small, restart_marker_blocks=2, icc_profile=bytes(40)),
        "progressive": images.encode(small, progressive=True),
        "progressive-restarts": images.encode(small, progressive=True, restart_marker_blocks=5),
        "arithmetic": images.cjpeg(small, "-arithmetic"),
        "411-restarts": images.cjpeg(small, "-sample", "4x1", "-restart", 1),
        "mpo": images.encode(small, "MPO", save_all=True, append_images=[small]),
        # Longer than one of Pillow's reads.
        "long": images.encode(large, quality=98, restart_marker_rows=4),
    }
    return {f"jpeg/{name}.jpg": data for name, data in files.items()}


FORMATS = {"jpeg": jpeg_files, **image_forms.FORMATS}


def mutate(data, rng):
    """Headers, directories and ends get more than their share of the damage."""
    size = len(data)
    markers = [match.start() for match in re.finditer(rb"\xff[^\0]", data)] or [0]
    near_marker = min(rng.choice(markers) + rng.randrange(8), size - 1)
    edge = rng.randrange(min(size, rng.choice([24, 200])))
    at = rng.choice([rng.randrange(size), rng.randrange(size), edge, size - 1 - edge, near_marker])
    marker = bytes([0xFF, rng.choice([rng.randrange(1, 256), rng.randrange(0xC0, 0xE0)])])
    noise = rng.randbytes(rng.randint(1, 12))
    new, replaced = rng.choice(
        [
            (b"", size),
            (noise, size),
            (bytes(size - at), size),
            (bytes([data[at] ^ 1 << rng.randrange(8)]), 1),
            (noise[:1], 1),
            (rng.choice([b"\0", b"\1", b"\xff"]), 1),
            (marker, 2),
            (marker, 0),
            (noise, 0),
            (b"", len(noise)),
        ]
    )
    return data[:at] + new + data[at + replaced :]


def corrupt_scans(data, rng):
    """Changes a few bytes of each JPEG scan in `data`, and leaves the markers alone."""
    damaged = bytearray(data)
    for scan in re.finditer(rb"\xff\xda.{12}(.*?)(?=\xff[^\0])", data, re.DOTALL):
        offsets = [at for at in range(*scan.span(1)) if 0xFF not in data[at - 1 : at + 1]]
        for at in rng.sample(offsets, min(len(offsets), 3)):
            damaged[at] = rng.randrange(0xFF)
    return bytes(damaged)


def mutated_files(name, count, seed=1):
    rng, files = random.Random(f"{name}{seed}"), {}
    originals = sorted(FORMATS[name]().items())
    for number in range(count):
        path, data = rng.choice(originals)
        files[path.replace("/", f"/{number:06}-")] = mutate(data, rng)
    return files
