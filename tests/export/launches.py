"""The launches that are exported: the labs' kernels, the ready-made operations and the gallery."""

import ast
import contextlib
import linecache
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from answers import answers
from support import ROOT

import tilelab as tl
from gallery import CASES
from tilelab.checks import KernelCheck
from tilelab.checks.task import by_name
from tilelab.export.translating import translate

rng = np.random.default_rng(0)


class Launch(NamedTuple):
    kernel: object
    grid: tuple
    args: tuple
    kwargs: dict = {}  # noqa: RUF012

    def translated(self):
        return translate(self.kernel, self.args, self.kwargs, len(self.grid))


def defined(source, name="<cell>", **names):
    """Run some source as a notebook runs a cell, and give what it defines."""
    name = f"{name} {len(linecache.cache)} {hash(source)}"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names := {"np": np, "tl": tl, "__name__": "cell", **names})
    return names


def data(*shape, dtype="float32"):
    if np.dtype(dtype).kind in "iub":
        return rng.integers(-9 * (np.dtype(dtype).kind == "i"), 10, shape).astype(dtype)
    return rng.uniform(-2, 2, shape).astype(dtype)


def made_by(function, *args, **kwargs):
    """The launches that a call makes, each with its arrays as they were just before it."""
    found, kind = [], type(tl.kernel(print))
    on_grid = kind._dealt

    def kept(x):
        return x.copy(order="K") if isinstance(x, np.ndarray) else x

    def noting(kernel, grid, dealing):
        def launch(*args, **kwargs):
            named = {name: kept(x) for name, x in kwargs.items()}
            sides = tuple(np.atleast_1d(grid).tolist())
            found.append(Launch(kernel, sides, tuple(map(kept, args)), named))
            on_grid(kernel, grid, dealing)(*args, **kwargs)

        return launch

    with mock.patch.object(kind, "_dealt", noting), contextlib.redirect_stdout(None):
        function(*args, **kwargs)
    assert found
    return found


def lab_functions(number):
    """A solved lab's functions, without its other statements. Also which of them are kernels."""
    source = next(ROOT.glob(f"labs/{number}_*.py")).read_text("utf-8")
    nodes = [x for x in ast.parse(source).body if isinstance(x, ast.FunctionDef)]
    lines = source.splitlines(keepends=True)
    spans = [(min(y.lineno for y in (x, *x.decorator_list)) - 1, x.end_lineno) for x in nodes]
    names = defined("\n\n".join("".join(lines[a:b]) for a, b in spans), f"<lab {number}>")
    kernels = [x for x in nodes if "tl.kernel" in map(ast.unparse, x.decorator_list)]
    return names, {x.name: ast.unparse(x) for x in kernels}


def lab_examples(m, n, k, tm, tn, tk):
    """By kernel: a grid and arguments. Sizes that are a tile's side must be powers of two."""
    rows, columns = tl.cdiv(m, tm), tl.cdiv(n, tn)
    grid, wide, d = (rows, columns), 1 << n.bit_length(), 2 * tk

    def matmul(*extra, dtype="float32", out=None):
        a, b, c = data(m, k, dtype=dtype), data(k, n, dtype=dtype), data(m, n, dtype=out or dtype)
        return grid, a, b, *extra, c, tm, tn, tk

    def each(names, example):
        return dict.fromkeys(names.split(), example)

    x, y, vector = data(m, n), data(m, n), data(m)
    return {
        "double": ((rows,), vector, data(m), tm),
        "add_vectors": ((rows,), vector, data(m), data(m), tm),
        "look": ((rows,), vector, tm),
        "squared_error_kernel": (grid, x, data(m, n), y, tm, tn),
        "add_bias": (grid, x, data(n), y, tm, tn),
        **each("row_sums row_maxima", ((rows,), x - 3, data(m), tm, tn)),
        "naive_matmul": ((3, 5), data(3, d), data(d, 5), data(3, 5)),
        "panel_matmul": (grid, data(m, d), data(d, n), y, tm, tn),
        **each("tiled_matmul sick_matmul_kernel mended_matmul_kernel", matmul()),
        "matmul_bt": (grid, data(m, k), data(n, k), y, tm, tn, tk),
        **each("dense_layer sick_layer mended_layer", matmul(data(n))),
        "batched_matmul_kernel": ((2, *grid), data(2, m, k), data(k, n), data(2, m, n), tm, tn, tk),
        "tall_matmul": ((2,), data(m, d), data(d, tn), data(m, tn), tm, 2),
        "gated_matmul": matmul(data(k, n)),
        "momentum_step": ((rows,), data(m), data(m), data(m), 1 / m, tm),
        **each("rms_norm sick_softmax mended_softmax row_softmax", ((rows,), x, y, tm, wide)),
        "negate_kernel": (grid, x, y, tm, tn),
        "sick_column_sums_kernel": ((1, columns), data(tm - 1, n), data(n), tm, tn),
        "mended_column_sums_kernel": (grid, x, data(n), tm, tn),
        **each("sick_half_matmul mended_half_matmul", matmul(dtype="float16")),
        "round_and_round": ((1,), data(2500)),
        "grouped_matmul": ((rows * columns,), *matmul()[1:], 2),
        "quantised_matmul": (*matmul(data(n), dtype="int8", out="float32")[:-1], d),
        "online_softmax": ((rows,), x, y, tm, tn),
        **each(
            "fused_attention causal_attention",
            ((rows,), data(m, d), data(m, d), data(m, d), data(m, d), tm, tn),
        ),
    }


