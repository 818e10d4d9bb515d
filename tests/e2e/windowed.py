"""A runtime under a window, and a consumer whose cursor the test moves."""

import json
import time

from outputs import digest

# The dataset `small` has 45 samples: in each epoch, five segments of 8 and one of 5.
SAMPLES, SEGMENT, SEGMENTS = 45, 8, 6
KEYS = {"epochs": 3, "batch_size": 4, "segment_samples": SEGMENT}


def position_of(segment):
    return segment // SEGMENTS * SAMPLES + segment % SEGMENTS * SEGMENT


def number_of(path):
    return int(path.parent.name[-5:]) * SEGMENTS + int(path.name[8:13])


class Stream:
    def __init__(self, prong, dataset, ranks=None, args=(), env=None, **keys):
        keys = {**KEYS, "window": 2, **keys}
        self.prong, self.job = prong, prong.job(dataset, **keys)
        self.path, self.end = self.job.output.path, keys["epochs"] * SEGMENTS
        self.start = lambda: prong.start("run", self.job, *args, ranks=ranks, env=env)
        self.process = self.start()

    def on_disk(self):
        try:
            return [number_of(path) for path in self.job.output.segments()]
        except FileNotFoundError:
            return None

    def state(self):
        path = self.path / "runtime.json"
        return path.exists() and json.loads(path.read_bytes())["state"]

    def move(self, segment, name="train", rank=0, world_size=1, step=4, **more):
        position = position_of(segment)
        cursor = {"format_version": 1, "rank": rank, "world_size": world_size, "step": step}
        cursor |= {"start": 0, "position": position, "until": position + step, **more}
        folder = self.path / "consumers" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".new").write_text(json.dumps(cursor))
        (folder / ".new").rename(folder / f"rank-{rank:05}.json")

    def expect(self, segments, stays=False):
        self.process.wait_for(lambda: self.on_disk() == list(segments), f"segments {segments}")
        if stays:
            time.sleep(0.3)
            assert self.on_disk() == list(segments) and self.process.running

    def digest(self, segment):
        name = f"epoch-{segment // SEGMENTS:05}/segment-{segment % SEGMENTS:05}.h5"
        return name, digest(self.path / name)

    def wait_for(self, segment):
        name = f"epoch-{segment // SEGMENTS:05}/segment-{segment % SEGMENTS:05}.h5"
        self.process.wait_for((self.path / name).exists, name)
        return self.path / name

    def consume(self, first=0):
        """Takes the rest of the stream, and returns the digests of its segments."""
        seen = {}
        for segment in range(first, self.end):
            self.wait_for(segment)
            seen.update([self.digest(segment)])
            self.move(segment + 1)
        self.finish()
        return seen

    def finish(self):
        result = self.process.wait()
        assert result.status == 0, result.stderr
        assert not list(self.path.glob("epoch-*/*.h5*"))
        assert not list(self.path.glob(".prong-spare*"))
        assert self.state() == "finished"
