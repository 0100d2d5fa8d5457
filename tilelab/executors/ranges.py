"""`range` for bounds that differ by program, such as `range(pid, tiles, tl.num_programs(0))`.

Python's own `range` insists on ints, which would split the programs into one group for each
start. This one asks only that they agree on the number of steps. It stands in for the real one
while a kernel that needs it is counted.
"""

import contextlib
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from tilelab.executors.count import Count
from tilelab.language.arguments import integer
from tilelab.language.program import current
from tilelab.language.varying import Varying, varying


class _AsRange(type):
    def __instancecheck__(cls, value: object) -> bool:
        return type(value) in (range, cls)


def _plain(bound: Any) -> Any:
    """A range gives Python's ints, though its bounds be numpy's."""
    return varying(bound.values) if type(bound) is Varying and bound.of_numpy else bound


class Range(metaclass=_AsRange):
    start: Any
    stop: Any
    step: Any

    def __new__(cls, *bounds: Any) -> Any:
        varies = 1 <= len(bounds) <= 3 and any(type(x) is Varying for x in bounds)
        if not varies or not all(isinstance(x, int | np.integer) for x in bounds):
            return range(*bounds)
        self = super().__new__(cls)
        whole = [_plain(integer(x, "a bound")) for x in bounds]
        self.start, self.stop, self.step = (0, *whole, 1) if len(whole) == 1 else (*whole, 1)[:3]
        if self.step == 0:
            return range(*bounds)  # which raises
        return self

    def __len__(self) -> int:
        steps = -((self.start - self.stop) // self.step)
        if type(steps) is Varying and steps.high > 0:
            program = current("range")
            assert isinstance(program, Count)
            program.diverge(np.maximum(steps.values, 0), of_steps=True)
        return 0 if type(steps) is Varying else max(0, int(steps))

    def __iter__(self) -> Iterator[Any]:
        return (self.start + turn * self.step for turn in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return (self.start + turn * self.step for turn in reversed(range(len(self))))

    def _real(self) -> range:
        """For any other use. This does split the programs by their bounds."""
        return range(self.start, self.stop, self.step)

    def __getitem__(self, key: Any) -> Any:
        return self._real()[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __eq__(self, other: object) -> bool:
        return self._real() == other

    def __hash__(self) -> int:
        return hash(self._real())

    def __repr__(self) -> str:
        return repr(self._real())


Sequence.register(Range)


class StandIn(contextlib.AbstractContextManager["StandIn"]):
    """Puts `Range` among a module's globals, and takes it out again at the end of the block."""

    def __init__(self) -> None:
        self.modules: list[dict[str, Any]] = []

    def offer(self, frame: FrameType) -> bool:
        """Whether this code calls `range`, and did not have the stand-in until now."""
        if "range" not in frame.f_code.co_names or "range" in frame.f_globals:
            return False
        frame.f_globals["range"] = Range
        self.modules.append(frame.f_globals)
        return True

    def __exit__(self, *_: object) -> None:
        for names in self.modules:
            names.pop("range", None)
