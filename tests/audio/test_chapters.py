"""Tags and chapter marks, as FFmpeg's own commands read them."""

import subprocess
from functools import cache

import numpy as np
import pytest

from nano_tts import InvalidRequest, NanoTTSError
from nano_tts.audio import FILE_FORMATS, AudioFile, Encoder, Tags, encode
from nano_tts.audio.output.formats import length_notice
from tests.audio.ffmpeg import needs_ffmpeg, probed
from tests.audio.full_disk import fill_disk_after
from tests.audio.signals import RATE, decoded, noise, pitch, silence, stereo, tone
from tests.documents.files import PNG

TAGGED = ["m4b", "m4a", "mp3", "opus"]
TAGS = Tags("The Tide = 潮; #1", "Zoë Marsh", PNG)
CHAPTERS = [("Flood", 0.75, 300), ("第二章 🌊\n=;", 1.125, 500), ("Ebb", 0.5, 700)]


def write_book(path, chapters=CHAPTERS, tags=TAGS, **layout):
    with AudioFile(path, tags=tags, **layout) as file:
        for title, seconds, hertz in chapters:
            file.mark_chapter(title)
            file.write(stereo(tone(seconds, hertz)))
    return path


@cache
def report_on(path):
    return probed(path)


def marks(path):
    return [
        (mark["tags"]["title"], float(mark["start_time"]), float(mark["end_time"]))
        for mark in report_on(path)["chapters"]
    ]


def tags_of(path):
    report = report_on(path)
    tags = report["format"].get("tags", {}) | report["streams"][0].get("tags", {})
    return {name.lower(): value for name, value in tags.items()}


def ffmpeg(*arguments):
    result = subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments), "-"], capture_output=True, check=True)
    assert result.stderr == b""
    return result.stdout


def cover_of(path):
    return ffmpeg("-i", path, "-map", "0:v", "-c", "copy", "-f", "data")


@cache
def jpeg():
    return ffmpeg("-f", "lavfi", "-i", "color=size=16x16", "-frames", 1, "-f", "mjpeg")


