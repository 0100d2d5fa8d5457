"""`fast` keeps the count of a small launch. Whatever changes, it has to agree with `step` still."""

import functools
import gc
import math
import types
import weakref

import numpy as np
import pytest
from support import agree, counts, matmul, numbers

import tilelab as tl
from tilelab.executors import block, chains, fast, windows

SCALED = """
@tl.kernel
def kernel(x, y, factor=1):
    i = tl.program_id(0)
    tl.store(y, i, tl.load(x, i, 4) * factor * ({}))
"""


@pytest.fixture(autouse=True)
def surveys(monkeypatch):
    """The launches that had to be counted."""
    made, survey = [], fast.survey
    monkeypatch.setattr(fast, "kept", {})
    monkeypatch.setattr(fast, "survey", lambda call, *x: made.append(call.name) or survey(call, *x))
    return made


def scaled(expression="1", setup=""):
    names = dict(tl=tl, np=np, math=math, types=types, functools=functools)
    exec(setup + SCALED.format(expression), names)
    return names


def result(kernel, *more, executor="fast", x=None, grid=3):
    x = np.arange(1.0, 11) if x is None else x
    with tl.record(executor):
        kernel[grid](x, y := np.zeros_like(x), *more)
    return y.tobytes()


def test_the_same_launch_on_other_arrays_is_counted_once(surveys):
    traces = []
    for seed in range(3):
        a, b, c = numbers((9, 14), seed=seed), numbers((14, 7), seed=seed + 5), numbers((9, 7))
        with tl.record("fast") as trace:
            matmul[3, 2](a, b, c, 4, 4, 4)
        np.testing.assert_array_equal(c, a @ b)
        assert trace.launches[0].arrays[0].address == a.ctypes.data
        traces.append(counts(trace))
    assert (surveys, traces[1:]) == (["matmul"], traces[:2])


def test_so_is_one_with_helpers_and_constants_and_a_ready_made_one(surveys):
    helper = "def helper(n=2): return min(n, math.sqrt(9), np.finfo('float32').max, np.inf)"
    kernel = scaled("helper() * SIDES[1]", f"SIDES = 2, 3\n{helper}")["kernel"]
    assert result(kernel) == result(kernel) == result(kernel, executor="step")
    assert [tl.add(np.ones(3), np.ones(3) * x).tolist() for x in (1, 2)] == [[2] * 3, [3] * 3]
    assert surveys == ["kernel", "elementwise_tiles"]


@pytest.mark.parametrize(
    ("setup", "expression", "change"),
    [
        ("N = 2", "N", "N = 3"),
        ("N = 0.0", "N", "N = -0.0"),
        ("N = (1, (2,))", "N[1][0]", "N = (1, (3,))"),
        ("N = [2]", "N[0]", "N[0] = 3"),
        ("N = ([2],)", "N[0][0]", "N[0][0] = 3"),
        ("N = np.full(20_000, 2)", "float(N[0])", "N[0] = 3"),
        ("N = 2", "sum(N for _ in 'x')", "N = 3"),
        ("class C: n = 2", "C.n", "C.n = 3"),
        ("m = types.ModuleType('m'); m.n = 2", "m.n", "m.n = 3"),
        ("m = types.ModuleType('m'); m.n = 2", "[m][0].n", "m.n = 3"),
        ("N = 2\ndef f(): return N", "f()", "N = 3"),
        ("def f(): return 2", "f()", "def f(): return 3"),
        ("def f(): return 2", "f()", "f.__code__ = (lambda: 3).__code__"),
        ("def f(n=2): return n", "f()", "f.__defaults__ = (3,)"),
        ("def f(*, n=2): return n", "f()", "f.__kwdefaults__['n'] = 3"),
        ("def f(): pass\nf.n = 2", "f.n", "f.n = 3"),
        ("f = (lambda n: lambda: n)(2)", "f()", "f.__closure__[0].cell_contents = 3"),
        ("N = 2\nf = functools.wraps(tl.cdiv)(lambda: N)", "f()", "N = 3"),
        ("N = 2\nf = np.frompyfunc(lambda _: N, 1, 1)", "f(0)", "N = 3"),
        ("N = 2", "globals()['N']", "N = 3"),
        ("N = 2\ndef f(): pass", "f.__globals__['N']", "N = 3"),
        ("", "abs(-2)", "abs = lambda _: 3"),
    ],
)
def test_a_change_to_anything_that_the_kernel_reads_is_seen(setup, expression, change):
    names = scaled(expression, setup)
    before = result(names["kernel"])
    exec(change, names)
    assert before != result(names["kernel"]) == result(names["kernel"], executor="step")


def test_equal_arguments_of_other_types_and_other_arrays_are_told_apart(surveys):
    kernel, x = scaled("2 if isinstance(factor, bool) else 1")["kernel"], np.arange(1.0, 21)
    tries = [((factor,), {}) for factor in (1, True, 1.0, 0.0, -0.0, np.float32(3), np.float32(4))]
    tries += [((), dict(x=one)) for one in (x[:9], x[:18:2], x[:9].astype("float32"))]
    for more, named in [*tries, ((), dict(x=x[:9], grid=2))]:
        assert result(kernel, *more, **named) == result(kernel, *more, executor="step", **named)
    assert len(surveys) == len(tries) + 1


def test_arrays_that_now_overlap_or_cannot_be_written_are_noticed():
    kernel, memory = scaled()["kernel"], np.arange(40.0)
    for offset, has_hazard in [(20, False), (0, False), (4, True)]:
        with tl.record("fast") as trace:
            kernel[3](memory[:12], memory[offset:][:12])
        assert bool(trace.fallbacks) == has_hazard
    memory.flags.writeable = False
    with tl.record("fast"), pytest.raises(tl.TileError, match="read-only"):
        kernel[3](memory[:12], memory[20:32])


def test_a_launch_that_its_data_steers_is_counted_each_time():
    @tl.kernel
    def pick(x, y, at):
        tl.store(y, 0, tl.load(x, tl.scalar(at, 0), 4))

    first, second = (result(pick, np.array([at]), grid=1) for at in (0, 1))
    assert first != second == result(pick, np.array([1]), grid=1, executor="step")


def test_few_are_kept_and_they_keep_no_array_alive():
    kernel, x = scaled()["kernel"], np.arange(10.0)
    for factor in range(fast.MOST_KEPT + 5):
        result(kernel, factor, x=x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert (len(fast.kept), alive()) == (fast.MOST_KEPT, None)


@pytest.mark.parametrize("layout", ["row-major", "column-major"])
def test_a_thin_product_with_a_ragged_edge_copies_only_that_edge(monkeypatch, layout):
    monkeypatch.setattr(block, "JOIN_FLOPS", 0)
    monkeypatch.setattr(block, "COPY_FOR_AN_OP", 16)
    monkeypatch.setattr(chains, "COPY_BYTES", 2000)
    copied, gather = [], windows.gather

    def noting(array, *rest):
        tiles = gather(array, *rest)
        copied.append(0 if np.may_share_memory(tiles, array) else tiles.size)
        return tiles

    monkeypatch.setattr(windows, "gather", noting)
    agree(
        lambda *arrays: matmul[1, 26](*arrays, 1, 4, 8),
        lambda: [numbers((1, 32)), numbers((32, 101), layout=layout, seed=1), numbers((1, 101))],
    )
    assert sum(copied) == 32 * 4
