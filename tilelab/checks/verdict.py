"""What a check concludes."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tilelab.dtypes import Array
from tilelab.errors import PlacementError, TileError
from tilelab.executors.call import line_of, user_frames
from tilelab.trace.ops import Line, Shape
from tilelab.trace.summary import Trace

PASSED, FAILED, NOT_ATTEMPTED = "passed", "failed", "not attempted"


class Finding(NamedTuple):
    """Why an answer fails. docs/diagnosis.md lists the causes."""

    cause: str
    message: str
    line: Line | None = None


class WrongElements(NamedTuple):
    """One output array, element by element."""

    name: str
    wrong: Array
    unwritten: Array  # wrong, and stored to by no program
    tile: Shape  # of the stores to it; () if there were none


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the answer passed. `trace` is that of the case described, if it ran to its end."""

    name: str
    status: str  # "passed", "failed" or "not attempted"
    possible: float
    message: str
    cause: str | None = None
    line: Line | None = None
    case: str = ""
    trace: Trace | None = None
    marks: WrongElements | None = None  # what its picture marks
    repeat: str = ""  # how to meet the case again, if it was drawn

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    @property
    def points(self) -> float:
        return self.possible if self.passed else 0

    def __bool__(self) -> bool:
        return self.passed

    def details(self) -> list[str]:
        """The lines that go under the headline."""
        lines = self.message.splitlines()
        if self.line and self.status == FAILED and str(self.line) not in self.message:
            lines.append(f"In {self.line.function or 'the cell'}, {self.line}")
        return [*lines, *[f"With {self.case}."] * bool(self.case), *self.repeat.splitlines()]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.status}", *self.details()])


def not_attempted(name: str, possible: float, stub: Finding | None = None) -> Verdict:
    """`stub` is the `NotImplementedError` that the answer raised, perhaps in another function."""
    line = stub.line if stub else None
    where = " in place of `raise NotImplementedError`" if stub else ""
    unwritten = (line and line.function) or name
    advice = f"Write {unwritten}{where}, run its cell, and then run this one again."
    return Verdict(name, NOT_ATTEMPTED, possible, advice, line=line)


def away_from_the_notebook(line: str) -> str:
    """A line of a verdict, for a page that has no cells to run.

    >>> away_from_the_notebook(not_attempted("half", 1).message)
    'half is not written yet.'
    """
    if unwritten := re.fullmatch(r"Write (\S+)( in place of .*)?, run its cell, .*", line):
        still = ": it still has `raise NotImplementedError`" if unwritten[2] else ""
        return f"{unwritten[1]} is not written yet{still}."
    line = re.sub(r"^To repeat it, run ", "To repeat it in your notebook, run ", line)
    return re.sub(r"^In the cell, ", "In its cell, ", line)


def crashed(error: BaseException) -> Finding:
    """An exception from a student's code, with the line of theirs that it came from."""
    kind = "" if isinstance(error, TileError) else f"{type(error).__name__}: "
    frames = user_frames(error)
    text = "\n".join([f"{kind}{error}", *getattr(error, "__notes__", [])])
    line = line_of(frames[-1]) if frames else None
    if isinstance(error, PlacementError):
        return Finding(error.rule, text, error.line or line)
    return Finding("error", text, line)