LABS = [
    "01",
    "02",
    "03",
    "04",
    "05",
    "07",
    "08",
    "09",
    "11",
]  # 06 places its tiles; the rest have no kernel


def of_labs(*sizes):
    examples, found = lab_examples(*sizes), {}
    for number in LABS:
        names, kernels = lab_functions(number)
        for name in kernels:
            grid, *args = examples[name]
            found[f"lab {number} {name}"] = Launch(names[name], grid, tuple(args))
    return found


def _on_grid(kernel, grid, *args):
    kernel[grid](*args)


def of_checks(number, **sides):
    """What each solution launches, on the first case of its check, with any `sides` replaced."""
    names, calls = lab_functions(number)[0], {}
    for name, check in answers(number).checks.items():
        if isinstance(check, KernelCheck):
            first = {name: sides.get(name, value) for name, value in check.cases[0].items()}
            trial = next(replace(check, cases=[first]).trials(0))
            case, answer = trial.case, names[name]
            new = [x for x in check.outputs if x not in check.inputs]
            outputs = [np.zeros(check.shape_of(x, case), check.dtype_of(x)) for x in new]
            launch = partial(_on_grid, answer, by_name(check.grid, case)) if check.grid else answer
            calls[f"lab {number} {name}"] = made_by(
                launch, *trial.inputs.values(), *outputs, *check.arguments(case).values()
            )
    return calls


def of_calls():
    """Kernels that are defined, or given their arguments, inside a function."""
    a, b, c, q = data(20, 40), data(40, 19), data(20, 19), data(2, 21, 16)
    half, small = (x.astype("float16") for x in (a, b)), data(20, 40, dtype="int8")
    split_k_layer = lab_functions("08")[0]["split_k_layer"]
    calls = {
        "lab 08": made_by(split_k_layer, a, b, c, 16, 16, 16, 2),
        **of_checks("13"),
        **of_checks("14", size=8, tk=8, slots=8, rows=88),
        **of_checks("15"),
        **of_checks("16"),
        "matmul": made_by(tl.matmul, *half, (16, 16, 16)),
        "int8 matmul": made_by(tl.matmul, small, small, (16, 16, 32), b_trans=True),
        "batched matmul": made_by(
            tl.matmul,
            data(2, 1, 40, 9),
            data(2, 40, 7),
            (8, 8, 32),
            a_trans=True,
            c=data(7),
            alpha=0.3,
        ),
        "stream-K": made_by(tl.matmul, a, b, (16, 16, 16), scheduler="stream_k", workers=3),
        "attention": made_by(tl.attention, q, q[::-1].copy(), q, (16, 16), causal=True),
        "unfused attention": made_by(tl.attention, q[0], q[1], q[0], (16, 16), fused=False),
        "add": made_by(tl.add, a, data(20, 1), (16, 32)),
        "relu": made_by(tl.relu, data(2, 3, 5, 6), (1, 2, 4, 4)),
        "scale": made_by(tl.scale, small, 0.1, (16, 32)),
    }
    return {f"{name}: {x.kernel.__name__}": x for name, found in calls.items() for x in found}


def of_gallery():
    """A later launch of a case gets the arrays as the earlier ones left them."""
    found = {name: made_by(case(large=False).run) for name, case in CASES.items()}
    return {f"{name}: {x.kernel.__name__}": x for name, some in found.items() for x in some}
