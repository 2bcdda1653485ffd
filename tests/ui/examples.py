"""What a visitor does with each of `examples/`, which run here on the fake engine."""

from pathlib import Path

from playwright.sync_api import expect

from tests.ui.browser import speak, visit

FOLDER = Path(__file__).parents[2] / "examples"


def source(name):
    code = (FOLDER / f"{name}.py").read_text("utf-8")
    assert code.count("NanoTTS()") == 1
    return "from tests.fake_engine import FakeEngine\n" + code.replace("NanoTTS()", "NanoTTS(engine=FakeEngine())")


def use_chatbot(page, url):
    page.goto(url)
    page.get_by_label("Message").last.fill("Hi.")
    page.keyboard.press("Enter")
    expect(page.locator(".status")).to_have_text("Speaking…")
    expect(page.get_by_test_id("bot").last).to_have_text("I am only an echo. You said: Hi.")
    expect(page.locator("textarea")).to_be_empty()


def use_mounted_studio(page, url):
    page.goto(url)
    page.evaluate("document.querySelector('audio').preload = 'auto'")
    page.wait_for_function("document.querySelector('audio').duration > 0")
    visit(page, page.evaluate("document.querySelector('a').href"))
    speak(page)
    expect(page.locator("#status")).to_contain_text("Done")
