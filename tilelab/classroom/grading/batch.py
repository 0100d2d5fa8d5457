"""Sharing notebooks among workers, and keeping each result as soon as it is finished."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

import psutil

from tilelab.classroom.exercises import Lab, save_lab
from tilelab.classroom.grading import worker
from tilelab.classroom.grading.results import REVIEW, SCORED, Result
from tilelab.classroom.sandbox.containment import ONE_THREAD, OWN_GROUP, Containment, end_tree
from tilelab.errors import TileError
from tilelab.executors.call import PACKAGE

WORKER_BYTES = 2**29  # pytest and its kernel, with room to spare


def workers_that_fit(containment: Containment) -> int:
    """One a core, and no more than could all use their memory at once."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    room: int = psutil.virtual_memory().available // (containment.memory + WORKER_BYTES)
    return max(1, min(cores, room))


class Batch:
    """Notebooks to mark. A result in `store` is reused while nothing that led to it has changed."""

    def __init__(self, lab: Lab, containment: Containment, store: Path, seed: int) -> None:
        self.lab, self.containment, self.store, self.seed = lab, containment, store, seed
        self.temporary = tempfile.TemporaryDirectory(prefix="tilelab-", ignore_cleanup_errors=True)
        self.desk = worker.Desk(Path(self.temporary.name))
        self.waiting: list[str] = []
        self.reused = 0
        grader = hashlib.sha256()
        for file in sorted([*Path(PACKAGE).rglob("*.py"), *Path(PACKAGE).rglob("*.toml")]):
            grader.update(file.read_bytes())
        limits = containment.seconds, containment.memory
        self.basis = [grader.hexdigest(), lab.fingerprint, *limits, seed]

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *_: object) -> None:
        self.temporary.cleanup()

    def add(self, student: str, file: str, cells: Mapping[int, str]) -> str:
        """Gives the key to ask `result` for, after `run`."""
        notebook = {"student": student, "file": file, "cells": cells}
        key = hashlib.sha256(json.dumps([self.basis, notebook]).encode()).hexdigest()[:24]
        if (self.store / f"{key}.json").exists():
            self.reused += 1
        else:
            self.desk.put(key, notebook)
            self.waiting.append(key)
        return key

    def result(self, key: str) -> Result:
        kept = self.store / f"{key}.json"
        return Result.read(kept if kept.exists() else self.desk.result(key))

    def run(self, jobs: int, advance: Callable[[], None]) -> None:
        self.store.mkdir(parents=True, exist_ok=True)
        save_lab(self.lab, self.desk.lab)
        self.desk.put("limits", asdict(self.containment))
        self.desk.put("seed", self.seed)
        self.desk.put("batch", os.getpid())
        (self.desk.folder / "pytest.ini").write_text("[pytest]\n")
        workers = [_Worker(self, n, self.waiting[n::jobs]) for n in range(jobs)]
        try:
            while any(one.queue for one in workers):
                for one in workers:
                    for _ in range(one.attend()):
                        advance()
                time.sleep(0.05)
        finally:
            for one in workers:
                one.stop()
                one.collect()


class _Worker:
    """The batch's end of one worker. A notebook that brings it down twice needs review."""

    def __init__(self, batch: Batch, number: int, keys: list[str]) -> None:
        self.batch, self.desk, self.queue = batch, batch.desk, deque(keys)
        self.notebook = self.desk.folder / f"grading-{number}.ipynb"
        self.process: subprocess.Popen[bytes] | None = None
        self.suspect: str | None = None  # the notebook at which this worker last went down

    def attend(self) -> int:
        """Start or restart the worker if it needs it. Gives the number of new results."""
        ended = self.process is not None and self.process.poll() is not None
        finished = self.collect()
        if ended and self.queue:
            self.stop()
            if self.suspect == self.queue[0]:
                self._give_up(self.suspect)
                finished += self.collect()
            else:
                self.suspect = self.queue[0]
        if self.queue and self.process is None:
            self._start()
        return finished

    def collect(self) -> int:
        """Take the finished notebooks off the queue, and count them."""
        before = len(self.queue)
        while self.queue and self.desk.result(self.queue[0]).exists():
            result = Result.read(self.desk.result(self.queue[0]))
            if result.outcome == SCORED:  # the others are tried again, in case the fault was ours
                result.save(self.batch.store / f"{self.queue[0]}.json")
            self.queue.popleft()
        return before - len(self.queue)

    def _give_up(self, key: str) -> None:
        if not self.notebook.with_suffix(".started").exists():
            log = self.notebook.with_suffix(".log").read_text("utf-8", "replace")
            raise TileError(f"nbval could not start the grading notebook:\n{log[-3000:]}")
        self.desk.finish(key, REVIEW, reason="the grader went down on it twice")

    def _start(self) -> None:
        worker.write_notebook(self.notebook, list(self.queue), len(self.batch.lab.checks))
        self.notebook.with_suffix(".started").unlink(missing_ok=True)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        environment |= ONE_THREAD | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths)),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "IPYTHONDIR": str(self.notebook.with_suffix(".ipython")),  # none of the user's start-up
            "MPLBACKEND": "agg",
        }
        if self.batch.containment.level != "user":  # `nobody` could not reach a folder in here
            environment["TMPDIR"] = str(self.desk.folder)
        seconds = 300 + 20 * self.batch.containment.seconds  # the marker's own limits come first
        command = [
            sys.executable,
            "-P",
            "-m",
            worker.__name__,
            self.notebook.name,
            f"{seconds:.0f}",
        ]
        with self.notebook.with_suffix(".log").open("wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.desk.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **OWN_GROUP,
            )

    def stop(self) -> None:
        if self.process:
            end_tree(self.process)
            self.process = None
