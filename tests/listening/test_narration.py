"""Word times and retakes in whole works."""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import pytest
import soundfile

from nano_tts import NanoTTS
from nano_tts.cli import main
from tests.fake_engine import FakeEngine

BOOK = "# One\n\nIt cost $5.50 today.\n\n# Two\n\nWe paid at once."


@pytest.fixture(autouse=True)
def _workplace(home, tmp_path, monkeypatch, roomy_disk):
    monkeypatch.chdir(tmp_path)
    Path("book.md").write_text(BOOK)


def words_in(path):
    return json.loads(Path(path).read_text("utf-8"))["words"]


def test_words_are_timed_in_each_chapters_file_and_kept_with_the_pieces(piper, monkeypatch, tmp_path):
    files = piper.narrate("book.md", "out", split="chapters", subtitles="json").files
    first, second = (words_in(path) for path in files if path.suffix == ".json")
    assert [word["word"] for word in first] == ["One.", "It", "cost", "$5.50", "today."]
    assert (second[0]["word"], second[0]["start_ms"] < 300) == ("Two.", True)

    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path / "none"))
    assert piper.narrate("book.md", "out", split="chapters", subtitles="json").pieces_spoken == 0
    assert words_in(files[-1]) == second


def test_without_whisper_each_chapter_still_gets_its_own_captions(monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    names = ("Alpha", "Beta", "Gamma", "Delta")
    Path("book.md").write_text("".join(f"# {name}\n\nThis is the story of {name}.\n\n" for name in names))
    with NanoTTS(engine=FakeEngine()) as tts:
        for _ in ("spoken", "kept"):
            files = tts.narrate("book.md", "out", split="chapters", subtitles="srt", voice="Linda").files
            captions = [path.read_text() for path in files if path.suffix == ".srt"]
            assert [[name for name in names if name in text] for text in captions] == [[name] for name in names]
            assert all(text.startswith("1\n00:00:00,") and "story of" in text for text in captions)


def test_pieces_that_were_kept_without_words_get_them_without_being_spoken_again(piper):
    piper.narrate("book.md", "book.wav", subtitles="srt", speed=0.8)
    narration = piper.narrate("book.md", "book.wav", subtitles="words.json", speed=0.8)
    assert narration.pieces_spoken == 0
    assert narration.seconds - 0.5 < words_in("words.json")[-1]["end_ms"] / 1000 <= narration.seconds


def test_only_a_book_on_moss_is_listened_to_unasked(piper, tiny, monkeypatch, tmp_path):
    def is_listened_to(tts, output, **options):
        notices = tts.narrate(b"Hi.", output, voice="Linda", **options).notices
        return any("Whisper could not be loaded" in notice for notice in notices)

    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path / "none"))
    with NanoTTS(**tiny, threads=1) as moss:
        assert not any([is_listened_to(piper, "piper.m4b"), is_listened_to(moss, "plain.wav")])
        assert [is_listened_to(moss, "off.m4b", retakes=0), is_listened_to(moss, "book.m4b")] == [False, True]
    with NanoTTS(engine=(engine := FakeEngine(name="moss"))) as moss:
        monkeypatch.setenv("NANO_TTS_WHISPER", "openai/whisper-tiny")
        assert len(moss.narrate(b"It was a long night.", "hum.m4b", voice="Linda").doubtful) == 1
        assert len({piece.seed for piece in engine.spoken}) == 3


@pytest.mark.slow
def test_the_examples_in_the_docs(monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "listening.md").read_text("utf-8")
    monkeypatch.setattr("nano_tts.NanoTTS", partial(NanoTTS, engine="piper", threads=1))
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert re.search(r"^0\.\d\d [12]\.\d\d \$5\.50$", capsys.readouterr().out, re.MULTILINE)
    for line in re.findall("^nano-tts (say .*)", page, re.MULTILINE):
        assert main([*shlex.split(line), "--engine", "piper"]) == 0
    words = words_in("words.json")
    assert [word["word"] for word in words] == ["It", "cost", "five", "dollars."]
    assert f"00:00:00,{words[0]['start_ms']:03} --> " in Path("cost.srt").read_text()


def test_say_lists_the_doubtful_pieces_ready_for_retake(tiny, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))  # A runaway is a fault without it.
    Path("short.txt").write_text('"Hi, you!"')
    command = ["say", "-f", "short.txt", "-o", "book.m4b", "--voice", "Linda", "--threads", "1"]
    command += ["--model", str(tiny["model"]), "--codec", str(tiny["codec"])]
    assert main(command) == 0
    said = capsys.readouterr().err
    assert "Whisper could not be loaded" in said
    assert 'note: At 0:00:00, it reached its length limit: "Hi, you!"' in said
    assert main(command + shlex.split(re.search("again with (.*)", said)[1])) == 0
    assert "1 take was replaced" in capsys.readouterr().err


def test_a_stored_book_gets_sentence_pauses_inside_its_pieces(piper, monkeypatch, tmp_path):
    Path("book.md").write_text("The ship came in at dawn. Nobody was on deck, or below. We climbed aboard at once.")
    first = piper.narrate("book.md", "out.wav")
    piper.narrate("book.md", "out.wav", subtitles="json")
    before = words_in("out.json")
    again = piper.narrate("book.md", "out.wav", subtitles="json", sentence_pause=1)
    assert (first.pieces_spoken, again.pieces_spoken) == (2, 0)
    moved = [after["start_ms"] - word["start_ms"] for word, after in zip(before, words_in("out.json"), strict=True)]
    assert moved == pytest.approx([0] * 6 + [760] * 6 + [1760] * 5, abs=2)
    between = words_in("out.json")[11]["end_ms"] + 100, words_in("out.json")[12]["start_ms"] - 100
    assert abs(soundfile.read("out.wav")[0][48 * between[0] : 48 * between[1]]).max() < 0.02

    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path / "none"))
    piper.narrate("book.md", "out.wav", fresh=True)
    assert any("sentence_pause" in each for each in piper.narrate("book.md", "out.wav", sentence_pause=1).notices)
