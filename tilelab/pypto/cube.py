"""`matmul`: PyPTO's rules for cube tiles, and the launches that it comes to."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import DType
from tilelab.executors.recording import chosen_machine
from tilelab.hardware import Machine
from tilelab.kernels.cube import CubeRecipe, granule, launch_cube, padded
from tilelab.kernels.launching import output
from tilelab.kernels.matmul import matmul_operands
from tilelab.kernels.vector import launch_reduction
from tilelab.language.grid import cdiv
from tilelab.pypto import graph, settings
from tilelab.pypto.refusals import Refused, warn
from tilelab.pypto.settings import Cube
from tilelab.pypto.tensors import Tensor, as_tensor, new_result, valid_in_all
from tilelab.trace.ops import Shape

RESULTS = {
    "float16": ("float16", "float32"),
    "bfloat16": ("bfloat16", "float32"),
    "float32": ("float32",),
    "int8": ("int32",),
}


def matmul(
    a: Any, b: Any, out_dtype: Any, *, a_trans: bool = False, b_trans: bool = False
) -> Tensor:
    """`a @ b` in the current cube tiles. `a_trans` says that `a` is stored as (k, m).

    >>> import numpy as np
    >>> import tilelab as tl
    >>> from tilelab import pypto
    >>> a, b = np.ones((64, 48), "float16"), np.ones((48, 32), "float16")
    >>> pypto.set_cube_tile_shapes([32, 32], [16, 48], [16, 16])
    >>> with tl.record("fast") as trace:
    ...     c = pypto.matmul(a, b, pypto.DT_FP32)
    >>> c.shape, c.numpy().item(0), trace.programs  # one for each 32×16 tile
    ([64, 32], 48.0, 4)
    """
    left, right = as_tensor(a, "matmul's a"), as_tensor(b, "matmul's b")
    dtype = dtypes.resolve(out_dtype)
    return _product(left, right, dtype=dtype, a_trans=bool(a_trans), b_trans=bool(b_trans))


@graph.step("launches")
def _product(left: Tensor, right: Tensor, *, dtype: DType, a_trans: bool, b_trans: bool) -> Tensor:
    if left.dim != right.dim:
        raise Refused(
            f"matmul needs tensors of one rank, got shapes {left.shape} and {right.shape}"
        )
    a, b, shape, k = matmul_operands(left.array, right.array, a_trans, b_trans)
    if dtype.name not in RESULTS.get(a.dtype.name, ()):
        pairs = "; ".join(f"{one} to {' or '.join(results)}" for one, results in RESULTS.items())
        raise Refused(f"matmul cannot take {a.dtype} to {dtype}; it takes {pairs}")
    cube, machine = settings.current.cube, chosen_machine()
    _check_values(cube, a.itemsize, dtype, a_trans)
    how = _recipe(cube, (*shape[-2:], k), a.itemsize, machine)
    how = how._replace(a_trans=a_trans, b_trans=b_trans)
    for rule, message in _documented(cube, a.itemsize, machine):
        warn(rule, message)
    batch = valid_in_all(shape, [left, right])[:-2]
    rows = left.valid_shape[-1 if a_trans else -2]
    columns = right.valid_shape[-2 if b_trans else -1]
    result = new_result(shape, (*batch, rows, columns), dtype)
    a, b, c = (_first(batch, x) for x in (a, b, result.array))
    if how.piece < k:
        pieces = output((cdiv(k, how.piece), *c.shape), dtype)
        launch_cube(a, b, pieces, how)
        tile = _for_adding(how.tile[:2], pieces.shape, machine)
        launch_reduction((None, operator.add), 0, pieces.shape, tile, c, pieces)
    else:
        launch_cube(a, b, c, how)
    return result


def _first(batch: Shape, array: Any) -> Any:
    """Only the matrices of `array` that are within `batch`."""
    shape = (*map(min, batch, array.shape), *array.shape[-2:])
    if shape == array.shape:
        return array
    if isinstance(array, np.ndarray):
        return array[tuple(map(slice, shape))]
    return output(shape, array.dtype)  # a placeholder cannot be sliced


def _check_values(cube: Cube, itemsize: int, dtype: Any, a_trans: bool) -> None:
    """The rules that the compiler enforces whatever the tensors' sizes."""
    if cube == Cube():
        raise Refused("matmul needs its tiles: call set_cube_tile_shapes first")
    axes = dict(zip("mkn", cube[:3], strict=True))
    for axis, (l0, *l1) in axes.items():
        if min(l0, *l1) < 1:
            raise Refused(
                f"rule positive: every tile size must be 1 or more, and {axis} is {[l0, *l1]}"
            )
        for size in l1:
            if size % l0:
                raise Refused(
                    f"rule l1_multiple_of_l0: {axis}L1 must be a multiple of {axis}L0, and {size} "
                    f"is not one of {l0}. Each pair is [L0, L1] for one axis."
                )
    steps = {"m": 32 // itemsize if a_trans else 1, "k": granule(itemsize), "n": granule(itemsize)}
    for axis, step in steps.items():
        if axes[axis][0] % step:
            raise Refused(
                f"rule alignment: {axis}L0 must be a multiple of {step}, and is {axes[axis][0]}"
            )
    if cube.split_k and dtype not in (dtypes.FLOAT32, dtypes.INT32):
        raise Refused(f"rule split_k_dtype: split-K needs a float32 or int32 result, got {dtype}")


def _needs(m: int, n: int, k: int, itemsize: int) -> dict[str, int]:
    """The bytes of one L0 tile of A, B and C, by space."""
    m, n, k = (padded(side, itemsize) for side in (m, n, k))
    return {"Left": m * k * itemsize, "Right": k * n * itemsize, "Acc": m * n * 4}


def _overflows(needs: dict[str, int], machine: Machine) -> Iterator[tuple[str, str]]:
    for name, nbytes in needs.items():
        if nbytes > (space := machine.space(name)).capacity:
            yield (
                space.name,
                f"the tiles need {nbytes:,} bytes of {space.name}, which has {space.capacity:,}",
            )


def _panels(m: int, n: int, depths: Shape, itemsize: int) -> tuple[int, int]:
    return _needs(m, n, depths[0], itemsize)["Left"], _needs(m, n, depths[1], itemsize)["Right"]


def _recipe(cube: Cube, problem: Shape, itemsize: int, machine: Machine) -> CubeRecipe:
    """Tiles are clipped to the tensors before they are compared with the memories."""
    tile = cube.m[0], cube.n[0], cube.k[0]
    piece = min(cube.k[1], problem[2]) if cube.split_k else problem[2]
    m, n, k = map(min, tile, problem)
    panels = _panels(m, n, tuple(min(depth, piece) for depth in cube.k[1:]), itemsize)
    for rule, message in _overflows(_needs(m, n, k, itemsize) | {"Mat": max(panels)}, machine):
        raise Refused(f"rule {rule}: {message}")
    reload = sum(panels) > machine.space("Mat").capacity
    return CubeRecipe(tile, (cube.k[1], cube.k[2]), piece, reload=reload)


def _documented(cube: Cube, itemsize: int, machine: Machine) -> Iterator[tuple[str, str]]:
    """The documented rules that the compiler lets pass."""
    if cube.m[0] % (step := granule(itemsize)):
        yield "alignment", f"mL0 should be a multiple of {step}, and is {cube.m[0]}"
    needs = _needs(cube.m[0], cube.n[0], cube.k[0], itemsize)
    needs["Mat"] = sum(_panels(cube.m[1], cube.n[1], cube.k[1:], itemsize))
    yield from _overflows(needs, machine)


def _for_adding(face: Shape, shape: Shape, machine: Machine) -> Shape:
    """The output tile, cut down until two of them fit in the vector buffer."""
    rows, columns = map(min, face, shape[-2:])
    space = machine.space("Vec")
    most = space.capacity // (2 * 4 * space.padded((max(columns, 1),), 4)[0])
    return (*(1,) * (len(shape) - 2), max(1, min(rows, most)), max(columns, 1))
