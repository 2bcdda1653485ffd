"""The whole jobs on the page: a story cast, made, heard, proofed and mastered, and subtitles as a voice-over."""

import re
import zipfile

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from nano_tts.audio import SAMPLE_RATE
from tests.documents.files import epub
from tests.ui.browser import download, open_file, visit
from tests.ui.servers import studio
from tests.ui.test_book_routes import SHORT, books, order  # noqa: F401 - `books` is a fixture.
from tests.ui.test_voice_over_and_cast_routes import VTT

STORY = {
    "one.xhtml": "<h1>Flood</h1><p>“The river is rising,” said Anna.</p><p>“We must go,” said Peter.</p>",
    "two.xhtml": "<h1>Hill</h1><p>“Wait for me,” said Anna.</p><p>They climbed all night.</p>",
}
# A chapter is so short that it may have ended before anyone looks.
HAS_PLAYED = "({ played }) => played.length && played.end(0) > played.start(0)"


def downloaded(page, card, format):
    card.get_by_label("Format").select_option(format)
    with page.expect_download() as event:
        card.get_by_role("button", name="Download", exact=True).click()
    return event.value


def wait_until_played(page, card):
    page.wait_for_function(HAS_PLAYED, arg=card.locator("audio").element_handle())


def test_an_edited_book_outlasts_its_tab_and_is_heard_and_downloaded(page, url, engine, books):  # noqa: F811
    engine.held = ["Hill"]
    visit(page, url)
    open_file(page, b"# Flood\n\nIt rose.\n\n# Hill\n\nThey climbed.", "story.md")
    page.select_option("#chapter", index=2)
    page.fill("#text textarea", "# Hill\n\nThey rested.")
    page.click("#make-book")
    expect(page.locator(".book-status")).to_contain_text("Speaking")
    page.click(".book-stop")
    expect(page.locator(".book-status")).to_contain_text("Stopped at")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".book-stop")).to_have_text("Stop")
    later = page.context.new_page()
    page.close()
    engine.held = ()

    visit(later, url)
    card = later.locator("#books > li")
    expect(card.locator(".book-status")).to_have_text("Done")
    assert ("They rested." in engine.said, "climbed" in "".join(engine.said)) == (True, False)
    card.get_by_label("Chapter").select_option(label="2. Hill")
    card.get_by_role("button", name="Play").click()
    wait_until_played(later, card)
    with av.open(downloaded(later, card, "m4b").path()) as book:
        assert [chapter["metadata"]["title"] for chapter in book.chapters()] == ["Flood", "Hill"]
    later.once("dialog", lambda dialog: dialog.accept())
    card.get_by_role("button", name="Remove").click()
    expect(later.locator("#book")).to_be_hidden()
    expect(later.locator("#generate")).to_be_focused()


@pytest.mark.slow
def test_a_story_is_cast_proofed_and_mastered(page, url, engine, books, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # Else the fake engine lists presets that cannot be fetched.
    engine.running_on = ["They climbed all night."]
    visit(page, url)
    open_file(page, epub(STORY), "story.epub")
    page.click("#cast-book")
    expect(page.locator("#text textarea")).to_have_value(re.compile('<voice name="Peter">“We must go,”</voice>'))
    peter = page.locator("#cast-names li", has_text="Peter")
    expect(peter).to_contain_text(re.compile("1 line.*We must go", re.DOTALL))
    peter.locator("select").select_option(label="Cori (EN)")
    with page.expect_response("**/audio/speech"):
        peter.get_by_role("button").click()
    assert [(piece.source, piece.voice.name) for piece in engine.spoken] == [("We must go", "Cori")]

    page.click("#advanced summary")
    page.fill("[name=retakes]", "1")
    page.click("#make-book")
    card = page.locator("#books > li")
    card.get_by_text("1 doubtful piece").click()
    expect(card.locator(".book-cast")).to_contain_text("Peter as Cori")
    assert {piece.voice.name for piece in engine.spoken if "must go" in piece.text} == {"Cori"}
    card.get_by_role("button", name="Hear").click()
    wait_until_played(page, card)
    engine.running_on = ()
    engine.spoken.clear()
    card.get_by_role("button", name="Retake").click()
    expect(card.locator(".book-pieces")).to_contain_text("retaken.")

    with zipfile.ZipFile(downloaded(page, card, "master").path()) as archive:
        assert archive.namelist() == ["0001 Flood.mp3", "0002 Hill.mp3"]
    expect(card.locator(".book-figures tbody tr")).to_have_count(2)
    card.get_by_role("button", name="Undo the last retake").click()
    expect(card.locator(".book-pieces")).to_contain_text("1 doubtful piece")
    assert engine.said == ["They climbed all night."]


@pytest.mark.slow
def test_subtitles_give_a_voice_over_on_their_own_times_with_a_menu_for_each_speaker(page, url, engine):
    visit(page, url)
    open_file(page, VTT.encode(), "film.vtt")
    page.get_by_label("Voice of Bob").select_option(label="John (EN)")
    page.click("#generate")
    expect(page.locator("#takes li")).to_have_count(1)
    expect(page.locator("#notices")).to_contain_text("Cue 2: It runs")
    seconds = np.flatnonzero(np.frombuffer(download(page), "<i2")[::2]) / SAMPLE_RATE
    assert [seconds[0], seconds[seconds > 3][0]] == pytest.approx([1, 4], abs=0.02)
    assert download(page, "flac").startswith(b"fLaC")
    assert [piece.voice.name for piece in engine.spoken if "night" in piece.text] == ["John"]


@pytest.mark.slow
def test_behind_a_key_a_book_is_still_heard_and_a_server_that_has_gone_is_not_shown_at_work(page, tts, engine, home):
    engine.held = ["Drought"]
    with studio(tts, api_key="secret") as server:
        page.request.post(f"{server.url}studio/books", data=order(), headers={"authorization": "Bearer secret"})
        page.goto(server.url)
        page.locator("dialog[open] [type=password]:visible").fill("secret")
        page.keyboard.press("Enter")
        page.click(".book-play")
        wait_until_played(page, page.locator("#books"))
        source = page.locator("#books audio").get_attribute("src")
        assert (source.startswith(server.url), "secret" in source) == (True, False)
        expect(page.locator(".book-chapter option").last).to_be_disabled()
    expect(page.locator(".book-status")).to_contain_text("The server is not answering")
