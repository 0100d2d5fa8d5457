"""Each lab with its solutions in, from top to bottom. pytest collects the shipped ones itself."""

import os
import subprocess
import sys

import nbformat
import pytest
from answers import LABS
from nbformat.v4 import new_code_cell

from tilelab.classroom.source import read_lab

PYTEST = """
import pytest
from tilelab.classroom.grading import skip_slow_import
skip_slow_import()
raise SystemExit(pytest.main(["-p", "nbval.plugin", "--nbval", "--nbval-current-env", "-x"]))
"""
BEFORE = """
import tilelab.lab
def _noting(*what, show=tilelab.lab._show):
    _shown.append(what)
    show(*what)
_shown, tilelab.lab._show = [], _noting
"""
AFTER = """
assert tilelab.lab.verdicts and all(tilelab.lab.verdicts.values())
_guesses = [(status, line) for status, line, _ in _shown if "you said" in line]
assert [status for status, _ in _guesses] == ["passed"] * {}, _guesses
"""


@pytest.mark.parametrize("number", LABS)
def test_it_passes_under_strict_nbval_and_predicts_rightly(number, tmp_path):
    guesses = LABS[number].read_text("utf-8").count("  # SOLUTION")
    assert guesses >= 4
    notebook = read_lab(LABS[number])
    notebook.cells = [new_code_cell(BEFORE), *notebook.cells, new_code_cell(AFTER.format(guesses))]
    nbformat.write(notebook, tmp_path / "solved.ipynb")
    settings = dict(TILELAB_STRICT="1", PYTEST_ADDOPTS="", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    done = subprocess.run(
        [sys.executable, "-c", PYTEST],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        errors="replace",
    )
    cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    assert f" {cells} passed" in done.stdout, done.stdout
    assert done.returncode == 0


def test_lab_10_runs_without_numba():
    source = str(LABS["10"])
    hidden = f"import sys, runpy; sys.modules['numba'] = None; names = runpy.run_path({source!r})"
    ending = "; print(names['summary'](), names['T'].race({'x': names['naive']}))"
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", hidden + ending], capture_output=True, encoding="utf-8"
    )
    assert "6 of 6 points" in done.stdout, done.stderr
    assert "pip install numba" in done.stdout
