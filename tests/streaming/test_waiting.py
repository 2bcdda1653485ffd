"""A writer who goes quiet, and an event loop that must not wait."""

import asyncio
import queue
import threading

import numpy as np
import pytest

from nano_tts import FLUSH, InvalidRequest, ModelUnavailable, NanoTTS
from tests.fake_engine import FakeEngine


def test_there_is_no_dead_air_during_a_tool_call(tts):
    was_heard = threading.Event()

    def reply():
        yield "Let me check that for you."
        while not was_heard.wait(0.02):
            yield None  # A tool call's deltas have no content.
        yield "Your order shipped."

    stream = tts.stream(reply())
    assert next(stream).text == "Let me check that for you."
    was_heard.set()
    assert [piece.text for piece in stream.join().segments] == ["Let me check that for you.", "Your order shipped."]


def test_a_flush_speaks_what_is_pending_and_the_text_goes_on(tts):
    parts = queue.SimpleQueue()
    stream = tts.stream(iter(parts.get, None))
    parts.put("The answer is 3."), parts.put(FLUSH)
    assert next(stream).text == "The answer is 3."
    for part in (FLUSH, "Or 3.", "14.", None):
        parts.put(part)
    assert stream.join().segments[-1].text == "Or 3.14."
    assert tts.prepare(["Well", FLUSH, " then"]) == ["Well.", "then."]


def test_an_async_source_is_read_by_one_task_however_long_it_waits(tts):
    async def main():
        was_heard, tasks = asyncio.Event(), set()

        async def reply():
            tasks.add(asyncio.current_task())
            yield "One moment, please."
            await was_heard.wait()
            tasks.add(asyncio.current_task())
            yield "Done."

        async with tts.astream(reply()) as stream:
            await anext(stream)
            was_heard.set()
            assert [piece.text for piece in (await stream.join()).segments] == ["One moment, please.", "Done."]
        assert len(tasks) == 1

    asyncio.run(main())


def test_a_fault_in_async_text_is_raised_after_the_sound_before_it(tts):
    async def reply():
        yield "This is fine. [pause 99s] This is not. "
        await asyncio.Future()

    async def main():
        stream = tts.astream(reply())
        assert (await anext(stream)).text == "This is fine."
        with pytest.raises(InvalidRequest, match="99 seconds"):
            await stream.join()

    asyncio.run(main())


def test_the_loop_runs_while_the_model_loads_and_speaks():
    async def until(condition):
        while not condition():
            await asyncio.sleep(0.005)

    async def main(engine):
        engine.may_load.clear()
        async with NanoTTS(engine=engine) as tts:
            speaking = asyncio.create_task(tts.asynthesize("Hello. And again.", seed=1))
            await until(lambda: tts.status.fraction)
            engine.may_load.set()
            speech, expected = await speaking, tts.synthesize("Hello. And again.", seed=1)
            np.testing.assert_array_equal(speech.samples, expected.samples)
            assert speech.segments == expected.segments

            engine.may_speak.clear()
            speaking = asyncio.create_task(tts.asynthesize("Never mind."))
            await until(lambda: tts.load.active)
            speaking.cancel()
            await until(lambda: not tts.load.active)
        with pytest.raises(ModelUnavailable, match="closed"):
            await tts.asynthesize("Hello.")

    asyncio.run(main(FakeEngine()))
