# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Lab 15: To a real GPU
#
# Your kernels have run only in tilelab. **Triton** is a language for tile kernels that run on real
# GPUs, and `tl.to_triton` writes yours in it. This is called **exporting** the kernel. Triton's
# compiler then shows something that no trace can: what becomes of a tile when real threads have to
# hold it. You need no GPU for this lab, and you need not install Triton.
#
# **After this lab (about 75 minutes) you can**
#
# - read a Triton kernel, with its pointers and masks;
# - mend a kernel that does not export;
# - work out from a chip's registers and shared memory why so many matmuls use the same tile;
# - say what a compiled, a modelled and a measured figure can each tell you.

# %% jupyter={"source_hidden": true}
# Run this cell first: it imports numpy as np and tilelab as tl, and sets up the checks.
import itertools
from pathlib import Path

import numpy as np
from IPython.display import display

import tilelab as tl
from tilelab.lab import FunctionCheck, KernelCheck, check, exercises, predict, summary
from tilelab.tables import Table

exercises(translated=1, row_variances=2, recent_means=1, good_warps=2, most_stages=1)

# What Triton's compiler made of this lab's `matmul`, on float16 matrices of 4096 × 4096.
TRITON = "Triton 3.9.0"
COMPILED = {  # (machine, tile, warps, stages): (registers, spill_bytes, shared_bytes)
    ("a100", (64, 64, 64), 4, 3): (120, 0, 32768),
    ("a100", (64, 64, 64), 8, 3): (74, 0, 32768),
    ("a100", (64, 64, 64), 16, 3): (54, 0, 32768),
    ("a100", (128, 128, 64), 4, 3): (254, 0, 65536),
    ("a100", (128, 128, 64), 8, 3): (188, 0, 65536),
    ("a100", (128, 128, 64), 16, 3): (117, 0, 65536),
    ("a100", (128, 256, 64), 4, 3): (255, 1616, 98304),
    ("a100", (128, 256, 64), 8, 3): (242, 0, 98304),
    ("a100", (128, 256, 64), 16, 3): (128, 48, 98304),
    ("a100", (256, 256, 64), 4, 3): (255, 5080, 131072),
    ("a100", (256, 256, 64), 8, 3): (255, 1584, 131072),
    ("a100", (256, 256, 64), 16, 3): (32, 3088, 131072),
    ("a100", (128, 256, 64), 8, 2): (242, 0, 49152),
    ("a100", (128, 256, 64), 8, 5): (242, 0, 196608),
    ("h100", (64, 64, 64), 8, 3): (42, 0, 49152),
    ("h100", (128, 256, 64), 8, 2): (206, 0, 98304),
    ("h100", (128, 256, 64), 8, 3): (207, 0, 147456),
    ("h100", (128, 256, 64), 8, 5): (207, 0, 245760),
}
# TFLOP/s of CUTLASS kernels on an H100, from results/h100/baseline in mzweilin/explore-gemm 18cd7b8
MEASURED = {(32, 64, 32): 210, (64, 64, 32): 247, (128, 64, 64): 353, (128, 128, 32): 427}
MEASURED |= {(128, 256, 64): 480, (256, 128, 64): 363}
WARPS, TILES = (4, 8, 16), [(64, 64, 64), (128, 128, 64), (128, 256, 64), (256, 256, 64)]


def dims(tile):
    return " × ".join(map(str, tile))


def compiled_registers():
    def cell(registers, spilled, _):
        return f"{registers}" + (f", and spills {spilled:,} bytes" if spilled else "")

    rows = [(dims(t), *(cell(*COMPILED["a100", t, w, 3]) for w in WARPS)) for t in TILES]
    title = f"Registers for each thread on a100, with 3 stages (compiled by {TRITON})"
    return Table(title, [("tile", *(f"{w} warps" for w in WARPS)), *rows], [])


