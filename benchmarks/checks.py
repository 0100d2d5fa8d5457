"""How long a check takes to answer: python benchmarks/checks.py

It times every exercise of every lab on its solution, and on each slip that the tests make in it.
"""

import contextlib
import io
import re
import statistics
import sys
from functools import partial
from pathlib import Path

import matplotlib
from common import header, medians

from tilelab import lab
from tilelab.classroom.source import read_lab

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))


def answers(source, slips):
    """Yield (kind, exercise, answer) for one lab."""
    cells = [cell.source for cell in read_lab(source).cells if cell.cell_type == "code"]
    names, exercises = {}, []
    lab.check = lambda one: exercises.append(one) or one.run(names[one.name])
    with contextlib.redirect_stdout(io.StringIO()):
        run_cell("\n".join(cells), names)
    for exercise in exercises:
        yield "right", exercise, names[exercise.name]
        (cell,) = (cell for cell in cells if re.search(rf"^def {exercise.name}\(", cell, re.M))
        for old, new, _ in slips[exercise.name]:
            run_cell(cell.replace(old, new), edited := dict(names))
            yield "wrong", exercise, edited[exercise.name]


if __name__ == "__main__":
    from answers import run_cell
    from course.test_wrong_answers import SLIPS

    header()
    matplotlib.use("agg")
    times = {"right": [], "wrong": []}
    for number, slips in SLIPS.items():
        for kind, exercise, answer in answers(next(ROOT.glob(f"labs/{number}_*.py")), slips):
            times[kind].append(
                (
                    medians(partial(exercise.run, answer), repeats=1 + 2 * (kind == "right"))[0],
                    exercise.name,
                )
            )
    for kind, measured in times.items():
        median, (slowest, name) = statistics.median(t for t, _ in measured), max(measured)
        most = statistics.quantiles((t for t, _ in measured), n=10)[-1]
        spread = f"median {1e3 * median:.0f} ms, 9 in 10 within {1e3 * most:.0f} ms, "
        spread += f"slowest {1e3 * slowest:.0f} ms ({name})"
        print(f"{len(measured)} {kind} answers: {spread}")
