import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from tests.cli.tools import CLIPS, STEADY, assert_refused, names, posix_only, running, samples
from tests.fake_engine import FakeEngine
from tests.live import wait_until

LINES = ["Good morning.", "", "../../SQL is <b>fine</b>.", "Good night."]
FILES = ["0001.wav", "0003.wav", "0004.wav"]
BATCH = ("say", "--batch", "lines.txt", "--output-dir", "out")


def stamps():
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path("out").glob("0*")}


@pytest.fixture
def batch(cli):
    """Runs a batch, and returns the names of the files that it wrote."""

    def run(*flags, lines=LINES):
        Path("lines.txt").write_text("\n".join(lines))
        before = stamps()
        result = cli(*BATCH, *STEADY, *flags)
        assert result.status == 0, result.err
        return sorted(name for name, stamp in stamps().items() if before.get(name) != stamp)

    return run


def test_each_line_sounds_as_it_does_alone_and_is_named_by_its_number(cli, batch):
    assert batch("--subtitles", "vtt") == sorted(FILES + [name.replace("wav", "vtt") for name in FILES])
    assert names() == ["lines.txt", "out"]
    assert "Good night." in Path("out/0004.vtt").read_text()
    cli("say", LINES[3], *STEADY, "-o", "alone.wav")
    assert np.allclose(samples("out/0004.wav"), samples("alone.wav"), atol=1)


def test_lines_are_in_flight_together(cli, batch):
    class InThrees(FakeEngine):
        def step(self, jobs):
            return super().step(jobs if len(jobs) == 3 else [])

    cli.engine = InThrees()
    assert len(batch("--max-streams", 3, "--max-queue", 0, lines=["One."] * 9)) == 9


def test_only_what_was_edited_lost_or_damaged_is_spoken_again(batch):
    assert batch() == FILES
    assert batch() == []
    assert batch(lines=[*LINES[:3], "Sleep well."]) == ["0004.wav"]
    assert batch() == ["0004.wav"]

    Path("out/0001.wav").unlink()
    Path("out/0003.wav").write_bytes(Path("out/0003.wav").read_bytes()[:-4])
    assert batch() == ["0001.wav", "0003.wav"]

    Path("words.txt").write_text("night -> nite")
    assert batch("--pronunciations", "words.txt") == ["0004.wav"]


@pytest.mark.parametrize("change", [("--speed", 2), ("--voice", "John"), ("--channels", 1)])
def test_a_changed_option_redoes_every_line(batch, change):
    batch()
    assert batch(*change) == FILES


def test_another_precision_redoes_every_line(cli, batch):
    batch()
    cli.engine = FakeEngine(precision="int8")
    assert batch("--precision", "int8") == FILES


@pytest.mark.parametrize("flags", [("--ref-audio", "me.flac"), ("--voice", "Me")])
def test_another_recording_under_the_same_name_redoes_every_line(cli, batch, flags):
    for clip in CLIPS.values():
        shutil.copy(clip, "me.flac")
        cli("voices", "add", "Me", "me.flac", "--replace")
        assert batch(*flags) == FILES
    assert batch(*flags) == []


def test_a_bad_line_is_named_and_the_rest_go_on(cli):
    Path("lines.txt").write_text("One.\n---\nTwo. [pause 99s]\nThree.")
    Path("out").mkdir()
    Path("out/0009.wav").write_text("from a longer list")
    result = cli(*BATCH, *STEADY)
    assert result.status == 1
    assert re.findall(r"error: line (\d)", result.err) == ["2", "3"]
    assert "0009.wav" in result.err
    assert "2 spoken, 0 already done, 2 failed" in result.err
    assert names("out") == [".nano-tts", "0001.wav", "0004.wav", "0009.wav"]


def test_what_is_wrong_with_the_whole_run_is_told_once(cli):
    Path("lines.txt").write_text(" \n")
    assert_refused(cli(*BATCH), "the list is empty")
    Path("lines.txt").write_text("One.\nTwo.")
    assert_refused(cli(*BATCH, "--voice", "Nobody"), "no voice named")
    with FileLock("out/.nano-tts/lock"):
        assert_refused(cli(*BATCH), "Another run")


def test_a_dry_run_prints_each_line_by_its_number(cli, no_model):
    Path("lines.txt").write_text("It is 5. Yes.\n\nNo.")
    assert cli(*BATCH, "--dry-run").out == "1\tIt is five. Yes.\n3\tNo.\n"
    assert names() == ["lines.txt"]


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_only_whole_files_and_resumes(batch, signal_name):
    lines = ["First.", "Again.", "Again."]
    Path("lines.txt").write_text("\n".join(lines))
    with running(*BATCH, *STEADY, "--subtitles", "srt", held="Again") as process:
        wait_until(lambda: Path("out/0001.srt").exists() or process.poll() is not None)
        process.send_signal(getattr(signal, signal_name))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (130, -signal.SIGKILL)
    assert names("out") == [".nano-tts", "0001.srt", "0001.wav"]
    assert batch("--subtitles", "srt", lines=lines) == ["0002.srt", "0002.wav", "0003.srt", "0003.wav"]
    assert not list(Path("out").rglob("*.part"))
