"""What the manual says of the model against the compiler."""

import runpy
from types import SimpleNamespace

import pytest
from support import ROOT, optional

import tilelab as tl

benchmark = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/compiler.py")))


def test_the_manual_has_todays_tables():
    page = (ROOT / "docs/triton.md").read_text("utf-8")
    assert [table in page for table in benchmark.tables()] == [True, True]


def test_the_compiler_still_gives_a_stored_row():
    if not optional("triton").__version__.startswith("3.9."):
        pytest.skip("the rows are from Triton 3.9")
    row = benchmark.compiled_rows()[0]
    kernel, arguments = benchmark.launch_of(row)
    options = {name: row[name] for name in ("machine", "stages", "warps")}
    report = tl.compile_report(kernel, *arguments, **options)
    assert [getattr(report, x) for x in benchmark.FIGURES] == [row[x] for x in benchmark.FIGURES]
