"""Values as JSON, to and from the child. Decoding can build only what is listed here.

A string, a number, a bool and None stand for themselves. All else is a list that starts with a tag.
"""

import dataclasses
import functools
import json
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.checks.execution import LONGEST_ITERATOR, Failure, Job, Outcome
from tilelab.checks.patches import Access, Observed, Patch
from tilelab.checks.verdict import Finding
from tilelab.executors.call import PACKAGE
from tilelab.hardware import Cache, Costs, Fit, Link, Machine, Space, Threads
from tilelab.hardware.fits import Evidence
from tilelab.loops import Nest, ir
from tilelab.schedulers.problem import Gemm
from tilelab.trace.accesses import Box, Points
from tilelab.trace.kinds import KINDS, Family, Kind
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import ArrayInfo, Line, Op, Place

RECORDS = (Job, Patch, Access, Outcome, Observed, Failure, Finding, Launch, Group, ArrayInfo)
RECORDS += (Line, Place, Gemm, Machine, Space, Link, Threads, Fit, Cache, Costs, Evidence)  # type: ignore[assignment]
RECORDS += (Nest, ir.Var, ir.Const, ir.Load, ir.Buffer, ir.Store, ir.For, ir.Axis, ir.Region)  # type: ignore[assignment]
RECORDS += (ir.Block, ir.Apply, Box, Points)  # type: ignore[assignment]
_name_of = functools.cache(lambda dtype: dtype.name)  # which numpy works out anew each time


class NotPlain(TypeError):
    """A value that cannot be sent."""


def dumps(value: Any, *, stand_ins: bool = False) -> bytes:
    """One line. With `stand_ins`, what cannot be sent goes as an empty object of that type's name.

    >>> loads(dumps({"tile": (2, np.float16(0.5)), 3: [range(2), Fraction(1, 3)]}))
    {'tile': (2, np.float16(0.5)), 3: [range(0, 2), Fraction(1, 3)]}
    """

    def tagged(tag: str, items: Any) -> list[Any]:
        return [tag, *map(encode, items)]

    def encode(x: Any) -> Any:
        if (kind := type(x)) is str or (kind is int and x.bit_length() < 8000):  # most of a trace
            return x
        if kind is tuple:
            return ["tuple", *map(encode, x)]
        if isinstance(x, np.ndarray | np.generic):
            if str(x.dtype) not in dtypes.NAMES:
                return encode(x.tolist())
            tag = "array" if isinstance(x, np.ndarray) else "scalar"
            return tagged(tag, (x.dtype, x.shape, b64encode(x.tobytes()).decode()))
        if isinstance(x, str | float | None) or (isinstance(x, int) and x.bit_length() < 8000):
            return x
        if type(x) is Op:  # the grader never runs one again, so its constants stay behind
            where = x.place, x.access
            flat = x.name, *x.line, x.dtype.name, x.flops, x.array, len(x.shape)
            return ["Op", *map(encode, where), *flat, *x.shape, *x.operands]
        if type(x) in RECORDS:
            fields = (
                x if isinstance(x, tuple) else [getattr(x, f.name) for f in dataclasses.fields(x)]
            )
            return tagged(type(x).__name__, fields)
        if isinstance(x, np.dtype):
            return ["dtype", _name_of(x)]
        if isinstance(x, Mapping):
            return tagged("dict", x.items())
        if isinstance(x, range):
            return ["range", x.start, x.stop, x.step]
        for kind in (tuple, set, frozenset):
            if isinstance(x, kind):
                return tagged(kind.__name__, x)
        if isinstance(x, Sequence):
            return tagged("list", x)
        if isinstance(x, Fraction):
            return ["Fraction", x.numerator, x.denominator]
        if isinstance(x, Decimal | complex):
            return ["Decimal" if isinstance(x, Decimal) else "complex", str(x)]
        if stand_ins:
            return ["stand-in", type(x).__name__]
        raise NotPlain(f"a {type(x).__name__} is not plain data")

    return json.dumps(encode(value), separators=(",", ":")).encode() + b"\n"


def loads(line: bytes) -> Any:
    return _decode(json.loads(line))


def _decode(x: Any) -> Any:
    if isinstance(x, dict):
        raise ValueError("an object without a tag")
    return BUILDERS[x[0]](*map(_decode, x[1:])) if isinstance(x, list) else x


def _array(dtype: Any, shape: Any, data: str) -> Any:
    return np.frombuffer(b64decode(data), dtypes.resolve(dtype)).reshape(shape).copy()


def _line(file: str, number: int, scope: str) -> Line:
    """Messages quote a line from its file, so the child must not get to name just any file."""
    ours = file.startswith(PACKAGE) and file == os.path.normpath(file) and file.endswith(".py")
    return Line(file if ours or re.fullmatch(r"<cell \d+>", file) else "", number, scope)


def _op(place: Place | None, access: Box | Points | None, name: str, *rest: Any) -> Op:
    line, (dtype, flops, array, rank), numbers = _line(*rest[:3]), rest[3:7], rest[7:]
    kind, shape, operands = _kind(name), numbers[:rank], numbers[rank:]
    return Op(
        kind, line, shape, dtypes.resolve(dtype), operands, flops, array, place, access=access
    )


@lru_cache(256)
def _kind(name: str) -> Kind:
    """Elementwise kinds are made as they are met, since any of numpy's ufuncs can be one."""
    return KINDS.get(name) or Kind(name, Family.ELEMENTWISE)


def _range(*bounds: int) -> range:
    return range(*bounds)[:LONGEST_ITERATOR]


BUILDERS: dict[str, Callable[..., Any]] = {
    **{record.__name__: record for record in RECORDS},
    "Line": _line,
    "Op": _op,
    "array": _array,
    "scalar": lambda *fields: _array(*fields)[()],
    "dtype": dtypes.resolve,
    "dict": lambda *items: dict(items),
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "range": _range,
    "Fraction": lambda numerator, denominator: Fraction(numerator, denominator),
    "Decimal": Decimal,
    "complex": complex,
    "stand-in": lambda name: type(name[:60] or "object", (), {})(),
}
