"""Where each sentence is in a reply, and the other fields that the page relies on."""

import math

import pytest

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
from tests.server.tools import SPEECH, error_of, serving, serving_one_at_a_time

SENTENCES = ["The 🎉 ferry leaves at 7 sharp.", "Bring a coat and some boots.", "It may well rain all day."]


def sentences(client, reply, **query):
    return client.get(f"{SPEECH}/{reply.headers['x-request-id']}", params=query).json().get("sentences")


def test_sentences_are_listed_with_their_text_voice_and_the_times_of_their_sound(client, tts):
    text = f"{SENTENCES[0]} **{SENTENCES[1]}**\n[voice Cori] {SENTENCES[2]}"
    reply = client.speak(text, by_sentence=True, voice="John")
    found = sentences(client, reply)
    speech = tts.synthesize(text, by_sentence=True, voice="John", max_new_frames=5, seed=1)
    assert [each["text"] for each in found] == ["The ferry leaves at 7 sharp.", *SENTENCES[1:]]
    assert [each["voice"] for each in found] == ["John", "John", "Cori"]
    assert [(each["start_ms"], each["end_ms"]) for each in found] == [
        (round(1000 * piece.start), round(1000 * piece.end)) for piece in speech.segments
    ]
    assert text[slice(*found[0]["span"])].strip() == SENTENCES[0]
    assert sentences(client, reply, after_ms=found[1]["start_ms"]) == found[1:]
    assert sentences(client, client.speak(text)) is None


@pytest.mark.parametrize("kind", ["piper", "remote"])
def test_the_pieces_are_known_before_the_engine_is_loaded(client, kind):
    pieces = ["Hello there.", *SENTENCES[1:]]
    with NanoTTS(engine="piper") if kind == "piper" else NanoTTS(api_base=str(client.base_url)) as unloaded:
        assert unloaded.prepare(" ".join(pieces), by_sentence=True) == pieces


def test_another_server_is_asked_a_sentence_at_a_time(client):
    with NanoTTS(api_base=str(client.base_url)) as relay, serving(relay) as relaying:
        found = sentences(relaying, relaying.speak(" ".join(SENTENCES[1:]), by_sentence=True, stream=True))
    assert [each["text"] for each in found] == SENTENCES[1:]
    assert 0 == found[0]["start_ms"] < found[0]["end_ms"] < found[1]["start_ms"] < found[1]["end_ms"]


@pytest.mark.parametrize("realtime", [True, False])
def test_a_stream_that_nobody_listens_to_is_still_streamed_with_the_same_sound(client, realtime):
    class Watched(FakeEngine):
        has_listener = False

        def step(self, jobs):
            self.has_listener |= any(job.buffered_seconds < math.inf for job in jobs)
            return super().step(jobs)

    with serving_one_at_a_time(Watched()) as (engine, watched):
        reply = watched.speak(" ".join(SENTENCES), stream=True, realtime=realtime)
    assert "content-length" not in reply.headers
    assert reply.content == client.speak(" ".join(SENTENCES), stream=False, response_format="pcm").content
    assert engine.has_listener is realtime


def test_pronunciations_may_be_the_text_of_a_list(client, spoken):
    client.speak("SQL and C#.", pronunciations="# Names\nSQL\tsequel\n\nC# -> see sharp").raise_for_status()
    assert [piece.text for piece in spoken] == ["sequel and see sharp."]
    error = error_of(client.speak(pronunciations="SQL = sequel\nnginx"), 400)
    assert (error["param"], "line 2" in error["message"]) == ("pronunciations", True)


@pytest.mark.parametrize(
    ("listed", "cause"),
    [("a = b\n" * 40_000, "200,000 characters"), ("[" * 50_000, "JSON"), ('{"a": ' + "1" * 9000 + "}", "JSON")],
    ids=["long", "deep", "huge number"],
)
def test_a_list_that_would_hold_up_or_break_its_parser_is_refused(client, listed, cause):
    error = error_of(client.speak(pronunciations=listed), 400)
    assert (error["param"], cause in error["message"]) == ("pronunciations", True)
