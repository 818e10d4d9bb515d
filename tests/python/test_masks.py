"""dataset.masks: class numbers from PNG files, from a shard's members and from a pack."""

import io
import os
import shutil
import struct
import tarfile
import zlib

import images
import numpy as np
import prong
import pytest
from PIL import Image

AS_IT_IS = [{"random_horizontal_flip": {"p": 0}}]
WIDTH, HEIGHT = 53, 100
GREY, PALETTE, GREY_ALPHA = 0, 3, 4
FORMS = [(GREY, bits) for bits in (1, 2, 4, 8, 16)] + [(PALETTE, bits) for bits in (1, 2, 4, 8)]
FORMS += [(GREY_ALPHA, 8), (GREY_ALPHA, 16)]
PHOTO = images.encode(images.picture((WIDTH, HEIGHT)))


def png(values, kind=GREY, bits=8):
    """Pillow cannot write every form."""

    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    height, width = values.shape
    samples = np.stack([values, values[::-1]], -1) if kind == GREY_ALPHA else values
    digits = samples.reshape(height, -1, 1) >> np.arange(bits)[::-1] & 1
    lines = np.pad(np.packbits(digits.reshape(height, -1), axis=1), [(0, 0), (1, 0)])
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0))
    palette = chunk(b"PLTE", bytes([200, 30, 7]) * 2**bits) if kind == PALETTE else b""
    data = chunk(b"IDAT", zlib.compress(lines.tobytes()))
    return b"\x89PNG\r\n\x1a\n" + header + palette + data + chunk(b"IEND", b"")


def classes(seed, bits=8):
    """Long runs above, and noise below."""
    values = np.random.default_rng(seed).integers(2**bits, size=(HEIGHT, WIDTH))
    values[:50] = values[:50, :3].repeat(20, axis=1)[:, :WIDTH]
    return values


def masks_of(recipe=AS_IT_IS, **dataset):
    job = {"dataset": dataset, "recipe": recipe, "shuffle": False, "accelerator": "none"}
    with prong.Loader.from_job(job, 1, threads=1) as loader:
        return {str(loader.paths[batch.ids[0]]): batch.masks[0] for batch in loader}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for number, (kind, bits) in enumerate(FORMS):
        mask = png(classes(number, bits), kind, bits)
        images.write_files(folder, {f"jpg/{number:02}.jpg": PHOTO, f"png/{number:02}.png": mask})
    return {"path": folder / "jpg", "masks": folder / "png"}


@pytest.fixture(scope="module")
def pack(session_runtime, forms):
    return session_runtime.pack(forms["path"], "--set", f"dataset.masks={forms['masks']}")


def assert_all_forms(**dataset):
    for left, top, right, bottom in [(0, 0, 0, 0), (3, 33, 30, 2), (41, 64, 0, 35)]:
        found = masks_of([{"pad": {"padding": [-left, -top, -right, -bottom]}}], **dataset)
        for number, ((_, bits), mask) in enumerate(zip(FORMS, found.values(), strict=True)):
            expected = classes(number, bits)[top : HEIGHT - bottom, left : WIDTH - right]
            assert np.array_equal(mask, expected)


def test_every_form_keeps_its_class_numbers(forms):
    assert_all_forms(**forms)
    assert np.array_equal(Image.open(forms["masks"] / "07.png"), classes(7, 4))


def test_a_pack_and_a_pack_of_it(runtime, pack):
    assert_all_forms(path=pack)
    assert_all_forms(path=runtime.pack(pack))


