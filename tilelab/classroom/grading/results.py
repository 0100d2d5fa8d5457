"""What grading concludes about a notebook, and the file that keeps it. See docs/grading.md."""

import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tilelab.checks.verdict import PASSED
from tilelab.errors import TileError

FORMAT = 1
SCORED, REVIEW, MISSING = "scored", "needs review", "missing"


@dataclass(frozen=True)
class Mark:
    """What is kept of one check's verdict."""

    exercise: str
    hidden: bool
    status: str
    possible: float
    cause: str | None = None
    details: list[str] = field(default_factory=list)
    picture: str | None = None  # a PNG in base 64
    doubt: str = ""  # why the answer may be right though it failed

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    @property
    def points(self) -> float:
        return self.possible if self.passed else 0


@dataclass(frozen=True)
class Result:
    """A notebook's outcome and its marks, which count only if that is `scored`."""

    student: str
    file: str
    outcome: str
    reason: str = ""  # why it is not scored
    notes: list[str] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def points(self, exercise: str | None = None) -> float | None:
        """The points on one exercise, or on all. None, and never 0, unless it was scored."""
        if self.outcome != SCORED:
            return None
        return round(
            sum(mark.points for mark in self.marks if exercise in (None, mark.exercise)), 6
        )

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode())

    @classmethod
    def read(cls, path: Path) -> "Result":
        fields = read_stored(path)
        try:
            return cls(**{**fields, "marks": [Mark(**mark) for mark in fields["marks"]]})
        except (KeyError, TypeError) as error:
            raise damaged(path, error) from None


def new_seed() -> int:
    """One that no student can know beforehand, and that is short enough to type."""
    return 10**8 + secrets.randbelow(9 * 10**8)


def number(value: float | None, places: int = 6) -> str:
    """Points as text: empty for None, and with no trailing zeros.

    >>> number(None), number(10.0), number(2 / 3, places=2)
    ('', '10', '0.67')
    """
    return "" if value is None else f"{value:.{places}f}".rstrip("0").rstrip(".")


def read_stored(path: Path) -> dict[str, Any]:
    """The fields of one of the grader's JSON files, if this release knows its format."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = fields.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from None
    if version != FORMAT:
        raise TileError(
            f"{path} has format {version!r}, and this tilelab reads {FORMAT}; upgrade it"
        )
    return fields


def damaged(path: Path, error: Exception) -> TileError:
    return TileError(f"{path} is damaged ({error!r}); delete it, and grade again")


def write_whole(path: Path, data: bytes) -> None:
    """An interruption leaves the old file or the new one, and never half of either."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(data)
    try:
        partial.replace(path)
    except OSError as error:  # as on Windows, while another program has the file open
        partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
