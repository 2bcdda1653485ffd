import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts import InvalidRequest
from nano_tts.documents import Cue, parse_document
from tests.documents.files import paragraphs, titles


def read(text):
    return parse_document(text.encode())


LINES = [
    *("", "", " ", "It was late.", "and so on", "CHAPTER IV", "Chapter 1", "Chapter 2", "PART ONE", "I", "II", "Rain"),
    *("# Title", "## Inner", "```", "* * *", "=====", "-----", "Contents", "12", "a[1]", "第一章 雨", "Alice: Hi."),
    *('<voice name="John">Hi</voice>', "[pause 1s]", "<speak>", "Produced by us", "[Illustration]"),
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(LINES)).map("\n".join))
def test_plain_text_is_kept_whole(text):
    document = read(text)
    assert document.plain_text == text
    assert [chapter.number for chapter in document.chapters] == list(range(1, len(document.chapters) + 1))
    assert all(word in document.text for word in ("late", "Rain", "Contents", "a[1]", "John") if word in text)


@pytest.mark.parametrize(
    "text",
    [
        "---\nAlice: Hello.\nBob: Hi.\n---\nThe end.",
        "<img src=x onerror=alert(1)>",
        "<p> is the tag for a paragraph.",
        "%PDF-1.4 is how such a file begins.",
        "ID3 tags, BMW and RIFF.",
        "1\n12:30 is when we meet.",
        "<script> tags never end here",
        "Chapter 3 explains why.\n\nPart two tickets, she said.\n\nChapter 2.1\n\nWe saw it in\nChapter 4.\n",
        "```html\n<style>p {}</style>\n# Not a heading\n\nCHAPTER I\n```\n",
    ],
)
def test_text_that_only_looks_like_something_else_is_untouched(text):
    document = read(text)
    assert (document.format, document.text, len(document.chapters)) == ("text", text, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("CHAPTER IV", "CHAPTER V."),
        ("Chapter 1: The Tide", "Chapter 2 - The Ebb"),
        ("Chapter Twenty-One", "Chapter the Last"),
        ("Prologue", "Epilogue"),
        ("Chapitre premier", "Глава 2"),
        ("第一章 雨", "第十二回"),
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_lines_begin_chapters(first, second, gap):
    document = read(gap.join([first, "It rained.", second, "It stopped."]))
    assert titles(document) == [first, second]
    assert document.chapters[1].text == f"# {second}\n\nIt stopped."


def test_numerals_in_a_series_begin_chapters_and_are_said_as_numbers():
    document = read("I\n\nTHE TIDE\n\nIt rose.\n\nII\n\nIt fell.\n\nC\n\nA letter.")
    assert titles(document) == ["I: THE TIDE", "II"]
    assert document.chapters[1].text == "# 2\n\nIt fell.\n\nC\n\nA letter."


def test_a_printed_contents_makes_no_chapters():
    document = read("Contents\n\nChapter 1\nChapter 2\n\nChapter 1\n\nUp.\n\nChapter 2\n\nDown.")
    assert [chapter.text for chapter in document.chapters[1:]] == ["# Chapter 1\n\nUp.\n\n", "# Chapter 2\n\nDown."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# One\nA.\n## Inner\nB.\n# Two\nC.", ["One", "Two"]),
        ("# Book\n## One\nA.\n## *Two* ##\nB.", ["One", "Two"]),
        ("# Book\nBy me.\n## One\nA.\n### Inner\nB.\n## Two\nC.", ["Book", "One", "Two"]),
        ("Hello.\n\nOne\n===\nA.\n\nTwo\n===\n\nB.\n---\nC.", ["Opening", "One", "Two"]),
        ("# Part I\n## Up\nA.\n## Down\nB.\n# Part II\n## Out\nC.", ["Up", "Down", "Out"]),
        ("![](cover.png)\n\n# One\nA.\n# Two\nB.\n", ["One", "Two"]),
    ],
)
def test_headings_begin_chapters(text, expected):
    assert titles(read(text)) == expected


