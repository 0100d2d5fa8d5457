"""Running an answer, with no idea of what is right.

A `Job` and its `Outcome` are plain data. So the answer can live in another process, which is
given inputs and never the specification or the expected values.
"""

import contextlib
import copy
import io
import time
from collections.abc import Callable, Iterator, ValuesView
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tilelab.checks import editing
from tilelab.checks.looping import Runaway, counted
from tilelab.checks.patches import Observed, Owed, Patch, Patched
from tilelab.checks.scratch import junk_in_empty
from tilelab.checks.sealed import OutsideLanguage, Sealed
from tilelab.checks.tape import Tape
from tilelab.checks.verdict import Finding, crashed
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.executors import step
from tilelab.executors.call import Call
from tilelab.executors.kernel import Kernel
from tilelab.executors.recording import Recording, opened, recordings
from tilelab.hardware import Machine
from tilelab.kernels.attention import fused_tiles, score_tiles, softmax_rows, weighted_tiles
from tilelab.kernels.cube import cube_tiles
from tilelab.kernels.elementwise import elementwise_tiles
from tilelab.kernels.matmul_kernels import matmul_pieces, matmul_tiles
from tilelab.kernels.vector import reduce_tiles, vector_tiles
from tilelab.language.addressing import OutsideArray
from tilelab.trace.launch import Launch
from tilelab.trace.ops import ArrayInfo, Line
from tilelab.trace.summary import Trace

READY_MADE = [
    one.function
    for one in (
        matmul_tiles,
        matmul_pieces,
        elementwise_tiles,
        cube_tiles,
        fused_tiles,
        score_tiles,
        softmax_rows,
        weighted_tiles,
        vector_tiles,
        reduce_tiles,
    )
]
LONGEST_ITERATOR = 10**6


class Failure(NamedTuple):
    """An exception from an answer."""

    kind: str  # the name of its class
    finding: Finding

    def is_a(self, kind: type[BaseException]) -> bool:
        return self.kind == kind.__name__

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if isinstance(error, Runaway):
            return cls(Runaway.__name__, error.finding)
        telling = (NotImplementedError, MemoryError, OutsideLanguage, OutsideArray)
        kind = next((kind for kind in telling if isinstance(error, kind)), type(error))
        return cls(kind.__name__, crashed(error))


@dataclass
class Job:
    """One call of an answer that launches kernels."""

    name: str
    arrays: dict[str, Array]  # the inputs, and then the outputs
    arguments: list[Any]
    grid: Any
    seed: int  # of the programs' order
    patch: Patch
    summed: list[str]  # the inputs that hold the terms of a sum
    machine: Machine | None = None
    # If given: afterwards, run the launches alone on these arrays, of which `kept` are inputs.
    replay: dict[str, Array] | None = None
    kept: list[str] = field(default_factory=list)
    export: bool = False  # whether to translate each launch to Triton afterwards


@dataclass
class Outcome:
    arrays: dict[str, Array]  # as the answer left them
    homes: list[ArrayInfo]  # where they were in memory, which is how the trace knows them
    launches: list[Launch] = field(default_factory=list)
    seen: Observed = field(default_factory=Observed)
    ready_made: bool = False  # whether it launched one of tilelab's own kernels
    error: Failure | None = None

    def name_of(self, array: ArrayInfo) -> str | None:
        """Which of the job's arrays a kernel's argument is a view of, if any."""
        low, high = array.bounds
        inside = (h for h in self.homes if h.bounds[0] <= low < high <= h.bounds[1])
        return next((home.name for home in inside), None)


