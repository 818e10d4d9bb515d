"""Fixtures of the end-to-end tests.

PRONG            the program, by default build/prong
PRONG_ASAN       a build with sanitizers; without it, the tests that need one are skipped
PRONG_TSAN       the same, for ThreadSanitizer
PRONG_TEST_DATA  a folder with photos/ and formats/, each of class folders; optional

The datasets are shared by all tests: copy one before changing it.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

# With MKL's AVX-512 kernels, torchvision gives a warped mask's exact ties to other pixels than
# it does on other processors. MKL reads this when NumPy loads it.
os.environ.setdefault("MKL_ENABLE_INSTRUCTIONS", "AVX2")

pytest.register_assert_rewrite("harness", "kills", "outputs", "replay", "windowed")

import images  # noqa: E402
from harness import ROOT, Prong  # noqa: E402
from libprong import load as load_library  # noqa: E402


def _runner(binary, folder):
    assert binary.is_file(), f"{binary} is missing: build it, or run scripts/test e2e"
    runner = Prong(binary.resolve(), folder)
    yield runner
    runner.kill_all()


def _binary():
    return Path(os.environ.get("PRONG", ROOT / "build/prong"))


@pytest.fixture
def prong(tmp_path):
    yield from _runner(_binary(), tmp_path)


@pytest.fixture(scope="module")
def module_prong(tmp_path_factory):
    """For fixtures that the tests of a file share."""
    yield from _runner(_binary(), tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def libprong():
    return load_library(_binary().resolve().with_name("libprong.so"))


@pytest.fixture
def sanitized_prong(tmp_path):
    if not os.environ.get("PRONG_ASAN"):
        pytest.skip("PRONG_ASAN is not set")
    yield from _runner(Path(os.environ["PRONG_ASAN"]), tmp_path)


@pytest.fixture
def thread_sanitized_prong(tmp_path):
    if not os.environ.get("PRONG_TSAN"):
        pytest.skip("PRONG_TSAN is not set")
    yield from _runner(Path(os.environ["PRONG_TSAN"]), tmp_path)


@pytest.fixture(scope="session")
def odd_system(tmp_path_factory):
    """Gives the environment that preloads odd_system.c, from its settings in lower case."""
    library = tmp_path_factory.mktemp("odd") / "odd_system.so"
    source = ROOT / "tests/e2e/odd_system.c"
    subprocess.run(
        ["mpicc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True
    )
    return lambda **settings: {
        "LD_PRELOAD": str(library),
        **{f"ODD_{name.upper()}": str(value) for name, value in settings.items()},
    }


@pytest.fixture(scope="session")
def odd_gpu(tmp_path_factory):
    """Gives the environment in which `accelerator: gpu` has one of the faults of odd_gpu.c."""
    library = tmp_path_factory.mktemp("odd") / "odd_gpu.so"
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/include", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, ROOT / "tests/e2e/odd_gpu.c", "-o", library], check=True)
    return lambda name: {
        "PRONG_GPU_LIBRARY": str(library),
        "ODD_GPU_LIBRARY": str(_binary().resolve().with_name("libprong-emulated.so")),
        "ODD_GPU": name,
    }


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs of two megabytes."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]) != 0:
        pytest.skip("mounting a tmpfs is not allowed")
    yield disk
    subprocess.check_call(["umount", "--lazy", disk])


@pytest.fixture
def in_memory():
    """A folder on the system's tmpfs."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """45 ordinary JPEGs in three classes."""
    return images.write_files(tmp_path_factory.mktemp("small"), images.plain_files(45))


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """Sound images of every sampling, coding and shape."""
    files = images.sampling_files() | images.coding_files() | images.png_files()
    files |= images.structure_files() | images.shape_files()
    return images.write_files(tmp_path_factory.mktemp("zoo"), files)


@pytest.fixture(scope="session")
def assorted(tmp_path_factory):
    """A few images of the commonest kinds, from one pixel up."""
    return images.write_files(tmp_path_factory.mktemp("assorted"), images.assorted_files())


@pytest.fixture(scope="session")
def damaged(tmp_path_factory):
    """Sound images, bad files, and JPEGs with corrupt scans, which have no oracle."""
    files = images.plain_files(12) | images.bad_files() | images.corrupt_scan_files()
    return images.write_files(tmp_path_factory.mktemp("damaged"), files)


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """2,000 links to JPEGs of a photograph's size, for jobs that must last a while."""
    root = tmp_path_factory.mktemp("large")
    images.write_files(root / "originals", images.plain_files(12, size=(480, 360)))
    return images.repeat_files(root / "links", sorted(root.glob("originals/*/*")), 2000)


def _outside_data(name):
    if not os.environ.get("PRONG_TEST_DATA"):
        pytest.skip("PRONG_TEST_DATA is not set")
    return Path(os.environ["PRONG_TEST_DATA"], name).resolve(strict=True)


@pytest.fixture(scope="session")
def photos():
    return _outside_data("photos")


@pytest.fixture(scope="session")
def formats():
    return _outside_data("formats")
