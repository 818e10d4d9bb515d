"""Arrays come from stacks and from loose files, with their targets, through selections and packs.

These are uint8, so they take the path of images. test_array_values.py has the other types.
"""

import os

import h5py
import numpy as np
import prong
import pytest
from archives import SIDE, bytes_read, read, refused, refused_under_a_memory_cap
from PIL import Image

RNG = np.random.default_rng(0)
X = RNG.integers(0, 256, (6, 3, SIDE, SIDE), dtype="u1")
MASKS = RNG.integers(0, 300, (6, SIDE, SIDE))
LABELS = np.array([2, 0, 1, 1, 0, 2])
VECTORS = RNG.normal(size=(6, 4)).astype("f4")


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def save_each(folder, form, arrays):
    for i, array in enumerate(arrays):
        save(folder / form.format(i), array)
    return folder


def sparse(path, shape, dtype="u1"):
    np.lib.format.open_memmap(path, "w+", dtype, shape)
    return path


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axes", ["chw", "hwc", "whc", "hcw"])
def test_stacks_and_loose_files_in_any_order_of_axes(tmp_path, axes, order):
    stored = np.einsum(f"nchw->n{axes}", X)
    stack = save(tmp_path / "x.npy", np.array(stored, order=order))
    loose = save_each(tmp_path / "loose", "{}.npy", [np.array(x, order=order) for x in stored])
    for path in stack, loose:
        assert np.array_equal(read(path, axes=axes).images, X)
    assert read(stack, axes=axes).paths[5] == "x.npy#5"


def test_plain_shapes_need_no_key(tmp_path):
    last, grey = X.transpose(0, 2, 3, 1), X[:, :1].repeat(3, 1)
    for i, (stored, expected) in enumerate([(X, X), (last, X), (X[:, 0], grey)]):
        for path in (
            save(tmp_path / f"{i}.npy", stored),
            save_each(tmp_path / f"{i}", "{}.npy", stored),
        ):
            assert np.array_equal(read(path).images, expected)


@pytest.mark.parametrize("shape", [(2, 21, 16, 16), (16, 16, 3), (5, 3, 3, 3), (16, 16)])
def test_unclear_axes_are_not_guessed(tmp_path, shape):
    refused(save(tmp_path / "x.npy", np.zeros(shape, "u1")), "x.npy holds.*set dataset.axes")


def test_many_files_may_be_stacks_or_samples(tmp_path):
    save_each(tmp_path, "{}.npy", X.transpose(0, 2, 3, 1).reshape(2, 3, SIDE, SIDE, 3))
    refused(tmp_path, "set dataset.axes")
    assert np.array_equal(read(tmp_path, axes="hwc").images, X)
    refused(tmp_path, "must be the axes of one sample", axes="nhwc")
    refused(tmp_path, "does not fit the axes hw", axes="hw")


def test_the_stacks_of_two_splits_are_not_joined(tmp_path):
    save(tmp_path / "train.npy", X)
    save(tmp_path / "val.npy", X)
    refused(tmp_path, "train.npy and val.npy, which may be of different splits")
    assert len(read(tmp_path / "*.npy").images) == 12


def test_class_folders_and_lists(tmp_path):
    save_each(tmp_path / "x/cat", "{}.npy", X[:2])
    save_each(tmp_path / "x/dog", "{}.npy", X[2:])
    batch = read(tmp_path / "x")
    assert np.array_equal(batch.images, X)
    assert [batch.classes[label] for label in batch.labels] == ["cat"] * 2 + ["dog"] * 4
    (tmp_path / "list.csv").write_text("path,label,age\nx/dog/0.npy,1,30\nx/cat/1.npy,0,40\n")
    batch = read(tmp_path / "list.csv", fields=["age"])
    assert np.array_equal(batch.images, X[[2, 1]])
    assert list(batch.labels) == [1, 0] and list(batch.fields["age"]) == [30, 40]


