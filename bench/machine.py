"""The machine under the benchmark: its cores, its page cache, and running pinned commands."""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def exit_on_error(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def cache_folder() -> Path:
    return Path(os.environ.get("PRONG_CACHE") or Path.home() / ".cache/prong")


def cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.split(":", 1)[1].strip()
    return platform.machine()


def all_cpus() -> list[int]:
    """One hardware thread from each physical core that this process may use."""
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(by_core.values())


def pick_cpus(cores: int) -> list[int]:
    cpus = all_cpus()
    if cores > len(cpus):
        raise BenchError(f"{cores} cores were asked for, but this process may use {len(cpus)}")
    # The first core tends to take the interrupts.
    return cpus[-cores:]


def run_pinned(
    command: Sequence[object], cores: int, environment: Mapping[str, str] | None = None
) -> str:
    """Runs a command on that many cores with the GPUs hidden, and returns its standard output."""
    words = [str(word) for word in command]
    cpus = pick_cpus(cores)
    no_gpus = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    result = subprocess.run(
        words,
        env={**os.environ, **no_gpus, **(environment or {})},
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise BenchError(
            f"exit status {result.returncode} from {shlex.join(words)}\n{result.stderr[-4000:]}"
        )
    return result.stdout


def files_under(path: Path) -> list[Path]:
    return [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]


def file_system(path: Path) -> str:
    return run_pinned(["stat", "--file-system", "--format=%T", path], 1).strip()


def warm(path: Path) -> None:
    """Reads a file or a tree into the page cache."""
    # Writing back a dataset that was just made would take time from the run that follows.
    os.sync()
    buffer = bytearray(1 << 20)
    for file in files_under(path):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass


def evict(path: Path) -> None:
    """Drops a file or a tree from the page cache."""
    for file in files_under(path):
        with file.open("rb") as stream:
            # The kernel keeps dirty pages whatever it is advised.
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
