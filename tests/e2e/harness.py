"""Runs prong as a user would: alone or under mpirun, and always with a time limit."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from outputs import Output

ROOT = Path(__file__).resolve().parents[2]
# Only a hang comes near this, even on a loaded machine.
TIMEOUT = 180

SMALL_RECIPE = [{"random_resized_crop": {"size": 24}}, {"random_horizontal_flip": {"p": 0.5}}]
NORMALIZE = {"normalize": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}}

WRITE_METHODS = ("mmap", "pwrite", "hdf5")

# Flags for mpirun. Naming the transport saves a second of probing for networks at each start.
UNBOUND = ("--bind-to", "none")
SHARED_MEMORY = (*UNBOUND, "--mca", "pml", "ob1", "--mca", "btl", "self,vader")
TCP = (*UNBOUND, "--mca", "btl", "self,tcp")

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # Open MPI itself leaks.
    "ASAN_OPTIONS": "detect_leaks=0:exitcode=99",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=99",
}

# The section of each key that Prong.job takes by its last name.
SECTIONS = {
    "on_error": "dataset",
    "bad_budget": "dataset",
    "exif_orientation": "dataset",
    "cache": "dataset",
    "dtype": "output",
    "layout": "output",
    "segment_samples": "output",
    "stripe_count": "output",
    "stripe_mib": "output",
    "write": "output",
    "recycle": "output",
    "window": "output",
    "consumers": "output",
}

# Ends with success, so that mpirun lets every rank reach its own exit.
RECORD_STATUS = '"$@"; echo $? > "$0/$OMPI_COMM_WORLD_RANK"'


@dataclass
class Rank:
    """What sets one rank apart from the others."""

    env: dict = field(default_factory=dict)
    args: tuple = ()
    cwd: Path | None = None


@dataclass
class Job:
    path: Path
    output: Output

    def __fspath__(self):
        return str(self.path)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


def _live_parents():
    """Maps the id of each process that still runs to its parent's."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


