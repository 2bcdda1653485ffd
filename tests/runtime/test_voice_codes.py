"""Presets' and saved voices' codes outlast a restart, and nothing outlasts its voice."""

import shutil

import pytest

from nano_tts import NanoTTS
from nano_tts.audio import encode
from tests import backends
from tests.checkpoints import write_codec

CLIP, OTHER_CLIP = (encode(backends.noise(1.5, seed), "wav") for seed in (1, 2))


@pytest.fixture
def encoded():
    """The clips that have been encoded."""
    return []


def watched(checkpoint, on_encode):
    def watch(backend):
        original = backend.encode
        backend.encode = lambda clip: (on_encode(clip), original(clip))[1]

    return NanoTTS(**checkpoint, device="cpu", engine=backends.engine(watch))


@pytest.fixture
def restarted(encoded):
    def speak_afresh(checkpoint, **options):
        with watched(checkpoint, encoded.append) as tts:
            return speak(tts, **options)

    return speak_afresh


def speak(tts, **options):
    return tts.synthesize("Hello.", seed=1, max_new_frames=3, **options).samples.tobytes()


def kept(home):
    return set((home / "cache/voices").iterdir())


@pytest.mark.parametrize("options", [{}, {"nq": 8}, {"mode": "continuation", "ref_text": "Words."}])
@pytest.mark.parametrize("voice", ["John", "Me"])
def test_a_restart_encodes_nothing_and_sounds_the_same(tiny, home, encoded, restarted, voice, options):
    NanoTTS().voices.add("Me", CLIP)
    before = restarted(tiny, voice=voice, **options)
    assert len(encoded) == 1
    assert restarted(tiny, voice=voice, **options) == before
    assert len(encoded) == 1


def test_a_clip_that_comes_with_a_request_is_kept_only_once_it_is_saved(tiny, home):
    with NanoTTS(**tiny, device="cpu") as tts:
        tts.warmup()
        warm = kept(home)
        speak(tts, ref_audio=CLIP)
        assert kept(home) == warm
        tts.voices.add("Me", CLIP)
        speak(tts, voice="Me")
        assert len(kept(home) - warm) == 1


def test_removing_or_replacing_a_voice_removes_all_that_was_kept_of_it(tiny, home, restarted):
    restarted(tiny, voice="John")
    presets, voices = kept(home), NanoTTS().voices
    for change in (lambda: voices.add("Me", OTHER_CLIP, replace=True), lambda: voices.remove("ME")):
        voices.add("Me", CLIP, replace=True)
        restarted(tiny, voice="Me")
        restarted(tiny, voice="Me", clean_reference=False)
        assert len(kept(home) - presets) == 2
        change()
        assert kept(home) == presets


def test_a_voice_that_is_removed_while_it_is_being_encoded_leaves_nothing(tiny, home):
    doomed = []
    with watched(tiny, lambda _: [NanoTTS().voices.remove(name) for name in doomed]) as tts:
        tts.voices.add("Me", CLIP)
        tts.warmup()
        warm = kept(home)
        doomed.append("Me")
        assert speak(tts, voice="Me")
    assert kept(home) == warm


def test_another_codec_or_precision_has_codes_of_its_own(tiny, home, tmp_path, encoded, restarted):
    write_codec(tmp_path / "codec", seed=1)
    for count, change in enumerate([{}, {"codec": tmp_path / "codec"}, {"precision": "int8"}], 1):
        restarted(tiny | change, voice="Linda")
        assert len(encoded) == count


def test_codes_that_are_damaged_or_cannot_be_kept_are_made_again(tiny, home, encoded, restarted):
    expected = restarted(tiny, voice="Linda")
    [path] = kept(home)
    whole = path.read_bytes()
    path.write_bytes(bytes([whole[0] ^ 1]) + whole[1:])
    assert restarted(tiny, voice="Linda") == expected
    assert path.read_bytes() == whole
    shutil.rmtree(path.parent)
    path.parent.touch()
    assert restarted(tiny, voice="Linda") == expected
    assert len(encoded) == 3
