"""Listing, saving, editing and deleting voices. One reply fits what OpenAI, vLLM-Omni and Open WebUI expect."""

import time
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import AliasChoices, Field
from starlette.concurrency import run_in_threadpool

from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server.api import Api
from nano_tts.server.caller import caller_of
from nano_tts.server.errors import NotFound
from nano_tts.server.routing import UNCACHED, Json, bounded, keyless, parse_object, route_twice
from nano_tts.voices import UnknownVoice, Voice

_FORM = {
    "required": ["audio_sample", "name"],
    "properties": {
        "audio_sample": {"type": "string", "format": "binary", "description": "A recording, in any common format."},
        "name": {"type": "string", "description": "In any script. Case does not matter."},
        "ref_text": {"type": "string", "description": "The recording's transcript."},
        "ref_start": {"type": "number", "description": "Where the part to keep begins, in seconds."},
        "ref_duration": {"type": "number", "description": "The length of the part to keep, in seconds."},
        "clean_reference": {"type": "boolean", "default": True, "description": "False trims nothing from it."},
        "consent": {"type": "string", "description": "A note of the speaker's permission, kept with the voice."},
        "replace": {"type": "boolean", "default": False, "description": "Take over a name that is in use."},
    },
}
_FORM_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")
_CLIP_OPTIONS = ("ref_start", "ref_duration", "clean_reference")
_MAX_EDIT_BYTES = 2**17


class _Edit(Fields):
    """What is left out stays as it is."""

    name: str | None = Field(None, validation_alias=AliasChoices("name", "new_name"), description="The new name.")
    ref_text: str | None = Field(None, description="The new transcript. An empty one clears it.")
    replace: bool = Field(False, description="Take over a name that is in use.")


_EDIT = {"requestBody": {"content": {"application/json": {"schema": _Edit.model_json_schema()}}}}


def add_routes(router: APIRouter, api: Api) -> None:
    tts = api.tts

    @route_twice(router, "GET", "/audio/voices")
    @keyless
    async def list_voices(request: Request) -> Response:
        """The voices that the engine can speak with, the default first. Only the owner sees saved voices."""
        caller = caller_of(request)
        if not caller.refusal:
            found = await api.voices(owner=caller.is_owner)
        else:
            # Open WebUI sends no key here. It gets our own presets, and cannot set the model loading.
            is_ours = tts.status.state == "ready" and not tts.config.api_base
            found = await run_in_threadpool(tts.speakable_voices if is_ours else tts.voices.available, saved=False)
        voices = [_describe(voice) for voice in found]
        saved = [voice for voice in voices if voice["kind"] == "saved"]
        listing = {
            "voices": voices,
            "uploaded_voices": saved,
            "damaged_voices": await run_in_threadpool(tts.voices.damaged) if caller.is_owner else [],
            "unsupported": info.unsupported if (info := tts.status.info) else {},
        }
        return Json(listing, headers=UNCACHED)

    @route_twice(
        router, "POST", "/audio/voices", {"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}}
    )
    async def create_voice(request: Request) -> Response:
        """Save a recording as a voice. `notices` says what was done to it."""
        caller_of(request).require_owner("change its saved voices")
        clip, form = await api.read_clip(request, "audio_sample")
        options = SpeechOptions.parse({name: form.get(name) or None for name in _CLIP_OPTIONS})
        try:
            voice = await run_in_threadpool(
                tts.voices.add,
                form.get("name", ""),
                clip,
                ref_text=form.get("ref_text", ""),
                **{name: getattr(options, name) for name in _CLIP_OPTIONS},
                consent=form.get("consent", ""),
                replace=form.get("replace", "").lower() in ("true", "1", "on"),
            )
        except InvalidRequest as error:
            error.param = "audio_sample" if error.param == "ref_audio" else error.param
            raise
        return _saved(voice, created_at=int(time.time()))

    @route_twice(router, "PATCH", "/audio/voices/{name:path}", _EDIT)
    async def edit_voice(request: Request, name: str) -> Response:
        """Rename a saved voice, change its transcript, or both. The fields may also come as a form."""
        caller_of(request).require_owner("change its saved voices")
        async with api.watch():
            edit = _Edit.parse(await _read_fields(bounded(request, _MAX_EDIT_BYTES)))
        if edit.name is None and edit.ref_text is None:
            raise InvalidRequest("There is nothing to change. Send a new name, a new ref_text, or both.", param="name")
        try:
            voice = await run_in_threadpool(
                tts.voices.edit, name, new_name=edit.name, ref_text=edit.ref_text, replace=edit.replace
            )
        except UnknownVoice as error:
            raise not_here(error) from None
        return _saved(voice)

    @route_twice(router, "DELETE", "/audio/voices/{name:path}")
    async def delete_voice(request: Request, name: str) -> Response:
        """Delete a saved voice."""
        caller_of(request).require_owner("change its saved voices")
        try:
            await run_in_threadpool(tts.voices.remove, name)
        except UnknownVoice as error:
            raise not_here(error) from None
        return Json({"id": name, "deleted": True, "success": True})

    def not_here(error: UnknownVoice) -> NotFound:
        if (info := tts.status.info) and info.name == "remote":
            cure = f"That voice is not saved here. The voices of the server at {info.device} can be changed only there."
            return NotFound(cure, param="name")
        return NotFound(error.message, param="name")


async def _read_fields(request: Request) -> Mapping[str, Any]:
    """A form, or JSON whatever its content type says: `curl -d` calls everything a form."""
    body = await request.body()
    if body.lstrip().startswith(b"{") or not request.headers.get("content-type", "").lower().startswith(_FORM_TYPES):
        return parse_object(body, "The request body")
    async with request.form(max_files=0, max_fields=16) as form:
        return dict(form)


def _saved(voice: Voice, **more: Any) -> Response:
    described = _describe(voice) | more | {"notices": voice.notices}
    return Json(described | {"object": "audio.voice", "type": "audio_sample", "success": True, "voice": described})


def _describe(voice: Voice) -> dict[str, Any]:
    return {
        "id": voice.name,
        "uid": voice.uid,
        "name": voice.name,
        "label": voice.label,
        "kind": voice.kind,
        "language": voice.language,
        "gender": voice.gender,
        "ref_text": voice.transcript,
        "editable": voice.kind == "saved" and not voice.is_remote,
    }
