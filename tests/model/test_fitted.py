"""The fitted model, the search over it, and its explanations."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import scheduling

import tilelab as tl
from tilelab.hardware import Costs, Fit, machine_names
from tilelab.hardware.fits import OF_A_DTYPE, OF_THE_CHIP
from tilelab.measuring.fitting import RANGES

FITTED = ["a100", "h100", "mi210", "rtx2080ti", "t4", "v100"]


def test_a_fit_of_format_1_by_hand():
    fit = Fit(compute=0.5, l2=2, dram=0.8, launch_us=3, turnover_us=4, step_bytes=128, throttle=1)
    chip = dataclasses.replace(tl.load_machine("toy"), fits={"float32": fit})
    result = tl.estimate(tl.Gemm(256, 256, 256, "float32"), chip, (32, 32, 32))
    compute, matrix = 2 * 256**3 / 200e9, 4 * 256**2
    three = compute * (1 + compute / (compute + 1e-3)), 17 * matrix / 80e9 * 2, 3 * matrix / 8e9
    assert list(result.terms.values()) == pytest.approx([*three, 3e-6, 4e-6])
    assert result.seconds == pytest.approx(sum(x**3 for x in three) ** (1 / 3) + 7e-6)
    text = repr(result.explain())
    assert "÷ (0.5 × 400 GFLOP/s) × 1.14 for throttling) ÷ 100% busy" in text
    assert "∛((192 µs)³ + (111 µs)³ + (98.3 µs)³) + 4 µs of turnover + 3 µs to launch" in text


def test_a_fit_of_the_whole_chip_by_hand():
    """Two programs on four cores. A's rows of 16 bytes fill half a sector, and B's a line."""
    fit = Fit(0.5, 0.8, 0.8, 99, whole_chip=True, shared_loads=0.5, part_lines=0.25, one_core=1.5)
    chip = tl.load_machine("toy")
    chip = dataclasses.replace(chip, fits={"float32": fit}, costs=Costs(32, 128))
    result = tl.estimate(tl.Gemm(64, 32, 64, "float32"), chip, (32, 32, 4))
    a, b, c = 64 * 64 * 4, 64 * 32 * 4, 64 * 32 * 4
    assert (result.l2_bytes, result.sector_bytes) == (a + 2 * b + c, 2 * a + 2 * b + c)
    asked = (result.sector_bytes + 0.25 * 6 * a) * (1 - 0.5 * b / result.l2_bytes)
    assert result.terms["L2"] == pytest.approx(asked / (0.8 * 40e9) / 0.75)
    assert result.terms["launch"] == chip.launch_seconds
    assert [row[::2] for row in result.explain().rows[3:7]] == [
        ("sectors", "57,344 B"),
        ("part lines", "81,920 B"),
        ("shared loads", f"{asked:,.0f} B"),
        ("L2 in use", "75%"),
    ]


@pytest.mark.parametrize("name", machine_names())
def test_each_constant_is_physical_and_each_picture_has_the_label(name):
    machine = tl.load_machine(name)
    assert ("float16" in machine.fits) == bool(machine.evidence) == (name in FITTED)
    for dtype in machine.matrix_peaks:
        result = tl.estimate(tl.Gemm(1024, 4096, 4096, dtype), name)
        drawn = [
            text.get_text() for text in tl.plots.roofline(result, ax=Figure().subplots()).texts
        ]
        for shown in (repr(result), repr(result.explain()), " ".join(drawn)):
            assert ("unvalidated" in shown) == (result.label != "modelled")
        if not any(dtype in one.dtypes for one in machine.evidence):
            assert result.label == "modelled, unvalidated"
    for fit in machine.fits.values():
        for constant in (*OF_THE_CHIP, *OF_A_DTYPE):
            assert RANGES[constant][1] <= getattr(fit, constant) <= RANGES[constant][2]
        assert all((fit.whole_chip, fit.data, fit.method, fit.rows, fit.median_error))


def test_bfloat16_borrows():
    half, brain = (tl.estimate(tl.Gemm(999, 999, 999, x), "h100") for x in ("float16", "bfloat16"))
    assert half.seconds == brain.seconds


def test_the_step_on_an_h100():
    """microsoft/vidur 7d47513 measured 49 and 65 µs."""
    before, at, after = (
        tl.estimate(tl.Gemm(m, 4096, 4096), "h100").seconds for m in (1008, 1024, 1040)
    )
    assert (at, after) == pytest.approx((49e-6, 65e-6), rel=0.12)
    assert after / at > 1.2 > 1.01 > at / before


def test_a_fitted_machine_groups_its_tiles_only_where_that_helps():
    def order(side, machine):
        return tl.estimate(tl.Gemm(side, side, side), machine, (128, 128, 32)).schedule.order.name

    assert [order(1024, "a100"), order(8192, "a100"), order(8192, "mi300x")] == [
        "along_n",
        "grouped(8)",
        "along_n",
    ]


@pytest.mark.parametrize("name", machine_names())
def test_the_search_is_sorted_legal_and_repeatable(name):
    gemm = tl.Gemm(300, 2000, 5000, "bfloat16" if name == "tpu_v5e" else "float16")
    ranking = tl.search(gemm, name)
    times = [one.seconds for one in ranking]
    assert times == pytest.approx(sorted(times))
    assert all(one.fits for one in ranking)
    assert ranking.best.seconds <= tl.estimate(gemm, name).seconds
    assert tl.estimate(ranking.best.schedule, name).seconds == ranking.best.seconds
    assert len({one.schedule.name for one in ranking}) >= 5
    ax = tl.plots.ranking(ranking, ax=Figure().subplots())
    hatched = sum(bool(cell.get_hatch()) for cell in ax.patches)
    assert 0 < hatched == len(ranking.sides) ** 2 - len(ranking.by_tile)


@given(
    st.tuples(*[st.integers(1, 3000)] * 3),
    st.tuples(*[st.integers(8, 130)] * 3),
    scheduling(),
    st.sampled_from(["toy", "a100"]),
)
def test_losses_add_up_and_none_is_negative(sizes, tile, choices, machine):
    result = tl.estimate(tl.Gemm(*sizes), machine, tile, **choices)
    assert sum(result.losses.values()) == pytest.approx(result.seconds)
    assert min(result.losses.values()) > -1e-9 * result.seconds


@pytest.mark.parametrize(
    ("sizes", "good", "poor", "cause"),
    [
        ((512, 512, 512), dict(tile=(64, 64, 32)), dict(tile=(8, 8, 32)), "reuse"),
        ((512, 512, 520), dict(tile=(64, 64, 8)), dict(tile=(64, 64, 512)), "padding"),
        ((256, 256, 512), dict(tile=(128, 128, 32)), dict(tile=(128, 256, 32)), "waves"),
        ((512, 512, 512), dict(tile=(64, 64, 32)), dict(tile=(64, 64, 32), splits=4), "reduction"),
    ],
)
def test_a_change_of_one_thing_has_one_cause(sizes, good, poor, cause):
    first, second = (tl.estimate(tl.Gemm(*sizes), "toy", **choices) for choices in (good, poor))
    change = tl.compare(first, second)
    assert change.parts == pytest.approx(dict.fromkeys(change.parts, 0) | {cause: change.seconds})
    assert change.cause == tl.compare(second, first).cause == cause
    assert change.seconds > 0
    assert cause in repr(change)


def test_a_comparison_says_which_side_does_not_fit():
    small, large = (tl.estimate(tl.Gemm(512, 512, 512), "toy", (t, t, 32)) for t in (32, 512))
    first, second, _ = tl.compare(small, large).table().notes
    assert ("Does not fit" in first, "Does not fit" in second) == (False, True)
