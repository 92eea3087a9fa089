"""Makes the README's picture of the console, from a daemon that is running jobs.

Usage: python3 -m scripts.screenshot
"""

import io

from PIL import Image

from tests.browser import Browser
from tests.harness import ENDLESS, ROOT, Daemon

WIDTH = 1280


def use_every_panel(daemon: Daemon, browser: Browser) -> None:
    daemon.post("faults", kind="illegal_address")
    browser.driver.get(daemon.url)
    browser.awaits("#image-summary", "Filtered")
    browser.find("#compute-seed").send_keys("1")
    browser.find("#compute-run").click()
    browser.awaits("#compute-summary", "Computed")
    browser.choose("#example", "European options")
    browser.enter(seed=1)
    browser.find("#run").click()
    browser.awaits("#formula-summary", "stopped")


def main() -> None:
    with Daemon("--allow-faults", backend="auto") as daemon, Browser() as browser:
        browser.emulate(WIDTH, 600)
        use_every_panel(daemon, browser)
        job = daemon.submit("montecarlo", ENDLESS)
        browser.awaits("#running", "1")
        browser.emulate(WIDTH, browser.script("return document.body.scrollHeight"))
        picture = Image.open(io.BytesIO(browser.driver.get_screenshot_as_png()))
        daemon.call("DELETE", job)
    # A palette keeps the file small. Refining the palette by k-means keeps the pale shades apart.
    small = picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(ROOT / "docs/pictures/console.png", optimize=True)


if __name__ == "__main__":
    main()
