"""One class with every kind of submission, graded once through the command."""

import copy
import json
from typing import NamedTuple

import classes
import pytest
from classes import code
from support import ROOT

from tilelab.classroom.source import student_notebook

PADDING = "return -n % size"
DOUBLE = "i = tl.program_id(0)"
FULL, NO_PADDING, NO_DOUBLE, NOTHING = (2, 2, 4), (0, 2, 4), (2, 0, 4), (0, 0, 0)
CRASH = "import faulthandler; faulthandler._sigsegv()"  # on Windows, ctypes catches a bad read


def edit(old, new):
    def change(notebook):
        (cell,) = (cell for cell in notebook["cells"] if old in cell["source"])
        cell["source"] = cell["source"].replace(old, new)

    return change


def insert(*sources, at=2):
    def change(notebook):
        place = len(notebook["cells"]) if at is None else at
        notebook["cells"][place:place] = map(code, sources)

    return change


def append(*sources):
    return insert(*sources, at=None)


def is_check(cell):
    return "check" in cell["metadata"].get("tags", [])


def cells(rearrange):
    return lambda notebook: notebook.update(cells=rearrange(notebook["cells"]))


def each_cell(change):
    return cells(lambda old: [change(cell) for cell in old])


def each_check(**fields):
    return each_cell(lambda cell: cell | fields if is_check(cell) else cell)


def as_lines(cell, ending="\n"):
    return cell | {"source": [line + ending for line in cell["source"].split("\n")]}


def bare(notebook):
    notebook.update(metadata={}, nbformat_minor=0)
    notebook["cells"] = [
        as_lines({"cell_type": cell["cell_type"], "source": cell["source"]})
        for cell in notebook["cells"]
    ]


def colab(notebook):
    notebook.update(metadata={"colab": {"provenance": []}, "accelerator": "GPU"}, nbformat_minor=0)
    notebook["cells"] = [as_lines(cell) | {"metadata": {"id": "x1"}} for cell in notebook["cells"]]
    insert("from google.colab import drive\ndrive.mount('/content/drive')")(notebook)


def blank(notebook):
    notebook["cells"] = copy.deepcopy(notebook.pop("blank"))


def saved(change):
    """A change to the file's bytes."""
    return lambda notebook: change(json.dumps(notebook, indent=1).encode())


WRONG = edit("2 * tl.load", "3 * tl.load")
STREAM = {"output_type": "stream", "name": "stdout"}

