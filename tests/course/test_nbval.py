"""`TILELAB_STRICT=1 pytest --nbval-lax`, as docs/nbval.md gives it, on the release's notebooks."""

import json
import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import classes
import pytest
from support import ROOT

from tilelab import lab
from tilelab.lab.strict import NotPassed

PAGE = (ROOT / "docs/nbval.md").read_text("utf-8")
RELEASE = ROOT / "tests/released/dfc60c8"
HALF = lab.FunctionCheck("half", spec=lambda n: n / 2, cases={"n is odd": {"n": 7}})
CHECK = 'check(FunctionCheck("{}", spec=lambda: 1, cases={{"always": {{}}}}))'
EDITED = [
    "from tilelab.lab import *\nexercises(one=1, two=1, gone=1)\npredict(1, 2, 'tiles')",
    "def one(): return 1\ndef two(): return 2",
    CHECK.format("one"),
    f"result = {CHECK.format('two')}",
    "assert result.name == 'two'",
    "summary()",
]


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """For each notebook, what nbval said of each cell that failed."""
    folder = tmp_path_factory.mktemp("nbval")
    for name in ("small", "student"):
        (folder / f"{name}.ipynb").write_bytes((RELEASE / f"{name}.ipynb.txt").read_bytes())
    edited = json.loads((folder / "small.ipynb").read_bytes())
    edited["cells"] = [classes.code(source, id=f"c{n}") for n, source in enumerate(EDITED)]
    (folder / "edited.ipynb").write_text(json.dumps(edited))
    setting, *command, _ = shlex.split(re.search("```sh\n(.*)", PAGE)[1])
    command += ["--nbval-current-env", "--junit-xml", "cells.xml"]
    environment = os.environ | dict([setting.split("=")], PYTEST_ADDOPTS="")
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, env=environment)
    assert done.returncode == 1
    found = {"small": {}, "student": {}, "edited": {}}
    for case in ElementTree.parse(folder / "cells.xml").iter("testcase"):
        for failure in case:
            said = failure.text.rpartition("[0m")[2].strip()
            found[case.get("classname").removesuffix(".ipynb")][case.get("name")] = said
    return found


def test_in_a_blank_notebook_each_check_fails_and_nothing_else(failures):
    assert {cell: said.splitlines()[0] for cell, said in failures["small"].items()} == {
        "Cell 2": "padding: not attempted",
        "Cell 4": "double: not attempted",
        "Cell 6": "negate: not attempted",
    }


def test_in_a_half_solved_one_the_wrong_answer_fails_with_its_verdict(failures):
    (said,) = failures["student"].values()
    assert said.startswith("negate: failed\n  ")
    assert f"    {said.splitlines()[-1]}\n" in PAGE


def test_later_cells_still_have_the_result_and_a_deleted_check_is_noticed(failures):
    assert {cell: said.splitlines()[0] for cell, said in failures["edited"].items()} == {
        "Cell 3": "two: failed",
        "Cell 5": "No check of gone has run. Is its cell missing?",
    }


@pytest.mark.parametrize("value", ["1", "true", "", "0", "False"])
def test_a_script_stops_at_the_check(monkeypatch, value):
    monkeypatch.setenv("TILELAB_STRICT", value)
    monkeypatch.setattr(lab, "verdicts", {})
    names = {"check": lab.check, "exercise": HALF, "half": lambda n: n / 2}
    assert eval("check(exercise)", names)
    names["half"] = lambda n: n // 2
    if value in ("1", "true"):
        with pytest.raises(NotPassed, match="half: failed\n  It is wrong when n is odd"):
            eval("check(exercise)", names)
    else:
        assert not eval("check(exercise)", names)
