"""Budgets on bytes, on-chip space and time, and where a kernel that breaks one spends too much."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from tilelab import units
from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import Tally, touches
from tilelab.checks.task import by_name
from tilelab.checks.verdict import Finding
from tilelab.errors import unknown
from tilelab.hardware import load_machine
from tilelab.model.pipes import Timeline, timeline
from tilelab.model.replay import replay_l2
from tilelab.model.work import blocks_of
from tilelab.trace.ops import READS, WRITES, Family, Op
from tilelab.trace.queues import longest_queue
from tilelab.trace.sectors import USUAL_LINE, USUAL_SECTOR, sector_bytes

HAVE_ADDRESSES = (Family.LOAD, Family.PRODUCT, Family.COPY)


def _allowed(field: str, run: Attempt) -> Any:
    """Worked out once for a trial, since a budget may count a whole launch of its own."""
    budget, known = getattr(run.task, field), run.trial.allowed
    if field not in known:
        values = {**run.trial.case, **run.trial.inputs}
        most = by_name(budget, values) if callable(budget) else budget
        for array in most if isinstance(most, Mapping) else ():
            if array not in run.task.axes:
                raise unknown("array", array, run.task.axes)
        known[field] = most
    return known[field]


def _busiest(run: Attempt) -> int:
    return max((sum(op.flops for op in group.ops) for group in run.trace.groups), default=0)


def _unshared(run: Attempt) -> Finding:
    grid = units.dims(run.trace.launches[0].grid)
    if run.grid_is_given:
        return Finding("over-budget", f"The check launches a grid of {grid}: give each its share.")
    return Finding(
        "over-budget", f"The grid is {grid}. Share the work more evenly, or among more programs."
    )


def _evicted(run: Attempt) -> Finding:
    replay = replay_l2(run.trace, run.task.machine)
    return Finding(
        "over-budget",
        f"L2 holds {replay.capacity:,} bytes, and serves {units.percent(replay.hit_rate)} of what "
        f"is loaded. Programs run in grid order, {replay.machine.cores} at a time.",
    )


def _blocks(run: Attempt) -> tuple[int, int]:
    """The bytes in a sector and in a cache line."""
    machine = run.task.machine and load_machine(run.task.machine)
    return blocks_of(machine) if machine and machine.costs else (USUAL_SECTOR, USUAL_LINE)


def _in_sectors(run: Attempt) -> Iterator[tuple[int, int, str, Op]]:
    """For each array that a launch reads, or writes: the bytes in sectors, and those asked for."""
    for launch, families in product(run.trace.launches, (READS, WRITES)):
        moved, used = sector_bytes(launch, families, _blocks(run)[0]), launch.moved(families)
        ops = [op for group in launch.groups for op in group.ops if op.family in families]
        for at, op in {op.array: op for op in reversed(ops)}.items():
            verb = "read from" if families is READS else "written to"
            yield moved[at], used[at], f"{verb} {launch.arrays[at].name}", op


def _part_sectors(run: Attempt) -> Finding:
    moved, used, what, op = max(_in_sectors(run), key=lambda one: one[0] - one[1])
    if moved <= used:
        mostly_reads = run.trace.bytes_read > run.trace.bytes_written
        return _repeats(run, "read" if mostly_reads else "written")
    return Finding(
        "over-budget",
        f"The {used:,} bytes that are {what}, in tiles of {units.dims(op.shape)} {op.dtype}, "
        f"take {moved:,} in sectors of {_blocks(run)[0]} bytes.",
        op.line,
    )


def _queues(run: Attempt) -> list[int]:
    return [longest_queue(launch, *_blocks(run)) for launch in run.trace.launches]


def _crowded(run: Attempt) -> Finding:
    queues = _queues(run)
    launch = run.trace.launches[int(np.argmax(queues))]
    op = next(op for group in launch.groups for op in group.ops if op.family is Family.ATOMIC)
    array, turns = launch.arrays[op.array], [f"{queue:,}" for queue in queues if queue]
    added = f" The launches' queues are added up: {' + '.join(turns)}." if len(turns) > 1 else ""
    return Finding(
        "over-budget",
        f"Atomics on {array.name}, of shape {units.dims(array.shape)}, wait for each other. A line "
        f"is {_blocks(run)[1] // array.dtype.itemsize} elements that lie side by side in memory, "
        f"and all of them share one queue.{added}",
        op.line,
    )


# A check's field: what it limits, how much a run spends, and where it goes.
BUDGETS: dict[str, tuple[str, Callable[[Attempt], int], Callable[[Attempt], Finding]]] = {
    "max_bytes_read": (
        "bytes read",
        lambda run: run.trace.bytes_read,
        lambda run: _repeats(run, "read"),
    ),
    "max_bytes_written": (
        "bytes written",
        lambda run: run.trace.bytes_written,
        lambda run: _repeats(run, "written"),
    ),
    "max_footprint": ("bytes on chip", lambda run: run.trace.footprint, lambda run: _fullest(run)),
    "max_program_flops": ("FLOPs in one program", _busiest, _unshared),
    "max_bytes_fetched": (
        "bytes from DRAM",
        lambda run: replay_l2(run.trace, run.task.machine).bytes_fetched,
        _evicted,
    ),
    "max_sector_bytes": (
        "bytes in whole sectors",
        lambda run: sum(moved for moved, *_ in _in_sectors(run)),
        _part_sectors,
    ),
    "max_queue": ("turns on one cache line", lambda run: sum(_queues(run)), _crowded),
}


def spending(run: Attempt) -> list[tuple[str, int, int]]:
    """(what, spent, allowed) for each budget that the check declares."""
    return [
        (what, measure(run), sum(most.values()) if isinstance(most, Mapping) else most)
        for field, (what, measure, _) in BUDGETS.items()
        if (most := _allowed(field, run)) is not None
    ]


def over_budget(run: Attempt) -> Finding | None:
    explain = {what: where for what, _, where in BUDGETS.values()}
    for what, spent, allowed in spending(run):
        if spent > allowed:
            finding = explain[what](run)
            opening = (
                f"The values are right, but {spent:,} {what} is over the budget of {allowed:,}."
            )
            return finding._replace(message=f"{opening}\n{finding.message}")
    return None


def unplaced(run: Attempt) -> Finding | None:
    """A tile that is left to tilelab, where the exercise is to place it."""
    for op in run.ops if run.task.must_place else ():
        if op.family in (Family.LOAD, Family.PRODUCT) and not op.place:
            message = "The values are right, but this exercise is to give every tile a space."
            return Finding("unplaced", message, op.line)
        chosen = op.family in HAVE_ADDRESSES and run.task.must_place == "addresses"
        if chosen and op.place and op.place.address is None:
            message = "The values are right, but this exercise is to give every tile an address."
            return Finding("unplaced", message, op.line)
    return None


def timing(run: Attempt) -> tuple[Timeline, float] | None:
    """The slowest program and the seconds that it is allowed, if the check has such a budget."""
    if run.task.max_seconds is None:
        return None
    return timeline(run.trace), _allowed("max_seconds", run)


def too_slow(run: Attempt) -> Finding | None:
    if (timed := timing(run)) is None:
        return None
    slowest, allowed = timed
    if slowest.seconds <= allowed:
        return None
    return Finding(
        "too-slow",
        f"The values are right, but a program takes {units.duration(slowest.seconds)} "
        f"(modelled, unvalidated), and the budget is {units.duration(allowed)}.\n"
        f"{slowest.hold_up()}",
    )


def _repeats(run: Attempt, verb: str) -> Finding:
    names = READS if verb == "read" else WRITES
    tallies = touches(run, names)
    shares = _allowed(f"max_bytes_{verb}", run)
    if isinstance(shares, Mapping) and (finding := _over_its_share(tallies, shares, verb)):
        return finding
    tallies.sort(key=lambda tally: -tally.excess_bytes)
    parts = []
    for tally in tallies:
        most, least = int(tally.times.max()), int(tally.times.min())
        often = "once" if most == 1 else f"{'' if most == least else 'up to '}{most} times"
        parts.append(f"each element of {tally.name} is {verb} {often}")
    text = "; ".join(parts)
    if verb == "read" and any(op.family is Family.ATOMIC for op in run.ops):
        text += ". An atomic reads each element that it changes"
    return Finding(
        "over-budget", f"{text[:1].upper()}{text[1:]}.", tallies[0].by_line.most_common(1)[0][0]
    )


def _over_its_share(tallies: list[Tally], shares: Mapping[str, int], verb: str) -> Finding | None:
    """Where data picks the elements, how often each is moved does not show which array is wrong."""
    over = [tally for tally in tallies if tally.nbytes > shares.get(tally.name, 0)]
    if not over:
        return None
    parts = (
        f"{tally.nbytes:,} bytes of {tally.name} are {verb}, and {shares.get(tally.name, 0):,} "
        "are enough."
        for tally in over
    )
    advice = "Look for a mask, a fill or a loop that lets in more than is needed."
    return Finding("over-budget", " ".join([*parts, advice]), over[0].by_line.most_common(1)[0][0])


def _fullest(run: Attempt) -> Finding:
    flow = max(run.trace.groups, key=lambda group: group.footprint).dataflow
    held = Counter(
        (op.shape, op.dtype, op.line, op.nbytes) for op in flow.held(int(np.argmax(flow.on_chip())))
    )
    kinds = sorted(held, key=lambda kind: -held[kind] * kind[3])
    parts = [
        f"{units.plural(held[shape, dtype, line, nbytes], 'tile')} of {units.dims(shape)} {dtype} "
        f"from line {line.number}"
        for shape, dtype, line, nbytes in kinds
    ]
    message = f"At its fullest a program holds {', '.join(parts)}."
    return Finding("over-footprint", message, kinds[0][2])
