"""Kernels for the places where Triton's meaning is not Python's or numpy's."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from export.launches import Launch, data

import tilelab as tl

CORNERS = {}
SIDE, OFFSETS = 8, (0, 3, 5)
ODD = np.array([0, -0.0, 1e-5, 0.03, -0.5, 1, -1, 2.5, -3, 40, -7.25, np.inf, -np.inf, np.nan])


def corner(grid, *args, **kwargs):
    def register(function):
        CORNERS[function.__name__] = Launch(tl.kernel(function), grid, args, kwargs)

    return register


def put(y, *tiles):
    """Each tile goes in a row of its own."""
    for row, tile in enumerate(tiles):
        tl.store(y, (row, 0), tile[None])


@corner(
    (1,),
    np.array([7, -7, 7, -7, 5, 0, -128]),
    np.array([2, 2, -2, -2, 0, 3, 70]),
    np.zeros((8, 7), int),
)
def integer_division(a, b, y):
    x, d = tl.load(a, 0, 8), tl.load(b, 0, 8)
    put(y, x // d, x % d, x // 2, x % -3, 9 // d, x << d, x >> d, np.sign(x) * x**3)


@corner((5,), np.zeros((5, 8)), -7, 3)
def numbers_are_pythons(y, a, b):
    i = tl.program_id(0) - 2
    quotient, rest = divmod(a * i, b)
    large = (i * 2**20 * 2**20 + 5) % 1_000_003
    values = quotient, rest, a // b, tl.cdiv(i, 2), large, i / 3, int(i * 0.7), math.sqrt(abs(i))
    for at, value in enumerate(values):
        tl.store(y, (i + 2, at), tl.full((1, 1), value, "float64"))


@corner((1,), ODD.astype("float32"), np.zeros((17, 14), "float32"))
def infinities_and_nan(x, y):
    t = tl.load(x, 0, 16)
    put(
        y,
        *(tl.maximum(t, 0), tl.minimum(1, t), t.max() + tl.zeros(16), tl.tanh(t), tl.sigmoid(t)),
        *(t // 0.75, t % -2, t**1.5, t**-3, 2.0**t, np.log1p(t), np.expm1(t), np.sign(t)),
        *(np.trunc(t), np.fmax(t, 1), np.isfinite(t) * t, tl.where(np.isnan(t), 1, t)),
    )


@corner((1,), ODD, np.zeros((5, 14)), 0.1)
def float64_keeps_its_digits(x, y, rate):
    t = tl.load(x, 0, 16, fill=0.1)
    put(
        y,
        t * rate,
        t + 0.1,
        tl.tanh(t),
        tl.view(x, 16, 12, fill=0.1),
        tl.full(16, 1 / 3, "float64"),
    )


@corner((1,), np.array([2048, 1, 1, 60000, 60000], "float16"), np.zeros((5, 5), "float32"))
def float16_rounds_where_numpy_does(x, y):
    t = tl.load(x, 0, 8)
    put(y, t + 1 - t, t / 3 * 3 - t, t.sum() + tl.zeros(8), tl.exp(t / 4096) * 1e3, t * 2)


@corner((2,), data(9, 20, dtype="bfloat16"), data(9, 20, dtype="bfloat16"), 0.3)
def bfloat16(x, y, rate):
    t = tl.load(x, (0, tl.program_id(0)), (16, 16), fill=1)
    t = tl.where(t > 0.1, t * rate + tl.program_id(0), -t) - t.max(axis=1, keepdims=True)
    tl.store(y, (0, tl.program_id(0)), tl.dot(t, t, t))


@corner((1,), np.array([200, 100, 3], "uint8"), np.array([-100, 100, -3], "int8"), np.zeros((7, 3)))
def narrow_integers(u, s, y):
    a, b = tl.load(u, 0, 4), tl.load(s, 0, 4)
    put(y, a + a, a + b, b * 2, a / 3, (a > b) + (b < 1000), b + 0.1, (a - b).sum() + a.max() + b)


@corner((2, 3, 2, 2), np.zeros((2, 3, 2, 2), "int32"))
def four_axes(y):
    ids = [tl.program_id(axis) for axis in range(4)]
    code = sum(x * 10**at for at, x in enumerate(ids)) * 100
    code += 10 * tl.num_programs(0) + tl.num_programs(1)
    tl.store(y, ids, tl.full((1, 1, 1, 1), code, "int32"))


def clipped(tile, limit=1):
    """A helper that returns early."""
    if limit < 0:
        return -tile
    return tl.minimum(tile, limit)


@corner((3,), data(3, 37), data(3, 8))
def loops(x, y):
    i, total, steps = tl.program_id(0), 0, tl.cdiv(x.shape[1], SIDE)
    for j in reversed(range(i, steps, 2)):
        if j == 2:
            continue
        total = total * 0.5 + clipped(tl.load(x, (i, j), (1, SIDE)), j - 1)
    count, left = 0, i + 5
    while left > 1:
        left //= 2
        count += 1
    for at in range(3):  # unrolled, since it indexes a tuple
        total += tl.view(x, (1, SIDE), (i, OFFSETS[at])) * count
    tl.store(y, (i, 0), total)


@corner((4,), data(32), data(32), 5)
def old_values_are_kept(x, y, n):
    i = tl.program_id(0)
    a, b = tl.load(x, i, 8), tl.full(8, 1)
    index, first = (i,), [a]
    for step in range(n):
        pair = (a, b)
        a = a + b
        b = pair[0] - step
        i = i + 1
    if i % 2 and n > 2:
        a, b = b, a
    elif not i % 4:
        a = a * 2
    tl.store(y, index, a + 10 * b + first[0] + i)


@corner((4,), np.array([2, 0, 1], "int32"), data(3, 8), data(4, 8))
def conditions_guard_their_loads(order, x, y):
    i = tl.program_id(0)
    if i < len(order) and tl.scalar(order, i) > 0:
        row = tl.load(x, (tl.scalar(order, i), 0), (1, 8)) if 0 < i <= 2 else tl.zeros((1, 8))
        tl.store(y, (i, 0), row)
    if i == 3:
        return
    tl.atomic_add(y, (i, 0), tl.full((1, 8), i or 7))


@corner((1,), data(16), data(16))
def reads_its_own_writes(x, y):
    before = tl.load(y, 0, 8)
    tl.store(y, 0, tl.load(x, 0, 8))
    tl.assemble(before + tl.view(y, 8, 3), 8, y)


@corner((2,), data(30, 40, dtype="float16"), data(40, 9, dtype="float16"), data(30, 9))
def accumulator_starts_as_none(a, b, c):
    acc = None
    for k in range(tl.cdiv(a.shape[1], 16)):
        acc = tl.dot(tl.load(a, (tl.program_id(0), k), (16, 16)), tl.load(b, (k, 0), (16, 16)), acc)
    tl.store(c, (tl.program_id(0), 0), acc)


@corner((1,), data(2, 3, 7), data(8, 8, dtype="float64"))
def shapes(x, y):
    t = tl.load(x, (0, 0, 0), (2, 4, 8))
    flat = t.transpose(1, 0, 2).reshape(-1, t.shape[-1])
    flat = flat + t.sum(axis=(0, 1)) + t.T.min(axis=-1)[None][0].max(axis=0)[..., None]
    tl.store(y, (0, 0), tl.dot(flat, flat.T, flat.astype("float64")) + t.max().reshape(1, 1))


@dataclass
class Options:
    side: int
    scale: float
    negate: bool = True


@corner(
    (2,), [data(13), data(13)], Options(8, 1.5), out={"y": data(13)}, act=tl.exp, dtype="float16"
)
def structured_arguments(inputs, options, *, out, act, dtype):
    def tile_of(x):
        return tl.load(x, tl.program_id(0), options.side)

    twice = functools.partial(lambda n, t: n * t, 2)
    total = act(sum(map(tile_of, inputs))).astype(dtype) * options.scale
    tl.store(out["y"], tl.program_id(0), -twice(total) if options.negate else total)


_shared = data(7, 24)


@corner((2,), _shared[1:6, ::2].T, _shared[1:6, ::2].T, np.broadcast_to(data(5), (12, 5)))
def views_of_one_array(x, y, bias):
    index = tl.program_id(0), 0
    tl.store(y, index, tl.load(x, index, (8, 8)) + tl.load(bias, index, (8, 8)))


@corner((1,), data(5), data(5), 2)
def names_that_triton_needs(torch, grid, max):
    range = tl.load(torch, 0, 8)
    offs_i = float = range * max
    tl.store(grid, 0, tl.maximum(offs_i + float, -np.inf))


_scores = np.array([[1, 9, 9, -2], [np.inf, np.nan, 0, np.nan], [-np.inf, -1, -3, -3]], "float32")


@corner((1,), _scores, np.zeros((11, 16)))
def along_an_axis(x, y):
    t = tl.load(x, (0, 0), (4, 4), fill=5)
    whole = tl.where(abs(t) < 99, t, 7).astype("int8")
    found = [t.argmax(axis=1), t.argmin(-1), whole.argmin(axis=0), (t > 0).argmax(axis=1)]
    put(
        y,
        tl.concatenate(found) + whole.argmax(),
        (t.astype("bfloat16").argmax(0, keepdims=True) + t.argmin(keepdims=True) + t).reshape(-1),
        *(x.reshape(16) for x in (tl.sort(t), tl.sort(t, 0, descending=True), tl.sort(whole))),
        *(x.reshape(16) for x in (t.cumsum(1), (whole * 14).cumsum(axis=0), (t > 0).cumsum())),
        tl.concatenate([t[None].sum(1), t.min(0)[None], tl.arange(8)[None]], 1)[0],
        tl.erf(t / 4).reshape(16),
        (t.astype("float16").bitcast("int16") >> 9 & 62).reshape(16),
    )


@corner((2,), np.zeros((5, 16), "float32"), 2**40 + 3)
def random_numbers(y, seed):
    i = tl.program_id(0)
    at = i * 8 + tl.arange(8)
    far = at.astype("int64") + 2**33
    draws = [(seed, at), (7, far), (i - 1, at - 4), (at, at), (seed, at.astype("int8"))]
    for row, (key, offsets) in enumerate(draws):
        tl.store(y, (row, i), tl.rand(key, offsets)[None])


@corner((3,), data(5, 7), np.array([4, 0, 4, 2, 1], "uint8"), data(5, 7), data(3, 8), data(7))
def gathers_and_scatters(x, rows, sums, y, z):
    i, columns = tl.program_id(0), tl.arange(8)
    picked = tl.load(rows, i, 2)[:, None]
    inside = columns < x.shape[1]
    tile = tl.gather(x, (picked, columns), inside, fill=3) + tl.gather(x, (i, 0))
    tl.scatter_add(sums, (picked, columns), tile, mask=inside)
    tl.scatter_add(sums, (0, i), tile)
    tl.scatter(y, (i, 7 - columns), 0.1 * i, mask=tile.sum(axis=0) > 0)
    tl.scatter(z, i + 3, 1, mask=i != 1)


@corner((3,), data(11), data(11), data(4), data(4, dtype="int32"))
def halos_and_masks(x, y, top, least):
    i = tl.program_id(0)
    left, right = tl.view(x, 4, 4 * i - 2, fill=9), tl.view(x, 4, 4 * i + 4, mask=i < 2)
    tl.assemble(left - right, 4 * i - 1, y, mask=left > -1)
    tl.atomic_max(top, 0, tl.load(x, i, 4, -1, mask=tl.arange(4) != i), mask=True)
    tl.atomic_min(least, 0, (9 * left).astype("int32"), mask=right < 1)


_large = np.array([0.001, -0.3, 17, 448, 464, -465, 6e4, -61440, np.inf, np.nan], "float32")


@corner((1,), _large, data(16, 32, dtype="float8_e5m2"), np.zeros((3, 16), "float32"))
def float8(x, w, y):
    t, wide = tl.load(x, 0, 16), tl.load(w, (0, 0), (16, 32))
    mixed = tl.dot(wide, (wide * 2).astype("float8_e4m3fn").T)
    put(y, t.astype("float8_e4m3fn"), t.astype("float8_e5m2"), mixed.max(axis=0))


@corner((3,), data(3, 8), np.zeros((3, 8)), 7)
def counters_have_64_bits(x, y, n):
    i, state, total = tl.program_id(0), 1, tl.zeros((1, 8))
    for k in range(n):
        copy = k
        state = (state * 1103515245 + copy * 2**20 * 2**20 + -k // 3 + (k << 35 >> 34)) % 1_000_003
    for (row, shift), sign in itertools.product(np.ndindex(2, 2), (1, -3)):
        total += sign * tl.view(x, (1, 8), (row, shift))
    tl.store(y, (i, 0), total + state % 10)


@corner((1,), np.zeros(1, "int32"), -5, 3)
def a_negative_parameter(y, p, q):
    tl.store(y, 0, tl.full(1, abs(p) // q + p % 4 // q, "int32"))
