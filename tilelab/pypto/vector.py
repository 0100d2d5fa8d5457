"""Vector operations: each is one launch, in the current vector tiles."""

import builtins
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.executors.recording import chosen_machine
from tilelab.kernels.vector import launch_reduction, launch_vector
from tilelab.language import functions
from tilelab.language.arguments import axis_of
from tilelab.language.arithmetic import broadcast
from tilelab.language.tile import Tile
from tilelab.pypto import graph, settings
from tilelab.pypto.refusals import Refused, warn
from tilelab.pypto.tensors import Tensor, as_tensor, new_result, valid_in_all
from tilelab.trace.ops import Shape

ROW_BYTES = 32


def _tile(name: str, shape: Shape, itemsize: int, *, strict: bool = False) -> Shape:
    given = settings.current.vector
    if not 1 <= len(shape) <= 4:
        raise Refused(f"{name} takes tensors of 1 to 4 axes, got shape {list(shape)}")
    if len(given) < len(shape):
        raise Refused(
            f"{name} on shape {list(shape)} needs {len(shape)} sides from set_vec_tile_shapes, "
            f"and it has {list(given) or 'not been called'}"
        )
    if min(given) < 1:
        raise Refused(f"rule positive: every side of a tile must be 1 or more, got {list(given)}")
    tile = given[: len(shape)]
    if len(given) > len(shape):
        warn("one_side_per_axis", f"only {list(tile)} of {list(given)} is used")
    if (row := tile[-1] * itemsize) % ROW_BYTES:
        message = f"a tile's last side should be a multiple of {ROW_BYTES} bytes, and is {row}"
        if strict:
            raise Refused(f"rule alignment, which {name} enforces: {message}")
        warn("alignment", message)
    return tile


def _check_room(name: str, tile: Shape, shape: Shape, tensors: list[Tensor]) -> None:
    """Tiles are clipped to the tensors first. The result takes an operand's place."""
    space = chosen_machine().space("Vec")
    clipped = [(tuple(map(min, tile[-x.dim :], x.shape)), x.dtype.itemsize) for x in tensors]
    nbytes = builtins.sum(math.prod(space.padded(*one)) * one[1] for one in clipped)
    if nbytes > space.capacity:
        raise Refused(
            f"rule {space.name}: {name} on shape {list(shape)} in tiles of {list(tile)} needs "
            f"{nbytes:,} bytes of {space.name}, which has {space.capacity:,}"
        )


def _is_float(number: Any) -> bool:
    return isinstance(number, float | np.floating)


def _elementwise(
    name: str, function: Callable[..., Any], *given: Any, floats: bool = False, dtype: Any = None
) -> Tensor:
    what = f"an operand of {name}"
    values = [x if isinstance(x, graph.NUMBERS) else as_tensor(x, what) for x in given]
    return _map(*values, name=name, function=function, floats=floats, dtype=dtype)


@graph.step("launches")
def _map(*values: Any, name: str, function: Callable[..., Any], floats: bool, dtype: Any) -> Tensor:
    tensors = [x for x in values if isinstance(x, Tensor)]
    if len(kinds := dict.fromkeys(x.dtype for x in tensors)) != 1:
        got = " and ".join(map(str, kinds)) or "only numbers"
        raise Refused(f"{name} needs tensors of one dtype, got {got}; convert with cast")
    (kind,) = kinds
    if not dtypes.is_float(kind) and (floats or any(map(_is_float, values))):
        raise Refused(f"{name} here needs a tensor of floats, got {kind}; convert with cast")
    shape = broadcast([tuple(x.shape) for x in tensors], name)
    tile = _tile(name, shape, kind.itemsize)
    _check_room(name, tile, shape, tensors)
    valid = valid_in_all(shape, tensors)
    result = new_result(shape, valid, kind if dtype is None else dtypes.resolve(dtype))
    operands = (x.array if isinstance(x, Tensor) else x for x in values)
    launch_vector(function, valid, tile, result.array, *operands)
    return result


def _scaled(name: str, combine: Callable[..., Any], input: Any, other: Any, alpha: float) -> Tensor:
    if alpha == 1:  # which then costs no FLOP
        return _elementwise(name, combine, input, other)
    floats = _is_float(alpha) and alpha % 1 != 0
    return _elementwise(name, lambda x, y: combine(x, alpha * y), input, other, floats=floats)


