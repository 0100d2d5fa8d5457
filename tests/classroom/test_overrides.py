"""An instructor's own marks last, and every change of a mark is listed."""

import json
import shutil

import pytest
from classes import tilelab
from support import ROOT
from terms import ANA, CANVAS, ITO, NO_HALF, NO_TWICE, SAVED, in_moodle, rows, save, worksheet

from tilelab.classroom.marks.ledger import Ledger


@pytest.fixture
def mine(course):
    mine = course()
    mine.hand_in(ITO, NO_HALF)
    mine.hand_in(ANA)
    return mine


def test_an_appeal_and_a_penalty_outlast_regrades(mine):
    mine.grade(book=CANVAS)
    assert rows(mine.out / "overrides.csv") == []
    mine.override("itoken_11,half,2.5,Right but for <rounding>", "núñezana_12,,3,Copied")
    typed = (mine.out / "overrides.csv").read_bytes()
    printed = mine.grade(book=CANVAS)
    assert "  itoken_11: 6 → 8.5 (half: 0 → 2.5)\n" in printed
    assert "núñezana_12: 10 → 3 (the total is now set in overrides.csv)\n" in printed
    assert "No mark has changed" in mine.grade("--seed", 5, book=CANVAS)
    mine.hand_in(ITO, NO_TWICE)
    mine.hand_in(ANA, NO_HALF, NO_TWICE)
    assert "gives itoken_11" not in printed
    printed = mine.grade(book=CANVAS)
    assert "itoken_11: 8.5 → 2.5 (twice: 6 → 0)" in printed
    assert "gives itoken_11 2.5 for half, and the work earns 4." in printed
    assert mine.uploaded() == ["2.5", "3", ""]
    assert (mine.out / "overrides.csv").read_bytes() == typed
    said = "half: 2.5 of 4 Your instructor set this to 2.5, in place of 4. Right but for &lt;r"
    assert said in mine.page("feedback/itoken_11.html")
    assert "set this to 3, in place of 0. Copied" in mine.page("feedback/núñezana_12.html")
    history = [(x["before"], x["after"]) for x in rows(mine.out / "changes.csv")]
    assert history == [("6", "8.5"), ("10", "3"), ("8.5", "2.5"), ("3", "3")]
    assert list(mine.column("overrides").values()) == ["half", "total", ""]


@pytest.mark.parametrize("name", ["Ken Ito", '"ITO, Ken"', "kito", "11", "007", "7", "itoken"])
def test_any_name_that_fits_one_student_will_do(mine, name):
    mine.override(f"{name},Half,4,")
    mine.grade(book=CANVAS)
    assert mine.uploaded() == ["10", "10", ""]


@pytest.mark.parametrize("saved", SAVED)
def test_it_reads_the_same_however_it_was_saved(mine, saved):
    text = 'student,exercise,points,comment\n11,half,2.5,"Yes; well,\nnearly"\nAna Núñez,,3,\n'
    mine.out.mkdir()
    (mine.out / "overrides.csv").write_bytes(SAVED[saved](text).encode())
    mine.grade(book=CANVAS)
    assert mine.uploaded() == ["8.5", "3", ""]
    assert "Yes; well, nearly" in mine.page("feedback/itoken_11.html")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["itokne_11,,3,"], "row 2: “itokne_11” is nobody in these submissions. Is it “itoken_11”"),
        (["Ken Itoh,,3,"], "Is it “itoken_11”"),
        ([",half,3,"], "there is no student"),
        (["1.1,half,3,"], "is nobody"),
        (["kito,third,3,"], "mine has no exercise “third”. Write one of half, twice"),
        (["kito,,-2,"], "not how many more or fewer"),
        (["kito,,50%,"], "cannot make sense of “50%” under points"),
        (['kito,,"1,500",'], "cannot make sense of “1,500”"),
        (["kito,,nan,"], "cannot make sense"),
        (["kito,,7,5"], "decimal comma"),
        (["kito,,7,5,Appeal"], "more cells than the header"),
        (['kito,,7,"Appeal', "lng,,3,"], "never closed"),
        (["kito,,7,#NAME?"], "for a formula"),
        (["kito,half,,"], "neither points nor a comment"),
        (["kito,half,EX,"], "only a whole lab"),
        (["kito,,3,", "Ken Ito,,4,"], "row 3: row 2 has the total of itoken_11 too"),
    ],
    ids=range(16),
)
def test_a_row_that_cannot_be_followed_stops_the_run(mine, lines, words):
    mine.override(*lines)
    refused = mine.run(book=CANVAS)
    assert (refused.exit_code, words in refused.output) == (1, True), refused.output
    assert [path.name for path in mine.out.iterdir()] == ["overrides.csv"]


def test_a_number_that_lost_its_zeros_is_not_taken_for_another_student(mine):
    mine.override("13,,1,")
    assert "fits “itoken_11” and “Ng, Li_13”" in mine.run(book=CANVAS.replace("007", "013")).output


def test_a_sheet_in_another_format_or_under_another_name_is_pointed_out(mine):
    names = ["overrides.xlsx", "overrides (1).csv", "Copy of Override.CSV", "extensions.csv.csv"]
    for name in [*names, "~$overrides.xlsx", "overrides.csv.bak"]:
        mine.write(name, "")
    for printed in (mine.grade(), mine.grade(), tilelab("term", mine.out).stdout):
        assert [name for name in names if f"{name} is not read" not in printed] == []
        assert printed.count("is not read") == len(names)
    mine.override("itoken_11,,9,")
    assert mine.grade().count("is not read") == 1  # the extensions


