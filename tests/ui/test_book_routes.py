"""The list of books: each runs on, stops, outlasts the server, displaces no other, and is the owner's alone."""

import base64
import errno
import json
import os
import random
import shutil
import signal
import sqlite3
import threading
import zipfile
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

import av
import httpx
import pytest

from nano_tts import NanoTTS
from nano_tts.disk_cache import digest
from tests.audio.signals import sound_file, speech
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import Client, clip, data_url, error_of
from tests.ui import servers
from tests.ui.engine import HeldEngine
from tests.ui.test_launch import PATIENCE_SECONDS, app, needs_signals, read_link

NAMES = ["Flood", "Ebb", "Drought"]
TEXTS = [f"# {name}\n\nThe {name} came to the mill.\n\nThe {name} came to the inn.\n\n" for name in NAMES]
RIVER = "".join(TEXTS)
SHORT = "The river rose in the night."
OLD_BOOK = Path(__file__).parents[1] / "fixtures" / "book-v1"


def order(text=RIVER, **fields):
    document = "data:text/markdown;base64," + base64.b64encode(text.encode()).decode()
    return {"document": document, "name": "River.md", "voice": "Linda", "max_new_frames": 2, "retakes": 0} | fields


class Books:
    def __init__(self, client):
        self.client = client

    def all(self):
        return self.client.get("studio/books").raise_for_status().json()["books"]

    def add(self, *text, **fields):
        return self.client.post("studio/books", json=order(*text, **fields)).raise_for_status().json()["id"]

    def __getitem__(self, id):
        return next(book for book in self.all() if book["id"] == id)

    def post(self, id, path, **body):
        self.client.post(f"studio/books/{id}/{path}", json=body).raise_for_status()
        return self[id]

    def get(self, id, path):
        return self.client.get(f"studio/books/{id}/{path}")

    def remove(self, id):
        self.client.delete(f"studio/books/{id}").raise_for_status()

    def ended(self, id, state="done"):
        wait_until(lambda: self[id]["step"] is None, 100, every=0.02)
        book = self[id]
        assert book["state"] == state, book
        return book

    def wait_for_chapter(self, id, number):
        wait_until(lambda: self[id]["chapters"][number - 1]["stamp"], 100, every=0.02)

    def exported(self, id, format):
        self.post(id, f"files/{format}")
        assert self.ended(id)["error"] is None
        return self.get(id, f"files/{format}").raise_for_status().content


def opened(content):
    return av.open(BytesIO(content))


def titles_in(content):
    return [chapter["metadata"]["title"] for chapter in opened(content).chapters()]


@contextmanager
def visiting(tts):
    with servers.studio(tts) as server, Client(base_url=server.url, timeout=60) as client:
        yield Books(client)


@pytest.fixture
def books(url, roomy_disk):
    with Client(base_url=url, timeout=60) as client:
        yield (books := Books(client))
        for book in books.all():
            books.remove(book["id"])


def test_a_guessed_encoding_is_told_with_the_pages_own_cure(books):
    document = data_url("Le café était fermé, et l'été était déjà très loin.".encode("cp1252"))
    (notice,) = (each for each in books.ended(books.add(document=document))["notices"] if "not UTF-8" in each)
    assert notice.endswith("in the menu under the text.")


def test_a_book_is_made_heard_by_chapter_downloaded_and_removed(tts, engine, home, roomy_disk):
    with visiting(tts) as books:
        name = 'C:\\books\\Rivière "<b>"\r\nx-evil: 1.md'
        book = books.ended(id := books.add(name=name, ref_audio=data_url(clip()), cast={"Al": "John"}))
        assert (book["title"], book["voice"], book["cast"]) == ('Rivière "<b>" x-evil: 1', "a clip", {"Al": "John"})
        file = books.get(id, "files/m4b")
        assert unquote(file.headers["content-disposition"]) == "attachment; filename*=utf-8''Rivière b x-evil 1.m4b"
        assert book["size_bytes"] > book["downloads"]["m4b"]["size_bytes"] == len(file.content)
        assert titles_in(file.content) == [chapter["title"] for chapter in book["chapters"]] == NAMES
        assert opened(books.get(id, "chapters/2").content).metadata["title"] == "Ebb"

        engine.spoken.clear()
        error_of(books.get(id, "files/opus"), 404)
        assert opened(books.exported(id, "opus")).duration / 1e6 == pytest.approx(book["seconds"], abs=0.1)
        with zipfile.ZipFile(BytesIO(books.exported(id, "master"))) as archive:
            assert archive.namelist() == list(books[id]["figures"])
            sounds = [opened(archive.read(name)).streams.audio[0] for name in archive.namelist()]
        assert [(sound.rate, sound.bit_rate) for sound in sounds] == [(44_100, 192_000)] * 3
        assert engine.spoken == []

        books.remove(id)
        assert books.all() == []
        assert not [path for path in (home / "books").rglob("*") if path.is_file() and path.stat().st_size]
        for gone in (id, "..", "takes"):
            error_of(books.client.post(f"studio/books/{gone.replace('.', '%2E')}/resume"), 404)


