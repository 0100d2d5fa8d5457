"""Gather the pages and run Sphinx. Any warning is an error."""

import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from website import ROOT, explorers, front, labs, reference


def build(site: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder, "pages")
        shutil.copytree(ROOT / "docs", pages / "docs")
        for part in (front, labs, explorers, reference):
            part.write(pages)
        options = ["--conf-dir", ROOT / "website", "--doctree-dir", Path(folder, "doctrees")]
        return build_main(["--quiet", "--fail-on-warning", *map(str, [*options, pages, site])])


if __name__ == "__main__":
    site = Path(*sys.argv[1:2] or [ROOT, "build", "site"])
    if failure := build(site):
        sys.exit(failure)
    print(f"Open {site / 'index.html'} in a browser.")
