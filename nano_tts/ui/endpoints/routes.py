"""The routes that Gradio's Python and JavaScript clients use, and those that its guide gives for curl."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from nano_tts.errors import InvalidRequest
from nano_tts.server import UNCACHED, ApiRoute, Json, NotFound, caller_of, is_owner, parse_object, read_json
from nano_tts.ui.endpoints.calls import UNHEARD_SECONDS, Calls, News, Outcome
from nano_tts.ui.endpoints.functions import ARGUMENTS, RESULT_KEEP_SECONDS, Client, Functions

_CALL_BYTES = 2**18  # What a call counts for, beside its arguments.
_MAX_CANCEL_BYTES = 2**12
_MAX_SESSION_HASH_CHARACTERS = 200


class GradioRoutes:
    """`router` holds them. `names` has each endpoint's name by the `fn_index` that the page's config gives it."""

    def __init__(self, functions: Functions, names: dict[int, str]) -> None:
        self._functions = functions
        self._api = functions.api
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
        clip, _ = await self._api.read_clip(request, "files")
        with self._functions.clips.adding(owner=is_owner(request)) as file:
            file.reserve(len(clip))
            await asyncio.to_thread(file.path.write_bytes, clip)
        return Json([file.path.name])

    async def _file(self, name: str) -> Response:
        if not (path := self._functions.results.find(name.removesuffix(".wav"))):
            raise NotFound(f"No result has this name. Each is kept for up to {RESULT_KEEP_SECONDS // 60} minutes.")
        return FileResponse(path, media_type="audio/wav", headers=UNCACHED)

    async def _join(self, request: Request) -> Response:
        body = await self._read(request)
        index, session_hash = body.get("fn_index"), body.get("session_hash")
        if not isinstance(index, int) or index not in self._names:
            raise InvalidRequest(f"fn_index should be one of {list(self._names)}, as /config has.", param="fn_index")
        if not isinstance(session_hash, str) or not 0 < len(session_hash) <= _MAX_SESSION_HASH_CHARACTERS:
            raise InvalidRequest("session_hash should be a random string, such as a UUID.", param="session_hash")
        name = self._names[index]
        return self._begin(request, name, _named(name, body), session_hash)

    async def _call_by_name(self, request: Request, name: str) -> Response:
        return self._begin(request, _known(name), await self._read(request))

    async def _call_by_position(self, request: Request, name: str) -> Response:
        return self._begin(request, name, _named(_known(name), await self._read(request)))

    async def _cancel(self, request: Request) -> Response:
        body = await read_json(request, _MAX_CANCEL_BYTES)
        self._calls.cancel(str(body.get("event_id")), owner=is_owner(request))
        return Json({"success": True})

    async def _session_news(self, request: Request) -> Response:
        key = is_owner(request), request.query_params.get("session_hash", "")
        return await self._api.event_stream(_session_events(self._calls.listen(key, linger=True)))

    async def _call_news(self, request: Request, event_id: str) -> Response:
        if not self._calls.can_listen(key := (is_owner(request), event_id)):
            raise NotFound(f"No call with this id is waiting. Ask for a result once, within {UNHEARD_SECONDS} seconds.")
        return await self._api.event_stream(_call_events(self._calls.listen(key)))

    async def _read(self, request: Request) -> dict[str, Any]:
        return parse_object(await self._functions.read_body(request), "The request body")

    def _begin(self, request: Request, name: str, values: dict[str, Any], session_hash: str | None = None) -> Response:
        client, size_bytes = self._functions.client(request), _CALL_BYTES + caller_of(request).memory.amount
        caller_of(request).memory.release()  # What it sent now belongs to the call, which outlasts the request.
        memory = self._api.account.hold("memory_bytes", size_bytes, owner=client.is_owner)
        return Json({"event_id": self._calls.begin(partial(self._run, name, values, client), memory, session_hash)})

    async def _run(self, name: str, values: dict[str, Any], client: Client) -> Outcome:
        async with self._api.watch():
            if name == "voices":
                return Outcome([[voice.name for voice in await self._functions.voices(values, client)]])
            result = await self._functions.speak(values, client)
        file_data = {
            "path": result.name,
            "url": result.url,
            "size": result.wav.size_bytes,
            "orig_name": "speech.wav",
            "mime_type": "audio/wav",
            "is_stream": False,
            "meta": {"_type": "gradio.FileData"},
        }
        return Outcome([file_data], result.wav.notices)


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
