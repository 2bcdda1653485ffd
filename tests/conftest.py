import gc
import os
import shutil
import signal
import socket
import ssl
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests.checkpoints import write_checkpoint

SHARED_MODEL = Path(__file__).parents[2] / "shared" / "model"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Hundreds of HTTP clients, ours and Gradio's, would each load the same certificates, for a tenth of the tests' time.
ssl.create_default_context = cache(ssl.create_default_context)

# A shell starts background jobs with Ctrl+C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips for any reason but having no GPU")


def pytest_configure():
    """For the workers and all that tests start: idle threads sleep, and the package is compiled only once."""
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_THREAD_TIMEOUT="4")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(tryfirst=True)  # Before -m chooses by the markers.
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_model" in item.fixturenames:
            item.add_marker("openmoss")


def pytest_collection_finish():
    """The collector would otherwise walk all of PyTorch and Gradio again and again, for a twentieth of the time."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("openmoss") and not SHARED_MODEL.is_dir():
        pytest.skip("OpenMOSS's files are not in ../shared/model")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


def fail_if_skipped(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        if "no GPU" not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, which --no-skips does not allow"
    return report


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


@pytest.fixture
def offline(monkeypatch):
    """Only the bundled presets can be had, whatever the network, and no time goes on trying for the others."""
    import huggingface_hub.constants  # noqa: F401 - It reads the variable once, and later tests may need the Hub.

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def roomy_disk(monkeypatch):
    """The cache of takes does not grow on a disk that is nearly full, as the one under the tests may be."""
    disk_usage = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk_usage(path)._replace(free=10**11))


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
    """The folder of OpenMOSS's tokenizer, configs and clips. A test that asks for it gets the `openmoss` marker."""
    return SHARED_MODEL