def test_books_wait_their_turn_and_a_stop_in_the_middle_of_a_piece_loses_nothing(books, engine):
    engine.held = ["Drought"]
    first, second = books.add(), books.add(SHORT, name="Short.md")
    books.wait_for_chapter(first, 1)
    wait_until(lambda: books[first]["fraction"] > 0.6)
    assert books.add() == first
    assert [book["state"] for book in books.all()] == ["running", "queued"]
    assert books.client.speak(stream=True).is_success
    error_of(books.get(first, "files/m4b"), 404)
    error_of(books.client.post(f"studio/books/{first}/files/mp3"), 409)

    stopped = books.post(first, "stop")
    assert (stopped["state"], stopped["error"], stopped["seconds_left"]) == ("stopped", None, None)
    assert [books.get(first, f"chapters/{number}").status_code for number in (1, 3)] == [200, 404]
    books.ended(second)
    engine.held = ()
    engine.spoken.clear()
    books.post(first, "resume")
    books.ended(first)
    assert {"Drought" in text for text in engine.said} == {True}


def test_an_edit_in_the_file_or_on_the_page_speaks_only_what_changed(books, engine):
    engine.held = ["Drought"]
    books.wait_for_chapter(id := books.add(), 1)
    books.post(id, "stop")
    engine.held = ()
    engine.spoken.clear()
    corrected = [TEXTS[0].replace("inn", "church"), *TEXTS[1:]]
    assert books.add("".join(corrected)) == id
    books.ended(id)
    assert [text for text in engine.said if "Flood" in text] == ["The Flood came to the church."]

    engine.spoken.clear()
    assert books.add(texts=[corrected[0], TEXTS[1].replace("mill", "farm").strip(), TEXTS[2]]) == id
    assert list(books.ended(id)["downloads"]) == ["m4b"]
    assert engine.said == ["The Ebb came to the farm."]


def test_a_chapters_title_follows_its_edited_heading_and_an_emptied_one_is_left_out(books, engine):
    engine.held = NAMES
    for texts, titles in [
        ([TEXTS[0].replace("# Flood", "# The Flood"), "", "The Drought came."], ["The Flood", "Drought"]),
        ([TEXTS[1], "The Ebb went."], ["Ebb", "Part 2"]),
    ]:
        assert [chapter["title"] for chapter in books[books.add(texts=texts)]["chapters"]] == titles


def test_a_stopped_remake_is_stopped_and_its_last_file_is_offered_only_as_that(books, engine):
    books.ended(id := books.add())
    last = books.get(id, "files/m4b").content
    engine.held = ["farm"]
    assert books.add(texts=[TEXTS[0].replace("mill", "farm"), *TEXTS[1:]]) == id
    stopped = books.post(id, "stop")
    assert (stopped["state"], list(stopped["downloads"])) == ("stopped", ["earlier"])
    assert not any(chapter["stamp"] for chapter in stopped["chapters"])
    assert books.get(id, "files/earlier").content == last
    engine.held = ()
    books.post(id, "resume")
    assert list(books.ended(id)["downloads"]) == ["m4b"]
    assert books.get(id, "files/m4b").content != last


