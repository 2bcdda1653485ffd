"""A real Chromium, and a tap on everything that a page sends to its speakers."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, Locator, Page, Response, expect, sync_playwright

from nano_tts.paths import bundled
from run import find_browser

CLIP = bundled("voices") / "john.flac"

# Chromium resolves this name to loopback, but treats it as any plain-HTTP host: no AudioWorklet, no microphone.
INSECURE_HOST = "studio.internal"

# Records on the audio thread, since a ScriptProcessor drops blocks on a busy machine. Await `tap.ready` first.
TAP = """
const worklet = Object.getOwnPropertyDescriptor(BaseAudioContext.prototype, "audioWorklet").get;
const source = `registerProcessor("tap", class extends AudioWorkletProcessor {
  block = [new Float32Array(8192), new Float32Array(8192)];
  filled = 0;
  process([input]) {
    input.forEach((samples, channel) => this.block[channel].set(samples, this.filled));
    this.filled = (this.filled + 128) % 8192;
    if (!this.filled) {
      this.port.postMessage(this.block);
      this.block.forEach((samples) => samples.fill(0));
    }
    return true;
  }
})`;
const connect = AudioNode.prototype.connect;
window.AudioContext = class extends AudioContext {
  constructor(options) {
    super(options);
    window.tap = { blocks: [] };
    const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    tap.ready = worklet.call(this).addModule(url).then(() => {
      tap.node = new AudioWorkletNode(this, "tap", { channelCount: 2, channelCountMode: "explicit" });
      tap.node.port.onmessage = ({ data }) => tap.blocks.push(data);
      connect.call(tap.node, this.destination);
    });
  }
};
AudioNode.prototype.connect = function (target, ...rest) {
  if (target instanceof AudioDestinationNode) connect.call(this, tap.node);
  return connect.call(this, target, ...rest);
};
"""
STORED = """async () => {
  const [{ name }] = await indexedDB.databases();
  const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await result(indexedDB.open(name));
  const count = (store) => result(database.transaction(store).objectStore(store).count());
  const text = JSON.stringify([localStorage, sessionStorage]);
  return { takes: await count("takes"), files: await count("files"), text };
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's Chromium or Chrome, else Playwright's own, with a fake microphone and the usual rule on autoplay."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_browser(),
            args=[
                "--use-fake-device-for-media-stream",
                "--use-fake-ui-for-media-stream",
                "--autoplay-policy=document-user-activation-required",
                "--no-proxy-server",
                f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
            ],
        )
        yield browser
        browser.close()


def heard(page: Page) -> NDArray[np.float32]:
    """What `TAP` has recorded since the last call, [n, 2], up to now and without the silence at either end."""
    count = page.evaluate("tap.blocks.length")
    page.wait_for_function(f"tap.blocks.length >= {count + 3}")
    blocks = page.evaluate("tap.blocks.splice(0).flat().map((block) => new Uint8Array(block.buffer).toBase64())")
    planes = np.stack([np.frombuffer(base64.b64decode(block), np.float32) for block in blocks])
    samples = np.stack([planes[0::2].ravel(), planes[1::2].ravel()], axis=1)
    sounding = np.flatnonzero(samples.any(axis=1))
    return samples[sounding[0] : sounding[-1] + 1] if len(sounding) else samples[:0]


def visit(page: Page, url: str) -> None:
    """Open the studio, and wait until it has asked for its voices."""
    with page.expect_response("**/audio/voices") as voices:
        page.goto(url)
    expect(page.locator("#voice optgroup option")).to_have_count(len(voices.value.json()["voices"]))
    page.evaluate("window.tap?.ready")


def reload(page: Page) -> None:
    visit(page, page.url)


def set_up(page: Page) -> None:
    """Change a control of every kind."""
    page.select_option("#voice", "Cori")
    page.fill("[name=speed]", "1.35")
    page.click("#advanced summary")
    page.fill("[name=audio_temperature]", "0.6")
    page.fill("[name=max_new_frames]", "9")
    page.fill("[name=pronunciations]", "SQL = sequel")
    page.select_option("#language", "de")
    clone(page)
    page.fill("#clip-start", "0.5")
    page.fill("#transcript", "What I said.")
    page.fill("#text textarea", "SQL kostet 5 Euro.")


def upload(page: Page, content: bytes, name: str = "me.wav") -> None:
    page.set_input_files("#clip-file", {"name": name, "mimeType": "audio/wav", "buffer": content})


def clone(page: Page, content: bytes | None = None, name: str = "me.wav") -> None:
    """`upload`, and wait until it is the clip."""
    upload(page, content or CLIP.read_bytes(), name)
    expect(page.locator("#clip-name")).to_have_text(name)
    expect(message(page, "clip")).not_to_contain_text("Checking")


def message(page: Page, place: str) -> Locator:
    return page.locator(f"[data-messages={place}]")


def open_file(page: Page, content: bytes, name: str = "notes.md") -> None:
    with page.expect_file_chooser() as chooser:
        page.click("#open-text")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def download(page: Page, format: str = "pcm") -> bytes:
    is_captions = format in ("srt", "vtt")
    if not is_captions:
        page.select_option("#format", format)
    with page.expect_download() as event:
        page.click(f"#captions-{format}" if is_captions else "#download")
    assert event.value.suggested_filename.endswith(f".{format}")
    return event.value.path().read_bytes()


def wait_for_stored(page: Page, **counts: int) -> dict:
    for _ in range(600):
        if (stored := page.evaluate(STORED)).items() >= counts.items():
            return stored
        page.wait_for_timeout(50)
    raise AssertionError(stored)


def position(page: Page) -> float:
    return float(page.input_value("#scrub"))


def generate(page: Page, text: str | None = "Hi.") -> Response:
    """Type `text`, press Generate, and give the reply as soon as it starts."""
    if text is not None:
        page.fill("#text textarea", text)
    with page.expect_response("**/proxy/v1/audio/speech") as reply:
        page.click("#generate")
    return reply.value


def speak(page: Page, text: str | None = "Hi.") -> Response:
    """`generate`, and wait until all the audio has come."""
    takes = page.locator("#takes li")
    before = takes.count()
    reply = generate(page, text)
    assert reply.ok, reply.text()
    expect(takes).to_have_count(before + 1)
    return reply
