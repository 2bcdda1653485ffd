import gc
import tracemalloc
from contextlib import ExitStack
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

from nano_tts import NanoTTS
from nano_tts.engines.piece import PreparedVoice
from nano_tts.server.app import create_app
from nano_tts.settings import Settings
from tests.fake_engine import FakeEngine
from tests.live import live, wait_until
from tests.server.tools import (
    CANCELLED,
    ENDLESS,
    FRAME_BYTES,
    Client,
    clip,
    data_url,
    decoded,
    padded_clip,
    read_sentence,
    read_utterance,
    receive,
    say,
    send,
    serving,
    serving_one_at_a_time,
)


@pytest.fixture
def socket(client):
    with client.socket(compression=None, close_timeout=0.1) as socket:
        yield socket


def configure(socket, **fields):
    send(socket, "session.config", **{"max_new_frames": 4, "stream_audio": True} | fields)


def texts(sentences):
    return [sentence.start["sentence_text"] for sentence in sentences]


def test_each_sentence_sounds_as_it_does_over_http(client, socket):
    options = {"ref_audio": data_url(clip()), "seed": 3, "max_new_frames": 12}
    configure(socket, **options)
    for utterance in range(2):
        sentences, done = say(socket, "It costs $3.", "14 today. Th", "anks!")
        assert texts(sentences) == ["It costs $3.14 today.", "Thanks!"]
        assert done == {"type": "session.done", "utterance_index": utterance, "total_sentences": 2}
        for index, sentence in enumerate(sentences):
            start = sentence.start
            assert (start["utterance_index"], start["sentence_index"]) == (utterance, index)
            assert (start["format"], start["sample_rate"], start["channels"]) == ("pcm", 48_000, 2)
            assert len(sentence.frames) > 1
            assert sentence.done["error"] is False
            assert sentence.audio == client.speak(start["sentence_text"], stream=True, **options).content


def test_one_seed_holds_for_the_session_and_a_new_config_changes_the_rest(socket):
    configure(socket, voice="John")
    (first, second), _ = say(socket, "Again. Again.")
    configure(socket, voice="Cori")
    (third,), _ = say(socket, "Again.")
    assert first.audio == second.audio != third.audio
    assert first.start["seed"] == third.start["seed"]


def test_the_first_sentence_sounds_while_text_is_still_coming(socket):
    configure(socket)
    send(socket, "input.text", text="Here is one. And then ")
    assert read_sentence(socket, receive(socket)).audio
    assert texts(say(socket, "another.")[0]) == ["And then another."]


def test_a_complete_sentence_sounds_once_its_writer_is_idle_and_a_flush_speaks_anything(socket):
    configure(socket)
    send(socket, "input.flush")  # With no utterance, it begins none.
    send(socket, "input.text", text="Let me check that for you.")
    assert texts([read_sentence(socket, receive(socket))]) == ["Let me check that for you."]
    send(socket, "input.text", text="Your order number is 3.")
    send(socket, "input.flush")
    assert texts([read_sentence(socket, receive(socket))]) == ["Your order number is 3."]
    assert say(socket, "It shipped.")[1] == {"type": "session.done", "utterance_index": 0, "total_sentences": 3}


def test_later_sentences_are_made_while_one_is_being_sent_but_only_a_few(tts, spoken):
    # Each sentence is 4 MB, so a client that reads nothing holds the sender up within the first few.
    with (
        serving(tts, stall_timeout=2) as client,
        client.socket(compression=None, max_queue=1, close_timeout=0.1) as socket,
    ):
        configure(socket, max_new_frames=1, stream_audio=False, sample_rate=192_000, lead_in_ms=2500, trailing_ms=2500)
        send(socket, "input.text", text="Here is one. " * 100)
        wait_until(lambda: spoken)
        client.wait_until_idle()  # Which it is once the client has been dropped.
        assert client.metric("nano_tts_ttfp_seconds_count") < len(spoken) < 16


