"""Nothing that the user has made is lost to a reload, and all of it can be cleared."""

import json

import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
from tests.ui.browser import (
    clone,
    download,
    generate,
    reload,
    set_up,
    speak,
    visit,
    wait_for_stored,
)
from tests.ui.engine import ENDLESS
from tests.ui.servers import studio


def with_limit(page, before, after):
    def lower(route):
        source = (response := route.fetch()).text()
        assert before in source
        route.fulfill(response=response, body=source.replace(before, after))

    page.route("**/takes.js", lower)


def test_everything_survives_a_reload_and_a_closed_tab(page, url):
    visit(page, url)
    set_up(page)
    sent = speak(page, None).request.post_data_json
    sound = download(page)
    wait_for_stored(page, takes=1)
    reload(page)
    later = page.context.new_page()
    page.close()
    visit(later, url)
    expect(later.locator("#takes li")).to_have_count(1)
    expect(later.locator("#script")).to_have_text("SQL kostet 5 Euro.")
    expect(later.locator("#text textarea")).to_have_value("SQL kostet 5 Euro.")
    expect(later.locator("#clip-notices")).to_contain_text("will be used")
    assert download(later) == sound
    later.click("#pause")
    expect(later.locator("#status")).to_contain_text("Done")
    assert speak(later, None).request.post_data_json == sent
    later.uncheck("#use-clip")
    expect(later.locator("#speaker")).to_contain_text("Cori")


@pytest.mark.slow
def test_a_take_that_is_still_coming_survives_a_reload(page, url):
    visit(page, url)
    generate(page, ENDLESS)
    wait_for_stored(page, takes=1)
    reload(page)
    expect(page.locator("#takes li")).to_contain_text("stopped early")
    assert download(page)


@pytest.mark.slow
def test_two_tabs_keep_their_own_drafts_and_share_the_takes(page, url):
    other = page.context.new_page()
    visit(page, url)
    visit(other, url)
    page.fill("#text textarea", "Mine.")
    clone(page)
    speak(other, "Theirs.")
    expect(page.locator("#takes li")).to_contain_text(["Theirs."])
    page.goto(f"{url}health")
    other.get_by_role("button", name="Remove").click()
    wait_for_stored(other, takes=0, files=1)
    page.go_back()
    expect(page.locator("#text textarea")).to_have_value("Mine.")
    expect(page.locator("#speaker")).to_contain_text("Clone of me.wav")
    expect(page.locator("#takes li")).to_have_count(0)

    page.close()
    other.fill("#text textarea", "Theirs, and newer.")
    other.select_option("#other-drafts", label="Mine.")
    expect(other.locator("#speaker")).to_contain_text("Clone of me.wav")
    expect(other.locator("#other-drafts option")).to_have_text(["Drafts…", "Theirs, and newer."])


def test_a_draft_of_the_first_release_opens_and_its_mode_is_sent_only_where_it_is_offered(page, url):
    def open_draft(address):
        page.goto(f"{address}health")
        draft = {"savedAt": 1, "text": "Hi.", "voice": "Cori", "options": {"mode": "continuation", "speed": "1.5"}}
        page.evaluate("(draft) => (localStorage['nano-tts / draft 1'] = draft)", json.dumps(draft))
        visit(page, address)
        page.click("#advanced summary")
        sent = speak(page, None).request.post_data_json
        assert (sent["input"], sent["voice"], sent["speed"]) == ("Hi.", "Cori", 1.5)
        return sent.get("mode"), page.locator("[name=mode]").is_visible(), page.locator("#unsupported").is_visible()

    assert open_draft(url) == ("continuation", True, False)
    with NanoTTS(engine=FakeEngine(unsupported={"mode": "It cannot continue."})) as tts, studio(tts) as server:
        tts.warmup()
        assert open_draft(server.url) == (None, False, False)


@pytest.mark.slow
def test_a_damaged_draft_gives_what_is_whole_of_it(page, url):
    visit(page, url)
    for draft in ("null", "{", '{"options": null, "text": 5}', '{"cast": {"a": 1}, "clip": {}, "text": "Ann: Hi."}'):
        page.evaluate("(draft) => (localStorage['nano-tts / draft 1'] = draft)", draft)
        reload(page)
        expect(page.locator("#generate")).to_be_visible()
    expect(page.locator("#text textarea")).to_have_value("Ann: Hi.")


@pytest.mark.slow
def test_a_recording_outlasts_a_server_that_cannot_be_reached(page, url):
    visit(page, url)
    page.click("#record")
    page.wait_for_function("document.querySelector('#record').textContent.match(/0:0[3-9]|0:[1-3]/)")
    page.context.set_offline(True)
    expect(page.locator("#engine")).to_have_text("Not connected")
    page.click("#record")
    expect(page.locator("#clip-warning")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("#clip-notices")).to_contain_text("will be used")
    expect(page.locator("#clip-total")).not_to_have_text("of 0:01")


@pytest.mark.slow
def test_clearing_leaves_nothing_in_any_tab(page, url):
    other = page.context.new_page()
    visit(page, url)
    clone(page)
    speak(page, "A secret.")
    visit(other, url)
    page.once("dialog", lambda dialog: dialog.accept())
    with other.expect_event("load"), page.expect_event("load"):
        page.click("#clear")
    for tab in (page, other):
        expect(tab.locator("#speaker")).to_contain_text("Automatic")
        expect(tab.locator("#text textarea")).to_be_empty()
        assert "secret" not in wait_for_stored(tab, takes=0, files=0)["text"]


@pytest.mark.parametrize("limit", [("MAX_TAKES = 20", "MAX_TAKES = 2"), ("2 ** 30", "3.5 * 5 * 15360")])
@pytest.mark.slow
def test_a_take_goes_only_with_notice_and_never_if_it_is_kept(page, url, limit):
    with_limit(page, *limit)
    page.add_init_script("navigator.storage.persist = async () => (window.isAskedToPersist = true)")
    visit(page, url)
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "5")
    takes = page.locator("#takes li")
    speak(page, "Kept.")
    takes.get_by_role("button", name="Keep").click()
    assert page.evaluate("window.isAskedToPersist")
    speak(page, "Second.")
    speak(page, "Third.")
    expect(takes.nth(1)).to_contain_text("Goes next")
    generate(page, "Fourth.")
    expect(page.locator("#takes-note")).to_contain_text("Removed “Second.” to make room")
    wait_for_stored(page, takes=3, files=3)
    page.click("#put-back")
    expect(takes).to_contain_text(["Fourth.", "Third.", "Second.", "Kept."])

    takes.last.get_by_role("button", name="Remove").dblclick()
    expect(takes).to_have_count(3)
    page.click("#undo")
    expect(takes.last.get_by_role("button", name="Keep")).to_have_attribute("aria-pressed", "true")


@pytest.mark.slow
def test_a_browser_that_refuses_storage_still_speaks_and_says_so(page, url):
    page.add_init_script("""
      for (const name of ["indexedDB", "localStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("Blocked", "SecurityError"); } });
      }
    """)
    visit(page, url)
    speak(page)
    expect(page.locator("#takes-note")).to_contain_text("refuses storage")
    expect(page.locator("#takes li")).to_contain_text("Not stored")
    assert download(page)
