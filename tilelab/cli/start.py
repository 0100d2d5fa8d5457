"""`tilelab start` and `tilelab copy`: the commands that give a student the labs."""

from pathlib import Path

import click

DEFAULT_FOLDER = "tilelab-labs"
JUPYTER_FLAGS = ("--no-browser", "--allow-root", "--debug", "-y")  # the ones that take no value


def split_start_arguments(arguments: tuple[str, ...]) -> tuple[Path, list[str]]:
    """The folder, which is the one word that is not an option or its value, and the rest."""
    folders, options = list[str](), list[str]()
    for before, word in zip(("=", *arguments), arguments, strict=False):
        is_value = before.startswith("-") and "=" not in before and before not in JUPYTER_FLAGS
        (options if word.startswith("-") or is_value else folders).append(word)
    if len(folders) > 1:
        raise click.UsageError(f"expected one folder, got {len(folders)}: {', '.join(folders)}")
    return Path(folders[0] if folders else DEFAULT_FOLDER).expanduser(), options


@click.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTER OPTIONS]")
def start(arguments: tuple[str, ...]) -> None:
    """Copy the labs to DIR and open them in JupyterLab.

    DIR is ./tilelab-labs unless given. A file that is already there is never overwritten: to get a
    fresh copy of a lab, rename yours. Options go to JupyterLab.

    \b
    Example:
      tilelab start my-labs --no-browser --port 8899
    """
    from tilelab.classroom.start import run_jupyterlab

    folder, options = split_start_arguments(arguments)
    _copy(folder)
    run_jupyterlab(folder, options)


@click.command()
@click.argument("folder", default=DEFAULT_FOLDER, type=click.Path(path_type=Path), metavar="[DIR]")
def copy(folder: Path) -> None:
    """Copy the labs to DIR, as `start` does, for a JupyterLab that is started some other way.

    \b
    Example:
      tilelab copy ~/tilelab-labs
    """
    _copy(folder.expanduser())


def _copy(folder: Path) -> None:
    from tilelab.classroom.start import hand_out

    copied, kept = hand_out(folder)
    click.echo(
        f"Notebooks in {folder.resolve()}: {len(copied)} copied, {len(kept)} left as they were."
    )
