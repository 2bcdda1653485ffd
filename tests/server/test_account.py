"""What a visitor can hold: each way to take much, alone and all at once, and what is left for the others."""

import math
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from nano_tts import NanoTTS, Overloaded
from nano_tts.server import TooLarge
from nano_tts.server.account import Account
from nano_tts.settings import Settings
from nano_tts.ui.launch import Studio
from tests.documents.files import epub
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.sockets import UPGRADE, VISITOR, answered, frame, head, held, opened, post, status, still_served
from tests.server.tools import (
    ENDLESS,
    SPEECH,
    Client,
    clip,
    data_url,
    error_of,
    padded_clip,
    receive,
    say,
    send,
    serving,
    serving_one_at_a_time,
)

MB = 2**20
LIMIT_MB = 32
PAUSES = {"input": "Hi. [pause 30s]", "max_new_frames": 1}  # 5.8 MB.
BOOK = epub({"a.xhtml": f"<p>{'字' * 1000}</p>" * 2200})  # A few KB, and 13 MB in JSON.
FORM = {"content-type": "multipart/form-data; boundary=a"}


@pytest.fixture
def temp(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Visitor(ExitStack):
    """Its connections stay open, and unread, until it is closed."""

    def __init__(self, client):
        super().__init__()
        self.client = client

    def open(self, sent):
        return self.enter_context(opened(self.client, sent))

    def statuses(self, path, body, count):
        return (status(self.open(post(path, body, VISITOR | FORM))) for _ in range(count))

    def unfinished_bodies(self):
        bodies = [self.open(head("POST", SPEECH, 2 * MB + 1, VISITOR) + bytes(2 * MB)) for _ in range(16)]
        # Seven have room. Which they are depends on the order in which the server reads them.
        wait_until(lambda: len(answered(bodies)) >= 9)
        assert set(map(status, answered(bodies))) == {429}

    def unfinished_messages(self):
        sockets = [self.open(head("GET", f"{SPEECH}/stream", headers=UPGRADE | VISITOR)) for _ in range(12)]
        for socket in sockets:
            assert status(socket) == 101
            with suppress(ConnectionError):
                socket.sendall(frame(bytes(2 * MB), 2 * MB + 1))
        wait_until(lambda: held(self.client, "websockets") <= LIMIT_MB / 4)

    def unread_documents(self):
        statuses = self.statuses("/studio/text", BOOK, 24)
        assert next(statuses) == 200
        assert 429 in statuses

    def unread_whole_replies(self):
        assert 429 in self.statuses(SPEECH, PAUSES, 8)

    def unread_batches(self):
        assert set(self.statuses(f"{SPEECH}/batch", {"items": [PAUSES] * 2}, 3)) == {200}
        reply = self.client.post(f"{SPEECH}/batch", json={"items": [PAUSES]}, headers=VISITOR).json()
        assert reply["results"][0]["error_details"]["code"] == "overloaded"

    def a_byte_of_each_upload(self):
        for path in ("/studio/text", "/studio/clip", "/studio/encode?format=mp3", "/gradio_api/upload") * 4:
            self.open(head("POST", path, 2 * MB, VISITOR | FORM) + b"-")

    def gradios_uploads(self):
        form = b'--a\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n%s\r\n--a--' % bytes(MB)
        assert 429 in self.statuses("/gradio_api/upload", form, LIMIT_MB)

    def unheard_calls(self):
        assert 429 in self.statuses("/gradio_api/call/v2/voices", {}, 4 * LIMIT_MB + 1)


ROWS = [
    Visitor.unread_documents,
    Visitor.unread_whole_replies,
    Visitor.unread_batches,
    Visitor.gradios_uploads,
    Visitor.a_byte_of_each_upload,
    Visitor.unfinished_bodies,
    Visitor.unfinished_messages,
]


@contextmanager
def shared(tts):
    """The owner's client for a page with little room, and a visitor of it."""
    settings = Settings(port=0, max_memory_mb=LIMIT_MB, max_disk_mb=LIMIT_MB)
    with Studio(tts, settings) as studio, Client(base_url=studio.url, timeout=60) as owner, Visitor(owner) as visitor:
        yield owner, visitor


def assert_the_owner_is_served(owner):
    assert len(owner.speak(text=PAUSES["input"], ref_audio=data_url(padded_clip(2 * MB))).content) > 5 * MB
    assert owner.post("/studio/pieces", json={"input": "Hello."}).is_success
    assert owner.post("/studio/encode?format=flac", content=bytes(MB)).is_success
    assert owner.post("/gradio_api/upload", files={"files": bytes(2 * MB)}).is_success


@pytest.mark.parametrize("row", [*ROWS[1:], Visitor.unheard_calls])
def test_whatever_a_visitor_holds_is_bounded_and_leaves_the_owner_room(tts, temp, row):
    with shared(tts) as (owner, visitor):
        row(visitor)
        assert size_of(temp) <= held(owner, "disk_bytes") <= LIMIT_MB * MB
        assert held(owner, "memory_bytes") <= LIMIT_MB * MB
        assert_the_owner_is_served(owner)
        if row is not Visitor.unheard_calls:
            assert owner.speak(headers=VISITOR).is_success, "a small request of another visitor's"
        visitor.close()
        wait_until(lambda: held(owner, "connections") == 0)
        assert row is Visitor.unheard_calls or held(owner, "memory_bytes") == 0
        assert row is Visitor.gradios_uploads or held(owner, "disk_bytes") == 0
    assert list(temp.glob("nano-tts-*")) == []


@pytest.mark.slow
def test_with_all_of_them_at_once_real_memory_and_disk_are_bounded_and_the_owner_is_served(tts, temp):
    with shared(tts) as (owner, visitor):
        tracemalloc.start()
        try:
            for row in ROWS:
                row(visitor)
            assert tracemalloc.get_traced_memory()[0] < 1.5 * LIMIT_MB * MB
        finally:
            tracemalloc.stop()
        assert size_of(temp) <= LIMIT_MB * MB
        assert_the_owner_is_served(owner)
        assert owner.post("/studio/text", content="A short one.").is_success
        on_disk = held(owner, "disk_bytes")
        assert owner.metric('nano_tts_held{caller="visitors",resource="disk_bytes"}') == on_disk > 0
        assert owner.metric('nano_tts_held_limit{resource="disk_bytes"}') == LIMIT_MB * MB


def test_a_stream_that_is_not_read_holds_its_sender_up_after_about_a_second_of_sound(client):
    with opened(client, post(SPEECH, ENDLESS), receive_bytes=2**16) as connection:
        request_id = connection.recv(1000).split(b"x-request-id: ")[1].split()[0].decode()
        wait_until(lambda: client.api.tts.host.admission.load.active)
        sent = [0]

        def has_stopped():
            sent.append(client.get(f"{SPEECH}/{request_id}").json()["audio_seconds"])
            return len(set(sent[-4:])) == 1

        wait_until(has_stopped, every=0.05)
    assert 0 < sent[-1] < 1.5


def test_behind_unread_streams_a_newcomer_is_refused_or_served_and_served_once_they_have_stalled():
    tts = NanoTTS(engine=FakeEngine(step_seconds=0.02), max_queue=20)
    with tts, serving(tts) as owner, Visitor(owner) as visitor:
        streams = [visitor.open(post(SPEECH, ENDLESS, VISITOR)) for _ in range(24)]
        assert owner.speak(stream=True, headers=VISITOR).status_code in (200, 429)
        assert owner.speak(stream=True).is_success
        assert set(map(status, streams)) <= {200, 429}
        wait_until(lambda: owner.speak(stream=True, headers=VISITOR).is_success, every=0.1)
        assert held(owner, "connections") >= 4, "they are still there"


def test_a_queue_that_visitors_have_filled_is_open_to_the_owner():
    with serving_one_at_a_time() as (engine, client):
        engine.may_speak.clear()
        with client.begin({"input": "One."}, headers=VISITOR):
            wait_until(lambda: client.post(SPEECH, content=b"", headers=VISITOR).status_code == 429)
            assert not client.is_full


def test_connections_are_bounded_and_those_that_send_nothing_make_way(tts):
    with serving(tts, max_sockets=1, max_queue=0) as owner, Visitor(owner) as visitor:
        limit = held(owner, "connections", "limit")
        for _ in range(limit):
            visitor.open(head("POST", SPEECH, 10, VISITOR))
        wait_until(lambda: held(owner, "connections") == limit)
        error_of(owner.get("/v1/models", headers=VISITOR), 429)
        silent = [visitor.open(b"") for _ in range(limit + 10)]
        assert status(visitor.open(post(SPEECH, {"input": "Hi."}))) == 200
        wait_until(lambda: not still_served(silent[:10]))
        assert len(still_served(silent)) > limit - 5


def test_no_number_of_new_connections_closes_one_that_the_owner_keeps_alive(tts):
    with serving(tts, max_sockets=1, max_queue=0) as owner, Visitor(owner) as visitor:
        kept = visitor.open(head("GET", "/v1/models"))
        assert status(kept) == 200
        silent = [visitor.open(b"") for _ in range(held(owner, "idle_connections", "limit") + 10)]
        wait_until(lambda: not still_served(silent[:10]))
        assert still_served([kept])


def test_a_request_that_is_accepted_amid_a_burst_of_silent_connections_is_answered(tts):
    async def hold_up_the_loop(_):
        is_held.set()
        may_go_on.wait(60)

    is_held, may_go_on = threading.Event(), threading.Event()
    with serving(tts, auth="me:sesame", max_sockets=1, max_queue=0) as owner, Visitor(owner) as visitor:
        limit = held(owner, "idle_connections", "limit")
        owner.api.access.accept_logins(hold_up_the_loop)
        visitor.open(head("GET", "/health"))
        is_held.wait(60)
        before = [visitor.open(b"") for _ in range(limit)]
        request = visitor.open(head("GET", "/v1/models"))
        after = [visitor.open(b"") for _ in range(limit + 1)]
        may_go_on.set()
        assert status(request) == 200
        wait_until(lambda: len(still_served(before + after)) <= limit)


def test_a_websocket_whose_message_finds_no_room_is_told_to_try_later(tts):
    with serving(tts, max_memory_mb=4) as client, client.socket() as socket, client.socket() as other:
        with pytest.raises(ConnectionClosed, match="1013"):  # noqa: PT012
            send(socket, "session.config", ref_audio=data_url(padded_clip(3 * MB // 2)))
            receive(socket)
        send(other, "session.config", ref_audio=data_url(clip()))
        assert say(other, "Hello.")[0]


def test_a_request_that_could_never_fit_is_not_told_to_try_again(tts, spoken):
    with serving(tts, max_memory_mb=1, max_disk_mb=1) as client:
        assert "--max-memory-mb" in error_of(client.speak(ref_audio=data_url(padded_clip(MB))), 413)["message"]
        assert "--max-memory-mb" in error_of(client.speak(unknown=[[]] * 10_000), 413)["message"], "40 KB, until parsed"
        assert "--max-disk-mb" in error_of(client.post(SPEECH, json=PAUSES), 413)["message"]
    assert not spoken


@pytest.mark.parametrize("flags", [{}, {"max_clip_mb": 500}, {"max_clip_mb": 0.1, "max_characters": 10**6}])
def test_by_default_there_is_room_for_the_largest_request_and_the_longest_reply(flags):
    settings = Settings(**flags)
    account, book_bytes = Account(settings), settings.max_body_bytes + 32 * MB * 7 // 5
    account.hold("memory_bytes", 2 * book_bytes, owner=False)
    account.hold("disk_bytes", int(settings.max_reply_hours * 3600 * 192_000), owner=False)


def test_a_visitor_cannot_look_up_the_owners_request(client):
    owners, visitors = (f"{SPEECH}/{client.speak(headers=each).headers['x-request-id']}" for each in (None, VISITOR))
    unknown = error_of(client.get(f"{SPEECH}/none", headers=VISITOR), 404)
    assert error_of(client.get(owners, headers=VISITOR), 404) == unknown
    error_of(client.get(f"/proxy{owners}", headers=VISITOR), 404)
    assert all(reply.is_success for reply in (client.get(owners), client.get(visitors, headers=VISITOR)))


class Stalled:
    def __init__(self, account, amount, is_spare):
        self.spare_at = time.monotonic() if is_spare else math.inf
        self.hold = account.hold("memory_bytes", amount, owner=False, holder=self)
        self.drop = self.hold.release


@given(st.lists(st.tuples(st.integers(1, MB) | st.integers(1, 2**12), st.booleans()), max_size=30))
def test_room_is_made_only_from_what_can_be_spared_and_only_if_that_is_enough(asked):
    account, holders = Account(Settings(max_memory_mb=1)), []
    for amount, is_spare in asked:
        before = account.held("memory_bytes", owner=False)
        firm = sum(each.hold.amount for each in holders if each.spare_at == math.inf)
        try:
            holders.append(Stalled(account, amount, is_spare))
        except (Overloaded, TooLarge):
            assert firm + amount > MB * 7 / 8
            assert account.held("memory_bytes", owner=False) == before
        assert not any(each.hold.is_released for each in holders if each.spare_at == math.inf)
        assert sum(each.hold.amount for each in holders) == account.held("memory_bytes", owner=False) <= MB
    account.hold("memory_bytes", MB * 7 // 8, owner=True)


KILLED = """
import os
from nano_tts.server.temp_files import TempFolder
(folder := TempFolder()).new_path().write_bytes(b"a reply")
os._exit(1)
"""


def test_a_start_clears_a_dead_servers_files_and_nothing_else(tts, temp, monkeypatch):
    for name in ("TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(temp))
    (home := temp / "nano-tts-server-home").mkdir()
    (home / "book.m4b").touch()
    with serving(tts) as running, running.stream("POST", SPEECH, json=PAUSES) as reply:
        kept = set(temp.rglob("*"))
        subprocess.run([sys.executable, "-c", KILLED], cwd=Path(__file__).parents[2], check=False)
        assert len(set(temp.iterdir()) - kept) == 1
        with serving(tts):
            assert set(temp.rglob("*")) == kept
        assert len(reply.read()) > 5 * MB
    assert list(temp.iterdir()) == [home]
