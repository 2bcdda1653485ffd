import pytest

from nano_tts.documents import parse_document
from tests.documents.files import SCAN, column, drawn, paragraphs, pdf, titles

PAGES = [
    ["  The tide came in over the flats and", "the boats began to lift.", "  Nobody on the quay said a word to"],
    [
        "the stranger, who stood by the lamp",
        "and watched the harbour fill slowly.",
        "  It was dark before the first crew",
    ],
    ["had rowed out past the end of the har-", "bour wall."],
]
PROSE = [
    "The tide came in over the flats and the boats began to lift.",
    "Nobody on the quay said a word to the stranger, who stood by the lamp and watched the harbour fill slowly.",
    "It was dark before the first crew had rowed out past the end of the harbour wall.",
]


@pytest.mark.parametrize(
    "furniture",
    [
        lambda page: "",
        lambda page: drawn("THE TIDE", 750) + drawn(page, 40, x=300),
        lambda page: drawn(f"{page + 40} The Tide", 750, size=8),
        lambda page: drawn("Marsh Press, Ltd.", 52) + drawn(f"Page {page} of 3", 40),
        lambda page: drawn(["Flood", "Flood", "Ebb"][page - 1], 750) + drawn(f"- {'i' * page} -", 40),
    ],
)
def test_paragraphs_run_on_past_page_numbers_and_running_heads(furniture):
    document = parse_document(pdf([furniture(page) + column(lines) for page, lines in enumerate(PAGES, start=1)]))
    assert paragraphs(document) == PROSE
    assert (document.format, document.title, document.author) == ("pdf", "The Tide", "Zoe Marsh")


def test_columns_are_read_in_turn():
    page = column(PAGES[0]) + column(PAGES[1] + PAGES[2], x=330)
    assert paragraphs(parse_document(pdf([page]))) == PROSE


def test_a_page_that_is_stored_sideways_is_read_upright():
    page = "0 1 -1 0 792 0 cm " + column([line for lines in PAGES for line in lines], y=500)
    assert paragraphs(parse_document(pdf([page], page_settings="/Rotate 90"))) == PROSE


def test_footnotes_and_their_marks_are_left_out_but_powers_are_not():
    first = drawn("It was 9 m", 700) + drawn("2", 704, x=132, size=6) + drawn(" of mud,", 700, x=136)
    first += drawn("1", 704, x=184, size=6) + drawn("and it went on and on", 688)
    first += drawn("1", 103, size=5) + drawn("Or sand.", 100, x=76, size=8)
    document = parse_document(pdf([first, column(["to the sea."])]))
    assert paragraphs(document) == ["It was 9 m² of mud, and it went on and on to the sea."]


@pytest.mark.parametrize("size", [10, 18])
def test_chapters_come_from_large_type_or_from_their_lines(size):
    pages = [drawn(f"Chapter {n}", 750, size=size) + column([f"This is the text of page {n}."]) for n in (1, 2, 3)]
    document = parse_document(pdf(pages))
    assert titles(document) == ["Chapter 1", "Chapter 2", "Chapter 3"]
    assert document.chapters[2].text == "# Chapter 3\n\nThis is the text of page 3.\n\n"


def test_bookmarks_begin_chapters_at_their_place_on_the_page():
    pages = [column(["Flood . . . . . . . . 2"]), column(["It rose.", "", "It fell."])]
    document = parse_document(pdf(pages, [("Flood", 1, 720), ("Ebb", 1, 690)]))
    assert [(chapter.title, chapter.text) for chapter in document.chapters] == [
        ("Flood", "It rose.\n\n"),
        ("Ebb", "It fell.\n\n"),
    ]


def test_scanned_pages_among_others_are_told():
    document = parse_document(pdf([SCAN, column(PAGES[0]), SCAN + column(PAGES[1] + PAGES[2])]))
    assert paragraphs(document) == PROSE
    assert "1 of this PDF's 3 pages" in document.notices[0]


def test_a_few_words_beside_a_small_picture_are_no_scan():
    logo = SCAN.replace("612 0 0 792", "50 0 0 50")
    assert paragraphs(parse_document(pdf([logo + column(["Hello."])]))) == ["Hello."]
