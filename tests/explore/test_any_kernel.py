"""`tl.explore.kernel`: its controls, its figures, and work that is slow or fails."""

import sys
import threading

import numpy as np
import pytest
from browser import wait_for
from launchers import counted, endless, my_norm, norm, norm_and_relu
from lettering import faults
from support import matmul

import tilelab as tl
from tilelab.explore import explorer as machinery

LISTS = dict(tm=[1, 2, 4, 8], tn=[256, 1024, 4096])


def drag(control, index):
    """As the browser does it."""
    control.set_state({"index": index})


def test_every_choice_shows_the_figures_of_a_full_count():
    explorer = tl.explore.kernel(norm, machine="h100", n=8192, **LISTS)
    assert (explorer.controls["launch"].label, explorer.controls["launch"].layout.display) == (
        "0: my_norm",
        None,
    )
    for name, value in [("tm", 8), ("tn", 4096), ("n", 1001), ("machine", "toy"), ("tm", 1)]:
        explorer.controls[name].value = value
        values = {x: explorer.controls[x].value for x in ("n", "tm", "tn", "machine")}
        assert explorer.estimate.launches == counted(norm, **values).launches


def test_the_kind_of_a_value_chooses_its_control():
    got = {}

    def launch(machine, side=32, **values):
        got.update(values, side=side, machine=machine.name)
        norm(64, 8, 1024)

    data, functions = np.ones(3), [lambda: 1, lambda: 2]
    values = dict(n=np.int64(5), scale=0.5, steps=range(2, 5), side=[16, 32, 32], only=[7])
    values |= dict(tile=[(8, 8), (8, 16)], masked=[False, True], function=functions)
    values |= dict(shape=(2, 3), dtype="int8", causal=True, data=data)
    explorer = tl.explore.kernel(launch, "toy", **values)
    kinds = {name: type(control).__name__ for name, control in explorer.controls.items()}
    assert kinds == {
        **dict.fromkeys(["steps", "side"], "SelectionSlider"),
        **dict.fromkeys(["only", "tile", "masked", "function", "machine", "launch"], "Menu"),
        **dict(n="IntText", scale="FloatText", program="Stepper"),
    }
    assert explorer.controls["side"].options == (16, 32)
    explorer.controls["function"].index = explorer.controls["tile"].index = 1
    assert got.pop("data") is data
    assert got == dict(
        n=5, scale=0.5, steps=2, side=32, only=7, tile=(8, 16), masked=False, function=functions[1]
    ) | dict(shape=(2, 3), dtype="int8", causal=True, machine="toy")
    assert "shape=2×3, dtype=int8, causal=True" in explorer.subject


def test_choosing_a_program_or_a_launch_draws_it_and_counts_nothing_again():
    calls = []

    def launch(tm):
        calls.append(tm)
        norm_and_relu(128, tm, 1024, "float16")

    explorer = tl.explore.kernel(launch, tm=[4, 8])
    program, chosen = explorer.controls["program"], explorer.controls["launch"]
    assert [name for name, _ in chosen.options] == ["0: my_norm", "1: elementwise_tiles"]
    program.value = program.max
    assert explorer._view.cut.tilings[1].written.tolist() == [[124, 0, 128, 4096]]
    chosen.value = 1
    program.value = 9
    assert program.name.value == "(1, 1) of 2×8"
    assert explorer._view.cut.tilings[0].read.tolist() == [[64, 512, 128, 1024]]
    assert calls == [4]


def test_the_chosen_program_keeps_its_place_as_the_grid_changes():
    explorer = tl.explore.matmul(m=256, n=256, k=256, tile=(32, 32, 32), machine="toy")
    program = explorer.controls["program"]
    program.value = 7 * 8
    explorer.controls["tm"].value = 128
    assert (program.value, program.name.value) == (8, "(1, 0) of 2×8")
    explorer.controls["tm"].value = 32
    assert program.name.value == "(7, 0) of 8×8"


