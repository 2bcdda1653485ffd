"""Files that cannot take the name that was asked for, and those too long for some players."""

from pathlib import Path

import pytest

from nano_tts import NanoTTS
from nano_tts.narration import Destination
from tests.audio.full_disk import hold_open
from tests.cli.tools import STEADY, names, samples
from tests.fake_engine import FakeEngine

SOURCES = {
    "book.md": "# Flood\n\nIt rose.\n\n# Ebb\n\nIt fell.",
    "film.srt": "1\n00:00:01,000 --> 00:00:02,000\nIt rose.\n",
    "lines.txt": "It rose.\nIt fell.",
}


def contents():
    return {path.as_posix(): path.read_bytes() for path in [*Path().glob("a*"), *Path().glob("out/0*")]}


@pytest.mark.parametrize(
    ("arguments", "held", "saved"),
    [
        (["Hi.", "-o", "a.wav"], "a.wav", ["a-2.wav"]),
        (["Hi.", "-o", "a.wav", "--subtitles", "srt"], "a.wav", ["a-2.wav", "a-2.srt"]),
        (["Hi.", "-o", "a.wav", "--subtitles", "srt"], "a.srt", ["a-2.srt", "a.wav"]),
        (["Hi.", "-o", "a.wav", "--subtitles", "all.srt"], "a.wav", ["a-2.wav", "all.srt"]),
        (["--file", "book.md", "-o", "a.m4b"], "a.m4b", ["a-2.m4b"]),
        (["--file", "film.srt", "-o", "a.mp3"], "a.mp3", ["a-2.mp3"]),
        (
            ["--file", "book.md", "--output-dir", "out"],
            "out/0001 Flood.wav",
            ["out/0001 Flood-2.wav", "out/0002 Ebb.wav"],
        ),
        (
            ["--batch", "lines.txt", "--output-dir", "out", "--subtitles", "srt"],
            "out/0002.wav",
            ["out/0002-2.wav", "out/0002-2.srt", "out/0001.wav", "out/0001.srt"],
        ),
    ],
)
def test_an_output_that_is_open_in_a_player_is_saved_under_a_free_name(cli, monkeypatch, arguments, held, saved):
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    assert cli("say", *arguments, *STEADY).status == 0
    first = contents()
    for name in first:
        Path(name).write_text("old")
    hold_open(monkeypatch, Path(held).name)
    result = cli("say", *arguments, *STEADY, "--quiet")
    assert (result.status, result.err.count("\n")) == (0, 1)
    assert result.err.startswith(f"note: {Path(held)} cannot be replaced (Access is denied)")
    assert result.err.endswith(f"The new file is {Path(saved[0])}.\n")
    assert contents() == dict.fromkeys(first, b"old") | {name: first[name.replace("-2", "")] for name in saved}


def test_python_is_told_where_its_files_are(monkeypatch, caplog):
    Path("a.wav").write_text("old")
    hold_open(monkeypatch, "a.wav")
    with NanoTTS(engine=FakeEngine()) as tts:
        speech = tts.synthesize("Hi.")
        assert (speech.save("b.wav"), speech.save("a.wav")) == (Path("b.wav"), Path("a-2.wav"))
        narration = tts.narrate(b"Hi.", "a.wav", subtitles="vtt")
    assert len(samples("a-2.wav")) == len(speech.samples)
    assert "The new file is a-2.wav." in caplog.text
    assert narration.files == [Path("a-3.wav"), Path("a-3.vtt")]
    assert "The new file is a-3.wav." in narration.notices[-1]


LONG_BOOK = "今天天气很好，我们去公园散步。\n\n" * 7000  # About 6.5 hours.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "options", "cure"),
    [
        ("a.m4b", {}, None),
        ("a.m4b", {"speed": 0.25}, "Use --sample-rate 32000"),
        ("a.m4b", {"speed": 0.25, "sample_rate": 32_000}, None),
        ("a.mp3", {"speed": 0.25}, None),
    ],
)
def test_a_book_too_long_for_apples_players_is_told_before_any_of_it_is_spoken(output, options, cure):
    engine, told = FakeEngine(), []
    engine.may_speak.clear()

    def stop(progress):
        told.extend(progress.notices)
        raise KeyboardInterrupt

    with NanoTTS(engine=engine) as tts, pytest.raises(KeyboardInterrupt):
        tts.narrate(LONG_BOOK.encode(), output, voice="Linda", on_progress=stop, **options)
    assert [cure in notice for notice in told if "Apple" in notice] == ([True] if cure else [])


def test_a_dry_run_tells_it_too(cli, no_model):
    Path("film.srt").write_text("1\n25:00:00,000 --> 25:00:01,000\nThe end.\n")
    result = cli("say", "--file", "film.srt", "-o", "a.m4a", "--dry-run")
    assert result.err.startswith("note: Some Apple players go silent in an M4A of over 24.8 hours at 48000 Hz")
    assert names() == ["film.srt"]


def test_a_file_that_turns_out_longer_than_was_thought_is_told_afterwards():
    with Destination.checked(Path("a.m4b")).open() as track:
        track.position = 2**32
    assert "Use --sample-rate 44100" in track.saved.notices[0]
