"""`tl.schedule`: from the scheduler, splits and order that a caller names to a `Schedule`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilelab import units
from tilelab.errors import TileError, describe, unknown
from tilelab.language.arguments import at_least_one, takes
from tilelab.schedulers import built_in
from tilelab.schedulers.orders import Bands
from tilelab.schedulers.own import OwnSchedule
from tilelab.schedulers.problem import Gemm, matmul_tile
from tilelab.schedulers.regular import RegularSchedule
from tilelab.schedulers.schedule import Schedule, checked

SCHEDULERS: dict[str, Callable[..., Schedule]] = {
    name: getattr(built_in, name)
    for name in ("data_parallel", "split_k", "stream_k", "one_tile", "two_tile", "heuristic")
}
WORKERS_PER_CORE = 4  # under the heuristic, as in HYTLASS; the others have one


def is_open_ended(scheduler: Any, splits: Any) -> bool:
    """Whether it cuts the work in the same way for any number of workers."""
    even = built_in.data_parallel, built_in.split_k
    return not isinstance(scheduler, Schedule) and scheduler_of(scheduler, splits) in even


def scheduler_of(scheduler: Any, splits: Any = None) -> Callable[..., Any]:
    """The function that a name stands for. With no name, `splits` alone asks for split-K."""
    if scheduler is None:
        return built_in.data_parallel if splits is None else built_in.split_k
    if callable(scheduler):
        return scheduler  # type: ignore[no-any-return]
    name = (
        scheduler.lower().replace("-", "_") if isinstance(scheduler, str) else describe(scheduler)
    )
    if name not in SCHEDULERS:
        raise unknown("scheduler", name, [*SCHEDULERS, "or a function of (gemm, tile, workers)"])
    return SCHEDULERS[name]


def schedule(
    gemm: Gemm,
    tile: Any,
    workers: int,
    scheduler: Any = None,
    *,
    splits: int | None = None,
    order: Any = None,
) -> Schedule:
    """What a scheduler, given by name or as your own function, makes of a problem.

    Your own `scheduler(gemm, tile, workers)` returns a list of (tile, steps) for each worker.
    It is refused unless every step of every tile has exactly one owner.

    >>> def halves(gemm, tile, workers):
    ...     return [[((0, 0), range(0, 2))], [((0, 0), range(3, 4))]]
    >>> schedule(Gemm(8, 8, 32), (8, 8, 8), 2, halves)
    Traceback (most recent call last):
    tilelab.errors.TileError: nobody has step 2 of tile (0, 0)
    """
    return _schedule(gemm, tile, workers, scheduler_of(scheduler, splits), splits, order)


def on_cores(
    gemm: Gemm, tile: Any, cores: int, scheduler: Any, workers: Any, splits: Any, order: Any
) -> Schedule:
    """`schedule`, where no `workers` stands for the usual number on that many cores."""
    if isinstance(scheduler, Schedule):
        return _as_it_is(scheduler, gemm, tile, workers, splits, order)
    function = scheduler_of(scheduler, splits)
    if function is built_in.heuristic and workers is None:
        return _schedule(gemm, tile, WORKERS_PER_CORE * cores, function, splits, order, cores=cores)
    return _schedule(gemm, tile, cores if workers is None else workers, function, splits, order)


def _as_it_is(made: Schedule, gemm: Gemm, tile: Any, *settings: Any) -> Schedule:
    if any(setting is not None for setting in settings):
        raise TileError("a schedule already has its workers, splits and order; leave those out")
    if (made.tile, made.cut) != (matmul_tile(tile), gemm.cut(tile)):
        raise TileError(
            f"this schedule is for a {made.gemm} in {units.dims(made.tile)} tiles, "
            f"and not for a {gemm} in {units.dims(tile)} tiles"
        )
    return replace(made, gemm=gemm) if isinstance(made, RegularSchedule) else made


def _schedule(
    gemm: Gemm, tile: Any, workers: int, function: Any, splits: Any, order: Any, **options: Any
) -> Schedule:
    name = getattr(function, "__name__", "the scheduler")
    if splits is not None and function in (built_in.split_k, built_in.heuristic):
        options["splits"] = splits
    elif splits is not None and at_least_one(splits, "splits") > 1:
        raise TileError(
            f"splits works only with the schedulers split_k and heuristic, and not with {name}"
        )
    if order is not None:
        options["order"] = order
    if function in SCHEDULERS.values():
        made: Schedule = function(gemm, tile, workers, **options)
        if not isinstance(made.order, Bands):
            _ = made.positions  # so that a mistake is reported now
        return made
    takes(function, "a scheduler", "gemm", "tile", "workers")
    own = OwnSchedule(
        *checked(gemm, tile, workers, options.get("order", "along_n")), name, "", function
    )
    if not own.tiles * own.steps:  # no steps to deal out, though there may be zeros to store
        return built_in.data_parallel(gemm, tile, workers)
    _ = own.pieces
    return own
