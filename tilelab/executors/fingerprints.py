"""Telling when a launch is bound to count just as an earlier one did, so that `fast` need not.

A count follows from the kernel's code, the values that it can reach, and the arrays' shapes. The
fingerprint holds all of those. It allows only what is known to be safe: plain numbers and text,
the language, and functions that keep to the same. A kernel that can reach anything else has none.
"""

import builtins
import dis
import math
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import combinations
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tilelab.executors.call import Call
from tilelab.language.handles import Handle

PURE_NAMES = """abs all any bool divmod enumerate float int isinstance len list map max min pow
range reversed round slice sorted sum tuple zip"""
PURE = {id(getattr(builtins, name)) for name in PURE_NAMES.split()}
PURE |= {id(x) for x in (*vars(math).values(), np.finfo, np.iinfo) if callable(x)}
PURE |= set(map(id, np.sctypeDict.values()))
OURS = ("tilelab.language.", "tilelab.errors")
CHANGING = ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME")
DEEPEST, LONGEST = 12, 256  # helpers within helpers, or tuples within tuples; a tuple's items

Path = tuple[str, ...]  # a global's name and the attributes that are taken of it, as in np.inf


class Unsafe(Exception):
    """Something that might differ from one launch to the next, unseen."""


def fingerprint(call: Call) -> Hashable | None:
    """Equal for two launches only if they would record the same ops and have the same hazards."""
    try:
        values = _of((call.function, call.args, *call.kwargs.items()), 0)
    except Unsafe:
        return None
    placed = [(*handle.info.bounds, handle.index) for handle in call.handles]
    overlaps = [
        (i, j, low - other_low)
        for (low, high, i), (other_low, other_high, j) in combinations(placed, 2)
        if low < other_high and other_low < high
    ]
    return call.grid, values, tuple(overlaps)


def _of(value: Any, depth: int) -> Hashable:
    kind: Any = type(value)
    if kind in (int, bool, str, type(None)):
        return kind, value  # since 1 == True
    if kind is Handle:
        writable = value._values is not None and value._values.flags.writeable
        return value.index, value.name, value.shape, value.dtype, value.info.strides, writable
    if kind is tuple and len(value) <= LONGEST and depth <= DEEPEST:
        return tuple([_of(item, depth + 1) for item in value])
    if id(value) in PURE or _is_ours(value):
        return kind, value
    if kind is float or (isinstance(value, np.number | np.bool_) and id(kind) in PURE):
        return kind, np.asarray(value).tobytes()  # since 0.0 == -0.0
    if isinstance(value, np.dtype) or _is_numpys(value):
        return kind, value
    if kind is FunctionType and not vars(value):
        return _of_function(value, depth)
    raise Unsafe


def _is_ours(value: object) -> bool:
    """Part of the language. A user's wrapper may copy its `__module__`, but not its globals."""
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__name__")).startswith(OURS)
    return isinstance(value, type) and value.__module__.startswith(OURS)


def _is_numpys(value: object) -> bool:
    """One of numpy's own ufuncs. Others may be made of any Python function."""
    return isinstance(value, np.ufunc) and vars(np).get(value.__name__) is value


def _of_function(function: FunctionType, depth: int) -> Hashable:
    code = function.__code__
    if (paths := _paths(code)) is None:
        raise Unsafe
    try:
        reached = [_at(path, function) for path in paths]
        reached += [cell.cell_contents for cell in function.__closure__ or ()]
    except (KeyError, ValueError):  # a name that has no value yet
        raise Unsafe from None
    reached += function.__defaults__, *(function.__kwdefaults__ or {}).items()
    return code, code.co_filename, code.co_qualname, _of(tuple(reached), depth)


def _at(path: Path, function: FunctionType) -> Any:
    """Attributes are followed through modules. A module that is used in another way is unsafe."""
    names = function.__globals__
    value = names[path[0]] if path[0] in names else vars(builtins)[path[0]]
    for name in path[1:]:
        value = vars(value)[name] if type(value) is ModuleType else value
    return value


@lru_cache(256)
def _paths(code: CodeType) -> tuple[Path, ...] | None:
    try:
        return tuple(dict.fromkeys(_scan(code, code.co_freevars)))
    except Unsafe:
        return None


def _scan(code: CodeType, outer: tuple[str, ...]) -> Iterator[Path]:
    """The globals that some code reads. It may not change them, nor the `outer` variables."""
    path: Path = ()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            if step.argval.startswith("_") or step.argval == "info":  # a way into the engine
                raise Unsafe
            path = path and (*path, step.argval)
        elif step.opname != "EXTENDED_ARG":
            yield from [path] * bool(path)
            path = (step.argval,) if step.opname == "LOAD_GLOBAL" else ()
        changes_outer = step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in outer
        if changes_outer or step.opname in (*CHANGING, "LOAD_BUILD_CLASS"):
            raise Unsafe
    for inner in code.co_consts:
        yield from _scan(inner, outer) if isinstance(inner, CodeType) else ()
