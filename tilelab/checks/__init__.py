"""Checks for exercises. `run` returns a `Verdict`; nothing here prints or draws."""

from tilelab.checks.function_check import FunctionCheck
from tilelab.checks.kernel_check import KernelCheck
from tilelab.checks.verdict import Verdict

__all__ = ["FunctionCheck", "KernelCheck", "Verdict"]
