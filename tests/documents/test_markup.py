"""HTML, EPUB and DOCX."""

import pytest

from nano_tts.documents import parse_document
from tests.documents.files import PNG, docx, epub, paragraphs, titles, word_paragraph, word_run, xhtml


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "<h2>Chapter 1<br>The Tide</h2><p>It\n r<b>o</b>se.<p>A&nbsp;&amp; B",
            ["## Chapter 1: The Tide", "It rose.", "A & B"],
        ),
        ("<hr><p>A.</p><hr><p>⁂</p><p>B.</p><hr>", ["A.", "* * *", "B."]),
        ("One<br>two<br><br>Three", ["One\ntwo", "Three"]),
        ("<style>p {}</style><script>if (a < b) go()</script><!-- no --><p hidden>No</p>Yes", ["Yes"]),
        ('<nav>Home</nav><main>Yes<i style="display: none">No</i></main><footer>No</footer>', ["Yes"]),
        ('<p>It <span class="pagenum">[12]</span>rose<span epub:type="pagebreak" title="13"/>.</p>', ["It rose."]),
        ('Rain<sup>1</sup>,<a href="#n2"><sup>2</sup></a> fog<a href="#n3">[3]</a>.', ["Rain, fog."]),
        ('A<a epub:type="noteref" href="#n">4</a>.<aside epub:type="footnote">No</aside>', ["A."]),
        ("x<sup>2</sup>, 10<sup>-3</sup>, 1<sup>st</sup>, in 1999<sup>2</sup>", ["x², 10⁻³, 1st, in 1999"]),
        ('<p><a href="#c1">The Tide</a> 3</p><p>See <a href="#c2">2</a> <a href="//a.b">now</a>.</p>', ["See 2 now."]),
        ("<h2>Contents</h2><p>Up 3</p><h2>Up</h2><p>A.</p>", ["## Up", "A."]),
        ("<h2>Contents</h2><p>Two screws</p>", ["## Contents", "Two screws"]),
        ('<ol start="3"><li><p>Mix</p><li>Bake</ol><ul><li>Eat</ul>', ["3. Mix", "4. Bake", "Eat"]),
        ("<table><tr><th>Tea <td><td>$2<tr><td>Milk<td>$1</table>", ["Tea, $2", "Milk, $1"]),
        ('<img alt="I" src="i.png">t <img alt="A boat">was <ruby>雨<rt>あめ</rt></ruby>', ["It was 雨"]),
        ("<p>A.</p></body></html><p>B.</p>", ["A.", "B."]),
    ],
)
def test_what_is_spoken_of_a_page(body, expected):
    assert paragraphs(parse_document(f"<!DOCTYPE html><title>No</title>{body}".encode())) == expected


@pytest.mark.parametrize(
    ("declared", "encoding"), [("windows-1251", "cp1251"), ("windows-1251", "utf-8"), ("utf-16", "utf-16")]
)
def test_a_page_has_its_own_encoding_and_metadata(declared, encoding):
    page = f'<html lang="ru"><meta charset="{declared}"><meta name="author" content="Я"><title>Дом</title><p>Привет'
    document = parse_document(page.encode(encoding))
    assert (document.format, document.title, document.author, document.language) == ("html", "Дом", "Я", "ru")
    assert paragraphs(document) == ["Привет"]


def test_plain_text_has_none_of_the_marks_that_reading_adds():
    assert parse_document(b"<h1>Up</h1><p>A.</p><hr><p>B.</p>").plain_text == "Up\n\nA.\n\nB.\n\n"


@pytest.mark.parametrize("version", [2, 3])
def test_an_epubs_chapters_follow_its_spine_and_its_contents(version):
    pages = {
        "z.xhtml": '<img src="art/cover.png"/>',
        "m n.xhtml": '<h1>One</h1><p>It rose.</p><h2 id="in">Inner</h2><p>And rose.</p>',
        "notes.xhtml": "<p>An answer.</p>",
        "b.xhtml": '<p>Still one.</p><div id="2"><p>It fell.</p></div>',
        "a.xhtml": '<p><a id="3"/>It&nbsp;slept & woke.</p>',
    }
    contents = [
        ("Cover", "z.xhtml"),
        ("Sleep", "a.xhtml#3"),
        ("Flood", "M%20n.xhtml#gone", ("Inner", "m%20n.xhtml#in")),
        ("Ebb", "../OPS/b.xhtml#2"),
    ]
    book = parse_document(epub(pages, contents, version=version, aside=["notes.xhtml"]))
    assert [(chapter.title, chapter.text) for chapter in book.chapters] == [
        ("Flood", "# One\n\nIt rose.\n\n## Inner\n\nAnd rose.\n\nStill one.\n\n"),
        ("Ebb", "It fell.\n\n"),
        ("Sleep", "It slept & woke.\n\n"),
    ]
    assert (book.format, book.title, book.author, book.language) == ("epub", "The Tide", "Zoë Marsh", "en-GB")
    assert (book.cover, book.notices) == (PNG, ())