def add(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """`input + alpha * other`, for tensors that broadcast, or a tensor and a number.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> x = np.float32([1, 2, 3])
    >>> print(pypto.add(x, 10).numpy())
    [11. 12. 13.]
    >>> print(pypto.add(x, x, alpha=2).numpy())
    [3. 6. 9.]
    """
    return _scaled("add", operator.add, input, other, alpha)


def sub(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """`input - alpha * other`.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.sub(np.float32([5, 5, 5]), np.float32([1, 2, 3])).numpy())
    [4. 3. 2.]
    """
    return _scaled("sub", operator.sub, input, other, alpha)


def mul(input: Any, other: Any) -> Tensor:
    """The product of each pair of elements. A side of 1 broadcasts.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(2, 8)
    >>> print(pypto.mul(np.float32([[1], [10]]), np.float32([1, 2, 3])).numpy())
    [[ 1.  2.  3.]
     [10. 20. 30.]]
    """
    return _elementwise("mul", operator.mul, input, other)


def div(input: Any, other: Any) -> Tensor:
    """The quotient of each pair of floats.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.div(np.float32([1, 2, 3]), 4).numpy())
    [0.25 0.5  0.75]
    """
    return _elementwise("div", operator.truediv, input, other, floats=True)


def maximum(input: Any, other: Any) -> Tensor:
    """The larger of each pair of elements.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.maximum(np.float32([1, 5, 9]), 4).numpy())
    [4. 5. 9.]
    """
    return _elementwise("maximum", functions.maximum, input, other)


def minimum(input: Any, other: Any) -> Tensor:
    """The smaller of each pair of elements.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.minimum(np.float32([1, 5, 9]), 4).numpy())
    [1. 4. 4.]
    """
    return _elementwise("minimum", functions.minimum, input, other)


def abs(input: Any) -> Tensor:
    """The absolute value of each element.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.abs(np.float32([-2, 0, 3])).numpy())
    [2. 0. 3.]
    """
    return _elementwise("abs", functions.abs, input)


def neg(input: Any) -> Tensor:
    """Each element with its sign changed, which is also `-input`.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.neg(np.float32([-2, 1, 3])).numpy())
    [ 2. -1. -3.]
    """
    return _elementwise("neg", operator.neg, input)


def relu(input: Any) -> Tensor:
    """Each element, or 0 if that is larger.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.relu(np.float32([-2, 0, 3])).numpy())
    [0. 0. 3.]
    """
    return _elementwise("relu", lambda x: functions.maximum(x, 0), input)


def exp(input: Any) -> Tensor:
    """e to the power of each float.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.exp(np.float32([0, 1, 2])).numpy().round(2))
    [1.   2.72 7.39]
    """
    return _elementwise("exp", functions.exp, input, floats=True)


def log(input: Any) -> Tensor:
    """The natural logarithm of each float.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.log(np.float32([1, 2, 4])).numpy().round(2))
    [0.   0.69 1.39]
    """
    return _elementwise("log", functions.log, input, floats=True)


def sqrt(input: Any) -> Tensor:
    """The square root of each float.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.sqrt(np.float32([1, 4, 9])).numpy())
    [1. 2. 3.]
    """
    return _elementwise("sqrt", functions.sqrt, input, floats=True)


def rsqrt(input: Any) -> Tensor:
    """`1 / sqrt(x)` of each float.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.rsqrt(np.float32([1, 4, 16])).numpy())
    [1.   0.5  0.25]
    """
    return _elementwise("rsqrt", functions.rsqrt, input, floats=True)


def sigmoid(input: Any) -> Tensor:
    """`1 / (1 + exp(-x))` of each float.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.sigmoid(np.float32([-2, 0, 2])).numpy().round(2))
    [0.12 0.5  0.88]
    """
    return _elementwise("sigmoid", functions.sigmoid, input, floats=True)


def cast(input: Any, dtype: Any) -> Tensor:
    """As another dtype. To become an integer, a float loses its fraction.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(8)
    >>> print(pypto.cast(np.float32([-1.7, 0.5, 2.9]), pypto.DT_INT32).numpy())
    [-1  0  2]
    """
    return _elementwise("cast", lambda x: x, input, dtype=dtype)


def _reduced(
    name: str, within: Callable[..., Any], between: Callable[..., Any], x: Any, dim: Any, keep: bool
) -> Tensor:
    x = as_tensor(x, f"the operand of {name}")
    axis = axis_of(dim, x.dim, f"a tensor of shape {x.shape}")
    return _reduce(x, name=name, joins=(within, between), axis=axis, keep=bool(keep))


@graph.step("launches")
def _reduce(x: Tensor, *, name: str, joins: Any, axis: int, keep: bool) -> Tensor:
    shape, valid = tuple(x.shape), tuple(x.valid_shape)
    tile = _tile(name, shape, x.dtype.itemsize, strict=True)
    _check_room(name, tile, shape, [x])

    def without(sides: Shape) -> Shape:
        return (*sides[:axis], *(1,) * (keep or x.dim == 1), *sides[axis + 1 :])

    result = new_result(without(shape), without(valid), x.dtype)
    if not valid[axis]:
        result.array.fill(0)
    launch_reduction(joins, axis, valid, tile, result.array, x.array)
    return result


def sum(input: Any, dim: int, keepdim: bool = False) -> Tensor:
    """Along one axis, over the valid region. A reduction enforces the 32-byte rule.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(2, 8)
    >>> x = np.float32([[1, 5, 3], [4, 2, 6]])
    >>> print(pypto.sum(x, 0).numpy())
    [5. 7. 9.]
    >>> print(pypto.sum(x, -1, keepdim=True).numpy())
    [[ 9.]
     [12.]]
    """
    return _reduced("sum", Tile.sum, operator.add, input, dim, keepdim)


def amax(input: Any, dim: int, keepdim: bool = False) -> Tensor:
    """The largest along one axis, by the rules of `sum`.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(2, 8)
    >>> print(pypto.amax(np.float32([[1, 5, 3], [4, 2, 6]]), 1).numpy())
    [5. 6.]
    """
    return _reduced("amax", Tile.max, functions.maximum, input, dim, keepdim)


def amin(input: Any, dim: int, keepdim: bool = False) -> Tensor:
    """The smallest along one axis, by the rules of `sum`.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(2, 8)
    >>> print(pypto.amin(np.float32([[1, 5, 3], [4, 2, 6]]), 1).numpy())
    [1. 2.]
    """
    return _reduced("amin", Tile.min, functions.minimum, input, dim, keepdim)
