import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import zipfile
from pathlib import Path

import browser
import classes
import nbformat
import pytest
from click.testing import CliRunner
from jupyter_client.session import Session
from support import ROOT
from tornado.websocket import websocket_connect

from tilelab.classroom import start
from tilelab.classroom.sealing import untouched_release
from tilelab.cli import main

NOTEBOOKS = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture
def opened(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(start, "run_jupyterlab", lambda *arguments: calls.append(arguments))
    return calls


def test_it_copies_what_is_missing_and_overwrites_nothing(opened):
    Path("work").mkdir()
    Path("work", NOTEBOOKS[1]).write_text("my answers")
    result = CliRunner().invoke(main, ["start", "work"])
    assert f"{len(NOTEBOOKS) - 1} copied, 1 left as they were" in result.output
    assert sorted(path.name for path in Path("work").iterdir()) == NOTEBOOKS
    assert Path("work", NOTEBOOKS[1]).read_text() == "my answers"


def test_a_students_copy_is_plainly_not_run_and_is_still_the_release(opened):
    CliRunner().invoke(main, ["copy", "work"])
    for name in NOTEBOOKS:
        copy, shipped = (untouched_release(x / name) for x in (Path("work"), ROOT / "notebooks"))
        nbformat.validate(copy)
        assert [(x.source, x.metadata) for x in copy.cells] == [
            (x.source, x.metadata) for x in shipped.cells
        ]
        assert not any(x.get("outputs") or x.get("execution_count") for x in copy.cells)
        assert any(x.get("outputs") for x in shipped.cells)


@pytest.mark.parametrize(
    ("arguments", "folder", "options"),
    [
        ("", "tilelab-labs", ""),
        ("--port 8899", "tilelab-labs", "--port 8899"),
        ("--no-browser mine --port=1", "mine", "--no-browser --port=1"),
        ("--port 8899 a/b --ServerApp.base_url=/x", "a/b", "--port 8899 --ServerApp.base_url=/x"),
    ],
)
def test_options_pass_through(opened, arguments, folder, options):
    assert CliRunner().invoke(main, ["start", *arguments.split()]).exit_code == 0
    assert opened == [(Path(folder), options.split())]


def test_it_serves_jupyterlab_and_a_kernel_runs_a_cell(tmp_path):
    command = [shutil.which("tilelab", path=sysconfig.get_path("scripts"))]
    with browser.server(tmp_path, command) as details:
        local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url, token = details["url"], f"?token={details['token']}"
        assert b"jupyter-config-data" in local.open(f"{url}lab{token}").read()
        welcome = json.load(local.open(f"{url}api/contents/{start.WELCOME}{token}"))
        assert "Welcome to tilelab" in welcome["content"]["cells"][0]["source"]
        kernel = json.load(local.open(f"{url}api/kernels{token}", b"{}"))["id"]

        async def result_of(code):
            channels = await websocket_connect(f"ws{url[4:]}api/kernels/{kernel}/channels{token}")
            request = Session().msg("execute_request", {"code": code, "silent": False})
            await channels.write_message(json.dumps(request | {"channel": "shell"}, default=str))
            while True:
                reply = json.loads(await channels.read_message())
                if reply["msg_type"] in ("execute_result", "error"):
                    channels.close()
                    return reply["content"]

        cell = "import tilelab as tl\nf'王 {tl.cdiv(10, 4)}'"
        assert asyncio.run(asyncio.wait_for(result_of(cell), 300))["data"]["text/plain"] == "'王 3'"


@pytest.mark.skipif(sys.platform == "win32", reason="the command is typed into a POSIX shell")
def test_tilelab_is_a_command_in_jupyterlabs_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)  # as when the environment was never activated
    monkeypatch.setenv("HOME", str(tmp_path))
    with browser.server(tmp_path) as details:
        local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url, token = details["url"], details["token"]
        name = json.load(local.open(f"{url}api/terminals?token={token}", b"{}"))["name"]

        async def typed(line):
            address = f"ws{url[4:]}terminals/websocket/{name}?token={token}"
            terminal, shown = await websocket_connect(address), ""
            await terminal.write_message(json.dumps(["stdin", f"{line}; echo status $?\r"]))
            while not re.search(r"status \d", shown):
                shown += str(json.loads(await terminal.read_message())[1])
            terminal.close()
            return shown

        shown = asyncio.run(asyncio.wait_for(typed("tilelab calibrate --help && ls"), 90))
    assert "Usage: tilelab calibrate" in shown
    assert NOTEBOOKS[1] in shown


def test_any_folders_name_reaches_redirected_output(tmp_path):
    command = [sys.executable, "-m", "tilelab", "copy", tmp_path / "王伟"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "王伟: " in printed.decode()


def test_bad_folders(opened):
    Path("file").write_text("keep me")
    assert (
        "cannot put the notebooks in the folder file"
        in CliRunner().invoke(main, ["start", "file"]).output
    )
    assert "expected one folder, got 2" in CliRunner().invoke(main, ["start", "my", "labs"]).output
    assert (opened, Path("file").read_text()) == ([], "keep me")


def test_the_wheel_has_no_solutions_and_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        assert {name.split("/")[0].split("-")[0] for name in names} == {"tilelab"}
        assert "tilelab/hardware/h100.toml" in names
        assert not any(b"SOLUTION" in wheel.read(name) for name in names if name.endswith(".ipynb"))
        wheel.extractall(tmp_path / "site")
    code = "from tilelab.classroom import start; print(*start.bundled_notebooks(), sep='\\n')"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    packaged = (tmp_path / "site/tilelab/notebooks").resolve()
    assert [Path(line).resolve() for line in found.splitlines()] == [
        packaged / n for n in NOTEBOOKS
    ]

    work = classes.solved(ROOT / "labs/01_tiles_and_grids.py")
    (tmp_path / "ito.ipynb").write_text(json.dumps(work))
    for arguments in ["copy ../labs", "grade 01 ../ito.ipynb --out .."]:
        command = [sys.executable, "-m", "tilelab", *arguments.split()]
        subprocess.run(command, cwd=tmp_path / "site", check=True, capture_output=True)
    assert sorted(path.name for path in (tmp_path / "labs").iterdir()) == NOTEBOOKS
    marks = classes.grades(tmp_path)["ito"]
    assert marks["points"] == marks["possible"] != "0"
