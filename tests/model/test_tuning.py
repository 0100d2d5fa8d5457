"""`tl.tune`, and its pictures."""

import itertools

import numpy as np
import pytest
from launchers import counted, endless, norm
from support import matmul

import tilelab as tl
from tilelab import units
from tilelab.executors import progress
from tilelab.model import tuning
from tilelab.plots import style

LISTS = dict(tm=[4, 24, 64, 256], tn=[16, 64], tk=[16, 32])


def product(n, tm, tn, tk):
    assert tm != 24, "<b>not</b> a power of two"
    a, b, c = (tl.placeholder((n, n), "float32") for _ in "abc")
    matmul[tl.cdiv(n, tm), tl.cdiv(n, tn)](a, b, c, tm, tn, tk)


@pytest.fixture(scope="module")
def ranking():
    return tl.tune(product, "toy", n=256, **LISTS)


@pytest.fixture
def ax():
    return style.offscreen((6, 5))[0].add_subplot()


def test_each_choice_is_ranked_by_its_own_count_or_rejected(ranking):
    tried = [tuple(one.choice.values()) for one in [*ranking, *ranking.rejected]]
    assert sorted(tried) == sorted(itertools.product([256], *LISTS.values()))
    for one in ranking:
        assert one.estimate.launches == counted(product, "toy", **one.choice).launches
    times = [float(f"{one.estimate.seconds:.9g}") for one in ranking]
    assert times == sorted(times)
    assert times[0] < times[-1] / 2
    assert (ranking.best, ranking[:2], len(ranking)) == (ranking[0], list(ranking)[:2], 10)


def test_a_rejection_has_its_reason(ranking):
    reasons = {(one.choice["tm"], one.choice["tn"]): one.reason for one in ranking.rejected}
    assert list(reasons) == [(24, 16), (24, 64), (256, 64)]
    assert reasons[24, 16].startswith("AssertionError: <b>not</b> a power of two")
    assert "assert tm != 24" in reasons[24, 16]
    assert reasons[256, 64].startswith("does not fit: 104 KiB in scratchpad")


def test_it_prints_as_a_table(ranking):
    lines, best = repr(ranking).splitlines(), ranking[0]
    assert lines[0] == "product(n=256) on toy: the fastest 10 of 10 (modelled)"
    assert lines[1].startswith("  tm={tm}, tn={tn}, tk={tk} ".format(**best.choice))
    assert units.duration(best.estimate.seconds) in lines[1]
    assert "Rejected: 6 choices." in lines
    assert all(note in repr(ranking) for note in best.estimate.notes())
    assert "&lt;b&gt;not" in ranking._repr_html_()


def test_an_endless_loop_or_an_empty_grid_is_rejected(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SECONDS", 0.2)
    (rejected,) = tl.tune(endless, "toy", tm=[8]).rejected
    assert "Does this loop ever end?" in rejected.reason
    monkeypatch.undo()
    nothing = tl.tune(norm, "toy", n=0, tm=[1, 2], tn=64)
    assert "no choice is left" in repr(nothing)
    with pytest.raises(IndexError, match=r"every choice was rejected\. tm=1: its grid is empty"):
        nothing[0]
    with pytest.raises(tl.TileError, match="nothing to draw"):
        tl.plots.ranking(nothing)


def test_a_tuple_is_one_value_and_the_table_says_so():
    found = tl.tune(norm, "toy", n=8, tm=(1, 2), tn=64)
    assert [one.choice["tm"] for one in found.rejected] == [(1, 2)]
    assert "Put the values to try in a list" in repr(found)


def test_a_choice_with_a_race_carries_a_warning():
    fill = tl.kernel(lambda x, size: tl.assemble(tl.zeros(size), 4 * tl.program_id(0), x))
    found = tl.tune(lambda size: fill[2](tl.placeholder((8,), "float32"), size), "toy", size=[4, 8])
    assert {one.choice["size"]: len(one.warnings) for one in found} == {4: 0, 8: 1}
    assert "size=8: Hazard: " in repr(found)


@pytest.mark.parametrize("quiet", [0, 10**6])
def test_only_slow_work_shows_its_progress(quiet, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    tl.tune(norm, "toy", n=8, tm=[1, 2, 4], tn=1024)
    assert ("tuning norm: 3 of 3 choices" in capsys.readouterr().err) == (not quiet)


def test_too_many_choices_are_refused_before_any_is_tried():
    with pytest.raises(tl.TileError, match="up to 10,000 choices, and these lists make 1,000,000"):
        tl.tune(pytest.fail, "toy", reason=range(1000), pytrace=range(1000))
    with pytest.raises(tl.TileError, match="tune needs a machine"):
        tl.tune(norm, n=8, tm=1, tn=64)


def fastest(ranking, **values):
    times = [x.estimate.seconds for x in ranking if values.items() <= x.choice.items()]
    return min(times, default=np.nan)


def test_a_curve_has_the_fastest_at_each_value(ranking, ax):
    assert tl.plots.ranking(ranking, over="tm", ax=ax) is ax
    curve, _, crosses = ax.lines
    np.testing.assert_allclose(curve.get_ydata(), [fastest(ranking, tm=x) for x in LISTS["tm"]])
    assert list(crosses.get_xdata()) == [1]
    assert ax.get_xlabel() == "tm\nEach is the fastest over tn, tk."


def test_a_map_has_each_pairs_share_of_the_best_speed(ranking, ax):
    tl.plots.ranking(ranking, ax=ax)
    shares = {
        (column, row): f"{ranking[0].estimate.seconds / fastest(ranking, tm=tm, tn=tn):.0%}"
        for (row, tm), (column, tn) in itertools.product(*map(enumerate, list(LISTS.values())[:2]))
    }
    drawn = {text.get_position(): text.get_text() for text in ax.texts}
    assert drawn == {at: share for at, share in shares.items() if share != "nan%"}
    assert sum(cell.get_hatch() == "///" for cell in ax.patches) == 3


@pytest.mark.parametrize(
    ("over", "message"),
    [("n", "the choices are tm, tn, tk"), (list(LISTS), "one list or two"), (["tm"] * 2, "or two")],
)
def test_a_picture_is_over_one_list_or_two(ranking, over, message):
    with pytest.raises(tl.TileError, match=message):
        tl.plots.ranking(ranking, over=over)
