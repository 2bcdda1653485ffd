"""A voice, its name and its notes."""

import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from nano_tts.errors import InvalidRequest
from nano_tts.text.markup.speakers import OWN_VOICE

DEFAULT_NAME = "default"
SAVED_SUFFIX = " (saved)"
MAX_NAME_CHARACTERS = 100
_MAX_NOTE_CHARACTERS = 5_000
_MAX_NAMES_SHOWN = 40


class UnknownVoice(InvalidRequest):
    """No voice has this name."""


class VoiceExists(InvalidRequest):
    """The name is in use, and replacing was not asked for."""


@dataclass(frozen=True)
class Voice:
    """A voice that can be asked for by name.

    `notices` says what `add` did to its clip, or why `find` gave it in place of another. One that `is_remote` is kept
    by the server at `api_base`, and cannot be changed from here.
    """

    name: str
    kind: Literal["preset", "saved"]
    language: str | None = None
    gender: str | None = None
    transcript: str | None = None
    notices: tuple[str, ...] = field(default=(), compare=False)
    is_remote: bool = field(default=False, compare=False, repr=False)
    _uid: str | None = field(default=None, compare=False, repr=False)

    @property
    def uid(self) -> str:
        """What a rename leaves alone, and no later voice of the same name has: `kind:random:first name`.

        Only a saved voice has the random part, and not if 0.1.0 saved it.
        """
        return self._uid or f"{self.kind}::{self.name}"

    @property
    def label(self) -> str:
        """The name as a menu shows it: "Junhao (ZH)", or "Me (saved)"."""
        return f"{self.name} ({self.language.upper() if self.kind == 'preset' and self.language else self.kind})"

    def is_called(self, name: str | None) -> bool:
        """Whether `name` is its name or its label."""
        return fold(name or "") in (fold(self.name), fold(self.label))


def fold(name: str) -> str:
    """The form in which names are compared: regardless of case, spacing, and how the letters are encoded."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split())


def is_default(name: str | None) -> bool:
    return fold(name or "") in ("", DEFAULT_NAME)


def checked_name(name: str) -> str:
    """A new voice's name, tidied. Any script and any punctuation will do, since a name never becomes a path."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    categories = {unicodedata.category(character) for character in name}
    if categories <= {"Zs", "Cf", "Mn"}:
        problem = "cannot be empty"
    elif len(name) > MAX_NAME_CHARACTERS:
        problem = f"can have at most {MAX_NAME_CHARACTERS} characters"
    elif categories & {"Cc", "Cs"}:
        problem = "cannot hold control characters"
    elif fold(name) == DEFAULT_NAME:
        problem = f"cannot be {DEFAULT_NAME!r}, which stands for the default voice"
    elif fold(name) == OWN_VOICE:
        problem = f"cannot be {OWN_VOICE}, which in a cast stands for the main voice"
    elif fold(name).endswith(SAVED_SUFFIX):
        problem = "cannot end in (saved), as another voice's label does"
    elif fold(name) in (".", ".."):
        problem = "cannot be one or two dots, which clients drop from a URL"
    else:
        return name
    raise InvalidRequest(f"A voice's name {problem}. Choose another.", param="name")


def checked_note(text: str | None, param: str) -> str | None:
    if text and len(text) > _MAX_NOTE_CHARACTERS:
        raise InvalidRequest(f"{param} can have at most {_MAX_NOTE_CHARACTERS} characters.", param=param)
    # Half a surrogate pair could be stored, but would break every later reply that lists the voice.
    return (text or "").encode(errors="ignore").decode().strip() or None


def unknown_voice(name: str, voices: list[Voice], kind: str = "voice") -> UnknownVoice:
    names = ", ".join(voice.name for voice in voices[:_MAX_NAMES_SHOWN])
    more = f" and {len(voices) - _MAX_NAMES_SHOWN} more" if len(voices) > _MAX_NAMES_SHOWN else ""
    choices = f"Choose from {names}{more}." if voices else "There are none."
    return UnknownVoice(f"There is no {kind} named {name[:MAX_NAME_CHARACTERS]!r}. {choices}", param="voice")