@pytest.mark.parametrize("targets", [VECTORS, VECTORS[:, 0], MASKS])
def test_subfolders_do_not_take_the_place_of_label_field(tmp_path, targets):
    for i, (x, y) in enumerate(zip(X, targets, strict=True)):
        (tmp_path / f"part{i // 3}").mkdir(exist_ok=True)
        with h5py.File(tmp_path / f"part{i // 3}/{i}.h5", "w") as file:
            file["full"], file["wanted"] = x, y
    batch = read(tmp_path, image_field="full", label_field="wanted", axes="chw")
    assert np.array_equal(batch.targets, targets) and not batch.classes


def test_a_stray_image_does_not_hide_the_arrays_silently(tmp_path, caplog):
    save_each(tmp_path, "{}.npy", X)
    Image.new("RGB", (SIDE, SIDE)).save(tmp_path / "preview.png")
    read(tmp_path)
    assert "files of arrays are left out: 6" in caplog.text
    assert np.array_equal(read(tmp_path, format="npy").images, X)


def test_numbers_and_vectors(tmp_path):
    stack, loose = save(tmp_path / "x.npy", X), save_each(tmp_path / "x", "{}.npy", X)
    labels = save(tmp_path / "y.npy", LABELS.astype(">i2")[:, None])
    vectors = save(tmp_path / "v.npy", np.asfortranarray(VECTORS))
    (tmp_path / "y.txt").write_text("\n".join(map(str, LABELS)))
    for path in stack, loose:
        batch = read(path, label_field=labels, fields={"v": vectors})
        assert np.array_equal(batch.labels, LABELS) and np.array_equal(batch.fields["v"], VECTORS)
        assert np.array_equal(read(path, label_field=vectors).fields["label"], VECTORS)
        assert np.array_equal(read(path, label_field=tmp_path / "y.txt").labels, LABELS)
    own = save_each(tmp_path / "own", "{}.npy", VECTORS)
    assert np.array_equal(read(loose, label_field=own).fields["label"], VECTORS)
    refused(stack, "has 5 rows, and there are 6", label_field=save(tmp_path / "5.npy", LABELS[:5]))
    refused(stack, "there is no nothing.npy", label_field="nothing.npy")


def test_masks_by_stack_folder_and_pattern(tmp_path):
    stack, masks = save(tmp_path / "x.npy", X), save(tmp_path / "elsewhere/y.npy", MASKS)
    loose = save_each(tmp_path / "all/images", "{}.npy", X)
    folder = save_each(tmp_path / "all/masks", "{}.npy", MASKS.astype("f4"))
    cases = save_each(tmp_path / "cases", "case_{:05}_x.npy", X)
    save_each(cases, "case_{:05}_y.npy", MASKS[:, None].astype(">u2"))
    (tmp_path / "png").mkdir()
    for i, mask in enumerate(MASKS):
        Image.fromarray(mask.astype("u2")).save(tmp_path / f"png/{i}.png")
    for path, keys in [
        (stack, {"label_field": masks}),
        (stack, {"masks": "elsewhere/y.npy"}),
        (loose, {"masks": folder}),
        (loose, {"masks": tmp_path / "png"}),
        (loose.parent, {"masks": folder}),
        (loose.parent, {"masks": "masks"}),
        (cases, {}),
        (cases, {"masks": "*_y.npy"}),
        (cases / "case_*_x.npy", {}),
        (cases / "case_*_x.npy", {"label_field": cases / "case_*_y.npy"}),
    ]:
        batch = read(path, **keys)
        assert np.array_equal(batch.images, X) and np.array_equal(batch.masks, MASKS), keys
        assert not batch.classes
    save(folder / "3.npy", MASKS[0, 1:].astype("f4"))
    refused(loose, "3.npy.*give them one size", masks=folder)
    refused(stack, "has the value -", masks=save(tmp_path / "negative.npy", -MASKS))


