import io
import re

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.errors import InvalidRequest
from nano_tts.text import Pause, Piece, estimate_tokens
from tests.text.spoken import count_words, pieces, plan, quick, texts

SENTENCE = "The quick brown fox jumps over the lazy dog."


@pytest.fixture(scope="module")
def count_trained():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([SENTENCE] * 9),
        model_writer=model,
        vocab_size=300,
        byte_fallback=True,
        model_type="bpe",
        num_threads=1,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return lambda text: len(processor.encode(text))


def outline(text, **options):
    return [item.text if isinstance(item, Piece) else item for item in plan(text, **options)]


def test_sentences_are_packed_after_the_first():
    assert [count_words(text) for text in texts(f"{SENTENCE} " * 20, count_tokens=count_words)] == [9, 72, 72, 27]
    assert texts(f"{SENTENCE} " * 20, pack=False) == [SENTENCE] * 20


def test_only_a_sentence_over_75_tokens_is_divided_and_then_at_a_clause():
    clause = "word " * 36 + "word"
    assert texts(f"{clause}, {clause} too.", count_tokens=count_words) == [f"{clause}, {clause} too."]
    assert texts(f"{clause}, {clause} as well.", count_tokens=count_words) == [f"{clause}.", f"{clause} as well."]


@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("hello world", "hello world."),
        ("你好", "你好。"),
        ("我用iPhone", "我用iPhone。"),
        ("안녕하세요", "안녕하세요."),
        ("नमस्ते", "नमस्ते।"),
        ("As follows:", "As follows."),
        ("如下，", "如下。"),
        ('He said "wait,"', 'He said "wait."'),
        ('He said "wait"', 'He said "wait".'),
        ('"Why?"', '"Why?"'),
        ("Τι κάνεις;", "Τι κάνεις;"),
        ("كيف حالك؟", "كيف حالك؟"),
    ],
)
def test_every_piece_ends_in_a_final_mark_unless_it_is_left_untouched(typed, spoken):
    assert texts(typed) == texts(iter(typed)) == [spoken]
    assert texts(typed, normalize=False) == [typed]


def test_a_short_sentence_joins_a_neighbour_in_its_paragraph():
    assert texts(f"Hi. {SENTENCE} {SENTENCE}") == [f"Hi. {SENTENCE}", SENTENCE]
    assert texts(f"{SENTENCE} Good morning!") == [f"{SENTENCE} Good morning!"]
    assert texts(f"Hi.\n\n{SENTENCE}") == ["Hi.", SENTENCE]
    full = texts(f"{SENTENCE} " * 9 + "And so good night.", count_tokens=count_words)
    assert [count_words(text) for text in full] == [9, 63, 13]


@pytest.mark.parametrize(
    ("between", "seconds"),
    [
        ("\n\n", 0.6),
        (" \r\n \r\n\r\n", 0.6),
        ("\r\n\r\n", 0.6),
        ("\n\n# ", 1.0),
        ("\n## ", 1.0),
        ("\n\n* * *\n\n", 1.5),
        ("\n\n---\n\n# ", 1.5),
        ("\n=====\n", 1.0),
    ],
)
def test_structure_is_heard_whole_or_streamed(between, seconds):
    text = f"{SENTENCE}{between}{SENTENCE}"
    assert outline(text) == outline(iter(text)) == [SENTENCE, Pause(seconds, explicit=False), SENTENCE]
    assert outline(text, normalize=False, count_tokens=count_words) == [text]


def test_a_heading_is_followed_by_its_pause_and_a_tag_replaces_a_paragraphs():
    assert outline("# One\nTwo.\n\n[pause 2s]\n\nThree.") == ["One.", Pause(1, False), "Two.", Pause(2, True), "Three."]


def voices(text, **options):
    return [(piece.turn and piece.turn.voice, piece.text) for piece in pieces(text, **options)]


