"""What goes back to Canvas and Moodle, put through their rules, and the files for JPlag."""

import ast
import io
import json
import zipfile

import classes
import lms
import nbformat
import pytest
from terms import ANA, CANVAS, ITO, NO_HALF, NO_TWICE, SAVED, in_moodle, text_of, worksheet

SPLIT = CANVAS.replace("Student,", "LastName,FirstName,").replace("Possible,", "Possible,,")
BOOKS = {
    "plain": CANVAS,
    "semicolons": SAVED["with semicolons and decimal commas"](CANVAS),
    "split names": SPLIT.replace('"', "").replace(", ", ","),
}


@pytest.mark.parametrize("book", BOOKS)
def test_canvas_takes_the_gradebook(course, book):
    mine = course()
    mine.hand_in(ITO, NO_HALF)
    mine.hand_in(ANA)
    mine.override("kito,half,1.25,", "lng,,ex,")
    mine.grade(book=BOOKS[book])
    assert lms.canvas_grades(mine.out / "gradebook-filled.csv") == {
        5: {11: 7.25, 12: 10, 13: "EX"},
        6: {11: "", 12: "", 13: ""},
    }


def test_a_layout_that_canvas_refuses_is_pointed_out(course):
    mine = course()
    mine.hand_in(ITO)
    assert "Canvas will refuse the copy" in mine.grade(book=SAVED["with tabs"](CANVAS))
    with pytest.raises((AssertionError, IndexError)):
        lms.canvas_grades(mine.out / "gradebook-filled.csv")


def test_canvas_gives_each_student_their_own_feedback_in_a_file_that_opens(course):
    mine, packed = course(), io.BytesIO()
    mine.files["itoken_LATE_11_900_notes.pdf"] = "%PDF"
    mine.hand_in("itoken_LATE_11_901_link 2_3.ipynb", NO_HALF)
    mine.hand_in("team_1_4711_903_lab.ipynb", NO_TWICE)
    mine.hand_in("LATE_anon_a1B2c_905_lab.ipynb", NO_TWICE, NO_HALF)
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("lab.ipynb", mine.work())
    mine.files["núñezana_12_902_all.zip"] = packed.getvalue()
    mine.files["ngli_13_904_lab.ipynb"] = "damaged, and so not final"
    mine.grade()
    uploads = {901: (11, "a.ipynb"), 902: (12, "all.zip"), 903: (4711, "a.ipynb")}
    uploads[905] = "a1B2c", "a.ipynb"
    totals = {}
    for user, (shown, data) in lms.canvas_comments(
        mine.out / "feedback-canvas.zip", uploads
    ).items():
        if shown.endswith(".zip"):
            html = zipfile.ZipFile(io.BytesIO(data)).read("feedback.html").decode()
        else:
            nbformat.validate(notebook := nbformat.reads(data.decode(), 4))
            html = notebook.cells[0].source
            assert "\n\n" not in html
        totals[user] = text_of(html).partition(" of 10 points")[0].split()[-1]
    assert totals == {11: "6", 12: "10", 4711: "4", "a1B2c": "0"}


def test_moodle_takes_the_grades_the_comments_and_the_files(course):
    mine = course()
    people = [(31, "Ken Ito", "Submitted", "", "<p>See me.</p>"), (32, "李 明", "Submitted", "")]
    book = worksheet(*people, (33, "Li Ng", "No submission", "", "Where is it?"))
    mine.hand_in(in_moodle("Ken Ito_31"), NO_HALF)
    mine.hand_in("李 明_32_assignsubmission_file_lab.ipynb")
    mine.override("Ken Ito,half,1,<script>")
    mine.grade(book=book)
    filled = mine.out / "gradebook-filled.csv"
    taken = lms.moodle_grades(filled)
    assert [grade for grade, _ in taken.values()] == [7, 10, None]
    assert text_of(taken[31][1]) == (
        "See me. Marks for mine: 7 of 10. half: 1 of 4. Your instructor set this to 1, in place of "
        "0. &lt;script&gt; twice: 6 of 6. See also the feedback file."
    )
    assert taken[33][1] == "Where is it?"
    files = lms.moodle_files(mine.out / "feedback-moodle.zip", {31: ["ken"], 32: ["ming"]})
    assert "7 of 10 points" in files["ken"]["feedback.html"]
    assert "10 of 10 points" in files["ming"]["feedback.html"]

    mine.override("Ken Ito,,11,")
    exported = worksheet((*people[0][:4], f"{text_of(taken[31][1])} Soon."), people[1])
    assert "Moodle will skip the mark of Ken Ito_31" in mine.grade(book=exported)
    grade, comment = lms.moodle_grades(filled)[31]
    assert (grade, comment.count("Marks for")) == (None, 1)
    assert text_of(comment).startswith("See me. Soon. Marks for mine: 11 of 10. Your instructor")


def test_moodle_gives_a_teams_feedback_to_its_members(course):
    mine = course()
    teams = {5: "Red", 6: "Red", 7: "Blue", 8: "Default group"}
    mine.hand_in(in_moodle("Red_7"), NO_HALF)
    mine.hand_in(in_moodle("Blue_5"))
    mine.hand_in(in_moodle("Default group"))
    book = worksheet(*((id, f"P{id} Q", "Submitted", team) for id, team in teams.items()))
    printed = mine.grade(book=book)
    assert "return feedback to Default group" in printed
    assert "wrong students: that of Blue_5 to P5 Q; that of Red_7 to P7 Q. Read" in printed
    files = lms.moodle_files(mine.out / "feedback-moodle.zip", {7: [5, 6], 5: [7]})
    assert {x: "6 of 10" in own["feedback.html"] for x, own in files.items()} == {5: 1, 6: 1, 7: 0}


def test_a_translated_worksheet_is_told_its_column_for_comments(course):
    mine = course()
    mine.hand_in(in_moodle("Ken Ito_31"))
    book = "ID,Name,Status,Bewertung,Bestwertung,Kommentar\nTeilnehmer/in31,Ken Ito,Da,,10,\n"
    mine.grade("--column", "Bewertung", "--comments", "kommentar", book=book)
    assert "10 of 10" in mine.uploaded("Kommentar")[0]
    assert (
        "a column called 'x'"
        in mine.run("--column", "Bewertung", "--comments", "x", book=book).output
    )


def test_each_students_own_code_is_a_python_file(course):
    mine = course()
    notebook = json.loads(mine.work(NO_HALF))
    notebook["cells"] += [classes.code("%matplotlib inline\nsize = 4\nthis is (not Python")]
    notebook["cells"][0]["source"] += "\nimport math"
    mine.files["ito.ipynb"] = json.dumps(notebook)
    mine.grade()
    code = (mine.out / "answers/ito.py").read_text("utf-8")
    kinds = [getattr(node, "name", type(node).__name__) for node in ast.parse(code).body]
    assert kinds == ["Import", "half", "twice", "Expr", "Assign"]
    assert "return n // 2" in code
    assert "# this is (not Python" in code


def test_a_script_beside_the_notebook_is_part_of_the_students_code(course):
    mine = course()
    mine.hand_in("ito/lab.ipynb")
    mine.hand_in("ng/lab.ipynb")
    mine.files["ito/mine.py"] = "def helper(n):\r\n    return n\r\n"
    mine.grade()
    code = ast.parse((mine.out / "answers/ito.py").read_text("utf-8"))
    assert [node.name for node in code.body] == ["half", "twice", "helper"]
