"""What a real chip charges for: instructions, spills, sectors, queues and programs."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from support import ids, in_kernel

import tilelab as tl
from tilelab.hardware import Costs, machine_names

CUBE = tl.Gemm(4096, 4096, 4096)
REAL = [name for name in machine_names() if name != "toy"]
GPUS = [name for name in REAL if name not in ("ascend910b", "tpu_v5e")]


def toy(**costs):
    return dataclasses.replace(tl.load_machine("toy"), costs=Costs(**costs))


def copying(tile, x=None, machine="h100"):
    x = tl.placeholder((4096, 4096), "float32") if x is None else x
    with tl.record("count") as trace:
        tl.elementwise(lambda t: t, x, tile=tile)
    return tl.estimate(trace, machine)


def adding(places, programs=2**16, side=1, machine="h100"):
    def body(y):
        tl.atomic_add(y, tl.program_id(0) % places, tl.full((side,), 1))

    y = tl.placeholder((places * side,), "float32")
    return tl.estimate(in_kernel(body, y, executor="count", grid=programs), machine)


@pytest.mark.parametrize(
    ("machine", "measured"),
    [
        ("a100", {(32, 32, 128): 77, (64, 64, 128): 138, (128, 128, 64): 221}),
        ("h100", {(32, 32, 128): 150, (64, 64, 128): 352, (128, 128, 64): 562}),
    ],
)
def test_speed_follows_the_tile_as_on_a_real_chip(machine, measured):
    """The TFLOP/s are from AlnisM/autoheuristic-datasets 3ed2bc4."""
    gemm = tl.Gemm(2048, 4096, 4096)
    modelled = {x: tl.estimate(gemm, machine, x).flops_per_second / 1e12 for x in measured}
    assert modelled == pytest.approx(measured, rel=0.15)


@pytest.mark.parametrize(
    ("tile", "penalties", "slower"),
    [
        ((128, 128, 64), set(), 1),
        ((128, 128, 1), {"short tile k", "sectors"}, 10),
        ((128, 128, 8), {"short tile k", "sectors"}, 1.8),
        ((128, 128, 16), {"short rows"}, 1.15),
        ((120, 128, 64), {"instruction"}, 1.03),
        ((127, 129, 3), {"instruction", "short tile k", "sectors"}, 5),
        ((256, 256, 64), {"spills"}, 3),
        ((512, 256, 64), {"spills"}, 3),
        ((128, 128, 512), {"overflow"}, 2),
    ],
)
def test_a_poor_tile_is_slower_and_says_why(tile, penalties, slower):
    result, good = (tl.estimate(CUBE, "h100", x) for x in (tile, (128, 128, 64)))
    assert set(result.penalties) == penalties
    assert result.seconds >= slower * good.seconds
    assert ("unvalidated" in result.accuracy) == bool(penalties - {"short rows"})
    for sentence in result.penalties.values():
        assert sentence in repr(result)
        assert sentence in repr(result.explain())


@pytest.mark.parametrize("tile", [(7, 9, 3), (256, 256, 1), (32, 32, 1024)])
def test_toy_is_charged_for_none_of_it(tile):
    result = tl.estimate(tl.Gemm(1024, 1024, 1024), "toy", tile)
    assert (result.penalties, list(result.terms)) == ({}, ["compute", "L2", "DRAM", "launch"])
    assert result.sector_bytes == result.l2_bytes
    assert result.terms["L2"] * result.launches[0].work.busy == pytest.approx(
        result.l2_bytes / 4e10
    )


def test_instructions_by_hand():
    machine = toy(instructions={"float32": (16, 8, 16)})
    result = tl.estimate(tl.Gemm(40, 40, 30, "float32"), machine, (20, 20, 3))
    assert result.terms["compute"] == pytest.approx(4 * 10 * 2 * 32 * 24 * 16 / 400e9)
    assert result.flops == 2 * 40 * 40 * 30
    assert "a dot of 20×20×3 runs as 32×24×16" in repr(result.explain())


def test_spills_by_hand():
    gemm, tile = tl.Gemm(256, 256, 32, "float32"), (128, 128, 8)
    result, sums, operands = tl.estimate(gemm, toy(), tile), 4 * 128 * 128, 4 * 2 * 128 * 8
    assert result.terms["spills"] == pytest.approx(4 * 2 * (5 * sums + 4 * operands) / 40e9)
    assert result.seconds - result.terms["spills"] == pytest.approx(
        tl.estimate(gemm, "toy", tile).seconds
    )
    assert tl.compare(tl.estimate(gemm, toy(), (64, 64, 8)), result).cause == "spills"


@pytest.mark.parametrize("name", REAL)
def test_no_byte_moves_faster_than_the_stated_rate(name):
    """Loads that cores share reach L2 once, and each serves two cores at most."""
    machine = tl.load_machine(name)
    for dtype in machine.matrix_peaks:
        for side in (8, 32, 128):
            result = tl.estimate(tl.Gemm(2048, 2048, 2048, dtype), machine, (side, side, 64))
            shared = fit.shared_loads if (fit := machine.fit(dtype)) else 0
            assert result.l2_bandwidth <= machine.l2_bandwidth
            assert shared <= 0.5
            assert result.l2_bytes * (1 - shared) <= result.seconds * machine.l2_bandwidth
            assert result.dram_bytes <= result.seconds * machine.dram_bandwidth
            assert result.mfu <= 1


@pytest.mark.parametrize("name", ["a100", "h100"])
def test_a_narrower_dtype_is_never_slower_and_the_launch_is_the_machines(name):
    for gemm, tile in (CUBE, (32, 32, 32)), (tl.Gemm(64, 64, 64), (64, 64, 32)):
        results = [
            tl.estimate(dataclasses.replace(gemm, dtype=x, out_dtype="float32"), name, tile)
            for x in ("int8", "float16", "float32")
        ]
        assert sorted(results, key=lambda one: one.seconds) == results
        assert {one.terms["launch"] for one in results} == {tl.load_machine(name).launch_seconds}
    assert tl.estimate(dataclasses.replace(CUBE, dtype="int8"), name, (32, 32, 32)).seconds < (
        tl.estimate(CUBE, name, (32, 32, 32)).seconds
    )


@pytest.mark.parametrize("name", GPUS)
def test_a_useless_dot_changes_nothing(name):
    def summing(useless):
        def body(x, y):
            total = sum(tl.load(x, (j, 0), (64, 128)) for j in range(16))
            if useless:
                tl.dot(*[tl.zeros((1, 1), "float16")] * 2)
            tl.store(y, (tl.program_id(0), 0), total)

        x, y = tl.placeholder((1024, 128), "float16"), tl.placeholder((2**18, 128), "float16")
        return tl.estimate(in_kernel(body, x, y, executor="count", grid=2**12), name)

    assert summing(True).seconds == pytest.approx(summing(False).seconds, rel=0.005)
    assert "unvalidated" in summing(True).accuracy


@pytest.mark.parametrize("name", GPUS)
def test_columns_and_strides_cost_more_than_rows(name):
    rows, columns = copying((1, 2048), machine=name), copying((2048, 1), machine=name)
    strided = copying((1, 2048), np.empty((4096, 8192), "float32")[:, ::2], name)
    assert rows.l2_bytes == columns.l2_bytes == strided.l2_bytes == rows.sector_bytes
    assert rows.min_bytes == columns.min_bytes == strided.min_bytes == rows.dram_bytes
    assert columns.sector_bytes == rows.l2_bytes * tl.load_machine(name).costs.sector_bytes // 4
    assert strided.sector_bytes == strided.dram_bytes == 1.5 * rows.l2_bytes
    assert min(columns.seconds, strided.seconds) > 1.3 * rows.seconds
    assert [list(x.penalties) for x in (rows, columns, strided)] == [[], ["sectors"], ["sectors"]]
    assert tl.compare(rows, columns).cause == tl.compare(rows, strided).cause == "layout"


def test_a_copy_by_columns_on_an_h100():
    assert copying((1024, 1)).seconds > 4 * copying((1, 1024)).seconds


def test_reading_one_column_fetches_a_sector_of_each_row():
    def body(x):
        tl.load(x, (tl.program_id(0), 0), (64, 1))

    trace = in_kernel(body, tl.placeholder((4096, 100), "float32"), executor="count", grid=64)
    assert (tl.estimate(trace, "h100").dram_bytes, trace.bytes_read) == (4096 * 32, 4096 * 4)


def test_a_gemms_layouts_count():
    def seconds(layout):
        gemm = dataclasses.replace(CUBE, layouts=("row", layout, "row"))
        return tl.estimate(gemm, "h100", (128, 8, 64)).seconds

    assert seconds("column") < seconds("row")


@pytest.mark.parametrize("side", [1, 8, 32])
@pytest.mark.parametrize("name", GPUS)
def test_atomics_on_one_address_queue(name, side):
    one, apart = adding(1, side=side, machine=name), adding(2**16, side=side, machine=name)
    assert one.seconds > apart.seconds
    assert one.terms["atomics"] >= 2**16 * one.machine.costs.atomic_seconds
    assert "atomics" in one.penalties
    assert "atomics" not in apart.penalties


def test_a_wide_tile_queues_too():
    assert adding(1, side=1024).seconds > 2 * adding(2**16, side=1024).seconds


def test_a_real_fix_up_takes_a_launch_to_start():
    plain, real = (
        tl.estimate(tl.Gemm(64, 64, 64), x, (32, 32, 8), splits=2) for x in ("toy", toy())
    )
    assert real.terms["fix-up"] - plain.terms["fix-up"] == pytest.approx(plain.terms["launch"])


def test_queues_by_hand():
    machine = toy(sector_bytes=32, line_bytes=32, atomic_seconds=1e-6, program_seconds=2e-7)
    terms = adding(2, programs=40, side=8, machine=machine).terms
    assert (terms["atomics"], terms["programs"]) == pytest.approx((20 * 1e-6, 10 * 2e-7))


@pytest.mark.parametrize("name", GPUS)
def test_tiny_tiles_pay_for_each_program(name):
    tiny, usual = copying((1, 16), machine=name), copying((1, 1024), machine=name)
    assert tiny.terms["programs"] == pytest.approx(64 * usual.terms["programs"], rel=0.01)
    assert tiny.seconds > 1.5 * usual.seconds
    assert "programs" in tiny.penalties


@pytest.mark.parametrize("name", machine_names())
def test_a_problem_larger_than_dram_does_not_fit(name):
    side, dtype = 2**18, "int8"
    x = tl.placeholder((side, side), dtype)
    with tl.record("count") as trace:
        tl.add(x, tl.placeholder(x.shape, dtype), tile=(64, 128))
    for result, nbytes in (
        (tl.estimate(tl.Gemm(side, side, side, dtype), name, (32, 32, 32)), 6 * x.nbytes),
        (tl.estimate(trace, name), 3 * x.nbytes),
    ):
        if nbytes > (capacity := result.machine.dram_capacity):
            assert (result.fits, result.overflows) == (False, {"DRAM": nbytes - capacity})
            assert "in DRAM overflows" in repr(result)
        else:
            assert result.fits


MEMORY = """
import tracemalloc, tilelab as tl