def test_no_book_displaces_another_and_readings_of_one_text_share_their_takes(books, engine):
    script = "Al: Has the river risen?\n\nBo: It has, in the night."
    done = books.ended(first := books.add(script, cast={"Al": "John", "Bo": "Cori"}))
    engine.spoken.clear()
    books.ended(recast := books.add(script, cast={"Al": "John", "Bo": "Linda"}))
    assert engine.said == ["It has, in the night."]
    failed = books.ended(books.add("It went boom."), "failed")
    assert "secret" not in failed["error"]
    assert books[first]["downloads"] == done["downloads"]

    books.remove(recast)
    engine.spoken.clear()
    books.ended(rewritten := books.add(script.replace("night", "day"), cast={"Al": "John", "Bo": "Cori"}))
    assert engine.said == ["It has, in the day."]
    books.remove(rewritten)
    engine.spoken.clear()
    assert books.exported(first, "flac").startswith(b"fLaC")
    assert (engine.spoken, len(books.all())) == ([], 2)


@pytest.mark.slow
def test_after_any_commands_a_book_that_is_done_is_its_last_order_and_none_has_gone_unasked(books):
    def check():
        listed = {book["id"]: book for book in books.all()}
        assert listed.keys() == headings.keys()
        for id in (id for id, book in listed.items() if "m4b" in book["downloads"]):
            assert titles_in(books.get(id, "files/m4b").content) == [headings[id], "End"]

    choices, headings = random.Random(1), {}
    for turn in range(24):
        command = choices.choice(["add", "add", "stop", "resume", "finish", "remove"]) if headings else "add"
        id = choices.choice(list(headings) or [None])
        if command == "add":
            text = f"# Draft {turn}\n\nOne. Two. Three.\n\n# End\n\nFour."
            headings[books.add(text, voice=choices.choice(["Linda", "John"]))] = f"Draft {turn}"
        elif command == "remove":
            books.remove(id)
            del headings[id]
        elif books.post(id, "stop" if command == "stop" else "resume") and command == "finish":
            books.ended(id)
        check()
    assert len(headings) <= 2


def test_a_book_that_cannot_be_made_is_refused_at_once(books, monkeypatch):
    for fields, cause, param in [
        ({"document": None}, "required", "document"),
        ({"document": "/books/river.epub"}, "base64", "document"),
        ({"text": "* * *"}, "nothing to say", "document"),
        ({"document": data_url(clip())}, "sound recording", "clip"),
        ({"texts": ["", "* * *", " "]}, "nothing to say", "document"),
        ({"texts": ["Hi.", "[voice Nobody] Ho.", ""]}, "Chapter 2, at '[voice Nobody] Ho.'", "input"),
        ({"cast": {"Al": "Nobody"}}, "no voice named", "cast"),
        ({"speed": 9}, "speed", "speed"),
    ]:
        error = error_of(books.client.post("studio/books", json=order(**fields)), 400)
        assert (cause in error["message"], error["param"]) == (True, param), error
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "will not fit" in error_of(books.client.post("studio/books", json=order()), 500)["message"]
    assert books.all() == []


@pytest.mark.slow
def test_a_book_follows_its_voices_rename_and_is_never_finished_in_another_voice(tts, books, engine):
    tts.voices.add("Reader", sound_file(speech()))
    try:
        books.ended(first := books.add(SHORT, voice="Reader"))
        tts.voices.rename("Reader", "Teller")
        books.exported(first, "wav")
        assert (books.add(SHORT, voice="Teller"), len(engine.spoken)) == (first, 1)

        tts.voices.add("Teller", sound_file(speech(voice="cori")), replace=True)
        assert "“Reader”" in error_of(books.client.post(f"studio/books/{first}/files/mp3"), 409)["message"]
        engine.held = ["river"]
        second = books.add(SHORT, voice="Teller")
        assert books.post(second, "stop")["downloads"] == {}
        assert [book["state"] for book in books.all()] == ["done", "stopped"]
    finally:
        tts.voices.remove("Teller")
    books.post(second, "resume")
    assert "removed or replaced" in books.ended(second, "failed")["error"]


