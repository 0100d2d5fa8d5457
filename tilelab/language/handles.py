"""Arrays as a kernel sees them: they have a shape and a dtype, and no values to touch."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tilelab.dtypes import Array, DType
from tilelab.errors import TileError
from tilelab.trace.ops import ArrayInfo, Shape


class Opaque:
    """Has an array's shape and dtype. Any use of its values gets the error from `refuse`."""

    shape: Shape
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def refuse(self) -> NoReturn:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(np.ndarray, name):
            self.refuse()
        raise AttributeError(f"an array has no attribute {name!r}")


def _refuser() -> Callable[..., NoReturn]:
    def method(self: Opaque, *_: object, **__: object) -> NoReturn:
        self.refuse()

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    setattr(Opaque, f"__{_name}__", _refuser())
    setattr(Opaque, f"__r{_name}__", _refuser())
for _name in ("getitem", "setitem", "iter", "array", "neg", "abs", "lt", "le", "gt", "ge", "float"):
    setattr(Opaque, f"__{_name}__", _refuser())


class Handle(Opaque):
    """An array as a kernel sees it. Data moves only as tiles, so that every byte is counted."""

    def __init__(self, index: int, info: ArrayInfo, values: Array | None) -> None:
        self.index, self.info, self._values = index, info, values
        self.name, self.shape, self.dtype = info.name, info.shape, info.dtype
        self.repeats_elements = info.repeats_elements

    def __repr__(self) -> str:
        return f"<array {self.name}, shape {self.shape}, {self.dtype}>"

    def refuse(self) -> NoReturn:
        raise TileError(
            f"inside a kernel, {self.name} is a whole array in memory, and only tiles can be "
            f"computed on. Read a tile with tl.load({self.name}, index, shape), and write one "
            f"with tl.store({self.name}, index, tile). For a tile of indices, use tl.gather "
            "and tl.scatter. For one integer that picks a tile, use tl.scalar."
        )
