"""tilelab's own errors, and the wording that they share."""

from collections.abc import Iterable
from typing import Any

USE_COUNT = (
    'Count it instead: tl.record(executor="count") runs a kernel on tl.placeholder(shape, dtype) '
    "arrays, which hold no data."
)


class TileError(Exception):
    """Base class of tilelab's own errors.

    >>> import tilelab as tl
    >>> try:
    ...     tl.cdiv(10, 0)
    ... except tl.TileError as error:
    ...     print(error)
    the tile size in cdiv must be 1 or more, got 0
    """


class PlacementError(TileError):
    """A tile breaks a `rule` of the on-chip memories. docs/buffers.md lists them.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def stage(a):
    ...     tl.load(a, (0, 0), (16, 16), space="Mat", address=3)
    >>> try:
    ...     stage[1](np.ones((16, 16), "float16"))
    ... except tl.PlacementError as error:
    ...     print(error.rule)
    misaligned
    """

    def __init__(self, rule: str, message: str, line: Any = None) -> None:
        super().__init__(message)
        self.rule, self.line = rule, line


def unknown(what: str, got: object, choices: Iterable[str]) -> TileError:
    """The error for a name that is not one of a fixed set."""
    return TileError(f"unknown {what} {got!r}; the choices are {', '.join(choices)}")


def describe(value: object) -> str:
    """What arrived, short enough for an error message."""
    text = repr(value) if isinstance(value, int | float | str | tuple | list | None) else ""
    if text and len(text) <= 60:
        return text
    shape = getattr(value, "shape", None)
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}" + (
        f" of shape {shape}" if isinstance(shape, tuple) else ""
    )
