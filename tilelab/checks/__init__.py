"""Checks for exercises. `run` returns a `Verdict`; nothing here prints or draws."""

import importlib
from typing import TYPE_CHECKING, Any

from tilelab.checks.verdict import Verdict

if TYPE_CHECKING:
    from tilelab.checks.function_check import FunctionCheck
    from tilelab.checks.kernel_check import KernelCheck

__all__ = ["FunctionCheck", "KernelCheck", "Verdict"]

# These load on first use. The grader starts a child for each student, which only runs answers, and
# has no use for the diagnosis or the model.
_LATE_NAMES = {"FunctionCheck": "function_check", "KernelCheck": "kernel_check"}


def __getattr__(name: str) -> Any:
    if name not in _LATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LATE_NAMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATE_NAMES})
