"""What fast and count do with a kernel that cannot run all at once."""

import ctypes

import numpy as np
import pytest
from support import EXECUTORS, agree, in_kernel

import tilelab as tl


def test_fast_does_not_call_the_body_for_each_program():
    calls = []

    def body(x):
        calls.append(1)
        tl.store(x, tl.program_id(0), tl.full(4, tl.program_id(0)))

    x = np.zeros(4000, "float32")
    assert not in_kernel(body, x, executor="fast", grid=1000).fallbacks
    assert len(calls) == 2  # the second time to see that `calls` makes no difference
    np.testing.assert_array_equal(x, np.arange(4000) // 4)


def test_a_branch_runs_in_groups_and_says_where():
    def body(x):
        if tl.program_id(0) % 2:
            tl.store(x, tl.program_id(0), tl.zeros(1))

    (why,) = in_kernel(body, np.ones(8), executor="fast", grid=8).fallbacks
    assert "if tl.program_id(0) % 2:" in why
    assert "2 groups" in why


def test_printing_a_tile_steps_and_prints_each_once(capsys):
    trace = in_kernel(
        lambda x: print(tl.load(x, tl.program_id(0), 2)), np.arange(4), executor="fast", grid=2
    )
    assert "prints a tile" in trace.fallbacks[0]
    assert capsys.readouterr().out.splitlines()[1::2] == ["[0 1]", "[2 3]"]


def test_printing_an_id_steps(capsys):
    trace = in_kernel(lambda: print(f"{tl.program_id(0):02d}"), executor="fast", grid=3)
    assert "prints a program id" in trace.fallbacks[0]
    assert capsys.readouterr().out.split() == ["00", "01", "02"]


def test_programs_that_read_earlier_ones_are_stepped():
    @tl.kernel
    def running_total(before, after):
        i = tl.program_id(0)
        tl.store(after, i, tl.load(before, i, 1) + tl.load(after, i, 1))

    (x,), trace = agree(
        lambda x: running_total[5](x[:-1], x[1:]), lambda: [np.ones(6)], fallbacks=True
    )
    assert x.tolist() == [1, 2, 3, 4, 5, 6]
    assert "depends on the order" in trace.fallbacks[0]


def test_a_bare_except_cannot_hide_a_branch():
    @tl.kernel
    def kernel(x):
        try:
            value = 1 if tl.program_id(0) > 1 else 2
        except BaseException:
            value = 99
        tl.store(x, tl.program_id(0), tl.full(1, value))

    (x,), _ = agree(kernel[4], lambda: [np.zeros(4)], fallbacks=True)
    assert x.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    "needs_an_int",
    [
        lambda i: np.arange(10, 20)[i],
        lambda i: np.minimum(i, 2),
        lambda i: {0: 5, 1: 6, 2: 7, 3: 8}[i],
        lambda i: ctypes.c_int(i).value,
        lambda i: int.bit_count(i),
        lambda i: len([0] * i),
        lambda i: (np.arange(3) * i).sum(),
        lambda i: len(str(i * 5)),
    ],
)
def test_code_that_needs_a_real_int(needs_an_int):
    @tl.kernel
    def kernel(x):
        tl.store(x, tl.program_id(0), tl.full(1, needs_an_int(tl.program_id(0))))

    (x,), _ = agree(kernel[4], lambda: [np.zeros(4)], fallbacks=True)
    assert x.tolist() == [needs_an_int(i) for i in range(4)]


def write_then_read(work, out):
    i = tl.program_id(0)
    tl.store(work, i, tl.full(1, 2 - i, "int32"))
    tl.store(out, tl.scalar(work, i), tl.full(1, i))


def test_fast_steps_a_kernel_that_steers_by_its_own_writes():
    out = np.zeros(3)
    trace = in_kernel(write_then_read, np.zeros(3, "int32"), out, executor="fast", grid=3)
    assert out.tolist() == [2, 1, 0]
    assert "tl.scalar reads work" in trace.fallbacks[0]


def test_count_refuses_a_scalar_whose_data_it_lacks():
    work = np.zeros(3, "int32")
    with pytest.raises(tl.TileError, match="work, which has been written"):
        in_kernel(write_then_read, work, np.zeros(3), executor="count", grid=3)
    with pytest.raises(tl.TileError, match="work, which is a placeholder"):
        in_kernel(lambda work: tl.scalar(work, 0), tl.placeholder(3, "int32"), executor="count")

    def neighbour(work):
        tl.scalar(work, tl.program_id(0))
        tl.store(work, tl.program_id(0) + 1, tl.zeros(1, "int32"))

    with pytest.raises(tl.TileError, match="count executor does not have"):
        in_kernel(neighbour, work, executor="count", grid=2)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_bug_in_one_program_names_it_and_changes_nothing(executor):
    def body(x):
        i = tl.program_id(0)
        tl.store(x, i, tl.full(1, 6 // (i - 2)))

    x = np.ones(4)
    with pytest.raises(ZeroDivisionError) as caught:
        in_kernel(body, x, executor=executor, grid=4)
    assert "In program 2" in caught.value.__notes__[0]
    assert x.tolist() == [1, 1, 1, 1]


def test_an_error_that_the_kernel_catches_reaches_only_its_own_programs():
    @tl.kernel
    def kernel(x, y):
        try:
            neighbour = tl.load(x, tl.program_id(0) + 1, 2)
        except tl.TileError:
            neighbour = tl.full(2, -1)
        tl.store(y, tl.program_id(0), neighbour)

    (_, y), _ = agree(kernel[3], lambda: (np.arange(6.0), np.zeros(6)), fallbacks=True)
    assert y.tolist() == [2, 3, 4, 5, -1, -1]


def wait_for_the_last(flags):
    i = tl.program_id(0)
    while i and not tl.scalar(flags, i - 1):
        pass
    tl.store(flags, i, tl.full(1, 1, "int32"))


def follow_the_last(places):
    i = tl.program_id(0)
    tl.load(places, tl.scalar(places, i) - 1, 1)
    tl.store(places, (i + 1) % 3, tl.full(1, 1, "int32"))


@pytest.mark.parametrize("body", [wait_for_the_last, follow_the_last])
def test_programs_that_steer_each_other(body):
    x = np.array([body is follow_the_last, 0, 0], "int32")
    with pytest.raises(tl.TileError):
        in_kernel(body, x, executor="count", grid=3)
    assert "stepped" in in_kernel(body, x, executor="fast", grid=3).fallbacks[0]
    assert x.tolist() == [1, 1, 1]
