"""`tilelab release`."""

from pathlib import Path

import click

from tilelab.cli.shared import FOLDER
from tilelab.errors import TileError


@click.command()
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    default="notebooks",
    show_default=True,
    type=FOLDER,
    help="The folder for the student notebooks.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a notebook is out of date.")
def release(sources: tuple[Path, ...], out: Path, check: bool) -> None:
    """Make student notebooks from lab SOURCES.

    SOURCES are .py files or folders of them, ./labs unless given. Each loses its solutions and its
    hidden checks, is run from top to bottom, and is saved with its outputs. A lab is refused unless
    its solutions earn full marks and its blanks none.

    \b
    Example:
      tilelab release labs/02_tiled_matmul.py --out handouts
    """
    from tilelab.classroom import release as releasing
    from tilelab.classroom.rehearsal import open_to_hard_coding
    from tilelab.classroom.source import answers_in_text

    found = releasing.find_sources(sources or [Path("labs")])
    if not check:
        for source in found:
            target, lab = releasing.release(source, out)
            click.echo(target)
            for name in open_to_hard_coding(lab):
                advice = "Give its check a `draw`, or add a hidden check."
                click.echo(f"Warning: {name} can be passed from memory. {advice}", err=True)
            for number in answers_in_text(source):
                slip = "shows a `# SOLUTION` line to students. Is a `# %%` missing above it?"
                click.echo(f"Warning: cell {number} is text, and {slip}", err=True)
    elif stale := [str(source) for source in found if not releasing.is_current(source, out)]:
        raise TileError(f"{out} is out of date for {', '.join(stale)}; run `tilelab release`")
    else:
        click.echo(f"{out} is up to date.")
