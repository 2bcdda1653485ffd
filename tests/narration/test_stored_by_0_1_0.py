"""Takes that 0.1.0 stored, with a stand-in engine of the fake's name, by the calls below."""

import shutil
import zlib
from pathlib import Path

import pytest

from nano_tts.rendering.sounds import shared_path
from tests.cli.tools import samples
from tests.narration.test_voice_over import srt

STORED = Path(__file__).parents[1] / "fixtures" / "takes-v1" / "narration.sqlite"
# Each with the checksum of the samples that 0.1.0 wrote. The book's piece about the gate is a chosen retake.
WORKS = {
    "book": (
        b"# One\n\nIt rose. It cost $5 to mend the gate.\n\n# Two\n\n[voice John] It fell.\n\nIt fell.",
        {"split": "chapters", "voice": "Linda", "speed": 1.25, "channels": 1},
        3291186397,
    ),
    "lines": (b"One.\nTwo.\nTwo.", {"split": "lines", "voice": "Cori", "seed": 7, "audio_top_k": 9}, 3599740162),
    "story": (
        b"The tide rose in the night. It came over the low wall. Nobody was there to see.",
        {"split": "chapters", "voice": "Linda"},
        3317851617,
    ),
}


@pytest.fixture
def written(tts):
    """The checksum of what one of those works gives now, by default in the folder that 0.1.0 wrote it to."""

    def run(name, output=None, **changes):
        text, options, _ = WORKS[name]
        run.narration = tts.narrate(text, output or name, **options | changes)
        return zlib.crc32(b"".join(samples(path).tobytes() for path in run.narration.files))

    shared_path().parent.mkdir(parents=True)
    shutil.copyfile(STORED, shared_path())
    for name in WORKS:
        Path(name, ".nano-tts").mkdir(parents=True)
        Path(name, ".nano-tts", "identity").write_text(name)
    return run


@pytest.mark.parametrize("name", WORKS)
def test_the_same_command_adopts_its_takes_and_any_delivery_then_reuses_them(written, engine, name):
    checksum = WORKS[name][2]
    assert written(name) == checksum
    assert written(name, speed=0.8, loudness=-25, channels=2) != checksum
    assert written(name, "elsewhere") == written(name) == checksum
    assert engine.spoken == []


def test_they_win_over_takes_made_since_which_can_be_had_back(written):
    newer = written("book", "elsewhere")
    assert written("book") == WORKS["book"][2] != newer
    assert "0.1.0" in written.narration.notices[-1]
    assert written("book", restore=True) == written("book") == newer


def test_what_fresh_replaces_of_them_can_be_had_back(written):
    assert written("book", fresh=True) == written("book") != WORKS["book"][2]
    assert written("book", restore=True) == WORKS["book"][2]


def test_a_full_cache_gives_up_none_of_them_to_an_edit(written, tts, engine, leave_free):
    leave_free(10**9)
    text, options, _ = WORKS["book"]
    tts.narrate(text.replace(b"# One", b"# One\n\n" + b"A new paragraph goes here. " * 3), "book", **options)
    assert all("new paragraph" in said for said in engine.said)


def test_a_voice_over_adopts_the_takes_of_its_labelled_cues(tts, engine):
    """Its takes were stored for an output whose path cannot be the same here, so that is given as the book's name."""
    texts = ["Alice: Ready now?", "Bob: Yes.", "Alice: Open my_file.", "And your_file."]
    cues = srt(*((second, second + 1, text) for second, text in enumerate(texts))).encode()
    options = {"voice": "Linda", "cast": {"Alice": "Cori", "Bob": "John"}}
    tts.narrate(cues, "cues.wav", book="/cues.wav", cache=shutil.copy(STORED, "."), **options)
    assert (engine.spoken, zlib.crc32(samples("cues.wav").tobytes())) == ([], 3335389465)
