"""scripts/check-layers, which scripts/lint runs on the real tree, finds each kind of fault."""

import subprocess
import sys

import pytest
from harness import ROOT


def check(tree, files):
    for name, included in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(f"#include {included}\n")
    command = [sys.executable, ROOT / "scripts/check-layers", tree]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_includes_may_point_down(tmp_path):
    result = check(tmp_path, {"src/run/a.c": '"src/base/b.h"', "mpi/c.h": "<mpi.h>"})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"src/base/a.c": '"src/run/b.h"'}, "src/base/a.c:1: src/base may not use src/run"),
        ({"io/decode/a.h": "<io/pack/b.h>"}, "io/decode may not use io/pack"),
        ({"hip_kernels/a.hip": '"src/recipe/b.h"'}, "hip_kernels may not use src/recipe"),
        ({"src/sched/a.c": "<mpi.h>"}, "src/sched must build without mpi.h"),
        ({"src/base/a.c": '"../run/b.h"'}, "as a path from the top of the tree"),
        ({"src/new/a.c": "<stdio.h>"}, "src/new/a.c: is in no layer"),
        (
            {"src/csd/a.c": '"src/csd/host/b.h"', "src/csd/host/b.h": '"src/csd/a.h"'},
            "these folders include each other",
        ),
    ],
)
def test_a_fault_is_named(tmp_path, files, message):
    result = check(tmp_path, files)
    assert result.returncode == 1
    assert message in result.stderr
