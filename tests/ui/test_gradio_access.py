"""Who may use Gradio's endpoints, and what they can reach."""

import asyncio
import re
import socket
from pathlib import Path

import httpx
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError, AuthenticationError

from nano_tts.server import Api
from nano_tts.settings import Settings
from nano_tts.ui.endpoints.kept_files import KeptFiles
from tests.live import wait_until
from tests.server.tools import Client
from tests.ui.browser import CLIP
from tests.ui.gradio_tools import VISITOR, call, client_of, kept_files, own_temp, run, upload, use_tool
from tests.ui.servers import Quiet, serving, studio

LISTED = "https://listed.invalid"
GUARDED = (
    ("POST", "upload"),
    ("GET", "file=a.wav"),
    ("POST", "queue/join"),
    ("GET", "queue/data?session_hash=a"),
    ("POST", "cancel"),
    ("POST", "reset"),
    ("POST", "call/speak"),
    ("POST", "call/v2/speak"),
    ("GET", "call/speak/a"),
    ("GET", "call/v2/speak/a"),
    ("POST", "mcp/"),
)


@pytest.fixture(scope="module")
def url(tts, tmp_path_factory):
    with own_temp(tmp_path_factory.mktemp("temp")), studio(tts, mcp=True, max_clip_mb=2, cors_origin=LISTED) as server:
        yield server.url


def statuses(url, **options):
    with httpx.Client(base_url=f"{url}gradio_api", **options) as client:
        return {client.request(method, path).status_code for method, path in GUARDED}


