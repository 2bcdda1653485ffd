"""`--wyoming`, through the `wyoming` package's reader and writer, in the order in which Home Assistant sends events."""

import json
import socket
from contextlib import closing, contextmanager, suppress
from unittest.mock import MagicMock, create_autospec

import pytest
import zeroconf.asyncio
from wyoming.audio import AudioChunk, AudioStart
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from nano_tts import InvalidRequest, NanoTTS
from nano_tts.server.app import create_app
from nano_tts.settings import Settings
from tests.fake_engine import FRAME, FakeEngine
from tests.live import wait_until
from tests.server.sockets import held, post, still_served
from tests.server.tools import CANCELLED, clip, serving

ENDLESS = "On and on. [pause 30s] " * 400


class Peer:
    def __init__(self, client, *events):
        self.socket = socket.create_connection(("127.0.0.1", client.wyoming.port), timeout=60)
        self._file = self.socket.makefile("rwb")
        self.send(*events)

    def send(self, *events):
        for event in events:
            write_event(event if isinstance(event, Event) else event.event(), self._file)

    def until(self, kind=None):
        """The events up to one of this kind, or else up to the end of the connection."""
        events = []
        with suppress(ConnectionResetError):
            while (not events or events[-1].type != kind) and (event := read_event(self._file)):
                events.append(event)
        assert not kind or events[-1].type == kind, events[-1:]
        return events

    def close(self):
        self._file.close()
        self.socket.close()


def ask(client, *events, until=None):
    with closing(Peer(client, *events)) as peer:
        return peer.until(until)


def kinds(events):
    return [each.type for at, each in enumerate(events) if not at or each.type != events[at - 1].type]


def program(client):
    [program] = Info.from_event(ask(client, Describe(), until="info")[0]).tts
    return program


def voices(client):
    return {voice.name: voice.languages for voice in program(client).voices}


def hello(name=None, text="Hello there."):
    return Synthesize(text, SynthesizeVoice(name=name))


@pytest.fixture(scope="module", autouse=True)
def mdns():
    """No test announces anything on a real interface."""
    with pytest.MonkeyPatch.context() as patch:
        mock = create_autospec(zeroconf.asyncio.AsyncZeroconf)
        mock.return_value.__aenter__.return_value = mock.return_value
        mock.return_value.__aexit__.return_value = None
        patch.setattr(zeroconf.asyncio, "AsyncZeroconf", mock)
        yield mock


@pytest.fixture(scope="module")
def client(tts):
    with serving(tts, wyoming=0) as client:
        yield client


@contextmanager
def serving_as_if_on(host, tts):
    """It is told to listen on `host`, and is given a port on loopback."""
    create_server = socket.create_server
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "create_server", lambda address, **_: create_server(("127.0.0.1", 0)))
        with serving(tts, host=host, wyoming=0) as client:
            yield client


def test_describe_lists_each_voice_for_its_own_language_and_those_that_have_no_voice(client, library):
    library.add("Zoë", clip())
    described, languages = program(client), voices(client)
    assert (described.name, described.installed, described.supports_synthesize_streaming) == ("Nano TTS", True, True)
    assert list(languages) == client.voice_names()
    assert languages["Linda"][0] == "en"
    assert "de" in languages["Linda"]
    assert {"en", "zh", "de"} < set(languages["Zoë"])
    assert [name for name, listed in languages.items() if "en" in listed and name != "Zoë"] == [
        voice.name for voice in library.available() if voice.language == "en"
    ]


def test_an_engine_of_one_language_lists_only_that():
    with NanoTTS(engine=FakeEngine(languages=("en",))) as tts, serving(tts, wyoming=0) as client:
        assert voices(client)["Linda"] == ["en"]


def test_whole_texts_are_spoken_in_turn_and_other_events_are_ignored(client, spoken, library):
    library.add("Zoë", clip())
    french = Synthesize("3.", SynthesizeVoice(language="fr_FR"))
    with closing(Peer(client, Event("transcribe", payload=b"abc"), hello("Zoë"), french, Ping("a"))) as peer:
        start, *chunks, _ = events = peer.until("audio-stop")
        assert kinds(events) == ["audio-start", "audio-chunk", "audio-stop"]
        assert AudioStart.from_event(start) == AudioStart(48_000, 2, 1)
        assert sum(AudioChunk.from_event(chunk).samples for chunk in chunks) == 3 * FRAME
        assert Event("pong", {"text": "a"}) in peer.until("audio-stop")
    assert (spoken[0].voice.name, spoken[0].text, spoken[1].text.lower()) == ("Zoë", "Hello there.", "trois.")


