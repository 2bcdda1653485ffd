"""Nothing that the user has made is lost to a reload or a slip, and all of it can be cleared."""

import io

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.ui.browser import (
    CLIP,
    LONG_TEXT,
    clone,
    download,
    generate,
    open_file,
    reload,
    speak,
    upload,
    visit,
    wait_for_stored,
)


def set_up(page):
    page.select_option("#voice", "Cori")
    page.fill("[name=speed]", "1.35")
    page.click("#advanced summary")
    page.fill("[name=audio_temperature]", "0.6")
    page.fill("[name=max_new_frames]", "9")
    page.fill("[name=pronunciations]", "SQL = sequel")
    page.select_option("#language", "de")
    clone(page)
    page.fill("#transcript", "What I said.")
    page.fill("#clip-start", "0.5")
    page.press("#clip-start", "Tab")
    page.fill("#text textarea", "SQL kostet 5 Euro.")


def with_limit(page, before, after):
    def lower(route):
        source = (response := route.fetch()).text()
        assert before in source
        route.fulfill(response=response, body=source.replace(before, after))

    page.route("**/shelf.js", lower)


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


def test_a_take_that_is_still_coming_survives_a_reload(page, url):
    visit(page, url)
    generate(page, LONG_TEXT)
    wait_for_stored(page, takes=1)
    reload(page)
    expect(page.locator("#takes li")).to_contain_text("stopped early")
    assert download(page)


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


def test_ctrl_z_goes_back_through_typing_and_examples_and_replaced_typing_outlasts_a_reload(page, url):
    visit(page, url)
    box, texts = page.locator("#text textarea"), []
    for words in ("First.", "Second."):
        box.fill(words)
        page.locator("[data-example]").first.click()
        texts += [words, box.input_value()]
    for text in reversed(texts[:-1]):
        page.keyboard.press("Control+z")
        expect(box).to_have_value(text)
    page.click("#reset")
    reload(page)
    page.select_option("#other-drafts", label="Second.")
    expect(box).to_have_value("Second.")


def test_a_damaged_draft_gives_what_is_whole_of_it(page, url):
    visit(page, url)
    for draft in ("null", "{", '{"options": null, "text": 5}', '{"cast": {"a": 1}, "clip": {}, "text": "Ann: Hi."}'):
        page.evaluate("(draft) => (localStorage['nano-tts / draft 1'] = draft)", draft)
        reload(page)
        expect(page.locator("#generate")).to_be_visible()
    expect(page.locator("#text textarea")).to_have_value("Ann: Hi.")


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
        expect(tab.locator("#speaker")).to_contain_text("Linda")
        expect(tab.locator("#text textarea")).to_be_empty()
        assert "secret" not in wait_for_stored(tab, takes=0, files=0)["text"]


@pytest.mark.parametrize("slip", ["example", "file", "reset"])
def test_whatever_replaces_the_text_is_undone_by_ctrl_z_or_the_button(page, url, slip):
    visit(page, url)
    set_up(page)
    sent = speak(page, None).request.post_data_json
    box = page.locator("#text textarea")
    if slip == "file":
        open_file(page, b"From a file.")
    else:
        page.click("#reset" if slip == "reset" else "[data-example]")
    expect(box).not_to_have_value(sent["input"])
    replaced = box.input_value()
    page.keyboard.press("Control+z")
    expect(box).to_have_value(sent["input"])
    page.click("#redo")
    expect(box).to_have_value(replaced)

    # What was typed since is the browser's to undo, and is not lost to the button.
    box.press("End")
    box.press("!")
    box.press("Control+z")
    expect(box).to_have_value(replaced)
    box.fill("Newer.")
    page.click("#undo")
    expect(box).to_have_value(replaced)
    page.click("#undo")
    assert speak(page, None).request.post_data_json == sent
    page.click("#redo")
    page.click("#redo")
    expect(box).to_have_value("Newer.")


def test_a_refused_file_changes_nothing_and_a_good_one_can_be_undone(page, url):
    def wav(samples):
        soundfile.write(file := io.BytesIO(), samples, 48_000, format="wav")
        return file.getvalue()

    visit(page, url)
    set_up(page)
    page.fill("#voice-name", "Me")
    sent = speak(page, None).request.post_data_json
    status = page.locator("#status")
    for content, cause in (
        (b"\xff\xd8\xff\xe0" + bytes(900), "audio"),
        (wav(np.zeros(96_000)), "silent"),
        (wav(soundfile.read(CLIP)[0][:24_000]), "too short"),
    ):
        upload(page, content, "photo.jpg")
        expect(status).to_contain_text(cause)
    open_file(page, b"")
    expect(status).to_contain_text("empty")
    assert speak(page, None).request.post_data_json == sent

    clone(page, name="other.wav")
    expect(page.locator("#transcript")).to_be_empty()
    page.click("#discard-clip")
    page.click("#undo")
    page.click("#undo")
    expect(page.locator("#voice-name")).to_have_value("Me")
    assert speak(page, None).request.post_data_json == sent


def test_restoring_a_take_makes_the_same_sound_again(page, url):
    visit(page, url)
    set_up(page)
    speak(page, None)
    sound = download(page)
    take = page.locator("#takes li").last
    expect(take).to_contain_text("Speed 1.35")
    expect(take).to_contain_text("Temperature 0.6")
    page.click("#reset")
    speak(page, "Something else.")
    take.get_by_role("button", name="Restore").click()
    speak(page, None)
    assert download(page) == sound


@pytest.mark.parametrize("limit", [("MAX_TAKES = 20", "MAX_TAKES = 2"), ("2 ** 30", "3.5 * 5 * 15360")])
def test_a_take_goes_only_with_notice_and_never_if_it_is_kept(page, url, limit):
    with_limit(page, *limit)
    visit(page, url)
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "5")
    takes = page.locator("#takes li")
    speak(page, "Kept.")
    takes.get_by_role("button", name="Keep").click()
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
