"""`tilelab grade` against plain nbval, and as the class grows: python benchmarks/grading.py"""

import contextlib
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import psutil
from common import header

from tilelab.classroom.source import read_lab

LABS = sorted((Path(__file__).parent.parent / "labs").glob("*.py"))[1:]
WORKERS = 2


def hand_in(lab, students, folder):
    folder.mkdir()
    for student in range(students):
        nbformat.write(read_lab(lab), folder / f"student{student}.ipynb")
    return sorted(folder.iterdir())


def watched(commands, folder):
    """Seconds until all have ended, and the most memory that they and their children held."""
    started, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [
        subprocess.Popen([sys.executable, "-m", *one], cwd=folder, **quiet) for one in commands
    ]
    while any(one.poll() is None for one in running):
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(x.memory_info().rss for x in psutil.Process().children(True)))
        time.sleep(0.1)
    assert not any(one.returncode for one in running), commands
    return time.perf_counter() - started, peak / 2**20


def graded(lab, students):
    with tempfile.TemporaryDirectory() as folder:
        hand_in(lab, students, Path(folder, "in"))
        command = ["tilelab", "grade", lab, "in", "--out", "out", "--jobs", str(WORKERS)]
        figures = watched([command], folder)
        with open(Path(folder, "out/grades.csv")) as file:
            assert sum(row["points"] == row["possible"] for row in csv.DictReader(file)) == students
        return figures


def plain_nbval(lab, students):
    """At its best: pytest starts once a worker, and compares no outputs."""
    with tempfile.TemporaryDirectory() as folder:
        files = hand_in(lab, students, Path(folder, "in"))
        command = ["pytest", "--nbval-lax", "--nbval-current-env", "-p", "no:cacheprovider"]
        return watched([[*command, *files[n::WORKERS]] for n in range(WORKERS)], folder)


if __name__ == "__main__":
    header()
    for lab in LABS:
        ours, theirs = graded(lab, 20)[0], plain_nbval(lab, 20)[0]
        print(f"{lab.stem}: {ours / 20:.2f} s a submission, {theirs / ours:.1f} times nbval's pace")
    for students in (20, 60, 200):
        seconds, memory = graded(LABS[1], students)
        print(f"{students} submissions: {seconds:.0f} s, {memory:.0f} MiB")
