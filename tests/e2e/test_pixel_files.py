"""CIFAR's binary batches and MNIST's IDX files."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
from sources import assert_same_every_way, listed, refused, write_idx
from torchvision.datasets.mnist import read_image_file, read_label_file

FASHION = Path("/usr/share/datasets/fashion-mnist")
PLANES = np.random.default_rng(0).integers(0, 256, (20, 3, 32, 32), np.uint8)
GREYS = PLANES[:, 0, :9, :14]
FINE, COARSE = np.arange(20) * 5, np.arange(20)[::-1]
DIGITS = COARSE % 10


def whole(pixels):
    return {"recipe": [{"center_crop": {"size": list(pixels.shape[-2:])}}], "batch_size": 16}


def write_cifar(path, planes, *labels):
    columns = np.stack(labels, axis=1).astype(np.uint8)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(np.hstack([columns, planes.reshape(len(planes), -1)]).tobytes())
    return path


def assert_holds(output, pixels, labels):
    epoch = output.epoch()
    assert sorted(epoch.ids) == list(range(len(pixels)))
    planes = pixels if pixels.ndim == 4 else pixels[:, None].repeat(3, axis=1)
    assert np.array_equal(epoch.images, planes[epoch.ids])
    assert np.array_equal(epoch.labels, labels[epoch.ids])
    return output


def test_cifar10(prong):
    folder, names = prong.folder / "cifar", [f"class {i}" for i in range(9, -1, -1)]
    write_cifar(folder / "data_batch_1.bin", PLANES[:12], DIGITS[:12])
    write_cifar(folder / "data_batch_2.bin", PLANES[12:], DIGITS[12:])
    write_cifar(folder / "test_batch.bin", PLANES[:1], DIGITS[:1])
    (folder / "batches.meta.txt").write_text("\n".join(names) + "\n\n")
    refused(prong, folder, r"add the split .*: data_batch_\*.bin or test_batch.bin")
    dataset = {"path": folder / "data_batch_*.bin"}
    output = assert_holds(prong.stage(prong.job(dataset, **whole(PLANES))), PLANES, DIGITS)
    assert output.manifest["classes"] == names
    assert listed(prong, dataset)[13] == ("cifar/data_batch_2.bin#1", DIGITS[13])
    assert_same_every_way(prong, dataset, output, **whole(PLANES))


def test_cifar100(prong):
    path = write_cifar(prong.folder / "train.bin", PLANES, COARSE, FINE)
    assert_holds(prong.stage(prong.job(path, **whole(PLANES))), PLANES, FINE)
    assert [label for _, label in listed(prong, {"path": path, "label_field": "coarse"})] == [
        *COARSE
    ]
    refused(prong, {"path": path, "label_field": "rough"}, "fine and coarse")
    refused(prong, {"path": path, "format": "cifar10"}, "record 0 has label 19, and there are 10")
    path.write_bytes(path.read_bytes()[:-5])
    refused(prong, path, "the size of .*train.bin does not tell")
    refused(prong, {"path": path, "format": "cifar100"}, "ends within record 19")
    (prong.folder / "data_batch_1").write_bytes(b"\x80\x02}q\x01(U\x0bbatch_label")
    refused(prong, "data_batch_1", "a Python pickle; for CIFAR, download the binary version")


@pytest.mark.parametrize(
    ("pixels", "labels"),
    [("a-images-idx3-ubyte", "a-labels-idx1-ubyte"), ("images.idx3.gz", "labels.idx1.gz")],
)
def test_idx(prong, pixels, labels):
    dataset = {"path": write_idx(prong.folder / pixels, GREYS)}
    write_idx(prong.folder / labels, DIGITS)
    output = assert_holds(prong.stage(prong.job(dataset, **whole(GREYS))), GREYS, DIGITS)
    if pixels.endswith(".gz"):
        assert_same_every_way(prong, dataset, output, **whole(GREYS))


def test_labels_of_idx(prong):
    path = write_idx(prong.folder / "a-images-idx3-ubyte", GREYS)
    refused(prong, path, "no file of labels beside it; set dataset.label_field")
    assert listed(prong, {"path": path, "labels": "none"})[3] == (f"{path.name}#3", -1)
    other = write_idx(prong.folder / "y.gz", FINE)
    assert listed(prong, {"path": path, "label_field": other})[3] == (f"{path.name}#3", 15)
    refused(prong, other, "y.gz is not an IDX file of grey pixels")
    write_idx(prong.folder / "a-labels-idx1-ubyte.gz", DIGITS[1:])
    refused(prong, path, "has 19 labels, and .* has 20 images")


def test_damaged_idx(prong):
    intact = write_idx(prong.folder / "images", GREYS).read_bytes()
    packed = gzip.compress(intact)
    for content, message in [
        (intact[:-1], "has 2535 bytes, and its header says 2536"),
        (intact[:4] + b"\xff" * 12, "cannot hold 4294967295 images"),
        (gzip.compress(intact[:-1]), "is cut short"),
        (gzip.compress(intact + b"x"), "longer than its header says"),
        (packed[:-8] + bytes(4) + packed[-4:], "gzipped, and cut short or damaged"),
    ]:
        (prong.folder / "images").write_bytes(content)
        refused(prong, {"path": "images", "labels": "none"}, message)


@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_fashion_mnist_as_torchvision_reads_it(prong):
    for name in ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"):
        with gzip.open(FASHION / f"{name}.gz") as packed, (prong.folder / name).open("wb") as file:
            shutil.copyfileobj(packed, file)
    pixels = read_image_file(prong.folder / "t10k-images-idx3-ubyte").numpy()
    labels = read_label_file(prong.folder / "t10k-labels-idx1-ubyte").numpy()
    job = prong.job(FASHION / "t10k-images-idx3-ubyte.gz", **whole(pixels) | {"batch_size": 1000})
    assert_holds(prong.stage(job), pixels, labels)
