"""The output folder. A file in it is replaced only if nothing would be lost."""

import hashlib
import itertools
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from tilelab.classroom.grading.results import FORMAT, new_seed, read_stored, write_whole
from tilelab.errors import TileError

INDEX = "grading.json"


def index_of(path: Path, name: str = INDEX) -> dict[str, Any]:
    return read_stored(path / name) if (path / name).exists() else {}


def lab_in(path: Path) -> str | None:
    """The lab whose grades a folder holds, if any."""
    return index_of(path).get("lab")


class Files:
    """A folder with an index, by which it tells the files that it wrote from a person's."""

    def __init__(self, path: Path, index: str) -> None:
        self.path, self.index, self.earlier = path, path / index, index_of(path, index)
        self.students: list[str] = self.earlier.get("students", [])
        self.digests: dict[str, str] = self.earlier.get("files", {})  # of each file as written
        self.set_aside: list[Path] = []

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def write(self, name: str, data: bytes, students: Collection[str] | None = None) -> Path:
        """Keep the old file too if someone edited it, or if it has more than these `students`."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.read_bytes() if target.exists() else None
        if old is not None and old != data:
            dropped = students is not None and not set(self.students) <= set(students)
            if dropped or digest(old) != self.digests.get(name):
                self._set_aside(target)
        if old != data:
            write_whole(target, data)
        self.digests[name] = digest(data)
        return target

    def offer(self, name: str, data: bytes) -> None:
        """Start a file that is the instructor's from then on."""
        if not (self.path / name).exists():
            with (self.path / name).open("xb") as file:
                file.write(data)

    def retire(self, name: str) -> None:
        """Rename a file that this run has no new version of, lest it be taken for this run's."""
        if self.digests.pop(name, None) and (self.path / name).exists():
            self._set_aside(self.path / name)

    def is_edited(self, name: str) -> bool:
        target = self.path / name
        return target.is_file() and digest(target.read_bytes()) != self.digests.get(name)

    def remove_unedited(self, name: str) -> bool:
        target = self.path / name
        if not target.is_file() or self.is_edited(name):
            return False
        target.unlink()
        del self.digests[name]
        return True

    def _set_aside(self, target: Path) -> None:
        spares = (target.with_stem(f"{target.stem}.old{n}") for n in itertools.count(1))
        self.set_aside.append(target.rename(next(x for x in spares if not x.exists())))

    def remarks(self) -> Iterator[str]:
        return (f"An earlier file differed, and is kept as {path}." for path in self.set_aside)

    def save(self, **fields: Any) -> None:
        index = {"format": FORMAT, **fields, "files": self.digests}
        write_whole(self.index, json.dumps(index, indent=1).encode())


class Folder(Files):
    """The grades of one lab."""

    def __init__(
        self,
        path: Path,
        lab: str,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """It keeps its own seed and settings, but for those given. The first seed is drawn."""
        super().__init__(path, INDEX)
        self.lab, self.results, earlier = lab, path / "results", self.earlier
        if earlier.get("lab", lab) != lab:
            raise TileError(
                f"{path} holds the grades of {earlier['lab']}; give {lab} another folder with --out"
            )
        kept = earlier.get("started", earlier.get("seed", new_seed()))
        if type(kept) is not int or kept < 0:
            raise TileError(f"{self.index} is damaged: its seed is {kept!r}")
        self.seed = kept if seed is None else seed
        before = earlier.get("settings", {})
        self.settings: dict[str, Any] = {**before, **(settings or {})}
        self.changed_settings = {x for x, value in self.settings.items() if before.get(x) != value}

    def start(self) -> None:
        """Keep the seed at once, so that an interrupted run carries on with the same cases."""
        self.path.mkdir(parents=True, exist_ok=True)
        empty = {"lab": self.lab, "students": [], "results": {}}
        self.save(**{**empty, **index_of(self.path), "started": self.seed})

    def close(self, students: Collection[str], results: dict[str, str]) -> None:
        """`results` gives the file that each scored student's mark comes from."""
        kept = {"lab": self.lab, "seed": self.seed, "settings": self.settings}
        self.save(**kept, students=list(students), results=results)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
