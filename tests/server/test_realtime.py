"""`/v1/realtime`, with every event that it sends held to the `openai` package's types."""

import base64
import json
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai import OpenAI
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.sockets import VISITOR, held
from tests.server.tools import CANCELLED, SPEECH, receive, send, serving_one_at_a_time

EVENTS = TypeAdapter(RealtimeServerEvent)
ENDLESS = "On and on. [pause 30s] " * 400


def message(text, role="user", kind="input_text"):
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def output(**fields):
    return {"audio": {"output": fields}}


@contextmanager
def session(client, query="", **options):
    with connect(f"ws://{client.base_url.netloc.decode()}/v1/realtime{query}", close_timeout=0, **options) as socket:
        assert event(socket)["type"] == "session.created"
        yield socket


@pytest.fixture
def socket(client):
    with session(client) as socket:
        yield socket


def event(socket):
    EVENTS.validate_python(received := receive(socket))
    return received


def until(socket, kind, count=1):
    events = []
    while count:
        events.append(event(socket))
        count -= events[-1]["type"] == kind
    return events


def create(socket, text, **fields):
    send(socket, "response.create", response={"conversation": "none", "input": [message(text)], **fields})


def audio_of(events, response=None):
    deltas = [each for each in events if each["type"] == "response.output_audio.delta"]
    return b"".join(
        base64.b64decode(each["delta"]) for each in deltas if not response or each["response_id"] == response
    )


def responses(events):
    return [each["response"] for each in events if each["type"] == "response.done"]


def say(socket, text, **fields):
    create(socket, text, **fields)
    events = until(socket, "response.done")
    return audio_of(events), events[-1]["response"]


def over_http(client, text, **fields):
    body = {"input": text, "seed": 1, "response_format": "pcm", "sample_rate": 24_000, "channels": 1, **fields}
    return client.post(SPEECH, json=body).raise_for_status().content


def test_openais_client_gets_the_events_of_a_response_in_order_and_the_same_sound_as_over_http(client):
    openai = OpenAI(base_url=str(client.base_url.join("/v1")), api_key="unused")
    with openai.realtime.connect(model="gpt-realtime") as connection:
        connection.session.update(session={"type": "realtime", "instructions": "Be brief.", **output(seed=1)})
        connection.conversation.item.create(item=message("Never say this.", role="system"))
        connection.conversation.item.create(item=message("What is 2 + 2?"))
        connection.response.create(response={"metadata": {"turn": "7"}})
        events = [connection.recv().to_dict()]
        while events[-1]["type"] != "response.done":
            events.append(connection.recv().to_dict())
        connection.response.create()
        assert "nothing to say" in connection.recv().error.message, "an item is spoken once"
    assert [kind.removeprefix("response.") for kind in dict.fromkeys(each["type"] for each in events)] == [
        *("session.created", "session.updated", "conversation.item.added", "conversation.item.done", "created"),
        *("output_item.added", "content_part.added", "output_audio_transcript.delta", "output_audio.delta"),
        *("output_audio.done", "output_audio_transcript.done", "content_part.done", "output_item.done", "done"),
    ]
    assert len({EVENTS.validate_python(each).event_id for each in events}) == len(events)
    assert [each["response"]["metadata"] for each in events if "response" in each] == [{"turn": "7"}] * 2
    done = events[-1]["response"]
    assert (done["status"], done["output"][0]["content"][0]["transcript"]) == ("completed", "What is 2 + 2?")
    assert done["usage"]["output_tokens"] > 0
    assert audio_of(events) == over_http(client, "What is 2 + 2?")


@pytest.mark.parametrize(
    ("format", "same"),
    [
        ({"type": "audio/pcm", "rate": 16_000}, {"sample_rate": 16_000}),
        ({"type": "audio/pcmu"}, {"response_format": "mulaw", "sample_rate": 8000}),
        ({"type": "audio/pcma"}, {"response_format": "alaw", "sample_rate": 8000}),
    ],
)
def test_formats(client, socket, format, same):
    create(socket, "Hello there.", **output(format=format, seed=1))
    events = [receive(socket)]  # OpenAI's types know only one rate.
    while events[-1]["type"] != "response.done":
        events.append(receive(socket))
    assert events[0]["response"]["audio"]["output"]["format"] == format
    assert audio_of(events) == over_http(client, "Hello there.", **same)


def test_an_update_keeps_what_it_leaves_out_and_a_response_overrides_it_once(client, socket, library):
    client.add_voice("Zoë")
    send(socket, "session.update", session=output(voice={"id": "Zoë"}, seed=1))
    send(socket, "session.update", session=output(speed=1.5) | {"tools": [], "output_modalities": ["audio"]})
    settled = until(socket, "session.updated", 2)[-1]["session"]["audio"]["output"]
    assert (settled["voice"], settled["speed"]) == ("Zoë", 1.5)
    assert say(socket, "Hello.", **output(voice="onyx"))[0] == over_http(client, "Hello.", voice="onyx", speed=1.5)
    assert say(socket, "Hello.")[0] == over_http(client, "Hello.", voice="Zoë", speed=1.5)


