"""`/v1/realtime`: OpenAI's Realtime protocol, as speech only. A response is its input text, spoken word for word."""

from fastapi import APIRouter, WebSocket

from nano_tts.server.api import Api
from nano_tts.server.realtime.connection import Connection


def add_routes(router: APIRouter, api: Api) -> None:
    @router.websocket("/v1/realtime")
    async def realtime(socket: WebSocket) -> None:
        await Connection(socket, api).serve(subprotocol="realtime")
