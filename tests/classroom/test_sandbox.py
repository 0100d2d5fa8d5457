"""What a child can reach, what it is told, and what the grader believes of its replies."""

import contextlib
import json
import os
import shutil
import socket
from fractions import Fraction

import classes
import numpy as np
import psutil
import pytest
from browser import wait_for
from support import ROOT

import tilelab as tl
from tilelab.checks.execution import Runner, Stopped
from tilelab.classroom.exercises import open_lab
from tilelab.classroom.grading.marker import Marker, NeedsReview
from tilelab.classroom.sandbox import child, wire
from tilelab.classroom.sandbox.containment import LEVELS, Containment
from tilelab.trace.ops import Line

PLAIN = Containment("process")
DOUBLE = """
import tilelab as tl
@tl.kernel
def double(x, y, size):
    tl.store(y, tl.program_id(0), {} * tl.load(x, tl.program_id(0), size))
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return open_lab(classes.write_lab(tmp_path_factory.mktemp("lab")))


@contextlib.contextmanager
def child_with(level, source, **limits):
    containment = Containment(level, **limits)
    if fault := containment.fault():
        pytest.skip(f"{level} does not work here: {fault}")
    with contextlib.closing(child.Child(containment)) as one:
        one.ask("begin", ["f"])
        assert (
            one.ask("load", "<cell 1>", 1, f"import os, socket, subprocess, sys\n{source}") is None
        )
        yield one


@pytest.mark.parametrize("level", LEVELS)
def test_a_child_starts_with_nothing_and_leaves_nothing(level, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "secret")
    source = """
def f():
    before = os.listdir()
    open("mine", "w").close()
    sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
    return before, "A_TOKEN" in os.environ, subprocess.Popen(sleep, start_new_session=True).poll()
"""
    with child_with(level, source) as one:
        assert one.ask("call", "f", []) == ([], False, None)
        family = psutil.Process(one.process.pid).children(recursive=True)
        assert any("time.sleep" in member.cmdline()[-1] for member in family)

    def gone(member):
        with contextlib.suppress(psutil.NoSuchProcess):
            return member.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(gone, family)), "the child's processes to end")
    assert not os.path.exists(one.folder.name)


@pytest.mark.parametrize(("level", "reaches"), [("bubblewrap", False), ("process", True)])
def test_only_bubblewrap_hides_files_and_the_network(tmp_path, level, reaches):
    source = """
def f(paths, port):
    return [*map(os.path.exists, paths), socket.socket().connect_ex(("127.0.0.1", port)) == 0]
"""
    covered = ROOT / "tilelab/explore"  # as if the submissions lay inside Python's own folders
    paths = [str(tmp_path), str(ROOT / "labs"), str(covered / "__init__.py")]
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        child_with(level, source, private=(str(covered),)) as one,
    ):
        assert one.ask("call", "f", [paths, server.getsockname()[1]]) == [reaches] * 4


def test_a_bubblewrap_that_does_not_work_is_not_used(monkeypatch):
    broken = shutil.which("false")
    monkeypatch.setattr(shutil, "which", lambda _: broken)
    assert PLAIN.strongest(["bubblewrap", "process"]).level == "process"
    with pytest.raises(tl.TileError, match="bubblewrap does not work here"):
        PLAIN.strongest(["bubblewrap"])


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_a_refused_bubblewrap_gives_its_reason_and_the_remedy(monkeypatch, tmp_path):
    reason = "bwrap: setting up uid map: Permission denied"
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{reason}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "in").mkdir()
    for insisting in ([], ["--containment", "bubblewrap"]):
        command = ["grade", "01", tmp_path / "in", "--out", tmp_path, *insisting]
        printed = classes.tilelab(*command, workers=True)
        assert f"does not work here: {reason}" in printed.stderr
        assert "sudo apparmor_parser" in printed.stderr
    (tmp_path / "bwrap").unlink()
    monkeypatch.setattr(Containment, "fault", lambda _: "No such file")
    with pytest.raises(tl.TileError, match="it is not installed"):
        PLAIN.strongest(["bubblewrap"])


def test_memory_counts_over_the_whole_tree():
    hog = "import time; x = b'x' * 150_000_000; time.sleep(60)"
    source = f"""
def f():
    [p.wait() for p in [subprocess.Popen([sys.executable, "-c", {hog!r}]) for _ in range(3)]]
