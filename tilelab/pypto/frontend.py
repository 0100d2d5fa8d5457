"""`@frontend.jit`: calling a function of tensors on the caller's own arrays."""

import enum
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tilelab import torch_tensors
from tilelab.errors import describe
from tilelab.pypto.refusals import Refused
from tilelab.pypto.tensors import Tensor, as_tensor


class RunMode(enum.IntEnum):
    """Both compute real values, on the CPU.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> @pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
    ... def head(x: pypto.Tensor()):
    ...     return x[:2]
    >>> print(head(np.float32([1, 2, 3])))
    [1. 2.]
    """

    NPU = 0
    SIM = 1


def jit(
    function: Callable[..., Any] | None = None,
    *,
    runtime_options: Mapping[str, Any] | None = None,
    **compiler_options: Any,
) -> Any:
    """Check the arguments that are annotated as a `Tensor`, and hand them over without copying.

    Other arguments pass through. Tensors that are returned come back as the caller's kind of array.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> @pypto.frontend.jit
    ... def increase(out: pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32), value):
    ...     pypto.set_vec_tile_shapes(8)
    ...     out[:] = out + value
    >>> increase(out := np.float32([1, 2, 3]), 10)
    >>> print(out)
    [11. 12. 13.]
    """
    mode = (runtime_options or {}).get("run_mode", RunMode.SIM)
    if mode not in list(RunMode):
        raise Refused(f"run_mode is RunMode.SIM or RunMode.NPU, got {describe(mode)}")
    for option in compiler_options:
        if not option.endswith("_options") and option != "use_cache":
            raise Refused(f"jit has no option {option}; run_mode goes in runtime_options")
    if function is None:
        return jit
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError as error:
        raise Refused(
            f"the annotations of {function.__name__} cannot be worked out ({error}); "
            "leave out `from __future__ import annotations`"
        ) from None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound, first = signature.bind(*args, **kwargs), None
        for name, value in bound.arguments.items():
            stated = signature.parameters[name].annotation
            if stated is Tensor or isinstance(stated, Tensor):
                first = value if first is None else first
                bound.arguments[name] = _checked(value, stated, name, function.__name__)
        result = function(*bound.args, **bound.kwargs)
        return _returned(result, signature.return_annotation, first, function.__name__)

    return call


def _checked(value: Any, stated: Any, name: str, owner: str) -> Tensor:
    given = as_tensor(value, f"{name} of {owner}")
    if isinstance(stated, Tensor):
        sides = zip(stated.shape, given.shape, strict=False)
        if stated.shape and (stated.dim != given.dim or any(0 <= a != b for a, b in sides)):
            raise Refused(
                f"{name} of {owner} should have shape {stated.shape}, and has {given.shape}"
            )
        if stated.stated_dtype is not None and stated.dtype != given.dtype:
            raise Refused(f"{name} of {owner} should hold {stated.dtype}, and holds {given.dtype}")
    given.name = given.name or name
    return given


def _returned(result: Any, stated: Any, like: Any, owner: str) -> Any:
    if isinstance(result, tuple | list):
        each = stated if isinstance(stated, tuple | list) else [None] * len(result)
        if len(each) != len(result):
            raise Refused(f"{owner} should return {len(each)} tensors, and returned {len(result)}")
        return tuple(_returned(x, one, like, owner) for x, one in zip(result, each, strict=True))
    if not isinstance(result, Tensor):
        return result
    _checked(result, stated, "the result", owner)
    if isinstance(like, Tensor):  # one jitted function has called another
        return result
    if torch_tensors.is_tensor(like) and isinstance(result.array, np.ndarray):
        return torch_tensors.from_array(result.array)
    foreign = hasattr(like, "__array_wrap__") and not isinstance(like, np.ndarray)
    return like.__array_wrap__(result.numpy()) if foreign else result.array
