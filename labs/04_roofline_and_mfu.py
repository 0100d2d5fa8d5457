# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Lab 04: Roofline and MFU
#
# You can count a kernel's bytes and FLOPs. This lab turns them into time.
#
# Figures here are of three kinds. A **counted** one is exact. A **modelled** one comes from a
# simple picture of a chip, and can be wrong. A **measured** one comes from a clock. How long
# tilelab itself takes to run a kernel is none of these: that is mostly Python.
#
# **After this lab (about 70 minutes) you can**
#
# - say whether memory or arithmetic limits a kernel, and read that off a roofline;
# - speed up a memory-bound computation by fusing it;
# - work out the tile that a chip needs, and the MFU that it allows;
# - draw the roofline of your own computer.

# %%
import timeit
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display

import tilelab as tl
from tilelab.lab import FunctionCheck, KernelCheck, check, exercises, predict, summary

exercises(least_seconds=1, momentum_step=1, rms_norm=1, ridge_tile=1, mfu_ceiling=1)

toy = tl.load_machine("toy")
toy

# %% [markdown]
# ## 1. Two speed limits
#
# A chip has a **peak** rate of arithmetic, in FLOP/s, and its main memory (DRAM) has a
# **bandwidth**, in bytes a second. Fetching and computing go on at the same time, so a kernel takes
# as long as the slower of the two: it is **memory bound** or **compute bound**. G is 10⁹, and µs is
# a millionth of a second.
#
# **Predict.** `toy` adds two float32 vectors of a million elements into a third. How many
# microseconds does that take?

# %%
guess = 1200  # SOLUTION

a, b = (tl.placeholder((1_000_000,), "float32") for _ in range(2))
with tl.record(executor="count") as trace:
    tl.add(a, b, tile=(1000,))
addition = tl.estimate(trace, toy)
predict(guess, addition.seconds * 1e6, "microseconds (modelled)", within=0.05)
if guess is not None:
    display(addition.explain())

# %% [markdown]
# <details><summary>Explain: where did the time go?</summary>
#
# The arithmetic needs 2.5 µs, and moving 12 MB (two arrays in, one out) needs 1,200. The kernel is
# memory bound: the arithmetic units are idle 99.8% of the time. The table's rows for MFU, L2 and
# waves come later in this lab.
#
# </details>

# %% [markdown]
# ### Exercise 1: `least_seconds`
#
# Return the least time in which a chip with this `peak` and `bandwidth` can do `flops` FLOPs and
# move `nbytes` bytes.


# %%
def least_seconds(flops, nbytes, peak, bandwidth):
    # BEGIN SOLUTION
    return max(flops / peak, nbytes / bandwidth)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `least_seconds`.
def judge_seconds(seconds, flops, nbytes, peak, bandwidth):
    if not seconds > 0:
        return f"{seconds} is not a positive time"
    busy = {"arithmetic": flops / seconds / peak, "memory": nbytes / seconds / bandwidth}
    for part, share in busy.items():
        if share > 1.000001:
            return (
                f"in {seconds:.3g} s, the {part} would have to run at {share:.3g} times its limit"
            )
    if all(share < 0.999999 for share in busy.values()):
        return f"in {seconds:.3g} s, neither the arithmetic nor the memory is kept busy"
    return None


