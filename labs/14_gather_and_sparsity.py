# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Lab 14: Gather and sparsity
#
# In a matmul, a program knows from its number which tiles it needs. In much of a language model,
# the **data** decides: which row of a table, which expert, which page of a cache. That looks like
# the end of tiling. This lab shows how to get the tiles back.
#
# **After this lab (about 80 minutes) you can**
#
# - read and write rows that a list of indices picks;
# - sort the tokens of a mixture-of-experts layer, so that it runs as a matmul;
# - say which zeros save work, and follow a table of tiles or of pages.

# %% jupyter={"source_hidden": true}
# Run this cell first: it imports numpy as np and tilelab as tl, and sets up the checks.
import numpy as np
from IPython.display import display

import tilelab as tl
from tilelab.lab import KernelCheck, check, exercises, predict, summary

exercises(embedding_bag=1, sort_tokens=2, expert_matmul=2, chosen_tiles=1, paged_sum=1)


def on_h100(launch, *arguments):
    """Count `launch(*arguments)`, and model it on an H100."""
    with tl.record(executor="count") as trace:
        launch(*arguments)
    return tl.estimate(trace, "h100")


def float16s(*shapes):
    """Arrays with no data, for counting."""
    return [tl.placeholder(shape, "float16") for shape in shapes]


def sorted_by_numpy(choices, experts):
    """The `order` and the `spans` of section 3."""
    counts = np.bincount(choices, minlength=experts)
    spans = np.stack([counts.cumsum() - counts, counts.cumsum()], axis=1)
    return np.argsort(choices, kind="stable").astype("int32"), spans.astype("int32")