WORDS = [
    "3.14",
    "Dr. Lee",
    "1,000.",
    "Yes!",
    "wait...",
    "好。",
    "a.b@c.io",
    "So,",
    "“No.”",
    "\n\n",
    "e.g.",
    "Go?",
    "🎉",
]


def test_how_the_text_is_cut_never_changes_the_sentences(socket):
    @settings(max_examples=30)
    @given(
        st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join),
        st.lists(st.integers(0, 50), max_size=20),
        st.sampled_from(["sentence", "clause", "none"]),
    )
    @example("Pi is 3.14 or so.", [8], "sentence")
    def check(text, cuts, granularity):
        configure(socket, max_new_frames=1, split_granularity=granularity)
        parts = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
        assert texts(say(socket, *parts)[0]) == texts(say(socket, text)[0])

    check()


@pytest.mark.parametrize(("granularity", "count"), [("none", 1), ("sentence", 2), ("clause", 3)])
def test_granularity(socket, granularity, count):
    configure(socket, split_granularity=granularity)
    assert say(socket, "When the morning came, we all went home. Good.")[1]["total_sentences"] == count


def test_a_flush_speaks_even_where_text_is_not_split(socket):
    configure(socket, split_granularity="none")
    send(socket, "input.text", text="One. Two. ")
    send(socket, "input.flush")
    assert texts([read_sentence(socket, receive(socket))]) == ["One. Two."]
    assert texts(say(socket, "Three. Four.")[0]) == ["Three. Four."]


def test_by_default_a_sentence_is_one_wav_file(socket):
    send(socket, "session.config", max_new_frames=5)
    (sentence,), _ = say(socket, "Hello.")
    assert [decoded(frame) for frame in sentence.frames] == [(0.4, 48_000, 2)]


def test_a_long_file_comes_in_frames_that_a_default_client_accepts(socket):
    send(socket, "session.config", max_new_frames=100)
    assert decoded(say(socket, "Hello.")[0][0].audio)[0] == 8


def test_a_sentence_pause_comes_before_each_later_sentence_as_it_does_over_http(client, socket):
    configure(socket, sentence_pause=0.4, paragraph_pause=0.8)
    sentences, _ = say(socket, "One. Two.\n\nThree.")
    assert [len(sentence.audio) / FRAME_BYTES for sentence in sentences] == [4, 5 + 4, 10 + 4]
    reply = client.speak("One. Two.\n\nThree.", stream=True, max_new_frames=4, sentence_pause=0.4, paragraph_pause=0.8)
    assert len(reply.content) == 27 * FRAME_BYTES


def test_lead_in_and_trailing_silence(socket):
    configure(socket)
    (bare,), _ = say(socket, "Hello.")
    configure(socket, lead_in_ms=80, trailing_ms=160)
    assert say(socket, "Hello.")[0][0].audio == bytes(FRAME_BYTES) + bare.audio + bytes(2 * FRAME_BYTES)


def test_cancel_ends_every_open_utterance_and_the_next_one_works(client, socket):
    configure(socket, max_new_frames=1500)
    send(socket, "input.text", text="On and on. " * 20)
    send(socket, "input.done")
    send(socket, "input.text", text="Never heard. Nor this")
    start = receive(socket)
    send(socket, "input.cancel")
    assert read_sentence(socket, start).done["cancelled"]
    ends = [receive(socket), receive(socket)]
    assert [(end["utterance_index"], end["total_sentences"], end["cancelled"]) for end in ends] == [
        (0, 1, True),
        (1, 0, True),
    ]
    client.wait_until_idle()
    send(socket, "input.cancel")  # With nothing to cancel, it has no answer.
    configure(socket)
    sentences, done = say(socket, "Fresh.")
    assert (texts(sentences), done["utterance_index"]) == (["Fresh."], 2)