@pytest.mark.slow
def test_a_voice_that_a_tag_names_is_followed_too_and_a_book_that_loses_it_midway_can_be_had(tts, books, engine):
    tts.voices.add("Reader", sound_file(speech()))
    text = f"[voice Reader] {SHORT}"
    try:
        books.ended(first := books.add(text))
        tts.voices.rename("Reader", "Teller")
        tts.voices.add("Reader", sound_file(speech(voice="cori")))
        books.exported(first, "wav")
        assert len(engine.spoken) == 1
        engine.held = ["Drought"]
        assert books.add(text) != first
        books.wait_for_chapter(second := books.add(f"# Rain\n\n{text}\n\n{RIVER}"), 1)
    finally:
        tts.voices.remove("Teller")
        tts.voices.remove("Reader")
    engine.held = ()
    assert "MP3s by chapter" in books.ended(second, "failed")["error"]
    books.post(second, "files/chapters")
    books.ended(second, "failed")
    assert len(zipfile.ZipFile(BytesIO(books.get(second, "files/chapters").content)).namelist()) == 4


def test_a_doubtful_piece_is_listed_retaken_by_itself_and_taken_back(books, engine, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))  # A piece that runs on is doubtful without it.
    engine.running_on = ["The Ebb came to the inn."]
    (piece,) = books.ended(id := books.add(max_new_frames=None, retakes=1))["pieces"]
    assert (piece["chapter"], piece["text"], piece["doubt"]) == (2, *engine.running_on, "it reached its length limit")
    before = [books.get(id, path).content for path in ("chapters/1", "chapters/2", "files/m4b")]
    assert 0 < piece["start"] < piece["end"] <= opened(before[1]).duration / 1e6
    error_of(books.client.post(f"studio/books/{id}/retake", json=piece | {"retake": "mill"}), 404)

    engine.running_on = ()
    engine.spoken.clear()
    books.post(id, "retake", **piece)
    assert [(each["text"], each["doubt"]) for each in books.ended(id)["pieces"]] == [(piece["text"], None)]
    after = [books.get(id, path).content for path in ("chapters/1", "chapters/2", "files/m4b")]
    assert ([old == new for old, new in zip(before, after, strict=True)], engine.said) == (
        [True, False, False],
        [piece["text"]],
    )

    books.post(id, "undo")
    assert (books.ended(id)["pieces"], engine.said) == ([piece], [piece["text"]])
    assert [books.get(id, path).content for path in ("chapters/2", "files/m4b")] == before[1:]
    error_of(books.client.post(f"studio/books/{id}/undo"), 409)

    engine.held = ["inn"]
    books.post(id, "retake", **piece)
    books.post(id, "undo")
    assert (books.ended(id)["pieces"], books.get(id, "files/m4b").content) == ([piece], before[2])


def test_a_retake_in_text_that_is_not_normalised_speaks_that_piece_alone(books, engine, monkeypatch, tmp_path):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    monkeypatch.setattr(engine, "running_on", ["The Ebb came to the inn."])
    (piece,) = books.ended(id := books.add(max_new_frames=None, retakes=1, normalize_text=False))["pieces"]
    engine.running_on = ()
    engine.spoken.clear()
    books.post(id, "retake", **piece)
    assert ([each["doubt"] for each in books.ended(id)["pieces"]], engine.said) == ([None], [piece["text"]])


def test_subtitles_are_listed_as_a_voice_over_in_any_format(books, engine):
    book = books.ended(id := books.add("1\n00:00:02,000 --> 00:00:03,000\nThe river rose.\n", name="Film.srt"))
    assert (book["is_voice_over"], book["downloads"]["mp3"]["name"]) == (True, "Film.mp3")
    assert books.get(id, "chapters/1").content == books.get(id, "files/mp3").content
    assert opened(books.exported(id, "wav")).duration == 3e6
    assert len(engine.spoken) == 1
    error_of(books.client.post(f"studio/books/{id}/files/master"), 400)


@pytest.mark.slow
def test_a_book_made_again_while_the_last_cannot_be_replaced_is_the_one_that_is_offered(books, monkeypatch):
    def replace_as_windows_does(source, target):
        if os.fspath(target).endswith("book.m4b"):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    books.ended(id := books.add())
    replace = os.replace
    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    books.ended(books.add(texts=[*TEXTS[:2], ""]))
    assert titles_in(books.get(id, "files/m4b").content) == NAMES[:2]


