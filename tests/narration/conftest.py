import random

import pytest

from nano_tts import NanoTTS
from nano_tts.engines.moss import MossEngine


@pytest.fixture(scope="package")
def tts(tiny):
    with NanoTTS(**tiny, threads=1) as tts:
        tts.warmup()
        yield tts


@pytest.fixture(autouse=True)
def _workplace(tts, tmp_path, home, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("secrets.randbits", random.Random(1).getrandbits)
    monkeypatch.setattr("nano_tts.narration.cache.MIN_FREE_BYTES", 0)


@pytest.fixture
def narrate(tts, monkeypatch):
    """Narrates a text or a file's bytes in pieces of 0.4 s. The result's `said` is what reached the model."""
    said, row_spec = [], MossEngine.row_spec
    monkeypatch.setattr(MossEngine, "row_spec", lambda *both: (said.append(both[1].text), row_spec(*both))[1])

    def run(source, output="out.wav", **options):
        said.clear()
        source = source.encode() if isinstance(source, str) else source
        narration = tts.narrate(source, output, **{"max_new_frames": 5} | options)
        narration.said = sorted(said)
        return narration

    return run
