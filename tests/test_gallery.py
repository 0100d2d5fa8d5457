"""Each gallery kernel gives numpy's values and its formula's bytes, under every executor."""

import numpy as np
import pytest
from support import EXECUTORS, counts

import tilelab as tl
from gallery import CASES, attention, norms


@pytest.mark.parametrize("name", CASES)
def test_a_gallery_kernel(name):
    traces = {}
    for executor in EXECUTORS:
        case = CASES[name](large=False)
        with tl.record(executor, "h100") as traces[executor]:
            case.run()
        for got, expected in zip(case.outputs, case.in_numpy(), strict=True):
            written = 0 if executor == "count" else expected
            np.testing.assert_allclose(got, written, rtol=1e-4, atol=1e-4)
    step, fast, count = traces.values()
    assert (step.bytes_read, step.bytes_written) == (case.bytes_read, case.bytes_written)
    assert counts(step) == counts(fast) == counts(count)
    assert not step.hazards
    assert all("groups" in why for why in fast.fallbacks)
    assert step.sector_bytes == count.sector_bytes
    assert tl.estimate(step).seconds == pytest.approx(tl.estimate(count).seconds)
    assert tl.replay_l2(step).fetched == tl.replay_l2(count).fetched


@pytest.mark.parametrize("centre", [True, False])
def test_a_norms_backward_pass_is_its_derivative(centre):
    x, weight, dy, nudge = np.random.default_rng(0).standard_normal((4, 3, 5))

    def loss(x, weight):
        return (norms._normed(x, centre)[0] * weight * dy).sum()

    dx, dweight, *_ = norms._backward(x, weight[0], dy, centre)
    change = loss(x + 1e-6 * nudge, weight[0] + 1e-6 * nudge[0]) - loss(x, weight[0])
    assert change / 1e-6 == pytest.approx((dx * nudge).sum() + dweight @ nudge[0], rel=1e-4)


def test_attentions_backward_pass_is_its_derivative():
    case = attention.backward_case(large=False)
    case.run()
    q, k, v, _, _, dout = (x.astype(float) for x in case.launches[0].arguments[:6])
    nudges = np.random.default_rng(0).standard_normal((3, *q.shape))

    def loss(q, k, v):
        return (attention._weights(q, k)[0] @ v * dout).sum()

    change = loss(*(np.array([q, k, v]) + 1e-6 * nudges)) - loss(q, k, v)
    assert change / 1e-6 == pytest.approx((np.array(case.outputs) * nudges).sum(), rel=1e-3)
