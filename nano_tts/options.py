"""The options of one request. Python, the command line and the API all build this object, which validates them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, ParamSpec, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from nano_tts.audio import Part
from nano_tts.errors import InvalidRequest
from nano_tts.text import check_language
from nano_tts.text.markup.pauses import MAX_PAUSE_SECONDS

Mode = Literal["voice_clone", "continuation"]
MAX_FRAMES = 1500
MAX_VOICES = 16
MAX_RETAKES = 10
USUAL_LUFS = -18.0
NO_CLIP = dict.fromkeys(("ref_audio", "ref_start", "ref_duration"))
"""Takes a clip out of some options, with the choice of its part."""
_Name = Annotated[str, Field(max_length=200, pattern=r"\S")]
_Options = ParamSpec("_Options")
_Text_contra = TypeVar("_Text_contra", contravariant=True)
_Result_co = TypeVar("_Result_co", covariant=True)


class Fields(BaseModel):
    """Values from a user. Build it with `parse`, which raises our own error."""

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, where None stands for the default."""
        try:
            return cls.model_validate({name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0]) if fault["loc"] else None
            if fault["type"] == "extra_forbidden":
                message = f"There is no option named {name!r}. The options are: {', '.join(cls.model_fields)}."
            else:
                message = f"{name}: {fault['msg'].replace('Input should', 'the value should')}."
            raise InvalidRequest(message, param=name) from None


class SpeechOptions(Fields):
    """How to speak a text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    voice: str | None = Field(default=None, max_length=200, description="A preset or a saved voice.")
    ref_audio: str | os.PathLike[str] | bytes | None = Field(
        default=None, repr=False, description="A clip to clone. It wins over `voice`."
    )
    ref_start: float | None = Field(
        default=None, ge=0, description="Seconds into the clip at which the part to clone begins."
    )
    ref_duration: float | None = Field(
        default=None, gt=0, description="The length of the part to clone: 1 to 30 seconds, and best under 15."
    )
    ref_text: str | None = Field(
        default=None, max_length=2000, description="The words of the clip, or of its chosen part, for `continuation`."
    )
    cast: Mapping[_Name, _Name] | None = Field(
        default=None,
        max_length=100,
        description="The voice for each speaker: a name that begins a line, as `Alice:` does, or that a voice tag has.",
    )
    mode: Mode = Field(
        default="voice_clone", description="`continuation` carries on from the clip, as if in one breath."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**64, description="The same seed gives the same sound.")
    speed: float = Field(default=1.0, ge=0.25, le=4.0, description="Tempo, with the pitch kept.")
    sentence_pause: float | None = Field(
        default=None, ge=0, le=MAX_PAUSE_SECONDS, description="Seconds of silence to add between sentences."
    )
    paragraph_pause: float | None = Field(
        default=None, ge=0, le=MAX_PAUSE_SECONDS, description="Seconds of silence between paragraphs: 0.6 by default."
    )
    loudness: float | None = Field(
        default=None,
        ge=-40,
        le=-10,
        description="Levels every piece to this many LUFS: -18 with a cast and for a book.",
    )
    word_timestamps: bool = Field(default=False, description="Finds when each word is said, by listening with Whisper.")
    retakes: int | None = Field(
        default=None,
        ge=0,
        le=MAX_RETAKES,
        description="Listens to each piece, and makes a faulty one again up to this often: 2 for a book on MOSS.",
    )
    by_sentence: bool = Field(
        default=False, description="Speaks each sentence on its own, as the page does, so that each has its times."
    )
    language: str | None = Field(default=None, description="Overrides language detection when numbers are spelled out.")
    pronunciations: Mapping[str, str] | None = Field(
        default=None, max_length=10_000, description="Words, and what to say."
    )
    nq: int | None = Field(
        default=None, ge=1, description="Codebooks to use: all by default. Fewer is faster and rougher."
    )
    do_sample: bool = Field(
        default=True, description="False takes the likeliest code, which on long text ends in silence."
    )
    max_new_frames: int | None = Field(
        default=None,
        ge=1,
        le=MAX_FRAMES,
        description="Each piece's ceiling in 80 ms frames, in place of the runaway guards.",
    )
    max_new_tokens: int | None = Field(
        default=None, ge=1, description="Lowers each piece's ceiling, and never raises it."
    )
    initial_codec_chunk_frames: int = Field(
        default=1, ge=0, le=MAX_FRAMES, description="Frames in a stream's first chunk."
    )
    audio_temperature: float = Field(default=0.8, ge=0, le=100, description="0 is greedy.")
    audio_top_k: int = Field(default=25, ge=0, le=1_000_000, description="0 keeps every code.")
    audio_top_p: float = Field(default=0.95, gt=0, le=1)
    audio_repetition_penalty: float = Field(default=1.2, ge=0.01, le=100)
    text_temperature: float = Field(
        default=1.0, ge=0, le=100, description="The `text_` options govern the choice to stop."
    )
    text_top_k: int = Field(default=50, ge=0, le=1_000_000)
    text_top_p: float = Field(default=1.0, gt=0, le=1)
    normalize_text: bool = Field(
        default=True, description="False passes the text on untouched, but for a cast and pronunciations."
    )
    clean_reference: bool = Field(default=True, description="False passes the clip to the model untouched.")

    @property
    def target_lufs(self) -> float | None:
        """The loudness to level to, if any. Voices differ too much for a cast to do without."""
        return USUAL_LUFS if self.loudness is None and self.cast else self.loudness

    @property
    def ref_part(self) -> Part:
        return Part(self.ref_start, self.ref_duration)

    @property
    def is_listened_to(self) -> bool:
        return self.word_timestamps or bool(self.retakes)

    @field_validator("ref_audio", mode="plain")
    @classmethod
    def _path_or_bytes(cls, value: object) -> bytes | Path:
        if isinstance(value, bytes | bytearray | memoryview):
            return value if isinstance(value, bytes) else bytes(value)
        if isinstance(value, str | os.PathLike):
            return Path(value)
        raise InvalidRequest("ref_audio should be the path or the bytes of an audio file.", param="ref_audio")

    @field_validator("voice", "ref_text")
    @classmethod
    def _blank_is_unset(cls, value: str | None) -> str | None:
        return value if value and value.strip() else None

    @field_validator("language")
    @classmethod
    def _known_language(cls, value: str | None) -> str | None:
        code = check_language(value) if value else "auto"
        return None if code == "auto" else code

    @model_validator(mode="after")
    def _has_paragraphs(self) -> Self:
        if self.paragraph_pause is not None and not self.normalize_text:
            message = "paragraph_pause: text that is not normalised is not read for paragraphs. Leave out one of them."
            raise InvalidRequest(message, param="paragraph_pause")
        return self


class _Speaking(Protocol[_Text_contra, _Options, _Result_co]):
    def __call__(self, text: _Text_contra, *_: _Options.args, **options: _Options.kwargs) -> _Result_co: ...


def _with_keywords_of(
    model: Callable[_Options, object],
) -> Callable[[Callable[[Any, _Text_contra], _Result_co]], _Speaking[_Text_contra, _Options, _Result_co]]:
    return lambda method: method  # type: ignore[return-value]


takes_options = _with_keywords_of(SpeechOptions)
"""Shows type checkers and editors the fields of `SpeechOptions` as a method's `**options`."""
