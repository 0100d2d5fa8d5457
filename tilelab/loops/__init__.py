"""Loop nests and their schedules, in TVMScript's words: `from tilelab import loops as T`.

Read `ir` first: it has what a nest is made of. The rest falls into groups.

- Writing a nest: `script/`. Showing it: `printing` and `comparing`.
- Knowing what it touches: `affine`, `accesses`, `dependence`, `counting` and `working_sets`.
- Scheduling it: `nest`, `tree` and `steps/`.
- Running it as tiles: `lowering`, with `untangling`, `flat`, `tiling`, `executing` and `holding`.
- Running it as machine code: `native`, `intrinsics` and `racing`.
"""

from tilelab.loops.comparing import assert_structural_equal
from tilelab.loops.ir import NestError, NestWarning, ScheduleError
from tilelab.loops.naive import matmul
from tilelab.loops.nest import Nest
from tilelab.loops.racing import race
from tilelab.loops.script.arithmetic import (
    Select,
    bfloat16,
    cast,
    exp,
    float16,
    float32,
    float64,
    floordiv,
    floormod,
    if_then_else,
    int8,
    int16,
    int32,
    int64,
    log,
    max_value,
    min_value,
    sqrt,
    tanh,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tilelab.loops.script.arithmetic import abs as abs
from tilelab.loops.script.arithmetic import max as max
from tilelab.loops.script.arithmetic import min as min
from tilelab.loops.script.blocks import axis, block, init, reads, where, writes
from tilelab.loops.script.buffers import Buffer, alloc_buffer, handle, match_buffer
from tilelab.loops.script.loops import grid, parallel, serial, thread_binding, unroll, vectorized
from tilelab.loops.script.reading import func_attr, prim_func
from tilelab.loops.script.values import Cast

sblock, sblock_alloc_buffer = block, alloc_buffer  # as TVM spells them today

# abs, min and max are left out, so that `import *` does not hide Python's own.
__all__ = [
    "Buffer",
    "Cast",
    "Nest",
    "NestError",
    "NestWarning",
    "ScheduleError",
    "Select",
    "alloc_buffer",
    "assert_structural_equal",
    "axis",
    "bfloat16",
    "block",
    "cast",
    "exp",
    "float16",
    "float32",
    "float64",
    "floordiv",
    "floormod",
    "func_attr",
    "grid",
    "handle",
    "if_then_else",
    "init",
    "int8",
    "int16",
    "int32",
    "int64",
    "log",
    "match_buffer",
    "matmul",
    "max_value",
    "min_value",
    "parallel",
    "prim_func",
    "race",
    "reads",
    "sblock",
    "sblock_alloc_buffer",
    "serial",
    "sqrt",
    "tanh",
    "thread_binding",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unroll",
    "vectorized",
    "where",
    "writes",
]
