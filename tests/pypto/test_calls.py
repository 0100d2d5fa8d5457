"""Getters, views, subscripts, operations and `jit`. Where PyPTO was run, these are its results."""

import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilelab as tl
from tilelab import pypto
from tilelab.pypto import DT_FP16, DT_FP32, RunMode, Tensor

pytestmark = pytest.mark.filterwarnings("ignore::tilelab.pypto.TileRuleWarning")


def ramp(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape) % 23 + 1


def test_the_getters():
    assert pypto.get_cube_tile_shapes() == ([0, 0], [0, 0, 0], [0, 0], False)
    assert pypto.get_vec_tile_shapes() == []
    pypto.set_cube_tile_shapes([32, 32], [16, 64], [32, 128])
    assert pypto.get_cube_tile_shapes() == ([32, 32], [16, 64, 64], [32, 128], False)
    pypto.set_cube_tile_shapes([96, 96], [64, 1536, 256], [128, 128], True)
    assert pypto.get_cube_tile_shapes() == ([96, 96], [64, 1536, 256], [128, 128], True)
    pypto.set_cube_tile_shapes([3, 5], [7, 9], [1, 1])
    assert pypto.get_cube_tile_shapes() == ([3, 5], [7, 9, 9], [1, 1], False)
    with pytest.raises(ValueError, match=r"expected \[mL0, mL1\]"):
        pypto.set_cube_tile_shapes([16], [16, 16], [16, 16])
    pypto.set_vec_tile_shapes(1, 2, 8)
    assert pypto.get_vec_tile_shapes() == [1, 2, 8]


@pytest.mark.parametrize(
    ("take", "valid"),
    [
        (lambda x: pypto.view(x, [4, 4], [0, 4]), [4, 4]),
        (lambda x: pypto.view(x, [4, 4], [2, 6]), [2, 2]),
        (lambda x: pypto.view(x, [4, 4], [0, 12]), [4, 0]),
        (lambda x: pypto.view(x, [4, 4], [2, 4], valid_shape=[1, 3]), [1, 3]),
        (lambda x: x[2:6, 6:10], [2, 2]),
    ],
)
def test_a_view_keeps_its_shape(take, valid):
    part = take(pypto.from_torch(ramp(4, 8)))
    assert (part.shape, part.valid_shape) == ([4, 4], valid)
    assert np.count_nonzero(part) == np.prod(valid)


def test_a_views_values():
    x = np.array([[1, 2, 3, 4]] * 2 + [[1, 2, 5, 6]] * 2, "float32").repeat(2, axis=1)
    part = pypto.view(x, [4, 4], [2, 4], valid_shape=[2, 4])
    assert part.numpy().tolist() == [[5, 5, 6, 6]] * 2 + [[0] * 4] * 2
    part[:] = np.zeros((4, 4), "float32")
    assert x[2, 4] == 5


@pytest.mark.parametrize(
    ("key", "written", "taken"),
    [
        (np.s_[0:, 3:], np.s_[:3, 3:7], np.s_[:]),
        (np.s_[1:2, :], np.s_[1:, :4], np.s_[:]),
        (np.s_[:2, :], np.s_[:1, :4], np.s_[2:]),  # the offset is -2
        (np.s_[2:, 6:], np.s_[2:, 6:], np.s_[:2, :2]),
    ],
)
def test_only_the_starts_count(key, written, taken):
    out, expected = pypto.tensor([4, 8], DT_FP32), np.zeros((4, 8))
    out[key], expected[written] = ramp(3, 4), ramp(3, 4)[taken]
    np.testing.assert_array_equal(out, expected)


def test_an_integer_takes_an_axis():
    x, out = pypto.from_torch(ramp(3, 8)), pypto.tensor([3, 8], DT_FP32)
    out[0, 0:] = x[-1]
    np.testing.assert_array_equal(out, [ramp(3, 8)[2], [0] * 8, [0] * 8])


def test_padding_is_neither_computed_nor_assembled():
    out = np.full((8, 8), 7, "float32")
    pypto.set_vec_tile_shapes(2, 8)
    with tl.record() as trace:
        total = pypto.view(ramp(3, 5), [4, 8], [0, 0]) + 1
    pypto.assemble(total, [0, 0], out)
    assert (trace.flops, total.valid_shape, (out != 7).sum()) == (15, [3, 5], 14)


