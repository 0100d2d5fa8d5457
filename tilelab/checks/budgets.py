"""Budgets on bytes and on-chip space, and where a kernel that breaks one spends too much."""

from collections import Counter

import numpy as np

from tilelab import units
from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import touches
from tilelab.checks.task import Budget, by_name
from tilelab.checks.verdict import Finding
from tilelab.trace.ops import READS, WRITES


def spending(run: Attempt) -> list[tuple[str, int, int]]:
    """(what, spent, allowed) for each budget that the check declares."""
    task, trace = run.task, run.trace
    budgets: list[tuple[str, int, Budget]] = [
        ("bytes read", trace.bytes_read, task.max_bytes_read),
        ("bytes written", trace.bytes_written, task.max_bytes_written),
        ("bytes on chip", trace.footprint, task.max_footprint),
    ]
    return [
        (what, spent, by_name(budget, run.trial.case) if callable(budget) else budget)
        for what, spent, budget in budgets
        if budget is not None
    ]


def over_budget(run: Attempt) -> Finding | None:
    for what, spent, allowed in spending(run):
        if spent > allowed:
            finding = _fullest(run) if what == "bytes on chip" else _repeats(run, what.split()[1])
            opening = (
                f"The values are right, but {spent:,} {what} is over the budget of {allowed:,}."
            )
            return finding._replace(message=f"{opening}\n{finding.message}")
    return None


def _repeats(run: Attempt, verb: str) -> Finding:
    names = READS if verb == "read" else WRITES
    tallies = touches(run, names)
    tallies.sort(key=lambda tally: -tally.excess_bytes)
    parts = []
    for tally in tallies:
        most, least = int(tally.times.max()), int(tally.times.min())
        often = "once" if most == 1 else f"{'' if most == least else 'up to '}{most} times"
        parts.append(f"each element of {tally.name} is {verb} {often}")
    text = "; ".join(parts)
    return Finding("over-budget", f"{text[:1].upper()}{text[1:]}.", tallies[0].line)


def _fullest(run: Attempt) -> Finding:
    groups = (group for launch in run.trace.launches for group in launch.groups)
    flow = max(groups, key=lambda group: group.footprint).dataflow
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