"""
    with (
        child_with("process", source, memory=2**28) as one,
        pytest.raises(Stopped, match="256 MiB"),
    ):
        one.ask("call", "f", [])


def test_the_child_is_sent_no_expected_value(lab, monkeypatch):
    sent, dumps = [], wire.dumps
    monkeypatch.setattr(wire, "dumps", lambda value: sent.append(value) or dumps(value))
    with Marker(lab, {1: DOUBLE.format(2)}, PLAIN, [271828]) as marker:
        assert marker.mark(lab.checks[1]).passed
    jobs = [request[2] for request in sent if request[1] == "execute"]
    assert [job.seed for job in jobs] == [0] * 3 + [271828] * 3  # the notebook's, then the class's
    assert all(np.isnan(job.arrays["y"]).all() for job in jobs)


def test_a_diagnosis_that_runs_out_of_time_changes_no_mark(lab, monkeypatch):
    monkeypatch.setattr(child, "DIAGNOSIS_SECONDS", 0.2)
    slow_when_shrunk = DOUBLE.format(3) + "    while len(x) < 22: pass"
    negate = """
def negate(x, y, size):
    tl.kernel(lambda x, y: tl.store(y, 0, -tl.load(x, 0, 22)))[1](x, y)
"""
    with Marker(lab, {1: slow_when_shrunk, 2: negate}, PLAIN) as marker:
        wrong, right = map(marker.mark, lab.checks[1:3])
    assert (wrong.status, wrong.cause, right.status) == ("failed", "unknown", "passed")
    assert wrong.details[0] == "y has wrong values. The search for the cause was cut short."
    assert wrong.picture


def test_a_garbled_reply_needs_review(lab):
    source = "import os\ndef padding(n, size): os.write(4, b'passed\\n')"
    with Marker(lab, {1: source}, PLAIN) as marker, pytest.raises(NeedsReview, match="own channel"):
        marker.mark(lab.checks[0])


def test_tampering_during_a_check_is_seen_before_its_mark_is_given(lab):
    source = "import tilelab as tl\ndef padding(n, size):\n    tl.cdiv = max\n    return -n % size"
    with Marker(lab, {1: source}, PLAIN) as marker, pytest.raises(NeedsReview, match="cdiv"):
        marker.mark(lab.checks[0])


def stretched(outcome):
    launch = outcome.launches[0]
    launch.arrays = [
        array._replace(strides=(-1,), address=array.address + 40) for array in launch.arrays
    ]


@pytest.mark.parametrize(
    "forge",
    [
        stretched,
        lambda outcome: setattr(outcome.launches[0], "grid", (2**40,)),
        lambda outcome: outcome.arrays.update(y=np.zeros(1, "float32")),
        lambda outcome: setattr(outcome, "launches", 3),
    ],
)
def test_an_impossible_trace_is_not_judged(lab, forge):
    names = {}
    exec(DOUBLE.format(2), names)

    class Forger:
        def ask(self, _, job):
            outcome = wire.loads(wire.dumps(Runner(names["double"]).execute(job)))
            outcome.arrays = dict(outcome.arrays)
            forge(outcome)
            return outcome

    with pytest.raises(child.Tampered):
        lab.checks[1].exercise.run(child.InChild(Forger(), "double"))


def test_a_reply_cannot_make_the_grader_quote_a_file():
    assert Line(__file__, 1, "").text
    for file in (__file__, str(ROOT / "tilelab/../labs/01_tiles_and_grids.py")):
        assert wire.loads(wire.dumps(Line(file, 1, ""))).text == ""


@pytest.mark.parametrize("line", [["eval", "1"], {"a": 1}, ["array", "object", ["tuple"], ""]])
def test_only_listed_kinds_are_decoded(line):
    with pytest.raises((KeyError, ValueError, tl.TileError)):
        wire.loads(json.dumps(line).encode())


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, float("inf"), "é\n", 1j, Fraction(1, 3), range(1, 9, 2)],
        {(1, 2): {3}, "a": frozenset()},
        np.int8(3),
        np.arange(6).reshape(2, 3).T.astype("bfloat16"),
        tl.Gemm(1, 2, 3),
        tl.load_machine("toy"),
    ],
    ids=range(6),
)
def test_plain_data_arrives_as_it_left(value):
    assert repr(wire.loads(wire.dumps(value))) == repr(value)


@pytest.mark.parametrize("file", sorted(ROOT.glob("tilelab/hardware/*.toml")), ids=lambda x: x.stem)
def test_every_machine_can_be_sent(file):
    machine = tl.load_machine(file.stem)
    assert wire.loads(wire.dumps(machine)) == machine