def test_a_cancel_tells_what_was_heard_even_of_an_utterance_that_was_sent_whole(socket):
    configure(socket, max_new_frames=None, lead_in_ms=1000, trailing_ms=500)
    first, second = "It costs **$5** today.", " We can send it to you by noon."
    send(socket, "input.text", text=first + second + " And then")
    read_sentence(socket, receive(socket)), read_sentence(socket, receive(socket))
    first_ms = 1000 + 80 * (len("It costs five dollars today.") // 4) + 500
    send(socket, "input.cancel", played_ms=first_ms + 1000)
    assert receive(socket) == {
        "type": "session.done",
        "utterance_index": 0,
        "total_sentences": 2,
        "cancelled": True,
        "heard": first,
    }
    say(socket, "Goodbye for now. 👋")
    for fields, index, heard in [
        ({"played_ms": 999}, 1, ""),
        ({"played_ms": 60_000}, 1, "Goodbye for now. 👋"),
        ({"played_ms": first_ms + 1270, "utterance_index": 0}, 0, first + " We can send it"),
    ]:
        send(socket, "input.cancel", **fields)
        done = receive(socket)
        assert (done["type"], done["utterance_index"], done["heard"]) == ("session.done", index, heard)
    for fields in ({"played_ms": -1}, {"played_ms": 1, "utterance_index": 7}):
        send(socket, "input.cancel", **fields)
        assert receive(socket)["param"] == [*fields][-1]


@pytest.mark.parametrize(
    ("format", "rate", "is_streamed"),
    [("mp3", 8000, True), ("mp3", 48_000, True), ("mp3", 8000, False), ("aac", 8000, False), ("opus", 8000, True)],
)
def test_played_ms_counts_each_sentences_padding_and_none_that_failed(socket, format, rate, is_streamed):
    configure(socket, max_new_frames=None, response_format=format, sample_rate=rate, stream_audio=is_streamed)
    send(socket, "input.text", text="Go on and on. " * 5 + "Boom.")
    send(socket, "input.done")
    seconds = [decoded(read_sentence(socket, receive(socket)).audio)[0] for _ in range(5)]
    while receive(socket)["type"] != "session.done":
        pass
    for played_ms, count in ((1000 * sum(seconds[:4]), 4), (60_000, 5)):
        send(socket, "input.cancel", played_ms=played_ms)
        assert receive(socket)["heard"] == ("Go on and on. " * count).strip()


def test_each_cancel_with_played_ms_is_answered_however_soon_it_comes(socket):
    configure(socket)
    send(socket, "input.text", text="Not yet a sent")
    for _ in range(3):
        send(socket, "input.cancel", played_ms=0)
    assert [receive(socket)["heard"] for _ in range(3)] == [""] * 3


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["input.text", "input.text", "input.flush", "input.done", "input.cancel"]), max_size=12)
)
def test_any_order_of_messages_gives_well_formed_utterances(client, kinds):
    with client.socket() as socket:
        configure(socket, max_new_frames=2)
        for kind in kinds:
            send(socket, kind, text="Here is one. And two. ")
        send(socket, "input.text", text="The end.")
        send(socket, "input.done")
        index, sentences = 0, []
        while "The end." not in texts(sentences):
            sentences, done = read_utterance(socket)
            assert (done["utterance_index"], done["total_sentences"]) == (index, len(sentences))
            index += 1


@pytest.mark.parametrize("cancel", [False, True])
def test_closing_waits_for_the_utterances_that_were_ended_and_no_other(client, socket, cancel):
    configure(socket, max_new_frames=1500 if cancel else 4)
    for text in ("One. Two.", "Three."):
        send(socket, "input.text", text=text)
        send(socket, "input.done")
    send(socket, "input.text", text="Never ended. Never heard. ")
    send(socket, "session.close")
    if cancel:
        send(socket, "input.cancel")
    first, second = read_utterance(socket), read_utterance(socket)
    if cancel:
        assert first[1]["cancelled"] is second[1]["cancelled"] is True
    else:
        assert texts(first[0] + second[0]) == ["One.", "Two.", "Three."]
    with pytest.raises(ConnectionClosedOK):
        receive(socket)
    client.wait_until_idle()


