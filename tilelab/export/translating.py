"""From a kernel and its example arguments to its Triton functions.

The kernel's syntax tree is walked inside a launch of one program. Each operation is done there on
example tiles, so that tilelab itself says what its shape and dtype are. Both sides of an `if` are
walked, and each loop's body, so the example's sizes and data decide nothing.
"""

import ast
import contextvars
import copy
import inspect
from dataclasses import dataclass
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tilelab import torch_tensors
from tilelab.errors import TileError, describe
from tilelab.export import sources
from tilelab.export.calls import Frame, module_name
from tilelab.export.tiles import sequence
from tilelab.export.values import (
    Array,
    Number,
    Refusal,
    Value,
    key_of,
    leaves,
    mapped,
    parts,
    plain,
    rebuilt,
    tl,
)
from tilelab.export.vocabulary import FOLDED
from tilelab.export.writing import Function, Module, Plan

OPTIONS = {"num_warps": 4, "num_stages": 3}  # of `launch`, with Triton's own defaults


@dataclass(frozen=True)
class Argument:
    """One array, number or other thing among the kernel's arguments."""

    path: str  # how `launch` gets at it, such as "how.tile[0]"
    example: Any
    value: Value  # what the kernel's body sees


@dataclass(frozen=True)
class Translation:
    function: FunctionType
    given: dict[str, Any]  # the example, by the names of the kernel's parameters
    original: dict[str, Any]  # the same, with objects as they were passed
    values: dict[str, Value]  # the same, as the kernel's body sees it
    arguments: list[Argument]
    kernel: Function

    @property
    def module(self) -> Module:
        return self.kernel.module

    @property
    def arrays(self) -> list[Argument]:
        return [one for one in self.arguments if isinstance(one.value, Array)]

    @property
    def numbers(self) -> list[Argument]:
        return [one for one in self.arguments if isinstance(one.value, Number)]


def in_launch(name: str, kernel: FunctionType) -> str:
    """A parameter's name in `launch`, which needs a few names for itself."""
    needed = "torch triton math warnings expect name_of cuda_grid int float bool len callable"
    return name + "_" * (name in (*needed.split(), *OPTIONS, kernel.__name__))


def is_array(value: Any) -> bool:
    """A numpy array or a placeholder."""
    return isinstance(value, np.ndarray | type(tl.placeholder((), "bool")))


def opened(value: Any) -> Any:
    """An argument with each plain object replaced by its fields, so that they can be passed."""
    is_plain = not (callable(value) or is_array(value) or isinstance(value, ModuleType))
    if is_plain and parts(value) is None and hasattr(value, "__dict__"):
        fields = {
            name: x
            for name, x in vars(value).items()
            if not name.startswith("_") and not is_array(x)
        }
        value = SimpleNamespace(**fields)
    items = parts(value)
    return (
        plain(value) if items is None else rebuilt(value, {x: opened(y) for x, y in items.items()})
    )


def apart(job: Any, *arguments: Any) -> Any:
    """Run something outside any `tl.record`, so that the user's trace sees nothing of it."""
    return contextvars.Context().run(job, *arguments)


def translate(kernel: Any, args: Any, kwargs: Any, axes: int = 0) -> Translation:
    """`axes` is the rank of the grid, where that is known."""
    function = getattr(kernel, "function", None)
    if not isinstance(function, FunctionType):
        raise TileError(
            f"only a @tl.kernel function can be exported, got {describe(kernel)}. Pass the kernel "
            "itself, with no [grid], and then its arguments"
        )
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TileError(f"cannot export {function.__name__}{signature}: {error}") from None
    bound.apply_defaults()
    original = mapped(
        dict(bound.arguments),
        lambda x, _: torch_tensors.as_array(x) if torch_tensors.is_tensor(x) else x,
    )
    outcome: list[Any] = []

    @tl.kernel  # type: ignore[untyped-decorator]
    def walk(*stand_ins: Any) -> None:
        plan, before = Plan(axes), None
        try:
            while plan != before:
                before = copy.deepcopy(plan)
                outcome[:] = [_once(function, original, list(stand_ins), plan)]
        except Refusal as refusal:
            outcome[:] = [refusal]

    arrays = filter(is_array, leaves(original))
    apart(walk[1], *(np.zeros((1,) * len(x.shape), x.dtype) for x in arrays))
    if isinstance(result := outcome[0], Refusal):
        place = f"\nOn {result.place}" if result.place else ""
        raise TileError(f"cannot export {function.__name__} to Triton: {result}.{place}")
    if axes and result.module.plan.axes > axes:
        raise TileError(f"{function.__name__} uses more axes than the {axes} of this grid")
    return result  # type: ignore[no-any-return]


