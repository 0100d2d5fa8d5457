"""Checking a kernel against a numpy specification and budgets."""

from dataclasses import replace
from typing import Any

import numpy as np

from tilelab import units
from tilelab.checks import budgets, honesty
from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis import diagnose, races, wrong_elements
from tilelab.checks.diagnosis.repairing import with_saving
from tilelab.checks.execution import Runner, Stopped
from tilelab.checks.looping import Runaway
from tilelab.checks.sealed import OutsideLanguage
from tilelab.checks.task import Task
from tilelab.checks.verdict import FAILED, PASSED, Finding, Verdict, WrongElements, not_attempted


class KernelCheck(Task):
    """An exercise whose answer is a kernel, or a function that launches kernels.

    The answer is called with the `inputs`, then the `outputs`, then those values of a case that
    are no array's size. docs/checks.md describes every field.

    >>> import tilelab as tl
    >>> check = KernelCheck("double", inputs={"x": "n"}, outputs={"y": "n"},
    ...                     spec=lambda x: 2 * x, cases=[dict(n=10, size=4)])
    >>> @tl.kernel
    ... def kernel(x, y, size):
    ...     tl.store(y, tl.program_id(0), 2 * tl.load(x, tl.program_id(0), size))
    >>> print(check.run(lambda x, y, size: kernel[len(x) // size](x, y, size)).message)
    y[4:6] was never written: the grid has 1 program and needs 2.
    """

    def run(self, answer: Any, seed: int = 0) -> Verdict:
        """Step `answer` on every case, in shuffled program order, on inputs drawn from `seed`."""
        if answer is None:
            return not_attempted(self.name, self.points)
        runner, runs = Runner.of(answer), []
        for trial in self.trials(seed):
            runs.append(run := Attempt(self, runner, trial))
            if run.error and run.error.is_a(NotImplementedError):
                return not_attempted(self.name, self.points, run.error.finding)
            if run.error and run.error.is_a(Runaway):
                return self._failed(run, run.error.finding)
            if run.error and run.error.is_a(OutsideLanguage):
                return self._failed(run, run.error.finding._replace(cause=honesty.OUTSIDE))
            if not run.error and (
                finding := honesty.not_own_work(run) or honesty.changed_input(run)
            ):
                return self._failed(run, finding)
            if not run.right:
                return self._diagnosed(run)
            if finding := races.order_dependence(run):
                return self._failed(run, finding)
        for run in runs:  # only now, since "the values are right" has to hold for every case
            if (
                finding := honesty.help_from_python(run)
                or budgets.unplaced(run)
                or run.unexportable()
            ):
                return self._failed(run, finding)
            if finding := budgets.over_budget(run) or budgets.too_slow(run):
                return self._failed(run, with_saving(run, finding))
        return self._passed(runs[0], len(runs))

    def redrawn(self, answer: Any, seed: int) -> Verdict:
        """The verdict with another seed, on an answer that has passed."""
        return self.run(answer, seed)

    def _diagnosed(self, run: Attempt) -> Verdict:
        """The answer has failed already, and nothing here can change that."""
        mistake, telling = self._mistake(run)
        run.runner.begin_diagnosis()
        try:
            if mistake and telling and self._throughout(run, mistake):
                return self._failed(run, mistake, wrong_elements(run))
            small, finding = diagnose(run)
            if mistake and finding.cause == "unknown":
                return self._failed(run, mistake, wrong_elements(run))
            return self._failed(small, finding, wrong_elements(small))
        except Stopped:
            if run.error:
                return self._failed(run, run.error.finding)
            wrong = " and ".join(run.wrong)
            message = f"{wrong} has wrong values. The search for the cause was cut short."
            return self._failed(run, Finding("unknown", message), wrong_elements(run))

    def _throughout(self, run: Attempt, mistake: Finding) -> bool:
        """Whether it fits every case. On one, another slip may give the same values by chance."""
        wrong = replace(self, spec=(self.mistakes or {})[mistake.message])
        others = (run.again(trial=trial) for trial in self.trials(run.trial.seed))
        return all(
            one.error is None and _gives(one, wrong.solve(one.trial.inputs, one.trial.case))
            for one in others
        )

    def _mistake(self, run: Attempt) -> tuple[Finding | None, bool]:
        """The first of `mistakes` that gives just the answer's values, and whether that is proof.

        Any number of bugs give nothing but NaN, so a mistake that does is only a last resort.
        """
        if run.error is not None or not self.mistakes:
            return None, False
        for message, spec in self.mistakes.items():
            values = replace(self, spec=spec).solve(run.trial.inputs, run.trial.case)
            does_harm = any(run.trial.wrong(name, values[name]).any() for name in values)
            if does_harm and _gives(run, values):
                telling = any(np.isfinite(x).any() for x in values.values())
                return Finding("known-mistake", message), telling
        return None, False

    def _failed(
        self, run: Attempt, finding: Finding, marked: WrongElements | None = None
    ) -> Verdict:
        return Verdict(
            self.name,
            FAILED,
            self.points,
            finding.message,
            finding.cause,
            finding.line,
            case=str(run.trial),
            trace=run.trace if run.error is None and run.trace.launches else None,
            marks=marked,
        )

    def _passed(self, first: Attempt, runs: int) -> Verdict:
        message = f"The values are right, in {units.plural(runs, 'run')}."
        spent = [f"{n:,} {what} of {most:,} allowed" for what, n, most in budgets.spending(first)]
        if spent:
            message += f"\nCounted in the first: {'; '.join(spent)}."
        if timed := budgets.timing(first):
            taken, allowed = units.duration(timed[0].seconds), units.duration(timed[1])
            message += f"\nModelled, unvalidated: a program takes {taken} of {allowed} allowed."
        case = str(first.trial) if spent or timed else ""
        return Verdict(self.name, PASSED, self.points, message, case=case, trace=first.trace)


def _gives(run: Attempt, values: dict[str, Any]) -> bool:
    trial = replace(run.trial, expected=values)
    return not any(trial.wrong(name, run.arrays[name], 100).any() for name in values)