@pytest.mark.parametrize("leave", [lambda socket: socket.socket.shutdown(2), lambda s: send(s, "session.close")])
def test_leaving_cancels_all_its_work(client, socket, leave):
    cancelled = client.metric(CANCELLED)
    configure(socket, max_new_frames=1500)
    send(socket, "input.text", text="On and on. " * 50)
    assert [type(receive(socket)) for _ in range(2)] == [dict, bytes]
    leave(socket)
    wait_until(lambda: client.metric(CANCELLED) == cancelled + 1)
    client.wait_until_idle()


def test_a_client_found_gone_by_a_send_is_no_failure(tts, caplog):
    app = create_app(tts, Settings())

    async def losing_the_client(scope, receive, send):
        async def send_until_sound(message):
            if message.get("bytes"):
                raise OSError  # What ASGI has a server do, if it has not yet told of the disconnect.
            await send(message)

        await app(scope, receive, send_until_sound)

    with live(losing_the_client) as address, Client(base_url=address) as client, client.socket() as socket:
        configure(socket, max_new_frames=1500)
        send(socket, "input.text", text="On and on. " * 50)
        wait_until(lambda: client.metric(CANCELLED) or caplog.records)
        assert not caplog.records
        client.wait_until_idle()


def test_a_bad_message_gets_an_error_and_the_session_goes_on(socket):
    def refused(message):
        socket.send(message)
        reply = receive(socket)
        assert reply["type"] == "error"
        return reply["message"]

    assert "session.config" in refused('{"type": "input.text", "text": "Early."}')
    assert "Nobody" in refused('{"type": "session.config", "voice": "Nobody"}')
    assert "speed" in refused('{"type": "session.config", "speed": NaN}')
    assert "inline" in refused('{"type": "session.config", "ref_audio": "clips/me.wav"}')
    configure(socket)
    send(socket, "input.text", text="Still ")
    assert "input.done" in refused('{"type": "session.config"}')
    assert "50,000" in refused('{"type": "input.text", "text": "%s"}' % ("a" * 49_999))
    for message in ("{", "[]", b"\xff\x00\x01", '{"type": ["x"]}', '{"type": "input.text", "text": 5}'):
        assert refused(message)
    assert texts(say(socket, "here.")[0]) == ["Still here."]
    assert say(socket, "🎉")[1]["total_sentences"] == 0


def test_a_failed_sentence_is_marked_and_the_next_is_spoken(socket):
    configure(socket)
    send(socket, "input.text", text="Boom. Fine.")
    send(socket, "input.done")
    start, error, done = (receive(socket) for _ in range(3))
    assert (start["type"], error["type"], done["type"], done["error"]) == ("audio.start", "error", "audio.done", True)
    assert texts(read_utterance(socket)[0]) == ["Fine."]


@pytest.mark.parametrize(
    ("limit", "word"), [({"config_timeout": 0.1}, "session.config"), ({"idle_timeout": 1}, "idle")]
)
def test_timeouts(tts, limit, word):
    with serving(tts, **limit) as client, client.socket(compression=None, max_queue=1) as socket:
        if word == "idle":
            configure(socket, lead_in_ms=10_000, trailing_ms=10_000)
            send(socket, "input.text", text="Here is one. " * 10)
            send(socket, "input.done")
            # Waiting on speech is not idleness: this socket outlasts one that is opened later and times out.
            with client.socket() as later:
                configure(later)
                assert word in receive(later)["message"]
            assert len(read_utterance(socket)[0]) == 10
        assert word in receive(socket)["message"]
        with pytest.raises(ConnectionClosedOK):
            receive(socket)