def test_fewer_launches_and_an_empty_grid_are_followed():
    def launch(times, n):
        for _ in range(times):
            norm(n, 8, 1024)

    explorer = tl.explore.kernel(launch, times=[3, 1, 0], n=64)
    explorer.controls["launch"].value = 2
    explorer.controls["times"].value = 1
    assert (explorer.controls["launch"].value, explorer.estimate.programs) == (0, 8)
    for n, programs in ((0, 0), (16, 2)):
        explorer.controls["n"].value = n
        assert explorer.estimate.programs == programs
    explorer.controls["times"].value = 0
    assert "the function launched no kernel" in explorer.sentence


def test_many_arrays_with_long_names_stay_legible():
    @tl.kernel
    def gather(a_very_long_name_for_some_inputs, out):
        for at, x in enumerate(a_very_long_name_for_some_inputs):
            tl.load(x, (0, 0, 0), (1, 1 + at, 100))
        tl.store(out, tl.program_id(0), tl.zeros(4))

    def launch():
        inputs = [tl.placeholder((12, 1024, 1024), "int8") for _ in range(11)]
        gather[3](inputs, tl.placeholder((12,), "float32"))

    explorer = tl.explore.kernel(launch)
    assert "4 arrays not drawn" in explorer.sheets[0].tooltip
    assert faults(explorer.canvas) == []


def test_a_race_is_named_and_placed_tiles_follow_the_chosen_machine():
    racing = tl.kernel(lambda x: tl.store(x, 0, tl.zeros(4)))
    explorer = tl.explore.kernel(lambda: racing[2](tl.placeholder((4,), "float32")))
    assert "Hazard: programs 0 and 1" in explorer.sentence
    a = tl.placeholder((256, 256), "float16")
    explorer = tl.explore.kernel(lambda: tl.cube_matmul(a, a, (128, 128, 64)), "ascend910b")
    assert explorer.estimate.on_chip["L0C"] == 4 * 128 * 128
    explorer.controls["machine"].value = "h100"
    assert (explorer.estimate, "unknown space on h100" in explorer.sentence) == (None, True)


def test_slow_work_shows_a_notice_and_then_its_figures():
    go_on = threading.Event()

    def launch(tm):
        assert tm == 4 or go_on.wait(60)
        norm(64, tm, 1024)

    explorer = tl.explore.kernel(launch, tm=[4, 8])
    drag(explorer.controls["tm"], 1)
    assert (explorer.estimate, explorer.pictures.layout.visibility) == (None, "hidden")
    assert "Working, for up to 10 seconds" in explorer.caption.value
    assert "image/png" not in explorer._repr_mimebundle_()
    go_on.set()
    wait_for(lambda: "Counted: 8 programs" in explorer.sentence, "the figures")
    assert explorer.pictures.layout.visibility is None


def test_the_next_move_cancels_slow_work():
    explorer = tl.explore.kernel(endless, tm=[4, 8, 16])
    drag(explorer.controls["tm"], 1)
    job = explorer._job
    explorer.controls["tm"].value = 16
    job.join(machinery.MOST_SECONDS / 2)
    assert (job.is_alive(), job.deadline.cancelled) == (False, True)
    assert explorer.estimate.programs == 4


def test_cancelled_work_that_ends_late_is_not_shown():
    go_on = threading.Lock()

    def launch(tm):
        if tm == 8:
            go_on.acquire()  # one call, which cannot be stopped
        norm(64, tm, 1024)

    explorer = tl.explore.kernel(launch, tm=[4, 8, 16])
    go_on.acquire()
    drag(explorer.controls["tm"], 1)
    job = explorer._job
    explorer.controls["tm"].value = 16
    go_on.release()
    explorer._finish(job)
    assert "Counted: 4 programs" in explorer.sentence


def test_a_failure_to_draw_hides_the_old_figures_and_the_next_frame_is_whole(monkeypatch):
    explorer = tl.explore.buffers()
    before = explorer.sheets[0].value
    with monkeypatch.context() as patch:
        patch.setattr(explorer._pipes, "update", lambda _: 1 / 0)
        explorer.controls["tm"].value = 64
    assert explorer.pictures.layout.display == "none"
    explorer.controls["tm"].value = 32
    assert (explorer.pictures.layout.display, explorer.sheets[0].value != before) == (None, True)


