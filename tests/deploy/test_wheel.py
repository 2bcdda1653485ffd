"""The package as it is installed: away from the checkout, read-only, under a name with spaces and accents."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial

import httpx
import pytest
import soundfile
from playwright.sync_api import expect

from nano_tts.server import free_port
from tests.deploy.processes import ROOT, START_SECONDS, model_flags, served
from tests.live import wait_until
from tests.ui import examples
from tests.ui.browser import chromium

pytestmark = pytest.mark.slow

# Root writes wherever it likes, unless it gives that power up.
AS_USER = ["setpriv", "--bounding-set=-dac_override"] if shutil.which("setpriv") and os.geteuid() == 0 else []
RESPECTS_MODES = os.name == "posix" and bool(AS_USER or os.geteuid())


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(source, target):
    """Without its dependencies, which are those of the running environment, and so without a network."""
    flags = ("--no-deps", "--no-index", "--no-build-isolation", "--target", target)
    run(sys.executable, "-m", "pip", "install", *flags, source)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of just what `.dockerignore` lets into an image, so that this is tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    (folder / ".gitattributes").write_text("* -text\n")
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Source"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(repository, tmp_path_factory):
    """An install of a wheel, itself built from a source distribution."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    [wheel] = folder.glob("nano_tts-*-py3-none-any.whl")
    install(wheel, site := folder / "Zoë’s 语音 programs")
    modes = {path: path.stat().st_mode for path in (site, *site.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    yield site
    for path, mode in modes.items():
        path.chmod(mode)


@pytest.fixture(scope="module")
def variables(site, tmp_path_factory):
    return {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")), "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="module")
def command(site):
    [script] = site.glob("*/nano-tts*")
    return [*AS_USER, script]


def test_the_wheel_holds_the_package_with_its_page_voices_and_licence(repository, site, variables, tmp_path):
    expected = contents(repository / "nano_tts")
    for name in ("static", "voices"):
        expected |= {f"_data/{name}/{path}": data for path, data in contents(repository / name).items()}
    assert contents(site / "nano_tts") == expected
    assert {path.name for path in site.glob("*.dist-info/licenses/*")} == {"LICENSE", "NOTICE"}

    where = run(
        sys.executable, "-c", "import nano_tts as n; print(ascii(n.__file__))", cwd=tmp_path, env=os.environ | variables
    )
    assert where.strip() == ascii(str(site / "nano_tts" / "__init__.py"))


def test_an_install_from_git_is_the_same(repository, site, tmp_path):
    install(f"git+{repository.as_uri()}", tmp_path)
    assert contents(tmp_path / "nano_tts") == contents(site / "nano_tts")
    [ours], [theirs] = (folder.glob("*.dist-info/entry_points.txt") for folder in (site, tmp_path))
    assert ours.read_text() == theirs.read_text()


def test_say_speaks(command, site, variables, tiny, tmp_path):
    flags = ["--voice", "Cori", "--max-new-frames", "5", "--output", "dit à voix.wav", *model_flags(tiny)]
    run(*command, "say", "It costs $5.", *flags, cwd=tmp_path, env=os.environ | variables)
    samples, rate = soundfile.read(tmp_path / "dit à voix.wav")
    assert (samples.shape, rate) == ((5 * 3840, 2), 48_000)
    assert samples.any()
    if RESPECTS_MODES:
        assert not list(site.rglob("*.cache")), "the kernels were cached in an install that should be read-only"


@pytest.fixture(scope="module")
def server(command, variables, tiny, tmp_path_factory):
    with served(
        [*command, "serve", "--port", "0", *model_flags(tiny)], tmp_path_factory.mktemp("cwd"), **variables
    ) as server:
        yield server


def test_serve_has_the_page_its_worklet_and_the_voices(server, repository):
    client = server.client
    assert "Nano TTS" in client.get("/").text
    for script in repository.glob("static/*/*.js"):
        assert client.get(script.relative_to(repository).as_posix()).content == script.read_bytes()
    assert {"Linda", "John", "Cori"} <= {voice["name"] for voice in client.get("/v1/audio/voices").json()["voices"]}
    body = {"input": "Hello.", "voice": "John", "max_new_frames": 3, "stream": True}
    assert len(client.post("/proxy/v1/audio/speech", json=body).content) == 3 * 3840 * 4


def test_the_examples_work_in_a_browser(site, variables, tmp_path):
    def is_up(process, url):
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    before = contents(site)
    with ExitStack() as stack:
        running = []
        for name, use in (("chatbot", examples.use_chatbot), ("mounted_studio", examples.use_mounted_studio)):
            (script := tmp_path / f"{name}.py").write_text(examples.source(name), "utf-8")
            port = str(free_port("127.0.0.1", 0))
            # The checkout comes second, for the fake engine alone.
            settings = {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}", "PORT": port, "GRADIO_SERVER_PORT": port}
            process = subprocess.Popen([sys.executable, script], cwd=tmp_path, env=os.environ | variables | settings)
            stack.enter_context(process)
            stack.callback(process.kill)
            running.append((process, f"http://127.0.0.1:{port}/", use))
        browser = stack.enter_context(chromium())
        expect.set_options(timeout=60_000)
        for process, url, use in running:
            wait_until(partial(is_up, process, url), START_SECONDS, every=0.2)
            use(browser.new_page(), url)
    assert contents(site) == before


def test_the_containers_health_check_passes_only_on_a_healthy_server(server):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*\n +CMD (.+)", (ROOT / "Dockerfile").read_text())[1])

    def passes():
        port = {"NANO_TTS_PORT": str(server.client.base_url.port)}
        return not subprocess.run([sys.executable, *arguments], env=os.environ | port, capture_output=True).returncode

    assert passes()
    server.process.terminate()
    server.process.wait(30)
    assert not passes()
