"""Which kind of kernel a launch is, as far as measurements go. When in doubt, it is none."""

import math

from tilelab.model.work import Profile
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import WRITES, ArrayInfo, Family, Op

MOST_OTHER_FLOPS = 0.02  # of a matmul's: an epilogue, and no more
MOST_FLOPS_PER_ELEMENT = 24  # a layer norm has 8, and a GELU 9
MOST_PASSES = 2.0  # over the minimum of bytes; a norm reads its weights again for each row
SPLIT = "splitting K, or a schedule of your own, was not measured"


def _source(group: Group, tile: int) -> int | None:
    """The array that a tile was loaded from, if nothing has been done to it since."""
    while group.ops[tile].family is Family.RELABEL:
        tile = group.ops[tile].operands[0]
    return group.ops[tile].array if group.ops[tile].family is Family.LOAD else None


def _matmul(launch: Launch, dot: Op, depth: int, arrays: list[ArrayInfo]) -> Profile:
    """Every row of one array meets every column of another, once."""
    (*batch, m, n), (a, b) = (1, 1, *arrays[2].shape), (sorted(x.shape[-2:]) for x in arrays[:2])
    k = sum(a) - m
    extra = launch.useful_flops / (2 * math.prod((*batch, m, n, k)) or 1) - 1
    if a != sorted((m, k)) or b != sorted((k, n)) or not 0 <= extra <= MOST_OTHER_FLOPS:
        return Profile()
    sizes = {"batch": math.prod(batch), "m": m, "n": n, "k": k, "tile k": depth}
    return Profile("matmul", arrays[0].dtype.name, sizes, dot.shape[-2:])


def profile_of(launch: Launch, passes: float) -> Profile:
    """`passes` is the bytes that it moves, over the least that it could."""
    if not launch.groups or launch.machine:
        return Profile()
    group = max(launch.groups, key=lambda group: len(group.ops))
    ops = [op for one in launch.groups for op in one.written_ops]
    names = {op.name for op in ops}
    stored = [launch.arrays[index] for index in {op.array for op in ops if op.family in WRITES}]
    if any(op.family is Family.ATOMIC or op.is_irregular for op in ops) or not stored:
        return Profile()
    dots = {}  # by the arrays that their two operands come from
    for op in group.ops:
        if op.family is Family.PRODUCT:
            dots[_source(group, op.operands[0]), _source(group, op.operands[1])] = op
    if not dots:
        largest = max(launch.arrays, key=lambda array: math.prod(array.shape))
        elements = max(math.prod(array.shape) for array in stored)
        is_light = launch.flops <= MOST_FLOPS_PER_ELEMENT * elements and passes <= MOST_PASSES
        read = [math.prod(launch.arrays[op.array].shape) for op in ops if op.family is Family.LOAD]
        is_a_map = 2 * min(elements, max(read, default=0)) >= math.prod(largest.shape)
        is_a_map &= not any(op.family in (Family.SCALAR, Family.SCAN) for op in ops)
        return Profile("vector", largest.dtype.name) if is_light and is_a_map else Profile()
    ((left, right), first), *others = dots.items()
    if left is None or right is None or len(others) > 1:
        return Profile()
    a, b, depth = launch.arrays[left], launch.arrays[right], group.ops[first.operands[0]].shape[-1]
    if not others:
        out = max(stored, key=lambda array: array.name != "workspace")
        return _matmul(launch, first, depth, [a, b, out])
    weights, values = others[0][0]
    if weights is None and values is not None and names & {"exp", "exp2"} and "max" in names:
        sizes = {"head size": depth, "queries": a.shape[-2], "keys": b.shape[-2]}
        return Profile("attention", a.dtype.name, sizes, first.shape[-2:])
    return Profile()
