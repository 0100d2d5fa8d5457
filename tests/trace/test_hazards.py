import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXECUTORS, in_kernel

import tilelab as tl
from tilelab.trace.ops import READS
from tilelab.trace.regions import distinct_bytes

VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x[1:, 2:],
    lambda x: x[::-1],
    lambda x: x[:, ::2],
    lambda x: x[:, 1::2],
    lambda x: x.reshape(4, 9),
]
small = st.integers(0, 2)
accesses = st.tuples(
    st.sampled_from(["load", "store", "atomic_add"]),
    small.map(lambda which: which % 2),
    st.tuples(small, small),  # where program 0 goes
    st.tuples(small, small),  # how far each later program moves on
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
)


@settings(max_examples=300)
@given(st.lists(accesses, min_size=1, max_size=3), st.tuples(*[st.sampled_from(VIEWS)] * 2))
def test_hazards_match_a_flag_per_element(script, views):
    labels = [view(np.arange(36).reshape(6, 6)) for view in views]

    def index(program, which, first, move, shape):
        counts = map(tl.cdiv, labels[which].shape, shape)
        return [(at + program * by) % n for at, by, n in zip(first, move, counts, strict=True)]

    def body(*arrays):
        for name, which, first, move, shape in script:
            at = index(tl.program_id(0), which, first, move, shape)
            getattr(tl, name)(arrays[which], at, shape if name == "load" else tl.zeros(shape))

    touched = {"load": set(), "store": set(), "atomic_add": set()}
    for program in range(3):
        for name, which, first, move, (height, width) in script:
            r, c = index(program, which, first, move, (height, width))
            tile = labels[which][r * height :, c * width :][:height, :width]
            touched[name] |= {(program, element) for element in tile.flat}
    kinds = {
        "write-write": (touched["store"], touched["store"]),
        "read-write": (touched["load"], touched["store"] | touched["atomic_add"]),
        "atomic-store": (touched["atomic_add"], touched["store"]),
    }
    expected = {
        kind
        for kind, (ones, others) in kinds.items()
        if any(p != q and e == f for p, e in ones for q, f in others)
    }
    read = {element for _, element in touched["load"] | touched["atomic_add"]}
    for executor in ("step", "count"):
        memory = np.zeros((6, 6))
        trace = in_kernel(body, *(view(memory) for view in views), executor=executor, grid=3)
        assert {hazard.kind for hazard in trace.hazards} == expected
        launch = trace.launches[0]
        assert sum(distinct_bytes(launch, s, READS) for s in launch.aliases) == 8 * len(read)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_hazard_gives_the_array_region_programs_and_line(executor):
    def body(out):
        tl.assemble(tl.zeros((2, 4)), (2 * tl.program_id(0), 3 * tl.program_id(1)), out)

    (hazard,) = in_kernel(body, np.ones((4, 7)), executor=executor, grid=(2, 2)).hazards
    assert (hazard.kind, hazard.array, hazard.elements) == ("write-write", "out", 4)
    assert (hazard.region, hazard.programs) == ((slice(0, 2), slice(3, 4)), ((0, 0), (0, 1)))
    assert hazard.line.text.startswith("tl.assemble(")
    assert str(hazard).startswith("programs (0, 0) and (0, 1) both store to out[0:2, 3:4] (line ")


def test_an_alias_is_named():
    def body(a, b):
        tl.store(b, tl.program_id(0), tl.load(a, tl.program_id(0), 2))

    x = np.ones(4)
    (hazard,) = in_kernel(body, x, x[::-1], grid=2).hazards
    assert "program 0 reads a[0:2], which program 1 writes" in str(hazard)
    assert "through b, which shares memory with a" in str(hazard)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_what_is_not_a_hazard(executor):
    def atomics(x):
        tl.atomic_add(x, 0, tl.zeros(4))

    def own_writes(x):
        tl.store(x, tl.program_id(0), tl.zeros(2))
        tl.atomic_add(x, tl.program_id(0), tl.load(x, tl.program_id(0), 2))

    x = np.ones(4)
    with tl.record() as trace:
        for body in (atomics, own_writes, lambda x: tl.load(x, 0, 4)):
            in_kernel(body, x, executor=executor, grid=2)
    assert len(trace.launches) == 3
    assert trace.hazards == trace.fallbacks == []


def test_interleaved_views_are_not_compared_element_by_element():
    x = np.ones((4, 6))
    launch = in_kernel(lambda *arrays: None, x[:, ::2], x[:, 1::2], x[1:, 1::2]).launches[0]
    assert launch.aliases == [[0], [1, 2]]
