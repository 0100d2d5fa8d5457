"""The boxes that the panel of tiles draws, against a flag for every element."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import tilelab as tl
from tilelab.plots.tilings import of_launch

SHAPE = (23, 17)
WAYS = [  # to find an offset from the program's ids and the step of a loop
    lambda i, j, k: 3,
    lambda i, j, k: 2 * i,
    lambda i, j, k: 5 * j,
    lambda i, j, k: 3 * k,
    lambda i, j, k: 4 * i + k,
    lambda i, j, k: (7 * i + 3 * j) % 11,
    lambda i, j, k: 9 if i > j else k,
    lambda i, j, k: [0, 8, 2, 6][j],
]
ways, sides = st.sampled_from(WAYS), st.integers(1, 6)


def painted(boxes):
    counts = np.zeros(SHAPE, int)
    for top, left, bottom, right in boxes:
        counts[top:bottom, left:right] += 1
    return counts.tolist()


@given(ways, ways, st.tuples(sides, sides), st.integers(0, 11), st.sampled_from(["step", "count"]))
def test_the_boxes_are_just_what_was_touched(row, column, tile, number, executor):
    @tl.kernel
    def reader(x):
        i, j = tl.program_id(0), tl.program_id(1)
        for k in range(4):
            tl.view(x, tile, (row(i, j, k), column(i, j, k)))

    with tl.record(executor) as trace:
        reader[3, 4](np.zeros(SHAPE))
    flags = np.zeros((3, 4, *SHAPE), int)
    for i, j, k in np.ndindex(3, 4, 4):
        flags[i, j, row(i, j, k) :, column(i, j, k) :][: tile[0], : tile[1]] = 1
    (tiling,) = of_launch(trace.launches[0], divmod(number, 4)).tilings
    assert painted(tiling.touched) == flags.max(axis=(0, 1)).tolist()
    assert painted(tiling.read) == flags[divmod(number, 4)].tolist()
    assert not len(tiling.written)


def test_a_grid_of_billions_is_one_box_less_the_row_that_it_misses():
    @tl.kernel
    def fill(x):
        tl.store(x, (tl.program_id(0), tl.program_id(1)), tl.zeros((1, 1)))

    with tl.record("count") as trace:
        fill[2**16 - 1, 2**16](tl.placeholder((2**16, 2**16), "float32"))
    cut = of_launch(trace.launches[0])
    assert (cut.tilings[0].touched.tolist(), cut.covers_all) == ([[0, 0, 2**16 - 1, 2**16]], False)


def test_a_masked_tile_that_misses_its_array_is_no_edge_tile():
    @tl.kernel
    def next_row(x):
        below = tl.program_id(0) + 1
        tl.load(x, (below, 0), (1, 4), mask=below < len(x))

    with tl.record() as trace:
        next_row[3](np.zeros((3, 4)))
    (tiling,) = of_launch(trace.launches[0]).tilings
    assert (tiling.cuts[0].tolist(), tiling.reach) == ([0, 1, 2], (3, 4))
