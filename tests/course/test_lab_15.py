"""The figures that lab 15 states, and its compiled ones against the real compiler.

`--hypothesis-profile thorough` compiles every row. A failure shows the figures to put in the lab.
"""

import re
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from answers import LABS
from export.conftest import own_cache  # noqa: F401
from export.launches import data
from support import optional, sweep

import tilelab as tl
from tilelab.classroom.source import read_lab
from tilelab.export.compiling import Request
from tilelab.export.jobs import run_jobs
from tilelab.export.translating import translate
from tilelab.export.verifying import Trial

BEST = (128, 256, 64)
MYSTERY = """import triton
import triton.language as tl
{}
def launch(grid, x, w, y, tm, tn):
    mystery[grid](x, w, y, *x.shape, tm, tn)
"""


@pytest.fixture(scope="module")
def lab():
    """What the solved lab defines, on a computer with no Triton. Its pictures are left out."""
    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.object(tl, "explore", create=True),
        mock.patch.object(tl, "plots", create=True),
    ):
        patch.setattr("tilelab.lab.verdicts", {})
        patch.setitem(sys.modules, "triton", None)
        patch.setitem(sys.modules, "torch", None)
        names = runpy.run_path(str(LABS["15"]))
        return SimpleNamespace(**names, score=names["summary"]().title)


def test_it_earns_every_point_without_triton(lab):
    assert lab.score == "7 of 7 points"


def test_the_kernel_that_is_wrong_when_padded_does_export(lab):
    assert "def exact_width(" in tl.to_triton(lab.exact_width, lab.ones, lab.variances, 4, 1024)


def test_one_more_column_doubles_the_tile_and_64_rows_spill(lab):
    def counted(*arguments):
        with tl.record("count") as trace:
            lab.variances_of(*arguments)
        return trace, tl.estimate(trace, "a100")

    (even, quick), (odd, slow) = counted(1024), counted(1025)
    assert (odd.footprint, odd.flops) == pytest.approx((2 * even.footprint, 2 * even.flops), 0.01)
    assert (odd.bytes_read, slow.seconds) == pytest.approx((even.bytes_read, quick.seconds), 0.05)
    (_, small), (_, large) = counted(768, 32), counted(768, 64)
    assert ("spills" in small.penalties, "spills" in large.penalties) == (False, True)
    assert large.seconds > 3 * small.seconds


def test_three_loads_come_from_dram_once(lab):
    assert lab.smoothing.bytes_read == pytest.approx(3 * lab.signal.nbytes, 1e-3)
    assert tl.estimate(lab.smoothing, "a100").dram_bytes == pytest.approx(2 * lab.signal.nbytes)


@pytest.mark.parametrize(("name", "kib"), [("a100", 163), ("h100", 227)])
def test_the_chips_limits(name, kib):
    chip = tl.load_machine(name)
    assert (chip.threads.warp, chip.threads.registers) == (32, 255)
    assert chip.space("registers").capacity == 4 * 65_536
    assert chip.space("shared").capacity == 1024 * kib


def test_the_rules_give_the_compilers_spills_and_shared_memory(lab):
    for (machine, tile, warps, stages), (_, spilled, shared) in lab.COMPILED.items():
        assert (warps in lab.good_warps(*tile[:2], 96)) == (not spilled)
        assert shared == (stages - (machine == "a100")) * 2 * (tile[0] + tile[1]) * tile[2]
    assert (lab.good_warps(128, 256, 96), lab.most_stages(*BEST, "a100")) == ([8], 4)
    assert lab.COMPILED["a100", (256, 256, 64), 16, 3][0] < 256 * 256 / 512 / 2  # "gives up"
    assert lab.COMPILED["h100", BEST, 8, 3][0] < lab.COMPILED["a100", BEST, 8, 3][0]


def test_the_model_peaks_at_the_same_tile_and_has_no_larger_one(lab):
    assert sorted(lab.ranking.best.tile[:2]) == [128, 256]
    assert max(one.tile[0] * one.tile[1] for one in lab.ranking) == 128 * 256


def test_the_model_beside_the_clock(lab):
    ratio = {tile: lab.modelled_tflops(tile) / tflops for tile, tflops in lab.MEASURED.items()}
    assert [ratio[32, 64, 32], ratio[64, 64, 32]] == pytest.approx([1, 1], abs=0.15)
    assert ratio[BEST] > 1.3
    assert lab.modelled_tflops((256, 128, 64)) == pytest.approx(lab.modelled_tflops(BEST), 0.01)
    assert lab.MEASURED[256, 128, 64] / lab.MEASURED[BEST] == pytest.approx(3 / 4, abs=0.01)
    gemm = tl.Gemm(4096, 4096, 4096)
    large, small = (
        tl.estimate(gemm, "h100", x).l2_bytes - lab.big.nbytes for x in (BEST, (64,) * 3)
    )
    assert large / small == 3 / 8


def test_the_compiled_figures_are_the_compilers(lab):
    triton = optional("triton")
    if f"Triton {triton.__version__}" != lab.TRITON:
        pytest.skip(f"the lab's figures are those of {lab.TRITON}")
    keys = sweep([("a100", BEST, 8, 3), ("a100", BEST, 16, 3), ("h100", BEST, 8, 3)], lab.COMPILED)

    def job(machine, tile, warps, stages):
        translation = translate(lab.matmul, (lab.big, lab.big, lab.big, *tile), {})
        return Request(translation, machine, stages, warps).job

    jobs = [job("t4", (32, 32, 16), 4, 3), *(job(*key) for key in keys)]
    on_t4, *results = run_jobs(jobs, interpret=False)
    found = [(x["registers"], x["spill_bytes"], x["shared_bytes"]) for x in results]
    assert dict(zip(keys, found, strict=True)) == {key: lab.COMPILED[key] for key in keys}
    assert not on_t4["instruction"]


def test_the_solutions_and_the_mystery_agree_with_step_in_tritons_interpreter(lab):
    optional("triton")

    def trial(kernel, grid, *arguments):
        return Trial(translate(kernel, arguments, {}), (grid,))

    towns = 3, data(11, 21) + 5, data(11), data(21), 4, 8
    trials = [
        trial(lab.translated, *towns),
        trial(lab.translated, *towns),
        trial(lab.row_variances, 3, data(11, 21) + 5, data(11), 4, 32),
        trial(lab.recent_means, 4, data(25), data(25), 8),
    ]
    text = "\n".join(cell.source for cell in read_lab(LABS["15"]).cells)
    trials[0].job["source"] = MYSTERY.format(re.search("(?s)```python(.*?)```", text)[1])
    results = run_jobs([one.job for one in trials], interpret=True)
    assert all(one.judge(result) for one, result in zip(trials, results, strict=True))
