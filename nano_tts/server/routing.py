"""What every route needs: a refusal for those without access, errors in one shape, and bodies read up to a limit."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Message

from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.server.caller import COPIES, caller_of
from nano_tts.server.errors import ClientGone, TooLarge, Unauthorized, error_object, explain

UNCACHED = {"cache-control": "no-store"}
_FORM_OVERHEAD_BYTES = 2**16  # What a multipart form may add to the size of its file.
_LINGER_SECONDS = 5
_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])


class Json(JSONResponse):
    """JSON in ASCII, which can carry any text that a client sent, lone surrogates included."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


class ApiRoute(APIRoute):
    """Refuses a caller without access, and answers any error as `{"error": {...}}`.

    Use it as `APIRouter(route_class=ApiRoute)`.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, is_keyless = super().get_route_handler(), hasattr(self.endpoint, "is_keyless")

        async def handle(request: Request) -> Response:
            try:
                if not (is_keyless and isinstance(caller_of(request).refusal, Unauthorized)):
                    caller_of(request).require_access()
                return await handler(request)
            except ClientDisconnect:
                return response_for(ClientGone())
            except HTTPException as error:
                return error_response(error.status_code, error.detail)
            except RequestValidationError as error:
                fault = error.errors()[0]
                return error_response(400, f"{fault['loc'][-1]}: {fault['msg']}.", str(fault["loc"][-1]))
            except Exception as error:
                # Under no other name, which would outlive the block and keep the request's body in a cycle.
                return response_for(explain(error))

        async def handle_and_linger(request: Request) -> Response:
            """An HTTP/1.0 connection closes with the reply. If nginx is still sending, it turns that into a 502."""
            has_more = request.scope.get("http_version") == "1.0"

            async def receive() -> Message:
                nonlocal has_more
                message = await request.receive()
                has_more = has_more and message.get("more_body", False)
                return message

            response = await handle(Request(request.scope, receive))
            if has_more:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        while has_more:
                            await receive()
            return response

        return handle_and_linger


def keyless(endpoint: _Endpoint) -> _Endpoint:
    """Let a caller with no key or login reach an `ApiRoute`, as a visitor. Other sites' pages are still refused."""
    vars(endpoint)["is_keyless"] = True
    return endpoint


def route_twice(
    router: APIRouter, method: str, path: str, openapi_extra: dict[str, Any] | None = None
) -> Callable[[_Endpoint], _Endpoint]:
    """Route `path` under `/v1` for clients, and under `/proxy/v1` for the page."""

    def add(endpoint: _Endpoint) -> _Endpoint:
        router.add_api_route(f"/v1{path}", endpoint, methods=[method], openapi_extra=openapi_extra)
        router.add_api_route(f"/proxy/v1{path}", endpoint, methods=[method], include_in_schema=False)
        return endpoint

    return add


def error_response(status: int, message: str, param: str | None = None) -> Response:
    headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}.get(status)
    return Json({"error": error_object(status, message, param)}, status, headers)


def misdirected(status: int) -> Response:
    """The reply to a path that no route has (404), or to a method that its route does not take (405)."""
    return error_response(status, f"{HTTPStatus(status).phrase}. The routes are listed at /docs.")


def response_for(error: NanoTTSError) -> Response:
    response = error_response(error.status, error.message, error.param)
    if error.retry_after:
        response.headers["retry-after"] = error.retry_after
    return response


def bounded(request: Request, max_bytes: int, *, is_kept: bool = True) -> Request:
    """`request` with a body that is refused as soon as it is known to pass `max_bytes`, or the room in memory.

    A body holds room only as it comes, so that a promise costs the others nothing. One that is not kept holds none.
    """
    memory, received = caller_of(request).memory, 0

    def checked(size_bytes: int) -> int:
        if size_bytes > max_bytes:
            raise TooLarge(f"The request is over {max_bytes / 2**20:.1f} MB. Send a smaller clip, or less text.")
        return COPIES * size_bytes * is_kept

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        memory.resize(checked(received))
        return message

    if (declared := request.headers.get("content-length", "")).isdecimal():
        memory.check(checked(int(declared)))
    return Request(request.scope, receive)


async def read_upload(request: Request, name: str, max_bytes: int) -> tuple[bytes, dict[str, str]]:
    """A multipart form's one file, which is called `name`, and its other fields."""
    request, clip = bounded(request, max_bytes + _FORM_OVERHEAD_BYTES), None
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        parser = MultiPartParser(request.headers, request.stream(), max_files=1, max_fields=16)
        parser.spool_max_size = max_bytes + _FORM_OVERHEAD_BYTES  # It is counted as memory, so it stays there.
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise InvalidRequest(error.message) from None
        clip = form.get(name)
    if not isinstance(clip, UploadFile):
        raise InvalidRequest(f"Send the clip as the multipart file {name}.", param=name)
    with clip.file:
        return await clip.read(), {field: value for field, value in form.items() if isinstance(value, str)}


async def read_json(request: Request, max_bytes: int) -> dict[str, Any]:
    """The body as a JSON object, whatever its content type says: `curl -d` sends the wrong one."""
    body = await bounded(request, max_bytes).body()
    caller_of(request).count_values(body)
    return parse_object(body, "The request body")


def parse_object(data: str | bytes, what: str) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{what} is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest(f"{what} should be a JSON object.")
    return value
