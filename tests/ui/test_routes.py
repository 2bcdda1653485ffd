"""The limits of the routes that only the page uses."""

import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest

from nano_tts import InvalidRequest
from nano_tts.ui.documents import open_document
from tests.audio.signals import noise, sound_file
from tests.documents.files import SCAN, pdf
from tests.live import wait_until
from tests.server.tools import Client, data_url, error_of, say, send
from tests.ui.gradio_tools import kept_files, own_temp, run
from tests.ui.servers import studio


@pytest.fixture(scope="module")
def client(tts):
    with studio(tts, max_characters=100, max_clip_mb=0.01) as server, httpx.Client(base_url=server.url) as client:
        yield client


def start_upload(client, path, size):
    """A connection that has promised `size` bytes and sent none."""
    address = urlsplit(str(client.base_url))
    connection = socket.create_connection((address.hostname, address.port))
    connection.sendall(f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {size}\r\n\r\n".encode())
    return connection


@pytest.mark.parametrize("path", ["text", "clip", "pieces", "captions", "encode?format=mp3"])
def test_too_large_a_body_is_refused_unread(client, path):
    with start_upload(client, f"/studio/{path}", 10**9) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("pieces", b"[", "JSON"),
        ("pieces", b'{"input": 5}', "input"),
        ("pieces", b'{"input": "Hi", "pronunciations": 5}', "pronunciations"),
        ("text?encoding=klingon", b"Hi", "klingon"),
        ("text", "Привет, как дела".encode()[:-1], "cannot be told. Save it as UTF-8, or choose its encoding"),
        pytest.param("text", pdf([SCAN]), "is a scan", id="scan"),
        ("clip", b"", "empty"),
        ("encode?format=exe", b"1234", "exe"),
        ("encode?format=mp3&sample_rate=0", b"1234", "sample_rate"),
        ("encode?format=mp3", b"12345", "whole frames"),
        ("encode?format=flac", b"", "whole frames"),
    ],
)
def test_bad_input_gets_a_400_that_names_the_cause(client, path, body, cause):
    response = client.post(f"studio/{path}", content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


def test_a_document_that_takes_too_long_is_given_up():
    with pytest.raises(InvalidRequest, match=r"limit of 0\.2 seconds"):
        run(open_document(b"<html>" + b"<p>a" * 2_000_000, None, max_seconds=0.2))


def test_a_wrong_path_or_method_has_the_error_shape_beside_the_page_too(client):
    error_of(client.get("v1/chat/completions"), 404)
    error_of(client.get("v1/audio/speech"), 405)
    assert client.head("health").status_code == 200


@pytest.mark.slow
def test_a_websocket_takes_as_large_a_clip_as_http_does(url):
    padded = sound_file(noise(2, 0.1)) + bytes(20 * 2**20)
    with Client(base_url=url) as client, client.socket(compression=None) as session:
        send(session, "session.config", ref_audio=data_url(padded), max_new_frames=2)
        (sentence,), _ = say(session, "Hello.")
    assert sentence.audio


def test_stalled_uploads_are_bounded_and_leave_nothing_behind(tts, tmp_path):
    def encode():
        return client.post("studio/encode?format=flac", content=bytes(4000))

    with own_temp(tmp_path), studio(tts, max_memory_mb=32) as server, Client(base_url=server.url) as client:
        with ExitStack() as uploads:
            for _ in range(100):
                uploads.enter_context(start_upload(client, "/studio/encode?format=mp3", 4000))
                if (status := encode().status_code) != 200:
                    break
            assert status == 429
            assert client.get("studio/state").is_success
        wait_until(lambda: encode().content.startswith(b"fLaC"))
        wait_until(lambda: not kept_files())
