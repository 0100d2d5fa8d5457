"""`tl.to_triton`: the whole module's text."""

import ast
import inspect
import re
from importlib import resources
from typing import Any

import jinja2

from tilelab.export import samples, snippets
from tilelab.export.launcher import call_with, launch_text, literal, name_of
from tilelab.export.script import Script, script_for, tolerance
from tilelab.export.showing import Export
from tilelab.export.translating import Translation, fixed_grid, translate, translate_with_grid
from tilelab.export.values import substituted
from tilelab.export.writing import WIDTH, packed, wrapped


def _source(function: Any) -> str:
    """Without the annotations, which would need more imports."""
    header, body = inspect.getsource(function).rstrip().split("\n", 1)
    return re.sub(r": \w+| -> \w+", "", header) + "\n" + body


def _constant(name: str, rows: Any) -> str:
    codes = [(x if isinstance(x, str) else literal(x)).replace("'", '"') for x in rows]
    if len(line := f"{name} = [{', '.join(codes)}]") <= WIDTH:
        return line
    lines = [row for code in codes for row in packed(code.split(", "), 1)]
    return "\n".join([f"{name} = [", *(packed(codes, 1) if name == "TILES" else lines), "]"])


def _unpacking(names: list[str], source: str) -> str:
    return f"{', '.join(names)}{',' * (len(names) == 1)} = {source}" if names else ""


def _run_text(script: Script) -> str:
    translation = script.translation
    arrays = _unpacking([one.value.name for one in translation.arrays], "arrays")
    grid = f"grid = ({', '.join(map(script.formula, script.grid or ()))},)"
    call = f"launch({', '.join(['grid', *call_with(translation, script.values), '**options'])})"
    tile = _unpacking(list(script.tile), "sides")
    lines = [tile, arrays][:: -1 if "arrays" in script.tile else 1]
    lines += [ast.unparse(ast.parse(grid)), call]
    return "\n".join(row for line in lines if line for row in wrapped(line, 1))


def _in_save(script: Script, key: str) -> str:
    """A side of a matmul's tile, from the variables that `save` has."""
    known = {name: f"tile[{at}]" for at, name in enumerate(script.tile)}
    for one, sides in zip(script.translation.arrays, ("mk", "kn", "mn"), strict=True):
        known |= {size.key: side for size, side in zip(one.value.sizes, sides, strict=True)}
    examples = {x.value.key: literal(x.example) for x in script.translation.numbers}
    return substituted(key, examples | known)


def _by_columns(example: Any) -> bool:
    return len(example.shape) > 1 and 0 < example.strides[-2] < example.strides[-1]


def module_text(script: Script) -> str:
    translation = script.translation
    module, arrays = translation.module, translation.arrays
    own = [*module.helpers.values(), translation.kernel]
    launch, run = launch_text(translation), _run_text(script) if script.grid else ""
    modules = {"csv": script.dot, "math": True, "sys": True, "time": script.grid}
    modules["warnings"] = "warnings.warn(" in launch
    imports = [f"import {name}" for name, needed in modules.items() if needed]
    template = resources.files(__package__).joinpath("module.py.jinja").read_text("utf-8")
    page: jinja2.Template = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True)
    return page.render(
        name=module.name,
        modules=imports
        + ["from types import SimpleNamespace"] * ("SimpleNamespace(" in launch + run),
        functions=snippets.sources_for(line.code for one in own for line in one.lines)
        + ["\n".join(line for _, line in one.text()) for one in own],
        launch=launch,
        name_of=_source(name_of) if "name_of(" in launch else "",
        script=script,
        constant=_constant,
        literal=repr,
        arrays=[
            f"(torch.{one.example.dtype.name}, {literal(data)}, {_by_columns(one.example)})"
            for one, data in zip(arrays, script.data, strict=True)
        ],
        expected=[
            (
                at,
                [float(f"{x:.15g}" if limit < 1e-7 else f"{x:.8g}") for x in found],
                float(f"{limit:.2g}"),
            )
            for at, found, limit in script.expected
        ],
        written={
            at: float(f"{tolerance(translation, one.example.dtype):.2g}")
            for at, one in enumerate(arrays)
            if one.value.name in module.plan.written
        },
        run=run,
        samples="\n\n\n".join(map(_source, (samples.draw, samples.summary, samples.agrees))),
        dot=", ".join(_in_save(script, key) for key in script.dot),
        dtype=arrays[0].example.dtype.name if arrays else "",
    )


def bare_text(translation: Translation) -> str:
    """The module with its kernel and `launch`, but nothing to run as a script."""
    return module_text(Script(translation, None))


def to_triton(kernel: Any, /, *args: Any, grid: Any = None, **kwargs: Any) -> Export:
    """The source of a Python module with this kernel in Triton, and `launch(grid, *args)`.

    The arguments are examples, and may be placeholders. Their dtypes and ranks are built in; their
    sizes, strides and tiles are not. `grid` is only for running the module as a script, and only
    if there is not one program for each tile. docs/triton.md has the rules.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def double(x, y, size):
    ...     i = tl.program_id(0)
    ...     tl.store(y, (i,), 2 * tl.load(x, (i,), (size,)))
    >>> x = tl.placeholder((1000,), "float32")
    >>> source = tl.to_triton(double, x, x, 256)
    >>> print(source[source.index("    i = ") : source.index("def launch")].rstrip())
        i = tl.program_id(0).to(tl.int64)
        offs_i = i * size + tl.arange(0, size)
        x_ptrs = x + offs_i * x_stride0
        x_mask = offs_i < x_size0
        x_tile = tl.load(x_ptrs, mask=x_mask, other=0.0)
        y_ptrs = y + offs_i * y_stride0
        y_mask = offs_i < y_size0
        tl.store(y_ptrs, 2 * x_tile, mask=y_mask)
    """
    if callable(grid):
        translation, formulas = translate_with_grid(kernel, args, kwargs, grid)
    else:
        formulas = [] if grid is None else list(map(str, fixed_grid(grid)))
        translation = translate(kernel, args, kwargs, len(formulas))
    return Export(module_text(script_for(translation, formulas)), translation)
