"""The wheels in dist/ work on a machine with no MPI, HDF5, image libraries or compiler.

`scripts/test wheel` builds them and runs this file. Its name keeps it out of the other stages.
"""

import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import image_forms
import images
import numpy as np
import prong
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sources
import tifffile
from harness import ROOT, TIMEOUT
from PIL import Image

SYSTEM_LIBRARIES = re.compile(
    r"lib(mpi|open-|hdf5|hwloc|jpeg|turbojpeg|png|tiff|webp|sharpyuv|Lerc|jbig|deflate|archive|yaml"
    r"|jansson|gif|snappy|amdhip|cudart)"
)
# What the manylinux standard lets a wheel expect.
EVERY_SYSTEM_HAS = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so\.\d+")
LICENSES = {
    "libLerc": "lerc",
    "libdeflate": "libdeflate",
    "libgif": "giflib",
    "libjansson": "jansson",
    "libjpeg": "libjpeg-turbo",
    "liblzma": "liblzma",
    "libpng16": "libpng",
    "libsharpyuv": "libwebp-base",
    "libsnappy": "snappy",
    "libtiff": "libtiff",
    "libwebp": "libwebp-base",
    "libwebpdemux": "libwebp-base",
    "libyaml": "yaml",
    "libzstd": "zstd",
}
LINKED_STATICALLY = ("libarchive", "random123", "xxhash")

# Covers each path that comes before "--", and runs the command after it.
HIDE = """set -e
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then mount -t tmpfs none "$1"; else mount --bind /dev/null "$1"; fi
    shift
done
shift
exec "$@"
"""


def system_libraries():
    """Maps the name of each library that must not be needed to its file."""
    listing = subprocess.check_output([shutil.which("ldconfig") or "/sbin/ldconfig", "-p"])
    found = re.findall(r"^\t(\S+) .* => (.*)$", listing.decode(), re.M)
    return {name: Path(path).resolve() for name, path in found if SYSTEM_LIBRARIES.match(name)}


def hidden_paths():
    cache = Path(os.environ.get("PRONG_CACHE") or Path.home() / ".cache/prong")
    compilers = filter(None, map(shutil.which, ("cc", "gcc", "clang", "nvcc", "hipcc")))
    folders = [*cache.glob("wheel-tools"), *cache.glob("wheel-libraries")]
    files = {*system_libraries().values(), *(Path(path).resolve() for path in compilers)}
    return [*files, *folders, ROOT]


class Environment:
    """A new virtual environment. It borrows PyTorch and the reader's needs from this Python."""

    def __init__(self, folder, hidden=()):
        self.folder, self.hidden = folder, hidden
        self.python = folder / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        (self.site,) = folder.glob("venv/lib/python*/site-packages")
        (self.site / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        self.user = shutil.copy(ROOT / "tests/python/wheel_user.py", folder)

    def attempt(self, *command, timeout=TIMEOUT, **variables):
        if self.hidden:
            namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE, "sh"]
            command = [*namespace, *self.hidden, "--", *command]
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "PRONG_LIBRARY", "PRONG_GPU_LIBRARY"):
            if name not in variables:
                environment.pop(name, None)
        options = {"capture_output": True, "text": True, "timeout": timeout}
        return subprocess.run(command, cwd=self.folder, env=environment, check=False, **options)

    def run(self, *command, **options):
        result = self.attempt(*command, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, *arguments, **options):
        self.run(self.python, "-m", "pip", "install", "--no-cache-dir", *arguments, **options)

    def share(self, job, *steps, folder="", **variables):
        self.run(self.python, self.user, "share", folder, job, "made.npz", *steps, **variables)
        return dict(np.load(self.folder / "made.npz"))


@pytest.fixture(scope="module")
def wheels():
    found = sorted(ROOT.glob("dist/*.whl"))
    assert found, "dist/ holds no wheels: run scripts/wheel"
    return found


@pytest.fixture(scope="module")
def bare(wheels, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("bare"), hidden_paths())
    environment.install("--no-index", *(shutil.copy(w, environment.folder) for w in wheels))
    return environment


@pytest.fixture(scope="module")
def every_format(tmp_path_factory):
    """The corrupt JPEGs give other pixels if libjpeg's SIMD IDCT is used, or is switched off."""
    files = images.sampling_files() | images.coding_files() | images.corrupt_scan_files()
    for make in (*image_forms.FORMATS.values(), image_forms.jpeg_tiff_files):
        files |= make()
    files |= {f"bad/{Path(name).name}": data for name, data in images.bad_files().items()}
    return images.write_files(tmp_path_factory.mktemp("formats"), files)


