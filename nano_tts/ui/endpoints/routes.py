"""The routes that Gradio's Python and JavaScript clients use, and those that its guide gives for curl."""

import asyncio
import json
from collections.abc import AsyncGenerator, Hashable
from contextlib import aclosing
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import UploadFile

from nano_tts.errors import InvalidRequest
from nano_tts.server.errors import NotFound
from nano_tts.server.routing import FORM_OVERHEAD_BYTES, UNCACHED, ApiRoute, Json, bounded, parse_object, read_json
from nano_tts.server.schema import checked_clip
from nano_tts.server.supervisor import LiveResponse
from nano_tts.ui.endpoints.calls import UNHEARD_SECONDS, Calls, News, Outcome
from nano_tts.ui.endpoints.functions import ARGUMENTS, RESULT_KEEP_SECONDS, Client, Functions

_MAX_CANCEL_BYTES = 2**12
_MAX_SESSION_HASH_CHARACTERS = 200


class GradioRoutes:
    """`router` holds them. `names` has each endpoint's name by the `fn_index` that the page's config gives it."""

    def __init__(self, functions: Functions, names: dict[int, str]) -> None:
        self._functions = functions
        self._gateway = functions.gateway
        self._names = names
        self._calls = Calls()
        self.router = router = APIRouter(prefix="/gradio_api", route_class=ApiRoute, include_in_schema=False)
        router.post("/upload")(self._upload)
        router.api_route("/file={name:path}", methods=["GET", "HEAD"])(self._file)
        router.post("/queue/join")(self._join)
        router.get("/queue/data")(self._session_news)
        router.post("/cancel")(self._cancel)
        router.post("/reset")(self._cancel)
        router.post("/call/v2/{name}")(self._call_by_name)
        router.post("/call/{name}")(self._call_by_position)
        router.get("/call/v2/{name}/{event_id}")(self._call_news)
        router.get("/call/{name}/{event_id}")(self._call_news)

    async def _upload(self, request: Request) -> Response:
        await self._functions.admit(request)
        settings = self._gateway.settings
        max_bytes = settings.max_clip_bytes + FORM_OVERHEAD_BYTES
        upload, declared = bounded(request, max_bytes), request.headers.get("content-length", "")
        with self._functions.clips.adding(int(declared) if declared.isdecimal() else max_bytes) as path:
            supervisor = self._gateway.supervisor
            # It holds room from its first byte, so it may not take for ever.
            async with supervisor.watch(), supervisor.sending(), upload.form(max_files=1, max_fields=0) as form:
                if not isinstance(clip := form.get("files"), UploadFile):
                    raise InvalidRequest("Send the clip as the multipart file named files.", param="files")
                content = checked_clip(await clip.read(), settings, "files")
            with path.open("wb") as file:
                await asyncio.to_thread(file.write, content)
        return Json([path.name])

    async def _file(self, request: Request, name: str) -> Response:
        await self._functions.admit(request)
        if not (path := self._functions.results.find(name)):
            raise NotFound(f"No result has this name. Each is kept for up to {RESULT_KEEP_SECONDS // 60} minutes.")
        return FileResponse(path, media_type="audio/wav", headers=UNCACHED)

    async def _join(self, request: Request) -> Response:
        client, body = await self._read(request)
        index, session_hash = body.get("fn_index"), body.get("session_hash")
        if not isinstance(index, int) or index not in self._names:
            raise InvalidRequest(f"fn_index should be one of {list(self._names)}, as /config has.", param="fn_index")
        if not isinstance(session_hash, str) or not 0 < len(session_hash) <= _MAX_SESSION_HASH_CHARACTERS:
            raise InvalidRequest("session_hash should be a random string, such as a UUID.", param="session_hash")
        name = self._names[index]
        return self._begin(name, _named(name, body), client, (client.role, session_hash))

    async def _call_by_name(self, request: Request, name: str) -> Response:
        client, body = await self._read(request)
        return self._begin(_known(name), body, client)

    async def _call_by_position(self, request: Request, name: str) -> Response:
        client, body = await self._read(request)
        return self._begin(name, _named(_known(name), body), client)

    async def _cancel(self, request: Request) -> Response:
        await self._functions.admit(request)
        self._calls.drop(str((await read_json(request, _MAX_CANCEL_BYTES)).get("event_id")))
        return Json({"success": True})

    async def _session_news(self, request: Request) -> Response:
        # The client chooses its hash. With the role in the key, even a poor one keeps the owner's calls from visitors.
        key = (await self._functions.admit(request)).role, request.query_params.get("session_hash")
        return await self._stream(_session_events(self._calls.listen(key, linger=True)))

    async def _call_news(self, request: Request, event_id: str) -> Response:
        await self._functions.admit(request)
        if not self._calls.can_listen(event_id):
            raise NotFound(f"No call with this id is waiting. Ask for a result once, within {UNHEARD_SECONDS} seconds.")
        return await self._stream(_call_events(self._calls.listen(event_id)))

    async def _read(self, request: Request) -> tuple[Client, dict[str, Any]]:
        client = await self._functions.admit(request)
        return client, parse_object(await self._functions.read_body(request), "The request body")

    def _begin(self, name: str, values: dict[str, Any], client: Client, key: Hashable | None = None) -> Response:
        return Json({"event_id": self._calls.begin(partial(self._run, name, values, client), key)})

    async def _run(self, name: str, values: dict[str, Any], client: Client) -> Outcome:
        async with self._gateway.supervisor.watch():
            if name == "voices":
                return Outcome([[voice.name for voice in await self._functions.voices(values, client)]])
            result = await self._functions.speak(values, client)
        file_data = {
            "path": result.path.name,
            "url": result.url,
            "size": result.entry.size_bytes,
            "orig_name": "speech.wav",
            "mime_type": "audio/wav",
            "is_stream": False,
            "meta": {"_type": "gradio.FileData"},
        }
        return Outcome([file_data], result.entry.report.notices)

    async def _stream(self, events: AsyncGenerator[bytes, None]) -> Response:
        headers = {"content-type": "text/event-stream; charset=utf-8"}
        return LiveResponse(await anext(events), events, headers, self._gateway.supervisor)