@pytest.mark.parametrize("tag", ["[voice Dr. Lee]", "[Voice:Dr. Lee]", '<voice name="Dr. Lee">'])
def test_a_tag_changes_the_voice_from_there_on(tag):
    text = f"One. {tag}Two. Three."
    assert voices(text) == [(None, "One."), ("Dr. Lee", "Two. Three.")]
    assert voices(iter(text)) == [(None, "One."), ("Dr. Lee", "Two."), ("Dr. Lee", "Three.")]
    assert voices(text, normalize=False) == [(None, text)]


def test_a_closing_tag_gives_the_voice_back_and_a_link_is_no_tag():
    text = "[voice A]One <voice name='B'>two</voice> three. See the [voice guide](a.html)."
    assert voices(text) == [("A", "One."), ("B", "two."), ("A", "three. See the voice guide.")]


def test_a_cast_gives_each_labelled_line_its_voice():
    text = "Ann: Hi\n**BO:** Hello. Ann: no.\nNote: it is late.\n小明：你好"
    cast = {"Ann": "Linda", "Bo": "John", "小明": "Cori"}
    assert voices(text, cast=cast) == [
        ("Linda", "Hi."),
        ("John", "Hello. Ann: no."),
        (None, "Note: it is late."),
        ("Cori", "你好。"),
    ]
    assert [piece.turn.line for piece in pieces(iter(text), cast=cast) if piece.turn] == [1, 2, 2, 4]
    assert voices("Ann: Hi.") == [(None, "Ann: Hi.")]


def test_a_sentence_is_not_divided_at_an_abbreviation():
    first, second = "word " * 35 + "the U.S. economy grew", "word " * 45 + "word."
    assert texts(f"{first}, {second}", count_tokens=count_words) == [f"{first}.", second]


@pytest.mark.parametrize(
    ("first", "seconds"),
    [("One two three four.", 0.4), (SENTENCE, 0.24), ("你好。", 0.4), ("今天天气很好，我们去散步。", 0.24)],
)
def test_the_default_pause_follows_the_length_of_the_piece(first, seconds):
    assert outline(f"{first} Next.", pack=False) == [first, Pause(seconds, explicit=False), "Next."]


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        ("[pause 1.5s]", 1.5),
        ("[Pause: 250 ms]", 0.25),
        ("[pause 0]", 0),
        ("[pause]", 0.5),
        ('<break time="500ms"/>', 0.5),
        ("<break time='2s'></break>", 2),
        ('<break strength="x-strong" />', 1.2),
    ],
)
def test_a_tag_replaces_the_default_pause(tag, seconds):
    assert outline(f"One. {tag} Two.") == ["One.", Pause(seconds, explicit=True), "Two."]


def test_tags_may_lead_interrupt_and_trail():
    pause = Pause(1, explicit=True)
    assert outline("[pause 1s]Wait[pause 1s]for it. [pause 1s]") == [pause, "Wait.", pause, "for it.", pause]
    assert not pieces("Hi. [pause 1s]")[-1].is_last


@pytest.mark.parametrize("tag", ["[pause 31s]", "[pause -1s]", '<break time="9999999ms"/>', "[pause 2 min]"])
def test_an_impossible_pause_is_refused_before_any_piece(tag):
    with pytest.raises(InvalidRequest, match="from 0 to 30"):
        next(plan(f"{SENTENCE} " * 50 + tag))


def test_pieces_keep_their_source_and_progress():
    text = "It costs **$5**. Thanks! 🎉"
    assert [(p.text, p.source, p.start, p.end, p.language, p.is_last) for p in pieces(text, pack=False)] == [
        ("It costs five dollars.", "It costs $5.", 0, 17, "en", False),
        ("Thanks!", "Thanks!", 17, len(text), "en", True),
    ]


def test_a_divided_sentence_divides_its_source_at_the_same_place():
    first, second = (
        "We paid $1,234.56 and $7,777.77 and $8,888.88 for it,",
        "but they wanted" + " $9,999.99 or" * 4 + " less.",
    )
    assert [piece.source for piece in pieces(f"{first} {second}", count_tokens=count_words)] == [first, second]