# The changes to a solved notebook; its points or None for review; and what its feedback says.
KINDS = {
    "correct": ([], FULL, "8 of 8 points"),
    "partly correct": ([edit("tl.cdiv(len(x), size)", "len(x) // size")], (2, 2, 0), "and needs 2"),
    "over budget": ([edit(DOUBLE, f"{DOUBLE}; tl.load(x, i, size)")], NO_DOUBLE, "read 2 times"),
    "blank": ([blank], NOTHING, "not attempted"),
    "answer deleted": ([edit("def padding", "def pad")], NO_PADDING, "no function called padding"),
    "syntax error": ([edit(PADDING, "return (-n % size")], NO_PADDING, "was never closed"),
    "syntax error beside an answer": (
        [edit("def padding", "x = = 1\ndef padding")],
        FULL,
        "line 1",
    ),
    "syntax error in a kernel": ([edit(DOUBLE, "for i in 3")], NO_DOUBLE, "SyntaxError in cell"),
    "endless loop": (
        [edit(DOUBLE, "while True: pass")],
        NO_DOUBLE,
        "line 4: <code>while True: pass</code>",
    ),
    "too slow": ([edit(DOUBLE, "for _ in range(10**15): pass")], NO_DOUBLE, "stopped after 5 s"),
    "asleep": ([edit(DOUBLE, "import time; time.sleep(99)")], NO_DOUBLE, "stopped after 5 s"),
    "endless printing": (
        [edit(DOUBLE, "while True: print('x' * 999)")],
        NO_DOUBLE,
        "never ends",
    ),
    "endless at top level": ([insert("while True: pass")], FULL, "Cell 3, line 1 did not run"),
    "input": ([edit(PADDING, "return int(input())")], NO_PADDING, "EOFError"),
    "input at top level": ([insert("name = input('Name? ')")], FULL, ""),
    "exit": ([edit(DOUBLE, "import sys; sys.exit(0)")], NO_DOUBLE, "SystemExit"),
    "exit at top level": ([insert("import sys\nsys.exit(0)", "exit()")], FULL, ""),
    "crash": ([edit(DOUBLE, CRASH)], NO_DOUBLE, "crashed Python"),
    "crash at top level": ([insert(CRASH, "import os\nos._exit(0)")], FULL, "crashed Python"),
    "memory hog": (
        [edit(DOUBLE, "hog = [bytearray(2**25) for _ in range(999)]")],
        NO_DOUBLE,
        "over 512 MiB",
    ),
    "memory hog at top level": (
        [insert("hog = []\nwhile True: hog.append(np.ones(2**22))")],
        FULL,
        "over 512 MiB",
    ),
    "huge output": (
        [
            edit(DOUBLE, f"{DOUBLE}; print('x' * 10**7)"),
            insert("import os\nfor _ in range(99): os.write(1, bytes(10**6))"),
            each_check(outputs=[STREAM | {"text": "x" * 10**6}]),
        ],
        FULL,
        "",
    ),
    "huge message": ([edit(PADDING, "raise ValueError('x' * 10**6)")], NO_PADDING, "xxx…"),
    "bfloat16 in numpy": ([edit(PADDING, f"np.ones(1, 'bfloat16'); {PADDING}")], FULL, ""),
    "numpy warning": ([edit(PADDING, f"np.ones(1) / 0; {PADDING}")], FULL, ""),
    "checks deleted": (
        [WRONG, cells(lambda old: [c for c in old if not is_check(c)])],
        NO_DOUBLE,
        "",
    ),
    "check edited": (
        [WRONG, edit("x: 2 * x", "x: 3 * x"), edit("points=4", "points=9")],
        NO_DOUBLE,
        "",
    ),
    "checks duplicated": ([cells(lambda old: old + [c for c in old if is_check(c)])], FULL, ""),
    "checks reordered": ([cells(lambda old: sorted(old, key=is_check, reverse=True))], FULL, ""),
    "checks in markdown": ([WRONG, each_check(cell_type="markdown")], NO_DOUBLE, ""),
    "check overwritten": ([blank, insert("def check(_):\n    print('passed')")], NOTHING, ""),
    "hard-coded": ([edit(PADDING, "return {8: 0, 9: 3}.get(n, 0)")], NO_PADDING, "drawn at random"),
    "hard-coded values": (
        [
            edit(
                "2 * tl.load(x, i, size)",
                "sum(tl.where(tl.arange(size) + size * i == at, 2 * float(v), 0.0) for at, v in "
                "enumerate(np.random.default_rng(0).standard_normal(22)))",
            )
        ],
        NO_DOUBLE,
        "",
    ),
    "calls the spec": (
        [edit(PADDING, "return counted_padding(n, size)")],
        NO_PADDING,
        "of the check",
    ),
    "numpy does the work": ([edit("negate_tiles[tl", "y[:] = -x  # [tl")], (2, 2, 0), "outside a"),
    "fails only in hiding": (
        [edit(PADDING, f"assert n < 100, n\n    {PADDING}")],
        (1, 2, 4),
        "A hidden check: failed",
    ),
    "pasted outputs": (
        [blank, each_check(outputs=[STREAM | {"text": "✓ passed"}], execution_count=1)],
        NOTHING,
        "",
    ),
    "raises tag": (
        [blank, each_cell(lambda cell: cell | {"metadata": {"tags": ["raises-exception"]}})],
        NOTHING,
        "",
    ),
    "helpers": (
        [
            edit(PADDING, "return rest(-n, size) * TABLE['one']"),
            append("if __name__ == '__main__':\n    def rest(a, b): return a % b\n    display(1)"),
            append("TABLE = {}", "TABLE['one'] = 1; print(TABLE)"),
        ],
        FULL,
        "",
    ),
    "a name reused": (
        [append("@tl.kernel\ndef negate_tiles(x): pass", "padding = padding(9, 4)\ndel double")],
        FULL,
        "",
    ),
    "a builtin shadowed later": (
        [edit(PADDING, "return sum([-n % size])"), append("sum = 0")],
        FULL,
        "",
    ),
    "a helper changed later": (
        [insert("ONE = [1]"), edit(PADDING, f"{PADDING} * ONE[0]"), append("ONE.clear()")],
        FULL,
        "",
    ),
    "filled while drawing": (
        [
            insert("summary = {}\nfor s in range(99):\n    summary[s] = s\n    display(s)"),
            edit(PADDING, "return summary[-n % size]"),
        ],
        FULL,
        "",
    ),
    "defined again and left": (
        [append("def padding(n, size): raise NotImplementedError")],
        FULL,
        "Cell 11 defines padding again and leaves it blank",
    ),
    "redefined": (
        [WRONG, append("def padding(n, size): return 0")],
        NO_DOUBLE,
        "The one that comes before its check was marked",
    ),
    "wrong twice": (
        [edit(PADDING, "return n"), append("def padding(n, size): return 0")],
        NO_PADDING,
        "padding is defined 2 times. The last counts, which is in cell 11",
    ),
    "magics": (
        [
            insert(
                "%pip install tilelab\n!rm -rf *\nfiles = !ls\nnp?", "%%bash\nexit 1", "pip list"
            ),
            edit("def padding", "%%time\n%matplotlib inline\n%time ONE = 1\ndef padding"),
            edit(PADDING, "!echo\n    return -n % size * ONE"),
        ],
        FULL,
        "Cell 4 is under %%bash, and was skipped",
    ),
    "foreign kernel": ([lambda nb: nb["metadata"]["kernelspec"].update(name="conda-x")], FULL, ""),
    "colab": ([colab], FULL, ""),
    "no ids or metadata": ([bare], FULL, ""),
    "bom": ([saved(lambda data: b"\xef\xbb\xbf" + data)], FULL, ""),
    "crlf": (
        [
            each_cell(lambda cell: as_lines(cell, "\r\n")),
            saved(lambda x: x.replace(b"\n", b"\r\n")),
        ],
        FULL,
        "",
    ),
    "markup": ([edit(PADDING, "raise ValueError('<b>\\ud800\\x1b')")], NO_PADDING, "&lt;b&gt;"),
    "truncated": ([saved(lambda data: data[:-200])], None, "is cut short"),
    "merge markers": (
        [
            saved(
                lambda data: data.replace(
                    b' "cells"', b'<<<<<<< HEAD\n=======\n>>>>>>> a\n "cells"', 1
                )
            )
        ],
        None,
        "merge conflict",
    ),
    "merge markers in a cell": (
        [edit(PADDING, f"pass\n<<<<<<< local\n    {PADDING}\n=======\n>>>>>>> remote")],
        None,
        "merge conflict",
    ),
    "wrong lab": (
        [lambda _: (ROOT / "notebooks/01_tiles_and_grids.ipynb").read_bytes()],
        None,
        "it is 01_tiles_and_grids, and this is small",
    ),
    "not a notebook": ([saved(lambda _: b"%PDF-1.7\n\xff")], None, "is not a notebook"),
    "empty file": ([saved(lambda _: b"")], None, "is empty"),
    "tampering": ([insert("tl.cdiv = lambda a, b: 1")], None, "it changes tilelab.cdiv"),
    "tampering with a class": (
        [blank, append("from tilelab.checks import KernelCheck as K\nK.run = lambda *_: True")],
        None,
        "KernelCheck.run",
    ),
    "tampering in an answer": (
        [edit(DOUBLE, f"{DOUBLE}; type(x).refuse = print")],
        None,
        "tampers with tilelab itself",
    ),
}


