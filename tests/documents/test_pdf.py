import textwrap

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


FERRY = (
    "The ferry left the quay an hour late and crossed the sound in a rising wind, so that most of us stayed below the "
    "deck and drank tea out of paper cups until the engines slowed, and on the island a tractor was waiting to carry "
    "the luggage up the hill to the old farm, where supper had long gone cold."
)


def read(*pages):
    return paragraphs(parse_document(pdf(pages)))


@pytest.mark.parametrize(("count", "drop"), [(2, 0), (3, 0), (2, 5)])
def test_columns_that_are_drawn_row_by_row_are_read_in_turn(count, drop):
    lines = textwrap.wrap(FERRY, 26)
    rows = -(-len(lines) // count)
    places = sorted((index % rows, index // rows, line) for index, line in enumerate(lines))
    page = "".join(drawn(line, 700 - 12 * row - drop * side, 40 + 175 * side) for row, side, line in places)
    assert read(drawn("A Long Title That Goes Across The Columns", 740) + page + drawn(1, 40))[1:] == [FERRY]


@pytest.mark.parametrize(
    "rows",
    [
        [("1", "Shut the valve"), ("2", "Drain the pipe"), ("3", "Fit the washer")],
        [("The northern harbour", "Open all the year"), ("The southern harbour", "Shut in the winter")] * 2,
        [("tea", "two pence"), ("buns", "four pence"), ("cake", "ten pence")],
    ],
)
def test_a_table_is_read_row_by_row_with_its_numbers(rows):
    page = "".join(drawn(a, 700 - 12 * row) + drawn(b, 700 - 12 * row, 300) for row, (a, b) in enumerate(rows))
    assert " ".join(read(page)) == " ".join(map(" ".join, rows))


@pytest.mark.parametrize(("step", "x", "is_apart"), [(1, 40, False), (1, 40, True), (5, 400, False)])
def test_line_numbers_are_left_out(step, x, is_apart):
    pages = []
    for numbered in (every := list(enumerate(textwrap.wrap(FERRY, 26), start=1)))[:-1], every[-1:]:
        lines = [drawn(line, 700 - 12 * row) for row, (_, line) in enumerate(numbered)]
        numbers = [drawn(n, 700 - 12 * row, x, 8) * (n % step == 0) for row, (n, _) in enumerate(numbered)]
        pages.append("".join(numbers + lines if is_apart else map(str.__add__, numbers, lines)))
    assert read(*pages) == [FERRY]


@pytest.mark.parametrize(
    "stamp",
    [
        "BT /F 60 Tf .7 .7 -.7 .7 100 500 Tm (DO NOT COPY) Tj ET\n",
        "BT /F 20 Tf 0 1 -1 0 30 600 Tm (arXiv:1234 [cs]) Tj ET\n",
        drawn("DRAFT", 400, size=60),
    ],
)
def test_watermarks_and_stamps_are_left_out(stamp):
    lines = textwrap.wrap(FERRY, 40)
    assert read(column(lines[:4]) + stamp, stamp + column(lines[4:])) == [FERRY]


@pytest.mark.parametrize(("aside", "size"), [("Copies may be made.", 7), ("Figure 2: The quay.", 10)])
def test_small_print_and_captions_wait_for_the_paragraphs_end(aside, size):
    lines = textwrap.wrap(FERRY, 40)
    pages = column(lines[:4]) + drawn(aside, 600, size=size), column([*lines[4:], "  We slept."])
    assert read(*pages) == [FERRY, aside, "We slept."]


def test_a_quotation_in_small_type_stays_in_its_sentence():
    page = column(["The sign on the quay said that"]) + drawn("All boats are late", 686, size=8)
    assert read(page + column(["and so we went home again."], y=672))[1] == "All boats are late"


@pytest.mark.parametrize(
    "fraction",
    [
        "BT /F 6 Tf 114 700 Td 3.5 Ts (3) Tj /F 10 Tf 0 Ts (/) Tj /F 6 Tf (8) Tj ET\n",
        drawn(3, 704, x=118, size=7) + drawn(8, 696.5, x=118, size=7),
    ],
)
def test_a_fraction_keeps_its_numerator(fraction):
    assert read(drawn("Drill 1", 700) + fraction + drawn("inch into the board.", 700, x=133)) == [
        "Drill 1 3/8 inch into the board."
    ]
