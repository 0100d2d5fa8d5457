"""The summary's count of mistakes, and how the pages read away from a notebook."""

import contextlib
import io
import linecache
import re

import pytest
from answers import LABS, answers
from browser import CHROMIUM, OFFLINE
from playwright.sync_api import sync_playwright
from terms import CANVAS, ITO, NO_HALF, PLAIN, QUESTION, text_of

from tilelab.classroom.exercises import open_lab
from tilelab.classroom.grading.results import SCORED, Mark, Result
from tilelab.classroom.reports import pages
from tilelab.classroom.reports.statistics import mistakes


def groups(number, name, **edits):
    """Who is counted together, when each student makes their edits to the lab's solution."""
    lab, results = answers(number), []
    for student, changes in edits.items():
        source, file = lab.cells[name], f"<{student}>"
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        linecache.cache[file] = len(source), None, source.splitlines(True), file
        with contextlib.redirect_stdout(io.StringIO()):
            verdict = lab.checks[name].run(lab.defined(name, compile(source, file, "exec")))
        mark = Mark(name, False, verdict.status, 1, verdict.cause, verdict.details())
        results.append(Result(student, "", SCORED, marks=[mark]))
    return [one.who for one in mistakes(open_lab(LABS[number]), results)]


def test_mistakes_of_one_cause_are_told_apart():
    unscaled, undivided = [(" / d**0.5", "")], [(" / total", "")]
    found = groups("11", "fused_attention", a=undivided, b=unscaled, c=unscaled)
    assert found == [["b", "c"], ["a"]]


def test_one_mistake_is_counted_together_however_it_is_spelt():
    tail, moved = "tl.cdiv(a.shape[1], tk)", ("@tl.kernel", "\n\n@tl.kernel")
    found = groups(
        "02",
        "tiled_matmul",
        a=[(tail, "a.shape[1] // tk")],
        b=[(tail, "b.shape[0] // tk"), moved],
        c=[("tl.dot(a_tile", "tl.dot(left")],
        d=[("tl.dot(a_tile", "tl.dot(lhs"), moved],
    )
    assert found == [["a", "b"], ["c", "d"]]


def test_a_name_that_the_lab_uses_elsewhere_is_still_the_students_own():
    lab, told = open_lab(LABS["05"]), "A step is missing after `{}`: subtracting each maximum."
    marks = {
        name: Mark("mended_softmax", False, "failed", 1, "missing-operation", [told.format(name)])
        for name in ("rows", "t", "x", "t.sum(axis=1)", "rows.sum(axis=1)", "t.sum(keepdims=1)")
    }
    found = mistakes(lab, [Result(name, "", SCORED, marks=[x]) for name, x in marks.items()])
    assert [one.who for one in found] == [
        ["rows", "t"],
        ["t.sum(axis=1)", "rows.sum(axis=1)"],
        ["x"],
        ["t.sum(keepdims=1)"],
    ]


@pytest.fixture
def mine(course):
    long = "a_question_with_a_name_that_is_very_long"
    questions = "".join(QUESTION.replace('"why"', f'"{long[:-1]}{n}"') for n in range(4))
    mine = course(PLAIN + questions)
    for n in range(12):
        mine.hand_in(f"student{n}.ipynb", (NO_HALF[0], f"return n + {n}"))
    mine.hand_in(ITO, (NO_HALF[0], "raise NotImplementedError"), answer="So.")
    mine.hand_in(
        f"{'wolfeschlegelstein' * 4}.ipynb", (NO_HALF[0], f"raise ValueError('`{long * 3}`')")
    )
    mine.override("student1,twice,5.25,Use `2 * n`")
    mine.grade(book=CANVAS)
    return mine


def test_the_summary_hides_no_mistake_and_has_a_grid(mine):
    summary = mine.page("summary.html")
    for n in range(12):
        assert f"it returned {7 + n}, and should have returned 3.5. student{n} " in summary
    assert "student1 0 5.25* 0 0 0 0 5.25 " in summary
    assert "itoken_11 needs marking ○ 6 ? ? ? ? " in summary


def test_the_pages_have_no_backticks_and_no_cells_to_run(mine):
    for path in mine.out.rglob("*.html"):
        assert not re.search("`|run its cell|this one again", path.read_text("utf-8")), path
    page = mine.page("feedback/itoken_11.html")
    assert "half is not written yet: it still has raise NotImplementedError." in page
    assert "Open your notebook in JupyterLab, and work on half." in page
    assert "tell your instructor" in mine.page("feedback/Ng_Li_13.html")


def test_text_stays_text():
    html = pages.prose("`<i>` <script> 2 ** 3 ** 4 `a**b` and `c**d`")
    assert text_of(html) == "&lt;i&gt; &lt;script&gt; 2 ** 3 ** 4 a**b and c**d"


@pytest.mark.parametrize(
    "code", ["x **2 + y**2", "x **2 + y **2", "f(x, **a, **b)", "x **n * y**-1"]
)
def test_powers_in_a_students_code_are_not_taken_for_bold(code):
    line = f"In f, line 2: return {code}"
    html = pages.explanation(Mark("f", False, "failed", 1, details=[f"Not {code}.", line]))
    assert f"<p>Not {code}.</p>" in html
    assert f"<p>In f, line 2: <code>return {code}</code></p>" in html


@pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium")
def test_the_pages_fit_a_phone(mine):
    names = ["summary.html", "marking/rubric.html", *mine.out.glob("feedback/[iw]*.html")]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for name in names:
            page.set_content(
                (mine.out / name if isinstance(name, str) else name).read_text("utf-8")
            )
            assert page.evaluate("document.documentElement.scrollWidth") == 390, name
            assert page.evaluate("document.querySelector('.grid')?.offsetWidth ?? 0") <= 390
