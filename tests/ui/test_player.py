"""The player alone, in Chromium: known signals in, and what reaches the speakers out."""

import base64
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest

from nano_tts.paths import bundled
from tests.ui.browser import TAP, heard
from tests.ui.servers import serving

FADE_FRAMES = 240

# Cuts the bytes at the given sizes and waits the given times. At `stallAt`, it waits for the player to run dry.
PLAY = """async ({ pcm, sizes, delays, channels, sampleRate, contextRate, mono, stallAt }) => {
  const { Speakers } = await import("./player.js");
  const { FrameDecoder } = await import("./pcm.js");
  const speakers = new Speakers(new AudioContext({ sampleRate: contextRate, latencyHint: "playback" }));
  await tap.ready;
  speakers.wake();
  const player = await speakers.open({ sampleRate, mono });
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const until = async (condition) => { while (!condition()) await pause(5); };
  const decoder = new FrameDecoder(channels);
  const bytes = Uint8Array.fromBase64(pcm);
  for (let i = 0, offset = 0; offset < bytes.length; offset += sizes[i++]) {
    if (offset === stallAt) await until(() => player.underruns);
    player.push(decoder.decode(bytes.subarray(offset, offset + sizes[i])));
    if (delays[i]) await pause(delays[i]);
  }
  player.end();
  await until(() => player.state === "finished");
  return { underruns: player.underruns, sink: (await speakers.sinkClass).name };
}"""

# The pacer against a simulated clock: when playing starts, and how often it then runs dry.
PACE = """async ({ arrivals, expected }) => {
  const { Pacer } = await import("./pacer.js");
  const pacer = new Pacer(0, expected);
  const starts = [];
  let total = 0, played = 0, playing = false, underruns = 0, next = 0;
  for (let ms = 0; next < arrivals.length; ms++) {
    const now = ms / 1000;
    const arrived = now >= arrivals[next][0];
    if (arrived) pacer.arrived(now, (total += arrivals[next++][1]));
    if (playing && (played += 0.001) >= total) { playing = false; underruns++; pacer.ranDry(); }
    if (!playing && (arrived || ms % 50 === 0) && (next === arrivals.length || pacer.isReady(now, played))) {
      playing = true;
      starts.push(now - arrivals[0][0]);
    }
  }
  return { starts, underruns };
}"""


@pytest.fixture(scope="module")
def scripts():
    with serving(partial(SimpleHTTPRequestHandler, directory=bundled("static") / "worklet")) as url:
        yield url


@pytest.fixture(params=["WorkletSink", "ScheduledSink"])
def play(request, page, scripts):
    """Plays int16 [n, channels], and gives what was heard and the count of underruns."""
    # As on an insecure origin, but the tap keeps the AudioWorklet for itself.
    no_worklet = "delete BaseAudioContext.prototype.audioWorklet;" if request.param == "ScheduledSink" else ""
    page.add_init_script(TAP + no_worklet)
    page.goto(scripts)

    def play(signal, sizes=None, delays=(), **options):
        pcm = signal.astype("<i2").tobytes()
        defaults = {"channels": signal.shape[1], "sampleRate": 48000, "contextRate": 48000, "mono": True}
        feed = {"pcm": base64.b64encode(pcm).decode(), "sizes": sizes or [len(pcm)], "delays": list(delays)}
        result = page.evaluate(PLAY, defaults | feed | options)
        assert result["sink"] == request.param
        return heard(page), result["underruns"]

    return play


def noise(frames, channels=2):
    """Each channel in a range of its own, and never zero, so that a swap or a gap shows."""
    random = np.random.default_rng(frames)
    return np.stack([random.integers(1000, 9000, frames) + 10000 * c for c in range(channels)], axis=1)


def test_odd_chunks_at_uneven_times_play_as_exactly_the_mean_of_both_channels(play):
    signal = noise(72_001)  # Not a whole number of render blocks.
    random = np.random.default_rng(1)
    sizes = [1, 2, 3, 1, 150_001, *(2 * random.integers(0, 6000, 100) + 1).tolist()]
    output, underruns = play(signal, sizes, random.choice([0, 0, 1, 7, 25], len(sizes)).tolist())
    mean = signal.sum(axis=1, keepdims=True) / 2 / 32768
    np.testing.assert_array_equal(output, np.repeat(mean, 2, axis=1))
    assert underruns == 0


