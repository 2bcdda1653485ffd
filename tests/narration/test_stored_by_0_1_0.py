"""Takes that 0.1.0 stored, with a stand-in engine of the fake's name, by the calls below."""

import shutil
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from nano_tts.documents import read_document
from nano_tts.narration import Destination
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.voice_over import narrate_cues
from nano_tts.options import SpeechOptions
from nano_tts.rendering import TakeCache
from nano_tts.rendering.database import Database, shared_path
from nano_tts.streaming import SpeechRequest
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


@pytest.mark.parametrize("name", WORKS)
def test_the_same_command_adopts_its_takes_and_any_delivery_then_reuses_them(tts, engine, name):
    def written(**delivery):
        files = tts.narrate(text, name, **options | delivery).files
        return zlib.crc32(b"".join(samples(path).tobytes() for path in files))

    text, options, checksum = WORKS[name]
    shared_path().parent.mkdir(parents=True)
    shutil.copyfile(STORED, shared_path())
    Path(name, ".nano-tts").mkdir(parents=True)
    Path(name, ".nano-tts", "identity").write_text(name)

    assert written() == checksum
    assert written(speed=0.8, loudness=-25, channels=2) != checksum
    assert written() == checksum
    assert engine.spoken == []


def test_a_voice_over_adopts_the_takes_of_its_labelled_cues(tts, engine):
    """Its takes were stored for an output whose path cannot be the same here, so the work is named directly."""
    texts = ["Alice: Ready now?", "Bob: Yes.", "Alice: Open my_file.", "And your_file."]
    cues = read_document(srt(*((second, second + 1, text) for second, text in enumerate(texts))).encode()).cues
    options = SpeechOptions.parse({"voice": "Linda", "cast": {"Alice": "Cori", "Bob": "John"}})
    with closing(Database(Path(shutil.copy(STORED, ".")))) as database:
        cache = TakeCache(database, "/cues.wav", tts.config, fresh=False)
        narrator = Narrator(tts.pipeline, SpeechRequest(options), cache)
        narrate_cues(narrator, cues, Destination.checked(Path("cues.wav")))
    assert (engine.spoken, zlib.crc32(samples("cues.wav").tobytes())) == ([], 3335389465)
