"""`tilelab term`: each student's labs, added up. docs/marks.md has the rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tilelab.classroom.grading.results import MISSING, number
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.intake.spelling import letters, spellings
from tilelab.classroom.marks.decisions import digests_of_sheets, unread_sheets
from tilelab.classroom.marks.grades import EXCUSED
from tilelab.classroom.marks.ledger import GRADES, Ledger, Person, Standing
from tilelab.classroom.reports import roster
from tilelab.classroom.reports.folder import INDEX, Files, index_of, lab_in
from tilelab.classroom.reports.gradebook import FILLED, Gradebook
from tilelab.classroom.reports.sheets import as_csv
from tilelab.errors import TileError

SHEET = "term.csv"


class Graded(NamedTuple):
    """One lab's folder."""

    title: str
    ledger: Ledger
    weight: float


@dataclass
class Line:
    """One person's term."""

    person: Person
    labs: dict[str, Standing] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # why there is no total
    shares: dict[str, float] = field(default_factory=dict)  # of full marks, in the labs that count
    dropped: list[str] = field(default_factory=list)
    percent: float | None = None

    def __str__(self) -> str:
        known = self.person.id or self.person.address
        return self.person.name + f" ({known})" * bool(known)


@dataclass
class Term:
    labs: list[Graded]
    lines: list[Line]
    remarks: list[str]
    files: list[Path] = field(default_factory=list)


def add_up(folders: Sequence[Path], weights: Sequence[float] | None, drop: int) -> Term:
    if weights is not None and len(weights) != len(folders):
        raise TileError(f"give --weights one number for each of the {len(folders)} folders")
    if len({one.resolve() for one in folders}) < len(folders):
        raise TileError("a folder is given twice; use --weights to make a lab count for more")
    if drop >= len(folders):
        raise TileError(f"--drop {drop} would leave none of the labs")
    names = [_lab_of(one) for one in folders]
    labs = [
        Graded(name if names.count(name) == 1 else str(one), _marks_in(one), weight)
        for one, name, weight in zip(folders, names, weights or [1] * len(folders), strict=True)
    ]
    lines = sorted(_by_person(labs), key=lambda line: str(line).casefold())
    for line in lines:
        _total(line, labs, drop)
    remarks = [f"{x} has no total: {'; '.join(x.doubts)}." for x in lines if x.doubts]
    for lab in labs:
        if absent := [str(x) for x in lines if lab.title not in x.labs and not x.doubts]:
            remarks.append(
                f"Not in the grades of {lab.title} at all, and so given 0: {'; '.join(absent)}. If "
                "they are there under other names, grade that lab again with --gradebook."
            )
    remarks += [
        f"{name} is counted {names.count(name)} times, from different folders."
        for name in dict.fromkeys(names)
        if names.count(name) > 1
    ]
    remarks += [remark for one in folders for remark in unread_sheets(one)]
    return Term(labs, lines, remarks)


def _lab_of(folder: Path) -> str:
    if (name := lab_in(folder)) is None:
        raise TileError(f"{folder} is not a folder that `tilelab grade` wrote: it has no {INDEX}")
    return name


def _marks_in(folder: Path) -> Ledger:
    """Refused if the folder's sheets say something that its marks do not."""
    ledger, again = Ledger.read(folder), "Grade that lab again, and then add up the term"
    if "started" in index_of(folder) or not ledger.students:
        raise TileError(f"the grading of {folder} was not finished. {again}")
    if not ledger.possible:
        raise TileError(f"the lab in {folder} has no points; leave it out")
    now, then = digests_of_sheets(folder), ledger.sheets or {}
    if changed := sorted(name for name in now | then if now.get(name) != then.get(name)):
        raise TileError(f"{folder / changed[0]} has changed since the lab was graded. {again}")
    if typed := next(ledger.typed_over(folder), None):
        raise TileError(
            f"somebody typed {typed} into {folder / GRADES}. Put that in overrides.csv. {again}"
        )
    return ledger


