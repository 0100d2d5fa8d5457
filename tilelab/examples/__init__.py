"""Small examples that verify themselves, for `tilelab examples`."""

from collections.abc import Callable, Sequence

from tilelab.errors import unknown
from tilelab.examples import assembling, gemm_demo, tile_shapes
from tilelab.examples.report import Options, Report

EXAMPLES: dict[str, Callable[[Options], Report]] = {
    "cube::basic": tile_shapes.cube_basic,
    "cube::results": tile_shapes.cube_results,
    "cube::time": tile_shapes.cube_time,
    "vec::basic": tile_shapes.vec_basic,
    "vec::results": tile_shapes.vec_results,
    "vec::time": tile_shapes.vec_time,
    "assemble::2d": assembling.in_each_spelling,
    "assemble::1d": assembling.in_part,
    "gemm_demo": gemm_demo.gemm_demo,
}


def chosen(ids: Sequence[str]) -> list[str]:
    """All for none, and a whole family for a name such as `cube`."""
    found = []
    for one in ids:
        if not (matches := [x for x in EXAMPLES if one in (x, x.partition("::")[0])]):
            raise unknown("example", one, EXAMPLES)
        found += matches
    return list(dict.fromkeys(found or EXAMPLES))


def describe(example: str) -> str:
    return (EXAMPLES[example].__doc__ or "").splitlines()[0]
