"""What to send each kind of server, since they refuse different things."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nano_tts.audio import encode
from nano_tts.engines.piece import PieceSpec, PreparedVoice, Relay
from nano_tts.engines.upstream import Profile
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.options import NO_CLIP, SpeechOptions
from nano_tts.voices import UnknownVoice, Voice, VoiceLibrary
from nano_tts.voices.library import default_preset
from nano_tts.voices.transcripts import misfit
from nano_tts.voices.voice import fold, is_default

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
OPENAI_LAYOUT = (24_000, 1)
RAW_FORMATS = ("wav", "pcm")
# vLLM-Omni does not split text, and stops at 30 s. OpenAI refuses more.
MAX_CHARACTERS = {"vllm-omni": 120, "openai": 4096}
_APPLIED_HERE = {"voice", *NO_CLIP, "ref_text", "cast", "loudness", "word_timestamps", "retakes", "by_sentence"}
_APPLIED_HERE |= {"sentence_pause", "paragraph_pause"}
_USUAL_FORMATS = ("mp3", "opus", "aac", "flac", "wav", "pcm")
_FIELDS_TAKEN = {
    "vllm-omni": "input voice ref_audio ref_text language instructions seed speed max_new_tokens response_format "
    "stream_format",
    "openai": "model input voice instructions speed response_format stream_format",
}
_MAX_UNPREPARED_CLIP_BYTES = 2**21


@dataclass(frozen=True, eq=False)
class RemoteVoice(PreparedVoice):
    """`fields` name the voice to a server of the kind that `profile` describes."""

    profile: Profile = field(kw_only=True)
    fields: dict[str, str] = field(kw_only=True, repr=False)
    as_visitor: bool = field(kw_only=True)

    @property
    def nbytes(self) -> int:
        return len(self.fields.get("ref_audio", ""))


def remote_voice(
    options: SpeechOptions, profile: Profile, library: VoiceLibrary, *, language: str, saved: bool
) -> RemoteVoice:
    """The server's own voice where it has the one that is meant, and otherwise our clip."""
    clip, name, transcript = options.ref_audio, options.voice, options.ref_text
    fields, notices = {"voice": name} if name else {}, ()
    source = _our_voice(name, profile, library, language, saved) if clip is None else clip
    if profile.kind == "openai":
        if source is not None:
            message = "OpenAI's API cannot clone a voice. Choose one of its own, such as alloy."
            raise InvalidRequest(message, param="voice" if clip is None else "ref_audio")
        fields["voice"] = "alloy" if is_default(name) else fold(name or "")
    elif isinstance(source, bytes) and _goes_as_it_is(source, options, profile):
        fields["ref_audio"] = _data_url(source)
    elif source is not None:
        reference = library.reference(source, clean=options.clean_reference, part=options.ref_part)
        channels = 1 if profile.kind == "vllm-omni" else 2
        fields["ref_audio"] = _data_url(encode(reference.samples, "wav", channels=channels))
        transcript = (None if misfit(transcript, reference.clip) else transcript) or reference.transcript
        name, notices = source.name if isinstance(source, Voice) else None, reference.notices  # type: ignore[assignment]
    elif profile.kind == "nano-tts" and is_default(name) and options.mode == "voice_clone":
        # Named here, or it would choose afresh for each sentence that it is sent.
        presets = [voice for voice in profile.voices if voice.kind == "preset"]
        if chosen := _named(default_preset(language), presets) or next(iter(presets), None):
            name = fields["voice"] = chosen.name
    if transcript:
        fields["ref_text"] = transcript
    return RemoteVoice(None if clip else name, notices=notices, profile=profile, fields=fields, as_visitor=not saved)


def requests_for(piece: PieceSpec, voice: RemoteVoice) -> Iterator[tuple[dict[str, Any], Relay | None]]:
    """The bodies to try, best first, each with the relay if its reply may be passed on.

    Only a WAV's header is sure to say what samples are. A server that streams no WAV may say it in its reply's headers,
    and failing that it is asked for a whole WAV, which is slower to begin.
    """
    relay = piece.relay if piece.relay and _can_relay(piece.relay, piece, voice.profile) else None
    yield (first := _request_body(piece, voice, relay)), relay
    if first["response_format"] == "wav" and voice.profile.kind != "nano-tts":
        relay = relay if relay and relay.format == "pcm" else None
        body = _request_body(piece, voice, relay)
        yield body | {"response_format": "pcm"}, relay
        if voice.profile.kind != "openai":
            yield {name: value for name, value in body.items() if name != "stream_format"} | {"stream": False}, relay