def _signal_each(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


class Process:
    """A command in the background. Its output goes to files, so it never waits for a reader."""

    def __init__(self, command, cwd, env, log, stderr=None):
        self.status_folder = None
        self._out, self._err = log.with_suffix(".stdout"), log.with_suffix(".stderr")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self._popen = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err if stderr is None else stderr,
            )

    @property
    def stderr(self):
        return os.fsdecode(self._err.read_bytes())

    @property
    def running(self):
        return self._popen.poll() is None

    def wait_for(self, condition, what):
        """Waits for something that must happen while the command runs."""
        wait_until(lambda: condition() or not self.running, what)
        assert condition(), f"ended before {what}:\n{self.stderr}"

    def wait(self, timeout=TIMEOUT):
        try:
            status = self._popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"hung: {self._popen.args}\n{self.stderr}") from None
        return Result(status, os.fsdecode(self._out.read_bytes()), self.stderr)

    def family(self):
        """The ids of this process and of all that it has started."""
        parents = _live_parents()
        family = [self._popen.pid] if self.running else []
        for member in family:
            family.extend(child for child, parent in parents.items() if parent == member)
        return family

    def send(self, number):
        family = self.family()
        _signal_each(family, number)
        return family

    def kill_when(self, condition, what):
        """Lets the command run only in short turns, so that it cannot outrun a busy test."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            family = self.send(signal.SIGSTOP)
            if condition():
                return self.kill()
            assert self.running, f"ended before {what}:\n{self.stderr}"
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            _signal_each(family, signal.SIGCONT)
            time.sleep(0.02)
            _signal_each(family, signal.SIGSTOP)

    def signal(self, number):
        self._popen.send_signal(number)

    def rank_pid(self, rank):
        """The id of a rank that mpirun has started, or None. A wrapper around it does not count."""
        mark = f"OMPI_COMM_WORLD_RANK={rank}".encode()
        for member in self.family():
            with contextlib.suppress(OSError):
                is_prong = Path(f"/proc/{member}/exe").readlink().name == "prong"
                if is_prong and mark in Path(f"/proc/{member}/environ").read_bytes().split(b"\0"):
                    return member
        return None

    def signal_rank(self, rank, number):
        """A rank that has ended already is passed over."""
        if pid := self.rank_pid(rank):
            _signal_each([pid], number)

    def statuses(self):
        """The exit status of each rank, for a command from `Prong.start_recorded`."""
        return [int(path.read_text()) for path in self.status_folder.iterdir()]

    def kill_last_rank(self):
        os.kill(self.family()[-1], signal.SIGKILL)

    def kill(self):
        """Ends the launcher and every rank with no warning, as a failing node would."""
        if self.running:
            family = set(self.send(signal.SIGKILL))
            self._popen.wait()
            wait_until(lambda: not family & _live_parents().keys(), "the ranks to die")


class Prong:
    """One binary, and the folder that it runs in.

    Its methods take these options:
      ranks  None to run alone, a count for mpirun, or a list of Rank
      mpi    mpirun's flags
      env    further environment variables
      wrapper, launcher  words to put before prong, and before mpirun
    """

    def __init__(self, binary, folder):
        self.binary, self.folder = Path(binary), Path(folder)
        self._numbers = itertools.count()
        self._processes = []

    def fresh_path(self, stem):
        while (path := self.folder / f"{stem}-{next(self._numbers)}").exists():
            pass
        return path

    def job(self, dataset, recipe=SMALL_RECIPE, out=None, **keys):
        """Writes a job file, by default with small batches and an output folder of its own.

        `dataset` is a path, or a dict of the keys of that section.
        """
        out = Path(out) if out else self.fresh_path("out")
        section = dict(dataset) if isinstance(dataset, dict) else {"path": dataset}
        tree = {"dataset": section, "output": {"path": out}, "recipe": recipe}
        for key, value in {"batch_size": 8, **keys}.items():
            (tree[SECTIONS[key]] if key in SECTIONS else tree)[key] = value
        path = self.fresh_path("job")
        path.write_text(json.dumps(tree, default=os.fspath, ensure_ascii=False), encoding="utf-8")
        return Job(path, Output(self.folder / out))

    def start(
        self, *args, ranks=None, mpi=SHARED_MEMORY, env=None, wrapper=(), launcher=(), stderr=None
    ):
        command = [*wrapper, self.binary, *args]
        if ranks is not None:
            command = [*launcher, "mpirun", "--oversubscribe", *mpi, *_rank_words(command, ranks)]
        words = [os.fspath(w) if isinstance(w, os.PathLike) else str(w) for w in command]
        environment = {**os.environ, **ENVIRONMENT, **(env or {})}
        self._processes.append(
            Process(words, self.folder, environment, self.fresh_path("log"), stderr)
        )
        return self._processes[-1]

    def start_recorded(self, *args, wrapper=(), **options):
        """Under mpirun, and so that `Process.statuses` works."""
        folder = self.fresh_path("statuses")
        folder.mkdir()
        process = self.start(
            *args, wrapper=("sh", "-c", RECORD_STATUS, folder, *wrapper), **options
        )
        process.status_folder = folder
        return process

    def attempt(self, *args, **options):
        return self.start(*args, **options).wait()

    def succeed(self, *args, **options):
        result = self.attempt(*args, **options)
        assert result.status == 0, result.stderr
        return result

    def fail(self, *args, match, status=1, ranks=None, wrapper=(), mpi_may_speak=False, **options):
        """Requires exactly one error message, matching `match`, and `status` from every rank."""
        if ranks is None:
            result = self.attempt(*args, wrapper=wrapper, **options)
            assert result.status == status, result.stderr
        else:
            process = self.start_recorded(*args, ranks=ranks, wrapper=wrapper, **options)
            result, statuses = process.wait(), process.statuses()
            count = ranks if isinstance(ranks, int) else len(ranks)
            assert statuses == [status] * count, f"{statuses}\n{result.stderr}"
        lines = result.stderr.splitlines()
        errors = [line for line in lines if line.startswith("prong: error: ")]
        assert len(errors) == 1, result.stderr
        assert re.search(match, errors[0]), f"{errors[0]!r} does not match {match!r}"
        assert mpi_may_speak or all(line.startswith("prong: ") for line in lines), result.stderr
        return result

    def stage(self, job, *args, **options):
        self.succeed("run", job, *args, **options)
        return job.output

    def explain(self, job, *args, epoch=0, **options):
        result = self.succeed("explain", job, "--epoch", epoch, *args, **options)
        return [json.loads(line) for line in result.stdout.split("\n")[:-1]]

    def pack(self, source, *args, **options):
        folder = self.fresh_path("pack")
        self.succeed("pack", source, folder, *args, **options)
        return folder

    def kill_all(self):
        for process in self._processes:
            process.kill()


def _rank_words(command, ranks):
    if isinstance(ranks, int):
        return ["-np", ranks, *command]
    words = []
    for rank in ranks:
        words += [":", "-np", 1, *(("-wdir", rank.cwd) if rank.cwd else ())]
        for name, value in rank.env.items():
            words += ["-x", f"{name}={value}"]
        words += [*command, *rank.args]
    return words[1:]
