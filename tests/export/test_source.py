"""The text of an export, and what is refused. None of this needs Triton."""

import ast
import math
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from export.launches import defined
from support import ROOT, matmul

import tilelab as tl
from gallery.scattered import embedding

A, X = tl.placeholder((100, 70), "float16"), tl.placeholder((50,), "float32")
B, C = tl.placeholder((70, 90), "float16"), tl.placeholder((100, 90), "float16")
CELL = '''
LIMIT = 6

def clip(tile):
    """Keep it small."""
    return tl.minimum(tile, LIMIT)

@tl.kernel
def sums(x, y, n):
    # <b>one</b> program for each tile
    i = tl.program_id(0)
    total = tl.zeros(n)
    for earlier in range(i + 1):  # its own too
        total += clip(tl.load(x, earlier, n))
    tl.store(y, i, total)
'''


def between(source, first, last):
    return source[source.index(first) : source.index(last)].rstrip() + "\n"


def test_a_cells_names_comments_loops_and_helpers_are_kept():
    source = tl.to_triton(defined(CELL)["sums"], X, X, 16)
    assert between(source, "@triton.jit", "def launch") == textwrap.dedent('''\
        @triton.jit
        def clip(tile):
            """Keep it small."""
            LIMIT: tl.constexpr = 6
            return tl.minimum(tile, LIMIT, tl.PropagateNan.ALL)


        @triton.jit
        def sums(x, x_size0: tl.int64, x_stride0, y, y_size0: tl.int64, y_stride0, n: tl.constexpr):
            # <b>one</b> program for each tile
            i = tl.program_id(0).to(tl.int64)
            total = tl.zeros((n,), tl.float32)
            for earlier in range(i + 1):  # its own too
                offs_earlier = earlier * n + tl.arange(0, n)
                x_ptrs = x + offs_earlier * x_stride0
                x_mask = offs_earlier < x_size0
                x_tile = tl.load(x_ptrs, mask=x_mask, other=0.0)
                total += clip(x_tile)
            offs_i = i * n + tl.arange(0, n)
            y_ptrs = y + offs_i * y_stride0
            y_mask = offs_i < y_size0
            tl.store(y_ptrs, total, mask=y_mask)
        ''')


def test_the_module_needs_nothing_of_tilelab_and_the_export_nothing_of_triton():
    code = (
        "import sys; sys.modules['triton'] = sys.modules['torch'] = None\n"
        "import tilelab as tl; from gallery.norms import rms_norm as kernel\n"
        "x, w = tl.placeholder((9, 24), 'float32'), tl.placeholder((24,), 'float32')\n"
        "print(ascii(tl.to_triton(kernel, x, w, x, 4, 32)))"
    )
    source = ast.literal_eval(
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    )
    imports = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)]
    modules = {getattr(x, "module", x.names[0].name).split(".")[0] for x in imports}
    assert modules - sys.stdlib_module_names == {"numpy", "torch", "triton"}


@pytest.mark.parametrize(
    "call", [lambda: tl.verify_triton(matmul, 1), lambda: tl.compile_report(matmul)]
)
def test_without_the_extra_it_says_how_to_get_it(monkeypatch, call):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(tl.TileError, match=r'needs Linux.*pip install -e "\.\[triton\]"'):
        call()


def test_the_last_axis_of_the_grid_becomes_cudas_first():
    source = tl.to_triton(matmul, A, B, C, 32, 32, 16)
    assert "i, j = tl.program_id(1).to(tl.int64), tl.program_id(0).to(tl.int64)" in source
    names = {"np": np, "math": math}
    exec(between(source, "def expect", "# ----"), names)
    assert names["cuda_grid"]((4, 3), 2) == (3, 4, 1)
    assert names["cuda_grid"]((5, 4, 3, 2), 4) == (2, 3, 20)
    with pytest.raises(ValueError, match="only its last axis may be over 65,535"):
        names["cuda_grid"]((70_000, 1), 2)


