"""Firefox and WebKit as a system installs them. Playwright drives only its own patched builds of these.

Both take WebDriver's commands: WebKit through its driver, and Firefox over its built-in Marionette socket, since
Debian has no geckodriver for Selenium to use. Each is given a folder for its home, and downloads into it.
"""

import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from run import find_firefox
from tests.live import wait_until

PATIENCE_SECONDS = 60
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ROUTES = {
    "Navigate": "url",
    "ExecuteScript": "execute/sync",
    "FindElement": "element",
    "ElementClick": "element/{id}/click",
    "ElementSendKeys": "element/{id}/value",
}


class Tab:
    """Clicks and keys are the browser's own, so they count as a user's for its rule on autoplay."""

    def __init__(self, command):
        self._command = command

    def goto(self, url):
        self._command("Navigate", url=url)

    def evaluate(self, expression):
        return self._command("ExecuteScript", script=f"return {expression}", args=[])

    def wait_for_function(self, expression):
        wait_until(lambda: self.evaluate(f"Boolean({expression})"), PATIENCE_SECONDS)

    def click(self, selector):
        self._command("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        """In a file input, `text` is the path to choose."""
        self._command("ElementSendKeys", id=self._find(selector), text=text)

    def _find(self, selector):
        return self._command("FindElement", using="css selector", value=selector)[ELEMENT]


@contextmanager
def running(command, home, **variables):
    """A program with `home` for all its files, which ends together with the processes that it starts."""
    variables |= {"HOME": str(home), "TMPDIR": str(home)}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "DBUS_"))}
    with subprocess.Popen(command, env=inherited | variables, cwd=home, stdin=subprocess.DEVNULL) as program:
        try:
            yield
        finally:
            for process in [*psutil.Process(program.pid).children(recursive=True), program]:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()


@contextmanager
def sound_device(home):
    """The variables that give Firefox a silent device. With none, as on a server, its AudioContext never starts."""
    if not shutil.which("pulseaudio"):
        yield {}
        return
    # Not under `home`, whose path may be too long for a socket's.
    with tempfile.TemporaryDirectory() as folder:
        modules = ["--load=module-null-sink norewinds=1", "--load=module-native-protocol-unix"]
        with running(["pulseaudio", "-n", "--exit-idle-time=-1", *modules], home, PULSE_RUNTIME_PATH=folder):
            wait_until(Path(folder, "native").exists)
            yield {"PULSE_SERVER": f"unix:{folder}/native"}


@contextmanager
def firefox(home):
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(home),
        "browser.download.alwaysOpenPanel": False,
        "media.autoplay.default": 1,  # As for users: no sound before a click.
        "media.volume_scale": "0",
        "network.proxy.type": 0,
        "network.dns.disabled": True,  # So it reaches nothing but the page, whose address is a number.
    }
    (profile := home / "profile").mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items()))
    port = profile / "MarionetteActivePort"
    program = [find_firefox(), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with sound_device(home) as variables, running(program, home, **variables):
        wait_until(lambda: port.exists() and port.read_text(), PATIENCE_SECONDS)
        with socket.create_connection(("127.0.0.1", int(port.read_text()))) as link, link.makefile("rb") as replies:
            numbers = itertools.count()

            def receive():
                length = b"".join(itertools.takewhile(bytes.isdigit, iter(lambda: replies.read(1), b"")))
                return json.loads(replies.read(int(length)))

            def command(name, **parameters):
                message = json.dumps([0, next(numbers), f"WebDriver:{name}", parameters]).encode()
                link.sendall(b"%d:%s" % (len(message), message))
                *_, error, result = receive()
                assert not error, error
                return result.get("value")

            receive()  # Its greeting.
            command("NewSession")
            yield Tab(command)


@contextmanager
def webkit(home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        running(["xvfb-run", "--auto-servernum", "WebKitWebDriver", f"--port={port}"], home),
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, transport=httpx.HTTPTransport(retries=8)
        ) as client,
    ):

        def post(path, body):
            reply = client.post(path, json=body)
            assert reply.is_success, reply.text
            return reply.json()["value"]

        session = post("/session", {"capabilities": {}})["sessionId"]
        yield Tab(lambda name, **body: post(f"/session/{session}/{ROUTES[name].format(**body)}", body))