result = check(
    FunctionCheck(
        "least_seconds",
        judge=judge_seconds,
        cases={
            "there are few FLOPs per byte": dict(flops=1e9, nbytes=4e9, peak=4e11, bandwidth=1e10),
            "there are many FLOPs per byte": dict(
                flops=8e11, nbytes=2e9, peak=4e11, bandwidth=1e10
            ),
            "the chip is a large one": dict(flops=3e14, nbytes=1e12, peak=1e15, bandwidth=3e12),
        },
        draw=lambda rng: {
            name: 10 ** rng.uniform(9, 13) for name in ("flops", "nbytes", "peak", "bandwidth")
        },
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Work out how long the arithmetic would take alone, and how long the memory would.
#
# </details>
# <details><summary>Hint 2</summary>
#
# They overlap, so the times do not add.
#
# </details>

# %% [markdown]
# A kernel's FLOPs per byte is its **arithmetic intensity**. Its speed is at most
# `intensity * bandwidth`, and at most `peak`. Drawn against intensity, these make a slope and a
# flat top: the **roofline** (Williams, Waterman and Patterson, 2009). The corner, at
# `peak / bandwidth`, is the **ridge point**. Left of it a kernel is memory bound, and right of it
# compute bound.
#
# The useful FLOP/s that a kernel reaches, as a fraction of the peak, is its **MFU**, or model FLOPs
# utilisation.
#
# ## 2. No tile saves an add
#
# The last panel is the roofline; for now, follow the dashed DRAM roof and its diamond. Try to
# raise the MFU by moving the tile sliders. When you give up, compare the two `relu(a + b)`
# operations; `relu(x)` is `max(x, 0)`.

# %%
tl.explore.elementwise(m=1024, n=1024, tile=(32, 64), machine="toy")

# %% [markdown]
# <details><summary>Explain: why will the point not move right?</summary>
#
# An add does 1 FLOP for each 12 bytes, whatever the tile. Tiling saves bytes when a number is
# needed several times, and here each is needed once. A bad tile can lose speed, and no tile can
# gain any.
#
# </details>

# %% [markdown]
# What helps is doing more with each number while it is on chip. Putting several operations in one
# kernel is called **fusion**.
#
# **Predict.** `y = max(x * w + b, 0)`, on arrays of one shape, can be three launches or one. Count
# the arrays that are read and written in each case. How many times faster is the fused kernel?

# %%
guess = 2  # SOLUTION

x, w, b = (tl.placeholder((1024, 1024), "float32") for _ in range(3))
with tl.record(executor="count") as apart:
    tl.relu(tl.add(tl.multiply(x, w), b))
with tl.record(executor="count") as fused:
    tl.elementwise(lambda x, w, b: tl.maximum(x * w + b, 0), x, w, b)
speed_up = tl.estimate(apart, toy).seconds / tl.estimate(fused, toy).seconds
predict(guess, speed_up, "speed-up (modelled)", within=0.05)

# %% [markdown]
# ### Exercise 2: `momentum_step`
#
# A step of training updates the weights `w` and their velocity `v` from the gradient `g`:
#
# ```python
# new_v = 0.9 * v + g
# new_w = w - rate * new_v
# ```
#
# As numpy would run it, that is four passes over memory. Write it as one kernel that updates `w`
# and `v` in place. The check launches one program per `size` elements. **Budget:** each array is
# read once, and `w` and `v` are written once.


# %%
@tl.kernel
def momentum_step(w, v, g, rate, size):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    velocity = 0.9 * tl.load(v, (i,), (size,)) + tl.load(g, (i,), (size,))
    tl.store(v, (i,), velocity)
    tl.store(w, (i,), tl.load(w, (i,), (size,)) - rate * velocity)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `momentum_step`.
result = check(
    KernelCheck(
        "momentum_step",
        inputs={"w": "n", "v": "n", "g": "n"},
        outputs={"w": "n", "v": "n"},
        spec=lambda w, v, g, rate: (w - rate * (0.9 * v + g), 0.9 * v + g),
        mistakes={
            "w moves by the old velocity, and should move by the new one.": lambda w, v, g, rate: (
                w - rate * v,
                0.9 * v + g,
            ),
        },
        cases=[dict(n=50, rate=0.1, size=8), dict(n=37, rate=0.5, size=16)],
        grid=lambda n, size: tl.cdiv(n, size),
        max_bytes_read=lambda n: 3 * n * 4,
        max_bytes_written=lambda n: 2 * n * 4,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Three loads and two stores.
#
# </details>
# <details><summary>Hint 2</summary>
#
# After you store the new velocity, you still have its tile. Do not load it back.
#
# </details>

# %% [markdown]
# ### Exercise 3: `rms_norm`
#
# Reductions fuse too. RMS normalisation divides each row of `x` by the root of the mean of its
# squares: `y = x / sqrt(mean(x ** 2, over the row))`. The check launches one program per `tm` rows,
# and `tn` is at least the length of a row, so one tile holds whole rows. You have `tl.sqrt`, and
# `.sum(axis=1, keepdims=True)`. **Budget:** read `x` once and write `y` once.


# %%
@tl.kernel
def rms_norm(x, y, tm, tn):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    rows = tl.load(x, (i, 0), (tm, tn))
    mean_square = (rows * rows).sum(axis=1, keepdims=True) / x.shape[1]
    tl.store(y, (i, 0), rows / tl.sqrt(mean_square))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `rms_norm`.
result = check(
    KernelCheck(
        "rms_norm",
        inputs={"x": "m n"},
        outputs={"y": "m n"},
        spec=lambda x: x / np.sqrt(np.mean(x**2, axis=1, keepdims=True)),
        mistakes={
            "The mean counts the padding as part of the row.": lambda x, tn: (
                x / np.sqrt(np.sum(x**2, axis=1, keepdims=True) / tn)
            ),
        },
        cases=[dict(m=14, n=27, tm=4, tn=32), dict(m=21, n=10, tm=8, tn=16)],
        grid=lambda m, tm: tl.cdiv(m, tm),
        max_bytes_read=lambda m, n: m * n * 4,
        max_bytes_written=lambda m, n: m * n * 4,
    )
)
if result.passed:
    intensity = tl.estimate(result.trace, toy).intensity
    print(f"{intensity:.2f} FLOPs per byte (counted), against {1 / 12:.2f} for an add")

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Load the rows once, and use that tile both for the sum and for the division.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The padding is 0, so the sum is right. But how many elements is the *mean* over?
#
# </details>

# %% [markdown]
# ## 3. Tiles do save a matmul
#
# A matmul reads the same numbers again and again, and a real chip does not go to DRAM each time.
# Between the cores and DRAM lies **L2**, a cache that all the cores share. Every load is served by
# L2, and only what L2 lacks comes from DRAM. L2 is faster, but it has a limit too, so the roofline
# has a second slope. The bytes that you counted in lab 03 are the ones that cross L2.
#
# **Predict.** A program with a square `t` × `t` tile does `2 * t * t * k` FLOPs and reads
# `2 * t * k` elements. On `toy`, in float32 and with `t = 16`, what MFU does L2's bandwidth allow,
# in percent? Leave the stores out. (`tl.Gemm` describes a matmul by its sizes alone.)

# %%
guess = 40  # SOLUTION

gemm = tl.Gemm(960, 960, 960, "float32")
predict(
    guess, 100 * tl.estimate(gemm, toy, tile=(16, 16, 16)).mfu, "MFU in % (modelled)", within=0.05
)

# %% [markdown]
# ### Exercise 4: `ridge_tile`
#
# Return the smallest whole `t` for which a `t` × `t` tile is no longer memory bound, on a chip with
# this `peak` and `bandwidth`, when an element takes `itemsize` bytes. Leave the stores out again.
#
# Once you pass, the check draws your tile on `toy`'s roofline. The circle is its intensity at L2,
# and the diamond its intensity at DRAM; each has to stay under its own roof. The picture does count
# the stores, so your tile falls just short of the peak.


# %%
def ridge_tile(peak, bandwidth, itemsize):
    # BEGIN SOLUTION
    return int(np.ceil(peak / bandwidth * itemsize))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `ridge_tile`.
def judge_side(t, peak, bandwidth, itemsize):
    def fed(t):
        """The FLOP/s that memory can keep up with, over one step of the K loop."""
        return 2 * t * t / (2 * t * itemsize / bandwidth)

    if t < 1 or t % 1:
        return f"{t} is not a whole number of 1 or more"
    if fed(t) < peak * 0.999999:
        return f"a tile of {t:g} is still memory bound, at {fed(t) / peak:.1%} of the peak"
    if t > 1 and fed(t - 1) >= peak * 0.999999:
        return f"a tile smaller than {t:g} would do"
    return None


result = check(
    FunctionCheck(
        "ridge_tile",
        judge=judge_side,
        cases={
            "it is toy's L2, in float32": dict(peak=400e9, bandwidth=40e9, itemsize=4),
            "it is toy's DRAM, in float16": dict(peak=400e9, bandwidth=10e9, itemsize=2),
            "it is an H100's L2, in float16": dict(peak=989e12, bandwidth=8820e9, itemsize=2),
        },
        draw=lambda rng: dict(
            peak=1e12 * rng.integers(20, 900) + 1e11,
            bandwidth=1e12 * rng.integers(1, 10),
            itemsize=rng.choice([1, 2, 4]),
        ),
    )
)
if result.passed:
    gemm = tl.Gemm(960, 960, 960, "float32")
    side = int(ridge_tile(toy.peak("float32"), toy.l2_bandwidth, 4))
    points = {f"t = {t}": tl.estimate(gemm, toy, tile=(t, t, 8)) for t in (8, 16, 24, 96)}
    ax = tl.plots.roofline(tl.estimate(gemm, toy, tile=(side, side, 8)), points)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Divide the program's FLOPs by its bytes. `k` cancels, and leaves the intensity.
#
# </details>
# <details><summary>Hint 2</summary>
#
# That intensity has to reach the ridge point. Round up, with `np.ceil`.
#
# </details>

# %% [markdown]
# Now a real chip, which keeps the operands of a product in *shared memory* and the accumulator in
# *registers*. Its model is fitted to measurements, and in float16 no tile gets past about three
# quarters of the peak. A real chip also charges for things that `toy` does not. Try a tile k of 1,
# and then a tile of 256 × 256, and read the caption each time.
#
# Climb as high as you can. Then set M to 8, as when a language model writes one word for each of
# eight users. Which tile saves it now?

# %%
tl.explore.matmul(tile=(32, 32, 32), machine="h100")

# %% [markdown]
# <details><summary>Explain: what changed with 8 rows?</summary>
#
# `B` has to come from DRAM at least once, and each of its 2-byte numbers is used for only 16 FLOPs.
# That is an intensity of 8 against a ridge point near 300, and no tile can raise it. A skinny
# matmul is memory bound, like an add. If the explorer still says *compute*, your tile is much
# taller than 8 rows, and the chip is busy with padding: lower tile m.
#
# </details>

# %% [markdown]
# ## 4. Under the roof
#
# The roofline is a ceiling, and two things keep even a compute-bound kernel under it. One is
# padding, which is arithmetic but not useful. The other is idle cores. Each core runs one program
# at a time, so programs run in **waves**, and the last wave may be part empty.
#
# **Predict.** `toy` has 4 cores, and a compute-bound matmul has 5 tiles with no padding. What is
# its MFU, in percent?

# %%
guess = 62.5  # SOLUTION

five_tiles = tl.Gemm(96, 5 * 96, 512, "int8")
predict(guess, 100 * tl.estimate(five_tiles, toy, (96, 96, 32)).mfu, "MFU in % (modelled)", 0.05)

# %% [markdown]
# ### Exercise 5: `mfu_ceiling`
#
# Return the highest MFU, from 0 to 1, that `toy`'s 4 cores can reach on an `m` × `n` output in `tm`
# × `tn` tiles, allowing for padding and for waves. Suppose that memory keeps up, and that `tk`
# divides `k`.


# %%
def mfu_ceiling(m, n, tm, tn):
    # BEGIN SOLUTION
    waves = tl.cdiv(tl.cdiv(m, tm) * tl.cdiv(n, tn), 4)
    return m * n / (waves * 4 * tm * tn)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `mfu_ceiling`.
def modelled_ceiling(m, n, tm, tn):
    model = tl.estimate(tl.Gemm(m, n, 64, "float32"), "toy", tile=(tm, tn, 8))
    return model.useful_flops / model.terms["compute"] / model.peak


result = check(
    FunctionCheck(
        "mfu_ceiling",
        spec=modelled_ceiling,
        cases={
            "the tiles and the waves are all full": dict(m=128, n=256, tm=64, tn=64),
            "edge tiles are padded": dict(m=100, n=200, tm=64, tn=64),
            "the last wave is part empty": dict(m=96, n=192, tm=32, tn=64),
            "both happen": dict(m=129, n=130, tm=64, tn=48),
        },
        draw=lambda rng: dict(
            m=rng.integers(50, 300),
            n=rng.integers(50, 300),
            tm=8 * rng.integers(2, 9),
            tn=8 * rng.integers(2, 9),
        ),
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# How many tiles are there, and how many waves do they take?
#
# </details>
# <details><summary>Hint 2</summary>
#
# In that time the chip could have made `waves * 4` whole tiles. How many of those elements did you
# want?
#
# </details>

# %% [markdown]
# ## 5. Your own computer
#
# Everything so far was counted or modelled. Now **measure**. `tilelab calibrate`, run in a terminal
# (File ▸ New ▸ Terminal), finds your CPU's peak and the bandwidth of its DRAM and its caches (L1,
# L2 and so on, smallest first), and saves them as the machine `host`. If you have not run it, this
# cell takes a quick, rough look at one core. (On macOS 14, numpy cannot be kept to one core. The
# cell then measures the whole CPU, and says so.) The figures will differ from run to run. L1 may
# even come out slower than L2, since on so little data numpy's own loop sets the pace.
#
# If you see figures below before you have run the cells, they are from another computer.

# %% tags=["nbval-ignore-output"]
try:
    host = tl.load_machine("host")
except tl.TileError:
    host = tl.calibrate(threads=1, seconds=1)
host

# %% [markdown]
# numpy's matmul is a tiled kernel like yours, tuned for your caches. This cell times it with 1 to
# 256 rows, so that its intensity grows, and times two adds. Which come near a roof on your
# computer?


# %% tags=["nbval-ignore-output"]
def measure(work, flops, nbytes):
    """The intensity, and the FLOP/s of the fastest of a few runs."""
    with tl.limit_threads(host.cores):
        return flops / nbytes, flops / min(timeit.repeat(work, number=1, repeat=3))


weights = np.ones((4096, 4096), "float32")  # 64 MiB: too large for most caches
other, total = weights.copy(), weights.copy()
adds, matmuls = {}, {}
for m in (16, 4096):
    x, y, z = weights[:m], other[:m], total[:m]
    adds[f"add, {m} rows"] = measure(partial(np.add, x, y, out=z), x.size, 3 * x.nbytes)
for m in (1, 4, 16, 64, 256):
    x = other[:m]
    matmuls[f"matmul, M = {m}"] = measure(
        partial(np.matmul, x, weights), 2 * m * weights.size, weights.nbytes + 2 * x.nbytes
    )

peak, across = host.peak("float32"), np.geomspace(0.05, 300, 200)
for name, (_, speed) in (adds | matmuls).items():
    print(f"{name:16} {speed / 1e9:7.1f} GFLOP/s, MFU {speed / peak:6.1%} (measured)")
figure, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
ax.loglog(across, np.minimum(across * host.dram_bandwidth, peak) / 1e9, "k-", label="DRAM")
for (level, cache), dashes in zip(host.caches.items(), (":", "--", "-."), strict=False):
    ax.loglog(
        across, np.minimum(across * cache.bandwidth, peak) / 1e9, f"k{dashes}", lw=0.8, label=level
    )
for label, points, marker in (("adds", adds, "s"), ("matmuls", matmuls, "o")):
    intensity, speed = np.transpose(list(points.values()))
    ax.loglog(intensity, speed / 1e9, marker, label=label)
ax.set(xlabel="intensity, FLOPs per byte", ylabel="GFLOP/s", title="Measured where this cell ran")
legend = ax.legend(ncols=2)

# %% [markdown]
# <details><summary>Explain: why are some points far under the DRAM roof, or over it?</summary>
#
# The small add stays in a cache, so a higher roof applies to it. Otherwise the roofline is a limit
# and not a promise. With a few rows, numpy's library still copies `weights` into tiles before it
# multiplies, which is traffic that we did not count. Its add uses one core, however many you have.
# And these roofs are themselves measured, so a lucky run can beat them slightly.
#
# </details>

# %% [markdown]
# ## Recap
#
# - Time is at least the larger of FLOPs ÷ peak and bytes ÷ bandwidth. The ridge point says which.
# - No tile raises the intensity of an elementwise operation. Fusion does.
# - A matmul's intensity grows with its tile, until the capacity or the problem's own shape stops
#   it.
# - Padding and part-empty waves lower the MFU even when memory keeps up.
#
# **Elsewhere.** Triton's fused softmax tutorial makes the argument of section 2. NVIDIA's Nsight
# Compute draws a roofline from a real GPU's counters. PTO-ISA's GEMM demo prints MFU as this lab
# defines it.
#
# Next: [05 Debugging clinic](05_debugging_clinic.ipynb).

# %% [markdown]
# ## Check and hand in
#
# 1. Choose Kernel ▸ Restart Kernel and Run All Cells. The cell below then gives your points.
# 2. Save the notebook. To mark it as your instructor will, choose File ▸ New ▸ Terminal, and run
#    `tilelab grade 04 04_roofline_and_mfu.ipynb`.
# 3. Hand in that one file. To get a copy of it, choose File ▸ Download.

# %%
summary()
