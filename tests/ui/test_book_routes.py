"""A whole book from the page: it runs on, stops, outlasts the server, and is the owner's alone."""

import base64
import errno
import os
import signal
import sqlite3
import threading
from contextlib import closing, contextmanager
from urllib.parse import unquote

import httpx
import pytest

from nano_tts import NanoTTS
from tests.audio.ffmpeg import needs_ffmpeg, probed
from tests.audio.signals import sound_file, speech
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import Client, clip, data_url, error_of
from tests.ui import servers
from tests.ui.test_launch import PATIENCE_SECONDS, app, needs_signals, read_link

NAMES = ["Flood", "Ebb", "Drought"]
ROUTES = [("GET", ""), ("POST", ""), ("POST", "/stop"), ("POST", "/resume"), ("GET", "/file"), ("DELETE", "")]


def order(paragraphs=2, text=None, **fields):
    text = text or "".join(
        f"# {name}\n\n" + "".join(f"The {name} came to house {number} that day.\n\n" for number in range(paragraphs))
        for name in NAMES
    )
    document = "data:text/markdown;base64," + base64.b64encode(text.encode()).decode()
    return {"document": document, "name": "River.md", "voice": "Linda", "max_new_frames": 5, "retakes": 0} | fields


def ask(client, method="GET", path="", body=None):
    return client.request(method, f"studio/book{path}", json=body).raise_for_status().json()["book"]


def finished(client):
    wait_until(lambda: ask(client)["state"] != "running", 120)
    return ask(client)


def downloaded(client, tmp_path):
    (tmp_path / "got.m4b").write_bytes(client.get("studio/book/file").raise_for_status().content)
    return probed(tmp_path / "got.m4b")


@contextmanager
def visiting(tts):
    with servers.studio(tts) as server, Client(base_url=server.url, timeout=60) as client:
        yield client


@pytest.fixture
def client(tts, home):
    with visiting(tts) as client:
        yield client


@needs_ffmpeg
def test_a_book_is_made_downloaded_and_removed(client, home, tmp_path):
    assert ask(client) is None
    error_of(client.get("studio/book/file"), 404)
    error_of(client.post("studio/book/resume"), 404)
    name = 'C:\\books\\Rivière "<b>"\r\nx-evil: 1.md'
    body = order(name=name, chapters="2-3", ref_audio=data_url(clip()))
    assert ask(client, "POST", body=body)["title"] == 'Rivière "<b>" x-evil: 1'
    done, file = finished(client), client.get("studio/book/file")
    assert done | {"title": "", "notices": []} == {
        "title": "",
        "state": "done",
        "fraction": 1,
        "seconds_left": None,
        "message": None,
        "notices": [],
        "size_bytes": len(file.content),
    }
    assert unquote(file.headers["content-disposition"]) == "attachment; filename*=utf-8''Rivière b x-evil 1.m4b"
    found = downloaded(client, tmp_path)
    assert [chapter["tags"]["title"] for chapter in found["chapters"]] == NAMES[1:]
    assert (found["streams"][0]["codec_name"], found["format"]["tags"]["title"]) == ("aac", done["title"])
    assert ask(client, "POST", "/resume") == ask(client, "POST", "/stop") == done

    assert ask(client, "DELETE") is None
    assert not (home / "book").exists()
    assert not list(home.rglob("*.sqlite"))


def test_one_at_a_time_and_a_stop_in_the_middle_of_a_piece_loses_nothing(client, engine):
    engine.held = ["Drought"]
    ask(client, "POST", body=order())
    wait_until(lambda: ask(client)["fraction"] > 0.6)
    assert ask(client, "POST", body=order())["state"] == "running"
    assert "“River” is being made" in error_of(client.post("studio/book", json=order(3)), 409)["message"]
    assert client.speak(stream=True).is_success
    error_of(client.get("studio/book/file"), 404)

    stopped = ask(client, "POST", "/stop")
    assert (stopped["state"], stopped["message"], stopped["seconds_left"]) == ("stopped", None, None)
    assert client.get("health").json()["active"] == 0
    engine.held = ()
    engine.spoken.clear()
    assert ask(client, "POST", "/resume")["fraction"] == stopped["fraction"] > 0.5
    assert finished(client)["state"] == "done"
    assert {"Drought" in text for text in engine.said} == {True}


@pytest.mark.slow
def test_another_book_replaces_the_last_but_a_refused_one_does_not(client, home):
    ask(client, "POST", body=order(text="A secret that is soon told."))
    done = finished(client)
    for fields, cause, param in [
        ({"document": None}, "required", "document"),
        ({"document": "/books/river.epub"}, "base64", "document"),
        ({"document": "data:text/plain;base64,"}, "empty", None),
        ({"document": data_url(clip())}, "sound recording", "clip"),
        ({"text": "* * *"}, "nothing to say", None),
        ({"text": "# One\n\nHi.\n\n[voice Nobody] Ho."}, "Chapter 1, at '[voice Nobody] Ho.'", "input"),
        ({"text": "Hi. [pause 99s]"}, "pause", "input"),
        ({"encoding": "utf-32"}, "not utf-32", "encoding"),
        ({"chapters": 4}, "from 1 to 3", "chapters"),
        ({"voice": "Nobody"}, "no voice named", "voice"),
        ({"cast": {"Al": "Nobody"}}, "no voice named", "cast"),
        ({"speed": 9}, "speed", "speed"),
    ]:
        error = error_of(client.post("studio/book", json=order(**fields)), 400)
        assert (cause in error["message"], error["param"]) == (True, param), error
    assert ask(client) == done

    def kept():
        with closing(sqlite3.connect(home / "book" / "pieces.sqlite")) as database:
            return {name for (name,) in database.execute("SELECT name FROM entries WHERE length(data) > 1000")}

    before = kept()
    ask(client, "POST", body=order(name="Second.md"))
    assert finished(client)["title"] == "Second"
    assert before
    assert not before & kept()