def test_a_short_response_overtakes_a_long_one_which_a_cancel_then_ends(client, socket):
    cancelled = client.metric(CANCELLED)
    create(socket, ENDLESS, metadata={"name": "long"})
    create(socket, "Hello there.", metadata={"name": "short"}, **output(seed=1))
    events = until(socket, "response.done")
    long_id, short = events[0]["response"]["id"], events[-1]["response"]
    assert (short["metadata"], short["status"]) == ({"name": "short"}, "completed")

    send(socket, "response.cancel", response_id=long_id)
    ended = until(socket, "response.done")[-1]["response"]
    assert (ended["id"], ended["metadata"], ended["status"]) == (long_id, {"name": "long"}, "cancelled")
    assert ended["status_details"] == {"type": "cancelled", "reason": "client_cancelled"}
    client.wait_until_idle()
    assert client.metric(CANCELLED) == cancelled + 1
    send(socket, "response.cancel", response_id=long_id, event_id="again")
    error = event(socket)["error"]  # And so no sound came after the end.
    assert (error["code"], error["event_id"]) == ("response_cancel_not_active", "again")
    assert audio_of(events, short["id"]) == over_http(client, "Hello there.")


def test_a_cancel_with_no_id_ends_all_whether_or_not_they_have_begun(client, socket):
    for _ in range(5):
        create(socket, ENDLESS)
    send(socket, "response.cancel")
    assert [each["status"] for each in responses(until(socket, "response.done", 5))] == ["cancelled"] * 5
    client.wait_until_idle()
    assert say(socket, "Hello.")[1]["status"] == "completed"


def test_a_reply_of_more_sentences_than_the_queue_holds_is_spoken_whole_even_for_a_visitor():
    texts = [f"This is sentence {letter}." for letter in "ABCDEFGHIJKL"]
    with serving_one_at_a_time(max_queue=3) as (engine, client), session(client, additional_headers=VISITOR) as socket:
        engine.may_speak.clear()
        for text in texts:
            create(socket, text)
        until(socket, "response.created", len(texts))
        wait_until(lambda: client.api.tts.load.queued == 3)
        engine.may_speak.set()
        assert [each["status"] for each in responses(until(socket, "response.done", 12))] == ["completed"] * 12
        assert sorted(engine.said) == texts
        wait_until(lambda: held(client, "memory_bytes") == 0)


AUDIO_ITEM = {"type": "message", "role": "user", "content": [{"type": "input_audio", "audio": "AAAA"}]}
TOOL = {"type": "function", "name": "look_up"}


def test_what_cannot_be_done_gets_an_error_that_says_so_and_changes_nothing(client, socket):
    hello = [message("Hello.")]
    for kind, fields, reason in [
        ("input_audio_buffer.append", {"audio": "AAAA"}, "no audio input"),
        ("input_audio_buffer.commit", {}, "no audio input"),
        ("conversation.item.truncate", {"item_id": "a"}, "only speaks"),
        ("conversation.item.create", {"item": AUDIO_ITEM}, "item.content.0.type: This server only speaks text"),
        ("conversation.item.create", {"item": {"type": "function_call_output", "output": "4"}}, "no tools"),
        ("conversation.item.create", {"item": message("a" * 50_001, role="system")}, "limit is 50,000"),
        ("session.update", {"session": {"type": "transcription"}}, "no audio input"),
        ("session.update", {"session": {"audio": {"input": {"turn_detection": {"type": "server_vad"}}}}}, "no audio"),
        ("session.update", {"session": {"tools": [TOOL], **output(voice="John")}}, "cannot call tools"),
        ("session.update", {"session": {"voice": "John"}}, "Use audio.output"),
        ("session.update", {"session": output(voice="Nobody", speed=2)}, "no voice named 'Nobody'"),
        ("session.update", {"session": output(speed=99)}, "speed"),
        ("session.update", {"session": output(format={"type": "audio/pcm", "rate": 1})}, "sample_rate"),
        ("session.update", {"session": []}, "should be an object"),
        ("response.create", {"response": {"input": hello, "output_modalities": ["text"]}}, "only speaks"),
        ("response.create", {"response": {"input": hello, "tools": [TOOL]}}, "cannot call tools"),
        ("response.create", {"response": {"input": hello, "metadata": {"a": "b" * 513}}}, "response.metadata.a"),
        ("response.create", {"response": {"instructions": "Say hello."}}, "instructions are not spoken"),
        ("response.create", {"response": {"input": [message("a" * 50_001)]}}, "limit is 50,000"),
    ]:
        send(socket, kind, event_id=reason, **fields)
        error = event(socket)["error"]
        assert reason in error["message"]
        assert (error["type"], error["event_id"]) == ("invalid_request_error", reason)
    socket.send("{")
    assert "not valid JSON" in event(socket)["error"]["message"]
    assert say(socket, "Hello.", **output(seed=1))[0] == over_http(client, "Hello.")


