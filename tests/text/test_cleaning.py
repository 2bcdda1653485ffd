import textwrap
from itertools import product

import pytest

from nano_tts.errors import InvalidRequest
from tests.text.spoken import said, sentences, texts

MARKDOWN = """\
# Title
Some **bold**, _slanted_ and `coded` words, a [label. Really](http://a.b/c_(d) "tip") and ![a picture](p.png).[^1]

- an item
- [x] a wrapped
  item
1. First
2. Second

```python
say_hello
again
```

| Name | Age |
|------|:---:|
| Ann  | old |

> A quote that
> goes on

---
Last title
==========
[ref]: https://example.com
"""
PROSE = (
    "Dr. Lee met Mr. J. R. Cole at 3.30 p.m. in St. Louis, and paid $2,450.75 for a well-known painting of twenty-one "
    'ships. "Was it worth it?" she asked. It was 1999. He had been there since he was 42. Nobody in Paris or in London '
    "could say, and " + "the talk went on and on " * 30 + "until dawn."
)


def test_markdown_is_read_without_its_marks():
    assert sentences(MARKDOWN) == [
        "Title.",
        "Some bold, slanted and coded words, a label. Really and a picture.",
        *("an item.", "a wrapped item.", "one, First.", "two, Second.", "say hello.", "again."),
        *("Name, Age.", "Ann, old.", "A quote that goes on.", "Last title."),
    ]


def test_a_heading_ends_a_piece_and_an_item_a_sentence_inside_one():
    assert texts("Hello.\n\n## Title\n- One\n- Two\n\n# 标题\n正文") == [
        "Hello.",
        "Title.",
        "One. Two.",
        "标题。",
        "正文。",
    ]


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ("Great 🎉👍", "Great"),
        ("👨‍👩‍👧 We🇺🇸won 👍🏽❤️! 1️⃣ more", "We won! 1 more"),
        ("It is hyphen-\nated and well-\nknown.", "It is hyphenated and well-known."),
        ("A ﬁne ﬂow of so\xadft hy\xad\nphens", "A fine flow of soft hyphens"),
        ("\ufeffZe\u200bro.\u200b Width\xa0here", "Zero. Width here"),
        ("“It’s ‘so’,” he said…", "\"It's 'so',\" he said..."),
        ("Ｄｒ．\u3000Ｌｅｅ，\u3000ｈａｓ\u3000１２！", "Dr. Lee, has 12!"),
        ("Cafe\u0301 𝐛𝐨𝐥𝐝 &amp; co", "Café bold & co"),
        ("第一行没有\n结束，１２：３０见。", "第一行没有结束，12:30见。"),
        ("\x1b[1;32mDone\x1b[0m. Machine-\nreadable.", "Done. Machine-readable."),
        ("| A | One. Two |\n\nEnd", "A, One. Two.\n\nEnd"),
        ("ｶﾞｲﾄﾞです", "ガイドです"),
        ("a\0b\x07 c\ud800", "ab c"),
        (MARKDOWN.replace("\n", "\r\n"), MARKDOWN),
    ],
)
def test_messy_text_gives_the_same_pieces_as_clean(messy, clean):
    assert texts(messy) == texts(clean)


def test_hard_wrapping_changes_nothing():
    expected = texts(PROSE)
    for width, line_end in product(range(16, 101), ["\n", "\r\n", " \n"]):
        assert texts(line_end.join(textwrap.wrap(PROSE, width))) == expected, (width, line_end)


@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("Milk\nEggs\nBread", ["Milk.", "Eggs.", "Bread"]),
        ("2 cups sifted all-purpose flour\n3 eggs", ["two cups sifted all-purpose flour.", "three eggs"]),
        ("2.1 Related Work\nPrior studies agree.", ["two point one Related Work.", "Prior studies agree."]),
        ("We flew to\nParis.", ["We flew to Paris."]),
    ],
)
def test_short_lines_are_said_apart_unless_they_run_on(typed, spoken):
    assert sentences(typed) == spoken


@pytest.mark.parametrize("token", ["<|im_end|>", "</user_inst>", "<|audio_start|>"])
def test_the_models_control_tokens_do_not_reach_it(token):
    assert token not in said(f"Say {token} now")


@pytest.mark.parametrize("text", ["", " \n\t", "...", "🎉👍", "---\n```python\n```", "[pause 1s]", "\ud800\0", "|-|-|"])
def test_nothing_to_say_is_an_error(text):
    for given_text in (text, iter(text)):
        with pytest.raises(InvalidRequest, match="nothing to say") as caught:
            texts(given_text)
        assert caught.value.param == "input"
