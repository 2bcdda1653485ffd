"""The endpoints as tools, through the real MCP client."""

import argparse
import asyncio
import base64
import json

import httpx
import pytest
from mcp import types

from nano_tts.settings import Settings, add_server_arguments
from tests.live import wait_until
from tests.ui.browser import CLIP
from tests.ui.engine import ENDLESS
from tests.ui.gradio_tools import count, mcp_session, own_temp, run, use_tool
from tests.ui.servers import studio


@pytest.fixture(scope="module")
def url(tts, tmp_path_factory):
    with own_temp(tmp_path_factory.mktemp("temp")), studio(tts, mcp=True) as server:
        yield server.url


@pytest.mark.parametrize(("query", "names"), [("", ["speak", "voices"]), ("?tools=voices", ["voices"])])
def test_the_tools_and_their_arguments_are_described(url, query, names):
    async def list_tools():
        async with mcp_session(url, query) as session:
            return (await session.list_tools()).tools

    tools = run(list_tools())
    assert [tool.name for tool in tools] == names
    schema = httpx.get(f"{url}gradio_api/mcp/schema{query}").json()
    assert [tool["inputSchema"] for tool in schema] == [tool.inputSchema for tool in tools]
    if not query:
        assert tools[0].inputSchema["required"] == ["text"]
        assert "base64" in tools[0].inputSchema["properties"]["clip"]["description"]


def test_speak_takes_a_clip_in_base64_and_gives_the_url_of_what_the_api_gives(url):
    # Padded past 4 MB, the MCP library's own limit on a request.
    clip = "data:audio/flac;base64," + base64.b64encode(CLIP.read_bytes()).decode() + " " * 2**22
    link, summary = use_tool(url, "speak", {"text": "Hello.", "clip": clip, "seed": 3}).content
    expected = httpx.post(f"{url}v1/audio/speech", json={"input": "Hello.", "ref_audio": clip, "seed": 3}, timeout=60)
    assert httpx.get(link.text).content == expected.content
    assert "Its seed is 3." in summary.text


def test_where_a_url_needs_the_key_the_sound_comes_too(tts, url):
    key = {"authorization": "Bearer sesame"}
    with studio(tts, mcp=True, api_key="sesame") as server:
        link, _, sound = use_tool(server.url, "speak", {"text": "Hi."}, headers=key).content
        assert base64.b64decode(sound.data) == httpx.get(link.text, headers=key).content


def test_voices_gives_names_and_languages(url):
    voices = json.loads(use_tool(url, "voices").content[0].text)
    assert {"name": "Linda", "language": "en", "gender": "female"} in voices


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [("speak", {}, "text"), ("speak", {"text": "Hi.", "voice": "Nobody"}, "Linda"), ("shout", {}, "speak, voices")],
)
def test_bad_input_gets_our_message(url, name, values, message):
    result = use_tool(url, name, values)
    assert result.isError
    assert message in result.content[0].text


def test_a_client_can_cancel_its_own_call_and_no_other(url, tts):
    params = types.CancelledNotificationParams(requestId=1)
    cancel = types.ClientNotification(types.CancelledNotification(params=params))

    async def cancel_from_each():
        async with mcp_session(url) as session, mcp_session(url) as other:
            speaking = asyncio.create_task(session.call_tool("speak", {"text": ENDLESS}))
            await asyncio.to_thread(wait_until, lambda: tts.load.active)
            await other.send_notification(cancel)
            await other.call_tool("voices")
            assert tts.load.active
            await session.send_notification(cancel)
            return await asyncio.wait_for(speaking, 20)

    assert run(cancel_from_each()).content[0].text == "The call was cancelled."
    assert not tts.load.active


def test_the_work_stops_when_its_caller_leaves(url, tts):
    async def leave():
        async with mcp_session(url) as session:
            speaking = asyncio.create_task(session.call_tool("speak", {"text": ENDLESS}))
            await asyncio.to_thread(wait_until, lambda: tts.load.active)
            speaking.cancel()

    before = count(url, "cancelled")
    run(leave())
    wait_until(lambda: count(url, "cancelled") == before + 1 and not tts.load.active, 20)


@pytest.mark.parametrize(
    ("flags", "variables", "is_on"),
    [
        ([], {}, False),
        (["--mcp"], {"GRADIO_MCP_SERVER": "False"}, True),
        ([], {"GRADIO_MCP_SERVER": "True"}, True),
        ([], {"GRADIO_MCP_SERVER": "True", "NANO_TTS_MCP": "0"}, False),
    ],
)
def test_a_flag_or_gradios_variable_turns_it_on(monkeypatch, flags, variables, is_on):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    parser = argparse.ArgumentParser()
    add_server_arguments(parser)
    assert Settings.from_args(parser.parse_args(flags)).mcp is is_on
