"""The words for a block, and for what heads one: its axes, guard, regions and init."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilelab.errors import describe
from tilelab.language.arguments import sequence
from tilelab.loops.ir import Axis, Load, NestError, Region, Var, loads, names, substituted
from tilelab.loops.script.building import builder
from tilelab.loops.script.loops import span
from tilelab.loops.script.values import Value, index_of, value_of


@contextmanager
def block(name: str = "block") -> Iterator[None]:
    """A unit of work with axes of its own, which steps can name, move and copy.

    `T.sblock` is the same. A block "root" around the whole function stands for the function.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def doubled(X: T.Buffer(8), Y: T.Buffer(8)):
    ...     for i in range(8):
    ...         with T.block("double"):
    ...             vi = T.axis.S(8, i)
    ...             Y[vi] = 2 * X[vi]
    >>> doubled.blocks, doubled.block("double").writes
    (['double'], ['Y[vi]'])
    """
    current = builder("T.block")
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise NestError(f'a block\'s name is one word, such as "C", got {describe(name)}')
    current.begin()
    with current.opened("block") as frame:
        yield
    current.finish_block(name, frame)


@contextmanager
def init() -> Iterator[None]:
    """What a reduction does first, for each element of its result: where its R axes are all 0.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def total(X: T.Buffer(4), Y: T.Buffer(1)):
    ...     for k in range(4):
    ...         with T.block("Y"):
    ...             vk = T.axis.R(4, k)
    ...             with T.init(): Y[0] = 0
    ...             Y[0] += X[vk]
    >>> total.block("Y").has_init
    True
    """
    current = builder("T.init")
    if "init" in (parts := current.block("T.init").parts):
        raise NestError("a block has only one T.init")
    with current.opened("init") as frame:
        yield
    parts["init"] = tuple(frame.body)


def _axis(kind: str, extent: Any, binding: Any) -> Any:
    current = builder("T.axis")
    frame, expr = current.block("T.axis"), current.checked(index_of(binding, "an axis"))
    start, extent = span(*(*sequence(extent), None)[:2])
    if start or names([expr]) & frame.made.keys():
        raise NestError("an axis starts at 0, and is bound to the loops around its block")
    frame.axes.append(Axis(name := current.new(), kind, extent, expr))
    return Value(Var(name))


class axis:
    """A block's axes. Each is spatial (S) or a reduction (R), and is bound to the loops.

    >>> from tilelab import loops as T
    >>> nest = T.matmul(8, 8, 8).split("k", 4)  # the loops change, and the axes stay
    >>> nest.block("C").axes, nest.block("C").bindings
    ('SSR', {'vi': 'i', 'vj': 'j', 'vk': 'k_0 * 4 + k_1'})
    """

    @staticmethod
    def spatial(extent: Any, binding: Any) -> Any:
        """An axis along which each iteration has an element of its own. `T.axis.S` is the same.

        >>> from tilelab import loops as T
        >>> @T.prim_func
        ... def cleared(Y: T.Buffer(8)):
        ...     for i, j in T.grid(2, 4):
        ...         with T.block("Y"):
        ...             v = T.axis.spatial(8, i * 4 + j)
        ...             Y[v] = 0
        >>> cleared.block("Y").bindings
        {'v': 'i * 4 + j'}
        """
        return _axis("S", extent, binding)

    @staticmethod
    def reduce(extent: Any, binding: Any) -> Any:
        """An axis along which the iterations update one element. `T.axis.R` is the same.

        >>> from tilelab import loops as T
        >>> @T.prim_func
        ... def total(X: T.Buffer(8), Y: T.Buffer(1)):
        ...     for k in range(8):
        ...         with T.block("Y"):
        ...             vk = T.axis.reduce(8, k)
        ...             Y[0] += X[vk]
        >>> total.block("Y").axes
        'R'
        """
        return _axis("R", extent, binding)

    S, R = spatial, reduce

    @staticmethod
    def remap(kinds: str, loops: Any) -> Any:
        """One axis for each of these loops, with that loop's extent.

        >>> from tilelab import loops as T
        >>> @T.prim_func
        ... def row_sums(X: T.Buffer((4, 8)), Y: T.Buffer(4)):
        ...     for i, k in T.grid(4, 8):
        ...         with T.block("Y"):
        ...             vi, vk = T.axis.remap("SR", [i, k])
        ...             Y[vi] += X[vi, vk]
        >>> row_sums.block("Y").bindings
        {'vi': 'i', 'vk': 'k'}
        """
        frames, loops = builder("T.axis").frames, sequence(loops)
        if not isinstance(kinds, str) or len(kinds) != len(loops) or not set(kinds) <= set("SR"):
            raise NestError(
                f"T.axis.remap needs an S or an R for each of its {len(loops)} loops, "
                f"got {describe(kinds)}"
            )
        extents = {Var(name): n for frame in frames for name, n in frame.made.items() if n}
        if not all(value_of(loop).expr in extents for loop in loops):
            raise NestError(
                "T.axis.remap takes the plain variables of loops that start at 0; for anything "
                "else, write T.axis.S(extent, ...) or T.axis.R(extent, ...)"
            )
        axes = [
            _axis(kind, extents[loop.expr], loop) for kind, loop in zip(kinds, loops, strict=True)
        ]
        return axes if axes[1:] else axes[0]


def where(*tests: Any) -> None:
    """Run the block only where these comparisons of its loops all hold.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def triangle(Y: T.Buffer((4, 4))):
    ...     for i, j in T.grid(4, 4):
    ...         with T.block("Y"):
    ...             T.where(j <= i)
    ...             Y[i, j] = 1
    >>> triangle.iterations
    10
    """
    current = builder("T.where")
    frame = current.block("T.where")
    for test in (value_of(test).expr for test in tests):
        if test.dtype != "bool" or loads(test):
            raise NestError("T.where takes comparisons of the loops, such as i_0 * 48 + i_1 < 128")
        of_loops = substituted(test, {x.var: x.binding for x in frame.axes})
        frame.guard.append(current.checked(of_loops))


def _declare(call: str, given: tuple[Any, ...]) -> None:
    current = builder(f"T.{call}")
    frame, found = current.block(f"T.{call}"), []
    for one in (x for some in given for x in (some if isinstance(some, list | tuple) else [some])):
        if isinstance(one, Value) and isinstance(one.expr, Load):
            one = Region(one.expr.buffer, tuple((x, 1) for x in one.expr.args))
        if not isinstance(one, Region):
            raise NestError(
                f"T.{call} takes parts of buffers, such as A[vi, 0:8], got {describe(one)}"
            )
        current.checked(Load(one.buffer, tuple(x for x, _ in one.spans), ""))
        found.append(one)
    frame.parts[call] = (*frame.parts.get(call, ()), *found)


def reads(*regions: Any) -> None:
    """Declare what a block reads, as arguments or as a list. It is inferred if left out.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def pairs(X: T.Buffer(9), Y: T.Buffer(8)):
    ...     for i in range(8):
    ...         with T.block("Y"):
    ...             T.reads(X[i], X[i + 1])  # left out, it would be X[i:i + 2]
    ...             Y[i] = X[i] + X[i + 1]
    >>> pairs.block("Y").reads
    ['X[i]', 'X[i + 1]']
    """
    _declare("reads", regions)


def writes(*regions: Any) -> None:
    """Declare what a block writes, as arguments or as a list. It is inferred if left out.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def corner(Y: T.Buffer((4, 4))):
    ...     with T.block("Y"):
    ...         T.writes(Y[0, 0:4])  # it may say more than the body does, but not less
    ...         Y[0, 0] = 1
    >>> corner.block("Y").writes
    ['Y[0, 0:4]']
    """
    _declare("writes", regions)
