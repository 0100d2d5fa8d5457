"""What an answer's code makes use of, so that a check can refuse one that borrows the result."""

import dis
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any


def is_numpy(path: str) -> bool:
    """`np.matmul` is only `@`, and no part of tilelab."""
    return path.partition(".")[0] in ("np", "numpy")


def members(code: CodeType) -> Iterator[str]:
    """What the code looks up after a dot, or imports, unless it is from numpy."""
    owner = ""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_NAME", "IMPORT_FROM"):
            owner = step.argval if step.opname == "IMPORT_NAME" else owner
            if not is_numpy(owner):
                yield from step.argval.split(".")
        elif step.opname.startswith("LOAD_") and isinstance(step.argval, str):
            owner = step.argval
        elif isinstance(step.argval, CodeType):
            yield from members(step.argval)


def with_helpers(answer: FunctionType) -> list[FunctionType]:
    """The answer, the notebook's functions that it calls, those that they call, and so on."""
    found = [answer]
    for function in found:
        for value in _globals_of(function.__code__, answer.__globals__):
            beside = isinstance(value, FunctionType) and value.__globals__ is answer.__globals__
            if beside and value not in found:
                found.append(value)
    return found


def names_used(function: FunctionType) -> Iterator[str]:
    """Its `members`, and the real names of whatever it has from tilelab under a plain name."""
    yield from members(function.__code__)
    for value in _globals_of(function.__code__, function.__globals__):
        name = str(getattr(value, "__name__", ""))
        if f"{getattr(value, '__module__', name)}".startswith("tilelab."):
            yield name.rpartition(".")[2]


def _globals_of(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL" and step.argval in namespace:
            yield namespace[step.argval]
        elif isinstance(step.argval, CodeType):
            yield from _globals_of(step.argval, namespace)
