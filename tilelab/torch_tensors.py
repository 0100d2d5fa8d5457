"""Torch tensors as numpy arrays on the same memory, and back.

torch is never imported here: whoever has one of its tensors has imported it already.
"""

import sys
from typing import Any

import ml_dtypes
import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError

# torch and ml_dtypes both have these types, but numpy does not. They cross as integers of one size.
CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def is_tensor(value: object) -> bool:
    """Whether `value` is a torch tensor, on any device."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_array(tensor: Any) -> Array:
    """A view of a CPU tensor's memory, with its strides. Autograd does not see what is written."""
    if tensor.device.type != "cpu":
        raise TileError(
            f"this torch tensor is on the device {tensor.device}, and tilelab computes on the "
            "CPU; pass tensor.cpu()"
        )
    name = str(tensor.dtype).removeprefix("torch.")
    try:
        plain = tensor.detach()
        if name in CARRIERS:
            carried = plain.view(getattr(sys.modules["torch"], CARRIERS[name]))
            array: Array = carried.numpy().view(getattr(ml_dtypes, name))
        else:
            array = plain.numpy()
    except (TypeError, RuntimeError) as error:
        raise TileError(
            f"numpy cannot view the memory of this torch tensor ({name}, {tensor.layout}): {error}"
        ) from None
    if array.size and any(n > 1 and not s for n, s in zip(array.shape, array.strides, strict=True)):
        array.flags.writeable = False  # after `expand`, many elements are one place in memory
    return array


def from_array(array: Array) -> Any:
    """A torch tensor on the array's memory, to give back to a caller who passed torch tensors."""
    torch, name = sys.modules["torch"], array.dtype.name
    if not array.flags.writeable:  # torch has no read-only tensors
        array = np.array(array)
    return torch.from_numpy(array.view(CARRIERS.get(name, name))).view(getattr(torch, name))
