"""Defining a function on empty tensors, and running it on data later."""

import copy
import random

import numpy as np
import pytest

import tilelab as tl
from tilelab import pypto
from tilelab.pypto import graph

run = pypto.runtime._device_run_once_data_from_host
SHAPE = (6, 20)
pytestmark = pytest.mark.filterwarnings("error")


def empty(count=2, shape=SHAPE):
    pypto.set_vec_tile_shapes(4, 8)
    return [pypto.tensor(shape, pypto.DT_FP32) for _ in range(count)]


def data(seed=0, count=2):
    return list(np.random.default_rng(seed).integers(1, 9, (count, *SHAPE)).astype("float32"))


def define(body, count=2):
    tensors = empty(count)
    with pypto.function("main", *tensors):
        body(*tensors)


def double(x, out):
    out[:] = x + x


def branches(x, out):
    for i in pypto.loop(2):
        for j in pypto.loop(0, 20, 8):
            part = pypto.view(x, [4, 8], [4 * i, j])  # the last row and column overhang
            if pypto.cond(j == 0):
                pypto.assemble(part + part, [4 * i, j], out)
            elif pypto.cond(j == 16):
                out[4 * i :, j:] = part + i


def total_in_a_tensor_made_inside(x, out):
    total = pypto.tensor([1, 20], pypto.DT_FP32)
    for i in pypto.loop(6):
        total[:] = total + x[i : i + 1]
        out[i] = total[0]


def constant_that_changes(x, out):
    bias = np.zeros((1, 20), "float32")
    for i in pypto.loop(6):
        bias += 1
        out[i:] = x[i : i + 1] + bias


def divides_zero_by_zero_when_defined(x, out):
    out.move(x / pypto.sum(x, 1, True))


def product(x, out):
    pypto.set_cube_tile_shapes([16, 16], [16, 16], [16, 16], enable_split_k=True)
    out[0:] = pypto.matmul(x, x, pypto.DT_FP32, b_trans=True)


def calls_jit(x, out):
    pypto.frontend.jit(double)(x, out)
    print(out)


def nested(x, out):
    with pypto.function("inner", x, out):
        double(x, out)
    out[:] = out + 1


