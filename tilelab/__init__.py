"""tilelab: write a tiled kernel in plain Python, run it, and see what it would do on a chip."""

import importlib
from types import ModuleType

from tilelab.errors import TileError
from tilelab.executors.kernel import kernel
from tilelab.executors.recording import record
from tilelab.hardware import Machine, load_machine
from tilelab.kernels.elementwise import add, elementwise, multiply, relu, scale, subtract
from tilelab.kernels.matmul import matmul
from tilelab.language.arithmetic import dot, where
from tilelab.language.arrays import placeholder
from tilelab.language.functions import (
    abs,
    arange,
    cdiv,
    ceil,
    cos,
    exp,
    exp2,
    floor,
    full,
    log,
    log2,
    maximum,
    minimum,
    num_programs,
    program_id,
    rsqrt,
    sigmoid,
    sin,
    sqrt,
    tanh,
    zeros,
)
from tilelab.language.memory import assemble, atomic_add, load, scalar, store, view
from tilelab.model.estimate import estimate
from tilelab.model.gemm import Gemm

__all__ = [
    "Gemm",
    "Machine",
    "TileError",
    "abs",
    "add",
    "arange",
    "assemble",
    "atomic_add",
    "cdiv",
    "ceil",
    "cos",
    "dot",
    "elementwise",
    "estimate",
    "exp",
    "exp2",
    "floor",
    "full",
    "kernel",
    "load",
    "load_machine",
    "log",
    "log2",
    "matmul",
    "maximum",
    "minimum",
    "multiply",
    "num_programs",
    "placeholder",
    "program_id",
    "record",
    "relu",
    "rsqrt",
    "scalar",
    "scale",
    "sigmoid",
    "sin",
    "sqrt",
    "store",
    "subtract",
    "tanh",
    "view",
    "where",
    "zeros",
]


def __getattr__(name: str) -> ModuleType:
    """`tl.plots` and `tl.explore` load on first use, because matplotlib and Jupyter are slow to."""
    if name in ("plots", "explore"):
        return importlib.import_module(f"tilelab.{name}")
    raise AttributeError(f"module 'tilelab' has no attribute {name!r}")
