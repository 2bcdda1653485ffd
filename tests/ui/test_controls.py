"""The page's controls: by keyboard, on a phone, and given bad values."""

import pytest
from playwright.sync_api import expect

from tests.ui.browser import (
    clone,
    generate,
    message,
    speak,
    upload,
    visit,
)


def test_bad_input_is_explained_and_the_next_try_works(page, url):
    visit(page, url)
    status = page.get_by_role("status").and_(page.locator("#status"))
    generate(page, "🎉 ...")
    expect(status).to_contain_text("nothing to say")
    page.fill("[name=seed]", "lucky")
    page.click("#generate")
    expect(status).to_contain_text("whole number")
    page.fill("[name=seed]", "0")
    upload(page, b"a picture")
    expect(message(page, "clip")).to_contain_text("audio")
    speak(page)
    expect(status).to_have_attribute("data-kind", "info")

    # A message stays, in its place or above Generate, until it is dealt with.
    for size in ((1366, 650), (360, 640)):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        for top in (0, 500, 5000):
            page.evaluate(f"scrollTo(0, {top})")
            expect(page.locator(".message.error").last).to_be_in_viewport(ratio=0.9)
    message(page, "clip").evaluate("place => place.scrollIntoView({ block: 'center' })")
    expect(page.locator("#alert")).to_be_empty()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator(".message.error")).to_have_count(0)


@pytest.mark.slow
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


@pytest.mark.slow
def test_on_a_phone_generate_brings_the_player_into_view_and_a_finger_can_hit_the_chips(page, url):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, url)
    assert min(chip.bounding_box()["height"] for chip in page.locator(".chip:visible").all()) >= 44
    place = page.locator("#generate").bounding_box()
    speak(page)
    expect(page.locator("#pause")).to_be_in_viewport(ratio=1)
    assert page.locator("#generate").bounding_box() == place  # So a second tap hits nothing else.
    expect(page.locator("footer .show-api")).to_be_visible()
    assert page.evaluate("[...document.querySelectorAll('dd')].every((dd) => dd.scrollWidth <= dd.clientWidth)")


@pytest.mark.slow
def test_a_bad_option_is_named_as_the_page_names_it_and_its_field_is_marked(page, moss_url):
    visit(page, moss_url)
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


@pytest.mark.slow
def test_shift_enter_adds_a_line_and_the_page_links_its_api(page, url):
    visit(page, url)
    page.fill("#text textarea", "One")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("Two words")
    expect(page.locator("#text textarea")).to_have_value("One\nTwo words")
    assert page.get_by_role("link", name="API docs").evaluate("link => link.href") == f"{url}docs"
    page.goto(f"{url}?view=api")
    expect(page.get_by_text("/speak").first).to_be_visible()
