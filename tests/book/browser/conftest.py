import shutil

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ["google-chrome", "chromium", "chromium-browser"]


@pytest.fixture(scope="session")
def browser():
    executable_path = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert executable_path, f"none of {BROWSERS} is on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)