def test_a_pause_tag_that_ends_an_utterance_is_kept(socket):
    configure(socket)
    (bye, pause), _ = say(socket, "Bye. [pause ", "0.4s]")
    assert (len(bye.audio), pause.audio) == (4 * FRAME_BYTES, bytes(5 * FRAME_BYTES))


def test_an_utterance_remembers_its_language_and_hears_its_paragraphs(socket, spoken):
    configure(socket)
    sentences, _ = say(socket, "今日はいい天気ですね。\n\n3月5日。")
    assert [piece.language for piece in spoken] == ["ja", "ja"]
    assert sentences[1].audio.startswith(bytes(int(0.6 * 48_000) * 4))


def test_an_utterance_that_has_begun_is_never_refused():
    with serving_one_at_a_time() as (engine, client), client.socket() as socket:
        configure(socket)
        send(socket, "input.text", text="Here is one. ")
        read_sentence(socket, receive(socket))
        wait_until(lambda: not client.is_full, every=0.1)  # Its place is given away while no text comes.
        engine.may_speak.clear()
        with client.begin(ENDLESS):
            wait_until(lambda: client.is_full)
            send(socket, "input.text", text="And two.")
            send(socket, "input.done")
            wait_until(lambda: client.get("/health").json()["queued"])
            engine.may_speak.set()
            (sentence,), _ = read_utterance(socket)
        assert (sentence.done["error"], len(sentence.audio)) == (False, 4 * FRAME_BYTES)


def test_an_utterance_with_no_room_is_refused_whole_and_the_next_is_spoken():
    with serving_one_at_a_time() as (engine, client), client.socket() as socket:
        configure(socket)
        say(socket, "Settled.")
        engine.may_speak.clear()
        with client.begin(ENDLESS):
            wait_until(lambda: client.is_full)
            send(socket, "input.text", text="Never. ")
            assert receive(socket)["code"] == "overloaded"
        client.wait_until_idle()
        engine.may_speak.set()
        assert say(socket, "Nor this.")[0] == []
        assert texts(say(socket, "Heard.")[0]) == ["Heard."]


def test_sockets_and_their_clips_are_bounded():
    class LargeVoice(PreparedVoice):
        nbytes = 200 * 2**20

    class WithLargeVoices(FakeEngine):
        def prepare_voice(self, options, **how):
            return LargeVoice(reference=super().prepare_voice(options, **how).reference)

    def reply_to(socket, pitch_hz):
        configure(socket, ref_audio=data_url(clip(pitch_hz)))
        send(socket, "input.done")
        return receive(socket)

    with (
        NanoTTS(engine=WithLargeVoices()) as tts,
        serving(tts, max_sockets=2) as client,
        client.socket() as first,
        client.socket() as second,
    ):
        assert reply_to(first, 220)["type"] == "session.done"
        assert reply_to(second, 220)["type"] == "session.done", "one excerpt serves both"
        assert reply_to(second, 330)["code"] == "overloaded"
        with pytest.raises(InvalidStatus, match="429"):
            client.socket()


def test_an_idle_socket_keeps_only_its_clips_excerpt(client):
    recording = data_url(padded_clip(3_000_000))
    tracemalloc.start()
    try:
        with ExitStack() as sockets:
            for _ in range(3):
                socket = sockets.enter_context(client.socket(compression=None))
                configure(socket, ref_audio=recording)
                say(socket)
            gc.collect()
            assert tracemalloc.get_traced_memory()[0] < 4_000_000
    finally:
        tracemalloc.stop()


def test_a_fault_in_planning_fails_only_its_sentence():
    engine = FakeEngine()
    engine.count_tokens = lambda text: 1 / 0 if "Odd" in text else len(text.split())
    with serving_one_at_a_time(engine) as (_, client), client.socket() as socket:
        configure(socket)
        send(socket, "input.text", text="Odd. Fine.")
        send(socket, "input.done")
        assert [receive(socket).get("error") for _ in range(3)] == [None, None, True]
        assert texts(read_utterance(socket)[0]) == ["Fine."]
