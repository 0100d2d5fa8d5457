"""The labs as sources, and as shipped notebooks."""

import re

import nbformat
import numpy as np
import pytest
from answers import answers
from support import ROOT, sweep

import tilelab as tl
from tilelab.classroom.release import is_current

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
def test_an_untouched_lab_reports_nothing_attempted(source):
    checks = answers(source.name[:2]).checks
    assert 4 <= len(checks) <= 6
    assert not set(checks) & set(dir(tl))
    summary = shipped(source).cells[-1].outputs[0].data["text/plain"]
    assert summary.startswith("0 of ")
    assert re.findall(r"(\w+) +not attempted", summary) == list(checks)


def test_lab_11s_kernels_run_vectorized():
    names, x = answers("11").names, np.ones((70, 20), "float32")
    with tl.record("fast") as trace:
        names["row_softmax"][5](x, x.copy(), 16, 32)
        names["online_softmax"][5](x, x.copy(), 16, 8)
        names["fused_attention"][5](x, x, x, x.copy(), 16, 8)
        names["causal_attention"][5](x, x, x, x.copy(), 16, 8)
    assert trace.fallbacks == []


@pytest.mark.parametrize("name", ["fused_attention", "causal_attention"])
def test_attention_in_base_2_is_right_too(name):
    lab = answers("11")
    answer = lab.edited(name, [("tl.exp(", "tl.exp2("), ("/ d**0.5", "* 1.44269504 / d**0.5")])
    assert all(lab.checks[name].run(answer, seed) for seed in range(0, sweep(12, 80), 4))


@pytest.mark.parametrize("name", ["fused_attention", "causal_attention"])
def test_attention_may_not_write_its_scores_out(name):
    lab = answers("11")

    @tl.kernel
    def spill(scores):
        tl.store(scores, (0, 0), tl.zeros(scores.shape))

    def answer(q, k, v, out, tm, tn):
        spill[1](np.empty((len(q), len(k)), "float32"))
        lab.names[name][tl.cdiv(len(q), tm)](q, k, v, out, tm, tn)

    verdict = lab.checks[name].run(answer)
    assert verdict.cause == "over-budget"
    assert "bytes written is over the budget" in verdict.message


def test_a_passing_verdict_says_what_kind_of_time_it_gives():
    lab = answers("06")
    verdict = lab.checks["double_buffered"].run(lab.names["double_buffered"])
    assert "Modelled, unvalidated: a program takes 1.36 µs of 1.43 µs allowed." in verdict.message
