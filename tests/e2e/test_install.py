"""The installed program and its job files work away from the source tree."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, Prong
from outputs import Output


def test_installed_program(prong, small, tmp_path):
    build = prong.binary.parent
    if not (build / "cmake_install.cmake").exists():
        pytest.skip("PRONG is not in a build folder")
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "prefix"], check=True)
    prefix = (tmp_path / "prefix").rename(tmp_path / "moved prefix")
    jobs = prefix / "share/prong/jobs"
    assert {p.name for p in jobs.glob("*.yaml")} == {p.name for p in ROOT.glob("jobs/*.yaml")}

    installed = Prong(prefix / "bin/prong", tmp_path)
    for runner, folder, out in [(installed, jobs, "installed"), (prong, ROOT / "jobs", "built")]:
        paths = ["--set", f"dataset.path={small}", "--set", f"output.path={out}"]
        runner.succeed("run", folder / "imagenet-train.yaml", *paths, ranks=2)
    assert Output(tmp_path / "installed").digests() == Output(tmp_path / "built").digests()


def check_unpacked(prong, small, prefix):
    assert (prefix / "bin/prong-slurm.sh").is_file()
    templates = {path.name for path in prefix.glob("share/prong/slurm/*")}
    assert templates == {path.name for path in ROOT.glob("slurm/*.sbatch")}
    # The emulated CSD needs the packaged agent too.
    csd = {"partition": prong.fresh_path("csd"), "strategy": "csd_only"}
    output = Prong(prefix / "bin/prong", prong.folder).stage(prong.job(small, csd=csd), ranks=2)
    assert output.report["samples_by_device"]["csd"] == 45
    assert output.digests() == prong.stage(prong.job(small)).digests()


def pack_up(prong, generator):
    settings = prong.binary.with_name("CPackConfig.cmake")
    if not settings.exists():
        pytest.skip("PRONG is not in a build folder")
    subprocess.run(["cpack", "--config", settings, "-G", generator, "-B", prong.folder], check=True)


def test_archive(prong, small, tmp_path):
    pack_up(prong, "TGZ")
    (archive,) = tmp_path.glob("prong-*.tar.gz")
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    check_unpacked(prong, small, tmp_path / archive.name.removesuffix(".tar.gz"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is no Debian system")
def test_debian_package(prong, small, tmp_path):
    pack_up(prong, "DEB")
    (package,) = tmp_path.glob("prong_*.deb")
    needs = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert "libhdf5" in needs
    assert not re.search("hip|cuda", needs)
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "root"], check=True)
    check_unpacked(prong, small, tmp_path / "root/usr")


def test_the_spack_recipe_keeps_up_with_cmake():
    """Spack itself is not at hand, so this guards only against drift."""
    recipe = (ROOT / "spack_repo/prong/packages/prong/package.py").read_text()
    cmake = "".join(path.read_text() for path in [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*")])
    for option in re.findall(r'"(PRONG_\w+)"', recipe):
        assert re.search(rf"\({option} ", cmake), option
    libraries = re.findall(r"(?:pkg_check_modules|find_package)\((\w+)", cmake)
    dependencies = " ".join(re.findall(r'depends_on\("(.*?)"', recipe))
    assert {name for name in libraries if name.lower() not in dependencies} <= {"Threads", "CMOCKA"}
