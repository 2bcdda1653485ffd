"""Downloading, the cache, and the `auto` rule, against a Hub of the test's own."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.engines.hub import locate
from nano_tts.engines.moss_files import DEFAULT_CODEC, DEFAULT_MODEL, fetch_checkpoints
from nano_tts.engines.piper import MODELS, REPOSITORY


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """`hub.files` maps a repository to its files, and `hub.requests` lists what was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            repository, _, name = self.path.lstrip("/").partition("/resolve/main/")
            path = server.files.get(repository, {}).get(name)
            data = path.read_bytes() if path else b""
            self.send_response(200 if path else 404 if repository in server.files else 403)
            if repository in server.files and not path:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests = {}, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="module")
def piper_files():
    return {name: locate(REPOSITORY, [name]) for name in (MODELS["Linda"], MODELS["Linda"] + ".json")}


def publish(hub, tiny):
    for repository, folder in ((DEFAULT_MODEL, tiny["model"]), (DEFAULT_CODEC, tiny["codec"])):
        hub.files[repository] = {path.name: path for path in Path(folder).iterdir()}


def test_auto_takes_moss_shows_progress_and_then_needs_no_network(hub, tiny):
    publish(hub, tiny)
    steps = []
    fetch_checkpoints(None, None, lambda *step: steps.append(step))
    assert ("Downloading pytorch_model.bin", 1.0) in steps
    hub.requests.clear()
    with NanoTTS() as tts:
        assert tts.synthesize("Hello.", voice="Linda", max_new_frames=2).codes.shape == (2, 16)
        assert (tts.status.info.name, tts.status.info.notice) == ("moss", None)
    assert hub.requests == []


def test_auto_takes_piper_when_moss_cannot_be_fetched_and_says_so(piper_files, hub, caplog):
    hub.files[REPOSITORY] = piper_files
    with NanoTTS() as tts:
        assert tts.synthesize("Hello there.").seconds > 0.4
        assert tts.status.info.name == "piper"
        assert "MOSS-TTS-Nano could not be downloaded" in tts.status.info.notice
    assert "Piper is speaking" in caplog.text


@pytest.mark.parametrize(
    "named", [{"engine": "moss"}, {"model": DEFAULT_MODEL}, {"codec": "a/b"}, {"model": "/no/such"}]
)
def test_what_the_user_named_never_falls_back(piper_files, hub, named):
    hub.files[REPOSITORY] = piper_files
    tts = NanoTTS(**named)
    with pytest.raises(ModelUnavailable, match="folder"):
        tts.warmup()
    assert tts.status.state == "failed"


def test_a_damaged_download_does_not_fall_back(piper_files, hub, tiny):
    publish(hub, tiny)
    hub.files[REPOSITORY] = piper_files
    hub.files[DEFAULT_MODEL]["pytorch_model.bin"] = hub.files[DEFAULT_MODEL]["config.json"]
    with pytest.raises(ModelUnavailable, match=r"pytorch_model\.bin is cut off or damaged"):
        NanoTTS().warmup()