def _known(name: str) -> str:
    if name not in ARGUMENTS:
        raise NotFound(f"There is no such endpoint. The endpoints are: {', '.join(ARGUMENTS)}.")
    return name


def _named(name: str, body: dict[str, Any]) -> dict[str, Any]:
    """The arguments in a body that lists them by position. Those left off the end keep their defaults."""
    names, data = list(ARGUMENTS[name].model_fields), body.get("data")
    if not isinstance(data, list) or len(data) > len(names):
        raise InvalidRequest(f"data should be a list of the arguments: [{', '.join(names)}].", param="data")
    return dict(zip(names, data, strict=False))


async def _session_events(session: AsyncGenerator[News | None, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(session):
        async for news in session:
            if news is None:
                yield _message("heartbeat")
            elif (outcome := news.outcome) is None:
                yield _message("process_starts", event_id=news.event_id)
            else:
                for notice in outcome.notices:
                    yield _message("log", event_id=news.event_id, log=notice, level="warning", title="Notice")
                output = {"error": outcome.error} if outcome.error else {"data": outcome.data}
                yield _message("process_completed", event_id=news.event_id, output=output, success=not outcome.error)
    yield _message("close_stream")


async def _call_events(call: AsyncGenerator[News | None, None]) -> AsyncGenerator[bytes, None]:
    outcome = Outcome(error="The call was cancelled.")
    async with aclosing(call):
        # The call is now ours to cancel. Scripts expect a quick result on the first line, so nothing is sent yet.
        await anext(call)
        yield b""
        async for news in call:
            if news is None:
                yield _event("heartbeat", None)
            elif news.outcome:
                outcome = news.outcome
    yield _event("error", {"error": outcome.error}) if outcome.error else _event("complete", outcome.data)


def _message(kind: str, **fields: Any) -> bytes:
    return f"data: {json.dumps({'msg': kind, **fields})}\n\n".encode()


def _event(kind: str, data: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps(data)}\n\n".encode()
