"""The loop, through `api_base` to a server that spoils some of its answers, and on a model that never stops."""

import json
from functools import cache

import numpy as np
import pytest
from fastapi import FastAPI, Request, Response

from nano_tts import NanoTTS
from nano_tts.audio import encode
from nano_tts.rendering import HOPELESS
from tests.live import live

FIRST, SECOND = "The children ran down to the river.", "Their father was waiting with a small wooden boat."


def half(samples):
    return samples[: len(samples) // 2]


def twice(samples):
    return np.concatenate([samples, samples])


def most(samples):
    return samples[: len(samples) * 2 // 3]


def refuse(samples):
    return None


class Spoiler:
    """Speaks with Piper. `spoil[text]` lists what is done to that text's first answers, by their seeds."""

    def __init__(self, piper):
        self.spoil, self.bodies, self.app = {}, [], FastAPI()
        self.good = cache(lambda text: piper.synthesize(text).samples)

        @self.app.post("/v1/audio/speech")
        async def speech(request: Request):
            self.bodies.append(body := await request.json())
            damage = self.spoil.get(body["input"], [])[self.seeds(body["input"]).index(body["seed"]) :]
            samples = damage[0](self.good(body["input"])) if damage else self.good(body["input"])
            return Response(status_code=500) if samples is None else Response(encode(samples, "wav"))

    def seeds(self, text):
        return list(dict.fromkeys(body["seed"] for body in self.bodies if body["input"] == text))


@pytest.fixture
def server(piper):
    server = Spoiler(piper)
    with live(server.app) as address, NanoTTS(api_base=address) as server.tts:
        yield server


@pytest.mark.parametrize("damage", [half, twice])
def test_a_spoilt_answer_is_made_again_with_the_same_result_each_time(server, damage):
    server.spoil = {SECOND: [damage]}
    speech = server.tts.synthesize(f"{FIRST} {SECOND}", retakes=2, seed=7, word_timestamps=True)
    assert (len(server.seeds(FIRST)), len(server.seeds(SECOND)), speech.notices) == (1, 2, [])
    assert speech.segments[1].end - speech.segments[1].start == pytest.approx(len(server.good(SECOND)) / 48_000)
    assert [word.text for word in speech.words] == f"{FIRST} {SECOND}".split()
    assert not any(body.keys() & {"retakes", "word_timestamps"} for body in server.bodies)

    streamed = [chunk.samples for chunk in server.tts.stream(f"{FIRST} {SECOND}", retakes=2, seed=7)]
    assert np.array_equal(np.concatenate(streamed), speech.samples)
    assert len(server.seeds(SECOND)) == 2


@pytest.mark.parametrize("last", [half, refuse])
def test_the_best_of_bad_takes_is_kept_and_listed(server, last):
    server.spoil = {SECOND: [half, most, last]}
    speech = server.tts.synthesize(f"{FIRST} {SECOND}", retakes=2)
    good, bad = speech.segments
    assert len(server.seeds(SECOND)) == 3
    assert bad.end - bad.start == pytest.approx(len(most(server.good(SECOND))) / 48_000)
    assert (good.doubt, bad.doubt) == (None, "words may be missing")
    assert speech.notices == [f"At 0:00:{int(bad.start):02}, words may be missing: {SECOND}"]


def test_retakes_stop_while_nearly_every_piece_fails(server):
    texts = [f"The {thing} is by the old door." for thing in ["cat", "dog", "hat", "cup", "box", "key", "pen"]]
    server.spoil = {text: [lambda samples: half(half(samples))] for text in texts}
    speech = server.tts.synthesize(" ".join(texts), retakes=1)
    assert [len(server.seeds(text)) for text in texts] == [2, 2, 2, 2, 2, 1, 1]
    assert speech.notices == [HOPELESS]


def test_a_runaway_is_a_fault_but_the_users_own_cap_is_not(tiny):
    with NanoTTS(**tiny, threads=1) as tts:
        capped = tts.synthesize("Hi.", voice="Linda", seed=1, max_new_frames=4, retakes=1)
        plain = tts.synthesize("Hi.", voice="Linda", seed=1, max_new_frames=4)
        assert (capped.segments[0].doubt, capped.notices) == (None, plain.notices)
        assert np.array_equal(capped.samples, plain.samples)
        assert (
            tts.synthesize("Hi.", voice="Linda", seed=1, retakes=1).segments[0].doubt == "it reached its length limit"
        )


@pytest.mark.slow
def test_retakes_stop_across_the_lines_of_a_batch_too(server, home, tmp_path):
    texts = [f"The {thing} is by the old door." for thing in ["cat", "dog", "hat", "cup", "box", "key", "pen"]]
    server.spoil = {text: [lambda samples: half(half(samples))] for text in texts}
    narration = server.tts.narrate("\n".join(texts).encode(), tmp_path / "lines", split="lines", retakes=1)
    assert [len(server.seeds(text)) for text in texts] == [2, 2, 2, 2, 2, 1, 1]
    assert narration.notices == [HOPELESS]


def test_what_was_kept_unheard_is_listened_to_later(server, home, tmp_path, monkeypatch, roomy_disk):
    def narrate(text):
        server.tts.narrate(text.encode(), tmp_path / "out.wav", subtitles=tmp_path / "out.srt", retakes=1)
        return (tmp_path / "out.srt").read_text()

    server.spoil = {f"**{SECOND}**": [half]}
    with monkeypatch.context() as patch:
        patch.setenv("NANO_TTS_WHISPER", str(tmp_path / "none"))
        assert "*" not in narrate(f"**{SECOND}**")
    assert len(server.seeds(f"**{SECOND}**")) == 1
    narrate(f"**{SECOND}**")
    assert len(server.seeds(f"**{SECOND}**")) == 2


def test_more_retakes_go_only_to_the_pieces_that_are_still_doubtful(server, home, tmp_path, roomy_disk):
    def narrate(retakes):
        narration = server.tts.narrate(f"{FIRST} {SECOND}".encode(), tmp_path / "out.wav", retakes=retakes)
        return len(server.seeds(FIRST)), len(server.seeds(SECOND)), len(narration.doubtful)

    server.spoil = {SECOND: [half, most]}
    assert [narrate(retakes) for retakes in (0, 1, 1, 3, 0)] == [(1, 1, 0), (1, 2, 1), (1, 2, 1), (1, 3, 0), (1, 3, 0)]


def test_kept_sound_gets_the_words_as_they_are_typed_now(piper, home, tmp_path, roomy_disk):
    for text, reused in (("He paid $5 for the eggs.", 0), ("He paid five dollars for the eggs.", 1)):
        narration = piper.narrate(text.encode(), tmp_path / "out.wav", subtitles=tmp_path / "words.json")
        words = json.loads((tmp_path / "words.json").read_text())["words"]
        assert (narration.pieces_reused, [word["word"] for word in words]) == (reused, text.split())
