"""From typed text to sound and to a file, in Chromium, on the MOSS engine."""

import io
import re

import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.live import wait_until
from tests.ui.browser import (
    INSECURE_HOST,
    LONG_TEXT,
    TAP,
    clone,
    download,
    generate,
    heard,
    open_file,
    position,
    speak,
    visit,
)


def outcome(url, reply):
    return httpx.get(f"{url}v1/audio/speech/{reply.headers['x-request-id']}").json()["status"]


def test_a_sentence_is_heard_whole_with_no_underrun_and_fills_the_meters(page, url):
    requests = []
    page.context.on("request", lambda request: requests.append(request.url))
    page.add_init_script(TAP)
    visit(page, url)
    expect(page.locator("#engine")).to_have_text("MOSS-TTS-Nano · cpu · float32")

    speak(page, "Hello there.")
    expect(page.locator("#status")).to_contain_text("Done")
    expect(page.locator("#meter-underruns")).to_have_text("0")
    for meter in ("ttfp", "rtf", "speed", "audio", "chunks", "elapsed"):
        expect(page.locator(f"#meter-{meter}")).to_have_text(re.compile("[1-9]"))
    take = np.frombuffer(download(page, "pcm"), "<i2").reshape(-1, 2) / 32768
    np.testing.assert_array_equal(heard(page)[:, 0], np.trim_zeros(take.mean(axis=1)))
    assert all(address.removeprefix("blob:").startswith(url) for address in requests)
    assert not any("gradio_api" in address for address in requests)


def test_an_insecure_origin_plays_through_scheduled_buffers_and_says_why_it_cannot_record(page, url):
    page.add_init_script("""
      window.scheduledFrames = 0;
      const start = AudioBufferSourceNode.prototype.start;
      AudioBufferSourceNode.prototype.start = function (time) {
        scheduledFrames += this.buffer.length;
        start.call(this, time);
      };
    """)
    visit(page, url.replace("127.0.0.1", INSECURE_HOST))
    assert page.evaluate("'AudioWorklet' in window") is False
    expect(page.locator("#record")).to_be_disabled()
    expect(page.locator("#clip-help")).to_contain_text("https://")
    speak(page)
    expect(page.locator("#status")).to_contain_text("Done")
    expect(page.locator("#meter-underruns")).to_have_text("0")
    assert page.evaluate("scheduledFrames") == len(download(page, "pcm")) // 4


def test_a_take_is_what_the_library_makes_and_downloads_in_every_format_without_generating_again(page, url, tts):
    visit(page, url)
    page.select_option("#voice", label="Cori (EN)")
    page.fill("[name=seed]", str(2**64 - 1))
    page.fill("[name=speed]", "1.5")
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "12")
    page.fill("[name=audio_temperature]", "1.1")
    speak(page)
    expect(page.locator("#takes li")).to_contain_text(f"Cori (EN) · seed {2**64 - 1}")
    expect(page.locator("#notices")).to_contain_text("cut off")
    expected = tts.synthesize(
        "Hi.", voice="Cori", seed=2**64 - 1, speed=1.5, max_new_frames=12, audio_temperature=1.1
    ).samples.clip(-1, 1)

    page.route("**/audio/speech", lambda route: route.abort())
    for format in ("wav", "flac", "mp3", "opus"):
        samples, rate = soundfile.read(io.BytesIO(download(page, format)))
        assert (rate, samples.shape) == (48_000, expected.shape), format
        if format in ("wav", "flac"):
            np.testing.assert_allclose(samples, expected, atol=2e-4)


def test_takes_are_listed_replayed_and_scrubbed_by_keyboard(page, url):
    visit(page, url)
    first = speak(page, "<img src=x onerror=alert(1)> one")
    page.uncheck("[name=stream]")
    page.fill("#text textarea", "Two.")
    with page.expect_response("**/audio/speech") as second:
        page.keyboard.press("Control+Enter")
    assert second.value.request.post_data_json["realtime"] is False
    takes = page.locator("#takes li")
    expect(takes).to_contain_text(["Two.", "<img src=x onerror=alert(1)> one"])

    takes.last.get_by_role("button").first.press("Enter")
    page.wait_for_function("document.querySelector('#scrub').value > 0")
    page.get_by_role("button", name="Pause").press("Enter")
    page.press("#scrub", "Home")
    page.press("#scrub", "ArrowRight")
    assert position(page) == pytest.approx(1)
    takes.last.get_by_role("button", name="Restore").press("Enter")
    expect(page.locator("[name=seed]")).to_have_value(first.headers["x-seed"])

    page.click("#reset")
    expect(page.locator("#text textarea")).to_be_empty()
    expect(page.locator("[name=seed]")).to_be_empty()
    expect(page.locator("[name=stream]")).to_be_checked()
    expect(takes).to_have_count(2)


