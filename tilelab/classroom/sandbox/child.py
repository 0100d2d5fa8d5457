"""The grader's end of a child process. Nothing that comes back from it is trusted."""

import contextlib
import math
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import psutil

from tilelab import units
from tilelab.checks.editing import Edits
from tilelab.checks.execution import Failure, Job, Outcome, Runner, Stopped
from tilelab.classroom.sandbox import wire
from tilelab.classroom.sandbox.containment import Containment, end_tree, family
from tilelab.classroom.sandbox.server import OUT_OF_MEMORY
from tilelab.trace.launch import Launch
from tilelab.trace.ops import ArrayInfo, Line

START_SECONDS = 120
DIAGNOSIS_SECONDS = 10.0
LONGEST_REPLY = 2**25  # bytes
MOST_PROCESSES = 32
MOST_ELEMENTS = 2**26  # in an array, a tile or a grid that a trace speaks of


class Tampered(Exception):
    """The child's copy of tilelab has been changed, or its replies are not what tilelab sends."""


class Child:
    def __init__(self, containment: Containment) -> None:
        self.containment, self.alive = containment, True
        self.folder = tempfile.TemporaryDirectory(prefix="tilelab-", ignore_cleanup_errors=True)
        code = f"from tilelab.classroom.sandbox.server import serve; serve({containment.memory})"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = containment.start(code, self.folder.name, **pipes)
        self.courier = ThreadPoolExecutor(1)  # pipes block, and the clock has to be watched
        self.allow(START_SECONDS)

    def allow(self, seconds: float) -> None:
        """Set the time for all requests from here on, together."""
        self.allowed = self.left = seconds

    def ask(self, method: str, *arguments: Any) -> Any:
        request, started = wire.dumps((self.left, method, *arguments)), time.monotonic()
        reply = self.courier.submit(self._exchange, request)
        try:
            while wait([reply], timeout=0.05).not_done:
                self._enforce_time(time.monotonic() - started)
                if method != "begin":  # counting is slow, and no student's code has run yet
                    self._enforce_size()
            self.left -= time.monotonic() - started
            return self._opened(reply.result())
        except BaseException:
            self.close()
            raise

    def _exchange(self, request: bytes) -> bytes:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with contextlib.suppress(OSError):
            self.process.stdin.write(request)
            self.process.stdin.flush()
        return self.process.stdout.readline(LONGEST_REPLY)

    def _enforce_time(self, seconds: float) -> None:
        if seconds > self.left:
            raise Stopped(
                "timeout", f"It was stopped after {self.allowed:g} s. Does a loop never end?"
            )

    def _enforce_size(self) -> None:
        members, used = family(self.process), 0
        if len(members) > MOST_PROCESSES:
            raise Stopped("crash", f"It was stopped for starting over {MOST_PROCESSES} processes.")
        for member in members:
            with contextlib.suppress(psutil.Error):
                used += member.memory_info().rss
        if used > self.containment.memory:
            raise self._out_of_memory()

    def _out_of_memory(self) -> Stopped:
        return Stopped("memory", f"It needs over {units.size(self.containment.memory)} of memory.")

    def _opened(self, reply: bytes) -> Any:
        if len(reply) == LONGEST_REPLY:
            raise Stopped("memory", f"Its result or its trace is over {units.size(LONGEST_REPLY)}.")
        if not reply.endswith(b"\n"):
            with contextlib.suppress(subprocess.TimeoutExpired):
                if self.process.wait(2) == OUT_OF_MEMORY:
                    raise self._out_of_memory()
            raise Stopped("crash", "It crashed Python, or made it exit.")
        try:
            changed, result = wire.loads(reply)
        except Exception:
            raise Tampered("writes to the grader's own channel") from None
        if changed:
            raise Tampered(f"changes {str(changed)[:80]}")
        return result

    def close(self) -> None:
        if self.alive:
            self.alive = False
            end_tree(self.process)
            self.courier.submit(self._close_pipes)  # after any read that is still waiting
            self.courier.shutdown(wait=False)
            self.folder.cleanup()

    def _close_pipes(self) -> None:
        for pipe in (self.process.stdout, self.process.stdin):
            with contextlib.suppress(OSError):
                pipe.close()  # type: ignore[union-attr]


class InChild(Runner):
    """An answer that a child has loaded, as a check runs it."""

    def __init__(self, child: Child, name: str, *editing: Any) -> None:
        """`editing`, if there is any, is what `edited` was given."""
        self.child, self.name, self.editing, self.diagnosed = child, name, editing, False

    def begin_diagnosis(self) -> None:
        self.diagnosed = True
        self.child.allow(min(DIAGNOSIS_SECONDS, self.child.containment.seconds))

    def clock(self) -> float:
        return time.monotonic()  # most of the time goes by in the child

    def functions(self) -> list[Line]:
        lines = self.child.ask("functions", self.name)
        return (
            [x for x in lines if type(x) is Line and type(x.number) is int]
            if type(lines) is list
            else []
        )

    def edited(self, edits: Edits, seconds: float) -> "InChild":
        return InChild(self.child, self.name, edits, seconds)

    def call(self, arguments: list[Any], most_lines: int | None = None) -> Any:
        return self.child.ask("call", self.name, arguments, most_lines, *self.editing)

    def execute(self, job: Job) -> Outcome:
        outcome = self.child.ask("execute", job, *self.editing)
        if isinstance(outcome, Failure):
            raise Stopped("error", outcome.finding.message)
        try:
            outcome.arrays = job.arrays | outcome.arrays  # it sends only those that changed
            sound = _is_sound(outcome, job)
        except (AttributeError, TypeError, ValueError):
            sound = False
        if not sound:
            raise Tampered("sends a trace that no run of tilelab gives")
        return outcome  # type: ignore[no-any-return]


def _is_sound(outcome: Outcome, job: Job) -> bool:
    """Whether the diagnosis can safely index by what the child says. Counts cannot be verified."""
    asked = [(name, x.shape, x.dtype) for name, x in job.arrays.items()]
    got = [(name, x.shape, x.dtype) for name, x in outcome.arrays.items()]
    arrays = [array for launch in outcome.launches for array in launch.arrays]
    return (
        isinstance(outcome, Outcome)
        and asked == got == [home[:3] for home in outcome.homes]
        and all(home.bounds == (home.address, home.address + home.nbytes) for home in outcome.homes)
        and all(map(_adds_up, outcome.launches))
        and all(_lines_up(array, outcome) for array in arrays)
    )


def _modest(shape: Any) -> bool:
    return all(type(n) is int and n >= 0 for n in shape) and math.prod(shape) <= MOST_ELEMENTS


def _adds_up(launch: Launch) -> bool:
    return launch.counted_only or (
        _modest(launch.grid)
        and all(_modest(group.lanes) for group in launch.groups)
        and sum(group.programs for group in launch.groups) == launch.programs
    )


def _lines_up(array: ArrayInfo, outcome: Outcome) -> bool:
    """A view of one of the check's arrays has to step over whole elements of it."""
    home = next((home for home in outcome.homes if home.name == outcome.name_of(array)), None)
    if home is None:
        return _modest(array.shape)
    steps = (array.address - home.address, *array.strides)
    whole = array.dtype == home.dtype and not any(step % home.dtype.itemsize for step in steps)
    return _modest(array.shape) and whole
