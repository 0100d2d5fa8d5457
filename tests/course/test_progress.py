"""`tilelab copy`, and the welcome page's view of what has been passed."""

import nbformat
from answers import LABS, answers
from click.testing import CliRunner
from support import ROOT

from tilelab.cli import main
from tilelab.lab import progress


def test_progress_follows_the_saved_verdicts(tmp_path):
    assert CliRunner().invoke(main, ["copy", str(tmp_path)]).exit_code == 0
    untouched = {name[:2]: figure for name, figure, _ in progress(tmp_path).rows}
    assert untouched == {n: f"0 of {len(answers(n).checks)}" for n in LABS}

    (path,) = tmp_path.glob("11_*")
    mine = (ROOT / "notebooks" / path.name).read_text("utf-8")  # as if it had been run
    mine = mine.replace("○ merged: not attempted", "✓ merged: passed")
    path.write_text(mine.replace("○ row_softmax: not attempted", "✗ row_softmax: failed"), "utf-8")
    (tmp_path / "broken.ipynb").write_text("{")
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "scratch.ipynb")
    again = CliRunner().invoke(main, ["copy", str(tmp_path)]).output
    assert f"{len(LABS) + 1} left as they were" in again
    rows = progress(tmp_path).rows
    assert rows[10] == (path.stem, "1 of 6", "merged")
    assert [row[:2] for row in rows[len(LABS) :]] == [("broken", "cannot be read")]