def test_a_star_that_cuts_a_number_pairs_by_all_of_it(tmp_path):
    for i, number in enumerate([0, 1, 2, 10, 20, 110]):
        for form in "x/{}.npy", "x/img{}.npy":
            save(tmp_path / form.format(number), X[i])
        for form in "m/{}.npy", "m/mask{}.npy":
            save(tmp_path / form.format(number), MASKS[i])
    for path, masks, rows in [
        ("x/1*0.npy", "m", [3, 5]),
        ("x/1*0.npy", "m/*.npy", [3, 5]),
        ("x/img11*.npy", "m/mask*.npy", [5]),
        ("x/img2*0.npy", "m/mask2*0.npy", [4]),
    ]:
        batch = read(tmp_path / path, masks=tmp_path / masks, axes="chw")
        assert np.array_equal(batch.images, X[rows]) and np.array_equal(batch.masks, MASKS[rows])


def test_rows_that_may_be_those_of_other_samples_get_a_warning(tmp_path, caplog):
    folder = save_each(tmp_path / "x", "{}.npy", [*X, *X])
    labels = save(tmp_path / "y.npy", np.arange(12))
    assert np.array_equal(read(folder / "{0..11}.npy", label_field=labels).images, [*X, *X])
    assert "go to" not in caplog.text and "same targets" not in caplog.text
    read(folder, label_field=labels)
    assert "go to 11.npy and then to 2.npy" in caplog.text
    read([save(tmp_path / f"{name}.npy", [*X, *X]) for name in "ab"], label_field=labels)
    assert "gives every path the same targets" in caplog.text


def test_a_list_of_images_may_name_arrays_too(tmp_path, caplog):
    save_each(tmp_path, "{}.npy", X[:2])
    for i in range(2):
        Image.fromarray(X[2 + i].transpose(1, 2, 0)).save(tmp_path / f"{i}.png")
    table = tmp_path / "list.csv"
    table.write_text("embedding,photo,label\n0.npy,0.png,0\n1.npy,1.png,1\n")
    assert np.array_equal(read(table, label_field="label", image_field="embedding").images, X[:2])
    assert np.array_equal(read(table, label_field="label", image_field="photo").images, X[2:4])
    assert "image_field" not in caplog.text
    assert np.array_equal(read(table, label_field="label").images, X[2:4])
    assert "not the arrays in column 1; set dataset.image_field" in caplog.text


@pytest.mark.parametrize(("ending", "steps"), [("nc", 3), ("h5", None)])
def test_a_few_time_steps_are_not_taken_for_channels(tmp_path, ending, steps):
    for day in range(2):
        with h5py.File(tmp_path / f"{day}.{ending}", "w") as file:
            file.create_dataset("t2m", data=X[day], maxshape=(steps, SIDE, SIDE))
    refused(tmp_path, "set dataset.axes")
    assert len(read(tmp_path, axes="hw").images) == 6


def test_a_files_own_label_beside_fields_and_class_folders(tmp_path, caplog):
    for i, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        with h5py.File(tmp_path / name / "0.h5", "w") as file:
            file["image"], file["label"], file["age"] = X[i], i + 0.5, i
    assert list(read(tmp_path).labels) == [0, 1]
    assert "also has 'label', but the labels come from the class folders" in caplog.text
    assert list(read(tmp_path / "*/0.h5", fields=["label"]).fields["label"]) == [0.5, 1.5]
    refused(tmp_path / "*/0.h5", "has one of that name", fields={"label": "age"})


@pytest.mark.parametrize("is_stack", [True, False])
def test_the_content_stamp_covers_the_files_of_masks(tmp_path, runtime, is_stack):
    """It is what tells a run that resumes that the data is not the same."""

    def write(name, values):
        path = tmp_path / name
        return (
            save(path.with_suffix(".npy"), values)
            if is_stack
            else save_each(path, "{}.npy", values)
        )

    def stamp(masks):
        pack = runtime.pack(inputs, f"--set=dataset.masks={write('m', masks)}")
        return (pack / "index.prong").read_bytes()[48:56]

    inputs = write("x", X)
    assert stamp(MASKS) == stamp(MASKS) != stamp(MASKS + 1)


def test_two_inputs_may_not_share_a_target(tmp_path):
    for name in "x/a/0.npy", "x/b/0.npy":
        save(tmp_path / name, X[0])
    refused(tmp_path / "x", "would both have", masks=save(tmp_path / "m/0.npy", MASKS[0]).parent)


