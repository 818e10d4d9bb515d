"""Runs array_probe.c, which calls the readers of arrays with no engine around them."""

import os
import subprocess
from pathlib import Path

import numpy as np
from harness import ROOT

PROBE = Path(os.environ.get("PRONG", ROOT / "build/prong")).parent / "tests/array_probe"


def run(*words, **options):
    command = [PROBE, *map(str, words)]
    return subprocess.run(command, capture_output=True, check=False, timeout=60, **options)


def output(*words):
    result = run(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(path, *words):
    result = run(path, *words)
    assert result.returncode == 1
    assert str(path) in result.stderr.decode()
    return result.stderr.decode()


def assert_boxes(path, name, data, axes, *, given=None, command="boxes"):
    """Checks the type, the shape, the whole, and random boxes and channels.

    `axes` are those of `data`, and start with n for a stack. The reader is told `given`.
    """
    random = np.random.default_rng(2)
    order = axes + "".join(letter for letter in "ncdhw" if letter not in axes)
    data = data.reshape(data.shape + (1,) * (5 - len(axes)))
    data = data.transpose([order.index(letter) for letter in "ncdhw"])
    shape, words, expected = np.array(data.shape[1:]), [], []
    for turn in range(16):
        index, start = turn % len(data), random.integers(0, shape) * (turn > 0)
        size = random.integers(1 if turn else shape, shape - start + 1)
        wanted = random.integers(0, 2, shape[0]) | (turn % 2 == 0)
        box = data[index][tuple(map(slice, start, start + size))].copy()
        box[wanted[start[0] :][: size[0]] == 0] = 0
        words += [index, *start, *size, "".join(map(str, wanted)) if turn % 2 else "-"]
        expected.append(box.ravel())
    result = run(path, command, name, axes if given is None else given, *words)
    assert result.returncode == 0, result.stderr
    _, byte_order, kind, sizes = result.stderr.decode().split(maxsplit=3)
    assert kind == data.dtype.name
    assert sizes == str(shape[slice(None) if "d" in axes else [0, 2, 3]].tolist())
    stored = np.concatenate(expected).astype(data.dtype.newbyteorder(byte_order))
    is_same = result.stdout == stored.tobytes()  # pytest would take minutes to show a difference
    assert is_same, (name, axes)
