import pytest
from playwright.sync_api import expect

from tests.ui.browser import chromium

PATIENCE_MS = 60_000


# Playwright keeps an event loop running in this thread, so it must end before tests that call asyncio.run.
@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A fresh visitor's tab. An uncaught exception in it fails the test."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        errors = []
        context.on("weberror", lambda event: errors.append(event.error))
        yield context.new_page()
        assert not errors
