"""The page says what is so when its server stops, freezes or changes."""

import socket

import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
from tests.ui.browser import clone, generate, speak, visit
from tests.ui.servers import port_of, studio


@pytest.mark.slow
def test_a_stopped_server_and_then_another_engine_are_shown_and_the_work_stays(page, tts):
    with studio(tts) as server:
        visit(page, server.url)
        clone(page)
        page.fill("[name=seed]", "5")
        port = port_of(server)
    expect(page.locator(".engine")).to_have_attribute("data-state", "failed")
    expect(page.locator("#engine-notice")).to_contain_text("cannot be reached")

    plain = FakeEngine(name="piper", unsupported={"seed": "It cannot sample.", "ref_audio": "It cannot clone."})
    with NanoTTS(engine=plain) as piper, studio(piper, port=port):
        piper.warmup()
        expect(page.locator("#engine")).to_contain_text("Piper")
        expect(page.locator("[name=seed]")).to_be_disabled()
        assert not speak(page).request.post_data_json.keys() & {"seed", "ref_audio"}
    with studio(tts, port=port):
        expect(page.locator("#engine")).to_contain_text("fake")
        assert speak(page).request.post_data_json.keys() >= {"seed", "ref_audio"}


@pytest.mark.slow
def test_a_frozen_server_is_said_to_be_so(page, tts):
    with studio(tts) as server:
        visit(page, server.url)
        port = port_of(server)
    with socket.create_server(("127.0.0.1", port)):  # It takes connections, and answers none.
        page.fill("#text textarea", "Hi.")
        page.click("#generate")
        expect(page.locator("#engine-notice")).to_have_text("The server is not answering.")
        expect(page.locator("#status")).to_have_attribute("data-kind", "error")


@pytest.mark.slow
def test_with_another_server_down_the_page_names_that_one_and_offers_no_saving(page):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    with NanoTTS(api_base=f"http://{address}") as tts, studio(tts) as server:
        tts.warmup()
        page.goto(server.url)
        expect(page.locator("#status")).to_contain_text("--api-base")
        expect(page.locator(".engine")).to_have_attribute("data-state", "failed")


@pytest.mark.slow
def test_another_servers_want_of_a_key_is_not_taken_for_ours(page, tts):
    with studio(tts, api_key="sesame") as theirs, NanoTTS(api_base=theirs.url) as relay, studio(relay) as server:
        relay.warmup()
        page.goto(server.url)
        expect(page.locator("#engine-notice")).to_contain_text("NANO_TTS_API_BASE_KEY")
        assert generate(page).status == 401
        expect(page.locator("#pause")).to_be_disabled()
        expect(page.locator("#status")).to_contain_text("NANO_TTS_API_BASE_KEY")
        expect(page.locator("#key")).to_be_hidden()


@pytest.mark.slow
def test_another_servers_saved_voices_speak_but_are_not_offered_for_removal(page, url, secret_voice):
    with NanoTTS(api_base=url) as tts, studio(tts) as server:
        tts.warmup()
        visit(page, server.url)
        page.select_option("#voice", secret_voice)
        speak(page)
        expect(page.locator("#remove-voice")).to_be_hidden()
        expect(page.locator("#edit-voice")).to_be_hidden()
        expect(page.locator("#cannot-save")).to_contain_text("--api-base")
