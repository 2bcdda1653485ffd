"""Admission and the scheduler under it, stepped by the test, with no thread and a clock of its own."""

import math
import random
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nano_tts import Overloaded, SynthesisFailed
from nano_tts.engines.base import EngineBroken
from nano_tts.serving import Load
from nano_tts.serving.events import Done
from tests import backends
from tests.checkpoints import write_checkpoint
from tests.serving.rig import Rig


@pytest.fixture
def rig(tiny, request):
    def make(checkpoint=tiny, **options):
        made = Rig(checkpoint, **options)
        request.addfinalizer(made.close)
        return made

    return make


def assert_same(found, expected, tolerance=0):
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *(("tuned", seed) for seed in range(6)),
        ("plain", 0),
        pytest.param("traced", 1, marks=pytest.mark.slow),
        pytest.param("cuda", 2, marks=backends.needs_gpu),
    ],
)
def test_a_seed_gives_the_same_sound_through_random_joins_leaves_and_cancels(rig, tiny_stopping, kind, seed):
    choose, crowd = random.Random(seed), rig(tiny_stopping, kind=kind, slots=3 if kind != "traced" else 2)
    requests = {}
    for _ in range(16 if kind == "tuned" else 6):
        frames = [choose.randint(1, 30 if kind == "tuned" else 9) for _ in range(choose.randint(1, 3))]
        options = {"seed": choose.randrange(999), "voice": choose.randrange(3), "nq": choose.choice([16, 16, 5])}
        options["mode"] = "continuation" if choose.random() < 0.3 else "voice_clone"
        first = choose.choice([1, 3])
        job = crowd.submit(*frames, realtime=choose.random() < 0.6, initial_codec_chunk_frames=first, **options)
        requests[job] = frames, options
        crowd.step(choose.randrange(8))
        if choose.random() < 0.25:
            choose.choice(list(requests)).cancel()
    crowd.finish()
    assert crowd.admission.load == Load()

    solo = rig(tiny_stopping, kind="plain" if kind == "traced" else kind, slots=1)
    finished = [job for job in requests if job.report.outcome != "cancelled"]
    assert len(finished) >= 3
    for job in finished:
        assert_same(
            crowd.result(job), solo.alone(*requests[job][0], **requests[job][1]), 0 if kind == "tuned" else 1e-4
        )


def test_live_rows_share_each_pass(rig):
    rig = rig()
    frames, decodes = rig.spy("frame"), rig.spy("decode")
    for seed in range(4):
        rig.submit(100, seed=seed)
    rig.finish()
    assert len(frames) < 140
    assert sum(len(codes) == 4 for (codes,) in decodes) > len(decodes) / 2


