"""`Player.feed` without a browser: what it accepts, how far it reads, and when it lets go of its source."""

import asyncio
import base64
import itertools
import subprocess
import sys
import threading
from pathlib import Path

import gradio as gr
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nano_tts
from nano_tts.ui import Player
from tests.live import wait_until
from tests.ui.engine import ENDLESS
from tests.ui.gradio_tools import run

RATE = 8000
SECOND = RATE, np.full(RATE, 0.25)


@pytest.fixture(scope="module")
def player():
    return Player()


async def fetch(player, feed_id, frames=0):
    """As the component's script does: the state, and the stereo samples from `frames` on."""
    reply = await player.fetch_feed({"id": feed_id, "frames": frames})
    return reply["state"], np.frombuffer(base64.b64decode(reply["pcm"]), "<i2").reshape(-1, 2)


async def fetch_all(player, feed_id):
    state, samples = "open", np.zeros((0, 2), np.int16)
    while state == "open":
        await fetch(player, feed_id, len(samples))  # A reply that is lost on the way.
        state, more = await fetch(player, feed_id, len(samples))
        samples = np.concatenate([samples, more])
    await player.stop_feed(feed_id)
    return state, samples


FORMS = {
    "int16": lambda pcm: pcm,
    "int32": lambda pcm: pcm.astype(np.int32) << 16,
    "float32": lambda pcm: (pcm / 32768).astype(np.float32),
    "list": lambda pcm: (pcm / 32768).tolist(),
}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(list(FORMS)), st.integers(0, 3 * RATE), st.sampled_from([(), (1,), (2,)]))))
def test_chunks_of_any_form_arrive_whole_and_at_their_own_level(player, shapes):
    random, chunks, expected = np.random.default_rng(0), [], [np.zeros((0, 2))]
    for form, length, channels in shapes[:5]:
        pcm = (random.integers(-32768, 32768, (length, *channels)) >> random.integers(12)).astype(np.int16)
        chunks.append((RATE, FORMS[form](pcm)))
        expected.append(np.broadcast_to(pcm if channels else pcm[:, None], (length, 2)))
    first, *_ = map(player.postprocess, Player.feed(chunks))
    state, samples = run(fetch_all(player, first))
    assert state == "ended"
    np.testing.assert_array_equal(samples, np.concatenate(expected))


@pytest.mark.parametrize(
    ("chunk", "reason"),
    [
        (b"RIFF", "should be a pair.*not bytes"),
        (SECOND[::-1], "begin with its sample rate"),
        ((0, SECOND[1]), "sample rate should be from"),
        ((2 * RATE, SECOND[1]), "16000, and the first chunk.*8000"),
        ((RATE, np.zeros((2, 100))), r"not \[2, 100\]"),
        ((RATE, None), "shape"),
        ((RATE, [0.1, np.nan]), "one is nan"),
        ((RATE, np.array([20_000.0])), "from -1 to 1"),
        ((RATE, np.array([1, 2], np.uint8)), "not uint8"),
        (type("<img>", (), {})(), "not &lt;img&gt;"),
    ],
)
def test_a_bad_chunk_is_named_and_those_before_it_still_play(player, chunk, reason):
    values = Player.feed([SECOND, chunk, SECOND])
    first = player.postprocess(next(values))
    with pytest.raises(gr.Error, match=f"Chunk 2 cannot be played: .*{reason}"):
        list(values)
    state, samples = run(fetch_all(player, first))
    assert (state, len(samples)) == ("failed", RATE)


def test_a_speech_is_played_whether_it_is_returned_or_fed(player, tts):
    speech = tts.synthesize("Hi.")
    returned, (fed, *_) = player.postprocess(speech), Player.feed(speech)
    for feed_id in (returned, player.postprocess(fed)):
        np.testing.assert_array_equal(run(fetch_all(player, feed_id))[1], speech[1])
    with pytest.raises(TypeError, match=r"demo\.load"):
        Player(speech)


def test_a_value_that_is_not_from_feed_is_refused_with_the_cure(player):
    for value in (SECOND, Player.feed([SECOND]), "<b>"):
        with pytest.raises(TypeError, match=r"yield from Player\.feed"):
            player.postprocess(value)


def test_an_endless_source_is_read_only_a_little_ahead_and_closed_with_the_event(player):
    read, closed = [], threading.Event()

    def endless():
        try:
            for second in itertools.count():
                read.append(second)
                yield SECOND
        finally:
            closed.set()

    async def take_20_seconds(feed_id):
        for second in range(0, 20, 2):
            await fetch(player, feed_id, second * RATE)

    values = Player.feed(endless())
    first = player.postprocess(next(values))
    wait_until(lambda: len(read) > 20)
    run(take_20_seconds(first))
    for _ in range(7):
        next(values)
    assert len(read) < 30
    values.close()
    assert closed.wait(30)
    assert run(fetch(player, first))[0] == "stopped"


def test_stop_ends_the_event_and_the_work_though_the_source_is_silent(player, tts, engine):
    engine.held = ("held",)
    values = Player.feed(stream := tts.stream("This is held."))
    run(player.stop_feed(player.postprocess(next(values))))
    list(values)
    assert stream.report.outcome == "cancelled"


def test_an_async_stream_is_the_same_sound_and_is_cancelled_with_its_event(player, tts):
    async def main():
        first, *_ = [player.postprocess(value) async for value in Player.feed(tts.astream("Hello there.", seed=1))]
        values = Player.feed(stream := tts.astream(ENDLESS))
        await fetch(player, player.postprocess(await anext(values)))
        await values.aclose()
        while stream.report.outcome != "cancelled":
            await asyncio.sleep(0.01)
        return await fetch_all(player, first)

    np.testing.assert_allclose(run(main())[1] / 32768, tts.synthesize("Hello there.", seed=1).samples, atol=2e-5)


def test_only_events_that_feed_a_player_and_set_no_limit_lose_gradios():
    def generator():
        yield None

    with gr.Blocks() as demo:
        button, player = gr.Button(), Player()
        button.click(generator, None, player)
        button.click(generator, None, player, concurrency_limit=3)
        button.click(generator, None, player, concurrency_limit=1)
        button.click(generator, None, gr.Textbox())
    assert [(event.concurrency_limit, event.trigger_mode) for event in demo.fns.values()] == [
        (None, "multiple"),
        (3, "multiple"),
        (1, "once"),
        ("default", "once"),
    ]
    assert not list(Path(nano_tts.__file__).parent.rglob("*.pyi"))


@pytest.mark.slow
def test_importing_it_first_leaves_gradio_its_mcp_server_and_loads_no_model_or_server():
    script = """
import sys
from nano_tts.ui import Player
import gradio as gr
assert not {"torch", "nano_tts.server"} & set(sys.modules)
assert gr.mcp.GradioMCPServer(gr.Interface(lambda text: text, "text", "text")).mcp_server
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(nano_tts.__file__).parents[1])
