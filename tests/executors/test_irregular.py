"""Masks, halos, gathers and scatters: every executor gives what a loop over the elements gives."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LAYOUTS, agree, grid_for, ids, numbers, shape_and_tile, shapes

import tilelab as tl
from tilelab import dtypes
from tilelab.trace.events import expand
from tilelab.trace.ops import READS
from tilelab.trace.regions import distinct_bytes
from tilelab.trace.sectors import sector_bytes

pytestmark = [
    pytest.mark.usefixtures("block_size"),
    pytest.mark.parametrize("block_size", ["one block", "many blocks"], indirect=True),
]
layouts, seeds = st.sampled_from(LAYOUTS), st.integers(0, 99)
any_dtype = st.sampled_from(dtypes.NAMES)
WRITERS = {"atomic_add": np.add, "atomic_max": np.maximum, "atomic_min": np.minimum}


def sectors_of(array, places):
    """The bytes of the 32-byte sectors that these elements lie in."""
    origin = -sum((n - 1) * s for n, s in zip(array.shape, array.strides, strict=True) if s < 0)
    return 32 * len({(origin + int(np.dot(place, array.strides))) // 32 for place in places})


def flags(shape, seed):
    return np.random.default_rng(seed).random(shape) < 0.6


@given(shape_and_tile(1, 3), st.data(), any_dtype, layouts, st.booleans())
def test_a_view_with_a_halo_and_a_mask(problem, data, dtype, layout, masked):
    shape, tile = problem
    halo = [data.draw(st.integers(0, 2)) for _ in shape]
    wide, grid = tuple(t + 2 * h for t, h in zip(tile, halo, strict=True)), grid_for(shape, tile)
    varies = tuple(side if data.draw(st.booleans()) else 1 for side in wide)
    wanted = flags(grid + varies, 0) if masked else np.ones(grid + varies, bool)

    @tl.kernel
    def kernel(x, masks, out):
        at, ones, zeros = ids(len(shape)), (1,) * len(shape), (0,) * len(shape)
        mask = tl.load(masks, at + zeros, ones + varies).reshape(varies) if masked else None
        start = [i * t - h for i, t, h in zip(at, tile, halo, strict=True)]
        tl.store(out, at + zeros, tl.view(x, wide, start, 1, mask=mask).reshape(ones + wide))

    (x, _, out), trace = agree(
        kernel[grid], lambda: (numbers(shape, dtype, layout), wanted, np.zeros(grid + wide))
    )
    elements = sectors = 0
    for at in np.ndindex(grid):
        expected, places = np.ones(wide), []
        for inner in np.ndindex(wide):
            place = np.multiply(at, tile) - halo + inner
            inside = (place >= 0).all() and (place < shape).all()
            if inside and np.broadcast_to(wanted[at], wide)[inner]:
                expected[inner] = float(x[tuple(place)])
                places.append(place)
        np.testing.assert_array_equal(out[at], expected)
        elements, sectors = elements + len(places), sectors + sectors_of(x, places)
    assert trace.traffic["x"] == (elements * x.itemsize, 0)
    assert sector_bytes(trace.launches[0], READS, 32)[0] == sectors
    assert expand(trace.launches[0]).bytes_read.sum() == trace.bytes_read


@given(shape_and_tile(1, 3), st.sampled_from(["store", "assemble", *WRITERS]), layouts, seeds)
def test_masked_writes(problem, call, layout, seed):
    shape, tile = problem
    shift = seed % 2 if call == "assemble" and min(tile) > 1 else 0
    wanted, before = flags(shape, seed), numbers(shape, seed=1)

    @tl.kernel
    def kernel(x, masks, out):
        at = ids(len(shape))
        value, mask = tl.load(x, at, tile), tl.load(masks, at, tile)
        if call == "assemble":
            start = [i * side - shift for i, side in zip(at, tile, strict=True)]
            tl.assemble(value, start, out, mask=mask)
        else:
            getattr(tl, call)(out, at, value, mask=mask)

    (x, _, out), trace = agree(
        kernel[grid_for(shape, tile)],
        lambda: (numbers(shape), wanted, numbers(shape, layout=layout, seed=1)),
    )
    source = (slice(shift, None),) * len(shape)
    target = tuple(slice(n - shift) for n in shape)
    new = WRITERS[call](before, x) if call in WRITERS else x
    before[target] = np.where(wanted[source], new[source], before[target])
    np.testing.assert_array_equal(out, before)
    assert trace.traffic["out"].bytes_written == 4 * wanted[source].sum()


@st.composite
def index_forms(draw):
    """An array's shape, a tile's, and for each axis of the array how its index is made."""
    shape, tile = draw(shapes(1, 3, side=6)), draw(shapes(1, 2, side=4))
    hows = [draw(st.sampled_from(["loaded", "loaded", "column", "run", "id"])) for _ in shape]
    return shape, tile, hows


def made(hows, shape, tile, i, loaded, arange):
    """The indices of program `i`, as tiles or as numpy arrays. Some are outside the array."""
    ways = {
        "loaded": lambda axis: loaded(axis) % (shape[axis] + 1),
        "column": lambda axis: loaded(axis)[..., :1] % shape[axis],
        "run": lambda axis: arange(tile[-1]) + i - 1,
        "id": lambda axis: i % shape[axis],
    }
    indices = tuple(ways[how](axis) for axis, how in enumerate(hows))
    inside = loaded(0) % 5 > 0
    for index, extent in zip(indices, shape, strict=True):
        inside = inside & (index >= 0) & (index < extent)
    return indices, inside


def in_a_kernel(form, data):
    shape, tile, hows = form
    i, zeros = tl.program_id(0), (0,) * len(tile)

    def loaded(axis):
        return tl.load(data, (i, axis, *zeros), (1, 1, *tile)).reshape(tile)

    indices, inside = made(hows, shape, tile, i, loaded, tl.arange)
    return (indices[0] + tl.zeros(tile, "int32"), *indices[1:]), inside, loaded(0)


def in_numpy(form, data, i):
    shape, tile, hows = form
    indices, inside = made(hows, shape, tile, i, data[i].__getitem__, np.arange)
    places = np.stack([np.broadcast_to(x, tile) for x in indices], -1)
    return [tuple(place) for place in places[inside]], inside


def index_data(form, seed):
    return np.random.default_rng(seed).integers(0, 60, (3, len(form[0]), *form[1]), "int32")


@given(index_forms(), any_dtype, layouts, seeds)
def test_gather(form, dtype, layout, seed):
    (shape, tile, _), data = form, index_data(form, seed)

    @tl.kernel
    def kernel(x, data, out):
        indices, inside, _ = in_a_kernel(form, data)
        tl.store(out, (tl.program_id(0), *[0] * len(tile)), tl.gather(x, indices, inside, 1)[None])

    (x, _, out), trace = agree(
        kernel[3], lambda: (numbers(shape, dtype, layout), data, np.zeros((3, *tile)))
    )
    every = [in_numpy(form, data, i) for i in range(3)]
    for got, (places, inside) in zip(out, every, strict=True):
        assert got[inside].tolist() == [float(x[place]) for place in places]
        assert (got[~inside] == 1).all()
    assert trace.traffic["x"].bytes_read == x.itemsize * sum(len(places) for places, _ in every)
    (launch,), distinct = trace.launches, {place for places, _ in every for place in places}
    assert sector_bytes(launch, READS, 32)[0] == sum(sectors_of(x, places) for places, _ in every)
    assert distinct_bytes(launch, [0], READS) == x.itemsize * len(distinct)


@given(index_forms(), st.sampled_from(["scatter", "scatter_add"]), layouts, seeds, st.data())
def test_scatter(form, call, layout, seed, more):
    (shape, *_), data = form, index_data(form, seed)
    dtype = more.draw(st.sampled_from(["float32", "bfloat16", "int32"]))

    @tl.kernel
    def kernel(data, out):
        indices, inside, values = in_a_kernel(form, data)
        getattr(tl, call)(out, indices, values, inside)

    (_, out), trace = agree(
        kernel[3], lambda: (data, numbers(shape, dtype, layout)), fallbacks=None
    )
    expected, written = numbers(shape, dtype), []
    for i in range(3):
        places, inside = in_numpy(form, data, i)
        for place, value in zip(places, data[i, 0][inside].astype(dtype), strict=True):
            expected[place] = value + expected[place] if call == "scatter_add" else value
        written += places
    np.testing.assert_array_equal(out.astype(float), expected.astype(float))
    collides = call == "scatter" and len(set(written)) < len(written)
    assert bool(trace.hazards) == bool(trace.fallbacks) == collides


@given(st.permutations(range(7)), st.integers(1, 5), st.integers(1, 6), st.booleans(), layouts)
def test_whole_rows_go_out_and_come_back(order, tm, tn, masks_columns, layout):
    @tl.kernel
    def kernel(x, order, out):
        i, j = ids(2)
        rows, columns = tl.load(order, i, tm, fill=-1)[:, None], j * tn + tl.arange(tn)
        mask = (rows >= 0) & (columns < x.shape[1]) if masks_columns else rows >= 0
        tl.scatter(out, (6 - rows, columns), 2 * tl.gather(x, (rows, columns), mask), mask)

    shape = (7, 7 if masks_columns else 2 * tn)
    (x, _, out), trace = agree(
        kernel[grid_for(shape, (tm, tn))],
        lambda: (numbers(shape, layout=layout), np.array(order), numbers(shape, layout=layout)),
    )
    np.testing.assert_array_equal(out, 2 * x[::-1])
    assert trace.traffic["x"].bytes_read == trace.bytes_written == x.nbytes


@given(shape_and_tile(1, 3), st.data(), any_dtype)
def test_operations_along_an_axis(problem, data, dtype):
    (shape, tile), axis = problem, data.draw(st.integers(-len(problem[0]), len(problem[0]) - 1))
    grid, shape = grid_for(shape, tile), tuple(np.multiply(grid_for(shape, tile), tile))
    ways = [
        (lambda t: t.cumsum(axis), lambda x: x.cumsum(axis)),
        (lambda t: t.argmax(axis, keepdims=True), lambda x: x.argmax(axis, keepdims=True)),
        (lambda t: t.argmin(keepdims=True), lambda x: x.argmin(keepdims=True)),
        (lambda t: tl.sort(t, axis), lambda x: np.sort(x, axis)),
        (lambda t: tl.sort(t, axis, descending=True), lambda x: -np.sort(-x, axis)),
        (
            lambda t: tl.concatenate([t, tl.zeros(tile, dtype), t], axis),
            lambda x: np.concatenate([x, 0 * x, x], axis),
        ),
    ]
    ours, theirs = data.draw(st.sampled_from(ways))
    result = theirs(np.zeros(tile)).shape

    @tl.kernel
    def kernel(x, out):
        at = ids(len(shape))
        tl.store(out, at, ours(tl.load(x, at, tile)))

    (x, out), _ = agree(
        kernel[grid], lambda: (numbers(shape, dtype), np.zeros(np.multiply(grid, result)))
    )
    for at in np.ndindex(grid):
        given, got = (
            array[tuple(slice(i * n, i * n + n) for i, n in zip(at, sides, strict=True))]
            for array, sides in ((x, tile), (out, result))
        )
        np.testing.assert_array_equal(got, theirs(given.astype(float)))


@given(st.integers(1, 9), st.sampled_from(["float16", "bfloat16", "float32", "float8_e5m2"]))
def test_erf_rand_and_bitcast(size, dtype):
    bits = f"int{8 * np.dtype(dtype).itemsize}"

    @tl.kernel
    def kernel(x, erfs, draws, words):
        i = tl.program_id(0)
        tl.store(erfs, i, tl.erf(tl.load(x, i, size)))
        tl.store(
            draws, i, tl.rand(5 + i // 100, i * size + tl.arange(size)) - tl.rand(i, tl.arange(1))
        )
        tl.store(words, i, tl.load(x, i, size).bitcast(bits))

    (x, erfs, _, words), _ = agree(
        kernel[tl.cdiv(20, size)],
        lambda: (numbers((20,), dtype, "strided"), np.zeros(20), np.zeros(20), np.zeros(20, bits)),
    )
    assert erfs.tolist() == np.array([math.erf(v) for v in x.astype(float)]).astype(dtype).tolist()
    np.testing.assert_array_equal(words, x.view(bits))


@given(st.integers(1, 9), st.integers(1, 5), st.integers(-3, 3).filter(bool), st.integers(0, 3))
def test_loops_whose_bounds_differ_by_program(programs, stop, step, slope):
    @tl.kernel
    def kernel(out):
        i = tl.program_id(0)
        for turn, at in enumerate(range(i, stop + slope * i, step)):
            tl.store(out, (i, turn), tl.full((1, 1), at))

    (out,), trace = agree(kernel[programs], lambda: [np.full((9, 24), -9.0)], fallbacks=None)
    loops = [list(range(i, stop + slope * i, step)) for i in range(programs)]
    assert [row[row != -9].tolist() for row in out[:programs]] == loops
    assert len(trace.groups) == len(set(map(len, loops)))
    assert "range" not in globals()


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1, max_size=3), seeds)
def test_sums_of_floats_are_made_in_the_order_of_the_programs(script, seed):
    terms = (np.random.default_rng(seed).standard_normal((3, 4, 3)) * 300).astype("float16")

    @tl.kernel
    def kernel(terms, out):
        i, j = ids(2)
        tile = tl.load(terms, (i, j, 0), (1, 1, 3)).reshape(3)
        for turn, (scatters, at) in enumerate(script):
            if (i + j) % 3 != turn and scatters:
                tl.scatter_add(out, (tl.arange(3) * at % 2,), tile)
            elif (i + j) % 3 != turn:
                tl.atomic_add(out, at % 2, tile)

    agree(kernel[3, 4], lambda: (terms, np.zeros(5, "float16")), fallbacks=None)
