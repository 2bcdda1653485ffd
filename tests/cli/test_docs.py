"""The examples in docs/python.md, run as they are written."""

import re
import shlex
import subprocess
from functools import partial
from pathlib import Path

import pytest

from nano_tts import NanoTTS
from tests.audio.signals import media_file, speech
from tests.cli.tools import COMMAND, REPOSITORY, environment, names, posix_only, samples

PAGE = (REPOSITORY / "docs" / "python.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def _inputs(_workplace, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    Path("me.m4a").write_bytes(media_file("mp4", "aac", speech()))
    Path("chapter.md").write_text("# One\n\nIt was *late*.")
    Path("lines.txt").write_text("Yes.\nNo.")


def test_the_python_examples(tiny_stopping, monkeypatch, capsys):
    monkeypatch.setattr("nano_tts.NanoTTS", partial(NanoTTS, **tiny_stopping, threads=1))
    for block in blocks("python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "['It costs five dollars.']" in printed
    assert "Pi is about 3.14." in printed
    assert len(samples("hello.mp3"))


@posix_only
def test_the_shell_examples(cli, tiny):
    # Another process draws its own seed, and this model makes sound with any.
    variables = environment(NANO_TTS_MODEL=str(tiny["model"]), NANO_TTS_CODEC=str(tiny["codec"]))
    for line in filter(None, "".join(blocks("sh")).splitlines()):
        if "|" in line:
            subprocess.run(line.replace("nano-tts", shlex.join(COMMAND)), shell=True, env=variables, check=True)
        else:
            result = cli(*shlex.split(line)[1:])
            assert result.status == 0, (line, result.err)
    assert {"hello.mp3", "chapter.flac", "chapter.srt", "piped.wav", "speech.wav"} < set(names())
    assert names("clips") == [".nano-tts", "0001.opus", "0002.opus"]
