import io
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts import InvalidRequest
from nano_tts.cli.reading import read_stdin
from tests.documents.files import epub

ENGLISH = "Hello there.\nThe café is open.\n"
CHINESE = "Chapter one.\n今天天气很好，我们去公园。\n"


class Trickle(io.RawIOBase):
    """A pipe that gives `size` bytes at a time."""

    def __init__(self, content, size, descriptor):
        self.rest, self.size, self.fileno = io.BytesIO(content), size, lambda: descriptor

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.rest.readinto(memoryview(buffer)[: self.size])


def piped(content, size, encoding=None):
    with open(os.devnull, "rb") as device, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle(content, size, device.fileno()))))
        return list(read_stdin(encoding))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((ENGLISH, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        (CHINESE, "utf-8"),
        (CHINESE, "gbk"),
        ("今日はとても天気がいいです。\n", "shift_jis"),
    ],
)
@given(size=st.integers(1, 40), line_end=st.sampled_from(["\n", "\r\n"]), is_named=st.booleans())
def test_piped_text_is_the_same_however_it_is_encoded_and_cut(text, encoding, size, line_end, is_named):
    content = text.replace("\n", line_end).encode(encoding)
    assert "".join(piped(content, size, encoding if is_named else None)) == text


def test_a_named_encoding_is_read_as_it_arrives():
    assert piped("你好".encode("gbk"), 2, "gbk")[:2] == ["你", "好"]


@pytest.mark.parametrize(
    "content", ["Café, ".encode() + "déjà vu".encode("cp1252"), bytes(range(256)), "é好".encode()[:-1]]
)
def test_piped_bytes_that_are_not_one_text_are_refused(content):
    with pytest.raises(InvalidRequest, match="--encoding"):
        piped(content, 3)


def test_a_redirected_file_is_spoken_as_the_named_file_is(cli, no_model, monkeypatch):
    Path("in.txt").write_text("It rose all through the night. It fell all through the day. It slept.")
    pieces = "It rose all through the night.\nIt fell all through the day. It slept.\n"
    with open("in.txt") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert cli("say", "--dry-run").out == cli("say", "--dry-run", "--file", "in.txt").out == pieces


BOOK = epub(
    {"a": "<h1>Flood</h1><p>It rose.</p>", "b": "<p>It fell.</p>" * 200, "c": "<h1>Calm</h1><p>It slept.</p>"},
    [("Flood", "a"), ("Ebb", "b"), ("Calm", "c")],
)


def test_a_dry_run_lists_a_books_chapters_whatever_it_is_called(cli, no_model):
    Path("book.txt").write_bytes(BOOK)
    result = cli("say", "--dry-run", "--file", "book.txt", "--chapters", "2-")
    assert result.out.split() == ["It", "fell."] * 200 + ["Calm.", "It", "slept."]
    assert [line.split() for line in result.err.splitlines()] == [
        ["chapter", "characters", "minutes", "title"],
        ["2", "1,998", "~2", "Ebb"],
        ["3", "15", "<1", "Calm"],
    ]


def test_a_chapter_sounds_as_its_text_does(cli):
    Path("book.epub").write_bytes(BOOK)
    assert cli("say", "--file", "book.epub", "--chapters", "3", "--seed", "1", "-o", "a.wav").status == 0
    assert cli("say", "# Calm\n\nIt slept.", "--seed", "1", "-o", "b.wav").status == 0
    assert Path("a.wav").read_bytes() == Path("b.wav").read_bytes()


def test_text_that_is_not_normalised_gets_no_marks(cli, no_model):
    Path("in.txt").write_text("CHAPTER I\n\nIt rose.")
    assert cli("say", "--dry-run", "--file", "in.txt", "--no-normalize-text").out == "CHAPTER I It rose.\n"


def test_a_batch_keeps_every_line_in_its_place(cli, no_model):
    Path("in.txt").write_text("Prologue\nIt rose.")
    assert cli("say", "--dry-run", "--batch", "in.txt").out.splitlines()[-1] == "2\tIt rose."


def test_a_piped_book_is_told_to_come_as_a_file():
    with pytest.raises(InvalidRequest, match=r"an EPUB.*--file"):
        piped(BOOK, 100)
