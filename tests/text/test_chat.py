"""Replies as chat models write them. Each is read in the same way whole and a character at a time."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.text import Notice, Piece, Planner, TypedPlanner, sentences, tagged_seconds, turns_in
from nano_tts.text.markup.escapes import escape
from nano_tts.text.markup.hidden import HiddenSpans
from tests.text.spoken import cut, pieces, plan, quick, said

OWN_MARKS = [
    ("The porch light is off now.<|im_end|>", "The porch light is off now."),
    ("<|im_start|>assistant\nHello.<|eot_id|></s><end_of_turn><｜end▁of▁sentence｜> [end of text]", "Hello."),
    ("<|start_header_id|>assistant<|end_header_id|>\n\nHi. <start_of_turn>model\nYes.", "Hi. Yes."),
    ("<|channel|>analysis<|message|>Hm. So.<|end|><|start|>assistant<|channel|>final<|message|>Go.<|return|>", "Go."),
    ("◁think▷Hm.◁/think▷Go. [THINK]Hm.[/THINK] Now. <|begin_of_thought|>Hm.<|end_of_thought|>", "Go. Now."),
    ("<seed:think>Hm.</seed:think><|START_THINKING|>Hm.<|END_THINKING|><|channel>thought\nHm.<channel|>Go.", "Go."),
    (
        '<details type="reasoning" done="true" duration="3">\n<summary>Thought for 3 seconds</summary>\n'
        "> They want something warm and cheap.\n</details>\nTry lentil soup.",
        "Try lentil soup.",
    ),
    ("```thinking\nHm.\n```\nYes. <details>\n<summary>Thinking…</summary>Hm.</details> No.", "Yes. No."),
    (
        'One moment. <tool_call>{"name": "lamp_on", "arguments": {"room": "hall"}}</tool_call> The lamp is lit.',
        "One moment. The lamp is lit.",
    ),
    (
        "Wait. <｜tool▁calls▁begin｜>lamp<｜tool▁sep｜>{}<｜tool▁calls▁end｜> Done. <function=a>{}</function>",
        "Wait. Done.",
    ),
    ('[TOOL_CALLS][{"name": "a", "arguments": {"b": "c"}}] It is lit. <|python_tag|>f(x)<|eom_id|>', "It is lit."),
    ("She typed [THINK] and went on. Then more.", "She typed [THINK] and went on. Then more."),
    ("[laugh] That was close. [sigh] Let us go home.", "That was close. Let us go home."),
    ("[laughs softly] Oh no. <sigh> Well. (sighs) Fine. [excited] We won!", "Oh no. Well. Fine. We won!"),
    (
        "He was [sad] then [sic]. [Whisper] is a skill (cough).",
        "He was [sad] then [sic]. [Whisper] is a skill (cough).",
    ),
]
MARKDOWN = [
    ("Dogs are ~~not~~ welcome.", "Dogs are welcome."),
    ("It is ~~$50. Really.~~ $3, <del>not</del> <s>never</s> more.", "It is three dollars, more."),
    ("Bye~~ see you~~ soon. ~~Or not.", "Bye see you soon. Or not."),
    ("Bring the ==blue folder== tomorrow.", "Bring the blue folder tomorrow."),
    ("The sign said =Closed for Repairs= in red, if a==b.", "The sign said Closed for Repairs in red, if a equals b."),
    ("> [!WARNING]\n> Do not touch.", "Warning: Do not touch."),
    ("Your parcel has left the depot.It should arrive.", "Your parcel has left the depot. It should arrive."),
    ("We go to London.It is far!Really?Yes.", "We go to London. It is far! Really? Yes."),
    ("Use os.path.Join, System.Console or `a.it.Is` now.", "Use os.path.Join, System.Console or a.it.Is now."),
    ("Choose door [1] or door [2].", "Choose door [one] or door [two]."),
    ("Take gate [1] or else gate [2]. It has parks [3].", "Take gate [one] or else gate [two]. It has parks."),
    ("Your options:\n[1] Pay a bill.\n[2] Quit.", "Your options: one, Pay a bill. two, Quit."),
]
FORMULAS = [
    ("If $3y - 1 = 8$, then $y = 3$.", "If three y minus one equals eight, then y equals three."),
    (
        r"So \( x = \frac{a + 1}{\sqrt{b^{2}}} \) holds.",
        "So x equals (a plus one) divided by (the square root of (b squared)) holds.",
    ),
    ("We get\n$$\n2 \\times 10^{-3}\n$$\nin all.", "We get two times ten to the power of minus three in all."),
    (r"It is \boxed{2\frac{1}{2}}, or $ F = 2m $.", "It is two and a half, or F equals two times m."),
    (r"The CO$_2$ is at $5^\circ\text{C}$ and $\nabla$.", "The CO two is at five degrees Celsius and nabla."),
    (r"Es gilt $a - b = \frac{1}{2}$ und das ist gut.", "Es gilt a minus b gleich einhalb und das ist gut."),
    ("It is $5-$10, or 5$.", "It is five dollars to ten dollars, or five dollars."),
    ("It is $5, or 5$.", "It is five dollars, or five dollars."),
]
FOR_THE_EYE = [
    ("D E R   A L T E   H A F E N\n\nAm Morgen lag Nebel.", "DER ALTE HAFEN. Am Morgen lag Nebel."),
    ("P R E F A C E\n\nIt rained.", "PREFACE. It rained."),
    ("It is spelled S M I T H, so pick a b c d.", "It is spelled S M I T H, so pick a b c d."),
    ("The door was marked <<Staff Only>> in red paint.", 'The door was marked "Staff Only" in red paint.'),
    ("<Fireball> He cast <Mark>.\n<name> is <Door open>, <Heal/>.", "Fireball He cast Mark. name is Door open, Heal."),
    ("Use the <details> tag in <App />.", "Use the details tag in App."),
    ("It is 72°F.There's rain.", "It is seventy-two degrees Fahrenheit. There's rain."),
    ("Use Map<String, List<Integer>> here.", "Use Map String, List Integer here."),
    ("If a<b, c>d.", "If a is less than b, c is greater than d."),
    ("Thanks for the cake <3 See you on Sunday.", "Thanks for the cake See you on Sunday."),
    ("I <3 kids <3 years old.", "I heart kids under three years old."),
    ("На двери висел тяжёлый зам+ок. Это мама+папа.", "На двери висел тяжёлый замок. Это мама плюс папа."),
    ("彼女は薔薇（ばら）の花を机に飾った。", "彼女は薔薇の花を机に飾った。"),
    ("会議（あしたのみ）です。", "会議（あしたのみ）です。"),
    ("［＃３字下げ］古い｜灯台守《とうだいもり》は歩いた。［＃「静か」に傍点］", "古い灯台守は歩いた。"),
    ("대한민국(大韓民國)은 넓다.", "대한민국은 넓다."),
]


def say_as(kind, text, form=""):
    return f'<speak>It is <say-as interpret-as="{kind}" format="{form}">{text}</say-as>.</speak>'


SSML = [
    ("<speak><p><s>Mind the gap</s><s>Doors are closing</s></p></speak>", "Mind the gap. Doors are closing."),
    ('<speak>The pan is made of <sub alias="aluminium">Al</sub>.</speak>', "The pan is made of aluminium."),
    (say_as("date", "3/5/2024", "dmy"), "It is May third, twenty twenty-four."),
    (say_as("date", "3/5/2024", "mdy"), "It is March fifth, twenty twenty-four."),
    (say_as("date", "3/5", "dm"), "It is May third."),
    (say_as("characters", "hello"), "It is H E L L O."),
    (say_as("digits", "2024"), "It is two zero two four."),
    (say_as("cardinal", "1999"), "It is one thousand nine hundred ninety-nine."),
    (say_as("ordinal", "21"), "It is twenty-first."),
    (say_as("telephone", "500-1000"), "It is five zero zero, one zero zero zero."),
    (say_as("fraction", "1+1/2"), "It is one and a half."),
    ('Wir sehen uns am <say-as interpret-as="date" format="md">5/3</say-as>.', "Wir sehen uns am dritten Mai."),
    ('Hoy soy el <say-as interpret-as="ordinal">3</say-as>.', "Hoy soy el tercero."),
]
CASES = OWN_MARKS + MARKDOWN + FORMULAS + FOR_THE_EYE + SSML
MARKS = [
    *("<|im_end|>", "<|channel|>", "analysis", "<|end|>", "[THINK]", "[/THINK]", "[TOOL_CALLS]", "<tool_call>"),
    *("</tool_call>", "<details>", "<summary>Thinking", "</details>", "<speak>", "<s>", "</s>", '<sub alias="a">'),
    *("</sub>", "<prosody a='b'>", "[laugh]", "[voice A]", "[1] ", "~~", "~~~", "```", "$$", "\\(", "\\)", "\\frac"),
    *(" plain words", "depot.It", "Go", "x", "5", "\n\n", "---\na: b\n", *"$`{}^=<>[]\\ \n.:?!"),
]


def notices(items):
    return [item.message for item in items if isinstance(item, Notice)]


@pytest.mark.parametrize(("typed", "spoken"), CASES)
def test_a_reply_is_read_as_a_person_would_read_it(typed, spoken):
    assert said(typed) == said(iter(typed)) == spoken
    assert not notices(plan(typed))


@quick
@given(st.lists(st.sampled_from(MARKS), max_size=16).map("".join), st.lists(st.integers(0)))
def test_the_plan_is_the_same_however_the_text_arrives(text, positions):
    text = "Go on. " + text
    at_once = list(plan([text], language="en"))
    assert list(plan(iter(text), language="en")) == list(plan(cut(text, positions), language="en")) == at_once
    assert said(text, language="en") == said(iter(text.rstrip()), language="en")


@quick
@given(
    st.lists(st.sampled_from(["@", "<@>", "</b>", "<@/>", "<<@>>", "$@$", "$@", "==@==", "=@=", "[@]", "`<@>`", "\n"]))
)
def test_no_word_vanishes_from_marks_that_hide_nothing(shapes):
    words = [f"{'Bb'[n % 2]}al{chr(97 + n % 26)}" for n in range(len(shapes))]
    text = " ".join(shape.replace("@", word) for shape, word in zip(shapes, words, strict=True))
    assert re.findall(r"[Bb]al\w", said(f"Go. {text}", language="en")) == re.findall(r"[Bb]al\w", text)


@pytest.mark.parametrize(
    "written", ["[laugh] So.", "(sighs) So.", "[THINK] So. [/THINK]", "So ~~not~~.", "<|end|> So."]
)
def test_escaped_text_keeps_every_word(written):
    assert re.findall(r"\w+", said(escape(written))) == re.findall(r"\w+", written)


@pytest.mark.parametrize("text", ["It costs $5. ", "It is $5, and then ", "Don`t go. ", "Bye~~ now. ", "See [a] now. "])
def test_what_is_only_text_is_not_held_back(text):
    assert "".join(run.shown for run in HiddenSpans().feed(text)) == text


def test_a_tool_call_that_was_cut_off_is_left_out_with_a_notice():
    *items, notice = plan('Wait. <tool_call>{"name": "la')
    assert [item.text for item in items] == ["Wait."]
    assert "unfinished tool call" in notice.message


@pytest.mark.parametrize("planner", [Planner, TypedPlanner])
def test_ssml_that_cannot_be_followed_keeps_its_words_and_gives_each_notice_once(planner):
    text = (
        '<speak><phoneme ph="a">One</phoneme> now. <phoneme ph="b">Two</phoneme> <prosody rate="slow">now</prosody>. '
        '<say-as interpret-as="date" format="dmy">1/13/2024</say-as> too. </speak>'
    )
    one_by_one = planner()
    by_sentence = [item for sentence in sentences(text) for item in one_by_one.plan_sentence(sentence)]
    for items in (list(planner().plan(text)), list(planner().plan(iter(text))), by_sentence):
        assert " ".join(item.text for item in items if isinstance(item, Piece)).startswith("One now. Two now.")
        assert [re.search(r"<([\w-]+)", notice)[1] for notice in notices(items)] == ["phoneme", "prosody", "say-as"]


@pytest.mark.parametrize("planner", [Planner, TypedPlanner])
def test_an_alias_may_have_several_sentences(planner):
    found = [
        item for item in planner().plan(iter('<sub alias="Stop now. Go back.">X</sub>')) if isinstance(item, Piece)
    ]
    assert [piece.text for piece in found] == ["Stop now.", "Go back."]
    assert all(0 <= piece.start <= piece.end for piece in found)


def test_a_voice_element_may_have_other_attributes():
    (piece,) = pieces('<voice xml:lang="en-US" name="Linda">Hello.</voice>')
    assert (piece.turn.voice, piece.text) == ("Linda", "Hello.")


@pytest.mark.parametrize("code", ["Type `{}` here.", "Type ``a ` {}`` here.", "```xml\n{}\n```", "~~~\n{}\n~~~"])
@pytest.mark.parametrize("tag", ["[voice Linda]", '<voice name="Linda">', "[pause 9s] Linda"])
def test_a_tag_in_code_is_only_text(code, tag):
    text = f"{code.format(tag)}\n[voice John] Bye."
    assert [turn.voice for turn in turns_in(text)] == ["John"]
    assert tagged_seconds(text) == 0
    assert {piece.turn and piece.turn.voice for piece in pieces(iter(text))} == {None, "John"}
    assert "Linda" in said(text)


@pytest.mark.parametrize("before", ["Don`t go. ", "One.\n\n~~~\n\n"])
def test_a_stray_mark_opens_no_code(before):
    assert [turn.voice for turn in turns_in(f"{before}[voice John] Bye.")] == ["John"]
