"""The page's routes for voices and clips: hearing one, and having it ready before Generate."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from starlette.background import BackgroundTask

from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, Clip, Part, encode
from nano_tts.audio.clips.cleaning import NO_SPEECH
from nano_tts.audio.clips.parts import ADVISED_MAX_SECONDS
from nano_tts.audio.clips.survey import best_part, waveform
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import SpeechOptions
from nano_tts.server import UNCACHED, Api, Json, bounded, caller_of, is_owner
from nano_tts.ui.workers import Workers
from nano_tts.voices import ClipDigest, UnknownVoice, VoiceLibrary

_PREVIEW_SENTENCE = "Hello, this is how I sound."
_CLIP_OPTIONS = ("ref_start", "ref_duration", "clean_reference")


@dataclass(frozen=True)
class _Choice:
    """The `clip` that a request with this recording and part will get."""

    recording: bytes
    part: Part
    is_cleaned: bool
    is_proposed: bool
    clip: Clip


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    tts, settings = api.tts, api.settings

    @router.get("/studio/preview")
    async def preview(request: Request, voice: str) -> Response:
        """A voice's own clip. One that has none here, such as another server's or the model's own, says a sentence."""

        def make(owner: bool) -> bytes:
            if not settings.api_base:
                with suppress(UnknownVoice):
                    return encode(tts.voices.reference(tts.voices.find(voice, saved=owner)).samples, "wav", channels=1)
            options = SpeechOptions.parse({"voice": voice})
            return encode(tts.start(_PREVIEW_SENTENCE, options, is_visitor=not owner).join().samples, "wav")

        return _wav(await workers.run(request, make, is_owner(request)))

    @router.post("/studio/clip")
    async def check_clip(request: Request, peaks: bool = True) -> Response:
        """Which part of a clip will be cloned and what is done to it, or why it cannot be used."""
        owner, choice = is_owner(request), await choose(request)
        outline = await workers.decode(request, waveform, choice.recording) if peaks else None
        clip, part, info = choice.clip, choice.part, tts.status.info
        is_prepared_here = info and info.name == "moss"
        summary = {
            "total_seconds": outline and outline.seconds,
            "peaks": outline and outline.peaks,
            "start": clip.place.start,
            "duration": clip.place.duration,
            "proposed": choice.is_proposed,
            "seconds": len(clip.samples) / SAMPLE_RATE,
            "notices": [notice for notice in clip.notices if notice != NO_SPEECH],
            "digest": await workers.run(request, ClipDigest.name_of, choice.recording) if is_prepared_here else None,
            "warning": None if clip.has_speech else NO_SPEECH,
        }
        voice = {"ref_audio": choice.recording, "ref_start": part.start, "ref_duration": part.duration}
        return Json(summary, background=BackgroundTask(warm_voice, owner, clean_reference=choice.is_cleaned, **voice))

    @router.post("/studio/clip/sound")
    async def clip_sound(request: Request) -> Response:
        """What the model will get."""
        return _wav(await workers.run(request, encode, (await choose(request)).clip.samples, "wav"))

    @router.get("/studio/voice-name")
    async def voice_name(request: Request, name: str) -> Response:
        """Which voice, if any, saving under a name would replace."""
        caller_of(request).require_owner("change its saved voices")
        return Json({"taken_by": await asyncio.to_thread(tts.voices.taken_by, name)}, headers=UNCACHED)

    @router.post("/studio/chosen")
    async def chosen(request: Request, voice: str) -> Response:
        """Told when a voice is chosen in the menu."""
        return Response(status_code=204, background=BackgroundTask(warm_voice, is_owner(request), voice=voice))

    async def choose(request: Request) -> _Choice:
        options = SpeechOptions.parse({name: request.query_params.get(name) or None for name in _CLIP_OPTIONS})
        recording = await bounded(request, settings.max_clip_bytes).body()
        return await workers.decode(request, _choose, tts.voices, recording, options)

    def warm_voice(owner: bool, **voice: object) -> None:
        """Make one frame in a voice while its user types, since on a CPU a new voice takes most of a second."""
        info, load = tts.status.info, tts.load
        if info and (info.name, info.device) == ("moss", "cpu") and load.active < (info.max_streams if owner else 1):
            with suppress(NanoTTSError):  # Generate will meet the same fault, and show it.
                options = SpeechOptions.parse({**voice, "max_new_frames": 1})
                tts.start(_PREVIEW_SENTENCE, options, realtime=False, is_visitor=not owner).join()


def _choose(library: VoiceLibrary, recording: bytes, options: SpeechOptions) -> _Choice:
    """The part that was asked for. If none was and the recording is long, its best part."""

    def choice(part: Part, *, is_proposed: bool) -> _Choice:
        clip = library.reference(recording, clean=options.clean_reference, part=part).clip
        return _Choice(recording, part, options.clean_reference, is_proposed, clip)

    def proposal() -> _Choice | None:
        with suppress(InvalidRequest):
            if not options.ref_part and (part := best_part(recording)):
                return choice(part, is_proposed=True)
        return None

    try:
        asked = choice(options.ref_part, is_proposed=False)
    except InvalidRequest:  # It may be too long to use untouched, or silent for its first minutes.
        if proposed := proposal():
            return proposed
        raise
    is_long = asked.clip.shortened or len(asked.clip.samples) > ADVISED_MAX_SECONDS * SAMPLE_RATE
    return (is_long and proposal()) or asked


def _wav(content: bytes) -> Response:
    return Response(content, media_type=FILE_FORMATS["wav"].media_type, headers=UNCACHED)
