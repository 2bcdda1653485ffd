"""HTML, EPUB and DOCX."""

import io
import zipfile

import pytest

from nano_tts.documents import parse_document
from tests.documents.files import PNG, WORD, docx, epub, paragraphs, titles, word_paragraph, word_run, xhtml, zipped
from tests.text.spoken import pieces, said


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
        ("<p>A.</p><!-- no --><!-- B.<p>C.</p><script><p>D.</p>", ["A.", "B.", "C.", "D."]),
        # Drop capitals.
        ('<div><img alt="“T"></div><p>HE sea.”</p><img alt="Drop cap W"> <p>We left.</p>', ["“THE sea.”", "We left."]),
        ('<div><img alt="I"></div><p>was in.</p><div><img alt="I"></div><p>t was.</p>', ["I was in.", "It was."]),
        ('<p><img alt="A"> heron.</p><p><img alt="S"> now.</p><img alt="Z">', ["A heron.", "Snow.", "Z"]),
        ("<div>S</div><p>now fell.</p><p>B</p><p>banana</p>", ["Snow fell.", "B", "banana"]),
        ('<p><span class="drop-cap">H</span>\ne left.<p><span class="dropcap">A</span> cat.', ["He left.", "A cat."]),
        # Verse.
        (
            '<div class="poem"><p class="title">Ebb</p><div><p>We wait<p>For it.<p>Gulls</div><p>go<br>by</div>',
            ["Ebb", "We wait For it.", "Gulls", "go by"],
        ),
        ('<p class="verse">We wait</p><p class="verse">For it</p><p>He said.</p>', ["We wait For it", "He said."]),
        # Plays.
        (
            "<table><tr><td>Mrs. Hay<td><p>Go.<p>Now!<tr><td><td>Exit.</table>",
            ["Mrs. Hay: Go.", "<v Mrs. Hay>Now!", "Exit."],
        ),
        ('<p><b class="speaker">Nora</b>. Go</p><p class="speaker">PIET.</p><p>No.</p>', ["Nora: Go", "PIET: No."]),
        # Notes.
        ('A<a id="r" href="#n">1</a>.<ol><li id="n"><p>No<p>No <a href="#r">↩</a></ol>', ["A."]),
        ('<p>A<sup id="r"><a href="#n">*</a></sup>.<p id="n"><a href="#r">*</a> No.<p>B.', ["A.", "B."]),
        ('<p>See <a href="#b">2</a>.<p id="b"><a href="#b">2</a> Yes.<p class="footnote">No.', ["See 2.", "2 Yes."]),
        ('<table><tr><td>IV.<td><a href="#c">Up</a><td>17</table><p>I <a href="#c">rose</a></p>', ["I rose"]),
        # Style sheets.
        ("<style>.a, div > i {display: none} p.a {display: block}</style><div class=a>No</div><p class=a>Yes", ["Yes"]),
        ("<style>#a {visibility: hidden !important} p#a {visibility: visible}</style><p id=a>No<p>Yes", ["Yes"]),
        (
            "<style>@media print {p {display: none}} p::after, body {display: none} p:x {display:none}</style><p>Yes",
            ["Yes"],
        ),
        ("<style>p {display: none} @media (min-width: 9em) {p {display: block}}</style><p>Yes", ["Yes"]),
        ("<style>div {display: none}</style><script></script><div><p>Shown by a script.</div>", ["Shown by a script."]),
        ('<ol><li value="7">Go <del>not</del> now<li>Stop</ol>', ["7. Go now", "8. Stop"]),
        # Mathematics.
        ("1<sup>1</sup>/<sub>2</sub> in, 2<sup>n</sup>, 5 m<sup>2</sup>/s", ["1 1/2 in, 2^n, 5 m²/s"]),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msup><mi>b</mi><mn>2</mn></msup></mfrac>"
            "<mo>=</mo><msqrt><mn>2</mn></msqrt><annotation>no</annotation></math>",
            ["(a + 1) ÷ (b^2) = √2"],
        ),
        ("<epub:switch><epub:case>No</epub:case><epub:default>Yes</epub:default></epub:switch>", ["Yes"]),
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
    assert (document.format, document.title, document.author) == ("html", "Дом", "Я")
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
    assert (book.format, book.title, book.author) == ("epub", "The Tide", "Zoë Marsh")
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