def test_members_of_a_shard(forms, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for number in range(len(FORMS)):
            pair = [(forms["path"], "jpg", "jpg"), (forms["masks"], "png", "seg.png")]
            for folder, suffix, ending in pair[:: 1 if number % 2 else -1]:
                tar.add(folder / f"{number:02}.{suffix}", f"{number:02}.{ending}")
    assert_all_forms(path=tmp_path / "a.tar", masks="seg.png")
    assert_all_forms(path=tmp_path / "a.tar", masks="seg.png", cache=tmp_path / "cache")
    (pack,) = (index.parent for index in tmp_path.glob("cache/**/index.prong"))
    assert_all_forms(path=pack, masks=".seg.png")
    with pytest.raises(prong.ProngError, match="remove the key to use the pack's own masks"):
        masks_of(path=pack, masks="other.png")


def test_a_damaged_pack_is_noticed_only_under_the_crop(pack, tmp_path):
    copy = shutil.copytree(pack, tmp_path / "copy")
    last_row = bytes(byte for value in classes(7, 4)[-1, -2:] for byte in (value, 1))
    hits = 0
    for part in copy.glob("part-*"):
        content = bytearray(part.read_bytes())
        if (at := content.find(last_row + bytes(4))) >= 0:
            content[at] ^= 1
            hits += part.write_bytes(content) > 0
    assert hits
    assert len(masks_of([{"pad": {"padding": [0, 0, 0, -10]}}], path=copy)) == len(FORMS)
    with pytest.raises(prong.ProngError, match=r"07\.jpg: .*part-\d+\.prong is damaged"):
        masks_of(path=copy)


def test_a_cache_follows_a_changed_mask(tmp_path):
    keys = {"path": tmp_path / "jpg", "masks": tmp_path / "png", "cache": tmp_path / "cache"}
    images.write_files(tmp_path, {"jpg/a.jpg": PHOTO})
    for seed in range(2):
        images.write_files(tmp_path, {"png/a.png": png(classes(seed))})
        os.utime(tmp_path / "png/a.png", (seed, seed))
        assert np.array_equal(masks_of(**keys)["a.jpg"], classes(seed))


@pytest.mark.parametrize(
    ("photos", "masks", "folder"),
    [
        (["images/a.jpg", "images/b.png"], ["masks/a.png", "masks/b.png"], "masks"),
        (["a.jpg", "a.1.jpg"], ["a.png", "a.1.png"], "."),
        (["x/1.jpg", "y/1.jpg"], ["../masks/x/1.png", "../masks/y/1.png"], "../masks"),
        (["x/1.jpg", "y/2.jpg"], ["../masks/1.png", "../masks/2.PNG"], "../masks"),
    ],
)
def test_layouts(tmp_path, photos, masks, folder):
    files = dict.fromkeys(photos, PHOTO) | {name: png(classes(n)) for n, name in enumerate(masks)}
    root = images.write_files(tmp_path / "root", files)
    found = masks_of(path=root, masks=root / folder)
    assert set(found) == set(photos)
    assert all(np.array_equal(found[name], classes(n)) for n, name in enumerate(photos))


CITYSCAPES = {"image_suffix": "_leftImg8bit.png", "mask_suffix": "_gtFine_labelIds.png"}


@pytest.mark.parametrize(
    ("photo", "mask", "keys", "advice"),
    [
        (
            "jpg/ulm/ulm_{}_leftImg8bit.png",
            "png/ulm/ulm_{}_gtFine_labelIds.png",
            CITYSCAPES,
            "image_suffix to _leftImg8bit.png, .* to _gtFine_color.png or _gtFine_labelIds.png$",
        ),
        ("jpg/{}.png", "jpg/{}_mask.png", {"mask_suffix": "_mask"}, "set dataset.mask_suffix"),
        ("jpg/{}_0000.png", "png/{}.png", {"image_suffix": "_0000"}, "image_suffix to _0000.png"),
        ("jpg/{}_sat.png", "jpg/{}.seg.png", {"image_suffix": "_sat", "mask_suffix": ".seg"}, ""),
        ("jpg/{}_ct.png", "jpg/{}.png", {"image_suffix": "_ct.png"}, "image_suffix if they are"),
        ("jpg/{}_ct.png", "jpg/{}.png", {"image_suffix": "_ct.png", "mask_suffix": ".png"}, ""),
    ],
)
def test_names_with_suffixes(tmp_path, photo, mask, keys, advice):
    files = {"png/ulm/ulm_11_gtFine_color.png": b""}
    for n in (1, 11):
        files |= {photo.format(n): PHOTO, mask.format(n): png(classes(n))}
    images.write_files(tmp_path, files)
    folders = {"path": tmp_path / "jpg", "masks": tmp_path / mask[:3]}
    with pytest.raises(prong.ProngError, match=f"no image has a mask with its stem.*{advice}"):
        masks_of(**folders, empty_images="drop")
    found = masks_of(**folders, **keys)
    assert len(found) == 2
    assert all(np.array_equal(found[photo.format(n)[4:]], classes(n)) for n in (1, 11))


def test_a_suffix_that_does_not_apply_is_refused(forms):
    with pytest.raises(prong.ProngError, match=r"no PNG file in .* ends in '_x'"):
        masks_of(**forms, mask_suffix="_x")
    with pytest.raises(prong.ProngError, match=r"image_suffix: .*set dataset\.masks"):
        masks_of(path=forms["path"], image_suffix="_x")


def test_masks_that_are_linked_into_the_dataset(forms, tmp_path):
    (tmp_path / "images").symlink_to(forms["path"])
    (tmp_path / "labels").symlink_to(forms["masks"])
    assert_all_forms(path=tmp_path, masks=forms["masks"])


def colours():
    file = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), (128, 0, 0)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"b\.jpg has no mask, .*1 of 2.*dataset\.empty_images: drop"),
        ({"png/b.png": png(classes(0)[1:])}, r"b\.jpg: its mask .*b\.png: it is 53 x 99 pixels"),
        ({"png/b.png": png(classes(0).T)}, r"or set dataset\.exif_orientation"),
        ({"png/b.png": colours()}, r"b\.jpg: its mask .*b\.png: it has colours.*palette PNG"),
        ({"png/b.png": PHOTO}, "not a PNG file"),
        ({"png/b.png": png(classes(0))[:500]}, r"b\.jpg: its mask .*b\.png: .*cut short"),
        ({"png/x/b.png": b"", "png/y/b.png": b""}, r"could be x/b\.png or y/b\.png"),
        ({"jpg/a.jpeg": PHOTO}, r"a\.jpeg and a\.jpg would both have the mask a\.png"),
    ],
)
def test_bad_masks(tmp_path, files, message):
    good = {"jpg/a.jpg": PHOTO, "jpg/b.jpg": PHOTO, "png/a.png": png(classes(0))}
    images.write_files(tmp_path, good | files)
    for keys in [{}, {"cache": tmp_path / "cache"}]:
        with pytest.raises(prong.ProngError, match=message):
            masks_of(path=tmp_path / "jpg", masks=tmp_path / "png", **keys)


