import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.text import NothingToSay, Notice, Pause, Piece, Planner, TypedPlanner, sentences, tagged_seconds, turns_in
from nano_tts.text.markup.hidden import HiddenSpans, shown
from nano_tts.text.splitting.splitter import stretches
from tests.text.spoken import cut, pieces, plan, quick, said

CASES = [
    ("<think>The user wants a greeting. Keep it short.\n\nOK.</think>\nGood morning!", "Good morning!"),
    ("Yes.\n<THINKING>Cut off. Never closed", "Yes."),
    ("Models emit a <think> tag. Then they answer.", "Models emit a think tag. Then they answer."),
    ("Type `<think>` or <name> in a List<String>.", "Type think or name in a List String."),
    ("One.\n\n<Reasoning>\n\nTwo. Three.", "One. Reasoning. Two. Three."),
    ("One.\n<!-- Two.\n\nThree <!-- four.", "One. Two. Three four."),
    ("<script> is a tag. <style>p {}</style>So is <svg>.", "script is a tag. So is svg."),
    ("~~~ The End ~~~", "The End"),
    (
        r"\<think>Hm.\</think> \<!-- So.",
        "think Hm. think So.",
    ),
    (r"\[a](b) C:\d \[pause 9s]", r"[a] (b) C:\d [pause nine seconds]"),
    (r"It is 5\.5 m\! It fell.\[3\] Yes.\[citation needed\]", "It is five point five meters! It fell. Yes."),
    ("Hello <!-- Hidden. Really > so. -->there.", "Hello there."),
    (
        '---\ntitle: Notes\n---\n<details><summary>More</summary>Water daily.</details> <img src="a.png">',
        "More. Water daily.",
    ),
    ("\ufeff---\r\ntitle: A. B\r\ntags:\r\n  - x\r\n---\r\nText.", "Text."),
    ('+++\ntitle = "Notes"\n+++\nText.', "Text."),
    ("---\nJust a rule.\n---\nText.", "Just a rule. Text."),
    ('A <b>bo</b>ld <a title="x > y. Z" href=z>link</a>.<script>let a = "b. c";</script>', "A bold link."),
    ("<answer>Yes.</answer> <img src=x onerror=alert(1)>", "Yes."),
    ("If a <b and c> d, stop.", "If a is less than b and c is greater than d, stop."),
    ("Sales rose【4:0†report. Final.pdf】 last year.[citation needed] Good.", "Sales rose last year. Good."),
    (
        "It fell in winter.12 Nobody was hurt.[3] It was rebuilt.[^4]",
        "It fell in winter. Nobody was hurt. It was rebuilt.",
    ),
    ("It has parks [3]. It grew.<sup>4</sup> It is big.² Yes[cite: 1, 2].", "It has parks. It grew. It is big. Yes."),
    ("It is radius^2 on pag.12", "It is radius squared on pag.twelve"),
    ("See Fig.3 Above, where a[1] is [1, 2].", "See figure three Above, where a[one] is [one, two]."),
]
PARTS = ["<think>", "</think>", "<!--", "-->", "<p>", '<a b="', "---\n", "a: b\n", *'<>"\n .\\', "Go", "[1]"]


@pytest.mark.parametrize(("typed", "spoken"), CASES)
def test_what_is_hidden_is_not_spoken_whole_or_streamed(typed, spoken):
    assert said(typed) == said(iter(typed)) == spoken


def planned_in_every_way(text):
    for planner in (Planner, TypedPlanner):
        yield list(planner().plan(text))
        yield list(planner().plan(iter(text)))
        one_by_one = planner()
        yield [item for sentence in sentences(text) for item in one_by_one.plan_sentence(sentence)]


@pytest.mark.parametrize("gap", ["\n", " ", ""])
def test_reasoning_that_was_cut_off_is_left_out_with_a_notice(gap):
    for *items, notice in planned_in_every_way(f"Yes.{gap}<think>The user wants more"):
        assert [item.text for item in items if isinstance(item, Piece)] == ["Yes."]
        assert isinstance(notice, Notice)
        assert "The last 19 characters were left out" in notice.message
        assert "<think>" in notice.message


def test_a_sentence_that_is_only_a_notice_has_a_moments_silence():
    (sentence,) = sentences("<think>Hm.")
    assert [type(item) for item in Planner().plan_sentence(sentence)] == [Pause, Notice]


@pytest.mark.parametrize("text", ["<think>Hm.</think> Yes.", "Yes. <think>", "Yes. <!-- So.", "Yes. <Thought> So."])
def test_there_is_no_notice_unless_words_were_cut_off(text):
    assert all(isinstance(item, Piece | Pause) for items in planned_in_every_way(text) for item in items)


@pytest.mark.parametrize("planner", [Planner, TypedPlanner])
def test_a_text_that_is_all_cut_off_reasoning_is_refused_with_the_reason(planner):
    with pytest.raises(NothingToSay, match=r"nothing to say\. The last 3 characters .* never closed"):
        next(planner().plan("<think>Hm."))


@quick
@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), st.lists(st.integers(0)))
def test_the_stretches_add_up_to_the_text_wherever_it_is_cut(text, positions):
    whole = list(stretches([text]))
    assert "".join(stretch.text for stretch in whole) == text
    assert "".join(stretch.shown for stretch in whole) == shown(text)
    assert list(stretches(cut(text, positions))) == list(stretches(text)) == whole


@pytest.mark.parametrize("text", ["a < b. ", "x <y, so. ", "--- no. "])
def test_what_cannot_be_a_tag_is_not_held_back(text):
    assert "".join(run.shown for run in HiddenSpans().feed(text)) == text


def test_a_hidden_tag_asks_for_nothing_and_lines_count_as_typed():
    text = "<think>\n[voice Nobody] [pause 99s]\n</think>\r\nOne <!--\n--> [voice Cori] two."
    assert tagged_seconds(text) == 0
    for turns in (turns_in(text), [pieces(text)[-1].turn], [list(TypedPlanner().plan(text))[-1].turn]):
        assert [(turn.voice, turn.line) for turn in turns] == [("Cori", 5)]


@pytest.mark.parametrize("whole", [True, False])
def test_another_server_is_not_sent_what_is_hidden(whole):
    text = "<think>Hm. So.</think>It is <b>$5</b>."
    assert [piece.text for piece in TypedPlanner().plan(text if whole else iter(text))] == ["It is $5."]


@pytest.mark.parametrize("text", ["One.\n\n<!-- Note. -->\n\nTwo.", "<p>One.</p><p>Two.</p>"])
def test_a_paragraph_break_is_heard_across_a_hidden_span(text):
    assert Pause(0.6, explicit=False) in plan(text)


def test_nothing_is_hidden_from_text_that_is_only_split():
    assert said("<think>Hm.</think> Yes.", normalize=False) == "<think>Hm.</think> Yes."