@pytest.fixture(scope="module")
def format_job(session_runtime, every_format):
    job = session_runtime.job(every_format, [{"center_crop": {"size": 120}}], bad_budget=0.5)
    staged = session_runtime.stage(job).epoch()
    assert 0.5 < staged.valid.mean() < 1
    return job


def assert_as_staged(made, job):
    staged = job.output.epoch()
    for name in ("ids", "valid", "labels", "images"):
        assert np.array_equal(made[name], getattr(staged, name)), name


def test_two_wheels_serve_every_python(wheels):
    reader, engine = (wheel.name for wheel in wheels)
    assert reader == f"prong-{prong.__version__}-py3-none-any.whl"
    platform = f"manylinux_2_28_{os.uname().machine}"
    assert engine == f"prong_engine-{prong.__version__}-py3-none-{platform}.whl"


def test_the_engine_holds_only_known_libraries_and_their_licences(wheels):
    with zipfile.ZipFile(wheels[1]) as wheel:
        sizes = {file.filename: file.file_size for file in wheel.infolist() if not file.is_dir()}
    bundled = {match[1] for name in sizes if (match := re.search(r"\.libs/([^-]+)-", name))}
    assert bundled == set(LICENSES)
    licenses = f"prong_engine-{prong.__version__}.dist-info/licenses"
    assert sizes[f"{licenses}/LICENSE"] == (ROOT / "LICENSE").stat().st_size
    for package in (*LICENSES.values(), *LINKED_STATICALLY):
        texts = [size for name, size in sizes.items() if name.startswith(f"{licenses}/{package}/")]
        assert sum(texts) > 500, package


def test_the_systems_libraries_are_hidden(bare, runtime):
    names = list(system_libraries())
    load = """import ctypes, sys
for path in sys.argv[1:]:
    try:
        ctypes.CDLL(path)
        print(path)
    except OSError:
        pass"""
    wanted = ("libmpi.so.", "libhdf5", "libjpeg.so.", "libpng", "libtiff.so.", "libwebp.so.")
    paths = [system_libraries()[next(n for n in names if n.startswith(w))] for w in wanted]
    unhidden = subprocess.check_output([bare.python, "-c", load, *paths], text=True)
    assert unhidden.splitlines() == list(map(str, paths))
    assert bare.run(bare.python, "-c", load, *system_libraries().values()) == ""

    program = bare.attempt(shutil.copy(runtime.binary, bare.folder), "--version")
    assert "error while loading shared libraries" in program.stderr
    assert bare.attempt("cc", "--version").returncode != 0
    assert bare.run("ls", ROOT) == ""


