"""Running an answer once, on one trial."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.checks.patches import Observed, Patch, Patched
from tilelab.checks.sealed import Sealed
from tilelab.checks.task import Case, Task, Trial, by_name
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.executors import step
from tilelab.executors.call import Call, values_in
from tilelab.executors.kernel import Kernel
from tilelab.executors.recording import Recording, opened, recordings
from tilelab.language.arrays import Handle
from tilelab.trace.launch import Launch
from tilelab.trace.ops import Op
from tilelab.trace.summary import Trace

AS_WRITTEN = Patch()


@dataclass
class Attempt:
    task: Task
    answer: Any
    trial: Trial
    arrays: dict[str, Array]  # inputs and outputs, as the answer left them
    trace: Trace = field(default_factory=lambda: Trace("step"))
    seen: Observed = field(default_factory=Observed)
    error: BaseException | None = None

    @property
    def calls(self) -> list[Call]:
        """One for each launch in the trace."""
        return self.trace._memory

    @property
    def ops(self) -> list[Op]:
        return [op for launch in self.trace.launches for group in launch.groups for op in group.ops]

    @cached_property
    def wrong(self) -> dict[str, Array]:
        """For each output that has wrong elements, a mask of them."""
        added = dict.fromkeys(self.task.outputs, 0)  # each atomic add rounds to the output's dtype
        for launch, call in zip(self.trace.launches, self.calls, strict=True):
            for handle, nbytes in zip(call.handles, launch.moved({"atomic_add"}), strict=True):
                if nbytes and (name := self.name_of(handle)) in added:
                    added[name] += nbytes // self.arrays[name].nbytes
        masks = {n: self.trial.wrong(n, self.arrays[n], max(1, added[n])) for n in added}
        return {name: mask for name, mask in masks.items() if mask.any()}

    @property
    def right(self) -> bool:
        """Whether it ran to its end and left the right values."""
        return self.error is None and not self.wrong

    def name_of(self, handle: Handle) -> str | None:
        """Which of the check's arrays a kernel's argument is a view of, if any."""
        values = values_in(handle)
        return next((n for n, x in self.arrays.items() if np.may_share_memory(x, values)), None)

    def on(self, case: Case) -> "Attempt":
        """The same answer, on inputs of the same kind and other sizes."""
        return self.again(trial=self.task.trial(case, self.trial.draw, self.trial.seed))

    def again(self, patch: Patch = AS_WRITTEN, trial: Trial | None = None) -> "Attempt":
        """The same answer, patched or on another trial. What it prints is thrown away."""
        with contextlib.redirect_stdout(io.StringIO()):
            return attempt(self.task, self.answer, trial or self.trial, patch)


def fresh_arrays(task: Task, trial: Trial, *, zeroed: bool = False) -> dict[str, Array]:
    """Copies of the inputs, and outputs full of a value that shows where nothing was written."""
    arrays = {name: values.copy() for name, values in trial.inputs.items()}
    for name in [name for name in task.outputs if name not in arrays]:
        dtype = task.dtype_of(name)
        junk = 0 if zeroed or task.zeroed else np.nan if dtypes.is_float(dtype) else 111
        arrays[name] = np.full(task.shape_of(name, trial.case), junk).astype(dtype)
    return arrays


def attempt(
    task: Task,
    answer: Any,
    trial: Trial,
    patch: Patch = AS_WRITTEN,
    watch: Callable[[Call], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> Attempt:
    """Step the answer in shuffled order. `watch` is entered around each of its launches."""
    run = Attempt(task, answer, trial, fresh_arrays(task, trial, zeroed=patch.zeroed))
    grid = by_name(task.grid, trial.case) if task.grid else None

    def stepper(call: Call, shuffle: int | None) -> Launch:
        with watch(call):
            return _step(run, call, shuffle, patch)

    shuffle = trial.seed if patch.order == "shuffled" else None
    token = recordings.set(())  # a check's launches are not part of any tl.record around it
    try:
        with opened(Recording(run.trace, shuffle, stepper)):
            sealed = [Sealed(name, values) for name, values in run.arrays.items()]
            _callable(task, answer, grid)(*sealed, *task.arguments(trial.case).values())
    except (Exception, SystemExit) as error:
        run.error = error
    finally:
        recordings.reset(token)
    return run


def _callable(task: Task, answer: Any, grid: Any) -> Any:
    if not isinstance(answer, Kernel):
        return answer
    if grid is None:
        raise TileError(
            f"{task.name} should be a plain function that works out the grid and launches your "
            "kernel. Give the kernel itself another name."
        )
    return answer[grid]


def _step(run: Attempt, call: Call, shuffle: int | None, patch: Patch) -> Launch:
    if patch.swapped_grid and len(call.grid) > 1:
        call.grid = (*call.grid[:-2], call.grid[-1], call.grid[-2])
    if patch.carry_on:
        call.function = partial(_dropping_errors, call.function)
    task = run.task
    with_terms = [name for name in task.inputs if set(task.axes[name]) & set(task.reduced)]
    summed = {handle.index for handle in call.handles if run.name_of(handle) in with_terms}
    make = partial(Patched, patch=patch, seen=run.seen, summed=summed)
    launch = step.run(call, shuffle, make)
    while run.seen.put_off:
        run.seen.put_off.popitem()[1]()
    return launch


def _dropping_errors(function: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    with contextlib.suppress(Exception):
        function(*args, **kwargs)
