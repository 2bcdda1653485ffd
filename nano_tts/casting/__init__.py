"""From a book to a script: who speaks each quotation, and in which voice. It needs no engine, model or network."""

from nano_tts.casting.script import Casting, cast_document
from nano_tts.casting.speeches import Character, Line, characters_in

__all__ = ["Casting", "Character", "Line", "cast_document", "characters_in"]
