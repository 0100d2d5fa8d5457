"""The child process: it loads a student's statements, and runs an answer on the inputs it is sent.

A request is `(seconds, method, *arguments)`, and its reply is `(what was tampered with, result)`.
Looking for tampering is slow, so only `has` does it. The grader asks that before and after a check.
"""

import __future__

import faulthandler
import linecache
import os
import random
import sys
from typing import Any

import numpy as np

from tilelab.checks.execution import Failure, Job, Outcome, Runner
from tilelab.classroom.sandbox import wire
from tilelab.classroom.sandbox.tampering import Watch
from tilelab.trace.ops import Line

OUT_OF_MEMORY = 99  # an exit status
LARGEST_FILE = 2**26


class NoShell:
    """Stands for IPython, so that magics and shell lines do nothing."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: None


class Session:
    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {"__name__": "__main__", "get_ipython": NoShell}
        self.namespace["display"] = lambda *args, **kwargs: None
        self.names: list[str] = []  # of the exercises
        self.answers: dict[str, Any] = {}
        self.cells: dict[str, list[str]] = {}  # their lines, by file
        self.flags = 0  # so that `from __future__ import annotations` holds for later statements

    def begin(self, names: list[str]) -> None:
        self.names = names
        random.seed(0)  # for the same marks on a rerun
        np.random.seed(0)

    def load(self, file: str, line: int, text: str) -> Failure | None:
        self._keep_source(file, line, text)
        try:
            code = compile("\n" * (line - 1) + text, file, "exec", self.flags, dont_inherit=True)
            self.flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, self.namespace)
        except BaseException as error:
            return Failure.of(error)
        finally:  # an answer stays one if its name is later deleted, or reused for a result
            defined = {name: self.namespace.get(name) for name in self.names}
            self.answers |= {name: value for name, value in defined.items() if callable(value)}
        return None

    def _keep_source(self, file: str, line: int, text: str) -> None:
        """For messages and the exporter. Only what is loaded is kept, so that it is all Python."""
        lines, own = self.cells.setdefault(file, []), [f"{x}\n" for x in text.split("\n")]
        lines += ["\n"] * (line - 1 - len(lines))
        lines[line - 1 : line - 1 + len(own)] = own
        linecache.cache[file] = sum(map(len, lines)), None, lines, file

    def has(self, name: str) -> bool:
        return name in self.answers

    def functions(self, name: str) -> list[Line]:
        return self._runner(name).functions()

    def call(
        self, name: str, arguments: list[Any], most_lines: int | None = None, *editing: Any
    ) -> Any:
        return self._runner(name, *editing).call(arguments, most_lines)

    def execute(self, job: Job, *editing: Any) -> Outcome:
        """The outcome leaves out the arrays that are as they came, since the grader has those."""
        before = {name: x.tobytes() for name, x in job.arrays.items()}
        outcome = self._runner(job.name, *editing).execute(job)
        outcome.arrays = {name: x for name, x in job.arrays.items() if x.tobytes() != before[name]}
        return outcome

    def _runner(self, name: str, *editing: Any) -> Runner:
        runner = Runner(self.answers[name])
        return runner.edited(*editing) if editing else runner


def limit_resources(memory: int) -> None:
    """Where the system can. The grader watches the memory from outside as well."""
    if sys.platform != "win32":
        import resource

        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: LARGEST_FILE}
        if sys.platform == "linux":
            limits[resource.RLIMIT_DATA] = memory
        for kind, most in limits.items():
            if not 0 <= resource.getrlimit(kind)[1] < most:
                resource.setrlimit(kind, (most, most))


def serve(memory: int) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # `input()` meets the end of the file, and prints are dropped
        os.dup2(nowhere, stream)
    limit_resources(memory)
    session, watch, pid = Session(), Watch(), os.getpid()
    for request in requests:
        seconds, method, *arguments = wire.loads(request)
        # The grader ends this process at the time limit, unless the grader has been killed itself.
        faulthandler.dump_traceback_later(seconds + 10, exit=True, file=nowhere)
        sys.stdout = sys.stderr = open(nowhere, "w", errors="ignore", closefd=False)  # noqa: SIM115
        look = watch.changed if method == "has" else watch.take_in
        try:
            result = getattr(session, method)(*arguments)
            if os.getpid() != pid:
                os._exit(0)  # the student's code forked, and one reply is enough
            failure = getattr(result, "error", None) if isinstance(result, Outcome) else result
            if isinstance(failure, Failure) and failure.is_a(MemoryError):
                raise MemoryError
            reply = wire.dumps((look(), result), stand_ins=True)
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except Exception as error:  # such as a result that contains itself
            reply = wire.dumps((look(), Failure.of(error)))
        faulthandler.cancel_dump_traceback_later()
        replies.write(reply)
        replies.flush()
    os._exit(0)  # without waiting for any thread that the student started