@pytest.mark.parametrize("first", [1, 5, 40])
def test_chunks_grow_with_the_buffer_up_to_25_frames(rig, first):
    rig = rig()
    job = rig.submit(300, initial_codec_chunk_frames=first)
    rig.finish()
    sizes = rig.sizes(job)
    assert sizes[0] == first
    assert sizes[1] <= max(first // 2, 1)
    assert max(sizes[1:]) == sizes[-2] == 25
    assert sum(sizes) == 300


def test_chunks_stay_small_on_a_machine_slower_than_real_time(rig):
    rig = rig(step_seconds=0.1)
    job = rig.submit(30)
    rig.finish()
    assert set(rig.sizes(job)) == {1}


def test_the_queue_is_bounded_and_a_cancel_frees_its_slot_at_once(rig):
    rig = rig(slots=1, max_queue=2)
    first, second, _ = (rig.submit(1000) for _ in range(3))
    with pytest.raises(Overloaded):
        rig.submit(5)
    rig.until(lambda: rig.frames(first))
    assert rig.admission.load == Load(1, 2)
    first.cancel()
    assert rig.until(lambda: rig.frames(second)) <= 2
    assert rig.admission.load == Load(1, 1)
    assert second.report.queue_seconds > 0


def test_a_stream_about_to_run_dry_goes_before_those_far_ahead_and_unstreamed_jobs(rig):
    rig = rig()
    rig.submit(1000), rig.submit(1000, realtime=False)
    rig.step(100)
    newcomer, frames = rig.submit(1000), rig.spy("frame")
    assert rig.until(lambda: rig.frames(newcomer)) == 1
    rig.step(30)
    sizes = [len(batch.slots) for (batch,) in frames]
    assert sizes[:3] == [1, 1, 1]
    assert sizes[-1] == 3


def test_encoding_a_long_clip_does_not_starve_a_live_stream(rig):
    rig = rig(step_seconds=0.05)
    live = rig.submit(1000)
    rig.until(lambda: rig.frames(live))
    newcomer, buffered = rig.submit(5, voice=1, clip_seconds=30), []
    assert rig.until(lambda: buffered.append(live.progress(rig.now).buffered_seconds) or rig.frames(newcomer)) > 40
    assert min(buffered) > 0


def test_nobody_waits_for_ever_on_a_machine_that_cannot_keep_up(rig):
    rig = rig(step_seconds=0.2)
    live = rig.submit(1500)
    rig.step(20)
    newcomer, unstreamed = rig.submit(3), rig.submit(3, realtime=False)
    rig.until(lambda: rig.frames(newcomer) == rig.frames(unstreamed) == 3)
    assert not live.is_over


def test_a_listener_who_stops_reading_is_paused_gives_way_and_later_hears_the_same_sound(rig):
    rig = rig(slots=1)
    stalled = rig.submit(400, 20)
    rig.not_reading.add(stalled)
    frames = rig.spy("frame")
    rig.step(200)
    assert 125 <= len(frames) <= 150
    assert not rig.step()

    other = rig.submit(10, seed=1)
    rig.until(lambda: rig.frames(other) == 10)
    rig.step(150)
    assert rig.admission.load.queued == 0
    rig.finish()
    assert_same(rig.result(stalled), rig.alone(400, 20))


def test_in_a_crowd_a_stalled_listener_costs_no_work_and_no_caches_and_later_hears_the_same_sound(rig):
    rig = rig(slots=1, step_seconds=0.05)
    stalled, other = rig.submit(200, socket_seconds=0.1), rig.submit(ends=False)
    rig.step(80)
    made, prefills = stalled.progress(rig.now).made_seconds, rig.spy("prefill")
    assert 0.5 < made < 2
    assert not rig.step()

    rig.socket_seconds[stalled] = math.inf
    rig.until(lambda: stalled.is_over)
    assert prefills, "it should have given up its caches"
    other.cancel()
    assert_same(rig.result(stalled), rig.alone(200))


def test_text_that_stops_coming_does_not_hold_a_slot_for_ever(rig):
    rig = rig(slots=1)
    writer = rig.submit(5, ends=False)
    other = rig.submit(5)
    rig.until(lambda: rig.frames(other) == 5)
    rig.add(writer, 5, "More.")
    writer.add(Done())
    rig.finish()
    assert rig.frames(writer) == 10


def test_the_number_of_stalled_listeners_is_bounded(rig):
    rig = rig(slots=1, step_seconds=0.05, max_stalled=2)
    jobs = [rig.submit(400) for _ in range(5)]
    rig.not_reading.update(jobs)
    rig.until(lambda: jobs[-1].progress(rig.now).made_seconds)
    rig.step(100)
    assert [job.is_over for job in jobs] == [True, True, True, False, False]
    with pytest.raises(Overloaded, match="not being read"):
        jobs[0].poll()


def test_an_unstreamed_job_fills_the_batch_and_gives_it_up_to_streams(rig):
    rig = rig()
    frames, job = rig.spy("frame"), rig.submit(*[40] * 10, realtime=False)
    rig.step(30)
    assert len(frames[-1][0].slots) == 8
    stream = rig.submit(100, seed=1)
    assert rig.until(lambda: rig.frames(stream)) == 1
    rig.finish()
    assert_same(rig.result(job), rig.alone(*[40] * 10))


def test_a_long_unstreamed_text_is_made_in_full_batches_and_decoded_a_piece_at_a_time(rig):
    rig, lengths = rig(), [30, 45, 20, 60, 35, 25, 50, 40] * 3
    frames, decodes = rig.spy("frame"), rig.spy("decode")
    rig.alone(*lengths, realtime=False)
    sizes = [len(batch.slots) for (batch,) in frames]
    assert sizes == sorted(sizes, reverse=True), "only the text's end should leave slots empty"
    assert sizes[0] == 8
    assert {len(codes) for (codes,) in decodes} == {1}
    assert len(decodes) < sum(lengths) / 9


def test_early_pieces_hold_no_state_of_the_codec(rig):
    rig = rig()
    job, holding = rig.submit(*[60] * 8, realtime=False), []

    def count():
        holding.append(sum(any(cache.pages for cache in rig.backend.snapshot(slot).codec) for slot in range(8)))
        return job.is_over

    rig.until(count)
    assert max(holding) == 1


def test_a_short_unstreamed_request_does_not_wait_for_a_long_ones_sound(rig):
    rig = rig()
    book = rig.submit(*[200] * 8, realtime=False)
    rig.until(lambda: rig.frames(book) == 200)  # The other seven have all their codes, and no sound yet.
    short = rig.submit(20, seed=1, realtime=False)
    assert rig.until(lambda: short.is_over) < 25
    assert not book.is_over


def test_in_a_house_full_of_unstreamed_requests_each_takes_about_its_own_length(rig):
    rig, choose = rig(slots=16), random.Random(0)
    began = {}
    for step in range(150):
        began = {session: at for session, at in began.items() if not session.is_over}
        while len(began) < 16:
            began[rig.submit(choose.randint(20, 40), realtime=False, nq=1)] = step
        rig.step()
        assert step - min(began.values()) < 65


def test_a_stream_takes_a_slot_from_a_house_full_of_unstreamed_jobs(rig):
    rig = rig(slots=2)
    jobs = [rig.submit(200, seed=seed, realtime=False) for seed in range(2)]
    rig.step(40)
    stream = rig.submit(5)
    assert rig.until(lambda: rig.frames(stream)) == 1
    rig.finish()
    assert_same(rig.result(jobs[1]), rig.alone(200, seed=1))


def test_a_voice_is_encoded_and_prefilled_once(rig):
    rig = rig()
    encodes, prefills = rig.spy("encode"), rig.spy("prefill")
    rig.submit(3, 3), rig.submit(3, seed=1)
    rig.finish()
    prefills.clear()
    rig.alone(3)
    assert len(encodes) == len(prefills) == 1
    assert len(prefills[0][1]) < 25


@pytest.mark.parametrize("error", [RuntimeError("boom"), MemoryError(), torch.OutOfMemoryError("full")])
@pytest.mark.parametrize("method", ["prefill", "frame", "decode"])
def test_an_exception_ends_only_the_request_that_caused_it(rig, method, error):
    rig = rig()
    expected, original, failed_alone = rig.alone(40), getattr(rig.backend, method), []

    def faulty(argument, *rest):
        slots = [argument] if method == "prefill" else list(getattr(argument, "slots", argument))
        if 1 in slots and not failed_alone:
            failed_alone.extend(slots if slots == [1] else ())
            raise error
        return original(argument, *rest)

    setattr(rig.backend, method, faulty)
    bystander, victim = rig.submit(40), rig.submit(40, seed=1)
    rig.finish()
    assert isinstance(rig.errors[victim], SynthesisFailed)
    assert type(error).__name__ in rig.errors[victim].message
    assert_same(rig.result(bystander), expected)
    assert_same(rig.alone(40), expected)


@pytest.mark.parametrize("kind", ["tuned", "plain"])
def test_nan_logits_end_only_their_request_and_leave_its_slot_clean(tmp_path, kind):
    checkpoint = write_checkpoint(tmp_path)
    tensors = torch.load(tmp_path / "lm/pytorch_model.bin")
    tensors["transformer.wte.weight"][backends.tokenizer(checkpoint).encode("~")[-1]] = torch.nan
    torch.save(tensors, tmp_path / "lm/pytorch_model.bin")
    with closing(Rig(checkpoint, kind, slots=2)) as rig:
        expected = rig.alone(12)
        bystander, victim, successor = rig.submit(12), rig.submit(ends=False), rig.submit(12)
        rig.add(victim, 12, "~")
        rig.finish()
        assert "not finite" in rig.errors[victim].message
        assert_same(rig.result(bystander), expected, 1e-5)
        assert_same(rig.result(successor), expected, 1e-5)


def test_a_backend_that_fails_for_good_is_told_apart(rig):
    rig = rig()
    rig.backend.frame = lambda batch: 1 / 0
    rig.submit(5)
    with pytest.raises(EngineBroken, match="ZeroDivisionError"):
        rig.finish()


def test_streams_that_never_stop_coming_cannot_hold_an_unstreamed_job_up_for_ever(rig):
    rig = rig(slots=1, step_seconds=0.1)
    job = rig.submit(100, realtime=False)
    rig.step(20)
    streams = [rig.submit(10, seed=1), rig.submit(10, seed=1)]
    assert rig.until(lambda: rig.frames(streams[0])) == 1

    def keep_coming():
        streams[:] = [rig.submit(10, seed=1) if stream.is_over else stream for stream in streams]
        return job.is_over

    rig.until(keep_coming)
    for stream in streams:
        stream.cancel()
    assert_same(rig.result(job), rig.alone(100))


def test_the_owners_crowd_cannot_hold_a_visitors_unstreamed_job_up_for_ever(rig):
    rig = rig(slots=1, step_seconds=0.1)
    crowd = [rig.submit(5, realtime=False) for _ in range(4)]
    visitor = rig.submit(5, realtime=False, is_visitor=True)

    def keep_coming():
        crowd[:] = [rig.submit(5, realtime=False) if each.is_over else each for each in crowd]
        return visitor.is_over

    assert 10 < rig.until(keep_coming) * 0.1 < 12
    assert rig.frames(visitor) == 5


# A step of 40 ms is four streams at full size on two cores.
@pytest.mark.parametrize("head_start_steps", [5, 150])
@pytest.mark.parametrize("newcomer_streams", [True, False])
@pytest.mark.parametrize("others_stream", [True, False])
def test_whoever_is_far_ahead_lends_a_newcomer_a_slot(rig, others_stream, newcomer_streams, head_start_steps):
    rig = rig(step_seconds=0.04)
    others = [rig.submit(600, seed=seed, realtime=others_stream) for seed in range(4)]
    rig.step(head_start_steps + 8)
    for _ in range(3):
        prefills, newcomer = rig.spy("prefill"), rig.submit(20, realtime=newcomer_streams)
        assert rig.until(lambda: newcomer.report.prefill_seconds or prefills) * 0.04 < 1.2  # noqa: B023
        rig.until(lambda: newcomer.is_over)  # noqa: B023
        rig.step(5)
        assert len(prefills) == 1, "who lent the slot should go on from kept caches"
    assert not any(other.is_over for other in others)
    assert not rig.ran_dry


def test_more_listeners_than_slots_are_served_but_no_more_than_the_machine_carries(rig):
    rig = rig(step_seconds=0.04)
    listeners = [rig.submit(150, 100, seed=seed) for seed in range(12)]
    rig.step(250)
    assert 5 <= sum(rig.frames(listener) > 0 for listener in listeners) <= 8
    rig.finish()
    assert not rig.ran_dry
    assert_same(rig.result(listeners[0]), rig.alone(150, 100))


def test_a_row_that_was_put_aside_too_long_rebuilds_the_same_sound(rig):
    rig = rig(slots=1, step_seconds=0.004)
    prefills, streams = rig.spy("prefill"), []
    for seed in range(4):
        streams.append(rig.submit(100, seed=seed))
        rig.until(lambda: rig.frames(streams[-1]) >= 16)
    assert not any(stream.is_over for stream in streams)
    set_up = len(prefills)
    rig.finish()
    assert len(prefills) > set_up, "one should have lost its caches"
    for seed, stream in enumerate(streams):
        assert_same(rig.result(stream), rig.alone(100, seed=seed))


def test_the_next_turns_voice_is_set_up_while_this_one_speaks(rig):
    rig = rig(step_seconds=0.03)
    dialogue = rig.submit(ends=False)
    for voice in range(3):
        rig.add(dialogue, 40, "A turn.", voice=voice, clip_seconds=20, is_followed=True)
    dialogue.add(Done())
    rig.finish()
    assert (rig.frames(dialogue), rig.ran_dry) == (120, set())


def test_a_stalled_listener_gives_way_even_when_there_is_no_queue(rig):
    rig = rig(slots=1, max_queue=0)
    rig.not_reading.add(rig.submit(1000))
    rig.step(140)
    with pytest.raises(Overloaded):
        rig.submit(5)
    rig.step(20)
    other = rig.submit(5)
    assert rig.until(lambda: rig.frames(other)) == 1


def test_a_stream_keeps_its_voice_when_others_push_it_out_of_the_cache(rig):
    rig = rig()
    snapshot, reset = rig.backend.snapshot, rig.backend.reset  # Each voice is made to fill the cache.
    rig.backend.snapshot = lambda slot: SimpleNamespace(nbytes=2**40, state=snapshot(slot))
    rig.backend.reset = lambda slot, large=None: reset(slot, large and large.state)
    snapshots, stream = rig.spy("snapshot"), rig.submit(60, 20)
    rig.step(10)
    rig.submit(2, voice=1)
    rig.finish()
    assert (rig.frames(stream), len(snapshots)) == (80, 2)


def test_on_a_slow_machine_listeners_who_are_far_ahead_still_lend_a_slot(rig):
    rig = rig(slots=1, step_seconds=0.05)
    ahead = rig.submit(1000)
    rig.until(lambda: ahead.progress(rig.now).buffered_seconds > 16)
    newcomer = rig.submit(10)
    assert rig.until(lambda: rig.frames(newcomer)) <= 2


def test_streams_that_only_wait_for_text_are_never_ended(rig):
    rig = rig(max_stalled=1)
    writers = [rig.submit(80, ends=False) for _ in range(3)]
    rig.step(300)
    assert not any(writer.is_over for writer in writers)


def test_a_crowd_begins_together_and_is_decoded_in_whole_passes(rig):
    rig = rig(slots=8, step_seconds=0.078)
    expected, decodes = rig.alone(60), rig.spy("decode")
    crowd = [rig.submit(60, seed=seed) for seed in range(8)]
    rig.finish()
    assert len(decodes) <= 60 / rig.backend.decode_frames + 2
    assert not rig.ran_dry
    assert_same(rig.result(crowd[0]), expected)


# A step of 78 ms is as many streams as the machine carries.
@pytest.mark.parametrize("socket_seconds", [1, 15])
@pytest.mark.parametrize("seconds_later", [0.1, 2, 6])
def test_behind_unread_streams_a_visitor_soon_has_sound_or_is_refused(rig, socket_seconds, seconds_later):
    rig = rig(step_seconds=0.078)
    for seed in range(24):
        rig.submit(1500, seed=seed, is_visitor=True, socket_seconds=socket_seconds)
    rig.step(round(seconds_later / 0.078))
    newcomer = rig.submit(20, is_visitor=True)
    assert rig.until(lambda: rig.frames(newcomer) or newcomer.is_over) * 0.078 < 1.5
    if seconds_later > socket_seconds + 3:
        assert rig.frames(newcomer)
    else:
        assert rig.frames(newcomer) or isinstance(rig.errors[newcomer], Overloaded)


@pytest.mark.parametrize("owner_streams", [True, False])
@pytest.mark.parametrize("visitors_stream", [True, False])
def test_the_owner_is_served_in_a_house_full_of_visitors(rig, visitors_stream, owner_streams):
    rig = rig(step_seconds=0.06, max_queue=8)
    for seed in range(12):
        rig.submit(1500, seed=seed, realtime=visitors_stream, is_visitor=True)
    with pytest.raises(Overloaded):
        rig.submit(5, is_visitor=True)
    owner = rig.submit(60, realtime=owner_streams)
    rig.step(2)
    later = rig.submit(60, seed=1, realtime=owner_streams)
    assert rig.until(lambda: owner.is_over and later.is_over) * 0.06 < 6.5
    assert (rig.frames(owner), rig.frames(later)) == (60, 60)
    assert not rig.ran_dry & {owner, later}


def test_a_fast_reader_is_not_slowed_to_the_clock_and_one_who_pauses_goes_on(rig):
    rig = rig(slots=1)
    fast = rig.submit(200, is_visitor=True)
    assert rig.until(lambda: fast.is_over) < 210
    paused = rig.submit(400, is_visitor=True)
    rig.step(10)
    rig.not_reading.add(paused)
    rig.step(1000)
    rig.finish()
    assert_same(rig.result(paused), rig.alone(400))
