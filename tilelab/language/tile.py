"""The tile: a small immutable array that lives on chip and belongs to one program."""

from typing import Any, NoReturn

from tilelab.errors import TileError
from tilelab.language.operators import Operators
from tilelab.language.program import running
from tilelab.language.reductions import Reductions

# What to write in place of numpy's functions and methods, where a tile has none of that name.
COUNTERPARTS = {
    "mean average": "a mean would count the padding, so divide a sum",
    "var std": "work it out from sums, with the padding masked",
    "itemsize": "write tile.dtype.itemsize",
    "nbytes": "write tile.size * tile.dtype.itemsize",
    "where select choose": "write tl.where(mask, x, y)",
    "tril triu": "write tl.where(rows[:, None] >= columns, tile, 0), with tiles from tl.arange",
    "sort partition": "write tl.sort(tile, axis)",
    "argsort argpartition": "take .argmax or .argmin again and again, masking what it found",
    "concatenate concat hstack vstack append": "write tl.concatenate(tiles, axis)",
    "stack": "write tl.concatenate([tile[None] for tile in tiles], 0)",
    "dot einsum tensordot inner": "write tl.dot(a, b)",
    "outer": "write x[:, None] * y",
    "clip": "write tl.minimum(tl.maximum(tile, low), high)",
    "round around": "write np.rint(tile)",
    "take take_along_axis": "read from the array with tl.gather(array, indices)",
    "put put_along_axis": "write to the array with tl.scatter(array, indices, tile)",
    "bincount histogram": "add to an array with tl.scatter_add(array, indices, tile)",
    "zeros_like empty_like": "write tl.zeros(tile.shape, tile.dtype)",
    "ones_like full_like": "write tl.full(tile.shape, value, tile.dtype)",
    "amax nanmax any": "write tile.max(axis)",
    "amin nanmin all": "write tile.min(axis)",
    "count_nonzero": "write (tile != 0).sum(axis)",
    "cumulative_sum": "write tile.cumsum(axis)",
    "ravel flatten squeeze expand_dims": "write tile.reshape(shape)",
    "swapaxes moveaxis permute_dims matrix_transpose": "write tile.T or tile.transpose(axes)",
    "flip": "write tile[::-1]",
    "view": "write tile.bitcast(dtype)",
    "pad roll": "read the array again with tl.view, which may overhang either edge",
}
INSTEAD = {name: advice for names, advice in COUNTERPARTS.items() for name in names.split()}


class Tile(Operators, Reductions):
    """A value with a `shape`, a `dtype` and numpy's operators, as `tl.load` returns."""

    __slots__ = ()

    @property
    def space(self) -> str | None:
        """The on-chip memory that it has been placed in, if any."""
        return self._place.space if self._place else None

    @property
    def address(self) -> int | None:
        """Its address there, if the kernel chose one."""
        return self._place.address if self._place else None

    def __repr__(self) -> str:
        if program := running.get():
            program.printing("a tile")
        header = f"Tile(shape={self.shape}, dtype={self.dtype})"
        return header if self._data is None else f"{header}\n{self._data}"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __getattr__(self, name: str) -> NoReturn:
        hint = f"; {INSTEAD[name]}" if name in INSTEAD else ""
        raise AttributeError(f"a tile has no {name!r}, only {', '.join(MEMBERS)}{hint}")

    def __array_function__(self, function: Any, *_: object) -> NoReturn:
        name = function.__name__
        if name in MEMBERS:
            advice = f"write tile.{name}" + "(...)" * callable(getattr(Tile, name))
        else:
            advice = INSTEAD.get(name, "docs/language.md lists what a tile can do")
        raise TileError(f"np.{name} does not work on tiles; {advice}")

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TileError(
            "a tile is a value and cannot be changed in place. Make a new one with "
            "tl.where(mask, new, old), or write to an array with tl.store."
        )

    def _no_python_value(self, *_: object, **__: object) -> NoReturn:
        raise TileError(
            "Python cannot read a tile's values, so a tile cannot be a condition, a number or a "
            "numpy array. Use tl.where(mask, x, y) in place of `if`, (p) & (q) in place of "
            "`p and q`, tl.maximum(x, y) in place of max(x, y), and tl.exp(x) in place of "
            "math.exp(x). To read one integer for an `if` or a `range`, use tl.scalar."
        )

    __bool__ = __int__ = __float__ = __index__ = __array__ = item = _no_python_value


MEMBERS = [name for name in dir(Tile) if not name.startswith("_") and name != "item"]
