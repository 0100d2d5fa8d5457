"""`tilelab new` and `tilelab release`: from nothing to a lab, and from a lab to its handout."""

from importlib.resources import files
from pathlib import Path

import click

from tilelab.cli.shared import FILE, FOLDER
from tilelab.errors import TileError

USUAL_OUT = "notebooks"


@click.command()
@click.argument("source", type=FILE)
def new(source: Path) -> None:
    """Write a small lab to SOURCE, for you to change. It releases as it stands.

    \b
    Example:
      tilelab new my_lab.py
    """
    if source.suffix.lower() == ".ipynb":
        raise TileError(f"a lab's source is a Python file; try {source.with_suffix('.py')}")
    if source.suffix != ".py":
        source = source.with_name(f"{source.name}.py")
    if source.exists():
        raise TileError(f"{source} is there already; choose another name")
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_bytes(files("tilelab.classroom").joinpath("new_lab.txt").read_bytes())
    click.echo(f"Wrote {source}. Make its handout with `tilelab release`.")


@click.command()
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    default=USUAL_OUT,
    show_default=True,
    type=FOLDER,
    help="The folder for the student notebooks.",
)
@click.option(
    "--outputs/--no-outputs",
    default=None,
    help="Keep the outputs, for readers with no kernel.  [default: only in ./notebooks]",
)
@click.option(
    "--seeds",
    default=20,
    show_default=True,
    type=click.IntRange(0, 10_000),
    metavar="N",
    help="How many further seeds to try the solutions with.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a notebook is out of date.")
def release(
    sources: tuple[Path, ...], out: Path, outputs: bool | None, seeds: int, check: bool
) -> None:
    """Make student notebooks from lab SOURCES.

    SOURCES are .py files or folders of them, ./labs unless given. Each loses its solutions and its
    hidden checks, and has to run from top to bottom. A lab is refused unless its solutions earn
    full marks and its blanks none.

    \b
    Example:
      tilelab release labs/02_tiled_matmul.py --out handouts
    """
    from tilelab.classroom import release as releasing

    found = releasing.find_sources(sources or [Path("labs")])
    if outputs is None:
        outputs = out.resolve() == Path(USUAL_OUT).resolve()
    if not check:
        for source in found:
            target, lab = releasing.release(source, out, outputs=outputs)
            click.echo(target)
            for warning in releasing.warnings_about(lab, source, seeds):
                click.echo(f"Warning: {warning}", err=True)
    elif stale := [str(source) for source in found if not releasing.is_current(source, out)]:
        raise TileError(f"{out} is out of date for {', '.join(stale)}; run `tilelab release`")
    else:
        click.echo(f"{out} is up to date.")
