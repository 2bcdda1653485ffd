"""Fetching presets, from a server on loopback."""

import hashlib
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from nano_tts import paths
from nano_tts.errors import ModelUnavailable
from nano_tts.voices import VoiceLibrary
from tests.audio.signals import decoded, pitch, silence, sound_file, tone

CLIPS = {
    "Junhao": sound_file(tone(1, 200)),
    "Ava": sound_file(tone(1, 300)),
    "Adam": sound_file(tone(1, 400)),
    # Quiet, long, and with silence at both ends: all that a user's clip is changed or remarked on for.
    "Sakura": sound_file(np.concatenate([silence(1), tone(16, 500) / 20, silence(1)])),
}
HANG_UP, STALL = object(), object()


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.replies[self.path.rpartition("/")[2]]
        if reply is STALL:
            self.rfile.read(1)  # Returns when the client gives up.
        elif isinstance(reply, int):
            self.send_error(reply)
        elif reply is not HANG_UP:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.asked, server.replies, server.url = [], dict(CLIPS), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(host, tmp_path):
    """Starts a library, as a new process would, whose presets are four on the host and then the bundled ones."""
    folder = shutil.copytree(paths.bundled("voices"), tmp_path / "presets")
    entries = [entry for entry in manifest() if entry["name"] in CLIPS or "file" in entry]
    for entry in entries[:4]:
        entry.update(url=f"{host.url}/{entry['name']}", sha256=hashlib.sha256(CLIPS[entry["name"]]).hexdigest())
    (folder / "presets.json").write_text(json.dumps(entries))
    return lambda: VoiceLibrary(tmp_path, presets=folder)


def manifest():
    return json.loads((paths.bundled("voices") / "presets.json").read_bytes())


def available(library):
    return [voice.name for voice in library.available()]


def test_a_preset_is_fetched_once_and_then_needs_no_network(start, host, tmp_path, monkeypatch):
    library = start()
    with ThreadPoolExecutor(4) as pool:
        assert {voice.name for voice in pool.map(library.find, [None] * 4)} == {"Junhao"}
    cached = {path.name: path.read_bytes() for path in (tmp_path / "cache" / "presets").iterdir()}
    assert cached == {hashlib.sha256(CLIPS["Junhao"]).hexdigest(): CLIPS["Junhao"]}

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    library = start()
    assert pitch(library.reference(library.find(None)).samples[:, 0]) == 200
    assert library.find("alloy").name == "Linda"
    assert available(library) == ["Junhao", "Linda", "John", "Cori"]
    assert host.asked == ["/Junhao"]


def test_listing_naming_and_choosing_among_fetch_nothing(start, host):
    library = start()
    assert library.available() == library.list()
    assert library.find("Ava").name == "Ava"
    assert [library.find(name, among=["Cori", "John"]).name for name in (None, "nova")] == ["John", "Cori"]
    assert host.asked == []


@pytest.mark.parametrize(
    ("language", "name"),
    [("zh", "Junhao"), ("zh_TW", "Junhao"), ("JA-jp", "Sakura"), ("en", "Ava"), ("es", "Ava"), ("jav", "Ava")],
)
def test_the_default_follows_the_language_and_only_it_is_fetched(start, host, language, name):
    library = start()
    assert {library.find(given, language=language).name for given in (None, "default")} == {name}
    assert host.asked == [f"/{name}"]
    assert [library.find(given, language=language).name for given in ("John", "onyx")] == ["John", "Adam"]
    assert library.find(None, language=language, among=["Cori", "John"]).name == "John"


