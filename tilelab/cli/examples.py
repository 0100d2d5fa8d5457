"""`tilelab examples`."""

import json

import click

from tilelab.cli.shared import json_option
from tilelab.errors import TileError


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="List them, and run none.")
@click.option(
    "--run_mode",
    "--run-mode",
    type=click.Choice(["sim", "npu"], case_sensitive=False),
    default="sim",
    help="As in PyPTO's examples. Both compute real values on the CPU.",
)
@click.option(
    "--peak-gflops",
    type=click.FloatRange(0, 1e12, min_open=True),
    envvar="PTO_CPU_PEAK_GFLOPS",
    show_envvar=True,
    metavar="N",
    help="This CPU's peak, for an MFU.  [default: that of the machine `host`, if there is one]",
)
@json_option
def examples(
    ids: tuple[str, ...], listing: bool, run_mode: str, peak_gflops: float | None, as_json: bool
) -> None:
    """Run small PyPTO and PTO-ISA examples, all or by their IDS. A mismatch gives exit status 1.

    \b
    Example:
      tilelab examples cube::time gemm_demo --peak-gflops 100
    """
    from tilelab import examples as bundled
    from tilelab.examples.report import Options
    from tilelab.hardware.files import host_file, load_machine
    from tilelab.pypto import RunMode

    chosen = {one: bundled.describe(one) for one in bundled.chosen(ids)}
    if listing:
        lines = (f"{one:15}{text}" for one, text in chosen.items())
        click.echo(json.dumps(chosen, indent=1) if as_json else "\n".join(lines))
        return
    if peak_gflops is None and host_file().exists():
        peak_gflops = load_machine("host").peak("float32") / 1e9
    options, reports = Options(RunMode[run_mode.upper()], peak_gflops), {}
    for one, text in chosen.items():
        report = bundled.EXAMPLES[one](options)
        reports[one] = {"passed": report.passed, **report.figures}
        if not as_json:
            click.echo("\n  ".join([f"{one}  {text}", *report.lines]))
    if as_json:
        click.echo(json.dumps(reports, indent=1))
    if failed := [one for one, report in reports.items() if not report["passed"]]:
        raise TileError(f"the results do not match in {', '.join(failed)}")
