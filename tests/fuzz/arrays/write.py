"""Writes the seeds of fuzz_array_file, which are kept here since the build has no tifffile."""

import io
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

FOLDER = Path(__file__).parent
AXES = ["", "hw", "chw", "hwc", "dhw", "cdhw", "dhwc", "wdch"]  # as in fuzz_array_file.c
STACKED = 8
DATA = np.arange(2 * 3 * 5 * 18).reshape(2, 3, 5, 18)


def seed(name, choice, write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    (FOLDER / f"{name}.seed").write_bytes(bytes([choice]) + stream.getvalue())


def tiff(name, axes, data, **options):
    seed(name, AXES.index(axes), tifffile.imwrite, data, photometric="minisblack", **options)


seed("stack", STACKED | AXES.index("chw"), np.save, DATA.astype(">i2"))
seed("fortran", AXES.index("dhwc"), np.save, np.asfortranarray(DATA, "u1"))
tiff("pages", "dhw", DATA[0].astype("f4"), rowsperstrip=2, byteorder=">")
tiff("shaped", "cdhw", DATA[..., :5].astype("u1"), planarconfig=None)
tiff("imagej", "cdhw", DATA[..., :5].astype("u1"), imagej=True)
tiff("planes", "", DATA.astype("u2"), planarconfig="separate", tile=(16, 16), compression="zlib")
tiff("bands", "hwc", DATA[0].astype("i1"), planarconfig="contig", bigtiff=True)
tiff("strips", "", np.zeros((2, 2, 8200), "u2"), planarconfig="separate", byteorder=">")
tiff("bits", "", DATA[0, 0] % 3 == 0)
seed("deep", 0, Image.fromarray(DATA[0, 0].astype("u2")).save, "PNG")
seed("narrow", 0, Image.fromarray(DATA[0, 0] % 3 == 0).save, "PNG")
