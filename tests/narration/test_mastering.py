"""Mastered files, as the system's FFmpeg reads them."""

import re
import subprocess
from pathlib import Path

import pytest

from nano_tts import InvalidRequest, NanoTTS
from nano_tts.cli import main
from nano_tts.paths import bundled
from tests.audio.ffmpeg import needs_ffmpeg, probed
from tests.cli.tools import names
from tests.fake_engine import FakeEngine
from tests.narration.test_size import Speaking
from tests.narration.test_voice_over import srt

BOOK = "# One\n\n# Two\n\nIt rose.\n\nIt fell.\n\nIt slept.\n\nIt woke.\n\n# Three\n\nIt rose. [pause 4s] It fell."


def slow(options):
    return pytest.param(options, marks=pytest.mark.slow)


def levels(path, trim=""):
    command = ["ffmpeg", "-nostats", "-i", path, "-af", f"{trim}astats=measure_perchannel=none", "-f", "null", "-"]
    report = subprocess.run(command, capture_output=True, check=True).stderr.decode()
    return [float(re.search(rf"{name} dB: (\S+)", report)[1]) for name in ("RMS level", "Peak level", "Noise floor")]


@needs_ffmpeg
@pytest.mark.parametrize("options", [{}, slow({"channels": 2, "loudness": -10}), slow({"loudness": -40})], ids=str)
def test_each_chapter_meets_the_requirements_and_its_figures_are_true(options):
    with NanoTTS(engine=Speaking()) as tts:
        clip = bundled("voices") / "john.flac"
        narration = tts.narrate(BOOK.encode(), "out", split="chapters", master=True, ref_audio=clip, **options)
    assert [path.name for path in narration.figures] == ["0001 Two.mp3", "0002 Three.mp3"]
    for path, figures in narration.figures.items():
        [stream], (rms, peak, floor) = probed(path)["streams"], levels(path)
        layout = ("mp3", "44100", "192000", options.get("channels", 1))
        assert tuple(stream[name] for name in ("codec_name", "sample_rate", "bit_rate", "channels")) == layout
        assert (-23 < rms < -18, peak < -3, -90 < floor < -60) == (True, True, True)
        assert (figures.rms_db, figures.peak_db) == pytest.approx((rms, peak), abs=0.05)
        assert (figures.bitrate, figures.faults) == (192_000, [])
        assert (figures.head_seconds, figures.tail_seconds) == pytest.approx((1.1, 2.1), abs=0.15)
    for trim in ("atrim=0.1:0.9,", f"atrim={figures.seconds - 1.8},"):
        assert levels(path, trim)[0] == pytest.approx(figures.noise_floor_db, abs=1.5)


def test_a_single_word_is_still_loud_enough():
    with NanoTTS(engine=Speaking()) as tts:
        narration = tts.narrate(b"Hi.", "hi.mp3", master=True, ref_audio=bundled("voices") / "john.flac", speed=3)
    [figures] = narration.figures.values()
    assert (figures.faults, figures.seconds < 3, figures.tail_seconds >= 1) == ([], True, True)


def test_mastering_speaks_nothing_and_moves_the_captions_with_the_sound(narrate):
    narrate(BOOK, "book.m4b")
    narration = narrate(BOOK, "three.mp3", chapters=2, master=True, subtitles="srt")
    assert (narration.said, narration.seconds) == ([], pytest.approx(1 + 6.2 + 2, abs=0.03))
    assert "00:00:01,000 --> 00:00:01,400\nThree." in Path("three.srt").read_text()


@pytest.mark.parametrize(
    ("text", "output", "options", "message"),
    [
        (BOOK, "book.mp3", {}, "--output-dir"),
        ("Hi.", "book.m4b", {}, "are MP3, not m4b"),
        ("Hi.", "book.mp3", {"sample_rate": 48_000}, "44100 Hz"),
        ("Hi.", "book.mp3", {"bitrate": 128_000}, "192000 bits"),
        (srt((0, 1, "Hi.")), "film.mp3", {}, "voice-over"),
    ],
)
def test_what_cannot_be_mastered_is_refused(narrate, engine, text, output, options, message):
    with pytest.raises(InvalidRequest, match=message):
        narrate(text, output, master=True, **options)
    assert (names(), engine.loads) == ([], 0)


def test_say_ends_with_the_table_and_fails_if_a_file_does(capsys):
    Path("lines.txt").write_text("This is the opening of the book.\n[pause 6s] This one begins far too late.")
    assert main(["say", "--batch", "lines.txt", "--output-dir", "out", "--master"], engine=FakeEngine()) == 1
    out, err = capsys.readouterr()
    assert [row.split()[-2:] for row in out.splitlines()] == [
        ["ACX", "file"],
        ["pass", "0001.mp3"],
        ["FAIL", "0002.mp3"],
    ]
    assert "0002.mp3. It has over 5 s of room tone" in err


@pytest.mark.parametrize(("flag", "name"), [("96k", "a.mp3"), ("96", "a.opus"), ("96000", "a.m4b")])
def test_bitrate_is_for_any_lossy_format(flag, name):
    clip, sizes = str(bundled("voices") / "john.flac"), []
    for bitrate in (flag, "32k"):
        assert main(["say", "Hi.", "--ref-audio", clip, "-o", name, "--bitrate", bitrate], engine=Speaking()) == 0
        sizes.append(Path(name).stat().st_size)
    assert sizes[0] > 2 * sizes[1]