def test_any_json_in_any_field_is_followed_or_refused_and_never_a_fault_of_ours(client):
    names = st.sampled_from("audio output input format voice id type rate speed seed content text metadata".split())  # noqa: SIM905
    leaves = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "\ud800", "input_text"])
    values = st.recursive(leaves, lambda each: st.lists(each, max_size=2) | st.dictionaries(names, each), max_leaves=6)
    outputs = st.dictionaries(names, values, max_size=2).map(lambda fields: output(**fields))
    kinds = st.sampled_from(["session.update", "conversation.item.create", "response.create", "response.cancel"])

    @settings(max_examples=40)
    @given(kinds, values | outputs)
    def check(kind, value):
        send(socket, kind, **dict.fromkeys(("session", "item", "response", "response_id", "event_id"), value))
        send(socket, "end", event_id="end")
        while (error := json.loads(socket.recv(60), parse_constant=pytest.fail).get("error", {})).get(
            "event_id"
        ) != "end":
            assert error.get("type") != "server_error"

    with session(client) as socket:
        check()


@pytest.mark.parametrize(
    ("text", "voice", "reason"), [("Boom.", None, "failed unexpectedly"), ("Hello.", "Nobody", "no voice named")]
)
def test_a_response_that_fails_says_why_and_still_ends(socket, text, voice, reason):
    create(socket, text, **output(voice=voice))
    events = until(socket, "response.done")
    [error], [response] = [each["error"] for each in events if "error" in each], responses(events)
    assert reason in error["message"]
    assert (response["status"], response["status_details"]["error"]["message"]) == ("failed", error["message"])
    assert say(socket, "Hello.")[1]["status"] == "completed"


def test_speech_that_is_cut_off_is_incomplete_and_text_with_no_words_is_a_moments_silence():
    class CutOff(FakeEngine):
        def step(self, jobs):
            for job in jobs:
                job.truncated = True
            return super().step(jobs)

    with serving_one_at_a_time(CutOff()) as (_, client), session(client) as socket:
        _, response = say(socket, "Hi.")
        assert (response["status"], response["status_details"]["reason"]) == ("incomplete", "max_output_tokens")
        audio, response = say(socket, "---")
        assert (set(audio), response["status"], len(response["notices"])) == ({0}, "completed", 1)


def test_a_client_that_leaves_stops_its_work(client):
    with session(client) as socket:
        create(socket, ENDLESS)
        until(socket, "response.output_audio.delta")
    client.wait_until_idle()
    wait_until(lambda: held(client, "websockets", "owner") == 0)


def test_keys_and_origins_are_checked(client, locked):
    for server, options, status in [
        (locked, {}, 401),
        (locked, {"subprotocols": ["realtime", "openai-insecure-api-key.wrong"]}, 401),
        (client, {"origin": "https://example.com"}, 403),
    ]:
        with pytest.raises(InvalidStatus) as refusal, session(server, **options):
            pass
        assert refusal.value.response.status_code == status
    for query, options, agreed in [
        ("?model=any", {"additional_headers": {"authorization": "Bearer sesame"}}, None),
        ("?api_key=sesame", {}, None),
        ("", {"subprotocols": ["realtime", "openai-insecure-api-key.sesame"]}, "realtime"),
    ]:
        with session(locked, query, **options) as socket:
            assert (socket.subprotocol, say(socket, "Hello.")[1]["status"]) == (agreed, "completed")


def test_a_visitor_cannot_use_a_saved_voice(client, library):
    client.add_voice("Secret")
    with session(client, additional_headers=VISITOR) as socket:
        audio, response = say(socket, "Hello.", **output(voice="Secret"))
        assert (audio, response["status"]) == (b"", "failed")


def test_sockets_are_limited_and_one_is_idle_only_while_it_has_nothing_to_say():
    with serving_one_at_a_time(max_sockets=1, idle_timeout=1, max_characters=20) as (engine, client):
        engine.may_speak.clear()
        with session(client) as socket:
            create(socket, "Hello there, all.")
            create(socket, "Too much.")
            assert "limit is 20" in until(socket, "error")[-1]["error"]["message"]
            with pytest.raises(InvalidStatus, match="429"), client.socket():
                pass
            with pytest.raises(TimeoutError):
                socket.recv(1.2)
            engine.may_speak.set()
            *_, done, idle = until(socket, "error")
            assert (done["response"]["status"], idle["error"]["message"]) == (
                "completed",
                "The session was idle for 1 s.",
            )
            with pytest.raises(ConnectionClosedOK):
                socket.recv(60)
