"""One run of an answer on one trial, beside what it should have given."""

import contextlib
import io
from dataclasses import replace
from functools import cached_property

import numpy as np

from tilelab.checks.execution import Job, Runner
from tilelab.checks.patches import Patch
from tilelab.checks.scratch import junk
from tilelab.checks.task import Case, Task, Trial, by_name
from tilelab.checks.verdict import Finding
from tilelab.dtypes import Array
from tilelab.executors.call import PACKAGE
from tilelab.hardware import load_machine
from tilelab.trace.launch import Launch
from tilelab.trace.ops import Family, Line, Op
from tilelab.trace.summary import Trace

AS_WRITTEN = Patch()


def launch_line(launch: Launch) -> Line | None:
    """The line of a launch, unless it was the check that launched the kernel."""
    return None if launch.line is None or launch.line.file.startswith(PACKAGE) else launch.line


class Attempt:
    """Making one steps the answer, in shuffled order unless the patch says otherwise."""

    def __init__(self, task: Task, runner: Runner, trial: Trial, patch: Patch = AS_WRITTEN) -> None:
        self.task, self.runner, self.trial = task, runner, trial
        self.outcome = outcome = runner.execute(_job(task, trial, patch))
        self.arrays, self.seen, self.error = outcome.arrays, outcome.seen, outcome.error
        self.name_of = outcome.name_of
        self.trace = Trace("step")
        for launch in outcome.launches:
            self.trace.add(launch)

    @property
    def ops(self) -> list[Op]:
        return [op for group in self.trace.groups for op in group.ops]

    @property
    def grid_is_given(self) -> bool:
        """Whether the answer is a bare kernel, so that no advice about launching can be taken."""
        return any(launch_line(launch) is None for launch in self.trace.launches)

    @cached_property
    def wrong(self) -> dict[str, Array]:
        """For each output that has wrong elements, a mask of them."""
        added = dict.fromkeys(self.task.outputs, 0)  # each atomic add rounds to the output's dtype
        for launch in self.trace.launches:
            for array, nbytes in zip(launch.arrays, launch.moved([Family.ATOMIC]), strict=True):
                if nbytes and (name := self.name_of(array)) in added:
                    added[name] += nbytes // self.arrays[name].nbytes
        masks = {n: self.trial.wrong(n, self.arrays[n], max(1, added[n])) for n in added}
        return {name: mask for name, mask in masks.items() if mask.any()}

    @property
    def right(self) -> bool:
        """Whether it ran to its end and left the right values."""
        return self.error is None and not self.wrong

    def on(self, case: Case) -> "Attempt":
        """The same answer, on inputs of the same kind and other sizes."""
        return self.again(trial=self.task.trial(case, self.trial.draw, self.trial.seed))

    def again(self, patch: Patch = AS_WRITTEN, trial: Trial | None = None) -> "Attempt":
        """The same answer, patched or on another trial. What it prints is thrown away."""
        with contextlib.redirect_stdout(io.StringIO()):
            return Attempt(self.task, self.runner, trial or self.trial, patch)

    def replayed_on(self, other: Trial) -> dict[str, Array]:
        """What this run's launches leave when they are played back alone on other inputs."""
        job = _job(self.task, self.trial, AS_WRITTEN)
        job = replace(job, replay=_fresh_arrays(self.task, other), kept=list(self.task.inputs))
        with contextlib.redirect_stdout(io.StringIO()):
            return self.runner.execute(job).arrays

    def unexportable(self) -> Finding | None:
        """Why `tl.to_triton` refuses one of this run's launches, if the check asks for that."""
        if not self.task.must_export:
            return None
        job = replace(_job(self.task, self.trial, AS_WRITTEN), export=True)
        with contextlib.redirect_stdout(io.StringIO()):
            error = self.runner.execute(job).error
        message = "The values are right, but tl.to_triton {}"
        return Finding("unexportable", message.format(error.finding.message)) if error else None


def _job(task: Task, trial: Trial, patch: Patch) -> Job:
    return Job(
        task.name,
        _fresh_arrays(task, trial, zeroed=patch.zeroed),
        list(task.arguments(trial.case).values()),
        by_name(task.grid, trial.case) if task.grid else None,
        trial.seed,
        patch,
        summed=[name for name in task.inputs if set(task.axes[name]) & set(task.reduced)],
        machine=None if task.machine is None else load_machine(task.machine),
    )


def _fresh_arrays(task: Task, trial: Trial, *, zeroed: bool = False) -> dict[str, Array]:
    """Copies of the inputs, and outputs full of a value that shows where nothing was written."""
    arrays = {name: values.copy() for name, values in trial.inputs.items()}
    for name in [name for name in task.outputs if name not in arrays]:
        dtype = task.dtype_of(name)
        value = 0 if zeroed or task.zeroed else junk(dtype)
        arrays[name] = np.full(task.shape_of(name, trial.case), value).astype(dtype)
    return arrays
