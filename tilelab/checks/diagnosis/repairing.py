"""What a kernel with a changed text has to do, before that change is believed."""

import contextlib
from functools import partial
from itertools import chain

from tilelab.checks import budgets
from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis import mends
from tilelab.checks.diagnosis.evidence import Evidence, sound
from tilelab.checks.diagnosis.mends.order import Clue
from tilelab.checks.execution import Runner, Stopped
from tilelab.checks.verdict import Finding
from tilelab.language.addressing import OutsideArray
from tilelab.trace.ops import Family

GAPS = ("dropped-tail", "never-read", "never-written", "short-grid", "order-dependent")


def repair(evidence: Evidence, symptom: Finding | None) -> Finding | None:
    """One huge tile would hide any slip in a loop. So a mend keeps to the budgets and the tiles."""
    original = evidence.original
    task, trial = original.task, original.trial
    arguments = [x for x in task.arguments(trial.case).values() if type(x) is int]
    usual = [1, *_sides(original), *arguments]
    loads = (
        [op.line for op in one.ops if op.family is Family.LOAD] for one in original.trace.groups
    )
    if all(len(set(lines)) == len(lines) for lines in loads):  # no loop was seen, to be hidden
        usual += trial.case.values()

    def promising(runner: Runner) -> bool:
        return sound(Attempt(task, runner, evidence.smallest.trial))

    def keeps_its_tiles(runner: Runner) -> bool:
        if not sound(Attempt(task, runner, evidence.run.trial)):
            return False
        run = Attempt(task, runner, trial)
        kept = set() if original.error else _sides(original) & set(arguments)
        return sound(run) and kept <= _sides(run) and all(side in usual for side in _sides(run))

    clue = Clue(None, in_places=False)
    if symptom and original.error:
        clue = Clue(symptom.line, in_places=original.error.is_a(OutsideArray) or None)
    elif symptom:
        clue = Clue(symptom.line, in_places=symptom.cause in GAPS or None)
    used = getattr(getattr(task.spec, "__code__", None), "co_consts", ())
    clue = clue._replace(numbers=tuple(x for x in used if type(x) is float))
    return mends.search(
        original.runner, promising, keeps_its_tiles, partial(_passes, original), clue=clue
    )


def with_saving(run: Attempt, excess: Finding) -> Finding:
    """A finding about a budget, with a mend that meets the budget if there is one."""

    def promising(runner: Runner) -> bool:
        changed = Attempt(run.task, runner, run.trial)
        return _is_thrifty(changed) and _sides(changed) == _sides(run)

    run.runner.begin_diagnosis()
    with contextlib.suppress(Stopped):
        if mend := mends.search(
            run.runner, promising, partial(_passes, run), clue=Clue(excess.line)
        ):
            text = mend.message.replace("The result is right", "It meets the budget")
            return Finding(excess.cause, f"{excess.message}\n{text}", mend.line)
    return excess


def _passes(run: Attempt, runner: Runner) -> bool:
    trials = run.task.trials(run.trial.seed + 1)
    return all(_is_thrifty(Attempt(run.task, runner, trial)) for trial in trials)


def _is_thrifty(run: Attempt) -> bool:
    faults = (budgets.unplaced, budgets.over_budget, budgets.too_slow)
    return sound(run) and not any(fault(run) for fault in faults)


def _sides(run: Attempt) -> set[int]:
    return set(chain(*run.seen.accesses.values()))
