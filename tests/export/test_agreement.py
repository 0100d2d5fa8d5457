"""Exports give `step`'s results under Triton's interpreter, and compile for the A100 and the H100.

Starting Triton takes seconds, so one child process serves all the launches.
"""

import functools

import pytest
from export import launches
from export.corners import CORNERS
from export.generated import generated
from support import optional, sweep

from tilelab.export.compiling import Request
from tilelab.export.exporting import bare_text
from tilelab.export.jobs import run_jobs
from tilelab.export.verifying import Trial

optional("triton")

SIZES, OTHER_SIZES = (21, 37, 40, 16, 16, 16), (45, 19, 37, 32, 8, 32)
LAUNCHES = launches.of_labs(*SIZES) | launches.of_gallery() | launches.of_calls() | CORNERS
SEEDS = {"interpreted": range(sweep(40, 600)), "compiled": range(sweep(10, 150))}
NOT_FOR_THE_A100 = ("FP8 matmul: fp8_matmul", "float8")  # which has no float8_e4m3fn


@functools.cache
def translated(name):
    launch = LAUNCHES[name] if name in LAUNCHES else generated(name)[0]
    return launch.translated(), launch.grid


@pytest.fixture(scope="module")
def verdicts():
    trials = {name: Trial(*translated(name)) for name in [*LAUNCHES, *SEEDS["interpreted"]]}
    for name, launch in launches.of_labs(*OTHER_SIZES).items():
        trials[name, "reused"] = trial = Trial(launch.translated(), launch.grid)
        trial.job["source"] = bare_text(translated(name)[0])
    results = run_jobs([trial.job for trial in trials.values()], interpret=True)
    return {x: functools.partial(trials[x].judge, y) for x, y in zip(trials, results, strict=True)}


@pytest.fixture(scope="module")
def compiled():
    names = [*LAUNCHES, *SEEDS["compiled"]]
    keys = [(name, chip) for name in names for chip in ("a100", "h100")]
    jobs = [Request(translated(name)[0], chip, 3, 4).job for name, chip in keys]
    return dict(zip(keys, run_jobs(jobs, interpret=False), strict=True))


@pytest.mark.parametrize("name", [*LAUNCHES, *SEEDS["interpreted"]])
def test_the_export_agrees_with_step(verdicts, name):
    verdict = verdicts[name]()
    assert not any(one.differing for one in verdict.arrays), verdict
    assert verdict.arrays or name in (
        "lab 01 look",
        "lab 07 round_and_round",
    )  # which store nothing
    assert not verdict.hazards


@pytest.mark.parametrize("name", launches.of_labs(*SIZES))
def test_the_same_export_takes_other_sizes_and_tiles(verdicts, name):
    assert verdicts[name, "reused"]()


@pytest.mark.parametrize("chip", ["a100", "h100"])
@pytest.mark.parametrize("name", [*LAUNCHES, *SEEDS["compiled"]])
def test_the_export_compiles(compiled, name, chip):
    result = compiled[name, chip]
    if chip == "a100" and name in NOT_FOR_THE_A100:
        assert "fp8e4nv not supported in this architecture" in result
    else:
        assert isinstance(result, dict), result
        assert ".tf32" not in result["ptx"]