@pytest.mark.slow
def test_a_failed_book_says_why_and_goes_on_when_that_is_mended(home):
    is_mended = threading.Event()

    def speak(_):
        return [bytes([0, 16, 0, 240] * 24_000)] if is_mended.is_set() else []

    with servers.relaying_studio(servers.speech_server(speak)) as server, Client(base_url=server.url) as client:
        books = Books(client)
        failed = books.ended(id := books.add(SHORT), "failed")
        assert "sent no audio" in failed["error"]
        is_mended.set()
        assert books.post(id, "resume")["error"] is None
        books.ended(id)


@pytest.mark.slow
def test_it_waits_for_a_model_that_is_loading_and_another_engine_changes_no_book(home):
    engine = HeldEngine()
    engine.may_load.clear()
    with NanoTTS(engine=engine) as tts, visiting(tts) as books:
        threading.Thread(target=tts.warmup, daemon=True).start()
        wait_until(lambda: tts.status.state == "loading")
        id = books.add(SHORT)
        assert books[id]["state"] == "queued"
        assert books.post(id, "stop")["state"] == "stopped"
        books.post(id, "resume")
        engine.may_load.set()
        books.ended(id)
        engine.held = ["Drought"]
        books.wait_for_chapter(stopped := books.add(), 1)
    with NanoTTS(engine=(other := FakeEngine(name="other"))) as tts, visiting(tts) as books:
        tts.warmup()
        assert "the fake engine" in error_of(books.client.post(f"studio/books/{id}/files/mp3"), 409)["message"]
        books.post(stopped, "resume")
        assert "the fake engine" in books.ended(stopped, "failed")["error"]
        assert books.get(stopped, "chapters/1").is_success
        books.ended(books.add(SHORT))
        assert (other.said, [book["state"] for book in books.all()]) == ([SHORT], ["done", "failed", "done"])


@pytest.mark.slow
def test_a_second_server_shows_a_book_and_leaves_it_alone(tts, home, engine):
    engine.held = ["Drought"]
    with visiting(tts) as second:
        with visiting(tts) as first:
            first.wait_for_chapter(id := first.add(), 1)
            assert second[id]["state"] == "running"
            for method, path in (("DELETE", ""), ("POST", "/stop"), ("POST", "/resume")):
                refusal = second.client.request(method, f"studio/books/{id}{path}")
                assert "Another Nano TTS server" in error_of(refusal, 409)["message"]
        second.ended(id, "stopped")
        second.remove(id)
        assert second.all() == []


def test_a_visitor_gets_nothing(books):
    id = books.add(SHORT)
    paths = {"GET": ["files/m4b", "chapters/1"], "POST": ["stop", "resume", "retake", "undo", "files/mp3"]}
    routes = [(method, f"/{id}/{path}") for method in paths for path in paths[method]]
    for method, path in [("GET", ""), ("POST", ""), ("DELETE", f"/{id}"), *routes]:
        headers = {"x-forwarded-for": "127.0.0.1"}
        response = books.client.request(method, f"studio/books{path}", json=order(), headers=headers)
        assert "owner" in error_of(response, 403)["message"]
    assert [book["id"] for book in books.all()] == [books.ended(id)["id"]]


def test_a_ticket_reads_its_own_book_and_does_nothing_else(books):
    one, other = (books.ended(books.add(SHORT, voice=voice)) for voice in ("Linda", "John"))

    def status(method, path, ticket=one["ticket"]):
        headers = {"x-forwarded-for": "127.0.0.1", "range": "bytes=0-9"}
        return books.client.request(
            method, f"studio/books{path}", params={"ticket": ticket}, headers=headers
        ).status_code

    assert [status("GET", f"/{one['id']}/{path}") for path in ("chapters/1", "files/m4b")] == [206, 206]
    refused = [
        *(status("GET", f"/{one['id']}/files/m4b", ticket) for ticket in ("", "é", other["ticket"])),
        status("GET", ""),
        status("POST", f"/{one['id']}/files/mp3"),
        status("DELETE", f"/{one['id']}"),
    ]
    assert set(refused) == {403}


