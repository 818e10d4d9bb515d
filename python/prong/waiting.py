"""Waits for a file of an output, for as long as a runtime may yet make it."""

import contextlib
import json
import logging
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .errors import ProngError, StagingFailedError, StagingTimeoutError, is_missing

T = TypeVar("T")

# The runtime beats once a second. This allows for a busy node and a slow file system.
STALE_SECONDS = 5.0
# A mistyped path looks just like a runtime that has not started, so say so before the timeout.
WARN_AFTER_SECONDS = 10.0
# A trainer and its runtime are resubmitted together, and the trainer may be the first to look.
EARLIER_FAILURE_SECONDS = 30.0
SHORTEST_NAP, LONGEST_NAP = 0.005, 0.5

log = logging.getLogger("prong")

# What each runtime.json held when this process first looked.
_first_contents: dict[Path, bytes] = {}


class Heartbeat:
    """OUT/runtime.json. Nodes' clocks differ, so only a change of its content shows life."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "runtime.json"
        self._content = b""
        self._changed_at = -math.inf
        self.state: str | None = None
        self.message: str | None = None
        if self._path not in _first_contents:
            self.listen()
            _first_contents.setdefault(self._path, self._content)

    def listen(self) -> None:
        try:
            content = self._path.read_bytes()
            tree = json.loads(content)
            self.state, self.message = tree["state"], tree.get("message")
        except (OSError, ValueError, KeyError, TypeError):
            # One failed read must not end a wait: the last beat just goes on ageing.
            if self.state not in ("running", "waiting"):
                self.state = None
            return
        if content != self._content:
            self._content, self._changed_at = content, time.monotonic()

    def may_be_of_an_earlier_job(self) -> bool:
        return self._content == _first_contents[self._path]

    def silent_since(self) -> float:
        """When the runtime ceased to count as alive. While it lives, that is in the future."""
        if self.state in (None, "finished", "stopped", "failed"):
            return -math.inf
        return self._changed_at + STALE_SECONDS

    def describe_silence(self) -> str:
        if self.state is None:
            return "no runtime has started there"
        return "the runtime has finished" if self.state == "finished" else "the runtime has stopped"


class Wait:
    """The wait for one file. Ask `verdict` before each attempt, and `nap` between them."""

    def __init__(self, folder: Path, path: Path, timeout: float | None) -> None:
        self._folder, self._path = folder, path
        self._timeout = math.inf if timeout is None else timeout
        self._heartbeat = Heartbeat(folder)
        self._began = time.monotonic()
        self._has_warned = False

    def nap(self) -> float:
        """Seconds to sleep: few at first, and more later, to spare a shared file system."""
        return min(max((time.monotonic() - self._began) / 8, SHORTEST_NAP), LONGEST_NAP)

    def verdict(self, needed_since: float | None) -> ProngError | None:
        """The error to raise if the next attempt fails too.

        It comes before the attempt, because a runtime may publish the file and then end. There is
        none while only read-ahead wants the file, since the runtime may be back in time.
        """
        _forget_cached_absence(self._folder, self._path)
        self._heartbeat.listen()
        if needed_since is None:
            return None
        if self._heartbeat.state == "failed":
            grace = min(EARLIER_FAILURE_SECONDS, self._timeout)
            waited = time.monotonic() - self._began
            if self._heartbeat.may_be_of_an_earlier_job() and waited < grace:
                return None
            return StagingFailedError(
                f"the runtime failed before it made {self._path}: {self._heartbeat.message}"
            )
        silence = time.monotonic() - max(needed_since, self._heartbeat.silent_since())
        why = self._heartbeat.describe_silence()
        if silence >= self._timeout:
            return StagingTimeoutError(
                f"{self._path} is missing and {why} (waited {self._timeout:g} s); check the path, "
                "start the job with prong run, or give the Loader a longer timeout"
            )
        if silence >= WARN_AFTER_SECONDS and not self._has_warned:
            self._has_warned = True
            log.warning("prong: waiting for %s, but %s", self._path, why)
        return None


def wait_for(folder: Path, name: str, timeout: float | None, read: Callable[[], T]) -> T:
    """Returns `read()`, as soon as the file that it reads is there."""
    wait, began, verdict = Wait(folder, folder / name, timeout), time.monotonic(), None
    while True:
        try:
            return read()
        except NotADirectoryError:
            raise ProngError(f"{folder} is not a folder; name the job's output.path") from None
        except OSError as error:
            if not is_missing(error):
                raise
        if verdict:
            raise verdict
        time.sleep(wait.nap())
        verdict = wait.verdict(began)


def _forget_cached_absence(folder: Path, path: Path) -> None:
    """NFS remembers "no such file" for up to a minute, unless the folder is listed."""
    for parent in path.parents:
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            next(entries, None)
            if parent == folder or parent in folder.parents:
                return
