"""Where one call cannot stand for many programs, `fast` and `count` fall back or refuse."""

import itertools
import random
import types

import numpy as np
import pytest
from support import EXECUTORS

import tilelab as tl


def run(executor, kernel, grid, *arguments):
    with tl.record(executor) as trace:
        kernel[grid](*arguments)
    return trace


@pytest.mark.parametrize(
    "steps", [lambda: reversed(range(2)), lambda: (k for k in (1, 0)), lambda: iter([1, 0])]
)
def test_an_iterator_is_used_up_by_the_first_program(steps):
    @tl.kernel
    def kernel(y, steps):
        for k in steps:
            tl.store(y, (tl.program_id(0), k), tl.full((1, 2), k + 1))

    for executor in EXECUTORS:
        trace = run(executor, kernel, 2, y := np.zeros((2, 4), "float32"), steps())
        assert trace.bytes_written == 16
        assert executor == "count" or y.tolist() == [[1, 1, 2, 2], [0] * 4]
        assert executor == "step" or "steps is an iterator" in trace.fallbacks[0]


def drawing(rng):
    return lambda: rng.random()


def counting():
    count = itertools.count(1)
    return lambda: next(count)


def in_a_closure():
    n = 0

    def following():
        nonlocal n
        n += 1
        return n

    return following


def in_an_attribute():
    state = types.SimpleNamespace(n=0)

    def following():
        state.n += 1
        return state.n

    return following


def in_a_numpy_array():
    state = np.zeros(1)
    return lambda: float(np.add(state, 1, out=state)[0])


def in_a_base_class():
    class Base:
        n = 0

        @classmethod
        def following(cls):
            Base.n += 1
            return cls.n

    class Derived(Base):
        pass

    return lambda: Derived.following()


class Slotted:
    __slots__ = ("n",)


def kept_on(state):
    def following():
        state.n += 1
        return state.n

    state.n = 0
    return following


def behind_a_threshold():
    log = []
    return lambda: log.append(1) or len(log) // 3


@pytest.mark.parametrize(
    "source",
    [
        lambda: random.Random(0).random,
        lambda: drawing(random.Random(0)),
        lambda: drawing(np.random.default_rng(0)),
        lambda: [3.0, 2.0, 1.0].pop,
        counting,
        in_a_closure,
        in_an_attribute,
        in_a_numpy_array,
        in_a_base_class,
        lambda: kept_on(lambda: None),
        lambda: kept_on(tl.kernel(lambda: None)),
        lambda: kept_on(types.ModuleType("settings")),
        lambda: kept_on(Slotted()),
        lambda: bytearray(b"abc").pop,
        lambda: list(range(20_000)).pop,
        behind_a_threshold,
    ],
)
@pytest.mark.parametrize("as_argument", [True, False])
def test_python_state_that_each_program_changes(source, as_argument):
    following = source()
    expected = [following() for _ in range(3)]
    following, y = source(), np.zeros(3)

    @tl.kernel
    def kernel(y, given):
        tl.store(y, tl.program_id(0), tl.full(1, (given or following)(), "float64"))

    trace = run("fast", kernel, 3, y, following if as_argument else None)
    assert y.tolist() == expected
    assert "stepped" in trace.fallbacks[0]


@pytest.mark.parametrize("executor", ["step", "fast"])
def test_a_dict_that_holds_an_array_keeps_its_updates(executor):
    @tl.kernel
    def kernel(state):
        state["calls"] += 1
        tl.store(state["y"], tl.program_id(0), tl.full(1, state["calls"]))

    state = {"y": (y := np.zeros(3)), "calls": 0}
    run(executor, kernel, 3, state)
    assert (y.tolist(), state["calls"]) == ([1, 2, 3], 3)
    assert state["y"] is y


@pytest.mark.parametrize("executor", ["step", "fast"])
@pytest.mark.parametrize("size", [1, 512])
def test_float16_atomics_that_cancel_do_not_overflow(executor, size):
    @tl.kernel
    def kernel(y):
        tl.atomic_add(y, 0, tl.full(size, 1000, "float16"))
        tl.atomic_add(y, 0, tl.full(size, -1000, "float16"))

    trace = run(executor, kernel, 100, y := np.zeros(size, "float16"))
    assert not y.any()
    assert not trace.fallbacks


@tl.kernel
def ones(y, size):
    tl.store(y, tl.program_id(0), tl.full(size, 1))


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_store_to_an_array_of_repeated_elements_is_refused(executor):
    repeated = np.lib.stride_tricks.as_strided(np.zeros(1), (4,), (0,))
    with pytest.raises(tl.TileError, match="share memory"):
        run(executor, ones, 2, repeated, 2)
    with pytest.raises(tl.TileError, match="read-only"):
        run(executor, ones, 2, np.broadcast_to(0.0, 4), 2)


