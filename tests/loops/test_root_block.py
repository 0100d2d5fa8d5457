"""A function with an explicit root block, in the spellings that TVM prints today."""

import nests
import numpy as np
import pytest

from tilelab import loops as T

pytestmark = pytest.mark.filterwarnings("error")


@T.prim_func
def plain(A: T.Buffer((12, 8), "float16"), C: T.Buffer((12, 8))):
    B = T.alloc_buffer((12, 8))
    for i, j in T.grid(12, 8):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = T.Cast("float32", A[vi, vj]) * 2
    for i, j in T.grid(12, 8):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = B[vi, vj] + 1


def read(text):
    exec(text, scope := {"T": T})
    return next(x for x in scope.values() if isinstance(x, T.Nest))


def rooted(nest, heading=("T.reads()", "T.writes()"), name="root", outside=0):
    """Its text, with the body in a block, except for the first `outside` lines."""
    head, body = str(nest).split("\n):\n")
    lines = body.splitlines()
    inside = [*(f"    {x}" for x in heading), *lines[outside:]]
    block = f'    with T.block("{name}"):'
    return "\n".join([head, "):", *lines[:outside], block, *(f"    {x}" for x in inside)])


def as_today(text):
    for old, new in {
        "T.prim_func": "T.prim_func(s_tir=True)",
        "T.block": "T.sblock",
        "T.alloc_buffer": "T.sblock_alloc_buffer",
        'T.Cast("float32", A[vi, vj])': 'T.cast(A[vi, vj], "float32")',
    }.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    "text",
    [
        rooted(plain),
        rooted(plain, heading=()),
        rooted(plain, heading=("T.reads([])", "T.writes([])")),
        rooted(plain, outside=1),
        as_today(rooted(plain)),
        as_today(str(plain)),
    ],
    ids=["empty regions", "no regions", "lists", "buffer outside", "today", "today, no root"],
)
def test_it_is_the_same_nest_and_takes_the_same_steps(text):
    nest = read(text)
    assert str(nest) == str(plain)
    assert nest.blocks == ["B", "C"]
    moved = nest.split("B.i", [None, 5]).reverse_compute_at("C", "i_0")
    T.assert_structural_equal(read(rooted(moved)), moved)
    a, c = np.arange(96, dtype="float16").reshape(12, 8), np.empty((12, 8), "float32")
    moved(a, c)
    np.testing.assert_array_equal(c, 2 * a + 1)


def test_a_scheduled_reduction_reads_back_from_inside_a_root():
    nest = nests.matmul().split("i", 32).cache_write("C", 0).reverse_compute_at("C_local", "i_0")
    nest = nest.decompose_reduction("C", "k").parallel("i_0")
    T.assert_structural_equal(read(rooted(nest)), nest)


@pytest.mark.parametrize("outside", [0, 1])
def test_a_mistake_inside_it_is_reported_at_its_own_line(outside):
    text = rooted(plain, outside=outside).replace("B[vi, vj] +", "B[vi + 1, vj] +")
    with pytest.raises(T.NestError, match=rf"goes outside B.*\n.*\b{len(text.splitlines())}\b"):
        read(text)


@pytest.mark.parametrize("how", [dict(name="outer"), dict(outside=5)])
def test_any_other_block_is_held_to_its_regions(how):
    with pytest.warns(T.NestWarning, match="leaves out"):
        assert len(read(rooted(plain, **how)).blocks) == 3


@pytest.mark.parametrize("call", ['T.cast("float32", A[vi, vj])', 'T.Cast(A[vi, vj], "float32")'])
def test_a_cast_with_its_arguments_swapped_shows_both_orders(call):
    with pytest.raises(T.NestError, match=r'T.Cast\("float32", x\) or T.cast\(x, "float32"\)'):
        read(str(plain).replace('T.Cast("float32", A[vi, vj])', call))
