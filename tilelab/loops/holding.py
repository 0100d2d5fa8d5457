"""The tiles that one program of a lowered nest keeps on chip, and its loads and stores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tilelab.errors import TileError
from tilelab.language.constants import zeros
from tilelab.language.memory import assemble, view
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.loops.ir import Buffer
from tilelab.trace.ops import Shape


class Window(NamedTuple):
    buffer: str
    start: tuple[Any, ...]
    shape: Shape
    key: object  # equal for windows that start at the same place in every program


class NotOneTile(TileError):
    """A buffer that is made in a loop is written in pieces, so it has to live in memory."""

    def __init__(self, buffer: str) -> None:
        super().__init__(buffer)
        self.buffer = buffer


class Holder:
    """A buffer that is made in a loop is a tile. Of any other, the tile written last stays on chip
    until another is wanted, as a hand-written kernel keeps its accumulator.
    """

    def __init__(self, arrays: Mapping[str, Any], spilled: Mapping[str, Any]) -> None:
        self.arrays = arrays
        self.spilled = spilled  # by buffer, this program's place along the first axis of its array
        self.local: dict[str, Tile | Buffer] = {}
        self.pending: dict[str, tuple[Window, Tile, Any]] = {}

    def allocate(self, buffer: Buffer) -> None:
        if buffer.name not in self.spilled:
            self.local[buffer.name] = buffer

    def read(self, window: Window) -> Tile:
        name, start, shape, _ = window
        if (held := self.local.get(name)) is not None:
            if isinstance(held, Buffer):
                return zeros(shape, held.dtype)
            cuts = tuple(
                slice(int(at), int(at) + side) for at, side in zip(start, shape, strict=True)
            )
            if any(cut.stop > side for cut, side in zip(cuts, held.shape, strict=True)):
                raise NotOneTile(name)
            return held if shape == held.shape else held[cuts]
        if self._holds(window):
            return self.pending[name][1]
        self.flush(name)
        if name in self.spilled:
            return view(self.arrays[name], (1, *shape), (self.spilled[name], *start)).reshape(shape)
        return view(self.arrays[name], shape, start)

    def write(self, window: Window, tile: Tile) -> None:
        name = window.buffer
        if (held := self.local.get(name)) is not None:
            shrinks = isinstance(held, Tile) and any(map(int.__lt__, tile.shape, held.shape))
            if any(window.start) or shrinks:
                raise NotOneTile(name)
            self.local[name] = tile
            return
        if not self._holds(window):
            self.flush(name)
        self.pending[name] = window, tile, current("a nest").line

    def _holds(self, window: Window) -> bool:
        held = self.pending.get(window.buffer)
        return held is not None and held[0][2:] == window[2:]

    def flush(self, *buffers: str) -> None:
        """Store what is held of these buffers, or of all."""
        program = current("a nest")
        for name in [x for x in buffers or self.pending if x in self.pending]:
            line = program.line
            window, tile, program.line = self.pending.pop(name)
            if name in self.spilled:
                assemble(tile[None], (self.spilled[name], *window.start), self.arrays[name])
            else:
                assemble(tile, window.start, self.arrays[name])
            program.line = line
