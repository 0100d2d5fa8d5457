"""`tl.estimate`: the figures for a `Gemm` or a trace on one machine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine, MachineLike
from tilelab.hardware.files import machine_for
from tilelab.model import candidates
from tilelab.model.candidates import scheduled, sides
from tilelab.model.figures import Estimate
from tilelab.model.gemm import counted, gemm_work
from tilelab.model.timing import Timing
from tilelab.model.traced import trace_works
from tilelab.schedulers.orders import along_n
from tilelab.schedulers.problem import Gemm
from tilelab.schedulers.schedule import Schedule
from tilelab.trace.summary import Trace


def estimate(
    work: Gemm | Schedule | Trace,
    machine: MachineLike | None = None,
    tile: Any = None,
    *,
    scheduler: Any = None,
    workers: int | None = None,
    splits: int | None = None,
    order: Any = None,
) -> Estimate:
    """What a `Gemm`, a schedule, or the launches in a trace, would do on `machine`.

    A `Gemm` is cut into (m, n, k) tiles of shape `tile`; with none given, into the fastest that
    fit. The other arguments are those of `tl.matmul`. A trace or a schedule has its own tiles, and
    a trace may have its own machine from `tl.record`.

    >>> import tilelab as tl
    >>> result = tl.estimate(tl.Gemm(256, 256, 256, "float32"), "toy", tile=(32, 32, 32))
    >>> result.bound, round(result.mfu, 2)
    ('L2', 0.75)
    """
    if not isinstance(work, Gemm | Schedule | Trace):
        raise TileError(f"estimate needs a tl.Gemm or a trace, got {describe(work)}")
    if machine is None and isinstance(work, Trace):
        machine = work.machine
    chip = machine_for("estimate", machine)
    settings = scheduler, workers, splits, order
    if isinstance(work, Gemm):
        tiles = fitting_tiles(work, chip, sides(work, chip)) if tile is None else [tile]
        tried = [of_schedule(scheduled(work, one, chip, *settings), chip) for one in tiles]
        return tried[0] if tile is not None else _as_a_library(min(tried, key=preference), order)
    if any(setting is not None for setting in (tile, *settings)):
        if isinstance(work, Schedule):
            raise TileError(
                "a schedule already has its tiles and workers. Leave those arguments out, "
                "or make a new schedule with tl.schedule."
            )
        raise TileError(
            "a trace already has its tiles, so estimate takes no tile or scheduler with it. "
            "To try others, record the kernel again."
        )
    if isinstance(work, Schedule):
        return of_schedule(work, chip)
    timings = tuple(Timing(one, chip) for one in trace_works(work, chip))
    kernels = ", ".join(dict.fromkeys(launch.kernel for launch in work.launches))
    assumed = tuple(dict.fromkeys(work.assumptions))
    return Estimate(kernels or "no launches", chip, timings, assumptions=assumed)


def _as_a_library(best: Estimate, order: Any) -> Estimate:
    """With the tile and the order left open, a time is held against those of library calls."""
    (timing,) = best.launches
    if order is not None or not any(one.kind == "library" for one in best.machine.evidence):
        return best
    work = replace(timing.work, profile=timing.work.profile._replace(kind="library"))
    called = replace(best, launches=(replace(timing, work=work),))
    return best if called.label != "modelled" and best.label == "modelled" else called


def of_schedule(schedule: Schedule, machine: Machine) -> Estimate:
    timing = Timing(gemm_work(schedule, machine), machine)
    subject = f"{schedule.gemm} in {units.dims(schedule.tile)} tiles"
    notable = [schedule.name] * (schedule.name != "data-parallel")
    notable += [schedule.describe_order()] * (schedule.order != along_n)
    subject += f" ({'; '.join(notable)})" if notable else ""
    return Estimate(subject, machine, (timing,), schedule.tile, schedule)


def by_one_method(results: Sequence[Estimate]) -> list[Estimate]:
    """Schedules' estimates, to be shown side by side: if one needed a replay of L2, all get one."""

    def replayed(one: Estimate) -> Estimate:
        if one.schedule is None or one.launches[0].work.replayed:
            return one
        (work,) = trace_works(counted(one.schedule), one.machine, replay=True)
        return replace(one, launches=(Timing(work, one.machine),))

    is_needed = any(one.launches[0].work.replayed for one in results)
    return list(map(replayed, results) if is_needed else results)


def fitting_tiles(gemm: Gemm, machine: Machine, lengths: list[int]) -> list[tuple[int, int, int]]:
    if found := list(candidates.tiles(gemm, machine, lengths)):
        return found
    smallest = estimate(gemm, machine, (8, 8, 8))
    raise TileError(
        f"even {smallest.subject} does not fit: {smallest.misfit()}. "
        "Pass a tile to estimate it anyway."
    )


def preference(result: Estimate) -> tuple[float, ...]:
    """Many tiles tie once compute is the bound; of those, take what does and moves least."""
    return float(f"{result.seconds:.9g}"), result.flops, result.l2_bytes
