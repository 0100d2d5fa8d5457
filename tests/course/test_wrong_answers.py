"""Each slip in `tests/slips` is rejected, and for its own reason."""

import dataclasses
from collections import Counter
from importlib import import_module

import pytest
from answers import LABS, answers

SLIPS = {lab: import_module(f"slips.lab_{lab}").SLIPS for lab in LABS}
ROWS = [(lab, name, *slip) for lab in SLIPS for name in SLIPS[lab] for slip in SLIPS[lab][name]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # some slips overflow
@pytest.mark.parametrize(("number", "name", "old", "new", "reason"), ROWS)
def test_the_slip_is_rejected_for_its_reason(number, name, old, new, reason):
    lab = answers(number)
    verdict = lab.checks[name].run(lab.edited(name, [(old, new)]))
    cause, words = reason.split(": ", 1)
    assert (verdict.status, verdict.cause) == ("failed", cause), verdict
    assert words in verdict.message, verdict


@pytest.mark.parametrize("number", LABS)
def test_every_exercise_has_two_slips(number):
    slips = Counter(name for lab, name, *_ in ROWS if lab == number)
    assert [name for name in answers(number).checks if slips[name] < 2] == []


def test_a_mask_that_is_one_short_is_not_taken_for_a_misplaced_epilogue():
    lab = answers("11")
    check = dataclasses.replace(lab.checks["fused_attention"], mistakes=None)
    assert check.run(lab.edited("fused_attention", [("< n,", "< n - 1,")])).cause == "unknown"
