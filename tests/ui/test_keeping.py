"""Nothing that the user has made is lost to a reload, and all of it can be cleared."""

import base64
import json
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.ui.browser import (
    clone,
    download,
    generate,
    message,
    reload,
    set_up,
    speak,
    visit,
    wait_for_stored,
)
from tests.ui.engine import ENDLESS

FILL_STORAGE = """async ({ local, takes, files, types }) => {
  Object.assign(localStorage, local);
  const opening = indexedDB.open("nano-tts /", 1);
  opening.onupgradeneeded = () => {
    const [records, blobs] = ["takes", "files"].map((name) => opening.result.createObjectStore(name));
    for (const id in takes) records.put(takes[id], id);
    for (const id in files) blobs.put(new Blob([Uint8Array.fromBase64(files[id])], { type: types[id] }), id);
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
}"""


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
    expect(page.locator("#status")).to_have_text("This take was cut short.")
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


def test_what_the_first_release_stored_opens_whole(page, url):
    """`browser-v1.zip` has what 0.1.0 left in Chromium: a book with an edited chapter, a clip, and a retaken take."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures" / "browser-v1.zip") as archive:
        stored = json.loads(archive.read("storage.json"))
        files = {name: base64.b64encode(archive.read(name)).decode() for name in stored["types"]}
        sound = archive.read("download.pcm")
    page.goto(f"{url}health")
    page.evaluate(FILL_STORAGE, stored | {"files": files})
    visit(page, url)
    expect(page.locator("#text textarea")).to_have_value("# Two\n\nAnn: Edited.\nBob: So it is.")
    expect(page.locator("#chapter option")).to_have_text(["All chapters", "1. One", "2. Two"])
    expect(page.locator("#speaker")).to_have_text("Speaking: Ann as John; the rest as Clone of me.flac")
    expect(page.locator("#takes li")).to_contain_text(["edited"])
    expect(page.get_by_role("button", name="Keep")).to_have_attribute("aria-pressed", "true")
    assert download(page) == sound

    page.click("#edit-sentence")
    expect(page.locator("#correction")).to_have_value("First.")
    page.click("#retake")
    expect(page.locator("#takes li")).to_have_count(2)
    sent = speak(page, None).request.post_data_json
    assert sent.pop("ref_audio").partition(",")[2] == files[stored["clip"]]
    assert sent["cast"].pop("Bob") == "(narrator)"
    assert sent.items() <= stored["sent"].items()  # That release sent the defaults too.
    assert sent.keys() >= {"input", "cast", "speed", "pronunciations", "ref_start", "ref_duration", "ref_text"}
    page.select_option("#chapter", index=1)
    expect(page.locator("#text textarea")).to_have_value("# One\n\nAs it was.\n\n")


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


@pytest.mark.slow
def test_a_browser_that_refuses_storage_still_speaks_and_says_so(page, url):
    page.add_init_script("""
      for (const name of ["indexedDB", "localStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("Blocked", "SecurityError"); } });
      }
    """)
    visit(page, url)
    speak(page)
    expect(message(page, "storage")).to_contain_text("refuses storage")
    expect(page.locator("#takes li")).to_contain_text("Not stored")
    assert download(page)
