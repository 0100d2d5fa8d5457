"""The export's `launch`: it checks what the translation took for granted, and starts the kernel."""

import inspect
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from tilelab.export.translating import OPTIONS, Translation, in_launch, is_array
from tilelab.export.values import Array, Number, Symbol, code_of, parts, substituted
from tilelab.export.writing import packed, wrapped


def name_of(value: Any) -> str:
    """What `launch` goes by for an argument that is built into the kernel, such as a dtype."""
    return getattr(value, "__name__", None) or str(value).removeprefix("torch.")


def literal(value: Any) -> str:
    """Code that `launch` takes for this argument, and that needs nothing of the student's."""
    if (items := parts(value)) is None:
        is_plain = isinstance(value, Symbol | int | float | None)
        return code_of(value) if is_plain else repr(name_of(value))
    if isinstance(value, SimpleNamespace) or hasattr(value, "_fields"):
        return f"SimpleNamespace({', '.join(f'{x}={literal(y)}' for x, y in items.items())})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{x!r}: {literal(y)}' for x, y in items.items())}}}"
    return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"


def call_with(translation: Translation, values: dict[str, Any]) -> list[str]:
    """The code for each argument in a call of `launch`, after the grid."""
    codes = []
    for name, one in signature_of(translation).parameters.items():
        stars = {
            one.VAR_POSITIONAL: "*",
            one.VAR_KEYWORD: "**",
            one.KEYWORD_ONLY: f"{in_launch(name, translation.function)}=",
        }
        codes.append(stars.get(one.kind, "") + literal(values[name]))  # type: ignore[call-overload]
    return codes


def signature_of(translation: Translation) -> inspect.Signature:
    return inspect.signature(translation.function, follow_wrapped=False)


def on_host(translation: Translation, key: str) -> str:
    """A formula in the kernel's parameters, as one in those of `launch`."""
    paths = {one.value.code: one.path for one in translation.numbers}
    for one in translation.arrays:
        paths |= {size.code: f"{one.path}.shape[{at}]" for at, size in enumerate(one.value.sizes)}
    return substituted(key, paths)


def _conditions(translation: Translation) -> Iterator[tuple[str, str]]:
    """Each test, with what it is a test for."""
    module = translation.module
    naturals = module.naturals & {x.value.key for x in translation.numbers if x.example >= 0}
    for path, length in module.lengths.items():
        yield f"len({path}) == {length}", f"{length} items in {path}"
    for one in translation.arguments:
        path, example = one.path, one.example
        if is_array(example):
            dtype, rank = example.dtype.name, len(example.shape)
            test = f"{path}.dtype == torch.{dtype} and {path}.ndim == {rank}"
            yield test, f"{path} as a {rank}-D tensor of {dtype}"
        elif not isinstance(one.value, Number):
            yield f"name_of({path}) == {name_of(example)!r}", f"{path} = {name_of(example)}"
        elif one.value.key in module.sides:
            yield f"{path} > 0 and {path} & ({path} - 1) == 0", f"a power of two as {path}"
        elif type(example) is bool:
            yield f"{path} in (False, True)", f"True or False as {path}"
        elif type(example) is int and one.value.key in naturals:
            yield f"{path} == int({path}) >= 0", f"a whole {path} of 0 or more"
        elif type(example) is int:
            yield f"{path} == int({path})", f"a whole {path}"
        elif one.value.key in naturals:
            yield f"{path} >= 0", f"a {path} of 0 or more"
    for key, value in module.settled.items():
        formula = on_host(translation, key)
        test = formula if value is True else f"not ({formula})"
        test = test if type(value) is bool else f"({formula}) == {code_of(value)}"
        yield substituted(test, {}), substituted(test, {})


def _parameters(translation: Translation, grid: str) -> list[str]:
    class Code(str):
        __repr__ = str.__str__

    plain = [
        one.replace(
            name=in_launch(one.name, translation.function),
            annotation=one.empty,
            default=one.empty if one.default is one.empty else Code(literal(one.default)),
        )
        for one in signature_of(translation).parameters.values()
    ]
    first = inspect.Parameter(
        grid, min([x.kind for x in plain[:1]] + [inspect.Parameter.POSITIONAL_OR_KEYWORD])
    )
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in OPTIONS.items()
    ]
    ordered = sorted([first, *plain, *options], key=lambda one: one.kind)
    text = str(inspect.Signature(ordered))
    return (
        [f"launch{text}"]
        if len(text) < 88
        else ["launch(", *packed(text[1:-1].split(", "), 1), ")"]
    )


def launch_text(translation: Translation) -> str:
    axes = max(translation.module.plan.axes, 1)
    grid = "grid" + "_" * ("grid" in translation.given)
    lines = [
        "def " + "\n".join(_parameters(translation, grid)) + ":",
        '    """Takes the grid and the arguments as in tilelab, with torch tensors for arrays."""',
    ]
    for test, what in _conditions(translation):
        lines += wrapped(f"expect({test}, {what!r})", 1)
    for one in translation.arguments:
        if inspect.isfunction(one.example):
            text = f"{one.path} is not called: the one that was exported is built into the kernel"
            lines += [f"    if callable({one.path}):", *wrapped(f"warnings.warn({text!r})", 2)]
    lines.append(f"    {translation.kernel.name}[cuda_grid({grid}, {axes})](")
    numbers: list[str] = []
    for one in translation.arguments:
        if isinstance(one.value, Array):
            lines += packed(numbers, 2)
            lines += packed([one.path, f"*{one.path}.shape", f"*{one.path}.stride()"], 2)
            numbers = []
        elif isinstance(one.value, Number):
            numbers.append(f"{type(one.example).__name__}({one.path})")
    lines += packed(numbers + [f"{grid}[1]"] * (axes == 4), 2)
    lines.append("        num_warps=num_warps, num_stages=num_stages,")
    lines.append("        enable_fp_fusion=False,  # round a * b + c twice, as tilelab does")
    return "\n".join([*lines, "    )"])
