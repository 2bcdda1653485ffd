"""Hearing it: on the real PortAudio with a device that is a file, in a notebook, and in Gradio."""

import asyncio
import base64
import copy
import os
import pickle
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from ctypes.util import find_library
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from tests.cli.tools import FAKE_COMMAND, environment

needs_alsa = pytest.mark.skipif(
    sys.platform != "linux" or not find_library("portaudio"), reason="needs ALSA, and Debian's libportaudio2"
)
OPENING = """
import asyncio, threading
from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
tts = NanoTTS(engine=FakeEngine())
"""
TEXT = "Hello there. And hello again."
SECOND_BYTES = 192_000


@contextmanager
def running(command, device, folder):
    """Its only sound device writes to the file `device`, if there is one, so no test is ever heard."""
    kind = f'file; slave.pcm {{ type null }}; file "{device}"; format raw' if device else "missing"
    (folder / "alsa.conf").write_text(f"pcm.default {{ type {kind} }}")
    alsa = {"ALSA_CONFIG_PATH": str(folder / "alsa.conf"), "PULSE_SERVER": str(folder / "none")}
    variables = environment(**alsa, JACK_NO_START_SERVER="1", JACK_DEFAULT_SERVER=folder.name)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=variables, cwd=folder, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def python(script):
    return [sys.executable, "-c", OPENING + script]


@needs_alsa
def test_every_way_of_playing_gives_the_device_all_the_samples(tts, tmp_path):
    script = f"""
import os
for name, play in dict(
    whole=lambda: tts.synthesize({TEXT!r}, seed=1).play(),
    stream=lambda: tts.stream({TEXT!r}, seed=1).play(),
    later=lambda: asyncio.run(tts.astream({TEXT!r}, seed=1).play()),
).items():
    print(play())
    os.rename("device", name)
"""
    with running(python(script), "device", tmp_path) as process:
        out, err = process.communicate()
    speech = tts.synthesize(TEXT, seed=1)
    assert out.split()[0] == "None", err
    assert [float(each) for each in out.split()[1:]] == pytest.approx([speech.seconds] * 2)
    for name in ("whole", "stream", "later"):
        assert (tmp_path / name).read_bytes().strip(b"\0") == speech.encode("pcm").strip(b"\0")


@needs_alsa
def test_closing_a_stream_silences_it_and_tells_how_much_was_played(tmp_path):
    script = """
import os, time
def interrupt():
    while not (os.path.exists("device") and os.path.getsize("device") > 200_000):
        time.sleep(0.001)
    stream.close()
stream = tts.stream(iter(lambda: "On and on it goes. ", None))
threading.Thread(target=interrupt).start()
print(seconds := stream.play(), stream.heard(seconds))
"""
    with running(python(script), "device", tmp_path) as process:
        out, err = process.communicate()
    assert " On and on it goes." in out, err
    assert float(out.split()[0]) == pytest.approx((tmp_path / "device").stat().st_size / SECOND_BYTES, abs=0.25)


@needs_alsa
@pytest.mark.parametrize("output", [(), ("-o", "kept.pcm")])
def test_say_plays_and_writes_only_a_file_that_is_named(tts, tmp_path, output):
    with running([*FAKE_COMMAND, "say", TEXT, "--seed", "1", "--play", *output], "device", tmp_path) as process:
        out, err = process.communicate()
    assert (process.returncode, out, err.split(":")[0]) == (0, "", "Wrote kept.pcm" if output else "Played")
    sounds = [path.read_bytes().strip(b"\0") for path in tmp_path.iterdir() if path.suffix != ".conf"]
    assert sounds == [tts.synthesize(TEXT, seed=1).encode("pcm").strip(b"\0")] * (1 + bool(output))


@needs_alsa
def test_ctrl_c_silences_it_at_once(tmp_path):
    os.mkfifo(tmp_path / "device")  # It plays only as fast as this test reads.
    with (
        running([*FAKE_COMMAND, "say", "Wait. [pause 30s] Done.", "--play"], "device", tmp_path) as process,
        (tmp_path / "device").open("rb") as device,
    ):
        device.read(SECOND_BYTES)
        process.send_signal(signal.SIGINT)
        assert len(device.read()) < SECOND_BYTES, "no more than the pipe and the device's buffer held"
        assert process.wait() in (130, -signal.SIGINT)


@needs_alsa
def test_with_no_device_the_error_says_so(tmp_path):
    with running([*FAKE_COMMAND, "say", "Hello.", "--play"], None, tmp_path) as process:
        assert process.communicate()[1].startswith("error: There is no sound device")
    assert process.returncode == 1


def test_a_notebook_shows_a_player(tts, tmp_path):
    speech = tts.synthesize(TEXT)
    source = re.fullmatch(r'<audio controls src="data:audio/mpeg;base64,(.+)"></audio>', speech._repr_html_())
    (tmp_path / "shown.mp3").write_bytes(base64.b64decode(source[1]))
    assert soundfile.info(tmp_path / "shown.mp3").duration == pytest.approx(speech.seconds, abs=0.06)


def test_a_take_goes_straight_into_gradio_at_its_own_level(tts, tmp_path, monkeypatch):
    import gradio as gr

    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    speech = tts.synthesize(TEXT)
    demo = gr.Interface(lambda _: speech, "text", gr.Audio(), flagging_mode="never")
    for shown in (asyncio.run(demo.process_api(0, [TEXT]))["data"][0], gr.Audio(speech).value):
        samples, sample_rate = soundfile.read(shown["path"], dtype="int16")
        assert (samples.tobytes(), sample_rate) == (speech.encode("pcm"), 48_000)


def test_a_take_is_still_an_object_of_its_own(tts):
    speech, other = tts.synthesize(TEXT), tts.synthesize(TEXT)
    assert (speech == speech, speech != other, len({speech, other}), bool(speech)) == (True, True, 2, True)
    for twin in (copy.deepcopy(speech), pickle.loads(pickle.dumps(speech)), replace(speech, seed=1)):
        np.testing.assert_array_equal(twin.samples, speech.samples)
