"""Shares out the voices at hand, so that those who talk to each other sound apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from nano_tts.casting.speeches import Character
from nano_tts.text.markup.speakers import FIRST_PERSON, UNKNOWN, name_key
from nano_tts.voices import Voice

_MAX_VOICES = 12  # A request can have 16, and the user may add some.
_LINES_PER_EXCHANGE = 20  # One voice on both sides of a talk is far worse than one voice in two scenes.


def choose_voices(
    characters: Sequence[Character],
    order: Sequence[str],
    voices: Sequence[Voice],
    language: str,
    narrator: str | None,
    chosen: Mapping[str, str],
) -> tuple[str | None, dict[str, str]]:
    """The narrator's voice and the cast, for `characters` with the most lines first.

    `order` has each line's speaker. The user chose the last two.
    """
    # A saved voice is a real person's, of no known gender, so it takes a part only when it is given one.
    presets = [voice for voice in voices if voice.kind == "preset"] or list(voices)
    spoken = ([voice for voice in presets if voice.language == code] for code in (language, "en"))
    pool = next(filter(None, spoken), presets)[:_MAX_VOICES]
    if not pool:
        return narrator, dict(chosen)
    named = [each for each in characters if each.name not in (UNKNOWN, FIRST_PERSON)]
    own_gender = next((each.gender for each in characters if each.name == FIRST_PERSON), None)
    # With one man's voice, Watson must leave it to Holmes, or most of the book would be in one voice.
    is_needed = bool(named) and named[0].gender == own_gender and sum(each.gender == own_gender for each in pool) == 1
    narrator = narrator or _spare(pool, None if is_needed else own_gender).name
    free = [voice for voice in pool if not voice.is_called(narrator)] or pool

    given = {name_key(name): voice for name, voice in chosen.items()}
    cast = {each.name: given[key] for each in characters if (key := name_key(each.name)) in given}
    unused = [voice for voice in free if not any(map(voice.is_called, cast.values()))]
    if UNKNOWN in order and UNKNOWN not in cast and len(unused) > len({voice.gender for voice in unused}):
        # In a character's voice, a line that may be anyone's would often be in the wrong one.
        free.remove(spare := _spare(unused, None))
        cast[UNKNOWN] = spare.name

    exchanges = Counter(frozenset(pair) for pair in pairwise(order))
    holders = defaultdict[str, list[Character]](list)
    for character in sorted(named, key=lambda each: (each.name not in cast, -len(each.lines))):
        if character.name not in cast:
            fitting = [voice for voice in free if character.gender in (None, voice.gender)]
            fitting = fitting or [voice for voice in pool if voice.gender == character.gender] or free
            costs = {
                voice.name: sum(
                    len(other.lines) + _LINES_PER_EXCHANGE * exchanges[frozenset((character.name, other.name))]
                    for other in holders[name_key(voice.name)]
                )
                for voice in fitting
            }
            cast[character.name] = min(costs, key=costs.__getitem__)
        holders[name_key(cast[character.name])].append(character)
    if UNKNOWN in order and UNKNOWN not in cast:
        # None could be spared. It takes one that is left over, or else the one that is likeliest to be right.
        lines = {voice.name: sum(len(each.lines) for each in holders[name_key(voice.name)]) for voice in free}
        cast[UNKNOWN] = max(lines, key=lambda name: (not lines[name], lines[name]))
    in_order = {each.name: cast[each.name] for each in characters if each.name in cast}
    return narrator, in_order | {
        name: voice for name, voice in chosen.items() if name_key(name) not in map(name_key, cast)
    }


def _spare(voices: Sequence[Voice], gender: str | None) -> Voice:
    """One of this gender, or else of the commoner one."""
    counts = Counter(voice.gender for voice in voices)
    wanted = gender if gender and counts[gender] else counts.most_common(1)[0][0]
    return next(voice for voice in voices if voice.gender == wanted)
