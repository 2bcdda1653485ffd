"""Requests as clients send them, and the defaults that depend on which client it is."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from nano_tts.audio import FORMATS, decode_data_url
from nano_tts.engines.dialects import OPENAI_LAYOUT, OPENAI_MODELS
from nano_tts.engines.piece import Relay
from nano_tts.errors import InvalidRequest
from nano_tts.limits import Allowance
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server.delivery import Delivery
from nano_tts.server.errors import TooLarge
from nano_tts.settings import Settings
from nano_tts.text import Granularity, parse_pronunciations
from nano_tts.voices import ClipDigest

MAX_RETAKES = 3
_MAX_LIST_CHARACTERS = 200_000  # It is parsed on the event loop.
_MOSS_REPOSITORY = re.compile(r"/moss-[^/]*$", re.IGNORECASE)  # As vLLM-Omni's clients name the model.


class AudioFields(Fields):
    """The fields that every route which speaks takes, beside those of `SpeechOptions`."""

    model: str | None = Field(None, description="Any name. It selects the defaults, and never the engine.")
    instructions: str | None = Field(None, description="Accepted and unused.")
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm", "mulaw", "alaw"] | None = Field(
        None,
        description="mp3 under OpenAI's defaults. Else pcm (16-bit, little-endian) if asked to stream, or wav.",
    )
    sample_rate: int | None = Field(
        None, description="48000 by default, 24000 for pcm under OpenAI's defaults, and 8000 for mulaw and alaw."
    )
    channels: int | None = Field(
        None, description="1 is the mean of both. By default 2 where the rate's default is 48000, and else 1."
    )
    # Only the count, since a WebSocket keeps its fields for as long as it is open.
    clip_count: Annotated[int, BeforeValidator(lambda given: len(_clips(given)))] = Field(
        0, validation_alias="ref_audio", exclude=True
    )

    @field_validator("response_format", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @property
    def names_openai(self) -> bool:
        return self.model in OPENAI_MODELS or (self.model or "").startswith(OPENAI_MODELS[-1])

    @property
    def has_openai_defaults(self) -> bool:
        return self.names_openai

    @property
    def notices(self) -> list[str]:
        return ["ref_audio has several clips. A voice is cloned from one, so the first was used."] * (
            self.clip_count > 1
        )

    def _output(self, *, asks_to_stream: bool) -> tuple[str, int, int]:
        """The format, rate and channels."""
        format = self.response_format or ("mp3" if self.has_openai_defaults else "pcm" if asks_to_stream else "wav")
        rate, channels = FORMATS[format].layout()
        if self._assumes_openai_layout(format):
            rate, channels = min((rate, channels), OPENAI_LAYOUT)
        return (
            format,
            rate if self.sample_rate is None else self.sample_rate,
            channels if self.channels is None else self.channels,
        )

    def _assumes_openai_layout(self, format: str) -> bool:
        """OpenAI's clients cannot be told a rate or channels. A format with a header tells their decoders."""
        return self.names_openai or (self.has_openai_defaults and format == "pcm")


class SpeechFields(AudioFields):
    input: str = Field(description="The text to speak.")
    stream: bool | None = Field(None, description="True streams any format, and false none.")
    stream_format: Literal["audio", "sse"] | None = Field(None, description="Stream raw bytes, or events.")
    realtime: bool = Field(
        True,
        exclude=True,
        description="False is for a stream that nobody plays as it arrives. Live streams then go first.",
    )

    @property
    def has_openai_defaults(self) -> bool:
        """Whether this may be one of OpenAI's clients, whose users give it whatever model name they like."""
        has_other_fields = self.clip_count or (self.stream, self.sample_rate, self.channels) != (None, None, None)
        return self.names_openai or not (has_other_fields or not self.model or _MOSS_REPOSITORY.search(self.model))

    def delivery(self) -> Delivery:
        asks_to_stream = self.stream_format is not None if self.stream is None else self.stream
        format, rate, channels = self._output(asks_to_stream=asks_to_stream)
        # OpenAI's clients never ask, so a format whose header needs no size streams unless told not to.
        streams_anyway = self.stream is None and format != "flac" and (format != "wav" or self.names_openai)
        streamed = asks_to_stream or streams_anyway
        as_events = streamed and self.stream_format == "sse"
        return Delivery(format, rate, channels, streamed, as_events, may_be_silent=self.has_openai_defaults)

    def relay(self, delivery: Delivery) -> Relay:
        """What the remote engine must know, to pass another server's bytes on where they are just what was asked."""
        fields = self.model_dump(exclude_none=True, exclude={"input"})
        is_fixed = self._assumes_openai_layout(delivery.format) or bool(fields.keys() & {"sample_rate", "channels"})
        layout = (delivery.sample_rate, delivery.channels) if is_fixed else None
        return Relay(fields, delivery.format, delivery.streamed, delivery.as_events, layout)


