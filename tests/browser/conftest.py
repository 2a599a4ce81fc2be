import pytest
from playwright.sync_api import sync_playwright

from support.browser import CHROMIUM, launch


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright)
