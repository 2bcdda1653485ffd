"""Casts a document, and writes it as a script."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from nano_tts.casting.attribution import name_speakers
from nano_tts.casting.characters import Person, find_people, gender_of
from nano_tts.casting.paragraphs import paragraphs_of, with_labels
from nano_tts.casting.quotations import Quotation, find_quotations
from nano_tts.casting.speeches import Character, grouped, speeches
from nano_tts.casting.utterances import read_chapter
from nano_tts.casting.vocabulary import Vocabulary
from nano_tts.casting.voices import choose_voices
from nano_tts.documents import Document
from nano_tts.documents.plain import chapter_mark
from nano_tts.errors import InvalidRequest
from nano_tts.text import speakers_in
from nano_tts.text.languages.tracking import main_language
from nano_tts.text.markup.escapes import unescape
from nano_tts.text.markup.markdown import FENCE, HEADING
from nano_tts.text.markup.speakers import FIRST_PERSON, TAG, UNKNOWN, label_of, name_key
from nano_tts.voices import Voice

_MAX_CAST = 100  # What a request takes. One place is kept for those who are not known.
_MAX_UNUSUAL_NAMES = 80
_MAX_ALIASES_SHOWN = 4


@dataclass(frozen=True)
class Casting:
    document: Document  # With its speakers tagged, and with a voice and a cast.
    characters: tuple[Character, ...]  # With the most lines first.
    unusual_names: tuple[str, ...]

    def script(self, cover_name: str | None = None) -> str:
        """Markdown that reads back as `document`. Its cover is the file of this name beside it."""
        document = self.document
        fields = {"title": document.title, "author": document.author, "cover": cover_name, "voice": document.voice}
        lines = [_entry(key, value) for key, value in fields.items() if value]
        lines.append("cast:  # A name and its voice. Those whose speaker is not known are marked ?.")
        notes = {each.name: _note(each) for each in self.characters}
        lines += (f"  {_entry(name, voice)}  # {notes.get(name, 'no lines')}" for name, voice in document.cast.items())
        if FIRST_PERSON in notes and FIRST_PERSON not in document.cast:
            lines.append(f"  # {FIRST_PERSON}, the narrator, has the voice above: {notes[FIRST_PERSON]}")
        lines.append("pronunciations:  # Spell a name as it sounds. One that is left blank is said as it is written.")
        readings = dict.fromkeys(self.unusual_names, "") | dict(document.pronunciations)
        lines += (f"  {_entry(word, reading)}" for word, reading in readings.items())
        body = "".join(
            chapter_mark(chapter.title) * (len(document.chapters) > 1) + _as_source(chapter.text).rstrip() + "\n\n"
            for chapter in document.chapters
        )
        return "\n".join(["---", *lines, "---", "", body[:-1]])


def cast_document(
    document: Document, voices: Sequence[Voice], *, voice: str | None = None, cast: Mapping[str, str] | None = None
) -> Casting:
    """Find who speaks, and give each one of `voices`. `voice` and `cast` win, and then what the document has."""
    if document.cues:
        raise InvalidRequest("Subtitles need no script. Speak them as they are, and give their speakers a cast.")
    language, chosen = main_language(document.plain_text), document.recast(cast)
    chapters = with_labels([paragraphs_of(chapter.text) for chapter in document.chapters])
    vocabulary = Vocabulary([chapter.text for chapter in document.chapters])
    marked = _marked_speakers(chapters, voices, chosen)
    keys = set(map(name_key, marked))
    prose = [[text if _is_prose(text, keys) else "" for text in paragraphs] for paragraphs in chapters]
    found = [find_quotations(paragraphs, language) for paragraphs in prose]
    if language == "en":
        speakers = name_speakers(list(zip(prose, found, strict=True)), vocabulary)
    else:
        speakers = [[None] * len(quotations) for quotations in found]

    names = _names(Counter(filter(None, (each for chapter in speakers for each in chapter))), [*chosen, *marked])
    tagged = [
        replace(chapter, text=_tagged(paragraphs, quotations, [names.get(each, UNKNOWN) for each in own]))
        for chapter, paragraphs, quotations, own in zip(document.chapters, chapters, found, speakers, strict=True)
    ]
    document = replace(document, chapters=tuple(replace(chapter, plain_text=chapter.text) for chapter in tagged))
    members = [*marked, *names.values()]
    spoken = list(speeches(document, [*members, UNKNOWN]))
    people = {name: person for person, name in names.items() if person}
    if marked and language == "en":
        people = _people_of_a_play(chapters, vocabulary) | people
    characters = tuple(_described_as(each, people.get(each.name)) for each in grouped(spoken, members))
    voice, full = choose_voices(
        characters, [name for name, _ in spoken], voices, language, voice or document.voice, chosen
    )
    # All German nouns have capitals.
    unusual = tuple(islice(vocabulary.unusual_names(), 0 if language == "de" else _MAX_UNUSUAL_NAMES))
    return Casting(replace(document, voice=voice, cast=full), characters, unusual)


def _marked_speakers(
    chapters: Sequence[Sequence[str]], voices: Sequence[Voice], chosen: Mapping[str, str]
) -> list[str]:
    """Those that tags or labels already name. A cast label is not spoken, so in prose it must surely be a person's."""
    text = "".join(paragraph for paragraphs in chapters for paragraph in paragraphs)
    turns = Counter(speakers_in(text, [voice.name for voice in voices if voice.name not in chosen]))
    tagged = {name_key(tag["named"] or tag["bracketed"] or "") for tag in TAG.finditer(text)}
    labelled = [count for name, count in turns.items() if name_key(name) not in tagged]
    is_play = len(labelled) > 1 and 3 * sum(labelled) >= sum(map(len, chapters))
    sure = tagged | set(map(name_key, chosen))
    return [
        name
        for name, count in turns.most_common(_MAX_CAST - 1)
        if name_key(name) in sure or (name_key(name) != "narrator" and (is_play or (count > 1 and gender_of(name))))
    ]


