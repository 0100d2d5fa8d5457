"""`tilelab examples`."""

import json
import shutil

import pytest
from classes import tilelab
from support import ROOT

from tilelab import examples, pypto


@pytest.fixture(autouse=True)
def no_known_peak(monkeypatch, tmp_path):
    monkeypatch.delenv("PTO_CPU_PEAK_GFLOPS", raising=False)
    monkeypatch.setenv("TILELAB_HOME", str(tmp_path))


def figures(*arguments):
    return json.loads(tilelab("examples", "--json", *arguments).stdout)


def test_all_pass_and_larger_tiles_are_modelled_as_faster():
    found = figures("--run_mode", "npu")
    assert [name for name in found if found[name]["passed"]] == list(examples.EXAMPLES)
    for name, programs in [("cube::time", (32, 4)), ("vec::time", (2048, 128))]:
        assert (found[name]["small_programs"], found[name]["large_programs"]) == programs
        assert found[name]["small_modelled_seconds"] > found[name]["large_modelled_seconds"]
    assert found["gemm_demo"]["matmul_flops"] == 32768
    assert "mfu" not in found["gemm_demo"]


def test_the_peak_comes_from_the_option_then_the_environment_then_the_host(monkeypatch, tmp_path):
    shutil.copy(ROOT / "tilelab/hardware/toy.toml", tmp_path / "host.toml")
    assert figures("gemm_demo")["gemm_demo"]["peak_gflops"] == 400
    monkeypatch.setenv("PTO_CPU_PEAK_GFLOPS", "100")
    assert figures("gemm_demo")["gemm_demo"]["peak_gflops"] == 100
    demo = figures("gemm_demo", "--peak-gflops", 50)["gemm_demo"]
    assert demo["mfu"] == pytest.approx(32768 / demo["avg_ms"] / 1e6 / 50)


def test_a_mismatch_fails(monkeypatch):
    monkeypatch.setattr(pypto, "add", pypto.sub)
    done = tilelab("examples", "assemble", "cube::basic")
    assert done.exit_code == 1
    assert "do not match in assemble::2d, assemble::1d" in done.stderr


def test_listing_and_unknown_ids():
    assert [x.split()[0] for x in tilelab("examples", "--list").stdout.splitlines()] == list(
        examples.EXAMPLES
    )
    assert "the choices are cube::basic" in tilelab("examples", "cub").stderr
