"""The system's FFmpeg, as a judge that shares no code with what it judges."""

import json
import re
import shutil
import subprocess

import pytest

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs the ffmpeg and ffprobe commands")


def metered(samples):
    """The integrated loudness and the true peak of [n, channels] at 48 kHz."""
    command = f"ffmpeg -nostats -f f32le -ar 48000 -ac {samples.shape[1]} -i - -af ebur128=peak=true -f null -"
    report = subprocess.run(command.split(), input=samples.tobytes(), capture_output=True, check=True).stderr.decode()
    return tuple(float(re.findall(rf"{name}: +(\S+)", report)[-1]) for name in (" I", "Peak"))


def probed(path):
    command = ["ffprobe", "-v", "warning", "-of", "json", "-show_format", "-show_streams", "-show_chapters", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
