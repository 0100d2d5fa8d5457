"""The `tilelab` command. Each subcommand imports what it needs, so that `--help` is quick."""

import errno
import io
import os
import sys
from typing import Any

import click

from tilelab.cli import calibrate, examples, gemm, grade, release, start, term, validate
from tilelab.errors import TileError

# Windows lets nobody replace or rename a file while it is open.
CLOSE_IT = "If it is open in another program, such as Excel, close it, and run this command again."


def print_any_name() -> None:
    """Make redirected output UTF-8. On Windows it would be a code page, which lacks most names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


class Commands(click.Group):
    """Shows an error that the user can mend as one line, and not as a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        print_any_name()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as under `| head`, which click ends quietly
        except (TileError, OSError) as error:
            if sys.platform == "win32" and isinstance(error, OSError):
                if error.errno == errno.EINVAL and not error.filename:  # a closed pipe, on Windows
                    # Python flushes its output once more as it exits, which would fail again.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                    raise BrokenPipeError(errno.EPIPE, error.strerror) from None
                if isinstance(error, PermissionError) and error.filename:
                    message = f"cannot use {error.filename}: {error.strerror}. {CLOSE_IT}"
                    raise click.ClickException(message) from None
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