PROSE = "The new footbridge over the harbour opened on Monday, after two years of work."


@pytest.mark.parametrize(
    "site",
    [
        '<div class="topNav"><a href="/">Home</a></div>{}<div id="site-footer">All rights reserved</div>',
        '<div><a href="/a">News</a> | <a href="/b">Sport</a> | <a href="/c">Sign in</a></div>{}',
        '<article>{}<div class="share-tools">Share this</div></article><div role="complementary">Most read</div>',
        '{}<div id="comments">' + f"<p>{PROSE}</p>" * 9 + "</div>",
    ],
)
def test_a_site_around_its_article_is_not_spoken(site):
    article = f'<div class="has-sidebar"><h1>Open</h1>{f"<p>{PROSE}</p>" * 4}<section id="cookies">Yes.</section></div>'
    page = f"<html><script></script><script></script>{site.format(article)}"
    assert paragraphs(parse_document(page.encode())) == ["# Open", *[PROSE] * 4, "Yes."]


def test_a_book_saved_as_a_page_has_no_site():
    assert paragraphs(parse_document(f'<html><p>{PROSE}</p><div class="menu">Soup</div>'.encode())) == [PROSE, "Soup"]


@pytest.mark.parametrize(
    "file",
    [
        b"<html><p>Type <code>[voice Bo]</code> or</p><pre>&lt;voice name='Bo'&gt; [pause 99s]</pre><p>[voice Al] So.",
        b"# Type\n\n    [voice Bo] <voice name='Bo'> [pause 99s]\n\n[voice Al] So.",
    ],
)
def test_tags_in_code_are_words(file):
    document = parse_document(file)
    assert {piece.turn and piece.turn.voice for piece in pieces(document.text)} == {None, "Al"}
    assert said(document.text).count("Bo") == 2
    assert "[voice Bo]" in document.plain_text
    assert document.plain_text.isascii()


def test_an_epubs_style_sheets_and_notes_reach_across_its_files():
    pages = {
        "a": '<link rel="stylesheet" href="css/a.css"/><p>Up<a id="r" href="n#n">[1]</a>.</p><p class="x">No.</p>',
        "b": '<p class="x">Down.</p>',
        "n": '<p id="n"><a href="a#r">1</a> No.</p>',
    }
    sheets = {"OPS/css/a.css": '@import url("b.css");', "OPS/css/b.css": '@import "a.css"; .x {display: none}'}
    assert paragraphs(parse_document(epub(pages, parts=sheets))) == ["Up.", "Down."]


def test_notes_that_are_called_endnotes_are_a_chapter():
    note = '<ol><li epub:type="endnote" id="n">Or fell. <a href="a#r">↩</a></li></ol>'
    pages = {"a": '<p>It rose.<a id="r" epub:type="noteref" href="n#n">1</a></p>', "n": note}
    assert paragraphs(parse_document(epub(pages))) == ["It rose.", "1. Or fell."]


def rewritten(book, change):
    archive = zipfile.ZipFile(io.BytesIO(book))
    return zipped({name: change(archive.read(name)) for name in archive.namelist()})


def test_an_epubs_drawn_pages_and_fallbacks_are_read():
    drawing = (
        '<!DOCTYPE svg [<!ENTITY ns "a">]><svg><title>No</title><text>The cat sat</text>'
        '<text><tspan y="1">On the</tspan><tspan y="2">m</tspan><tspan>at.</tspan></text></svg>'
    )
    pages = {"a.svg": "", "b.png": "", "c": "<p>It slept.</p><svg><text>Axis</text></svg>"}
    book = epub(
        pages, [("Up", "a.svg"), ("Down", "b.png")], aside=["c"], parts={"OPS/a.svg": drawing, "OPS/b.png": PNG}
    )
    book = rewritten(
        book,
        lambda part: part.replace(b'a.svg" media-type="application/xhtml', b'a.svg" media-type="image/svg').replace(
            b'b.png" media-type="application/xhtml+xml"', b'b.png" media-type="image/png" fallback="c"'
        ),
    )
    chapters = [(chapter.title, chapter.text.strip()) for chapter in parse_document(book).chapters]
    assert chapters == [("Up", "The cat sat On the mat."), ("Down", "It slept.")]