def test_it_settles_work_that_is_damaged_missing_or_excused(mine):
    mine.files[ITO] = mine.files[ITO][:-30]
    mine.override("kito,half,4,")
    assert "there are no points for twice yet" in mine.grade(book=CANVAS)
    assert mine.uploaded() == ["", "10", ""]
    mine.override("kito,half,4,", "kito,twice,1,", '"Ng, Li_13",,12,By email', "ana,,EX,Ill")
    printed = mine.grade(book=CANVAS)
    assert "itoken_11: needs review → 5" in printed
    assert "gives Ng, Li_13 12 for the total, out of 10" in printed
    assert mine.uploaded() == ["5", "EX", "12"]
    mine.hand_in("ngli_13_903_lab.ipynb")  # which changes the name of the row
    assert "ngli_13:" not in mine.grade(book=CANVAS)
    assert (mine.uploaded(), list(mine.out.glob("*.old*"))) == (["5", "EX", "12"], [])


def test_only_the_exercises_in_doubt_need_points(mine):
    mine.hand_in(ITO, NO_HALF, NO_TWICE)
    mine.files["itoken_11_905_mine.py"] = "def half(n): return n * 0.5"
    mine.override("itoken_11,twice,1,")
    assert "no points for half yet" in mine.grade()
    mine.override("itoken_11,half,4,")
    mine.grade()
    assert mine.column()["itoken_11"] == "4"
    assert "and work on twice." in mine.page("feedback/itoken_11.html")


def test_one_member_of_a_team_can_have_a_mark_of_their_own(course):
    mine = course()
    book = worksheet(*((n, name, "Submitted", "Red") for n, name in enumerate(["Al A", "Bo B"], 1)))
    mine.hand_in(in_moodle("Red_2"), NO_HALF)
    mine.grade(book=book)
    mine.override("Red,half,2,Upheld", "bo@x.test,,1,Took no part")
    assert "Red_2: 6 → 8 (half: 0 → 2)\n  Bo B_2: 6 → 1" in mine.grade(book=book)
    assert mine.uploaded("Grade") == ["8", "1"]
    assert ["no part" in x for x in mine.uploaded("Feedback comments")] == [False, True]
    assert "no part" not in mine.page("feedback/Red_2.html")
    assert "Took no part" in mine.page("feedback/Bo_B_2.html")
    mine.override()
    assert "Bo B_2: 1 → 6" in mine.grade(book=book)
    assert [path.name for path in (mine.out / "feedback").iterdir()] == ["Red_2.html"]


def test_marks_typed_anywhere_else_are_pointed_out(mine):
    mine.grade()
    table = rows(mine.out / "grades.csv")
    table[0]["points"] = "9"
    save(mine.out / "grades.csv", table)
    printed = mine.grade(book=CANVAS.replace("kito,A,", "kito,A,9.50").replace("t,A,", "t,A,10.00"))
    assert "typed into grades.csv: 9 for the total of itoken_11" in printed
    assert "The gradebook had 9.50 for itoken_11, and the copy has 6." in printed
    assert "for núñezana_12" not in printed
    assert rows(mine.out / "grades.old1.csv")[0]["points"] == "9"


def test_nothing_of_an_earlier_run_passes_for_this_ones(mine):
    mine.grade(book=CANVAS)
    del mine.files[ANA]
    changes = json.loads(mine.grade("--json"))["changes"]
    assert [(x["student"], x["before"], x["after"]) for x in changes] == [
        ("núñezana_12", "10", "not listed")
    ]
    assert not (mine.out / "gradebook-filled.csv").exists()
    assert len(rows(mine.out / "grades.old1.csv")) == 3
    assert [path.name for path in (mine.out / "answers").iterdir()] == ["itoken_11.py"]
    assert (mine.out / "feedback/núñezana_12.html").exists()  # as her mark is, in the old sheet


def test_a_folder_of_the_release_gives_its_marks_and_their_changes(course):
    small = course(name="small")
    shutil.copytree(ROOT / "tests/released/dfc60c8/results", small.out)
    ledger = Ledger.read(small.out)
    assert ledger.possible == 8
    assert ledger.students["student"][:3] == ("scored", 4, dict(padding=2, double=2, negate=0))
    small.hand_in("student.ipynb")
    printed = small.grade()
    assert "full marks: 8 → 10\n  student: 4 → 10\n" in printed
    assert "Somebody" not in printed


def test_an_appeal_that_was_typed_into_a_folder_of_the_release_is_pointed_out(course):
    small = course(name="small")
    shutil.copytree(ROOT / "tests/released/dfc60c8/results", small.out)
    save(sheet := small.out / "grades.csv", [row | {"points": "7"} for row in rows(sheet)])
    small.hand_in("student.ipynb", NO_TWICE)
    printed = small.grade()
    assert "student: 7 → 4" in printed
    assert "undoes any points that they typed. Put those in overrides.csv" in printed
    assert rows(small.out / "grades.old1.csv")[0]["points"] == "7"


def test_a_change_that_comes_from_a_penalty_or_a_total_says_so(mine):
    mine.hand_in("ngli_LATE_13_903_lab.ipynb")
    mine.grade()
    assert "ngli_13: 10 → 8 (late penalty: 0 → 2)" in mine.grade("--late-penalty", 2)
    mine.override("ngli_13,,9,")
    assert "ngli_13: 8 → 9 (the total is now set in overrides.csv)" in mine.grade()
    mine.override()
    assert "ngli_13: 9 → 8 (the total is no longer set in overrides.csv)" in mine.grade()
