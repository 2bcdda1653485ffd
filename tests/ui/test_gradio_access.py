"""Who may use Gradio's endpoints, and what they can reach."""

import httpx

from tests.ui.browser import CLIP


def test_gradios_own_endpoints_are_closed(url):
    with httpx.Client(base_url=url) as client:
        assert client.get("config").json()["dependencies"] == []
        assert client.post("gradio_api/upload", files={"files": CLIP.read_bytes()}).status_code == 404
        for method, path in (
            ("POST", "gradio_api/queue/join"),
            ("POST", "gradio_api/component_server"),
            ("POST", "gradio_api/process_recording"),
            ("GET", f"gradio_api/file={CLIP}"),
            ("GET", "gradio_api/heartbeat/1"),
            ("GET", "monitoring"),
        ):
            assert client.request(method, path).json()["error"]["code"] == "not_found", path
