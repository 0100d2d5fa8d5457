"""What a nest's trace counts, how it reports mistakes, and its compiled form."""

import importlib.util

import nests
import numpy as np
import pytest
from support import matmul

import tilelab as tl
from tilelab import loops as T
from tilelab.classroom.sandbox import wire
from tilelab.loops import native

needs_numba = pytest.mark.skipif(not native.available(), reason="needs numba")
VECTOR = T.Buffer(8)


def tiled(m, n, k, tile):
    nest = T.matmul(m, n, k)
    for loop, side in zip("ijk", tile, strict=True):
        nest = nest.split(loop, [None, side])
    return nest.reorder("i_0", "j_0", "k_0", "i_1", "j_1", "k_1")


def cached(nest):
    nest = nest.cache_read("C", "A").compute_at("A_local", "k_0")
    nest = nest.cache_read("C", "B").compute_at("B_local", "k_0")
    return nest.cache_write("C", 0).reverse_compute_at("C_local", "j_0")


def blocked(naive, width):
    nest = naive.split("i", 4).split("j", width).reorder("j_0", "i_0", "k", "i_1", "j_1")
    nest = nest.cache_write("C", 0).reverse_compute_at("C_local", "i_0")
    nest = nest.cache_read("C", "B").compute_at("B_local", "j_0")
    return nest.unroll("i_1").vectorize("j_1").parallel("j_0")


def counted(nest):
    with tl.record("count") as trace:
        nest(*(tl.placeholder(x.shape, x.dtype) for x in nest.params))
    return trace


@pytest.mark.parametrize("sizes", [(128, 128, 128), (70, 45, 50)])
@pytest.mark.parametrize(
    "more", [lambda x: x, cached, lambda x: cached(x).decompose_reduction("C", "k_0")]
)
def test_the_tiled_schedule_is_the_hand_written_kernel(sizes, more):
    nest, (m, n, _) = more(tiled(*sizes, (32, 32, 16))), sizes
    with tl.record("fast") as ours:
        a, b, c = nests.run(nest, nest)
    with tl.record("fast") as by_hand:
        matmul[tl.cdiv(m, 32), tl.cdiv(n, 32)](a, b, expected := np.empty_like(c), 32, 32, 16)
    np.testing.assert_array_equal(c, expected)
    assert list(ours.traffic.values()) == list(by_hand.traffic.values())
    for figure in ("programs", "useful_flops", "footprint"):
        assert getattr(ours, figure) == getattr(by_hand, figure)
    assert tl.estimate(ours, "toy").intensity == tl.estimate(by_hand, "toy").intensity


def test_traffic_follows_the_schedule():
    naive, matrix = T.matmul(32, 32, 32), 4 * 32**2
    assert counted(naive).bytes_read == counted(naive.split("i", [4, 8])).bytes_read == 64 * matrix
    assert counted(naive.reorder("k", "i", "j")).bytes_written == 32 * matrix
    early = (
        tiled(128, 128, 128, (32, 32, 16)).cache_write("C", 0).reverse_compute_at("C_local", "k_0")
    )
    assert counted(early).traffic["C"].bytes_written == 8 * 4 * 128**2


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x.reorder("k", "i", "j"),
        lambda x: x.fuse("j", "k"),
        lambda x: blocked(x, 16),
        lambda x: x.split("i", 32).decompose_reduction("C", "i_1"),
        lambda x: x.split("i", 48).cache_read("C", 0).compute_at("A_local", "i_0"),
    ],
)
def test_inner_loops_become_tiles(change):
    """Python runs a few hundred operations, and not two million."""
    assert sum(x.effort for x in counted(change(T.matmul(128, 128, 128))).launches) < 1500


def test_a_huge_nest_needs_no_memory():
    shape = (128,) * 4

    @T.prim_func
    def by_handle(a: T.handle, b: T.handle) -> None:
        A, B = T.match_buffer(a, shape), T.match_buffer(b, shape)
        for i, j, k, x in T.grid(*shape):
            with T.block("B"):
                vi, vj, vk, vx = T.axis.remap("SSSS", [i, j, k, x])
                B[vi, vj, vk, vx] = A[vi, vj, vk, vx] * 2.0

    T.assert_structural_equal(by_handle, nests.read_back(by_handle))
    for nest in (by_handle, by_handle.fuse("i", "j", "k", "x").parallel("i_j_k_x_fused")):
        assert (counted(nest).bytes_read, counted(nest).flops) == (4 * 128**4, 128**4)


