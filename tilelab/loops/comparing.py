"""Whether two nests have the same structure: they do if they print alike without their names."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import NamedTuple

from tilelab.errors import TileError, describe
from tilelab.loops.ir import Buffer, Path, is_under, loops_along
from tilelab.loops.nest import Nest
from tilelab.loops.printing import Printer


class NotEqual(TileError, AssertionError, ValueError):
    """Two nests differ."""


class _Anonymous(Printer):
    """Names things by the order in which they are made, so that their own names do not count."""

    def __init__(self, buffers: Mapping[str, Buffer]) -> None:
        super().__init__(buffers, spelt_out=True)
        self.numbers: dict[str, int] = {}
        self.made = 0

    def name(self, name: str, *, new: bool = False) -> str:
        if new:
            self.numbers[name] = self.made = self.made + 1
        return f"x{self.numbers[name]}"


class _Printed(NamedTuple):
    path: Path
    anonymous: str
    text: str


def _printed(nest: Nest) -> list[_Printed]:
    if not isinstance(nest, Nest):
        raise TileError(f"expected two nests, from @T.prim_func, got {describe(nest)}")
    printers = _Anonymous(nest.buffers), Printer(nest.buffers, spelt_out=True)
    both = (printer.function("f", nest.params, nest.body) for printer in printers)
    return [
        _Printed(path, anonymous, text.strip().rstrip(","))
        for (path, anonymous), (_, text) in zip(*both, strict=True)
    ]


def _place(nest: Nest, path: Path) -> str:
    if blocks := [name for name, at in nest.block_paths.items() if is_under(path, at)]:
        return f" in block {blocks[-1]}"
    outer = ", ".join(loop.var for loop in loops_along(nest.body, path[:-1]))
    return f" inside {outer}" if outer else ""


def assert_structural_equal(first: Nest, second: Nest) -> None:
    """Raise, saying where they first differ, unless only their names and spellings do.

    >>> from tilelab import loops as T
    >>> naive = T.matmul(8, 8, 8)
    >>> T.assert_structural_equal(naive, naive.split("i", [2, 4]).fuse("i_0", "i_1"))
    >>> T.assert_structural_equal(naive, naive.parallel("j"))
    Traceback (most recent call last):
    tilelab.loops.comparing.NotEqual: the nests first differ inside i:
      first:  for j in range(8):
      second: for j in T.parallel(8):
    """
    for ours, theirs in zip_longest(_printed(first), _printed(second)):
        if not ours or not theirs or ours.anonymous != theirs.anonymous:
            place = _place(first, ours.path) if ours else _place(second, theirs.path)
            texts = [line.text if line else "(nothing)" for line in (ours, theirs)]
            depth = "\nThey are nested differently." * (texts[0] == texts[1])
            raise NotEqual(
                f"the nests first differ{place}:\n  first:  {texts[0]}\n  second: {texts[1]}{depth}"
            )