@pytest.mark.slow
def test_a_finished_book_that_is_started_again_is_spoken_anew_only_if_its_voice_has_changed(tts, client, engine):
    def made():
        engine.spoken.clear()
        ask(client, "POST", body=order(text="The river rose in the night.", voice="Reader"))
        assert finished(client)["state"] == "done"
        return len(engine.spoken), client.get("studio/book/file").content

    tts.voices.add("Reader", sound_file(speech()))
    try:
        first, again = made(), made()
        tts.voices.add("Reader", sound_file(speech(voice="cori")), replace=True)
        replaced = made()
    finally:
        tts.voices.remove("Reader")
    assert [pieces for pieces, _ in (first, again, replaced)] == [1, 0, 1]
    assert replaced[1] != first[1]


def test_a_book_made_again_while_the_last_cannot_be_replaced_is_the_one_that_is_offered(client, home, monkeypatch):
    def made():
        ask(client, "POST", body=order(text="The river rose."))
        assert finished(client)["state"] == "done"
        return client.get("studio/book/file").content

    def replace_as_windows_does(source, target):
        if os.fspath(target).endswith("book.m4b"):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    made()
    (home / "book" / "book.m4b").write_bytes(b"The last one.")
    replace = os.replace
    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    assert b"ftyp" in made()


def test_a_failed_book_says_why_and_goes_on_when_that_is_mended(home):
    is_mended = threading.Event()

    def speak(_):
        return [bytes([0, 16, 0, 240] * 24_000)] if is_mended.is_set() else []

    with servers.relaying_studio(servers.speech_server(speak)) as server, Client(base_url=server.url) as client:
        ask(client, "POST", body=order(1))
        failed = finished(client)
        assert (failed["state"], "sent no audio" in failed["message"]) == ("failed", True)
        is_mended.set()
        assert ask(client, "POST", "/resume")["message"] is None
        assert finished(client)["state"] == "done"


def test_it_waits_for_a_model_that_is_loading_and_can_be_stopped_meanwhile(home):
    engine = FakeEngine()
    engine.may_load.clear()
    with NanoTTS(engine=engine) as tts, visiting(tts) as client:
        threading.Thread(target=tts.warmup, daemon=True).start()
        wait_until(lambda: tts.status.state == "loading")
        assert ask(client, "POST", body=order(1))["state"] == "running"
        assert ask(client, "POST", "/stop")["state"] == "stopped"
        ask(client, "POST", "/resume")
        engine.may_load.set()
        assert finished(client)["state"] == "done"


@pytest.mark.slow
def test_a_second_server_shows_the_book_and_leaves_it_alone(tts, home, engine):
    engine.held = ["Drought"]
    with visiting(tts) as second:
        with visiting(tts) as first:
            ask(first, "POST", body=order())
            wait_until(lambda: ask(first)["fraction"] > 0.5)
            assert ask(second)["state"] == "running"
            for response in (second.delete("studio/book"), second.post("studio/book/stop")):
                assert "Another Nano TTS server" in error_of(response, 409)["message"]
        assert finished(second)["state"] == "stopped"
        assert ask(second, "DELETE") is None


def test_a_visitor_gets_nothing(client):
    for method, path in ROUTES:
        response = client.request(method, f"studio/book{path}", json=order(), headers={"x-forwarded-for": "127.0.0.1"})
        assert "owner" in error_of(response, 403)["message"]
    assert ask(client) is None


NOTING = """
from nano_tts.settings import Settings
from nano_tts.ui.launch import serve
from tests.ui.engine import HeldEngine

def note(piece):
    with open({log!r}, "a") as log:
        print(piece.text, file=log)

engine = HeldEngine()
engine.held, engine.fail = {held!r}, note
serve(Settings(port=0), engine)
"""


@pytest.mark.slow
@needs_ffmpeg
@needs_signals
def test_after_a_kill_and_a_shutdown_only_what_is_missing_is_spoken(home, tmp_path):
    log = tmp_path / "spoken"

    @contextmanager
    def server(*held):
        with (
            app(script=NOTING.format(held=held, log=str(log))) as process,
            httpx.Client(base_url=read_link(process), timeout=PATIENCE_SECONDS) as client,
        ):
            wait_until(lambda: client.get("health").is_success, 300)
            log.write_text("")
            yield process, client

    with server("Ebb", "Drought") as (process, client):
        ask(client, "POST", body=order())
        wait_until(lambda: ask(client)["fraction"] > 0.3)
        process.kill()
    with server("Drought") as (process, client):
        assert (ask(client)["title"], ask(client)["state"]) == ("River", "stopped")
        ask(client, "POST", body=order())
        wait_until(lambda: ask(client)["fraction"] > 0.6)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) == 0
        assert ["Ebb" in line for line in log.read_text().splitlines()] == [True] * 3
        assert not list(home.rglob("*.part"))
    with server() as (process, client):
        assert (ask(client)["state"], ask(client)["fraction"] > 0.6) == ("stopped", True)
        ask(client, "POST", "/resume")
        assert finished(client)["state"] == "done"
        assert ["Drought" in line for line in log.read_text().splitlines()] == [True] * 3
        assert [chapter["tags"]["title"] for chapter in downloaded(client, tmp_path)["chapters"]] == NAMES
