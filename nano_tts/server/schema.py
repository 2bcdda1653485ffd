"""Requests as clients send them, and the defaults that depend on which client it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator

from nano_tts.audio import SAMPLE_RATE, decode_data_url
from nano_tts.audio.formats import checked_format
from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server.errors import TooLarge
from nano_tts.server.settings import Settings

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
_OPENAI_SAMPLE_RATE = 24_000


@dataclass(frozen=True)
class Output:
    """How a take is delivered. One that is not `streamed` has true sizes in its header."""

    format: str
    sample_rate: int
    channels: int
    streamed: bool
    lead_in_ms: int = 0
    trailing_ms: int = 0

    def __post_init__(self) -> None:
        checked_format(self.format, self.sample_rate, self.channels)


class AudioFields(Fields):
    """The fields that every route which speaks takes, beside those of `SpeechOptions`."""

    model: str | None = Field(None, description="Any name. OpenAI's names select 24 kHz mono, and mp3 by default.")
    instructions: str | None = Field(None, description="Accepted and unused.")
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] | None = Field(
        None, description="By default pcm (16-bit, little-endian) when streaming is asked for, else wav."
    )
    sample_rate: int | None = Field(None, description="48000 by default.")
    channels: int | None = Field(None, description="2 by default. 1 is the mean of both.")

    @field_validator("response_format", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @property
    def is_openai(self) -> bool:
        return self.model in OPENAI_MODELS or (self.model or "").startswith("gpt-4o-mini-tts")

    def _layout(self, *, asks_to_stream: bool) -> tuple[str, int, int]:
        """The format, rate and channels. OpenAI's clients cannot be told the last two, and assume their own."""
        usual_format = "pcm" if asks_to_stream else "wav"
        format, rate, channels = ("mp3", _OPENAI_SAMPLE_RATE, 1) if self.is_openai else (usual_format, SAMPLE_RATE, 2)
        return (
            self.response_format or format,
            rate if self.sample_rate is None else self.sample_rate,
            channels if self.channels is None else self.channels,
        )


class SpeechFields(AudioFields):
    input: str = Field(description="The text to speak.")
    stream: bool | None = Field(None, description="True streams any format, and false none.")
    stream_format: Literal["audio", "sse"] | None = Field(None, description="Stream raw bytes, or events.")

    def output(self) -> Output:
        asks_to_stream = self.stream_format is not None if self.stream is None else self.stream
        format, rate, channels = self._layout(asks_to_stream=asks_to_stream)
        # OpenAI's clients never ask, so a format whose header needs no size streams unless told not to.
        streams_anyway = self.stream is None and format != "flac" and (format != "wav" or self.is_openai)
        return Output(format, rate, channels, streamed=asks_to_stream or streams_anyway)


class SessionFields(AudioFields):
    split_granularity: Literal["sentence", "clause", "none"] = Field("sentence", description="Where text is cut.")
    stream_audio: bool = Field(False, description="Send each sentence's audio as it is made, not once it is whole.")
    lead_in_ms: int = Field(0, ge=0, le=10_000, description="Silence before each sentence.")
    trailing_ms: int = Field(0, ge=0, le=10_000, description="Silence after each sentence.")

    def output(self) -> Output:
        layout = self._layout(asks_to_stream=self.stream_audio)
        return Output(*layout, self.stream_audio, self.lead_in_ms, self.trailing_ms)


@dataclass(frozen=True)
class Order:
    """A text to speak and all else about it. `saved_voices` says that it comes from the owner."""

    text: str
    options: SpeechOptions
    output: Output
    saved_voices: bool


def read_options(body: Mapping[str, Any], settings: Settings) -> SpeechOptions:
    """The `SpeechOptions` in a body. Unknown fields are ignored, and a clip is only ever inline data."""
    values = {name: body.get(name) for name in SpeechOptions.model_fields}
    voice = body.get("voice", body.get("speaker"))  # vLLM-Omni takes either name.
    values["voice"] = voice.get("id", voice) if isinstance(voice, dict) else voice
    clip = values.pop("ref_audio")
    if clip is not None and clip != "":
        if not isinstance(clip, str):
            raise InvalidRequest("ref_audio should be a string: a base64 data URL.", param="ref_audio")
        values["ref_audio"] = checked_clip(decode_data_url(clip), settings, "ref_audio")
    return SpeechOptions.parse(values)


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