COLUMN, ROW = np.arange(20), np.arange(6)[:, None]
PROGRAMS = {
    branches: lambda x, old: np.select([COLUMN < 8, COLUMN < 16], [2 * x, old], x + ROW // 4),
    total_in_a_tensor_made_inside: lambda x, old: x.cumsum(0),
    constant_that_changes: lambda x, old: x + ROW + 1,
    divides_zero_by_zero_when_defined: lambda x, old: x / x.sum(1, keepdims=True),
    product: lambda x, old: np.hstack([x @ x.T, old[:, 6:]]),
    calls_jit: lambda x, old: 2 * x,
    nested: lambda x, old: 2 * x + 1,
}


@pytest.mark.parametrize("body", PROGRAMS)
def test_a_function_runs_on_data_again_and_again(body):
    define(body)
    for seed, executor in enumerate(["fast", "step"]):
        x, out = data(seed)
        expected = PROGRAMS[body](x, out.copy())
        with tl.record(executor):
            run(pypto.from_torch(x, "x"), pypto.from_torch(out, "out"))
        np.testing.assert_array_equal(out, expected)
        np.testing.assert_array_equal(x, data(seed)[0])


def random_program(seed, *parameters):
    rng, constant = random.Random(seed), data(seed)[0]
    writable = [*parameters, *empty(1)]
    pool = [*writable, pypto.from_torch(constant)]
    for _ in range(14):
        one, at = rng.choice(pool), [rng.randrange(3), rng.randrange(9)]
        other = rng.choice(pool)
        match rng.randrange(8):
            case 0:
                pool.append(pypto.view(one, SHAPE, at))
            case 1:
                pool.append(pypto.view(one, SHAPE, at, valid_shape=[2, 5]))
            case 2:
                pypto.set_vec_tile_shapes(rng.randint(3, 6), 16)
                pool.append(pypto.sub(one, other, alpha=rng.randint(1, 2)))
            case 3:
                pool.append(one * 2 - pypto.amax(other, 0, True))
            case 4:
                rng.choice(writable).assemble(one, at)
            case 5:
                rng.choice(writable).move(one)
            case 6:
                rng.choice(writable)[at[0], at[1] :] = one[1]
            case 7:
                constant += 1
    parameters[-1][2:, 3:] = pool[-1]


@pytest.mark.parametrize("seed", range(25))
def test_a_run_has_the_values_and_the_trace_of_the_same_calls_made_at_once(seed):
    define(lambda *tensors: random_program(seed, *tensors), 3)
    expected, got = data(seed, 3), data(seed, 3)
    with tl.record("fast") as at_once:
        random_program(seed, *map(pypto.from_torch, expected))
    pypto.set_vec_tile_shapes(1, 8)
    with tl.record("fast") as later:
        run(*got)
    np.testing.assert_array_equal(got, expected)
    assert (later.programs, later.links) == (at_once.programs, at_once.links)
    assert pypto.get_vec_tile_shapes() == [1, 8]


def test_the_block_runs_at_once_too_and_a_run_leaves_its_tensors_alone():
    x, out = data()
    tensors = pypto.from_torch(x), pypto.from_torch(out)
    (scratch,) = empty(1)
    with pypto.function("main", *tensors):
        scratch[:] = scratch + tensors[0]
        double(scratch, tensors[1])
    run(*(other := data(1)))
    np.testing.assert_array_equal([out, scratch, other[1]], [2 * x, x, 2 * other[0]])


def test_the_latest_function_runs_and_may_work_in_place():
    define(double)
    define(lambda out, x, y: out.move(x - y), 3)
    x, y = data()
    run(x, x, y)
    np.testing.assert_array_equal(x, data()[0] - y)


def test_a_function_may_be_defined_or_run_under_count():
    with tl.record("count") as defined:
        define(constant_that_changes)
    with tl.record("count") as counted:
        run(*(tl.placeholder(SHAPE, "float32") for _ in range(2)))
    x, out = data()
    with tl.record("fast") as ran:
        run(x, out)
    assert defined.links == counted.links == ran.links
    np.testing.assert_array_equal(out, x + ROW + 1)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lambda x, out: [out], r"main takes 2 tensors \(float32 \[6, 20\], .*and got 1"),
        (lambda x, out: [x, out, out], "and got 3"),
        (lambda x, out: [x.T, out], r"1 of main should have shape \[6, 20\], and has \[20, 6\]"),
        (
            lambda x, out: [pypto.from_torch(x.astype("int8"), "x"), out],
            r"tensor 1 \(x\) of main should hold float32, and holds int8",
        ),
        (lambda x, out: [[x], [out]], "each tensor as its own argument"),
        (lambda x, out: [x, None], "tensor 2 of main must be an array"),
        (lambda x, out: [x, np.broadcast_to(out, SHAPE)], "tensor 2 of main is read-only"),
        (lambda x, out: [pypto.view(x, SHAPE, [1, 0]), out], "should be valid all over"),
    ],
)
def test_wrong_data_is_refused_before_anything_is_written(given, words):
    define(double)
    x, out = data()
    with pytest.raises(tl.TileError, match=words):
        run(*given(x, out))
    np.testing.assert_array_equal([x, out], data())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x, out, early: out.move(x.numpy() + 1), r"line \d+, .* values into Python"),
        (lambda x, out, early: np.asarray(x[0:1] + 1).any(), "values into Python"),
        (lambda x, out, early: out.move(copy.copy(x)), "values into Python"),
        (lambda x, out, early: out.move(early), "come from a function's parameters"),
        (lambda x, out, early: pypto.assemble(x, [0, 0], data()[0]), "which is not a parameter"),
    ],
)
def test_a_block_that_cannot_be_repeated_runs_only_at_once(body, words):
    x, out = empty()
    early = x[0:6] + 1
    with pypto.function("main", x, out):
        body(x, out, early)
    with pytest.raises(tl.TileError, match=f"main cannot run on other data: .*{words}"):
        run(*data())


