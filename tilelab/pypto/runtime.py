"""Running the latest `pypto.function` on data. The underscores are part of PyPTO's names."""

from typing import Any

import numpy as np

from tilelab.pypto import graph, settings
from tilelab.pypto.graph import Graph, Operand
from tilelab.pypto.refusals import Refused
from tilelab.pypto.tensors import Tensor, as_tensor, check_writable
from tilelab.units import plural


def _device_init() -> None:
    """Accepted, so that PyPTO's programs read the same. There is no device to start."""


def _device_fini() -> None:
    """Accepted, like `_device_init`."""


def _device_run_once_data_from_host(*tensors: Any) -> None:
    """Run the latest function on these tensors, in the order of its parameters, and in place.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> x, out = pypto.tensor([2], pypto.DT_FP32), pypto.tensor([3], pypto.DT_FP32)
    >>> with pypto.function("main", x, out):
    ...     pypto.set_vec_tile_shapes(8)
    ...     out[0:] = x * x
    >>> data = pypto.from_torch(np.float32([3, 4])), pypto.from_torch(np.float32([7, 7, 7]))
    >>> pypto.runtime._device_run_once_data_from_host(*data)
    >>> print(data[1].numpy())
    [ 9. 16.  7.]
    """
    if graph.defining.get():
        raise Refused("a function can run only after its `with pypto.function(...)` block ends")
    if not graph.finished:
        raise Refused("there is no function to run; define one, in `with pypto.function(...):`")
    (latest,) = graph.finished
    if latest.obstacle:
        raise Refused(f"{latest.name} cannot run on other data: {latest.obstacle}")
    _run(latest, _bound(latest, tensors))


def _bound(function: Graph, given: tuple[Any, ...]) -> dict[int, Any]:
    """The array for each parameter's slot. All are checked before any is written."""
    if any(isinstance(x, list | tuple) for x in given):
        raise Refused(f"{function.name} takes each tensor as its own argument, and got a list")
    if len(given) != len(function.parameters):
        expected = ", ".join(f"{x.dtype} {list(x.shape)}" for _, x in function.parameters)
        raise Refused(
            f"{function.name} takes {plural(len(function.parameters), 'tensor')} ({expected}), "
            f"and got {len(given)}"
        )
    arrays: dict[int, Any] = {}
    written = {step.output for step in function.steps}
    for at, (value, (name, stated)) in enumerate(zip(given, function.parameters, strict=True), 1):
        data = as_tensor(value, f"tensor {at} of {function.name}")
        name = name or data.name
        what = f"tensor {at}{f' ({name})' if name else ''} of {function.name}"
        if tuple(data.shape) != stated.shape:
            raise Refused(f"{what} should have shape {list(stated.shape)}, and has {data.shape}")
        if data.dtype != stated.dtype:
            raise Refused(f"{what} should hold {stated.dtype}, and holds {data.dtype}")
        if data.valid_shape != data.shape:
            raise Refused(f"{what} should be valid all over, and only {data.valid_shape} of it is")
        if stated.slot in written:
            check_writable(data, what)
        if not _same(arrays.setdefault(stated.slot, data.array), data.array):
            raise Refused(
                f"{what} was defined as the same tensor as tensor {stated.slot + 1}, so it needs "
                "the same data"
            )
    return arrays


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return (one.ctypes.data, one.strides) == (other.ctypes.data, other.strides)
    return one is other


def _run(function: Graph, arrays: dict[int, Any]) -> None:
    def tensor(operand: Operand) -> Tensor:
        if operand.slot not in arrays:
            arrays[operand.slot] = _starting(operand)
        return Tensor.around(arrays[operand.slot], operand.valid)

    slots = [
        {step.output, *(x.slot for x in step.operands if isinstance(x, Operand))}
        for step in function.steps
    ]
    last_use = {slot: at for at, used in enumerate(slots) for slot in used}
    tiles = settings.current
    try:
        for at, step in enumerate(function.steps):
            settings.current = step.tiles
            operands = [tensor(x) if isinstance(x, Operand) else x for x in step.operands]
            made = step.call(*operands, **step.options)
            if made is not None:
                arrays[step.output] = made.array
            for slot in slots[at]:
                if last_use[slot] == at:  # so that a long loop does not keep all of its tiles
                    del arrays[slot]
    finally:
        settings.current = tiles


def _starting(operand: Operand) -> Any:
    """Each run has its own copy of what is not a parameter."""
    if operand.start is None:
        return Tensor(operand.shape, operand.dtype).array
    return operand.start.copy() if isinstance(operand.start, np.ndarray) else operand.start
