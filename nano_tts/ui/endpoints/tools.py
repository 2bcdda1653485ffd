"""The endpoints as MCP tools, over streamable HTTP at Gradio's usual address. It is imported only with `--mcp`."""

import asyncio
import base64
import json
import secrets
from typing import Any

from fastapi import APIRouter, Request, Response
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from nano_tts import __version__
from nano_tts.errors import InvalidRequest
from nano_tts.server import ApiRoute, Json, explain, keyless, parse_object
from nano_tts.ui.endpoints.functions import ARGUMENTS, RESULT_KEEP_SECONDS, Client, Functions

_SESSION_HEADER = "mcp-session-id"
_MAX_INLINE_BYTES = 2**23
_DESCRIPTIONS = {
    "speak": "Turn text into speech, in a listed voice or in a voice cloned from a short recording. It gives the URL "
    f"of a WAV file, which lasts up to {RESULT_KEEP_SECONDS // 60} minutes: pass that URL on to the user.",
    "voices": "List the voices that speak can use, each with its name, language and gender.",
}
_TYPES = {"speed": "number", "seed": "integer", "sentence_pause": "number", "paragraph_pause": "number"}
_CLIP_FORM = " Give the file's bytes in base64, or as a data URL. A path or an http URL is refused."


class McpTools:
    """`router` holds the routes.

    The server keeps no sessions, so each call is made in its own request's context, with that request's credentials.
    """

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._api = functions.api
        self._running: dict[tuple[str, str], asyncio.Timeout] = {}
        self._server: Server[Any, Request] = Server("Nano TTS", __version__)
        self._server.list_tools()(self._list_tools)  # type: ignore[no-untyped-call]
        self._server.call_tool(validate_input=False)(self._call_tool)  # Our own errors name the cure.
        self.router = APIRouter(prefix="/gradio_api/mcp", route_class=ApiRoute, include_in_schema=False)
        for path in ("", "/", "/http", "/http/"):
            self.router.post(path)(self._post)
        self.router.get("/schema")(self._schema)

    async def _post(self, request: Request) -> Response:
        body = await self._functions.read_body(request)
        message = parse_object(body, "The request body")
        method, params = message.get("method"), message.get("params")
        if method == "notifications/cancelled" and isinstance(params, dict):
            self._cancel(_call_key(request, params.get("requestId")))
        async with self._api.watch(request.receive):
            response = await self._answer(request, body)
        if method == "initialize":
            # The client sends it back, which lets a cancellation find that client's call and nobody else's.
            response.headers[_SESSION_HEADER] = secrets.token_hex(16)
        return response

    def _cancel(self, key: tuple[str, str]) -> None:
        if deadline := self._running.pop(key, None):
            deadline.reschedule(0)

    async def _answer(self, request: Request, body: bytes) -> Response:
        sent: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            sent.append(message)

        # One for each request, since a manager works only inside `run`, and a mounted app has no lifespan for that.
        manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, max_request_body_size=self._api.settings.max_body_bytes
        )
        async with manager.run():
            await manager.handle_request(request.scope, receive, send)
        content = b"".join(message.get("body", b"") for message in sent)
        return Response(content, sent[0]["status"], media_type="application/json")

    @keyless
    async def _schema(self, request: Request) -> Response:
        """What "Use via API" and Hugging Face's own MCP server read."""
        self._functions.require_login(request)
        # No file data, or the page would offer a tool that uploads files for a URL.
        meta = {"file_data_present": False, "mcp_type": "tool"}
        tools = (tool.model_dump(exclude_none=True) for tool in _tools(request))
        return Json([tool | {"meta": meta | {"endpoint_name": tool["name"]}} for tool in tools])

    async def _list_tools(self) -> list[types.Tool]:
        return _tools(self._request)

    async def _call_tool(self, name: str, values: dict[str, Any]) -> types.CallToolResult:
        request = self._request
        key = _call_key(request, self._server.request_context.request_id)
        try:
            async with asyncio.timeout(None) as deadline:
                if _SESSION_HEADER in request.headers:
                    self._running[key] = deadline
                return types.CallToolResult(content=await self._run(name, values, self._functions.client(request)))
        except Exception as error:
            message = "The call was cancelled." if deadline.expired() else explain(error).message
            return types.CallToolResult(content=[_text(message)], isError=True)
        finally:
            self._running.pop(key, None)

    async def _run(self, name: str, values: dict[str, Any], client: Client) -> list[types.ContentBlock]:
        if name == "voices":
            voices = await self._functions.voices(values, client)
            listed = [{"name": voice.name, "language": voice.language, "gender": voice.gender} for voice in voices]
            return [_text(json.dumps(listed, ensure_ascii=False))]
        if name != "speak":
            raise InvalidRequest(f"There is no such tool. The tools are: {', '.join(ARGUMENTS)}.")
        result = await self._functions.speak(values, client)
        wav, settings = result.wav, self._api.settings
        summary = f"It lasts {wav.seconds:.1f} seconds. Its seed is {wav.seed}."
        content: list[types.ContentBlock] = [_text(result.url), _text(" ".join([summary, *wav.notices]))]
        # Here the URL needs credentials, which a client sends to its server and not with a link that it follows.
        if (settings.api_key or settings.auth) and wav.size_bytes <= _MAX_INLINE_BYTES:
            data = base64.b64encode(await asyncio.to_thread(result.path.read_bytes)).decode()
            content.append(types.AudioContent(type="audio", data=data, mimeType="audio/wav"))
        return content

    @property
    def _request(self) -> Request:
        request = self._server.request_context.request
        assert request
        return request


def _tools(request: Request) -> list[types.Tool]:
    """All of them, or those that the address names, as "Use via API" writes it: `?tools=speak`."""
    chosen = request.query_params.get("tools", ",".join(ARGUMENTS)).split(",")
    return [
        types.Tool(name=name, description=_DESCRIPTIONS[name], inputSchema=_input_schema(name))
        for name in ARGUMENTS
        if name in chosen
    ]


def _input_schema(name: str) -> dict[str, Any]:
    """With one plain type for each argument, since some clients cannot read a union."""
    fields, properties = ARGUMENTS[name].model_fields, {}
    for argument, field in fields.items():
        description = f"{field.description}{_CLIP_FORM if argument == 'clip' else ''}"
        default = {} if field.is_required() or field.default is None else {"default": field.default}
        properties[argument] = {"type": _TYPES.get(argument, "string"), "description": description, **default}
    required = [argument for argument, field in fields.items() if field.is_required()]
    return {"type": "object", "properties": properties, "required": required}


def _call_key(request: Request, request_id: object) -> tuple[str, str]:
    return request.headers.get(_SESSION_HEADER, ""), str(request_id)


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)
