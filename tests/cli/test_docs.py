"""The examples in docs/python.md and docs/quickstart.md, run as they are written."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.audio.signals import media_file, speech
from tests.cli.tools import FAKE_COMMAND, REPOSITORY, environment, names, posix_only, samples
from tests.fake_engine import FakeEngine


def blocks(language, page="python.md"):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _inputs(_workplace):
    Path("me.m4a").write_bytes(media_file("mp4", "aac", speech()))
    Path("chapter.md").write_text("# One\n\nIt was *late*.")
    Path("lines.txt").write_text("Yes.\nNo.")


def test_the_python_examples(capsys):
    for block in blocks("python"):
        exec(block.replace("NanoTTS()", "NanoTTS(engine=FakeEngine())"), {"FakeEngine": FakeEngine})
    printed = capsys.readouterr().out
    assert "['It costs five dollars.']" in printed
    assert "Pi is about 3.14." in printed
    assert len(samples("hello.mp3"))


@posix_only
def test_the_shell_examples(cli):
    for line in filter(None, "".join(blocks("sh")).splitlines()):
        if "|" in line:
            subprocess.run(
                line.replace("nano-tts", shlex.join(FAKE_COMMAND)), shell=True, env=environment(), check=True
            )
        else:
            result = cli(*shlex.split(line)[1:])
            assert result.status == 0, (line, result.err)
    assert {"hello.mp3", "chapter.flac", "chapter.srt", "piped.wav", "speech.wav"} < set(names())
    assert names("clips") == [".nano-tts", "0001.opus", "0002.opus"]


def test_the_quick_start(cli, capsys):
    for line in "".join(blocks("sh", "quickstart.md")).splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0, line
    for block in blocks("python", "quickstart.md"):
        exec(block.replace("NanoTTS()", "NanoTTS(engine=FakeEngine())"), {"FakeEngine": FakeEngine})
    assert ", 2)" in capsys.readouterr().out
    assert all(len(samples(name)) for name in ("hello.mp3", "once.wav", "saved.wav", "dialogue.wav"))
    assert "book.m4b" in names()
