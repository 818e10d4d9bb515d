"""The command-line options that compare.py and pack.py share."""

import argparse
import os
from pathlib import Path

import machine
from prong_runs import REPOSITORY, Prong


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def make_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=description)
    data = os.environ.get("PRONG_TEST_DATA")
    add = parser.add_argument
    add(
        "photos",
        type=Path,
        nargs="?" if data else None,
        default=Path(data) / "photos" if data else None,
        help="a folder of JPEG files (default: $PRONG_TEST_DATA/photos)",
    )
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--samples", type=positive, default=20000, help="least dataset size (default: 20000)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement to FILE")
    add(
        "--work",
        type=Path,
        default=machine.cache_folder() / "bench-work",
        metavar="DIR",
        help="keeps the datasets and packs between runs (default: %(default)s)",
    )
    add("--repack", action="store_true", help="make the kept packs again")
    add(
        "--output",
        type=Path,
        default=Path("/dev/shm"),
        metavar="DIR",
        help="the tmpfs that Prong writes to (default: %(default)s)",
    )
    add(
        "--prong",
        type=Path,
        default=REPOSITORY / "build/prong",
        metavar="FILE",
        help="default: build/prong",
    )
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to `prong run`")
    return parser


def prong_from(args: argparse.Namespace) -> Prong:
    return Prong(args.prong.resolve(), args.output, args.set)
