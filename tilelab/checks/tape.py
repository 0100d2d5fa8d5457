"""Recording launches, with what Python wrote between them, to play them back alone."""

import contextlib
from collections.abc import Iterator

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors import step
from tilelab.executors.call import Call, values_in


def _owner(values: Array) -> Array:
    while isinstance(values.base, np.ndarray):
        values = values.base
    return values


class Tape:
    def __init__(self) -> None:
        self.left: dict[int, Array] = {}  # by id: each array as the last launch left it
        self.entries: list[tuple[Call, list[tuple[Array, Array, Array]]]] = []

    @contextlib.contextmanager
    def watch(self, call: Call) -> Iterator[None]:
        owners = {id(x): x for x in (_owner(values_in(handle)) for handle in call.handles)}
        by_python = [
            (x, x.copy(), x != self.left[key] if key in self.left else np.ones(x.shape, bool))
            for key, x in owners.items()
        ]
        self.entries.append((call, by_python))
        yield
        self.left |= {key: x.copy() for key, x in owners.items()}

    def play(self, keep: list[Array]) -> None:
        for call, by_python in self.entries:
            for array, values, mask in by_python:
                if array.flags.writeable and not any(array is kept for kept in keep):
                    np.copyto(array, values, where=mask)
            step.run(call, None)