@pytest.mark.parametrize("before", range(60, 75, 3))
def test_a_sentence_is_not_divided_inside_a_number(before):
    result = texts("word " * before + "$7,777,777.77 " + "word " * 30, count_tokens=count_words)
    assert len(result) == 2
    assert any(texts("$7,777,777.77")[0].rstrip(".") in text for text in result)


def test_the_first_piece_does_not_wait_for_the_rest():
    counted = []
    first = next(plan(f"{SENTENCE} " * 1000, count_tokens=lambda text: counted.append(text) or count_words(text)))
    assert first.text == SENTENCE
    assert counted == [SENTENCE]


def test_text_being_written_is_spoken_as_soon_as_a_sentence_is_certain():
    chunks = iter(["Pi is 3.", "14. ", "Yes. ", "No"])
    assert next(plan(chunks)).text == "Pi is three point one four."
    assert next(chunks) == "Yes. "


@pytest.mark.parametrize("text", [" It was late. **$5** [pause 1s]\n", "Ｈｉ 🎉", "word " * 70])
def test_untouched_text_within_the_budget_is_one_piece(text):
    assert list(plan(text, normalize=False, count_tokens=count_words)) == [
        Piece(text, text, 0, len(text), is_last=True)
    ]


def test_longer_untouched_text_is_only_split():
    text = "It costs $5 🎉.  **Yes**\n\n---\n你好。再见。 " * 40
    result = texts(text, normalize=False)
    assert all(piece in text for piece in result)
    assert "".join("".join(result).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "text",
    [" ".join(f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(400)), "".join(map(chr, range(0x4E00, 0x4F2C)))],
)
def test_text_with_no_punctuation_is_divided_within_the_budget(text, count_trained):
    result = pieces(text, count_tokens=count_trained)
    assert max(count_trained(piece.text) for piece in result) <= 75
    assert (" " if " " in text else "").join(piece.words for piece in result) == text


@quick
@given(
    st.lists(
        st.tuples(
            st.text("bdfkz", min_size=2, max_size=9), st.sampled_from([" "] * 9 + [", ", ". ", "? ", "\n", "\n\n"])
        ),
        min_size=1,
    ),
    st.integers(1, 12),
    st.booleans(),
    st.booleans(),
)
def test_no_word_is_lost_repeated_or_moved(count_trained, words, repeats, normalize, pack):
    text = "".join(word + gap for word, gap in words) * repeats
    result = pieces(text, count_tokens=count_trained, normalize=normalize, pack=pack)
    for spoken in ([piece.text for piece in result], [piece.source for piece in result]):
        assert re.findall(r"\w+", " ".join(spoken)) == re.findall(r"\w+", text)


@quick
@given(
    st.text(st.characters(exclude_categories=[]) | st.sampled_from("0123 .$\n\ud800\0好*[")),
    st.integers(1, 9),
    st.booleans(),
)
def test_any_text_gives_pieces_within_the_budget_or_our_error(count_trained, text, repeats, normalize):
    text *= repeats
    try:
        items = list(plan(text, count_tokens=count_trained, normalize=normalize))
    except InvalidRequest:
        assert not re.search("[0-9好]", text)
        return
    result = [item for item in items if isinstance(item, Piece)]
    assert all(0 < count_trained(piece.text) <= 75 for piece in result)
    assert [piece.is_last for piece in result] == [False] * (len(result) - 1) + [True]
    ends = [piece.end for piece in result]
    assert ends == sorted(ends)
    assert ends[-1] == len(text)


@pytest.mark.parametrize(
    "text",
    [
        SENTENCE,
        "It was late when we got home, and nobody had thought to leave a light on.",
        "今天天气很好，我们去公园散步吧。",
        "こんにちは、今日はいい天気ですね。",
        "Mañana vamos a la playa con los niños.",
        "Сегодня хорошая погода, пойдём гулять.",
        "오늘은 날씨가 좋네요.",
    ],
)
def test_the_estimate_is_near_the_real_count(shared_model, text):
    real = len(
        sentencepiece.SentencePieceProcessor(model_file=str(shared_model / "published/tokenizer.model")).encode(text)
    )
    assert real <= estimate_tokens(text) <= 1.7 * real
