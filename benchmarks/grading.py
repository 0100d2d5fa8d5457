"""What `tilelab grade` costs: python benchmarks/grading.py [--students N] [LAB ...]

It is compared with plain nbval, or with `--against FOLDER` with another checkout of tilelab, which
grades its own version of the lab. The two run at the same time, so that a busy spell slows both.
It needs Linux, to count the CPU time of processes that outlive their parents.
"""

import argparse
import compileall
import contextlib
import csv
import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

import nbformat
import psutil
from common import header

from tilelab.classroom.source import read_lab

ROOT = Path(__file__).resolve().parent.parent
WORKERS = 2
PR_SET_CHILD_SUBREAPER = 36
sys.path.insert(0, str(ROOT / "tests"))


def hand_in(lab, students, slips, folder):
    """Solved notebooks, no two with the same text in an answer. With `slips`, a quarter has one."""
    known = import_module(f"slips.lab_{lab.name[:2]}").SLIPS
    edits = [(name, old, new) for name in known for old, new, _ in known[name]]
    folder.mkdir()
    for student in range(students):
        notebook = read_lab(lab)
        name, old, new = edits[student // 4 % len(edits)]
        for cell in notebook.cells:
            if "BEGIN SOLUTION" in cell.source:
                cell.source += f"\n# By student {student}"
            if slips and student % 4 == 3 and re.search(rf"^def {name}\(", cell.source, re.M):
                cell.source = cell.source.replace(old, new)
        nbformat.write(notebook, folder / f"student{student}.ipynb")
    return sorted(folder.iterdir())


def cost(commands, tree, folder):
    """The CPU seconds of the commands and all that they start, and their most memory in MiB."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before, peak = os.times(), 0
    options = dict(cwd=folder, env=os.environ | {"PYTHONPATH": str(tree)})
    options |= dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    running = [subprocess.Popen([sys.executable, "-m", *one], **options) for one in commands]
    while any(one.poll() is None for one in running):
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(x.memory_info().rss for x in psutil.Process().children(True)))
        time.sleep(0.2)
    assert not any(one.returncode for one in running), commands
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    return sum(os.times()[2:4]) - sum(before[2:4]), peak / 2**20


def graded(tree, number, students, slips):
    """Not under bubblewrap, where a child's time is lost to us when its namespace ends."""
    (lab,) = tree.glob(f"labs/{number}_*.py")
    with tempfile.TemporaryDirectory() as folder:
        hand_in(lab, students, slips, Path(folder, "in"))
        command = ["tilelab", "grade", lab, "in", "--out", "out", "--jobs", str(WORKERS)]
        figures = cost([[*command, "--containment", "process"]], tree, folder)
        with open(Path(folder, "out/grades.csv"), encoding="utf-8-sig") as file:
            full = sum(row["points"] == row["possible"] for row in csv.DictReader(file))
        assert full >= students - slips * (students // 4)
        return *figures, f", {full} full marks"


def plain_nbval(tree, number, students, slips):
    """At its best: pytest starts once a worker, and compares no outputs."""
    (lab,) = tree.glob(f"labs/{number}_*.py")
    with tempfile.TemporaryDirectory() as folder:
        files = hand_in(lab, students, slips, Path(folder, "in"))
        command = ["pytest", "--nbval-lax", "--nbval-current-env", "-p", "no:cacheprovider"]
        return *cost([[*command, *files[n::WORKERS]] for n in range(WORKERS)], tree, folder), ""


def shown(seconds, memory, remark):
    return f"{seconds:.1f} s of CPU, {memory:.0f} MiB{remark}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("labs", nargs="*", default=[f"{n:02}" for n in range(1, 13)])
    parser.add_argument("--students", type=int, default=20)
    parser.add_argument("--slips", action="store_true", help="a quarter has one wrong answer")
    parser.add_argument("--against", type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    header()
    rival, other = (graded, options.against) if options.against else (plain_nbval, ROOT)
    for tree in {ROOT, other}:
        compileall.compile_dir(tree / "tilelab", quiet=1)  # as installing does
    for number in options.labs:
        work = number, options.students, options.slips
        with ProcessPoolExecutor(2) as pool:
            runs = pool.submit(graded, ROOT, *work), pool.submit(rival, other, *work)
            ours, theirs = (run.result() for run in runs)
        print(f"Lab {number}: {ours[0] / theirs[0]:.2f} times", end=" ")
        print(f"({shown(*ours)}, against {shown(*theirs)})", flush=True)