X = pypto.from_torch(ramp(4, 8))
WHOLE = np.arange(8, dtype="int32")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pypto.view(X, [4], [0]), "needs 2 positive sides"),
        (lambda: X[0:4:2, :], "a step of 1"),
        (lambda: pypto.view(X, [4, 4], [0, 0], valid_shape=[5, 1]), "not within"),
        (lambda: X.move(ramp(1, 8)), "Nothing broadcasts"),
        (lambda: X.assemble(ramp(8), [0, 0]), "Nothing broadcasts"),
        (lambda: X.move(ramp(4, 8).astype("float16")), "use cast"),
        (lambda: pypto.add(X, X), "has not been called"),
        (lambda: pypto.add(X, ramp(4, 8).astype("float16")), "one dtype"),
        (lambda: pypto.add(WHOLE, 0.5), "needs a tensor of floats"),
        (lambda: pypto.add(WHOLE, np.float32(0.5)), "needs a tensor of floats"),
        (lambda: pypto.sub(WHOLE, WHOLE, alpha=0.5), "needs a tensor of floats"),
        (lambda: pypto.matmul(X, X, DT_FP32, b_trans=True), "call set_cube_tile_shapes first"),
        (lambda: pypto.matmul(X, X, DT_FP16, b_trans=True), "cannot take float32 to float16"),
        (lambda: pypto.set_vec_tile_shapes((4, 8)), "each its own argument"),
        (lambda: pypto.loop(0, 4, 0), "not 0"),
        (lambda: pypto.frontend.jit(runtime_options={"run_mode": "sim"}), "RunMode.SIM or"),
    ],
)
def test_what_is_refused(call, words):
    with pytest.raises(ValueError, match=words) as caught:
        call()
    assert isinstance(caught.value, tl.TileError)


@pytest.mark.parametrize(
    ("tile", "rule"), [((4, 3), "alignment"), ((4, 8, 8), "one_side_per_axis")]
)
def test_a_lenient_vector_tile_warns(tile, rule):
    pypto.set_vec_tile_shapes(*tile)
    with pytest.warns(pypto.TileRuleWarning, match=f"rule {rule}"):
        pypto.add(X, 1.0)