def compiled_shared_memory():
    def row(tile, stages):
        kib = (COMPILED[machine, tile, 8, stages][2] // 1024 for machine in ("a100", "h100"))
        return dims(tile), str(stages), *(f"{each} KiB" for each in kib)

    rows = [row(tile, stages) for machine, tile, _, stages in sorted(COMPILED) if machine == "h100"]
    title = f"Shared memory for one program, with 8 warps (compiled by {TRITON})"
    return Table(title, [("tile", "stages", "a100", "h100"), *rows], [])


def good_warps_beside_the_compiler(rule):
    def row(tile):
        compiled = [w for w in WARPS if not COMPILED["a100", tile, w, 3][1]]
        return dims(tile), str([int(w) for w in rule(*tile[:2], 96)]), str(compiled)

    heading = ("tile", "your rule, with spare = 96", f"{TRITON} on a100 (compiled)")
    return Table("Numbers of warps that do not spill", [heading, *map(row, TILES)], [])


def modelled_tflops(tile):
    gemm = tl.Gemm(4096, 4096, 4096, "bfloat16", out_dtype="float32")
    return gemm.flops / tl.estimate(gemm, "h100", tile).seconds / 1e12


def measured_beside_the_model():
    rows = [(dims(t), f"{modelled_tflops(t):.0f}", str(MEASURED[t])) for t in MEASURED]
    title = "TFLOP/s on an H100, for six of the configurations"
    return Table(title, [("tile", "modelled", "measured"), *rows], [])


def try_export(kernel, *arguments):
    try:
        display(tl.to_triton(kernel, *arguments))
    except tl.TileError as error:
        print(error)


# %% [markdown]
# ## 1. The same kernel in Triton
#
# `tl.to_triton` takes a kernel and example arguments, and reads the kernel's source. Run this cell,
# and read the two sides together. Triton's module is called `tl` too, but it is not ours.


# %% tags=["nbval-ignore-output"]
@tl.kernel
def halve(x, y, size):
    i = tl.program_id(0)
    tile = tl.load(x, (i,), (size,))
    tl.store(y, (i,), tile * 0.5)


vector = tl.placeholder((1000,), "float32")
tl.to_triton(halve, vector, vector, 256)

# %% [markdown]
# Triton has programs and tiles, as we do. But it has no arrays, so a load takes several lines.
#
# - `x` is a **pointer**: the address of the array's first element. `x + 5` points to `x[5]`.
# - `x_size0` is the array's length along axis 0. `x_stride0` is its **stride** there: how many
#   elements apart two neighbours lie in memory.
# - `offs_i` is a tile of positions in the array, and `x_ptrs` has a pointer for each.
# - `mask=` says which pointers may be used. The rest give `other=`, which is our `fill`.
# - A `tl.constexpr` is a number that the compiler knows. For each new value, it compiles again.
#
# **Predict.** The vector has 1,000 elements, and `size` is 256. In the last program, how many
# elements of `x_mask` are true?

# %%
guess = 232  # SOLUTION

offs_i = 3 * 256 + np.arange(0, 256)
predict(guess, (offs_i < 1000).sum(), "true elements")

# %% [markdown]
# <details><summary>Explain: what if the masks were left out?</summary>
#
# The other 24 pointers are past the array's end. The load would read whatever lies there, and the
# store would overwrite it, often with no error. tilelab has been masking for you since lab 01.
#
# </details>

# %% [markdown]
# Now lab 02's matmul. In two dimensions, a column of row positions (`[:, None]`) and a row of
# column positions (`[None, :]`) broadcast to a whole tile of pointers. The two program ids change
# places, because a GPU goes through its *first* grid axis fastest, and we go through our last.


# %% tags=["nbval-ignore-output"]
@tl.kernel
def matmul(a, b, c, tm, tn, tk):
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn), "float32")
    for k in range(tl.cdiv(a.shape[1], tk)):
        a_tile = tl.load(a, (i, k), (tm, tk))
        b_tile = tl.load(b, (k, j), (tk, tn))
        acc = tl.dot(a_tile, b_tile, acc)
    tl.store(c, (i, j), acc)


big = tl.placeholder((4096, 4096), "float16")
tl.to_triton(matmul, big, big, big, 128, 128, 64)

