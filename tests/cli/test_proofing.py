"""The list of doubtful pieces, the advice that goes with it, and a dry run of a script."""

import re
import shlex
from pathlib import Path

import pytest

from tests.cli.tools import assert_refused, names
from tests.fake_engine import FakeEngine

BOOK = "# Flood\n\nIt rose.\n\nIt ran on.\n\n# Ebb\n\nIt fell.\n\nIt ran and ran."
SAY = ("say", "--file", "book.md", "--voice", "Linda")


class RunningOn(FakeEngine):
    """A piece with the word "ran" meets its length limit, until `is_cured`."""

    is_cured = False

    def _speak_frame(self, job):
        job.truncated = "ran" in job.piece.text and not self.is_cured
        super()._speak_frame(job)


@pytest.fixture(autouse=True)
def _book(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))  # A runaway is a fault without it.
    cli.engine = RunningOn(name="moss")
    Path("book.md").write_text(BOOK)


def rows(path):
    return [line.split("\t") for line in Path(path).read_text("utf-8").splitlines()]


def test_doubtful_pieces_are_listed_beside_the_book_until_their_retakes_cure_them(cli):
    told = cli(*SAY, "-o", "book.m4b", "--fresh").err
    listed = [
        ["chapter", "title", "time", "voice", "doubt", "text", "cure"],
        ["1", "Flood", "0:00:02", "Linda", "it reached its length limit", "It ran on.", '--retake "It ran on"'],
        ["2", "Ebb", "0:00:05", "Linda", "it reached its length limit", "It ran and ran.", '--retake "It ran and ran"'],
    ]
    assert rows("book.m4b.doubtful.txt") == listed
    assert "0 spoken" in cli(*SAY, "-o", "book.wav").err
    assert rows("book.wav.doubtful.txt") == listed
    cli.engine.is_cured = True
    flags = shlex.split(re.search("again without its --fresh, and with (.*)", told)[1])
    assert "2 spoken" in cli(*SAY, "-o", "book.m4b", *flags).err
    assert not Path("book.m4b.doubtful.txt").exists()
    assert rows("book.wav.doubtful.txt") == listed  # That file still has those takes.


def test_a_books_default_retakes_leave_takes_from_another_format_alone(cli):
    cli(*SAY, "-o", "book.wav")
    cli.engine.is_cured = True
    assert "0 spoken" in cli(*SAY, "-o", "book.m4b").err
    assert len(rows("book.m4b.doubtful.txt")) == 3
    assert "2 spoken" in cli(*SAY, "-o", "book.m4b", "--retakes", 1).err


def test_a_folders_list_keeps_the_chapters_that_a_part_leaves_alone(cli):
    cli(*SAY, "--output-dir", "out")
    assert [row[:3] for row in rows("out/doubtful.txt")[1:]] == [["1", "Flood", "0:00:02"], ["2", "Ebb", "0:00:02"]]
    cli.engine.is_cured = True
    cli(*SAY, "--output-dir", "out", "--chapters", 1, "--retake", "ran on")
    assert [row[0] for row in rows("out/doubtful.txt")] == ["chapter", "2"]


def test_a_users_file_of_that_name_is_left_alone(cli):
    Path("book.m4b.doubtful.txt").write_text("mine")
    assert "book.m4b.doubtful-2.txt" in cli(*SAY, "-o", "book.m4b").err
    assert Path("book.m4b.doubtful.txt").read_text() == "mine"


@pytest.mark.parametrize(("info", "flags"), [({"unsupported": {"seed": ""}}, []), ({}, ["--audio-temperature", 0])])
def test_no_new_take_is_advised_where_it_would_be_the_same(cli, info, flags):
    cli.engine = RunningOn(**info)
    told = "".join(cli(*SAY, "-o", "book.wav", "--retakes", 1, *flags).err for _ in range(2))
    assert "Reword it" in told
    assert not re.search("--retake|--fresh", told + Path("book.wav.doubtful.txt").read_text())


SCRIPT = """---
title: The Tide
author: Zoë Marsh
voice: Cori
cast: {Ann Lee: Linda, Bob: John}
pronunciations: {Thames: Tems}
---

The Thames rose. <voice name="Ann Lee">“Run!”</voice>

<voice name="Bob">“Where to?”</voice>
"""


def test_a_scripts_front_matter_applies_under_the_flags(cli):
    Path("book.md").write_text(SCRIPT, "utf-8")
    assert cli("say", "--file", "book.md", "--cast", "Bob=Cori", "-o", "book.mp3").status == 0
    spoken = {piece.text.strip('"'): piece.voice.name for piece in cli.engine.spoken}
    assert spoken == {"The Tems rose.": "Cori", "Run!": "Linda", "Where to?": "Cori"}
    assert "Zoë Marsh".encode("utf-16-le") in Path("book.mp3").read_bytes()


def test_a_dry_run_shows_who_speaks_each_piece(cli, no_model):
    Path("book.md").write_text(SCRIPT, "utf-8")
    listed = [line.replace('"', "").split("\t") for line in cli("say", "-f", "book.md", "--dry-run").out.splitlines()]
    assert listed == [
        ["narrator", "Cori", "The Tems rose."],
        ["Ann Lee", "Linda", "Run!"],
        ["Bob", "John", "Where to?"],
    ]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SCRIPT.replace('"Bob"', '"Bobby"'), [], "Line 11: There is no voice named 'Bobby'"),
        (SCRIPT.replace("John", "Jon"), [], "no voice named 'Jon'"),
        (BOOK, ["--voice", "Nobody"], "no voice named 'Nobody'"),
        (BOOK, ["--ref-audio", "gone.wav"], "gone.wav"),
        (BOOK, ["--retake", "a whale"], "No piece holds"),
        (BOOK, ["--restore"], "none to restore"),
        (BOOK, ["--restore", "0"], "counts from 1"),
        (BOOK, ["--master", "-o", "book.mp3"], "--output-dir"),
        (BOOK, ["--bitrate", "96k"], "no bitrate"),
        (BOOK, ["-o", "gone/book.mp3"], "does not exist"),
        (BOOK, ["-o", "..", "--format", "wav"], "Cannot write .."),
        (BOOK, ["--output-dir", "book.md/out"], "Cannot write to"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_dry_run_fails_as_the_real_run_does(cli, home, text, flags, message):
    Path("book.md").write_text(text, "utf-8")
    assert_refused(dry := cli("say", "--file", "book.md", *flags, "--dry-run"), message)
    assert (cli.engine.loads, names(), list(home.rglob("*.sqlite"))) == (0, ["book.md"], [])
    assert cli("say", "--file", "book.md", *flags).err.split(". ")[0] == dry.err.split(". ")[0]


def test_a_dry_run_knows_which_voices_piper_has(cli):
    assert_refused(cli("say", "Hi.", "--voice", "Ava", "--engine", "piper", "--dry-run"), "needs the MOSS engine")
