"""PyPTO's tensor-level calls, under its own names, computed on the CPU. See docs/pypto.md.

>>> import numpy as np
>>> from tilelab import pypto
>>> @pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})
... def double(x: pypto.Tensor([], pypto.DT_FP32), out: pypto.Tensor([], pypto.DT_FP32)):
...     pypto.set_vec_tile_shapes(8)
...     out[:] = pypto.add(x, x)
>>> out = np.zeros(3, "float32")
>>> double(np.arange(3, dtype="float32"), out)
>>> out
array([0., 2., 4.], dtype=float32)
"""

from tilelab import dtypes
from tilelab.pypto import frontend, runtime
from tilelab.pypto.control import cond, function, loop
from tilelab.pypto.cube import matmul
from tilelab.pypto.frontend import RunMode
from tilelab.pypto.refusals import TileRuleWarning
from tilelab.pypto.settings import (
    get_cube_tile_shapes,
    get_vec_tile_shapes,
    set_cube_tile_shapes,
    set_vec_tile_shapes,
)
from tilelab.pypto.tensors import DYNAMIC, STATIC, Tensor, assemble, from_torch, tensor, view
from tilelab.pypto.vector import (
    abs,
    add,
    amax,
    amin,
    cast,
    div,
    exp,
    log,
    maximum,
    minimum,
    mul,
    neg,
    relu,
    rsqrt,
    sigmoid,
    sqrt,
    sub,
    sum,
)

DT_FP32, DT_FP16, DT_BF16 = map(dtypes.resolve, ("float32", "float16", "bfloat16"))
DT_INT8, DT_INT16, DT_INT32, DT_INT64 = map(dtypes.resolve, ("int8", "int16", "int32", "int64"))
DT_UINT8, DT_BOOL = map(dtypes.resolve, ("uint8", "bool"))

__all__ = [
    "DT_BF16",
    "DT_BOOL",
    "DT_FP16",
    "DT_FP32",
    "DT_INT8",
    "DT_INT16",
    "DT_INT32",
    "DT_INT64",
    "DT_UINT8",
    "DYNAMIC",
    "STATIC",
    "RunMode",
    "Tensor",
    "TileRuleWarning",
    "abs",
    "add",
    "amax",
    "amin",
    "assemble",
    "cast",
    "cond",
    "div",
    "exp",
    "from_torch",
    "frontend",
    "function",
    "get_cube_tile_shapes",
    "get_vec_tile_shapes",
    "log",
    "loop",
    "matmul",
    "maximum",
    "minimum",
    "mul",
    "neg",
    "relu",
    "rsqrt",
    "runtime",
    "set_cube_tile_shapes",
    "set_vec_tile_shapes",
    "sigmoid",
    "sqrt",
    "sub",
    "sum",
    "tensor",
    "view",
]