def fixed_grid(grid: Any) -> tuple[int, ...]:
    tl.kernel(print)[grid]  # for tilelab's own errors
    return tuple(np.atleast_1d(grid).tolist())


def translate_with_grid(
    kernel: Any, args: Any, kwargs: Any, grid: Any
) -> tuple[Translation, list[str]]:
    """`grid` is a function of some of the kernel's parameters. Each axis gets a formula."""
    first = translate(kernel, args, kwargs)
    out, names = first.kernel, inspect.signature(grid).parameters
    if unknown := [name for name in names if name not in first.values]:
        raise TileError(
            f"the grid's function takes {unknown[0]}, and the kernel has no such parameter"
        )
    frame = Frame(out, out.source, out.node, first.function)
    try:
        with frame.active(), frame.at(out.node):
            sides = sequence(frame.call(grid, [], {name: first.values[name] for name in names}))
            fixed_grid(out.settle(sides, "the grid"))
    except Refusal as refusal:
        raise TileError(f"cannot export the grid's function: {refusal}.") from None
    return translate(kernel, args, kwargs, len(sides)), [str(key_of(side)) for side in sides]


def _once(function: FunctionType, original: Any, stand_ins: list[Any], plan: Plan) -> Translation:
    (source, node), given = sources.read(function), opened(original)
    module = Module(plan, module_name(function.__name__, set()))
    out = Function(module, module.name, source, node, is_kernel=True)
    out.live.add(FOLDED)
    frame = Frame(out, source, node, function)
    arguments: list[Argument] = []
    pointers: set[str] = set()

    def number(label: str, example: Any) -> Number:
        name = out.fresh(label)
        out.parameters[-1].append(name)
        if name in plan.constexprs or type(example) is bool:
            plan.constexprs.add(name)
            out.annotations[name], out.known[name] = "tl.constexpr", name
        elif type(example) is int:
            out.annotations[name] = "tl.int64"
        return Number(name, example, name, frozenset([name]), natural=example >= 0)

    def leaf(example: Any, label: str) -> Value:
        if not is_array(example) and not isinstance(example, int | float):
            return example
        if not out.parameters or is_array(example) or out.parameters[-1][0] in pointers:
            out.parameters.append([])
        if not is_array(example):
            return number(label, example)
        out.parameters[-1].append(name := out.fresh(label))
        pointers.add(name)
        sizes = tuple(number(f"{name}_size{at}", int(x)) for at, x in enumerate(example.shape))
        module.sizes |= {size.code for size in sizes}
        strides = tuple(Number(out.fresh(f"{name}_stride{at}"), 1) for at in range(len(sizes)))
        out.parameters[-1] += [stride.code for stride in strides]
        return Array(name, stand_ins.pop(0), name, sizes, strides)

    def argument(example: Any, label: str, path: str, short: bool = False) -> Value:
        if (items := parts(example)) is None:
            arguments.append(Argument(path, example, leaf(example, label)))
            return arguments[-1].value
        if type(example) in (tuple, list, dict):
            module.lengths[path] = len(items)
        dotted = isinstance(example, SimpleNamespace) or hasattr(example, "_fields")
        return rebuilt(
            example,
            {
                at: argument(
                    x,
                    at if short else f"{label}_{at}",
                    path + (f".{at}" if dotted else f"[{at!r}]"),
                )
                for at, x in items.items()
            },
        )

    for name, example in given.items():
        is_named = node.args.kwarg is not None and node.args.kwarg.arg == name
        frame.values[name] = argument(example, name, in_launch(name, function), is_named)
    values = dict(frame.values)
    if plan.axes == 4:
        out.parameters.append([FOLDED])
        out.annotations[FOLDED] = "tl.constexpr"
    with frame.active():
        if isinstance(node, ast.Lambda):
            with frame.at(node):
                frame.give(frame.value(node.body))
        else:
            frame.run(node.body)
    out.tidy()
    return Translation(function, given, original, values, arguments, out)
