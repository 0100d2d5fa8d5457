"""Experiments on how the work is shared among the programs."""

import itertools

import numpy as np

from tilelab import units
from tilelab.checks.attempt import launch_line
from tilelab.checks.diagnosis.evidence import Evidence, sound
from tilelab.checks.diagnosis.shrinking import tile_sides
from tilelab.checks.patches import Patch
from tilelab.checks.verdict import Finding
from tilelab.language.addressing import OutsideArray
from tilelab.trace.ops import WRITES


def surplus(evidence: Evidence) -> Finding | None:
    """The program that fails is beyond all those that write, and the result needs none like it."""
    run, carry_on = evidence.run, Patch(carry_on=True)
    if not (run.error and run.error.is_a(OutsideArray) and evidence.cured_by(carry_on)):
        return None
    launch = run.again(carry_on).trace.launches[len(run.trace.launches)]
    writers = [one for one in launch.groups if any(op.family in WRITES for op in one.ops)]
    if not writers or not (line := launch_line(launch)):
        return None
    needed = np.max([[np.max(ids) + 1 for ids in one.ids] for one in writers], axis=0)
    if all(run.seen.program < needed):
        return None
    return Finding(
        "wrong-grid",
        f"The grid that the launcher asks for is too large: it is {units.dims(launch.grid)}, and "
        f"needs to be {units.dims(needed.tolist())}. The extra programs have no tile to work on, "
        "and without them the result is right.",
        line,
    )


def uneven(evidence: Evidence) -> Finding | None:
    """It is right just when an axis has a number of tiles that one of its arguments divides."""
    run = evidence.run
    case, sides = run.trial.case, tile_sides(run)
    free = {name: n for name, n in run.task.arguments(case).items() if name not in run.task.tied}
    for name, parts in free.items():
        for axis, side in sides.items() if type(parts) is int and 1 < parts <= 8 else ():
            even = itertools.product((parts, parts + 1), (1, 2, 3))
            runs = (run.on({**case, name: n, axis: n * x * side}) for n, x in even)
            if not all(sound(one) and tile_sides(one)[axis] == side for one in runs):
                continue
            odd = (parts + 1, 2 * parts + 1, 3 * parts - 1)
            failures = [x for n in odd if not (x := run.on({**case, axis: n * side})).right]
            if not failures:
                continue
            tiles = failures[0].trial.case[axis] // side
            harm = "the last shares run past the end" if run.error else "the rest are left out"
            loads = (access for access in run.seen.accesses if access.reads)
            return Finding(
                "uneven-shares",
                f"The tiles along {axis} are shared out as if {name}={parts} divided their number. "
                f"The result is right with {parts}, {2 * parts} or {3 * parts} of them, and wrong "
                f"with {tiles}, where {harm}. Look at the bounds of the loop: shares cannot all "
                "be the same size.",
                next((access.line for access in loads), None),
            )
    return None
