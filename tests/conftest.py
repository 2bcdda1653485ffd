import os
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from tests.checkpoints import write_checkpoint

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl+C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test sees the user's settings or voices, or reaches any host but the Hugging Face Hub."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.startswith("NANO_TTS_")]:
            patch.delenv(name)
        patch.setenv("NANO_TTS_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
        if not (os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")):
            patch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{closed_port.getsockname()[1]}")
            patch.setenv("NO_PROXY", "localhost,127.0.0.1,huggingface.co,hf.co")
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty NANO_TTS_HOME of the test's own."""
    monkeypatch.setenv("NANO_TTS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`model` and `codec` of a tiny checkpoint that never stops by itself: each piece runs to its frame cap."""
    return write_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_stopping(tmp_path_factory):
    """The same, but it ends a piece after about 20 frames."""
    return write_checkpoint(tmp_path_factory.mktemp("stopping"), lm={"stop_bias": 6.5})


@pytest.fixture(scope="session")
def shared_model():
    """The golden outputs, OpenMOSS's clips and the seeded-checkpoint script, which live beside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "model"
    if not folder.is_dir():
        pytest.skip("the golden outputs are not beside the repository")
    return folder
