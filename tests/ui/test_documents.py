import zipfile
from io import BytesIO

from playwright.sync_api import expect

from tests.documents.files import epub, zipped
from tests.ui.browser import visit


def test_a_book_opens_with_its_notices_and_no_encoding_menu(page, url):
    with zipfile.ZipFile(BytesIO(epub({"one.xhtml": "<p>Kept.</p>", "two.xhtml": "<p>Lost.</p>"}))) as whole:
        damaged = zipped({name: whole.read(name) for name in whole.namelist() if not name.endswith("two.xhtml")})
    visit(page, url)
    with page.expect_file_chooser() as chooser:
        page.click("#open-text")
    assert ".epub" in chooser.value.element.get_attribute("accept")
    chooser.value.set_files({"name": "book.epub", "mimeType": "application/epub+zip", "buffer": damaged})
    expect(page.locator("#text textarea")).to_have_value("Kept.\n\n")
    expect(page.locator("#status")).to_contain_text("1 of this EPUB's 2 parts")
    expect(page.locator("#encoding-field")).to_be_hidden()
