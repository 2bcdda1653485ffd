"""Which words are speech, in each language's style."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.casting import cast_document
from nano_tts.documents import parse_document
from nano_tts.voices import VoiceLibrary
from tests.documents.files import epub, titles
from tests.text.spoken import pieces

TAG = re.compile(r'<voice name="[^"]+">|</voice>')


def cast(text, voices=(), **choices):
    return cast_document(parse_document(text if isinstance(text, bytes) else text.encode()), voices, **choices)


@pytest.mark.parametrize(
    "marked",
    [
        'He said, {"It is 6 o\'clock,"} and took a 2" nail. {"Come!"}',
        "{“She said ‘no’ to me,”} he said. The so-called “expert” had read “Hamlet” twice.",
        "{‘It’s the boys’ room, and I’m goin’ in,’} he said. {‘’Tis “mine”.’} The girls’ door was shut.",
        "{'Don't,'} she said. {'Give 'em here.'} It was James' and 'twas lost.",
        "{“It began in May.}\n\n{“It ended in June.”}\n\nHe stopped.",
        "He sang: {“The sea is wide,}\n\n{and the boat is small.”} Then he slept.",
        "{“A mark is missing, he said.}\n\nThey went home.\n\n{“Yes.”}",
        '# “A Title”\n\n```\nprint("Hello, world.")\n```\n\n- Milk is on the list.\n- So is the bread.',
        "{“It began in May.}\n\n* * *\n\nSo it ended.”",
        "{—Come up here,} said Mulligan.\n\n{—I will not.}",
        "{„Guten Tag“}, sagte er leise. {„Wie geht es Ihnen heute?“}\n\n{»Sehr gut, danke«}, sagte sie.",
        "{« Bonjour, mon ami ! »} dit-il en entrant.\n\n{— Je ne sais pas,} répondit Marie, {mais il est tard.}",
        "{« Viens ici,} dit-elle. {Il est tard et je suis lasse. »}\n\n{« Alors, dis-moi tout. »}",
        "{—No lo sé} —dijo ella con calma—. {¿Y tú qué quieres?}",
        "{— Москва — большой город,} — сказал он. — {Поедем туда?}\n\nОна подумала: {«Он читал «Войну и мир» вчера»}.",
        "{– Dzień dobry} – powiedział cicho. – {Jak się masz?}",
        "{”Jag vet inte vad du menar”}, sa hon. {”Kom hit.”}",
        "他说：{“你好，我们走吧。”}她所谓的“朋友”没有来。",
        "{「はい、『猫』を読みました」}と彼女は言った。それは「夢」だった。",
        '그는 나를 보며 {"안녕하세요"}라고 말했다.',
        "قال الرجل: {«أين الكتاب الجديد؟»} ثم خرج من البيت.",
    ],
)
def test_speech_is_set_apart(marked):
    text = cast(re.sub("[{}]", "", marked)).document.text
    assert TAG.sub(lambda tag: "}" if tag[0] == "</voice>" else "{", text) == marked


PARTS = [
    *"“”\"‘’'«»„「」  \n?*\\<#(_好",
    *("— ", "\n\n", "\n\n", ", ", ". "),
    *("said Anne", "he asked", "Mr. Hay", "I said", "the doctor", "It was late", "goin"),
]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), min_size=1, max_size=3))
def test_a_script_has_every_word_and_chapter_of_its_book(bodies):
    pages = {
        f"{n}.xhtml": f"<p>Begin {body.replace('<', '&lt;')}</p>".replace("\n\n", "</p><p>")
        for n, body in enumerate(bodies)
    }
    book = parse_document(epub(pages, [(f"Title {name[0]} --> x", name) for name in pages]))
    casting = cast_document(book, VoiceLibrary().bundled())
    script = parse_document(casting.script().encode())

    def letters(document):
        return re.findall(
            r"\w", " ".join(piece.source for piece in pieces(document.text, cast=document.cast, language="en"))
        )

    assert TAG.sub("", casting.document.text) == book.text
    assert letters(script) == letters(book)
    assert len(titles(script)) == len(titles(book))
    assert (script.voice, script.cast) == (casting.document.voice, casting.document.cast)
