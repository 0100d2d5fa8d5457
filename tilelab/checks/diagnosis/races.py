"""Results that depend on the order of the programs, or on what an output held beforehand."""

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import touches
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.patches import Patch
from tilelab.checks.verdict import Finding
from tilelab.language.indexed import SCATTER
from tilelab.trace.hazards import Hazard
from tilelab.trace.ops import READS, Family

REPLACES = "tl.scatter replaces what is there, so only one write counts"
ADVICE = {
    "write-write": "Whichever runs last wins.",
    "read-write": "What it reads depends on which of them runs first.",
    "atomic-store": "A store that comes late wipes out the additions before it.",
    "atomic-atomic": "Atomics of different kinds give different results in different orders.",
}


def _race(hazard: Hazard) -> Finding:
    return Finding(
        "order-dependent",
        f"The result depends on the order of the programs, and a chip promises none: {hazard}. "
        f"{ADVICE[hazard.kind]}",
        hazard.line,
    )


def collision(evidence: Evidence) -> Finding | None:
    run = evidence.run
    if finding := order_dependence(run):
        return finding
    for hazard in run.trace.hazards:
        if _is_scatter(run, hazard):
            text = f"{REPLACES}: {hazard}. Does its mask leave out the padding?"
            return Finding("order-dependent", text, hazard.line)
    return None


def _is_scatter(run: Attempt, hazard: Hazard) -> bool:
    return any(op.kind is SCATTER and op.line == hazard.line for op in run.ops)


def order_dependence(run: Attempt) -> Finding | None:
    """A hazard, unless it is only programs storing the same value, which does no harm."""
    hazards = sorted(run.trace.hazards, key=lambda hazard: hazard.kind == "write-write")
    if not hazards:
        return None
    if hazards[0].kind == "write-write":
        both_ways = [run.again(Patch(order=order)) for order in ("forwards", "backwards")]
        alike = all(
            x.arrays[name].tobytes() == run.arrays[name].tobytes()
            for x in both_ways
            for name in run.task.outputs
        )
        if alike or all(x.right for x in (run, *both_ways)):
            return None
    return _race(hazards[0])


def not_zeroed(evidence: Evidence) -> Finding | None:
    run = evidence.run
    for tally in touches(run, READS):
        if tally.name in run.wrong and evidence.cured_by(Patch(zeroed=True)):
            cure = f"Clear it first, with {tally.name}[...] = 0 or an earlier launch"
            return Finding(
                "not-zeroed",
                f"The kernel adds to what {tally.name} held before, and an output starts out full "
                f"of junk. {'Start from tl.zeros instead' if run.grid_is_given else cure}; then "
                "the result is right.",
                tally.line,
            )
    if len(run.trace.launches) > 1 and evidence.cured_by(Patch(zeroed=True)):
        return Finding(
            "not-zeroed",
            "Part of an array is read before anything is written there, and np.empty leaves it "
            "full of junk. If every array starts as zeros, the result is right.",
        )
    return None


def plain_stores(evidence: Evidence) -> Finding | None:
    for hazard in evidence.run.trace.hazards:
        if (
            hazard.kind == "write-write"
            and not _clears(evidence.run, hazard)
            and evidence.cured_by(Patch(atomic=hazard.line, zeroed=True))
        ):
            if _is_scatter(evidence.run, hazard):
                if evidence.run.grid_is_given and not evidence.run.task.zeroed:
                    continue  # there are no zeros to add to, so a mask or an index is wrong
                return Finding(
                    "split-k-stores",
                    f"{REPLACES}: {hazard}. With tl.scatter_add into zeros, the result is right.",
                    hazard.line,
                )
            return Finding(
                "split-k-stores",
                f"Each program holds only part of a sum, and they overwrite each other: {hazard}. "
                "With tl.atomic_add into a zeroed output, the result is right.",
                hazard.line,
            )
    return None


def _clears(run: Attempt, hazard: Hazard) -> bool:
    """Whether the stores that collide are of zeros, and so hold no part of a sum."""
    return any(
        op.family is Family.STORE
        and op.line == hazard.line
        and group.ops[op.operands[0]].name == "zeros"
        for group in run.trace.groups
        for op in group.ops
    )
