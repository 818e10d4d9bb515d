"""Writes the seeds of fuzz_archive, which are kept here since the build has no pyarrow."""

import io
import itertools
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent
PARQUET, ZIP, WITH_FIELDS = 0, 1, 2  # bits of the first byte

features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["x", "y"]}}
files = [b"P5 6 6 255 " + bytes([row % 3]) * 36 for row in range(5)]
columns = {
    "image": [*({"bytes": file, "path": "a.jpg"} for file in files), None],
    "label": [0, 1, 1, 0, -1, 1],
    "a": ["text", None, "", "more", "text", "x"],
    "b": [[1.5, None], None, [], [2.0, 3.0], [2.0, 3.0], [0.0, 0.0]],
    "c": [True, False, None, True, True, False],
}
table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def write_parquet(name, table, **options):
    stream = io.BytesIO()
    with pq.ParquetWriter(stream, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    (FOLDER / f"{name}.seed").write_bytes(bytes([PARQUET | WITH_FIELDS]) + stream.getvalue())


layouts = itertools.product(["1.0", "2.0"], [True, False])
for (version, has_dictionary), codec in zip(
    layouts, ["gzip", "snappy", "snappy", "zstd"], strict=True
):
    for compression in ("none", codec):
        write_parquet(
            f"{compression}-{version}-{'dictionary' if has_dictionary else 'plain'}",
            table,
            compression=compression,
            data_page_version=version,
            use_dictionary=has_dictionary,
            write_statistics=compression == "none",
        )
write_parquet("paths", table.set_column(0, "image", [["d/e.jpg"] * 6]), compression="none")

for name, method, limit in (
    ("stored", zipfile.ZIP_STORED, 1 << 30),
    ("zip64", zipfile.ZIP_DEFLATED, 9),
):
    stream, zipfile.ZIP64_LIMIT = io.BytesIO(), limit
    with zipfile.ZipFile(stream, "w") as archive:
        for member, content in {
            "top/é/0.pgm": files[0],
            "top/é/0.a": b"text",
            "top/é/0.json": b'{"b": [1, 2], "c": true, "label": "x"}',
            "top/y/1.pgm": files[1],
            "top/y/1.label": b"y\n",
        }.items():
            archive.writestr(zipfile.ZipInfo(member), content, method)
    (FOLDER / f"{name}.seed").write_bytes(bytes([ZIP | WITH_FIELDS]) + stream.getvalue())
