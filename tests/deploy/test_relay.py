"""The cluster's relay, in front of two real servers, with no Ray."""

import socket
from contextlib import ExitStack, asynccontextmanager, contextmanager
from itertools import cycle
from types import SimpleNamespace

import httpx
import pytest

from nano_tts import NanoTTS
from nano_tts.server.app import create_app
from nano_tts.server.relay import Relay, Relayed
from nano_tts.settings import Settings
from tests.fake_engine import CUT_OFF, FakeEngine
from tests.live import live, wait_until
from tests.server.tools import ENDLESS, SPEECH, Client, error_of, say, send

PUBLIC_PORT = 7860


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        engines = [stack.enter_context(NanoTTS(engine=FakeEngine())) for _ in "ab"]
        apps = [Relayed(create_app(tts, Settings()), "secret", ("127.0.0.1", PUBLIC_PORT)) for tts in engines]
        yield [("127.0.0.1", httpx.URL(stack.enter_context(live(app))).port) for app in apps]


@contextmanager
def relaying(servers, stall_seconds=60, **options):
    """A client of a relay that takes the servers in turn. `leases.held` counts those that are not yet given back."""
    turns, leases = cycle(servers), SimpleNamespace(held=0)

    @asynccontextmanager
    async def lease():
        leases.held += 1
        try:
            yield next(turns)
        finally:
            leases.held -= 1

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Relay(lease, "secret", stall_seconds, **options).serving(listener),
        Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client,
    ):
        client.leases = leases
        yield client
        wait_until(lambda: not leases.held)


def connected(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), 60)


@pytest.fixture
def dead_server():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()


@pytest.mark.parametrize("headers", [{}, {"expect": "100-continue"}])
def test_a_status_comes_from_the_server_that_spoke(servers, headers):
    with relaying(servers) as client:
        for reply in [client.speak(headers=headers), client.speak(headers=headers, stream=True)]:
            for prefix in ("", "", "/proxy", "/proxy"):
                status = client.get(f"{prefix}{SPEECH}/{reply.headers['x-request-id']}?after_ms=0").json()
                assert (status["truncated"], status["notices"]) == (True, [CUT_OFF])


def test_each_request_of_one_client_is_placed_afresh(servers):
    with relaying(servers) as client:
        client.speak()
        counts = [client.metric('nano_tts_requests_total{outcome="truncated"}') for _ in "ab"]
        client.speak(), client.speak()
        assert [client.metric('nano_tts_requests_total{outcome="truncated"}') - count for count in counts] == [1, 1]


def test_a_websocket_speaks_and_holds_its_lease(servers):
    with relaying(servers) as client, client.socket() as websocket:
        send(websocket, "session.config", max_new_frames=5)
        assert (len(say(websocket, "One. Two.")[0]), client.leases.held) == (2, 1)


def test_a_refusal_reaches_a_client_that_is_still_sending(servers):
    with relaying(servers) as client:
        assert "over" in error_of(client.post(SPEECH, content=bytes(50 * 2**20)), 413)["message"]


def test_a_client_that_stops_reading_is_dropped_and_its_speech_ends(servers):
    with relaying(servers, stall_seconds=1) as client, client.begin(ENDLESS) as connection:
        reply = connection.getresponse()
        path = f"{SPEECH}/{reply.headers['x-request-id']}"
        wait_until(lambda: client.get(path).json()["status"] == "cancelled", every=0.2)
        with pytest.raises(ConnectionResetError):
            reply.read()


@pytest.mark.parametrize("sent", [b"", b"POST /v1/au"])
def test_a_client_that_asks_for_nothing_is_dropped_and_never_takes_a_lease(sent):
    with relaying([], stall_seconds=1) as client, connected(client) as connection:
        connection.sendall(sent)
        with pytest.raises(ConnectionResetError):
            connection.recv(1)


def test_idle_connections_are_bounded_and_keep_no_one_out(servers):
    with relaying(servers, max_waiting=4) as client, ExitStack() as stack:
        idle = [stack.enter_context(connected(client)) for _ in range(10)]
        assert client.speak().is_success
        for connection in idle[:6]:
            with pytest.raises(ConnectionResetError):
                connection.recv(1)


def test_a_dead_server_is_passed_over_and_with_none_left_the_reply_says_so(servers, dead_server):
    with relaying([dead_server, servers[0]]) as client:
        assert client.speak().is_success
    with relaying([dead_server]) as client:
        assert "No replica" in error_of(client.speak(), 503)["message"]


def test_a_replica_answers_only_the_relay(servers):
    with Client(base_url="http://{}:{}".format(*servers[0])) as client:
        for headers in ({}, {"x-nano-tts-relay": "guess"}):
            assert "one replica" in error_of(client.speak(headers=headers), 403)["message"]


def test_a_site_that_points_its_name_at_the_public_port_is_still_refused(servers):
    site = f"rebound.example:{PUBLIC_PORT}"
    with relaying(servers) as client:
        error_of(client.speak(headers={"host": site, "origin": f"http://{site}", "x-forwarded-for": "a"}), 403)
