"""What several commands have in common."""

from pathlib import Path

import click

from tilelab import dtypes

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
OPERAND_DTYPE = click.Choice([*dtypes.FLOATS, *dtypes.FLOAT8S, "int8"])
json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")


def save_machine(path: Path, text: str) -> None:
    from tilelab.hardware.saving import save

    kept = save(path, text)
    click.echo(
        f"Saved {path}." + (f" The earlier one is now {kept.name}." if kept else ""), err=True
    )
