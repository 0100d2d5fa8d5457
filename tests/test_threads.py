"""Limits on numpy's threads: here, and on a stand-in for a Mac with eight cores."""

import os
import subprocess
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import tilelab as tl
from tilelab import loops as T
from tilelab import threads
from tilelab.classroom.sandbox.containment import Containment
from tilelab.loops import native
from tilelab.measuring import calibration


class Accelerate(threading.local):
    """As Apple describes it from macOS 15: a switch for each thread, and -1 for a refusal."""

    single, refuses = 0, False

    def BLASGetThreading(self):
        return self.single

    def BLASSetThreading(self, model):
        if self.refuses:
            return -1
        self.single = model
        return 0


@pytest.fixture
def mac(monkeypatch):
    def with_macos(version):
        library = Accelerate() if version >= 15 else SimpleNamespace()
        config = {"Build Dependencies": {"blas": {"name": "accelerate"}}}
        monkeypatch.setattr(np, "show_config", lambda mode: config)
        monkeypatch.setattr(threads, "ctypes", SimpleNamespace(CDLL=lambda path: library))
        monkeypatch.setattr(os, "cpu_count", lambda: 8)
        monkeypatch.setattr(calibration, "usable_cores", lambda: 8)
        monkeypatch.setattr(calibration, "cache_sizes", lambda: ({"L1": 2**15, "L2": 2**19}, True))
        monkeypatch.setattr(calibration, "MEMORY_BYTES", (2**20, 2**20))
        monkeypatch.setattr(calibration, "BURST_BYTES", 2**20)
        return library

    return with_macos


def test_this_computers_blas_is_limited_and_set_free():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    if not counts():
        pytest.skip("threadpoolctl does not know this BLAS")
    with threadpool_limits(2):
        with tl.limit_threads(1) as holds:
            assert (holds, counts()) == (True, {1})
        assert counts() == {2}


@pytest.mark.parametrize("count", [0, 1.5, None])
def test_a_limit_is_a_whole_number(count):
    with pytest.raises(tl.TileError, match="threads"), tl.limit_threads(count):
        pass


@pytest.mark.parametrize(
    ("version", "count", "expected"),
    [(15, 1, True), (15, 4, False), (15, 8, True), (14, 1, False), (14, 8, True)],
)
def test_which_limits_hold_on_a_mac(mac, version, count, expected):
    mac(version)
    with tl.limit_threads(count) as holds:
        assert holds is expected


def test_accelerates_switch_is_put_back_and_its_refusal_is_heard(mac):
    accelerate = mac(15)
    with tl.limit_threads(1):
        with tl.limit_threads(1):
            assert accelerate.single == 1
        assert accelerate.single == 1
    with pytest.raises(ZeroDivisionError), tl.limit_threads(1):
        _ = 1 / 0
    assert accelerate.single == 0
    accelerate.refuses = True
    with tl.limit_threads(1) as holds:
        assert not holds


def test_every_thread_of_a_calibration_keeps_accelerate_to_itself(mac, monkeypatch):
    accelerate, seen = mac(15), set()
    for name in ("matmul", "vecdot"):
        monkeypatch.setattr(
            np, name, lambda *_, name=name, **__: seen.add((name, accelerate.single))
        )
    host = tl.calibrate(threads=1, seconds=0.01)
    assert seen == {("matmul", 1), ("vecdot", 1)}
    assert (host.cores, "on 1 of the CPU's threads" in str(host)) == (1, True)


@pytest.mark.parametrize(("version", "count"), [(14, 1), (15, 4)])
def test_a_calibration_that_cannot_be_limited_is_the_whole_cpus(mac, version, count):
    mac(version)
    host = tl.calibrate(threads=count, seconds=0.01)
    assert host.cores == 8
    assert "on the whole CPU, since Apple's Accelerate" in str(host)
    assert "on the whole CPU" in host._repr_html_()


@pytest.mark.parametrize("version", [14, 15])
def test_a_race_claims_one_thread_only_if_numpy_kept_to_it(mac, monkeypatch, version):
    mac(version)
    monkeypatch.setattr(native, "available", lambda: False)
    shown = str(T.race({"naive": T.matmul(4, 4, 4)}, repeats=1))
    assert ("4×4×4 on 1 thread" in shown, "Accelerate" in shown) == (version == 15, version == 14)


def test_a_students_code_is_given_accelerates_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "8")
    code = "import os; print(os.environ['VECLIB_MAXIMUM_THREADS'])"
    child = Containment("process").start(code, str(tmp_path), stdout=subprocess.PIPE)
    assert child.communicate()[0].strip() == b"1"
