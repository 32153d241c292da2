"""Headless Chromium, from PATH, that can reach nothing but loopback."""

import shutil
from contextlib import contextmanager, suppress

from playwright.sync_api import TimeoutError as NoAnswer
from playwright.sync_api import sync_playwright

FLAGS = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def browser_page(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(**options)
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def submit(page, button, url):
    """The server's answer. A click that sends nothing or gets a 503, as on a busy machine, is made again."""
    for _ in range(4):
        with suppress(NoAnswer):
            with page.expect_request(url, timeout=30_000) as sent:
                page.get_by_role("button", name=button).click()
            if sent.value.response().status != 503:
                break
    answer = sent.value.response()
    assert answer.ok, answer.text()
    return answer.json()
