"""A piece needs nothing but itself to be spoken, so any two can be made in any order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nano_tts.options import SpeechOptions
from nano_tts.voices import Reference


@dataclass(frozen=True, eq=False)
class PreparedVoice:
    """A voice as an engine needs it. A clip has no `name`, and of its recording only the excerpt is here."""

    name: str | None = None
    language: str | None = None
    reference: Reference | None = None
    transcript: str = ""
    notices: tuple[str, ...] = ()

    @property
    def nbytes(self) -> int:
        return self.reference.samples.nbytes if self.reference else 0


@dataclass(frozen=True)
class Relay:
    """What a client asked for, so that another server's bytes can be passed on where they are just that.

    `fields` are the request's own, checked. `layout` is the rate and channels, if the client counts on them.
    """

    fields: Mapping[str, Any]
    format: str
    streamed: bool
    as_events: bool
    layout: tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class PieceSpec:
    """`text` is what the model gets, `source` the same words before normalising, and `span` where they were typed.

    Its edges are faded where it `follows` other sound or `is_followed` by more.
    """

    text: str = field(repr=False)
    source: str = field(repr=False)
    span: tuple[int, int]
    voice: PreparedVoice
    language: str
    seed: int
    options: SpeechOptions = field(repr=False)
    follows: bool = False
    is_followed: bool = False
    relay: Relay | None = field(default=None, repr=False)
