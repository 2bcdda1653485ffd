"""The page's routes for voices and clips: hearing one, and having it ready before Generate."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.background import BackgroundTask

from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, encode
from nano_tts.errors import NanoTTSError
from nano_tts.options import SpeechOptions
from nano_tts.server.access import Role
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import Json, bounded
from nano_tts.stream import Load
from nano_tts.ui.chores import Chores

_PREVIEW_SENTENCE = "Hello, this is how I sound."


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    tts, settings, access = gateway.tts, gateway.settings, gateway.access

    @router.get("/studio/preview")
    async def preview(request: Request, voice: str) -> Response:
        """A voice's own clip. Another server's voices have none here, so they say a sentence."""

        def make(owner: bool) -> bytes:
            if settings.api_base:
                options = SpeechOptions.parse({"voice": voice})
                return encode(tts.start(_PREVIEW_SENTENCE, options, saved_voices=owner).join().samples, "wav")
            library = tts.voices
            return encode(library.reference(library.find(voice, saved=owner)).samples, "wav", channels=1)

        async with chores.admit(request) as owner:
            clip = await asyncio.to_thread(make, owner)
        return Response(clip, media_type=FILE_FORMATS["wav"].media_type, headers={"cache-control": "no-store"})

    @router.post("/studio/clip")
    async def check_clip(request: Request) -> Response:
        """What cloning will do to a clip, or why it cannot be used, as soon as it is chosen."""
        async with chores.admit(request) as owner:
            data = await bounded(request, settings.max_clip_bytes).body()
            reference = await asyncio.to_thread(tts.voices.reference, data)
        summary = {"seconds": len(reference.samples) / SAMPLE_RATE, "notices": reference.notices}
        return Json(summary, background=BackgroundTask(rehearse, owner, ref_audio=data))

    @router.post("/studio/chosen")
    async def chosen(request: Request, voice: str) -> Response:
        """Told when a voice is chosen in the menu."""
        owner = await access.admit(request) is Role.OWNER
        return Response(status_code=204, background=BackgroundTask(rehearse, owner, voice=voice))

    def rehearse(owner: bool, **voice: str | bytes) -> None:
        """Make one frame in a voice while its user types, since on a CPU a new voice takes most of a second."""
        info = tts.status.info
        if info and (info.name, info.device) == ("moss", "cpu") and tts.load == Load():
            with suppress(NanoTTSError):  # Generate will meet the same fault, and show it.
                options = SpeechOptions.parse({**voice, "max_new_frames": 1})
                tts.start(_PREVIEW_SENTENCE, options, realtime=False, saved_voices=owner).join()
