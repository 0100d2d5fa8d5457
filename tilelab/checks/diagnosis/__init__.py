"""Why did a kernel give wrong values? Only causes that the evidence proves are named.

An *experiment* proves its cause by making the kernel right. A *fact*, such as an element that was
never written, is read off the trace and is enough to make any kernel wrong.
"""

from collections.abc import Callable, Iterable

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis import (
    addressing,
    arithmetic,
    coverage,
    races,
    reductions,
    scratch,
    sharing,
)
from tilelab.checks.diagnosis.differences import difference
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.diagnosis.repairing import repair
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
    arithmetic.wrong_fill,
    *ADDRESSING,
    races.plain_stores,
    addressing.index_as_offset,
    addressing.step_as_offset,
    arithmetic.accumulator_twice,
    arithmetic.on_each_partial_sum,
    arithmetic.wrong_start,
)
SHARING = (sharing.surplus, sharing.uneven)
FACTS = (races.collision, coverage.never_written, reductions.lost_terms, scratch.lost_parts)

# A fact is only a symptom, unless the mend that is found is one of these, and so bears it out.
BORNE_OUT = {
    "dropped-tail": ("wrong-loop",),
    "short-grid": ("wrong-grid",),
    "accumulator-overwritten": ("accumulator-overwritten",),
    "accumulator-reset": ("misplaced-line",),
}


def diagnose(original: Attempt) -> tuple[Attempt, Finding]:
    """The smallest failing run that was found, and what is wrong in it."""
    evidence = Evidence(shrink(original), original)
    run = evidence.run
    padding = [arithmetic.wrong_fill] * run.task.has_indices  # it may become a bad index
    if finding := _first(evidence, (*ADDRESSING, *padding) if run.error else VALUES):
        return run, finding
    if run.error:
        why = repair(evidence, run.error.finding) or _first(evidence, SHARING)
        return run, _after_error(run.error.finding, why)
    mend = repair(evidence, fact := _first(evidence, FACTS))
    if fact and mend and mend.cause in BORNE_OUT.get(fact.cause, ()):
        return run, Finding(fact.cause, f"{fact.message}\n{mend.message}", mend.line)
    if fact and not mend and (shares := sharing.uneven(evidence)):
        return run, shares
    return run, mend or fact or difference(run)


def _first(
    evidence: Evidence, suspects: Iterable[Callable[[Evidence], Finding | None]]
) -> Finding | None:
    return next(filter(None, (suspect(evidence) for suspect in suspects)), None)


def _after_error(error: Finding, why: Finding | None) -> Finding:
    """The cause comes first, since the line that raised the error may be blameless."""
    if why is None:
        return error
    if error.cause != "error":  # a rule of the on-chip memories, which says what is wrong
        if why.cause == "misplaced-line":  # a shorter life hides a wrong address, too
            return error
        return Finding(error.cause, f"{error.message}\n{why.message}", why.line)
    return why._replace(
        message=f"{why.message}\nAs it is, it stops with this error: {error.message}"
    )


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
