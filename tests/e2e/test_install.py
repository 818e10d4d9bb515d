"""The installed program and its job files work away from the source tree."""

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
