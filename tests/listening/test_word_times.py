"""`word_timestamps` from Python and the API, on Piper's speech."""

import asyncio
import base64
import threading
from itertools import pairwise

import numpy as np
import pytest

from nano_tts import NanoTTS, Overloaded
from nano_tts.server.ledger import Entry, Ledger
from nano_tts.serving import Session
from nano_tts.speech import Word
from tests.fake_engine import FakeEngine
from tests.server.tools import SPEECH, error_of, events, receive, send, serving

TEXT = "It cost $5.50 today. [pause 1s] We paid at once."
WORDS = ["It", "cost", "$5.50", "today.", "We", "paid", "at", "once."]
ASKED = {"input": TEXT, "voice": "Linda", "word_timestamps": True}


@pytest.fixture(scope="module")
def client(piper):
    with serving(piper) as client:
        yield client


def test_words_are_as_typed_and_timed_in_the_final_audio(piper):
    speech = piper.synthesize(TEXT, word_timestamps=True)
    assert [word.text for word in speech.words] == WORDS
    assert all(a <= b for a, b in pairwise(at for word in speech.words for at in (word.start, word.end)))
    money, before, after = speech.words[2:5]
    assert money.end - money.start > 1.2
    assert after.start - before.end >= 1
    assert speech.seconds - 0.4 < speech.words[-1].end <= speech.seconds
    assert np.array_equal(speech.samples, piper.synthesize(TEXT).samples)

    slow = piper.synthesize(TEXT, word_timestamps=True, speed=0.5, loudness=-20)
    expected = [2 * word.start - (index >= 4) for index, word in enumerate(speech.words)]
    assert [word.start for word in slow.words] == pytest.approx(expected, abs=0.1)


def test_all_the_sound_comes_while_listening_is_held_up_and_the_request_still_counts():
    with NanoTTS(engine=FakeEngine(), threads=1, max_streams=1, max_queue=0) as tts:
        remaining, go_on = len(tts.synthesize(TEXT, voice="Linda").samples), threading.Event()
        tts.host.admission.stall_seconds = 0
        tts.pipeline.workers.submit(Session(realtime=False), go_on.wait, listens=True)
        stream = tts.stream(TEXT, voice="Linda", word_timestamps=True)
        try:
            while remaining:
                remaining -= len(next(stream).samples)
            assert stream.words == []
            reader = threading.Thread(target=list, args=(stream,))
            reader.start()
            reader.join(0.5)
            with pytest.raises(Overloaded):
                tts.stream(TEXT)
        finally:
            go_on.set()
        reader.join()
        assert [word.text for word in stream.words] == WORDS


def test_an_async_stream_has_them(piper):
    async def words():
        async with piper.astream(iter(["We paid ", "at once."]), word_timestamps=True) as stream:
            _ = [chunk async for chunk in stream]
            return [word.text for word in stream.words]

    assert asyncio.run(words()) == WORDS[4:]


def test_without_whisper_there_is_speech_and_a_notice_but_only_if_it_was_asked_for(piper, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    assert piper.synthesize(TEXT).notices == []
    for options in ({"word_timestamps": True}, {"retakes": 2}):
        speech = piper.synthesize(TEXT, **options)
        assert (speech.words, speech.seconds > 4) == ([], True)
        assert ["NANO_TTS_WHISPER" in notice for notice in speech.notices] == [True]


def test_events_follow_their_audio_and_the_words_can_be_asked_for_afterwards(client, caplog):
    caplog.set_level("DEBUG", "nano_tts")
    response = client.post(SPEECH, json=ASKED | {"stream_format": "sse"})
    sent_ms, words = 0, []
    for event in events(response):
        sent_ms += len(base64.b64decode(event.get("audio", ""))) / 192
        if event["type"] == "speech.audio.words":
            assert event["words"][-1]["end_ms"] <= sent_ms + 1
            words += event["words"]
    assert [word["word"] for word in words] == WORDS
    assert client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["words"] == words
    items = [ASKED, {"input": "No."}]
    timed, untimed = client.post(f"{SPEECH}/batch", json={"items": items}).json()["results"]
    assert (timed["words"], "words" in untimed) == (words, False)
    assert "5.50" not in caplog.text


def test_the_websocket_sends_json_chunks_and_then_each_sentences_words(client):
    with client.socket() as socket:
        send(socket, "session.config", word_timestamps=True)
        assert receive(socket)["param"] == "word_timestamps"
        send(socket, "session.config", word_timestamps=True, stream_audio=True, lead_in_ms=500)
        send(socket, "input.text", text="It cost $5.50 today. We paid at once.")
        send(socket, "input.done")
        for index, expected in enumerate((WORDS[:4], WORDS[4:])):
            assert receive(socket).items() >= {"type": "audio.start", "word_timestamps": True}.items()
            chunks = []
            while (message := receive(socket))["type"] == "audio.chunk":
                chunks.append(message)
            *sound, last = chunks
            size = sum(len(base64.b64decode(chunk["audio_b64"])) for chunk in sound)
            assert [(chunk["chunk_id"], chunk["sentence_index"]) for chunk in chunks] == [
                (id, index) for id in range(len(chunks))
            ]
            assert all(chunk["timestamps"] is None for chunk in sound)
            assert (last["audio_b64"], last["chunk_end_ms"], message["total_bytes"]) == ("", round(size / 192), size)
            assert [word["word"] for word in last["timestamps"]] == expected
            assert 500 <= last["timestamps"][0]["start_ms"] < 800


def test_another_servers_speech_is_timed_here(client):
    with NanoTTS(api_base=str(client.base_url)) as remote, serving(remote) as relay:
        response = relay.post(SPEECH, json=ASKED | {"input": "It cost **$5.50** today."})
        words = relay.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["words"]
    assert [word["word"] for word in words] == WORDS[:4]
    assert words[2]["end_ms"] - words[2]["start_ms"] > 1200


def test_the_api_allows_three_retakes(client):
    assert error_of(client.post(SPEECH, json={"input": "Hi.", "retakes": 4}), 400)["param"] == "retakes"


def test_the_ledger_forgets_the_oldest_words_when_it_is_full():
    ledger, entries = Ledger(), [Entry(1) for _ in range(5)]
    for entry in entries:
        with ledger.tracking(entry):
            entry.report.words = [Word("word", 0, 1)] * 100_000
    assert ledger.find(entries[-1].id, owner=True) is entries[-1]
    with pytest.raises(Exception, match="No request has this id"):
        ledger.find(entries[0].id, owner=True)


def test_word_times_sharpen_what_was_heard(piper):
    typed = ["It", " cost", " **$1,284.60**,", " so", " we", " paid.", " Then", " we", " went", " home."]
    stream = piper.stream(iter(typed), word_timestamps=True, speed=1.3)
    for count, word in enumerate(stream.join().words):
        assert (stream.heard(word.end - 0.01), stream.heard(word.end)) == (
            "".join(typed[:count]),
            "".join(typed[: count + 1]),
        )
