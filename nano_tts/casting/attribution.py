"""Names the speakers of an English book's quotations, where the clues leave little doubt."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import prod

from nano_tts.casting import words
from nano_tts.casting.characters import Person, find_people
from nano_tts.casting.conversation import Link, Odds, Step, speaker_probabilities
from nano_tts.casting.passage import Passage
from nano_tts.casting.quotations import Quotation
from nano_tts.casting.scene import Scene
from nano_tts.casting.utterances import Section, Utterance, read_chapter
from nano_tts.casting.vocabulary import Vocabulary

_SURE = 0.7  # A wrong voice is worse than none.
# How much each clue multiplies someone's odds of being the speaker,
_INTRODUCED, _NAMED_IN_SPEECH = 300, 0.05
_ACTS_ALONE, _ACTS_BEFORE, _ACTS_AFTER = 100, 20, 8  # In the quotation's paragraph.
_ACTS_IN_LAST_PARAGRAPH, _ACTS_BESIDE_A_TAG = 3, 2
_IS_ANTECEDENT = 2.5
# or the listener.
_ADDRESSED, _SPOKEN_OF, _TURNED_TO, _FITS_ADDRESS = 30, 0.3, 4, 6
_TOWARD = ("to", "at", "toward", "towards", "told", "asked")


def name_speakers(
    chapters: Sequence[tuple[Sequence[str], Sequence[Quotation]]], vocabulary: Vocabulary
) -> list[list[Person | None]]:
    """Given each chapter's paragraphs and quotations."""
    read = [list(read_chapter(paragraphs, quotations, vocabulary)) for paragraphs, quotations in chapters]
    people = find_people(list(chain.from_iterable(read)))
    return [
        [person if chance > _SURE else None for section in sections for person, chance in _likeliest(section, people)]
        for sections in read
    ]


def _likeliest(section: Section, people: dict[str, Person]) -> Iterator[tuple[Person | None, float]]:
    scene, utterances = Scene(section, people), section.utterances
    tagged = {each.quotation.paragraph for each in utterances if each.tag}
    even = scene.favouring(None, 1)
    steps = [
        Step(
            _link(previous, each),
            scene.presence(each.place),
            prod(_speaker_clues(each, scene, is_tagged=each.quotation.paragraph in tagged), start=even),
            prod(_listener_clues(each, scene), start=even),
        )
        for previous, each in zip([None, *utterances], utterances, strict=False)
    ]
    for chances in speaker_probabilities(steps):
        person = scene.people[int(chances.argmax())]
        yield person if person.names else None, float(chances.max())


def _speaker_clues(utterance: Utterance, scene: Scene, *, is_tagged: bool) -> Iterator[Odds]:
    """`is_tagged` says whether any quotation of its paragraph has a tag."""
    introduced = set(map(scene.index, utterance.said.introduced))
    for index in {scene.index(each) for each in utterance.said.mentions.values() if each.kind == "name"}:
        yield scene.favouring(index, _INTRODUCED if index in introduced else _NAMED_IN_SPEECH)
    before, after, tag = utterance.before, utterance.after, utterance.tag
    if tag:
        yield (fit := scene.fit(tag.speaker))
        if tag.speaker.kind in ("pronoun", "noun") and utterance.opens_paragraph:
            yield scene.recency(utterance.place)
            passages = [before, *utterance.between[-1:]]
            earlier = (scene.referent(each.mentions[at]) for each in passages for at in reversed(each.subjects))
            yield scene.favouring(
                next((each for each in earlier if each is not None and fit[each] > 0.1), None), _IS_ANTECEDENT
            )
        return
    # Whoever acts in a quotation's paragraph is most often its speaker.
    if before.subjects:
        odds = _ACTS_ALONE if len({before.mentions[at].text for at in before.subjects}) == 1 else _ACTS_BEFORE
        yield _actor(before, before.last_subject(), scene, _ACTS_BESIDE_A_TAG if is_tagged else odds)
    elif utterance.between and (above := utterance.between[-1]).subjects:
        yield _actor(above, above.last_subject(), scene, _ACTS_IN_LAST_PARAGRAPH)
    if after.subjects and after.subjects[0] < 3 and not before.shape:
        yield _actor(after, after.subjects[0], scene, _ACTS_BESIDE_A_TAG if is_tagged else _ACTS_AFTER)


def _actor(passage: Passage, at: int, scene: Scene, odds: float) -> Odds:
    fit = scene.fit(mention := passage.mentions[at]) * scene.favouring(scene.referent(mention), _IS_ANTECEDENT)
    return 1 + (odds - 1) * fit / float(fit.max())


def _listener_clues(utterance: Utterance, scene: Scene) -> Iterator[Odds]:
    said = utterance.said
    addressed = set(map(scene.index, said.addressed))
    for index in {scene.index(each) for each in said.mentions.values() if each.kind == "name"}:
        yield scene.favouring(index, _ADDRESSED if index in addressed else _SPOKEN_OF)
    for gender in {words.FORMS_OF_ADDRESS.get(word) for word in said.words}:
        if gender:
            yield 1 + (_FITS_ADDRESS - 1) * scene.of_gender(gender)
    for passage in (utterance.before, utterance.after):
        for at, mention in passage.mentions.items():
            is_object = at and passage.shape[at] == "M" and passage.words[at - 1] in _TOWARD
            if is_object and not (utterance.tag and utterance.tag.speaker is mention):
                yield scene.favouring(scene.index(mention), _TURNED_TO)


def _link(previous: Utterance | None, utterance: Utterance) -> Link:
    before = utterance.before.shape
    if not previous:
        return Link(begins=1)
    if utterance.quotation.continues:
        return Link(goes_on=1, turns=0.02, replies=0.005, joins=0.002, begins=0.001)
    if not utterance.opens_paragraph:
        if not before:  # Two quotations side by side.
            return Link(goes_on=0.3, turns=0.05, replies=0.5, passes_on=0.02, joins=0.1, begins=0.02)
        doubt = min(0.3, 0.002 + 0.03 * before[:-1].count("."))
        return Link(goes_on=1, turns=0.15, replies=doubt, passes_on=doubt / 5, joins=doubt / 2, begins=doubt / 5)
    # A new paragraph is a reply, but less surely the more narration comes first.
    gap, near = sum(len(each.shape) for each in utterance.between), len(before) + len(previous.after.shape)
    goes_on, joins = (0.75, 0.25) if gap else (0.016 * (1 + near / 30), 0.1)
    verb = utterance.tag.verb if utterance.tag else ""
    goes_on *= 8 if verb in words.CONTINUING_VERBS else 0.1 if verb in words.REPLYING_VERBS else 1
    return Link(goes_on, goes_on / 3, replies=1, passes_on=0.05, joins=joins, begins=0.005 + (gap + near / 4) / 50)
