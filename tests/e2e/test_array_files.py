"""The readers of .npy, TIFF, PNG and packed arrays against NumPy, tifffile and Pillow."""

import itertools

import numpy as np
import pytest
import tifffile
from array_probe import assert_boxes, refusal, run
from PIL import Image

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
SIZES = {"n": 3, "c": 5, "d": 4, "h": 37, "w": 45}


def noise(shape, dtype):
    """Any bits, NaNs included. A text as the shape stands for the sizes of those axes."""
    shape = [SIZES[letter] for letter in shape] if isinstance(shape, str) else shape
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(3).bytes(size), dtype).reshape(shape).copy()


def write_bands(path, data, axes, **options):
    planes = "contig" if axes.endswith("c") else "separate"
    tifffile.imwrite(path, data, photometric="minisblack", planarconfig=planes, **options)


@pytest.mark.parametrize("order", "CF")
def test_npy_with_axes_in_any_order(tmp_path, order):
    letters = [*itertools.permutations("cdhw"), "hw", "wh", "chw", "hwc", "dhw"]
    for number, axes in enumerate(letters):
        axes = "n" * (number % 2) + "".join(axes)  # noqa: PLW2901
        data = noise(axes, "<>"[number % 3 % 2] + TYPES[number % len(TYPES)])
        np.save(tmp_path / "a.npy", np.asarray(data, order=order))
        assert_boxes(tmp_path / "a.npy", "", data, axes)


@pytest.mark.parametrize("command", ["boxes", "packed"])
@pytest.mark.parametrize(
    ("axes", "shape", "dtype"),
    [
        ("nchw", (2, 3, 150, 601), ">f4"),
        ("hwc", (70, 530, 7), "i2"),
        ("cdhw", (2, 41, 35, 61), "f8"),
        ("dhwc", (3, 20, 300, 2), "u1"),
        ("chw", (700, 7, 9), "f2"),
        ("hw", (2, 40_000), "i4"),
        ("hw", (1, 1), "u2"),
    ],
)
def test_samples_of_many_pieces(tmp_path, command, axes, shape, dtype):
    data = noise(shape, dtype)
    np.save(tmp_path / "a.npy", data)
    assert_boxes(tmp_path / "a.npy", "", data, axes, command=command)


@pytest.mark.parametrize("axes", ["hwc", "chw"])
@pytest.mark.parametrize("blocks", [{}, {"rowsperstrip": 5}, {"tile": (16, 32)}])
def test_tiff_of_every_type(tmp_path, axes, blocks):
    path = tmp_path / "a.tif"
    for number, kind in enumerate(TYPES):
        byte_order = "<>"[(number + (axes == "chw")) % 2]
        data, compression = noise(axes, kind), [None, "zlib", "lzma"][number % 3]
        options = {"byteorder": byte_order, "bigtiff": number % 4 == 0, "compression": compression}
        predictor = compression == "zlib" and kind[0] != "f" and kind[1] != "8"
        write_bands(path, data, axes, predictor=predictor, **options, **blocks)
        assert_boxes(path, "", data, axes, given="")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<f4", ">f4", ">f8"])
def test_large_uncompressed_strips_are_read_in_parts(tmp_path, dtype):
    for axes, shape in [("chw", (2, 130, 901)), ("hwc", (130, 301, 3))]:
        data = noise(shape, dtype)
        write_bands(tmp_path / "a.tif", data, axes, rowsperstrip=53, byteorder=data.dtype.byteorder)
        assert_boxes(tmp_path / "a.tif", "", data, axes, given="")


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "jpeg"])
def test_tiff_of_pillow(tmp_path, compression):
    path, image = tmp_path / "a.tif", Image.fromarray(noise((37, 45, 3), "u1"))
    image.convert("YCbCr" if compression == "jpeg" else "RGB").save(path, compression=compression)
    assert_boxes(path, "", np.asarray(Image.open(path).convert("RGB")), "hwc", given="")


def test_tiff_with_the_predictor_of_floats(tmp_path):
    data = noise("hw", "f4")
    Image.fromarray(data).save(tmp_path / "a.tif", compression="tiff_lzw", tiffinfo={317: 3})
    assert_boxes(tmp_path / "a.tif", "", data, "hw", given="")


