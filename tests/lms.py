"""What Canvas and Moodle do with an upload: the rules of their importers, in our own code.

Canvas: lib/gradebook_importer.rb, and `infer_comment_context_from_filename` in
app/models/abstract_assignment.rb. Moodle: feedback/offline/importgradeslib.php and locallib.php,
and feedback/file/importziplib.php, under mod/assign.
"""

import csv
import io
import re
import zipfile

NOT_ASSIGNMENTS = re.compile(r"(Current|Final) (Score|Points|Grade)|Override (Score|Grade)")


def _table(path, delimiter):
    text = path.read_bytes().decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def canvas_grades(path):
    """{assignment id: {user id: grade}}, where a blank takes the grade away."""
    widths = {one: {len(row) for row in _table(path, one)[:3]} for one in ",;"}
    steady = {one: min(found) if len(found) == 1 else 0 for one, found in widths.items()}
    header, *body = _table(path, ";" if steady[";"] > steady[","] else ",")
    id_at = 2 if header[:2] == ["LastName", "FirstName"] else 1
    assert "ID" in header[id_at], "Invalid header row"
    assert id_at == 2 or "Student" in header[0], "Invalid header row"
    first = header.index("Section") + 1
    grades = {}
    for at, title in list(enumerate(header))[first:]:
        if not NOT_ASSIGNMENTS.search(title):
            students = [row for row in body if "Points Possible" not in row[0] and row[id_at]]
            column = {int(row[id_at]): _canvas_number(row[at].strip()) for row in students}
            grades[int(re.search(r"\((\d+)\)$", title)[1])] = column
    return grades


def _canvas_number(text):
    """The last comma or dot is the decimal mark."""
    if not re.fullmatch(r"[\d.,]+", text):
        return text
    *whole, last = re.split("[,.]", text)
    return float(f"{''.join(whole)}.{last}" if whole else last)


def canvas_comments(path, uploads):
    """{user: (the name that the file is shown under, its bytes)}.

    `uploads` is {attachment id: (user id or anonymous id, the name of the student's file)}.
    """
    comments = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            pieces = [one for one in name.split("/")[-1].split("_") if one != "LATE"]
            numbers = [one for one in pieces if one.isdigit()]
            user, attachment = pieces[1:3] if pieces[0] == "anon" else numbers[:2]
            owner, shown = uploads.get(int(attachment), (None, None))
            assert str(owner) == user, f"{name} is ignored"
            assert not pieces[-1].startswith("link"), f"{name} is ignored"
            comments[owner] = shown, archive.read(name)
    return comments


def moodle_grades(path, maximum=10):
    """{participant id: (grade, comment)}. The grade is None where Moodle skips it."""
    header, *body = _table(path, ",")
    assert {"Identifier", "Grade", "Last modified (grade)"} <= set(header), "invalidgradeimport"
    records = {}
    for row in (dict(zip(header, cells, strict=True)) for cells in body):
        grade = float(row["Grade"]) if row["Grade"] else -1
        entry = grade if 0 <= grade <= maximum else None, row["Feedback comments"]
        records[int(row["Identifier"][len("Participant") :])] = entry
    return records


def moodle_files(path, participants):
    """{user: {file name: text}}. `participants` has the users of each participant or group id."""
    files = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            assert not name.startswith((".", "~")), f"{name} is ignored"
            _, id, subtype, plugin, rest = name.split("_", 4)
            assert (subtype, plugin) == ("assignsubmission", "file"), f"{name} is ignored"
            for user in participants[int(id)]:
                files.setdefault(user, {})[rest] = archive.read(name).decode()
    return files
