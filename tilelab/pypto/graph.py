"""What a `with pypto.function(...)` block did, kept so that `runtime` can do it on other data.

The block runs at once, and each call that moves or computes values becomes a `Step`. Loops and
branches leave no step: they depend only on numbers, so they would go the same way again. If the
block does something that steps cannot repeat, it still runs, and its graph keeps the reason.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from tilelab.dtypes import DType
from tilelab.executors.recording import chosen_executor
from tilelab.pypto import settings
from tilelab.pypto.refusals import caller
from tilelab.trace.ops import Shape

if TYPE_CHECKING:
    from tilelab.pypto.tensors import Tensor

NUMBERS = int | float | np.number
Effect: TypeAlias = Literal["launches", "views", "updates", "replaces"]
"""The first two return a new tensor. The others write to part, or all, of their first operand."""
Call = TypeVar("Call", bound=Callable[..., Any])


class Source:
    """Stands for a tensor that the program made itself, in each tensor that is computed from it."""

    is_parameter = False


class Operand(NamedTuple):
    """A tensor as one step saw it. A run has one array for each slot, parameters first."""

    slot: int
    shape: Shape
    dtype: DType
    valid: Shape
    start: Any = None  # the values of a slot that is new here, if they are not zeros


class Step(NamedTuple):
    call: Callable[..., Any]
    operands: list[Any]  # each an `Operand` or a number
    options: dict[str, Any]
    tiles: settings.Settings
    output: int  # the slot that it makes or writes to


class Graph:
    def __init__(self, name: str) -> None:
        self.name, self.steps = name, list[Step]()
        self.parameters: list[tuple[str, Operand]] = []  # with their names, once the block ends
        self.obstacle = ""  # why it cannot run again
        self._given: list[Tensor] = []
        self._slots: WeakKeyDictionary[Tensor, int] = WeakKeyDictionary()
        self._numbers = itertools.count()
        self._constants: dict[bytes, bytes] = {}  # so that equal ones are kept once

    def begin(self, parameters: Sequence["Tensor"]) -> None:
        self._given = list(parameters)
        for at, tensor in enumerate(parameters, 1):
            self._slots.setdefault(tensor, next(self._numbers))
            if tensor.valid_shape != tensor.shape:  # the steps would leave out the rest of the data
                self.refuse(
                    f"only {tensor.valid_shape} of its tensor {at} is valid. Make a new one with "
                    "pypto.tensor"
                )
            for source in [tensor._own] if tensor._own in tensor._sources else tensor._sources:
                source.is_parameter = True

    def end(self) -> None:
        for at, tensor in enumerate(self._given, 1):
            if tensor.open_ended:
                self.refuse(f"its tensor {at} has the shape {tensor.shape}. Give every side a size")
            self.parameters.append((tensor.name, self._operand(tensor)))
        self._given = []

    def refuse(self, why: str) -> None:
        self.obstacle = self.obstacle or why

    def _refuse_line(self, why: str) -> None:
        self.refuse(f"at line {caller()[0].f_lineno}, {why}")

    def values_taken(self, tensor: "Tensor") -> None:
        if tensor in self._slots or _varies(tensor):
            self._refuse_line(
                "its block takes a tensor's values into Python, and only pypto's calls are "
                "repeated. Leave out .numpy() and np.asarray there; print(tensor) is allowed"
            )

    def before(self, operands: Sequence[Any], effect: Effect) -> list[Any] | None:
        """The operands of a step that is about to be taken, or None if no run needs that step."""
        tensors = [x for x in operands if _is_tensor(x)]
        written = tensors[0] if effect in ("updates", "replaces") else None
        unread = tensors[0] if effect == "replaces" and tensors[0] is not tensors[1] else None
        outsiders = [x for x in tensors if x not in self._slots]
        for tensor in outsiders:
            self._check_outsider(tensor, written=tensor is written, read=tensor is not unread)
        # A copy among constants has been made for good, except under count, which moves no data.
        done = effect != "launches" and outsiders == tensors and chosen_executor("fast") != "count"
        if done or self.obstacle:
            return None
        return [
            x if isinstance(x, NUMBERS) else self._operand(x, x is written, x is not unread)
            for x in operands
        ]

    def _check_outsider(self, tensor: "Tensor", *, written: bool, read: bool) -> None:
        what = tensor.name or f"a tensor of shape {tensor.shape}"
        if any(_overlap(tensor._array, x._array) for x in self._given):
            self._refuse_line(
                f"its block uses {what}, which is on a parameter's memory. Use the parameter itself"
            )
        elif written and tensor._borrowed:
            self._refuse_line(
                f"its block writes to {what}, which is not a parameter. List it in pypto.function, "
                "or if it is only for the block's own use, make it with pypto.tensor"
            )
        elif read and _varies(tensor):
            self._refuse_line(
                f"its block uses {what}, whose values come from a function's parameters, outside "
                "this block. Make it inside the block, or list it in pypto.function"
            )

    def _operand(self, tensor: "Tensor", written: bool = False, read: bool = True) -> Operand:
        slot, start = self._slots.get(tensor), None
        if slot is None:
            slot, start = next(self._numbers), tensor._array if read else None
            if written or start is None:
                self._slots[tensor] = slot
        if isinstance(start, np.ndarray):  # a constant, which Python may change before its next use
            data = start.tobytes()
            data = self._constants.setdefault(data, data)
            start = np.frombuffer(data, start.dtype).reshape(start.shape)
        return Operand(slot, tuple(tensor.shape), tensor.dtype, tuple(tensor.valid_shape), start)

    def add(self, call: Any, operands: list[Any], options: Any, made: "Tensor | None") -> None:
        slot = (
            operands[0].slot if made is None else self._slots.setdefault(made, next(self._numbers))
        )
        self.steps.append(Step(call, operands, options, replace(settings.current), slot))


def _is_tensor(operand: Any) -> bool:
    return not isinstance(operand, NUMBERS)


def _varies(tensor: "Tensor") -> bool:
    """A tensor from outside a block is a constant to it, unless it has a parameter's values."""
    return any(source.is_parameter for source in tensor._sources)


def _overlap(one: Any, other: Any) -> bool:
    return all(isinstance(x, np.ndarray) for x in (one, other)) and np.shares_memory(one, other)


defining: ContextVar[tuple[Graph, ...]] = ContextVar("defining", default=())
"""The graphs whose blocks are open, outermost first."""

finished: list[Graph] = []
"""The graph whose block ended last, if there is one."""


@contextmanager
def opened(*graphs: Graph) -> Iterator[None]:
    token = defining.set(graphs)
    try:
        yield
    finally:
        defining.reset(token)


def step(effect: Effect) -> Callable[[Call], Call]:
    """For a call whose operands are tensors or numbers, and whose keywords can never change."""

    def decorate(call: Call) -> Call:
        @functools.wraps(call)
        def noting(*operands: Any, **options: Any) -> Any:
            seen = [(graph, graph.before(operands, effect)) for graph in defining.get()]
            with opened():  # what the call does inside is part of this one step
                made = call(*operands, **options)
            sources = set().union(*(x._sources for x in operands[made is None :] if _is_tensor(x)))
            if made is None:
                operands[0]._sources |= sources
            else:
                made._sources = sources
            for graph, noted in seen:
                if noted is not None:
                    graph.add(call, noted, options, made)
            return made

        return cast(Call, noting)

    return decorate
