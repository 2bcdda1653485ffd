"""Choosing the part of a recording that is cloned."""

import base64
import io

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from nano_tts.audio import Part, read_clip
from tests.ui.browser import CLIP, clone, speak, visit
from tests.ui.servers import studio

RATE = 48_000
# Keeps what is handed to an <audio> element, since a response's body is gone once the page has read it as a Blob.
HEARD = """
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  window.auditioned = fetch(this.src).then(async (reply) => (await reply.bytes()).toBase64());
  return play.call(this);
};
"""


def recording(*parts, format="wav"):
    soundfile.write(file := io.BytesIO(), np.concatenate(parts), RATE, format=format)
    return file.getvalue()


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.01, seconds * RATE)


@pytest.fixture(scope="module")
def speech():
    return read_clip(CLIP).samples[:, 0]


def listen(page):
    page.evaluate("window.auditioned = null")
    page.click("#play-clip")
    page.wait_for_function("window.auditioned")
    return soundfile.read(io.BytesIO(base64.b64decode(page.evaluate("auditioned"))))[0]


@pytest.mark.slow
def test_the_speech_in_a_long_recording_is_proposed_and_can_be_moved_heard_and_saved(page, url, tts, speech):
    content = recording(hiss(40), *[speech] * 4, hiss(30))
    total = 70 + 4 * len(speech) / RATE
    page.add_init_script(HEARD)
    visit(page, url)
    clone(page, content)
    proposed = speak(page).request.post_data_json
    assert proposed["ref_start"] >= 39.5
    assert proposed["ref_start"] + proposed["ref_duration"] <= total - 29.5
    assert 5 <= proposed["ref_duration"] <= 15

    page.locator("#clip-scope").scroll_into_view_if_needed()
    scope, part = (page.locator(name).bounding_box() for name in ("#clip-scope", "#clip-part"))
    x, y = part["x"] + part["width"] / 2, part["y"] + 30
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 3 * scope["width"] / total, y, steps=3)
    page.mouse.up()
    page.focus("#clip-start")
    page.keyboard.press("Tab")
    expect(page.locator("#clip-notices")).to_contain_text("will be used")  # The answer leaves the field as it is.
    page.keyboard.type("6")
    sent = speak(page).request.post_data_json
    assert (sent["ref_start"], sent["ref_duration"]) == (pytest.approx(proposed["ref_start"] - 3, abs=0.3), 6)

    expected = tts.voices.reference(content, part=Part(sent["ref_start"], 6)).samples
    np.testing.assert_allclose(listen(page), expected, atol=1e-4)
    page.fill("#voice-name", "Part")
    page.click("#save-voice button")
    expect(page.locator("#save-voice button")).to_have_text("Saved")
    np.testing.assert_allclose(tts.voices.reference(tts.voices.find("Part")).samples, expected, atol=1e-3)
    tts.voices.remove("Part")
    page.click("#best-part")
    expect(page.locator("#clip-start")).to_have_value(f"{round(proposed['ref_start'], 1):g}")


@pytest.mark.slow
def test_listen_and_save_follow_the_cleaning_in_a_format_that_browsers_cannot_play(page, url, tts, speech):
    page.add_init_script(HEARD)
    visit(page, url)
    clone(page, recording(np.zeros(6 * RATE), speech, format="aiff"))
    notices = page.locator("#clip-notices")
    expect(notices).to_contain_text("Trimmed")
    assert len(listen(page)) < len(speech) + RATE / 2
    page.click("#advanced summary")
    page.uncheck("[name=clean_reference]")
    expect(notices).to_contain_text(f"{6 + len(speech) / RATE:.1f} s will be used")
    expect(notices).not_to_contain_text("Trimmed")
    assert len(listen(page)) == 6 * RATE + len(speech)
    page.fill("#voice-name", "Untrimmed")
    page.click("#save-voice button")
    expect(page.locator("#save-voice button")).to_have_text("Saved")
    assert len(tts.voices.reference(tts.voices.find("Untrimmed")).samples) == 6 * RATE + len(speech)
    tts.voices.remove("Untrimmed")


@pytest.mark.slow
def test_a_clip_with_no_speech_is_warned_of_and_one_over_the_limit_is_made_smaller(page, tts, speech):
    soundfile.write(large := io.BytesIO(), np.tile(speech[:, None], (2, 2)), RATE, "PCM_24", format="wav")
    with studio(tts, max_clip_mb=0.8 * len(large.getvalue()) / 2**20) as server:
        visit(page, server.url)
        clone(page, recording(hiss(3)), "hiss.wav")
        expect(page.locator("#clip-warning")).to_contain_text("speech")
        clone(page, large.getvalue())
        expect(page.locator("#clip-total")).to_have_text(f"of 0:{round(2 * len(speech) / RATE):02}")
        expect(page.locator("#clip-warning")).to_be_hidden()
