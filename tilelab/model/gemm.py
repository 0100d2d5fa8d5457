"""Closed formulas for what `tl.matmul` would count on a `Gemm`."""

import math

from tilelab.executors.recording import record
from tilelab.hardware import Machine
from tilelab.kernels.matmul import matmul
from tilelab.language.arrays import placeholder
from tilelab.model.reuse import fetched_by_schedule
from tilelab.model.traced import trace_works
from tilelab.model.work import Work, in_waves, seconds_at_peak, spilled
from tilelab.schedulers.orders import Bands
from tilelab.schedulers.problem import Gemm, matmul_dtypes
from tilelab.schedulers.regular import RegularSchedule
from tilelab.schedulers.schedule import Schedule
from tilelab.trace.summary import Trace


def counted(schedule: Schedule) -> Trace:
    """The trace of `tl.matmul` under a schedule."""
    gemm = schedule.gemm
    a = placeholder((gemm.batch, gemm.m, gemm.k), gemm.dtype)
    b = placeholder((gemm.batch, gemm.k, gemm.n), gemm.dtype)
    acc, out = matmul_dtypes(a.dtype, gemm.acc_dtype, gemm.out_dtype)
    c = placeholder((gemm.batch, gemm.m, gemm.n), out) if gemm.beta else None
    with record("count") as trace:
        matmul(a, b, schedule.tile, c=c, acc_dtype=acc, out_dtype=out, scheduler=schedule)
    return trace


def _held_by_role(gemm: Gemm, tile: tuple[int, int, int]) -> dict[str, int]:
    (tm, tn, tk), (size, acc_size, _) = tile, gemm.itemsizes
    tiles = {"left": tm * tk * size, "right": tk * tn * size, "accumulator": tm * tn * acc_size}
    return tiles if gemm.k else {"vector": tiles["accumulator"]}


def held_by_space(gemm: Gemm, tile: tuple[int, int, int], machine: Machine) -> tuple[int, ...]:
    """One program's bytes in each of the machine's spaces."""
    tiles = _held_by_role(gemm, tile)
    return tuple(sum(tiles.get(role, 0) for role in space.holds) for space in machine.spaces)


def gemm_work(schedule: Schedule, machine: Machine) -> Work:
    """The `Work` of that trace. Only a student's own scheduler or order has to be counted."""
    if not schedule.tiles:
        return Work(0, 0, 1.0, {}, 0, 0.0, 0, 0, 0, 0, (0,) * len(machine.spaces))
    if not (isinstance(schedule, RegularSchedule) and isinstance(schedule.order, Bands)):
        return trace_works(counted(schedule), machine)[0]
    gemm, (tm, tn, tk), cores = schedule.gemm, schedule.tile, machine.cores
    size, _, out_size = gemm.itemsizes
    a, b = (gemm.batch * side * gemm.k * size for side in (gemm.m, gemm.n))
    c = gemm.batch * gemm.m * gemm.n * out_size * (2 if gemm.beta else 1)
    each: dict[str | None, int] = (
        {gemm.dtype: 2 * math.prod(schedule.tile) * schedule.steps} if gemm.k else {}
    )
    waves, most_steps = schedule.on_first(cores)
    plain = schedule.in_grid_order and schedule.workers == cores
    partials = schedule.partial_bytes
    fetched = fetched_by_schedule(schedule, schedule.order, machine.l2_capacity)
    return Work(
        programs=schedule.units,
        waves=waves,
        busy=schedule.tiles * max(schedule.steps, 1) / (cores * (most_steps or waves)),
        flops={unit: count * schedule.tiles for unit, count in each.items()},
        useful_flops=gemm.flops,
        longest=cores * seconds_at_peak(each, machine) if plain else 0.0,
        l2_bytes=a * schedule.cut.columns + b * schedule.cut.rows + c + 2 * partials,
        dram_bytes=fetched + c + spilled(partials, machine),
        min_bytes=a + b + c,
        footprint=sum(_held_by_role(gemm, schedule.tile).values()),
        on_chip=held_by_space(gemm, schedule.tile, machine),
        partial_bytes=partials,
        fix_up_busy=in_waves(schedule.split_tiles, schedule.workers, cores)[1],
        stored=(schedule.tiles + schedule.fix_ups) * tm * tn,
        stored_again=schedule.fix_ups * tm * tn,
        stored_useful=gemm.batch * gemm.m * gemm.n,
        step_bytes=tk * size if gemm.k else math.inf,
    )
