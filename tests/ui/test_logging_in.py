"""A key or a login is asked for over the work, which stays until its owner logs out."""

import re

import pytest
from playwright.sync_api import expect

from tests.ui.browser import generate, speak, wait_for_stored
from tests.ui.servers import port_of, studio


def log_in(page, password):
    page.fill("input[type=text]", "ann")
    page.fill("input[type=password]", password)
    page.get_by_role("button", name=re.compile("Log ?in")).click()
    expect(page.locator("#speaker")).to_contain_text("Automatic")
    expect(page.locator("#voice")).to_contain_text("Linda")


def test_the_work_is_hidden_until_the_key_is_given_and_what_is_typed_next_goes_to_the_text(page, tts):
    with studio(tts, api_key="sesame") as server:
        page.goto(server.url)
        page.click("#key")
        page.keyboard.press("Escape")
        expect(page.locator("#log-out")).to_be_visible()
        expect(page.locator("#text textarea")).to_be_hidden()
        page.click("#log-in")
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        reply = generate(page, "Typed at once.")
        assert (reply.status, reply.request.post_data_json["input"]) == (200, "Typed at once.")


@pytest.mark.slow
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
@pytest.mark.slow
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
