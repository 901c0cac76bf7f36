"""What `python -m bench --json` and `python -m bench.study` wrote."""

import fnmatch
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

MATFUSE = "matfuse"
PROGRAMS = "programs/"
FRAMEWORKS = {"torch.compile": "torch.compile graph", "JAX": "JAX", "CuPy": "CuPy"}  # and the peers
TIE = 1.05  # a speed-up within this factor of 1


@dataclass(frozen=True)
class Row:
    """A row of the benchmark."""

    record: Record

    @property
    def name(self) -> str:
        return str(self.record["row"])

    @property
    def ours(self) -> Record | None:
        return self._timed(MATFUSE)

    @property
    def others(self) -> list[Record]:
        return [timing for timing in self.record["timings"] if timing["name"] != MATFUSE]

    def peer(self, name: str | None = None) -> Record | None:
        """The one called `name`, or else the fastest that does the same work accurately."""
        if name:
            return self._timed(name)
        rivals = [t for t in self.others if t["microseconds"] and t["accurate"] and t["competes"]]
        return min(rivals, key=lambda timing: timing["microseconds"], default=None)

    def speed_up(self, over: str | None = None) -> float | None:
        """None for a wrong result too, whose speed means nothing."""
        ours, peer = self.ours, self.peer(over)
        if not (ours and peer and self.record["right"]):
            return None
        return float(peer["microseconds"] / ours["microseconds"])

    def yardstick(self) -> Record | None:
        """What was timed beside it that does other work, such as a copy of as many bytes."""
        return next((t for t in self.others if t["microseconds"] and not t["competes"]), None)

    def is_lost(self) -> bool:
        return not self.record["right"] or (self.speed_up() or 1) < 1 / TIE

    def _timed(self, name: str) -> Record | None:
        timings = self.record["timings"]
        return next((t for t in timings if t["name"] == name and t["microseconds"]), None)


class Measurements:
    def __init__(self, folder: Path, benchmark: str = "benchmark.json") -> None:
        def read(name: str) -> Record:
            path = folder / name
            return dict(json.loads(path.read_text())) if path.exists() else {}

        self.folder = folder
        self.benchmark = read(benchmark)
        self._study = read("study.json")

    def rows(self, *patterns: str) -> list[Row]:
        """A pattern is how names start, as for `python -m bench`. With none, every row."""
        rows = [Row(record) for record in self.benchmark.get("rows", [])]
        matches = {
            row.name: row
            for pattern in patterns or [""]
            for row in rows
            if fnmatch.fnmatchcase(row.name, f"{pattern}*")
        }
        return list(matches.values())

    def studies(self) -> list[str]:
        return distinct(self._study.get("times", []), "study")

    def times(self, study: str) -> list[Record]:
        return self._of(study, "serial") + self._of(study, "times")

    def counters(self, study: str) -> list[Record]:
        return self._of(study, "counters")

    def _of(self, study: str, part: str) -> list[Record]:
        return [record for record in self._study.get(part, []) if record["study"] == study]


def distinct(records: list[Record], key: str) -> list[Any]:
    """The values of `key`, in order of first appearance."""
    return list(dict.fromkeys(record[key] for record in records))
