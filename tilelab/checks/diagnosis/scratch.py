"""Partial results that one launch leaves in a scratch array, and that the next does not use."""

from dataclasses import replace

import numpy as np

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import described, touches
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.diagnosis.reductions import live_ops, matters, thrown_away
from tilelab.checks.diagnosis.shrinking import tile_sides
from tilelab.checks.verdict import Finding
from tilelab.trace.ops import WRITES, Family

PREFIX = "the scratch array "


def lost_parts(evidence: Evidence) -> Finding | None:
    run = evidence.run
    stored = [one for one in touches(run, WRITES) if one.name.startswith(PREFIX)]
    if len(stored) != 1 or not _ignores_terms(run):
        return None
    name, written = stored[0].name.removeprefix(PREFIX), stored[0].times > 0
    loaded, used = (
        [x for x in tallies if x.name.startswith(PREFIX) and x.times.shape == written.shape]
        for tallies in (touches(run, [Family.LOAD]), touches(run, [Family.LOAD], live_ops))
    )
    unread = written & (loaded[0].times == 0) if loaded else written
    if unread.any():
        return Finding(
            "never-read",
            f"One kernel writes {described(name, unread)[0]}, and no later one loads it, so those "
            "partial sums never reach the result.",
            loaded[0].line if loaded else stored[0].line,
        )
    lost = written & (used[0].times == 0) if used else written
    if lost.any():
        return thrown_away(run, f"The result takes nothing from {described(name, lost)[0]}")
    return None


def _ignores_terms(run: Attempt) -> bool:
    """Whether some terms of the sum can be made NaN, and leave the outputs just as they were."""
    sides = tile_sides(run)
    for name, values in run.trial.inputs.items():
        for axis, label in enumerate(run.task.axes[name]):
            summed = label in run.task.reduced and label in sides and values.dtype.kind == "f"
            for at in range(0, values.shape[axis], sides[label]) if summed else ():
                terms = np.indices(values.shape)[axis] == at
                spoilt = {**run.trial.inputs, name: np.where(terms, np.nan, values)}
                left = run.again(trial=replace(run.trial, inputs=spoilt)).arrays
                same = all(np.array_equal(left[x], run.arrays[x]) for x in run.task.outputs)
                if same and matters(run, name, terms):
                    return True
    return False