def test_offline_the_default_for_any_language_is_the_first_preset_that_can_be_had(start, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert {start().find(None, language=language).name for language in ("zh", "ja", "en")} == {"Linda"}
    start().find(None, language="en")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert {start().find(None, language=language).name for language in ("zh", "ja", "en")} == {"Ava"}


def test_a_published_preset_reaches_the_model_as_it_is(start):
    library = start()
    reference = library.reference(library.find("Sakura"))
    assert np.array_equal(reference.samples, decoded(CLIPS["Sakura"])[0].repeat(2, axis=1))
    assert reference.notices == ()


def test_openai_names_prefer_the_published_presets(start):
    assert [start().find(name).name for name in ("alloy", "onyx")] == ["Ava", "Adam"]


@pytest.mark.slow
@pytest.mark.parametrize("failure", [HANG_UP, STALL, 403, 503])
def test_a_dead_network_is_waited_for_once_and_tried_again_later(start, host, failure, monkeypatch):
    library = start()
    host.replies = dict.fromkeys(CLIPS, failure)
    with ThreadPoolExecutor(3) as pool:
        assert [voice.name for voice in pool.map(library.find, [None, "alloy", "ash"])] == ["Linda", "Linda", "John"]
    assert available(library) == ["Linda", "John", "Cori"]
    with pytest.raises(ModelUnavailable, match=r"Ava.*could not be downloaded.*Linda"):
        library.reference(library.find("Ava"))
    assert len(host.asked) == 1

    host.replies = CLIPS
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 180)
    assert library.find(None).name == "Junhao"


@pytest.mark.parametrize(("reply", "cause"), [(404, "404"), (CLIPS["Junhao"][:-2], "SHA-256")], ids=["gone", "cut"])
def test_one_bad_clip_is_not_kept_and_does_not_block_the_rest(start, host, tmp_path, reply, cause):
    host.replies["Junhao"] = reply
    library = start()
    with pytest.raises(ModelUnavailable, match=cause):
        library.reference(library.find("Junhao"))
    assert not (tmp_path / "cache").exists()
    assert library.find(None).name == available(library)[0] == "Ava"


@pytest.mark.parametrize("name", ["zh_1.wav", "Junhao.wav"])
def test_a_clip_put_in_place_by_hand_as_the_error_says_needs_no_network(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    folder = shutil.copytree(paths.bundled("voices"), tmp_path / "presets")
    entries = manifest()
    entries[0]["sha256"] = hashlib.sha256(CLIPS["Junhao"]).hexdigest()
    (folder / "presets.json").write_text(json.dumps(entries))
    library = VoiceLibrary(tmp_path, presets=folder)
    (tmp_path / "cache" / "presets").mkdir(parents=True)

    (clip := tmp_path / "cache" / "presets" / name).write_bytes(CLIPS["Ava"])
    with pytest.raises(
        ModelUnavailable, match=r"put https://\S+/zh_1.wav, unchanged, in cache/presets under NANO_TTS_HOME"
    ):
        library.reference(library.find("Junhao"))
    clip.write_bytes(CLIPS["Junhao"])
    assert "Junhao" in available(library)
    assert pitch(library.reference(library.find(None, language="zh")).samples[:, 0]) == 200


def test_a_damaged_cache_is_fetched_again(start, tmp_path):
    start().find(None)
    (cached,) = (tmp_path / "cache" / "presets").iterdir()
    cached.write_bytes(CLIPS["Ava"])
    assert start().find(None).name == "Junhao"
    assert cached.read_bytes() == CLIPS["Junhao"]


def test_a_cache_that_cannot_be_written_does_not_stop_the_voice(start, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert start().find(None).name == "Junhao"
    assert "Could not keep" in caplog.text


def test_the_proxy_variables_are_honoured(start, host, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", host.url)
    start().find(None)
    assert host.asked == [f"{host.url}/Junhao"]


def test_the_manifest_pins_the_published_clips(shared_model):
    published = [entry for entry in manifest() if "url" in entry]
    assert len(published) == 15
    for entry in published:
        clip = shared_model / "clips" / entry["url"].rpartition("/")[2]
        assert hashlib.sha256(clip.read_bytes()).hexdigest() == entry["sha256"]
