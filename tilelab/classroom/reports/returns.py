"""The zips in which Moodle and Canvas take back a whole class's feedback."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.submission import Submission
from tilelab.classroom.intake.spelling import letters
from tilelab.classroom.marks.grades import Grade
from tilelab.classroom.marks.people import People
from tilelab.classroom.reports import pages
from tilelab.classroom.reports.folder import Files

ZIPS = {"Moodle": "feedback-moodle.zip", "Canvas": "feedback-canvas.zip"}


class Returns:
    """Only final marks go in. Each file has the numbers that the download itself gave."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.files: dict[str, dict[str, bytes]] = {system: {} for system in ZIPS}
        self.left_out: list[str] = []

    def add(self, submission: Submission, grade: Grade, page: bytes) -> None:
        student = submission.student
        if not grade.is_final or not submission.files:
            return
        if student.system == "Moodle" and student.id:
            # Moodle cuts the name at underscores, and takes the second piece for the id.
            name = pages.file_stem(student.name).replace("_", " ") or "Participant"
            self.files["Moodle"][f"{name}_{student.id}_assignsubmission_file_feedback.html"] = page
        elif uploads := [one for one in submission.uploads if one.attachment]:
            upload = next((x for x in uploads if x.file in grade.result.file), uploads[0])
            # Canvas takes the first two numbers for the ids, so the name must not be one.
            owner = f"for-{letters(student.name)[:40]}_{student.id}" if student.id else student.name
            # It shows the file under the name of the student's upload, so it must be of that kind.
            if upload.file.lower().endswith(".zip"):
                kind, data = "zip", zipped({"feedback.html": page})
            else:
                kind, data = "ipynb", _as_notebook(pages.feedback_alone(self.lab, grade))
            self.files["Canvas"][f"{owner}_{upload.attachment}_feedback.{kind}"] = data
        elif student.system:
            self.left_out.append(str(student))

    def write(self, folder: Files) -> Iterator[str]:
        """Gives the names of the zips."""
        for system, name in ZIPS.items():
            if self.files[system]:
                folder.write(name, zipped(self.files[system]))
                yield name
            elif not folder.remove_unedited(name):
                folder.retire(name)

    def remarks(self, people: People) -> Iterator[str]:
        participants = {row.student.id: row.student for row in people.matches.rows.values()}
        mistaken = [
            f"that of {team} to {participants[team.id].name}"
            for team, members in people.matches.teams.items()
            if team.system == "Moodle"
            and team.id in participants.keys() - {one.id for one in members}
        ]
        if mistaken and self.files["Moodle"]:
            yield (
                "Older versions of Moodle take a team's id for a participant's, and would give the "
                f"feedback files to the wrong students: {'; '.join(mistaken)}. Read the names on "
                "Moodle's confirmation page before you accept the zip."
            )
        if self.left_out:
            yield (
                f"The LMS has no number by which to return feedback to {'; '.join(self.left_out)}. "
                "Send them their pages from feedback/ yourself."
            )


def zipped(files: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same files give the same zip."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _as_notebook(html: str) -> bytes:
    """One cell of text. With no blank line in it, it is all read as HTML, and not Markdown."""
    block = "\n".join(line for line in html.splitlines() if line.strip())
    cell = {"cell_type": "markdown", "metadata": {}, "source": f"<div>\n{block}\n</div>"}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"cells": [cell], "metadata": {"kernelspec": kernel}}
    return json.dumps({**notebook, "nbformat": 4, "nbformat_minor": 4}, indent=1).encode()