def _can_relay(relay: Relay, piece: PieceSpec, profile: Profile) -> bool:
    """Whether the server can make just what the client asked for. For wav and pcm, its reply has the last word."""
    is_raw, has_speed = relay.format in RAW_FORMATS, piece.options.speed != 1
    if profile.kind == "nano-tts":
        return True
    # Another server's events do not say what their samples are.
    if relay.as_events or relay.format not in _USUAL_FORMATS or (relay.layout and is_raw and has_speed):
        return False
    if profile.kind == "openai":
        return relay.layout in (None, OPENAI_LAYOUT)
    if profile.kind == "vllm-omni" and relay.streamed:
        return is_raw and not has_speed
    return profile.kind == "other" or is_raw or (relay.format != "aac" and not relay.layout)


def _request_body(piece: PieceSpec, voice: RemoteVoice, relay: Relay | None) -> dict[str, Any]:
    """Only fields that were checked here. Without `relay`, it asks for a stream, whose speed we change ourselves."""
    kind = voice.profile.kind
    unsent = _APPLIED_HERE if relay else _APPLIED_HERE | {"speed"}
    body = piece.options.model_dump(exclude_unset=True, exclude_none=True, exclude=unsent)
    body |= relay.fields if relay else {"stream": True}
    if relay and relay.layout and kind == "nano-tts":
        body["sample_rate"], body["channels"] = relay.layout
    body |= voice.fields | {"input": piece.text, "seed": piece.seed}
    body["response_format"] = relay.format if relay else "pcm"
    if body["response_format"] == "pcm" and kind != "nano-tts":
        body["response_format"] = "wav"
    # vLLM-Omni takes `stream` alone to mean events, and OpenAI's API knows only `stream_format`.
    if not relay or (relay.streamed and (body.get("stream") or kind != "other")):
        body.setdefault("stream_format", "audio")
    elif not relay.streamed:
        body.pop("stream_format", None)
    if kind == "openai" and not body.get("model", "").startswith(OPENAI_MODELS):
        body["model"] = OPENAI_MODELS[-1]
    if kind == "vllm-omni":
        body["seed"] %= 2**63
    return {name: body[name] for name in _FIELDS_TAKEN[kind].split() if name in body} if kind in _FIELDS_TAKEN else body


def _goes_as_it_is(clip: bytes, options: SpeechOptions, profile: Profile) -> bool:
    """A part is cut here, since a server that does not know those options would ignore them."""
    return len(clip) <= _MAX_UNPREPARED_CLIP_BYTES and profile.kind != "vllm-omni" and not options.ref_part


def _our_voice(name: str | None, profile: Profile, library: VoiceLibrary, language: str, saved: bool) -> Voice | None:
    ours, theirs = _named(name, library.list(saved=saved)), _named(name, profile.voices)
    if ours and ours.kind == "saved":
        return ours
    if theirs and (saved or theirs.kind != "saved"):
        return None
    if profile.kind == "vllm-omni" and profile.needs_clips:
        return library.find(name, language=language, saved=saved)
    if theirs:
        raise UnknownVoice(f"There is no voice named {name!r}.", param="voice")
    if not (ours and profile.needs_clips):
        return None
    try:
        library.reference(ours)
    except ModelUnavailable:  # A preset that we cannot fetch. Its name may still mean something there.
        return None
    return ours


def _named(name: str | None, voices: list[Voice]) -> Voice | None:
    return next((voice for voice in voices if fold(name or "") in (fold(voice.name), fold(voice.label))), None)


def _data_url(clip: bytes) -> str:
    media_type = "audio/wav" if clip.startswith(b"RIFF") else "application/octet-stream"
    return f"data:{media_type};base64,{base64.b64encode(clip).decode()}"
