"""Experiments on what is computed: the padding's value, the place of an epilogue, rounding."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.checks.diagnosis.evidence import Evidence, sound
from tilelab.checks.patches import Patch
from tilelab.checks.verdict import Finding
from tilelab.dtypes import DType
from tilelab.trace.ops import Family, Shape

NEUTRAL = (-np.inf, np.inf, 0, 1)  # these change no maximum, minimum, sum or product
MOST_OPERATIONS = 5  # suspects that are tried, alone and in pairs


def _spelt(value: float, dtype: DType) -> str:
    if np.isinf(value) and not dtypes.is_float(dtype):
        return f'np.iinfo("{dtype}").{"max" if value > 0 else "min"}'
    return str(value).replace("inf", "np.inf")


def accumulator_twice(evidence: Evidence) -> Finding | None:
    for line in evidence.run.seen.added_twice:
        if evidence.cured_by(Patch(added_once=line)):
            return Finding(
                "accumulator-twice",
                "tl.dot(x, y, acc) already includes acc, and acc is then added to it again. "
                "Without that addition the result is right.",
                line,
            )
    return None


def wrong_start(evidence: Evidence) -> Finding | None:
    run = evidence.run
    constants = {op.line: op for op in run.ops if op.name in ("zeros", "full")}
    for op, value in itertools.product(constants.values() if run.task.reduced else (), NEUTRAL):
        padded = dict.fromkeys((access for access in run.seen.accesses if access.reads), value)
        for fills in ({}, padded):
            if evidence.always_cured_by(Patch(starts={op.line: value}, fills=fills)):
                text = _spelt(value, op.dtype)
                return Finding(
                    "wrong-start",
                    f"The value that the running result starts from ends up in the answer. If you "
                    f"start it at {text}{f' and load with fill={text}' if fills else ''}, the "
                    "result is right.",
                    op.line,
                )
    return None


def wrong_fill(evidence: Evidence) -> Finding | None:
    run = evidence.run
    ragged = [
        access
        for access, tile in run.seen.accesses.items()
        if access.reads
        and (access.call == "view" or any(np.mod(run.seen.arrays[access].shape, tile)))
    ]
    for accesses in dict.fromkeys([*((access,) for access in ragged), tuple(ragged)]):
        are_indices = all(run.seen.arrays[access].dtype.kind == "i" for access in accesses)
        for fill in (*[-1] * (are_indices and run.task.has_indices), *NEUTRAL):
            if accesses and evidence.always_cured_by(Patch(fills=dict.fromkeys(accesses, fill))):
                arrays = " and ".join(dict.fromkeys(access.array for access in accesses))
                text = _spelt(fill, run.seen.arrays[accesses[0]].dtype)
                lines = {access.line for access in accesses}
                masked = any(op.is_irregular and op.line in lines for op in run.ops if op.access)
                why = f"Edge tiles of {arrays} overhang the array"
                return Finding(
                    "wrong-fill",
                    f"{f'Tiles of {arrays} are masked or overhang' if masked else why}, and the "
                    f"value that pads them ends up in the result. With fill={text} the result is "
                    "right.",
                    accesses[0].line,
                )
    return None


def on_each_partial_sum(evidence: Evidence) -> Finding | None:
    run, original = evidence.run, evidence.original
    shared = any(access.call == "atomic_add" for access in run.seen.accesses)
    later = ["in the next"] * (len(run.trace.launches) > 1)
    repeated = [op for op, times in run.seen.on_partials.items() if times > 1 or shared or later]
    final = {(op.name, op.line) for x in run.trace.launches[-1:] for g in x.groups for op in g.ops}
    final_once = {op for op in final if run.seen.on_partials.get(op) == 1}
    suspects = repeated[-MOST_OPERATIONS:]
    choices = [*itertools.combinations(suspects, 1), *itertools.combinations(suspects, 2)]
    for lifted, instead in itertools.product(choices, ("never", "at the end", "last", *later)):
        if instead != "at the end" and not shared and all(op in final_once for op in lifted):
            continue  # it may be applied to the finished sum, and simply not belong
        patch = Patch(lifted=frozenset(lifted), instead=instead)
        # An operation that the first cases can do without, such as a mask, is needed by another.
        others = (run.again(trial=one) for one in run.task.trials(original.trial.seed))
        if all(
            sound(one.again(replace(patch, rounds=one.seen.on_partials)))
            for one in itertools.chain([evidence.smallest, run, original], others)
        ):
            names = " and the ".join(name for name, _ in lifted)
            cure = "Done once, on the finished sum," if instead != "never" else "Without it there,"
            return Finding(
                "on-each-partial-sum",
                f"The {names} {'is' if len(lifted) == 1 else 'are'} applied to each partial sum "
                f"over {' and '.join(run.task.reduced)}. {cure} the result is right.",
                lifted[0][1],
            )
    return None


def _exact(rng: np.random.Generator, shape: Shape) -> Any:
    return rng.integers(-1, 2, shape)


def integer_accumulator(evidence: Evidence) -> Finding | None:
    """Products of integers that are summed in anything narrower than int32, floats included."""
    run = evidence.run
    sums = (
        op
        for group in run.trace.groups
        for op in group.ops
        if op.family is Family.PRODUCT and not dtypes.is_float(group.ops[op.operands[0]].dtype)
    )
    op = next((x for x in sums if x.dtype.itemsize < (8 if dtypes.is_float(x.dtype) else 4)), None)
    if not (op and sound(run.again(trial=run.task.trial(run.trial.case, _exact, run.trial.seed)))):
        return None
    if dtypes.is_float(op.dtype):
        fault = f"rounds whole numbers above {2 / dtypes.epsilon(op.dtype):,.0f}"
    else:
        fault = f"wraps round past {np.iinfo(op.dtype).max:,}"
    return Finding(
        "narrow-accumulator",
        f"On inputs from -1 to 1 the result is right. The sum is kept in {op.dtype}, which "
        f"{fault}. Keep it in int32.",
        op.line,
    )


def narrow_accumulator(evidence: Evidence) -> Finding | None:
    """Rounding, and not logic: the error is small, and vanishes on inputs that never round."""
    run = evidence.run
    name = next(iter(run.wrong))
    wanted = dtypes.accumulator(run.task.dtype_of(name))
    rounding = [
        op
        for op in run.ops
        if op.name in ("dot", "add", "atomic_add", "astype")
        or (op.family is Family.STORE and op.dtype != run.task.dtype_of(name))  # to a scratch array
        if dtypes.epsilon(op.dtype) > dtypes.epsilon(wanted) > 0
    ]
    if not rounding:
        return None
    op = max(rounding, key=lambda op: (op.name not in ("astype", "store"), rounding.count(op)))
    expected = run.trial.expected[name]
    error = np.max(abs(run.arrays[name].astype(float) - expected)) / np.max(abs(expected))
    exact = run.task.trial(run.trial.case, _exact, run.trial.seed)
    if not (error < 64 * dtypes.epsilon(op.dtype) and sound(run.again(trial=exact))):
        return None
    cause, what = "narrow-accumulator", f"The sum is kept in {op.dtype} and rounded at every step"
    if op.name in ("astype", "store"):
        cause, what = "narrow-conversion", f"A tile is converted to {op.dtype}"
    return Finding(
        cause,
        f"This is rounding, not logic: on small whole numbers the result is right. {what}, which "
        f"puts the result off by up to {error:.0e} of its largest value. Keep it in {wanted}.",
        op.line,
    )