def test_count_stays_in_one_piece_past_two_to_the_31_elements():
    @tl.kernel
    def positions(y, size, dtype):
        i = tl.program_id(0)
        tl.store(y, i, i * size + tl.arange(size).astype(dtype))

    y = tl.placeholder(2**33, "int64")
    trace = run("count", positions, 2**20, y, 2**13, "int64")
    assert (trace.bytes_written, trace.fallbacks) == (2**36, [])
    with pytest.raises(tl.TileError, match="int32"):
        run("count", positions, 2**20, y, 2**13, "int32")


@pytest.mark.parametrize("executor", ["fast", "count"])
def test_a_persistent_loop_runs_as_two_groups(executor):
    @tl.kernel
    def persistent(y, size):
        for tile in range(tl.program_id(0), len(y) // size, tl.num_programs(0)):
            tl.store(y, tile, tl.full(size, tile))

    trace = run(executor, persistent, 132, y := np.zeros(2000), 2)
    assert (len(trace.launches[0].groups), trace.fallbacks) == (2, [])
    assert executor == "count" or y.tolist() == [x // 2 for x in range(2000)]
    assert "range" not in globals()


@pytest.mark.parametrize("function", [np.negative, np.isfinite])
@pytest.mark.parametrize("tile", [1, 20])
def test_a_result_that_goes_straight_into_an_array_with_gaps(function, tile):
    @tl.kernel
    def kernel(x, y):
        tl.store(y, tl.program_id(0), function(tl.load(x, tl.program_id(0), tile)))

    x = np.arange(1, 81, dtype="float32")[::4]
    expected = function(x.copy())
    run("fast", kernel, 20 // tile, x, y := np.zeros(40, expected.dtype)[::2])
    assert y.tolist() == expected.tolist()


def test_random_numbers_from_a_module_that_the_kernel_imports():
    @tl.kernel
    def kernel(y):
        import random

        tl.store(y, tl.program_id(0), tl.full(1, random.random(), "float64"))

    run("fast", kernel, 3, y := np.zeros(3))
    assert len(set(y)) == 3


def test_a_cache_and_a_count_of_calls_need_no_fallback():
    cache, calls = {}, 0

    @tl.kernel
    def kernel(y):
        nonlocal calls
        calls += 1
        tl.store(y, tl.program_id(0), tl.full(1, cache.setdefault("scale", 7)))

    trace = run("fast", kernel, 3, y := np.zeros(3))
    assert (y.tolist(), trace.fallbacks) == ([7, 7, 7], [])


def test_a_zero_that_is_made_from_an_id_keeps_its_sign():
    @tl.kernel
    def kernel(y):
        tl.store(y, tl.program_id(0), 1 / tl.full(1, (tl.program_id(0) - 1) * 0.0))

    run("fast", kernel, 2, y := np.zeros(2))
    assert y.tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint32", "uint64"])
def test_floats_that_do_not_fit_an_integer_dtype_convert_alike(dtype):
    @tl.kernel
    def kernel(x, y):
        tl.store(y, tl.program_id(0), tl.load(x, tl.program_id(0), 3).astype(dtype))

    x = np.resize(np.float32([np.nan, -1.5, 300, np.inf, 5e9, -3e9, 1e20]), 60)
    run("step", kernel, 20, x, stepped := np.zeros(60, dtype))
    run("fast", kernel, 20, x, y := np.zeros(60, dtype))
    assert y.tolist() == stepped.tolist()


@pytest.mark.parametrize("executor", EXECUTORS)
def test_programs_that_gather_a_row_or_a_column_on_one_line(executor):
    @tl.kernel
    def kernel(x, y):
        i, along = tl.program_id(0), tl.arange(2)
        tl.store(y, i, tl.gather(x, (along, 0) if i else (0, along)))

    trace = run(executor, kernel, 2, np.arange(4.0).reshape(2, 2), y := np.zeros(4))
    assert trace.bytes_read == 32
    assert executor == "count" or y.tolist() == [0, 1, 0, 2]


def test_a_persistent_loop_may_have_numpy_integers_as_bounds():
    @tl.kernel
    def persistent(y, tiles):
        for tile in range(tl.program_id(0) + np.int64(0), tiles, tl.num_programs(0)):
            tl.store(y, tile, tl.full(1, isinstance(tile, int)))

    trace = run("fast", persistent, 7, y := np.zeros(30), np.prod([5, 6]))
    assert (y.sum(), len(trace.groups), trace.fallbacks) == (30, 2, [])
