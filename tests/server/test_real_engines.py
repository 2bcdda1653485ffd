"""What the fake engine cannot show: MOSS's own options, on a tiny checkpoint, and Piper's words."""

import numpy as np
import pytest

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.audio import read_clip
from nano_tts.cli.word_errors import spoken_words, word_errors
from nano_tts.listening import transcribe
from tests.audio.signals import sound_file, speech
from tests.server.tools import FRAME_BYTES, SPEECH, clip, data_url, error_of, serving

PARAGRAPH = (
    "The library opens early on weekdays and stays open until the evening. Last year it lent more than 500 books "
    "every day. If you cannot find what you are looking for, ask at the front desk, and someone will help you."
)
SENTENCES = ["Hello there.", "Bring a coat and some boots.", "It may well rain all day."]


@pytest.fixture(scope="module")
def moss(tiny):
    with NanoTTS(**tiny, device="cpu", threads=1) as tts:
        yield tts


@pytest.fixture(scope="module")
def piper():
    with NanoTTS(engine="piper", threads=1) as tts:
        yield tts


@pytest.fixture(scope="module")
def client(moss):
    with serving(moss) as client:
        yield client


def test_the_voice_and_the_clip_condition_the_model(client):
    voices = [{"voice": "John"}, {"voice": "Cori"}, {"ref_audio": data_url(clip())}]
    assert len({client.speak(**voice).raise_for_status().content for voice in voices}) == 3
    assert client.get("/health").json()["engine"] == "moss"


def test_vllm_omnis_fields(client):
    theirs = {"task_type": "Base", "language": "Auto", "instructions": "", "x_vector_only_mode": None, "stream": True}
    assert len(client.speak(max_new_tokens=4096, **theirs).content) == 5 * FRAME_BYTES
    assert len(client.speak(max_new_tokens=2, **theirs).content) == 2 * FRAME_BYTES


@pytest.mark.parametrize("codebooks", [99, 2**70])
def test_more_codebooks_than_the_model_has_are_a_400(client, codebooks):
    assert error_of(client.speak(nq=codebooks, stream=True), 400)["param"] == "nq"


@pytest.mark.parametrize(
    "extremes",
    [
        {"seed": -1, "audio_temperature": 100, "audio_top_k": 10**6, "audio_repetition_penalty": 100},
        {"seed": 0, "audio_temperature": 1e-300, "audio_top_p": 1e-300, "audio_repetition_penalty": 0.01, "nq": 1},
        {"text_temperature": 0, "text_top_k": 0, "max_new_tokens": 2**70, "initial_codec_chunk_frames": 0},
    ],
)
def test_the_model_takes_the_ends_of_every_range(client, extremes):
    assert len(client.speak(stream=True, **extremes).raise_for_status().content) == 5 * FRAME_BYTES


def test_with_no_whisper_a_transcript_that_does_not_fit_is_named_as_the_cause(moss, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    talk, part = np.concatenate([speech(), speech(voice="linda")] * 3), {"ref_start": 7, "ref_duration": 4}
    options = {"max_new_frames": 5, "mode": "continuation", "ref_audio": sound_file(talk), "ref_text": "Some words."}
    with pytest.raises(ModelUnavailable, match=r"^The clip is over 30 s.*no longer fits. Choose.*ref_start"):
        moss.synthesize("Hello.", **options)
    with pytest.raises(ModelUnavailable, match=r"^The transcript has more words than can be said in the part"):
        moss.synthesize("Hello.", **options | part | {"ref_text": "Some words. " * 30})
    assert not any("Whisper" in notice for notice in moss.synthesize("Hello.", **options, **part).notices)


def test_a_short_sentence_is_a_piece_of_its_own_unless_the_engine_would_run_on_after_it(moss, piper):
    on_moss = moss.synthesize(" ".join(SENTENCES), by_sentence=True, max_new_frames=2)
    assert [piece.text for piece in on_moss.segments] == [" ".join(SENTENCES[:2]), SENTENCES[2]]
    assert [piece.text for piece in piper.synthesize(" ".join(SENTENCES), by_sentence=True).segments] == SENTENCES


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(
    "pieces",
    [
        ["No. Not now. Go away.", "Why? Because. It is late.", "Stop. Stop it. Stop that. Please."],
        [SENTENCES[1], f"Or not. {SENTENCES[2]}", f"{SENTENCES[1]} Bye."],
        SENTENCES[1:],
    ],
)
def test_a_short_sentence_joins_one_neighbour_and_a_piece_grows_only_while_it_is_short(moss, pieces, normalize):
    assert moss.prepare(" ".join(pieces), by_sentence=True, normalize_text=normalize) == pieces


def test_a_short_sentence_that_ends_a_paragraph_joins_the_one_before(moss):
    pieces = [f"{SENTENCES[1]} Yes.", "Oh.", SENTENCES[2]]
    assert moss.prepare("\n\n".join(pieces), by_sentence=True) == pieces


def test_whisper_reads_back_a_paragraph_that_piper_spoke(piper):
    with serving(piper) as client:
        response = client.post(SPEECH, json={"input": PARAGRAPH, "voice": "Linda", "seed": 1}).raise_for_status()
    heard = transcribe(read_clip(response.content, clean=False).samples, language="en")
    expected = spoken_words(PARAGRAPH)
    assert word_errors(expected, spoken_words(heard)) / len(expected) < 0.1, heard
