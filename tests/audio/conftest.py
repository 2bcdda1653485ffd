import av
import pytest


@pytest.fixture
def decoded_seconds(monkeypatch):
    """The length of each frame that is decoded during the test, as it passes through PyAV's converter."""
    lengths, real = [], av.AudioResampler

    class Counting:
        def __init__(self, *settings):
            self.converter = real(*settings)

        def resample(self, frame):
            lengths.append(frame.samples / frame.sample_rate)
            return self.converter.resample(frame)

    monkeypatch.setattr(av, "AudioResampler", Counting)
    return lengths
