"""The scheduler, stepped by the test, with no thread and a clock of the test's own."""

import random
import threading
from contextlib import closing

import numpy as np
import pytest
import torch

from nano_tts import Overloaded, SynthesisFailed
from nano_tts.model.sampling import Sampling
from nano_tts.runtime.job import JobSpec, VoiceSpec
from nano_tts.runtime.row import PieceSpec
from tests import backends
from tests.checkpoints import write_checkpoint

FRAME = 3840
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"))


class Rig:
    """A scheduler whose every step takes `step_seconds`, and a record of the backend calls that it makes."""

    def __init__(self, checkpoint, kind="tuned", slots=4, step_seconds=0.02, **options):
        self.backend = backends.backend(kind, checkpoint, slots=slots)
        self.scheduler = backends.scheduler(self.backend, checkpoint, clock=lambda: self.now, **options)
        self.now, self.step_seconds, self.heard, self.deaf = 1.0, step_seconds, {}, set()

    def submit(self, *frames, seed=0, voice=0, clip_seconds=0.5, continues=False, nq=16, **options):
        clip = VoiceSpec(str(voice), backends.noise(clip_seconds, voice), continues)
        job = self.scheduler.submit(JobSpec(clip, seed, nq, Sampling(1.0), Sampling(0.8, 25, 0.95, 1.2), **options))
        for index, count in enumerate(frames):
            job.add(PieceSpec([140 + seed % 50, 200 + index], count, is_followed=index < len(frames) - 1))
        self.heard[job] = []
        return job

    def step(self, count=1):
        for _ in range(count):
            self.scheduler.step()
            self.now += self.step_seconds
            for job, outputs in self.heard.items():
                while job not in self.deaf and not job.error and (output := job.poll()):
                    outputs.append(output)

    def until(self, condition):
        """Step until `condition()`, and return how many steps that took."""
        for steps in range(5000):
            if condition():
                return steps
            self.step()
        raise AssertionError("It never happened.")

    def finish(self):
        self.deaf.clear()
        self.until(lambda: all(job.is_over for job in self.heard))
        self.step()

    def frames(self, job):
        return sum(len(output.codes) for output in self.heard[job])

    def result(self, job):
        outputs = self.heard[job]
        return np.concatenate([o.codes for o in outputs]), np.concatenate([o.samples for o in outputs])

    def alone(self, *frames, **options):
        job = self.submit(*frames, **options)
        self.finish()
        return self.result(job)

    def spy(self, method):
        calls, original = [], getattr(self.backend, method)
        setattr(self.backend, method, lambda *arguments: (calls.append(arguments), original(*arguments))[1])
        return calls

    def close(self):
        self.scheduler.close()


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
    [*(("tuned", seed) for seed in range(6)), ("plain", 0), ("traced", 1), pytest.param("cuda", 2, marks=CUDA.marks)],
)
def test_a_seed_gives_the_same_sound_through_random_joins_leaves_and_cancels(rig, tiny_stopping, kind, seed):
    choose, crowd = random.Random(seed), rig(tiny_stopping, kind=kind, slots=3 if kind != "traced" else 2)
    requests = {}
    for _ in range(16 if kind == "tuned" else 6):
        frames = [choose.randint(1, 30 if kind == "tuned" else 9) for _ in range(choose.randint(1, 3))]
        options = {"seed": choose.randrange(999), "voice": choose.randrange(3), "nq": choose.choice([16, 16, 5])}
        options["continues"] = choose.random() < 0.3
        job = crowd.submit(*frames, realtime=choose.random() < 0.6, first_chunk_frames=choose.choice([1, 3]), **options)
        requests[job] = frames, options
        crowd.step(choose.randrange(8))
        if choose.random() < 0.25:
            choose.choice(list(requests)).close()
    crowd.finish()
    assert crowd.scheduler.counts() == (0, 0)

    solo = rig(tiny_stopping, kind="plain" if kind == "traced" else kind, slots=1)
    finished = [job for job in requests if not job.is_closed]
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
def test_chunks_grow_with_the_lead_up_to_25_frames(rig, first):
    rig = rig()
    job = rig.submit(300, first_chunk_frames=first)
    rig.finish()
    sizes = [len(output.samples) // FRAME for output in rig.heard[job]]
    assert sizes[0] == first
    assert sizes[1] <= max(first // 2, 1)
    assert max(sizes[1:]) == sizes[-2] == 25
    assert sum(sizes) == 300


def test_chunks_stay_small_on_a_machine_slower_than_real_time(rig):
    rig = rig(step_seconds=0.1)
    job = rig.submit(30)
    rig.finish()
    assert {len(output.codes) for output in rig.heard[job]} == {1}


def test_the_queue_is_bounded_and_a_cancel_frees_its_slot_at_once(rig):
    rig = rig(slots=1, max_queue=2)
    first, second, _ = (rig.submit(1000) for _ in range(3))
    with pytest.raises(Overloaded):
        rig.submit(5)
    rig.until(lambda: rig.frames(first))
    assert rig.scheduler.counts() == (1, 2)
    first.close()
    assert rig.until(lambda: rig.frames(second)) <= 2
    assert rig.scheduler.counts() == (1, 1)
    assert second.queue_seconds > 0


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
    newcomer, leads = rig.submit(5, voice=1, clip_seconds=30), []
    assert rig.until(lambda: leads.append(live.lead_seconds(rig.now)) or rig.frames(newcomer)) > 40
    assert min(leads) > 0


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
    rig.deaf.add(stalled)
    frames = rig.spy("frame")
    rig.step(200)
    assert 125 <= len(frames) <= 150
    assert not rig.scheduler.step()

    other = rig.submit(10, seed=1)
    rig.until(lambda: rig.frames(other) == 10)
    assert rig.scheduler.counts() == (0, 0)
    rig.finish()
    assert_same(rig.result(stalled), rig.alone(400, 20))


def test_text_that_stops_coming_does_not_hold_a_seat_for_ever(rig):
    rig = rig(slots=1)
    writer = rig.submit()
    writer.add(PieceSpec([300], 5, is_followed=True))
    other = rig.submit(5)
    rig.until(lambda: rig.frames(other) == 5)
    writer.add(PieceSpec([301], 5))
    rig.finish()
    assert rig.frames(writer) == 10


def test_the_number_of_stalled_listeners_is_bounded(rig, monkeypatch):
    monkeypatch.setattr("nano_tts.runtime.seating.MAX_STALLED", 2)
    rig = rig(slots=1, step_seconds=0.05)
    jobs = [rig.submit(400) for _ in range(5)]
    rig.deaf.update(jobs)
    rig.until(lambda: jobs[-1].has_seat)
    assert [isinstance(job.error, Overloaded) for job in jobs] == [True, True, False, False, False]


def test_an_unstreamed_job_fills_the_batch_and_gives_it_up_to_streams(rig):
    rig = rig()
    frames, job = rig.spy("frame"), rig.submit(*[60] * 6, realtime=False)
    rig.step(30)
    assert len(frames[-1][0].slots) == 4
    stream = rig.submit(100, seed=1)
    assert rig.until(lambda: rig.frames(stream)) == 1
    rig.finish()
    assert_same(rig.result(job), rig.alone(*[60] * 6))


def test_a_stream_takes_a_seat_from_a_house_full_of_unstreamed_jobs(rig):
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
    assert len(prefills[0][1]) < 20


@pytest.mark.parametrize("error", [RuntimeError("boom"), MemoryError(), torch.OutOfMemoryError("full")])
@pytest.mark.parametrize("method", ["prefill", "frame", "decode"])
def test_an_exception_ends_only_the_request_that_caused_it(rig, method, error):
    rig = rig()
    expected, original = rig.alone(40), getattr(rig.backend, method)

    def faulty(argument, *rest):
        if 1 in ([argument] if method == "prefill" else getattr(argument, "slots", argument)):
            raise error
        return original(argument, *rest)

    setattr(rig.backend, method, faulty)
    bystander, victim = rig.submit(40), rig.submit(40, seed=1)
    rig.finish()
    with pytest.raises(SynthesisFailed, match=type(error).__name__):
        list(victim.read())
    assert_same(rig.result(bystander), expected)
    assert_same(rig.alone(40), expected)


@pytest.mark.parametrize("kind", ["tuned", "plain"])
def test_nan_logits_end_only_their_request_and_leave_its_slot_clean(tmp_path, kind):
    checkpoint = write_checkpoint(tmp_path)
    tensors = torch.load(tmp_path / "lm/pytorch_model.bin")
    tensors["transformer.wte.weight"][147] = torch.nan
    torch.save(tensors, tmp_path / "lm/pytorch_model.bin")
    with closing(Rig(checkpoint, kind, slots=2)) as rig:
        expected = rig.alone(12)
        bystander, victim, successor = rig.submit(12), rig.submit(12, seed=7), rig.submit(12)
        rig.finish()
        with pytest.raises(SynthesisFailed, match="not finite"):
            list(victim.read())
        assert_same(rig.result(bystander), expected, 1e-5)
        assert_same(rig.result(successor), expected, 1e-5)


def test_with_no_thread_the_reader_steps_it(tiny):
    before = threading.active_count()
    scheduler = backends.scheduler(backends.backend("tuned", tiny, threads=1), tiny)
    job = scheduler.submit(JobSpec(None, seed=0, nq=16))
    job.add(PieceSpec([300], 30))
    assert sum(len(output.codes) for output in job.read()) == 30
    assert threading.active_count() <= before


def test_a_lone_unstreamed_job_gives_way_to_streams_but_not_for_ever(rig):
    rig = rig(slots=1)
    job, waits = rig.submit(300, realtime=False), []
    for _ in range(4):
        rig.step(60)
        stream = rig.submit(2, seed=1)
        waits.append(rig.until(lambda: rig.frames(stream)))  # noqa: B023
    assert waits[:3] == [1, 1, 1]
    assert job.is_over
    assert_same(rig.result(job), rig.alone(300))


def test_a_stalled_listener_gives_way_even_when_there_is_no_queue(rig):
    rig = rig(slots=1, max_queue=0)
    rig.deaf.add(rig.submit(1000))
    rig.step(200)
    with pytest.raises(Overloaded):
        rig.submit(5)
    rig.step(150)
    other = rig.submit(5)
    assert rig.until(lambda: rig.frames(other)) == 1


def test_a_stream_keeps_its_voice_when_others_push_it_out_of_the_cache(rig, monkeypatch):
    monkeypatch.setattr("nano_tts.runtime.prefill.STATE_BYTES", 1)
    rig = rig()
    snapshots = rig.spy("snapshot")
    jobs = [rig.submit(20, 20, 20, voice=voice) for voice in range(3)]
    rig.finish()
    assert len(snapshots) == 3
    assert [job.voice_state for job in jobs] == [None] * 3
