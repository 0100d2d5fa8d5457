"""Inputs that the answer depends on and that never reach it: not loaded, or loaded and lost."""

from collections import Counter

import numpy as np

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import Tally, described, touches
from tilelab.checks.diagnosis.evidence import Evidence
from tilelab.checks.verdict import Finding
from tilelab.dtypes import Array
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, Family


def live_ops(launch: Launch, group: Group) -> set[int]:
    """The ops whose values end up in memory, and are not stored over by the same program."""
    live: set[int] = set()
    stored: dict[int, list[int]] = {}  # per array: later stores, with no read of it in between
    for at in reversed(range(len(group.ops))):
        op = group.ops[at]
        covered = (
            op.family in WRITES
            and op.start
            and any(
                group.ops[later].shape == op.shape
                and all(map(np.array_equal, group.ops[later].start, op.start))
                for later in stored.get(op.array, [])
            )
        )
        if (op.family in WRITES and not covered) or op.family in (Family.SCALAR, Family.FUSED):
            live.add(at)
        if op.family is Family.STORE and not op.is_irregular:
            stored.setdefault(op.array, []).append(at)
        elif op.family is Family.LOAD:
            for array in next(aliases for aliases in launch.aliases if op.array in aliases):
                stored.pop(array, None)
        if at in live:
            live.update(op.operands)
    return live


def _by_name(tallies: list[Tally]) -> dict[str, Tally]:
    return {tally.name: tally for tally in tallies}


def lost_terms(evidence: Evidence) -> Finding | None:
    run = evidence.run
    loaded, used = _by_name(touches(run, READS)), _by_name(touches(run, READS, live_ops))
    for name, values in run.trial.inputs.items():
        nothing = np.ones(values.shape, bool)
        unread = loaded[name].times == 0 if name in loaded else nothing
        lost = (used[name].times == 0 if name in used else nothing) & ~unread
        if lost.any() and matters(run, name, lost):
            return thrown_away(run, _missed(run, name, lost)[0])
        if unread.any() and matters(run, name, unread):
            unread = _needed(run, name, unread) if run.task.has_indices else unread
            what, whole_terms = _missed(run, name, unread)
            lines = list(loaded[name].by_line) if name in loaded else []
            region, line = described(name, unread)[0], lines[0] if len(lines) == 1 else None
            if whole_terms:
                return Finding("dropped-tail", f"{what}: {region} was never loaded.", line)
            return Finding(
                "never-read", f"{region} was never loaded, and the result depends on it.", line
            )
    return None


def matters(run: Attempt, name: str, mask: Array) -> bool:
    """Whether the right answer changes when these elements of an input do."""
    inputs, old = run.trial.inputs, run.trial.inputs[name]
    if name in run.task.recipes and old.dtype.kind != "f":  # indices have to stay in their range
        others = [old.min(), old.max()]
    else:
        far = 5 * (1 + abs(old := old.astype(float)).max())
        others = [old + far, old - far]
    for new in others:
        try:
            moved = run.task.solve({**inputs, name: np.where(mask, new, old)}, run.trial.case)
        except (IndexError, ValueError):  # they no longer agree with another input
            continue
        if any(run.trial.wrong(output, values).any() for output, values in moved.items()):
            return True
    return False


def _needed(run: Attempt, name: str, mask: Array) -> Array:
    """Whole rows or columns of the mask that matter, or else what is left without them.

    A right answer, too, skips the rows that no index picks.
    """
    rest = mask
    for axis in range(mask.ndim):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        whole = mask & mask.all(axis=others, keepdims=True)
        if whole.any() and matters(run, name, whole):
            return whole
        rest = rest & ~whole
    return rest if rest.any() else mask


def _missed(run: Attempt, name: str, mask: Array) -> tuple[str, bool]:
    """The loss in words, and whether it is some whole terms of a sum."""
    # With indices, an axis that no output has may be picked from, and not summed.
    for axis, label in enumerate(() if run.task.has_indices else run.task.axes[name]):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        terms = np.flatnonzero(mask.all(axis=others))
        if label in run.task.reduced and len(terms) and np.ptp(terms) + 1 == len(terms):
            span = f"{terms[0]}..{terms[-1]}" if len(terms) > 1 else terms[0]
            return f"Every output tile missed {label} = {span}", len(terms) < mask.shape[axis]
    return f"The result takes nothing from {described(name, mask)[0]}", False


def thrown_away(run: Attempt, what: str) -> Finding:
    """Find where the chain that should have carried those values is cut."""
    flows = [(g.ops, live_ops(one, g)) for one in run.trace.launches for g in one.groups]
    ops, live = max(flows, key=lambda flow: len(flow[0]) - len(flow[1]))
    consumed = {operand for op in ops for operand in op.operands}
    times = Counter((op.name, op.line) for op in ops)
    dead = [op for at, op in enumerate(ops) if at not in live]
    ends = [op for at, op in enumerate(ops) if at not in live and at not in consumed]
    end = next((op for op in ends if op.operands), ends[0])
    starts = [ops[x] for op in dead for x in op.operands if ops[x].name in ("zeros", "full")]
    cause, line = "accumulator-overwritten", end.line
    if reset := next((op for op in starts if times[op.name, op.line] > 1), None):
        cause, line = "accumulator-reset", reset.line
        why = "the accumulator is made afresh inside the loop"
    elif end.family in WRITES:
        why = "each store in the loop replaces the one before"
    elif any((ops[at].name, ops[at].line) == (end.name, end.line) for at in live):
        why = "each time round the loop, a new value replaces the running one"
        if end.family is Family.LOAD:
            why = "only the last is used. Is the line that uses them outside the loop?"
    elif any((x[at].name, x[at].line) == (end.name, end.line) for x, used in flows for at in used):
        cause = "unused-result"
        why = "some programs never use the result of this line. Does their loop run no times?"
    else:
        cause = "unused-result"
        why = "the result of this line never reaches a store. Is it assigned, and then stored?"
    return Finding(
        cause, f"{what}. Those values were loaded, but {why}" + "." * (why[-1] != "?"), line
    )
