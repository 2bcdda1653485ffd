"""A failure is either one request's or the backend's, and the engine finds out which."""

import pytest

from nano_tts import ModelUnavailable, NanoTTS, SynthesisFailed
from tests import backends

SHORT = {"voice": "Linda", "seed": 1, "max_new_frames": 3}


@pytest.mark.parametrize(
    ("failures", "error", "words", "loads"),
    [(1, SynthesisFailed, "Speech failed", 1), (99, ModelUnavailable, "stopped working", 2)],
)
def test_a_backend_is_loaded_afresh_only_if_it_goes_on_failing(tiny, failures, error, words, loads):
    def fail(batch):
        faults.append(batch)
        if len(faults) == failures:
            del loaded[0].frame
        raise RuntimeError("an illegal memory access")

    loaded, faults = [], []
    with NanoTTS(**tiny, device="cpu", engine=backends.engine(loaded.append)) as tts:
        expected = tts.synthesize("Hello.", **SHORT).samples.tobytes()
        loaded[0].frame = fail
        with pytest.raises(error, match=f"{words}.*an illegal memory access"):
            tts.synthesize("Hello.", **SHORT)
        assert tts.synthesize("Hello.", **SHORT).samples.tobytes() == expected
    assert len(loaded) == loads