def status_before_the_body(url, path):
    """The reply to a request that announces a gigabyte, and sends none of it."""
    address = httpx.URL(url)
    with socket.create_connection((address.host, address.port), timeout=20) as connection:
        connection.sendall(f"POST /{path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {2**30}\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


def test_gradios_own_endpoints_are_closed(url):
    with httpx.Client(base_url=url) as client:
        for method, path in (
            ("POST", "gradio_api/run/speak"),
            ("POST", "gradio_api/api/speak"),
            ("POST", "gradio_api/component_server"),
            ("POST", "gradio_api/process_recording"),
            ("GET", f"gradio_api/file/{CLIP}"),
            ("GET", f"gradio_api/proxy={url}"),
            ("GET", "gradio_api/heartbeat/1"),
            ("GET", "gradio_api/upload_progress?upload_id=1"),
            ("GET", "gradio_api/deep_link?session_hash=1"),
            ("GET", "monitoring"),
        ):
            assert client.request(method, path).json()["error"]["code"] == "not_found", path


def test_under_a_key_only_the_listed_routes_answer_without_it_and_only_fixed_files_answer_another_site(tts):
    def answering(headers):
        return {
            route.path.removeprefix("/proxy")
            for route in server.app.routes
            for method in getattr(route, "methods", ())
            if not route.path.startswith("/static/")
            and client.request(method, route.path, headers=headers).status_code not in (401, 403, 404, 405)
        }

    fixed = {"/", "/login", "/logout", "/docs", "/openapi.json", "/favicon.ico", "/robots.txt", "/theme.css"}
    lists = {"/health", "/v1/models", "/v1/audio/models", "/v1/audio/voices"}
    reference = {"/config", "/gradio_api/info", "/gradio_api/mcp/schema"}
    with studio(tts, api_key="sesame", mcp=True) as server, Client(base_url=server.url) as client:
        assert answering({}) == fixed | lists | reference
        assert answering({"origin": LISTED, "authorization": "Bearer sesame"}) == fixed


def test_a_key_guards_every_route_and_a_client_can_send_it_either_way(tts, url, secret_voice):
    with studio(tts, api_key="sesame", mcp=True) as server:
        assert statuses(server.url) == statuses(server.url, headers={"x-hf-authorization": "Bearer no"}) == {401}
        assert status_before_the_body(server.url, "gradio_api/upload") == 401
        with pytest.raises(ValueError, match="needs the API key"):
            client_of(server.url)
        for options in ({"headers": {"Authorization": "Bearer sesame"}}, {"token": "sesame"}):
            client = client_of(server.url, **options)
            assert secret_voice in client.predict(api_name="/voices")
            assert Path(client.predict("Hi.", clip=handle_file(CLIP), api_name="/speak")).is_file()


def test_a_login_guards_every_route_and_the_key_does_as_well(tts, url, secret_voice):
    with studio(tts, auth="ann:open", api_key="sesame", mcp=True) as server:
        assert statuses(server.url) == {401}
        for path in ("config", "gradio_api/info", "gradio_api/mcp/schema"):
            assert httpx.get(server.url + path).status_code == 401
        with pytest.raises(AuthenticationError):
            client_of(server.url)
        for options in ({"auth": ("ann", "open")}, {"token": "sesame"}):
            assert Path(client_of(server.url, **options).predict("Hi.", secret_voice, api_name="/speak")).is_file()
        for options in ({"auth": ("ann", "open")}, {"headers": {"Authorization": "Bearer sesame"}}):
            assert secret_voice in use_tool(server.url, "voices", **options).content[0].text


def test_other_sites_pages_are_refused_unless_they_are_listed(url):
    assert statuses(url, headers={"origin": "https://elsewhere.invalid"}) == {403}
    for path in ("config", "gradio_api/info", "gradio_api/queue/data"):
        reply = httpx.get(url + path, headers={"origin": LISTED}).raise_for_status()
        assert reply.headers["access-control-allow-origin"] == LISTED


def test_a_visitor_has_no_saved_voices_by_any_route(url, secret_voice):
    assert secret_voice in client_of(url).predict(api_name="/voices")
    assert secret_voice in use_tool(url, "voices").content[0].text
    visitor = client_of(url, headers=VISITOR)
    assert secret_voice not in visitor.predict(api_name="/voices")
    assert secret_voice not in use_tool(url, "voices", headers=VISITOR).content[0].text
    with pytest.raises(AppError, match="voice"):
        visitor.predict("Hi.", secret_voice, api_name="/speak")
    assert use_tool(url, "speak", {"text": "Hi.", "voice": secret_voice}, headers=VISITOR).isError


def test_a_visitor_cannot_listen_to_the_owners_session(url, secret_voice):
    httpx.post(f"{url}gradio_api/queue/join", json={"data": [], "fn_index": 1, "session_hash": "poor"})
    address = f"{url}gradio_api/queue/data?session_hash=poor"
    assert secret_voice not in httpx.get(address, headers=VISITOR).text
    assert secret_voice in httpx.get(address).text


def test_what_is_too_large_is_refused_before_it_is_read(url):
    before = kept_files()
    for path in ("login", *(f"gradio_api/{path}" for method, path in GUARDED if method == "POST")):
        assert status_before_the_body(url, path) == 413, path
    assert upload(url, bytes(2**21 + 1)).status_code == 413
    unannounced = iter([b'--a\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n', bytes(2_200_000)])
    form = {"content-type": "multipart/form-data; boundary=a"}
    assert httpx.post(f"{url}gradio_api/upload", content=unannounced, headers=form).status_code == 413
    assert kept_files() == before


def test_a_visitor_who_knows_the_id_of_the_owners_call_can_neither_hear_nor_cancel_it(url):
    with httpx.Client(base_url=f"{url}gradio_api") as http:
        begun = http.post("call/v2/voices", json={}).json()
        assert http.get(f"call/voices/{begun['event_id']}", headers=VISITOR).status_code == 404
        http.post("cancel", json=begun, headers=VISITOR).raise_for_status()
        assert "event: complete" in http.get(f"call/voices/{begun['event_id']}").text


def test_the_same_content_gets_a_new_random_name_each_time(url):
    uploads = [upload(url, CLIP.read_bytes()).json()[0] for _ in range(2)]
    results = [call(url, "speak", text="Hi.", seed=1, clip={"path": name})[1][0]["path"] for name in uploads]
    assert len({*uploads, *results}) == 4
    assert all(re.fullmatch(r"[0-9a-f]{32}(\.wav)?", name) for name in uploads + results)


@pytest.mark.parametrize("text", ["Hi.", ""])
def test_an_upload_is_deleted_once_used_even_by_a_call_that_fails(url, text):
    [name] = upload(url, CLIP.read_bytes()).json()
    assert name in [path.name for path in kept_files()]
    call(url, "speak", text=text, clip={"path": name})
    assert name not in [path.name for path in kept_files()]
    assert "Upload it for each call" in call(url, "speak", text="Hi.", clip={"path": name})[1]["error"]


def test_no_other_file_is_served_or_read_and_no_url_is_fetched(url):
    fetched = []

    class Bait(Quiet):
        def do_GET(self):
            fetched.append(self.path)
            self.reply(200, [], [CLIP.read_bytes()])

    [uploaded], result = upload(url, CLIP.read_bytes()).json(), call(url, "speak", text="Hi.")[1][0]
    with serving(Bait) as bait:
        others = [str(CLIP), "voices/john.flac", f"{bait}a.flac", result["url"], *map(str, kept_files())]
        for path in (*others, uploaded):
            assert httpx.get(f"{url}gradio_api/file={path}").status_code == 404, path
        for path in (*others, result["path"]):
            file_data = {"path": path, "url": path, "meta": {"_type": "gradio.FileData"}}
            assert "fetches no URL" in call(url, "speak", text="Hi.", clip=file_data)[1]["error"]
        for path in others[:3]:
            assert "base64" in use_tool(url, "speak", {"text": "Hi.", "clip": path}).content[0].text
        with pytest.raises(AppError, match="fetches no URL"):
            client_of(url).predict("Hi.", clip=handle_file(f"{bait}a.flac"), api_name="/speak")
    assert fetched == []


def test_a_full_disk_budget_refuses_new_files_and_all_go_at_shutdown(tts, tmp_path):
    with own_temp(tmp_path), studio(tts, max_disk_mb=1) as server:
        call(server.url, "speak", text="Hi.")
        assert [upload(server.url, b"a clip").status_code for _ in range(20)] == [200] * 13 + [429] * 7
        assert "no room" in call(server.url, "speak", text="Hi.")[1]["error"]
        assert len(kept_files()) == 14
        assert "Each is kept for" in httpx.get(f"{server.url}gradio_api/file=gone.wav").json()["error"]["message"]
    assert list(tmp_path.glob("nano-tts-*")) == []


def test_the_oldest_file_makes_room_once_its_caller_has_had_time_and_the_rest_expire(tts, tmp_path):
    async def fill():
        files, names = KeptFiles(Api(tts, Settings(max_disk_mb=3)), keep_seconds=0.01, grace_seconds=0), []
        for _ in range(3):
            with files.adding(owner=False) as file:
                file.reserve(2**20)
                file.path.touch()
                names.append(file.path.name)
        assert {path.name for path in kept_files()} == set(names[1:])
        await asyncio.to_thread(wait_until, lambda: not kept_files(), 20)
        assert not any(map(files.find, names))

    with own_temp(tmp_path):
        run(fill())
