"""`tilelab grade` and `tilelab gradescope`: the commands that grade, here or on Gradescope."""

import re
import signal
from collections.abc import Callable
from pathlib import Path

import click

from tilelab.classroom.grading import skip_slow_import
from tilelab.cli.shared import FILE, FOLDER

USUAL_OUT = Path("tilelab-grades")

timeout_option = click.option(
    "--timeout",
    default=30.0,
    show_default=True,
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    help="For one check, or one top-level statement.",
)

seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help="Of the cases that follow the notebook's own.  [default: drawn once, and kept in --out]",
)


def memory_option(default: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--memory",
        default=default,
        show_default=True,
        type=click.IntRange(256, 2**20),
        metavar="MIB",
        help="For one student's code.",
    )


@click.command()
@click.argument("lab")
@click.argument("submissions", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=FOLDER,
    help=f"The folder for the marks and the feedback.  [default: {USUAL_OUT}, or "
    f"{USUAL_OUT}-LAB if another lab has that]",
)
@click.option(
    "--gradebook",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Canvas gradebook or a Moodle grading worksheet, to fill in a copy of.",
)
@click.option("--column", metavar="TITLE", help="Its column for the marks, if that is not plain.")
@click.option(
    "--teams",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Canvas's roster of a group set, so that every member gets a team's mark.",
)
@click.option("--comments", metavar="TITLE", help="A translated worksheet's column for comments.")
@click.option(
    "--late-penalty",
    metavar="RULE",
    help="Points or a percentage, once or for each day: 2, 25%, 10%/day.  [default: as last time]",
)
@click.option(
    "--markers",
    metavar="NAMES",
    help="Who shares the written answers, as in ana,bo.  [default: as last time]",
)
@click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Workers.  [default: one a core]"
)
@timeout_option
@memory_option(1024)
@seed_option
@click.option(
    "--containment",
    type=click.Choice(["bubblewrap", "user", "process"]),
    help="Insist on one level.  [default: the first that works]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def grade(
    lab: str,
    submissions: Path,
    out: Path | None,
    gradebook: Path | None,
    column: str | None,
    teams: Path | None,
    comments: str | None,
    late_penalty: str | None,
    markers: str | None,
    jobs: int | None,
    timeout: float,
    memory: int,
    seed: int | None,
    containment: str | None,
    as_json: bool,
) -> None:
    """Grade SUBMISSIONS, which are never changed, against LAB.

    LAB is a lab source, an unedited handout, or the name or number of a bundled lab. SUBMISSIONS is
    a notebook, a folder or a zip, as Canvas or Moodle give it or with one file or folder for each
    student. If it is interrupted, the same command carries on.

    Your own marks go in overrides.csv, in the --out folder. They last through every regrade.

    \b
    Example:
      tilelab grade 02 submissions.zip --out grades --gradebook canvas.csv
    """
    skip_slow_import()
    from tilelab.classroom import grade as grading
    from tilelab.classroom.exercises import find_lab, open_lab
    from tilelab.classroom.reports import terminal
    from tilelab.classroom.reports.folder import lab_in
    from tilelab.classroom.reports.gradebook import Gradebook
    from tilelab.classroom.sandbox.containment import LEVELS, Containment

    for option, title in (("--column", column), ("--comments", comments)):
        if title is not None and gradebook is None:
            raise click.UsageError(f"{option} names a column of the --gradebook, and there is none")
    if teams is not None and gradebook is None:
        raise click.UsageError("--teams groups the students of the --gradebook, and there is none")
    settings = _settings(late_penalty, markers)
    path = find_lab(lab)
    opened = open_lab(path)
    if out is None:
        taken = lab_in(USUAL_OUT) not in (None, opened.name)
        out = Path(f"{USUAL_OUT}-{opened.name}") if taken else USUAL_OUT
    book = Gradebook(gradebook, opened.name, column, teams, comments) if gradebook else None
    theirs = [one for one in (path, gradebook, teams) if one]
    private = tuple(str(one.resolve()) for one in (*theirs, submissions, out))
    limits = Containment("process", timeout, memory * 2**20, private)
    limits = limits.strongest([containment] if containment else LEVELS)
    click.echo(f"Containment: {limits}.", err=True)
    if limits.refusal:
        click.echo(f"Warning: {limits.refusal}", err=True)
    on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop the workers too
    try:
        report = grading.grade(
            opened,
            submissions,
            out,
            limits,
            jobs=jobs,
            gradebook=book,
            skip=theirs,
            progress=terminal.progress,
            seed=seed,
            source=path,
            settings=settings,
        )
    except KeyboardInterrupt:
        click.echo(
            f"\nStopped. What was finished is in {out}, and the same command carries on.", err=True
        )
        raise SystemExit(130) from None
    finally:
        signal.signal(signal.SIGTERM, on_term)
    click.echo(
        terminal.as_json(opened, report, limits)
        if as_json
        else terminal.as_text(opened, report, out)
    )


def _settings(late_penalty: str | None, markers: str | None) -> dict[str, object]:
    """Those that were given, as the folder keeps them."""
    from tilelab.classroom.marks.lateness import Penalty
    from tilelab.classroom.reports.pages import file_stem

    settings: dict[str, object] = {}
    if late_penalty is not None:
        settings["late_penalty"] = str(Penalty.parse(late_penalty))
    if markers is not None:
        names = [file_stem(name) for name in re.split("[,;]", markers) if name.strip()]
        if markers.strip().isdigit() or len({x.casefold() for x in names} - {""}) < len(names):
            raise click.UsageError("--markers takes different names with commas between: ana,bo")
        settings["markers"] = names
    return settings


@click.command()
@click.argument("lab")
@click.option(
    "--out",
    default="autograder.zip",
    show_default=True,
    type=FILE,
    help="The zip to write.",
)
@timeout_option
@memory_option(384)
@seed_option
def gradescope(lab: str, out: Path, timeout: float, memory: int, seed: int | None) -> None:
    """Make a Gradescope autograder for LAB, with its hidden checks and without its solutions.

    \b
    Example:
      tilelab gradescope my_lab.py --out autograder.zip
    """
    from tilelab.classroom.exercises import find_lab, open_lab
    from tilelab.classroom.gradescope.bundle import write_bundle
    from tilelab.classroom.grading.results import new_seed
    from tilelab.classroom.rehearsal import confirm_hidden_checks

    path, seed = find_lab(lab), new_seed() if seed is None else seed
    opened = open_lab(path)
    confirm_hidden_checks(opened, path, seed)
    write_bundle(opened, out, timeout, memory * 2**20, seed)
    click.echo(out)
    for question in opened.questions:
        advice = f"Add it to the assignment's outline, with {question.points:g} points"
        click.echo(f"Warning: a person has to mark {question.name}. {advice}.", err=True)
