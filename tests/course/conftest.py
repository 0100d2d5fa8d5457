import contextlib
import functools
import io
from typing import NamedTuple

import matplotlib.pyplot as plt
import pytest
from support import ROOT

from tilelab import lab
from tilelab.classroom.source import read_lab


class Solved(NamedTuple):
    cells: list
    names: dict
    checks: dict
    printed: str


@pytest.fixture(scope="session")
def solved():
    """A function that runs a lab's source as it stands, once, and keeps its checks."""
    plt.switch_backend("agg")

    @functools.cache
    def run(number):
        (path,) = (ROOT / "labs").glob(f"{number}_*.py")
        names, checks, printed = {"__name__": "__main__"}, {}, io.StringIO()

        def check(exercise):
            checks[exercise.name] = exercise
            return exercise.run(names[exercise.name])

        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(printed):
            patch.setattr(lab, "check", check)
            exec(compile(path.read_text("utf-8"), path, "exec"), names)
        plt.close("all")
        cells = [cell.source for cell in read_lab(path).cells if cell.cell_type == "code"]
        return Solved(cells, names, checks, printed.getvalue())

    return run