def test_a_notebook_shows_the_two_side_by_side():
    source = tl.to_triton(defined(CELL)["sums"], X, X, 16)
    page = source._repr_html_()
    assert page.count("# &lt;b&gt;one&lt;/b&gt; program") == 3  # each side, and the whole module
    assert "<b>one" not in page
    assert pickle.loads(pickle.dumps(source)) == source


def test_exporting_leaves_the_arrays_and_the_trace_alone():
    a, c = np.ones((20, 20), "float32"), np.zeros((20, 20), "float32")
    with tl.record("count") as trace:
        tl.to_triton(matmul, a, a, c, 16, 16, 16)
    assert (trace.launches, c.any()) == ([], False)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("t = tl.load(x, 0, 24)", "power of two in Triton, and 24 is not. Use 32"),
        ("t = tl.zeros(n + 1)", "n + 1 = 9 is not. Use 16"),
        ("t = tl.zeros((2048, 1024))", "Loop over smaller tiles"),
        ("t = tl.arange(i + 1)", "from the kernel's parameters alone"),
        ("t = t[:, None].astype('float16') @ t[None].astype('float16')", "k of 16 or more"),
        ("t = tl.zeros((32, 32), 'int32') @ tl.zeros((32, 32), 'int32')", "floats or int8"),
        ("t = t[2:6]", "with tl.view"),
        ("t = t[i]", "with tl.view"),
        ("t = tl.concatenate([t, t, t])", "with tl.assemble"),
        ("t = tl.load(x, 0, 8, space='Mat', address=0)", "Leave out space=, address="),
        ("t = tl.move(t, 'Left')", "Leave out space=, address="),
        ("for k in range(i): break", "Triton has no `break`"),
        ("for k in range(len(x)): t = tl.concatenate([t, t])", "must keep one type"),
        ("t = t * np.random.rand()", "Call it before the launch"),
        ("t = t if i else tl.arange(8)", "must have one type"),
        ("for k in range(i): u = u + t if k else t", "Give it one before the loop"),
        ("t = t * [1, 2][i]", "read one with tl.scalar"),
    ],
)
def test_what_triton_cannot_say_is_refused_with_the_line_and_a_remedy(line, remedy):
    cell = f"""@tl.kernel
def mine(x, n):
    i, t = tl.program_id(0), tl.load(x, 0, n)
    {line}
    tl.store(x, 0, t)"""
    with pytest.raises(tl.TileError, match="cannot export mine to Triton") as refused:
        tl.to_triton(defined(cell)["mine"], X, 8)
    assert remedy in str(refused.value)
    assert str(refused.value).endswith(f"line 4 of its cell:\n    {line}")


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: tl.to_triton(print), "only a @tl.kernel function"),
        (lambda: tl.to_triton(matmul[2, 2], A, B, C), r"with no \[grid\]"),
        (lambda: tl.to_triton(matmul, A, B, C), "missing a required argument: 'tm'"),
        (lambda: tl.to_triton(matmul, A, B, C, 32, 32, 16, grid=4), "more axes than the 1"),
        (lambda: tl.to_triton(matmul, A, B, C, 32, 32, 16, grid=lambda z: z), "no such parameter"),
        (lambda: tl.to_triton(tl.kernel(eval("lambda: 0"))), "kept no source"),
    ],
)
def test_bad_input(call, text):
    with pytest.raises(tl.TileError, match=text):
        call()


def test_a_file_that_was_edited_after_it_ran_is_not_exported(tmp_path):
    (file := tmp_path / "mine.py").write_text(CELL)
    exec(compile(CELL, file, "exec"), names := {"tl": tl, "__name__": "mine"})
    file.write_text(CELL.replace("i + 1", "i + 2"))
    with pytest.raises(tl.TileError, match="has changed since it was run"):
        tl.to_triton(names["sums"], X, X, 16)


def test_a_script_whose_data_are_indices_checks_itself_on_arrays_that_are_not_cut():
    table, tokens = tl.placeholder((5000, 256), "float32"), np.array([4999, 3], "int32")
    source = tl.to_triton(embedding, table, tokens, tl.placeholder((2, 256), "float32"), 2, 128)
    assert "SHAPES_TO_CHECK = [(5000, 256), (2,), (2, 256)]" in source
