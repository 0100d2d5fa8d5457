"""Late work from Canvas and Moodle, its penalty, and extensions."""

import math

import pytest
from terms import ANA, CANVAS, ITO, NO_TWICE, SAVED, in_moodle, worksheet

from tilelab.classroom.marks.lateness import Lateness, Penalty, from_moodle

SENT = "Submitted for grading"
LATE_ITO = ITO.replace("_11", "_LATE_11")


@pytest.mark.parametrize(
    ("status", "late", "days"),
    [
        (SENT, False, 0),
        (f"{SENT} - Graded - Extension granted until: Monday, 2 March 2026, 9:00 AM", False, 0),
        (f"{SENT} - 1 sec late", True, 1 / 86400),
        (f"{SENT} - 2 hours 24 mins late - Graded", True, 0.1),
        ("Draft (not submitted) - 3 days late", True, 3),
        (f"{SENT} - 1 year 2 days late", True, 367),
        ("No submission - Assignment is overdue by: 2 days 1 hour", None, None),
        (f"{SENT} - rather late", None, None),
    ],
)
def test_moodles_status(status, late, days):
    assert from_moodle(status)[:2] == (late, pytest.approx(days))


@pytest.mark.parametrize(
    ("rule", "days", "extension", "points"),
    [
        ("2", 3.5, 0, 2),
        ("25%", None, 0, 5),
        ("10 % / Day", 1, 0, 2),
        ("10%/day", 1.01, 0, 4),
        ("0,5/day", 3.5, 2, 1),
        ("2", 2, 2, 0),
        ("2", 2.1, 2, 2),
        ("1/day", None, math.inf, 0),
    ],
)
def test_the_penalty_on_20_points(rule, days, extension, points):
    assert Penalty.parse(rule).on(Lateness(True, days, extension), 20) == points


def test_canvas_lateness_is_a_column_and_its_penalty_is_kept(course):
    mine = course()
    mine.hand_in(LATE_ITO, NO_TWICE)
    mine.hand_in(ANA)
    assert "Late: itoken_11. No penalty is set." in mine.grade()
    assert mine.column("late") == {"itoken_11": "yes", "núñezana_12": "no"}
    assert "itoken_11: 4 → 1.5" in mine.grade("--late-penalty", "25%")
    mine.grade(book=CANVAS)
    assert (mine.uploaded(), mine.column("penalty")["itoken_11"]) == (["1.5", "10", ""], "2.5")
    assert "Handed in late. The penalty is 2.5 points." in mine.page("feedback/itoken_11.html")
    assert "itoken_11: 1.5 → 0 (late penalty: 2.5 → 4)" in mine.grade("--late-penalty", "6")
    mine.override("itoken_11,twice,6,")  # the penalty still applies,
    assert "itoken_11: 0 → 4" in mine.grade()
    mine.override("itoken_11,,9,")  # but not to a total
    assert "itoken_11: 4 → 9" in mine.grade()
    mine.override()
    assert "itoken_11: 9 → 4" in mine.grade("--late-penalty", "0")


def test_canvas_does_not_say_how_late_so_a_person_does(course):
    mine = course()
    mine.hand_in(LATE_ITO)
    assert "needs review: Canvas does not say how late" in mine.grade("--late-penalty", "1/day")
    for row, points in (("itoken,,3,", "7"), ("itoken,1,3,", "8"), ("itoken,Any,,", "10")):
        mine.write("extensions.csv", "student,extension,days late,comment", row)
        mine.grade()
        assert mine.column() == {"itoken_11": points}


@pytest.fixture
def moodle(course):
    mine = course()
    late = f"{SENT} - 2 days 3 hours late"
    people = [(1, "Al A", late), (2, "Bo B", late), (3, "Cy C", SENT), (4, "Di D", "No submission")]
    for id, name, _ in people:
        mine.hand_in(in_moodle(f"{name}_{id}"))
    return mine, worksheet(*((*one, "") for one in people))


@pytest.mark.parametrize("saved", SAVED)
def test_moodle_lateness_with_an_extension_however_that_was_saved(moodle, saved):
    mine, book = moodle
    mine.out.mkdir()
    text = SAVED[saved]("student,extension,comment\nbo@x.test,1.5,You were ill\n")
    (mine.out / "extensions.csv").write_bytes(text.encode())
    printed = mine.grade("--late-penalty", "10%/day", book=book)
    assert mine.uploaded("Grade") == ["7", "9", "10", ""]
    assert "Di D_4 needs review: nothing says whether it was late" in printed
    assert list(mine.column("days late").values()) == ["2.12", "2.12", "0", ""]
    said = (
        "2 days 3 hours late, with an extension of 1.5 days. The penalty is 1 point. You were ill"
    )
    assert said in mine.page("feedback/Bo_B_2.html")


def test_a_penalty_is_never_lost_for_want_of_the_worksheet(moodle):
    mine, book = moodle
    mine.grade("--late-penalty", "1", book=book)
    assert "needs the Status column" in mine.run().output
    assert mine.column()["Al A_1"] == "9"


def test_what_is_no_penalty_or_no_extension_is_refused(moodle):
    mine, book = moodle
    assert "2, 25%, 0.5/day or 10%/day" in mine.run("--late-penalty", "-1", book=book).output
    for row, words in (
        ("Al A,", "give the extension"),
        ("Al A,3 March", "“3 March”"),
        ("Z,1", "nobody"),
    ):
        mine.write("extensions.csv", "student,extension", row)
        assert words in mine.run(book=book).output
