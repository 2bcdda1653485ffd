"""Drafts that killed writers leave behind, with real processes."""

import subprocess
import sys

import pytest
import soundfile

from nano_tts.atomic import clear_abandoned_drafts, replacing
from tests.cli.tools import STEADY, environment, names, posix_only, running
from tests.live import wait_until

pytestmark = posix_only

SLOW_WRITER = """
import sys, numpy
from nano_tts.audio import AudioFile
with AudioFile(sys.argv[1]) as file:
    file.write(numpy.zeros((48_000, 2), "float32"))
    print(flush=True)
    sys.stdin.readline()
"""
BUSY_WRITER = """
import sys
from pathlib import Path
from nano_tts.atomic import replacing
print(flush=True)
sys.stdin.readline()
for count in range(300):
    with replacing(Path(sys.argv[1])) as file:
        file.write(b"%d" % count)
"""


def drafts(folder):
    return set(folder.glob(".*.part"))


def python(script, path):
    """A process that has printed its first line."""
    command = [sys.executable, "-c", script, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment())
    assert process.stdout.readline()
    return process


@pytest.mark.slow
def test_the_next_run_clears_a_killed_runs_draft_and_not_a_living_ones(tmp_path):
    say = ("say", *STEADY, "-o")
    with python(SLOW_WRITER, tmp_path / "slow.wav") as slow:
        living = drafts(tmp_path)
        with running(*say, tmp_path / "killed.wav") as killed:
            killed.stdin.write(b"One more. " * 3)
            wait_until(lambda: drafts(tmp_path) - living or killed.poll() is not None)
            killed.kill()
        assert (len(living), len(drafts(tmp_path))) == (1, 2)
        with running(*say, tmp_path / "next.wav") as following:
            following.communicate(b"Hello.")
        assert drafts(tmp_path) == living
    assert (slow.returncode, following.returncode) == (0, 0)
    assert names(tmp_path) == ["next.wav", "slow.wav"]
    assert soundfile.info(tmp_path / "slow.wav").frames == 48_000


@pytest.mark.slow
def test_writers_in_one_folder_never_take_each_others_drafts(tmp_path):
    with python(BUSY_WRITER, tmp_path / "a") as first, python(BUSY_WRITER, tmp_path / "b") as second:
        first.stdin.close()
        second.stdin.close()
        while None in (first.poll(), second.poll()):
            clear_abandoned_drafts(tmp_path)
    assert (first.returncode, second.returncode) == (0, 0)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"299", "b": b"299"}


def test_only_abandoned_drafts_are_cleared(tmp_path):
    for name in ("film.part", ".film.part", ".nano-tts-0123.part"):
        (tmp_path / name).touch()
    with replacing(tmp_path / "audio"), replacing(tmp_path / "subtitles"):
        pass
    assert names(tmp_path) == [".film.part", "audio", "film.part", "subtitles"]


def test_a_folder_that_cannot_lock_files_is_still_written_to(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with replacing(tmp_path / "first"), replacing(tmp_path / "second"):
        pass
    assert names(tmp_path) == ["first", "second"]
