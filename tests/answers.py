"""A lab's checks, and its solutions as they are or edited, without running the rest of the lab."""

import contextlib
import functools
import io
import linecache
import re
from importlib import import_module

from slips.spellings import SPELLINGS
from support import ROOT

from tilelab.checks import KernelCheck
from tilelab.checks.execution import Runner, Stopped
from tilelab.classroom.exercises import open_lab
from tilelab.classroom.source import code_cells, read_lab

LABS = {path.name[:2]: path for path in sorted(ROOT.glob("labs/*.py"))[1:]}


def run_cell(source, names):
    """As a notebook does, which keeps the source."""
    file = f"<answer {hash(source)}>"  # the grader forgets those named "<cell"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)


class Answers:
    def __init__(self, number):
        self.lab = open_lab(LABS[number])
        self.checks = {one.name: one for one, _ in self.lab.checks}
        self.first, *cells = code_cells(read_lab(LABS[number])).values()
        self.cells = {
            name: next(cell for cell in cells if re.search(rf"^def {name}\(", cell, re.M))
            for name in self.checks
        }
        self.slips = import_module(f"slips.lab_{number}").SLIPS
        self.spellings = SPELLINGS.get(number, {})
        self.names = {"__name__": "__main__"}
        # With no source there is no search for a mend, which takes seconds. But an export needs it.
        exports = any(getattr(one, "must_export", False) for one in self.checks.values())
        self.run = run_cell if exports else exec
        self.run("\n".join([self.first, *self.cells.values()]), self.names)

    def defined(self, name, source):
        self.run(source, names := dict(self.names))
        return names[name]

    def edited(self, name, edits):
        source = self.cells[name]
        for old, new in edits:
            assert old in source, old
            source = source.replace(old, new)
        return self.defined(name, source)


answers = functools.cache(Answers)


class Undiagnosed(Runner):
    """Only whether it passes is wanted, and the search for a cause takes most of the time."""

    def begin_diagnosis(self):
        self.execute = self.refuse

    def refuse(self, job):
        raise Stopped("unknown", "")


def passes(check, answer, seed):
    with contextlib.redirect_stdout(io.StringIO()):
        return check.run(
            Undiagnosed(answer) if isinstance(check, KernelCheck) else answer, seed
        ).passed
