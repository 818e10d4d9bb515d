"""pip installs the reader from a wheel and from a git URL, with no compiler and no index."""

import os
import shutil
import subprocess
import sys

import prong
import pytest
from harness import ROOT, TIMEOUT
from streams import SAMPLES, start_python

READ = "import sys, prong; print(prong.__file__, sum(map(len, prong.Loader(sys.argv[1], 9))))"


def pip(*args):
    options = ["-q", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    environment = os.environ | {"CC": "false", "CXX": "false"}
    command = [sys.executable, "-m", "pip", *args, *options]
    subprocess.run(command, env=environment, check=True, timeout=TIMEOUT)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_install(staged, tmp_path, way):
    pytest.importorskip("setuptools", "77", reason="building offline needs a recent setuptools")
    # A copy, since a build leaves files behind and this tree may not be committed.
    source, target = tmp_path / "source", tmp_path / "site"
    for name in ("python", "docs", "io", "jobs"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)

    if way == "wheel":
        pip("wheel", source, "--wheel-dir", tmp_path)
        pip("install", tmp_path / f"prong-{prong.__version__}-py3-none-any.whl", "-t", target)
    else:
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        pip("install", f"git+{source.as_uri()}", "-t", target)

    def files(root):
        return {path.relative_to(root) for path in root.glob("prong/**/*.py")}

    assert files(target) == files(ROOT / "python")
    assert (target / "prong/py.typed").exists()
    log = tmp_path / "log"
    result = start_python(
        sys.executable, "-c", READ, staged.path, log=log, PYTHONPATH=target
    ).wait()
    assert result.stdout == f"{target}/prong/__init__.py {SAMPLES}\n", result.stderr


def test_version_is_the_runtimes(staged):
    assert prong.__version__ == staged.manifest["prong_version"]
