"""Asking a check's spec or judge each question once.

The whole class meets the same cases, and many answers return the same result for them. Each
student's own code still runs on every case.
"""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilelab.checks import FunctionCheck
from tilelab.classroom.exercises import Exercise, Lab
from tilelab.classroom.sandbox import wire


def remembering(lab: Lab) -> Lab:
    checks = [one._replace(exercise=_remembering(one.exercise)) for one in lab.checks]
    return replace(lab, checks=checks)


def _remembering(exercise: Exercise) -> Exercise:
    if not isinstance(exercise, FunctionCheck):
        return exercise  # which keeps its own trials
    spec, judge = exercise.spec, exercise.judge
    return replace(exercise, spec=spec and _asked_once(spec), judge=judge and _asked_once(judge))


def _asked_once(function: Callable[..., Any]) -> Callable[..., Any]:
    replies: dict[bytes, Any] = {}

    @functools.wraps(function)
    def ask(*result: Any, **case: Any) -> Any:
        try:  # by what was sent and not by `==`, to which 1, 1.0 and True are all the same
            key = hashlib.sha256(wire.dumps((result, case))).digest()
        except (wire.NotPlain, RecursionError):
            return function(*result, **case)
        if key not in replies:
            replies[key] = function(*result, **case)
        return replies[key]

    return ask
