"""A `Nest`: a function that is made of loops. It prints, runs, and gives new ones by its steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tilelab.loops import lowering
from tilelab.loops.accesses import regions
from tilelab.loops.counting import iterations
from tilelab.loops.ir import Body, ScheduleError, loops_along
from tilelab.loops.printing import Printer
from tilelab.loops.steps import caching, marking, moving, reductions, reshaping
from tilelab.loops.tree import Tree
from tilelab.loops.working_sets import Level, levels


class LoopInfo(NamedTuple):
    name: str
    extent: int
    kind: str


class BlockInfo(NamedTuple):
    """A block as plain values and text."""

    loops: list[LoopInfo]  # around it, the outermost first
    axes: str  # such as "SSR"
    bindings: dict[str, str]
    reads: list[str]
    writes: list[str]
    has_init: bool
    guard: list[str]


@dataclass(frozen=True, repr=False)
class Nest(Tree):
    """Loops are named as "i", or as "C.i" for the one around block C. No step changes the nest.

    >>> from tilelab import loops as T
    >>> [loop.name for loop in T.matmul(8, 8, 8).split("i", [None, 4]).block("C").loops]
    ['i_0', 'i_1', 'j', 'k']
    """

    def script(self) -> str:
        """The nest as Python, which is also how it prints."""
        return "\n".join(
            x for _, x in Printer(self.buffers).function(self.name, self.params, self.body)
        )

    def __repr__(self) -> str:
        return self.script()

    def __call__(self, *arrays: Any) -> None:
        """Run it on one array for each parameter. Results are written in place."""
        lowering.run(self, arrays)

    def compile(self) -> Callable[..., None]:
        """The nest as machine code, to call on arrays in the same way. It needs numba."""
        from tilelab.loops.native import compiled

        return compiled(self)

    @property
    def blocks(self) -> list[str]:
        return list(self.block_paths)

    @property
    def iterations(self) -> int:
        """How many stores it makes, with an `init` counted as if it always ran."""
        return sum(iterations(x.loops, x.guard) for x in self.accesses if x.writes)

    def block(self, name: str) -> BlockInfo:
        (path, block), printer = self.find_block(name), Printer(self.buffers)
        reads, writes = (list(map(printer.region, some)) for some in regions(block, self.shapes))
        return BlockInfo(
            [LoopInfo(x.var, x.extent, x.kind) for x in loops_along(self.body, path)],
            "".join(axis.kind for axis in block.axes),
            {name: printer.text(x) for name, x in block.bindings.items()},
            reads,
            writes,
            bool(block.init),
            list(map(printer.text, block.guard)),
        )

    def working_sets(self, block: str) -> list[Level]:
        """For each loop around a block: its name, the bytes that one run touches, and all runs'."""
        return levels(self, self.find_block(block)[0])

    def _step(self, what: str, step: Callable[..., Body], *args: Any) -> "Nest":
        try:
            body = step(self, *args)
            new = marking.collisions(body)
            if len(new) > len(marking.collisions(self.body)):
                raise ScheduleError(
                    f"a loop that runs at once no longer could: {min(new.values())}"
                )
        except ScheduleError as error:
            raise ScheduleError(f"{what} is refused: {error}.") from None
        return replace(self, body=body)

    def split(self, loop: str, factors: Any) -> "Nest":
        """`for i` becomes `for i_0: for i_1`, with these extents. One may be None."""
        return self._step("split", reshaping.split, loop, factors)

    def reorder(self, *loops: str) -> "Nest":
        """Put these loops in this order, in the places that they hold between them."""
        return self._step("reorder", reshaping.reorder, loops)

    def fuse(self, *loops: str) -> "Nest":
        """`for i: for j` becomes `for i_j_fused`."""
        return self._step("fuse", reshaping.fuse, loops)

    def parallel(self, loop: str) -> "Nest":
        """Let the loop's iterations run on different threads."""
        return self._step("parallel", marking.mark, loop, "parallel")

    def vectorize(self, loop: str) -> "Nest":
        """Let the loop's iterations share vector instructions."""
        return self._step("vectorize", marking.mark, loop, "vectorized")

    def unroll(self, loop: str) -> "Nest":
        """Write the loop's body out once for each iteration."""
        return self._step("unroll", marking.mark, loop, "unroll")

    def bind(self, loop: str, thread: str) -> "Nest":
        """Make the loop's iterations a GPU's blocks or threads, such as "blockIdx.x"."""
        return self._step("bind", marking.mark, loop, "thread_binding", thread)

    def cache_read(self, block: str, buffer: int | str, scope: str = "local") -> "Nest":
        """Have the block read a copy of one of its inputs. A and "local" make `A_local`."""
        return self._step("cache_read", caching.cache_read, block, buffer, scope)

    def cache_write(self, block: str, buffer: int | str, scope: str = "local") -> "Nest":
        """Have the block write a new buffer, which is then copied to the real one."""
        return self._step("cache_write", caching.cache_write, block, buffer, scope)

    def compute_at(self, block: str, loop: str) -> "Nest":
        """Move a block into a loop that reads its result, to make only what one iteration needs."""
        return self._step("compute_at", moving.compute_at, block, loop)

    def reverse_compute_at(self, block: str, loop: str) -> "Nest":
        """Move a block into a loop that makes its input, to use what one iteration has made."""
        return self._step("reverse_compute_at", moving.reverse_compute_at, block, loop)

    def decompose_reduction(self, block: str, loop: str) -> "Nest":
        """Block C becomes `C_init`, which runs just before the loop, and `C_update`."""
        return self._step("decompose_reduction", reductions.decompose_reduction, block, loop)

    def rfactor(self, loop: str, factor_axis: int = 0) -> "Nest":
        """Split-K: block `C_rf` has a partial sum for each iteration of the loop, and C adds up."""
        return self._step("rfactor", reductions.rfactor, loop, factor_axis)
