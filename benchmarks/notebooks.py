"""How long each notebook takes to run, with its kernel's start: python benchmarks/notebooks.py"""

import subprocess
import tempfile
from pathlib import Path

import nbformat
from common import header, row, seconds
from nbclient import NotebookClient

from tilelab.classroom.source import read_lab

ROOT = Path(__file__).parent.parent


def run(label, notebook):
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, resources={"metadata": {"path": folder}})
        row(label, seconds(lambda: client.execute(stderr=subprocess.DEVNULL)), " s", most=30)


if __name__ == "__main__":
    header()
    for source in sorted(ROOT.glob("labs/*.py")):
        shipped = ROOT / "notebooks" / f"{source.stem}.ipynb"
        print(source.stem)
        row("size", shipped.stat().st_size / 1000, " kB", most=600)
        run("untouched", nbformat.read(shipped, as_version=4))
        run("solved", read_lab(source))
