import base64
import re
import zipfile
from io import BytesIO

import pytest
from playwright.sync_api import expect

from tests.documents.files import epub, zipped
from tests.live import wait_until
from tests.ui.browser import CLIP, generate, message, open_file, reload, speak, visit
from tests.ui.servers import forwarding_proxy, serving, studio


@pytest.mark.slow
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
    expect(message(page, "text").locator(".error")).to_be_visible()
    expect(box).to_have_value(text)
    held = []
    page.route("**/studio/text*", lambda route: held.append(route), times=1)
    open_file(page, "Привет, мир".encode("cp1251"))
    expect(message(page, "text")).to_contain_text("Opening")
    page.select_option("#encoding", "cp1251")  # It is for the file that is still being opened.
    wait_until(lambda: page.title() and held)
    held[0].continue_()
    expect(page.locator("#encoding")).to_have_value("cp1251")
    expect(box).to_have_value("Привет, мир")

    text = "# Prices\n**SQL** costs $5."
    box.fill(text)
    page.click("#advanced summary")
    page.fill("[name=pronunciations]", "SQL = sequel")
    page.click("#spoken summary")
    expect(page.locator("#pieces li")).to_have_text(["Prices.", "a pause of 1 s", "sequel costs five dollars."])


@pytest.mark.slow
def test_a_book_opens_with_its_notices_and_no_encoding_menu(page, url):
    with zipfile.ZipFile(BytesIO(epub({"one.xhtml": "<p>Kept.</p>", "two.xhtml": "<p>Lost.</p>"}))) as whole:
        damaged = zipped({name: whole.read(name) for name in whole.namelist() if not name.endswith("two.xhtml")})
    visit(page, url)
    with page.expect_file_chooser() as chooser:
        page.click("#open-text")
    assert ".epub" in chooser.value.element.get_attribute("accept")
    chooser.value.set_files({"name": "book.epub", "mimeType": "application/epub+zip", "buffer": damaged})
    expect(page.locator("#text textarea")).to_have_value("Kept.\n\n")
    expect(message(page, "text")).to_contain_text("1 of this EPUB's 2 parts")
    expect(page.locator("#encoding-field")).to_be_hidden()


BOOK = {name: f"<h1>{name}</h1><p>{f'This is a line of chapter {name}. ' * 6}</p>" for name in ("One", "Two")}
DROP = """([selector, name, type, base64]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.fromBase64(base64)], name, { type }));
  const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
  return document.querySelector(selector).dispatchEvent(drop);
}"""


@pytest.mark.slow
def test_a_long_book_offers_its_chapters_and_a_visitor_cannot_make_it_whole(page, tts):
    with studio(tts, max_characters=300) as server, serving(forwarding_proxy(server.url)) as proxy:
        visit(page, proxy)
        open_file(page, epub(BOOK), "book.epub")
        box = page.locator("#text textarea")
        expect(message(page, "text")).to_contain_text("the first of its 2 chapters")
        assert box.input_value().startswith("# One")
        assert "Two" not in box.input_value()
        reload(page)
        page.select_option("#chapter", index=2)
        expect(box).to_have_value(re.compile("^# Two"))
        expect(page.locator("#make-book")).to_be_hidden()

        # A text that is over the limit is spoken in parts, each when the last has been heard.
        page.select_option("#chapter", index=0)
        page.fill("[name=speed]", "4")
        page.select_option("#part", index=1)
        generate(page, None)
        expect(page.locator("#takes li")).to_contain_text(["part 3 of 3", "part 2 of 3"])


@pytest.mark.slow
def test_edits_outlast_a_change_of_encoding_unless_they_are_given_up(page, url):
    visit(page, url)
    open_file(page, "Grüße aus München".encode())
    box = page.locator("#text textarea")
    expect(box).to_have_value("Grüße aus München")
    box.fill("Grüße, edited.")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.select_option("#encoding", "cp1252")
    expect(page.locator("#encoding")).to_have_value("")
    expect(box).to_have_value("Grüße, edited.")
    page.once("dialog", lambda dialog: dialog.accept())
    page.select_option("#encoding", "cp1252")
    expect(box).to_have_value(re.compile("^GrÃ"))
    page.click("#undo")
    expect(box).to_have_value("Grüße, edited.")


@pytest.mark.slow
def test_a_file_dropped_anywhere_goes_where_its_content_belongs(page, url):
    def drop(selector, name, content):
        is_left_to_the_browser = page.evaluate(DROP, [selector, name, "", base64.b64encode(content).decode()])
        assert not is_left_to_the_browser

    visit(page, url)
    drop("h1", "notes.txt", b"Dropped on the title.")
    expect(page.locator("#text textarea")).to_have_value("Dropped on the title.")
    drop("#text textarea", "memo", CLIP.read_bytes())
    expect(page.locator("#speaker")).to_contain_text("Clone of memo")
    expect(page.locator("#text textarea")).to_have_value("Dropped on the title.")


@pytest.mark.slow
def test_a_script_is_offered_a_voice_for_each_name(page, url):
    script = (
        "Alice: Did it cost much?\n**Dr Bob:** It did.\nhttps://example.com at 12:30\nALICE: A pity.\nconstructor: No."
    )
    visit(page, url)
    expect(page.locator("#cast")).to_be_hidden()
    page.fill("#text textarea", r"\*\*Bo:\*\* As a document is opened.")
    expect(page.locator("#cast-names span")).to_have_text(["Bo"])
    page.fill("#text textarea", script)
    expect(page.locator("#cast-names span")).to_have_text(["Alice", "Dr Bob", "constructor"])
    page.locator("#cast").get_by_label("Dr Bob").select_option(label="Linda (EN)")
    page.click("#cast-all")
    cast = speak(page, None).request.post_data_json["cast"]
    assert (cast["Dr Bob"], len(set(cast.values()))) == ("Linda", 3)
    expect(page.locator("#script")).not_to_contain_text("Bob")
    assert "cast" not in speak(page, "No names here.").request.post_data_json


@pytest.mark.slow
def test_the_spoken_text_follows_typing_and_says_how_much_more_there_is(page, url):
    visit(page, url)
    page.fill("#text textarea", "One more SQL sentence is here. " * 200 + "[pause 2s] This is the very end.")
    page.click("#spoken summary")
    page.click("#advanced summary")
    page.locator("[name=pronunciations]").fill("# Databases\nSQL\tsequel")
    expect(page.locator("#pieces li").first).to_have_text("One more sequel sentence is here.")
    page.get_by_role("button", name=re.compile(r"Show the other 1,\d+ characters")).click()
    expect(page.locator("#pieces li").nth(-2)).to_have_text("a pause of 2 s")
    expect(page.locator("#more-pieces")).to_be_hidden()
