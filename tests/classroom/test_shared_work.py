"""What the grader works out once for a class, and what it still does for every request."""

import dataclasses
import sys
import types

import classes
import pytest

from tilelab.checks import FunctionCheck
from tilelab.classroom.exercises import Check, open_lab
from tilelab.classroom.grading.remembering import remembering
from tilelab.classroom.sandbox.tampering import Watch


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return open_lab(classes.write_lab(tmp_path_factory.mktemp("lab")))


def test_a_judge_is_asked_once_for_each_result_and_case(lab):
    asked = []

    def judge(result, n):
        asked.append((repr(result), n))
        return None if type(result) is int and result == n else "it is not n"

    check = FunctionCheck("f", judge=judge, cases={"one": dict(n=1), "two": dict(n=2)})
    ((check, _),) = remembering(dataclasses.replace(lab, checks=[Check(check, False)])).checks
    answers = [lambda n: n, lambda n: n + 0, lambda n: 1, lambda n: n / 1, lambda n: object()]
    assert [check.run(one).passed for one in answers] == [True, True, False, False, False]
    assert asked[:5] == [("1", 1), ("2", 2), ("1", 2), ("1.0", 1), ("2.0", 2)]


def test_an_answer_still_may_not_call_the_spec(lab):
    assert remembering(lab).checks[0].exercise.own_function == "counted_padding"


def test_a_seed_gives_its_own_trials_and_gives_them_again(lab):
    check = lab.checks[1].exercise
    first, other, again = (next(check.trials(seed)) for seed in (5, 6, 5))
    assert first is again
    assert (first.inputs["x"] != other.inputs["x"]).all()


@pytest.mark.parametrize(
    ("statement", "changed"),
    [
        ("mine = 1; Kind.note = 'not a method'", None),
        ("LIMIT = 1.0", "LIMIT"),
        ("del LIMIT", "LIMIT"),
        ("helper.__code__ = (lambda: 2).__code__", "helper"),
        ("Kind.method = helper", "Kind.method"),
        ("del Kind.method; Kind.other = 1", "Kind.method"),
        ("Kind.__eq__ = helper", "Kind.__eq__"),
    ],
)
def test_each_kind_of_tampering_is_seen_in_a_module_that_loads_late(
    monkeypatch, statement, changed
):
    watch, module = Watch(), types.ModuleType("tilelab.late")
    exec("LIMIT = 1\ndef helper(): return 1\nclass Kind:\n def method(self): ...", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    assert watch.changed() is None
    exec(statement, vars(module))
    assert watch.changed() == (changed and f"tilelab.late.{changed}")