def test_stop_a_second_generate_and_closing_the_tab_each_end_the_sound_and_the_work(page, url, tts):
    page.add_init_script(TAP)
    visit(page, url)
    first = generate(page, LONG_TEXT)
    page.wait_for_function("document.querySelector('#progress').value > 0")
    second = generate(page, None)
    wait_until(lambda: outcome(url, first) == "cancelled")
    expect(page.locator("#status")).to_have_text("Speaking…")

    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped.")
    wait_until(lambda: outcome(url, second) == "cancelled")
    assert len(heard(page))
    assert not len(heard(page))
    expect(page.locator("#takes li")).to_contain_text(["stopped early"] * 2)

    third = generate(page, None)
    page.close()
    wait_until(lambda: outcome(url, third) == "cancelled" and not tts.load.active)


def test_bad_input_is_explained_and_the_next_try_works(page, url):
    visit(page, url)
    status = page.get_by_role("status").and_(page.locator("#status"))
    generate(page, "🎉 ...")
    expect(status).to_contain_text("nothing to say")
    generate(page, "a" * 50_001)
    expect(status).to_contain_text("50,000")
    expect(page.locator("#count")).to_have_text("50,001 characters, over the limit of 50,000")
    page.fill("[name=seed]", "lucky")
    page.click("#generate")
    expect(status).to_contain_text("whole number")
    page.fill("[name=seed]", "0")
    speak(page)
    expect(status).to_have_attribute("data-kind", "info")


def test_files_in_any_encoding_are_opened_and_shown_as_they_will_be_spoken(page, url):
    visit(page, url)
    box = page.locator("#text textarea")
    for encoding, text in (
        ("utf-16", "Grüße 🎉\nfrom here"),
        ("gbk", "今天天气很好，我们去公园散步吧。"),
        ("shift_jis", "今日はいい天気ですね。"),
    ):
        open_file(page, text.replace("\n", "\r\n").encode(encoding))
        expect(box).to_have_value(text)
        expect(page.locator("#count")).to_have_text(f"{len(text)} characters")
    open_file(page, b"\x89PNG\r\n\x1a\n" + bytes(100))
    expect(page.locator("#status")).to_have_attribute("data-kind", "error")
    expect(box).to_have_value(text)
    open_file(page, "Привет, мир".encode("cp1251"))
    page.select_option("#encoding", "cp1251")
    expect(box).to_have_value("Привет, мир")

    text = "# Prices\n**SQL** costs $5."
    box.fill(text)
    page.click("#advanced summary")
    page.fill("[name=pronunciations]", "SQL = sequel")
    page.click("#spoken summary")
    expect(page.locator("#pieces li")).to_have_text(["Prices.", "a pause of 1 s", "sequel costs five dollars."])


def test_the_keyboard_reaches_every_control_and_a_phone_needs_no_sideways_scroll(page, url):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, url)
    clone(page, name="W" * 80)
    speak(page, f"Ann: {'W' * 80}")
    page.click("#advanced summary")
    page.evaluate("""() => {
      const controls = document.querySelectorAll("#studio :is(button, input, select, textarea):enabled, summary");
      window.unreached = new Set([...controls].filter((control) => control.checkVisibility()));
      addEventListener("focusin", ({ target }) => unreached.delete(target));
    }""")
    count = page.evaluate("unreached.size")
    assert count > 30
    page.focus("#text textarea")
    for _ in range(count + 3):
        page.keyboard.press("Tab")
    assert page.evaluate("[...unreached].map((control) => control.outerHTML)") == []
    right_edges = "[...document.querySelectorAll('#studio *')].map((element) => element.getBoundingClientRect().right)"
    assert max(page.evaluate(right_edges)) <= 340


def test_on_a_phone_generate_brings_the_player_into_view_and_a_finger_can_hit_the_chips(page, url):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, url)
    assert min(chip.bounding_box()["height"] for chip in page.locator(".chip:visible").all()) >= 44
    speak(page)
    expect(page.locator("#pause")).to_be_in_viewport(ratio=1)
    assert page.evaluate("[...document.querySelectorAll('dd')].every((dd) => dd.scrollWidth <= dd.clientWidth)")


def test_a_bad_option_is_named_as_the_page_names_it_and_its_field_is_marked(page, url):
    visit(page, url)
    for name, value, label in (
        ("audio_top_p", "7", "Top-p"),
        ("nq", "99", "Codebooks"),
        ("pronunciations", "x", "Pronunciations"),
    ):
        field = page.locator(f"[name={name}]")
        page.click("#advanced summary")
        field.fill(value)
        page.click("#advanced summary")
        generate(page)
        expect(page.locator("#status")).to_contain_text(label)
        expect(page.locator("#status")).not_to_contain_text(name)
        expect(field).to_be_focused()
        expect(field).to_have_attribute("aria-invalid", "true")
        field.fill("")
        page.click("#advanced summary")
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_shift_enter_adds_a_line_and_the_page_links_its_api(page, url):
    visit(page, url)
    page.fill("#text textarea", "One")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("Two words")
    expect(page.locator("#text textarea")).to_have_value("One\nTwo words")
    assert page.get_by_role("link", name="API docs").evaluate("link => link.href") == f"{url}docs"
    page.goto(f"{url}?view=api")
    expect(page.get_by_text("/speak").first).to_be_visible()
