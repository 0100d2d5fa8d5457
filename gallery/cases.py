"""What a gallery kernel is held to."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Launch(NamedTuple):
    kernel: Any
    grid: Any
    arguments: tuple[Any, ...]


class Case(NamedTuple):
    launches: Sequence[Launch]  # with no numpy between them
    outputs: Sequence[np.ndarray]  # zeros, until the launches have run
    in_numpy: Callable[[], Sequence[np.ndarray]]  # what the outputs should then hold
    bytes_read: int
    bytes_written: int

    def run(self) -> None:
        for kernel, grid, arguments in self.launches:
            kernel[grid](*arguments)


def normal(*shapes: Any) -> list[np.ndarray]:
    """A float32 array of each shape."""
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, "float32") for shape in shapes]


def zeros(*shapes: Any) -> list[np.ndarray]:
    return [np.zeros(shape, "float32") for shape in shapes]