def test_a_parameter_must_be_used_through_its_own_tensor():
    x, out = data()
    pypto.set_vec_tile_shapes(4, 8)
    with pypto.function("main", x, out):
        pypto.assemble(x, [0, 0], out)
    with pytest.raises(tl.TileError, match=r"tensor 1 is .* Make it with pypto.tensor"):
        run(x, out)
    with pypto.function("main", pypto.from_torch(x), result := empty(1)[0]):
        result[:] = pypto.add(x, 1)
    with pytest.raises(tl.TileError, match="on a parameter's memory"):
        run(x, out)


def test_a_part_of_a_computed_parameter_is_no_constant():
    (out,) = empty(1)
    x = pypto.add(data()[0], 1)
    early = x[0:2]
    with pypto.function("main", x, out):
        out[0:] = early
    with pytest.raises(tl.TileError, match="come from a function's parameters"):
        run(*data())


def test_constants_computed_outside_serve_one_definition_after_another():
    (x, out), weights = empty(), pypto.from_torch(data(5)[0])
    scaled = weights * 2
    for k in (1, 2):
        with pypto.function("main", x, out):
            out[:] = x * k + scaled - weights
        run(*(given := data()))
        np.testing.assert_array_equal(given[1], given[0] * k + data(5)[0])


def test_a_branch_on_data_is_refused():
    with pytest.raises(tl.TileError, match="a branch tests loop indices"):
        define(lambda x, out: pypto.cond(x[0, 0] == 0))


def test_a_parameter_must_be_valid_all_over():
    x, out = empty()
    with pypto.function("main", x[1:7], out):
        pass
    with pytest.raises(tl.TileError, match=r"only \[5, 20\] of its tensor 1 is valid"):
        run(*data())


def test_an_older_function_does_not_run_in_place_of_one_that_failed():
    define(double)
    with pytest.raises(ZeroDivisionError):
        define(lambda x, out: 1 / 0)
    with pytest.raises(tl.TileError, match=r"stopped with an error .ZeroDivisionError"):
        run(*data())
    with pytest.raises(tl.TileError, match=r"only after its .* block ends"):
        define(run)
    graph.finished.clear()
    with pytest.raises(tl.TileError, match="there is no function to run"):
        run(*data())


@pytest.mark.parametrize("split_k", [False, True])
@pytest.mark.parametrize("valid", [(1, 2), (2, 1), (0, 3)])
def test_matmul_multiplies_only_the_valid_matrices_of_a_batch(valid, split_k):
    a, b = np.ones((2, 3, 16, 32), "float32"), np.ones((1, 3, 32, 16), "float32")
    part = pypto.view(a, a.shape, [0] * 4, valid_shape=[*valid, 16, 32])
    pypto.set_cube_tile_shapes([16, 16], [16, 16], [16, 16], split_k)
    with tl.record("fast") as trace:
        c = pypto.matmul(part, b, pypto.DT_FP32)
    with tl.record("count") as counted:
        pypto.matmul(part, b, pypto.DT_FP32)
    assert (c.shape, c.valid_shape) == ([2, 3, 16, 16], [*valid, 16, 16])
    out, expected = np.full((2, 2, 3, 16, 16), 7, "float32")
    pypto.assemble(c, [0] * 4, out)
    expected[: valid[0], : valid[1]] = 32
    np.testing.assert_array_equal(out, expected)
    assert trace.programs == counted.programs == valid[0] * valid[1] * (3 if split_k else 1)
