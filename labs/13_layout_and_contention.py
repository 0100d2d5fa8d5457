# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Lab 13: Layout and contention
#
# Until now, two kernels that moved the same bytes were about equally fast. In this lab they are
# not. It also matters **where** those bytes lie in memory, and **who else** wants them.
#
# **After this lab (about 75 minutes) you can**
#
# - count the sectors that an access moves, and transpose a matrix without wasting any;
# - write a convolution that reads its neighbours once;
# - say why atomic adds queue, and shorten the queue in two ways.

# %% jupyter={"source_hidden": true}
# Run this cell first: it imports numpy as np and tilelab as tl, and sets up the checks.
import numpy as np
from IPython.display import display

import tilelab as tl
from tilelab.lab import FunctionCheck, KernelCheck, check, exercises, predict, summary

exercises(sectors_touched=1, transpose=1, smooth=2, private_histogram=1, spread_histogram=2)


def on_h100(launch, *arguments):
    """Count `launch(*arguments)`, and model it on an H100."""
    with tl.record(executor="count") as trace:
        launch(*arguments)
    return tl.estimate(trace, "h100")


def mostly_one_bin(rng, n, bins):
    """Values for a histogram. They start in the last bin and the first, and most are alike."""
    values = np.where(rng.random(n) < 0.9, bins // 2, rng.integers(0, bins, n))
    return np.concatenate([[bins - 1, 0], values[2:]])


HISTOGRAM = dict(
    inputs={"x": "n"},
    outputs={"counts": "bins"},
    dtype="int32",
    data={"x": mostly_one_bin},
    spec=lambda x, bins: np.bincount(x, minlength=bins),
    zeroed=True,
)

# %% [markdown]
# ## 1. Memory moves in sectors
#
# Memory is one long line of bytes, and numpy lays a matrix in it row after row. A GPU cannot fetch
# a single number from that line. It moves **sectors**: blocks of 32 bytes, which start at bytes 0,
# 32, 64 and so on. If a load needs any byte of a sector, the whole sector moves.
#
# A sector holds 8 float32 numbers. Here are two ways to load 8 of them, marked `#`.
#
# ```text
# side by side   |########|........|........|........|    1 sector
# every fourth   |#...#...|#...#...|#...#...|#...#...|    4 sectors
# ```
#
# **Predict.** A program loads one *column* of a 64 × 64 float32 matrix. That is 256 bytes. How many
# bytes move, in whole sectors?

# %%
guess = 2048  # SOLUTION


@tl.kernel
def read_column(x):
    tl.load(x, (0, 0), (64, 1))


with tl.record() as column:
    read_column[1](np.zeros((64, 64), "float32"))
predict(guess, column.sector_bytes, "bytes in whole sectors")

# %% [markdown]
# <details><summary>Explain</summary>
#
# The numbers of a column are a whole row apart, so each is in a sector of its own. That makes 64
# sectors, and seven eighths of each is thrown away. A *row* of that matrix has the same 256 bytes,
# and wastes none.
#
# </details>

# %% [markdown]
# ### Exercise 1: `sectors_touched`
#
# An array starts where a sector does, and each of its elements takes `itemsize` bytes: 1, 2, 4 or
# 8. One load takes `count` elements, at the positions `first`, `first + stride` and so on.
# Return how many sectors it touches. This is plain Python, and you may use a loop.


# %%
def sectors_touched(first, count, stride, itemsize):
    # BEGIN SOLUTION
    return len({(first + step * stride) * itemsize // 32 for step in range(count)})
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `sectors_touched`.
def count_sectors(first, count, stride, itemsize):
    @tl.kernel
    def read_some(x):
        tl.gather(x, (first + stride * tl.arange(count),))

    with tl.record() as trace:
        read_some[1](np.zeros(first + count * stride + 1, f"int{8 * itemsize}"))
    return trace.sector_bytes // 32


result = check(
    FunctionCheck(
        "sectors_touched",
        spec=count_sectors,
        cases={
            "the elements fill whole sectors": dict(first=0, count=16, stride=1, itemsize=4),
            "they start in mid-sector": dict(first=7, count=16, stride=1, itemsize=4),
            "they are small": dict(first=0, count=40, stride=1, itemsize=2),
            "they skip, but share sectors": dict(first=2, count=10, stride=3, itemsize=4),
            "they are more than a sector apart": dict(first=0, count=5, stride=20, itemsize=8),
            "there is just one": dict(first=31, count=1, stride=1, itemsize=1),
        },
        draw=lambda rng: dict(
            {name: int(rng.integers(1, 20)) for name in ("first", "count", "stride")},
            itemsize=2 ** int(rng.integers(4)),
        ),
        without=["record"],
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# The element at position `p` starts at byte `p * itemsize`. Which sector is that byte in?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Byte `b` is in sector `b // 32`. Put the sector of each element in a `set`.
#
# </details>

# %% [markdown]
# ## 2. A transpose
#
# A copy and a transpose both read each element once and write it once, with no arithmetic. Here
# each program takes 1,024 numbers from one row. The copy stores them as a row, and the transpose
# as a column, with `tl.assemble`. That is a store whose offsets count elements, and not tiles. The
# helper `on_h100(launch, *arguments)` counts a launch, and models its time on an H100.
#
# **Predict.** How many times as many *sectors* does the transpose move, reads and writes together?

# %%
guess = 4.5  # SOLUTION


@tl.kernel
def copy_rows(x, y):
    i, j = tl.program_id(0), tl.program_id(1)
    tl.store(y, (i, j), tl.load(x, (i, j), (1, 1024)))


@tl.kernel
def rows_to_columns(x, y):
    i, j = tl.program_id(0), tl.program_id(1)
    tl.assemble(tl.load(x, (i, j), (1, 1024)).reshape(1024, 1), (j * 1024, i), y)


x, y = tl.placeholder((4096, 4096), "float32"), tl.placeholder((4096, 4096), "float32")
copied, turned = on_h100(copy_rows[4096, 4], x, y), on_h100(rows_to_columns[4096, 4], x, y)
predict(guess, turned.sector_bytes / copied.sector_bytes, "times as many sectors", within=0.15)
if guess is not None:
    for name, one in {"copy": copied, "transpose": turned}.items():
        print(f"{name}: {one.l2_bytes:,} bytes counted, {1e6 * one.seconds:.0f} µs modelled")

# %% [markdown]
# <details><summary>Explain: the same bytes, and over four times the time</summary>
#
# The reads waste nothing, and the writes move 8 times what they need: (1 + 8) / (1 + 1) = 4.5. It
# does not help to read columns and write rows, since that only moves the waste to the reads.
#
# On chip there are no sectors. So load a tile that has long enough rows, and turn it there.
#
# </details>

# %% [markdown]
# ### Exercise 2: `transpose`
#
# `x` is `m` × `n` and `y` is `n` × `m`. Write a kernel in which program `(i, j)` loads tile
# `(i, j)` of `x`, which is `tm` × `tn`, and turns it with `.T`. Then write its launcher, where
# **you** choose `tm` and `tn`.
#
# The arrays are **float16**, and each of their rows starts where a sector does. **Budget:** no part
# of any sector is wasted, and a program holds at most 1,024 bytes.


# %%
@tl.kernel
def transpose_kernel(x, y, tm, tn):
    # BEGIN SOLUTION
    i, j = tl.program_id(0), tl.program_id(1)
    tl.store(y, (j, i), tl.load(x, (i, j), (tm, tn)).T)
    # END SOLUTION


def transpose(x, y):
    # BEGIN SOLUTION
    tm, tn = 16, 32
    transpose_kernel[tl.cdiv(x.shape[0], tm), tl.cdiv(x.shape[1], tn)](x, y, tm, tn)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `transpose`.
transpose_result = check(
    KernelCheck(
        "transpose",
        inputs={"x": "m n"},
        outputs={"y": "n m"},
        dtype="float16",
        data=lambda rng, shape: rng.standard_normal(shape),
        spec=lambda x: x.T,
        cases=[dict(m=48, n=80), dict(m=80, n=48), dict(m=32, n=64)],
        max_sector_bytes=lambda m, n: 2 * m * n * 2,
        max_footprint=1024,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Tile `(i, j)` of `x` becomes tile `(j, i)` of `y`. Count the tiles of `x` with `tl.cdiv`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The rows that you read have `tn` numbers, and the rows that you write have `tm`. Both have to fill
# whole sectors. How many float16 numbers are in a sector?
#
# </details>

# %% [markdown]
# **See it.** Once it has passed, this cell puts your kernel under sliders. It starts with thin
# tiles. Raise `tm` until the bar *in sectors* is as short as the one above it. Does the time stop
# falling there? Then make both sides small. The text under the picture gives the time, and says
# what is slow. A transpose does no FLOPs, so it has no point on the roofline.

# %%
if transpose_result.passed:

    def large_transpose(tm=1, tn=256):
        x, y = tl.placeholder((4096, 4096), "float16"), tl.placeholder((4096, 4096), "float16")
        transpose_kernel[4096 // tm, 4096 // tn](x, y, tm, tn)

    sides = [1, 2, 4, 8, 16, 32, 64, 128, 256]
    display(tl.explore.kernel(large_transpose, "h100", tm=sides, tn=sides))

# %% [markdown]
# <details><summary>Explain</summary>
#
# From 16 × 16 on, no sector is wasted. But four sectors make a **cache line** of 128 bytes, and a
# request to L2 takes time even if it needs only part of a line. Tiny tiles also mean very many
# programs, and each takes time to start. At 64 × 64 the transpose is as fast as a copy.
#
# </details>

# %% [markdown]
# ## 3. A convolution's halo
#
# In a **convolution**, each result is a weighted sum of an element and its neighbours. The weights
# are called a **filter**. At the edge of a tile, some neighbours belong to other tiles. They are
# the tile's **halo**, and the program has to load them too.
#
# `tl.view(x, shape, offsets)` loads a tile that starts at any *element*, and not only at a multiple
# of its own size. An offset may be negative. What lies outside the array is filled with 0. In
# the picture below, eight programs each view a tile and its halo.
#
# **Predict.** A 3 × 3 filter on a 32 × 32 tile needs a window of 34 × 34, which has 13% more
# numbers. They are float32. How many percent more *sectors* does the window touch than the tile?

# %%
guess = 59  # SOLUTION


@tl.kernel
def read_windows(x, halo):
    top, left = 32 * tl.program_id(0) - halo, 32 * tl.program_id(1) - halo
    tl.view(x, (32 + 2 * halo, 32 + 2 * halo), (top, left))


with tl.record() as windows:
    read_windows[2, 4](np.zeros((64, 128), "float32"), 1)
ax = tl.plots.reads(windows)

image = tl.placeholder((8192, 8192), "float32")
bare, ringed = (on_h100(read_windows[256, 256], image, halo).sector_bytes for halo in (0, 1))
predict(guess, 100 * (ringed / bare - 1), "percent more sectors", within=0.05)

# %% [markdown]
# <details><summary>Explain</summary>
#
# A row of the tile is 4 whole sectors. The halo adds one number at each end, and each of those
# brings a whole sector with it. That makes 34 rows of 6 sectors, against 32 rows of 4. A halo above
# and below costs only its own bytes, and a halo at the sides costs far more.
#
# </details>

# %% [markdown]
# ### Exercise 3: `smooth`
#
# Models of speech and text use convolutions along time. `x` has a row for each moment. `weights`
# has three rows, as long as those of `x`. Rows outside `x` count as 0. For each row `r`:
#
# ```text
# y[r] = weights[0] * x[r - 1] + weights[1] * x[r] + weights[2] * x[r + 1]
# ```
#
# The check launches one program for each `tm` × `tn` tile of `y`. Three shifted views would read
# `x` three times. **Budget:** a program reads its tile, the row above, the row below and its `tn`
# columns of `weights`, each once. Either of these two tools will do it.
#
# - A tile can be sliced on chip, as in numpy: `tile[1:-1]`.
# - Loads, views and stores take a **mask**, which says what moves. With `mask=r < m` nothing moves
#   if `r` is too large, and a load then gives 0. Without a mask, a tile that lies wholly outside
#   its array is an error.


# %%
@tl.kernel
def smooth(x, weights, y, tm, tn):
    # BEGIN SOLUTION
    top, j, m = tl.program_id(0) * tm, tl.program_id(1), x.shape[0]
    before = tl.load(weights, (0, j), (1, tn))
    now = tl.load(weights, (1, j), (1, tn))
    after = tl.load(weights, (2, j), (1, tn))
    above = tl.load(x, (top - 1, j), (1, tn), mask=top > 0)
    here = tl.load(x, (top, j), (1, tn))
    for r in range(top, top + tm):
        below = tl.load(x, (r + 1, j), (1, tn), mask=r + 1 < m)
        tl.store(y, (r, j), before * above + now * here + after * below, mask=r < m)
        above, here = here, below
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `smooth`.
def convolved(x, weights):
    padded = np.pad(x, [(1, 1), (0, 0)])
    return weights[0] * padded[:-2] + weights[1] * x + weights[2] * padded[2:]


smooth_result = check(
    KernelCheck(
        "smooth",
        inputs={"x": "m n", "weights": "3 n"},
        outputs={"y": "m n"},
        spec=convolved,
        cases=[
            dict(m=14, n=21, tm=4, tn=8),
            dict(m=17, n=7, tm=8, tn=4),
            dict(m=8, n=16, tm=2, tn=8),
        ],
        grid=lambda m, n, tm, tn: (tl.cdiv(m, tm), tl.cdiv(n, tn)),
        max_bytes_read=lambda m, n, tm: (m + 5 * tl.cdiv(m, tm) - 2) * n * 4,
        mistakes={
            "The weights are in the wrong order: weights[0] belongs to the row above.": (
                lambda x, weights: convolved(x, weights[::-1])
            ),
        },
        points=2,
    )
)
if smooth_result.passed:
    ax = tl.plots.reads(smooth_result.trace)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# With slices: view one window of `tm + 2` rows, which starts a row above your tile. Both of its
# offsets count elements. Or with masks: go down your tile a row at a time, and keep the last two
# rows on chip.
#
# </details>
# <details><summary>Hint 2</summary>
#
# With slices: `window[:-2]` has the row above each of yours, and `window[2:]` the row below. With
# masks: each turn loads only `below`, and ends with `above, here = here, below`.
#
# </details>
# <details><summary>Hint 3</summary>
#
# `tl.load(weights, (0, j), (1, tn))` is the first row of weights. It broadcasts down a tile.
#
# </details>
#
# <details><summary>Explain: the stripes in the picture</summary>
#
# The rows on each side of a border are read twice: by their own program, and as its neighbour's
# halo. So `x` is read about `(tm + 2) / tm` times, and a taller tile has less halo to pay for.
#
# </details>

# %% [markdown]
# ## 4. Atomics take turns
#
# A **histogram** counts how often each value occurs, in one **bin** for each value. Now the data
# says where to write. `tl.scatter_add(counts, (values,), 1)` adds 1 to `counts[v]` for each `v` in
# the tile `values`. The adds are **atomic**: none is lost when many programs add to one place.
#
# L2 keeps that promise by making the adds **queue**. All the adds on one **cache line** take turns.
# A line is four sectors, so it holds 32 int32 counts. Different lines work at the same time.
#
# **Predict.** The kernel below counts the 256 grey levels of a picture. How many times as long does
# it take on a black picture as on random noise? The bytes are the same.

# %%
guess = 8  # SOLUTION


@tl.kernel
def plain_histogram(x, counts, size):
    values = tl.load(x, (tl.program_id(0),), (size,), fill=-1)
    tl.scatter_add(counts, (values,), 1, mask=values >= 0)  # the padding must not be counted


noise = np.random.default_rng(0).integers(0, 256, 65_536, "int32")
black, counts = np.zeros(65_536, "int32"), np.zeros(256, "int32")
on_noise, on_black = (on_h100(plain_histogram[256], x, counts, 256) for x in (noise, black))
predict(guess, on_black.seconds / on_noise.seconds, "times as long, modelled", within=0.25)
if guess is not None:
    print(f"noise: {on_noise.penalties['atomics']}\nblack: {on_black.penalties['atomics']}")

# %% [markdown]
# <details><summary>Explain</summary>
#
# The 256 bins lie on 8 lines. Noise keeps all 8 queues equally long. In a black picture, all 65,536
# adds stand in one queue, and more cores would not help. That queue is 8 times as long. The time is
# only about 7 times as long, since both pay the same for the launch. Even on noise, the kernel
# spends most of its time waiting.
#
# The turns are counted. The time of one turn, 2 ns, is an assumption of the model, and real chips
# can merge some adds to one address. So trust which kernel is faster more than by how much.
#
# </details>

# %% [markdown]
# ### Exercise 4: `private_histogram`
#
# The first cure is to make fewer adds. Let each program count its own `size` values on chip, and
# then add its whole tile of counts with one `tl.atomic_add(counts, (0,), tile)`. That takes one
# turn for each sector, whatever the values are.
#
# `counts` starts as zeros, and all of it fits in one tile. `tl.arange(n)` is the tile 0, 1, ..., n
# − 1. The check launches one program for each `size` values. **Budget:** `x` is read once, and each
# program adds to each bin at most once.


# %%
@tl.kernel
def private_histogram(x, counts, size):
    # BEGIN SOLUTION
    values = tl.load(x, (tl.program_id(0),), (size,), fill=-1)
    hits = values[:, None] == tl.arange(counts.shape[0])
    tl.atomic_add(counts, (0,), hits.sum(axis=0))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `private_histogram`.
private_result = check(
    KernelCheck(
        "private_histogram",
        **HISTOGRAM,
        cases=[dict(n=75, bins=8, size=32), dict(n=64, bins=270, size=16)],
        grid=lambda n, size: tl.cdiv(n, size),
        max_bytes_written=lambda n, bins, size: tl.cdiv(n, size) * bins * 4,
        max_bytes_read=lambda n, bins, size: (n + tl.cdiv(n, size) * bins) * 4,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Compare every value with every bin. `values[:, None] == tl.arange(bins)` is a tile of `size` ×
# `bins`, with at most one `True` in each row. Its `.sum` counts the `True`s.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The last tile of `x` overhangs. Which bin does its padding land in, unless you choose a `fill`?
#
# </details>

# %% [markdown]
# **See it.** Your kernel on the same two pictures. With 256 values and 256 bins to a program, it
# even moves the same bytes as the plain one.

# %%
if private_result.passed:
    for kernel in (plain_histogram, private_histogram):
        for name, picture in {"noise": noise, "black": black}.items():
            one = on_h100(kernel[256], picture, counts, 256)
            figures = f"{one.l2_bytes:,} bytes counted, {1e6 * one.seconds:5.1f} µs modelled"
            print(f"{kernel.__name__:>17} on {name}: {figures}")

# %% [markdown]
# ## 5. More queues
#
# With a bin for each word of a language, comparing every value with every bin is too much work. The
# second cure is to open more queues. Keep several **copies** of the counts, let each program add to
# one of them, and sum the copies in a second launch.
#
# **Predict.** Here are 8 copies, in an array of 256 × 8. How many times as fast is this launch as
# the plain one, on the black picture?

# %%
guess = 1  # SOLUTION


@tl.kernel
def into_columns(x, partial, size):
    i = tl.program_id(0)
    tl.scatter_add(partial, (tl.load(x, (i,), (size,)), i % 8), 1)


in_columns = on_h100(into_columns[256], black, np.zeros((256, 8), "int32"), 256)
predict(guess, on_black.seconds / in_columns.seconds, "times as fast, modelled", within=0.1)

# %% [markdown]
# <details><summary>Explain: eight counters, and one queue</summary>
#
# The 8 copies of bin 0 are one row of the array, so they lie side by side, on the same cache line.
# The programs add to different elements and still wait for each other. This is called **false
# sharing**. Loads want their elements close together, and atomics want them far apart.
#
# </details>

# %% [markdown]
# ### Exercise 5: `spread_histogram`
#
# Write a histogram with no false sharing, as two kernels and their launcher. The launcher makes
# `partial`, which holds `copies` copies of the counts, with `np.zeros(shape, "int32")`. You choose
# its shape. Each program of the first kernel counts `size` values of `x`. The second kernel sums
# the copies on chip, and stores the sums in `counts`.
#
# **Budget:** the longest queue has little more than `len(x) / copies` turns. No program holds more
# than 1,024 bytes. `counts` alone is larger than that, so sum `size` bins at a time.


# %%
@tl.kernel
def into_copies(x, partial, size, copies):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    values = tl.load(x, (i,), (size,), fill=-1)
    tl.scatter_add(partial, (i % copies, values), 1, mask=values >= 0)
    # END SOLUTION


@tl.kernel
def sum_copies(partial, counts, size, copies):
    # BEGIN SOLUTION
    j = tl.program_id(0)
    tl.store(counts, (j,), tl.load(partial, (0, j), (copies, size)).sum(axis=0))
    # END SOLUTION


def spread_histogram(x, counts, size, copies):
    # BEGIN SOLUTION
    partial = np.zeros((copies, len(counts)), "int32")
    into_copies[tl.cdiv(len(x), size)](x, partial, size, copies)
    sum_copies[tl.cdiv(len(counts), size)](partial, counts, size, copies)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `spread_histogram`.
spread_result = check(
    KernelCheck(
        "spread_histogram",
        **HISTOGRAM,
        cases=[
            dict(n=125, bins=270, size=16, copies=4),
            dict(n=128, bins=288, size=32, copies=2),
            dict(n=123, bins=260, size=16, copies=8),
        ],
        max_queue=lambda n, copies: 5 * n // (4 * copies),
        max_footprint=1024,
        points=2,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# The copies of one bin have to be on different lines. So which axis of the array is the copy?
#
# </details>
# <details><summary>Hint 2</summary>
#
# With `partial` as `copies` × `bins`, program `i` adds at the indices `(i % copies, values)`. Mask
# the padding, as `plain_histogram` does.
#
# </details>
# <details><summary>Hint 3</summary>
#
# Program `j` of `sum_copies` loads tile `(0, j)` of shape `(copies, size)`, and sums down it.
#
# </details>

# %% [markdown]
# **See it.** Your two launches, on a picture of your choice. Each doubling of `copies` halves the
# queue. When do more copies stop saving time, and why?

# %%
if spread_result.passed:

    def grey_levels(picture, copies):
        x = black if picture == "black" else noise
        spread_histogram(x, np.zeros(256, "int32"), 256, copies)

    choices = dict(picture=["black", "noise"], copies=[1, 2, 4, 8, 16, 32, 64, 128, 256])
    display(tl.explore.kernel(grey_levels, "h100", **choices))

# %% [markdown]
# <details><summary>Explain</summary>
#
# Once the queues are short, the two launches themselves take most of the time. Every further copy
# is also more for the second kernel to read and to hold, so in the end the time rises again.
#
# </details>

# %% [markdown]
# ## Recap
#
# - Memory moves in sectors. Make a tile's rows long, both where it is read and where it is written.
# - To change a layout, turn the tile on chip.
# - A halo is read twice. It costs little above and below a tile, and much at its sides.
# - Atomics on one cache line take turns, so the time depends on the data. Make fewer adds, or
#   spread them over more lines.
#
# **Elsewhere.** CUDA calls an access that wastes no sector *coalesced*, and its profiler, Nsight
# Compute, counts sectors as you did. Triton does exercise 4's counting with `tl.histogram`. CUDA
# programmers call that method *privatisation*.
#
# Next: [14 Gather and sparsity](14_gather_and_sparsity.ipynb).

# %% [markdown]
# ## Check and hand in
#
# 1. Choose Kernel ▸ Restart Kernel and Run All Cells. The cell below then gives your points.
# 2. Save the notebook. To mark it as your instructor will, choose File ▸ New ▸ Terminal, and run
#    `tilelab grade 13 13_layout_and_contention.ipynb`.
# 3. Hand in that one file. To get a copy of it, choose File ▸ Download.

# %%
summary()
