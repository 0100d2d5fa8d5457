"""Marking one notebook: its code runs in a child, and the checks run here."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from tilelab.checks import FunctionCheck, Verdict
from tilelab.checks.execution import Stopped
from tilelab.checks.verdict import FAILED, NOT_ATTEMPTED
from tilelab.classroom.exercises import Check, Exercise, Lab
from tilelab.classroom.grading import doubts
from tilelab.classroom.grading.repairs import is_stub, repaired
from tilelab.classroom.grading.results import Mark
from tilelab.classroom.sandbox.child import Child, InChild, Tampered
from tilelab.classroom.sandbox.containment import Containment
from tilelab.classroom.sandbox.wire import NotPlain
from tilelab.lab import selection
from tilelab.lab.statements import Statement, file_of, remember_lines, split

MOST_STOPS = 5  # top-level statements that may bring the child down, before a person has to look
MOST_EARLIER = 3  # definitions of an answer that are tried, when its last one fails
MOST_LINES, WIDEST_LINE = 20, 1000  # of a message, which may quote the student's own text


class NeedsReview(Exception):
    """No mark can be trusted. The message completes "needs review: "."""


class Marker:
    """Marks a notebook's `cells` one check at a time, in one child for as long as that lasts.

    An answer has to pass its check as the notebook runs it, and then with each of `seeds`.
    """

    def __init__(
        self,
        lab: Lab,
        cells: Mapping[int, str],
        containment: Containment,
        seeds: Sequence[int] = (),
    ) -> None:
        self.lab, self.cells, self.containment, self.seeds = lab, cells, containment, seeds
        written, self.broken = split(cells)
        self.written, self.repairs = repaired(written, lab)
        self.settled: dict[str, list[Statement]] = {}  # notebooks without an answer's later tries
        self.statements = selection.to_load(self.written, lab.exercises, lab.supplied)
        self.essential = set(selection.needed(self.statements, lab.exercises))
        self.fatal: set[Statement] = set()  # those that have brought a child down
        self.errors: dict[Statement, str] = {}  # of top-level statements
        self.child: Child | None = None
        self.loaded: Sequence[Statement] = ()
        remember_lines(cells)

    def __enter__(self) -> "Marker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.child:
            self.child.close()

    @property
    def notes(self) -> list[str]:
        """What went wrong outside the answers, where it could matter."""
        notes = [
            f"Cell {one.cell}, line {one.line} is not Python: {one.problem}" for one in self.broken
        ]
        notes += self.repairs
        for one in self.written:
            if magic := re.match(r"get_ipython\(\)\.run_cell_magic\('(\w+)", one.spelling):
                notes.append(f"Cell {one.cell} is under %%{magic[1]}, and was skipped.")
        for one, error in self.errors.items():
            if one in self.essential or one in self.fatal:
                notes.append(f"Cell {one.cell}, line {one.line} did not run to its end. {error}")
        return _clipped(notes)

    def mark(self, check: Check) -> Mark:
        exercise, hidden = check
        try:
            verdict, doubt = self._tried(exercise, self.settled.get(exercise.name)), ""
            if not verdict and not hidden:
                verdict, doubt = self._second_look(exercise, verdict)
            picture = _picture(verdict) if verdict.marks and not hidden else None
            details = _clipped(verdict.details()) + ([] if verdict else self._rivals(exercise))
        except NeedsReview:
            raise
        except Tampered as what:
            how = "" if hidden else f": it {what}"
            raise NeedsReview(f"its code tampers with tilelab itself{how}") from None
        except NotPlain as error:
            raise NeedsReview(f"a case of {exercise.name} cannot be sent to it: {error}") from None
        except Exception as error:
            why = type(error).__name__ if hidden else _clipped([repr(error)])[0]
            raise NeedsReview(f"the check of {exercise.name} broke down on it: {why}") from None
        cause = None if verdict.cause is None else str(verdict.cause)[:40]
        mark = Mark(exercise.name, hidden, verdict.status, exercise.points, cause, details, picture)
        if not verdict and not doubt:
            doubt = next(doubts.about_loading(mark, self.statements, self.errors, self.lab), "")
        return replace(mark, doubt=doubt[:WIDEST_LINE])

    def _tried(self, exercise: Exercise, instead: Sequence[Statement] | None) -> Verdict:
        """An answer that fails is tried again as its check in the notebook saw it."""
        name, supplied = exercise.name, self.lab.supplied
        whole = selection.to_load(instead, [name], supplied) if instead else self.statements
        verdict = self._verdict(exercise, whole)
        if not verdict and (earlier := selection.as_checked(instead or self.written, name)):
            return self._verdict(exercise, selection.to_load(earlier, [name], supplied)) or verdict
        return verdict

    def _second_look(self, exercise: Exercise, failed: Verdict) -> tuple[Verdict, str]:
        """An earlier definition counts if it passes, and is the one that the notebook checks.

        If it passes and is not, a person has to say which was meant, and this gives the reason.
        """
        name, checked = exercise.name, selection.checked_definition(self.written, exercise.name)
        for one, later in islice(self._earlier(name, checked), MOST_EARLIER):
            without, last = [x for x in self.written if x not in later], later[-1].cell
            if verdict := self._tried(exercise, without):
                both = f"{name} passes as cell {one.cell} defines it, and fails as cell {last} does"
                if one is not checked:
                    return failed, both
                self.settled[name] = without
                self.repairs.append(f"{both}. The one that comes before its check was marked.")
                return verdict, ""
        return failed, ""

    def _earlier(
        self, name: str, first: Statement | None
    ) -> Iterator[tuple[Statement, list[Statement]]]:
        """The student's definitions that are overwritten, with those that overwrite them."""
        every = selection.definitions(self.written, name)
        for one in sorted(every[-2::-1], key=lambda one: one is not first):
            if one.spelling not in self.lab.supplied and not is_stub(one, self.lab):
                yield one, every[every.index(one) + 1 :]

    def _verdict(self, exercise: Exercise, statements: Sequence[Statement]) -> Verdict:
        sources = selection.made_from(statements, exercise.name)
        checks = {one.cell for one in self.written if one.checks}  # perhaps of an earlier release
        labs = [one for one in sources if one.spelling in self.lab.supplied or one.cell in checks]
        given = {name for one in labs for name in one.binds}
        if isinstance(exercise, FunctionCheck):
            if exercise.own_function in given:
                return exercise.borrowed()
            used = selection.members_used(sources, exercise.name)
            if (refusal := exercise.ready_made(used)) is not None:
                return refusal
        if not statements:
            return self._absent(exercise)
        child = self._child_with(statements)
        runner = InChild(child, exercise.name)
        try:
            child.allow(self.containment.seconds)
            if not child.ask("has", exercise.name):
                return self._absent(exercise)
            verdict = self._with_every_seed(exercise, runner)
            if child.alive:  # which it is, unless the answer has failed
                child.allow(self.containment.seconds)
                child.ask("has", exercise.name)  # raises if the answer has tampered meanwhile
        except Stopped as stop:
            return _failed(exercise, stop.finding.cause, stop.finding.message)
        finally:
            if runner.diagnosed:
                child.close()  # whatever the extra runs left behind must not touch the next mark
        unparsed = self._unparsed(exercise) if verdict.status == NOT_ATTEMPTED else None
        return verdict if unparsed is None else unparsed

    def _with_every_seed(self, exercise: Exercise, runner: InChild) -> Verdict:
        verdict = exercise.run(runner)
        for seed in self.seeds if verdict else ():
            runner.child.allow(self.containment.seconds)
            try:
                redrawn = exercise.redrawn(runner, seed)
            except Stopped as stop:
                redrawn = _failed(exercise, stop.finding.cause, stop.finding.message)
            if not redrawn:
                advice = (
                    f"It passes the notebook's own cases. This one was drawn from seed {seed}: to "
                    f'see it there, run the check, and then check("{exercise.name}", seed={seed})'
                )
                return replace(redrawn, repeat=f"{redrawn.repeat}\n{advice}".lstrip())
        return verdict

    def _rivals(self, exercise: Exercise) -> list[str]:
        """Which definition was marked, if there are several."""
        marked = self.settled.get(exercise.name, self.statements)
        cells = [x.cell for x in marked if x.is_definition and exercise.name in x.binds]
        said = f"{exercise.name} is defined {len(cells)} times. The last counts, which is in cell"
        return [f"{said} {cells[-1]}."] if len(cells) > 1 else []

    def _absent(self, exercise: Exercise) -> Verdict:
        """Why there is no function of that name."""
        for one, error in self.errors.items():
            if exercise.name in one.binds:
                message = f"Its definition, in cell {one.cell}, failed. {error}"
                return _failed(exercise, "error", message)
        unparsed = self._unparsed(exercise)
        message = f"The notebook has no function called {exercise.name}."
        return replace(exercise.run(None), message=message) if unparsed is None else unparsed

    def _unparsed(self, exercise: Exercise) -> Verdict | None:
        """The verdict on an answer whose definition is not Python."""
        for one in reversed(self.broken):
            if re.search(rf"\bdef\s+{re.escape(exercise.name)}\b", one.text):
                lines = self.cells[one.cell].split("\n")[one.line - 1 : one.line]
                message = f"SyntaxError in cell {one.cell}, line {one.line}: {one.problem}"
                return _failed(exercise, "syntax-error", "\n".join([message, *lines]))
        return None

    def _child_with(self, statements: Sequence[Statement]) -> Child:
        """A child that has run `statements`, but for any that bring it down."""
        while not (self.child and self.child.alive and self.loaded is statements):
            if len(self.fatal) > MOST_STOPS:
                raise NeedsReview(
                    f"over {MOST_STOPS} of its top-level statements crash or never end"
                )
            self.close()
            self.child, self.loaded = Child(self.containment), statements
            try:
                self.child.ask("begin", self.lab.exercises)
            except Stopped as stop:
                raise NeedsReview(f"the grader could not start a Python for it. {stop}") from None
            self._load(self.child, statements)
        return self.child

    def _load(self, child: Child, statements: Sequence[Statement]) -> None:
        """Once the notebook has proved slow or deadly, load only what the answers need."""
        started, limit = time.monotonic(), self.containment.seconds
        for one in statements:
            spent = time.monotonic() - started
            if spent > 4 * limit:
                raise NeedsReview(
                    f"the code that its answers need takes over {4 * limit:g} s to run"
                )
            if one in self.fatal or (one not in self.essential and (self.fatal or spent > limit)):
                continue
            try:
                child.allow(limit)
                if failure := child.ask("load", file_of(one.cell), one.line, one.text):
                    self.errors.setdefault(one, str(failure.finding.message))
            except Stopped as stop:
                self.fatal.add(one)
                self.errors[one] = str(stop)
                return


def _picture(verdict: Verdict) -> str:
    from tilelab.plots.verdicts import as_png  # matplotlib is slow to load, and may not be needed

    return as_png(verdict)


def _failed(exercise: Exercise, cause: str, message: str) -> Verdict:
    return Verdict(exercise.name, FAILED, exercise.points, message, cause)


def _clipped(lines: list[str]) -> list[str]:
    kept = [line if len(line) <= WIDEST_LINE else f"{line[:WIDEST_LINE]}…" for line in lines]
    return kept if len(kept) <= MOST_LINES else [*kept[: MOST_LINES - 3], "…", *kept[-2:]]