def test_the_player_shows_the_printed_nest():
    player = tl.explore.player(counted(tiled(8, 8, 8, (4, 4, 4))))
    assert "C[vi, vj] = " in player.children[-2].children[1].value


def test_working_sets():
    levels = T.matmul(2, 3, 5, "int8").working_sets("C")
    assert levels == [("i", 10 + 15 + 6, 31), ("j", 5 + 15 + 3, 46), ("k", 5 + 5 + 1, 66)]


def test_functions_and_casts():
    @T.prim_func
    def nest(X: T.Buffer(8, "int8"), Y: VECTOR):
        T.func_attr({"tir.noalias": True})
        for i in T.vectorized(8):
            x = T.Cast("float32", X[i])
            Y[i] = T.if_then_else(x > 0, T.sqrt(x) / T.exp(-x), max(abs(x), i * 0.5))

    for function in [
        nest,
        nests.read_back(nest),
        *([nest.compile()] if native.available() else []),
    ]:
        x, y = nests.run(function, nest)
        x = x.astype(float)
        expected = np.where(x > 0, abs(x) ** 0.5 * np.exp(x), np.maximum(abs(x), np.arange(8) / 2))
        np.testing.assert_allclose(y, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("numpys", "ours"),
    [
        (lambda x: np.exp(x) + np.log(x), lambda x: T.exp(x) + T.log(x)),
        (lambda x: np.sqrt(np.abs(np.tanh(x))), lambda x: T.sqrt(T.abs(T.tanh(x)))),
        (lambda x: np.minimum(np.maximum(0, x), 6), lambda x: T.min(T.max(0, x), 6)),
        (lambda x: np.float64(2) - np.int8(3) / x, lambda x: 2 - 3 / x),
        (lambda x: T.Select(np.float32(2) < x, x, 0), lambda x: T.Select(T.float32(2) < x, x, 0)),
    ],
)
def test_numpys_functions_are_the_nests_own(numpys, ours):
    def nest(function):
        @T.prim_func
        def each(X: VECTOR, Y: VECTOR):
            for i in range(8):
                Y[i] = function(X[i])

        return each

    T.assert_structural_equal(nest(numpys), nest(ours))


def test_a_nest_crosses_the_graders_wire():
    nest = cached(tiled(8, 8, 8, (4, 4, 4)))
    assert wire.loads(wire.dumps(nest)) == nest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B[i] = A[i + 1]", r"A\[i \+ 1\] goes outside A.*can reach 8"),
        ("B[i] = A[i, 0]", "takes 1 indices, got 2"),
        ("B[i] = A[i / 2]", "whole number"),
        ("B[i] = A[N[i]]", "not on what a buffer holds"),
        ("B[i] = A[i] if i > 2 else 0", "T.if_then_else"),
        ("B[i] = math.exp(A[i])", "T.exp in place"),
        ("B[i] = math.trunc(A[i])", "T.exp in place"),
        ("B[i] = round(A[i])", "T.exp in place"),
        ("B[i] = math.exp(A)", "one element at a time.*T.exp"),
        ("B[i] = np.sin(A[i])", "cannot use np.sin here; it has T.exp"),
        ("B[i] = np.add.reduce(A[i])", "cannot use np.add"),
        ("B[i] = np.where(A[i] > 0, 1, 0)", "T.if_then_else"),
        ("B[i] = np.round(A[i])", "T.exp"),
        ("B[i] = np.exp(A)", "one element at a time"),
        ("B[i] = np.ones(8)[i]", "Pass data in as a T.Buffer"),
        ("B[i] = 2 ** A[i]", "T.exp"),
        ("B[i] = T.floordiv(i)", "T.floordiv takes 2 arguments, got 1"),
        ("B[i] = T.float32('one')", "expected a number.*got 'one'"),
        ("B[i] = A[i] + N[i]", "cannot mix float32 and int32"),
        ("B[i] = N[i]", "stores int32 in a buffer of float32"),
        ("N[i] = 0.5", "int32 cannot hold 0.5"),
        ("B[0:2] = 1", "stores one element"),
        ("B[i] = A", "got a WholeBuffer"),
        ("old = B[i]; B[i] = 0; A[i] = old", "read before a later store"),
        ("T.axis.S(8, i)", "top of a `with T.block"),
        ("[0 for _ in range(i)]", "bounds are constants"),
    ],
)
def test_a_mistake_is_reported_at_its_line(line, message):
    text = (
        "import math\n@T.prim_func\ndef f(A: V, B: V, N: T.Buffer(8, 'int32')):\n"
        f"    for i in range(8):\n        A[i] = 1\n        {line}\n        A[i] = 2\n"
    )
    with pytest.raises(T.NestError, match=f"(?s)({message}).*In f, line 6"):
        exec(text, {"T": T, "V": VECTOR, "np": np})


