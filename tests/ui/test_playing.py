"""One player for live speech and for takes, and the text that follows it."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.ui.browser import (
    CLIP,
    TAP,
    clone,
    download,
    generate,
    heard,
    position,
    reload,
    speak,
    visit,
    wait_for_stored,
)
from tests.ui.servers import relaying_studio, speech_server, studio

SENTENCES = ["The ferry leaves at seven sharp.", "Bring a coat and some boots.", "It may well rain all day."]
RAMP = (np.arange(6 * 48_000) // 16 + 1).astype("<i2")  # Each sample tells its own time, and none is silent.


def seconds_of(samples):
    return (samples[:, 0].astype(float) * 32768 - 1) * 16 / 48_000


@pytest.fixture
def live(page):
    """A take whose first four seconds have come. The rest comes when the event is set."""

    @contextmanager
    def start(stream=True):
        go_on = threading.Event()

        def answer(_):
            yield RAMP[:192_000].tobytes()
            go_on.wait(60)
            yield RAMP[192_000:].tobytes()

        with relaying_studio(speech_server(answer, x_audio_sample_rate="48000", x_audio_channels="1")) as server:
            page.add_init_script(TAP)
            visit(page, server.url)
            page.set_checked("[name=stream]", stream)
            generate(page)
            expect(page.locator("#meter-audio")).to_have_text("4.0 s")
            yield go_on
            go_on.set()

    return start


@pytest.fixture(scope="module")
def piper_url():
    with NanoTTS(engine="piper") as tts, studio(tts) as server:
        tts.warmup()
        yield server.url


def test_space_pauses_live_speech_which_goes_on_from_there_and_is_whole(page, live):
    status = page.locator("#status")
    with live() as go_on:
        page.wait_for_function("document.querySelector('#scrub').value > 0.2")
        page.keyboard.press("Space")
        expect(status).to_contain_text("Paused.")
        before = seconds_of(heard(page))
        go_on.set()
        expect(page.locator("#takes li")).to_contain_text("6.0 s")
        expect(page.locator("#takes li")).not_to_contain_text("stopped early")
        assert not len(heard(page))

        page.click("#pause")
        expect(status).to_have_text("Done: 6.0 s of audio.")
        after = seconds_of(heard(page))
        assert -0.1 < after[0] - before[-1] <= 0.001
        np.testing.assert_array_equal(after, seconds_of(RAMP[-len(after) :, None] / 32768))
        expect(page.locator("#meter-underruns")).to_have_text("0")


@pytest.mark.parametrize("by", ["mouse", "touch"])
def test_live_speech_is_scrubbed_back_and_forth(page, live, by):
    def press(fraction):
        box = page.locator("#scrub").bounding_box()
        x, y = box["x"] + fraction * box["width"], box["y"] + 20
        if by == "mouse":
            page.mouse.click(x, y)
            return
        touches = page.context.new_cdp_session(page)
        touches.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    with live():
        page.click("#pause")
        for fraction in (0.75, 0.25):
            press(fraction)
            page.wait_for_function(f"Math.abs(document.querySelector('#scrub').value - {4 * fraction}) < 0.1")
        heard(page)
        start = position(page)
        page.click("#pause")
        page.wait_for_function("document.querySelector('#scrub').value > 1.3")
        assert seconds_of(heard(page))[0] == pytest.approx(start, abs=0.001)
        expect(page.locator("#takes li")).to_have_count(0)


def test_with_stream_off_there_is_progress_but_no_sound_and_stop_keeps_what_has_come(page, live):
    status = page.locator("#status")
    with live(stream=False):
        expect(status).to_have_text("Generating…")
        expect(page.locator("#progress")).to_be_visible()
        assert not len(heard(page))
        page.click("#stop")
        expect(page.locator("#takes li")).to_contain_text("4.0 s · stopped early")
        expect(status).to_have_text("Stopped.")
        page.click("#pause")
        expect(status).to_have_text("Speaking…")
        expect(status).to_have_text("Done: 4.0 s of audio.")


def test_one_thing_sounds_at_a_time_and_nothing_into_the_microphone(page, url):
    status, preview, record = (page.locator(name) for name in ("#status", "#preview", "#record"))
    page.add_init_script(TAP)
    visit(page, url)
    speak(page, " ".join(SENTENCES * 3))
    preview.click()
    expect(status).to_have_text("Paused.")
    page.click("#pause")
    expect(preview).to_have_attribute("aria-pressed", "false")

    record.dblclick()
    expect(status).to_contain_text("Recording.")
    heard(page)
    for control in ("#generate", "#preview", "#pause", ".take", ".sentence"):
        page.click(control)
        expect(status).to_contain_text("Finish the recording first")
    assert not len(heard(page))
    expect(preview).to_have_attribute("aria-pressed", "false")
    page.wait_for_function("document.querySelector('#record').textContent.match(/0:0[3-9]|0:[1-3]/)")
    page.keyboard.press("Escape")
    expect(page.locator("#speaker")).to_contain_text("Clone of your recording")

    record.click()
    expect(status).to_contain_text("Recording.")
    page.click("#discard-clip")
    expect(status).to_have_text("Nothing was recorded.")
    record.click()
    clone(page)
    expect(record).to_have_text("Record")
    expect(page.locator("#speaker")).to_contain_text("Clone of me.wav")


def test_a_microphone_that_is_never_allowed_holds_nothing_up(page, url):
    page.add_init_script("navigator.mediaDevices.getUserMedia = () => new Promise(() => {})")
    visit(page, url)
    page.click("#record")
    expect(page.locator("#status")).to_contain_text("If the browser asks")
    page.keyboard.press("Escape")
    expect(page.locator("#status")).to_have_text("Nothing was recorded.")
    speak(page)


def test_an_old_take_can_be_heard_while_a_new_one_is_made(page, live):
    with live() as go_on:
        page.click("#stop")
        generate(page, "The new one.")
        page.click(".take")
        expect(page.locator("#script")).to_have_text("Hi.")
        page.click("#back-to-live")
        expect(page.locator("#script")).to_have_text("The new one.")
        go_on.set()
        expect(page.locator("#takes li").first).to_contain_text("6.0 s")


def test_the_text_follows_the_sound_and_a_click_plays_from_a_sentence(page, url, tts):
    visit(page, url)
    page.fill("[name=seed]", "3")
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "12")
    speak(page, " ".join(SENTENCES))
    segments = tts.synthesize(" ".join(SENTENCES), voice="Linda", seed=3, max_new_frames=12, by_sentence=True).segments
    marked = page.locator("#script [aria-current]")
    expect(page.locator("#status")).to_contain_text("Done")
    expect(marked).to_have_text(SENTENCES[2])
    page.locator("#script").press("ArrowLeft")
    expect(marked).to_have_text(SENTENCES[1])
    assert position(page) == pytest.approx(segments[1].start, abs=0.001)

    page.evaluate("""() => {
      window.marks = new Set();
      const note = () => marks.add(document.querySelector("#script [aria-current]").textContent);
      new MutationObserver(note).observe(document.querySelector("#script"), { subtree: true, attributes: true });
    }""")
    page.locator(".sentence").first.click()
    expect(page.locator("#status")).to_have_text("Speaking…")
    expect(page.locator("#status")).to_contain_text("Done")
    assert page.evaluate("[...marks]") == SENTENCES
    cues = download(page, "srt").decode().split("\n\n")
    assert cues[1].splitlines()[1].startswith(f"00:00:{segments[1].start:06.3f}".replace(".", ","))
    assert cues[1].splitlines()[2] == SENTENCES[1]
    assert download(page, "vtt").startswith(b"WEBVTT")


@pytest.mark.parametrize("correction", [None, "Bring $5 and an umbrella, please."])
def test_one_sentence_is_retaken_in_its_own_voice_and_the_rest_stays_to_the_sample(page, url, tts, correction):
    text = f"{SENTENCES[0]}\n[voice Cori] **{SENTENCES[1]}** {SENTENCES[2]}"
    visit(page, url)
    clone(page)
    page.fill("[name=seed]", "3")
    speak(page, text)
    old = download(page)
    page.fill("[name=speed]", "2")  # The take's own options count, and not these.
    page.locator(".sentence").nth(1).click()
    page.click("#edit-sentence")
    if correction:
        page.fill("#correction", correction)
    with page.expect_response("**/audio/speech") as reply:
        page.click("#retake")
    expect(page.locator("#takes li")).to_contain_text(["edited"])
    said = correction or SENTENCES[1]
    expect(page.locator(".sentence")).to_have_text([SENTENCES[0], said, SENTENCES[2]])
    expect(page.locator("#text textarea")).to_have_value(text.replace(SENTENCES[1], said))

    segment = tts.synthesize(text, ref_audio=CLIP, seed=3, by_sentence=True).segments[1]
    first, last = (4 * 48 * round(1000 * seconds) for seconds in (segment.start, segment.end))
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


def test_a_correction_finds_its_place_in_the_text_as_it_was_typed(page, url):
    visit(page, url)
    for typed, text, span, correction, expected in (
        ("Go on. Go on. Go on.", "Go on.", [7, 14], "Stop!", "Go on. Stop! Go on."),
        ("🎉🎉 Ann: “Ｈｉ there,” he said.\nNext.", '"Hi there," he said.', [0, 29], "Bye.", "🎉🎉 Ann: Bye.\nNext."),
        ("# A title\n\nBody.", "A title.", [0, 11], "The title", "# The title\n\nBody."),
        ("Yes. [pause 1s] $5 is 50%. No.", "$5 is 50%.", [5, 17], "$6 is 60%.", "Yes. [pause 1s] $6 is 60%. No."),
        ("One. See [it](http://a.b) now. Two.", "See it now.", [5, 31], "Look.", "One. Look. Two."),
        (
            "A **big** [map](http://a.b/c).",
            "A big map.",
            [0, 30],
            "A big old map.",
            "A **big** old [map](http://a.b/c).",
        ),
        (
            "Use `a_b` or <b>c</b> now.",
            "Use a b or c now.",
            [0, 26],
            "Use a b or c later.",
            "Use `a_b` or <b>c</b> later.",
        ),
        ("今天很好。明天下雨。", "明天下雨。", [5, 10], "后天下雨。", "今天很好。后天下雨。"),
    ):
        script = "async (given) => (await import('./static/studio/retyping.js')).retyped(...given).text"
        assert page.evaluate(script, [typed, {"text": text, "span": span}, correction]) == expected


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
    expect(page.locator("#status")).to_contain_text("in the same way")


def test_a_double_click_downloads_once(page, url):
    files = []
    page.on("download", lambda file: files.append(file.suggested_filename.rpartition(".")[2]))
    visit(page, url)
    speak(page)
    page.dblclick("#download", delay=100)
    download(page, "pcm")
    assert files == ["wav", "pcm"]