# %% [markdown]
# ### Exercise 1: `translated`
#
# Now go the other way. This Triton kernel was written by hand, as most are. `x` is `m` × `n`, and
# is stored row after row. `w` has `m` elements, and `y` has `n`.
#
# ```python
# @triton.jit
# def mystery(x, w, y, m, n, tm: tl.constexpr, tn: tl.constexpr):
#     cols = tl.program_id(0) * tn + tl.arange(0, tn)
#     best = tl.full((tn,), float("inf"), tl.float32)
#     for start in range(0, m, tm):
#         rows = start + tl.arange(0, tm)
#         inside = (rows[:, None] < m) & (cols[None, :] < n)
#         p = tl.load(x + rows[:, None] * n + cols[None, :], mask=inside, other=float("inf"))
#         q = tl.load(w + rows, mask=rows < m, other=0.0)
#         best = tl.minimum(best, tl.min(p + q[:, None], axis=0))
#     tl.store(y + cols, best, mask=cols < n)
# ```
#
# Write it in tilelab, with the same grid: one program for each tile of `y`. Your kernel is not
# given `m` and `n`, since they are `x.shape`. These things have other names in tilelab:
#
# | Triton | tilelab |
# |:--|:--|
# | `tl.float32` | `"float32"` |
# | `other=` | `fill=` |
# | `tl.min(tile, axis=0)` | `tile.min(axis=0)` |
# | `tl.arange(0, n)` | `tl.arange(n)` |
#
# **Budget:** read no more than `mystery` does. Here, and in the next two exercises, the kernel has
# to export.


# %%
@tl.kernel
def translated(x, w, y, tm, tn):
    # BEGIN SOLUTION
    j = tl.program_id(0)
    best = tl.full((tn,), np.inf)
    for i in range(tl.cdiv(x.shape[0], tm)):
        p = tl.load(x, (i, j), (tm, tn), fill=np.inf)
        q = tl.load(w, (i,), (tm,))
        best = tl.minimum(best, (p + q[:, None]).min(axis=0))
    tl.store(y, (j,), best)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `translated`.
result = check(
    KernelCheck(
        "translated",
        inputs={"x": "m n", "w": "m"},
        outputs={"y": "n"},
        spec=lambda x, w: (x + w[:, None]).min(axis=0),
        cases=[dict(m=11, n=21, tm=4, tn=8), dict(m=16, n=12, tm=8, tn=4)],
        grid=lambda n, tn: tl.cdiv(n, tn),
        max_bytes_read=lambda m, n, tn: 4 * m * (n + tl.cdiv(n, tn)),
        mistakes={"w is not added.": lambda x: x.min(axis=0)},
        must_export=True,
    )
)
if result.passed:  # compare its export with `mystery`
    shapes = [(500, 900), (500,), (900,)]
    try_export(translated, *(tl.placeholder(shape, "float32") for shape in shapes), 32, 64)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# `cols` and `rows` only say *which tile*. Which tile of `y` does a program own? Which way does the
# loop move through `x`? The masks need no translation, but one `other=` does.
#
# </details>
# <details><summary>Hint 2</summary>
#
# `start` counts elements, and the index of our `tl.load` counts tiles. So loop over
# `range(tl.cdiv(x.shape[0], tm))`, and load tiles of `x` with `fill=np.inf`.
#
# </details>
# <details><summary>Explain, once you have passed: what does it compute?</summary>
#
# `y[j]` is the least `w[i] + x[i, j]`. If `w[i]` is your distance to town `i`, and `x[i, j]` is the
# road from `i` to `j`, it is one step of a search for the shortest routes.
#
# </details>

# %% [markdown]
# ## 2. Powers of two
#
# Not every tilelab kernel can be exported. This kernel finds the **variance** of each row: the
# mean of the squared distances from the row's mean. One tile holds whole rows, so `tn` is the
# length of a row. In GPT-2, a language model, that is 768. (`try_export` is `tl.to_triton`, but it
# prints an error and goes on.)


# %%
@tl.kernel
def exact_width(x, y, tm, tn):
    i, n = tl.program_id(0), x.shape[1]
    rows = tl.load(x, (i, 0), (tm, tn))
    centred = rows - rows.sum(axis=1, keepdims=True) / n
    tl.store(y, (i,), (centred * centred).sum(axis=1) / n)


