"""A mistake in a kernel gets the same TileError under every executor."""

import traceback

import numpy as np
import pytest
from support import EXECUTORS, in_kernel

import tilelab as tl


def tile(x, shape=(2, 2)):
    return tl.load(x, (0,) * len(shape), shape)


MISTAKES = [
    (lambda x, n: x @ x, r"x is a whole array.*tl\.load\(x, index, shape\)"),
    (lambda x, n: x[0, 0], r"tl\.load"),
    (lambda x, n: x.sum(), r"tl\.load"),
    (lambda x, n: np.exp(x), r"tl\.load"),
    (lambda x, n: tile(x) + x, r"tl\.load"),
    (lambda x, n: tl.dot(x, x), r"tl\.load"),
    (lambda x, n: tile(x, (0, 2)), r"must be 1 or more, got \(0, 2\)"),
    (lambda x, n: tile(x, (2, -2)), r"must be 1 or more, got \(2, -2\)"),
    (lambda x, n: tile(x, (2.0, 2)), "must be a whole number, got 2.0"),
    (lambda x, n: tl.load(x, (tl.program_id(0) / 2, 0), (2, 2)), "whole number, got 0.0"),
    (lambda x, n: tl.load(x, 0, (2, 2)), "a 2-D tile index and a 2-D tile. Your .* is 1-D"),
    (lambda x, n: tl.store(x, (0, 0), tl.zeros(4)), r"your tile's shape \(4,\) is 1-D"),
    (lambda x, n: tl.load(x, (-1, 0), (2, 2)), "none may be negative"),
    (lambda x, n: tl.view(x, (2, 2), (0, 6)), r"element \(0, 6\) is outside x"),
    (lambda x, n: tl.load(np.ones(2), 0, 2), "one of the kernel's array arguments, got a ndarray"),
    (lambda x, n: tl.load(n, 0, 2, fill=-np.inf), "the fill for n is -inf, and int8 holds only"),
    (lambda x, n: tl.load(n, 0, 2) + 300, "is 300, and int8 holds only whole numbers from -128"),
    (lambda x, n: tl.load(n, 0, 2) ** -1, "negative power -1"),
    (lambda x, n: tl.store(x, (0, 0), 1.0), "must be a tile, got 1.0"),
    (lambda x, n: tl.store(n, 0, tl.zeros(2)), r'tile\.astype\("int8"\)'),
    (lambda x, n: tl.scalar(x, (0, 0)), "reads integers, and x holds float32"),
    (lambda x, n: tl.zeros(2, "fp16"), "unknown dtype 'fp16'; the choices are float16, bfloat16"),
    (lambda x, n: tl.zeros(2, None), "unknown dtype None"),
    (lambda x, n: tile(x) + tile(x, (3, 2)), r"broadcast, got \(2, 2\) and \(3, 2\)"),
    (lambda x, n: tile(x) + np.ones(2), "must be a tile, got a ndarray"),
    (lambda x, n: tile(x) & tile(x), "not defined for float32 and float32"),
    (lambda x, n: tile(x) @ tile(x, (3, 2)), "the first has k = 2 and the second has k = 3"),
    (lambda x, n: tile(x) @ tile(x).astype("float16"), "got float32 and float16"),
    (lambda x, n: tl.zeros(2) @ tl.zeros(2), "two or more axes"),
    (lambda x, n: tl.dot(tile(x), tile(x), tl.zeros((2, 3))), r"accumulator has shape \(2, 3\)"),
    (lambda x, n: tl.dot(tile(x), tile(x), tl.zeros((2, 2), "int32")), "make it float32"),
    (lambda x, n: tile(x).sum(2), "has no axis 2; its axes are 0, 1"),
    (lambda x, n: tile(x).reshape(3), "has 4 elements"),
    (lambda x, n: tile(x)[2], "selects no element of an axis of length 2"),
    (lambda x, n: tile(x)[0, 0, 0], "too many indices"),
    (lambda x, n: tile(x)[tile(x) > 0], "index into a tile must be a whole number"),
    (lambda x, n: tile(x).__setitem__(0, 1), "cannot be changed in place"),
    (lambda x, n: 1 if tile(x).sum() > 0 else 2, r"tl\.where"),
    (lambda x, n: np.asarray(tile(x)), "Python cannot read a tile's values"),
    (lambda x, n: np.sum(tile(x)), r"np.sum does not work on tiles; write tile\.sum\("),
    (lambda x, n: tl.load(tile(x), (0, 0), (2, 2)), "name been reused for a tile"),
    (lambda x, n: tl.program_id(1), r"the grid \(3,\) has no axis 1; its only axis is 0"),
    (lambda x, n: tl.cdiv(4, 0), "must be 1 or more, got 0"),
    (lambda x, n: tl.cdiv(4.0, 3), "For floats, write math.ceil"),
    (lambda x, n: tl.add(tile(x), tile(x)), "whole arrays, outside a kernel"),
]


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize(("body", "message"), MISTAKES)
def test_mistakes(body, message, executor):
    with pytest.raises(tl.TileError, match=message):
        in_kernel(body, np.ones((4, 6), "float32"), np.ones(4, "int8"), executor=executor, grid=3)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_tile_outside_names_the_array_the_program_and_the_line(executor):
    @tl.kernel
    def copy(source):
        tl.load(source, (tl.program_id(0), tl.program_id(1)), (2, 4))

    with tl.record(executor=executor), pytest.raises(tl.TileError) as caught:
        copy[3, 3](np.ones((5, 8)))
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.filename, last.name) == (__file__, "copy")
    assert str(caught.value) == (
        "tile (0, 2) of shape (2, 4) is outside source, which has shape (5, 8). Its last tile of "
        f"that shape is (2, 1)\nIn program (0, 2) of copy, line {last.lineno}: {last.line}"
    )


@pytest.mark.parametrize("executor", ["step", "fast"])
def test_a_read_only_output(executor):
    out = np.ones(2)
    out.flags.writeable = False
    with pytest.raises(tl.TileError, match="out is read-only"):
        in_kernel(lambda out: tl.store(out, 0, tl.zeros(2)), out, executor=executor)


def test_tiles_do_not_pass_between_programs():
    kept = {}
    with pytest.raises(tl.TileError, match="made by another program"):
        in_kernel(lambda: kept.setdefault("tile", tl.zeros(2)) + 1, grid=2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tl.program_id(0),
        lambda: tl.num_programs(0),
        lambda: tl.load(np.ones(2), 0, 2),
        lambda: tl.store(np.ones(2), 0, np.ones(2)),
        lambda: tl.zeros(2),
        lambda: tl.arange(2),
        lambda: tl.dot(np.ones((2, 2)), np.ones((2, 2))),
        lambda: tl.exp(np.ones(2)),
    ],
)
def test_the_language_outside_a_kernel(call):
    with pytest.raises(tl.TileError, match="works only inside a running kernel"):
        call()
