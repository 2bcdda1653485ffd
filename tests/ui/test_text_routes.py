"""The page's routes for text: opening a document, the pieces that will be spoken, and captions."""

import random

import httpx
import pytest

from nano_tts import NanoTTS
from nano_tts.audio import encode
from nano_tts.documents import parse_document
from tests.audio.signals import noise, sound_file
from tests.documents.files import SCAN, epub, pdf
from tests.server.tools import error_of
from tests.ui.servers import studio

SCRIPT = "# Act 2\n\nAlice: Yes. It cost $5, and SQL was down all of that day. Oh.\nBob: No. [pause 2s] Not at all."


@pytest.fixture(scope="module")
def client(tts):
    with studio(tts, max_characters=20_000) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def pieces(client, text, **fields):
    return client.post("studio/pieces", json={"input": text, **fields}).raise_for_status().json()


def test_pieces_have_their_voices_and_the_pauses_that_the_text_asks_for(client):
    options = {"cast": {"Alice": "Linda", "Bob": "John"}, "pronunciations": "# Mine\nSQL\tsequel", "speed": 2}
    assert pieces(client, SCRIPT, **options) == {
        "pieces": [
            {"text": "Act two.", "voice": None},
            {"pause_seconds": 0.5},
            {"text": "Yes. It cost five dollars, and sequel was down all of that day. Oh.", "voice": "Linda"},
            {"text": "No.", "voice": "John"},
            {"pause_seconds": 2},
            {"text": "Not at all.", "voice": "John"},
        ],
        "language": "en",
        "more_characters": 0,
    }