def test_images_with_no_mask_can_be_left_out(tmp_path):
    files = {"jpg/a.jpg": PHOTO, "jpg/b.jpg": PHOTO, "png/b.png": png(classes(0))}
    images.write_files(tmp_path, files | {"train.txt": b"b.jpg\n"})
    for keys in [{"empty_images": "drop"}, {"select": tmp_path / "train.txt"}]:
        assert list(masks_of(path=tmp_path / "jpg", masks=tmp_path / "png", **keys)) == ["b.jpg"]
    with pytest.raises(prong.ProngError, match="has the images' folder in it"):
        masks_of(path=tmp_path / "jpg", masks=tmp_path)
    with pytest.raises(prong.ProngError, match="gone is not a folder"):
        masks_of(path=tmp_path / "jpg", masks=tmp_path / "gone")


def test_a_folder_like_pascal_vocs(tmp_path):
    """Its lists have bare stems, and an editor may make the background transparent."""
    files = {f"JPEGImages/2007_00{n}.jpg": PHOTO for n in range(4)}
    for number, mode in enumerate("PLP"):
        mask, file = Image.fromarray(classes(number).astype(np.uint8)).convert(mode), io.BytesIO()
        mask.save(file, "PNG", transparency=0)
        files[f"SegmentationClass/2007_00{number}.png"] = file.getvalue()
    images.write_files(tmp_path, files | {"train.txt": b"2007_000\r\n2007_001\r\n"})
    keys = {"masks": tmp_path / "SegmentationClass", "select": tmp_path / "train.txt"}
    for cache in [{}, {"cache": tmp_path / "cache"}]:
        found = masks_of(path=tmp_path / "JPEGImages", **keys, **cache)
        assert list(found) == ["2007_000.jpg", "2007_001.jpg"]
        assert all(np.array_equal(mask, classes(n)) for n, mask in enumerate(found.values()))


def test_an_output_does_not_go_on_with_other_masks(runtime, tmp_path):
    files = {"jpg/a.jpg": PHOTO, "one/a.png": png(classes(1)), "two/a.png": png(classes(2))}
    images.write_files(tmp_path, files)
    job = runtime.job({"path": "jpg", "masks": "one"}, AS_IT_IS)
    runtime.stage(job)
    runtime.fail("run", job, "--set", "dataset.masks=two", match="content|differ|changed")
