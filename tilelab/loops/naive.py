"""The nest that every schedule in the course starts from."""

from tilelab import dtypes
from tilelab.language.arguments import sizes
from tilelab.loops.ir import Apply, Axis, Block, Buffer, Const, For, Load, Store, Var, nested
from tilelab.loops.nest import Nest
from tilelab.loops.script.values import converted


def matmul(m: int, n: int, k: int, dtype: str = "float32") -> Nest:
    """The naive C = A @ B: one block, C, in the loops i, j and k.

    >>> from tilelab import loops as T
    >>> T.matmul(4, 5, 6).block("C").reads
    ['A[vi, vk]', 'B[vk, vj]']
    """
    sides = dict(zip("ijk", sizes((m, n, k), "the matmul"), strict=True))
    dtype = dtypes.resolve(dtype).name
    layouts = [("A", "i", "k"), ("B", "k", "j"), ("C", "i", "j")]
    params = tuple(Buffer(x, (sides[y], sides[z]), dtype) for x, y, z in layouts)
    a, b, c = (Load(x, (Var(f"v{y}"), Var(f"v{z}")), dtype) for x, y, z in layouts)
    axes = tuple(
        Axis(f"v{x}", kind, sides[x], Var(x)) for x, kind in zip("ijk", "SSR", strict=True)
    )
    update = Store(c, Apply("+", (c, Apply("*", (a, b), dtype)), dtype))
    block = Block("C", axes, (update,), (Store(c, converted(Const(0), dtype)),))
    return Nest(
        "matmul", params, nested([For(x, 0, side, ()) for x, side in sides.items()], (block,))
    )