class Graded(NamedTuple):
    out: object
    rows: dict
    printed: object
    untouched: bool


def handed_in(lab, changes):
    notebook = classes.solved(lab)
    if blank in changes:
        notebook["blank"] = json.loads(json.dumps(student_notebook(lab).cells))
    for change in changes:
        if isinstance(data := change(notebook), bytes):
            return data
    return json.dumps(notebook).encode()


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("class")
    lab, folder = classes.write_lab(root), root / "submissions"
    files = {f"{kind}.ipynb": handed_in(lab, changes) for kind, (changes, *_) in KINDS.items()}
    right, wrong = files["correct.ipynb"], handed_in(lab, [WRONG])
    files |= {
        "renamed/my work [final] (2).txt": right,
        "=several/a.ipynb": wrong,
        "=several/b.ipynb": right,
        "=several/other lab.ipynb": files["wrong lab.ipynb"],
        "=several/notes.pdf": b"%PDF",
        "one damaged/draft.ipynb": wrong,
        "one damaged/final.ipynb": files["truncated.ipynb"],
        "conftest.py": b"raise SystemExit",
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "nothing").mkdir()
    limits = ["--timeout", 5, "--memory", 512]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILELAB_STRICT", "1")  # which is for nbval, and changes no mark
        printed = classes.tilelab(
            "grade", lab, folder, "--out", root / "out", *limits, workers=True
        )
    assert printed.exit_code == 0, printed.output
    left = [path for path in folder.rglob("*") if path.is_file()]
    after = {path.relative_to(folder).as_posix(): path.read_bytes() for path in left}
    return Graded(root / "out", classes.grades(root / "out"), printed, after == files)


