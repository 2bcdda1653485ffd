"""A script's front matter and chapters, and the speakers of plays."""

import pytest

from nano_tts import InvalidRequest
from nano_tts.documents import parse_document, parse_isolated, read_document
from tests.documents.files import PNG, column, docx, pdf, titles, word_paragraph
from tests.text.spoken import pieces

SCRIPT = """---
title: The Ferry
voice: Linda
cast:
  Holmes: John  # 12 lines
  "?": Cori
  No: Cori
pronunciations:
  Mycroft: my croft
  Lestrade:
---

<!-- chapter: Out -->

<voice name="Holmes">“Come,”</voice> he said.

<!-- chapter: Back -->

They went.
"""


def test_the_front_matter_is_read_and_the_users_own_choices_win():
    document = parse_isolated(SCRIPT.encode())
    assert (document.title, titles(document), "chapter" in document.plain_text) == ("The Ferry", ["Out", "Back"], False)
    assert document.speech_options(None, {"holmes": "Adam"}, {"Baker": "baykuh"}) == {
        "voice": "Linda",
        "cast": {"?": "Cori", "No": "Cori", "holmes": "Adam"},
        "pronunciations": {"Mycroft": "my croft", "Baker": "baykuh"},
    }


def test_a_mistake_in_the_cast_is_told():
    with pytest.raises(InvalidRequest, match="line 6 of the file"):
        parse_document(SCRIPT.replace('  "?"', '\t"?"').encode())
    review = parse_document(b"---\ncast: [Bogart, Bergman]\n---\nA fine film.")
    assert (review.cast, review.text, "cast: is not used" in review.notices[0]) == ({}, "A fine film.", True)


@pytest.mark.parametrize(
    ("right", "typed"),
    [("---\nt", "\n---\nt"), ("---\nt", "---\n\nt"), ("\n", "\r\n"), ("  Lestrade:", "  Mycroft:"), ("cast", "Cast")],
)
def test_front_matter_is_read_through_harmless_slips(right, typed):
    assert parse_document(SCRIPT.replace(right, typed).encode()) == parse_document(SCRIPT.encode())


@pytest.mark.parametrize(
    ("right", "typed", "told"),
    [
        ("\n---\n", "\n", "has no end"),
        ("\n  ", "\n", "cast: is not used"),
        ("  Mycroft: my croft\n  ", "Mycroft: my croft\n", "pronunciations: is not used"),
        ("pronun", "pronoun", "'pronounciations' is not used"),
    ],
)
def test_a_slip_that_loses_a_part_of_the_front_matter_is_told(right, typed, told):
    try:
        message = parse_document(SCRIPT.replace(right, typed).encode()).notices[0]
    except InvalidRequest as error:
        message = error.message
    assert told in message


@pytest.mark.parametrize(
    "name", ["../far.png", "{far}", "link.png", "inner/a.png", "https://example.com/a.png", "a.txt", "b.png", "x" * 999]
)
def test_a_cover_comes_only_from_the_scripts_own_folder(tmp_path, name):
    (folder := tmp_path / "book" / "inner").mkdir(parents=True)
    for path in (far := tmp_path / "far.png", folder / "a.png", folder.parent / "a.png"):
        path.write_bytes(PNG)
    (folder.parent / "a.txt").write_text("A secret.")
    (folder.parent / "link.png").symlink_to(far)

    (script := folder.parent / "a.md").write_text("---\ncover: a.png\n---\nHello.")
    assert (read_document(script).cover, read_document(script).notices) == (PNG, ())
    script.write_text(f"---\ncover: {name.format(far=far)}\n---\nHello.")
    assert read_document(script).cover is None
    assert read_document(script).notices[0].startswith("The cover is left out.")


def test_an_uploaded_script_opens_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.png").write_bytes(PNG)
    assert read_document(b"---\ncover: a.png\n---\nHello.").cover is None


def cell(*paragraphs):
    return f"<w:tc>{''.join(map(word_paragraph, paragraphs))}</w:tc>"


@pytest.mark.parametrize(
    "play",
    [
        b"<table><tr><td>Nora<td><p>Go.<br>Now!<p>Please.<tr><td><td>She sits.<tr><td>Piet<td>No.</table>",
        b'<table><tr><td>Nora<td class="verse"><p>Go.<p>Now!<p>Please.</table><p>She sits.<p>Piet: No.</p>',
        docx(
            f"<w:tbl><w:tr>{cell('Nora')}{cell('Go.', 'Now!', 'Please.')}</w:tr></w:tbl>"
            + word_paragraph("She sits.")
            + word_paragraph("Piet: No.")
        ),
        pdf([column(["She sits.", "Nora: Go. Now! Please.", "Piet: No."])]),
    ],
    ids=["table", "verse", "docx", "pdf"],
)
def test_a_plays_speeches_are_whole_and_its_directions_are_the_narrators(play):
    spoken = pieces(parse_document(play).text, cast={"Nora": "Ava", "Piet": "Adam"}, pack=False)
    voices = {piece.text: piece.turn and piece.turn.voice for piece in spoken}
    assert voices == {"Go.": "Ava", "Now!": "Ava", "Please.": "Ava", "She sits.": None, "No.": "Adam"}
