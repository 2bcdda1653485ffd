"""Requests as clients send them, and the defaults that depend on which client it is."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from nano_tts.audio import FORMATS, decode_data_url
from nano_tts.engines.dialects import OPENAI_LAYOUT, OPENAI_MODELS
from nano_tts.engines.segment import Relay
from nano_tts.errors import InvalidRequest
from nano_tts.limits import Allowance
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server.delivery import Delivery
from nano_tts.server.errors import TooLarge
from nano_tts.settings import Settings
from nano_tts.text import Granularity, parse_pronunciations

MAX_RETAKES = 3
_MAX_LIST_CHARACTERS = 200_000  # It is parsed on the event loop.


class AudioFields(Fields):
    """The fields that every route which speaks takes, beside those of `SpeechOptions`."""

    model: str | None = Field(None, description="Any name. OpenAI's names select 24 kHz mono, and mp3 by default.")
    instructions: str | None = Field(None, description="Accepted and unused.")
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm", "mulaw", "alaw"] | None = Field(
        None, description="By default pcm (16-bit, little-endian) when streaming is asked for, else wav."
    )
    sample_rate: int | None = Field(None, description="48000 by default, and 8000 for mulaw and alaw.")
    channels: int | None = Field(None, description="2 by default, and 1 for mulaw and alaw. 1 is the mean of both.")

    @field_validator("response_format", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    def is_openai(self, settings: Settings) -> bool:
        """Whether OpenAI's defaults apply. Its clients cannot be told a rate or channels, and assume their own."""
        return (
            settings.openai_defaults or self.model in OPENAI_MODELS or (self.model or "").startswith(OPENAI_MODELS[-1])
        )

    def _layout(self, settings: Settings, *, asks_to_stream: bool) -> tuple[str, int, int]:
        """The format, rate and channels."""
        is_openai = self.is_openai(settings)
        format = self.response_format or ("mp3" if is_openai else "pcm" if asks_to_stream else "wav")
        rate, channels = min(FORMATS[format].layout(), OPENAI_LAYOUT) if is_openai else FORMATS[format].layout()
        return (
            format,
            rate if self.sample_rate is None else self.sample_rate,
            channels if self.channels is None else self.channels,
        )


class SpeechFields(AudioFields):
    input: str = Field(description="The text to speak.")
    stream: bool | None = Field(None, description="True streams any format, and false none.")
    stream_format: Literal["audio", "sse"] | None = Field(None, description="Stream raw bytes, or events.")
    realtime: bool = Field(
        True,
        exclude=True,
        description="False has a stream give way to listeners, and made with its pieces side by side.",
    )

    def delivery(self, settings: Settings) -> Delivery:
        asks_to_stream = self.stream_format is not None if self.stream is None else self.stream
        format, rate, channels = self._layout(settings, asks_to_stream=asks_to_stream)
        # OpenAI's clients never ask, so a format whose header needs no size streams unless told not to.
        streams_anyway = self.stream is None and format != "flac" and (format != "wav" or self.is_openai(settings))
        return Delivery(format, rate, channels, streamed=asks_to_stream or streams_anyway)

    def relay(self, settings: Settings) -> Relay:
        delivery, fields = self.delivery(settings), self.model_dump(exclude_none=True, exclude={"input"})
        is_counted_on = self.is_openai(settings) or bool(fields.keys() & {"sample_rate", "channels"})
        layout = (delivery.sample_rate, delivery.channels) if is_counted_on else None
        as_events = delivery.streamed and self.stream_format == "sse"
        return Relay(fields, delivery.format, delivery.streamed, as_events, layout)


class SessionFields(AudioFields):
    split_granularity: Granularity = Field("sentence", description="Where text is cut.")
    stream_audio: bool = Field(False, description="Send each sentence's audio as it is made, not once it is whole.")
    lead_in_ms: int = Field(0, ge=0, le=10_000, description="Silence before each sentence.")
    trailing_ms: int = Field(0, ge=0, le=10_000, description="Silence after each sentence.")

    def delivery(self, settings: Settings) -> Delivery:
        return Delivery(*self._layout(settings, asks_to_stream=self.stream_audio), streamed=self.stream_audio)


def read_options(body: Mapping[str, Any], settings: Settings) -> SpeechOptions:
    """The `SpeechOptions` in a body. Unknown fields are ignored, and a clip is only ever inline data."""
    values = {name: body.get(name) for name in SpeechOptions.model_fields}
    voice = body.get("voice", body.get("speaker"))  # vLLM-Omni takes either name.
    values["voice"] = voice.get("id", voice) if isinstance(voice, dict) else voice
    if isinstance(listed := values["pronunciations"], str):
        if len(listed) > _MAX_LIST_CHARACTERS:
            message = f"A list of pronunciations can have up to {_MAX_LIST_CHARACTERS:,} characters."
            raise InvalidRequest(f"{message} Send only those that the text needs.", param="pronunciations")
        values["pronunciations"] = parse_pronunciations(listed) or None
    clip = values.pop("ref_audio")
    if clip is not None and clip != "":
        if not isinstance(clip, str):
            raise InvalidRequest("ref_audio should be a string: a base64 data URL.", param="ref_audio")
        values["ref_audio"] = checked_clip(decode_data_url(clip), settings, "ref_audio")
    options = SpeechOptions.parse(values)
    if (options.retakes or 0) > MAX_RETAKES:
        raise InvalidRequest(f"retakes: the value should be at most {MAX_RETAKES} over the API.", param="retakes")
    return options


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
