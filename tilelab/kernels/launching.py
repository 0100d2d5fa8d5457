"""What the ready-made operations do before a launch: take in operands and make the output."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from tilelab import dtypes, torch_tensors
from tilelab.dtypes import DType
from tilelab.errors import USE_COUNT, TileError, describe
from tilelab.executors.recording import chosen_executor, record, recordings
from tilelab.language.arrays import Placeholder, placeholder
from tilelab.language.program import running
from tilelab.limits import need_memory
from tilelab.trace.ops import Shape


def operand(value: Any, what: str, least_rank: int) -> Any:
    """`value` as a numpy array or a placeholder, with `least_rank` to four axes."""
    if running.get() is not None:
        raise TileError(
            "ready-made operations, such as tl.matmul, tl.add and tl.relu, work on whole arrays, "
            "outside a kernel. On tiles, write tl.dot(x, y), x + y and tl.maximum(x, 0)."
        )
    if isinstance(value, Placeholder):
        if value._values is None and chosen_executor("fast") != "count":
            raise TileError(f"{what} is a placeholder, which holds no data. {USE_COUNT}")
        array: Any = value
    else:
        try:
            as_array = torch_tensors.as_array if torch_tensors.is_tensor(value) else np.asarray
            array = as_array(value)
            dtypes.resolve(array.dtype)
        except (ValueError, TileError) as error:
            raise TileError(
                f"{what} must be an array of numbers, got {describe(value)}: {error}"
            ) from None
    if not least_rank <= array.ndim <= 4:
        raise TileError(f"{what} must have {least_rank} to 4 axes, got shape {array.shape}")
    return array


def output(shape: Shape, dtype: DType, *, column_major: bool = False) -> Any:
    """A new array, or a placeholder under `count`, which would leave an array unwritten."""
    if column_major:
        return output((*shape[:-2], shape[-1], shape[-2]), dtype).mT
    if chosen_executor("fast") == "count":
        return placeholder(shape, dtype)
    need_memory(2 * math.prod(shape) * dtype.itemsize, f"a result of shape {shape}")
    return np.empty(shape, dtype)


def fast_by_default() -> AbstractContextManager[object]:
    return nullcontext() if recordings.get() else record(executor="fast")
