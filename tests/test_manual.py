"""Every code block in the README and the manual, and their links."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import classes
import pytest
from support import ROOT, optional
from traitlets.config import Config

import tilelab as tl
from tilelab.classroom import start

README, TEACHING = ROOT / "README.md", ROOT / "docs/teaching.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
INSTALL = "python3 -m venv .venv && .venv/bin/pip install "
STRICT = "TILELAB_STRICT=1 pytest "  # tests/course/test_nbval.py runs this one


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def lines(page, language):
    return "".join(blocks(page, language)).splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_is_of_a_kind_that_is_not_run(page):
    kinds = set(re.findall(r"^ *```(.*)", page.read_text("utf-8"), re.M)[::2])
    only_here = {"README.md": {"bat"}, "machine_files.md": {"toml"}, "model.md": {"text"}}
    assert kinds <= {"python", "sh", *only_here.get(page.name, ())}


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_runs(page, tmp_path, monkeypatch):
    if page.name == "triton.md":
        optional("triton")
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path(str(file), {"get_config": Config})  # an export reads the source


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """The files that the commands name, made from the manual's own lab and machine."""
    monkeypatch.chdir(tmp_path)
    Path("my_chip.toml").write_text(*blocks(ROOT / "docs/machine_files.md", "toml"))
    Path("my_lab.py").write_text(*blocks(ROOT / "docs/writing_labs.md", "python"), "utf-8")
    shapes = [tl.Gemm(m, n, 512) for m in (64, 200, 1000) for n in (256, 512, 1024, 2048)]
    rows = [f"{x.m},{x.n},{x.k},{2e6 * tl.estimate(x, 'my_chip.toml').seconds}" for x in shapes]
    Path("timings.csv").write_text("\n".join(["m,n,k,time_us", *rows]))
    with zipfile.ZipFile("submissions.zip", "w") as download:
        solved = classes.solved(ROOT / "labs/02_tiled_matmul.py")
        download.writestr("itoken_11_901_lab.ipynb", json.dumps(solved))
    gradebook = "Student,ID,Section,Lab (8)\nPoints Possible,,,10\nKen Ito,11,A,\n"
    Path("export.csv").write_text(gradebook)


@pytest.mark.usefixtures("readers_files")
def test_the_example_machine_loads():
    assert tl.estimate(tl.Gemm(64, 64, 64), "my_chip.toml").fits


@pytest.mark.usefixtures("readers_files")
@pytest.mark.parametrize(
    "line",
    [
        line
        for page in PAGES
        if page != TEACHING  # whose commands tests/classroom/test_walk_through.py runs, in order
        for line in lines(page, "sh")
        if not line.startswith((INSTALL, STRICT))
    ],
)
def test_the_command_runs(line):
    program, *arguments = shlex.split(line)
    result = classes.tilelab(*arguments)
    assert (program, result.exit_code) == ("tilelab", 0), result.output
    if "--out" in arguments:
        assert Path(arguments[arguments.index("--out") + 1]).exists()
    if "--gradebook" in arguments:
        assert "Ken Ito,11,A,10" in Path("grades/gradebook-filled.csv").read_text()


def test_the_install_commands_are_those_that_are_tried():
    """CI runs the second, tests/test_jupyterlab.py the first, and test_website.py the third."""
    commands = [line for line in lines(README, "sh") if line.startswith(INSTALL)]
    assert commands == [
        f"{INSTALL}-e . && .venv/bin/tilelab start",
        f'{INSTALL}-q -e ".[dev]" && .venv/bin/pytest',
        f'{INSTALL}-q -e ".[site]" && .venv/bin/python -m website',
    ]
    for_windows = [x.replace("python3", "py").replace(" -q", "") for x in commands[:2]]
    assert lines(README, "bat") == [x.replace("/bin/", "\\Scripts\\") for x in for_windows]


@pytest.mark.skipif(not shutil.which("sh"), reason="JupyterHub needs a Unix")
def test_the_hub_hands_out_the_labs_and_then_starts_the_server(tmp_path):
    exec(blocks(TEACHING, "python")[0], names := {"get_config": Config})
    spawner, server = names["c"].Spawner, tmp_path / "jupyterhub-singleuser"
    server.write_text('#!/bin/sh\necho "serving with $@"')
    server.chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])
    environment = {**spawner.environment, "HOME": str(tmp_path), "PATH": path}
    said = subprocess.check_output([*spawner.cmd, "--port=1"], env=environment, text=True)
    assert said.endswith("serving with --port=1\n")
    opened = tmp_path / spawner.default_url.removeprefix("/lab/tree/")
    assert (opened.name, opened.exists()) == (start.WELCOME, True)


def headings(page):
    found = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return ["", *(re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in found)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!\.{3})([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not heading or heading in headings(target)


def test_the_readme_lists_every_page_and_the_source_names_no_other():
    named = re.compile(r"docs/\w+\.md").findall
    pages = {f"docs/{page.name}" for page in PAGES[1:]}
    assert set(named(README.read_text("utf-8"))) == pages
    for source in [*ROOT.glob("tilelab/**/*.py"), *ROOT.glob("labs/*.py")]:
        assert set(named(source.read_text("utf-8"))) <= pages, source
