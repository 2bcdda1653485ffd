"""What a client of OpenAI's Realtime protocol sends, as far as it bears on speech. Other fields are ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from nano_tts.engines.dialects import OPENAI_LAYOUT
from nano_tts.errors import InvalidRequest
from nano_tts.options import SpeechOptions
from nano_tts.server.delivery import Delivery
from nano_tts.voices.voice import DEFAULT_NAME

TAKES_NO_AUDIO = "This server only speaks, and takes no audio input. Send text."
_G711 = {"audio/pcmu": "mulaw", "audio/pcma": "alaw"}
_G711_RATE = 8000
_MAX_PARTS = 256


def _only(*allowed: object, reason: str) -> AfterValidator:
    def check(value: object) -> object:
        if value not in allowed:
            raise ValueError(reason)
        return value

    return AfterValidator(check)


_Listening = Annotated[object, _only(reason=TAKES_NO_AUDIO)]
_Beta = Annotated[object, _only(reason="This field is from the protocol's beta. Use audio.output.")]
_Id = Annotated[str, Field(max_length=512)]
_Metadata = Annotated[dict[Annotated[str, Field(max_length=64)], _Id], Field(max_length=16)]


class _Model(BaseModel):
    @classmethod
    def parse(cls, event: dict[str, Any]) -> Self:
        """As OpenAI does, an error names the whole path of the field at fault."""
        try:
            return cls.model_validate(event)
        except ValidationError as error:
            fault = error.errors()[0]
            path = ".".join(map(str, fault["loc"]))[:200]
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "The value should")
            raise InvalidRequest(f"{path}: {reason.rstrip('.')}.", param=path) from None

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: object) -> object:
        if not isinstance(values, dict):
            raise ValueError("The value should be an object.")
        return {name: values[name] for name in cls.model_fields if values.get(name) is not None}


class _Format(_Model):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int = OPENAI_LAYOUT[0]


class Output(_Model):
    """How to speak. `seed` and `language` are our own."""

    format: _Format = _Format()
    voice: Annotated[str, BeforeValidator(lambda given: given.get("id") if isinstance(given, dict) else given)] = (
        DEFAULT_NAME
    )
    speed: float = 1.0
    seed: int | None = None
    language: _Id | None = None

    def updated(self, changes: "Output") -> Self:
        return self.model_copy(update={name: getattr(changes, name) for name in changes.model_fields_set})

    def options(self) -> SpeechOptions:
        return SpeechOptions.parse(self.model_dump(exclude={"format"}))

    def delivery(self) -> Delivery:
        law = _G711.get(self.format.type)
        return Delivery(law or "pcm", _G711_RATE if law else self.format.rate, 1, streamed=True, may_be_silent=True)

    def describe(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude={"format": {"rate"}} if self.format.type in _G711 else None)


class _Input(_Model):
    transcription: _Listening = None
    turn_detection: _Listening = None


class _Audio(_Model):
    input: _Input = _Input()
    output: Output = Output()


class _Content(_Model):
    type: Annotated[object, _only("input_text", "output_text", reason="This server only speaks text that it is sent.")]
    text: str


class Item(_Model):
    type: Annotated[object, _only("message", reason="This server only speaks messages, and has no tools.")] = "message"
    id: _Id | None = None
    role: Literal["user", "assistant", "system", "developer"] = "user"
    content: list[_Content] = Field(max_length=_MAX_PARTS)

    @property
    def texts(self) -> list[str]:
        """What there is to say in it. Instructions are never read out."""
        return [part.text for part in self.content if self.role in ("user", "assistant")]


class _Config(_Model):
    """What a session and a response both have."""

    audio: _Audio = _Audio()
    output_modalities: Annotated[object, _only(["audio"], reason='This server only speaks. Ask for ["audio"].')] = None
    tools: Annotated[object, _only([], reason="This server only speaks, and cannot call tools.")] = None
    voice: _Beta = None
    output_audio_format: _Beta = None


class _Session(_Config):
    type: Annotated[object, _only("realtime", reason=TAKES_NO_AUDIO)] = None


class _Response(_Config):
    input: list[Item] | None = Field(default=None, max_length=_MAX_PARTS)
    metadata: _Metadata | None = None


class SessionUpdate(_Model):
    session: _Session


class ItemCreate(_Model):
    item: Item


class ResponseCreate(_Model):
    response: _Response = _Response()


class ResponseCancel(_Model):
    response_id: _Id | None = None
