"""Grading the one submission in a Gradescope container, and writing its results.json."""

import json
import sys
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilelab.classroom.exercises import Lab, open_lab
from tilelab.classroom.grading.batch import Batch
from tilelab.classroom.grading.results import REVIEW, SCORED, Mark, Result
from tilelab.classroom.grading.submission import conclude, submit
from tilelab.classroom.intake.download import files_in
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.reports import pages
from tilelab.classroom.sandbox.containment import Containment


def as_gradescope(result: Result) -> dict[str, Any]:
    """Gradescope insists on a score, so work that needs review has the points that are certain."""
    if result.outcome == SCORED:
        lines = [f"Graded {result.file}.", *result.notes]
    else:
        lines = [
            f"No final mark ({result.outcome}): {result.reason}.",
            "Mend this and submit again, or ask your instructor to look at it.",
        ]
    return {
        "score": round(sum(mark.points for mark in result.marks), 6),
        "output": "\n".join(lines),
        "output_format": "text",
        "tests": [_test(pages.for_student(mark)) for mark in result.marks],
    }


def _test(mark: Mark) -> dict[str, Any]:
    return {
        "name": mark.exercise + (" (hidden check)" if mark.hidden else ""),
        "score": mark.points,
        "max_score": mark.possible,
        "status": "passed" if mark.passed else "failed",
        "output": pages.explanation(mark),
        "output_format": "html",
        "visibility": "after_published" if mark.hidden else "visible",
    }


def _graded(root: Path, lab: Lab) -> Result:
    limits = json.loads((root / "source/limits.json").read_bytes())
    seed = json.loads((root / "source/seed.json").read_bytes())
    containment = Containment("process", **limits).strongest()
    print(f"Containment: {containment}. Seed: {seed}.")
    if containment.refusal:
        print(containment.refusal)
    with (
        tempfile.TemporaryDirectory() as store,
        Batch(lab, containment, Path(store), seed) as batch,
    ):
        with files_in(root / "submission") as found:
            files = [file for file in found if file.reader]
            submission = submit(Student("submission"), files, batch)
        batch.run(1, lambda: None)
        return conclude(submission, batch)[0]


def main(root: Path) -> None:
    try:
        lab = open_lab(root / "source/lab.ipynb")
        result = _graded(root, lab)
        by_hand = [f"A person marks {one.name}, for points of its own." for one in lab.questions]
        result = replace(result, notes=[*result.notes, *by_hand])
    except Exception:
        traceback.print_exc()  # for staff only, since it may quote a hidden check
        result = Result("submission", "", REVIEW, "the grader could not finish; its log says why")
    (root / "results/results.json").write_text(json.dumps(as_gradescope(result), indent=1), "ascii")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
