"""Loop nests and their schedules, in TVMScript's words: `from tilelab import loops as T`."""

from tilelab.loops.comparing import assert_structural_equal
from tilelab.loops.ir import NestError, NestWarning, ScheduleError
from tilelab.loops.naive import matmul
from tilelab.loops.nest import Nest
from tilelab.loops.racing import race
from tilelab.loops.script import arithmetic
from tilelab.loops.script.arithmetic import max_value, min_value
from tilelab.loops.script.blocks import axis, block, init, reads, where, writes
from tilelab.loops.script.buffers import Buffer, alloc_buffer, handle, match_buffer
from tilelab.loops.script.loops import grid, parallel, serial, thread_binding, unroll, vectorized
from tilelab.loops.script.reading import func_attr, prim_func
from tilelab.loops.script.values import cast as Cast

min, max = arithmetic.function("min", 2), arithmetic.function("max", 2)
exp, log, sqrt, tanh, abs = (
    arithmetic.function(x, 1) for x in ("exp", "log", "sqrt", "tanh", "abs")
)
if_then_else = Select = arithmetic.function("if_then_else", 3)
floordiv, floormod = arithmetic.function("//", 2), arithmetic.function("%", 2)
float16, bfloat16, float32, float64 = map(
    arithmetic.constant, ("float16", "bfloat16", "float32", "float64")
)
int8, int16, int32, int64 = (arithmetic.constant(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (arithmetic.constant(f"uint{bits}") for bits in (8, 16, 32, 64))

__all__ = [
    "Buffer",
    "Cast",
    "Nest",
    "NestError",
    "NestWarning",
    "ScheduleError",
    "alloc_buffer",
    "assert_structural_equal",
    "axis",
    "block",
    "func_attr",
    "grid",
    "handle",
    "init",
    "match_buffer",
    "matmul",
    "max_value",
    "min_value",
    "parallel",
    "prim_func",
    "race",
    "reads",
    "serial",
    "thread_binding",
    "unroll",
    "vectorized",
    "where",
    "writes",
]
