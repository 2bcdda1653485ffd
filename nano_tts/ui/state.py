"""What the page asks of the server every few seconds."""

from dataclasses import asdict

from fastapi import APIRouter, Request, Response

from nano_tts.server.access import Role
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import Json
from nano_tts.ui.chores import Chores


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    tts, settings, access = gateway.tts, gateway.settings, gateway.access

    @router.get("/studio/state")
    async def get_state(request: Request) -> Response:
        """How loading is going, and then what the engine and this visitor can do."""
        owner = await access.admit(request) is Role.OWNER
        status = tts.status
        state = {
            "state": status.state,
            "message": status.message,
            "fraction": status.fraction,
            "engine": status.info and asdict(status.info),
            "can_save": owner and not settings.api_base,
            "limits": {"characters": settings.max_characters, "clip_bytes": settings.max_clip_bytes},
        }
        return Json(state, headers={"cache-control": "no-store"})