def uneven_choices(rng, m, experts):
    """Expert 1 gets no token, and expert 2 gets over half of them."""
    others = [0, *range(3, experts)]
    return rng.permutation([2] * (m // 2 + 1) + (others * m)[: m - m // 2 - 1])


# %% [markdown]
# ## 1. Looking up rows
#
# A model cuts text into **tokens**, and numbers them. Its first step looks up each token's row in a
# table. That row is the token's **embedding**.
#
# `tl.gather(array, indices)` is numpy's `array[indices]`, with a tile of indices for each axis.
# They broadcast together, so a column of row numbers and a row of column numbers pick a whole tile.
# Indices do not overhang as tiles do. One that is outside the array is an error, unless its `mask`
# is false. Then nothing is read, and you get 0. Join two conditions with `&`, and put brackets
# around each.


# %%
@tl.kernel
def show_rows(table, tokens):
    rows = tl.load(tokens, (0,), (4,))[:, None]  # 4 × 1
    columns = tl.arange(8)  # more than the table has
    print(tl.gather(table, (rows, columns), mask=(rows >= 0) & (columns < table.shape[1])))


with tl.record() as looked_up:
    show_rows[1](np.arange(30).reshape(5, 6), np.array([3, 0, -1, 3]))
ax = tl.plots.reads(looked_up)  # two tokens ask for row 3

# %% [markdown]
# The first cell gives you two helpers. `float16s(*shapes)` makes a placeholder of each shape, and
# `on_h100(launch, *arguments)` counts a launch and models its time on an H100.
#
# **Predict.** A table has 50,000 rows of 512 float16 numbers, and a program gathers 64 random rows.
# How many times as many *sectors* does that move as 64 rows that lie side by side?

# %%
guess = 1  # SOLUTION


@tl.kernel
def read_rows(table, tokens):
    tl.gather(table, (tl.load(tokens, (0,), (64,))[:, None], tl.arange(512)))


table, by_columns = float16s((50_000, 512), (512, 50_000))
tokens = np.random.default_rng(0).integers(0, 50_000, 64, "int32")
scattered = on_h100(read_rows[1], table, tokens).sector_bytes
together = on_h100(read_rows[1], table, np.arange(64, dtype="int32")).sector_bytes
predict(guess, scattered / together, "times as many sectors")
if guess is not None:
    turned = on_h100(read_rows[1], by_columns.T, tokens).sector_bytes
    print(f"If the table is stored with a column for each token: {turned / together:.0f} times")

# %% [markdown]
# <details><summary>Explain: is random access not slow?</summary>
#
# Each row is 32 whole sectors, wherever it is. What costs is a gather of *single numbers*: from a
# table that is stored the other way round, each 2 bytes bring 32. So let the data choose among long
# pieces. Every kernel in this lab does that.
#
# </details>

# %% [markdown]
# ### Exercise 1: `embedding_bag`
#
# An online shop describes each customer by a **bag** of the items that they bought, and adds up
# those items' embeddings. Row `b` of `bags` lists the rows of `table` whose sum is `y[b]`. Bags
# differ in size, so an entry of −1 means "nothing here".
#
# The check launches one program for each `tm` × `tn` tile of `y`. **Budget:** a program reads its
# `tm` rows of `bags` once, and from `table` only what they ask for.


# %%
@tl.kernel
def embedding_bag(table, bags, y, tm, tn):
    # BEGIN SOLUTION
    i, j = tl.program_id(0), tl.program_id(1)
    columns = j * tn + tl.arange(tn)
    total = tl.zeros((tm, tn))
    for slot in range(bags.shape[1]):
        rows = tl.load(bags, (i, slot), (tm, 1), fill=-1)
        total += tl.gather(table, (rows, columns), mask=(rows >= 0) & (columns < table.shape[1]))
    tl.store(y, (i, j), total)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `embedding_bag`.
def draw_bags(rng, shape, items):
    bags = np.where(rng.random(shape) < 0.3, -1, rng.integers(0, items, shape))
    bags[0], bags[1], bags[-1] = 0, -1, items - 1
    return bags


bag_result = check(
    KernelCheck(
        "embedding_bag",
        inputs={"table": "items n", "bags": "m slots"},
        outputs={"y": "m n"},
        dtype={"bags": "int32"},
        data={"bags": draw_bags},
        spec=lambda table, bags: np.where(bags[..., None] >= 0, table[bags], 0).sum(axis=1),
        cases=[
            dict(items=23, n=21, m=10, slots=3, tm=4, tn=8),
            dict(items=9, n=8, m=16, slots=2, tm=8, tn=4),
        ],
        grid=lambda m, n, tm, tn: (tl.cdiv(m, tm), tl.cdiv(n, tn)),
        max_bytes_read=lambda bags, n, tn: dict(
            bags=4 * bags.size * tl.cdiv(n, tn), table=4 * (bags >= 0).sum() * n
        ),
        mistakes={
            "An entry of -1 adds row 0 of the table, and should add nothing.": (
                lambda table, bags: table[np.maximum(bags, 0)].sum(axis=1)
            ),
        },
    )
)
if bag_result.passed:
    ax = tl.plots.tiles(bag_result.trace)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Loop over the columns of `bags`. A tile of shape `(tm, 1)` from there is already a column of row
# numbers, as in `show_rows`. Your columns of `table` start at `j * tn`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The last tile of `bags` overhangs, and its padding of 0 asks for row 0. Which `fill` asks for
# nothing?
#
# </details>

# %% [markdown]
# ## 2. A mixture of experts
#
# A **mixture-of-experts** (MoE) layer has several weight matrices, its **experts**. A small
# network, the **router**, picks one for each token: token `t` gets expert `choices[t]`. The token
# is row `t` of `x`, and `y[t] = x[t] @ weights[choices[t]]`. With 8 experts the layer has 8 times
# the weights of a plain one, and just the same useful FLOPs.
#
# Neighbouring tokens want different matrices, so the obvious kernel takes one token at a time.
# `tl.scalar(array, index)` reads one integer, which may then pick a tile or bound a loop.
#
# **Predict.** A plain layer has one weight matrix, so it is a matmul. Compared with that matmul in
# 128 × 128 tiles, about how many times as many bytes does the kernel below move?

# %%
guess = 60  # SOLUTION


@tl.kernel
def token_by_token(x, weights, choices, y, tn, tk):
    t, j = tl.program_id(0), tl.program_id(1)
    expert = tl.scalar(choices, (t,))
    acc = tl.zeros((1, tn))
    for k in range(tl.cdiv(x.shape[1], tk)):
        w = tl.load(weights, (expert, k, j), (1, tk, tn)).reshape(tk, tn)
        acc = tl.dot(tl.load(x, (t, k), (1, tk)), w, acc)
    tl.store(y, (t, j), acc)


x, weights, y = float16s((2048, 512), (8, 512, 2048), (2048, 2048))
choices = np.random.default_rng(0).integers(0, 8, 2048, "int32")
one_by_one = on_h100(token_by_token[2048, 16], x, weights, choices, y, 128, 128)
plain = on_h100(tl.matmul, x, *float16s((512, 2048)), (128, 128, 128))
predict(guess, one_by_one.l2_bytes / plain.l2_bytes, "times as many bytes", within=0.25)
if guess is not None:
    print(f"Modelled: {1e6 * one_by_one.seconds:.0f} µs, against {1e6 * plain.seconds:.0f} µs")

# %% [markdown]
# <details><summary>Explain</summary>
#
# It is lab 02 again. At each step a program loads 1 + 128 rows for one token, where the matmul
# loads 128 + 128 for 128 tokens. That is about 64 times as much for each token. Both store the
# same bytes, which brings the ratio down to 57. Each weight arrives, is used once, and is thrown
# away.
#
# To use a tile of weights 128 times, a program needs 128 tokens that chose the same expert.
#
# </details>

# %% [markdown]
# ## 3. Sorting the tokens
#
# So list the tokens by expert. Only their numbers move, and their rows stay where they are. `order`
# has expert 0's tokens, then expert 1's, and so on, each in rising order. Row `e` of `spans` says
# where expert `e`'s part of `order` starts and stops.
#
# ```text
# choices  2 0 2 2 0 3 2
# order    1 4 | | 0 2 3 6 | 5
# spans    (0, 2)  (2, 2)  (2, 6)  (6, 7)
# ```
#
# No two tokens need to be compared. An expert's part starts after all the tokens that chose a lower
# expert. Within it, a running count gives each token its place. `.cumsum` makes that count, and
# `tl.scatter(array, indices, tile)` is `array[indices] = tile`. Here they pack the positions of the
# positive numbers together:


# %%
@tl.kernel
def find_positive(x, found):
    wanted = tl.load(x, (0,), (8,)) > 0
    places = wanted.cumsum(axis=0) - 1
    print(places)
    tl.scatter(found, (places,), tl.arange(8), mask=wanted)


found = np.full(4, -1)
find_positive[1](np.array([-3, 5, 0, -1, 2, 9, -4, 0]), found)
print(found)

# %% [markdown]
# ### Exercise 2: `sort_tokens`
#
# The check launches one program for each expert. It writes that expert's part of `order`, and its
# row of `spans`. Go through `choices` in tiles of `size`. A start or a stop is a tile too: begin
# with `tl.zeros((1,), "int32")`, and store it in `spans` as `start[None]`, which is 1 × 1.
#
# **Budget:** a program reads `choices` at most twice, and each output is written once. A program
# holds no more bytes than 16 tiles of `choices` have.


# %%
@tl.kernel
def sort_tokens(choices, order, spans, size):
    # BEGIN SOLUTION
    expert, steps = tl.program_id(0), tl.cdiv(choices.shape[0], size)
    start = tl.zeros((1,), "int32")
    for i in range(steps):
        start += (tl.load(choices, (i,), (size,), fill=spans.shape[0]) < expert).sum(axis=0)
    stop = start
    for i in range(steps):
        mine = tl.load(choices, (i,), (size,), fill=-1) == expert
        places = stop + mine.cumsum(axis=0) - 1
        tl.scatter(order, (places,), i * size + tl.arange(size), mask=mine)
        stop = stop + mine.sum(axis=0)
    tl.store(spans, (expert, 0), start[None])
    tl.store(spans, (expert, 1), stop[None])
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `sort_tokens`.
def numbered_in_each_tile(choices, experts, size):
    order, spans = sorted_by_numpy(choices, experts)
    return order % size, spans


def counts_for_stops(choices, experts):
    order, spans = sorted_by_numpy(choices, experts)
    return order, np.diff(spans, prepend=0)


sort_result = check(
    KernelCheck(
        "sort_tokens",
        inputs={"choices": "m"},
        outputs={"order": "m", "spans": "experts 2"},
        dtype="int32",
        data={"choices": uneven_choices},
        spec=sorted_by_numpy,
        cases=[dict(m=21, experts=4, size=6), dict(m=144, experts=5, size=8)],
        grid=lambda experts: experts,
        max_bytes_read=lambda m, experts: 2 * experts * m * 4,
        max_bytes_written=lambda m, experts: (m + 2 * experts) * 4,
        max_footprint=lambda size: 16 * size * 4,
        mistakes={
            "`order` has each token's position in its tile, and not in `choices`. Add the "
            "position at which the tile starts.": numbered_in_each_tile,
            "`spans` has the number of an expert's tokens, and not where they stop.": (
                counts_for_stops
            ),
        },
        points=2,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Write two loops. The first only counts the choices that are below your expert, which gives the
# start. The second is `find_positive`, for the choices that equal your expert.
#
# </details>
# <details><summary>Hint 2</summary>
#
# In the second loop, keep the next free place of `order`. Add it to `places`, and then move it on
# by the number of your tokens in this tile. Tile `i` has the tokens `i * size + tl.arange(size)`.
# Places count from 0, so keep the `- 1` of `find_positive`.
#
# </details>
# <details><summary>Hint 3</summary>
#
# The padding of the last tile must count in neither loop. A `fill` that is above every expert,
# such as `len(spans)`, is not below yours, and not equal to it.
#
# </details>

# %% [markdown]
# ### Exercise 3: `expert_matmul`
#
# Now the layer. The check makes `order` and `spans` for you, and launches one program `(e, j)` for
# each expert and each `tn` columns of `y`. It takes that expert's tokens `tm` at a time. For each
# such tile it runs lab 02's K loop on gathered rows of `x`, and scatters the result to the same
# rows of `y`. An expert may have no tokens.
#
# **Budget:** for each tile of up to `tm` tokens, a program reads their numbers, their rows of `x`
# and its panel of `weights`, once each. It also reads its span.


# %%
@tl.kernel
def expert_matmul(x, weights, order, spans, y, tm, tn, tk):
    # BEGIN SOLUTION
    e, j = tl.program_id(0), tl.program_id(1)
    start, stop = tl.scalar(spans, (e, 0)), tl.scalar(spans, (e, 1))
    columns = j * tn + tl.arange(tn)
    for first in range(start, stop, tm):
        places = first + tl.arange(tm)[:, None]
        mine = places < stop
        rows = tl.gather(order, (places,), mask=mine)
        acc = tl.zeros((tm, tn))
        for k in range(tl.cdiv(x.shape[1], tk)):
            depth = k * tk + tl.arange(tk)
            tokens = tl.gather(x, (rows, depth), mask=mine & (depth < x.shape[1]))
            acc = tl.dot(tokens, tl.load(weights, (e, k, j), (1, tk, tn)).reshape(tk, tn), acc)
        tl.scatter(y, (rows, columns), acc, mask=mine & (columns < y.shape[1]))
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `expert_matmul`.
def through_experts(x, weights, order, spans):
    y = np.zeros((len(x), weights.shape[2]))
    for matrix, (start, stop) in zip(weights, spans, strict=True):
        y[order[start:stop]] = x[order[start:stop]] @ matrix
    return y


def bytes_when_sorted(spans, m, n, k, tm, tn):
    tiles = sum(tl.cdiv(int(stop - start), tm) for start, stop in spans)
    each = 4 * tl.cdiv(n, tn)
    return dict(spans=each * spans.size, order=each * m, x=each * m * k, weights=4 * tiles * k * n)


expert_result = check(
    KernelCheck(
        "expert_matmul",
        inputs={"x": "m k", "weights": "experts k n", "order": "m", "spans": "experts 2"},
        outputs={"y": "m n"},
        dtype={"order": "int32", "spans": "int32"},
        data={
            "spans": lambda rng, m, experts: sorted_by_numpy(
                uneven_choices(rng, m, experts), experts
            )[1],
            "order": lambda rng, m, spans: np.concatenate(
                [np.sort(part) for part in np.split(rng.permutation(m), spans[1:, 0])]
            ),
        },
        spec=through_experts,
        cases=[
            dict(m=17, n=13, k=7, experts=4, tm=4, tn=8, tk=4),
            dict(m=30, n=8, k=16, experts=3, tm=8, tn=4, tk=8),
        ],
        grid=lambda experts, n, tn: (experts, tl.cdiv(n, tn)),
        max_bytes_read=bytes_when_sorted,
        mistakes={
            "The results go to places in `order`, and not to their tokens' rows. Scatter to the "
            "row numbers that `order` holds at those places.": (
                lambda x, weights, order, spans: through_experts(x, weights, order, spans)[order]
            ),
            "The rows of x are picked by places in `order`. Gather the row numbers that "
            "`order` holds at those places.": lambda x, weights, order, spans: through_experts(
                x[np.argsort(order)], weights, order, spans
            ),
            "The tokens' numbers in `order` are not used. They say which rows of x and y belong "
            "to each expert.": lambda x, weights, spans: through_experts(
                x, weights, np.arange(len(x)), spans
            ),
        },
        points=2,
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Read the span with two calls of `tl.scalar`, and loop over `range(start, stop, tm)`. From `first`,
# a tile's places in `order` are `first + tl.arange(tm)[:, None]`. Those from `stop` on belong to
# another expert, so mask them.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Gather `order` at those places, to get a column of row numbers. The K loop is then that of
# `token_by_token`, with a gather from `x` in place of its load.
#
# </details>
# <details><summary>Hint 3</summary>
#
# The gather from `x` and the scatter to `y` each need two conditions, joined with `&`: the token is
# yours, and the column is inside the array.
#
# </details>

# %% [markdown]
# **Predict.** Take the 2,048 tokens of section 2 again, with 128 × 128 tiles. How many times as
# many bytes as the plain layer does your kernel move? You get the answer once it has passed.
# `sorted_by_numpy` makes `order` and `spans`, as your `sort_tokens` does.

# %%
guess = 1.1  # SOLUTION

if expert_result.passed:
    routes = sorted_by_numpy(choices, 8)
    by_expert = on_h100(expert_matmul[8, 16], x, weights, *routes, y, 128, 128, 128)
    predict(guess, by_expert.l2_bytes / plain.l2_bytes, "times as many bytes", within=0.15)
    if guess is not None:
        print(f"Modelled: {1e6 * by_expert.seconds:.0f} µs, against {1e6 * plain.seconds:.0f} µs")

# %% [markdown]
# <details><summary>Explain: a matmul again</summary>
#
# Each tile of weights now serves up to 128 tokens, and the gathered rows are long, so they cost
# what any rows cost. The little that is extra comes from each expert's last tile, which is only
# partly full. The layer also has to fetch 8 matrices from DRAM, and not one. It is over 20 times as
# fast as one token at a time, and only the tokens' numbers had to be sorted.
#
# </details>

# %% [markdown]
# **See it.** Your kernel, with the router's choices under sliders. `favourite` is the percentage of
# the tokens that go straight to expert 0, while the rest choose at random. What does it do to the
# bytes, and to the time? Then set it to 0, and try many experts with a tall tile.

# %%
if expert_result.passed:

    def moe_layer(experts=8, favourite=0, tm=128):
        rng = np.random.default_rng(0)
        choices = rng.integers(0, experts, 1024) * (100 * rng.random(1024) >= favourite)
        x, weights, y = float16s((1024, 512), (experts, 512, 2048), (1024, 2048))
        order, spans = sorted_by_numpy(choices, experts)
        expert_matmul[experts, 16](x, weights, order, spans, y, tm, 128, 128)

    sliders = dict(experts=[1, 2, 4, 8, 16, 32, 64], favourite=[0, 25, 50, 75, 100])
    display(tl.explore.kernel(moe_layer, "h100", **sliders, tm=[16, 32, 64, 128]))

# %% [markdown]
# <details><summary>Explain</summary>
#
# A favourite changes the bytes only a little. It may even save some, since its tiles are full. But
# its 16 programs have most of the work, and the other cores wait for them. That is why routers are
# trained to share the tokens out evenly.
#
# With 64 experts, each gets about 16 tokens, so a tile of 128 is mostly padding. A shorter tile
# cures that. Nothing cures having to fetch 64 matrices for so few tokens.
#
# </details>

# %% [markdown]
# ## 4. Which zeros save work
#
# A **sparse** matrix is mostly zeros. A kernel can skip a tile only if *all* of it is zero.
#
# **Predict.** In a large matrix, 90% of the elements are zero, at random places. What percentage of
# its 16 × 16 tiles can be skipped?

# %%
guess = 0  # SOLUTION

kept = np.random.default_rng(0).random((1024, 1024)) >= 0.9
empty = ~kept.reshape(64, 16, 64, 16).any(axis=(1, 3))
predict(guess, 100 * empty.mean(), "percent of the tiles")

# %% [markdown]
# <details><summary>Explain</summary>
#
# A tile has 256 elements, and the chance that all are zero is 0.9²⁵⁶, or about 2 in 10¹². Zeros
# save work only when they come in whole tiles. So models are *designed* to be **block-sparse**. An
# MoE layer is one such design, and attention in which each token looks only at its neighbours is
# another.
#
# </details>

# %% [markdown]
# ### Exercise 4: `chosen_tiles`
#
# Block-sparse attention needs only some tiles of the scores `q @ keys.T`. Row `p` of `chosen` holds
# the index `(i, j)` of one such tile. Program `p` computes that tile, and stores it as `out[p]`. So
# `out` has the shape `(len(chosen), tm, tn)`, and no memory is spent on the other tiles. Where a
# tile overhangs, its scores are 0.
#
# **Budget:** a program reads its row of `chosen`, and its two panels once. It holds only the
# accumulator and one tile of each, which is `tk` wide.


# %%
@tl.kernel
def chosen_tiles(q, keys, chosen, out, tk):
    # BEGIN SOLUTION
    p, tm, tn = tl.program_id(0), out.shape[1], out.shape[2]
    i, j = tl.scalar(chosen, (p, 0)), tl.scalar(chosen, (p, 1))
    acc = tl.zeros((tm, tn))
    for k in range(tl.cdiv(q.shape[1], tk)):
        acc = tl.dot(tl.load(q, (i, k), (tm, tk)), tl.load(keys, (j, k), (tn, tk)).T, acc)
    tl.store(out, (p, 0, 0), acc[None])
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `chosen_tiles`.
def draw_tiles(rng, tiles, m, n, tm, tn):
    """The last corner, a tile in each of the first row and column, and others."""
    down, across = tl.cdiv(m, tm), tl.cdiv(n, tn)
    first = [down * across - 1, 1, 2 * across]
    numbers = first + [x for x in rng.permutation(down * across) if x not in first]
    return np.stack(np.divmod(numbers[:tiles], across), axis=1)


def some_scores(q, keys, chosen, tm, tn):
    scores = np.pad(q @ keys.T, [(0, tm), (0, tn)])
    return [scores[i * tm : (i + 1) * tm, j * tn : (j + 1) * tn] for i, j in chosen]


def bytes_in_panels(chosen, m, n, d, tm, tn):
    rows, columns = np.minimum((tm, tn), (m, n) - chosen * (tm, tn)).sum(axis=0)
    return dict(chosen=4 * chosen.size, q=4 * d * rows, keys=4 * d * columns)


chosen_result = check(
    KernelCheck(
        "chosen_tiles",
        inputs={"q": "m d", "keys": "n d", "chosen": "tiles 2"},
        outputs={"out": "tiles tm tn"},
        dtype={"chosen": "int32"},
        data={"chosen": draw_tiles},
        spec=some_scores,
        cases=[
            dict(m=18, n=37, d=11, tiles=4, tm=4, tn=8, tk=4),
            dict(m=24, n=8, d=16, tiles=5, tm=8, tn=2, tk=8),
        ],
        grid=lambda tiles: tiles,
        max_bytes_read=bytes_in_panels,
        max_footprint=lambda tm, tn, tk: 4 * (tm * tn + (tm + tn) * tk + 4),
    )
)
if chosen_result.passed:
    ax = tl.plots.reads(chosen_result.trace)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# It is `matmul_bt` of lab 02, with `i` and `j` from `tl.scalar`. When the data picks whole tiles,
# you need no gather and no mask.
#
# </details>
# <details><summary>Hint 2</summary>
#
# `out` has three axes, so store `acc[None]`, as tile `(p, 0, 0)`.
#
# </details>

# %% [markdown]
# ## 5. A cache in pages
#
# A model that writes text keeps a key and a value for each token so far, in its **KV cache**. A
# server holds one cache for each conversation, and cannot know how long each will grow.
#
# **Predict.** It reserves room for 4,096 tokens in each. Their real lengths are spread evenly from
# 1 to 1,024. What percentage of the memory is unused?

# %%
guess = 87  # SOLUTION

lengths = np.arange(1, 1025)
predict(guess, 100 * (1 - lengths.mean() / 4096), "percent unused", within=0.05)
if guess is not None:
    in_pages = 16 * np.ceil(lengths / 16)
    print(f"In pages of 16 tokens: {1 - lengths.sum() / in_pages.sum():.1%} unused")

# %% [markdown]
# <details><summary>Explain</summary>
#
# The average conversation uses an eighth of its room. So servers hand memory out in small
# **pages**, from one pool, as they are needed. Only each conversation's last page is partly empty,
# and nearly 8 times as many conversations fit. The price is that their pages lie all over the pool.
#
# </details>

# %% [markdown]
# ### Exercise 5: `paged_sum`
#
# The last step of attention is a weighted sum of the cached values. A token's value is `d` numbers,
# and takes one row of `pool`, which is called a **slot**. A page is `slots` rows. Row `s` of
# `tables` lists the pages of conversation `s`, in order. Program `s` adds up this, for each token
# `t` below `lengths[s]`, and stores the sum as row `s` of `out`:
#
# ```text
# weights[s, t] * pool[tables[s, t // slots] * slots + t % slots]
# ```
#
# Past that length, `tables` has −1, and the pool and the weights have junk.
#
# **Budget:** a program reads its length, and each page number, weight and value that it needs,
# once. So go a page at a time, and take each page's number with `tl.scalar`. A program holds no
# more bytes than four pages have.


# %%
@tl.kernel
def paged_sum(weights, pool, tables, lengths, out, slots):
    # BEGIN SOLUTION
    s, d = tl.program_id(0), pool.shape[1]
    length = tl.scalar(lengths, (s,))
    total = tl.zeros((1, d))
    for p in range(tl.cdiv(length, slots)):
        used = p * slots + tl.arange(slots) < length
        page = tl.scalar(tables, (s, p))
        values = tl.load(pool, (page, 0), (slots, d), mask=used[:, None])
        shares = tl.load(weights, (s, p), (1, slots), mask=used)
        total = tl.dot(shares, values, total)
    tl.store(out, (s, 0), total)
    # END SOLUTION


# %% tags=["check"]
# Run this cell to check `paged_sum`.
def draw_tables(rng, shape, rows, slots, lengths):
    in_use = np.arange(shape[1]) * slots < lengths[:, None]
    tables = np.full(shape, -1)
    tables[in_use] = rng.permutation(rows // slots)[: in_use.sum()]
    return tables


def weighted_values(weights, pool, tables, lengths, slots, d):
    values = (pool.reshape(-1, slots, d)[pages].reshape(-1, d) for pages in tables)
    return [w[:n] @ v[:n] for w, v, n in zip(weights, values, lengths, strict=True)]


paged_result = check(
    KernelCheck(
        "paged_sum",
        inputs={
            "weights": "batch tokens",
            "pool": "rows d",
            "tables": "batch most",
            "lengths": "batch",
        },
        outputs={"out": "batch d"},
        dtype={"tables": "int32", "lengths": "int32"},
        data={
            "lengths": lambda rng, batch, slots, tokens: rng.permutation(
                [tokens - 1, 2 * slots, slots + 1, 1][:batch]
            ),
            "tables": draw_tables,
        },
        spec=weighted_values,
        cases=[
            dict(batch=4, rows=52, slots=4, most=5, tokens=20, d=8),
            dict(batch=3, rows=88, slots=8, most=6, tokens=48, d=16),
        ],
        grid=lambda batch: batch,
        max_bytes_read=lambda lengths, slots, d: dict(
            lengths=4 * len(lengths),
            tables=4 * sum(tl.cdiv(int(n), slots) for n in lengths),
            weights=4 * lengths.sum(),
            pool=4 * lengths.sum() * d,
        ),
        max_footprint=lambda slots, d: 4 * slots * d * 4,
        mistakes={
            "The whole of the last page is added, and its slots past the length hold junk.": (
                lambda weights, pool, tables, lengths, slots, d: weighted_values(
                    weights, pool, tables, lengths + -lengths % slots, slots, d
                )
            ),
        },
    )
)

# %% [markdown]
# <details><summary>Hint 1</summary>
#
# Loop over the `tl.cdiv(length, slots)` pages that are in use. `tl.scalar` gives each page's
# number, and the page is then an ordinary tile of shape `(slots, d)`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# On page `p`, the slots in use are those where `p * slots + tl.arange(slots) < length`. Use that as
# the mask of both loads. For the page it has to be a column.
#
# </details>
# <details><summary>Hint 3</summary>
#
# A tile of 1 × `slots` weights, times the page, is that page's share of the sum.
#
# </details>

# %% [markdown]
# **See it.** Play your kernel, and watch one program hop from page to page.

# %%
if paged_result.passed:
    display(tl.explore.player(paged_result.trace))

# %% [markdown]
# ## Recap
#
# - A gather of long rows costs what a load does. A gather of single numbers wastes sectors.
# - Reuse needs tokens that want the same weights. Sort their numbers, and an MoE layer is a matmul.
# - Zeros save work only in whole tiles.
# - A table of tiles or of pages costs one integer for each. The rest of the kernel is as before.
#
# **Elsewhere.** In Triton every load is a gather, since it takes a tile of addresses and a mask.
# CUTLASS calls exercise 3 a *grouped GEMM*. MegaBlocks runs MoE layers on block-sparse tiles, and
# vLLM's *PagedAttention* is the cache of exercise 5.
#
# Next: [15 To a real GPU](15_to_a_real_gpu.ipynb).

# %% [markdown]
# ## Check and hand in
#
# 1. Choose Kernel ▸ Restart Kernel and Run All Cells. The cell below then gives your points.
# 2. Save the notebook. To mark it as your instructor will, choose File ▸ New ▸ Terminal, and run
#    `tilelab grade 14 14_gather_and_sparsity.ipynb`.
# 3. Hand in that one file. To get a copy of it, choose File ▸ Download.

# %%
summary()
