"""A small private lab, and ways of handing it in."""

import contextlib
import csv
import functools
import json

import pytest
from click.testing import CliRunner

from tilelab.classroom.grading import batch, worker
from tilelab.classroom.sandbox.containment import Containment
from tilelab.classroom.source import is_hidden, read_lab
from tilelab.cli import main

LAB = """\
# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# A small lab.

# %%
import numpy as np

import tilelab as tl
from tilelab.lab import FunctionCheck, KernelCheck, check, predict, summary

guess = 3  # SOLUTION
predict(guess, 3, "tiles")


# %%
def padding(n, size):
    # BEGIN SOLUTION
    return -n % size
    # END SOLUTION


# %% tags=["check"]
def counted_padding(n, size):
    return len(range(0, n, size)) * size - n


result = check(
    FunctionCheck(
        "padding",
        spec=counted_padding,
        cases={"the tile divides n": dict(n=8, size=4), "n is ragged": dict(n=9, size=4)},
        draw=lambda rng: dict(n=rng.integers(1, 99), size=rng.integers(2, 20)),
    )
)

# %% tags=["hidden"]
check(FunctionCheck("padding", spec=counted_padding, cases={"n is vast": dict(n=777777, size=10)}))

# %%
tl.explore.elementwise(m=20, n=30, tile=(8, 8))


# %%
@tl.kernel
def double(x, y, size):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    tl.store(y, i, 2 * tl.load(x, i, size))
    # END SOLUTION


# %% tags=["check"]
result = check(
    KernelCheck(
        "double",
        inputs={"x": "n"},
        outputs={"y": "n"},
        spec=lambda x: 2 * x,
        cases=[dict(n=22, size=4)],
        grid=lambda n, size: tl.cdiv(n, size),
        max_bytes_read=lambda n: 4 * n,
        points=2,
    )
)


# %%
@tl.kernel
def negate_tiles(x, y, size):
    # BEGIN SOLUTION
    tl.store(y, tl.program_id(0), -tl.load(x, tl.program_id(0), size))
    # END SOLUTION


def negate(x, y, size):
    # BEGIN SOLUTION
    negate_tiles[tl.cdiv(len(x), size)](x, y, size)
    # END SOLUTION


# %% tags=["check"]
result = check(
    KernelCheck(
        "negate",
        inputs={"x": "n"},
        outputs={"y": "n"},
        spec=lambda x: -x,
        cases=[dict(n=22, size=4)],
        points=4,
    )
)

# %%
summary()
"""


def write_lab(folder, text=LAB):
    (folder / "small.py").write_text(text, "utf-8")
    return folder / "small.py"


def solved(lab):
    """As a student would hand it in, as plain JSON data."""
    notebook = read_lab(lab)
    notebook.cells = [cell for cell in notebook.cells if not is_hidden(cell)]
    return json.loads(json.dumps(notebook))


def code(source, **more):
    empty = dict(cell_type="code", metadata={}, outputs=[], execution_count=None)
    return {**empty, "source": source, **more}


def tilelab(*arguments, workers=False):
    """Run the command. A worker's pytest and kernel take 3 s to start, so unless `workers` is set,
    their `Grader` and `Tally` run in this process. Students' code runs in its child either way.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not workers:
            patch.setattr(batch._Worker, "_start", _work_here)
            patch.setattr(Containment, "fault", lambda self: _self_test(self.level))
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def _work_here(self):
    worker.write_notebook(self.notebook, list(self.queue), len(self.batch.lab.checks))
    with contextlib.chdir(self.desk.folder):
        grader, tally = worker.Grader(), worker.Tally(self.notebook)
    for cell in json.loads(self.notebook.read_text())["cells"][1:]:
        status = eval(cell["source"], {"grader": grader})
        assert tally._count(cell["metadata"]["tilelab"], status == "passed")


@functools.cache
def _self_test(level, fault=Containment.fault):
    return fault(Containment(level))


def grades(folder):
    with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}
