"""Why did a kernel give wrong values? Only causes that the evidence proves are named.

An *experiment* proves its cause by making the kernel right. A *fact*, such as an element that was
never written, is read off the trace and is enough to make any kernel wrong.
"""

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis import addressing, arithmetic, coverage, races, reductions
from tilelab.checks.diagnosis.differences import difference
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.diagnosis.shrinking import shrink
from tilelab.checks.patches import Patch
from tilelab.checks.verdict import Finding, WrongElements
from tilelab.trace.ops import WRITES

ADDRESSING = (
    addressing.offset_as_index,
    addressing.swapped_indices,
    addressing.wrong_id,
    addressing.missing_transpose,
)
VALUES = (
    arithmetic.narrow_accumulator,
    arithmetic.integer_accumulator,
    races.not_zeroed,
    races.plain_stores,
    arithmetic.wrong_fill,
    *ADDRESSING,
    addressing.index_as_offset,
    addressing.step_as_offset,
    arithmetic.accumulator_twice,
    arithmetic.on_each_partial_sum,
    arithmetic.wrong_start,
    races.collision,
    coverage.never_written,
    reductions.lost_terms,
)


def diagnose(original: Attempt) -> tuple[Attempt, Finding]:
    """The smallest failing run that was found, and what is wrong in it."""
    evidence = Evidence(shrink(original), original)
    run = evidence.run
    for suspect in ADDRESSING if run.error else VALUES:
        if finding := suspect(evidence):
            return run, finding
    return run, run.error.finding if run.error else difference(run)


def wrong_elements(run: Attempt) -> WrongElements | None:
    """The wrong elements of the first wrong output. After an error: of the programs that ran."""
    if crashed := run.error is not None:
        run = run.again(Patch(carry_on=True))
    if run.error or not run.wrong:
        return None
    name, wrong = next(iter(run.wrong.items()))
    if crashed and len(run.trace.launches) > 1:  # later launches have only spread the damage
        return None
    stores = [tally for tally in coverage.touches(run, WRITES) if tally.name == name]
    if not stores:
        return WrongElements(name, wrong, wrong, ())
    tile = stores[0].tile if len(stores[0].tile) == wrong.ndim else ()
    return WrongElements(name, wrong, wrong & (stores[0].times == 0), tile)