def carried(A: VECTOR, B: VECTOR):
    total = 0
    for i in range(8):
        total = total + A[i]
        B[i] = total


def left_early(A: VECTOR):
    for i in range(8):
        A[i] = 0
        break


def leaked(A: VECTOR):
    for i in range(8):
        A[i] = 0
    A[i] = 1


def bare(A):
    A[0] = 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (carried, "total changes in this loop"),
        (left_early, "no break"),
        (leaked, "has ended"),
        (bare, "annotation"),
    ],
)
def test_python_that_a_nest_cannot_mean_is_refused(function, message):
    with pytest.raises(T.NestError, match=message):
        T.prim_func(function)


SQUARE = np.ones((4, 4), "float32")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x(SQUARE, SQUARE), "takes the arrays A, B, C"),
        (lambda x: x(SQUARE, SQUARE, np.ones((4, 4))), "C must be .* float32, got .* float64"),
        (lambda x: x(SQUARE, SQUARE.copy(), SQUARE), "shares memory with A"),
        (lambda x: x.split("x", 2), "there is no loop 'x'; the loops are i, j, k"),
        (lambda x: x.split("i", "2"), "factors are a list"),
        (lambda x: x.cache_read("C", 2), "0 for A, 1 for B"),
        (
            lambda x: x.cache_read("C", 0).cache_read("C", 1).unroll("ax0"),
            '"A_local.ax0" or "B_local.ax0"',
        ),
        (lambda x: x.compute_at("C", "i"), "which is a result"),
        (lambda x: x.decompose_reduction("C", "k").cache_write("C_update", 0), "before decompose"),
        (lambda x: x.rfactor("i"), "feeds no reduction axis"),
        (lambda x: x.bind("i", "warp"), "one of blockIdx.x"),
        (lambda _: T.block("C").__enter__(), "only inside"),
        (lambda _: T.race({"scale": nests.scale(4, 4)}), "parameters A"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tl.TileError, match=message):
        call(T.matmul(4, 4, 4))


@needs_numba
@pytest.mark.parametrize("sizes", [(16, 32, 8), (13, 21, 7)])
def test_a_register_blocked_schedule_compiles_to_threads_and_vectors(sizes):
    nest = blocked(T.matmul(*sizes), 8)
    race = T.race({"blocked": nest}, repeats=1)  # which checks the values
    assert list(race.seconds) == ["a @ b", "blocked"]
    function = native._jitted(native.source(nest))
    assert function.targetoptions["parallel"]
    assert "<8 x float>" in function.inspect_llvm(function.signatures[0])


@needs_numba
def test_a_race_refuses_a_wrong_nest():
    with pytest.raises(tl.TileError, match="odd does not compute a @ b"):
        T.race({"odd": nests.mutating(4, (2, 1, 2))})


@needs_numba
def test_a_race_gives_numba_its_threads_back():
    import numba

    numba.set_num_threads(most := numba.config.NUMBA_NUM_THREADS)
    T.race({"naive": T.matmul(4, 4, 4)}, threads=1, repeats=1)
    assert numba.get_num_threads() == most


def test_without_numba_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(tl.TileError, match="pip install numba"):
        T.matmul(4, 4, 4).compile()
    assert "pip install numba" in repr(T.race({"naive": T.matmul(4, 4, 4)}))


def test_the_explorer_follows_its_controls():
    explorer = tl.explore.loops(m=8, n=8, k=8)
    assert explorer.trace.bytes_read == 2 * 4 * 8**3
    for name, value in dict(iteration=200, ti=4, tj=4, order="jik", tk=3, inner="kij").items():
        before = bytes(explorer.image.value)
        explorer.controls[name].value = value
        assert bytes(explorer.image.value) != before
    assert [x.name for x in explorer.nest.block("C").loops] == [
        "j_0",
        "i_0",
        "k_0",
        "k_1",
        "i_1",
        "j_1",
    ]
    assert explorer.trace.bytes_read == 4 * 4 * 8**2