class Stopped(Exception):
    """An answer in another process ran out of time or memory, or brought the process down."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.finding = Finding(cause, message)


class Runner:
    """Runs an answer in this process. The grader's subclass runs it in another."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer

    @staticmethod
    def of(answer: Any) -> "Runner":
        return answer if isinstance(answer, Runner) else Runner(answer)

    def begin_diagnosis(self) -> None:
        """The answer has failed. Whatever is run from here on only explains why."""

    def clock(self) -> float:
        """Seconds, by which a search for the cause is limited."""
        return time.thread_time()

    def functions(self) -> list[Line]:
        """Where the answer, its kernels and its helpers start."""
        return list(editing.functions_of(self.answer))

    def edited(self, edits: editing.Edits, seconds: float) -> "Runner":
        """A runner of the answer with other text for those functions."""
        return Edited(self.answer, edits, seconds)

    def call(self, arguments: list[Any], most_lines: int | None = None) -> Any:
        """What a plain function returns, or a `Failure`."""
        arguments = copy.deepcopy(arguments)
        try:
            with counted(self.answer, most_lines):
                return _listed(self.answer(*arguments))
        except (Exception, SystemExit, Runaway) as error:
            return Failure.of(error)

    def execute(self, job: Job) -> Outcome:
        """Step the answer's launches. It writes to the job's own arrays."""
        homes = [
            ArrayInfo(n, x.shape, x.dtype, x.ctypes.data, x.strides) for n, x in job.arrays.items()
        ]
        outcome, trace, tape = Outcome(job.arrays, homes), Trace("step"), Tape()
        debts: list[Owed] = []

        def stepper(call: Call, shuffle: int | None) -> Launch:
            with tape.watch(call) if job.replay else contextlib.nullcontext():
                return _step(job, outcome, call, shuffle, debts)

        shuffle = job.seed if job.patch.order == "shuffled" else None
        token = recordings.set(())  # a check's launches are not part of any tl.record around it
        try:
            recording = Recording(trace, shuffle, stepper, job.machine)
            with opened(recording), junk_in_empty(zeroed=job.patch.zeroed), counted(self.answer):
                sealed = [Sealed(name, values) for name, values in job.arrays.items()]
                self._launcher(job)(*sealed, *job.arguments)
            if job.replay:
                for name, values in job.replay.items():
                    job.arrays[name][...] = values
                with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
                    tape.play(keep=[job.arrays[name] for name in job.kept])
            for call in trace._memory if job.export else ():
                _export(call)
        except (Exception, SystemExit, Runaway) as error:
            outcome.error = Failure.of(error)
        finally:
            recordings.reset(token)
        outcome.launches = trace.launches
        outcome.ready_made = any(call.function in READY_MADE for call in trace._memory)
        return outcome

    def _launcher(self, job: Job) -> Any:
        if not isinstance(self.answer, Kernel):
            return self.answer
        if job.grid is None:
            raise TileError(
                f"{job.name} should be a plain function that works out the grid and launches your "
                "kernel. Give the kernel itself another name."
            )
        return self.answer[job.grid]


class Edited(Runner):
    """Runs a new copy each time. Its loops end in `TooLong` after `seconds` of the processor."""

    def __init__(self, answer: Any, edits: editing.Edits, seconds: float) -> None:
        super().__init__(self._call_a_copy)
        self.copy = partial(editing.edited, answer, edits, seconds)

    def _call_a_copy(self, *arguments: Any) -> Any:
        return self.copy()(*arguments)

    def _launcher(self, job: Job) -> Any:
        return Runner(self.copy())._launcher(job)


def _listed(result: Any, depth: int = 3) -> Any:
    """With lists in place of iterators, which could not be sent to the grader."""
    if isinstance(result, Iterator | ValuesView):
        result = list(islice(result, LONGEST_ITERATOR))
    if depth and type(result) in (list, tuple):
        return type(result)(_listed(item, depth - 1) for item in result)
    return result


def _step(job: Job, outcome: Outcome, call: Call, shuffle: int | None, debts: list[Owed]) -> Launch:
    debts.append({})
    patch, seen = job.patch, outcome.seen
    if patch.swapped_grid and len(call.grid) > 1:
        call.grid = (*call.grid[:-2], call.grid[-1], call.grid[-2])
    if patch.carry_on:
        call.function = partial(_dropping_errors, call.function)
    summed = {one.index for one in call.handles if outcome.name_of(one.info) in job.summed}
    put_off: dict[Any, Callable[[], None]] = {}
    make = partial(Patched, patch=patch, seen=seen, summed=summed, put_off=put_off, debts=debts)
    launch = step.run(call, shuffle, make)
    while put_off:
        put_off.popitem()[1]()
    return launch


def _export(call: Call) -> None:
    """Raise what `tl.to_triton` would, on this launch's kernel and arguments."""
    from tilelab.export.translating import translate  # few checks need it, and it is slow to load

    translate(Kernel(call.function), *call.as_given(), len(call.grid))


def _dropping_errors(function: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    with contextlib.suppress(Exception):
        function(*args, **kwargs)
