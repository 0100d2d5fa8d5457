"""The `tilelab` command. Each subcommand imports what it needs, so that `--help` is quick."""

from pathlib import Path
from typing import Any

import click

from tilelab.errors import TileError

FOLDER = "tilelab-labs"
JUPYTER_FLAGS = ("--no-browser", "--allow-root", "--debug", "-y")  # the ones that take no value


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (TileError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
@click.version_option(package_name="tilelab")
def main() -> None:
    """Learn tiled tensor computation in JupyterLab.

    \b
    Example:
      tilelab start
    """


def split_start_arguments(arguments: tuple[str, ...]) -> tuple[Path, list[str]]:
    """The folder, which is the one word that is not an option or its value, and the rest."""
    folders, options = [], []
    for before, word in zip(("=", *arguments), arguments, strict=False):
        is_value = before.startswith("-") and "=" not in before and before not in JUPYTER_FLAGS
        options.append(word) if word.startswith("-") or is_value else folders.append(word)
    if len(folders) > 1:
        raise click.UsageError(f"expected one folder, got {len(folders)}: {', '.join(folders)}")
    return Path(folders[0] if folders else FOLDER).expanduser(), options


@main.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTER OPTIONS]")
def start(arguments: tuple[str, ...]) -> None:
    """Copy the labs to DIR and open them in JupyterLab.

    DIR is ./tilelab-labs unless given. A file that is already there is never overwritten: to get a
    fresh copy of a lab, rename yours. Options go to JupyterLab.

    \b
    Example:
      tilelab start my-labs --no-browser --port 8899
    """
    from tilelab.classroom.start import hand_out, open_lab

    folder, options = split_start_arguments(arguments)
    copied, kept = hand_out(folder)
    click.echo(
        f"Notebooks in {folder.resolve()}: {len(copied)} copied, {len(kept)} left as they were."
    )
    open_lab(folder, options)


@main.command()
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    default="notebooks",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the student notebooks.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a notebook is out of date.")
def release(sources: tuple[Path, ...], out: Path, check: bool) -> None:
    """Make student notebooks from lab SOURCES.

    SOURCES are .py files or folders of them, ./labs unless given. Each loses its solutions, is run
    from top to bottom, and is saved with its outputs.

    \b
    Example:
      tilelab release labs/02_tiled_matmul.py --out handouts
    """
    from tilelab.classroom import release as releasing

    found = releasing.find_sources(sources or [Path("labs")])
    if not check:
        for source in found:
            click.echo(releasing.release(source, out))
    elif stale := [str(source) for source in found if not releasing.is_current(source, out)]:
        raise TileError(f"{out} is out of date for {', '.join(stale)}; run `tilelab release`")
    else:
        click.echo(f"{out} is up to date.")