@pytest.mark.parametrize("bits", [1, 4, 12])
def test_tiff_of_narrow_samples(tmp_path, bits):
    path, data = tmp_path / "a.tif", noise("hw", "u2") >> (16 - bits)
    digits = (data[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(data), -1)
    tifffile.imwrite(path, np.packbits(digits, axis=1), rowsperstrip=8, metadata=None)
    overwrite_tags(path, BitsPerSample=bits, ImageWidth=data.shape[1])
    assert_boxes(path, "", data.astype("u2" if bits > 8 else "u1"), "hw", given="")


@pytest.mark.parametrize("axes", ["chw", "dhw", "hwc"])
def test_the_axes_say_what_pages_are(tmp_path, axes):
    path, data = tmp_path / "a.tif", noise(axes, "i2")
    tifffile.imwrite(path, data, photometric="minisblack")
    assert_boxes(path, "", data, axes)
    assert "dataset.axes" in refusal(path, "boxes", "", "")


@pytest.mark.parametrize("axes", ["dhwc", "dchw"])
def test_pages_with_bands_are_a_volume(tmp_path, axes):
    data = noise(axes, "u2")
    write_bands(tmp_path / "a.tif", data, axes, tile=(16, 16), compression="zlib")
    assert_boxes(tmp_path / "a.tif", "", data, axes, given="")


def test_overviews_are_no_pages_and_other_sizes_are_refused(tmp_path):
    path, data = tmp_path / "a.tif", noise("hw", "f4")
    tifffile.imwrite(path, data)
    tifffile.imwrite(path, data[::2, ::2], subfiletype=1, append=True)
    assert_boxes(path, "", data, "hw", given="")
    tifffile.imwrite(path, data[1:], append=True)
    assert "pages differ" in refusal(path, "boxes", "", "chw")


def test_a_stack_with_one_directory_loses_no_pages(tmp_path):
    """ImageJ writes its stacks of more than 4 GB so."""
    path = tmp_path / "a.tif"
    for options in ({"imagej": True}, {"photometric": "minisblack"}):
        tifffile.imwrite(path, noise("dhw", "u2"), truncate=True, **options)
        assert "only the first of its pages" in refusal(path, "boxes", "", "")
    tifffile.imwrite(path, noise("dhw", "u2"), imagej=True)
    assert_boxes(path, "", noise("dhw", "u2"), "dhw")


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("cdhw", {"photometric": "minisblack", "compression": "zlib"}),
        ("dhwc", {"photometric": "minisblack"}),
        ("dchw", {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        ("dchw", {"imagej": True, "metadata": {"axes": "TZYX"}}),
        ("dchw", {"ome": True, "metadata": {"axes": "ZCYX"}}),
        ("cdhw", {"ome": True, "metadata": {"axes": "CZYX"}}),
    ],
)
def test_pages_along_two_axes_are_not_mixed(tmp_path, axes, options):
    path, data = tmp_path / "a.tif", noise(axes, "u2")
    tifffile.imwrite(path, data, **options)
    assert_boxes(path, "", data, axes)
    for given in "", "dhw":
        assert "dataset.axes" in refusal(path, "boxes", "", given)


def test_pages_that_are_not_one_array_of_up_to_four_axes_are_refused(tmp_path):
    path, volume = tmp_path / "a.tif", noise((6, 8, 9), "u1")
    tifffile.imwrite(path, volume)
    tifffile.imwrite(path, volume // 2, append=True)
    assert "several arrays" in refusal(path, "boxes", "", "dhw")
    for shape in (2, 2, 5, 8, 9), (2, 5, 8, 9, 3):
        tifffile.imwrite(path, noise(shape, "u1"))
        assert "at most four axes" in refusal(path, "boxes", "", "")


def test_descriptions_that_say_nothing_of_the_pages(tmp_path):
    """Those of one page, of the image before a crop, and of a set of files."""
    path, data = tmp_path / "a.tif", noise("dhw", "u2")
    ome = '<OME><Pixels DimensionOrder="XYZCT" SizeZ="4" SizeC="3" SizeT="1"/></OME>'
    for text in '{"shape": [37, 45]}', '{"shape": [4, 74, 91]}', ome:
        tifffile.imwrite(path, data, photometric="minisblack", description=text, metadata=None)
        assert_boxes(path, "", data, "dhw")


@pytest.mark.parametrize("axes", ["chw", "hwc"])
def test_a_tiff_of_one_band_fits_axes_with_channels(tmp_path, axes):
    data = np.expand_dims(noise("hw", "f4"), axes.index("c"))
    tifffile.imwrite(tmp_path / "a.tif", data)
    assert_boxes(tmp_path / "a.tif", "", data, axes)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_compression_that_libtiff_would_misread_is_refused(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise("hw", "u2"), compression="zlib", predictor=True, **options)
    for scheme, message in [(32773, "with a predictor"), (34712, "this libtiff lacks")]:
        overwrite_tags(path, Compression=scheme)
        assert message in refusal(path, "boxes", "", "")


def overwrite_tags(path, **values):
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in values.items():
            file.pages[0].tags[name].overwrite(value)


@pytest.mark.parametrize(
    ("options", "tags"),
    [
        ({}, {"ImageLength": 400}),
        ({}, {"StripOffsets": 0}),
        ({"rowsperstrip": 8, "compression": "zlib", "byteorder": ">"}, {"ImageLength": 41}),
        ({"tile": (16, 16), "bigtiff": True}, {"ImageWidth": 49}),
    ],
)
def test_a_tiff_that_claims_more_than_it_has_is_refused(tmp_path, options, tags):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise("hw", "i2"), **options)
    overwrite_tags(path, **tags)
    assert "lacks strips or tiles" in refusal(path, "boxes", "", "")


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [
        ("<i2", None),
        (">i2", "-9999"),
        ("u1", "255"),
        ("f2", "-2.5"),
        (">f4", "nan"),
        ("f8", "1e20"),
    ],
)
@pytest.mark.parametrize("blocks", [{"tile": (64, 64), "bigtiff": True}, {"rowsperstrip": 50}])
def test_a_block_that_gdal_left_out_has_its_value_for_no_data(tmp_path, dtype, nodata, blocks):
    path, data = tmp_path / "a.tif", np.ones((130, 700), dtype)
    tags = [(42113, "s", 0, nodata)] if nodata else []
    tifffile.imwrite(path, data, byteorder=data.dtype.byteorder, extratags=tags, **blocks)
    with tifffile.TiffFile(path) as file:
        offsets, counts = list(file.pages[0].dataoffsets), list(file.pages[0].databytecounts)
    offsets[0] = counts[0] = 0
    kind = "Tile" if "tile" in blocks else "Strip"
    overwrite_tags(path, **{f"{kind}Offsets": offsets, f"{kind}ByteCounts": counts})
    data[tuple(map(slice, blocks.get("tile", [50])))] = float(nodata or 0)
    assert np.array_equal(tifffile.imread(path), data, equal_nan=True)
    assert_boxes(path, "", data, "hw", given="")


