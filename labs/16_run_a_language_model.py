# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Lab 16: Run a language model
#
# A language model does one thing: given some **tokens** (each about a word), it chooses the next.
# Do that again and again, and it writes. The text that it starts from is the **prompt**, and the
# numbers that it learnt in training are its **weights**.
#
# In this last lab you write five kernels, and they run a real model, **distilgpt2**. Then you find
# out where the time goes, and write a sixth, which doubles its modelled speed on a GPU.
#
# **After this lab (about 80 minutes) you can**
#
# - name every launch between one token and the next, and write its kernel;
# - tell from a model's size how many tokens a second a chip can write at best;
# - fuse, tune and quantise to meet a budget, and say what that does to the text.
#
# You need the network only if you ask for the real weights. Every mark can be earned without them.

# %% jupyter={"source_hidden": true}
# Run this cell first: it imports numpy as np, tilelab as tl and llm, and sets up the checks.
import numpy as np
from IPython.display import display

import tilelab as tl
from tilelab import llm
from tilelab.lab import KernelCheck, check, exercises, predict, summary

exercises(embed=1, layer_norm=1, linear=2, cached_attention=2, next_token=1, lean_linear=2)

results = {}  # each check's latest verdict
FIVE = ["embed", "layer_norm", "linear", "cached_attention", "next_token"]


def my_kernels(*more):
    """Your first five kernels and any `more`, by name, or None until they have all passed."""
    if waiting := [name for name in [*FIVE, *more] if not results.get(name)]:
        print(f"This cell needs your kernels. Run and pass the checks of: {', '.join(waiting)}.")
        return None
    return {name: globals()[name] for name in [*FIVE, *more]}


def gelu(z):
    return 0.5 * z * (1 + tl.tanh(0.7978845608 * (z + 0.044715 * z * z * z)))


def activated(z, activate=True):
    return z / (1 + np.exp(-((8 / np.pi) ** 0.5) * (z + 0.044715 * z**3))) if activate else z


def linear_reads(m, n, k, tm, tn, weight_bytes, vectors):
    return 4 * m * k * tl.cdiv(n, tn) + (weight_bytes * k + 4 * vectors) * n * tl.cdiv(m, tm)


EACH_STEP = "The bias is added at each step along K. It belongs after the loop."
LINEAR = dict(
    outputs={"y": "m n"},
    grid=lambda m, n, tm, tn: (tl.cdiv(m, tm), tl.cdiv(n, tn)),
    max_bytes_written=lambda m, n: 4 * m * n,
    max_footprint=lambda tm, tn, tk: 4 * (2 * tm * tk + 3 * tk * tn + 8 * tm * tn),
    points=2,
)


# %% [markdown]
# ## 1. From a token to a row
#
# Inside the model, each token is a row of 768 numbers: that is the model's **width**. One pass
# through the model chooses one token. It goes like this, and each line is a launch.
#
# | Step | What it does to the rows `x` | Kernel |
# |:--|:--|:--|
# | embed | looks each token up, to make `x` | `embed` |
# | *six layers, each of them:* | | |
# | norm | copies `x`, with each row brought to a standard size | `layer_norm` |
# | qkv | makes a query, a key and a value from each row of the copy | `linear` |
# | attention | lets each token look at those before it | `cached_attention` |
# | out | turns that into a change to `x` | `linear` |
# | add | adds the change to `x` | `tl.add` |
# | norm | as before | `layer_norm` |
# | up | makes each row four times as long, and applies a curve to each number | `linear` |
# | down | turns that into another change to `x` | `linear` |
# | add | adds it | `tl.add` |
# | *and for the last row only:* | | |
# | norm | as before | `layer_norm` |
# | logits | gives each of the 50,257 possible tokens a score, its **logit** | `linear` |
# | next token | picks the best | `next_token` |
#
# ### Exercise 1: `embed`
#
# `tokens` holds whole numbers. `table` has a row for each possible token, and `positions` has one
# for each place in the text. The text has `start` tokens before these, so row `i` of `x` is
# `table[tokens[i]] + positions[start + i]`.
#
# Each program makes one row, in a `(1, tn)` tile, where `tn` is at least the width.
# `tl.scalar(array, i)` reads one whole number, which you may then use in a tile's index.
# **Budget:** read only the rows that you need.


# %%
@tl.kernel
def embed(tokens, table, positions, x, start, tn):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    row = tl.load(table, (tl.scalar(tokens, i), 0), (1, tn))
    tl.store(x, (i, 0), row + tl.load(positions, (start + i, 0), (1, tn)))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `embed`.
