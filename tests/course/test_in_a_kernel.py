"""What a student meets in a real kernel, with cells run out of order, broken and interrupted."""

import os
import re
import subprocess

import nbformat
import pytest
from answers import LABS
from jupyter_client.manager import start_new_kernel

from tilelab.classroom.source import read_lab, without_solutions
from tilelab.lab import progress


class Notebook:
    """Lab 02, solved. It sends each cell's id, and saves outputs, as JupyterLab does."""

    def __init__(self, folder):
        self.notebook, self.path = read_lab(LABS["02"]), folder / "lab.ipynb"
        self.save()
        environment = os.environ | {"JPY_SESSION_NAME": str(self.path), "IPYTHONDIR": str(folder)}
        self.manager, self.client = start_new_kernel(
            env=environment, cwd=str(folder), stderr=subprocess.DEVNULL
        )

    def save(self):
        nbformat.write(self.notebook, self.path)

    def cell(self, words):
        return next(x for x in self.notebook.cells if x.cell_type == "code" and words in x.source)

    def start_again(self):
        """As after a restart, but without the wait."""
        self.type("from tilelab import lab\nlab.verdicts.clear()\n%reset -f")
        self.type("from tilelab import lab\nlab.session.__init__(globals())\ndel lab")
        self.run("import numpy")

    def run(self, words, edit=str, **options):
        cell = self.cell(words)
        return self.type(edit(cell.source), cell, **options)

    def check(self, name, **options):
        return self.run(f"check `{name}`", **options)

    def type(self, source, cell=None, interrupt_at=None):
        """Gives the text of the outputs."""
        content = dict(code=source, silent=False, stop_on_error=False)
        request = self.client.session.msg("execute_request", content, metadata={})
        request["metadata"] = {"cellId": cell.id} if cell else {}
        self.client.shell_channel.send(request)
        outputs, text = [], ""
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["content"].get("execution_state") == "idle":
                break
            if message["msg_type"] in ("stream", "display_data", "execute_result", "error"):
                outputs.append(one := nbformat.v4.output_from_msg(message))
                plain = one.get("text") or one.get("data", {}).get("text/plain", "")
                text += plain + "\n".join(one.get("traceback", []))
                if interrupt_at and interrupt_at in plain:
                    self.manager.interrupt_kernel()
        if cell:
            cell.outputs = outputs
        return text


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    notebook = Notebook(tmp_path_factory.mktemp("kernel"))
    yield notebook
    notebook.client.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


@pytest.fixture
def nb(kernel):
    kernel.notebook = read_lab(LABS["02"])
    kernel.save()
    kernel.start_again()
    return kernel


def replacing(old, new):
    return lambda source: source.replace(old, new)


def test_a_forgotten_increment_gets_a_verdict_that_names_the_loop(nb):
    loop = "for k in range(tl.cdiv(a.shape[1], tk)):"
    nb.run("def tiled_matmul", replacing(loop, "k = 0\n    while k * tk < a.shape[1]:"))
    shown = nb.check("tiled_matmul")
    assert "✗ tiled_matmul: failed\n  This loop never ends" in shown
    assert "In tiled_matmul, line 7: while k * tk < a.shape[1]:" in shown
    assert "to go" not in shown


def test_a_slow_answer_says_where_it_is_and_an_interrupt_is_one_line(nb):
    nb.run(
        "def tiled_matmul",
        replacing("    acc = tl.z", "    for _ in range(10**15): pass\n    acc = tl.z"),
    )
    shown = nb.check("tiled_matmul", interrupt_at="still running")
    assert shown.splitlines() == [
        "tiled_matmul is still running, at line 5: for _ in range(10**15): pass",
        "To stop it, press ■.",
        "The check of tiled_matmul was interrupted, at line 5: for _ in range(10**15): pass",
    ]
    nb.run("def tiled_matmul")
    assert "passed" in nb.check("tiled_matmul")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tk)):", "tk))", "SyntaxError: expected ':', in line 6"),
        ("def ", "df ", "SyntaxError"),
        ("    acc = tl.z", "  acc = tl.z", "IndentationError"),
        ("tl.kernel", "tl.kernal", "AttributeError"),
        ("def tiled_matmul", "def tiled", "no longer defines it"),
    ],
)
def test_a_passing_cell_that_is_broken_no_longer_passes(nb, old, new, words):
    nb.run("def tiled_matmul")
    assert nb.check("tiled_matmul").startswith("✓")
    nb.run("def tiled_matmul", replacing(old, new))
    assert nb.type("summary()").startswith("0 of 6 points")
    shown = nb.check("tiled_matmul")
    assert not shown.startswith("✓")
    assert words in shown
    nb.run("def tiled_matmul")
    assert nb.check("tiled_matmul").startswith("✓")