@pytest.mark.parametrize("is_big", [False, True])
def test_a_tiff_that_is_cut_between_two_pages_is_refused(tmp_path, is_big):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise("dhw", "u2"), photometric="minisblack", bigtiff=is_big)
    with tifffile.TiffFile(path) as file:
        link = list(file.pages[1].tags)[-1].offset + file.tiff.tagsize
    path.write_bytes(path.read_bytes()[: link + 1])
    assert "cut short" in refusal(path, "boxes", "", "dhw")


def test_a_cut_tiff_is_refused_whatever_the_crop(tmp_path):
    path = tmp_path / "a.tif"
    write_bands(path, noise("hwc", "u2"), "hwc", tile=(16, 16))
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in refusal(path, "boxes", "", "")


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("tiles.tif", {"tile": (64, 64), "compression": "zlib"}, 12_000),
        ("planes.tif", {}, 70_000),
        ("a.npy", None, 60_000),
    ],
)
def test_only_what_is_under_a_crop_is_read(tmp_path, name, options, limit):
    path, data = tmp_path / name, noise((3, 512, 512), "u2")
    if options is None:
        np.save(path, data)
    else:
        write_bands(path, data, "chw", **options)
    result = run(path, "boxes", "", "chw", 0, 0, 0, 130, 130, 3, 1, 50, 50, "010")
    assert np.array_equal(
        np.frombuffer(result.stdout, "u2").reshape(3, 50, 50)[1], data[1, 130:180, 130:180]
    )
    assert 5000 <= int(result.stderr.split()[0]) < limit


@pytest.mark.parametrize(("bands", "dtype"), [(1, "u2"), (1, "u1"), (2, "u1"), (4, "u1")])
def test_png(tmp_path, bands, dtype):
    data = noise((37, 45, bands), dtype)
    Image.fromarray(data.squeeze()).save(tmp_path / "a.png")
    assert_boxes(tmp_path / "a.png", "", data, "hwc", given="")


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_palette_gives_its_indices(tmp_path, bits):
    data = noise("hw", "u1") >> (8 - bits)
    image = Image.fromarray(data)
    image.putpalette(noise((3 << bits,), "u1").tobytes())
    image.save(tmp_path / "a.png", bits=bits)
    assert_boxes(tmp_path / "a.png", "", data, "hw", given="")