def test_stereo_keeps_each_channel_in_its_place(play):
    signal = noise(9_999)
    output, _ = play(signal, [3, 5, 20_002, 50_000], mono=False)
    np.testing.assert_array_equal(output, signal / 32768)


def test_a_mono_stream_shorter_than_a_render_block_plays_on_both_sides(play):
    signal = noise(50, channels=1)
    output, _ = play(signal, [33, 67], mono=False)
    np.testing.assert_array_equal(output, np.repeat(signal, 2, axis=1) / 32768)


def test_an_underrun_fades_out_and_in_and_loses_no_sample(play):
    signal, half = noise(48_000), 24_000
    output, underruns = play(signal, [4 * half, 4 * half], mono=False, stallAt=4 * half)
    assert underruns == 1
    # The fades may reach exactly zero, so each half is measured from its outer end.
    gains = np.concatenate([output[:half], output[-half:]]) / (signal / 32768)
    assert not output[half:-half].any()
    assert (gains[: half - FADE_FRAMES - 1] == 1).all()
    assert (gains[half + FADE_FRAMES + 1 :] == 1).all()
    assert gains[half - 1 : half + 1].max() < 0.02
    assert np.abs(np.diff(gains, axis=0)).max() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("stream_rate", "context_rate"), [(48_000, 44_100), (22_050, 48_000)])
def test_pitch_and_length_are_right_when_the_rates_differ(play, stream_rate, context_rate):
    def tone(rate):
        return 0.5 * np.cos(2 * np.pi * 3000 * np.arange(rate // 2) / rate)[:, None].repeat(2, axis=1)

    sizes = [4001] * 30
    output, _ = play(np.rint(32768 * tone(stream_rate)), sizes, sampleRate=stream_rate, contextRate=context_rate)
    expected = tone(context_rate)
    assert len(output) == len(expected)
    np.testing.assert_allclose(output[100:-100], expected[100:-100], atol=1e-3)


def steady(rate, seconds, chunk=0.08, wait=0.1):
    return [(wait + index * chunk / rate, chunk) for index in range(round(seconds / chunk))]


@pytest.fixture
def pace(page, scripts):
    page.goto(scripts)
    return lambda arrivals, expected=0: page.evaluate(PACE, {"arrivals": arrivals, "expected": expected})


def test_a_server_ahead_of_real_time_plays_within_80_ms_however_long_it_queued(pace):
    for rate in (1.2, 3, 20):
        for wait in (0.01, 0.1, 5):
            result = pace(steady(rate, 10, wait=wait))
            assert result["starts"][0] <= 0.081, (rate, wait)
            assert result["underruns"] == 0, (rate, wait)


def test_a_whole_sentence_plays_at_once_unless_a_longer_one_would_come_too_late(pace):
    assert pace([(0.3, 3.0), (1.5, 6.0)], expected=9) == {"starts": [0], "underruns": 0}
    short_then_long = pace([(0.3, 1.0), (0.33, 0.24), (2.3, 8.0)], expected=10)
    assert short_then_long["underruns"] == 0
    assert short_then_long["starts"][0] < 1


def test_a_slow_server_is_buffered_by_its_rate_and_then_plays_through(pace):
    for rate in (0.3, 0.6, 0.9, 1.0):
        for chunk in (0.08, 2.0):
            result = pace(steady(rate, 20, chunk, wait=chunk / rate + 0.05), expected=20)
            assert result["underruns"] == 0, (rate, chunk)
            least_wait = 20 / rate - 20
            assert result["starts"][0] < least_wait + 2.5 + 2 * chunk / rate, (rate, chunk)


def test_a_slow_stream_of_unknown_length_plays_in_long_stretches(pace):
    assert 0 < pace(steady(0.5, 40))["underruns"] <= 4


def test_a_server_that_slows_down_stalls_the_player_once(pace):
    fast = steady(2, 2)
    assert pace(fast + steady(0.5, 8, wait=fast[-1][0] + 0.16), expected=10)["underruns"] == 1
