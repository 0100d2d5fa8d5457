"""`tilelab term`."""

import itertools
import shutil
from pathlib import Path

import lms
import pytest
from classes import tilelab
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT
from terms import ANA, CANVAS, ITO, NO_HALF, NO_TWICE, SAVED, in_moodle, rows, save, worksheet

from tilelab.classroom.marks.term import best_kept

EDITS = {10: [], 6: [NO_HALF], 4: [NO_TWICE]}


def graded(course, name, book=None, **points):
    lab = course(name=name)
    for file, earned in points.items():
        lab.hand_in(file, *EDITS[earned])
    lab.grade(book=book)
    return lab


def totals(*arguments):
    run = tilelab("term", *arguments)
    assert run.exit_code == 0, run.output
    return {row["student"]: row["percent"] for row in rows("tilelab-term/term.csv")}, run.stdout


@pytest.fixture
def labs(course):
    return [
        graded(course, "a", CANVAS, **{ITO: 10, ANA: 4}),
        graded(course, "b", **{ITO: 6, "paznúñezana_12_902_lab.ipynb": 10}),  # a new name
        graded(course, "c", CANVAS, **{ITO: 4}),
    ]


@pytest.mark.usefixtures("labs")
@pytest.mark.parametrize(
    ("options", "ito", "ana"),
    [
        ([], "66.67", "46.67"),
        (["--weights", "1,1,2"], "60", "35"),
        (["--drop", "1"], "80", "70"),
        (["--weights", "20%,30%,50%", "--drop", "1"], "76", "76"),
    ],
)
def test_weights_and_the_lowest_dropped(options, ito, ana):
    found, printed = totals("a", "b", "c", *options)
    assert found == {"Ito, Ken": ito, "Núñez, Ana": ana, "Ng, Li": "0"}
    assert "Not in the grades of b at all, and so given 0: Ng, Li (13)." in printed


@given(
    st.lists(st.tuples(st.integers(0, 10), st.integers(1, 9)), min_size=1, max_size=6),
    st.integers(0, 4),
)
def test_no_other_choice_of_labs_to_drop_is_kinder(labs, drop):
    shares, weights = ({n: lab[at] / 10 for n, lab in enumerate(labs)} for at in (0, 1))

    def mean(kept):
        return sum(shares[x] * weights[x] for x in kept) / sum(weights[x] for x in kept)

    kept, found = best_kept(shares, weights, drop)
    assert len(kept) == max(1, len(labs) - drop)
    best = max(map(mean, itertools.combinations(shares, len(kept))))
    assert (found, mean(kept)) == pytest.approx((best, best))


def test_an_excused_lab_is_left_out_and_an_open_one_holds_the_total_up(labs):
    a, _, c = labs
    c.grade(book=CANVAS.replace("kito,A,", "kito,A,EX"))
    a.files[ANA] = "damaged"
    a.grade(book=CANVAS)
    Path("book.csv").write_text(CANVAS, "utf-8")
    found, printed = totals("a", "b", "c", "--gradebook", "book.csv", "--column", "Total")
    assert (found["Ito, Ken"], found["Núñez, Ana"]) == ("80", "")
    assert "Núñez, Ana (12) has no total: a needs review." in printed
    assert lms.canvas_grades(Path("tilelab-term/gradebook-filled.csv"))[6] == {
        11: 40,
        12: "",
        13: 0,
    }
    assert totals("a", "b", "c", "tilelab-term", "--drop", 1)[0]["Ito, Ken"] == "100"


def test_marks_that_are_behind_their_sheets_are_refused(labs):
    a, b, _ = labs
    a.override("kito,,1,")
    assert "overrides.csv has changed since the lab was graded" in tilelab("term", "a").output
    a.grade(book=CANVAS)
    assert totals("a")[0]["Ito, Ken"] == "10"
    table = rows(b.out / "grades.csv")
    save(b.out / "grades.csv", table)  # saved by a spreadsheet, and no more
    assert totals("b")[0]["itoken"] == "60"
    save(b.out / "grades.csv", [table[0] | {"half": "4"}, table[1]])
    assert "somebody typed 4 for half of itoken_11" in tilelab("term", "b").output


def test_moodles_ids_change_from_lab_to_lab_and_teams_have_members(course):
    first = worksheet((1, "Al A", "Submitted", ""), (2, "Bo B", "Submitted", ""))
    second = worksheet((2, "Al A", "Submitted", "Red"), (1, "Bo New", "Submitted", "Red"))
    graded(course, "a", first, **{in_moodle("Al A_1"): 10, in_moodle("Bo B_2"): 4})
    graded(course, "b", second, **{in_moodle("Red_9"): 6})
    graded(course, "c", **{in_moodle("Al A_7"): 4, "bo.ipynb": 10})
    Path("book.csv").write_text(second, "utf-8", newline="")
    found, _ = totals(
        "a", "b", "c", "--weights", "1,1,2", "--gradebook", "book.csv", "--column", "Grade"
    )
    assert found == {"Al A": "60", "Bo B": "75"}
    assert lms.moodle_grades(Path("tilelab-term/gradebook-filled.csv")) == {
        2: (6, ""),
        1: (7.5, ""),
    }


def test_two_students_of_one_name_are_not_guessed_at(course):
    for name in "ab":
        graded(course, name, **{in_moodle("Li Ng_1"): 10, in_moodle("Li Ng_2"): 4, "al.ipynb": 6})
    found, printed = totals("a", "b")
    assert found == {"al": "60", "Li Ng": ""}
    assert "cannot be told from another's" in printed


@pytest.mark.parametrize("saved", SAVED)
def test_a_folder_of_the_release_counts_however_its_sheet_was_saved(course, saved):
    shutil.copytree(ROOT / "tests/released/dfc60c8/results", "old")
    sheet = Path("old/grades.csv")
    sheet.write_bytes(SAVED[saved](sheet.read_text()).encode())
    graded(course, "new", **{"student.ipynb": 10})
    assert totals("old", "new")[0] == {"student": "75"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a", "--weights", "1,2"], "one number for each of the 1 folders"),
        (["a", "--weights", "nan"], "numbers above 0"),
        (["a", "./a"], "given twice"),
        (["a", "--drop", 1], "would leave none"),
        (["."], "it has no grading.json"),
        (["a", "--out", "a"], "holds the grades of a lab"),
        (["a", "--column", "x"], "go together"),
    ],
)
def test_what_cannot_be_added_up_is_refused(course, arguments, words):
    graded(course, "a", **{ITO: 10})
    assert words in tilelab("term", *arguments).output