def _is_prose(paragraph: str, speakers: Container[str]) -> bool:
    label = label_of(paragraph, in_any_case=True)
    if label and name_key(label["name"] or label["unspoken"]) in speakers:
        return False
    return not (HEADING.match(paragraph) or FENCE.match(paragraph) or TAG.search(paragraph))


def _people_of_a_play(chapters: Sequence[Sequence[str]], vocabulary: Vocabulary) -> dict[str, Person]:
    """Its speeches and directions tell their genders, as a novel's narration does."""
    people = find_people([each for paragraphs in chapters for each in read_chapter(paragraphs, [], vocabulary)])
    return {name: Person((name,), person.gender) for text, person in people.items() for name in (text, text.upper())}


def _described_as(character: Character, person: Person | None) -> Character:
    if not person:
        return character
    aliases = tuple(name for name in person.names if name_key(name) != name_key(character.name))
    return replace(character, gender=person.gender or character.gender, aliases=aliases)


def _names(lines: Counter[Person], taken: Sequence[str]) -> dict[Person | None, str]:
    """What each is called in the script: any name of theirs that it already has, or else the narrator's for them."""
    known = {name_key(name): name for name in taken}
    names: dict[Person | None, str] = {}
    for person, _ in lines.most_common(max(0, _MAX_CAST - 1 - len(known))):
        usual = person.names[0][0].upper() + person.names[0][1:]
        names[person] = next((known[key] for key in map(name_key, person.names) if key in known), usual)
    return names


def _tagged(paragraphs: Sequence[str], quotations: Sequence[Quotation], names: Sequence[str]) -> str:
    texts = list(paragraphs)
    for index, group in groupby(zip(quotations, names, strict=True), lambda each: each[0].paragraph):
        text, parts, done = texts[index], [], 0
        for quotation, name in group:
            said = text[quotation.start : quotation.end].rstrip("\\")  # It would escape the tag.
            parts += [text[done : quotation.start], f'<voice name="{name}">{said}</voice>']
            done = quotation.start + len(said)
        texts[index] = "".join([*parts, text[done:]])
    return "".join(texts)


def _as_source(text: str) -> str:
    """Reading escapes the marks in fenced code, and would do so again."""
    return "".join(unescape(each) if FENCE.match(each) else each for each in paragraphs_of(text))


def _entry(key: str, value: str) -> str:
    import yaml

    line: str = yaml.safe_dump({key: value}, allow_unicode=True, width=10_000)
    return (line.rstrip("\n") if value else line.removesuffix(" ''\n")).replace("\n", "\n  ")  # A long key takes two.


def _note(character: Character) -> str:
    count, aliases = len(character.lines), ", ".join(character.aliases[:_MAX_ALIASES_SHOWN])
    facts = f"{count} line{'s' * (count != 1)}", character.gender, aliases and f"also {aliases}"
    return "; ".join(filter(None, facts))
