"""The threads that share the work of a batch, and how many to use."""

import functools
import itertools
import os
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue

# More threads mostly wait for memory and the GIL, on cores that the trainer and runtime need.
MAX_DEFAULT_THREADS = 4
# With less of a batch to fill, waking a thread costs more than it saves.
MIN_BYTES_PER_THREAD = 1 << 20
USUAL_RANKS_ON_A_NODE = 8
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")
# The number of ranks on this node, innermost launcher first, and whether it may bind them to CPUs.
LOCAL_SIZE_VARIABLES = (
    ("LOCAL_WORLD_SIZE", False),
    ("OMPI_COMM_WORLD_LOCAL_SIZE", True),
    ("MPI_LOCALNRANKS", True),
    ("SLURM_STEP_TASKS_PER_NODE", True),
)

Task = Callable[[], None]


def default_threads(world_size: int) -> int:
    return min(_cpu_share(world_size), MAX_DEFAULT_THREADS)


def engine_threads(world_size: int) -> int:
    """Workers sleep once they are ahead, so too many cost less than too few."""
    return _cpu_share(min(world_size, USUAL_RANKS_ON_A_NODE))


def _cpu_share(world_size: int) -> int:
    """This rank's share of the CPUs that the process may use."""
    on_node = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else on_node
    ranks, may_be_bound = _local_ranks(world_size)
    # The CPUs of a bound rank are its share already.
    shared = min(on_node if may_be_bound else allowed, _cpu_quota() or on_node)
    return max(1, min(shared // ranks, allowed))


def _local_ranks(world_size: int) -> tuple[int, bool]:
    for name, may_bind in LOCAL_SIZE_VARIABLES:
        # Slurm writes a list, such as "4(x2),3", with the fullest nodes first.
        if number := re.match(r"[1-9][0-9]*", os.environ.get(name, "")):
            return int(number[0]), may_bind
    return world_size, False


def _cpu_quota() -> int | None:
    """A container's limit, in CPUs, which the affinity does not show."""
    try:
        quota, period = map(int, CPU_QUOTA_FILE.read_text().split())
    except (OSError, ValueError):
        return None
    return max(1, quota // period)


class ThreadPool:
    """Runs tasks side by side, for one calling thread, which counts towards `size`.

    Helpers start when they are first needed. Unlike an executor's they are daemons, so one that
    is stuck on a dead file server does not keep the process from exiting.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._helpers: list[threading.Thread] = []
        self._tasks: SimpleQueue[tuple[int, Task] | None] = SimpleQueue()
        self._results: SimpleQueue[tuple[int, BaseException | None]] = SimpleQueue()

    def run(self, tasks: Sequence[Task]) -> None:
        """Returns once all have ended. Raises the error of the first in the list that failed."""
        self._start_helpers(min(len(tasks), self.size) - 1)
        if not self._helpers:
            for task in tasks:
                task()
            return
        for item in enumerate(tasks[1:]):
            self._tasks.put(item)
        try:
            tasks[0]()
        finally:
            # Also after an error, since the caller may then close the file that they read.
            results = sorted(self._results.get() for _ in tasks[1:])
        for _, error in results:
            if error is not None:
                raise error

    def share(self, task: Callable[[range], None], rows: int, size: int) -> None:
        """Runs a task on parts of these rows, which have `size` bytes in all."""
        parts = max(1, min(self.size, rows, size // MIN_BYTES_PER_THREAD))
        edges = itertools.pairwise(rows * part // parts for part in range(parts + 1))
        self.run([functools.partial(task, range(*edge)) for edge in edges])

    def close(self) -> None:
        for _ in self._helpers:
            self._tasks.put(None)
        while self._helpers:
            self._helpers.pop().join()

    def _start_helpers(self, count: int) -> None:
        while len(self._helpers) < count:
            helper = threading.Thread(target=self._serve, name="prong-helper", daemon=True)
            try:
                helper.start()
            except RuntimeError:
                # The system allows no more threads, or Python is exiting.
                self.size = len(self._helpers) + 1
                return
            self._helpers.append(helper)

    def _serve(self) -> None:
        while item := self._tasks.get():
            result = item[0], _error_of(item[1])
            # An idle helper must not keep a batch alive.
            del item
            self._results.put(result)
            del result


def _error_of(task: Task) -> BaseException | None:
    try:
        task()
    except BaseException as error:
        return error
    return None
