"""The term of docs/teaching.md, with its own commands and its own rows."""

import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import classes
import lms
from support import ROOT
from terms import rows, save

from tilelab.lab.written import INVITATION

PAGE = (ROOT / "docs/teaching.md").read_text("utf-8")
EXPORT = """\
Student,ID,Section,My lab (5),Labs (6)
Points Possible,,,8,100
"Ito, Ken",11,A,,
"Ng, Li",12,A,,
"""


def table_on_the_page(*titles):
    row = re.search(rf"\| {re.escape(' | '.join(titles))} .*\n.*\n\|(.*)\|", PAGE)[1]
    return [one.strip() for one in row.split("|")]


def test_a_term(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = iter("".join(re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)).splitlines())
    week = Path("grades/week1")

    def step(*more):
        run = classes.tilelab(*shlex.split(next(commands))[1:], *more)
        assert run.exit_code == 0, run.output
        return run

    def uploaded(folder=week):
        return lms.canvas_grades(folder / "gradebook-filled.csv")

    step()
    assert "is there already" in classes.tilelab("new", "my_lab").output
    assert "Warning" not in step("--seeds", 1).stderr
    handout = Path("handouts/my_lab.ipynb").read_text("utf-8")
    assert not re.search("fixed cost|pay that|n is 0|below every|-n % size|the author", handout)

    work = json.dumps(classes.solved(Path("my_lab.py"))).replace(INVITATION, "Loads cost time.")
    with zipfile.ZipFile("submissions.zip", "w") as download:
        slip = work.replace("3 * tl.load(x, (i", "3 + tl.load(x, (i")
        download.writestr("itoken_11_901_my_lab.ipynb", slip)
        download.writestr("ngli_LATE_12_902_my_lab.ipynb", work)
    Path("export.csv").write_text(EXPORT)
    assert "2 to be marked" in step("--jobs", 1).stdout
    assert uploaded()[5] == {11: "", 12: ""}
    assert "This adds 3 to each element" in (week / "summary.html").read_text("utf-8")

    for marker in ("ana", "bo"):
        (row,) = rows(sheet := week / f"marking/why_tiles-{marker}.csv")
        save(sheet, [row | {"points": "1"}])
    assert "Keeping 2 results" in step().stderr
    assert uploaded()[5] == {11: 5, 12: 5}
    uploads = {901: (11, "my_lab.ipynb"), 902: (12, "my_lab.ipynb")}
    assert set(lms.canvas_comments(week / "feedback-canvas.zip", uploads)) == {11, 12}

    for name, title in (("overrides.csv", "exercise"), ("extensions.csv", "extension")):
        with (week / name).open("a") as sheet:
            sheet.write(",".join(table_on_the_page("student", title)))
    assert re.search("`(itoken_11: .*?)`", PAGE)[1] in step().stdout
    assert uploaded()[5] == {11: 6.5, 12: 7}

    for other in ("week2", "week3"):
        shutil.copytree(week, week.with_name(other))
    step()
    assert uploaded(Path("tilelab-term"))[6] == {11: 81.25, 12: 87.5}
    assert next(commands, None) is None
