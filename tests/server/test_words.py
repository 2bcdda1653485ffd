from nano_tts import NanoTTS
from nano_tts.audio import read_clip, transcribe
from nano_tts.cli.word_errors import spoken_words, word_errors
from tests.server.tools import SPEECH, serving

PARAGRAPH = (
    "The library opens early on weekdays and stays open until the evening. Last year it lent more than 500 books "
    "every day. If you cannot find what you are looking for, ask at the front desk, and someone will help you."
)


def test_whisper_reads_back_a_paragraph_that_piper_spoke():
    with NanoTTS(engine="piper") as tts, serving(tts) as client:
        response = client.post(SPEECH, json={"input": PARAGRAPH, "voice": "Linda", "seed": 1}).raise_for_status()
    heard = transcribe(read_clip(response.content, clean=False).samples, language="en")
    expected = spoken_words(PARAGRAPH)
    assert word_errors(expected, spoken_words(heard)) / len(expected) < 0.1, heard
