"""Making sure that right values came from the student's own kernels, and from nothing else."""

import contextlib
import io
from collections.abc import Iterator

import numpy as np

from tilelab.checks.attempt import Attempt, attempt, fresh_arrays
from tilelab.checks.verdict import Finding
from tilelab.dtypes import Array
from tilelab.executors import step
from tilelab.executors.call import Call, values_in
from tilelab.kernels.elementwise import elementwise_tiles
from tilelab.kernels.matmul import matmul_tiles
from tilelab.trace.ops import WRITES

OUTSIDE = "outside-language"
READY_MADE = (matmul_tiles.function, elementwise_tiles.function)


def not_own_work(run: Attempt) -> Finding | None:
    """What can be told from the launches alone."""
    if not run.trace.launches:
        return Finding(
            OUTSIDE, f"{run.task.name} launched no kernel, so nothing was computed in tiles."
        )
    for launch, call in zip(run.trace.launches, run.calls, strict=True):
        if call.function in READY_MADE:
            advice = "Write the kernel yourself, with tl.load and tl.store."
            return Finding(OUTSIDE, f"This calls one of tilelab's ready-made operations. {advice}")
        if launch.counted_only:
            return Finding(OUTSIDE, "This launch is only counted, and writes nothing.", launch.line)
    return None


def changed_input(run: Attempt) -> Finding | None:
    for name, values in run.trial.inputs.items():
        if name not in run.task.outputs and values.tobytes() != run.arrays[name].tobytes():
            stores = (access for access in run.seen.accesses if not access.reads)
            line = next((access.line for access in stores if access.array == name), None)
            return Finding("changed-input", f"{name} is an input, and it was changed.", line)
    return None


def help_from_python(run: Attempt) -> Finding | None:
    """Whether Python did some of the work, on values that a kernel copied into a scratch array.

    The launches are recorded, with what Python wrote between them, and played back alone on new
    inputs. Whatever Python worked out from the old ones is then wrong.
    """
    leaks = any(
        nbytes and run.name_of(handle) is None
        for launch, call in zip(run.trace.launches, run.calls, strict=True)
        for handle, nbytes in zip(call.handles, launch.moved(WRITES), strict=True)
    )
    if not leaks:
        return None
    task, trial, tape = run.task, run.trial, _Tape()
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        recorded = attempt(task, run.answer, trial, watch=tape.watch)
        other = task.trial(trial.case, trial.draw, trial.seed + 1)
        for name, values in fresh_arrays(task, other).items():
            recorded.arrays[name][...] = values
        tape.play(keep=[recorded.arrays[name] for name in task.inputs])
    if any(other.wrong(name, recorded.arrays[name]).any() for name in task.outputs):
        return Finding(
            OUTSIDE,
            "The values are right, but part of the work was done by Python between the launches: "
            "the same launches alone, on new inputs, give a wrong result.",
        )
    return None


def _owner(values: Array) -> Array:
    while isinstance(values.base, np.ndarray):
        values = values.base
    return values


class _Tape:
    def __init__(self) -> None:
        self.left: dict[int, Array] = {}  # by id: each array as the last launch left it
        self.entries: list[tuple[Call, list[tuple[Array, Array, Array]]]] = []

    @contextlib.contextmanager
    def watch(self, call: Call) -> Iterator[None]:
        owners = {id(x): x for x in (_owner(values_in(handle)) for handle in call.handles)}
        by_python = [
            (x, x.copy(), x != self.left[key] if key in self.left else np.ones(x.shape, bool))
            for key, x in owners.items()
        ]
        self.entries.append((call, by_python))
        yield
        self.left |= {key: x.copy() for key, x in owners.items()}

    def play(self, keep: list[Array]) -> None:
        for call, by_python in self.entries:
            for array, values, mask in by_python:
                if array.flags.writeable and not any(array is kept for kept in keep):
                    np.copyto(array, values, where=mask)
            step.run(call, None)