def test_a_broken_helper_counts_and_a_broken_experiment_does_not(nb):
    nb.type("def steps(a, tk):\n    return tl.cdiv(a.shape[1], tk)")
    nb.run(
        "def tiled_matmul",
        lambda x: x.replace("tl.cdiv(a.shape[1], tk)", "steps(a, tk)") + "\n1 / 0",
    )
    nb.type("tiled_matmul[2, 2](steps(")
    assert nb.check("tiled_matmul").startswith("✓")
    nb.type("def steps(a, tk)\n    return 1")
    assert "The cell that defines steps did not run. SyntaxError" in nb.check("tiled_matmul")


@pytest.mark.parametrize("stub_was_run", [True, False])
@pytest.mark.parametrize("has_ids", [True, False])
def test_a_kernel_that_is_pasted_and_not_renamed(nb, stub_was_run, has_ids):
    pasted = nb.cell("def matmul_bt").source.replace("matmul_bt", "tiled_matmul")
    nb.run("def tiled_matmul")
    nb.check("tiled_matmul")
    if stub_was_run:
        nb.run("def matmul_bt", without_solutions)
        assert "in place of `raise NotImplementedError`" in nb.check("matmul_bt")
    nb.type(pasted, nb.cell("def matmul_bt") if has_ids else None)
    shown = nb.check("matmul_bt")
    assert re.search("(rename it to|Give the function the name) matmul_bt", shown)
    assert "NotImplementedError" not in shown


def test_a_launcher_is_not_blamed_for_its_unwritten_kernel(nb):
    stub = "\n@tl.kernel\ndef batched_matmul_kernel(*_):\n    raise NotImplementedError"
    nb.run("def batched_matmul", lambda source: source + stub)
    assert "Write batched_matmul_kernel in place of" in nb.check("batched_matmul")


def test_a_restart_loses_no_saved_progress(nb):
    for name in ("matmul_bt", "dense_layer"):
        nb.run(f"def {name}")
        nb.check(name)
    nb.save()
    before = progress(nb.path.parent).rows
    assert before == [("lab", "2 of 5", "matmul_bt, dense_layer")]
    for _ in range(2):
        nb.start_again()
        nb.run("def dense_layer")
        nb.check("dense_layer")
        assert "Run the cell that defines matmul_bt" in nb.check("matmul_bt")
        nb.save()
        assert progress(nb.path.parent).rows == before
    assert nb.type("summary()").splitlines() == [
        "1 of 6 points",
        "  ○  panel_matmul    not run yet  0 of 1",
        "  ○  tiled_matmul    not run yet  0 of 2",
        "  ○  matmul_bt       not run yet  0 of 1  passed when last saved",
        "  ✓  dense_layer     passed       1 of 1",
        "  ○  batched_matmul  not run yet  0 of 1",
        "To count 4 exercises more, choose Run ▸ Run All Cells.",
    ]


def test_a_notebook_that_declares_no_exercises_is_listed_from_its_file(nb):
    nb.type("del _tilelab_exercises")
    nb.run("def dense_layer")
    nb.check("dense_layer")
    shown = nb.type("summary()")
    assert shown.startswith("1 of 1 points, among the exercises that have been run")
    assert shown.count("not run yet") == 4


def test_any_cell_that_lacks_a_name_is_told_where_it_comes_from(nb):
    shown = nb.run("if tiled_result.trace")
    assert "tiled_result comes from the cell that starts “# Run this cell to check `tiled" in shown
    assert "comes from" not in nb.type("a_misspelling")


def test_a_comma_in_a_guess_that_is_not_python(nb):
    assert "Write 1536 for 1,536" in nb.type("guess = 4,096")