def test_streamed_text_sounds_before_it_ends_and_its_copy_is_not_spoken(client, spoken):
    parts, voice = ["The kitchen li", "ght is on. ", "", "It is warm in", " here."], SynthesizeVoice(name="John")
    with closing(Peer(client, SynthesizeStart(voice), *map(SynthesizeChunk, parts[:-1]))) as peer:
        events = peer.until("audio-chunk")
        peer.send(SynthesizeChunk(parts[-1]), Synthesize("".join(parts), voice), SynthesizeStop())
        events += peer.until("synthesize-stopped")
        assert kinds(events) == ["audio-start", "audio-chunk", "audio-stop", "synthesize-stopped"]
        assert " ".join(piece.text for piece in spoken) == "".join(parts)
        assert {piece.voice.name for piece in spoken} == {"John"}
        peer.send(hello())
        assert kinds(peer.until("audio-stop")) == ["audio-start", "audio-chunk", "audio-stop"]


@pytest.mark.parametrize("parts", [[], ["🎉", "..."]])
def test_a_stream_with_no_words_still_ends(client, parts):
    events = ask(client, SynthesizeStart(), *map(SynthesizeChunk, parts), SynthesizeStop(), until="synthesize-stopped")
    assert (events[0].type, events[-2].type) == ("audio-start", "audio-stop")


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([hello("Nobody")], "no voice named 'Nobody'"),
        ([SynthesizeStart(SynthesizeVoice(name="Nobody"))], "no voice named 'Nobody'"),
        ([hello(text="Boom.")], "failed unexpectedly"),
        ([hello(text="a" * 50_001)], "limit is 50,000"),
        ([SynthesizeStart(), SynthesizeChunk(" " * 30_000), SynthesizeChunk(" " * 30_000)], "limit is 50,000"),
        ([SynthesizeChunk("Hello.")], "The order is"),
        ([SynthesizeStart(), SynthesizeStart()], "The order is"),
        ([Event("synthesize", {"text": 5})], "text: the value should be a valid string"),
        ([Event("synthesize", {"text": "Hi.", "voice": "John"})], "voice: the value should be"),
    ],
)
def test_an_error_is_told_and_ends_the_connection_since_home_assistant_would_wait_on(client, events, reason):
    [error] = ask(client, *events)
    assert error.type == "error"
    assert reason in error.data["text"]


def test_a_malformed_or_oversized_event_closes_that_connection_alone(client, spoken, caplog):
    lines = [[], 5, {}, {"type": 5}, {"type": "a", "data": 5}, {"type": "a", "data_length": "5"}]
    lines += [{"type": "a", name: size} for name in ("data_length", "payload_length") for size in (10**12, 1.5)]
    cases = [json.dumps(line).encode() + b"\n" for line in lines]
    cases += [b"\xff\n", b"[" * 60_000 + b"\n", b"a" * 70_000, b'{"type": "a", "data_length": 2}\n[1']
    cases.append(post("/", b'\n{"type": "synthesize", "data": {"text": "From a web page."}}\n'))
    with closing(Peer(client, SynthesizeStart(), SynthesizeChunk("Still"))) as other:
        for sent in cases:
            with closing(Peer(client)) as peer:
                peer.socket.sendall(sent)
                assert kinds(peer.until()) == ["error"], sent[:50]
        other.send(SynthesizeChunk(" here."), SynthesizeStop())
        other.until("synthesize-stopped")
    assert [piece.text for piece in spoken] == ["Still here."]
    assert not [record for record in caplog.records if record.exc_info]


def test_a_client_that_leaves_stops_its_work_and_holds_nothing(client):
    cancelled = client.metric(CANCELLED)
    with closing(Peer(client, hello(text=ENDLESS))) as peer:
        peer.until("audio-chunk")
        assert held(client, "websockets", "owner") >= 1
    wait_until(lambda: client.metric(CANCELLED) == cancelled + 1)
    client.wait_until_idle()
    wait_until(lambda: held(client, "websockets", "owner") == held(client, "memory_bytes", "owner") == 0)


