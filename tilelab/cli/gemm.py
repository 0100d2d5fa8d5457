"""`tilelab gemm`. Options that HYTLASS's Stream-K example has keep its spelling."""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

import click

from tilelab import dtypes, units
from tilelab.cli.shared import OPERAND_DTYPE, json_option
from tilelab.errors import TileError
from tilelab.model.estimate import estimate
from tilelab.model.figures import Estimate
from tilelab.model.kernel_shape import Feasibility, KernelShape, can_implement
from tilelab.schedulers.choosing import SCHEDULERS
from tilelab.schedulers.orders import ORDERS
from tilelab.schedulers.problem import LAYOUTS, Gemm
from tilelab.schedulers.schedule import Schedule

LARGEST = 10**15
SUMS = click.Choice([*dtypes.FLOATS, "int32"])
SCHEDULE_FIGURES = ("name", "why", "workers", "tiles", "steps", "waves", "efficiency", "longest")
SCHEDULE_FIGURES += ("split_tiles", "fix_ups", "workspace_bytes")  # type: ignore[assignment]


def three(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d+\s*([x×,]\s*\d+\s*){2}", text, re.IGNORECASE):
        raise click.BadParameter(f"expected m, n and k, as in 128x128x32, got {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


def count(text: str) -> int:
    if not re.fullmatch(r"\d{1,16}", str(text)) or not 1 <= int(text) <= LARGEST:
        raise click.BadParameter(f"expected a whole number from 1 to 10^15, got {text}")
    return int(text)


def finite(text: str) -> float:
    if not abs(value := float(text)) <= 10**9:
        raise click.BadParameter(f"expected a finite number, of at most 10^9, got {text}")
    return value


def option(name: str, help: str, **settings: Any) -> Callable[[Any], Any]:
    """An option that can be spelled with underscores or with hyphens."""
    spellings = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
    return click.option(*spellings, help=help, **{"show_default": True, **settings})


@click.command()
@option("m", "Rows of A and D.", default=8192, type=count, metavar="N")
@option("n", "Columns of B and D.", default=8192, type=count, metavar="N")
@option("k", "Columns of A and rows of B.", default=2048, type=count, metavar="N")
@option("alpha", "Multiplies A·B.", default="1", type=finite, metavar="X")
@option(
    "beta", "Multiplies C, which is not read if this is 0.", default="0", type=finite, metavar="X"
)
@option("batch_count", "Separate products.", default=1, type=count, metavar="N")
@option("split_k_slices", "Above 1, asks for split-K.", type=count, metavar="N")
@option(
    "deterministic",
    "Add partial sums in K order.",
    default="0",
    type=bool,
    is_flag=False,
    flag_value="1",
    metavar="0|1",
)
@option(
    "iterations",
    "Timed runs, after one that warms up and is checked.",
    default=10,
    type=click.IntRange(0, 10**6),
    metavar="N",
)
@option(
    "tile", "The output tile and the K step.", default="128x128x32", type=three, metavar="MxNxK"
)
@option("scheduler", f"One of {', '.join(SCHEDULERS)}.", default="heuristic", metavar="NAME")
@option(
    "workers", "[default: 4 a core for the heuristic, and otherwise 1]", type=count, metavar="N"
)
@option("order", f"One of {', '.join(ORDERS)}.  [default: the scheduler's]", metavar="NAME")
@option("dtype", "Of A and B.", default="float16", type=OPERAND_DTYPE)
@option("acc_dtype", "Of the sums.  [default: 32 bits or more]", type=SUMS)
@option("out_dtype", "Of C and D.  [default: that of A, or int32]", type=SUMS)
@option("layout_a", "Which way A is stored.", default="row", type=click.Choice(LAYOUTS))
@option("layout_b", "The same for B.", default="row", type=click.Choice(LAYOUTS))
@option("layout_c", "The same for C and D.", default="row", type=click.Choice(LAYOUTS))
@option("warps", "Warps along each axis.", default="2x2x1", type=three, metavar="MxNxK")
@option("instruction", "One matrix instruction.", default="16x16x16", type=three, metavar="MxNxK")
@option("stages", "K steps in shared memory.", default=2, type=count, metavar="N")
@option("alignment", "Elements in a load.  [default: 16 bytes]", type=count, metavar="N")
@option("machine", "A name or a TOML file.", default="h100", metavar="NAME")
@option(
    "seed", "Of the inputs and the arrival order.", default=0, type=click.IntRange(0), metavar="N"
)
@option("estimate_only", "Run nothing; any size will do.", is_flag=True)
@json_option
def gemm(as_json: bool, **given: Any) -> None:
    """Run D = alpha·A·B + beta·C here, check it, and estimate it for a chip.

    The inputs are whole numbers from -5 to 5, so the result has to equal the reference exactly. If
    it does not, the exit status is 1. The kernel's shape (--warps to --alignment) is checked
    against the machine, and changes neither time.

    \b
    Example:
      tilelab gemm --m=1024 --n=512 --k=1024 --alpha=2 --beta=0.707 --machine a100
    """
    problem = Gemm(
        **{
            name: given[name] for name in ("m", "n", "k", "dtype", "acc_dtype", "out_dtype", "beta")
        },
        batch=given["batch_count"],
        layouts=tuple(given[f"layout_{array}"] for array in "abc"),
    )
    choices = {name: given[name] for name in ("tile", "scheduler", "workers", "order")}
    model = estimate(problem, given["machine"], splits=given["split_k_slices"], **choices)
    parts = {name: given[name] for name in ("warps", "instruction", "stages", "alignment")}
    shape = can_implement(problem, KernelShape(given["tile"], **parts), model.machine)
    assert model.schedule is not None
    run = {} if given["estimate_only"] else _run(model.schedule, given)
    figures = _figures(model, model.schedule, shape) | run
    click.echo(json.dumps(figures, indent=1) if as_json else _text(model, shape, run))
    if run and not run["passed"]:
        raise TileError("the result does not match the reference")


def _run(schedule: Schedule, given: dict[str, Any]) -> dict[str, Any]:
    from tilelab.examples.gemm_run import GemmRun

    run = GemmRun(schedule, given["alpha"], given["deterministic"], given["seed"])
    iterations = given["iterations"]
    click.echo("Warming up, and checking the result.", err=True)
    if mismatch := run.check(run.once()):
        where = ", ".join(map(str, mismatch.where[schedule.gemm.batch == 1 :]))
        why = f"Wrong: {units.plural(mismatch.elements, 'element')}. "
        why += f"D[{where}] is {mismatch.got:g}, and should be {mismatch.expected:g}"
        if run.acc.itemsize < 4:
            why += f". Sums in {run.acc} are exact only up to {2 / dtypes.epsilon(run.acc):,.0f}"
        return {"passed": False, "mismatch": why}
    if not iterations:
        return {"passed": True}
    with click.progressbar(
        length=iterations, label="Timing", show_pos=True, file=sys.stderr
    ) as bar:
        seconds = run.seconds(iterations, lambda: bar.update(1))
    gflops = schedule.gemm.flops / seconds / 1e9
    return {"passed": True, "measured": dict(seconds=seconds, gflops=gflops, iterations=iterations)}


def _figures(model: Estimate, schedule: Schedule, shape: Feasibility) -> dict[str, Any]:
    def of(thing: Any, *names: str) -> dict[str, Any]:
        return {name: getattr(thing, name) for name in names}

    return {
        "problem": of(schedule.gemm, "m", "n", "k", "batch", "dtype", "flops") | of(model, "tile"),
        "schedule": of(schedule, *SCHEDULE_FIGURES) | {"order": schedule.describe_order()},
        "kernel_shape": of(shape, "threads", "shared_bytes", "registers", "blocks_per_core")
        | {"broken": [one._asdict() for one in shape.broken]},
        "modelled": {"machine": model.machine.name, "accuracy": model.accuracy}
        | of(model, "seconds", "mfu", "bound", "terms", "l2_bytes", "dram_bytes", "fits"),
    }


def _text(model: Estimate, shape: Feasibility, run: dict[str, Any]) -> str:
    assert model.schedule is not None
    checked = "not run"
    if run:
        checked = "Passed, exactly" if run["passed"] else f"Failed. {run['mismatch']}"
    lines = [f"{model.schedule.gemm} in {units.dims(model.schedule.tile)} tiles"]
    lines += [f"Check: {checked}", "", repr(model.schedule), "", repr(shape), ""]
    if (crowd := -(-model.schedule.workers // model.machine.cores)) > shape.blocks_per_core > 0:
        lines.insert(-1, f"The schedule has {crowd} workers on a core, so some would have to wait.")
    if measured := run.get("measured"):
        lines.append(
            f"Measured on this computer: {units.duration(measured['seconds'])}, "
            f"{units.number(measured['gflops'])} GFLOP/s (numpy; the median of "
            f"{units.plural(measured['iterations'], 'run')})"
        )
    lines.append(
        f"Modelled for {model.machine.name}: {units.duration(model.seconds)}, "
        f"MFU {units.percent(model.mfu)}, bound by {model.bound} ({model.accuracy})"
    )
    return "\n".join(lines)