def test_the_engine_needs_only_its_wheel(bare):
    """The borrowed environment has image libraries too, which Python's own search would find."""
    library = bare.site / "prong_engine/libprong.so"
    needed = dict(re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", bare.run("ldd", library), re.M))
    outside = [name for name, path in needed.items() if not path.startswith(str(bare.site))]
    assert len(needed) - len(outside) == len(LICENSES)
    assert [name for name in outside if not EVERY_SYSTEM_HAS.fullmatch(name)] == []

    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    assert {symbol.partition("_")[0] for symbol in exported.split()} == {"prong"}
    for file in bare.site.glob("prong_engine*/*.so*"):
        search = subprocess.check_output(["readelf", "-d", file], text=True)
        folders = ":".join(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", search)).split(":")
        assert all(re.match(r"$|\$ORIGIN|/opt/rocm", folder) for folder in folders), file


@pytest.mark.parametrize(
    ("name", "compiler", "runtime_library"),
    [("cuda", "nvcc", "libcudart"), ("hip", "hipcc", "libamdhip64")],
)
def test_a_back_end_is_there_without_its_vendors_runtime(bare, name, compiler, runtime_library):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    library = bare.site / f"prong_engine/libprong-{name}.so"
    needs = subprocess.check_output(["readelf", "-d", library], text=True)
    assert f"[{runtime_library}.so" in needs


def test_a_small_network_trains(bare, tmp_path):
    files = {}
    for number in range(96):
        tint = Image.new("RGB", (48, 40), ("red", "green", "blue")[number % 3])
        tinted = Image.blend(images.picture(tint.size, number), tint, 0.6)
        kind = ("jpeg", "png", "webp", "tiff")[number % 4]
        files[f"{number % 3}/{number}.{kind}"] = images.encode(tinted, kind)
    folder = images.write_files(tmp_path / "tinted", files)
    lines = bare.run(bare.python, bare.user, "train", folder).splitlines()
    assert len(lines) == 2
    for samples, accuracy in map(str.split, lines):
        assert (int(samples), float(accuracy) > 0.9) == (96, True), lines


@pytest.fixture(scope="module")
def peers_alone(bare, every_format):
    return bare.share("", "peers", folder=every_format)["peers"]


@pytest.mark.parametrize("steps", ["engine peers", "peers engine peers", "global engine peers"])
def test_the_engine_and_the_other_decoders_keep_their_pixels(
    bare, every_format, format_job, peers_alone, steps
):
    made = bare.share(format_job, *steps.split(), folder=every_format)
    assert_as_staged(made, format_job)
    assert made["peers"] == peers_alone
    assert f"{bare.site}/prong_engine/libprong.so\n" in str(made["maps"])


def test_no_other_library_takes_the_place_of_the_wheels(bare, format_job, tmp_path):
    names = ("jpeg_std_error", "png_create_read_struct", "TIFFClose", "WebPDecode")
    names += ("yaml_parser_initialize", "ZSTD_createDStream")
    source, library = tmp_path / "other.c", tmp_path / "other.so"
    source.write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    made = bare.share(format_job, "engine", LD_PRELOAD=str(library))
    assert str(library) in str(made["maps"])
    assert_as_staged(made, format_job)


def test_the_peers_digest_would_show_that_simd_was_switched_off(bare, every_format, peers_alone):
    assert bare.share("", "peers", folder=every_format, JSIMD_FORCENONE="1")["peers"] != peers_alone


@pytest.mark.parametrize("source", ["tar", "pack"])
def test_other_sources_give_the_staged_bytes(bare, runtime, dataset, tmp_path, source):
    if source == "pack":
        path = runtime.pack(dataset)
    else:
        members = []
        for number in range(9):
            stem = f"{'long' * 30}/\N{SNOWMAN}{number}"
            members += [(f"{stem}.cls", b"%d" % number), (f"{stem}.jpg", sources.jpeg(number))]
        path = sources.write_tar(tmp_path / "shard.tar", members)
    job = runtime.job(path)
    runtime.stage(job)
    assert_as_staged(bare.share(job, "engine"), job)


def test_parquet_and_zip_give_the_staged_bytes(bare, runtime, tmp_path):
    jpegs = [sources.jpeg(number) for number in range(4)]
    table = pa.table({"image": [{"bytes": jpeg, "path": ""} for jpeg in jpegs], "label": range(4)})
    for codec in ("snappy", "zstd", "gzip"):
        pq.write_table(table, tmp_path / f"{codec}.parquet", compression=codec)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number, jpeg in enumerate(jpegs):
            archive.writestr(f"{number % 2}/{number}.jpg", jpeg)
    for path in (*tmp_path.glob("*.parquet"), tmp_path / "a.zip"):
        job = runtime.job(path, cache="cache")
        runtime.stage(job)
        assert_as_staged(bare.share(job, "engine"), job)


@pytest.mark.parametrize("name", ["x.npy", "x.h5", "tiffs"])
def test_arrays_keep_their_values(bare, runtime, tmp_path, name):
    values = np.random.default_rng(0).normal(size=(3, 5, 32, 48)).astype(np.float32)
    np.save(tmp_path / "x.npy", values)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(1, 2, 9, 9), compression="gzip", shuffle=True)
    (tmp_path / "tiffs").mkdir()
    bands = {"photometric": "minisblack", "planarconfig": "separate", "compression": "zlib"}
    for number, sample in enumerate(values):
        tifffile.imwrite(tmp_path / f"tiffs/{number}.tif", sample, tile=(16, 16), **bands)
    keys = {"depth": "full"} if name == "tiffs" else {"axes": "chw"}
    recipe = [{"random_horizontal_flip": {"p": 1}}]
    job = runtime.job({"path": tmp_path / name, **keys}, recipe, shuffle=False)
    assert np.array_equal(bare.share(job, "engine")["images"], values[..., ::-1])


def test_the_engine_installs_from_a_git_url(format_job, tmp_path):
    """As a user does it, so pip fetches the build tools from its index."""
    # A copy, since this tree may not be committed.
    source = tmp_path / "source"
    listing = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, text=True).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *words], check=True, capture_output=True)

    unneeded = re.compile("lib(mpi|hdf5|hwloc)")
    hidden = {path for name, path in system_libraries().items() if unneeded.match(name)}
    user, url = Environment(tmp_path, [*hidden, ROOT]), f"git+{source.as_uri()}"
    no_gpus = "-DPRONG_CUDA=OFF -DPRONG_HIP=OFF"
    user.install(url, f"{url}#subdirectory=engine", CMAKE_ARGS=no_gpus, timeout=10 * TIMEOUT)
    made = user.share(format_job, "engine")
    assert_as_staged(made, format_job)
    assert f"{user.site}/prong_engine/libprong.so\n" in str(made["maps"])
