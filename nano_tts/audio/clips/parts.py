"""The part of a recording that a user chose."""

from dataclasses import dataclass
from numbers import Real

from nano_tts.audio.samples import SAMPLE_RATE
from nano_tts.errors import InvalidRequest

ADVISED_MAX_SECONDS = 15
CURE = f"Use 3 to {ADVISED_MAX_SECONDS} seconds of one person speaking."
_MAX_VALUE_SECONDS = 1_000_000


@dataclass(frozen=True)
class Part:
    """`ref_start` and `ref_duration`, in seconds. It is false if neither is given."""

    start: float | None = None
    duration: float | None = None

    def __post_init__(self) -> None:
        for param, value in (("ref_start", self.start), ("ref_duration", self.duration)):
            if value is not None and not (isinstance(value, Real) and 0 <= value <= _MAX_VALUE_SECONDS):
                message = f"{param} should be a number of seconds, from 0 to {_MAX_VALUE_SECONDS:,}."
                raise InvalidRequest(message, param=param)

    def __bool__(self) -> bool:
        return self.start is not None or self.duration is not None

    @property
    def first_sample(self) -> int:
        return round((self.start or 0) * SAMPLE_RATE)

    @property
    def end_sample(self) -> int | None:
        return None if self.duration is None else self.first_sample + round(self.duration * SAMPLE_RATE)

    @property
    def param(self) -> str:
        """The option to blame for it."""
        return "ref_duration" if self.start is None else "ref_start"

    def check_duration(self, least: float, most: float) -> None:
        if self.duration is not None and not least <= self.duration <= most:
            fault = "short" if self.duration < least else "long"
            message = f"A part of {self.duration:g} s is too {fault}: ref_duration can be {least:g} to {most:g}. {CURE}"
            raise InvalidRequest(message, param="ref_duration")

    def refusal(self, fault: str, cure: str = CURE) -> InvalidRequest:
        """The error for a `fault` of what was read, such as "is silent". `cure` is for when that is the whole clip."""
        if not self:
            return InvalidRequest(f"The clip {fault}. {cure}", param="ref_audio")
        end = "on" if self.end_sample is None else f"to {self.end_sample / SAMPLE_RATE:g} s"
        message = f"The part of the clip from {self.start or 0:g} s {end} {fault}."
        return InvalidRequest(f"{message} Choose another part, with ref_start and ref_duration.", param=self.param)


WHOLE = Part()
