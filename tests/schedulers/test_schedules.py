import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scheduling

import tilelab as tl
from tilelab import schedulers
from tilelab.schedulers.orders import ORDERS

UNIT = (1, 1, 1)
gemms = st.builds(tl.Gemm, *[st.integers(1, 7)] * 2, st.integers(1, 13), batch=st.integers(1, 2))


@settings(max_examples=400)
@given(gemms, scheduling())
def test_every_step_has_one_owner_and_the_figures_follow_from_the_lists(gemm, choices):
    schedule = tl.schedule(gemm, UNIT, **choices)
    owned = Counter((tile, k) for mine in schedule for tile, steps in mine for k in steps)
    tiles = np.ndindex(*(gemm.batch, gemm.m, gemm.n)[gemm.batch == 1 :])
    assert owned == Counter(itertools.product(tiles, range(gemm.k)))
    loads = [sum(len(steps) for _, steps in mine) for mine in schedule]
    assert len(loads) == choices["workers"]
    assert schedule.efficiency == pytest.approx(np.mean(loads) / max(loads))
    pieces = Counter(tile for mine in schedule for tile, _ in mine)
    assert schedule.fix_ups == sum(pieces.values()) - len(pieces)
    assert schedule.split_tiles == sum(count > 1 for count in pieces.values())
    copy = tl.schedule(gemm, UNIT, choices["workers"], lambda *_: list(schedule))
    assert (list(copy), copy.longest, copy.sharing) == (
        list(schedule),
        schedule.longest,
        schedule.sharing,
    )


@given(gemms, st.integers(1, 9), st.sampled_from(["stream_k", "one_tile", "two_tile"]))
def test_streams_are_even_and_split_fewer_tiles_than_there_are_workers(gemm, workers, name):
    schedule = tl.schedule(gemm, UNIT, workers, name)
    assert schedule.longest == tl.cdiv(schedule.tiles * schedule.steps, workers)
    assert schedule.fix_ups < workers


def test_figures_need_no_list():
    schedule = schedulers.stream_k(tl.Gemm(10**9, 10**9, 10**9), (8, 8, 8), 132)
    assert schedule.efficiency == pytest.approx(1)
    with pytest.raises(tl.TileError, match="can list 4,194,304 pieces"):
        schedule[0]


def picture(order, rows, columns):
    grid = np.zeros((rows, columns), int)
    for number in range(grid.size):
        grid[order(number, rows, columns)] = number
    return grid.tolist()


def test_orders_by_hand():
    assert picture(schedulers.along_n, 2, 3) == [[0, 1, 2], [3, 4, 5]]
    assert (
        picture(schedulers.along_m, 2, 3)
        == picture(ORDERS["heuristic"], 2, 3)
        == [[0, 2, 4], [1, 3, 5]]
    )
    assert picture(ORDERS["heuristic"], 2, 2) == [[0, 1], [2, 3]]
    assert picture(schedulers.grouped(2), 3, 3) == [[0, 2, 4], [1, 3, 5], [6, 7, 8]]


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 9))
def test_swizzled_follows_cutlass_without_its_padding(rows, columns, most):
    short = min(rows, columns)
    w = (
        8
        if most >= 8 and short >= 6
        else 4
        if most >= 4 and short >= 3
        else 2
        if most >= 2 and short >= 2
        else 1
    )
    fast, slow = (tl.cdiv(side, w) * w for side in sorted([rows, columns]))
    padded = [(at // w // fast * w + at % w, at // w % fast) for at in range(fast * slow)]
    places = [place[:: -1 if columns > rows else 1] for place in padded]
    order = schedulers.swizzled(most)
    expected = [(i, j) for i, j in places if i < rows and j < columns]
    assert [order(number, rows, columns) for number in range(rows * columns)] == expected


TWO = tl.Gemm(2, 1, 4)
ALL = range(4)


def test_a_students_scheduler_may_spell_pieces_in_several_ways():
    def mine(gemm, tile, workers):
        yield [(0, (0, 3)), ((1, 0), range(0))]
        yield iter([[(0, 0, 0), range(3, 4)], (np.int64(1), ALL)])

    schedule = tl.schedule(TWO, UNIT, 3, mine)
    assert list(schedule) == [[((0, 0), range(3))], [((0, 0), range(3, 4)), ((1, 0), ALL)], []]
    assert (schedule.name, schedule.waves, schedule.workspace_bytes) == ("mine", 1, 256)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([[(0, ALL)]], r"nobody has step 0 of tile \(1, 0\)"),
        ([], r"nobody has step 0 of tile \(0, 0\)"),
        ([[(0, range(3)), (1, ALL)]], r"nobody has step 3 of tile \(0, 0\)"),
        (
            [[(0, ALL)], [(0, range(2, 4)), (1, ALL)]],
            r"workers 0 and 1 both have step 2 of tile \(0",
        ),
        ([[(0, ALL), (1, ALL), (1, ALL)]], r"worker 0 has step 0 of tile \(1, 0\) twice"),
        ([[(0, range(8))]], r"range\(0, 8\), and a tile has only range\(0, 4\)"),
        ([[(0, range(0, 4, 2))]], r"range\(first, stop\), but worker 0 has range\(0, 4, 2\)"),
        ([[(0, (0, 4.0))]], r"range\(first, stop\)"),
        ([[(2, ALL)]], "tile number 2, and the last is 1"),
        ([[((0, 1), ALL)]], r"tile \(0, 1\), outside the 2×1 grid"),
        ([[(0.0, ALL)]], r"a tile is a number or \(i, j\)"),
        ([[(0, 0, 4)]], "in place of such a pair"),
        ([(0, ALL), (1, ALL)], "has 0 in place of such a pair"),
        ([[], [], []], "more than 2 workers"),
        (itertools.repeat([]), "more than 2 workers"),
        (None, "returned None"),
    ],
)
def test_a_wrong_schedule_is_refused(lists, message):
    with pytest.raises(tl.TileError, match=message):
        tl.schedule(TWO, UNIT, 2, lambda *_: lists)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (dict(order=lambda *_: (0, 0)), r"both tile numbers 0 and 1 at \(0, 0\)"),
        (dict(order=lambda number, *_: (0, number)), "outside the 2×1 grid"),
        (dict(order=lambda number, *_: (number / 1, 0)), "two whole numbers"),
        (dict(order=lambda number, *_: (number, [0])), "two whole numbers"),
        (dict(order="zigzag"), "unknown tile order 'zigzag'; the choices are along_n"),
        (dict(scheduler="streamk"), "unknown scheduler 'streamk'; the choices are data_parallel"),
        (dict(scheduler="stream-k", splits=2), "splits works only with the schedulers"),
        (dict(order=lambda a, b, c, group: 0), r"must accept \(number, rows, columns\): .*group"),
        (dict(scheduler=lambda a, b: 0), r"must accept \(gemm, tile, workers\)"),
        (dict(splits=0), "splits must be 1 or more"),
        (dict(workers=0), "workers must be 1 or more"),
        (dict(workers=2.5), "whole number"),
        (dict(workers=10**9), "at most 65,536 workers"),
        (dict(gemm=(2, 1, 4)), "is a tl.Gemm"),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(tl.TileError, match=message):
        tl.schedule(**{"gemm": TWO, "tile": UNIT, "workers": 2, **choices})