class SessionFields(AudioFields):
    split_granularity: Granularity = Field("sentence", description="Where text is cut.")
    stream_audio: bool = Field(False, description="Send each sentence's audio as it is made, not once it is whole.")
    lead_in_ms: int = Field(0, ge=0, le=10_000, description="Silence before each sentence.")
    trailing_ms: int = Field(0, ge=0, le=10_000, description="Silence after each sentence.")

    def delivery(self) -> Delivery:
        return Delivery(*self._output(asks_to_stream=self.stream_audio), streamed=self.stream_audio)


class CancelFields(Fields):
    played_ms: float | None = Field(None, ge=0, allow_inf_nan=False, description="How much the client has played.")
    utterance_index: int | None = Field(None, description="The utterance that it was playing.")


def read_options(body: Mapping[str, Any], settings: Settings, *, by_digest: bool = False) -> SpeechOptions:
    """The `SpeechOptions` in a body. Unknown fields are ignored, and a clip is never a path or a URL.

    With `by_digest` it may be named by its hash, which is only for speech that begins at once.
    """
    values = {name: body.get(name) for name in SpeechOptions.model_fields}
    voice = body.get("voice", body.get("speaker"))  # vLLM-Omni takes either name.
    values["voice"] = voice.get("id", voice) if isinstance(voice, dict) else voice
    if isinstance(listed := values["pronunciations"], str):
        if len(listed) > _MAX_LIST_CHARACTERS:
            message = f"A list of pronunciations can have up to {_MAX_LIST_CHARACTERS:,} characters."
            raise InvalidRequest(f"{message} Send only those that the text needs.", param="pronunciations")
        values["pronunciations"] = parse_pronunciations(listed) or None
    if isinstance(seed := values["seed"], int) and -(2**63) <= seed < 0:
        values["seed"] = seed % 2**64  # vLLM-Omni's seeds are signed.
    if clips := _clips(values.pop("ref_audio")):
        if not isinstance(clips[0], str):
            raise InvalidRequest("ref_audio should be a string: a base64 data URL.", param="ref_audio")
        digest = ClipDigest.named(clips[0]) if by_digest else None
        values["ref_audio"] = digest or checked_clip(decode_data_url(clips[0]), settings, "ref_audio")
    options = SpeechOptions.parse(values)
    if (options.retakes or 0) > MAX_RETAKES:
        raise InvalidRequest(f"retakes: the value should be at most {MAX_RETAKES} over the API.", param="retakes")
    return options


def _clips(ref_audio: object) -> list[object]:
    """vLLM-Omni takes one clip, or a list of them."""
    return [clip for clip in (ref_audio if isinstance(ref_audio, list) else [ref_audio]) if clip not in (None, "")]


def checked_clip(clip: bytes, settings: Settings, param: str) -> bytes:
    if len(clip) > settings.max_clip_bytes:
        raise TooLarge(f"The clip is over {settings.max_clip_mb:g} MB. Ten seconds of speech is enough.", param=param)
    return clip


def check_length(characters: int, settings: Settings) -> None:
    if characters > settings.max_characters:
        raise InvalidRequest(
            f"The text has {characters:,} characters, and the limit is {settings.max_characters:,}. Send it in parts.",
            param="input",
        )


def growth_allowance(characters: int, settings: Settings) -> Allowance:
    """What pronunciations may add to a text of this length, which is refused if it is too long already."""
    check_length(characters, settings)
    message = f"With its pronunciations, the text has over {settings.max_characters:,} characters. Send it in parts."
    return Allowance(settings.max_characters - characters, message, param="input")
