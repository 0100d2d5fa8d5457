"""`count` works out indices and masks where it has their data, or says what it assumes."""

import numpy as np
import pytest

import tilelab as tl


@tl.kernel
def doubled(x, y):
    tl.store(y, tl.program_id(0), 2 * tl.load(x, tl.program_id(0), 4))


@tl.kernel
def pick(at, table, out):
    wanted = tl.load(at, tl.program_id(0), 4)
    tl.store(out, tl.program_id(0), tl.gather(table, (wanted,), mask=wanted < len(table)))


def picking(executor, x, at, between=lambda: None):
    with tl.record(executor):
        doubled[2](x, at)
        between()
        with tl.record(executor) as trace:
            pick[2](at, np.zeros(10, "float32"), np.zeros(8, "float32"))
    return trace


@pytest.mark.parametrize("make", [np.zeros, tl.placeholder])
def test_count_follows_an_earlier_launch_and_writes_nothing(make):
    x, at = np.arange(8, dtype="int32"), make(8, "int32")
    counted, stepped = picking("count", x, at), picking("step", x, np.zeros(8, "int32"))
    assert counted.traffic["table"] == stepped.traffic["table"] == (5 * 4, 0)
    assert (counted.sector_bytes, counted.assumptions) == (stepped.sector_bytes, [])
    assert make is tl.placeholder or not at.any()


def test_count_does_not_follow_data_that_python_has_changed_since():
    x = np.arange(8, dtype="int32")
    trace = picking("count", x, np.zeros(8, "int32"), between=lambda: x.fill(100))
    assert "Python has changed x since" in trace.assumptions[0]


def test_on_placeholders_count_takes_every_element_and_says_so():
    trace = picking("count", tl.placeholder(8, "int32"), tl.placeholder(8, "int32"))
    assert trace.traffic["table"] == (8 * 4, 0)
    index, mask = trace.assumptions
    assert "spread at random" in index
    assert "true everywhere" in mask
    for shown in (str(trace), str(tl.estimate(trace, "h100"))):
        assert "spread at random" in " ".join(shown.split())


def test_a_mask_of_positions_needs_no_data():
    @tl.kernel
    def evens(x):
        tl.load(x, tl.program_id(0), 128, mask=tl.arange(128) % 2 == 0)

    with tl.record("count") as trace:
        evens[2**20](tl.placeholder(2**27, "float32"))
    assert (trace.bytes_read, trace.assumptions) == (2**28, [])