results["embed"] = check(
    KernelCheck(
        "embed",
        inputs={"tokens": "m", "table": "vocabulary width", "positions": "places width"},
        outputs={"x": "m width"},
        dtype={"tokens": "int32"},
        data={
            "tokens": lambda rng, m, vocabulary, places, start: np.resize(
                vocabulary - 1 - rng.permutation(vocabulary - m)[:4], m
            )
        },
        spec=lambda tokens, table, positions, m, start: table[tokens] + positions[start:][:m],
        cases=[
            dict(m=5, vocabulary=11, places=9, width=8, start=0, tn=8),
            dict(m=3, vocabulary=10, places=8, width=6, start=4, tn=8),
            dict(m=1, vocabulary=7, places=6, width=12, start=5, tn=16),
        ],
        grid=lambda m: m,
        max_bytes_read=lambda m, width: 4 * m * (1 + 2 * width),
        mistakes={
            "The positions count from 0. These tokens have `start` others before them.": (
                lambda tokens, table, positions, m: table[tokens] + positions[:m]
            ),
            "Every row gets the same position. Row i is at place start + i.": (
                lambda tokens, table, positions, start: table[tokens] + positions[start]
            ),
            "Row i comes from row i of the table, whatever the token is.": (
                lambda table, positions, m, start: table[:m] + positions[start:][:m]
            ),
        },
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# A tile is one row high, so tile `(r, 0)` of an array is its row `r`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Read token `i` with `tl.scalar`. Then load one tile of `table` and one of `positions`, and store
# their sum.
#
# </details>

# %% [markdown]
# A **layer norm** keeps the numbers from growing as they pass through the layers. It takes each
# row's mean away, and divides by the row's spread. Then it multiplies each column by a `gain`, and
# adds a `shift`:
#
# $$y = \frac{x - \text{mean}}{\sqrt{\text{variance} + 10^{-5}}} \times \text{gain} + \text{shift}$$
#
# The **variance** is the sum of $(x - \text{mean})^2$ along the row, divided by its length.
#
# **Predict.** The row `[1, 3]` has a mean of 2 and a variance of 1. A kernel loads it into a tile
# of 4, padded with zeros. It takes 2 away from the tile, squares it, sums it, and divides by 2.
# What variance does it get?

# %%
guess = 5  # SOLUTION

predict(guess, ((np.array([1, 3, 0, 0]) - 2) ** 2).sum() / 2, "variance")

# %% [markdown]
# ### Exercise 2: `layer_norm`
#
# Each program takes `tm` whole rows, in one `(tm, tn)` tile. `tn` is at least the row's length: for
# 768 it is 1,024. `gain` and `shift` have one axis, so load them with `tl.load(gain, 0, tn)`, and
# they broadcast as in numpy. You have `.sum(axis=1, keepdims=True)`, `tl.sqrt`, `tl.arange` and
# `tl.where`. Your `row_variances` from lab 15 is half of the answer. **Budget:** each program reads
# its rows, `gain` and `shift` once.


# %%
@tl.kernel
def layer_norm(x, gain, shift, y, tm, tn):
    # BEGIN SOLUTION
    i, n = tl.program_id(0), x.shape[1]
    rows = tl.load(x, (i, 0), (tm, tn))
    centred = rows - rows.sum(axis=1, keepdims=True) / n
    centred = tl.where(tl.arange(tn)[None, :] < n, centred, 0.0)
    variance = (centred * centred).sum(axis=1, keepdims=True) / n
    normed = centred / tl.sqrt(variance + 1e-5)
    tl.store(y, (i, 0), normed * tl.load(gain, 0, tn) + tl.load(shift, 0, tn))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `layer_norm`.
def norm_with(padded=False, count=lambda n, tn: n, spread=lambda v: np.sqrt(v + 1e-5)):
    def spec(x, gain, shift, n, tn):
        mean = x.mean(axis=1, keepdims=True)
        squares = n * x.var(axis=1, keepdims=True) + padded * (tn - n) * mean**2
        return (x - mean) / spread(squares / count(n, tn)) * gain + shift

    return spec


def short_mean(x, gain, shift, tn):
    centred = x - x.sum(axis=1, keepdims=True) / tn
    return centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + 1e-5) * gain + shift


def off_centre(rng, shape):
    """The first row is so small that the 1e-5 matters."""
    sizes = np.resize([0.003, 1, 5], (shape[0], 1)) if len(shape) == 2 else 1
    return sizes * (1 + rng.standard_normal(shape))


results["layer_norm"] = check(
    KernelCheck(
        "layer_norm",
        inputs={"x": "m n", "gain": "n", "shift": "n"},
        outputs={"y": "m n"},
        spec=norm_with(),
        cases=[
            dict(m=8, n=16, tm=4, tn=16),
            dict(m=7, n=11, tm=2, tn=16),
            dict(m=1, n=24, tm=1, tn=32),
        ],
        data=off_centre,
        grid=lambda m, tm: tl.cdiv(m, tm),
        max_bytes_read=lambda m, n, tm: 4 * n * (m + 2 * tl.cdiv(m, tm)),
        slack=4,
        mistakes={
            "The padding counts in the variance: once the mean is taken away, it is not 0.": (
                norm_with(padded=True)
            ),
            "The variance is divided by tn. A row has n elements.": norm_with(
                count=lambda n, tn: tn
            ),
            "The variance is divided by n - 1, and not by n.": norm_with(count=lambda n, tn: n - 1),
            "The mean is divided by tn. A row has n elements.": short_mean,
            "The 1e-5 is missing.": norm_with(spread=np.sqrt),
            "The 1e-5 belongs under the root.": norm_with(spread=lambda v: np.sqrt(v) + 1e-5),
            "This adds 10e-5, which is ten times too much. Write 1e-5.": norm_with(
                spread=lambda v: np.sqrt(v + 10e-5)
            ),
            "The square root is missing.": norm_with(spread=lambda v: v + 1e-5),
        },
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# The row's length is `n = x.shape[1]`. Zeros add nothing to a sum, so the mean needs no mask.
#
# </details>
# <details><summary>Hint 2</summary>
#
# After you take the mean away, put zeros back wherever `tl.arange(tn)[None, :] < n` is false.
#
# </details>

# %% [markdown]
# ## 2. The layers
#
# A **linear layer** is `x @ w + bias`, where `w` is a matrix of weights. In *up*, each number `z`
# of the result also goes through **GELU**, a smooth curve that is close to `max(z, 0)`. Work that
# is done on the accumulator just before it is stored is an **epilogue**. It needs no launch of its
# own, and the result is stored only once.
#
# ### Exercise 3: `linear`
#
# Bring your matmul from lab 02: program `(i, j)` makes one `(tm, tn)` tile of `y`, in steps of
# `tk`. Add `bias`, which has one number for each column. Then, if `activate` is true, apply
# `gelu(tile)`, which the first cell defined. `activate` is a plain bool, so `if` works on it.
# **Budget:** each program loads what it did in lab 02, and its part of `bias` once. It stores once,
# and holds only a few tiles on chip.


# %%
@tl.kernel
def linear(x, w, bias, y, tm, tn, tk, activate):
    # BEGIN SOLUTION
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn))
    for k in range(tl.cdiv(x.shape[1], tk)):
        acc = tl.dot(tl.load(x, (i, k), (tm, tk)), tl.load(w, (k, j), (tk, tn)), acc)
    z = acc + tl.load(bias, j, tn)
    if activate:
        z = gelu(z)
    tl.store(y, (i, j), z)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `linear`.
results["linear"] = check(
    KernelCheck(
        "linear",
        inputs={"x": "m k", "w": "k n", "bias": "n"},
        spec=lambda x, w, bias, activate: activated(x @ w + bias, activate),
        cases=[
            dict(m=8, n=24, k=48, tm=4, tn=8, tk=16, activate=False),
            dict(m=7, n=19, k=37, tm=4, tn=8, tk=16, activate=True),
            dict(m=1, n=37, k=70, tm=1, tn=16, tk=32, activate=False),
        ],
        data=lambda rng, shape: 0.5 * rng.standard_normal(shape),
        max_bytes_read=lambda m, n, k, tm, tn: linear_reads(m, n, k, tm, tn, 4, 1),
        mistakes={
            "The bias is added after GELU. It comes first.": (
                lambda x, w, bias, activate: activated(x @ w, activate) + bias
            ),
            "GELU is applied even when `activate` is false.": (
                lambda x, w, bias: activated(x @ w + bias)
            ),
            "GELU is never applied. `gelu` returns a new tile.": lambda x, w, bias: x @ w + bias,
            EACH_STEP: lambda x, w, bias, k, tk, activate: activated(
                x @ w + tl.cdiv(k, tk) * bias, activate
            ),
        },
        **LINEAR,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Start with `acc = tl.zeros((tm, tn))`. Step `k` adds the `tl.dot` of tile `(i, k)` of `x` and tile
# `(k, j)` of `w`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The epilogue comes after the loop. Your columns' bias is `tl.load(bias, j, tn)`.
#
# </details>

# %% [markdown]
# Attention needs the key and the value of every token so far. No token can see those after it, so
# its key and value never change. The model therefore keeps them, in a **KV cache**, to which *qkv*
# adds the new tokens' rows. The first pass, **prefill**, reads the whole prompt. Each later pass,
# **decode**, reads only the token that was just chosen.
#
# **Predict.** The prompt has 100 tokens, and the model writes 100 more. With the cache, 199 rows go
# through each layer. Without it, each pass would read the whole text so far. How many times more
# rows would that be?

# %%
guess = 75  # SOLUTION

predict(guess, sum(range(100, 200)) / 199, "times more rows", within=0.15)

# %% [markdown]
# ### Exercise 4: `cached_attention`
#
# Bring your `causal_attention` from lab 11, and change two things.
#
# 1. There are several **heads**, side by side: head `h` has the `d` columns from `h * d`, in all
#    four arrays. Program `(i, h)` takes `tm` queries of head `h`.
# 2. `k` and `v` are the cache, with `n` rows. `q` has only the `m` new tokens, which are the *last*
#    `m` of those `n`. Each sees the keys up to its own, and no further.
#
# As before, walk over the keys `tn` at a time, and divide the scores by √d. **Budget:** each
# program reads its head's keys and values once, and holds only a few tiles on chip.


# %%
@tl.kernel
def cached_attention(q, k, v, out, tm, tn, d):
    # BEGIN SOLUTION
    i, h, m, n = tl.program_id(0), tl.program_id(1), q.shape[0], k.shape[0]
    queries, rows = tl.load(q, (i, h), (tm, d)), n - m + i * tm + tl.arange(tm)[:, None]
    top = tl.full((tm, 1), -np.inf)
    total, acc = tl.zeros((tm, 1)), tl.zeros((tm, d))
    for j in range(tl.cdiv(n, tn)):
        scores = tl.dot(queries, tl.load(k, (j, h), (tn, d)).T) / d**0.5
        scores = tl.where(j * tn + tl.arange(tn)[None, :] <= rows, scores, -np.inf)
        new_top = tl.maximum(top, scores.max(axis=1, keepdims=True))
        shrink, terms = tl.exp(top - new_top), tl.exp(scores - new_top)
        total = total * shrink + terms.sum(axis=1, keepdims=True)
        acc = tl.dot(terms, tl.load(v, (j, h), (tn, d)), acc * shrink)
        top = new_top
    tl.store(out, (i, h), acc / total)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `cached_attention`.
def attention_with(sees=lambda r, c, past: c <= past + r, slip=None):
    """`sees` says which keys `c` the new token `r` sees."""

    def spec(q, k, v, m, n, d, width, tn):
        q, k, v = (x.reshape(len(x), -1, d).swapaxes(0, 1) for x in (q, k, v))
        k, v = (k[:1], v[:1]) if slip == HEAD_0 else (k, v)
        seen = sees(np.arange(m)[:, None], np.arange(n), n - m)
        divisor = {WHOLE: width**0.5, UNDIVIDED: 1, NO_ROOT: d}.get(slip, d**0.5)
        scores = np.where(seen, q @ k.mT / divisor, -np.inf)
        terms = np.exp(scores - scores.max(axis=2, keepdims=True))
        tops = np.maximum.accumulate(np.maximum.reduceat(scores, range(0, n, tn), axis=2), axis=2)
        summed = np.exp(scores - tops[..., np.arange(n) // tn]) if slip == STALE else terms
        return np.hstack(list(summed @ v / terms.sum(axis=2, keepdims=True)))

    return spec


def far_from_zero(rng, shape, d, lift):
    """One large column in each head moves all of a query's scores by a hundred or so."""
    values = rng.integers(-4, 5, shape) / 2
    values[:, ::d] = np.resize(lift, (shape[0], 1))
    return values


HEAD_0 = "Every head uses the keys and values of head 0."
WHOLE = "The scores are divided by the root of the whole width, and not by √d."
UNDIVIDED = "The scores are not divided by √d."
NO_ROOT = "The scores are divided by d, and not by √d."
STALE = "When the maximum grows, `acc` still holds terms that were measured from the old one."
OWN = "Query r is token n - m + r of the text, and sees the keys from 0 to that one."
results["cached_attention"] = check(
    KernelCheck(
        "cached_attention",
        inputs={"q": "m width", "k": "n width", "v": "n width"},
        outputs={"out": "m width"},
        spec=attention_with(),
        cases=[
            dict(m=16, n=16, width=32, tm=8, tn=16, d=16),
            dict(m=7, n=53, width=48, tm=4, tn=16, d=16),
            dict(m=1, n=97, width=64, tm=1, tn=16, d=32),
        ],
        data={
            "q": lambda rng, shape, d: far_from_zero(rng, shape, d, [-24, 24]),
            "k": lambda rng, shape, d: far_from_zero(rng, shape, d, 24),
        },
        grid=lambda m, width, tm, d: (tl.cdiv(m, tm), width // d),
        max_bytes_read=lambda m, n, width, tm: 4 * width * (m + 2 * n * tl.cdiv(m, tm)),
        max_bytes_written=lambda m, width: 4 * m * width,
        max_footprint=lambda d, tm, tn: 4 * (5 * tm * tn + 5 * tm * d + 3 * tn * d + 8 * tm),
        slack=20,  # float32 holds a score near 100 only to 1e-5, and exp magnifies that
        mistakes={
            f"The mask counts the queries from 0, as if nothing were cached. {OWN}": attention_with(
                lambda r, c, past: c <= r
            ),
            f"The mask hides each query's own key. {OWN}": attention_with(
                lambda r, c, past: c < past + r
            ),
            f"The mask hides none of the future. {OWN}": attention_with(lambda r, c, past: True),
            **{
                slip: attention_with(slip=slip)
                for slip in (HEAD_0, WHOLE, UNDIVIDED, NO_ROOT, STALE)
            },
        },
        points=2,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Your tiles are `d` wide, so head `h` is the second number of each tile's index, where lab 11 had
# 0. `d` is now given: do not take it from `k.shape`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# `n - m` tokens come before the first query. Add that to your column of the queries' numbers, and
# to the end of your loop too, if it stops early.
#
# </details>
# <details><summary>Hint 3, if you do not have lab 11's kernel</summary>
#
# Keep three tiles: `top` and `total`, of `(tm, 1)`, and `acc`, of `(tm, d)`. `top` starts at
# `-np.inf`, and the others at 0. For each tile of keys:
#
# 1. Work out the scores, and put `-np.inf` where a key comes after its query.
# 2. The new top is the larger of `top` and each row's largest score.
# 3. Multiply `total` and `acc` by `exp(top - new top)`.
# 4. The terms are `exp(scores - new top)`. Add their sum to `total`, and their `tl.dot` with the
#    tile of values to `acc`. Keep the new top.
#
# At the end, store `acc / total`.
#
# </details>

# %% [markdown]
# ### Exercise 5: `next_token`
#
# **Greedy** decoding takes the token with the largest logit. Program `i` finds the position of the
# largest number in row `i` of `logits`, and stores it as `tokens[i]`, an int32. If several are
# equal, take the first. distilgpt2's logits are often all far below 0.
#
# A row is too long for one tile, so walk along it in `(1, tn)` tiles. `tile.max(axis=1)` gives a
# tile's largest number, and `tile.argmax(axis=1)` its first position in that tile. `if` does not
# work on a tile, so choose with `tl.where`. **Budget:** read each logit once.


# %%
@tl.kernel
def next_token(logits, tokens, tn):
    # BEGIN SOLUTION
    i = tl.program_id(0)
    top, best = tl.full((1,), -np.inf), tl.zeros((1,), "int32")
    for j in range(tl.cdiv(logits.shape[1], tn)):
        tile = tl.load(logits, (i, j), (1, tn), fill=-np.inf)
        high = tile.max(axis=1)
        best = tl.where(high > top, j * tn + tile.argmax(axis=1), best)
        top = tl.maximum(top, high)
    tl.store(tokens, i, best)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `next_token`.
def last_rise(logits, n, tn):
    tiles = np.pad(logits, [(0, 0), (0, -n % tn)], constant_values=-np.inf)
    tiles = tiles.reshape(len(logits), -1, tn)
    rises = [np.flatnonzero(np.diff(tops, prepend=-np.inf) > 0)[-1] for tops in tiles.max(axis=2)]
    return [j * tn + row[j].argmax() for j, row in zip(rises, tiles, strict=True)]


def with_winners(rng, shape):
    """The best is last, first, in the middle, at both ends, and twice in a row; then anywhere."""
    n, logits = shape[1], rng.uniform(-300, -200, shape)
    logits[:, n // 4] = -190  # a runner-up, early on
    for row, places in zip(logits, [[-1], [0], [n // 2], [1, -1], [-2, -1]], strict=False):
        row[np.mod(places, n)] = -150
    logits[5:, rng.integers(n)] = 50
    return logits


results["next_token"] = check(
    KernelCheck(
        "next_token",
        inputs={"logits": "m n"},
        outputs={"tokens": "m"},
        dtype={"tokens": "int32"},
        spec=lambda logits: logits.argmax(axis=1),
        cases=[dict(m=6, n=96, tn=8), dict(m=5, n=75, tn=4), dict(m=1, n=11, tn=16)],
        data=with_winners,
        grid=lambda m: m,
        max_bytes_read=lambda m, n: 4 * m * n,
        max_footprint=lambda tn: 4 * (8 * tn + 8),
        mistakes={
            "This is the position within a tile. Tile j starts at j * tn.": (
                lambda logits, tn: logits.argmax(axis=1) % tn
            ),
            "No logit below 0 can win. Start the largest so far at -np.inf.": (
                lambda logits: logits.argmax(axis=1) * (logits.max(axis=1) > 0)
            ),
            "Each tile is compared with the one before it, and not with all so far.": last_rise,
            "The last tile always wins. Update the largest so far at each step.": (
                lambda logits, n, tn: (logits + 1e3 * (np.arange(n) // tn)).argmax(axis=1)
            ),
            "Of equal logits in different tiles, this takes the later. Take the first.": (
                lambda logits, n, tn: (logits + 1e-6 * (np.arange(n) // tn)).argmax(axis=1)
            ),
        },
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Keep two tiles of one element: the largest logit so far, `tl.full((1,), -np.inf)`, and its
# position, `tl.zeros((1,), "int32")`. The padding must never win.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Change the position only where this tile's maximum is *larger* than the largest so far. Do that
# before you update the largest.
#
# </details>

# %% [markdown]
# ## 3. Let it write
#
# The next cell makes a tiny model with random weights. Its tokens are single characters, and it
# writes nonsense. To use the real one:
#
# 1. Run `%pip install huggingface_hub safetensors "tokenizers<1"` in a new cell. Then delete that
#    cell.
# 2. If your instructor has given you the model's folder, put its path in `folder`. If not, set
#    `download` to `True`. **That fetches 354 MB**, once, from huggingface.co.
#
# distilgpt2 is by Hugging Face, under the Apache 2.0 licence. It is a smaller GPT-2, and it learnt
# from web pages, so what it writes may be false, biased or rude.

# %%
download = False  # True fetches distilgpt2: 354 MB
folder = None  # or where the model's files are, such as r"C:\Users\me\distilgpt2"

if download and not folder:
    folder = llm.download()
model = llm.load(folder) if folder else llm.tiny()
model

# %% [markdown]
# **See it.** `llm.OnKernels` makes the launches in the table above. Between them it only makes
# empty arrays and views, so kernels do all the arithmetic. `llm.InNumpy` is the
# same model in plain numpy. The two should agree. Try a prompt of your own.

# %% tags=["nbval-ignore-output"]
prompt = "A computer is a machine that"

print("numpy:       ", repr(llm.InNumpy(model).write(prompt, count=12)))
if kernels := my_kernels():
    print("your kernels:", repr(llm.OnKernels(model, kernels).write(prompt, count=12)))

# %% [markdown]
# ## 4. Where the time goes
#
# Counting needs only shapes, so from here on the figures are distilgpt2's, whether or not you
# fetched it. `llm.outline()` is that model, made of placeholders. The chip is a T4, the GPU that
# Colab lends for free. Its DRAM moves 320 GB a second.
#
# **Predict.** The matrices of the linear layers take 324 MB, far more than fits on chip. With
# perfect kernels, how many tokens a second could the T4 write for one user?

# %%
guess = 990  # SOLUTION

outline = llm.outline()
ceiling = tl.load_machine("t4").dram_bandwidth / outline.matrix_bytes
predict(guess, ceiling, "tokens a second, at most", within=0.1)

# %% [markdown]
# **Predict.** Prefill of 128 tokens does about 70 times the FLOPs of decoding the next one. On your
# kernels, how many times as long does it take?

# %%
guess = 2.6  # SOLUTION
chip = "t4"

if kernels := my_kernels():
    engine = llm.OnKernels(outline, kernels)
    prefill, decode = engine.profile(chip, new=128), engine.profile(chip, new=1, cached=128)
    factor = prefill.estimate.seconds / decode.estimate.seconds
    predict(guess, factor, "times as long (modelled)", within=0.35)
    if guess is not None:
        display(prefill, decode)
        axes = tl.plots.launches({"Prefill": prefill.launches, "Decode": decode.launches})

# %% [markdown]
# Once you have guessed, the cell shows two tables and a picture. Each table is one trace of your
# kernels, and each mark in the picture is one launch. The six layers are alike, so their marks lie
# on top of each other. `decode.every_launch()` has a row for each. Then set `chip` to `"a100"` or
# `"h100"`: what is decode bound by there?
#
# <details><summary>Explain: which roof is over each pass?</summary>
#
# Both passes fetch every weight. Prefill uses each for 128 tokens, so its linear layers are under
# the flat roof, and bound by arithmetic. Decode uses each weight once: 2 FLOPs for 4 bytes. Its
# linear layers are far down the slope, waiting for DRAM. The small kernels are far below either
# roof, since launching them takes longer than their work. *logits* is the same in both passes,
# since it needs only the last row.
#
# </details>

# %% [markdown]
# **See it.** Can a better tile help? This is **your** `linear`, as the *up* layer of decode. (Until
# it has passed, `tl.matmul` stands in.) Drag the tile's sides, and try to bring the bytes through
# DRAM down. Then type 128 for `m`, and see which tiles suit prefill.


# %%
def up_layer(m, tm=1, tn=32, tk=64):
    x, w, y = (tl.placeholder(shape, "float32") for shape in [(m, 768), (768, 3072), (m, 3072)])
    if results.get("linear"):
        bias, grid = tl.placeholder(3072, "float32"), (tl.cdiv(m, tm), tl.cdiv(3072, tn))
        linear[grid](x, w, bias, y, tm, tn, tk, True)
    else:
        tl.matmul(x, w, tile=(tm, tn, tk))


SIDES = [16, 32, 64, 128, 256]
tl.explore.kernel(up_layer, "t4", m=1, tm=[1, *SIDES], tn=SIDES, tk=SIDES)

# %% [markdown]
# ## 5. Fewer bytes
#
# A bad tile makes decode slower, but no tile fetches a weight less than once. What is left is to
# make the weights smaller. To **quantise** a matrix, give each column a **scale**, and round its
# weights to whole multiples of that:
#
# `scales = abs(w).max(axis=0) / 127`, and then `w = np.rint(w / scales).astype("int8")`.
#
# 127 is the largest number that an int8 holds. A weight now takes one byte in place of four.
# `model.quantised()` does this, once, to every linear layer. The rows `x` stay float32.
#
# ### Exercise 6: `lean_linear`
#
# Copy your `linear`, and change two things.
#
# 1. `w` is int8, and the true weight is `w[r, c] * scales[c]`. `tl.dot` needs equal
#    dtypes, so convert each tile on chip, with `.astype("float32")`.
# 2. If `add` is true, the result is added to what `y` holds, after any GELU. That **fuses** the
#    *add* step into the epilogue, and saves its launch.
#
# **Budget:** each program loads its scales once, and reads `y` only if `add` is true.


# %%
@tl.kernel
def lean_linear(x, w, scales, bias, y, tm, tn, tk, activate, add):
    # BEGIN SOLUTION
    i, j = tl.program_id(0), tl.program_id(1)
    acc = tl.zeros((tm, tn))
    for k in range(tl.cdiv(x.shape[1], tk)):
        weights = tl.load(w, (k, j), (tk, tn)).astype("float32")
        acc = tl.dot(tl.load(x, (i, k), (tm, tk)), weights, acc)
    z = acc * tl.load(scales, j, tn) + tl.load(bias, j, tn)
    if activate:
        z = gelu(z)
    if add:
        z = z + tl.load(y, (i, j), (tm, tn))
    tl.store(y, (i, j), z)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `lean_linear`.
def lean_with(epilogue):
    return lambda x, w, scales, bias, y, activate, add: epilogue(
        x @ w, scales, bias, y * add, lambda z: activated(z, activate)
    )


results["lean_linear"] = check(
    KernelCheck(
        "lean_linear",
        inputs={"x": "m k", "w": "k n", "scales": "n", "bias": "n", "y": "m n"},
        dtype={"w": "int8"},
        spec=lean_with(lambda acc, scales, bias, y, f: f(acc * scales + bias) + y),
        cases=[
            dict(m=8, n=24, k=48, tm=4, tn=8, tk=16, activate=False, add=True),
            dict(m=7, n=19, k=37, tm=4, tn=8, tk=16, activate=True, add=False),
            dict(m=1, n=37, k=70, tm=1, tn=16, tk=32, activate=False, add=False),
            dict(m=3, n=11, k=21, tm=2, tn=8, tk=16, activate=True, add=True),
        ],
        data=lambda rng, shape, name: {
            "w": rng.integers(-127, 128, shape),
            "scales": rng.uniform(0.002, 0.006, shape),
        }.get(name, rng.standard_normal(shape)),
        max_bytes_read=lambda m, n, k, tm, tn, add: (
            linear_reads(m, n, k, tm, tn, 1, 2) + 4 * m * n * add
        ),
        mistakes={
            "The bias is scaled too. Only the weights were quantised.": lean_with(
                lambda acc, scales, bias, y, f: f((acc + bias) * scales) + y
            ),
            "The scales are never used.": lean_with(
                lambda acc, scales, bias, y, f: f(acc + bias) + y
            ),
            "`y` is added before GELU. It comes last.": lean_with(
                lambda acc, scales, bias, y, f: f(acc * scales + bias + y)
            ),
            "What `y` held is lost, even when `add` is true.": lean_with(
                lambda acc, scales, bias, y, f: f(acc * scales + bias)
            ),
            "`y` is added even when `add` is false.": (
                lambda x, w, scales, bias, y, activate: (
                    activated(x @ w * scales + bias, activate) + y
                )
            ),
        },
        **LINEAR,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# All the terms of one column's sum share one scale. So you can multiply once, after the loop.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The epilogue is: scale, add the bias, perhaps GELU, perhaps add your own tile of `y`, and store.
#
# </details>

# %% [markdown]
# **Predict.** The weights now take a quarter of the bytes. With the same tile, and nothing fused
# yet, how many times faster is decode?

# %%
guess = 1.7  # SOLUTION

if kernels := my_kernels("lean_linear"):
    before, after = (
        llm.OnKernels(one, kernels).profile("t4", cached=128)
        for one in (llm.outline(), llm.outline().quantised())
    )
    gain = after.tokens_per_second / before.tokens_per_second
    predict(guess, gain, "times faster (modelled)", within=0.25)

# %% [markdown]
# <details><summary>Explain: why not four?</summary>
#
# Only the weights shrank. There are still 58 launches, at 7 µs each, and that is now two fifths of
# the time. And each program loads all of `x`. Beside 32 columns of float32 weights that was 3% more
# bytes, and beside int8 it is 12.5%. So fusing and tuning matter again.
#
# </details>

# %% [markdown]
# **Meet the budget,** for no marks. One decoded token may load and store 95 MB, in 46 launches, and
# must reach 1,150 tokens a second on the T4. Change the three settings one at a time, and watch
# what each does.

# %%
quantise = False
fuse = False  # this needs `quantise`, since only `lean_linear` can do it
tile = (1, 32, 256)  # tm, tn, tk

if kernels := my_kernels("lean_linear"):
    weights = llm.outline().quantised() if quantise else llm.outline()
    engine = llm.OnKernels(weights, kernels, decode_tile=tile, fuse=fuse and quantise)
    token = engine.profile("t4", cached=128)
    megabytes, speed = token.estimate.l2_bytes / 1e6, token.tokens_per_second
    launches = len(token.launches)
    print("✓" if megabytes <= 95 else "✗", f"{megabytes:.1f} MB (counted); at most 95")
    print("✓" if launches <= 46 else "✗", f"{launches} launches (counted); at most 46")
    print("✓" if speed >= 1150 else "✗", f"{speed:,.0f} tokens a second (modelled); at least 1,150")
    display(token)

# %% [markdown]
# <details><summary>Hint</summary>
#
# A wider tile means fewer programs, so `x` is loaded less often. But a `(tk, tn)` tile of weights
# has to fit in 64 KiB once it is float32, and the chip has 40 cores to keep busy.
#
# </details>
# <details><summary>Explain, once you have met it</summary>
#
# With both switches on, `(1, 64, 128)` does it, and decode is twice as fast as at first. With
# float32 weights that same tile is *slower* than the first one. Which tile is best depends on what
# else you have done.
#
# </details>

# %% [markdown]
# **See it.** Rounding changes the logits. What does that do to the text? This runs your kernels on
# the `model` that you chose in section 3, and is worth seeing with the real one. It also tries two
# rougher ways: one scale for a whole matrix, and weights of 4 bits, from −7 to 7. (Those still take
# a byte each here. A real kernel would pack two into each byte.)

# %% tags=["nbval-ignore-output"]
if kernels := my_kernels("lean_linear"):
    print(f"{'float32':24}", repr(llm.OnKernels(model, kernels).write(prompt, count=12)))
    for bits, per_column in [(8, True), (8, False), (4, True)]:
        engine = llm.OnKernels(model.quantised(bits, per_column), kernels, fuse=True)
        label = f"{bits} bits, {'column scales' if per_column else 'one scale'}"
        print(f"{label:24}", repr(engine.write(prompt, count=12)))

# %% [markdown]
# <details><summary>Explain: what does distilgpt2 write?</summary>
#
# For this prompt, 8 bits change nothing: the machine still "can be used to perform a variety of
# tasks". For some other prompts, two logits are close, the other token wins, and the text goes
# another way, though it is still English. With one scale for a whole matrix, a few large weights
# make the steps coarse for all the rest, and the text changes at the first token. With 4 bits it is
# nonsense. Models that do run on 4 bits give a scale to every 32 to 128 weights.
#
# </details>

# %% [markdown]
# ## Recap
#
# - A language model is five small kernels, and `tl.add`, in 58 launches for each token.
# - The KV cache lets decode read one token, but it still fetches every weight. So it writes at most
#   the bandwidth ÷ the weights' bytes, in tokens a second.
# - No tile beats that ceiling, and smaller weights raise it. Then the launches are the next limit,
#   and fusing removes some.
# - Quantising changes the answer. Read the text, and not only the clock.
#
# **Elsewhere.** llama.cpp and vLLM are built from kernels like yours. `lean_linear` is what they
# call weight-only quantisation, and CUTLASS a mixed-input GEMM with a fused epilogue. Servers also
# decode for many users at once, so that they share each weight's bytes, as in lab 12.

# %% [markdown]
# ## Check and hand in
#
# 1. Choose Kernel ▸ Restart Kernel and Run All Cells. The cell below then gives your points.
# 2. Save the notebook. To mark it as your instructor will, choose File ▸ New ▸ Terminal, and run
#    `tilelab grade 16 16_run_a_language_model.ipynb`.
# 3. Hand in that one file. To get a copy of it, choose File ▸ Download.

# %%
summary()
