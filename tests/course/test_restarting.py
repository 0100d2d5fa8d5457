"""After a restart, a check needs only the lab's first cell and its own exercise."""

import re

import matplotlib.pyplot as plt
import pytest
from answers import LABS, answers, run_cell

from tilelab import lab
from tilelab.classroom.source import code_cells, read_lab, without_solutions

BUILT_ON = {"best_tile": "matmul_footprint", "grouped_matmul": "grouped_order", "cached": "tiled"}


def exercises_of(number):
    first, *cells = code_cells(read_lab(LABS[number])).values()
    for at, cell in enumerate(cells):
        if named := re.match(r"# Run this cell to check `(\w+)`", cell):
            yield pytest.param(
                number, first, cells[at - 1], cell, named[1], id=f"{number}-{named[1]}"
            )


@pytest.mark.parametrize(
    ("number", "first", "answer", "check", "name"),
    [x for number in LABS for x in exercises_of(number)],
)
def test_the_first_cell_an_exercise_and_its_check(monkeypatch, number, first, answer, check, name):
    monkeypatch.setattr(lab, "verdicts", {})
    plt.switch_backend("agg")
    exec(first, names := {"__name__": "__main__"})
    statuses = []
    for cell in ("", without_solutions(answer), answer):
        run_cell(f"{cell}\n{check}", names)
        statuses.append(lab.verdicts[name].status)
    plt.close("all")
    last = "not run yet" if name in BUILT_ON else "passed"
    assert statuses == ["not run yet", "not attempted", last], lab.verdicts[name]
    if name in BUILT_ON:
        assert f"Run the cell that defines {BUILT_ON[name]}" in lab.verdicts[name].message
    table = eval("summary()", names)
    points = {one.name: one.points for one in answers(number).checks.values()}
    assert [row[1] for row in table.rows] == list(points)
    assert table.title == f"{lab.verdicts[name].points} of {sum(points.values())} points"
    assert {row[2] for row in table.rows if row[1] != name} == {"not run yet"}


@pytest.mark.parametrize("number", LABS)
def test_the_lab_says_how_to_check_it_and_hand_it_in(number):
    text = read_lab(LABS[number]).cells[-2].source
    assert text.startswith("## Check and hand in")
    assert f"`tilelab grade {number} {LABS[number].stem}.ipynb`" in text
