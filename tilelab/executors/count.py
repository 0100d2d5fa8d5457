"""The `count` executor: call the kernel once for the whole grid, with tiles that hold no data.

This file has one such call. survey.py makes as many of them as a launch needs.
"""

from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tilelab.dtypes import BOOL, Array
from tilelab.errors import TileError
from tilelab.executors.call import Call
from tilelab.executors.following import Follower
from tilelab.executors.history import History
from tilelab.executors.lanes import Lanes
from tilelab.language.handles import Handle
from tilelab.language.program import Program, user_frame, user_line
from tilelab.trace.accesses import Unknown, widened
from tilelab.trace.ops import Family, Line, Op

MOST_POLLS = 20_000  # tl.scalar calls with nothing between them
MOST_FOLLOWED = 2**26  # elements of an index or a mask, over all the programs of a group


class Abandoned(BaseException):
    """Ends a call of the kernel early. It is no `Exception`, so the kernel's `except` misses it."""


class Disagreement(NamedTuple):
    """Where Python needed one value, and what the programs had."""

    values: Array
    line: Line
    frame: FrameType
    of_steps: bool  # whether it is on how often a loop goes round


class Count(Program):
    """A group of programs whose ops are recorded and not carried out."""

    really_runs = False

    def __init__(self, call: Call, lanes: Lanes, history: History) -> None:
        if lanes.programs == 1:
            super().__init__(call.grid, [ids.item() for ids in lanes.ids])
        else:
            super().__init__(call.grid, lanes.ids, lanes.shape)
        self.call, self.history = call, history
        self.written: dict[int, int] = {}  # by array: the first op that writes it
        self.followed: list[Op] = []  # the reads whose values were needed
        self.assumptions: list[str] = []
        most = np.inf if self.really_runs else MOST_FOLLOWED
        self.follower = Follower(self.ops, self.lanes, self._data, most)
        # Kept here, and not in the exception, because numpy and bare `except` swallow those.
        self.disagreement: Disagreement | None = None
        self.must_step: str | None = None
        self.polls = 0

    def read(self, array: Handle, op: Op) -> None:
        return None

    def write(self, array: Handle, op: Op, tile: None) -> None:
        self.written.setdefault(array.index, len(self.ops) - 1)

    def compute(self, op: Op, arguments: list[Any]) -> None:
        return None

    def known(self, at: int, tile: None) -> Array | Unknown:
        if self.ops[at].family is Family.SCALAR:
            return self._scalar(at)
        values, lacking = self.follower.values(at)
        if lacking:
            self.assume(self.ops[at].dtype == BOOL, lacking)
        return values

    def _scalar(self, at: int) -> Array:
        op, values = self.ops[at], self._data(at)
        if isinstance(values, str):
            self.lacks(values)
        self.polls = self.polls + 1 if at and self.ops[at - 1].family is Family.SCALAR else 0
        if self.polls > MOST_POLLS:
            name = self.call.handles[op.array].name
            self.lacks(f"{name} over and over, as if waiting for another program")
        return widened(np.asarray(values[op.start]), 0, len(op.shape))

    def _data(self, at: int) -> Array | str:
        """The array that an op reads, or why its values are not known."""
        array = self.call.handles[self.ops[at].array]
        for index, first in self.written.items():
            if first < at and array.info.may_overlap(self.call.handles[index].info):
                return f"{array.name}, which has been written by this kernel"
        self.followed.append(self.ops[at])
        return self.history.values(array)

    def assume(self, is_mask: bool, lacking: str) -> None:
        taken = "to be true everywhere" if is_mask else "to be spread at random"
        self.assumptions.append(
            f"{'a mask' if is_mask else 'an index'} ({user_line()}) needs {lacking}. It is taken "
            f"{taken}, and its hazards are not looked for"
        )

    def lacks(self, data: str) -> NoReturn:
        raise TileError(
            f"tl.scalar needs the values of {data}, and the count executor has no data for that. "
            'Pass a filled numpy array, or use executor="fast".'
        )

    def diverge(self, values: Array, of_steps: bool = False) -> NoReturn:
        if not self.disagreement:
            self.disagreement = Disagreement(values, user_line(), user_frame(), of_steps)
        raise Abandoned
