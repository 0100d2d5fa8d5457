"""A budget of bytes that is given array by array."""

import pytest

import tilelab as tl
from tilelab.lab import KernelCheck


@tl.kernel
def reads_b_twice(a, b, c):
    twice = tl.maximum(tl.load(b, 0, 8), tl.load(b, 0, 8))
    tl.store(c, 0, tl.load(a, 0, 8) + twice)


def verdict(**shares):
    return KernelCheck(
        "add",
        inputs={"a": "n", "b": "n"},
        outputs={"c": "n"},
        spec=lambda a, b: a + b,
        cases=[dict(n=8)],
        grid=lambda: 1,
        max_bytes_read=shares,
    ).run(reads_b_twice)


def test_the_verdict_names_only_the_array_that_takes_too_much():
    message = verdict(a=32, b=32).message
    assert "96 bytes read is over the budget of 64" in message
    assert "64 bytes of b are read, and 32 are enough" in message
    assert "bytes of a" not in message


def test_only_the_sum_is_the_limit():
    assert verdict(a=64, b=32).passed


def test_a_share_for_an_array_that_is_not_there_is_an_error():
    with pytest.raises(tl.TileError, match="'bb'"):
        verdict(a=32, bb=64)
