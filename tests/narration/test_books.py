from pathlib import Path

import numpy as np
import pytest

from nano_tts import InvalidRequest
from tests.audio.ffmpeg import metered, needs_ffmpeg, probed
from tests.cli.tools import names, samples
from tests.documents.files import epub

BOOK = epub(
    {"a": "<h1>Flood</h1><p>It rose.</p>", "b": "<p>It fell.</p>", "c": "<h1>I</h1><p>[voice John] It slept.</p>"},
    [("Flood", "a"), ("../Ebb: 1/2?", "b"), ("Calm", "c")],
)
# Pieces of 0.4 s, with 1 s on either side of a heading and 0.6 s between paragraphs.
STARTS = [0, 2.4, 3.8]


@needs_ffmpeg
@pytest.mark.parametrize("name", ["book.m4b", "book.mp3", "book.opus"])
def test_a_book_has_its_chapters_and_tags(narrate, name):
    assert narrate(BOOK, name).seconds == pytest.approx(5.6)
    found = probed(name)
    assert [chapter["tags"]["title"] for chapter in found["chapters"]] == ["Flood", "../Ebb: 1/2?", "Calm"]
    assert [float(chapter["start_time"]) for chapter in found["chapters"]] == pytest.approx(STARTS, abs=0.002)
    tags = found["format"].get("tags") or found["streams"][0]["tags"]
    assert {"The Tide", "Zoë Marsh"} <= set(tags.values())
    assert "png" in [stream["codec_name"] for stream in found["streams"]]


def test_a_folder_has_a_file_for_each_chapter_with_captions_of_its_own(narrate):
    narration = narrate(BOOK, "out", split="chapters", subtitles="srt")
    stems = ["0001 Flood", "0002 .. Ebb 1 2", "0003 Calm"]
    assert narration.files == [Path("out", stem + extension) for stem in stems for extension in (".wav", ".srt")]
    assert [len(samples(path)) / 48_000 for path in narration.files[::2]] == pytest.approx([2.4, 1.4, 1.8])
    assert "00:00:01,400 --> 00:00:01,800\nIt slept." in narration.files[-1].read_text()
    written = [path.read_bytes() for path in narration.files]
    again = narrate(BOOK, "out", split="chapters", subtitles="srt", chapters=3)
    assert (again.said, again.notices) == ([], narration.notices)
    assert [path.read_bytes() for path in narration.files] == written


@pytest.mark.parametrize("options", [{"speed": 1.3}, {"paragraph_pause": 2}], ids=str)
def test_a_chapter_that_is_written_again_alone_keeps_its_closing_silence(narrate, options):
    text = "# Flood\n\nIt rose.\n\n# Ebb\n\nIt fell."
    files = narrate(text, "out", split="chapters", **options).files
    written = [path.read_bytes() for path in files]
    narrate(text, "out", split="chapters", chapters=1, **options)
    assert [path.read_bytes() for path in files] == written


@needs_ffmpeg
@pytest.mark.parametrize(("options", "lufs"), [({}, -18), ({"channels": 1}, -18), ({"loudness": -23}, -23)])
def test_a_book_is_levelled(narrate, options, lufs):
    [path] = narrate("It rose.", "out", split="chapters", max_new_frames=12, **options).files
    loudness, peak = metered(samples(path) / np.float32(32768))
    assert (loudness, peak < -1) == (pytest.approx(lufs, abs=0.3), True)


def test_a_voice_carries_on_into_a_chapter_that_is_picked(narrate):
    text = "# One\n\n[voice John] It rose.\n\n# Two\n\nIt fell."
    narrate(text)
    assert narrate(text, "two.wav", chapters="2").said == []
    assert narrate(text.replace("[voice John]", ""), "two.wav", chapters="2").said == ["It fell.", "Two."]


def test_text_that_is_not_normalised_still_breaks_at_chapters(narrate):
    assert len(narrate(BOOK, "out", split="chapters", normalize_text=False).files) == 3


def test_the_default_voice_is_for_the_whole_books_language(engine, narrate):
    narrate("# This is the title of it\n\n# 第一章\n\n" + "今天天气很好，我们去公园。" * 90, chapters="1")
    assert engine.languages_asked == ["zh"]


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("---\ntitle: Tide\n---\n\nCHAPTER I\nIt rose.\n\n[voice Nobody] It fell.", "Line 8: "),
        (epub({"a": "<h1>A</h1><p>Hi.</p>", "b": "<h1>B</h1><p>[voice Nobody] Oh.</p>"}), "Chapter 2, at '[voice No"),
    ],
    ids=["text", "epub"],
)
def test_an_unknown_voice_is_placed_in_the_file_before_any_sound(narrate, source, place):
    with pytest.raises(InvalidRequest, match="no voice named 'Nobody'") as refusal:
        narrate(source)
    assert refusal.value.message.startswith(place)
    assert names() == []


def test_progress_ends_at_the_total_with_no_time_left(narrate):
    seen = []
    narrate(BOOK, on_progress=seen.append)
    assert (seen[0].done, seen[0].seconds_left, seen[1].seconds_left > 0) == (0, None, True)
    assert (seen[-1].done, seen[-1].seconds_left) == (seen[-1].total, 0)


def test_asking_for_a_finished_books_captions_speaks_nothing(narrate):
    text = "It was a long night. The tide rose over the wall. Nobody in the town could sleep."
    assert len(narrate(text, "book.m4b").said) == 2
    assert narrate(text, "book.m4b", subtitles="srt").said == []
    assert "Nobody" in Path("book.srt").read_text()