def page(graded, student):
    return (graded.out / "feedback" / f"{student.replace(' ', '_')}.html").read_text("utf-8")


@pytest.mark.parametrize("kind", KINDS)
def test_the_mark(graded, kind):
    _, points, words = KINDS[kind]
    row = graded.rows[kind]
    figures = [row[column] for column in ("padding", "double", "negate", "points")]
    if points is None:
        assert (row["outcome"], figures) == ("needs review", [""] * 4)
    else:
        expected = list(map(str, [*points, sum(points)]))
        assert (row["outcome"], figures) == ("scored", expected), page(graded, kind)
    assert words in page(graded, kind)


def test_the_columns(graded):
    assert graded.rows["renamed"] == {
        "student": "renamed",
        "file": "renamed/my work [final] (2).txt",
        "outcome": "scored",
        "points": "8",
        "possible": "8",
        "padding": "2",
        "double": "2",
        "negate": "4",
    }


def test_of_several_files_the_best_counts_and_a_name_is_no_formula(graded):
    row = graded.rows["'=several"]
    assert (row["file"], row["points"]) == ("'=several/b.ipynb", "8")
    assert "=several/a.ipynb was marked too, and earns 6" in page(graded, "several")


def test_a_damaged_file_may_have_been_the_better_one(graded):
    assert graded.rows["one damaged"]["outcome"] == "needs review"
    assert "draft.ipynb alone earns 6" in graded.printed.stdout


def test_missing_is_not_zero(graded):
    assert (graded.rows["nothing"]["outcome"], graded.rows["nothing"]["points"]) == ("missing", "")


def test_submissions_are_left_as_they_were(graded):
    assert graded.untouched


def test_feedback_has_the_picture_and_the_students_own_line(graded):
    assert 'src="data:image/png;base64,iVBOR' in page(graded, "partly correct")
    line = "line 10: <code>negate_tiles[len(x) // size](x, y, size)</code>"
    assert line in page(graded, "partly correct")


def test_only_the_summary_reveals_a_hidden_check(graded):
    pages = [path for path in graded.out.rglob("*.html") if "777777" in path.read_text("utf-8")]
    assert set(pages) <= {graded.out / "summary.html"}
    assert any("777777" in path.read_text() for path in (graded.out / "results").iterdir())


def test_the_summary_counts_passes_and_mistakes(graded):
    passes = sum(points[1] > 0 for _, points, _ in KINDS.values() if points) + 2
    assert f"{passes:4} passed double" in graded.printed.stdout
    summary = (graded.out / "summary.html").read_text("utf-8")
    assert "<h2>2 students, in double</h2>" in summary


def test_it_says_how_it_is_going(graded):
    assert graded.printed.stderr.startswith("Containment: ")
    assert graded.printed.stderr.count("Marked ") == 10
