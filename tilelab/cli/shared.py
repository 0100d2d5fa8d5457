"""What several commands have in common."""

import io
import sys
from pathlib import Path

import click

from tilelab import dtypes

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
OPERAND_DTYPE = click.Choice([*dtypes.FLOATS, *dtypes.FLOAT8S, "int8"])
json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")


def print_any_name() -> None:
    """Make redirected output UTF-8. On Windows it would be a code page, which lacks most names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def save_machine(path: Path, text: str) -> None:
    from tilelab.hardware.saving import save

    kept = save(path, text)
    click.echo(
        f"Saved {path}." + (f" The earlier one is now {kept.name}." if kept else ""), err=True
    )
