"""`python app.py` as a process: what it prints, and how it ends."""

import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn

from nano_tts import NanoTTSError
from tests.live import wait_until
from tests.ui.servers import studio

ROOT = Path(__file__).parents[2]
# Only a bound on a hang. A clean exit takes about a second.
PATIENCE_SECONDS = 30

APP = "import runpy; runpy.run_path('app.py', run_name='__main__')"
NO_TUNNEL = """
import gradio
def refuse(**_): raise OSError
gradio.networking.setup_tunnel = refuse
"""
ENDLESS_LOAD = """
import concurrent.futures, sys, time
from nano_tts.cli.serve import import_gradio_without_mcp
import_gradio_without_mcp()
from nano_tts.settings import Settings
from nano_tts.ui.launch import serve
import gradio

def load(*_):
    print("MCP is imported:", "mcp" in sys.modules, flush=True)
    concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 999).result()

gradio.networking.setup_tunnel = lambda **_: "https://studio.invalid"
serve(Settings(port=0, share=True, wyoming=0), load)
"""

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these to one process")


@contextmanager
def app(*flags, script=APP):
    command = [sys.executable, "-c", script, "--port", "0", "--threads", "1", *map(str, flags)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_link(process):
    return next(line.split()[-1] for line in process.stdout if line.startswith("Nano TTS is at "))


@pytest.mark.slow
@needs_signals
def test_without_its_tunnel_it_serves_locally_and_ctrl_c_ends_it_mid_stream(tiny):
    with app("--share", "--model", tiny["model"], "--codec", tiny["codec"], script=NO_TUNNEL + APP) as process:
        url, token = read_link(process).split("#token=")
        with httpx.Client(base_url=url, timeout=PATIENCE_SECONDS) as client:
            wait_until(lambda: client.get("health").is_success, 300)
            assert not client.get("studio/state").json()["can_save"]
            assert client.get("studio/state", headers={"x-owner-token": token}).json()["can_save"]
            request = {"input": "A private sentence goes on. " * 1500, "stream": True}
            with client.stream("POST", "proxy/v1/audio/speech", json=request) as response:
                chunks = response.iter_bytes()
                next(chunks)
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE_SECONDS) == 0
                with pytest.raises(httpx.TransportError):
                    list(chunks)
        assert "The local page still runs" in process.stdout.read()
        log = process.stderr.read()
    assert re.search(r"cancelled: queue .* RTF", log)
    assert "private" not in log
    assert not re.search("Traceback|ERROR", log)


@pytest.mark.slow
@needs_signals
def test_a_public_link_comes_with_a_warning_and_sigterm_ends_it_while_loading():
    with app(script=ENDLESS_LOAD) as process:
        url = read_link(process).partition("#")[0]
        wait_until(lambda: httpx.get(f"{url}studio/state").json()["state"] == "loading")
        assert httpx.get(url).is_success
        assert httpx.post(f"{url}gradio_api/mcp/").status_code == 404
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0
        assert re.search(
            r"https://studio.invalid is public.*--auth.*Wyoming.*MCP is imported: False",
            process.stdout.read(),
            re.DOTALL,
        )


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.slow
def test_a_server_that_dies_as_it_starts_is_not_waited_for(tts, monkeypatch):
    monkeypatch.setattr(uvicorn.Config, "load", lambda _: sys.exit(1))
    with pytest.raises(NanoTTSError, match="could not start"), studio(tts):
        pass


@pytest.mark.slow
def test_a_named_model_that_cannot_be_loaded_is_one_line_and_a_failure(tmp_path):
    with app("--model", tmp_path, "--codec", tmp_path) as process:
        (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert str(tmp_path) in line


@pytest.mark.slow
def test_a_port_in_use_is_an_error_that_names_the_flag(tts):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(NanoTTSError, match="--port"), studio(tts, port=taken.getsockname()[1]):
        pass
