from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.ui import servers
from tests.ui.browser import CLIP, chromium
from tests.ui.engine import HeldEngine

PATIENCE_MS = 60_000


# Playwright keeps an event loop running in this thread, so it must end before tests that call asyncio.run.
@pytest.fixture(scope="package")
def profile():
    """One browser for all tests, since the page loads in half the time once Gradio's scripts are in its cache."""
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser, browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.new_page()  # It keeps the window open between tests.
        yield context


@pytest.fixture(scope="package")
def used_origins(profile):
    origins = set()

    def note(frame):
        if (url := urlsplit(frame.url)).scheme == "http":
            origins.add(f"http://{url.netloc}")

    profile.on("framenavigated", note)
    return origins


@pytest.fixture
def page(profile, used_origins):
    """A new visitor's tab, with no cookies and nothing stored. An uncaught exception in it fails the test."""
    tab = profile.new_page()
    tools = profile.new_cdp_session(tab)
    while used_origins:
        tools.send("Storage.clearDataForOrigin", {"origin": used_origins.pop(), "storageTypes": "all"})
    tools.detach()
    profile.clear_cookies()
    with noting(profile, "weberror", lambda event: event.error) as errors:
        yield tab
    for each in profile.pages[1:]:
        each.close()
    profile.set_offline(False)
    assert not errors


@pytest.fixture
def requests(page):
    """The address of every request that the browser makes."""
    with noting(page.context, "request", lambda request: request.url) as urls:
        yield urls


@contextmanager
def noting(context, event, describe):
    noted = []

    def note(given):
        noted.append(describe(given))

    context.on(event, note)
    yield noted
    context.remove_listener(event, note)


@contextmanager
def warm(folder, **arguments):
    """A `NanoTTS` with a store of voices of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NANO_TTS_HOME", str(folder))
        tts = NanoTTS(**arguments)
    with tts:
        tts.warmup()
        yield tts


@pytest.fixture(scope="package")
def shared_engine():
    return HeldEngine()


@pytest.fixture
def engine(shared_engine):
    """That of `tts`, with nothing spoken yet."""
    shared_engine.spoken.clear()
    yield shared_engine
    shared_engine.held = ()


@pytest.fixture(scope="package")
def tts(shared_engine, tmp_path_factory):
    with warm(tmp_path_factory.mktemp("studio"), engine=shared_engine) as tts:
        yield tts


@pytest.fixture(scope="package")
def url(tts):
    with servers.studio(tts) as studio:
        yield studio.url


@pytest.fixture(scope="package")
def moss(tiny, tmp_path_factory):
    """The MOSS engine on a tiny checkpoint, for the few tests in which the model matters."""
    with warm(tmp_path_factory.mktemp("moss"), **tiny, engine="moss", device="cpu", threads=1) as tts:
        yield tts


@pytest.fixture(scope="package")
def moss_url(moss):
    with servers.studio(moss) as studio:
        yield studio.url


@pytest.fixture
def secret_voice(tts):
    """The name of a voice that the owner has saved."""
    yield tts.voices.add("Grandmother", CLIP).name
    tts.voices.remove("Grandmother")
