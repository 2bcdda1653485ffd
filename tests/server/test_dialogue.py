"""Casts, voice tags and loudness, which must be the same from Python, the command line and the API."""

import base64
import io

import numpy as np
import pytest
import soundfile

from nano_tts import InvalidRequest, NanoTTS
from nano_tts.audio import encode, integrated_loudness
from nano_tts.cli import main
from tests.fake_engine import FakeEngine
from tests.server.tools import SPEECH, clip, error_of, read_sentence, receive, say, send, serving

SCRIPT = "Alice: Did it cost $5.50?\nBob: It did."
CAST = {"Alice": "Linda", "Bob": "John"}
SHORT = {"seed": 1, "max_new_frames": 5}
TAGGED = [
    "Did it cost $5.50? [voice John] It did.",
    "Did it cost $5.50? [voice:john] It did.",
    'Did it cost $5.50? <voice name="John">It did.</voice>',
]


def wave(audio):
    return soundfile.read(io.BytesIO(audio), dtype="float32", always_2d=True)[0]


def same(first, second):
    return first.shape == second.shape and np.allclose(first, second, atol=2e-4)


@pytest.mark.parametrize(
    ("text", "options"), [(SCRIPT, {"cast": CAST}), *((text, {"voice": "Linda"}) for text in TAGGED)]
)
def test_pieces_give_each_turns_typed_text_voice_and_times(tts, text, options):
    speech = tts.synthesize(text, **SHORT, **options)
    assert [(each.text, each.voice) for each in speech.segments] == [
        ("Did it cost $5.50?", "Linda"),
        ("It did.", "John"),
    ]
    assert [(each.start, each.end) for each in speech.segments] == [
        pytest.approx((0, 0.4)),
        pytest.approx((speech.seconds - 0.4, speech.seconds)),
    ]


def test_without_a_cast_or_without_normalising_marks_are_text(tts):
    assert tts.prepare("Bob: It did.") == ["Bob: It did."]
    [piece] = tts.synthesize(TAGGED[0], voice="Linda", normalize_text=False, **SHORT).segments
    assert (piece.text, piece.voice) == (TAGGED[0], "Linda")


@pytest.mark.parametrize(("text", "options"), [(SCRIPT, {"cast": CAST}), (TAGGED[0], {"voice": "Linda"})])
def test_every_way_in_gives_the_same_dialogue(tts, client, tmp_path, text, options):
    expected = wave(encode(tts.synthesize(text, **SHORT, **options).samples, "wav"))
    assert same(wave(client.speak(text, **options).content), expected)
    [item] = client.post(f"{SPEECH}/batch", json={"items": [{"input": text}], **SHORT, **options}).json()["results"]
    assert same(wave(base64.b64decode(item["audio_data"])), expected)

    flags = ["--cast=Alice=Linda", "--cast=Bob=John"] if "cast" in options else ["--voice=Linda"]
    assert (
        main(["say", text, *flags, "--seed=1", "--max-new-frames=5", f"-o{tmp_path}/a.wav"], engine=FakeEngine()) == 0
    )
    assert same(wave((tmp_path / "a.wav").read_bytes()), expected)

    with client.socket() as socket:
        send(socket, "session.config", response_format="wav", **SHORT, **options)
        sentences, _ = say(socket, *text)
    # Each sentence is a take of its own there.
    for sentence, words, voice in zip(sentences, ["Did it cost $5.50?", "It did."], CAST.values(), strict=True):
        alone = tts.stream(words, voice=voice, loudness=-18 if "cast" in options else None, **SHORT).join()
        assert same(wave(sentence.audio)[-len(alone.samples) :], wave(encode(alone.samples, "wav")))


def test_loudness_is_as_the_reply_will_be_metered(client):
    for channels in (1, 2):
        reply = client.speak(loudness=-23, channels=channels)
        assert integrated_loudness(wave(reply.content)) == pytest.approx(-23, abs=0.2)
    assert error_of(client.speak(loudness=3), 400)["param"] == "loudness"


def test_with_another_server_levelling_is_done_here(client, spoken):
    with NanoTTS(api_base=str(client.base_url)) as remote, serving(remote) as relay:
        reply = relay.speak(loudness=-30)
        speech = remote.synthesize(SCRIPT, cast=CAST, **SHORT)
    assert integrated_loudness(wave(reply.content)) == pytest.approx(-30, abs=0.2)
    assert integrated_loudness(speech.samples[:19_200]) == pytest.approx(-18, abs=0.2)
    assert {piece.text: piece.voice.name for piece in spoken[1:]}["It did."] == "John"
    assert sorted(piece.voice.name for piece in spoken[1:]) == ["John", "Linda"]
    assert not any(piece.options.loudness or piece.options.cast for piece in spoken)


def test_an_unknown_voice_gives_its_line_before_any_sound_or_when_it_is_reached(tts, client):
    text = "It rose in the night.\n\n[voice Nobody] It fell."
    assert error_of(client.speak(text, stream=True), 400)["message"].startswith("Line 3: There is no voice named")
    assert error_of(client.speak(SCRIPT, cast={"Bob": "Nobody"}), 400)["message"].startswith("Line 2: ")
    assert error_of(client.speak(SCRIPT, cast={"Eve": "Nobody"}), 400)["param"] == "cast"
    stream = tts.stream(iter(text), **SHORT)
    assert next(stream).text == "It rose in the night."
    with pytest.raises(InvalidRequest, match="Line 3: "):
        list(stream)
    with client.socket() as socket:
        send(socket, "session.config", **SHORT)
        send(socket, "input.text", text=text)
        send(socket, "input.done")
        assert read_sentence(socket, receive(socket)).audio
        assert receive(socket)["type"] == "audio.start"
        assert "Line 3: " in str(receive(socket))


def test_a_request_has_a_limit_of_voices(client, library):
    library.add("Grandma", clip())
    lines = "".join(f"[voice {name}] Hi.\n" for name in (*library.openai_names, "John", "Linda", "Cori"))
    assert client.speak(f"{lines}[voice john] Hi.").is_success
    message = error_of(client.speak(f"{lines}[voice Grandma] Hi."), 400)["message"]
    assert message == "Line 17: A request can have up to 16 voices."


@pytest.mark.parametrize(
    ("text", "options"),
    [("[voice Grandma] Hi.", {}), ('<voice name="grandma">Hi.</voice>', {}), ("Me: Hi.", {"cast": {"Me": "Grandma"}})],
)
def test_a_visitor_cannot_reach_a_saved_voice_by_a_tag_or_a_cast(client, library, text, options):
    library.add("Grandma", clip())
    visitor = {"x-forwarded-for": "127.0.0.1"}
    assert client.speak(text, **options).is_success
    assert "no voice named" in error_of(client.speak(text, headers=visitor, **options), 400)["message"]
    batch = {"items": [{"input": text}], **SHORT, **options}
    assert client.post(f"{SPEECH}/batch", json=batch, headers=visitor).json()["failed"] == 1
    with client.socket(additional_headers=visitor) as socket:
        send(socket, "session.config", **SHORT, **options)
        send(socket, "input.text", text=text)
        send(socket, "input.done")
        while (message := receive(socket))["type"] != "error":
            assert message["type"] == "audio.start"
        assert "no voice named" in str(message)
