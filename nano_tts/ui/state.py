"""What the page asks of the server every few seconds."""

import asyncio
import secrets
from dataclasses import asdict

from fastapi import APIRouter, Request, Response

from nano_tts.disk_cache import digest
from nano_tts.engines.base import EngineHealth
from nano_tts.listening import whisper
from nano_tts.server import UNCACHED, Api, Json, caller_of, describe, is_owner, keyless
from nano_tts.ui.workers import Workers


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    tts, settings, instance = api.tts, api.settings, secrets.token_hex(8)
    guards = [name for name, secret in (("login", settings.auth), ("key", settings.api_key)) if secret]

    @router.get("/studio/state")
    @keyless
    async def get_state(request: Request) -> Response:
        """How loading is going, and then what the engine and this visitor can do."""
        owner = is_owner(request)
        if error := caller_of(request).refusal:
            return Json({"error": describe(error), "guards": guards}, 401, UNCACHED | {"www-authenticate": "Bearer"})
        health, voices_stamp = await asyncio.to_thread(look_around, owner)
        status, info = tts.status, tts.status.info
        state = {
            "state": status.state,
            "message": status.message,
            "fraction": status.fraction,
            "engine": info and asdict(info) | {"unsupported": info.unsupported | health.unsupported},
            "problem": health.problem,
            "fetching": whisper.download_status,
            "owner": owner,
            "guards": guards,
            "can_save": owner and not settings.api_base,
            "voices_stamp": voices_stamp,
            "instance": instance,
            "limits": {"characters": settings.max_characters, "clip_bytes": settings.max_clip_bytes},
        }
        return Json(state, headers=UNCACHED)

    def look_around(owner: bool) -> tuple[EngineHealth, str]:
        """How the engine is, and a stamp of all that this caller's list of voices is made from."""
        engine = tts.host.loaded_engine
        health = engine.health(saved=owner) if engine else EngineHealth()
        sources = (instance, owner, engine and engine.info.name, health.voices)
        return health, digest(sources, tts.voices.stamp(saved=owner))
