"""A right kernel passes, whatever its style."""

import numpy as np
import pytest
from checks import tasks
from checks.tasks import here, one_step, split_grid, tiles
from support import matmul

import tilelab as tl

CORRECT = [pytest.param(tasks.THRIFTY_MATMUL, matmul, id="the design's")]
CORRECT += [pytest.param(tasks.HALF_MATMUL, matmul, id="float16 in and out")]


def correct(check, kernel=True):
    def register(function):
        answer = tl.kernel(function) if kernel else function
        CORRECT.append(pytest.param(check, answer, id=function.__name__))
        return function

    return register


@correct(tasks.THRIFTY_MATMUL)
def with_sum_and_a_generator(a, b, c, tm, tn, tk):
    tl.store(c, here(), sum(left @ right for left, right in tiles(a, b, tm, tn, tk)))


@correct(tasks.THRIFTY_MATMUL)
def backwards_by_offsets(a, b, c, tm, tn, tk):
    row, column, acc = tl.program_id(0) * tm, tl.program_id(1) * tn, tl.zeros((tm, tn))
    for k in reversed(range(0, a.shape[1], tk)):
        acc += tl.view(a, (tm, tk), (row, k)) @ tl.view(b, (tk, tn), (k, column))
    tl.assemble(acc, (row, column), c)


@correct(tasks.THRIFTY_MATMUL, kernel=False)
def transposed_throughout(a, b, c, tm, tn, tk):
    matmul[tl.cdiv(c.shape[1], tn), tl.cdiv(c.shape[0], tm)](b.T, a.T, c.T, tn, tm, tk)


@correct(tasks.THRIFTY_MATMUL, kernel=False)
def three_persistent_programs(a, b, c, tm, tn, tk):
    gm, gn = tasks.by_output_tile(*c.shape, tm, tn)

    @tl.kernel
    def kernel(work, a, b, c):
        for number in range(tl.program_id(0), gm * gn, tl.num_programs(0)):
            (i, j), acc = divmod(number, gn), None
            for k in range(tl.cdiv(a.shape[1], tk)):
                acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
            tl.store(c, (i, j), acc)

    kernel[3](np.zeros(1), a, b, c)


@correct(tasks.MATMUL)
def without_dot(a, b, c, tm, tn, tk):
    terms = (left[:, :, None] * right[None] for left, right in tiles(a, b, tm, tn, tk))
    tl.store(c, here(), sum(terms).sum(axis=1))


@correct(tasks.MATMUL)
def accumulating_in_the_output(a, b, c, tm, tn, tk):
    tl.store(c, here(), tl.zeros((tm, tn)))
    for left, right in tiles(a, b, tm, tn, tk):
        tl.store(c, here(), tl.dot(left, right, tl.load(c, here(), (tm, tn))))


@correct(tasks.MATMUL)
def in_float64(a, b, c, tm, tn, tk):
    acc = tl.zeros((tm, tn), "float64")
    for left, right in tiles(a, b, tm, tn, tk):
        acc = tl.dot(left, right, acc)
    tl.store(c, here(), acc)


@correct(tasks.BATCHED, kernel=False)
def one_launch_per_matrix(a, b, c, *tile):
    for matrices in zip(a, b, c, strict=True):
        matmul[tasks.by_output_tile(*c.shape[1:], *tile[:2])](*matrices, *tile)


@correct(tasks.HALF_MATMUL, kernel=False)
@correct(tasks.MATMUL, kernel=False)
def split_k_with_atomics(a, b, c, *tile):
    c[:] = 0
    kernel = tl.kernel(lambda a, b, c: tl.atomic_add(c, here(), one_step(a, b, *tile)))
    kernel[split_grid(a, c, *tile)](a, b, c)