def _by_person(labs: Sequence[Graded]) -> list[Line]:
    """By id or address where a lab has one, and otherwise by a name that fits only one person."""
    entries = [
        (x, lab, one) for lab in labs for one in lab.ledger.students.values() for x in one.people
    ]
    lines: list[Line] = []
    by_key: dict[str, Line] = {}
    by_name: dict[str, list[Line]] = defaultdict(list)
    for person, lab, standing in sorted(entries, key=lambda x: not (x[0].id or x[0].address)):
        key = person.id or person.address.casefold()
        fitting = ([by_key[key]] if key in by_key else []) if key else by_name[letters(person.name)]
        if len(fitting) == 1 and lab.title not in fitting[0].labs:
            line = fitting[0]
        else:
            lines.append(line := Line(person))
            doubt = f"{lab.title} has work of “{person.name}” that cannot be told from another's"
            for one in [*fitting, line] if fitting else ():
                one.doubts += [doubt] * (doubt not in one.doubts)
        line.labs[lab.title] = standing
        if key:
            by_key.setdefault(key, line)
        if " " in person.name and " " not in line.person.name:  # a gradebook's, and not a file's
            line.person = line.person._replace(name=person.name)
        for name in spellings(person.name, person.id, person.address):
            by_name[name] += [line] * all(one is not line for one in by_name[name])
    return lines


def _total(line: Line, labs: Sequence[Graded], drop: int) -> None:
    for lab in labs:
        standing = line.labs.get(lab.title)
        if standing is None or standing.outcome == MISSING:
            line.shares[lab.title] = 0
        elif standing.points is not None:
            line.shares[lab.title] = standing.points / lab.ledger.possible
        elif standing.outcome != EXCUSED:
            line.doubts.append(f"{lab.title} {standing.outcome}")
    if not line.shares and not line.doubts:
        line.doubts.append("every lab is excused")
    if not line.doubts:
        weights = {lab.title: lab.weight for lab in labs}
        kept, share = best_kept(line.shares, weights, drop)
        line.percent, line.dropped = 100 * share, [x for x in line.shares if x not in kept]


def best_kept(
    shares: Mapping[str, float], weights: Mapping[str, float], drop: int
) -> tuple[list[str], float]:
    """The labs to keep for the highest weighted mean, and that mean. At least one is kept.

    The labs that pull a mean down most are dropped, until that no longer raises it.

    >>> best_kept({"a": 1, "b": 0.5, "c": 0.25}, {"a": 1, "b": 1, "c": 1}, drop=1)
    (['a', 'b'], 0.75)
    """
    kept, mean = list[str](), -1.0
    while True:
        pull = {lab: weights[lab] * (share - mean) for lab, share in shares.items()}
        tried = sorted(pull, key=pull.__getitem__, reverse=True)[: max(1, len(pull) - drop)]
        better = sum(weights[x] * shares[x] for x in tried) / sum(weights[x] for x in tried)
        if better <= mean + 1e-12:
            return kept, mean
        kept, mean = tried, better


def write_term(term: Term, out: Path, gradebook: Gradebook | None) -> None:
    files, names = Files(out, "term.json"), [str(line) for line in term.lines]
    term.files.append(files.write(SHEET, as_csv(_rows(term)), names))
    if gradebook:
        students = {_as_student(x.person, gradebook.system): x for x in term.lines}
        points = {one: x.percent for one, x in students.items() if x.percent is not None}
        matches = roster.match(gradebook.students, students, "")
        term.files.append(files.write(FILLED, gradebook.filled(matches.rows, points, 100), names))
        term.remarks += gradebook.remarks(matches, points, 100)
        if matches.missing:
            term.remarks.append(f"In no lab's grades: {'; '.join(map(str, matches.missing))}.")
    else:
        files.retire(FILLED)
    term.remarks += files.remarks()
    files.save(students=names)


def _as_student(person: Person, system: str) -> Student:
    if system == "Canvas" and person.id:
        return Student(person.name, system, person.id)
    return Student(person.address or person.name)


def _rows(term: Term) -> Iterator[Sequence[str]]:
    yield ["student", "id", "percent", *(lab.title for lab in term.labs), "dropped", "note"]
    for line in term.lines:
        cells = [
            number(100 * line.shares[title], 2)
            if title in line.shares
            else line.labs[title].outcome
            for title, _, _ in term.labs
        ]
        missing = [x for x in line.shares if x not in line.labs or line.labs[x].outcome == MISSING]
        notes = [*line.doubts, *(f"{title} is missing" for title in missing)]
        person, total = line.person, number(line.percent, 2)
        yield [
            person.name,
            person.id or person.address,
            total,
            *cells,
            "; ".join(line.dropped),
            "; ".join(notes),
        ]
