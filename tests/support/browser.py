"""Headless Chromium, driven through the labels and texts on the page."""
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import (ElementClickInterceptedException,
                                        ElementNotInteractableException,
                                        StaleElementReferenceException)
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from broker import reserve_port, wait_until

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
]
RERENDER_ERRORS = (
    StaleElementReferenceException,
    ElementNotInteractableException,
    ElementClickInterceptedException,
)

# The layout can shift between locating an element and clicking it. This script cancels a click
# that misses the element.
GUARD_CLICK = """
const [target] = arguments;
window.clickGuard?.abort();
const clickGuard = window.clickGuard = new AbortController();
addEventListener('click', (event) => {
    clickGuard.hit = target.contains(event.target);
    clickGuard.abort();
    if (!clickGuard.hit) {
        event.stopImmediatePropagation();
        event.preventDefault();
    }
}, {capture: true, signal: clickGuard.signal});
"""

RECORD_CALLS = """
const originalFetch = fetch;
window.calls = [];
window.fetch = (url, options) => {
    if (url !== 'api/flows')
        calls.push(url.slice('api/'.length));
    return originalFetch(url, options);
};
"""


class Browser:
    def __init__(self, directory):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (
            CHROMIUM_FLAGS
            + [f"--user-data-dir={directory}"]
            + ["--no-sandbox"] * (os.geteuid() == 0)
        ):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver"), port=reserve_port()), options=options)

    def wait_until(self, condition, description):
        """Polls `condition`, and retries if an element was re-rendered during the check."""
        def check_condition():
            try:
                return condition()
            except RERENDER_ERRORS:
                return None
        try:
            return wait_until(check_condition, description)
        except TimeoutError as error:
            raise AssertionError(f"{error}; the page shows:\n{self.text}") from None

    @property
    def text(self):
        return self.driver.find_element(By.TAG_NAME, "body").text

    def wait_for_text(self, text):
        self.wait_until(lambda: text in self.text, f"the text {text!r}")

    def find_visible(self, selector):
        """Returns the visible matches of `selector`: XPath if it starts with / or (, else CSS."""
        elements = self.driver.find_elements(
            By.XPATH if selector[0] in "/(" else By.CSS_SELECTOR, selector)
        return elements and self.driver.execute_script(
            "return arguments[0].filter((node) => "
            "node.checkVisibility({visibilityProperty: true}))",
            elements)

    def get_texts(self, selector):
        """Waits until `selector` has visible matches, and returns their texts."""
        return self.wait_until(
            lambda: [element.text for element in self.find_visible(selector)], selector
        )

    def wait_for_texts(self, selector, *texts):
        self.wait_until(
            lambda: tuple(element.text for element in self.find_visible(selector)) == texts,
            f"{selector} to read {texts}",
        )

    def apply_action(self, selector, action):
        """Calls `action` on the last visible match of `selector`, since a dialog follows its page.

        Waits while that element is busy, and retries if `action` returns False.
        """
        def try_action():
            elements = [element for element in self.find_visible(selector) if element.is_enabled()]
            # No sticky bar covers the centre of the viewport.
            return elements and self.driver.execute_script(
                "arguments[0].scrollIntoView({block: 'center'});"
                "return !arguments[0].matches('[aria-busy=true], [aria-disabled=true]')",
                elements[-1]) and action(elements[-1]) is not False
        self.wait_until(try_action, selector)

    def click_selector(self, selector):
        def try_click(element):
            self.driver.execute_script(GUARD_CLICK, element)
            element.click()
            return self.driver.execute_script("clickGuard.abort(); return clickGuard.hit === true")
        self.apply_action(selector, try_click)

    @staticmethod
    def get_button_xpath(label):
        return (f'//*[self::button or self::a or self::summary]'
                f'[normalize-space()="{label}" or @aria-label="{label}"]')

    def click(self, label):
        self.click_selector(self.get_button_xpath(label))

    def double_click(self, label, between, second_click_count=2):
        """Clicks twice at one point, and calls `between` in between.

        With a `second_click_count` of 1, the browser reports two single clicks.
        """
        points = []
        self.apply_action(
            self.get_button_xpath(label),
            lambda element: points.append(
                self.driver.execute_script(
                    "const box = arguments[0].getBoundingClientRect();"
                    "return {x: box.x + box.width / 2, y: box.y + box.height / 2}",
                    element,
                )
            ),
        )

        def click_at_point(click_count):
            for event in "mousePressed", "mouseReleased":
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": event, "button": "left", "clickCount": click_count, **points[-1]})
        click_at_point(1)
        between()
        click_at_point(second_click_count)

    def record_calls(self):
        """Returns a function that lists the API calls made from now on, except status polls."""
        self.driver.execute_script(RECORD_CALLS)
        return lambda: self.driver.execute_script("return calls")

    @staticmethod
    def get_field_xpath(label):
        return f'//*[@id=//label[normalize-space()="{label}"]/@for or @aria-label="{label}"]'

    def fill(self, label, text):
        self.apply_action(self.get_field_xpath(label), lambda field: field.send_keys(
            Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, str(text)))

    def type_keys(self, label, *keys):
        """Types `keys` into the field, at its end unless `keys` move the cursor."""
        self.apply_action(self.get_field_xpath(label), lambda field: field.send_keys(
            Keys.CONTROL, Keys.END, Keys.NULL, *keys))

    def paste(self, label, text):
        """Replaces the field's value with `text`, through the clipboard."""
        self.driver.execute_cdp_cmd("Browser.grantPermissions",
                                    {"permissions": ["clipboardSanitizedWrite"]})
        self.click_selector(self.get_field_xpath(label))
        self.driver.execute_script("return navigator.clipboard.writeText(arguments[0])", text)
        self.driver.switch_to.active_element.send_keys(Keys.CONTROL, "a", "v")

    def select_option(self, label, option):
        self.apply_action(
            f'{self.get_field_xpath(label)}[option[normalize-space()="{option}"]]',
            lambda field: Select(field).select_by_visible_text(option),
        )

    def toggle(self, label):
        self.click_selector(self.get_field_xpath(label))

    def get_script_errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