ones, variances = np.ones((8, 768), "float32"), np.empty(8, "float32")
exact_width[2](ones, variances, 4, 768)
print("variances:", variances)
try_export(exact_width, ones, variances, 4, 768)

# %% [markdown]
# A GPU shares a tile evenly among its threads, whose number is a power of two. Triton keeps that
# simple by making every side a power of two as well.
#
# **Predict.** Take the advice, and launch the same kernel with `tn = 1024`. It exports now. What
# variance does it give for a row of 768 ones?

# %%
guess = 1 / 3  # SOLUTION

exact_width[2](ones, variances, 4, 1024)
predict(guess, variances[0], "variance", within=0.02)

# %% [markdown]
# <details><summary>Explain: where did that come from?</summary>
#
# The 256 elements of padding start as 0, so the mean is right. But then the mean is taken from them
# too. Each becomes −1, and adds 1 to the sum of squares: 256 / 768. A kernel can export, and be
# wrong.
#
# </details>

# %% [markdown]
# ### Exercise 2: `row_variances`
#
# Copy the body of `exact_width`, and mend it. It has to be right when `tn` is a power of two that
# is at least the length of a row. `tl.arange(tn)` is the tile 0, 1, …, `tn` − 1, and
# `tl.where(test, a, b)` chooses element by element, as in numpy. **Budget:** each element of `x` is
# read once.


# %%
@tl.kernel
def row_variances(x, y, tm, tn):
    # BEGIN SOLUTION
    i, n = tl.program_id(0), x.shape[1]
    rows = tl.load(x, (i, 0), (tm, tn))
    centred = rows - rows.sum(axis=1, keepdims=True) / n
    centred = tl.where(tl.arange(tn) < n, centred, 0)
    tl.store(y, (i,), (centred * centred).sum(axis=1) / n)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `row_variances`.
def with_padding(x, tn):
    return np.pad(x, [(0, 0), (0, max(0, tn - x.shape[1]))])


