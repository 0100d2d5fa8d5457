"""An export as a script and as an import, and the two calls that start Triton."""

import os
import subprocess
import sys
from pathlib import Path

import classes
import numpy as np
import pytest
from export.launches import data
from support import matmul, optional

import tilelab as tl
from gallery.matmuls import persistent_matmul
from tilelab.export import jobs
from tilelab.export.translating import translate
from tilelab.export.verifying import Trial

optional("triton")

USER = """
import runpy, pytest, torch
import copying, persistent

# An offset past 2**31. Only the pages that are touched take any memory.
x = torch.empty(2**31 + 2**30 + 8, dtype=torch.int8).as_strided((4, 3), (2**30, 2))
x[:] = torch.arange(12).reshape(4, 3)
y = torch.zeros((3, 4), dtype=torch.int8).T
copying.launch((2,), x, y, 2)
assert y.flatten().tolist() == list(range(12))

for arguments, text in [((x, y, 3), "power of two"), ((x, y.float(), 2), "tensor of int8")]:
    with pytest.raises(ValueError, match=text):
        copying.launch((2,), *arguments)

with pytest.raises(SystemExit, match="WRONG"):
    runpy.run_path("spoiled.py", run_name="__main__")
with pytest.raises(SystemExit, match="Export it again with grid="):
    runpy.run_path("no_grid.py", run_name="__main__")
persistent.check()
runpy.run_path("copying.py", run_name="__main__")
runpy.run_path("product.py", run_name="__main__")
"""


@tl.kernel
def copy_rows(x, y, rows):
    index = tl.program_id(0), 0
    tl.store(y, index, tl.load(x, index, (rows, 4)))


def test_a_user_imports_the_modules_and_runs_them_as_scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = tl.placeholder((5, 3), "int8")
    arrays = [tl.placeholder(shape, "float16") for shape in ((40, 50), (50, 36), (40, 36))]
    product = tl.to_triton(matmul, *arrays, 32, 16, 16)
    files = {
        "copying": tl.to_triton(copy_rows, small, small, 4),
        "product": product,
        "spoiled": product.replace("b_mask, other=0.0", "b_mask, other=0.0) * (k < 3"),
        "persistent": tl.to_triton(persistent_matmul, *arrays, 32, 16, 16, grid=3),
        "no_grid": tl.to_triton(persistent_matmul, *arrays, 32, 16, 16),
    }
    for name, source in files.items():
        (tmp_path / f"{name}.py").write_text(source, "utf-8")
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    said = subprocess.check_output(
        [sys.executable, "-c", USER], cwd=tmp_path, env=environment, text=True
    )
    assert said.count("The results agree with tilelab's.") == 3
    assert "tile (8,), 4 warps" in said
    assert "not timed" not in said
    rows = (timings := tmp_path / "matmul_not_a_gpu.csv").read_text().splitlines()
    assert rows[1].startswith("Triton's interpreter (not a GPU),float16,40,36,50,32,16,16,")
    result = classes.tilelab("validate", timings, "--machine", "t4")
    assert result.exit_code == 0
    assert f"float16, {len(rows) - 1} rows" in result.output


def test_a_wrong_result_is_seen():
    a, b, c = data(20, 24), data(24, 18), data(20, 18)
    trial = Trial(translate(matmul, (a, b, c, 16, 16, 16), {}, 2), (2, 2))
    blocks = [block.copy() for block in trial.job["blocks"]]
    trial.views[2].of(blocks)[...] = a @ b
    assert trial.judge(blocks)
    trial.views[2].of(blocks)[3, 17] += 0.01
    verdict = trial.judge(blocks)
    assert not verdict
    assert "differs from step" in repr(verdict)
    assert "c[3, 17] is" in repr(verdict)


def test_a_launch_with_a_hazard_is_not_trusted():
    @tl.kernel
    def race(y):
        tl.store(y, 0, tl.full(4, 1))

    y = np.zeros(4, "float32")
    verdict = tl.verify_triton(race, 2, y)
    assert (bool(verdict), y.any()) == (False, False)
    assert "cannot be trusted" in repr(verdict)


def test_the_report_of_a_tile_that_spills_and_does_not_fit():
    a = tl.placeholder((4096, 4096), "float16")
    report = tl.compile_report(matmul, a, a, a, 256, 256, 64, stages=4, warps=8)
    assert (report.shared_bytes, report.registers) == (4 * 2 * 256 * 64 * 2, 255)
    assert (report.spill_bytes > 0, report.uses_matrix_units, report.fits) == (True, True, False)
    for text in (
        "(compiled, not run)",
        "64 KiB for one step's operands (counted)",
        "It cannot run",
    ):
        assert text in repr(report)


def test_a_maximum_of_as_many_elements_as_allowed_can_be_verified():
    @tl.kernel
    def peaks(x, y):
        tl.store(y, tl.program_id(0), tl.load(x, (tl.program_id(0), 0), (64, 2048)).max(axis=1))

    assert tl.verify_triton(peaks, 30, data(1900, 2000), np.zeros(1900, "float32"))


def test_a_job_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(jobs, "MOST_SECONDS", 0.01)
    with pytest.raises(tl.TileError, match=r"not finished after 0\.01 s. Try smaller arrays"):
        tl.verify_triton(matmul, (4, 4), *(data(64, 64) for _ in "abc"), 16, 16, 16)


def test_an_assembler_that_never_ends_is_stopped(monkeypatch, tmp_path):
    real = Path(optional("triton").__file__).parent / "backends/nvidia/bin/ptxas"
    endless = tmp_path / "ptxas"
    endless.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec "{real}" "$1"\n'
        f'touch "{tmp_path}/started"\nulimit -c 0\nwhile :; do :; done\n'
    )
    endless.chmod(0o755)
    monkeypatch.setenv("TRITON_PTXAS_PATH", str(endless))
    monkeypatch.setattr(jobs, "MOST_SECONDS", 4)
    with pytest.raises(tl.TileError, match=r"not finished after 4 s\. Try a smaller tile"):
        tl.compile_report(matmul, *(data(16, 16) for _ in "abc"), 16, 16, 16, machine="a100")
    assert (tmp_path / "started").exists()


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (dict(machine="toy"), "and not for toy"),
        (dict(stages=0), "stages must be"),
        (dict(warps=3), "warps must be"),
    ],
)
def test_bad_options(options, text):
    with pytest.raises(tl.TileError, match=text):
        tl.compile_report(matmul, *[data(16, 16)] * 3, 16, 16, 16, **options)


def test_large_arrays_are_refused_at_once():
    a = tl.placeholder((4096, 4096), "float16")
    with pytest.raises(tl.TileError, match="interpreter is slow"):
        tl.verify_triton(matmul, (32, 32), a, a, a, 128, 128, 32)
