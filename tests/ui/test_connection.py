"""The page says what is so when its server stops, freezes, changes, or wants a login again."""

import re
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.ui.browser import clone, generate, speak, visit, wait_for_stored
from tests.ui.servers import studio


def port_of(server):
    return urlsplit(server.url).port


def log_in(page, password):
    page.fill("input[type=text]", "ann")
    page.fill("input[type=password]", password)
    page.get_by_role("button", name=re.compile("Log ?in")).click()
    expect(page.locator("#speaker")).to_contain_text("Linda")


def test_a_stopped_server_and_then_another_engine_are_shown_and_the_work_stays(page, tts):
    with studio(tts) as server:
        visit(page, server.url)
        clone(page)
        page.fill("[name=seed]", "5")
        port = port_of(server)
    expect(page.locator(".engine")).to_have_attribute("data-state", "failed")
    expect(page.locator("#engine-notice")).to_contain_text("cannot be reached")

    with NanoTTS(engine="piper") as piper, studio(piper, port=port):
        piper.warmup()
        expect(page.locator("#engine")).to_contain_text("Piper")
        expect(page.locator("[name=seed]")).to_be_disabled()
        assert not speak(page).request.post_data_json.keys() & {"seed", "ref_audio"}
    with studio(tts, port=port):
        expect(page.locator("#engine")).to_contain_text("MOSS")
        assert speak(page).request.post_data_json.keys() >= {"seed", "ref_audio"}


def test_a_frozen_server_is_said_to_be_so(page, tts):
    with studio(tts) as server:
        visit(page, server.url)
        port = port_of(server)
    with socket.create_server(("127.0.0.1", port)):  # It takes connections, and answers none.
        page.fill("#text textarea", "Hi.")
        page.click("#generate")
        expect(page.locator("#engine-notice")).to_have_text("The server is not answering.")
        expect(page.locator("#status")).to_have_attribute("data-kind", "error")


def test_with_another_server_down_the_page_names_that_one_and_offers_no_saving(page):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    with NanoTTS(api_base=f"http://{address}") as tts, studio(tts) as server:
        tts.warmup()
        page.goto(server.url)
        expect(page.locator("#status")).to_contain_text("--api-base")
        expect(page.locator(".engine")).to_have_attribute("data-state", "failed")


def test_another_servers_want_of_a_key_is_not_taken_for_ours(page, tts):
    with studio(tts, api_key="sesame") as theirs, NanoTTS(api_base=theirs.url) as relay, studio(relay) as server:
        relay.warmup()
        page.goto(server.url)
        expect(page.locator("#engine-notice")).to_contain_text("NANO_TTS_API_BASE_KEY")
        assert generate(page).status == 401
        expect(page.locator("#pause")).to_be_disabled()
        expect(page.locator("#status")).to_contain_text("NANO_TTS_API_BASE_KEY")
        expect(page.locator("#key")).to_be_hidden()


def test_another_servers_saved_voices_speak_but_are_not_offered_for_removal(page, url, secret_voice):
    with NanoTTS(api_base=url) as tts, studio(tts) as server:
        tts.warmup()
        visit(page, server.url)
        page.select_option("#voice", secret_voice)
        speak(page)
        expect(page.locator("#remove-voice")).to_be_hidden()
        expect(page.locator("#edit-voice")).to_be_hidden()


def test_a_changed_key_is_asked_for_over_the_work_and_logging_out_clears_both(page, tts):
    with studio(tts, api_key="first") as server:
        page.goto(server.url)
        page.fill("#key", "first")
        page.press("#key", "Enter")
        speak(page, "A secret.")
        port = port_of(server)
    with studio(tts, api_key="second", port=port) as server:
        expect(page.locator("#key")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator("#engine")).to_have_text("Locked")
        page.click("#generate")
        page.fill("#key", "second")
        page.press("#key", "Enter")
        expect(page.locator("#takes li")).to_contain_text(["A secret."] * 2)

        (other := page.context.new_page()).goto(server.url)
        other.fill("#key", "second")
        other.press("#key", "Enter")
        expect(other.locator("#log-out")).to_be_visible()
        page.once("dialog", lambda dialog: dialog.accept())
        with page.expect_event("load"):
            page.click("#log-out")
        expect(page.locator("#key")).to_be_visible()
        expect(other.locator("#key")).to_be_visible()
        assert not re.search("secret|second", wait_for_stored(page, takes=0, files=0)["text"])


@pytest.mark.parametrize("way_out", ["button", "address"])
def test_an_ended_login_is_renewed_over_the_work_and_logging_out_clears_it(page, tts, way_out):
    with studio(tts, auth="ann:sesame") as server:
        page.goto(url := server.url)
        log_in(page, "sesame")
        speak(page, "A secret.")
        port = port_of(server)
    with studio(tts, auth="ann:sesame", port=port):
        page.fill("[name=username]", "ann")
        for password, is_right in (("wrong", False), ("sesame", True)):
            page.fill("[name=password]", password)
            page.press("[name=password]", "Enter")
            expect(page.get_by_text("That login was not accepted.")).to_be_visible(visible=not is_right)
        speak(page, None)
    with studio(tts, auth="ann:sesame", port=port):
        page.goto(url)
        log_in(page, "sesame")
        expect(page.locator("#takes li")).to_contain_text(["A secret."] * 2)

        page.once("dialog", lambda dialog: dialog.accept())
        page.click("#log-out") if way_out == "button" else page.goto(f"{url}logout")
        expect(page.locator("#generate")).to_have_count(0)
        assert "secret" not in wait_for_stored(page, takes=0, files=0)["text"]
        log_in(page, "sesame")
        expect(page.locator("#text textarea")).to_be_empty()
