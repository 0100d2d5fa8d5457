"""The code and the text in what a student handed in. Tags, outputs and the kernel are ignored."""

import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tilelab import units
from tilelab.classroom.intake.download import BAD_ZIP, LARGEST_FILE, File, Unreadable, entries_of
from tilelab.lab.written import Written, written_in

MOST_CODE = 2**19  # characters in a notebook's code cells
MOST_NOTEBOOKS = 5  # different ones for the lab, from one student
MOST_ZIPPED = 1000  # files in a student's own zip
DECLARED = re.compile(r"""\b(?:Kernel|Function)Check\(\s*["'](\w+)""")
CONFLICT = "has the markers of a merge conflict in it"


class Irrelevant(Unreadable):
    """A file that is plainly not the student's work on this lab."""


class Notebook(NamedTuple):
    file: str
    cells: dict[int, str]  # the code cells, by their position among all cells


class HandedIn(NamedTuple):
    notebooks: list[Notebook]
    damaged: list[str]  # a sentence on each file that may be the work, and cannot be read
    other: list[str]  # and on each that is not the work
    scripts: dict[str, str]  # the text of each .py file
    releases: dict[str, str]  # which release of the lab a notebook says that it is, by its file
    written: dict[str, Written]  # the written answers of every notebook for the lab, by its file


def sort_out(
    files: Sequence[File], lab: str, exercises: Collection[str], given: Collection[str] = ()
) -> HandedIn:
    """One student's files, by what they hold and whatever they are called.

    If the lab has written questions, `given` has the text of its own cells.
    """
    found = HandedIn([], [], [], {}, {}, {})
    for file in _with_zips_opened(files, found.damaged):
        try:
            parsed = _parsed(file)
            notebook = Notebook(file.name, _code_for(lab, exercises, parsed))
        except Irrelevant as why:
            room = MOST_CODE - sum(map(len, found.scripts.values()))
            if file.name.lower().endswith(".py") and file.size <= room:
                found.scripts[file.name] = "\n".join(
                    file.read().decode("utf-8-sig", "replace").splitlines()
                )
            found.other.append(f"{file.name} {why}")
        except Unreadable as why:
            found.damaged.append(f"{file.name} {why}")
        else:
            if (
                given
                and (written := written_in(parsed["cells"], given)) not in found.written.values()
            ):
                found.written[file.name] = written
            if not any(notebook.cells == earlier.cells for earlier in found.notebooks):
                found.notebooks.append(notebook)
                if release := _stated(parsed.get("metadata"), "released"):
                    found.releases[file.name] = release
        if max(len(found.notebooks), len(found.written)) > MOST_NOTEBOOKS:
            too_many = f"there are over {MOST_NOTEBOOKS} different notebooks for it"
            return HandedIn([], [too_many], [], {}, {}, {})
    return found


def _with_zips_opened(files: Sequence[File], damaged: list[str]) -> Iterator[File]:
    """Each zip gives way to the files in it, or to a sentence in `damaged`."""
    for file in files:
        if not file.name.lower().endswith(".zip"):
            yield file
            continue
        try:
            archive = zipfile.ZipFile(io.BytesIO(file.read()))
            inside = entries_of(archive, MOST_ZIPPED, 4 * LARGEST_FILE)
        except BAD_ZIP:
            damaged.append(f"{file.name} is not a whole zip")
        except Unreadable as why:
            damaged.append(f"{file.name} {why}")
        else:
            yield from (x._replace(parts=file.parts + x.parts) for x in inside if x.reader)


def _parsed(file: File) -> dict[str, Any]:
    """A file that is no notebook counts as damaged only if its name says that it is one."""
    kind = Unreadable if ".ipynb" in file.name.lower() else Irrelevant
    data = b"" if kind is Irrelevant and file.size > LARGEST_FILE else file.read()
    try:
        parsed = json.loads(data, strict=False)
    except (ValueError, RecursionError) as error:
        if b'"cell_type"' not in data:
            empty = kind is Unreadable and not data.strip()
            raise kind("is empty" if empty else "is not a notebook") from None
        if re.search(rb"^<{7}", data, re.M):
            raise Unreadable(CONFLICT) from None
        raise Unreadable(f"is cut short, or is not valid JSON: {error}") from None
    if not isinstance(parsed, dict) or not isinstance(parsed.get("cells"), list):
        raise kind("is not a notebook of format 4")
    return parsed


def _code_for(lab: str, exercises: Collection[str], parsed: dict[str, Any]) -> dict[int, str]:
    cells = {}
    for number, cell in enumerate(parsed["cells"], 1):
        try:
            if cell["cell_type"] == "code":
                cells[number] = re.sub(r"\r\n?", "\n", "".join(cell.get("source") or ""))
        except (TypeError, KeyError):
            raise Unreadable(f"is damaged in cell {number}") from None
    code = "\n".join(cells.values())
    if len(code) > MOST_CODE:
        sizes = units.size(len(code)), units.size(MOST_CODE)
        raise Unreadable("has {} of code, and the limit is {}".format(*sizes))
    _confirm_lab(lab, exercises, code, parsed.get("metadata"))
    if re.search("^<{7}", code, re.M) and re.search("^>{7}", code, re.M):
        raise Unreadable(CONFLICT)
    return cells


def _stated(metadata: Any, key: str) -> str | None:
    try:
        return str(metadata["tilelab"][key])[:255]
    except (TypeError, KeyError):
        return None


def _confirm_lab(lab: str, exercises: Collection[str], code: str, metadata: Any) -> None:
    """Go by the metadata. Some editors drop that, and then go by the code."""
    stated = _stated(metadata, "lab")
    names = set(re.findall(r"\bdef[ \t]+(\w+)", code)) | set(re.findall(r"^(\w+) *=", code, re.M))
    defined = names & set(exercises)
    has_most = 2 * len(defined) > len(exercises)
    if stated is not None and unicodedata.normalize("NFC", stated) != unicodedata.normalize(
        "NFC", lab
    ):
        if has_most:  # an old notebook that was used again, or last year's lab
            raise Unreadable(
                f"may be the wrong lab: it is {stated}, and this is {lab}, which has exercises "
                "of the same names"
            )
        raise Irrelevant(f"is the wrong lab: it is {stated}, and this is {lab}")
    if stated is not None or has_most:
        return
    declared = set(DECLARED.findall(code))
    if 2 * len(declared - set(exercises)) > len(declared):
        raise Irrelevant(f"is the wrong lab: its checks are not those of {lab}")
    if not defined:
        raise Irrelevant(f"may be the wrong lab: it has none of the exercises of {lab}")
