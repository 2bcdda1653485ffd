"""`say` with `--api-base`, against our own server."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from nano_tts import NanoTTS
from tests.cli.tools import CLIPS, STEADY, assert_refused, names, samples
from tests.fake_engine import FakeEngine
from tests.server.tools import serving


@pytest.fixture(scope="module")
def address():
    with NanoTTS(engine=FakeEngine()) as tts, serving(tts, api_key="sesame") as client:
        yield str(client.base_url)


@pytest.fixture
def remote(address, monkeypatch):
    monkeypatch.setenv("NANO_TTS_API_BASE_KEY", "sesame")
    return ("--api-base", address)


def test_it_sounds_as_it_does_here(cli, remote):
    text = "It costs $5. [pause 1s] Thanks!"
    assert cli("say", text, *STEADY, "-o", "here.wav").status == 0
    assert "engine remote" in cli("say", text, *STEADY, *remote, "-o", "there.wav").err
    assert np.array_equal(samples("here.wav"), samples("there.wav"))


def test_a_shortened_clip_is_told(cli, remote):
    speech, rate = soundfile.read(CLIPS["john"])
    soundfile.write("long.wav", np.resize(speech, 40 * rate), rate)
    here, there = (cli("say", "Hi.", "--ref-audio", "long.wav", "--seed", 1, "-q", *flags) for flags in ((), remote))
    assert "note: The clip" in there.err
    assert there.err.splitlines()[0] == here.err.splitlines()[0]


def test_a_missing_key_and_a_wrong_address_name_their_cures(cli, address):
    assert_refused(cli("say", "Hi.", "--api-base", address), "NANO_TTS_API_BASE_KEY", status=1)
    assert_refused(cli("say", "Hi.", "--api-base", f"{address}/elsewhere"), "Check --api-base", status=1)
    assert names() == []


def test_a_batch_goes_on_past_a_bad_line(cli, remote):
    Path("lines.txt").write_text("One.\n...\nThree.\n")
    assert cli("say", "--batch", "lines.txt", "--output-dir", "out", *STEADY, *remote).status == 1
    assert names("out") == [".nano-tts", "0001.wav", "0003.wav"]


def test_a_book_has_its_chapters_and_is_kept(cli, remote):
    Path("book.md").write_text("# Flood\n\nIt rose.\n\n# Ebb\n\nIt fell.")
    command = ("say", "--file", "book.md", "--output-dir", "out", "--subtitles", "srt", *STEADY, *remote)
    assert cli(*command).status == 0
    assert ["It fell." in path.read_text() for path in sorted(Path("out").glob("*.srt"))] == [False, True]
    assert "0 spoken, 4 kept" in cli(*command).err
