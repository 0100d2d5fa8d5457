import json

import pytest
from click.testing import CliRunner

from tilelab.cli import main
from tilelab.examples import gemm_run

SMALL = "--m=70 --n=50 --k=200 --tile=16x16x16 --iterations=1"


def gemm(options):
    return CliRunner().invoke(main, ["gemm", *options.split()])


def test_the_defaults_are_hytlasss():
    figures = json.loads(gemm("--estimate-only --json").stdout)
    sizes = dict(m=8192, n=8192, k=2048, batch=1, dtype="float16", tile=[128, 128, 32])
    assert figures["problem"] == sizes | {"flops": 2**38}
    assert (figures["schedule"]["name"], figures["schedule"]["workers"]) == (
        "data-parallel",
        4 * 132,
    )
    assert not {"passed", "measured"} & set(figures)


@pytest.mark.parametrize(
    "options",
    [
        "--alpha=2 --beta=0.707 --batch_count=2 --split_k_slices=5 --deterministic=1",
        "--batch-count 2 --split-k-slices 3 --deterministic --dtype bfloat16",
        "--scheduler stream-k --workers 7 --order swizzled --dtype float64 --alpha 0.1",
        "--dtype int8 --alpha 3 --beta -2 --layout-a column --layout_c column",
        "--dtype int8 --out-dtype float16 --alpha 0.3 --layout-b column --machine toy",
        "--alpha 1000 --beta 1",
    ],
)
def test_it_passes(options):
    figures = json.loads(gemm(f"{SMALL} {options} --json").stdout)
    assert figures["passed"]
    measured = figures["measured"]
    assert measured["gflops"] == pytest.approx(
        figures["problem"]["flops"] / measured["seconds"] / 1e9
    )


def test_the_text_labels_each_figure():
    text = gemm(f"{SMALL} --split_k_slices=2 --machine=a100").stdout
    for words in (
        "Check: Passed",
        "split-K by 2",
        "Measured on this computer",
        "Modelled for a100",
    ):
        assert words in text


def test_a_narrow_accumulator_fails_and_says_why():
    done = gemm(f"{SMALL} --acc-dtype bfloat16")
    assert done.exit_code == 1
    assert "exact only up to 256" in done.stdout
    assert "Measured" not in done.stdout


def test_integer_overflow_fails():
    assert gemm(f"{SMALL} --dtype int8 --alpha 1e9").exit_code == 1


def test_one_wrong_element_fails(monkeypatch):
    once = gemm_run.GemmRun.once

    def spoilt(run):
        result = once(run)
        result[1, 69, 3] += 8
        return result

    monkeypatch.setattr(gemm_run.GemmRun, "once", spoilt)
    monkeypatch.setattr(gemm_run, "REFERENCE_ELEMENTS", 4000)
    done = gemm(f"{SMALL} --batch_count=2")
    assert done.exit_code == 1
    assert "Wrong: 1 element. D[1, 69, 3] is" in done.stdout


@pytest.mark.parametrize("scheduler", ["heuristic", "stream_k", "split_k"])
def test_any_size_can_be_estimated(scheduler):
    sizes = " ".join(f"--{axis}={10**15}" for axis in "mnk")
    done = gemm(f"{sizes} --estimate-only --scheduler {scheduler} --order grouped --json")
    assert 0 < json.loads(done.stdout)["modelled"]["mfu"] < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--m=0", "from 1 to 10^15"),
        ("--k=1e3", "from 1 to 10^15"),
        ("--tile=128x128", "as in 128x128x32"),
        ("--tile=0x8x8", "1 or more"),
        ("--alpha=nan", "finite"),
        ("--scheduler=best-ever", "unknown scheduler"),
        ("--scheduler=stream_k --split_k_slices=2", "splits works only with"),
        ("--machine=h1000", "unknown machine"),
        ("--dtype=int8 --alpha=0.5", "whole numbers"),
        ("--m=10000000 --n=10000000", "--estimate-only"),
    ],
)
def test_bad_input(options, message):
    done = gemm(options)
    assert done.exit_code in (1, 2)
    assert message in done.stderr