@correct(tasks.MATMUL, kernel=False)
def split_k_through_a_workspace(a, b, c, *tile):
    @tl.kernel
    def parts(a, b, work):
        tl.store(work, (tl.program_id(2), *here()), one_step(a, b, *tile)[None])

    @tl.kernel
    def add_up(work, c):
        tl.store(c, here(), tl.load(work, (0, *here()), (len(work), *tile[:2])).sum(0))

    grid = split_grid(a, c, *tile)
    work = np.empty((grid[2], *c.shape), "float32")
    parts[grid](a, b, work)
    add_up[grid[:2]](work[::-1], c)


@correct(tasks.LAYER)
def starting_from_the_bias(a, b, bias, c, tm, tn, tk):
    acc = tl.zeros((tm, tn)) + tl.load(bias, tl.program_id(1), tn)
    for left, right in tiles(a, b, tm, tn, tk):
        acc = tl.dot(left, right, acc)
    tl.store(c, here(), tl.where(acc > 0, acc, 0))


@correct(tasks.ADD, kernel=False)
def flattened(a, b, c, tm, tn):
    @tl.kernel
    def kernel(a, b, c):
        i = tl.program_id(0)
        tl.store(c, i, tl.load(a, i, 64) + tl.load(b, i, 64))

    kernel[tl.cdiv(c.size, 64)](a.reshape(-1), b.ravel(), c.reshape(-1))


@correct(tasks.ADD)
def last_tile_moved_back_inside(a, b, c, tm, tn):
    """Two programs store the same values to the overlap, which harms nobody."""
    at = tl.program_id(0) * tm, min(tl.program_id(1) * tn, c.shape[1] - tn)
    tl.assemble(tl.view(a, (tm, tn), at) + tl.view(b, (tm, tn), at), at, c)


@correct(tasks.ROW_MAX)
def masked_in_place_of_filled(x, y, tm, tn):
    best = tl.full((tm, tn), -np.inf)
    for j in range(tl.cdiv(x.shape[1], tn)):
        tile = tl.load(x, (tl.program_id(0), j), (tm, tn), fill=np.nan)
        best = tl.where((j * tn + tl.arange(tn) < x.shape[1]) & (tile > best), tile, best)
    tl.store(y, tl.program_id(0), best.max(1))


@correct(tasks.ROW_SUM)
def summed_by_a_dot(x, y, tm, tn):
    acc = tl.zeros((tm, 1))
    for j in range(tl.cdiv(x.shape[1], tn)):
        acc = tl.dot(tl.load(x, (tl.program_id(0), j), (tm, tn)), tl.full((tn, 1), 1), acc)
    tl.store(y, tl.program_id(0), acc[:, 0])


@correct(tasks.SOFTMAX)
def online(x, y, tm, tn):
    i, steps = tl.program_id(0), range(tl.cdiv(x.shape[1], tn))
    top, total = tl.full((tm, 1), -1e30), tl.zeros((tm, 1))
    for j in steps:
        tile = tl.load(x, (i, j), (tm, tn), fill=-np.inf)
        new = tl.maximum(top, tile.max(1, keepdims=True))
        top, total = new, total * tl.exp(top - new) + tl.exp(tile - new).sum(1, keepdims=True)
    for j in steps:
        tl.store(y, (i, j), tl.exp(tl.load(x, (i, j), (tm, tn)) - top) / total)


@pytest.mark.parametrize("seed", [0, 17, 99])
@pytest.mark.parametrize(("check", "answer"), CORRECT)
def test_no_complaint(check, answer, seed):
    verdict = check.run(answer, seed)
    assert (verdict.status, verdict.cause, verdict.points) == ("passed", None, 1), verdict


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("k", [1, 30, 3000])
def test_tolerance_scales_with_dtype_and_k(dtype, k):
    case = dict(m=5, n=6, k=k, tm=4, tn=4, tk=2 if k < 100 else 16)
    right = tasks.check(tasks.AB, tasks.C, lambda a, b: a @ b, [case], dtype=dtype)
    assert right.run(matmul)
    off = 1 + {"float16": 1e-2, "bfloat16": 5e-2, "float32": 1e-3}[dtype]
    assert not tasks.check(tasks.AB, tasks.C, lambda a, b: off * a @ b, [case], dtype=dtype).run(
        matmul
    )
