"""Driving `tilelab start` in Chromium, for the browser test and the README's screenshot."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time

import nbformat
from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def write_notebook(folder, *sources):
    """labs/a.ipynb, with a code cell for each source."""
    (folder / "labs").mkdir()
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=metadata), folder / "labs/a.ipynb"
    )


@contextlib.contextmanager
def server(folder, command=(sys.executable, "-m", "tilelab")):
    """Run `tilelab start` in `folder`, apart from the user's own Jupyter. Gives its details."""
    homes = ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(folder / name) for name in homes}
    options = ["--no-browser", "--port", "0", "--allow-root", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]

    def details():
        assert process.poll() is None, (folder / "log").read_text("utf-8", "replace")
        for file in (folder / homes[0]).glob("jpserver-*.json"):
            # It may be half written, and it is written before the server listens.
            with contextlib.suppress(ValueError, OSError):
                found = json.loads(file.read_bytes())
                socket.create_connection(("localhost", found["port"])).close()
                return found

    with open(folder / "log", "w") as log:
        start = [*command, "start", "labs", *options]
        process = subprocess.Popen(start, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            yield wait_for(details, "JupyterLab to start", 300)
        finally:
            process.terminate()
            process.wait(30)


@contextlib.contextmanager
def page_on(details, width=1280, height=900, density=1, notebook=None):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        viewport = {"width": width, "height": height}
        page = browser.new_page(viewport=viewport, device_scale_factor=density)
        page.set_default_timeout(60_000)
        path = f"lab/tree/{notebook}" if notebook else ""
        page.goto(f"{details['url']}{path}?token={details['token']}")
        yield page
        browser.close()


def front(page):
    """The notebook whose tab is selected."""
    tab = page.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current")
    return page.locator(f"[id='{tab.get_attribute('data-id')}']")


def run_all(page):
    """Run the notebook that is in front, once its kernel is ready."""
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()


def scroll_to(page, target):
    """JupyterLab builds only the cells near the viewport, so scroll until `target` is there."""
    scroller = front(page).locator(".jp-WindowedPanel-outer")
    at_end = "e.scrollTop + e.clientHeight + 1 >= e.scrollHeight"
    onwards = f"e => e.scrollTop = {at_end} ? 0 : e.scrollTop + 500"

    def found():
        return target.first.is_visible() or scroller.evaluate(onwards) is None

    wait_for(found, str(target))
    target.first.evaluate("e => e.scrollIntoView({block: 'center'})")
    return target.first


def drag(page, slider, start, stop, steps):
    """Drag a slider's handle between two fractions of its track."""
    track = slider.locator(".noUi-base").bounding_box()
    slider.locator(".noUi-handle").hover()
    page.mouse.down()
    y = track["y"] + track["height"] / 2
    page.mouse.move(track["x"] + start * track["width"], y)
    page.mouse.move(track["x"] + stop * track["width"], y, steps=steps)
    page.mouse.up()
