"""The arrays that a check hands to an answer: kernels can read them, and plain Python cannot."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.language.arrays import Placeholder, is_one_number


class OutsideLanguage(TileError):
    """An answer tried to use an array's values without a kernel."""


class Sealed(Placeholder):
    """Allows what needs no values: the shape, views, and filling with one number."""

    _values: Array

    def __init__(self, name: str, values: Array) -> None:
        super().__init__(values.shape, values.dtype, values.ctypes.data, values.strides)
        self.name, self._values = name, values

    def __repr__(self) -> str:
        return f"<array {self.name}, shape {self.shape}, {self.dtype}>"

    def _view(self, values: Any) -> "Sealed":
        if not isinstance(values, np.ndarray) or values.base is None:
            self.refuse()
        if values.size and not np.may_share_memory(values, self._values):
            self.refuse()
        return Sealed(self.name, values)

    @property
    def T(self) -> "Sealed":
        return self._view(self._values.T)

    def reshape(self, *shape: Any) -> "Sealed":
        return self._view(self._values.reshape(*shape))

    def ravel(self) -> "Sealed":
        return self.reshape(-1)

    def __getitem__(self, key: Any) -> "Sealed":
        return self._view(self._values[key])

    def __iter__(self) -> Iterator["Sealed"]:
        return (self[row] for row in range(len(self)))

    def fill(self, value: float) -> None:
        self[...] = value

    def __setitem__(self, key: Any, value: object) -> None:
        if not is_one_number(value):
            self.refuse()
        self._values[key] = value

    def refuse(self) -> NoReturn:
        raise OutsideLanguage(
            f"This uses the values of {self.name} outside a kernel. Here your function may look at "
            "an array's shape, fill it with one number, and pass it to a kernel; the work has to "
            "be done with tl.load and tl.store."
        )
