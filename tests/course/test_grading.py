"""Every bundled lab, through `tilelab grade`."""

import json
import shutil

import classes
import pytest
from answers import LABS, answers, passes
from support import ROOT, sweep

from tilelab.checks import FunctionCheck
from tilelab.classroom.rehearsal import missing_declaration, open_to_hard_coding

each_lab = pytest.mark.parametrize("number", LABS)


@each_lab
def test_the_solutions_score_everything_and_the_blank_nothing(number, tmp_path):
    source, checks = LABS[number], answers(number).checks
    (tmp_path / "in").mkdir()
    (tmp_path / "in/solved.ipynb").write_text(json.dumps(classes.solved(source)))
    shutil.copy(ROOT / f"notebooks/{source.stem}.ipynb", tmp_path / "in/blank.ipynb")
    options = ["--out", tmp_path, "--jobs", 1, "--seed", 222]
    classes.tilelab("grade", source.stem, tmp_path / "in", *options, workers=sweep(False, True))
    rows = classes.grades(tmp_path)
    assert {name: float(rows["solved"][name]) for name in checks} == {
        name: check.points for name, check in checks.items()
    }
    assert (rows["solved"]["points"], rows["blank"]["points"]) == (rows["blank"]["possible"], "0")


@each_lab
def test_no_formula_can_be_passed_from_memory_and_no_draw_is_unfair(number):
    lab = answers(number)
    assert (open_to_hard_coding(lab.lab), missing_declaration(lab.lab)) == ([], None)
    for name, check in lab.checks.items():
        answer = lab.names[name]
        assert all(check.redrawn(answer, seed) for seed in range(100, sweep(101, 120))), name
        if isinstance(check, FunctionCheck) and not check.exhaustive:
            table = {tuple(case.values()): answer(**case) for case in check.cases.values()}
            usual = next(iter(table.values()))
            assert not passes(check, lambda *case, t=table, usual=usual: t.get(case, usual), 0), (
                name
            )
