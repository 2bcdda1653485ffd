"""What cannot be meant, or cannot fit, is refused before any work, and nothing else is."""

import os
from pathlib import Path

import pytest

from nano_tts import InvalidRequest, NanoTTS, NanoTTSError
from nano_tts.audio import FILE_FORMATS
from nano_tts.cli import main
from nano_tts.paths import bundled
from tests.cli.tools import names
from tests.fake_engine import FRAME, FakeEngine

SENTENCE = "The river rose in the night, and it did not fall until the spring had come.\n\n"  # About 5 s.
BOOK = f"# One\n\n{SENTENCE * 100}# Two\n\n{SENTENCE * 100}"
PAUSES = f"Breathe in. {'[pause 30s] ' * 100} And out."  # 576 MB


def srt(*times):
    cues = (each if isinstance(each, tuple) else (each, each) for each in times)
    return "".join(f"{n}\n{start}:00,000 --> {end}:02,000\nHello.\n\n" for n, (start, end) in enumerate(cues, start=1))


def notices_at_the_start(tts, text, output="out.wav", **options):
    told = []

    def stop(progress):
        told.extend(progress.notices)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tts.narrate(text.encode(), output, on_progress=stop, **options)
    return told


@pytest.mark.parametrize("output", ["out.wav", "out.flac"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (srt("00:00", "99:00"), "Cue 2 has the time 99:00:00, which would put 99 hours of silence"),
        (srt(("00:00", "99:00"), "00:01"), "Cue 1 has the time 99:00:02"),
        (srt("20:00", "40:00", "60:00"), "Cue 2 has the time 40:00:00"),
        (f"Hi. {'[pause 30s] ' * 4000} Bye.", "add up to 33 hours of silence"),
        (f"{BOOK}[pause 99s] The end.", "asks for 99 seconds"),
    ],
    ids=["start", "end", "several", "pauses", "a late pause"],
)
def test_what_cannot_be_meant_is_refused_on_any_disk(tts, engine, leave_free, text, message, output):
    leave_free(1e15)
    with pytest.raises(InvalidRequest, match=message):
        tts.narrate(text.encode(), output)
    assert (names(), engine.loads) == ([], 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (srt("01:00", "01:05"), "The first cue is at 01:00:00, so the file begins with 60 minutes of silence"),
        (srt("10:00", "12:30"), "begins with 10 hours of silence"),
        (srt("00:01", "07:30"), None),
        (srt(*(f"{hour:02}:{minute}" for hour in range(50) for minute in ("00", "30"))), None),
        (SENTENCE * 21_000, None),
        ("Now say after me the name of the river [pause 30s] " * 3700, None),
    ],
    ids=["from hour 1", "from hour 10", "one late cue", "a 50-hour stream", "a 30-hour book", "a 33-hour drill"],
)
def test_what_people_really_do_is_begun(tts, text, notice):
    assert [notice in told for told in notices_at_the_start(tts, text)] == ([True] if notice else [])


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (BOOK, ["--file", "in.txt", "-o", "out.wav"]),
        (BOOK, ["--file", "in.txt", "-o", "out.m4b"]),
        (BOOK, ["--file", "in.txt", "--output-dir", "new/out"]),
        (BOOK, ["--batch", "in.txt", "--output-dir", "out", "--format", "mp3"]),
        (srt("10:00"), ["--file", "in.txt", "-o", "out.mp3"]),
        ("", [PAUSES, "-o", "out.wav"]),
    ],
    ids=["wav", "m4b", "chapters", "batch", "cues", "pauses"],
)
def test_what_cannot_fit_is_refused_before_the_model_loads(engine, leave_free, capsys, text, flags, dry_run):
    Path("in.txt").write_text(text)
    leave_free(1e6)
    assert main(["say", *flags, *dry_run], engine=engine) == 1
    out, err = capsys.readouterr()
    assert (out, names(), engine.loads) == ("", ["in.txt"], 0)
    assert "will not fit: it needs about" in err
    assert "its disk has 1.0 MB free. Free some space" in err


@pytest.mark.parametrize("flag", ["--file", "--batch"])
def test_a_dry_run_with_no_output_named_needs_no_room(engine, leave_free, capsys, flag):
    Path("in.txt").write_text(BOOK)
    leave_free(0)
    assert main(["say", flag, "in.txt", "--dry-run"], engine=engine) == 0
    assert "fit" not in capsys.readouterr().err


def test_the_error_gives_the_size(tts, leave_free):
    leave_free(5e9)
    with pytest.raises(NanoTTSError, match=r"about 6\.9 GB for 10 hours of sound, and its disk has 5\.0 GB free"):
        tts.narrate(srt("10:00").encode(), "out.wav")
    assert len(notices_at_the_start(tts, srt("10:00"), "out.opus")) == 1


def test_what_only_may_not_fit_is_begun_with_a_notice(tts, leave_free):
    leave_free(150e6)
    assert ["may not fit" in notice for notice in notices_at_the_start(tts, BOOK)] == [True]


class Speaking(FakeEngine):
    """It plays a recording of speech, which compresses as speech does."""

    def _speak_frame(self, job):
        made = self._frames_made[job] = self._frames_made.get(job, 0) + 1
        job.deliver(job.piece.voice.reference.samples[made * FRAME :][:FRAME], is_end=made == 25)


@pytest.mark.slow
@pytest.mark.parametrize("format", FILE_FORMATS)
def test_a_work_is_never_refused_the_room_that_it_really_takes(leave_free, format):
    text = f"{SENTENCE}<!-- {SENTENCE * 20} -->[pause 3s] {'🎉' * 500} {SENTENCE}".encode()
    options = {"ref_audio": bundled("voices") / "john.flac", "max_new_frames": 25, "format": format}
    with NanoTTS(engine=Speaking()) as tts:
        for layout in ({}, {"sample_rate": 8000, "channels": 1, "speed": 4}):
            leave_free(1e11)
            size = tts.narrate(text, "out", **options | layout).files[0].stat().st_size
            leave_free(size)
            assert tts.narrate(text, "out", **options | layout).files


def test_room_that_the_run_frees_counts_and_a_device_needs_none(narrate, leave_free):
    narrate(SENTENCE * 5, "out", split="lines")
    Path(".nano-tts-killed.part").write_bytes(bytes(10**6))
    leave_free(100_000)
    assert len(narrate(SENTENCE * 5, "out", split="lines").files) == 5
    assert narrate(SENTENCE * 5).files
    with pytest.raises(NanoTTSError, match="will not fit"):
        narrate(SENTENCE * 5)
    assert narrate(SENTENCE * 5, os.devnull, format="pcm").seconds


def test_on_a_tight_disk_a_bad_line_still_fails_alone(narrate, leave_free):
    leave_free(200_000)
    assert list(narrate("Hi.\n[pause 99s] Oh.\n...", "out", split="lines").failures) == [2, 3]
