"""The real thing: `tilelab start`, JupyterLab in Chromium, a lab and a slider."""

import os
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import browser
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=90_000)
pytestmark = pytest.mark.skipif(
    not browser.CHROMIUM and not os.getenv("CI"), reason="no Chromium on PATH"
)


def test_a_new_user_runs_a_lab_and_drags_a_slider(tmp_path):
    assert browser.CHROMIUM, "CI needs Chromium on PATH"
    with browser.server(tmp_path) as details, browser.page_on(details) as page:
        expect(page.get_by_role("heading", name="Welcome to tilelab")).to_be_visible()
        assert urlsplit(details["url"]).hostname in ("localhost", "127.0.0.1")
        with pytest.raises(urllib.error.HTTPError, match="403"):  # without the token
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                details["url"] + "api/contents"
            )

        page.get_by_role("link", name="03 Traffic and capacity").click()
        expect(page.get_by_role("heading", name="Lab 03")).to_be_visible()
        browser.run_all(page)
        notebook = browser.front(page)
        picture = browser.scroll_to(page, notebook.locator("img.widget-image"))
        expect(notebook.get_by_text("Counted: 768 programs")).to_be_visible()
        browser.wait_for(lambda: picture.evaluate("e => e.naturalWidth"), "the first frame")
        before = picture.screenshot()

        browser.drag(page, notebook.locator(".widget-slider", has_text="tile m"), 0.4, 1.0, 30)
        expect(notebook.get_by_text("Counted: 24 programs")).to_be_visible()
        browser.wait_for(lambda: picture.screenshot() != before, "a new frame")
        assert notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0


def test_a_saved_explorer_asks_to_be_run_again_after_a_restart(tmp_path):
    browser.write_notebook(tmp_path, "import tilelab as tl\ntl.explore.matmul()")
    with browser.server(tmp_path) as details, browser.page_on(details, notebook="a.ipynb") as page:
        browser.run_all(page)
        expect(page.get_by_text("Counted: 1,849 programs")).to_be_visible()
        page.keyboard.press("ControlOrMeta+s")
        saved = tmp_path / "labs/a.ipynb"
        browser.wait_for(lambda: b"model_id" in saved.read_bytes(), "the save")

        kernels, token = f"{details['url']}api/kernels", {"token": details["token"]}
        (kernel,) = page.request.get(kernels, params=token).json()
        assert page.request.post(f"{kernels}/{kernel['id']}/restart", params=token).ok
        page.reload()
        lost = page.get_by_text("model not found")
        expect(lost).to_be_attached()
        expect(lost).to_be_hidden()
        instead = "e => (s => [s.content, s.visibility])(getComputedStyle(e, '::before'))"
        assert lost.evaluate(instead) == ['"Run this cell again to use the sliders."', "visible"]
        assert lost.bounding_box()["height"] > 10
        browser.run_all(page)
        expect(page.get_by_text("Counted: 1,849 programs")).to_be_visible()
