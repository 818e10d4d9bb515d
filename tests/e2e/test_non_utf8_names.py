"""A name that is not UTF-8 has one spelling in every JSON file: that of Python's os.fsdecode."""

import json
import os
import sys

import pytest
from harness import Process
from images import write_files
from releases import NON_UTF8_CLASS, RECORDED_RELEASES, copy_release
from sources import jpeg, listed, refused

# In the order of their bytes. Each could be mistaken for another in some stage of escaping.
CLASSES = [
    "\x01e9lan",
    "\\\\xe9lan",
    "\\u0001e9lan",
    "\\udce9lan",
    "\\xe9lan",
    os.fsdecode(b"\\\xe9lan"),
    "\xe9lan",
    NON_UTF8_CLASS,
    "\U0001f480",  # its second UTF-16 code unit is \udc80
]
BAD_FILE = os.fsdecode(b"\xe9lan/b\xe4d.jpg")


def class_folders(folder, classes=CLASSES):
    return write_files(folder, {f"{name}/1.jpg": jpeg(i) for i, name in enumerate(classes)})


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def labels_of(prong, dataset, classes):
    return [label for _, label in listed(prong, {"path": dataset, "classes": classes})]


@pytest.fixture
def dataset(prong):
    return class_folders(prong.folder / "data")


def test_every_file_gives_names_that_python_can_open(prong, dataset):
    (dataset / BAD_FILE).write_bytes(b"not an image")
    (prong.folder / "link").symlink_to(dataset.rename(prong.folder / os.fsdecode(b"d\xe4ta")))
    output = prong.stage(prong.job("link"))
    assert output.manifest["classes"] == CLASSES
    assert output.manifest["dataset"]["source"] == str((prong.folder / "link").resolve())
    paths = {f"{name}/1.jpg" for name in CLASSES} | {BAD_FILE}
    assert set(json_lines(output.path / "paths.jsonl")) == paths
    for bad_files in (json_lines(output.path / "bad_files.jsonl"), output.report["bad_files"]):
        assert [file["path"] for file in bad_files] == [f"link/{BAD_FILE}"]


def test_output_resumes_and_its_list_of_bad_files_is_read_back(prong, dataset):
    (dataset / BAD_FILE).write_bytes(b"not an image")
    job = prong.job(dataset)
    prong.stage(job)
    # Only its line in bad_files.jsonl excuses this change to the dataset.
    (dataset / BAD_FILE).write_bytes(jpeg(0))
    output = prong.stage(job, "--set", "epochs=2")
    assert [output.epoch(epoch).valid.all() for epoch in range(2)] == [False, True]
    assert "every checksum matches" in prong.succeed("verify", output).stdout


def test_failure_names_the_file_in_the_heartbeat_and_in_status(prong, dataset):
    (dataset / BAD_FILE).write_bytes(b"not an image")
    job = prong.job(dataset, on_error="fail")
    prong.fail("run", job, match=BAD_FILE)
    assert BAD_FILE in json.loads((job.output.path / "runtime.json").read_bytes())["message"]
    assert BAD_FILE in prong.succeed("status", job.output).stdout
    # This failure makes the runtime parse its manifest and save it again.
    assert "content" not in job.output.manifest["dataset"]
    assert job.output.manifest["classes"] == CLASSES


def test_class_spelt_like_the_old_escape_is_another_class(prong):
    dataset = class_folders(prong.folder / "data", ["\\xe9lan"])
    job = prong.job(dataset)
    prong.stage(job)
    assert labels_of(prong, dataset, job.output.path) == [0]
    (dataset / "\\xe9lan").rename(dataset / NON_UTF8_CLASS)
    refused(prong, {"path": dataset, "classes": job.output.path}, "which dataset.classes .* lacks")
    prong.fail("run", job, match="the images' classes are not those")


def test_classes_come_from_a_manifest(prong, dataset):
    output = prong.stage(prong.job(dataset))
    others = class_folders(prong.folder / "val", CLASSES[1:])
    assert labels_of(prong, others, output.path) == list(range(1, len(CLASSES)))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        (r"\udce9lan", NON_UTF8_CLASS),
        (r"\uDCE9lan", NON_UTF8_CLASS),
        (r"\\xe9lan", NON_UTF8_CLASS),
        (r"\\xE9\\x41", r"\xE9\x41"),
        (r"\ud83d\udc80\udc80", os.fsdecode("\U0001f480".encode() + b"\x80")),
        (r"\u0001e9", "\x01e9"),
    ],
    ids=["surrogate", "upper case", "old escape", "no old escape", "pair", "control"],
)
def test_classes_come_from_a_json_list(prong, spelling, name):
    (prong.folder / "classes.json").write_text(f'["ant", "{spelling}"]')
    assert labels_of(prong, class_folders(prong.folder / "val", [name]), "classes.json") == [1]


@pytest.mark.parametrize("text", [r'["\u0000e9"]', r'["\udc41"]', r'["\ud83d"]', '["\\', r'["\udc'])
def test_escape_that_is_no_name_is_refused(prong, dataset, text):
    (prong.folder / "classes.json").write_text(text)
    reason = "class 0 is not a name" if text.endswith("]") else "it is not JSON"
    refused(prong, {"path": dataset, "classes": "classes.json"}, f"classes.json: {reason}")


def test_output_with_the_old_spelling_of_a_backslash_resumes(prong, dataset):
    """Earlier releases wrote both the byte 0xE9 and the text \\xe9 as that text."""
    job = prong.job(dataset)
    output = prong.stage(job)
    old = [os.fsencode(name).decode(errors="backslashreplace") for name in CLASSES]
    (output.path / "manifest.json").write_text(json.dumps(output.manifest | {"classes": old}))
    assert prong.stage(job, "--set", "epochs=2").manifest["classes"] == CLASSES


@pytest.mark.parametrize("release", RECORDED_RELEASES, ids=lambda path: path.name)
def test_released_output_tells_new_names_from_new_classes(prong, release):
    copy_release(release, prong.folder)
    folder = prong.folder / "images" / NON_UTF8_CLASS
    (folder / "411.jpg").rename(folder / "412.jpg")
    prong.fail("run", "job.yaml", match="the images' names or labels are not those")


READ = """
import json, sys, prong
loader = prong.Loader(sys.argv[1], 3, raw=True, verify=True)
labels = [int(label) for batch in loader for label in batch.labels]
print(json.dumps([prong.__file__, loader.classes, loader.paths, labels]))
"""


@pytest.mark.parametrize("release", RECORDED_RELEASES, ids=lambda path: path.name)
def test_released_reader_opens_the_output(prong, dataset, release):
    output = prong.stage(prong.job(dataset, shuffle=False))
    (wheel,) = release.glob("*.whl")
    command = [sys.executable, "-c", READ, output.path]
    environment = {**os.environ, "PYTHONPATH": str(wheel)}
    result = Process(command, prong.folder, environment, prong.fresh_path("log")).wait()
    assert (result.status, result.stderr) == (0, "")
    module, classes, paths, labels = json.loads(result.stdout)
    assert module.startswith(str(wheel))
    assert classes == CLASSES
    assert paths == [f"{name}/1.jpg" for name in CLASSES]
    assert labels == list(range(len(CLASSES)))
