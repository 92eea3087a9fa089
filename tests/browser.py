"""Drives the console in headless Chromium. Its tests and its screenshot share this."""

from __future__ import annotations

from typing import Any

from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from tests.harness import until

SWITCHES = [
    "--headless=new",
    "--no-sandbox",  # it cannot start as root or in most containers
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-lcd-text",
    "--window-size=1280,1100",
    # Nothing but the daemon is reached.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    """Elements are named by CSS selectors."""

    def __init__(self) -> None:
        options: Any = ChromeOptions()
        for switch in SWITCHES:
            options.add_argument(switch)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver: Any = Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def __enter__(self) -> Browser:
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def script(self, source: str, *arguments: object) -> Any:
        return self.driver.execute_script(source, *arguments)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        source = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return list(self.script(source, selector))

    def text(self, selector: str) -> str:
        return "".join(self.texts(selector))

    def awaits(self, selector: str, words: str) -> str:
        """Returns the element's text, once the words are in it."""
        try:
            until(lambda: words in self.text(selector), 30)
        except AssertionError:
            page = self.find("body").text
            raise AssertionError(f"{selector} never said {words!r}:\n{page}") from None
        return self.text(selector)

    def enter(self, **fields: object) -> None:
        """Sets fields by name, with no events. Typing is slow, and cannot give every character."""
        for name, value in fields.items():
            self.script("arguments[0].value = arguments[1]", self.find(f"[name={name}]"), value)

    def choose(self, selector: str, option: str) -> None:
        menu: Any = Select(self.find(selector))
        menu.select_by_visible_text(option)

    def emulate(self, width: int, height: int, scheme: str = "light") -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def errors(self) -> list[str]:
        """Exceptions and breaches of the security policy since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["source"] != "network"]
