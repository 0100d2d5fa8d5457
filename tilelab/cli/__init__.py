"""The `tilelab` command. Each subcommand imports what it needs, so that `--help` is quick."""

from typing import Any

import click

from tilelab.cli import calibrate, examples, gemm, grade, release, start, term, validate
from tilelab.errors import TileError


class Commands(click.Group):
    """Shows an error that the user can mend as one line, and not as a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as under `| head`, which click ends quietly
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


for command in (
    start.start,
    start.copy,
    release.new,
    release.release,
    grade.grade,
    term.term,
    grade.gradescope,
    examples.examples,
    gemm.gemm,
    calibrate.calibrate,
    validate.validate,
):
    main.add_command(command)
