"""Placed tiles. The fractal and address cases are those of PTO-ISA's headers and documents."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilelab as tl
from tilelab.examples.gemm_demo import inputs

each_executor = pytest.mark.parametrize("executor", ["step", "fast", "count"])


def run(body, executor="step", machine=None, dtype="float32"):
    a, c = np.arange(256 * 256).reshape(256, 256) % 5, np.zeros((256, 256), "float32")
    with tl.record(executor, machine) as trace:
        tl.kernel(lambda a, c: body(a, c) and None)[1](a.astype(dtype), c)
    return trace, c


def mat(a, shape=(16, 16), address=None):
    return tl.load(a, (0, 0), shape, space="Mat", address=address)


def vec(a, shape=(16, 16), address=None):
    return tl.load(a, (0, 0), shape, space="Vec", address=address)


def operands(a):
    return tl.move(mat(a), "Left"), tl.move(mat(a), "Right")


def keep(*tiles):
    """Use the tiles, so that all are live at once."""
    for tile in tiles:
        tl.move(tile, "Vec" if tile.space == "UB" else "Left")


@pytest.mark.parametrize(
    ("space", "dtype", "buffer", "valid", "rule"),
    [
        ("Vec", "float32", (16, 8), None, None),
        ("Vec", "float32", (16, 6), None, "fractal"),
        ("Vec", "float32", (3, 8), None, None),
        ("Left", "float32", (16, 8), None, None),
        ("Left", "float32", (8, 8), None, "fractal"),
        ("Left", "float16", (16, 8), None, "fractal"),
        ("Right", "float32", (8, 16), None, None),
        ("Right", "float32", (16, 8), None, "fractal"),
        ("Left", "int8", (16, 16), None, "fractal"),
        ("Left", "int8", (16, 32), None, None),
        ("Acc", "float32", (16, 8), None, "fractal"),
        ("Left", "float32", (16, 8), (5, 3), None),
        ("Left", "float32", (16, 8), (17, 8), "valid-region"),
    ],
)
def test_fractal_shapes(space, dtype, buffer, valid, rule):
    def body(a, c):
        tl.empty(valid or buffer, dtype, space=space, buffer=buffer)

    if rule is None:
        assert run(body)[0].footprint == np.prod(buffer) * np.dtype(dtype).itemsize
    else:
        with pytest.raises(tl.PlacementError) as caught:
            run(body)
        assert caught.value.rule == rule


def reads_after_accumulating(a, c):
    first = tl.dot(*operands(a))
    tl.dot(*operands(a), first)
    tl.store(c, (0, 0), first)


BROKEN = {
    "misaligned": (lambda a, c: tl.move(mat(a), "Left", 16), "multiples of 32, and 16 is not"),
    "out-of-range": (lambda a, c: tl.move(mat(a), "Left", 65536), "would end at 66,560"),
    "out-of-range, below": (lambda a, c: mat(a, address=-32), "run from 0 to 524,288"),
    "illegal-move": (
        lambda a, c: tl.load(a, (0, 0), (16, 16), space="Left"),
        "The shortest way is GM → L1 (Mat) → L0A (Left)",
    ),
    "illegal-move, to Vec": (lambda a, c: tl.move(tl.dot(*operands(a)), "Vec"), "only to GM, L1"),
    "illegal-move, out": (lambda a, c: tl.store(c, (0, 0), operands(a)[0]), "only to nowhere"),
    "never-filled": (
        lambda a, c: tl.dot(*operands(a), tl.empty((16, 16), space="Acc")),
        "a buffer in L0C that was never filled",
    ),
    "never-filled, stored": (lambda a, c: tl.store(c, (0, 0), tl.empty((1, 1))), "never filled"),
    "overlap": (
        lambda a, c: keep(mat(a, address=0), mat(a, address=992)),
        "32 bytes from address 992",
    ),
    "overlap, in place": (reads_after_accumulating, "overlap in L0C (Acc)"),
    "overflow": (
        lambda a, c: keep(vec(a, (128, 256)), vec(a, (128, 256))),
        "131,072 are in use, and another 131,072 are needed. That is 65,536 too many",
    ),
    "wrong-space": (lambda a, c: tl.dot(mat(a), mat(a)), "must be in L0A (Left), and it is in L1"),
    "wrong-space, sum": (lambda a, c: (p := tl.dot(*operands(a))) + p, "write tl.dot(a, b, acc)"),
    "wrong-space, none": (lambda a, c: tl.dot(*operands(a), tl.zeros((16, 16))), "has no space"),
    "accumulator-dtype": (
        lambda a, c: tl.dot(*operands(a), tl.zeros((16, 16), "float16", space="Acc")),
        "adds products of float16 in float32",
    ),
    "window": (
        lambda a, c: tl.extract(mat(a), (16, 16), (0, 8), "Left"),
        "at (0, 8) is not inside",
    ),
}


@each_executor
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_rule_gives_the_line_and_the_numbers(name, executor):
    body, words = BROKEN[name]
    with pytest.raises(tl.PlacementError, match=r"line \d+: ") as caught:
        run(body, executor, dtype="float16" if name == "accumulator-dtype" else "float32")
    assert caught.value.rule == name.split(",")[0]
    assert words in str(caught.value)


@tl.kernel
def demo(a, b, c, addresses, accumulate=0):
    a_mat = tl.load(a, (0, 0), (32, 16), space="Mat", address=addresses[0])
    b_mat = tl.load(b, (0, 0), (16, 32), space="Mat", address=addresses[1])
    left, right = tl.move(a_mat, "Left", addresses[0]), tl.move(b_mat, "Right", addresses[0])
    for _ in range(2):
        acc = tl.dot(left, right, address=addresses[0])
    for _ in range(accumulate):
        acc = tl.dot(left, right, acc)
    tl.store(c, (0, 0), acc)


@pytest.mark.parametrize("addresses", [(0, 0x10000), (None, None)])
def test_the_demo_and_its_links(addresses):
    c = np.zeros((32, 32), "float32")
    with tl.record() as trace:
        demo[1](*inputs(), c, addresses)
    assert c.sum(dtype=float) == pytest.approx(471.1200545, abs=1e-4)
    np.testing.assert_allclose(c[0, :4], [0.77, -0.19, -0.59, -0.01], atol=1e-5)
    assert trace.links == {
        ("GM", "L1"): 4096,
        ("L1", "L0A"): 2048,
        ("L1", "L0B"): 2048,
        ("L0C", "GM"): 4096,
    }
    assert trace.peaks == dict(L1=4096, L0A=2048, L0B=2048, L0C=4096, UB=0)


def test_accumulating_where_the_demo_overwrites():
    (a, b), c = inputs(), np.zeros((32, 32), "float32")
    demo[1](a, b, c, (0, 0x10000), accumulate=50)
    np.testing.assert_allclose(c, 51 * a @ b, atol=1e-3)
    assert abs(c - a @ b).max() == pytest.approx(87.5, abs=1e-3)


def test_both_mat_tiles_at_0_is_an_error_and_writes_nothing():
    c = np.zeros((32, 32), "float32")
    with pytest.raises(tl.PlacementError, match="on the 2,048 bytes from address 0"):
        demo[1](*inputs(), c, (0, 0))
    assert not c.any()


def test_a_valid_region_is_all_that_moves():
    def body(a, c):
        left = tl.move(tl.view(a, (5, 3), (0, 0), space="Mat", buffer=(16, 8)), "Left")
        right = tl.move(tl.view(a, (3, 7), (0, 0), space="Mat", buffer=(8, 16)), "Right")
        tl.assemble(tl.dot(left, right), (0, 0), c)

    trace, c = run(body)
    a = np.arange(256 * 256).reshape(256, 256) % 5
    np.testing.assert_array_equal(c[:5, :7], a[:5, :3] @ a[:3, :7])
    assert (trace.bytes_read, trace.bytes_written, trace.peaks["L0C"]) == (144, 140, 1024)


def test_a_gpu_uses_the_same_mechanism():
    def body(a, c):
        shared = tl.load(a, (0, 0), (8, 8), space="shared", address=0)
        tl.store(c, (0, 0), tl.maximum(tl.dot(shared, shared) + tl.move(shared, "registers"), 0))

    trace, c = run(body, machine="h100")
    assert list(trace.links) == [
        ("GM", "shared memory"),
        ("shared memory", "registers"),
        ("registers", "GM"),
    ]
    assert c[:8, :8].all()
    with pytest.raises(tl.TileError, match="placed its tiles in the memories of h100"):
        tl.estimate(trace, "ascend910b")
    with pytest.raises(tl.TileError, match=r"unknown space on ascend910b.*machine="):
        run(body)


def test_each_program_has_its_own_addresses():
    @tl.kernel
    def copy(x, y):
        i = tl.program_id(0)
        tl.store(y, i, tl.load(x, i, 8, space="Vec", address=32 * (i % 2)) + 1)

    y = np.zeros(30, "float32")
    with tl.record("fast"):
        copy[4](np.ones(30, "float32"), y)
    assert (y == 2).all()


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 3), st.integers(0, 3)), max_size=6))
def test_an_overlap_is_found_exactly_when_real_memory_would_be_corrupted(tiles):
    """Each tile has an address, a length, and a number of later loads to outlive."""
    memory, corrupted = [None] * 10, False
    for step in range(len(tiles) + 3):
        if step < len(tiles):
            memory[tiles[step][0] : sum(tiles[step][:2])] = [step] * tiles[step][1]
        for at, (start, rows, wait) in enumerate(tiles):
            corrupted |= at + wait == step and memory[start : start + rows] != [at] * rows

    def body(a, c):
        held = []
        for step in range(len(tiles) + 3):
            if step < len(tiles):
                held.append(vec(a, (tiles[step][1], 8), 32 * tiles[step][0]))
            for at, (*_, wait) in enumerate(tiles):
                if at + wait == step:
                    tl.store(c, (0, 0), held[at])

    if corrupted:
        with pytest.raises(tl.PlacementError, match="overlap"):
            run(body, "count")
    else:
        assert run(body, "count")[0].peaks.get("UB", 0) <= 320


@given(st.lists(st.tuples(st.integers(1, 9), st.none() | st.just(0)), min_size=1, max_size=8))
def test_automatic_places_never_clash(tiles):
    def body(a, c):
        chosen = vec(a, (2, 8), 64)
        held = [vec(a, (rows, 8)) for rows, _ in tiles]
        keep(*(tile * 2 if at % 2 else tile for at, tile in enumerate(held)), chosen)

    slots = list(tl.timeline(run(body, "count")[0]).layout.slots.values())
    for at, one in enumerate(slots):
        assert not any(x.meets(one) and x.last > one.first for x in slots[:at])
