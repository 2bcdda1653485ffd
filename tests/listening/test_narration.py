"""Word times and retakes in whole works."""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import pytest

from nano_tts import NanoTTS
from nano_tts.cli import main
from nano_tts.stream import retakes

BOOK = "# One\n\nIt cost $5.50 today.\n\n# Two\n\nWe paid at once."


@pytest.fixture(autouse=True)
def _workplace(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.md").write_text(BOOK)


@pytest.fixture
def heard(monkeypatch):
    """The text of each piece that is listened to."""
    texts, hear = [], retakes.hear
    monkeypatch.setattr(retakes, "hear", lambda *arguments: texts.append(arguments[2]) or hear(*arguments))
    return texts


def words_in(path):
    return json.loads(Path(path).read_text("utf-8"))["words"]


def test_words_are_timed_in_each_chapters_file_and_kept_with_the_pieces(piper, heard):
    files = piper.narrate("book.md", "out", split="chapters", subtitles="json").files
    first, second = (words_in(path) for path in files if path.suffix == ".json")
    assert [word["word"] for word in first] == ["One.", "It", "cost", "$5.50", "today."]
    assert (second[0]["word"], second[0]["start_ms"] < 300) == ("Two.", True)
    assert len(heard) == 4

    assert piper.narrate("book.md", "out", split="chapters", subtitles="json").pieces_spoken == 0
    assert (words_in(files[-1]), len(heard)) == (second, 4)


def test_pieces_that_were_kept_without_words_get_them_without_being_spoken_again(piper):
    piper.narrate("book.md", "book.wav", subtitles="srt", speed=0.8)
    narration = piper.narrate("book.md", "book.wav", subtitles="words.json", speed=0.8)
    assert narration.pieces_spoken == 0
    assert narration.seconds - 0.5 < words_in("words.json")[-1]["end_ms"] / 1000 <= narration.seconds


def test_only_a_book_on_moss_is_listened_to_unasked(piper, tiny, heard):
    Path("short.txt").write_text("Hi.")
    piper.narrate("short.txt", "piper.m4b")
    with NanoTTS(**tiny, threads=1) as moss:
        moss.narrate("short.txt", "plain.wav", voice="Linda")
        moss.narrate("short.txt", "off.m4b", voice="Linda", retakes=0)
        assert heard == []
        assert len(moss.narrate("short.txt", "book.m4b", voice="Linda").doubtful) == 1
    assert heard == ["Hi."] * 3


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
    assert "kept from before" not in capsys.readouterr().err