@pytest.mark.parametrize("state", ["done", "running"])
def test_the_book_that_0_1_0_stored_is_in_the_list_with_its_file_and_its_takes(tts, engine, home, roomy_disk, state):
    """0.1.0's page made it, with a stand-in engine of the fake's name. In `running`, it was killed in a remake."""
    folder = Path(shutil.copytree(OLD_BOOK, home / "book"))
    (folder / "status.json").write_text((folder / "status.json").read_text().replace('"done"', f'"{state}"'))
    move_old_takes(folder)
    with visiting(tts) as books:
        (book,) = books.all()
        id, format = book["id"], "m4b" if state == "done" else "earlier"
        assert (book["title"], book["voice"], list(book["downloads"])) == ("River", "Linda", [format])
        assert books.get(id, f"files/{format}").content == (OLD_BOOK / "book.m4b").read_bytes()
        assert [chapter["title"] for chapter in book["chapters"]] == NAMES[:2]
        if state == "done":
            assert books.get(id, "chapters/2").is_success
            assert 0 < book["chapters"][1]["start"] < book["seconds"]
        books.post(id, "resume")
        books.ended(id)
        assert opened(books.exported(id, "mp3")).duration == pytest.approx(av.open(OLD_BOOK / "book.m4b").duration, 0.1)
        assert (engine.spoken, len(books.all()), folder.exists()) == ([], 1, False)


@pytest.mark.slow
def test_a_book_of_0_1_0_is_listed_though_its_move_was_killed_or_a_file_is_damaged(tts, engine, home, roomy_disk):
    sound = (OLD_BOOK / "book.m4b").read_bytes()
    with visiting(tts) as books:
        for moved, damaged in [(1, None), (2, None), (0, "order.json"), (0, "book.m4b")]:
            move_old_takes(folder := Path(shutil.copytree(OLD_BOOK, home / "book")))
            if damaged:
                (folder / damaged).write_bytes(b"{")
            else:
                shutil.copytree(folder, kept := home / f"kept{moved}")
                (book,) = books.all()
                # As it stood when its takes had been moved, and then when its M4B had too.
                (home / "books" / book["id"] / "book.json").unlink()
                if moved == 1:
                    (home / "books" / book["id"] / "book.m4b").unlink()
                shutil.copytree(kept, folder, ignore=shutil.ignore_patterns(*["pieces.sqlite", "book.m4b"][:moved]))
            (book,) = books.all()
            assert (book["state"], folder.exists()) == ("stopped" if damaged == "book.m4b" else "done", False)
            books.post(book["id"], "resume")
            books.ended(book["id"])
            content = books.get(book["id"], "files/m4b").content
            assert (titles_in(content), engine.spoken) == (NAMES[:2], [])
            assert content == sound or damaged == "book.m4b"
            books.remove(book["id"])


def move_old_takes(folder):
    """A take's name was a digest of its output's path and its own name, so each is listed here by the latter."""
    names = json.loads((folder / "names.json").read_text())
    with closing(sqlite3.connect(folder / "pieces.sqlite")) as database, database:
        moved = [(digest(str((folder / "book.m4b").resolve()), name), stored) for stored, name in names.items()]
        database.executemany("UPDATE entries SET name = ? WHERE name = ?", moved)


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
            yield process, Books(client)

    with server("Ebb", "Drought") as (process, books):
        id, queued = books.add(), books.add(SHORT, name="Short.md")
        wait_until(lambda: books[id]["fraction"] > 0.3)
        process.kill()
    with server("Drought") as (process, books):
        assert [(book["id"], book["state"]) for book in books.all()] == [(id, "stopped"), (queued, "stopped")]
        assert books.add() == id
        wait_until(lambda: books[id]["fraction"] > 0.6)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) == 0
        assert ["Ebb" in line for line in log.read_text().splitlines()] == [True] * 3
        assert not list(home.rglob("*.part"))
    with NanoTTS(engine=(engine := FakeEngine())) as tts, visiting(tts) as books:
        assert (books[id]["state"], books[id]["fraction"] > 0.6) == ("stopped", True)
        books.post(id, "resume")
        books.ended(id)
        assert ["Drought" in text for text in engine.said] == [True] * 3
        assert titles_in(books.get(id, "files/m4b").content) == NAMES