def test_an_interrupt_stops_the_work_and_leaves_no_figures(monkeypatch):
    explorer, jobs = tl.explore.kernel(endless, tm=[4, 8]), []

    def interrupted(job, _):
        jobs.append(job)
        raise KeyboardInterrupt

    monkeypatch.setattr(machinery.Job, "join", interrupted)
    with pytest.raises(KeyboardInterrupt):
        explorer.controls["tm"].value = 8
    assert (explorer.estimate, explorer.pictures.layout.display) == (None, "none")
    assert jobs[0].deadline.cancelled


@pytest.fixture
def hurried(monkeypatch):
    """Call it to shorten the limit, once the work that should succeed is done."""

    def hurry():
        monkeypatch.setattr(machinery, "MOST_SECONDS", 0.3)
        monkeypatch.setattr(machinery, "GRACE", 1)

    return hurry


def test_an_endless_loop_gets_a_message_and_no_numbers(hurried):
    explorer = tl.explore.kernel(endless, tm=[4, 8])
    hurried()
    explorer.controls["tm"].value = 8
    assert "limit of 0.3 seconds. Does this loop ever end?" in explorer.sentence
    assert explorer.sentence.endswith("while tm == 8:")
    assert (explorer.estimate, explorer.pictures.layout.display) == (None, "none")
    assert explorer.controls["program"].name.value == ""


def test_so_do_a_huge_count_a_long_wait_and_an_endless_order_or_scheduler(hurried):
    def spin(*_):
        while True:
            pass

    hurried()
    huge = tl.explore.matmul(matmul, k=2**20, tile=(64, 64, 1))
    assert (huge.estimate, "Choose larger tiles" in huge.sentence) == (None, True)
    held = threading.Lock()
    with held:
        assert "limit of 0.3 seconds" in tl.explore.kernel(lambda: held.acquire()).sentence
    for make in (tl.explore.tile_order, tl.explore.schedulers):
        assert "Does this loop ever end?" in make(spin).sentence


@pytest.mark.parametrize(
    ("launch", "words"),
    [(lambda: sys.exit(3), "SystemExit: 3"), (lambda: 1 / 0, "division by zero\nAt line")],
)
def test_an_error_outside_a_kernel_is_shown(launch, words):
    assert words in tl.explore.kernel(launch).sentence


@pytest.mark.parametrize("call", [tl.explore.kernel, tl.tune])
@pytest.mark.parametrize(
    ("launch", "values", "message"),
    [
        (my_norm, {}, r"my_norm is a kernel.*my_norm\[grid\]"),
        (3, {}, "expected a function that launches kernels, got 3"),
        (norm, dict(n=8, tm=[1]), r"cannot call norm\(.*missing a required argument: 'tn'"),
        (norm, dict(n=8, tk=1, **LISTS), "unexpected keyword argument 'tk'"),
        (norm, dict(n=[], **LISTS), "the list for n must have 1 to 10,000 values"),
        (norm, dict(n=range(10**30), **LISTS), "the list for n must have 1 to 10,000 values"),
        (norm, dict(n=[np.ones(2)], **LISTS), "holds arrays"),
        (norm, dict(n=8, machine="tpu", **LISTS), "unknown machine"),
    ],
)
def test_bad_input(call, launch, values, message):
    with pytest.raises(tl.TileError, match=message):
        call(launch, **{"machine": "toy"} | values)


def test_a_parameter_cannot_take_the_name_of_a_control():
    with pytest.raises(tl.TileError, match="has a control called program"):
        tl.explore.kernel(lambda program: None, program=[1, 2])


def test_a_bar_for_sectors_comes_when_they_are_wasted_and_then_stays():
    def launch(tn):
        tl.relu(tl.placeholder((256, 256), "float32"), (64, tn))

    def labels():
        return [label.get_text() for label in explorer._traffic.labels]

    explorer = tl.explore.kernel(launch, "h100", tn=[64, 1])
    assert len(labels()) == 3
    explorer.controls["tn"].value = 1
    assert labels()[1] == "in sectors: 4 MiB (8×)"
    explorer.controls["tn"].value = 64
    assert labels()[1] == "in sectors: 512 KiB (1×)"
