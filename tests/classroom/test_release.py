import nbformat
import pytest
from click.testing import CliRunner

import tilelab as tl
from tilelab.classroom.source import student_notebook
from tilelab.cli import main

LAB = """\
# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# Double it – or not.

# %%
guess = 42  # SOLUTION


def double(x):
    # BEGIN SOLUTION
    secret = 2

    return secret * x
    # END SOLUTION


print("guess is", guess)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labs").mkdir()
    (tmp_path / "labs/mine.py").write_text(LAB, "utf-8")
    return tmp_path / "labs/mine.py"


def tilelab(*arguments):
    return CliRunner().invoke(main, arguments)


@pytest.mark.filterwarnings("error:Proactor event loop")
def test_release_strips_runs_and_notices_drift(source):
    assert tilelab("release", "--check").exit_code == 1
    assert tilelab("release").exit_code == 0
    notebook = nbformat.read("notebooks/mine.ipynb", as_version=4)
    nbformat.validate(notebook)
    code = notebook.cells[1]
    assert "    raise NotImplementedError  # replace this with about 2 lines\n" in code.source
    assert "secret" not in code.source
    assert code.outputs[0].text == "guess is None\n"
    assert (notebook.metadata.tilelab.format, notebook.metadata.tilelab.lab) == (1, "mine")
    assert tilelab("release", "--check").exit_code == 0

    source.write_text(LAB.replace("Double", "Treble"), "utf-8")
    assert "out of date for labs" in tilelab("release", "--check").output
    assert tilelab("release").exit_code == 0  # an untouched release is replaced

    notebook.cells[1].source = "my work"
    nbformat.write(notebook, "notebooks/mine.ipynb")
    assert "may hold someone's work" in tilelab("release").output
    assert nbformat.read("notebooks/mine.ipynb", as_version=4) == notebook


@pytest.mark.parametrize(("flags", "run"), [([], False), (["--outputs"], True)])
def test_a_handout_is_not_run_unless_that_is_asked_for(source, flags, run):
    assert tilelab("release", "--out", "handouts", *flags).exit_code == 0
    code = nbformat.read("handouts/mine.ipynb", as_version=4).cells[1]
    assert (bool(code.outputs), bool(code.execution_count)) == (run, run)
    assert tilelab("release", "--out", "handouts", "--check").exit_code == 0


def test_an_answer_in_a_text_cell_gets_a_warning(source):
    source.write_text(LAB.replace("# Double it", "# x = 3  # SOLUTION\n# Double it"), "utf-8")
    result = CliRunner().invoke(main, ["release"])
    assert result.exit_code == 0
    assert "Warning: cell 1 is text, and shows a `# SOLUTION` line" in result.stderr


def test_a_source_as_windows_saves_it(source):
    clean = student_notebook(source)
    source.write_text(LAB, "utf-8-sig", newline="\r\n")
    assert student_notebook(source) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    # END SOLUTION\n", "", "cell 2: `# BEGIN SOLUTION` has no `# END SOLUTION`"),
        ("    # BEGIN SOLUTION\n", "", "cannot make sense of '# END SOLUTION'"),
        ("# BEGIN SOLUTION", "### begin solution", "cannot make sense of '### begin solution'"),
        ("guess = 42", "print(42)", "cannot make sense of 'print"),
        ("# %%\n", "# %% [markdown]\n", "a cell that is not code"),
        ("format: 1", "format: 3", "it has format 3"),
        ("tilelab:", "other:", "it has none"),
        ("format: 1", "format: [", "cannot read the lab"),
    ],
)
def test_mistakes_in_a_source(source, old, new, message):
    source.write_text(LAB.replace(old, new), "utf-8")
    with pytest.raises(tl.TileError, match=message):
        student_notebook(source)


def test_a_lab_that_fails_without_its_solutions_is_not_released(source):
    source.write_text(LAB + "double(1)\n", "utf-8")
    result = tilelab("release", str(source), "--out", "handouts")
    assert result.exit_code == 1
    assert "does not run with its solutions taken out" in result.output
    assert not (source.parent.parent / "handouts").exists()