@pytest.mark.parametrize("version", [2, 3])
def test_the_chapters_inside_parts_are_the_chapters(version):
    pages = {"p": "<h1>Part One</h1>", "a": "<p>A.</p>", "b": "<p>B.</p>", "c": "<p>C.</p>"}
    contents = [("Part One", "p", ("Up", "a"), ("Down", "b")), ("Thanks", "c")]
    book = parse_document(epub(pages, contents, version=version))
    assert titles(book) == ["Up", "Down", "Thanks"]
    assert book.chapters[0].text == "# Part One\n\nA.\n\n"


def test_without_contents_an_epubs_headings_serve():
    assert titles(parse_document(epub({"a": "<h2>Up</h2>A.", "b": "<h2>Down</h2>B."}))) == ["Up", "Down"]


def test_obfuscated_fonts_are_no_drm_and_a_missing_part_is_told():
    listing = '<encryption><CipherReference URI="OPS/font.otf"/></encryption>'
    book = parse_document(epub({"a": "A.", "b": "B."}, parts={"META-INF/encryption.xml": listing, "OPS/b": None}))
    assert paragraphs(book) == ["A."]
    assert "1 of this EPUB's 2 parts" in book.notices[0]


def test_a_title_holds_nothing_for_a_terminal_to_obey():
    assert titles(parse_document(xhtml("<h1>A\x9b2J\x1b B</h1>C.").encode())) == ["A 2J B"]


def test_a_docx_is_read_by_its_styles():
    styles = """
        <w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
        <w:style w:styleId="Mine"><w:name w:val="Mine"/><w:basedOn w:val="berschrift1"/></w:style>
        <w:style w:styleId="Ring"><w:name w:val="Ring"/><w:basedOn w:val="Ring"/></w:style>
    """
    edited = [
        word_run("It r"),
        f"<w:del>{word_run('an')}</w:del><w:ins>{word_run('ose')}</w:ins>",
        word_run("7", '<w:vertAlign w:val="superscript"/>'),
        word_run("secret", "<w:vanish/>"),
        '<w:r><w:footnoteReference w:id="1"/><w:instrText>PAGE</w:instrText><w:tab/></w:r>',
        f"<w:hyperlink>{word_run('fast.')}</w:hyperlink>",
    ]
    body = [
        word_paragraph("Flood 3", "TOC1"),
        word_paragraph("Flood", "berschrift1"),
        word_paragraph("".join(edited)),
        word_paragraph("***"),
        f"<w:tbl><w:tr><w:tc>{word_paragraph('Tea')}</w:tc><w:tc>{word_paragraph('$2')}</w:tc></w:tr></w:tbl>",
        word_paragraph("Ebb", "Mine"),
        word_paragraph("Inner", "Heading2"),
        word_paragraph("It fell.", "Ring"),
    ]
    parts = {
        "docProps/core.xml": "<core><title>The Tide</title><creator>Zoë Marsh</creator></core>",
        "word/header1.xml": word_paragraph("Running head"),
    }
    document = parse_document(docx("".join(body), styles, parts))
    assert paragraphs(document) == ["# Flood", "It rose fast.", "* * *", "Tea, $2", "# Ebb", "## Inner", "It fell."]
    assert titles(document) == ["Flood", "Ebb"]
    assert (document.format, document.title, document.author) == ("docx", "The Tide", "Zoë Marsh")


def test_a_docx_without_styles_has_chapters_by_its_lines():
    lines = ["CHAPTER I", "It rose.", "CHAPTER II", "It fell."]
    assert titles(parse_document(docx("".join(map(word_paragraph, lines))))) == ["CHAPTER I", "CHAPTER II"]