@tl.kernel
def flat(x, y, n):
    index = divmod(tl.program_id(0), n)
    tl.store(y, index, tl.load(x, index, (1, 1)))

def peak(launch):
    with tl.record("count") as trace:
        launch()
    tracemalloc.start()
    assert tl.estimate(trace, "t4").programs >= 2**22
    print(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()

x, y = (tl.placeholder((4096, 4096), "float16") for _ in "xy")
tl.estimate(tl.Gemm(8, 8, 8), "t4")
peak(lambda: tl.add(x, y, tile=(1, 1)))
peak(lambda: tl.matmul(x, y, tile=(1, 1, 2048)))
peak(lambda: tl.relu(tl.placeholder((2**22,), "float32"), tile=(1,)))
peak(lambda: flat[2**22](x, y, 4096))
"""


def test_memory_does_not_grow_with_the_programs_of_a_regular_launch():
    """One number for each program would be 32 MiB or more."""
    printed = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, text=True)
    assert len(printed.stdout.split()) == 4, printed.stderr
    assert max(map(int, printed.stdout.split())) < 8 * 2**20


def test_running_out_of_memory_is_a_message(monkeypatch):
    def refuse(*_, **__):
        raise MemoryError

    trace = in_kernel(lambda x: tl.load(x, ids(1), 1), np.ones(4), grid=4)
    monkeypatch.setattr(np, "unique", refuse)
    with pytest.raises(tl.TileError, match="not enough memory to compare the 4 programs"):
        tl.estimate(trace, "toy")


def test_the_heaviest_program_moves_its_bytes_on_one_core():
    x, machine = tl.placeholder((2**22,), "float32"), tl.load_machine("toy")

    def reading(first, others):
        def body(x):
            for k in range(first if tl.program_id(0) == 0 else others):
                tl.load(x, k, 1024)

        return tl.estimate(in_kernel(body, x, executor="count", grid=machine.cores), machine)

    even, skewed = reading(100, 100), reading(100, 1)
    one_core = 100 * 4096 / (machine.l2_bandwidth / machine.cores)
    assert even.terms["L2"] == pytest.approx(one_core)
    assert skewed.terms["L2"] == pytest.approx(one_core)
    assert "bytes in one program" in repr(skewed.explain())
    assert "bytes in one program" not in repr(even.explain())


@pytest.mark.parametrize(
    ("tile", "result"),
    [((512, 256, 16), "a compiler would have to spill"), ((128, 128, 512), "no chip would run it")],
)
def test_only_registers_can_overflow_and_still_run(tile, result):
    assert tl.estimate(CUBE, "a100", tile).notes()[0].startswith(f"Does not fit, so {result}")
