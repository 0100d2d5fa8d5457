"""A real drag in JupyterLab under Chromium: python benchmarks/browser_drag.py [--screenshot PNG]

It drags a slider across and back faster than frames can be drawn, and reports how many frames
were drawn and how soon after the release the last one came.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

WATCH = """image => {
    window.frames_at = [];
    image.addEventListener('load', () => frames_at.push(performance.now()));
    document.addEventListener('mouseup', () => { window.released = performance.now(); }, true);
}"""


def main(screenshot):
    import browser

    with (
        tempfile.TemporaryDirectory() as folder,
        browser.server(Path(folder)) as details,
        browser.page_on(details, height=820) as page,
    ):
        browser.run_all(page)
        notebook = browser.front(page)
        picture = browser.scroll_to(page, notebook.locator("img.widget-image"))
        sliders = notebook.locator(".widget-slider")
        picture.evaluate(WATCH)
        lags, drawn = [], 0
        for start, stop in [(0.3, 1.0), (1.0, 0.3)] * 5:
            page.evaluate("frames_at.length = 0")
            browser.drag(page, sliders.nth(0), start, stop, steps=12)
            time.sleep(1)
            lags.append(max(0, page.evaluate("frames_at.at(-1) - released")))
            drawn += page.evaluate("frames_at.length")
        print(f"{len(lags)} drags over 13 values each: {drawn / len(lags):.1f} frames a drag")
        print(f"last frame: median {statistics.median(lags):.0f} ms, most {max(lags):.0f} ms")
        if screenshot:
            browser.drag(page, sliders.nth(0), 0.4, 0.88, steps=30)
            browser.drag(page, sliders.nth(1), 0.7, 0.82, steps=10)
            page.get_by_role("button", name="No", exact=True).click()  # to Jupyter's offer of news
            time.sleep(1.5)
            notebook.locator(".jp-CodeCell").screenshot(path=screenshot)


if __name__ == "__main__":
    main(sys.argv[2] if sys.argv[1:2] == ["--screenshot"] else None)
