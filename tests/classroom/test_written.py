"""Written questions: declaring them, finding the answers, and marking those in sheets."""

import json
import zipfile
from pathlib import Path

import classes
import nbformat
import pytest
from terms import ANA, CANVAS, ITO, PLAIN, QUESTION, SAVED, in_moodle, rows, save

import tilelab as tl
from tilelab.classroom.exercises import open_lab
from tilelab.classroom.source import student_notebook
from tilelab.lab import summary, written

LAB = PLAIN + QUESTION
BLANK = written.blank("why", 2)
KEN, NUNEZ = "itoken_11", "núñezana_12"


@pytest.fixture
def mine(course):
    mine = course(LAB)
    mine.hand_in(ITO, answer="The edge,\nI think.")
    mine.hand_in(ANA, answer="=1+1")
    return mine


def sheets(mine):
    found = sorted((mine.out / "marking").glob("*.csv"))
    return {path.name: [row["student"] for row in rows(path)] for path in found}


def test_students_and_gradescope_get_neither_rubric_nor_model_answer(mine):
    handout = student_notebook(mine.lab)
    nbformat.validate(handout)
    assert [cell.source for cell in handout.cells[-3:]] == ["Why is it so?", BLANK, "That is all."]
    assert "has to mark why" in classes.tilelab("gradescope", mine.lab).stderr
    with zipfile.ZipFile("autograder.zip") as bundle:
        assert b"edge" not in bundle.read("lab.ipynb")
    mine.grade()
    guide = "Why is it so? Rubric One point for the edge. Model answer Because of the ragged edge."
    assert guide in mine.page("marking/rubric.html")
    assert "edge" not in mine.page(f"feedback/{NUNEZ}.html")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format: 2", "format: 1", "needs `format: 2`"),
        (" points=2\n", "\n", "cell 6: why needs its points"),
        ("points=2\n", 'points="2"\n', "needs its points"),
        ('"why"', '"why not"', "letters, digits and underscores"),
        ('"why"', '"half"', "both an exercise and a question"),
        ('"why"', '"points"', "is taken"),
        ("question=", "questoin=", "to ask a written question"),
        ('[markdown] question="why"', 'question="why"', "a question is a text cell"),
        ('["rubric"]', '["Rubric"]', "a rubric is a text cell"),
        ('[markdown] tags=["rubric"]', 'tags=["rubric"]', "a rubric is a text cell"),
        ("points=2\n", 'points=2 tags=["solution"]\n', "students have to see why"),
        ("# That is all.\n", QUESTION, "is taken"),
    ],
    ids=range(12),
)
def test_a_question_that_is_declared_wrongly_is_refused(tmp_path, old, new, words):
    with pytest.raises(tl.TileError, match=words):
        open_lab(classes.write_lab(tmp_path, LAB.replace(old, new)))


def text(source, **more):
    return dict(cell_type="markdown", source=source, **more)


OURS = {"metadata": {"tilelab": {"question": "why"}}}


@pytest.mark.parametrize(
    ("cells", "answer", "elsewhere"),
    [
        ([text(BLANK)], "", ""),
        ([text("So.", **OURS)], "So.", ""),
        ([text([f"{BLANK}  \r\n", "So."])], "So.", ""),
        ([text(BLANK), text("So."), text(""), text("And so.")], "So.\n\nAnd so.", ""),
        ([text(BLANK), classes.code("It is so, isn't it")], "It is so, isn't it", ""),
        ([text(BLANK), classes.code("# So.")], "# So.", ""),
        ([text(BLANK), classes.code("x = 1"), text("Later")], "", "Later"),
        ([text(BLANK), text("Reworded", id="cell-9")], "", "Reworded"),
        ([text("Why? So."), text(BLANK)], "", "Why? So."),
        ([text("So.")], None, "So."),
    ],
    ids=range(10),
)
def test_an_answer_is_found_where_students_put_it(cells, answer, elsewhere):
    found = written.written_in([text("Why?"), *cells, text("End")], {"Why?", "End"})
    assert (found.answers.get("why"), found.elsewhere) == (answer, elsewhere)