@pytest.mark.parametrize("words", [["A line. ", "Yes!\n\n", "🎉 go "], ["好", "的。"], ["word "], ["a"]])
def test_a_text_over_the_limit_is_cut_into_parts_that_lose_nothing_and_end_at_its_best_breaks(client, words):
    text = "[voice Cori] " + "".join(random.Random(0).choices(words, k=25_000))
    parts = client.post("studio/outline", json={"texts": [text]}).raise_for_status().json()["parts"]
    texts = [text.encode("utf-16-le")[2 * part["start"] : 2 * part["end"]].decode("utf-16-le") for part in parts]
    assert "".join(texts) == text
    assert all(5_000 <= len(each) <= 10_000 and each.endswith(words[len(words) // 2]) for each in texts[:-1])
    assert [part["lead"] for part in parts] == ["", *["[voice Cori]\n"] * (len(parts) - 1)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["moss", "piper"])
def test_the_pieces_are_those_that_the_engine_is_given(request, name):
    text = "Oh. It was there all along, on the shelf. Yes. Nobody had looked at it since 1999. Well. 42."
    with (
        NanoTTS(engine="piper", threads=1) as piper,
        studio(tts := piper if name == "piper" else request.getfixturevalue("moss")) as server,
        httpx.Client(base_url=server.url) as client,
    ):
        tts.warmup()
        for by_sentence in (False, True):
            options = {"by_sentence": by_sentence, "voice": "Linda", "max_new_frames": 2}
            spoken = [piece.text for piece in tts.synthesize(text, **options).segments]
            shown = [piece["text"] for piece in pieces(client, text, **options)["pieces"]]
            assert shown == [each.replace("1999", "nineteen ninety-nine").replace("42", "forty-two") for each in spoken]
        assert (len(spoken) == 6) == (name == "piper")
        assert client.get("studio/state").json()["engine"]["languages"] == {"moss": None, "piper": ["en"]}[name]


@pytest.mark.parametrize(("count", "all", "shown"), [(800, False, 5_000), (800, True, 20_000), (2000, True, 20_000)])
def test_a_long_text_stops_at_the_end_of_a_piece_and_says_what_is_left(client, count, all, shown):
    sentence = "So here is one more now. "
    text = sentence * count
    reply = pieces(client, text, all=all, by_sentence=True)
    assert {piece["text"] for piece in reply["pieces"]} == {sentence.strip()}
    assert shown <= len(reply["pieces"]) * len(sentence) <= shown + len(sentence)
    assert abs(len(reply["pieces"]) * len(sentence) + reply["more_characters"] - len(text)) <= 1


def test_pronunciations_cannot_swell_a_preview_without_bound(client):
    body = {"input": "a " * 2000, "pronunciations": {"a": "word " * 30}}
    assert "With its pronunciations" in error_of(client.post("studio/pieces", json=body), 400)["message"]


def test_a_book_is_opened_by_chapters_though_its_pictures_are_large(client):
    parts = {"a": "<h1>Flood</h1><p>It rose.</p>", "b": "<h1>Ebb</h1><p>It fell.</p>"}
    book = epub(parts, parts={"map.jpg": random.Random(0).randbytes(2**21)})
    assert client.post("studio/text", content=book).json() == {
        "format": "epub",
        "notices": [],
        "title": parse_document(book).title,
        "voice": None,
        "cast": [],
        "pronunciations": "",
        "chapters": [
            {"title": "Flood", "text": "# Flood\n\nIt rose.\n\n"},
            {"title": "Ebb", "text": "# Ebb\n\nIt fell.\n\n"},
        ],
    }


def test_a_book_as_long_as_war_and_peace_is_opened(client):
    paragraph = "The prince went on with the story that he had begun at dinner. " * 14 + "\n\n"
    text = "".join(f"# Chapter {number}\n\n{paragraph * 10}" for number in range(1, 366))
    chapters = client.post("studio/text", content=text.encode()).json()["chapters"]
    assert len(text) > 3_200_000
    assert len(chapters) == 365
    assert "".join(chapter["text"] for chapter in chapters) == text


def test_subtitles_keep_their_times_and_are_read_for_their_speakers_and_pieces(client):
    file = b"WEBVTT\n\n00:01.000 --> 00:02.000\n<v.loud Ann>Hi.\n\n00:03.000 --> 00:04.000\n<v Bo>Bye."
    (text,) = (each["text"] for each in client.post("studio/text", content=file).json()["chapters"])
    assert text == file.decode()
    assert client.post("studio/outline", json={"texts": [text]}).json() == {"speakers": ["Ann", "Bo"], "parts": []}
    assert [each["text"] for each in pieces(client, text)["pieces"] if "text" in each] == ["Hi.", "Bye."]


def test_a_guessed_encoding_is_told_with_the_menu_that_overrides_it(client):
    opened = client.post("studio/text", content="Привет, как дела?".encode("cp1251")).json()
    assert opened["chapters"][0]["text"] == "Привет, как дела?"
    (notice,) = opened["notices"]
    assert "read as cp1251" in notice
    assert "in the menu" in notice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "encoding", "cause", "param"),
    [
        (b"", "", "empty", None),
        (b" \n* * *\n[pause 2s] <!-- later -->", "", "nothing to say", None),
        ("Привет, как дела".encode()[:-1], "", "cannot be told", "encoding"),
        ("Привет, как дела?".encode("cp1251"), "utf-8", "not utf-8", "encoding"),
        (epub({"a": ""}, parts={"OPS/a": "<p>Привет</p>".encode("cp1251")}), "utf-8", "not utf-8", "encoding"),
        (random.Random(1).randbytes(4000), "", "binary data", None),
        (random.Random(1).randbytes(4000), "utf-8", "binary data", None),
        (pdf([SCAN]), "", "is a scan", None),
        (sound_file(noise(0.1, 0.1)), "", "sound recording", "clip"),
        (encode(noise(0.1, 0.1).repeat(2).reshape(-1, 2), "mp3"), "gbk", "sound recording", "clip"),
        (b"caff\0\1\0\0desc" + bytes(40), "", "sound recording", "clip"),
        (b"\0\0\0\x18ftypisom" + bytes(40), "", "video", "clip"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_refused_file_says_what_would_cure_it(client, file, encoding, cause, param):
    error = error_of(client.post("studio/text", params={"encoding": encoding}, content=file), 400)
    assert cause in error["message"]
    assert "--encoding" not in error["message"]
    assert error["param"] == param


def timed(text="Hi.", start=0, end=1, **more):
    return {"text": text, "start": start, "end": end, **more}


def test_captions_go_by_the_words_where_there_are_any(client):
    words = [timed("Héllo", 0.25, 0.5), timed(" ", 0.5, 0.5), timed("there.", 0.5, 1)]
    sentences = [timed("Héllo there.", 0, 2, words=words), timed("A <b> tag.", 3661, 3662, words=[])]
    vtt, srt = (client.post("studio/captions", json={"format": f, "sentences": sentences}) for f in ("vtt", "srt"))
    assert vtt.headers["content-type"] == "text/vtt; charset=utf-8"
    assert vtt.text == (
        "WEBVTT\n\n1\n00:00:00.250 --> 00:00:01.500\nHéllo there.\n\n"
        "2\n01:01:01.000 --> 01:01:02.000\nA &lt;b&gt; tag.\n\n"
    )
    assert srt.text.startswith("1\n00:00:00,250 --> 00:00:01,500\nHéllo there.\n\n2\n")


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"format": "json"}, 400, "'srt' or 'vtt'"),
        ({"sentences": []}, 400, "at least 1"),
        ({"sentences": [timed(start=-1)]}, 400, "greater than"),
        ({"sentences": [timed(end="NaN")]}, 400, "finite"),
        ({"sentences": [timed(words=[timed(start=2)])]}, 400, "before it starts"),
        ({"sentences": [timed("a" * 40_001)]}, 413, "40,000 characters"),
        ({"sentences": [timed(words=[timed("a" * 40_001)])]}, 413, "40,000 characters"),
    ],
)
def test_bad_captions_are_refused(client, fields, status, cause):
    response = client.post("studio/captions", json={"format": "srt", "sentences": [timed()]} | fields)
    assert cause in error_of(response, status)["message"]
