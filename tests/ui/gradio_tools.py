"""Real clients for Gradio's endpoints, and ways to see what the server did."""

import asyncio
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from unittest import mock

import httpx
from gradio_client import Client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from nano_tts.server import free_port

VISITOR = {"x-forwarded-for": "203.0.113.7"}


@contextmanager
def own_temp(folder):
    """Move the temporary folder of both the server and its clients."""
    with mock.patch.object(tempfile, "tempdir", str(folder)):
        yield folder


@contextmanager
def launched(demo, **options):
    try:
        yield demo.launch(server_port=free_port("127.0.0.1", 0), quiet=True, prevent_thread_lock=True, **options)[1]
    finally:
        demo.close(verbose=False)


def client_of(url, **options):
    downloads = Path(tempfile.gettempdir()) / "downloads"
    return Client(url, verbose=False, analytics_enabled=False, download_files=downloads, **options)


def kept_files():
    return [path for path in Path(tempfile.gettempdir()).glob("nano-tts-server-*/*") if path.name != "lock"]


def call(url, name, headers=None, **values):
    """As with curl. It gives the last event's name and data."""
    with httpx.Client(base_url=f"{url}gradio_api", headers=headers, timeout=60) as http:
        event_id = http.post(f"call/v2/{name}", json=values).raise_for_status().json()["event_id"]
        event, data = http.get(f"call/{name}/{event_id}").text.strip().splitlines()[-2:]
    return event.removeprefix("event: "), json.loads(data.removeprefix("data: "))


def upload(url, content):
    return httpx.post(f"{url}gradio_api/upload", files={"files": content})


def count(url, outcome):
    """How many requests have ended so, by the server's metrics."""
    start = f'nano_tts_requests_total{{outcome="{outcome}"}} '
    lines = httpx.get(f"{url}metrics").text.splitlines()
    return sum(float(line.removeprefix(start)) for line in lines if line.startswith(start))


@asynccontextmanager
async def mcp_session(url, query="", **options):
    async with (
        httpx.AsyncClient(timeout=60, **options) as http,
        streamable_http_client(f"{url}gradio_api/mcp/{query}", http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        yield session


def run(coroutine):
    """On a thread of its own, since Playwright may be running an event loop on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def use_tool(url, name, values=None, **options):
    async def use():
        async with mcp_session(url, **options) as session:
            return await session.call_tool(name, values)

    return run(use())