def test_the_notebooks_summary_tells_of_an_answer_that_is_lacking(mine, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", "saved.ipynb")
    for answer, words in ((None, "It had no answer"), ("So.", "It was answered")):
        Path("saved.ipynb").write_text(mine.work(answer=answer))
        assert f"A person marks why, for points of its own. {words}" in repr(summary())


def test_no_total_is_final_until_its_answers_are_marked(mine):
    printed = mine.grade(book=CANVAS)
    assert "0 scored, 2 to be marked" in printed
    assert "marking/why.csv has 2 answers to mark" in printed
    answers = [row["answer"] for row in rows(mine.out / "marking/why.csv")]
    assert answers == ["The edge,\nI think.", "'=1+1"]
    assert (mine.uploaded(), mine.column()[KEN], mine.column("half")[KEN]) == ([""] * 3, "", "4")
    assert not (mine.out / "feedback-canvas.zip").exists()
    mine.mark(**{KEN: ("0.8", "Say which `edge`"), NUNEZ: ("", "Not sure yet")})
    typed = (mine.out / "marking/why.csv").read_bytes()
    assert f"{KEN}: needs marking → 10.8" in mine.grade(book=CANVAS)
    mine.hand_in(ITO, ("return n / 2", "return n"), answer="The  edge, I think.  ")
    mine.grade("--seed", 3, book=CANVAS)
    assert mine.uploaded() == ["5.67", "", ""]  # 6.8 of 12
    assert "why: 0.8 of 2 Say which edge" in mine.page(f"feedback/{KEN}.html")
    assert "Not sure" not in mine.page(f"feedback/{NUNEZ}.html")
    assert (mine.out / "marking/why.csv").read_bytes() == typed
    assert list(sheets(mine)) == ["why.csv"]


def test_an_answer_that_changed_is_flagged_and_marked_again(mine):
    mine.grade()
    mine.mark(**{KEN: ("1", "Thin"), NUNEZ: ("0", "")})
    mine.grade()
    first = mine.files[ITO]
    mine.hand_in(ITO, answer="The ragged edge.")
    printed = mine.grade()
    assert "answer to why has changed since it was marked 1 in row 2 of marking/why.csv" in printed
    assert f"{KEN}: 11 → needs marking" in printed
    (row,) = rows(mine.out / "marking/why-2.csv")
    assert (row["answer"], row["note"]) == (
        "The ragged edge.",
        "CHANGED since it was marked 1 (Thin).",
    )
    mine.mark("why-2.csv", **{KEN: ("2", "")})
    assert f"{KEN}: needs marking → 12" in mine.grade()
    mine.hand_in(ITO)  # wiped, which is a change like any other
    assert f"{KEN}: 12 → needs marking" in mine.grade()
    mine.files[ITO] = first
    assert f"{KEN}: needs marking → 11" in mine.grade()


def test_points_outlast_the_end_of_blind_marking(course):
    mine = course(LAB)
    mine.hand_in(in_moodle("Participant_31"), answer="So.")
    mine.hand_in(in_moodle("Participant_32"), answer="So.")
    mine.grade()
    mine.mark(Participant_31=("2", ""), Participant_32=("1", ""))
    mine.grade()
    mine.files = dict(
        zip(map(in_moodle, ["Li Ng_31", "Al Bo_32"]), mine.files.values(), strict=True)
    )
    assert "No mark has changed" in mine.grade()
    assert mine.column() == {"Al Bo_32": "11", "Li Ng_31": "12"}


def test_points_are_not_taken_for_another_student_or_scale(mine):
    mine.grade()
    mine.mark(**{KEN: ("2", ""), NUNEZ: ("0", "")})
    ken, ana = rows(sheet := mine.out / "marking/why.csv")
    save(sheet, [ken | {"code": ana["code"]}, ana | {"code": ken["code"]}])
    assert f"row 2: it names {KEN}, and has the code of {NUNEZ}" in mine.run().output
    save(sheet, [ken, ana])
    mine.lab.write_text(LAB.replace("points=2", "points=10"))
    assert "row 2: it was marked out of 2, and why now has 10 points" in mine.run().output
    save(sheet, [ken | {"points": "10", "out of": "10"}, ana | {"out of": "10"}])
    mine.grade()
    assert mine.column() == {KEN: "20", NUNEZ: "10"}


def test_the_sheet_of_another_lab_gives_no_points(course, mine):
    other = course(LAB, "other")
    other.hand_in(ANA, answer="=1+1")
    for one in (mine, other):
        one.grade()
    mine.mark(to=other.out.resolve() / "marking/why.csv", **{NUNEZ: ("2", "")})
    assert "1 marked answer fitted no submission or no question of this lab" in other.grade()
    assert other.column("outcome") == {NUNEZ: "needs marking"}


def test_markers_share_the_answers_out(mine):
    mine.hand_in("ngli_13_903_lab.ipynb", answer="So.")
    mine.grade()
    mine.grade("--markers", "Al, bo")
    assert sheets(mine) == {"why-Al.csv": [KEN, NUNEZ], "why-bo.csv": ["ngli_13"]}
    mine.mark("why-Al.csv", **{KEN: ("1", "")})
    mine.hand_in("late_14_904_lab.ipynb", answer="So.")
    mine.grade()
    assert sheets(mine)["why-Al-2.csv"] == ["late_14"]
    mine.grade("--markers", "cy")  # which leaves alone the sheet that has been begun
    assert sheets(mine) == {"why-Al.csv": [KEN, NUNEZ], "why-cy.csv": ["late_14", "ngli_13"]}
    assert mine.column()[KEN] == "11"


def test_copies_of_one_sheet_are_merged_and_a_disagreement_is_not_settled(mine):
    mine.grade()
    mine.mark(to="al.csv", **{KEN: ("1", "Thin"), NUNEZ: ("0", "")})
    mine.mark(to="bo (1).CSV", **{KEN: ("1.0", "Short"), NUNEZ: ("2", "")})
    printed = mine.grade()
    assert "0 in row 3 of marking/al.csv and 2 in row 3 of marking/bo (1).CSV" in printed
    assert mine.column() == {KEN: "11", NUNEZ: ""}
    assert "Thin Short" in mine.page(f"feedback/{KEN}.html")
    mine.override(f"{NUNEZ},why,1.5,")
    assert "disagree" not in mine.grade()
    assert mine.column()[NUNEZ] == "11.5"


@pytest.mark.parametrize("saved", SAVED)
def test_a_sheet_reads_the_same_however_it_was_saved(mine, saved):
    mine.grade()
    mine.mark(**{KEN: ("1.5", "Yes; well, “nearly”"), NUNEZ: ("0", "")})
    sheet = mine.out / "marking/why.csv"
    save(sheet, rows(sheet)[::-1])
    sheet.write_bytes(SAVED[saved](sheet.read_bytes().decode()).encode())
    mine.grade()
    assert mine.column() == {KEN: "11.5", NUNEZ: "10"}
    assert "Yes; well, “nearly”" in mine.page(f"feedback/{KEN}.html")


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (dict(points="3"), "why.csv, row 2: 3 is more than the question's 2 points"),
        (dict(points="1/2"), "cannot make sense of “1/2”"),
        (dict(points="1", code=""), "Copy the row whole"),
    ],
    ids=range(3),
)
def test_points_that_cannot_be_used_stop_the_run(mine, typed, words):
    mine.grade()
    first, second = rows(mine.out / "marking/why.csv")
    save(mine.out / "marking/why.csv", [first | typed, second])
    assert words in mine.run().output


def test_only_an_answer_that_is_surely_blank_gets_0_unread(course):
    mine = course(LAB)
    for name in ("blank", "pdf/lab", "two/a"):
        mine.hand_in(f"{name}.ipynb")
    mine.files["pdf/answers.pdf"] = "%PDF"
    mine.hand_in("two/b.ipynb", answer="Only here.")
    mine.hand_in("misplaced.ipynb", ("Why is it so?", "Why is it so? The edge."))
    older = json.loads(mine.solved)
    del older["cells"][-2]
    mine.files["older.ipynb"] = json.dumps(older)
    mine.grade()
    assert mine.column() == dict(blank="10", misplaced="", older="", pdf="", two="")
    found = {x["student"]: x["answer"] + x["note"] for x in rows(mine.out / "marking/why.csv")}
    assert found["two"] == "Only here."
    assert "The edge.The answer's cell is empty, so this is other text" in found["misplaced"]
    assert "no cell for this answer" in found["older"]
    assert "other files were handed in" in found["pdf"]


def test_a_student_who_grades_their_own_notebook_is_told_what_is_left(course):
    mine = course(LAB)
    mine.hand_in("me.ipynb", answer="So.")
    assert "why: for a person to mark\n10 of 10 points from the checks" in mine.grade()
