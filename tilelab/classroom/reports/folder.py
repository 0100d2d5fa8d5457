"""The output folder. A file in it is replaced only if nothing would be lost."""

import hashlib
import itertools
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tilelab.classroom.grading.results import FORMAT, read_stored, write_whole
from tilelab.errors import TileError

INDEX = "grading.json"


def _index_of(path: Path) -> dict[str, Any]:
    return read_stored(path / INDEX) if (path / INDEX).exists() else {}


def lab_in(path: Path) -> str | None:
    """The lab whose grades a folder holds, if any."""
    return _index_of(path).get("lab")


class Folder:
    def __init__(self, path: Path, lab: str) -> None:
        self.path, self.lab, self.index = path, lab, path / INDEX
        earlier = _index_of(path)
        if earlier.get("lab", lab) != lab:
            raise TileError(
                f"{path} holds the grades of {earlier['lab']}; give {lab} another folder with --out"
            )
        self.students: list[str] = earlier.get("students", [])
        self.digests: dict[str, str] = earlier.get("files", {})  # of each file as it was written
        self.set_aside: list[Path] = []
        self.results = path / "results"

    def write(self, name: str, data: bytes, students: Collection[str] | None = None) -> Path:
        """Keep the old file too if someone edited it, or if it has more than these `students`."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and (old := target.read_bytes()) != data:
            dropped = students is not None and not set(self.students) <= set(students)
            if dropped or _digest(old) != self.digests.get(name):
                spares = (target.with_stem(f"{target.stem}.old{n}") for n in itertools.count(1))
                self.set_aside.append(target.rename(next(x for x in spares if not x.exists())))
        write_whole(target, data)
        self.digests[name] = _digest(data)
        return target

    def close(self, students: Collection[str], results: dict[str, str]) -> None:
        """`results` gives the file that each scored student's mark comes from."""
        index = {"format": FORMAT, "lab": self.lab, "students": list(students)}
        index |= {"results": results, "files": self.digests}
        write_whole(self.index, json.dumps(index, indent=1).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