variance_result = check(
    KernelCheck(
        "row_variances",
        inputs={"x": "m n"},
        outputs={"y": "m"},
        spec=lambda x: x.var(axis=1),
        cases=[
            dict(m=11, n=12, tm=4, tn=16),
            dict(m=5, n=21, tm=2, tn=64),
            dict(m=8, n=8, tm=4, tn=8),
        ],
        grid=lambda m, tm: tl.cdiv(m, tm),
        max_bytes_read=lambda m, n: 4 * m * n,
        mistakes={
            "The mean is taken from the padding too, which then adds to the sum of squares.": (
                lambda x, n, tn: ((with_padding(x, tn).T - x.mean(axis=1)) ** 2).sum(axis=0) / n
            ),
            "This is the variance of the whole tile's rows, with their padding.": (
                lambda x, tn: with_padding(x, tn).var(axis=1)
            ),
        },
        slack=8,
        must_export=True,
        points=2,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# No `fill` can do it, since the harmless value is the row's mean, which you do not know yet. Put
# the padding back to 0 *after* you take the mean away.
#
# </details>
# <details><summary>Hint 2</summary>
#
# `tl.arange(tn) < n` is true in the real columns, and broadcasts down the rows. Keep dividing by
# `n`, and not by `tn`.
#
# </details>

# %% [markdown]
# **See it.** Once it has passed, the explorer counts **your** kernel, and until then `exact_width`.
# Set `n` to 1024, and then to 1025: which figures jump, and which hardly move? Then go back to 768,
# and raise `tm` until the tile does not fit. Which memory is full? Section 4 is about it.


# %%
def variances_of(n, tm=4):
    kernel = row_variances if variance_result.passed else exact_width
    x, y = tl.placeholder((16384, n), "float32"), tl.placeholder((16384,), "float32")
    kernel[tl.cdiv(16384, tm)](x, y, tm, 1 << (n - 1).bit_length())  # the next power of two


tl.explore.kernel(variances_of, "a100", n=768, tm=[1, 2, 4, 8, 16, 32, 64])

# %% [markdown]
# ## 3. No slices
#
# This kernel smooths a signal: `y[i]` is the mean of `x[i - 2]`, `x[i - 1]` and `x[i]`, with zeros
# before the start. `tl.view(x, shape, offsets)` is like `tl.load`, but its offsets count elements,
# so a tile can start anywhere. Here every side is a power of two, and still it does not export.


# %%
@tl.kernel
def by_slices(x, y, size):
    i = tl.program_id(0)
    wide = tl.view(x, (2 * size,), (i * size - 2,))
    tl.store(y, (i,), (wide[:size] + wide[1 : size + 1] + wide[2 : size + 2]) / 3)


try_export(by_slices, vector, vector, 256)

# %% [markdown]
# In numpy a slice is free. On a GPU, each thread keeps its own few elements of a tile, where the
# others cannot see them. To shift a tile by one, the threads would have to pass elements around.
#
# ### Exercise 3: `recent_means`
#
# Write the same smoothing so that it exports. The check launches one program for each tile of `y`.
# **Budget:** each element of `x` is read at most three times.


# %%
@tl.kernel
def recent_means(x, y, size):
    # BEGIN SOLUTION
    i, total = tl.program_id(0), tl.zeros((size,))
    for back in range(3):
        total += tl.view(x, (size,), (i * size - back,))
    tl.store(y, (i,), total / 3)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `recent_means`.
def smoothed(x, first):
    return np.convolve(np.pad(x, 2), np.ones(3) / 3, "valid")[first : first + len(x)]


result = check(
    KernelCheck(
        "recent_means",
        inputs={"x": "n"},
        outputs={"y": "n"},
        spec=lambda x: smoothed(x, 0),
        cases=[dict(n=29, size=8), dict(n=16, size=4)],
        grid=lambda n, size: tl.cdiv(n, size),
        max_bytes_read=lambda n: 3 * 4 * n,
        mistakes={
            "It takes the two elements after x[i], and not the two before.": (
                lambda x: smoothed(x, 2)
            ),
            "It takes one element on each side of x[i], and not the two before.": (
                lambda x: smoothed(x, 1)
            ),
            "This is the sum of the three, and not their mean.": lambda x: 3 * smoothed(x, 0),
        },
        must_export=True,
    )
)
if result.passed:
    signal, smooth = (tl.placeholder((2**24,), "float32") for _ in range(2))
    with tl.record("count") as smoothing:
        recent_means[2**14](signal, smooth, 1024)
    display(tl.estimate(smoothing, "a100"))

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Each of the three slices is a run of `size` elements of `x`. Where in `x` does each one start?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Take three views of shape `(size,)`, each one element further back. A view may start before the
# array does, and that part of it is 0.
#
# </details>
# <details><summary>Explain, once you have passed: is it not wasteful to load three times?</summary>
#
# Less than it looks. The three loads ask for nearly the same bytes at nearly the same time, so the
# cache serves two of them. Each element still comes from DRAM once.
#
# </details>

# %% [markdown]
# ## 4. Registers
#
# In a matmul, a larger tile does more arithmetic for each byte that it reads. So why does nobody
# use a huge tile? Look at who holds it.
#
# A GPU runs one program on a team of **threads**, which come in **warps** of 32. You choose the
# number of warps at the launch. The accumulator has `tm` × `tn` sums, and they are shared out
# evenly among all the threads. Each thread keeps its part in **registers**, the fastest memory that
# there is. One register holds one float32.
#
# **Predict.** Four warps share an accumulator of 128 × 128. How many registers does each thread
# need for its part?

# %%
guess = 128  # SOLUTION

predict(guess, len(np.array_split(range(128 * 128), 4 * 32)[0]), "registers for the sums")

# %% [markdown]
# A thread needs more registers than that, for operands, pointers and masks. And on an A100 or an
# H100 there are two limits:
#
# 1. One thread may have at most **255** registers.
# 2. One core has **65,536** registers, for all the threads together.
#
# What does not fit **spills**: the compiler adds code that stores it to memory and loads it back.
# The result is still right, and there is no warning. But it is slow, so tilelab counts such a tile
# as one that does not fit.
#
# Only the compiler knows how many registers it uses, so we asked it about the export of `matmul`.
# Such figures are **compiled**: they come from the real compiler, but nothing was run.
#
# **Predict.** We compiled a tile of 256 × 256 for an A100, with 4, 8 and 16 warps. More warps give
# each thread a smaller part. How many of the three spill?

# %%
guess = 3  # SOLUTION

predict(guess, sum(COMPILED["a100", (256, 256, 64), w, 3][1] > 0 for w in WARPS), "spilling")
if guess is not None:
    display(compiled_registers())

# %% [markdown]
# <details><summary>Explain: why do more warps not help?</summary>
#
# 256 × 256 is 65,536. The sums alone take every register of the core, however you share them out.
# (With 16 warps the compiler gives up, and keeps most of them in memory.)
#
# Now read the row for 128 × 256. With 4 warps, a thread has 256 sums, and breaks the first limit.
# With 16 warps it has only 64. But 512 threads may have just 128 registers each, by the second
# limit, and every one of them needs its own operands and pointers. Only 8 warps do not spill.
#
# </details>

# %% [markdown]
# ### Exercise 4: `good_warps`
#
# Turn the two limits into a rule. A thread needs a register for each of its sums, and `spare` more
# for everything else. Try 4, 8 and 16 warps for a tile of `tm` × `tn`, and return a list of those
# that keep within both limits, such as `[8, 16]`. Put the smallest first. The list may be empty.


# %%
def good_warps(tm, tn, spare):
    # BEGIN SOLUTION
    good = []
    for warps in (4, 8, 16):
        threads = 32 * warps
        each = tm * tn // threads + spare
        if each <= 255 and each * threads <= 65536:
            good.append(warps)
    return good
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `good_warps`.
def deal_out_the_sums(tm, tn, spare):
    held = {w: spare + np.bincount(np.arange(tm * tn) % (32 * w)) for w in WARPS}
    return [w for w, threads in held.items() if threads.max() < 2**8 and threads.sum() <= 2**16]


result = check(
    FunctionCheck(
        "good_warps",
        spec=deal_out_the_sums,
        cases={
            "the tile is small": dict(tm=64, tn=64, spare=40),
            "the tile is 128 × 256": dict(tm=128, tn=256, spare=40),
            "the tile is 256 × 256": dict(tm=256, tn=256, spare=40),
            "16 warps need many spare registers each": dict(tm=256, tn=128, spare=96),
            "a thread needs just 255 registers": dict(tm=128, tn=128, spare=127),
            "a thread needs 256 registers": dict(tm=128, tn=128, spare=128),
            "the threads need just 65,536 registers": dict(tm=64, tn=256, spare=96),
            "the threads need a few more than 65,536 registers": dict(tm=64, tn=256, spare=97),
        },
        draw=lambda rng: dict(
            tm=2 ** rng.integers(5, 9), tn=2 ** rng.integers(5, 10), spare=rng.integers(20, 150)
        ),
        points=2,
    )
)
if result.passed:
    display(good_warps_beside_the_compiler(good_warps))

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# For each number of warps, work out the number of threads, and then the registers of one thread.
#
# </details>
# <details><summary>Hint 2</summary>
#
# One limit is on that figure, and the other is on that figure times the threads. Do not forget that
# every thread has its own `spare`. A figure that just reaches a limit still fits.
#
# </details>
# <details><summary>Explain, once you have passed: can the rule replace the compiler?</summary>
#
# No. It agrees with all twelve results, but we chose 96 after we had seen them. Another kernel or
# another chip needs another number. What holds for all of them is that the sums must leave room.
#
# </details>

# %% [markdown]
# ## 5. Shared memory
#
# So the registers limit `tm` and `tn`. The operands are somewhere else: they wait in the core's
# **shared memory**, which all the threads can read. Triton loads them some steps ahead, like the
# double buffering of lab 06, and you choose the number of **stages** at the launch. With more
# stages, a slow load is less likely to delay the arithmetic. Here is what they cost.

# %%
compiled_shared_memory()

# %% [markdown]
# ### Exercise 5: `most_stages`
#
# Find the rule behind that table. It is not quite the same on the two chips. Then return the most
# stages that fit, for a float16 matmul in tiles of `(tm, tn, tk)`. `machine` is `"a100"`, where a
# program may have 163 KiB, or `"h100"`, where it may have 227 KiB. Too much shared memory does not
# spill: the launch fails. Do not call `tl.can_implement` or `tl.compile_report`.


# %%
def most_stages(tm, tn, tk, machine):
    # BEGIN SOLUTION
    step = 2 * (tm * tk + tk * tn)
    if machine == "a100":
        return 163 * 1024 // step + 1
    return 227 * 1024 // step
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `most_stages`.
def add_stages_until_full(tm, tn, tk, machine):
    room = tl.load_machine(machine).space("shared").capacity
    operands = np.empty((tm + tn, tk), "float16").nbytes
    return next(n for n in itertools.count() if (n + (machine == "h100")) * operands > room)


result = check(
    FunctionCheck(
        "most_stages",
        spec=add_stages_until_full,
        cases={
            f"the tile is {dims(tile)} on {machine}": dict(
                zip(["tm", "tn", "tk"], tile, strict=True), machine=machine
            )
            # The stages of the last tile fill the memory exactly.
            for tile in [*itertools.product((128, 64), (256, 128, 64), (64, 32, 128)), (16, 16, 16)]
            for machine in ("h100", "a100")
        },
        exhaustive=True,
        without=["can_implement", "compile_report"],
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# One step of the K loop needs a tile of `a` and a tile of `b`, at 2 bytes an element. How many KiB
# is that for 128 × 256 × 64? Divide that row's figures by it.
#
# </details>
# <details><summary>Hint 2</summary>
#
# On `h100`, each stage has its own copy of both tiles. On `a100` there is one copy fewer than there
# are stages. A KiB is 1,024 bytes.
#
# </details>

# %% [markdown]
# ## 6. The tile that everyone uses
#
# Put it together, for an A100. The sides are powers of two. 256 × 256 spills, so the best tile that
# is left is **128 × 256**, and it needs **8 warps**. With a `tk` of **64**, shared memory has room
# for 4 stages at most.
#
# Now look at CUTLASS, NVIDIA's own library of matmuls. Its default for this chip is a tile of
# 128 × 256 × 64, with 8 warps and 3 stages (NVIDIA/cutlass, commit 0e13748,
# `default_gemm_configuration.h`). You have just worked out nearly all of that from three numbers:
# 255, 65,536 and 163 KiB. The model agrees. In the map below, the speed climbs with the tile's
# area, until the tile does not fit.

# %%
ranking = tl.search(tl.Gemm(4096, 4096, 4096), "a100")
ax = tl.plots.ranking(ranking)

# %% [markdown]
# Does a real chip agree? Kapil Sharma **measured** CUTLASS kernels in 20 configurations on an
# H100, at 4096 × 4096 × 4096 in bfloat16 (mzweilin/explore-gemm, commit 18cd7b8). Four failed to
# run, among them all three with tiles of 256 × 256. The fastest was 128 × 256 × 64, with 8 warps
# and 3 stages.
#
# **Predict.** That tile loads 3/8 as many bytes as a tile of 64 × 64. How many times faster than
# 64 × 64 × 32 was it measured to be?

# %%
guess = 2  # SOLUTION

gain = MEASURED[128, 256, 64] / MEASURED[64, 64, 32]
predict(guess, gain, "times faster (measured)", within=0.15)
if guess is not None:
    display(measured_beside_the_model())

# %% [markdown]
# <details><summary>Explain: which figure should you believe?</summary>
#
# Each one, about its own question.
#
# - A **compiled** figure says exactly what the code will hold, and nothing about its time. It rules
#   a tile out in seconds.
# - A **modelled** time gives the trend. It is near the measured one on the smallest tiles, and much
#   too hopeful on the largest. These kernels were written for the A100, and do not use the H100's
#   newer matrix instructions. No trace shows that. In the same run, PyTorch's own matmul reached
#   741 TFLOP/s.
# - Only a **measured** time finds what nobody thought of. 256 × 128 has the same sums and the same
#   bytes as 128 × 256, so the model cannot tell them apart. On the chip it lost a quarter of the
#   speed.
#
# </details>

# %% [markdown]
# ## 7. Optional: ask the compiler, and then a GPU
#
# This section carries no marks.
#
# **The compiler** needs Linux, or WSL on Windows, but no GPU. In tilelab's folder, run
# `pip install -e ".[triton]"`. Then change `False` to `True` below. `tl.verify_triton` runs the
# export on your CPU, in Triton's interpreter, and compares its result with tilelab's.
# `tl.compile_report` is where this lab's compiled figures came from. Try `machine="h100"`, whose
# matrix units read their operands straight from shared memory. How many registers does that save?

# %%
have_triton = False

if have_triton:
    a, b, c = (tl.placeholder(shape, "float16") for shape in [(40, 50), (50, 20), (40, 20)])
    display(tl.verify_triton(matmul, (2, 2), a, b, c, 32, 16, 16))
    display(tl.compile_report(matmul, big, big, big, 128, 256, 64, machine="a100", warps=8))

# %% [markdown]
# **A GPU** can be borrowed for free from Google Colab. **These steps have not been run on a GPU.**
# The export has only been interpreted and compiled. So trust its own check before its times, and
# tell your instructor what you find.
#
# 1. Give the file a name below, and run the cell. The file appears beside this notebook.

# %%
file_name = None  # such as "matmul_triton.py"

if file_name and Path(file_name).exists():
    print(f"{file_name} is already there, and was left as it is.")
elif file_name:
    square = tl.placeholder((1024, 1024), "float32")
    source = tl.to_triton(matmul, square, square, square, 64, 64, 32)
    Path(file_name).write_text(source, encoding="utf-8")

# %% [markdown]
# 2. Open a new notebook at colab.research.google.com. Under Runtime ▸ Change runtime type, choose
#    the T4 GPU. Upload your file in the Files panel.
# 3. Run `!python matmul_triton.py` in a cell there. The script checks its results against
#    tilelab's, and then times a list of tiles, which you can edit. It is written for Triton 3.9: if
#    Colab's is older and the script fails, try `!pip install -U triton`.
# 4. Download `matmul_timings.csv`, and put it beside this notebook. In a terminal, run
#    `tilelab validate matmul_timings.csv --machine t4`. It compares the model with your times.
#
# Why float32? The T4 is an older chip, and Triton 3.9 does not use its matrix units. The model
# expects them for float16, so its times would be far too short. For float32, both Triton and the
# model use the vector units.

# %% [markdown]
# ## Recap
#
# - A Triton kernel is a tile kernel with its pointers and masks written out.
# - Its tiles have sides that are powers of two, and no slices. So pad, and keep the padding out of
#   the result; and load the part that you want, in place of cutting it out.
# - The accumulator lives in registers, and 256 × 256 sums would take them all. That leaves
#   128 × 256, on 8 warps. Shared memory then limits `tk` and the stages.
# - Compile to rule tiles out, model to make a short list, and measure to choose.
#
# **Elsewhere.** In Triton, the warps and the stages are `num_warps` and `num_stages`, and
# `triton.autotune` times a list of them with the tiles. CUTLASS gives each warp's part of the tile:
# its `WarpShape` of 64 × 64 cuts 128 × 256 into 8. For CUDA, `nvcc -Xptxas -v` prints the registers
# and the spills.

# %% [markdown]
# ## Check and hand in
#
# 1. Choose Kernel ▸ Restart Kernel and Run All Cells. The cell below then gives your points.
# 2. Save the notebook. To mark it as your instructor will, choose File ▸ New ▸ Terminal, and run
#    `tilelab grade 15 15_to_a_real_gpu.ipynb`.
# 3. Hand in that one file. To get a copy of it, choose File ▸ Download.

# %%
summary()
