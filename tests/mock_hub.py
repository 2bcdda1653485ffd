"""A Hugging Face Hub on loopback, with an empty cache and home of its own."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants
from safetensors import safe_open

from nano_tts.engines.moss_files import CODEC, MODEL

MAIN_COMMIT = "a" * 40
HANG, BREAK = "hang", "break"
BREAK_BYTES = 1000


class MockHub(ThreadingHTTPServer):
    """`files` maps a repository to its files, each a name and a path, and `requests` lists what was asked for.

    `faults` maps a method to its next answers: a status, a status with headers, `HANG`, or `BREAK`, which hangs up
    after `BREAK_BYTES`. `revisions` are those that it knows besides main. A `mirror` does not say why something is not
    found. `sent` counts the bytes of files that it has sent. Like the real one, it offers each file on Xet too.
    """

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._folder = folder
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.faults = {}, [], {}
        self.revisions = {MODEL.revision, CODEC.revision}
        self.mirror, self.takes_ranges, self.sent = False, True, 0

    def publish(self, repository, folder):
        self.files[repository] = {path.name: path for path in Path(folder).iterdir()}

    def publish_moss(self, checkpoint):
        self.publish(MODEL.id, checkpoint["model"])
        self.publish(CODEC.id, checkpoint["codec"])
        # The published codec is one shard, with an index.
        _, index, shard = CODEC.files
        codec = self.files[CODEC.id]
        codec[shard], codec[index] = codec.pop("model.safetensors"), self._folder / index
        with safe_open(codec[shard], "np") as file:
            codec[index].write_text(json.dumps({"weight_map": dict.fromkeys(file.keys(), shard)}))

    def answer(self, path):
        repository, _, rest = path.lstrip("/").partition("/resolve/")
        revision, _, name = rest.partition("/")
        if repository not in self.files:
            return 403, {}, b""
        headers = {"X-Repo-Commit": MAIN_COMMIT if revision == "main" else revision}
        if revision not in {"main", *self.revisions}:
            return 404, {} if self.mirror else {"X-Error-Code": "RevisionNotFound"}, b""
        if name not in self.files[repository]:
            return 404, {} if self.mirror else headers | {"X-Error-Code": "EntryNotFound"}, b""
        data = self.files[repository][name].read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        return 200, headers | {"ETag": digest, "X-Xet-Hash": digest, "X-Xet-Refresh-Route": f"{self.address}/xet"}, data


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, headers, data = self.server.answer(self.path)
        if status == 200 and "Range" in self.headers and self.server.takes_ranges:
            status, data = 206, data[int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) :]
        faults = self.server.faults.get(self.command)
        fault = faults.pop(0) if faults and "/resolve/" in self.path else None
        if fault == HANG:
            self.rfile.read(1)  # Until the client gives up.
            return
        if fault not in (None, BREAK):
            status, headers, data = *(fault if isinstance(fault, tuple) else (fault, {})), b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(data))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            data = data[:BREAK_BYTES] if fault == BREAK else data
            self.server.sent += len(data)
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, home, monkeypatch):
    server = MockHub(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    yield server
    server.shutdown()
    server.server_close()