def test_names_that_are_not_flagged_as_utf8_are_found():
    book = rewritten(epub({"XX": "Up.", "b": "Down."}), lambda part: part.replace(b"XX", "ê".encode()))
    assert paragraphs(parse_document(book.replace(b"OPS/XX", "OPS/ê".encode()))) == ["Up.", "Down."]


def math(content):
    """Word's equation, from tags with no namespace and with its runs in braces."""
    runs = content.replace("{", "<r><t>").replace("}", "</t></r>")
    return f'<oMath xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math">{runs}</oMath>'


RAISED = '<w:vertAlign w:val="superscript"/>'


@pytest.mark.parametrize(
    ("content", "spoken"),
    [
        (word_run("Add 1") + math("<f><num>{3}</num><den>{4}</den></f>"), "Add one and three quarters"),
        (math("<f><num>{2}{2}</num><den>{7}</den></f>"), "twenty-two divided by seven"),
        (
            math("<sSup><e><d><e>{a+b}</e></d></e><sup>{2}</sup></sSup>{=}<rad><deg/><e>{c}</e></rad>"),
            "(a plus b) squared equals the square root of c",
        ),
        (word_run("Cut ") + word_run("3", RAISED) + word_run("/8 off"), "Cut three eighths off"),
    ],
)
def test_words_equations_keep_their_meaning(content, spoken):
    assert said(parse_document(docx(word_paragraph(content))).text, language="en") == spoken


def test_words_automatic_numbers_are_spoken():
    def level(depth, format, text):
        return f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>'

    def item(key, depth=0):
        numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{key}"/></w:numPr>'
        return f"<w:p><w:pPr>{numbered}</w:pPr>{word_run('Go.')}</w:p>"

    schemes = [
        level(0, "decimal", "%1.") + level(1, "lowerLetter", "%1%2)"),
        level(0, "bullet", "o"),
        level(0, "upperRoman", "Chapter %1:"),
    ]
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering = "".join(
        f'<w:abstractNum w:abstractNumId="{n}">{each}</w:abstractNum>' for n, each in enumerate(schemes)
    )
    for key, (scheme, override) in enumerate([(0, ""), (1, ""), (2, ""), (0, restart)], start=1):
        numbering += f'<w:num w:numId="{key}"><w:abstractNumId w:val="{scheme}"/>{override}</w:num>'
    look = '<w:name w:val="heading 1"/><w:pPr><w:numPr><w:numId w:val="3"/></w:numPr></w:pPr>'
    style = f'<w:style w:styleId="H">{look}</w:style>'
    body = [
        word_paragraph("Up", "H"),
        item(1),
        item(1, 1),
        item(1, 1),
        item(2),
        item(1),
        item(1, 1),
        item(4),
        item(4),
        item(0),
    ]
    parts = {"word/numbering.xml": f'<w:numbering xmlns:w="{WORD}">{numbering}</w:numbering>'}
    numbers = [
        each.removesuffix("Go.").strip() for each in paragraphs(parse_document(docx("".join(body), style, parts)))
    ]
    assert numbers == ["# Chapter 1: Up", "1.", "1a)", "1b)", "", "2.", "2a)", "7.", "8.", ""]


def test_words_drop_capitals_verse_and_plays_are_put_together():
    initial = '<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr><w:r><w:t>{}</w:t></w:r></w:p>'.format
    body = [
        *(initial("A"), word_paragraph("pril came."), initial("A"), word_paragraph(word_run(" heron came."))),
        *(word_paragraph(line, "Verse") for line in ("We wait", "For it", "", "Gulls.")),
        f"<w:tbl><w:tr><w:tc>{word_paragraph('NORA')}</w:tc><w:tc>{word_paragraph('Go.')}</w:tc></w:tr></w:tbl>",
    ]
    expected = ["April came.", "A heron came.", "We wait For it", "Gulls.", "NORA: Go."]
    assert paragraphs(parse_document(docx("".join(body)))) == expected