@needs_ffmpeg
@pytest.mark.parametrize("layout", [{}, {"sample_rate": 24_000, "channels": 1}])
@pytest.mark.parametrize("format", TAGGED)
def test_a_book_has_its_chapters_title_author_and_cover(format, layout, tmp_path):
    path = write_book(tmp_path / f"book.{format}", **layout)
    end = pytest.approx(2.375, abs=0.01)
    assert marks(path) == [("Flood", 0, 0.75), (CHAPTERS[1][0], 0.75, 1.875), ("Ebb", 1.875, end)]
    tags = tags_of(path)
    assert (tags["title"], tags["album"], tags["artist"]) == (TAGS.title, TAGS.title, TAGS.author)
    assert tags.get("media_type") == ("2" if format == "m4b" else None)
    assert cover_of(path) == PNG
    sought = np.frombuffer(ffmpeg("-ss", 1.875, "-i", path, "-ac", 1, "-ar", RATE, "-f", "f32le"), np.float32)
    assert pitch(sought[: RATE // 10]) == 700
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format", TAGGED)
def test_tags_change_no_sample_and_the_same_book_has_the_same_bytes(format, tmp_path):
    book, again = (write_book(tmp_path / f"{name}.{format}").read_bytes() for name in "ab")
    sound = stereo(np.concatenate([tone(seconds, hertz) for _, seconds, hertz in CHAPTERS]))
    np.testing.assert_array_equal(decoded(book)[0], decoded(encode(sound, format))[0])
    assert book == again


@pytest.mark.parametrize("length", [0, 1, 1024, 1025, 48_001])
def test_an_mp4_starts_on_time_and_keeps_its_end(length):
    sound = stereo(tone(2, 440))[:length]
    samples, _ = decoded(encode(sound, "m4a"))
    assert 0 <= len(samples) - length <= 1024
    assert np.abs(samples[:length] - sound).sum() <= 0.02 * sound.size


@pytest.mark.parametrize("sample_rate", FILE_FORMATS["m4a"].sample_rates)
def test_an_mp4_carries_every_listed_rate(sample_rate):
    samples, rate = decoded(encode(stereo(tone(0.5, 440)), "m4a", sample_rate=sample_rate))
    assert (rate, pitch(samples[:, 0], rate)) == (sample_rate, pytest.approx(440, abs=3))


@needs_ffmpeg
@pytest.mark.parametrize("format", TAGGED)
def test_more_chapters_than_a_byte_can_count(format, tmp_path):
    path = write_book(tmp_path / f"book.{format}", [(f"No. {number}", 0.01, 300) for number in range(365)])
    assert [mark[:2] for mark in marks(path)] == [(f"No. {number}", number / 100) for number in range(365)]


@needs_ffmpeg
@pytest.mark.parametrize("format", TAGGED)
def test_marks_cover_the_file_and_none_is_empty(format, tmp_path):
    with AudioFile(path := tmp_path / f"book.{format}") as file:
        file.write(stereo(silence(0.5)))
        file.mark_chapter("Empty")
        file.mark_chapter("雨" * 1000)
        file.write(stereo(silence(0.5005)))
        file.mark_chapter("Too late")
    assert marks(path) == [("雨" * 333, 0, pytest.approx(1, abs=0.01))]


@needs_ffmpeg
@pytest.mark.parametrize("format", TAGGED)
def test_a_chapters_own_file_is_a_track_of_its_book(format, tmp_path):
    with AudioFile(path := tmp_path / f"02.{format}", tags=Tags("Ebb", album="The Tide", track=2)) as file:
        file.write(stereo(tone(0.2)))
    tags = tags_of(path)
    assert (tags["title"], tags["album"], tags["track"], marks(path)) == ("Ebb", "The Tide", "2", [])


def test_formats_without_tags_are_written_as_ever(tmp_path):
    assert write_book(tmp_path / "book.wav", CHAPTERS[:1]).read_bytes() == encode(stereo(tone(0.75, 300)), "wav")


def test_an_mp4_cannot_be_streamed():
    with pytest.raises(InvalidRequest, match="m4b can be written only to a file"):
        Encoder("m4b")


@pytest.mark.parametrize("format", TAGGED)
def test_a_disk_that_fills_at_the_tags_leaves_the_old_file(format, tmp_path, monkeypatch):
    (path := tmp_path / f"book.{format}").write_bytes(b"old")
    fill_disk_after(monkeypatch, 50_000)
    with pytest.raises(NanoTTSError, match="disk is full"):
        write_book(path, CHAPTERS[:1], Tags(cover=PNG + bytes(50_000)))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@needs_ffmpeg
def test_an_mp4_times_its_chapters_in_milliseconds_so_that_long_ones_fit(tmp_path):
    assert {mark["time_base"] for mark in probed(write_book(tmp_path / "book.m4b"))["chapters"]} == {"1/1000"}


@needs_ffmpeg
@pytest.mark.parametrize("format", TAGGED)
def test_a_jpeg_cover_is_kept_as_it_is(format, tmp_path):
    path = write_book(tmp_path / f"book.{format}", CHAPTERS[:1], Tags(cover=jpeg()))
    assert (probed(path)["streams"][-1]["codec_name"], cover_of(path)) == ("mjpeg", jpeg())


@pytest.mark.parametrize(
    ("format", "sample_rate", "hours", "cure"),
    [
        ("m4b", 48_000, 24.8, None),
        ("m4b", 48_000, 24.9, "Use --sample-rate 44100,"),
        ("m4a", 48_000, 40, "Use --sample-rate 24000,"),
        ("m4b", 24_000, 40, None),
        ("m4b", 8_000, 200, "Make it in parts"),
        ("mp3", 48_000, 200, None),
    ],
)
def test_an_mp4_too_long_for_apples_players_is_told_a_rate_that_fits(format, sample_rate, hours, cure):
    notice = length_notice(format, sample_rate, hours * 3600)
    assert cure in notice if cure else notice is None


def test_memory_does_not_grow_with_a_books_sound(tmp_path):
    """FFmpeg would hold the sound back while it waited for the cover's track to go on."""
    with AudioFile(path := tmp_path / "book.m4b", tags=TAGS, sample_rate=16_000, channels=1) as file:
        file.write(stereo(noise(120, 0.1)))
        [written_bytes] = [draft.stat().st_size for draft in tmp_path.iterdir()]
    assert written_bytes > 0.8 * path.stat().st_size
