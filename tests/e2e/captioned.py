"""A list with a field of each type, and what plain h5py finds of fields and targets."""

import csv
import itertools

import h5py
import images
import numpy as np

FIELDS = {"caption": "Caption", "age": "Age", "score": "Score", "seen": ["Edema", "Mass"]}
AWKWARD = [
    "",
    'a "quoted", two-line\ncaption',
    "naïve 猫 🐈",
    "not UTF-8: \udcff\udc80",
    "x" * 5000,
]


def truth(number):
    caption = AWKWARD[number] if number < len(AWKWARD) else f"photo {number} " * (number % 4 + 1)
    seen = [number % 2, number % 3]
    return {"caption": caption, "age": 2**53 + number, "score": number / 8, "seen": seen}


def write(root, count=45, bad=()):
    """Returns the `dataset` of a job. Sample i has `truth(i)`."""
    files = images.plain_files(count)
    names = list(files)
    images.write_files(root, files | {names[number]: b"no image" for number in bad})
    with open(root / "list.csv", "w", encoding="utf-8", errors="surrogateescape") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["path", "label", "Caption", "Age", "Score", "Edema", "Mass"])
        for number, name in enumerate(names):
            *values, seen = truth(number).values()
            rows.writerow([name, number % 3, *values, *seen])
    return {"path": root / "list.csv", "label_field": "label", "fields": FIELDS}


def expected(ids):
    return {name: [truth(int(number))[name] for number in ids] for name in FIELDS}


def as_lists(fields):
    return {name: v if isinstance(v, list) else v.tolist() for name, v in fields.items()}


def _split(values, offsets):
    return [values[first:end] for first, end in itertools.pairwise(offsets[:])]


def stored_fields(output, epoch=0):
    fields = {}
    for path in output.segments(epoch):
        with h5py.File(path) as file:
            for name, item in file["fields"].items():
                if isinstance(item, h5py.Group):
                    rows = _split(item["bytes"][:].tobytes(), item["offsets"])
                    values = [row.decode("utf-8", "surrogateescape") for row in rows]
                else:
                    values = item[:].tolist()
                fields.setdefault(name, []).extend(values)
    return fields


def _instance_masks(rectangles, data, size):
    masks = np.zeros((len(rectangles), *size), np.uint8)
    for mask, (left, top, width, height) in zip(masks, rectangles, strict=True):
        bits, data = np.split(data, [height * ((width + 7) // 8)])
        rows = np.unpackbits(bits.reshape(height, (width + 7) // 8), axis=1)
        mask[top : top + height, left : left + width] = rows[:, :width]
    return masks


def stored_samples(path):
    """A dict for each row of a segment, with its image (as nchw) and targets at their own size."""
    with h5py.File(path) as file:
        stored, attributes = file["images"], file["images"].attrs
        is_planar = attributes["layout"] == b"nchw"
        rows = [{"ids": number} for number in file["ids"][:]]
        for number, row in enumerate(rows):
            image = stored[number]
            if "sizes" in file:
                size, channels = file["sizes"][number].tolist(), attributes["channels"]
                shape = (channels, *size) if is_planar else (*size, channels)
                image = image[: np.prod(shape)].reshape(shape)
            row["images"] = image if is_planar else image.transpose(2, 0, 1)
            size = row["images"].shape[1:]
            if "masks" in file:
                row["masks"] = file["masks"][number].ravel()[: np.prod(size)].reshape(size)
            if "boxes" not in file:
                continue
            objects = slice(*file["object_offsets"][number : number + 2])
            names = [n for n in ("boxes", "box_labels", "keypoints", "crowds") if n in file]
            row |= {name: file[name][objects] for name in names}
            if group := file.get("instance_masks"):
                data = group["bytes"][slice(*group["offsets"][number : number + 2])]
                row["instance_masks"] = _instance_masks(group["rectangles"][objects], data, size)
    return rows


def offset_of(path, name):
    with h5py.File(path) as file:
        return file[name].id.get_offset()
