"""How the library reads a dataset. It costs far less than a command does."""

import dataclasses
import os

import pytest
from libprong import WARNING, Engine, Failure


@dataclasses.dataclass
class Opened:
    paths: list
    labels: list
    fields: dict  # a list of values for each name; a missing number is None
    warnings: list
    summary: str


class Opener:
    def __init__(self, prong, library):
        self.prong, self.library = prong, library

    def __call__(self, path, **keys):
        with Engine(self.library, self.prong.job({"path": path, **keys}, shuffle=False)) as engine:
            rows = [engine.explain(0, i) for i in range(engine.describe().samples)]
        notes = [line for level, line in engine.messages if level != WARNING]
        (summary,) = [line for line in notes if line.startswith("dataset: ")]
        names = rows[0].get("fields", {})
        return Opened(
            [os.path.relpath(row["path"], self.prong.folder) for row in rows],
            [row["label"] for row in rows],
            {name: [row["fields"][name] for row in rows] for name in names},
            engine.warnings,
            summary,
        )

    def refuses(self, match, path, **keys):
        with pytest.raises(Failure, match=match):
            self(path, **keys)

    def write(self, name, content):
        path = self.prong.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