@pytest.mark.parametrize(
    ("front", "title"), [('title: "The Tide"', "The Tide"), ("title: The Tide: A Novel", "The Tide: A Novel")]
)
def test_front_matter_is_metadata(front, title):
    document = read(f"---\n{front}\nauthor: Zoë\nlang: no\n---\n\nHei.")
    assert (document.title, document.author, document.language, document.text) == (title, "Zoë", "no", "Hei.")


def test_markdowns_html_is_not_spoken():
    document = read('<div class="a">\n\n# Hi\n<style>\np {}\n\n</style>\n<!-- a\n\nb -->\nUse `<div>`.\n\n</div>')
    assert document.text.split() == ["#", "Hi", "Use", "`<div>`."]


GUTENBERG = """The Project Gutenberg eBook of The Tide

Title: The Tide
Author: Zoë Marsh

*** START OF THE PROJECT GUTENBERG EBOOK THE TIDE ***

Produced by Volunteers

CHAPTER I

It rose[1] fast.

[Illustration: A boat]

End of Project Gutenberg's The Tide

*** END OF THE PROJECT GUTENBERG EBOOK THE TIDE ***

Section 1. General Terms of Use"""


@pytest.mark.parametrize(
    "content",
    [GUTENBERG, GUTENBERG.replace(" OF ", "\xa0OF\xa0"), f"<html><title>An eBook</title><pre>{GUTENBERG}</pre></html>"],
)
def test_project_gutenbergs_wrapping_is_not_spoken(content):
    document = read(content)
    assert (document.title, document.author) == ("The Tide", "Zoë Marsh")
    assert paragraphs(document) == ["# CHAPTER I", "It rose fast."]


@pytest.mark.parametrize(("numbers", "picked"), [("2-3", [2, 3]), ("4, 1-2,2", [1, 2, 4]), ("3-", [3, 4]), ("-1", [1])])
def test_chapters_are_picked(numbers, picked):
    assert [chapter.number for chapter in read("# A\nB.\n" * 4).pick(numbers)] == picked


@pytest.mark.parametrize("numbers", ["0", "5", "3-2", "2-9", "", "-", "one", "1,,2", "9" * 5000])
def test_a_bad_pick_is_refused(numbers):
    with pytest.raises(InvalidRequest, match=r"from 1 to 4|such as"):
        read("# A\nB.\n" * 4).pick(numbers)


SRT = """1
00:00:01,500 --> 00:00:03,000 X1:10
{\\an8}<i>- Is 2 < 3?</i>
- <font color="red">Yes.</font>

2
00:00:03,000 --> 00:00:04,000
♪ ♪

3
01:00:04.25 --> 01:00:05,000
1984
4
00:00:10,000 --> 00:00:11,000
Late.
"""
VTT = """WEBVTT - A film
Kind: captions

STYLE
::cue { color: red }

intro
00:01.500 --> 00:03.000 align:start
<v.loud Ann Lee>Fish <00:02.000><c.red>&amp;</c> chips</v>

NOTE not
spoken

next
00:03.000 --> 00:04.000
[voice John] <ruby>雨<rt>あめ</rt></ruby>
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_subtitles_are_cues_in_order_of_time(encoding):
    srt, vtt = (parse_document(text.replace("\n", "\r\n").encode(encoding)) for text in (SRT, VTT))
    assert srt.cues == (Cue(1, 1.5, 3, "Is 2 < 3? Yes."), Cue(4, 10, 11, "Late."), Cue(3, 3604.25, 3605, "1984"))
    assert vtt.cues == (Cue(1, 1.5, 3, "Fish & chips", "Ann Lee"), Cue(2, 3, 4, "[voice John] 雨"))
    assert (srt.format, vtt.format, vtt.text) == ("srt", "vtt", "Fish & chips\n\n[voice John] 雨")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SRT.replace("00:00:04,000", "soon"), "Line 7 .* cannot be read"),
        (SRT.replace("00:00:04,000", "00:00:02,000"), "line 7 .* ends before it starts"),
        ("WEBVTT\n", "no cue"),
    ],
)
def test_bad_subtitles_name_the_line(text, message):
    with pytest.raises(InvalidRequest, match=message):
        read(text)
