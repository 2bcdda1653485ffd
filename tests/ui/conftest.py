import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.ui import servers
from tests.ui.browser import CLIP, chromium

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


@pytest.fixture(scope="package")
def tts(tiny, tmp_path_factory):
    """The MOSS engine on a tiny checkpoint, with a store of voices of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NANO_TTS_HOME", str(tmp_path_factory.mktemp("studio")))
        tts = NanoTTS(**tiny, engine="moss", device="cpu", threads=1)
    with tts:
        tts.warmup()
        yield tts


@pytest.fixture(scope="package")
def url(tts):
    with servers.studio(tts) as studio:
        yield studio.url


@pytest.fixture
def secret_voice(tts):
    """The name of a voice that the owner has saved."""
    yield tts.voices.add("Grandmother", CLIP).name
    tts.voices.remove("Grandmother")
