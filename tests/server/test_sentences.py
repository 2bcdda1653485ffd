"""Where each sentence is in a reply, and the other fields that the page relies on."""

import pytest

from nano_tts import NanoTTS
from tests.server.tools import SPEECH, error_of, serving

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
        (round(1000 * segment.start), round(1000 * segment.end)) for segment in speech.segments
    ]
    assert text[slice(*found[0]["span"])].strip() == SENTENCES[0]
    assert sentences(client, reply, after_ms=found[1]["start_ms"]) == found[1:]
    assert sentences(client, client.speak(text)) is None


def test_a_short_sentence_goes_alone_unless_the_engine_would_run_on_after_it(tts):
    text = f"Hello there. {SENTENCES[1]} {SENTENCES[2]}"
    on_moss = tts.synthesize(text, by_sentence=True, max_new_frames=2)
    assert [segment.text for segment in on_moss.segments] == [f"Hello there. {SENTENCES[1]}", SENTENCES[2]]
    with NanoTTS(engine="piper") as piper:
        on_piper = piper.synthesize(text, by_sentence=True)
        assert [segment.text for segment in on_piper.segments] == ["Hello there.", *SENTENCES[1:]]


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(
    "pieces",
    [
        ["No. Not now. Go away.", "Why? Because. It is late.", "Stop. Stop it. Stop that. Please."],
        [SENTENCES[1], f"Or not. {SENTENCES[2]}", f"{SENTENCES[1]} Bye."],
        SENTENCES[1:],
    ],
)
def test_a_short_sentence_joins_one_neighbour_and_a_piece_grows_only_while_it_is_short(tts, pieces, normalize):
    assert tts.prepare(" ".join(pieces), by_sentence=True, normalize_text=normalize) == pieces


def test_a_short_sentence_that_ends_a_paragraph_joins_the_one_before(tts):
    pieces = [f"{SENTENCES[1]} Yes.", "Oh.", SENTENCES[2]]
    assert tts.prepare("\n\n".join(pieces), by_sentence=True) == pieces


@pytest.mark.parametrize("engine", ["piper", "remote"])
def test_the_pieces_are_known_before_the_engine_is_loaded(client, engine):
    pieces = ["Hello there.", *SENTENCES[1:]]
    with NanoTTS(engine="piper") if engine == "piper" else NanoTTS(api_base=str(client.base_url)) as unloaded:
        assert unloaded.prepare(" ".join(pieces), by_sentence=True) == pieces


def test_another_server_is_asked_a_sentence_at_a_time(client):
    with NanoTTS(api_base=str(client.base_url)) as relay, serving(relay) as relaying:
        found = sentences(relaying, relaying.speak(" ".join(SENTENCES[1:]), by_sentence=True, stream=True))
    assert [each["text"] for each in found] == SENTENCES[1:]
    assert 0 == found[0]["start_ms"] < found[0]["end_ms"] < found[1]["start_ms"] < found[1]["end_ms"]


@pytest.mark.parametrize("realtime", [True, False])
def test_a_stream_that_nobody_listens_to_is_still_streamed_with_the_same_sound(client, tts, realtime, monkeypatch):
    entered, enter = [], tts.host.admission.enter
    whole = client.speak(" ".join(SENTENCES), stream=False, response_format="pcm")
    monkeypatch.setattr(tts.host.admission, "enter", lambda **kind: entered.append(kind) or enter(**kind))
    reply = client.speak(" ".join(SENTENCES), stream=True, realtime=realtime)
    assert "content-length" not in reply.headers
    assert (reply.content, entered) == (whole.content, [{"realtime": realtime}])


def test_pronunciations_may_be_the_text_of_a_list(client, spoken):
    client.speak("SQL and C#.", pronunciations="# Names\nSQL\tsequel\n\nC# -> see sharp").raise_for_status()
    assert [segment.text for segment in spoken] == ["sequel and see sharp."]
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
