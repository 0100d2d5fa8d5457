"""What all the commands share: an example that works, and how they end."""

import os
import shutil
import subprocess
import sys
import zipfile

import classes
import pytest
from classes import tilelab
from support import ROOT

from tilelab.classroom import start
from tilelab.cli import main

SOONER = {"calibrate": ["--seconds=0.3"], "gemm": ["--iterations=1"], "release": ["--seeds=1"]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with each file that an example names."""
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE", "TILELAB_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(start, "run_jupyterlab", lambda *_: None)
    (tmp_path / "labs").mkdir()
    classes.write_lab(tmp_path).rename("labs/02_tiled_matmul.py")  # a short one, to be released
    classes.write_lab(tmp_path).rename("my_lab.py")
    with zipfile.ZipFile("submissions.zip", "w") as download:
        download.write(ROOT / "notebooks/02_tiled_matmul.ipynb", "itoken_11_901_lab.ipynb")
    (tmp_path / "canvas.csv").write_text("Student,ID,Lab (5)\nIto,11,\n")
    rows = (f"{256 * n},1024,1024,{5 + 3 * n}" for n in range(1, 13))
    (tmp_path / "timings.csv").write_text("\n".join(["m,n,k,time_us", *rows]))


@pytest.mark.parametrize("command", ["", *main.commands])
def test_the_example_in_the_help_works(folder, command):
    example = tilelab(*command.split(), "--help").output.split("Example:\n")[1].splitlines()[0]
    assert example.startswith(f"    tilelab {command}")
    if command == "new":
        os.remove("my_lab.py")
    for week in example.split()[2:5] if command == "term" else ():
        shutil.copytree(ROOT / "tests/released/dfc60c8/results", week)
    done = tilelab(*example.split()[1:], *SOONER.get(command, []))
    assert done.exit_code == 0, done.output


def test_a_reader_that_stops_early_gets_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "tilelab", "examples", "--list"]
    with open(writing, "wb") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE).stderr == b""
