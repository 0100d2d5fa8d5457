"""The schedulers of the Stream-K paper (Osama et al., arXiv:2301.03598) and of CUTLASS."""

from dataclasses import replace
from typing import Any

from tilelab import units
from tilelab.language.arguments import at_least_one
from tilelab.schedulers.problem import Gemm
from tilelab.schedulers.regular import RegularSchedule
from tilelab.schedulers.schedule import checked

FEWEST_STEPS = 4  # that CUTLASS 3.2 thinks worth a stream of their own


def data_parallel(
    gemm: Gemm, tile: Any, workers: int, *, order: Any = "along_n"
) -> RegularSchedule:
    """Whole tiles, dealt to the workers in turn.

    >>> data_parallel(Gemm(384, 384, 128), (128, 128, 32), 4).efficiency
    0.75
    """
    return RegularSchedule(*checked(gemm, tile, workers, order), name="data-parallel", why="")


def split_k(
    gemm: Gemm, tile: Any, workers: int, splits: int = 2, *, order: Any = "along_n"
) -> RegularSchedule:
    """Each tile's K steps in `splits` slices, which are dealt to the workers in turn.

    >>> split_k(Gemm(384, 384, 128), (128, 128, 32), 4, splits=2).efficiency
    0.9
    """
    return _split(data_parallel(gemm, tile, workers, order=order), at_least_one(splits, "splits"))


def stream_k(gemm: Gemm, tile: Any, workers: int, *, order: Any = "along_n") -> RegularSchedule:
    """All tiles' K steps, laid end to end and cut into one even stream for each worker.

    >>> stream_k(Gemm(24, 8, 32), (8, 8, 8), 2)[0]
    [Piece(tile=(0, 0), steps=range(0, 4)), Piece(tile=(1, 0), steps=range(0, 2))]
    """
    schedule = data_parallel(gemm, tile, workers, order=order)
    return _stream(schedule, "Stream-K", schedule.tiles)


def one_tile(gemm: Gemm, tile: Any, workers: int, *, order: Any = "along_n") -> RegularSchedule:
    """Stream-K for as many tiles as the last, partly filled wave has. The rest stay whole.

    >>> one_tile(Gemm(896, 384, 128), (128, 128, 32), 4).streamed
    1
    """
    schedule = data_parallel(gemm, tile, workers, order=order)
    return _stream(schedule, "one-tile hybrid", schedule.tiles % schedule.workers)


def two_tile(gemm: Gemm, tile: Any, workers: int, *, order: Any = "along_n") -> RegularSchedule:
    """Stream-K for those tiles and one full wave, so that a stream is one to two tiles long.

    >>> two_tile(Gemm(896, 384, 128), (128, 128, 32), 4).streamed
    5
    """
    schedule = data_parallel(gemm, tile, workers, order=order)
    return _stream(schedule, "two-tile hybrid", _last_two_waves(schedule))


def heuristic(
    gemm: Gemm,
    tile: Any,
    workers: int,
    splits: int = 1,
    *,
    order: Any = "heuristic",
    cores: int | None = None,
) -> RegularSchedule:
    """The choice of CUTLASS 3.2 and HYTLASS, with its reason in `why`.

    HYTLASS has four workers on each of its `cores`, and takes no more `splits` than it has cores.

    >>> print(heuristic(Gemm(256, 512, 512), (128, 128, 32), 4).why)
    Every wave is full, so there is nothing to gain by splitting.
    """
    schedule = data_parallel(gemm, tile, workers, order=order)
    workers, steps = schedule.workers, schedule.steps
    if (splits := at_least_one(splits, "splits")) > 1:
        most = workers if cores is None else at_least_one(cores, "cores")
        capped = f", and there can be only {most:,}, one for each core" if splits > most else ""
        return _split(schedule, min(splits, most), f"{splits:,} splits were asked for{capped}.")
    full, tail = divmod(schedule.tiles, workers)
    last = f"The last wave has {units.plural(tail, 'tile')} for {workers:,} workers"
    if not tail:
        return replace(
            schedule, why="Every wave is full, so there is nothing to gain by splitting."
        )
    if steps <= FEWEST_STEPS:
        return replace(
            schedule, why=f"A tile has only {units.plural(steps, 'step')}: too few to split."
        )
    if full and tail >= workers // 2:
        return replace(schedule, why=f"{last}, and half full is full enough.")
    streamed = _last_two_waves(schedule)
    streams = min(workers, streamed * steps // FEWEST_STEPS)
    if streams > streamed and streams % streamed == 0:
        return _split(
            schedule, streams // streamed, f"{last}, and {streams:,} can share them evenly."
        )
    why = f"{last}, so {streams:,} share the steps of {units.plural(streamed, 'tile')}."
    name = "Stream-K" if streamed == schedule.tiles else "two-tile hybrid"
    return replace(
        schedule, name=name, why=why, streamed=streamed, streams=streams, as_cutlass=True
    )


def _last_two_waves(schedule: RegularSchedule) -> int:
    tail = schedule.tiles % schedule.workers
    return min(schedule.tiles, schedule.workers + tail) if tail else 0


def _split(schedule: RegularSchedule, splits: int, why: str = "") -> RegularSchedule:
    if splits > max(schedule.steps, 1):
        splits = max(schedule.steps, 1)
        why = f"{why} A tile has only {units.plural(schedule.steps, 'step')} to split.".strip()
    name = f"split-K by {splits:,}" if splits > 1 else schedule.name
    return replace(schedule, name=name, why=why, splits=splits)


def _stream(schedule: RegularSchedule, name: str, streamed: int) -> RegularSchedule:
    streams = min(schedule.workers, streamed * schedule.steps)
    return replace(schedule, name=name, streamed=streamed if streams else 0, streams=streams)
