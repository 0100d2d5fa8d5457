"""Tensors, and the calls that name a part of one: `view`, `assemble` and subscripts.

These only say where the next operation loads from, or where the last one stores to. So they are
done on the host, and it is those operations' launches that count the bytes.
"""

import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab import dtypes, torch_tensors
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError, describe
from tilelab.executors.recording import chosen_executor
from tilelab.kernels.launching import output
from tilelab.language.arrays import Placeholder
from tilelab.pypto import graph
from tilelab.pypto.refusals import Refused, integers, warn
from tilelab.trace.ops import Shape

DYNAMIC = STATIC = -1  # in an annotation, a side that is left open


def _operator(name: str, *, swapped: bool = False) -> Callable[..., "Tensor"]:
    """A method that is the call of this name. That is looked up late, since it needs `Tensor`."""

    def method(self: "Tensor", *others: Any, **options: Any) -> "Tensor":
        function = getattr(importlib.import_module("tilelab.pypto"), name)
        operands = (*others, self) if swapped else (self, *others)
        return function(*operands, **options)  # type: ignore[no-any-return]

    return method


class Tensor:
    """An array with a static `shape`, of which the top left `valid_shape` holds data.

    A new one holds zeros. As an annotation, it leaves open whatever it does not give.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> x = pypto.tensor([2, 3], pypto.DT_INT32)
    >>> x[1:, 1:] = np.int32([[7, 8]])
    >>> x[0:2, 1:5]
    Tensor([2, 4], int32, valid_shape=[2, 2])
    [[0 0 0 0]
     [7 8 0 0]]
    """

    __array_ufunc__ = None  # so that `array + tensor` is tiled too
    _borrowed = False  # whether its memory is that of the caller's own array

    def __init__(self, shape: Any = None, dtype: Any = None, name: str = "") -> None:
        open_ended = isinstance(shape, list | tuple) and any(side is ... for side in shape)
        self.shape = list(integers(() if shape is None or open_ended else shape, "a shape"))
        self.valid_shape, self.name = list(self.shape), name
        self.stated_dtype = None if dtype is None else dtypes.resolve(dtype)
        self._array: Any = None
        self._own = graph.Source()
        self._sources = {self._own}  # where its values may come from

    @classmethod
    def around(cls, array: Any, valid: Shape | None = None, name: str = "") -> "Tensor":
        made = cls(array.shape, array.dtype, name)
        made._array, made.valid_shape = array, list(array.shape if valid is None else valid)
        return made

    @property
    def dtype(self) -> DType:
        return dtypes.FLOAT32 if self.stated_dtype is None else self.stated_dtype

    @property
    def dim(self) -> int:
        return len(self.shape)

    @property
    def open_ended(self) -> bool:
        """Whether its shape is still to be decided."""
        return self._array is None and (not self.shape or min(self.shape) < 0)

    @property
    def array(self) -> Any:
        """The numpy array, or under `count` a placeholder."""
        self._expose()
        if self._array is None:
            if self.open_ended:
                raise Refused(
                    f"a tensor of shape {self.shape} has no values until it is moved to; give "
                    "every side a size, since only jit's annotations can leave one open"
                )
            self._array = _zeros(tuple(self.shape), self.dtype)
        return self._array

    def numpy(self) -> Array:
        """The values, in the tensor's own memory."""
        return np.asarray(self.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __getstate__(self) -> object:  # for `copy` and `pickle`
        self._expose()
        return vars(self)

    def _expose(self) -> None:
        for one in graph.defining.get():
            one.values_taken(self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, graph.NUMBERS):  # or `cond(x[0] == 1)` would always be false
            raise Refused("a tensor cannot be compared with a number; a branch tests loop indices")
        return NotImplemented

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        valid = f", valid_shape={self.valid_shape}" if self.valid_shape != self.shape else ""
        values = f"\n{self._array}" if isinstance(self._array, np.ndarray) else ""
        return f"Tensor({self.shape}, {self.stated_dtype}{valid}){values}"

    def view(self, shape: Any, offsets: Any, *, valid_shape: Any = None) -> "Tensor":
        return view(self, shape, offsets, valid_shape=valid_shape)

    def assemble(self, input: Any, offsets: Any) -> None:
        """Write `input` into this tensor at `offsets`."""
        assemble(input, offsets, self)

    def move(self, other: Any) -> None:
        """Take on all of `other`'s values."""
        other = as_tensor(other, "what is moved")
        if self.open_ended:
            self.shape, self.stated_dtype = other.shape.copy(), self.stated_dtype or other.dtype
        if other.shape != self.shape:
            raise Refused(
                f"out.move(t) and out[:] = t replace the whole of {self.shape}, and t is "
                f"{other.shape}. Nothing broadcasts; to write a part, give a start: out[0:] = t."
            )
        _replace(self, other)
        self.valid_shape = other.valid_shape.copy()

    def __getitem__(self, key: Any) -> "Tensor":
        """A view of the length that is asked for, even past the end."""
        offsets, shape, kept = list[int](), list[int](), list[int]()
        for part, side in zip(self._parts(key), self.shape, strict=True):
            if isinstance(part, slice):
                bounds = (part.start or 0, side if part.stop is None else part.stop)
                start, stop = (at + side * (at < 0) for at in integers(bounds, "a slice's bounds"))
                kept.append(len(shape))
            else:
                start, stop = part, part + 1
            offsets.append(start)
            shape.append(stop - start)
        return _keeping(view(self, shape, offsets), axes=tuple(kept or [0]))

    def __setitem__(self, key: Any, value: Any) -> None:
        """Only the starts count, and the size is `value`'s. Bare colons alone mean `move`."""
        parts, value = self._parts(key), as_tensor(value, "what is assigned")
        if all(part == slice(None) for part in parts):
            return self.move(value)
        offsets = []
        for part, side in zip(parts, self.shape, strict=True):
            if not isinstance(part, slice):
                offsets.append(part)
            elif part.start is None:
                offsets.append(0 if part.stop is None else part.stop - side)
            else:
                offsets.append(part.start + side * (part.start < 0))
        slices = [isinstance(part, slice) for part in parts]
        if value.dim == sum(slices) < self.dim:  # put back the axes that an integer took
            axes = iter(range(value.dim))
            value = _keeping(value, axes=tuple(next(axes) if one else None for one in slices))
        return assemble(value, offsets, self)

    def _parts(self, key: Any) -> list[Any]:
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((at for at, part in enumerate(parts) if part is ...), len(parts))
        given = [*parts[:at], *parts[at + 1 :]]
        if len(given) > self.dim:
            raise Refused(f"too many indices for a tensor of shape {self.shape}")
        parts = [*given[:at], *[slice(None)] * (self.dim - len(given)), *given[at:]]
        for axis, (part, side) in enumerate(zip(parts, self.shape, strict=True)):
            if not isinstance(part, slice):
                (index,) = integers([part], "an index that is not a slice")
                if not -side <= index < side:
                    raise Refused(f"index {index} is outside a tensor of shape {self.shape}")
                parts[axis] = index % side
            elif part.step not in (None, 1):
                raise Refused(f"a tensor's slice has a step of 1, got {part.step}")
        return parts

    def __iter__(self) -> Any:
        return (self[row] for row in range(self.shape[0]))

    add, sub, mul, div = map(_operator, ("add", "sub", "mul", "div"))
    __add__, __sub__, __mul__, __truediv__ = add, sub, mul, div
    __radd__, __rsub__ = _operator("add", swapped=True), _operator("sub", swapped=True)
    __rmul__, __rtruediv__ = _operator("mul", swapped=True), _operator("div", swapped=True)
    __neg__, exp, sqrt, sum, amax, matmul = map(
        _operator, ("neg", "exp", "sqrt", "sum", "amax", "matmul")
    )

    def __matmul__(self, other: Any) -> "Tensor":
        return _operator("matmul")(self, other, dtypes.product(self.dtype))


tensor = Tensor


def as_tensor(value: Any, what: str) -> Tensor:
    """A tensor on `value`'s own memory, which is torch's or whatever `np.asarray` can share."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, Placeholder):
        return _borrowing(value)
    share = torch_tensors.as_array if torch_tensors.is_tensor(value) else np.asarray
    try:
        array = share(value)
        dtypes.resolve(array.dtype)
    except (TypeError, ValueError, RuntimeError, TileError) as error:
        raise Refused(
            f"{what} must be an array of numbers on the CPU, got {describe(value)}: {error}"
        ) from None
    if array.size and not np.may_share_memory(array, share(value)):
        raise Refused(
            f"{what} must be a tensor or an array, got {describe(value)}; use np.array on it"
        )
    return _borrowing(array)


def _borrowing(array: Any, name: str = "") -> Tensor:
    made = Tensor.around(array, name=name)
    made._borrowed = True
    return made


def from_torch(tensor: Any, name: str = "") -> Tensor:
    """A `Tensor` that shares the memory of a CPU torch tensor, or of a numpy array.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> array = np.zeros(4, "float32")
    >>> pypto.from_torch(array)[2:] = np.float32([5, 6])
    >>> print(array)
    [0. 0. 5. 6.]
    """
    return _borrowing(as_tensor(tensor, "what from_torch takes").array, name)


def view(input: Any, shape: Any, offsets: Any, *, valid_shape: Any = None) -> Tensor:
    """The part of this `shape` at `offsets`. Outside the tensor, or `valid_shape`, it holds 0.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.view(np.float32([1, 2, 3, 4, 5, 6]), [4], [4])
    Tensor([4], float32, valid_shape=[2])
    [5. 6. 0. 0.]
    """
    source = as_tensor(input, "what is viewed")
    shape, offsets = integers(shape, "a view's shape"), integers(offsets, "a view's offsets")
    if not len(shape) == len(offsets) == source.dim or min(shape, default=0) < 1:
        raise Refused(
            f"a view of shape {source.shape} needs {source.dim} positive sides and {source.dim} "
            f"offsets, got {list(shape)} and {list(offsets)}"
        )
    spans = zip(source.valid_shape, offsets, shape, strict=True)
    valid = tuple(min(max(extent - at, 0), side) for extent, at, side in spans)
    if valid_shape is not None:
        valid = integers(valid_shape, "valid_shape")
        if len(valid) != len(shape) or min(valid) < 0 or any(map(operator.gt, valid, shape)):
            raise Refused(f"valid_shape {list(valid)} is not within the view's shape {list(shape)}")
    if not all(0 <= at < side for at, side in zip(offsets, source.shape, strict=True)):
        warn(
            "offsets_inside",
            f"offsets {list(offsets)} are outside a tensor of shape {source.shape}",
        )
    return _part(source, shape=shape, offsets=offsets, valid=valid)


@graph.step("views")
def _part(source: Tensor, *, shape: Shape, offsets: Shape, valid: Shape) -> Tensor:
    result = Tensor.around(_zeros(shape, source.dtype), valid)
    inner, outer = _common(valid, offsets, source.shape)
    _write(result, inner, source, outer)
    return result


def assemble(input: Any, offsets: Any, out: Any, *, parallel: bool = False) -> None:
    """Write `input`'s valid region into `out` at `offsets`, dropping whatever falls outside.

    `parallel` is a hint for PyPTO's compiler.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> out = np.zeros(5, "float32")
    >>> pypto.assemble(np.float32([1, 2, 3]), [3], out)
    >>> print(out)
    [0. 0. 0. 1. 2.]
    """
    source, target = as_tensor(input, "what is assembled"), as_tensor(out, "assemble's output")
    offsets = integers(offsets, "assemble's offsets")
    if not source.dim == len(offsets) == target.dim:
        raise Refused(
            f"assemble into shape {target.shape} needs {target.dim} axes and {target.dim} offsets, "
            f"got shape {source.shape} and {list(offsets)}. Nothing broadcasts."
        )
    if min(offsets, default=0) < 0:
        warn(
            "offsets_inside",
            f"offsets {list(offsets)} are negative; a slice with no start gives that",
        )
    _update(target, source, offsets=offsets)


@graph.step("updates")
def _update(target: Tensor, source: Tensor, *, offsets: Shape) -> None:
    inner, outer = _common(tuple(source.valid_shape), offsets, target.shape)
    _write(target, outer, source, inner)


@graph.step("replaces")
def _replace(target: Tensor, source: Tensor) -> None:
    whole = (slice(None),) * target.dim
    _write(target, whole, source, whole)


def _common(
    part: Shape, offsets: Shape, whole: list[int]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """What a part at `offsets` shares with the whole: in its own indices, and in the whole's."""
    inner, outer = [], []
    for side, at, extent in zip(part, offsets, whole, strict=True):
        low = max(at, 0)
        high = max(low, min(at + side, extent))
        inner.append(slice(low - at, high - at))
        outer.append(slice(low, high))
    return tuple(inner), tuple(outer)


def _write(
    target: Tensor, into: tuple[slice, ...], source: Tensor, taken: tuple[slice, ...]
) -> None:
    if source.dtype != target.dtype:
        raise Refused(f"a tensor of {source.dtype} cannot go into one of {target.dtype}; use cast")
    check_writable(target, target.name or "the output")
    if chosen_executor("fast") != "count":  # which never writes
        target.numpy()[into] = source.numpy()[taken]


def check_writable(target: Tensor, what: str) -> None:
    if chosen_executor("fast") != "count" and not target.numpy().flags.writeable:
        raise Refused(f"{what} is read-only; pass a writable array")


def valid_in_all(shape: Shape, operands: list[Tensor]) -> Shape:
    """How much of a result is valid. A side of 1 that broadcasts limits it only if invalid."""
    valid = list(shape)
    for one in operands:
        for axis in range(-one.dim, 0):
            if one.shape[axis] == shape[axis] or not one.valid_shape[axis]:
                valid[axis] = min(valid[axis], one.valid_shape[axis])
    return tuple(valid)


def new_result(shape: Shape, valid: Shape, dtype: DType) -> Tensor:
    """For a launch to fill the valid region of. The rest holds 0."""
    array = output(shape, dtype)
    if valid != shape:
        array.fill(0)
    return Tensor.around(array, valid)


def _zeros(shape: Shape, dtype: DType) -> Any:
    array = output(shape, dtype)
    array.fill(0)
    return array


@graph.step("views")
def _keeping(source: Tensor, *, axes: tuple[int | None, ...]) -> Tensor:
    """With only these axes, the others being of length 1. None stands for a new one."""
    shape, valid = (
        tuple(1 if axis is None else sides[axis] for axis in axes)
        for sides in (source.shape, source.valid_shape)
    )
    if 0 in source.valid_shape and 0 not in valid:
        valid = (0,) * len(valid)
    has_data = isinstance(source.array, np.ndarray)
    return Tensor.around(
        source.array.reshape(shape) if has_data else output(shape, source.dtype), valid
    )