@pytest.mark.parametrize("fault", ["never", "late"])
def test_an_init_that_is_not_each_elements_first_step_gets_a_warning(fault):
    def total(A: VECTOR, C: VECTOR):
        for i, k in T.grid(8, 8):
            with T.block("C"):
                y, x = T.axis.S(8, i), T.axis.R(8, 7 - k if fault == "late" else k)
                if fault == "never":
                    T.where(k >= i)
                with T.init():
                    C[y] = 0.0
                C[y] += A[x]

    with pytest.warns(T.NestWarning, match="init of C runs where its reduction axes are 0"):
        T.prim_func(total)


@pytest.mark.filterwarnings("error")
def test_a_running_maximum_of_cubes():
    @T.prim_func
    def largest(A: VECTOR, C: VECTOR):
        for i, k in T.grid(8, 8):
            with T.block("C"):
                y, x = T.axis.remap("SR", [i, k])
                T.where(k <= i)
                with T.init():
                    C[y] = T.min_value("float32")
                C[y] = T.max(C[y], T.Select(T.floormod(x, 2) == 0, A[x] ** 3, A[T.floordiv(x, 2)]))

    a, c = np.array([-3, -9, -1, 0, 2, 0, 1, 0], "float32"), np.zeros(8, "float32")
    largest(a, c)
    assert c.tolist() == [-27, -3, -1, -1, 8, 8, 8, 8]


@pytest.mark.parametrize("executor", ["step", "fast", "count", "compiled"])
@pytest.mark.parametrize("test", [lambda i, j: abs(i - j) <= 1, lambda i, j: j < (i + 1) / 2])
def test_a_condition_may_cast_its_indices(test, executor):
    @T.prim_func
    def nest(A: T.Buffer((6, 6)), B: T.Buffer((6, 6)), C: T.Buffer((6, 6))):
        for i, j in T.grid(6, 6):
            with T.block("B"):
                T.where(test(i, j))
                B[i, j] = A[i, j]
        for i, j in T.grid(6, 6):
            C[i, j] = T.if_then_else(test(i, j), A[i, j], 0)

    inside, (a, b, c) = test(*np.indices((6, 6))), np.zeros((3, 6, 6), "float32")
    assert nest.iterations == inside.sum() + 36
    a += 1
    if executor == "compiled":
        pytest.importorskip("numba")
        nest.compile()(a, b, c)
    else:
        with tl.record(executor) as trace:
            nest(a, b, c)
        assert trace.bytes_read == 2 * 4 * inside.sum()
    assert executor == "count" or ((b == inside) & (c == inside)).all()


@needs_numba
def test_compiled_nans_and_bools_are_as_in_tiles():
    @T.prim_func
    def nest(A: VECTOR, B: T.Buffer((3, 8))):
        for i in range(8):
            B[0, i] = T.max(0, A[i])
            B[1, i] = T.min(0, A[i])
            B[2, i] = T.float32((A[i] > 0) + (A[i] > 1))

    a, (tiles, compiled) = np.float32([np.nan, *range(-3, 4)]), np.zeros((2, 3, 8), "float32")
    nest(a, tiles)
    nest.compile()(a, compiled)
    np.testing.assert_array_equal(compiled, tiles)


@needs_numba
def test_a_cast_to_16_bits_is_refused_by_compile():
    @T.prim_func
    def rounded(A: VECTOR):
        A[0] = T.float32(T.float16(A[0]))

    with pytest.raises(tl.TileError, match="numba has no float16"):
        rounded.compile()


@pytest.mark.parametrize(("combine", "first", "expected"), [(T.max, 0, True), (T.min, 1, False)])
def test_rfactor_takes_a_reduction_of_bools(combine, first, expected):
    @T.prim_func
    def nest(A: T.Buffer(8, "bool"), C: T.Buffer(1, "bool")):
        for k in range(8):
            with T.block("C"):
                vk = T.axis.R(8, k)
                with T.init():
                    C[0] = first
                C[0] = combine(C[0], A[vk])

    nest.split("k", 4).rfactor("k_0")(np.arange(8) == 5, c := np.array([not expected]))
    assert c[0] == expected
