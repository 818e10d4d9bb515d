"""Kills a random rank at a random moment, restarts with other ranks and write method, and so on.

Every file with its final name must be whole as soon as it is seen and never change, and each
finished output must be the stream of an undisturbed run. For the long campaign, from the top of
the tree and with the tests' Python:

    python tests/e2e/kills.py build/prong --kills 200 --seed 1

The seed fixes the choices. Where in its work a kill meets a rank still depends on the machine.
"""

import argparse
import collections
import random
import signal
import tempfile
import time
from pathlib import Path

import h5py
import images
import numpy as np
from harness import TIMEOUT, WRITE_METHODS, Prong
from outputs import COLUMNS, digest

# 500 samples: 41 whole shards and a short one, in 7 segments.
SAMPLES = 500
KEYS = {"batch_size": 12, "segment_samples": 72, "epochs": 6, "threads": 1}
# Leaves a CSD its share, and lets a kill come between any two steps.
SLOW = {"PRONG_TEST_SLOWDOWN": "20"}
MAX_RANKS = 4
DEVICES = ("cpu", "emulated", "meet", "mte", "wrr", "csd_only")
# A mixed output gets other devices at each restart.
KINDS = (*DEVICES, "mixed")


class Witness:
    """Checks each segment of an output when it first sees it."""

    def __init__(self, output, expected, any_order):
        self.output, self.any_order = output, any_order
        self.digests = expected.digests()
        self.epochs = [expected.epoch(epoch) for epoch in range(KEYS["epochs"])]
        self.seen = {}

    def look(self):
        for path in self.output.segments():
            name = str(path.relative_to(self.output.path))
            if name not in self.seen:
                self.seen[name] = digest(path)
                if self.any_order:
                    self._check_samples(path)
                else:
                    assert self.seen[name] == self.digests[name], f"{path} has other bytes"
        return len(self.seen)

    def _check_samples(self, path):
        with h5py.File(path, "r", locking=False) as file:
            wanted, positions = self.epochs[file.attrs["epoch"]], file["positions"][:]
            for name in COLUMNS:
                assert np.array_equal(file[name][:], getattr(wanted, name)[positions]), path

    def check_end(self):
        self.look()
        assert self.output.digests() == self.seen, "a published segment has changed"
        assert self.seen.keys() == self.digests.keys()
        for epoch in range(KEYS["epochs"]):
            assert sorted(self.output.epoch(epoch).positions) == list(range(SAMPLES))
        left = [*self.output.path.rglob("*.partial*"), *self.output.path.glob(".prong-[cp]*")]
        assert not left, left


class Campaign:
    def __init__(self, prong, seed, methods=WRITE_METHODS):
        self.prong, self.random, self.methods = prong, random.Random(seed), methods
        originals = images.write_files(prong.fresh_path("originals"), images.plain_files(20))
        files = sorted(originals.glob("*/*"))
        self.dataset = images.repeat_files(prong.fresh_path("data"), files, SAMPLES)
        self.expected = prong.stage(prong.job(self.dataset, **KEYS))
        self.ranks = 0
        self.kills = collections.Counter()

    def _start(self, kind, out):
        device = self.random.choice(DEVICES) if kind == "mixed" else kind
        keys = {"accelerator": "emulated" if device == "emulated" else "none"}
        keys["write"] = self.random.choice(self.methods)
        if device not in ("cpu", "emulated"):
            keys["csd"] = {"partition": f"{out}-csd", "strategy": device, "threads": 1}
        self.ranks = self.random.choice([n for n in range(1, MAX_RANKS + 1) if n != self.ranks])
        job = self.prong.job(self.dataset, out=out, **KEYS, **keys)
        return job, self.prong.start("run", job, ranks=self.ranks, env=SLOW)

    def _watch(self, process, witness, until):
        deadline = time.monotonic() + TIMEOUT
        while process.running and not until():
            assert time.monotonic() < deadline, f"hung:\n{process.stderr}"
            witness.look()
            time.sleep(0.002)

    def _kill(self, process, witness):
        """Returns the phase that it aimed at: the start of the run, or its staging."""
        victim = self.random.randrange(self.ranks)
        segments = self.random.choice((0, 0, 1, 2, 3, 5, 8))
        delay = self.random.uniform(0, 0.05 if segments else 0.6)
        goal = witness.look() + segments
        self._watch(process, witness, lambda: process.rank_pid(victim))
        pid = process.rank_pid(victim)
        self._watch(process, witness, lambda: len(witness.seen) >= goal)
        moment = time.monotonic() + delay
        self._watch(process, witness, lambda: time.monotonic() >= moment)
        if pid:
            process.signal_rank(victim, signal.SIGKILL)
        return "staging" if segments else "starting"

    def stage(self, kind, max_kills):
        """Takes one output to its end, through up to `max_kills` kills."""
        out, witness, kills = self.prong.fresh_path("out"), None, 0
        while True:
            job, process = self._start(kind, out)
            witness = witness or Witness(job.output, self.expected, kind in ("wrr", "mixed"))
            phase = self._kill(process, witness) if kills < max_kills else None
            self._watch(process, witness, lambda: False)
            result = process.wait()
            assert "prong: error" not in result.stderr, result.stderr
            if result.status == 0:
                break
            assert phase, result.stderr
            kills += 1
            self.kills[kind, phase] += 1
        witness.check_end()
        self.prong.succeed("verify", job.output)
        return kills


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("prong", type=Path, help="the program")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prong = Prong(options.prong.resolve(strict=True), folder)
        try:
            campaign, outputs = Campaign(prong, options.seed), 0
            while (left := options.kills - campaign.kills.total()) > 0:
                kind = KINDS[outputs % len(KINDS)]
                print(f"{kind}: whole after {campaign.stage(kind, left)} kills", flush=True)
                outputs += 1
        finally:
            prong.kill_all()
    print(f"{campaign.kills.total()} kills, {outputs} outputs, all sound")
    for (kind, phase), count in sorted(campaign.kills.items()):
        print(f"  {kind}, while {phase}: {count}")


if __name__ == "__main__":
    main()
