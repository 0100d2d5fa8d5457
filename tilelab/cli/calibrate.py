"""`tilelab calibrate`."""

import json
import math
import sys
from pathlib import Path

import click

from tilelab.cli.shared import FILE, json_option, save_machine
from tilelab.hardware.files import host_file, load_machine


@click.command()
@click.option("--threads", type=int, metavar="N", help="For numpy.  [default: one a core]")
@click.option("--seconds", default=6.0, show_default=True, metavar="S", help="To spend measuring.")
@click.option("--out", type=FILE, help="The machine file.  [default: the one that `host` names]")
@json_option
def calibrate(threads: int | None, seconds: float, out: Path | None, as_json: bool) -> None:
    """Measure this computer's peak FLOP/s, caches and memory, and save it as the machine `host`.

    Close other programs first. A file that is already there is kept under a numbered name.

    \b
    Example:
      tilelab calibrate --threads 1
    """
    from tilelab.hardware.saving import as_text
    from tilelab.measuring.calibration import measure

    with click.progressbar(length=100, label="Measuring", file=sys.stderr) as bar:
        values = measure(threads, seconds, lambda share: bar.update(math.ceil(100 * share)))
    out = out or host_file()
    save_machine(out, as_text(values))
    click.echo(json.dumps(values | {"file": str(out)}, indent=1) if as_json else load_machine(out))
