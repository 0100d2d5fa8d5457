"""The site builds without a warning, fits a phone, has a search, and needs no network."""

import os
import re
import subprocess
import sys

import browser
import pytest
from answers import LABS
from playwright.sync_api import sync_playwright
from support import ROOT

import tilelab as tl


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "website", folder], cwd=ROOT, check=True)
    return folder


def test_the_menu_is_ordered_by_reader_and_has_every_page(site):
    front = (site / "index.html").read_text("utf-8")
    readers = re.findall(r'class="caption-text">(.*?)<', front)
    assert readers == ["For students", "For instructors", "For contributors"]
    for page in [*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]:
        assert f'href="{page.parent.name}/{page.stem}.html"' in front


def test_the_labs_have_pictures_and_no_solutions(site):
    for source in LABS.values():
        page = (site / f"notebooks/{source.stem}.html").read_text("utf-8")
        assert "_images/" in page
        assert "SOLUTION" not in page


def test_every_explorer_and_every_export_is_there(site):
    explorers = (site / "explorers/index.html").read_text("utf-8")
    assert all(f"_images/{name}.png" in explorers for name in tl.explore.__all__)
    reference = (site / "reference/tilelab.html").read_text("utf-8")
    functions = [name for name in tl.__all__ if callable(getattr(tl, name))]
    assert [name for name in functions if f'id="tilelab.{name}"' not in reference] == []


@pytest.mark.skipif(not browser.CHROMIUM and not os.getenv("CI"), reason="no Chromium on PATH")
def test_on_a_phone_with_no_network(site):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=browser.CHROMIUM, args=browser.OFFLINE
        )
        page = chromium.new_page(viewport={"width": 390, "height": 800}, offline=True)
        asked, too_wide = [], []
        page.on("request", lambda request: asked.append(request.url))
        for file in sorted(site.rglob("*.html")):
            page.goto(file.as_uri())
            if page.evaluate("document.documentElement.scrollWidth") > 390:
                too_wide.append(file.name)
        page.goto(f"{(site / 'search.html').as_uri()}?q=halo")
        page.locator("#search-results a[href*='language.html']").first.wait_for()
    assert too_wide == []
    assert [url for url in asked if not url.startswith(("file:", "data:"))] == []
