"""Experiments on where tiles are loaded from and stored to."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tilelab import units
from tilelab.checks.attempt import Attempt, launch_line
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.diagnosis.shrinking import shrink
from tilelab.checks.patches import Access, Patch
from tilelab.checks.verdict import Finding
from tilelab.language.addressing import OutsideArray
from tilelab.trace.ops import Family, Line


def _two_dimensional(run: Attempt) -> list[Access]:
    """The accesses with two axes to mix up. The one that failed, or else the last, comes first."""
    accesses = [access for access, tile in run.seen.accesses.items() if len(tile) > 1]
    latest = run.seen.latest[0] if run.seen.latest else None
    return sorted(accesses, key=lambda access: access != latest)


def _also(lines: Iterable[Line], named: Line) -> str:
    others = sorted({line.number for line in lines} - {named.number})
    return f" The same goes for line {', '.join(map(str, others))}." if others else ""


def offset_as_index(evidence: Evidence) -> Finding | None:
    """An offset used as a tile index always runs off the array. Repair each place where it does."""
    patch, run = Patch(order="forwards"), evidence.run
    first = None
    while (run := run.again(patch)).error and run.error.is_a(OutsideArray) and run.seen.latest:
        access, index, tile = run.seen.latest
        sides = zip(index, tile, run.seen.arrays[access].shape, strict=True)
        axes = [a for a, (at, side, n) in enumerate(sides) if at * side >= n and at % side == 0]
        repairs = {(access, axis) for axis in axes} - patch.divided
        if not repairs or access.call in ("view", "assemble"):
            return None
        first = first or (access, index[axes[0]], tile[axes[0]])
        patch = replace(patch, divided=patch.divided | repairs)
    if first is None or not evidence.cured_by(patch):
        return None
    access, given, side = first
    also = _also([place.line for place, _ in patch.divided], access.line)
    return Finding(
        "offset-as-index",
        f"tl.{access.call} is given an element offset into {access.array} where it takes a tile "
        f"index: {given} means tile number {given}, which would start at element {given * side}. "
        f"The tile that starts at element {given} is number {given // side}.{also}",
        access.line,
    )


def index_as_offset(evidence: Evidence) -> Finding | None:
    """Tried at one access, along one of the check's axes, and everywhere."""
    run = evidence.run
    suspects: dict[object, list[tuple[Access, int]]] = defaultdict(list)
    for access, tile in run.seen.accesses.items():
        labels = run.task.axes.get(run.name_of(run.seen.arrays[access]) or "", [])
        for axis in range(len(tile)) if access.call in ("view", "assemble") else ():
            for key in (access, (access, axis), *labels[axis : axis + 1], None):
                suspects[key].append((access, axis))
    for places in dict.fromkeys(map(tuple, suspects.values())):
        if evidence.cured_by(Patch(multiplied=frozenset(places))):
            access = places[0][0]
            return Finding(
                "index-as-offset",
                f"tl.{access.call} is given a tile index into {access.array} where it takes an "
                "element offset. Multiply the index by the tile's side.",
                access.line,
            )
    return None


def step_as_offset(evidence: Evidence) -> Finding | None:
    """The same slip in tl.extract. Tried on each line, and on all of them."""
    extracts = sorted(evidence.run.seen.extracts)
    for lines in dict.fromkeys([*((line,) for line in extracts), tuple(extracts)]):
        if lines and evidence.cured_by(Patch(windows=frozenset(lines))):
            return Finding(
                "index-as-offset",
                "tl.extract is given the window's number where it takes an element offset. "
                f"Multiply the number by the window's side.{_also(lines, lines[0])}",
                lines[0],
            )
    return None


def swapped_indices(evidence: Evidence) -> Finding | None:
    run = evidence.run
    if evidence.cured_by(Patch(swapped_grid=True)):
        launches = run.again(Patch(swapped_grid=True)).trace.launches
        store = next((access.line for access in run.seen.accesses if not access.reads), None)
        return Finding(
            "swapped-indices",
            "The grid's axes are in one order and the kernel uses tl.program_id in the other. "
            "With the grid's last two axes exchanged, the result is right.",
            launch_line(launches[0]) or store,
        )
    for access in _two_dimensional(run):
        if evidence.cured_by(Patch(swapped=access)):
            return Finding(
                "swapped-indices",
                f"The two indices into {access.array}, of shape "
                f"{units.dims(run.seen.arrays[access].shape)}, are the wrong way round. "
                "With them exchanged, the result is right.",
                access.line,
            )
    return None


def wrong_id(evidence: Evidence) -> Finding | None:
    seen = evidence.run.seen
    for access, tile in seen.accesses.items():
        for axis, grid_axis in itertools.product(range(len(tile)), range(seen.grid_axes)):
            if evidence.cured_by(Patch(by_id=(access, axis, grid_axis))):
                which = ("first ", "second ", "third ", "fourth ", "")[min(axis, 4)] * (
                    len(tile) > 1
                )
                return Finding(
                    "wrong-index",
                    f"The {which}index into {access.array} picks the wrong tile. "
                    f"With tl.program_id({grid_axis}) there, the result is right.",
                    access.line,
                )
    return None


def missing_transpose(evidence: Evidence) -> Finding | None:
    """Tried with square tiles, on which a transpose can be slipped in without changing a shape."""
    original = evidence.original
    arguments = original.task.arguments(original.trial.case)
    used = {side for tile in original.seen.accesses.values() for side in tile}
    sides = {name: n for name, n in arguments.items() if type(n) is int and n > 1 and n in used}
    case = {**original.trial.case, **dict.fromkeys(sides, min(sides.values(), default=0))}
    if any(case[name] != sides[name] for name in original.task.tied & set(sides)):
        return None
    if (square := original.on(case)).right:
        return None
    on_squares = Evidence(shrink(square), square, on_every_case=False)
    for access, swapped in itertools.product(_two_dimensional(square), (False, True)):
        patch = Patch(transposed=access, swapped=access if swapped else None)
        if on_squares.cured_by(patch):
            ops = square.again(patch).ops
            reduction = next((op for op in ops if op.family is Family.REDUCTION), None)
            if (
                reduction
                and access.reads
                and not swapped
                and all(op.family is not Family.PRODUCT for op in ops)
            ):
                advice = "axis=0 runs down a tile's columns, and axis=1 along its rows."
                text = f"The {reduction.name} is taken along the wrong axis of the tile: {advice}"
                return Finding("wrong-axis", text, reduction.line)
            way = "loaded from" if access.reads else "stored to"
            index = ", and its two indices and sides exchanged" if swapped else ""
            return Finding(
                "missing-transpose",
                f"The tile {way} {access.array} is the wrong way round. On square tiles the "
                f"result is right with it transposed (by .T, which .reshape is not){index}.",
                access.line,
            )
    return None