OPERATIONS = {
    "add": (lambda a, b: pypto.add(a, b, alpha=2), lambda a, b: a + 2 * b),
    "operators": (lambda a, b: 1 - a * b / 2 + (-a), lambda a, b: 1 - a * b / 2 - a),
    "maximum": (pypto.maximum, np.maximum),
    "minimum": (pypto.minimum, np.minimum),
    "relu": (
        lambda a, b: pypto.relu(a - b) + pypto.abs(b - a),
        lambda a, b: np.maximum(a - b, 0) + abs(b - a),
    ),
    "log": (lambda a, b: pypto.log(pypto.exp(a)) * pypto.sqrt(b), lambda a, b: a * b**0.5),
    "sigmoid": (
        lambda a, b: pypto.sigmoid(a) * pypto.rsqrt(b),
        lambda a, b: b**-0.5 / (1 + np.exp(-a)),
    ),
    "cast": (lambda a, _: pypto.cast(a / 2, pypto.DT_INT32), lambda a, _: a // 2),
    "sum": (lambda a, _: pypto.sum(a, 0, True), lambda a, _: a.sum(0, keepdims=True)),
    "amax": (lambda a, _: pypto.amax(-a, -1), lambda a, _: np.atleast_1d((-a).max(-1))),
    "amin": (lambda a, _: pypto.amin(a, -1, True), lambda a, _: a.min(-1, keepdims=True)),
}


@given(st.data(), st.sampled_from(list(OPERATIONS)), st.sampled_from(["step", "fast"]))
def test_vector_operations_agree_with_numpy(data, name, executor):
    shape = data.draw(st.lists(st.integers(1, 4), max_size=3)) + data.draw(
        st.sampled_from([[1], [8], [19]])
    )
    other = [data.draw(st.sampled_from([side, 1])) for side in shape][
        data.draw(st.integers(0, len(shape) - 1)) :
    ]
    pypto.set_vec_tile_shapes(*(data.draw(st.integers(1, 3)) for _ in shape[1:]), 8)
    ours, theirs = OPERATIONS[name]
    if name in ("log", "sigmoid"):  # these take a tile of the second operand's own rank
        other = [1] * (len(shape) - len(other)) + other
    with tl.record(executor):
        got = ours(pypto.from_torch(ramp(*shape)), pypto.from_torch(ramp(*other)))
    np.testing.assert_allclose(got, theirs(ramp(*shape), ramp(*other)), rtol=1e-5, strict=False)


@given(
    st.tuples(*[st.integers(1, 70)] * 3),
    st.tuples(*[st.sampled_from([16, 32])] * 3),
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([((), ()), ((2,), (1,)), ((1, 3), (2, 3))]),
    st.tuples(*[st.booleans()] * 3),
)
def test_matmul_agrees_with_numpy_under_every_executor(sizes, tile, depths, batches, flags):
    (m, n, k), (a_trans, b_trans, split) = sizes, flags
    a, b = ramp(*batches[0], m, k), ramp(*batches[1], k, n)
    pypto.set_cube_tile_shapes(
        tile[:1] * 2, [tile[2] * x for x in (1, *depths)], tile[1:2] * 2, split
    )
    counts = []
    for executor in ("step", "fast", "count"):
        with tl.record(executor) as trace:
            operands = a.mT.copy() if a_trans else a, b.mT.copy() if b_trans else b
            c = pypto.matmul(*operands, DT_FP32, a_trans=a_trans, b_trans=b_trans)
        if executor != "count":
            np.testing.assert_array_equal(c, a @ b)
        counts.append((trace.links, trace.peaks, trace.flops, trace.hazards))
    assert counts[0] == counts[1] == counts[2]


@pytest.mark.parametrize("mode", RunMode)
def test_jit_checks_passes_through_and_writes_in_place(mode):
    @pypto.frontend.jit(runtime_options={"run_mode": mode})
    def scale(x: Tensor((2, 8), DT_FP32), out: Tensor([], DT_FP32), spare: Tensor(), tile, by=1.0):
        pypto.set_vec_tile_shapes(*tile)
        out[:] = pypto.mul(x, by)

    memory = array.array("f", [0] * 16)
    scale(
        ramp(2, 8),
        memoryview(memory).cast("B").cast("f", (2, 8)),
        np.ones(1, "int8"),
        (1, 8),
        by=2.0,
    )
    assert list(memory) == list(range(2, 34, 2))
    out = np.zeros((2, 8), "float32")
    for x, words in [
        (ramp(8, 2), r"x of scale should have shape \[2, 8\], and has \[8, 2\]"),
        (ramp(2, 8).astype(float), "should hold float32, and holds float64"),
        (ramp(2, 8).tolist(), "must be a tensor or an array"),
    ]:
        with pytest.raises(tl.TileError, match=words):
            scale(x, out, out, (1, 8))


def test_jit_returns_the_callers_kind_of_array():
    class Foreign:  # as much of a torch tensor as matters
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return self.values

        def __array_wrap__(self, values):
            return Foreign(values)

    @pypto.frontend.jit
    def both(x: Tensor([pypto.DYNAMIC])) -> (Tensor([8]), Tensor()):
        pypto.set_vec_tile_shapes(8)
        return x + 1, x

    assert both(Foreign(ramp(8)))[0].values.tolist() == list(range(2, 10))
    assert type(both(ramp(8))[0]) is np.ndarray
    with pytest.raises(tl.TileError, match="the result of both should have shape"):
        both(ramp(9))


def test_an_augmented_assignment_only_rebinds_the_name():
    @pypto.frontend.jit
    def twice(x: Tensor(), rebound: Tensor(), written: Tensor()):
        pypto.set_vec_tile_shapes(8)
        rebound += x
        written[:] = written + x

    rebound, written = np.ones((2, 8), "float32")
    twice(ramp(8), rebound, written)
    assert (rebound == 1).all()
    assert (written == ramp(8) + 1).all()
