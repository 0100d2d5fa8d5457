"""The pipes' timeline: by hand on a small machine, and against runs measured on an Ascend A3."""

import itertools
from dataclasses import replace

import pytest

import tilelab as tl
from tilelab.hardware import Link


def product(size, tile, **options):
    a = tl.placeholder((size, size), "float16")
    with tl.record("count") as trace:
        tl.cube_matmul(a, a, tile, **options)
    return trace


@pytest.mark.parametrize(
    ("buffers", "latency", "seconds"), [(1, 0, 12), (2, 0, 9), (1, 1, 16), (3, 1, 10)]
)
def test_a_copy_by_hand(buffers, latency, seconds):
    """Four tiles. A load takes 1 s and a store 2 s."""
    links = {("GM", "scratchpad"): Link("in", 32, latency), ("scratchpad", "GM"): Link("out", 16)}

    @tl.kernel
    def copy(x, y):
        for i in range(4):
            tl.store(y, i, tl.load(x, i, 8, space="scratchpad", address=i % buffers * 32))

    with tl.record("count", replace(tl.load_machine("toy"), links=links)) as trace:
        copy[5](tl.placeholder(32, "float32"), tl.placeholder(32, "float32"))
    assert tl.timeline(trace).seconds == seconds
    assert tl.timeline(trace).busy == pytest.approx({"in": 4 / seconds, "out": 8 / seconds})
    model = tl.estimate(trace)
    assert (model.bound, model.terms["pipes"]) == ("pipes", 2 * seconds)
    assert model.seconds == pytest.approx(2 * seconds + 1e-6)


def test_a_dot_takes_the_cycles_of_pto_isas_cost_model():
    (bar, *_) = (x for x in tl.timeline(product(256, (128, 256, 64))).bars if x.pipe == "M")
    assert (bar.stop - bar.start) * 1.85e9 == pytest.approx(6 + 8 * 16 * 4, rel=1e-3)


def test_two_buffers_overlap_what_one_cannot():
    one, two = (tl.timeline(product(1024, (128, 128, 64), panel=256, buffers=n)) for n in (1, 2))
    assert two.seconds < 0.8 * one.seconds
    for pipe in two.busy:
        assert one.busy[pipe] * one.seconds == pytest.approx(two.busy[pipe] * two.seconds)
        bars = [bar for bar in two.bars if bar.pipe == pipe]
        assert all(a.stop <= b.start for a, b in itertools.pairwise(bars))


# hw-native-sys/pto-isa 3186c38, kernels/manual/a2a3/gemm_performance/README.md
@pytest.mark.parametrize(
    ("size", "ms"), [(1536, 0.0388), (3072, 0.2067), (6144, 1.506), (7680, 3.168)]
)
def test_it_is_near_the_measured_runs(size, ms):
    trace = product(size, (128, 256, 64), panel=256, b_trans=True)
    assert 1e3 * tl.estimate(trace).seconds == pytest.approx(ms, rel=0.2)
    busy = tl.timeline(trace).busy
    assert sorted(busy, key=busy.get) == ["FIX", "MTE1", "M", "MTE2"]


def test_a_trace_with_no_places_has_no_timeline():
    with tl.record() as trace:
        tl.relu([1.0])
    with pytest.raises(tl.TileError, match=r"Pass space= to tl\.load"):
        tl.timeline(trace)
    assert "pipes" not in tl.estimate(trace, "toy").terms


def test_buffers_that_do_not_fit_are_refused_in_the_callers_terms():
    a = tl.placeholder((1024, 1024), "float16")
    words = r"^tiles of 128×128×64 with panels 1024 deep do not fit in 2 buffers: .*L1 \(Mat\)"
    with pytest.raises(tl.PlacementError, match=words) as caught, tl.record("count"):
        tl.cube_matmul(a, a, (128, 128, 64), panel=1024)
    assert caught.value.rule == "out-of-range"
