import numpy as np
import pytest
from support import EXECUTORS, in_kernel, matmul

import tilelab as tl
from tilelab.trace.events import expand


def pairs(a, b):
    for k in range(4):
        yield tl.load(a, (0, k), (128, 32)), tl.load(b, (k, 0), (32, 128))


def with_acc(a, b, c):
    acc = tl.zeros((128, 128))
    for left, right in pairs(a, b):
        acc = tl.dot(left, right, acc)
    tl.store(c, (0, 0), acc)


def with_plus(a, b, c):
    acc, kept = tl.zeros((128, 128)), []
    for left, right in pairs(a, b):
        acc += tl.dot(left, right)
        kept += [left, right, acc]  # Python keeps these alive, and the chip does not
    tl.store(c, (0, 0), acc.astype("float16"))


def with_a_temporary(a, b, c):
    acc = tl.zeros((128, 128))
    for left, right in pairs(a, b):
        product = left.T.T @ right
        acc = product + acc
    tl.store(c, (0, 0), acc)


def transposed(a, b, c):
    acc = tl.zeros((128, 128))
    for left, right in pairs(a, b):
        acc += tl.dot(right.T[None], left.T)[0].T
    tl.store(c, (0, 0), acc)


def without_zeros(a, b, c):
    acc = None
    for left, right in pairs(a, b):
        acc = tl.dot(left, right, acc)
    tl.store(c, (0, 0), acc)


def with_sum(a, b, c):
    tl.store(c, (0, 0), sum(left @ right for left, right in pairs(a, b)))


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize(
    "body", [with_acc, with_plus, with_a_temporary, transposed, without_zeros, with_sum]
)
def test_a_matmul_counts_the_same_however_it_is_spelled(body, executor):
    trace = in_kernel(body, *np.ones((3, 128, 128), "float16"), executor=executor)
    assert trace.footprint == 80 * 1024
    assert trace.flops == 2 * 128**3 + (128**2 if body is with_sum else 0)  # sum() adds to a 0


def test_an_accumulator_may_lack_the_products_batch_axis_of_one():
    def body(a, b):
        acc = tl.zeros((128, 128))
        for left, right in pairs(a, b):
            acc = acc + left[None] @ right[None]

    trace = in_kernel(body, *np.ones((2, 128, 128), "float16"))
    assert (trace.footprint, trace.flops) == (80 * 1024, 2 * 128**3)


def test_a_rescaled_accumulator_counts_the_same_on_either_side():
    def counted(update):
        def body(a, b):
            acc = tl.zeros((128, 128))
            for left, right in pairs(a, b):
                acc = update(acc, left, right)

        trace = in_kernel(body, *np.ones((2, 128, 128), "float16"))
        return trace.footprint, trace.flops, trace.useful_flops

    expected = (80 * 1024, 2 * 128**3 + 4 * 128**2, 2 * 128**3 + 4 * 128**2)
    assert counted(lambda acc, a, b: acc * 2 + a @ b) == expected
    assert counted(lambda acc, a, b: a @ b + acc * 2) == expected


def test_footprint_follows_the_dataflow():
    def reusing(x):
        tl.store(x, 0, tl.exp(tl.load(x, 0, 10) + tl.load(x, 0, 10)) * 2)

    def keeping(x):
        first = tl.load(x, 0, 10)
        tl.store(x, 0, (first + 1) * (first + 2) + first)

    def product_used_twice(x):
        acc, square = tl.zeros((4, 4)), tl.zeros((4, 4))
        product = square @ square  # needed again, so it cannot be built up inside acc
        (acc + product) * product

    x = np.ones(7, "float32")
    footprints = [in_kernel(f, x).footprint for f in (reusing, keeping, product_used_twice)]
    assert footprints == [80, 120, 192]


@pytest.mark.parametrize(
    ("compute", "flops", "useful"),
    [
        (lambda t: t + 1, 32, 15),
        (lambda t: t.T.astype("float16")[None], 0, 0),
        (lambda t: t.sum(1) * 2, 36, 18),
        (lambda t: t - t.max(1, keepdims=True), 64, 30),
        (lambda t: t.reshape(-1) + 1, 32, 15),
        (lambda t: t[1:, 4:] + 1, 12, 2),
        (lambda t: t[:, ::-2] + 1, 16, 6),
        (lambda t: t @ t.T, 2 * 4 * 4 * 8, 2 * 3 * 3 * 5),
        (lambda t: tl.zeros((4, 8)) + t, 32, 15),
    ],
)
def test_useful_flops_leave_padding_out(compute, flops, useful):
    trace = in_kernel(lambda x: compute(tl.load(x, (0, 0), (4, 8))), np.ones((3, 5)))
    assert (trace.flops, trace.useful_flops, trace.bytes_read) == (flops, useful, 15 * 8)


def small_matmul(**options):
    with tl.record(**options) as trace:
        matmul[2, 1](*(np.ones(s, "float32") for s in [(3, 4), (4, 2), (3, 2)]), 2, 2, 4)
    return trace


def test_events_spell_out_each_program():
    events = expand(small_matmul(executor="count").launches[0])
    assert [events.ops[at].name for at in events.op] == 2 * [
        "zeros",
        "load",
        "load",
        "dot",
        "store",
    ]
    assert events.program.tolist() == [0] * 5 + [1] * 5
    assert events.region(6) == (slice(2, 3), slice(0, 4))
    assert events.bytes_read.tolist() == [0, 32, 32, 0, 0, 0, 16, 32, 0, 0]
    assert events.on_chip.tolist() == [16, 48, 80, 80, 16] * 2


def test_the_table():
    trace = small_matmul(machine="toy")
    assert repr(trace).splitlines() == [
        "Trace of matmul (counted)",
        "  programs       2    a grid of 2×1",
        "  bytes read     112  a 48, b 64",
        "  bytes written  24   c 24",
        "  FLOPs          64   padding included",
        "  useful FLOPs   48   padding left out",
        "  footprint      80   bytes of tiles that one program holds at once",
        "  in scratchpad  80   0.122% of its 64 KiB",
    ]


def test_names_stay_text_in_html():
    with tl.record() as trace:
        tl.kernel(lambda x: (tl.load(x["<b>"], 0, 1), None)[1])[1]({"<b>": np.ones(1)})
    assert "&lt;lambda&gt;" in trace._repr_html_()
    assert "&lt;b&gt;" in trace._repr_html_()
