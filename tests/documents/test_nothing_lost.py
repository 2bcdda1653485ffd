"""Each word of a body is spoken once and in order, or is of a kind that docs/documents.md lists as left out.

In a shape, `@` is a word that must be spoken, `^` one with a capital, and `!` one that must not be.
"""

import random
import re
from itertools import count, product

import pytest

from nano_tts.documents import parse_document
from tests.documents.files import column, docx, drawn, epub, pdf, word_paragraph, word_run
from tests.text.spoken import said

HTML = [
    *(
        "<p>^ @ @.</p>",
        "<p>^ @</p>",
        "<h2>^</h2>",
        "<h2>Chapter {n}</h2>",
        "<p>^ {n}</p>",
        "<hr/>",
        "<p>Contents</p><p>^ @.</p>",
    ),
    *('<div class="stanza"><div>^ @</div><div>^</div></div>', '<p class="verse">^ @</p>', "<p>^<br/>^ @<br/>^ @.</p>"),
    *('<div><img alt="X"/></div>', '<p class="speaker">^</p>', "<table><tr><td>^</td><td>^ @.</td></tr></table>"),
    *("<ol><li>^</li><li><p>^</p></li></ol>", "<pre>@\n\n<code>[voice @]</code></pre>", "<p>^<sup>{n}</sup> @</p>"),
    *('<p>^ <a href="#x">@</a></p>', "<math><mfrac><mi>@</mi><mi>@</mi></mfrac></math>", "<blockquote>^</blockquote>"),
    *('<p class="gone">!</p>', '<p class="footnote">!</p>', "<nav>!</nav>", "<p hidden=''>!</p>"),
    '<p>^ @<a id="r{n}" href="#n{n}">1</a></p><p id="n{n}"><a href="#r{n}">1</a> !</p>',
]
WORD = [
    *(
        word_paragraph(text, style)
        for text, style in product(("^ @.", "^ @", "^ {n}"), ("Normal", "Verse", "Heading1"))
    ),
    *(word_paragraph(""), word_paragraph("!", "TOC1"), word_paragraph(word_run("^ ") + word_run("!", "<w:vanish/>"))),
    '<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr><w:r><w:t>X</w:t></w:r></w:p>',
    f"<w:tbl><w:tr><w:tc>{word_paragraph('^')}</w:tc><w:tc>{word_paragraph('^ @.')}</w:tc></w:tr></w:tbl>",
    word_paragraph("<w:oMath><w:f><w:num><w:t>@</w:t></w:num><w:den><w:t>@</w:t></w:den></w:f></w:oMath>"),
]
TEXT = [
    *("^ @ @.", "^ @", "^ {n}", "Chapter {n}", "Chapter {n}. ^ @\n@", "# ^", "{n}", "Contents\n\n^ @.", "* * *"),
    *("^ @\n^ @\n^ @.", "    @ @", "=^ @=", "[^ @]", "[Footnote {n}: !\n\n!]", "[Illustration: !]"),
]
CUES = [
    "^ @.",
    "^ @",
    "@ @",
    "@...",
    "...@.",
    "- ^?\n- ^.",
    "^ (@) @.",
    "^ [@] @.",
    "[!]",
    "(!) ^.",
    "[!]: ^.",
    "<v !>^",
    "^: @.",
]
PRINT = [["^ @ @ @", "@ @ @."], ["  ^ @ @."], ["^ @", ""], ["^ {n} @"], ["Figure {n}: ^ @.", ""], ["@ @ @ @"]]


def as_cues(texts):
    return "WEBVTT\n\n" + "".join(f"00:{n:02}.000 --> 00:{n:02}.900\n{text}\n\n" for n, text in enumerate(texts))


def as_pdf(texts):
    pages = ("\n".join(texts[start : start + 4]).split("\n") for start in range(0, len(texts), 4))
    return pdf([column(lines) + drawn(number, 40) for number, lines in enumerate(pages, start=1)])


STYLE = "<style>.gone {display: none}</style>"
FORMATS = {
    "html": (HTML, lambda parts: f"<html>{STYLE}{''.join(parts)}".encode()),
    "epub": (HTML, lambda parts: epub({"a": STYLE + "".join(parts[:6]), "b": STYLE + "".join(parts[6:])})),
    "docx": (WORD, lambda parts: docx("".join(parts))),
    "text": (TEXT, lambda parts: "\n\n".join(["*** START OF THE PROJECT GUTENBERG EBOOK X ***", *parts]).encode()),
    "vtt": (CUES, lambda parts: as_cues(parts).encode()),
    "pdf": (["\n".join(lines) for lines in PRINT], as_pdf),
}
WORDS = ["".join(parts) for parts in product(("bal", "dor", "fen", "gim", "hul", "jas"), "aeiou", ("ka", "lo", "mu"))]


def filled(shapes):
    """The parts, and the words in them that must be spoken."""
    words, numbers, spoken = iter(WORDS), count(1), []

    def word(mark):
        spoken.extend([each := next(words)] * (mark[0] != "!"))
        return each.title() if mark[0] == "^" else each

    return [re.sub("[@^!]", word, shape.replace("{n}", str(next(numbers)))) for shape in shapes], spoken


@pytest.mark.parametrize("format", FORMATS)
def test_each_word_is_spoken_or_of_a_kind_that_is_left_out(format):
    shapes, write = FORMATS[format]
    for seed in range(40):
        parts, spoken = filled([shapes[0], *random.Random(seed).choices(shapes, k=10)])
        document = parse_document(write(parts))
        assert document.format == format
        heard = re.findall("|".join(WORDS), said(document.text, language="en").lower())
        # A PDF's captions wait for the end of their paragraph.
        assert (sorted(heard) == sorted(spoken)) if format == "pdf" else (heard == spoken), parts
