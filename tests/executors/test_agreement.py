"""step, fast and count give the same values and the same events, and the values are numpy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LAYOUTS, NUMERIC, agree, grid_for, ids, matmul, numbers, shape_and_tile

import tilelab as tl
from tilelab import dtypes

layouts = st.sampled_from(LAYOUTS)
sides = st.integers(1, 13)

WAYS = ["one block", "many blocks", "joined, in parts"]
pytestmark = [
    pytest.mark.usefixtures("block_size"),
    pytest.mark.parametrize("block_size", WAYS, indirect=True),
]


@given(shape_and_tile(), st.sampled_from(list(dtypes.NAMES)), layouts, layouts)
def test_elementwise(problem, dtype, in_layout, out_layout):
    shape, tile = problem

    @tl.kernel
    def kernel(x, y, out):
        at = ids(len(shape))
        tl.store(out, at, tl.load(x, at, tile) * tl.load(y, at, tile) + tl.load(x, at, tile))

    def arrays():
        x, y = numbers(shape, dtype, in_layout), numbers(shape, dtype, seed=1)
        return x, y, numbers(shape, dtype, out_layout, seed=2)

    (x, y, out), trace = agree(kernel[grid_for(shape, tile)], arrays)
    np.testing.assert_array_equal(out, x * y + x)
    assert (trace.bytes_read, trace.bytes_written) == (3 * x.nbytes, x.nbytes)
    assert trace.useful_flops == 2 * x.size


@given(st.tuples(*[sides] * 6), st.sampled_from(["float16", "bfloat16", "float32"]), layouts)
def test_matmul(sizes, dtype, layout):
    m, n, k, tm, tn, tk = sizes

    def arrays():
        return numbers((m, k), dtype, layout), numbers((k, n), dtype, layout, 1), numbers((m, n))

    gm, gn = grid_for((m, n), (tm, tn))
    (a, b, c), trace = agree(lambda *x: matmul[gm, gn](*x, tm, tn, tk), arrays)
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert trace.useful_flops == 2 * m * n * k
    assert trace.flops == 2 * gm * tm * gn * tn * tl.cdiv(k, tk) * tk
    assert trace.bytes_read == a.nbytes * gn + b.nbytes * gm


@given(st.tuples(*[sides] * 6), st.integers(1, 3), st.sampled_from(NUMERIC))
def test_matmul_on_a_flat_grid_in_grouped_order(sizes, group, dtype):
    m, n, k, tm, tn, tk = sizes
    gm, gn = grid_for((m, n), (tm, tn))
    wide = dtypes.accumulator(dtypes.resolve(dtype))

    @tl.kernel
    def kernel(a, b, c):
        band, place = divmod(tl.program_id(0), group * gn)
        height = tl.minimum(group, gm - band * group)
        i, j = band * group + place % height, place // height
        acc = tl.zeros((tm, tn), wide)
        for step in range(0, k, tk):
            acc += tl.view(a, (tm, tk), (i * tm, step)) @ tl.view(b, (tk, tn), (step, j * tn))
        tl.assemble(acc, (i * tm, j * tn), c)

    (a, b, c), trace = agree(
        kernel[gm * gn],
        lambda: (numbers((m, k), dtype), numbers((k, n), dtype, seed=1), numbers((m, n), wide)),
    )
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert trace.useful_flops == 2 * m * n * k


@given(shape_and_tile(min_rank=2), st.data(), st.sampled_from(NUMERIC), layouts)
def test_reductions(problem, data, dtype, layout):
    shape, tile = problem
    axis = data.draw(st.integers(0, len(shape) - 1))
    reduced = tuple(1 if at == axis else side for at, side in enumerate(shape))
    lowest = -np.inf if "float" in dtype else np.iinfo(dtype).min

    @tl.kernel
    def kernel(x, sums, maxima):
        at = ids(len(shape))
        steps = [(*at[:axis], k, *at[axis + 1 :]) for k in range(tl.cdiv(shape[axis], tile[axis]))]
        tl.store(sums, at, sum(tl.load(x, k, tile).sum(axis, keepdims=True) for k in steps))
        best = tl.full(tile, lowest, dtype)
        for k in steps:
            best = tl.maximum(best, tl.load(x, k, tile, fill=lowest))
        tl.store(maxima, at, best.max(axis, keepdims=True))

    (x, sums, maxima), _ = agree(
        kernel[grid_for(reduced, tile)],
        lambda: (numbers(shape, dtype, layout), np.zeros(reduced), numbers(reduced, dtype)),
    )
    np.testing.assert_array_equal(sums, x.astype(float).sum(axis, keepdims=True))
    np.testing.assert_array_equal(maxima, x.max(axis, keepdims=True))


@given(shape_and_tile(2, 2), st.sampled_from(NUMERIC))
def test_broadcasting_and_ids_in_tile_arithmetic(problem, dtype):
    (m, n), (tm, tn) = problem

    @tl.kernel
    def kernel(column, row, out):
        i, j = ids(2)
        outer = tl.load(column, i, tm)[:, None] * tl.load(row, j, tn)
        rows, columns = i * tm + tl.arange(tm), j * tn + tl.arange(tn)
        tl.store(out, (i, j), tl.where(rows[:, None] >= columns[None, :], outer + i, j))

    (column, row, out), _ = agree(
        kernel[grid_for((m, n), (tm, tn))],
        lambda: (numbers((m,), dtype), numbers((n,), dtype, seed=1), np.zeros((m, n))),
    )
    r, c = np.indices((m, n))
    outer = np.outer(column.astype(float), row.astype(float))
    np.testing.assert_array_equal(out, np.where(r >= c, outer + r // tm, c // tn))


@given(shape_and_tile(), layouts, st.sampled_from(NUMERIC))
def test_in_place_updates_keep_loaded_tiles_as_they_were(problem, layout, dtype):
    shape, tile = problem

    @tl.kernel
    def kernel(x, same):
        at = ids(len(shape))
        before = tl.load(x, at, tile)
        tl.store(same, at, before * 2)
        tl.store(x, at, tl.load(x, at, tile) + before)

    (x,), _ = agree(
        lambda x: kernel[grid_for(shape, tile)](x, x), lambda: [numbers(shape, dtype, layout)]
    )
    np.testing.assert_array_equal(x, numbers(shape, dtype) * 3)


@given(shape_and_tile(2, 3), st.integers(2, 4))
def test_branches_on_program_ids(problem, period):
    shape, tile = problem

    @tl.kernel
    def kernel(x, out):
        at = ids(len(shape))
        value = tl.load(x, at, tile)
        tl.atomic_add(out, at, value)  # a write before the programs part ways happens only once
        if (at[0] + at[-1]) % period == 0:
            return
        for _ in range(min(at[1], 2)):
            value = value + 1
        tl.atomic_add(out, at, value * [1, 10, 100][at[0] % 3])

    (x, out), _ = agree(
        kernel[grid_for(shape, tile)], lambda: (numbers(shape), np.zeros(shape)), fallbacks=None
    )
    at = [index // side for index, side in zip(np.indices(shape), tile, strict=True)]
    second = (x + np.minimum(at[1], 2)) * 10 ** (at[0] % 3)
    np.testing.assert_array_equal(out, x + np.where((at[0] + at[-1]) % period, second, 0))


@given(st.tuples(*[sides] * 6), st.sampled_from(["float16", "float32", "int32"]))
def test_split_k_with_atomics(sizes, dtype):
    m, n, k, tm, tn, tk = sizes

    @tl.kernel
    def kernel(a, b, c):
        i, j, s = ids(3)
        tl.atomic_add(c, (i, j), tl.dot(tl.load(a, (i, s), (tm, tk)), tl.load(b, (s, j), (tk, tn))))

    (a, b, c), trace = agree(
        kernel[grid_for((m, n, k), (tm, tn, tk))],
        lambda: (numbers((m, k), dtype), numbers((k, n), dtype, seed=1), np.ones((m, n), dtype)),
    )
    np.testing.assert_array_equal(c, a @ b + 1)
    assert trace.traffic["c"] == (c.nbytes * tl.cdiv(k, tk),) * 2


@given(st.permutations(range(6)), st.integers(1, 4), st.integers(0, 3))
def test_work_lists(order, size, overlap):
    @tl.kernel
    def kernel(work, x, out):
        at = tl.scalar(work, tl.program_id(0))
        tl.store(out, at, tl.view(x, size + overlap, at * size, fill=at).sum(keepdims=True))

    (_, x, out), trace = agree(
        kernel[6], lambda: (np.array(order, "int16"), numbers((6 * size,)), np.zeros(6))
    )
    padded = np.append(x, np.zeros(overlap))
    spill = [max(0, (at + 1) * size + overlap - len(x)) * at for at in range(6)]
    expected = [padded[at * size :][: size + overlap].sum() + spill[at] for at in range(6)]
    np.testing.assert_array_equal(out, expected)
    assert trace.traffic["work"] == (12, 0)


@given(st.integers(1, 20), st.integers(1, 6), st.integers(1, 6))
def test_causal_attention(n, tq, tk):
    @tl.kernel
    def kernel(q, k, v, out):
        head, i = ids(2)
        query = tl.load(q, (head, i, 0), (1, tq, 4))
        top, total, acc = tl.full((1, tq, 1), -np.inf), tl.zeros((1, tq, 1)), tl.zeros((1, tq, 4))
        for j in range(tl.cdiv(min((i + 1) * tq, n), tk)):
            scores = query @ tl.load(k, (head, j, 0), (1, tk, 4)).T / np.sqrt(4)
            seen = (i * tq + tl.arange(tq))[:, None] >= j * tk + tl.arange(tk)
            scores = tl.where(seen, scores, -np.inf)
            new_top = tl.maximum(top, scores.max(-1, keepdims=True))
            weights, shrink = tl.exp(scores - new_top), tl.exp(top - new_top)
            total = total * shrink + weights.sum(-1, keepdims=True)
            acc, top = tl.dot(weights, tl.load(v, (head, j, 0), (1, tk, 4)), acc * shrink), new_top
        tl.store(out, (head, i, 0), acc / total)

    (q, k, v, out), _ = agree(
        kernel[2, tl.cdiv(n, tq)],
        lambda: [numbers((2, n, 4), seed=seed) for seed in range(4)],
        fallbacks=None,
        tolerance=1e-5,
    )
    weights = np.tril(np.exp(q.astype(float) @ k.swapaxes(1, 2) / 2))
    np.testing.assert_allclose(out, weights / weights.sum(-1, keepdims=True) @ v, atol=1e-5)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 2)), max_size=4))
def test_kernels_whose_programs_may_collide(script):
    @tl.kernel
    def kernel(x):
        i = tl.program_id(0)
        value = tl.full(2, i + 1)
        for action, offset, stride in script:
            if action == 0:
                value = value + tl.view(x, 2, offset + stride * i)
            elif action == 1:
                tl.assemble(value, offset + stride * i, x)
            else:
                tl.atomic_add(x, (offset + stride * i) // 2, value)

    _, trace = agree(kernel[4], lambda: [numbers((12,))], fallbacks=None)
    assert any("depends on the order" in why for why in trace.fallbacks) == bool(trace.hazards)


def test_a_float16_accumulator_rounds_after_each_dot_under_both_executors():
    @tl.kernel
    def kernel(a, b, c):
        acc = tl.full((1, 1), 2048, "float16")
        for k in range(8):
            acc = tl.dot(tl.load(a, (ids(1)[0], k), (1, 1)), tl.load(b, (k, 0), (1, 1)), acc)
        tl.store(c, (tl.program_id(0), 0), acc)

    (*_, c), _ = agree(kernel[2], lambda: [np.ones(s, "float16") for s in [(2, 8), (8, 1), (2, 1)]])
    assert c.tolist() == [[2048], [2048]]  # 2048 + 1 rounds back to 2048, eight times


def test_arrays_with_no_axes():
    @tl.kernel
    def kernel(x, factor, total):
        tl.atomic_add(total, (), (tl.load(x, ids(1), 3) * tl.load(factor, (), ())).sum())

    (*_, total), _ = agree(kernel[3], lambda: (np.arange(8.0), np.array(2.0), np.array(1.0)))
    assert total == 57


@given(st.permutations(range(3)))
def test_transpose(order):
    def body(x, out):
        i = tl.program_id(0)
        at = [(i, 0, 0)[axis] for axis in order]
        tl.store(out, at, tl.load(x, (i, 0, 0), (2, 3, 4)).transpose(order))

    def arrays():
        return (x := numbers((5, 3, 4))), np.zeros(x.transpose(order).shape, "float32")

    (x, out), _ = agree(tl.kernel(body)[3], arrays)
    np.testing.assert_array_equal(out, x.transpose(order))