def test_hdf5_targets_lie_in_the_file(tmp_path):
    for part in range(2):
        with h5py.File(tmp_path / f"{part}.h5", "w") as file:
            for name, values in {"x": X, "m": MASKS, "y": LABELS, "v": VECTORS}.items():
                file[name] = values[3 * part : 3 * part + 3]
    batch = read(tmp_path, image_field="x", label_field="y", masks="m", fields=["v"])
    assert np.array_equal(batch.images, X) and np.array_equal(batch.masks, MASKS)
    assert np.array_equal(batch.labels, LABELS) and np.array_equal(batch.fields["v"], VECTORS)


def test_selections_packs_and_the_cache(tmp_path, runtime):
    stack = save(tmp_path / "x.npy", X)
    keys = {
        "masks": save(tmp_path / "m.npy", MASKS),
        "label_field": save(tmp_path / "v.npy", VECTORS),
    }
    pack = runtime.pack(stack, *(f"--set=dataset.{key}={value}" for key, value in keys.items()))
    for path, own in [(stack, keys), (stack, {**keys, "cache": tmp_path / "cache"}), (pack, {})]:
        batch = read([path, path], select=[1, 4, 11], **own)
        assert np.array_equal(batch.images, X[[1, 4, 5]])
        assert np.array_equal(batch.masks, MASKS[[1, 4, 5]])
        assert np.array_equal(batch.fields["label"], VECTORS[[1, 4, 5]])
    refused([stack, save(tmp_path / "f.npy", X.astype("f4"))], "holds uint8.*holds float32")
    assert np.array_equal(read(pack, **keys).masks, MASKS)
    refused(pack, "has no masks from", masks=stack)
    refused(pack, "has its labels from", label_field=stack)

    save(keys["masks"], MASKS + 1)
    assert np.array_equal(read(stack, cache=tmp_path / "cache", **keys).masks, MASKS + 1)
    with open(pack / "part-00000.prong", "r+b") as part:
        part.seek(-100, os.SEEK_END)
        part.write(b"\xff")
    refused(pack, "part-00000.prong is damaged")


@pytest.mark.parametrize("count", [3, 600])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: np.save(path, X[0].astype("i2")), "holds int16.*first.*uint8"),
        (lambda path: np.save(path, X[0, :1]), r"holds uint8 \[1, 16, 16\]"),
        (lambda path: np.save(path, X), "does not fit the axes"),
        (lambda path: os.truncate(path, 500), "too few for its shape"),
        (lambda path: os.truncate(path, 0), "empty or cut short"),
    ],
)
def test_an_odd_file_is_refused_and_never_replaced(tmp_path, spoil, message, count):
    """Of 600, the scan does not open the second."""
    first = save(tmp_path / "000.npy", X[0])
    spoil(save(tmp_path / "001.npy", X[0]))
    for i in range(2, count):
        os.link(first, tmp_path / f"{i:03}.npy")
    refused(tmp_path, f"001.npy.*{message}", bad_budget=1)


def test_stacks_must_agree_in_size(tmp_path):
    save_each(tmp_path, "{}.npy", [X, X[:, :, 1:]])
    refused(tmp_path, r"1.npy: it holds uint8 \[3, 15, 16\]")


def test_a_stack_that_changes_stops_the_job(tmp_path):
    stack = save(tmp_path / "x.npy", X)
    job = {"dataset": {"path": stack}, "recipe": [{"center_crop": {"size": 8}}], "epochs": 500}
    with prong.Loader.from_job(job, 2) as loader, pytest.raises(prong.ProngError, match="changed"):
        for _ in range(500):
            list(loader)
            os.utime(stack, (1, 1))


def test_only_the_crop_is_read_of_a_file_of_a_terabyte(tmp_path):
    stack = sparse(tmp_path / "x.npy", (7400, 3, 7000, 7000))
    before = bytes_read()
    assert not read(stack, limit=4).images.any()
    assert bytes_read() - before < 2 << 20


def test_an_absurd_count_is_refused_quickly(tmp_path, runtime):
    stack = sparse(tmp_path / "x.npy", (1 << 34, 8, 8))
    refused_under_a_memory_cap(runtime, stack, "has 17179869184 samples")
