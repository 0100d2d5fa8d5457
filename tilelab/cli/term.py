"""`tilelab term`."""

import math
from pathlib import Path

import click

from tilelab import units
from tilelab.classroom.grading import skip_slow_import
from tilelab.cli.shared import FOLDER
from tilelab.errors import TileError


def _weights(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        weights = [float(one.strip().removesuffix("%")) for one in text.split(",")]
    except ValueError:
        weights = [0]
    if not all(0 < one < math.inf for one in weights):
        raise click.BadParameter("give numbers above 0 with commas between, as in 1,1,2.5")
    return weights


@click.command()
@click.argument(
    "folders",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--weights",
    metavar="1,1,2",
    callback=_weights,
    help="One for each folder, in their order.  [default: the labs count the same]",
)
@click.option(
    "--drop",
    default=0,
    type=click.IntRange(0),
    metavar="N",
    help="Leave out each student's N lowest labs.",
)
@click.option(
    "--out", default="tilelab-term", show_default=True, type=FOLDER, help="The folder for term.csv."
)
@click.option(
    "--gradebook",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Canvas gradebook or a Moodle grading worksheet, to fill in a copy of.",
)
@click.option("--column", metavar="TITLE", help="Its column for the totals.")
def term(
    folders: tuple[Path, ...],
    weights: list[float] | None,
    drop: int,
    out: Path,
    gradebook: Path | None,
    column: str | None,
) -> None:
    """Add up the labs in FOLDERS, which `tilelab grade` wrote, to a percentage for each student.

    A missing lab counts as 0, and an excused one is left out. A student gets no total while one of
    their labs needs review or marking.

    \b
    Example:
      tilelab term grades/week1 grades/week2 grades/week3 --weights 1,1,2 --drop 1
    """
    skip_slow_import()
    from tilelab.classroom.marks.term import add_up, write_term
    from tilelab.classroom.reports.folder import lab_in
    from tilelab.classroom.reports.gradebook import Gradebook
    from tilelab.classroom.reports.terminal import printable

    if (column is None) != (gradebook is None):
        raise click.UsageError("--gradebook and --column go together: a file, and a column of it")
    book = Gradebook(gradebook, "the term", column) if gradebook else None
    if lab_in(out):
        raise TileError(f"{out} holds the grades of a lab; give the term another folder with --out")
    labs = [one for one in folders if one.resolve() != out.resolve()]  # which grades/* takes in
    added = add_up(labs, weights, drop)
    write_term(added, out, book)
    done, whole = sum(x.percent is not None for x in added.lines), sum(x.weight for x in added.labs)
    lines = [f"There are totals for {done} of {units.plural(len(added.lines), 'student')}, from:"]
    lines += [f"  {lab.weight / whole:6.1%} {lab.title}" for lab in added.labs]
    lines += [f"Dropped for each student: the {units.plural(drop, 'lowest lab')}."] * bool(drop)
    lines += [*added.remarks, f"Totals: {added.files[0]}"]
    click.echo(printable([*lines, *(f"To upload: {path}" for path in added.files[1:])]))
