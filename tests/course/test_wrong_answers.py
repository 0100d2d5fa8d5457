"""Each slip in `tests/slips` is rejected, and for its own reason."""

import dataclasses
import re
from collections import Counter
from importlib import import_module

import pytest
from support import ROOT

LABS = sorted(path.name[:2] for path in ROOT.glob("labs/*.py"))[1:]
SLIPS = {lab: import_module(f"slips.lab_{lab}").SLIPS for lab in LABS}
ROWS = [(lab, name, *slip) for lab in SLIPS for name in SLIPS[lab] for slip in SLIPS[lab][name]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # some slips overflow
@pytest.mark.parametrize(("number", "name", "old", "new", "reason"), ROWS)
def test_the_slip_is_rejected_for_its_reason(solved, number, name, old, new, reason):
    lab = solved(number)
    (solution,) = (cell for cell in lab.cells if re.search(rf"^def {name}\(", cell, re.M))
    assert old in solution
    names = dict(lab.names)
    exec(solution.replace(old, new), names)
    verdict = lab.checks[name].run(names[name])
    cause, words = reason.split(": ", 1)
    assert (verdict.status, verdict.cause) == ("failed", cause), verdict
    assert words in verdict.message, verdict


@pytest.mark.parametrize("number", LABS)
def test_every_exercise_has_two_slips(solved, number):
    slips = Counter(name for lab, name, *_ in ROWS if lab == number)
    assert [name for name in solved(number).checks if slips[name] < 2] == []


def test_a_mask_that_is_one_short_is_not_taken_for_a_misplaced_epilogue(solved):
    lab = solved("11")
    (solution,) = (cell for cell in lab.cells if "def fused_attention(" in cell)
    exec(solution.replace("< n,", "< n - 1,"), names := dict(lab.names))
    check = dataclasses.replace(lab.checks["fused_attention"], mistakes=None)
    assert check.run(names["fused_attention"]).cause == "unknown"
