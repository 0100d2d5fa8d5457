"""`must_export` gives the same verdict in a notebook and in the grader's sandbox."""

import classes
import pytest
from export.launches import defined

from tilelab.classroom.exercises import open_lab
from tilelab.classroom.grading.marker import Marker
from tilelab.classroom.sandbox.containment import Containment

LAB = classes.LAB.replace("points=2,", "must_export=True,").replace("points=4", "must_export=True")
HEAD = "@tl.kernel\ndef double(x, y, size):\n    i = tl.program_id(0)\n    "
PLAIN = HEAD + "tl.store(y, i, 2 * tl.load(x, i, size))"
SLICED = HEAD + "tl.store(y, i, 2 * tl.load(x, i, size)[::-1][::-1])"
TWO_LAUNCHES = """
def negated(tile):  # a helper
    return -tile

@tl.kernel
def apply(arrays, size, f=lambda tile: tile):
    tl.store(arrays[1], tl.program_id(0), f(tl.load(arrays[0], tl.program_id(0), size)))

def negate(x, y, size):
    apply[tl.cdiv(len(x), size)]([x, y], size)
    apply[tl.cdiv(len(x), size + {0})]((y, y), f=negated, size=size + {0})
"""
ANSWERS = [
    ("double", PLAIN, None, "The values are right, in 3 runs."),
    ("double", SLICED, "unexportable", "line 4 of its cell"),
    ("negate", TWO_LAUNCHES.format(0), None, "The values are right, in 3 runs."),
    ("negate", TWO_LAUNCHES.format(1), "unexportable", "size = 5 is not. Use 8"),
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return open_lab(classes.write_lab(tmp_path_factory.mktemp("lab"), LAB))


def check_of(lab, name):
    return next(one for one in lab.checks if one.exercise.name == name)


@pytest.mark.parametrize(("name", "cell", "cause", "words"), ANSWERS)
def test_every_launch_has_to_export(lab, name, cell, cause, words):
    verdict = check_of(lab, name).exercise.run(defined(cell)[name])
    assert (verdict.passed, verdict.cause) == (cause is None, cause), verdict
    assert words in verdict.message


def test_wrong_values_are_reported_first(lab):
    answer = defined(SLICED.replace("(x, i,", "(x, 0,"))["double"]
    assert check_of(lab, "double").exercise.run(answer).cause == "wrong-index"


@pytest.mark.parametrize(
    ("level", "answers"), [("bubblewrap", ANSWERS[1:3]), ("process", ANSWERS[::3])]
)
def test_the_grader_agrees_though_the_cells_have_lines_that_are_not_python(lab, level, answers):
    if fault := Containment(level).fault():
        pytest.skip(f"{level} does not work here: {fault}")
    cells = ["import tilelab as tl", *(f"{cell}\n!ls\nx = = 1" for _, cell, *_ in answers)]
    with Marker(lab, dict(enumerate(cells, 1)), Containment(level), [1]) as marker:
        for name, cell, cause, _ in answers:
            check = check_of(lab, name)
            mark, verdict = marker.mark(check), check.exercise.run(defined(cell)[name])
            assert (mark.cause, mark.details) == (cause, verdict.details())
        unneeded = "import sys; assert not {'triton', 'torch'} & set(sys.modules)"
        assert marker.child.ask("load", "<cell 9>", 1, unneeded) is None