def test_connections_are_limited_and_those_that_stall_are_dropped(tts):
    with serving(tts, wyoming=0, max_sockets=1) as client, closing(Peer(client, Ping())) as first:
        first.until("pong")
        assert ask(client)[0].data["code"] == "overloaded"
    with serving(tts, wyoming=0, stall_timeout=1) as client:
        peers = [Peer(client), Peer(client), Peer(client, SynthesizeStart()), Peer(client, hello(text=ENDLESS))]
        peers[1].socket.sendall(b'{"type": "synthesize", "data_length": 400}\n{')
        for peer in peers:
            peer.socket.recv(1, socket.MSG_PEEK)
        wait_until(lambda: not still_served([peer.socket for peer in peers]))
        for peer in peers:
            peer.close()
        client.wait_until_idle()
        assert held(client, "websockets", "owner") == 0


@pytest.mark.parametrize("guard", [{"api_key": "sesame"}, {"auth": "me:sesame"}])
def test_behind_a_key_callers_are_visitors_who_get_only_the_offered_saved_voice(tts, library, spoken, guard):
    for name in ("Me", "Secret"):
        library.add(name, clip())
    with serving(tts, wyoming=0, wyoming_voice=("me",), **guard) as client:
        assert "is open" in client.wyoming.launch_lines[1]
        assert set(voices(client)) & {"Linda", "Me", "Secret"} == {"Linda", "Me"}
        with closing(Peer(client, hello("Me"))) as peer:
            peer.until("audio-stop")
            assert (held(client, "websockets"), held(client, "websockets", "owner")) == (1, 0)
        assert [piece.voice.name for piece in spoken] == ["Me"]
        for request in (hello("Secret"), hello("Me", '<voice name="Secret">Hello.</voice>')):
            assert "no voice named 'Secret'" in ask(client, request)[0].data["text"]
        library.remove("Me")
        assert "Secret" not in ask(client, hello("Me"))[0].data["text"]


def test_off_loopback_callers_are_visitors_and_the_port_is_announced_until_the_server_stops(client, tts, library, mdns):
    assert (len(client.wyoming.launch_lines), mdns.call_count) == (1, 0)
    library.add("Secret", clip())
    with serving_as_if_on("192.0.2.7", tts) as public:
        assert "is open" in public.wyoming.launch_lines[1]
        assert "Secret" not in voices(public)
        wait_until(lambda: mdns.return_value.async_register_service.await_count)
        [service] = mdns.return_value.async_register_service.await_args.args
        assert (service.type, service.port) == ("_wyoming._tcp.local.", public.wyoming.port)
        assert service.parsed_addresses() == mdns.call_args.kwargs["interfaces"] == ["192.0.2.7"]
        assert not mdns.return_value.__aexit__.await_count
    assert mdns.return_value.__aexit__.await_count == 1
    mdns.reset_mock()


def test_on_every_interface_it_announces_the_one_that_multicast_takes_and_serves_even_if_that_fails(
    tts, mdns, monkeypatch, caplog
):
    network = MagicMock(wraps=socket)
    network.socket = MagicMock()
    network.socket().__enter__().getsockname.return_value = ("192.0.2.8", 0)
    monkeypatch.setattr("nano_tts.server.wyoming.discovery.socket", network)
    monkeypatch.setattr(mdns, "side_effect", OSError("No such device"))
    with serving_as_if_on("0.0.0.0", tts) as public:
        wait_until(lambda: "could not be announced" in caplog.text)
        assert mdns.call_args.kwargs["interfaces"] == ["192.0.2.8"]
        assert "Linda" in voices(public)
    mdns.reset_mock()


def test_flags_that_cannot_be_followed_are_refused_at_launch(client, tts):
    for flags, reason in [
        ({"wyoming": client.wyoming.port}, "Choose another --wyoming"),
        ({"wyoming_voice": ("Me",)}, "needs --wyoming"),
        ({"wyoming": 0, "wyoming_voice": ("Nobody",)}, "no saved voice named 'Nobody'"),
    ]:
        with pytest.raises(InvalidRequest, match=reason):
            create_app(tts, Settings(**flags))
