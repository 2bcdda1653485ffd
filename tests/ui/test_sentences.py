"""The text that follows the sound, and retaking one sentence of it."""

import numpy as np
import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.ui.browser import (
    CLIP,
    clone,
    download,
    message,
    position,
    reload,
    speak,
    visit,
    wait_for_stored,
)
from tests.ui.servers import studio

SENTENCES = ["The ferry leaves at seven sharp.", "Bring a coat and some boots.", "It may well rain all day."]


@pytest.fixture(scope="module")
def piper_url():
    with NanoTTS(engine="piper") as tts, studio(tts) as server:
        tts.warmup()
        yield server.url


@pytest.mark.slow
def test_the_text_follows_the_sound_and_a_click_plays_from_a_sentence(page, url, tts):
    visit(page, url)
    page.fill("[name=seed]", "3")
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "12")
    speak(page, " ".join(SENTENCES))
    pieces = tts.synthesize(" ".join(SENTENCES), seed=3, max_new_frames=12, by_sentence=True).segments
    marked = page.locator("#script [aria-current]")
    expect(page.locator("#status")).to_contain_text("Done")
    expect(marked).to_have_text(SENTENCES[2])
    page.locator("#script").press("ArrowLeft")
    expect(marked).to_have_text(SENTENCES[1])
    assert position(page) == pytest.approx(pieces[1].start, abs=0.001)

    page.evaluate("""() => {
      window.marks = new Set();
      const note = () => marks.add(document.querySelector("#script [aria-current]").textContent);
      new MutationObserver(note).observe(document.querySelector("#script"), { subtree: true, attributes: true });
    }""")
    page.locator(".sentence").first.click()
    expect(page.locator("#status")).to_have_text("Speaking…")
    expect(page.locator("#status")).to_contain_text("Done")
    page.click("#edit-sentence")  # It is the one that was clicked, though the sound has gone on.
    expect(page.locator("#correction")).to_have_value(SENTENCES[0])
    page.keyboard.press("Escape")
    assert position(page) > pieces[2].start
    assert page.evaluate("[...marks]") == SENTENCES
    cues = download(page, "srt").decode().split("\n\n")
    assert cues[1].splitlines()[1].startswith(f"00:00:{pieces[1].start:06.3f}".replace(".", ","))
    assert cues[1].splitlines()[2] == SENTENCES[1]
    assert download(page, "vtt").startswith(b"WEBVTT")


def test_one_sentence_is_retaken_in_its_own_voice_and_the_rest_stays_to_the_sample(page, url, tts):
    said = "Bring $5 and an umbrella, please."
    text = f"{SENTENCES[0]}\n[voice Cori] **{SENTENCES[1]}** {SENTENCES[2]}"
    visit(page, url)
    clone(page)
    page.fill("[name=seed]", "3")
    speak(page, text)
    old = download(page)
    page.fill("[name=speed]", "2")  # The take's own options count, and not these.
    page.locator(".sentence").nth(1).click()
    page.click("#edit-sentence")
    expect(page.locator("#correction")).to_have_value(f"[voice Cori] **{SENTENCES[1]}**")
    page.fill("#correction", f"[voice Cori] **{said}**")
    with page.expect_response("**/audio/speech") as reply:
        page.click("#retake")
    expect(page.locator("#takes li")).to_contain_text(["edited"])
    expect(page.locator(".sentence")).to_have_text([SENTENCES[0], said, SENTENCES[2]])
    expect(page.locator("#text textarea")).to_have_value(text.replace(SENTENCES[1], said))

    piece = tts.synthesize(text, ref_audio=CLIP, seed=3, by_sentence=True).segments[1]
    first, last = (4 * 48 * round(1000 * seconds) for seconds in (piece.start, piece.end))
    spoken = tts.synthesize(said, voice="Cori", seed=int(reply.value.headers["x-seed"])).samples.clip(-1, 1)
    new = download(page)
    assert (new[:first], new[first + 2 * spoken.size :]) == (old[:first], old[last:])
    np.testing.assert_allclose(np.frombuffer(new, "<i2", spoken.size, first) / 32768, spoken.ravel(), atol=2e-4)

    page.click("#undo")
    assert download(page) == old
    expect(page.locator("#text textarea")).to_have_value(text)
    page.click("#redo")
    wait_for_stored(page, takes=1)
    reload(page)
    assert download(page) == new


@pytest.mark.slow
def test_real_speech_is_followed_word_by_word_and_the_page_offers_only_what_piper_does(page, piper_url):
    visit(page, piper_url)
    expect(page.locator("[data-example]:visible")).to_have_count(1)
    page.click("#advanced summary")
    page.check("[name=word_timestamps]")
    speak(page, "It cost $5.50 in all. That is all.")
    expect(page.locator("#takes li")).not_to_contain_text("seed")
    expect(page.locator("#status")).to_contain_text("Done")
    seen = page.evaluate("""() => {
      const scrub = document.querySelector("#scrub");
      const seen = [];
      for (let seconds = 0; seconds < scrub.max; seconds += 0.02) {
        scrub.value = seconds;
        scrub.dispatchEvent(new Event("input"));
        const word = document.querySelector("#script mark")?.textContent;
        if (word && word !== seen.at(-1)) seen.push(word);
      }
      return seen;
    }""")
    assert seen == ["It", "cost", "$5.50", "in", "all.", "That", "is", "all."]
    page.click("#edit-sentence")
    page.click("#retake")
    expect(message(page, "retake")).to_contain_text("in the same way")
