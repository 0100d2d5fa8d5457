"""The labs as sources, as shipped notebooks, and as solved notebooks."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from support import ROOT

import tilelab as tl
from tilelab.classroom.release import is_current
from tilelab.classroom.source import read_lab

SOURCES = sorted((ROOT / "labs").glob("*.py"))
each_source = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
each_lab = pytest.mark.parametrize("source", SOURCES[1:], ids=lambda path: path.stem)


def shipped(source):
    return nbformat.read(ROOT / "notebooks" / f"{source.stem}.ipynb", as_version=4)


@each_source
def test_the_notebook_has_not_drifted_from_its_source(source):
    assert is_current(source, ROOT / "notebooks"), "run `tilelab release`"


def test_every_notebook_has_a_source_and_a_place_on_the_welcome_page():
    names = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))
    assert names == [f"{source.stem}.ipynb" for source in SOURCES]
    assert re.findall(r"\]\((\w+\.ipynb)\)", SOURCES[0].read_text("utf-8")) == names[1:]


@each_source
def test_a_shipped_notebook_is_small_and_shows_its_widgets_as_pictures(source):
    assert len(nbformat.writes(shipped(source))) < 600_000
    assert '"image/png"' in nbformat.writes(shipped(source))
    for cell in shipped(source).cells:
        assert "SOLUTION" not in cell.source
        if "check" in cell.metadata.get("tags", []):
            assert cell.metadata.jupyter.source_hidden
            assert cell.source.startswith("# Run this cell to check")  # the line that still shows
        if "</details>" in cell.source:  # or what follows would look like more of the hint
            assert not re.search(r"</details>\s*(?!<details>)\S", cell.source)
        if re.fullmatch(r"(?s)(.*\n)?tl\.explore\.\w+\(.*\)", cell.source):
            assert set(cell.outputs[-1].data) == {"image/png", "text/plain"}


@each_lab
def test_an_untouched_lab_reports_nothing_attempted(source, solved):
    checks = solved(source.name[:2]).checks
    assert 4 <= len(checks) <= 6
    assert not set(checks) & set(dir(tl))
    summary = shipped(source).cells[-1].outputs[0].data["text/plain"]
    assert summary.startswith("0 of ")
    assert re.findall(r"(\w+) +not attempted", summary) == list(checks)


@each_lab
def test_the_source_predicts_rightly(source, solved):
    predictions = re.findall(r"(.) .*you said", solved(source.name[:2]).printed)
    assert predictions == ["✓"] * source.read_text("utf-8").count("  # SOLUTION")
    assert len(predictions) >= 4


@each_lab
def test_the_solutions_pass_whatever_the_seed(source, solved):
    lab = solved(source.name[:2])
    for name, check in lab.checks.items():
        seeds = [(11,), (222,)] if hasattr(check, "inputs") else [()]
        assert all(check.run(lab.names[name], *seed) for seed in seeds), name


@each_lab
def test_the_solved_notebook_passes_under_nbval(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    notebook = read_lab(source)
    full_marks = "from tilelab.lab import verdicts\nassert verdicts and all(verdicts.values())"
    notebook.cells.append(nbformat.v4.new_code_cell(full_marks))
    nbformat.write(notebook, tmp_path / "solved.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "solved.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    assert f" {cells} passed" in done.stdout, done.stdout
    assert done.returncode == 0


def test_lab_10_runs_without_numba():
    (source,) = ROOT.glob("labs/10_*.py")
    hidden = (
        f"import sys, runpy; sys.modules['numba'] = None; names = runpy.run_path({str(source)!r})"
    )
    ending = "; print(names['summary'](), names['T'].race({'x': names['naive']}))"
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", hidden + ending], capture_output=True, encoding="utf-8"
    )
    assert "6 of 6 points" in done.stdout, done.stderr
    assert "pip install numba" in done.stdout


def test_lab_11s_kernels_run_vectorized(solved):
    names, x = solved("11").names, np.ones((70, 20), "float32")
    with tl.record("fast") as trace:
        names["row_softmax"][5](x, x.copy(), 16, 32)
        names["online_softmax"][5](x, x.copy(), 16, 8)
        names["fused_attention"][5](x, x, x, x.copy(), 16, 8)
        names["causal_attention"][5](x, x, x, x.copy(), 16, 8)
    assert trace.fallbacks == []


@pytest.mark.parametrize("name", ["fused_attention", "causal_attention"])
def test_attention_in_base_2_is_right_too(solved, name):
    lab = solved("11")
    (solution,) = (cell for cell in lab.cells if f"def {name}(" in cell)
    names = dict(lab.names)
    exec(
        solution.replace("tl.exp(", "tl.exp2(").replace("/ d**0.5", "* 1.44269504 / d**0.5"), names
    )
    assert all(lab.checks[name].run(names[name], seed) for seed in range(0, 80, 4))


@pytest.mark.parametrize("name", ["fused_attention", "causal_attention"])
def test_attention_may_not_write_its_scores_out(solved, name):
    lab = solved("11")

    @tl.kernel
    def spill(scores):
        tl.store(scores, (0, 0), tl.zeros(scores.shape))

    def answer(q, k, v, out, tm, tn):
        spill[1](np.empty((len(q), len(k)), "float32"))
        lab.names[name][tl.cdiv(len(q), tm)](q, k, v, out, tm, tn)

    verdict = lab.checks[name].run(answer)
    assert verdict.cause == "over-budget"
    assert "bytes written is over the budget" in verdict.message


def test_a_passing_verdict_says_what_kind_of_time_it_gives(solved):
    lab = solved("06")
    verdict = lab.checks["double_buffered"].run(lab.names["double_buffered"])
    assert "Modelled, unvalidated: a program takes 1.36 µs of 1.43 µs allowed." in verdict.message
